//! The steps by which one writer and any number of readers share ticks without a lock.
//!
//! Every write goes to the next entry of its lane's [`Journal`], then to the next [`Slot`] of its
//! series' [`Ring`], and last to the front slot, which is all that a read of the newest tick touches.
//!
//! A stopped writer hides nothing. In the ring it overwrites only a spare slot, and while the front
//! is busy its tick is whole in the ring. A series that keeps one tick and one spare version has no
//! ring: the journal's entry is that spare.
//!
//! Readers map the file read-only, where Rust allows only relaxed loads, so they acquire by fence.
//! This module knows nothing of files, so that loom can drive it as it is.

mod journal;
mod read;
mod ring;
mod slot;
mod ticks;

pub(crate) use journal::{Journal, Laps, tag};
pub(crate) use read::{Failure, Memory, Series};
pub(crate) use ring::{Ring, Shape};
pub(crate) use slot::{EMPTY, Slot, Slots, stamp, unstamp};
pub use ticks::{RawTick, RawTicks};

use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicU64, fence, store_bytes};

/// Words before the record in a slot or a journal entry: a stamp or a tag, and the time.
pub(crate) const PREFIX: usize = 2;

/// Words in a slot whose record has `size` bytes.
#[inline(always)]
pub(crate) const fn slot_width(size: usize) -> usize {
    PREFIX + size.div_ceil(8)
}

/// One change to a series, without its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The id of the series.
    pub series: u64,
    /// The number of the change within its series.
    pub number: u64,
    /// Whether this empties the series rather than adding a tick.
    pub cleared: bool,
    /// The tick's time.
    pub time: i64,
}

/// The last change to a series.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Newest {
    /// Its number, or zero if there has been none.
    pub number: u64,
    /// The time of the tick, unless the series is empty.
    pub time: Option<i64>,
}

impl Newest {
    /// The words before its record, as a slot has them.
    #[inline(always)]
    pub(crate) fn prefix(self) -> [u64; PREFIX] {
        [stamp(self.number, self.time.is_none()), self.time.unwrap_or(0) as u64]
    }
}

impl From<Entry> for Newest {
    #[inline(always)]
    fn from(entry: Entry) -> Self {
        Self { number: entry.number, time: (!entry.cleared).then_some(entry.time) }
    }
}

/// Loads a word that was stored with `Release`, and with it everything stored before.
#[inline(always)]
pub(crate) fn acquire(word: &AtomicU64) -> u64 {
    let value = word.load(Relaxed);
    fence(Acquire);
    value
}

/// Loads a stamp again after a copy. Had the copy seen a later write, so would this load.
#[inline(always)]
fn validate(stamp: &AtomicU64) -> u64 {
    fence(Acquire);
    stamp.load(Relaxed)
}

/// Marks a slot or an entry as busy, and only then fills it.
#[inline(always)]
fn fill(words: &[AtomicU64], busy: u64, time: i64, record: &[u8]) {
    words[0].store(busy, Release);
    fence(Release);
    words[1].store(time as u64, Relaxed);
    store_bytes(&words[PREFIX..], record);
}
