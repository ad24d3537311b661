//! The steps by which one writer and any number of readers share ticks without a lock.
//!
//! Every write goes to the next entry of its lane's [`Journal`], and then to the [`Slots`] of its
//! series: tick `n` (from 1) to slot `n % len` of the ring, and last to the front slot, which is all
//! that a read of the newest tick touches. A slot begins with a stamp:
//!
//! | Stamp    | Meaning                                          |
//! |----------|--------------------------------------------------|
//! | `0`      | never written                                    |
//! | `4n - 1` | `n` is being written                             |
//! | `4n`     | `n` is whole                                     |
//! | `4n + 2` | `n` is whole, and marks the series as cleared    |
//!
//! Stamps only rise, and `stamp / 4` is always a number that was whole when the stamp was stored.
//!
//! A stopped writer hides nothing. In the ring it overwrites only a spare slot, and while the front
//! is busy its tick is whole in the ring. A series that keeps one tick and one spare version has no
//! ring: the journal's entry is that spare.
//!
//! Readers map the file read-only, where Rust allows only relaxed loads, so they acquire by fence.

use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicU64, fence, load_bytes, load_fields, prefetch, store_bytes};

/// Words before the record in a slot or a journal entry: a stamp or a tag, and the time.
pub(crate) const PREFIX: usize = 2;

const CLEARED: u64 = 2;
/// No real number or position comes near this, and arithmetic on a damaged one must not overflow.
const HIGHEST: u64 = u64::MAX >> 2;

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

/// Marks a slot or an entry as busy, and only then fills it.
#[inline(always)]
fn fill(words: &[AtomicU64], busy: u64, time: i64, record: &[u8]) {
    words[0].store(busy, Release);
    fence(Release);
    words[1].store(time as u64, Relaxed);
    store_bytes(&words[PREFIX..], record);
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
pub(crate) struct Slots<'a> {
    /// The front slot and then those of the ring, each of `width` words.
    pub words: &'a [AtomicU64],
    /// How many slots the ring has, if any.
    pub ring: u64,
    pub width: usize,
}

impl Slots<'_> {
    #[inline(always)]
    fn slot(&self, index: u64) -> &[AtomicU64] {
        let start = index as usize * self.width;
        &self.words[start..start + self.width]
    }

    #[inline(always)]
    fn front(&self) -> &[AtomicU64] {
        self.slot(0)
    }

    /// The slot that keeps change `number` longest. With no ring, that is the front.
    #[inline(always)]
    fn index(&self, number: u64) -> u64 {
        number.checked_rem(self.ring).map_or(0, |index| 1 + index)
    }

    /// The number of the newest change that has been whole in the front, or 0.
    #[inline(always)]
    pub fn newest(&self) -> u64 {
        acquire(&self.front()[0]) >> 2
    }

    /// The number of the newest change that readers get: it counts from the moment the front is
    /// busy with it. With no ring, they then get it through [`Journal::stand_in`].
    #[inline(always)]
    pub fn shown(&self) -> u64 {
        acquire(&self.front()[0]).wrapping_add(1) >> 2
    }

    /// Copies the front, which should hold change `number`.
    #[inline(always)]
    pub fn read_front(&self, number: u64, record: &mut [u8]) -> Slot {
        Self::copy(self.front(), number, record)
    }

    /// Copies change `number`, which must not be above what [`Self::shown`] returned.
    #[inline(always)]
    pub fn read(&self, number: u64, record: &mut [u8]) -> Slot {
        Self::copy(self.slot(self.index(number)), number, record)
    }

    #[inline(always)]
    fn copy(slot: &[AtomicU64], number: u64, record: &mut [u8]) -> Slot {
        let time = slot[1].load(Relaxed) as i64;
        load_fields(&slot[PREFIX..], record);
        Slot::validate(&slot[0], number, time)
    }

    /// As [`Self::read`], but copies the whole slot, stamp and all.
    #[inline(always)]
    pub fn read_slot(&self, number: u64, copy: &mut [u64]) -> Slot {
        let slot = self.slot(self.index(number));
        load_bytes(slot, bytemuck::must_cast_slice_mut(copy));
        Slot::validate(&slot[0], number, copy[1] as i64)
    }

    /// Overwrites the oldest slot of the ring, and then the front.
    #[inline(always)]
    pub fn write(&self, entry: Entry, record: &[u8]) {
        if self.ring != 0 {
            let index = self.index(entry.number);
            Self::store(self.slot(index), entry, record);
            // A deep ring lies mostly outside the caches.
            prefetch(&self.slot(if index == self.ring { 1 } else { index + 1 })[self.width - 1]);
        }
        Self::store(self.front(), entry, record);
    }

    /// Does what is left of a write. A slot that has the change stays, since readers may need it.
    fn finish(&self, entry: Entry, record: &[u8]) {
        for slot in [self.slot(self.index(entry.number)), self.front()] {
            if acquire(&slot[0]) < whole(entry.number) {
                Self::store(slot, entry, record);
            }
        }
    }

    #[inline(always)]
    fn store(slot: &[AtomicU64], entry: Entry, record: &[u8]) {
        fill(slot, busy(entry.number), entry.time, record);
        slot[0].store(stamp(entry.number, entry.cleared), Release);
    }
}

/// The first word of a journal entry. Packed so, it lets 48 bytes of record fit in a cache line.
///
/// ```text
/// turn: 37 bits | cleared: 1 | series: 26
/// ```
///
/// The turn is odd while the entry is being written, and then twice the number of the journal's
/// lap. It comes round again after 2^36 laps: at the default length, 2^52 writes.
pub(crate) mod tag {
    pub const SERIES: u64 = (1 << 26) - 1;
    pub const CLEARED: u64 = 1 << 26;
    pub const TURN: u64 = 1 << 27;
}

/// The changes of one lane, in the order they were made. Positions count from 1.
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

    /// Copies the last entry if it is what `slots` show of `series`. If it is not, and this lane had
    /// the front busy, then that write is over.
    pub fn stand_in(&self, slots: Slots, series: u64, record: &mut [u8]) -> Option<Entry> {
        let before = slots.shown().max(1);
        let entry = self.read(self.last_prepared(), record);
        fence(Acquire);
        entry.filter(|entry| {
            entry.series == series && (before..=slots.shown()).contains(&entry.number)
        })
    }
}
