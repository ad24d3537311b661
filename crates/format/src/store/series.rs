//! Reading the ticks of one series.

use std::sync::atomic::{AtomicU64, Ordering, fence};

use crossbeam_utils::Backoff;

use super::key::RawKey;
use super::{RawTicks, Store};
use crate::layout::{LINE, header, series};
use crate::protocol::{PREFIX, Slot, Slots, acquire, stamp};
use crate::spec::{series_len, slot_width};
use crate::sync::{prefetch, with_constant_size};
use crate::{Error, Result};

/// Where a series lies in the store that returned it. It stays valid as the file grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeriesAt {
    pub(super) offset: usize,
    pub(super) id: u32,
    /// How many slots follow the front.
    pub(super) ring: u32,
}

/// A place outside every file.
impl Default for SeriesAt {
    fn default() -> Self {
        Self { offset: usize::MAX, id: 0, ring: 0 }
    }
}

impl SeriesAt {
    /// Its place in order of first appearance.
    #[inline(always)]
    pub fn id(self) -> u32 {
        self.id
    }

    /// How many changes it has room for.
    #[inline(always)]
    pub fn capacity(self) -> u32 {
        self.ring.max(1)
    }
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
    #[inline(always)]
    fn of(number: u64, slot: Slot) -> Option<Self> {
        match slot {
            Slot::Tick { time } => Some(Self { number, time: Some(time) }),
            Slot::Nothing => Some(Self { number, time: None }),
            Slot::Overwritten => None,
        }
    }

    /// The words before its record, as a slot has them.
    #[inline(always)]
    pub(super) fn prefix(self) -> [u64; PREFIX] {
        [stamp(self.number, self.time.is_none()), self.time.unwrap_or(0) as u64]
    }
}

/// Attempts at a read. A writer would have to lap the reader in every one.
const ATTEMPTS: u32 = 4096;
/// Slots copied over all attempts, which bounds the time that a deep series takes to fail.
const SLOT_BUDGET: u64 = 1 << 24;

/// Words in a series that is worth fetching whole.
const SMALL_SERIES: usize = 48 * LINE;

impl Store {
    #[inline(always)]
    pub(super) fn series_len(&self, at: SeriesAt) -> usize {
        series_len(at.ring, self.spec.schema.size())
    }

    #[inline(always)]
    pub(super) fn series_word(&self, at: SeriesAt, back: usize) -> &AtomicU64 {
        &self.region.known()[at.offset - back]
    }

    #[inline(always)]
    pub(super) fn slots(&self, at: SeriesAt, record_size: usize) -> Slots<'_> {
        slots_at(self.region.known(), at.offset, at.ring, record_size)
            .expect("a series is checked when it is found")
    }

    /// The number of the last change to a series.
    #[inline]
    pub fn newest_number(&self, at: SeriesAt) -> u64 {
        self.slots(at, self.spec.schema.size()).shown()
    }

    /// One attempt at [`Self::latest`]. `None` means that the writer got in the way, or that `at`
    /// is the default value.
    #[inline(always)]
    pub fn try_latest(&self, at: SeriesAt, record: &mut [u8]) -> Option<Newest> {
        try_front(self.region.known(), at.offset, record)
    }

    /// One attempt at the newest tick of a symbol, in a file without groups. `None` means only
    /// that the caller must go the long way, through [`Self::find`].
    #[inline(always)]
    pub fn try_latest_of(&self, symbol: &[u8], record: &mut [u8]) -> Option<Newest> {
        if self.grouping.size() != 0 {
            return None;
        }
        let words = self.region.known();
        try_front(words, self.try_find(words, RawKey { symbol, group: &[] })?.offset, record)
    }

    /// Adds one row to `ticks` for each of `series`: its newest tick, or a mark that it has none.
    #[inline(always)]
    pub fn latest_of_each(
        &self,
        series: &[SeriesAt],
        record_size: usize,
        ticks: &mut RawTicks,
    ) -> Result<()> {
        let words = self.region.known();
        for (at, row) in series.iter().zip(ticks.extend(series.len(), record_size)) {
            if let Some(front) = slots_at(words, at.offset, 0, record_size)
                && front.read_slot(front.newest(), row) != Slot::Overwritten
            {
                continue;
            }
            self.latest_row(*at, row)?;
        }
        Ok(())
    }

    /// As [`Self::latest`], into a row of [`RawTicks`].
    #[inline(never)]
    fn latest_row(&self, at: SeriesAt, row: &mut [u64]) -> Result<Newest> {
        let (prefix, record) = row.split_at_mut(PREFIX);
        let newest = self.latest(at, bytemuck::must_cast_slice_mut(record))?;
        prefix.copy_from_slice(&newest.prefix());
        Ok(newest)
    }

    /// Copies the newest record of a series into `record`, or as much of it as fits.
    #[inline]
    pub fn latest(&self, at: SeriesAt, record: &mut [u8]) -> Result<Newest> {
        let slots = self.slots(at, self.spec.schema.size());
        if let Some(newest) = read_front(slots, record) {
            return Ok(newest);
        }
        self.retry(at, 1, || self.stand_in(at, slots, record).or_else(|| read_front(slots, record)))
            // A journal that cannot be mapped is the cause, if there is one.
            .map_err(|error| self.lanes().err().unwrap_or(error))
    }

    /// The spare version of the front: in the ring or, with none, in the lane that is writing it.
    fn stand_in(&self, at: SeriesAt, slots: Slots, record: &mut [u8]) -> Option<Newest> {
        if at.ring != 0 {
            let number = slots.shown();
            return Newest::of(number, slots.read(number, record));
        }
        let entry = (0..self.lane_count()).find_map(|lane| {
            self.lane(lane).ok()?.of(self).stand_in(slots, at.id.into(), record)
        })?;
        Some(Newest { number: entry.number, time: (!entry.cleared).then_some(entry.time) })
    }

    /// Whether a series holds any tick.
    pub fn has_ticks(&self, at: SeriesAt) -> Result<bool> {
        Ok(self.latest(at, &mut [])?.time.is_some())
    }

    /// Adds the last `count` ticks of a series to `ticks`, oldest first, and returns the number of
    /// its last change. `record_size` is the schema's, passed in case it is a constant.
    #[inline(always)]
    pub fn last_n(
        &self,
        at: SeriesAt,
        count: u32,
        record_size: usize,
        ticks: &mut RawTicks,
    ) -> Result<u64> {
        let count = count.min(self.spec.num_ticks).min(at.capacity()).into();
        if count == 1 {
            let newest = self.latest_row(at, ticks.row(ticks.len(), record_size))?;
            if newest.time.is_some() {
                ticks.keep_next();
            }
            return Ok(newest.number);
        }
        match self.try_last_n(at, count, record_size, ticks) {
            Some(number) => Ok(number),
            None => self.retry(at, count, || self.try_last_n(at, count, record_size, ticks)),
        }
    }

    #[inline(always)]
    fn try_last_n(
        &self,
        at: SeriesAt,
        count: u64,
        record_size: usize,
        ticks: &mut RawTicks,
    ) -> Option<u64> {
        let slots = self.slots(at, record_size);
        if slots.words.len() <= SMALL_SERIES {
            // Otherwise the front and the ticks would be two misses in a row.
            slots.words.iter().step_by(LINE).for_each(prefetch);
        }
        let newest = slots.shown();
        let start = ticks.len();
        // Oldest first: those are the slots that the writer will reach first.
        for number in newest.saturating_sub(count) + 1..newest + 1 {
            match slots.read_slot(number, ticks.row(ticks.len(), record_size)) {
                Slot::Tick { .. } => ticks.keep_next(),
                Slot::Nothing => ticks.truncate(start),
                Slot::Overwritten => {
                    ticks.truncate(start);
                    return None;
                }
            }
        }
        Some(newest)
    }

    #[cold]
    fn retry<T>(
        &self,
        at: SeriesAt,
        slots: u64,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        let backoff = Backoff::new();
        for _ in 0..(SLOT_BUDGET / slots.max(1)).clamp(4, ATTEMPTS.into()) {
            let before = self.newest_number(at);
            if let Some(result) = attempt() {
                return Ok(result);
            }
            // Only a writer that moved on can spoil a copy. The fence orders the spoilt stamp first.
            fence(Ordering::Acquire);
            if self.newest_number(at) == before {
                return Err(self.damaged("a slot has the wrong stamp"));
            }
            backoff.spin();
        }
        Err(Error::SlotsOutrun { level: self.spec.reread_prevention_level })
    }

    /// How often `reset_dedup` has been called.
    #[inline]
    pub fn dedup_epoch(&self) -> u64 {
        self.header(header::DEDUP_EPOCH)
    }

    /// The number up to which the ticks of a series no longer count for dedup.
    #[inline]
    pub fn dedup_floor(&self, at: SeriesAt) -> u64 {
        if acquire(self.series_word(at, series::DEDUP_EPOCH)) == self.dedup_epoch() {
            acquire(self.series_word(at, series::DEDUP_FLOOR))
        } else {
            u64::MAX
        }
    }
}

/// The front at `offset` and `ring` more slots, if they lie within `words`.
#[inline(always)]
fn slots_at(words: &[AtomicU64], offset: usize, ring: u32, size: usize) -> Option<Slots<'_>> {
    let words = words.get(offset..offset.wrapping_add(series_len(ring, size)))?;
    Some(Slots { words, ring: ring.into(), width: slot_width(size) })
}

#[inline(always)]
fn try_front(words: &[AtomicU64], offset: usize, record: &mut [u8]) -> Option<Newest> {
    with_constant_size(
        record.len(),
        #[inline(always)]
        |size| read_front(slots_at(words, offset, 0, size)?, &mut record[..size]),
    )
}

#[inline(always)]
fn read_front(slots: Slots, record: &mut [u8]) -> Option<Newest> {
    let number = slots.newest();
    Newest::of(number, slots.read_front(number, record))
}
