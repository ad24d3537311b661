//! Lanes: one writer thread and its journal.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;

use super::{SeriesAt, Store, WritableStore};
use crate::layout::{JOURNAL_PREFIX, header, series};
use crate::protocol::{Entry, Journal, Slot};
use crate::spec::entry_width;
use crate::sync::prefetch;
use crate::{Result, limits};

/// In place of a series' id, the mark of a journal entry that stands for `reset_dedup`.
pub const DEDUP_RESET: u64 = u64::MAX;

/// Where a journal lies in the store that returned it.
#[derive(Clone, Copy, Debug)]
pub struct LaneReader {
    offset: usize,
    mask: u64,
}

impl LaneReader {
    #[inline(always)]
    fn journal(self, words: &[AtomicU64], record_size: usize) -> Journal<'_> {
        Journal {
            words,
            prepared: self.offset,
            start: self.offset + JOURNAL_PREFIX,
            mask: self.mask,
            width: entry_width(record_size),
        }
    }

    #[inline(always)]
    fn of(self, store: &Store) -> Journal<'_> {
        self.journal(store.region.known(), store.spec.schema.size())
    }

    /// The last position that can be read. Its tick may not have reached its slot yet.
    pub fn last_prepared(self, store: &Store) -> u64 {
        // A real position never comes near this, and arithmetic on a damaged one must not overflow.
        self.of(store).last_prepared() & (u64::MAX >> 2)
    }

    /// The last position whose tick is in its slot.
    pub fn last_published(self, store: &Store) -> u64 {
        let prepared = self.last_prepared(store);
        prepared - u64::from(!self.is_published(store, prepared))
    }

    /// Whether the write at `position` is complete.
    #[inline]
    pub fn is_published(self, store: &Store, position: u64) -> bool {
        self.of(store).is_published(position)
    }

    /// Copies the entry at `position`, which is at most the last prepared, unless it was overwritten.
    #[inline]
    pub fn read(self, store: &Store, position: u64, record: &mut [u8]) -> Option<Entry> {
        self.of(store).read(position, record)
    }

    /// As [`Self::read`] for any position. `None` means that it has not been published.
    #[inline(always)]
    pub fn poll(self, store: &Store, position: u64, record: &mut [u8]) -> Option<Option<Entry>> {
        let journal = self.journal(store.region.known(), record.len());
        // An entry spans two cache lines. Asking for both overlaps their misses.
        prefetch(&journal.entry(position)[journal.width - 1]);
        journal.is_published(position).then(|| journal.read(position, record))
    }
}

impl Store {
    /// How many lanes have a journal.
    #[inline]
    pub fn lane_count(&self) -> usize {
        self.header(header::LANES).min(limits::LANES.max) as usize
    }

    /// The journal of lane `index`, which is below [`Self::lane_count`].
    pub fn lane(&self, index: usize) -> Result<LaneReader> {
        let offset = self.header(header::JOURNALS + index) as usize;
        self.region.words(offset, self.journal_len())?;
        Ok(LaneReader { offset, mask: u64::from(self.spec.journal_ticks) - 1 })
    }

    /// Every lane's journal.
    pub fn lanes(&self) -> Result<Vec<LaneReader>> {
        (0..self.lane_count()).map(|index| self.lane(index)).collect()
    }

    /// How many changes this file has taken since it was created.
    pub fn changes(&self) -> Result<u64> {
        Ok(self.lanes()?.iter().fold(0, |sum, lane| lane.last_published(self).wrapping_add(sum)))
    }

    fn journal_len(&self) -> usize {
        JOURNAL_PREFIX + self.spec.journal_bytes() as usize / 8
    }
}

/// The writing end of a journal. The position is private, so that a writer never has to load a
/// line that readers poll.
#[derive(Debug)]
pub struct Lane {
    at: LaneReader,
    position: u64,
}

impl WritableStore {
    /// Takes lane `index`, adding it if it is the next. No other thread may hold it or be adding
    /// a lane or a series.
    pub fn take_lane(&self, index: usize) -> Result<Lane> {
        if index >= self.lane_count() {
            limits::LANES.check(index + 1)?;
            let offset = self.allocate(self.journal_len())?;
            self.set_header(header::JOURNALS + index, offset as u64);
            self.set_header(header::LANES, index as u64 + 1);
        }
        let at = self.lane(index)?;
        self.region.populate(at.offset..at.offset + self.journal_len(), true);
        Ok(Lane { at, position: at.last_prepared(self) })
    }

    /// Appends change `number`, the one after the series' last: a tick, or with no time a clear.
    #[inline(always)]
    pub fn append(
        &self,
        lane: &mut Lane,
        at: SeriesAt,
        number: u64,
        time: Option<i64>,
        record: &[u8],
    ) {
        let words = self.region.known();
        let entry = Entry {
            series: at.id.into(),
            number,
            cleared: time.is_none(),
            time: time.unwrap_or(0),
        };
        lane.position += 1;
        let ring = at.ring(words, record.len());
        lane.at.journal(words, record.len()).write(lane.position, Some(ring), entry, record);
    }

    /// Copies change `number`, the last of a series that the caller alone writes, if it is a tick.
    #[inline(always)]
    pub fn read_own(&self, at: SeriesAt, number: u64, record: &mut [u8]) -> Option<i64> {
        match self.ring(at, record.len()).read(number, record) {
            Slot::Tick { time } => Some(time),
            Slot::Nothing | Slot::Overwritten => None,
        }
    }

    /// Makes the next tick of every series pass dedup.
    pub fn reset_dedup(&self, lane: &mut Lane) {
        self.header_word(header::DEDUP_EPOCH).fetch_add(1, Release);
        lane.position += 1;
        let entry = Entry { series: DEDUP_RESET, number: 0, cleared: false, time: 0 };
        lane.at.of(self).write(lane.position, None, entry, &[]);
    }

    /// Whether the last change of a series, `number`, came after the last `reset_dedup`.
    #[inline]
    pub fn counts_for_dedup(&self, at: SeriesAt, number: u64) -> bool {
        let floor = self.dedup_floor(at);
        if floor == u64::MAX {
            self.set_dedup_floor(at, number);
        }
        number > floor
    }

    pub(super) fn set_dedup_floor(&self, at: SeriesAt, floor: u64) {
        // The floor goes first: a kill in between only makes the next writer do this again.
        self.series_word(at, series::DEDUP_FLOOR).store(floor, Release);
        self.series_word(at, series::DEDUP_EPOCH).store(self.header(header::DEDUP_EPOCH), Release);
    }

    /// Finishes the write that each lane's last writer may have been killed in.
    pub(super) fn finish_writes(&self) -> Result<()> {
        let mut record = vec![0; self.spec.schema.size()];
        for lane in self.lanes()? {
            let position = lane.last_prepared(self);
            if lane.is_published(self, position) {
                continue;
            }
            let entry = lane.read(self, position, &mut record);
            let entry = entry.ok_or_else(|| self.damaged("its journal has the wrong stamp"))?;
            let at =
                (entry.series != DEDUP_RESET).then(|| self.series(entry.series)).transpose()?;
            lane.of(self).finish(
                position,
                at.map(|at| self.ring(at, record.len())),
                entry,
                &record,
            );
        }
        Ok(())
    }
}
