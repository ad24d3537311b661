//! Reading the ticks of one series.

use std::sync::atomic::AtomicU64;

use crossbeam_utils::Backoff;

use super::{RawTicks, Store};
use crate::layout::{header, series};
use crate::protocol::{Ring, Slot, acquire};
use crate::spec::slot_width;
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

    /// Whether it is a series at all, rather than the default value.
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.slots != 0
    }

    /// Whether it has two slots, as with the default options, and so can be read without a head.
    #[inline(always)]
    pub fn is_pair(self) -> bool {
        self.slots == 2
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

/// Attempts at a read. A writer would have to lap the reader in every one.
const ATTEMPTS: u32 = 4096;
/// Slots copied over all attempts, which bounds the time that a deep series takes to fail.
const SLOT_BUDGET: u64 = 1 << 24;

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
        at.ring(self.region.known(), record_size)
    }

    /// The number of the last change to a series.
    #[inline]
    pub fn newest_number(&self, at: SeriesAt) -> u64 {
        self.ring(at, self.spec.schema.size()).newest()
    }

    /// One attempt at [`Self::latest`]. `None` means that the writer got in the way.
    #[inline(always)]
    pub fn try_latest(&self, at: SeriesAt, record: &mut [u8]) -> Option<Newest> {
        let ring = self.ring(at, record.len());
        let number = ring.newest();
        match ring.read(number, record) {
            Slot::Tick { time } => Some(Newest { number, time: Some(time) }),
            Slot::Nothing => Some(Newest { number, time: None }),
            Slot::Overwritten => None,
        }
    }

    /// Copies the newest record of a series into `record`, which has the schema's size.
    #[inline]
    pub fn latest(&self, at: SeriesAt, record: &mut [u8]) -> Result<Newest> {
        match self.try_latest(at, record) {
            Some(newest) => Ok(newest),
            None => self.retry(at, 1, || self.try_latest(at, record)),
        }
    }

    /// Whether a series holds any tick.
    pub fn has_ticks(&self, at: SeriesAt) -> Result<bool> {
        let ring = self.ring(at, self.spec.schema.size());
        self.retry(at, 1, || match ring.read(ring.newest(), &mut []) {
            Slot::Overwritten => None,
            slot => Some(slot != Slot::Nothing),
        })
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
        let newest = ring.newest();
        let start = ticks.len();
        // Oldest first: those are the slots that the writer will reach first.
        for number in newest.saturating_sub(count) + 1..newest + 1 {
            let (prefix, record) = ticks.spare(record_size);
            match ring.read(number, record) {
                Slot::Tick { time } => {
                    *prefix = [number, time as u64];
                    ticks.keep_spare();
                }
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
            // Only a writer that moved on can spoil a copy.
            if self.newest_number(at) == before {
                return Err(self.damaged("a slot has the wrong stamp"));
            }
            backoff.spin();
        }
        Err(Error::SlotsOutrun { level: self.spec.reread_prevention_level })
    }

    /// The number up to which the ticks of a series no longer count for dedup.
    #[inline]
    pub fn dedup_floor(&self, at: SeriesAt) -> u64 {
        if acquire(self.series_word(at, series::DEDUP_EPOCH)) == self.header(header::DEDUP_EPOCH) {
            acquire(self.series_word(at, series::DEDUP_FLOOR))
        } else {
            u64::MAX
        }
    }
}

impl SeriesAt {
    #[inline(always)]
    pub(super) fn ring(self, words: &[AtomicU64], record_size: usize) -> Ring<'_> {
        Ring { words, start: self.offset, slots: self.slots.into(), width: slot_width(record_size) }
    }
}
