//! Reading the ticks of one series.

use std::sync::atomic::{AtomicU64, Ordering, fence};

use crossbeam_utils::Backoff;

use super::key::RawKey;
use super::{RawTicks, Store};
use crate::layout::{Bucket, LINE, header, series};
use crate::protocol::{PREFIX, Ring, Slot, acquire, stamp};
use crate::spec::slot_width;
use crate::sync::{less_likely, prefetch, with_constant_size};
use crate::{Error, Result};

/// Where a series lies in the store that returned it. It stays valid as the file grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SeriesAt {
    pub(super) offset: usize,
    pub(super) id: u32,
    pub(super) slots: u32,
}

impl SeriesAt {
    /// Its place in order of first appearance.
    #[inline(always)]
    pub fn id(self) -> u32 {
        self.id
    }

    /// How many changes it has room for.
    #[inline(always)]
    pub fn slots(self) -> u32 {
        self.slots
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

/// Words in a ring that is worth fetching whole.
const SMALL_RING: usize = 48 * LINE;

impl Store {
    #[inline(always)]
    pub(super) fn ring_len(&self, at: SeriesAt) -> usize {
        at.slots as usize * slot_width(self.spec.schema.size())
    }

    #[inline(always)]
    pub(super) fn series_word(&self, at: SeriesAt, back: usize) -> &AtomicU64 {
        &self.region.known()[at.offset - back]
    }

    #[inline(always)]
    pub(super) fn ring(&self, at: SeriesAt, record_size: usize) -> Ring<'_> {
        at.ring(self.region.known(), record_size).expect("a series is checked when it is found")
    }

    /// The number of the last change to a series.
    #[inline]
    pub fn newest_number(&self, at: SeriesAt) -> u64 {
        self.ring(at, self.spec.schema.size()).shown()
    }

    /// One attempt at [`Self::latest`]. `None` means that the writer got in the way, or that `at`
    /// is the default value.
    #[inline(always)]
    pub fn try_latest(&self, at: SeriesAt, record: &mut [u8]) -> Option<Newest> {
        at.try_latest(self.region.known(), record)
    }

    /// One attempt at the newest tick of a symbol, in a live file without groups. `None`
    /// means only that the caller must go the long way, through [`Self::find`].
    #[inline(always)]
    pub fn try_latest_of(&self, symbol: &[u8], record: &mut [u8]) -> Option<Newest> {
        let words = self.region.known();
        let Bucket { offset, id } = self.try_find(words, RawKey { symbol, group: &[] })?;
        SeriesAt { offset, id, slots: self.plain_slots }.try_latest(words, record)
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
            if at.slots == 1
                && let Some(lone) = (SeriesAt { slots: 1, ..*at }).ring(words, record_size)
                && lone.read_slot(lone.newest(), row) != Slot::Overwritten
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
        let ring = self.ring(at, self.spec.schema.size());
        if let Some(newest) = try_latest(ring, record) {
            return Ok(newest);
        }
        self.retry(at, 1, || self.stand_in(at, ring, record).or_else(|| try_latest(ring, record)))
            // A journal that cannot be mapped is the cause, if there is one.
            .map_err(|error| self.lanes().err().unwrap_or(error))
    }

    /// The spare version of a lone slot, if some lane is writing it or has just done so.
    fn stand_in(&self, at: SeriesAt, ring: Ring, record: &mut [u8]) -> Option<Newest> {
        let lanes = if at.slots == 1 { self.lane_count() } else { 0 };
        let entry = (0..lanes)
            .find_map(|lane| self.lane(lane).ok()?.of(self).stand_in(ring, at.id.into(), record))?;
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
        let count = count.min(self.spec.num_ticks).min(at.slots).into();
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
        let ring = self.ring(at, record_size);
        if ring.words.len() <= SMALL_RING {
            // Otherwise the head, the next slot and the ticks would be three misses in a row.
            ring.words.iter().step_by(LINE).for_each(prefetch);
        }
        let newest = ring.shown();
        let start = ticks.len();
        // Oldest first: those are the slots that the writer will reach first.
        for number in newest.saturating_sub(count) + 1..newest + 1 {
            match ring.read_slot(number, ticks.row(ticks.len(), record_size)) {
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

impl SeriesAt {
    #[inline(always)]
    fn ring(self, words: &[AtomicU64], record_size: usize) -> Option<Ring<'_>> {
        let (start, width) = (self.offset.wrapping_sub(1), slot_width(record_size));
        let words = words.get(start..start.wrapping_add(1 + self.slots as usize * width))?;
        (self.slots != 0).then_some(Ring { words, slots: self.slots.into(), width })
    }

    #[inline(always)]
    fn try_latest(self, words: &[AtomicU64], record: &mut [u8]) -> Option<Newest> {
        // The same call twice: the compiler makes a shorter one for the default of a lone slot.
        if self.slots == 1 {
            return with_constant_size(
                record.len(),
                #[inline(always)]
                |size| {
                    try_latest(Self { slots: 1, ..self }.ring(words, size)?, &mut record[..size])
                },
            );
        }
        less_likely();
        try_latest(self.ring(words, record.len())?, record)
    }
}

#[inline(always)]
fn try_latest(ring: Ring, record: &mut [u8]) -> Option<Newest> {
    let (number, slot) = ring.read_newest(record);
    match slot {
        Slot::Tick { time } => Some(Newest { number, time: Some(time) }),
        Slot::Nothing => Some(Newest { number, time: None }),
        Slot::Overwritten => None,
    }
}
