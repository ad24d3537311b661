//! The place of one tick. It begins with a stamp:
//!
//! | Stamp    | Meaning                                          |
//! |----------|--------------------------------------------------|
//! | `4n - 1` | `n` is being written                             |
//! | `4n`     | `n` is whole                                     |
//! | `4n + 2` | `n` is whole, and marks the series as cleared    |
//!
//! Stamps only rise, and `stamp / 4` is always a number that was whole when the stamp was stored.
//! No slot that is read has a stamp of zero, so a page of zeros never passes for an empty series.

use super::{Entry, Newest, PREFIX, acquire, fill, validate};
use crate::sync::Ordering::{Relaxed, Release};
use crate::sync::{AtomicU64, load_bytes, load_fields};

const CLEARED: u64 = 2;

/// The stamp of a front that has had no change.
pub(crate) const EMPTY: u64 = stamp(0, true);

/// The stamp of a slot that holds change `number`.
#[inline(always)]
pub(crate) const fn stamp(number: u64, cleared: bool) -> u64 {
    number << 2 | if cleared { CLEARED } else { 0 }
}

/// The opposite of [`stamp`].
#[inline(always)]
pub(crate) const fn unstamp(stamp: u64) -> (u64, bool) {
    (stamp >> 2, stamp & CLEARED != 0)
}

#[derive(Clone, Copy)]
pub(crate) struct Slot<'a>(pub &'a [AtomicU64]);

impl Slot<'_> {
    /// The number of the newest change that has been whole here.
    #[inline(always)]
    pub fn newest(self) -> u64 {
        acquire(&self.0[0]) >> 2
    }

    /// The number of the newest change that readers get: it counts from the moment a front is busy
    /// with it.
    #[inline(always)]
    pub fn shown(self) -> u64 {
        acquire(&self.0[0]).wrapping_add(1) >> 2
    }

    pub fn is_zeroed(self) -> bool {
        acquire(&self.0[0]) == 0
    }

    /// Copies change `number`, unless the slot holds another or is being overwritten.
    #[inline(always)]
    pub fn read(self, number: u64, record: &mut [u8]) -> Option<Newest> {
        let time = self.0[1].load(Relaxed);
        load_fields(&self.0[PREFIX..], record);
        self.validate(number, time)
    }

    /// As [`Self::read`], but copies the whole slot, stamp and all.
    #[inline(always)]
    pub fn read_whole(self, number: u64, copy: &mut [u64]) -> Option<Newest> {
        load_bytes(self.0, bytemuck::must_cast_slice_mut(copy));
        self.validate(number, copy[1])
    }

    /// Copies the change that it holds now.
    #[inline(always)]
    pub fn read_newest(self, record: &mut [u8]) -> Option<Newest> {
        self.read(self.newest(), record)
    }

    /// What a copy that has just been made of it is worth.
    #[inline(always)]
    pub(super) fn validate(self, number: u64, time: u64) -> Option<Newest> {
        match validate(&self.0[0]) {
            found if found == stamp(number, false) && number != 0 => {
                Some(Newest { number, time: Some(time as i64) })
            }
            found if found == stamp(number, true) => Some(Newest { number, time: None }),
            _ => None,
        }
    }

    #[inline(always)]
    fn write(self, entry: Entry, record: &[u8]) {
        fill(self.0, stamp(entry.number, false).wrapping_sub(1), entry.time, record);
        self.0[0].store(stamp(entry.number, entry.cleared), Release);
    }
}

/// Where one change to a series goes.
#[derive(Clone, Copy)]
pub(crate) struct Slots<'a> {
    pub in_ring: Option<Slot<'a>>,
    pub front: Slot<'a>,
}

impl Slots<'_> {
    #[inline(always)]
    pub fn write(self, entry: Entry, record: &[u8]) {
        if let Some(slot) = self.in_ring {
            slot.write(entry, record);
        }
        self.front.write(entry, record);
    }

    /// Does what is left of a write. A slot that has the change stays, since readers may need it.
    pub(super) fn finish(self, entry: Entry, record: &[u8]) {
        for slot in self.in_ring.into_iter().chain([self.front]) {
            if slot.newest() < entry.number {
                slot.write(entry, record);
            }
        }
    }
}
