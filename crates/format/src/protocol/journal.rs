//! The changes of one lane, in the order they were made.

use super::{Entry, PREFIX, Slot, Slots, acquire, fill, validate};
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicU64, fence, load_bytes};

/// No real number or position comes near this, and arithmetic on a damaged one must not overflow.
const HIGHEST: u64 = u64::MAX >> 2;

/// The first word of a journal entry. Packed so, it lets 48 bytes of record fit in a cache line.
///
/// ```text
/// turn: 36 bits | reserved: 1 | cleared: 1 | series: 26
/// ```
///
/// The turn is odd while the entry is being written, and then twice the number of the journal's
/// lap. It comes round again after 2^35 laps: at the default length, 2^51 writes.
pub(crate) mod tag {
    pub const SERIES: u64 = (1 << 26) - 1;
    pub const CLEARED: u64 = 1 << 26;
    pub const TURN: u64 = 1 << 28;
}

/// Positions count from 1.
#[derive(Clone, Copy)]
pub(crate) struct Journal<'a> {
    /// The last position whose entry is complete, if not yet published.
    pub prepared: &'a AtomicU64,
    /// Entries of `width` words.
    pub entries: &'a [AtomicU64],
    /// The number of each entry within its series. A follower can count instead of loading these.
    pub numbers: &'a [AtomicU64],
    pub laps: Laps,
    pub width: usize,
}

/// The arithmetic of a journal's length, done once.
#[derive(Clone, Copy)]
pub(crate) struct Laps {
    mask: u32,
    /// Two turns, divided by the length.
    turns_per_position: u64,
}

impl Laps {
    /// For `len` entries: a power of two, up to 2^28.
    #[inline(always)]
    pub fn of(len: u32) -> Self {
        Self { mask: len - 1, turns_per_position: (2 * tag::TURN) >> len.trailing_zeros() }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.mask as usize + 1
    }
}

impl Journal<'_> {
    #[inline(always)]
    fn index(&self, position: u64) -> usize {
        (position.wrapping_sub(1) & u64::from(self.laps.mask)) as usize
    }

    #[inline(always)]
    pub fn entry(&self, position: u64) -> &[AtomicU64] {
        let start = self.index(position) * self.width;
        &self.entries[start..start + self.width]
    }

    /// The turn in which the entry of `position` is busy, in its place in a tag.
    #[inline(always)]
    fn busy_turn(&self, position: u64) -> u64 {
        let lap_start = position.wrapping_sub(1) ^ self.index(position) as u64;
        lap_start.wrapping_mul(self.laps.turns_per_position) + tag::TURN
    }

    /// A whole write. The entry is prepared first, so that it can stand in for a busy slot, and the
    /// next writer can finish it. It is published last, so that no follower is ahead of a slot.
    #[inline(always)]
    pub fn write(&self, slots: Option<Slots>, entry: Entry, record: &[u8]) {
        // Followers poll entries, not this word, so it is no dearer than a private counter.
        let position = self.prepared.load(Relaxed).wrapping_add(1);
        let words = self.entry(position);
        let busy =
            self.busy_turn(position) + entry.series + u64::from(entry.cleared) * tag::CLEARED;
        fill(words, busy, entry.time, record);
        self.numbers[self.index(position)].store(entry.number, Relaxed);
        self.prepared.store(position, Release);
        if let Some(slots) = slots {
            slots.write(entry, record);
        }
        words[0].store(busy.wrapping_add(tag::TURN), Release);
    }

    /// Finishes the prepared entry of a dead writer. Nothing is rolled back, since a stamp must
    /// never be reused.
    pub fn finish(&self, position: u64, slots: Option<Slots>, entry: Entry, record: &[u8]) {
        if let Some(slots) = slots {
            slots.finish(entry, record);
        }
        self.entry(position)[0].fetch_add(tag::TURN, Release);
    }

    /// The last position that [`Self::read`] may be asked for.
    #[inline]
    pub fn last_prepared(&self) -> u64 {
        acquire(self.prepared) & HIGHEST
    }

    /// Whether the write at `position` has reached its slots. The one before it is prepared.
    #[inline(always)]
    pub fn is_published(&self, position: u64) -> bool {
        if position == 0 {
            // Its entry would be the last, which may have no page yet.
            return true;
        }
        // Until then it is in this turn, or in one of the lap before.
        let lap_before = self.busy_turn(position).wrapping_sub(2 * tag::TURN);
        acquire(&self.entry(position)[0]).wrapping_sub(lap_before) >= 3 * tag::TURN
    }

    /// Copies an entry that is prepared or published, unless it has been overwritten.
    #[inline(always)]
    pub fn read(&self, position: u64, record: &mut [u8]) -> Option<Entry> {
        let number = self.numbers[self.index(position)].load(Relaxed) & HIGHEST;
        self.read_unnumbered(position, record).map(|entry| Entry { number, ..entry })
    }

    /// As [`Self::read`], but the number is left at zero, which spares a cache miss.
    #[inline(always)]
    pub fn read_unnumbered(&self, position: u64, record: &mut [u8]) -> Option<Entry> {
        let words = self.entry(position);
        let time = words[1].load(Relaxed) as i64;
        load_bytes(&words[PREFIX..], record);
        let tag = validate(&words[0]);
        (tag.wrapping_sub(self.busy_turn(position)) < 2 * tag::TURN).then_some(Entry {
            series: tag & tag::SERIES,
            number: 0,
            cleared: tag & tag::CLEARED != 0,
            time,
        })
    }

    /// Copies the last entry if it is what `front` shows of `series`. If it is not, and this lane had
    /// the front busy, then that write is over.
    pub fn stand_in(&self, front: Slot, series: u64, record: &mut [u8]) -> Option<Entry> {
        let before = front.shown().max(1);
        let entry = self.read(Some(self.last_prepared()).filter(|&last| last != 0)?, record);
        fence(Acquire);
        entry.filter(|entry| {
            entry.series == series && (before..=front.shown()).contains(&entry.number)
        })
    }
}
