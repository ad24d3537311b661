//! The steps by which one writer and any number of readers share ticks without a lock.
//!
//! Tick `n` of a series (from 1) lives in slot `n % slots` of its [`Ring`]. Every write also goes
//! to entry `p % len` of its lane's [`Journal`]. Slots and entries begin with a stamp:
//!
//! | Stamp    | Meaning                                          |
//! |----------|--------------------------------------------------|
//! | `0`      | never written                                    |
//! | `4n - 1` | `n` is being written                             |
//! | `4n`     | `n` is whole                                     |
//! | `4n + 2` | `n` is whole, and marks the series as cleared    |
//!
//! Stamps only rise, and `stamp / 4` is always a number that was whole when the stamp was stored.
//! Readers map the file read-only, where Rust allows only relaxed loads, so they acquire by fence.

use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicU64, fence, load_bytes, load_fields, store_bytes};

/// Words in a slot before its record: stamp and time.
pub(crate) const SLOT_PREFIX: usize = 2;
/// Words in a journal entry before its record: stamp, series, the slot's stamp and time.
pub(crate) const ENTRY_PREFIX: usize = 4;

const CLEARED: u64 = 2;

#[inline(always)]
const fn whole(number: u64) -> u64 {
    number << 2
}

#[inline(always)]
const fn busy(number: u64) -> u64 {
    whole(number).wrapping_sub(1)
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

/// Marks a slot or an entry as busy, ahead of the stores to its contents.
#[inline(always)]
fn begin(stamp: &AtomicU64, number: u64) {
    stamp.store(busy(number), Release);
    fence(Release);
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

/// The stamp of a slot that holds change `number`.
#[inline(always)]
pub(crate) const fn stamp(number: u64, cleared: bool) -> u64 {
    whole(number) | if cleared { CLEARED } else { 0 }
}

/// The opposite of [`stamp`].
#[inline(always)]
pub(crate) const fn unstamp(stamp: u64) -> (u64, bool) {
    (stamp >> 2, stamp & CLEARED != 0)
}

/// What a reader found in a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Tick {
        time: i64,
    },
    /// A mark of `clear`, or a slot whose tick is older than the checkpoint this file came from.
    Nothing,
    Overwritten,
}

impl Slot {
    #[inline(always)]
    fn validate(stamp: &AtomicU64, number: u64, time: i64) -> Self {
        match validate(stamp) {
            stamp if stamp == whole(number) && number != 0 => Self::Tick { time },
            stamp if stamp == whole(number) | CLEARED || stamp == 0 => Self::Nothing,
            _ => Self::Overwritten,
        }
    }
}

/// The slots of one series.
#[derive(Clone, Copy)]
pub(crate) struct Ring<'a> {
    /// The head, and then `slots` times `width` words.
    pub words: &'a [AtomicU64],
    pub slots: u64,
    pub width: usize,
}

impl Ring<'_> {
    #[inline(always)]
    fn slot(&self, number: u64) -> &[AtomicU64] {
        let index = if self.slots == 2 { number & 1 } else { number % self.slots };
        let start = 1 + index as usize * self.width;
        &self.words[start..start + self.width]
    }

    /// The newest number or the one before it. A pair of slots does without.
    #[inline(always)]
    fn head(&self) -> &AtomicU64 {
        &self.words[0]
    }

    /// The number of the newest whole change, or 0. A stamp decides it, never the head: a reader
    /// that waits for a tick then takes one cache miss instead of two in a row.
    #[inline(always)]
    pub fn newest(&self) -> u64 {
        let stamp = if self.slots == 2 {
            self.slot(0)[0].load(Relaxed).max(acquire(&self.slot(1)[0]))
        } else {
            let head = acquire(self.head());
            whole(head).max(acquire(&self.slot(head.wrapping_add(1))[0]))
        };
        stamp >> 2
    }

    /// Copies change `number`, which must not be above what [`Self::newest`] returned.
    #[inline(always)]
    pub fn read(&self, number: u64, record: &mut [u8]) -> Slot {
        let slot = self.slot(number);
        let time = slot[1].load(Relaxed) as i64;
        load_fields(&slot[SLOT_PREFIX..], record);
        Slot::validate(&slot[0], number, time)
    }

    /// As [`Self::read`], but copies the whole slot, stamp and all.
    #[inline(always)]
    pub fn read_slot(&self, number: u64, copy: &mut [u64]) -> Slot {
        let slot = self.slot(number);
        load_bytes(slot, bytemuck::must_cast_slice_mut(copy));
        Slot::validate(&slot[0], number, copy[1] as i64)
    }

    /// Overwrites the oldest slot. The newest stay whole, wherever the writer stops.
    #[inline(always)]
    pub fn write(&self, entry: Entry, record: &[u8]) {
        let slot = self.slot(entry.number);
        begin(&slot[0], entry.number);
        slot[1].store(entry.time as u64, Relaxed);
        store_bytes(&slot[SLOT_PREFIX..], record);
        slot[0].store(stamp(entry.number, entry.cleared), Release);
        self.advance_head(entry.number);
    }

    #[inline(always)]
    fn advance_head(&self, number: u64) {
        if self.slots != 2 {
            self.head().store(number, Release);
        }
    }
}

/// The changes of one lane, in the order they were made.
#[derive(Clone, Copy)]
pub(crate) struct Journal<'a> {
    /// The last position whose entry is complete, if not yet published.
    pub prepared: &'a AtomicU64,
    /// A power of two of entries, each of `width` words.
    pub words: &'a [AtomicU64],
    /// The number of entries less one.
    pub mask: u32,
    pub width: usize,
}

impl Journal<'_> {
    #[inline(always)]
    pub fn entry(&self, position: u64) -> &[AtomicU64] {
        let start = (position as u32 & self.mask) as usize * self.width;
        &self.words[start..start + self.width]
    }

    /// A whole write. The entry is prepared first, so that the next writer can finish a slot that
    /// this one left busy. It is published last, so that no follower is ever ahead of a slot.
    #[inline(always)]
    pub fn write(&self, ring: Option<Ring>, entry: Entry, record: &[u8]) {
        // Followers poll entries, not this word, so it is no dearer than a private counter.
        let position = self.prepared.load(Relaxed).wrapping_add(1);
        let words = self.entry(position);
        begin(&words[0], position);
        words[1].store(entry.series, Relaxed);
        words[2].store(stamp(entry.number, entry.cleared), Relaxed);
        words[3].store(entry.time as u64, Relaxed);
        store_bytes(&words[ENTRY_PREFIX..], record);
        self.prepared.store(position, Release);
        if let Some(ring) = ring {
            ring.write(entry, record);
        }
        words[0].store(whole(position), Release);
    }

    /// Finishes the prepared entry of a dead writer. Nothing is rolled back, since a stamp must
    /// never be reused, and a whole slot is left alone, since it may be the one that readers need.
    pub fn finish(&self, position: u64, ring: Option<Ring>, entry: Entry, record: &[u8]) {
        match ring {
            Some(ring) if ring.newest() < entry.number => ring.write(entry, record),
            Some(ring) => ring.advance_head(entry.number),
            None => {}
        }
        self.entry(position)[0].store(whole(position), Release);
    }

    /// The last position that [`Self::read`] may be asked for.
    #[inline]
    pub fn last_prepared(&self) -> u64 {
        acquire(self.prepared)
    }

    /// Whether the write at `position` has reached its slot.
    #[inline(always)]
    pub fn is_published(&self, position: u64) -> bool {
        acquire(&self.entry(position)[0]) >= whole(position)
    }

    /// Copies an entry that is prepared or published, unless it has been overwritten.
    #[inline(always)]
    pub fn read(&self, position: u64, record: &mut [u8]) -> Option<Entry> {
        let words = self.entry(position);
        let [series, stamp, time] = [1, 2, 3].map(|word| words[word].load(Relaxed));
        load_bytes(&words[ENTRY_PREFIX..], record);
        let found = validate(&words[0]);
        let (number, cleared) = unstamp(stamp);
        (found == whole(position) || found == busy(position)).then_some(Entry {
            series,
            number,
            cleared,
            time: time as i64,
        })
    }
}
