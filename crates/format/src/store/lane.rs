//! Reading the journal of a lane, which holds the changes of one writer thread.

use super::Store;
use crate::layout::{LINE, header, journal, padded_width};
use crate::protocol::{Entry, Journal, Laps, tag};
use crate::sync::prefetch;
use crate::{Result, limits};

/// In place of a series' id, the mark of a journal entry that stands for `reset_dedup`.
pub const DEDUP_RESET: u64 = tag::SERIES;

/// Where a journal lies in the store that returned it.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub(super) offset: usize,
}

impl Lane {
    #[inline(always)]
    fn sized(self, store: &Store, record_size: usize) -> Journal<'_> {
        let (len, width) = (store.spec.journal_ticks, padded_width(record_size));
        let (prefix, rest) = store.region.known()[self.offset..].split_at(journal::ENTRIES);
        let (entries, numbers) = rest.split_at(len as usize * width);
        Journal {
            prepared: &prefix[journal::PREPARED],
            entries,
            numbers,
            laps: Laps::of(len),
            width,
        }
    }

    #[inline(always)]
    pub(super) fn of(self, store: &Store) -> Journal<'_> {
        self.sized(store, store.spec.schema.size())
    }

    /// The last position that can be read. Its tick may not have reached its slot yet.
    pub fn last_prepared(self, store: &Store) -> u64 {
        self.of(store).last_prepared()
    }

    /// The last position whose tick is in its slot.
    pub fn last_published(self, store: &Store) -> u64 {
        let prepared = self.last_prepared(store);
        prepared.saturating_sub((!self.is_published(store, prepared)).into())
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

    /// As [`Self::read`], for the position after a published one. `None` means that it has not been
    /// published itself.
    #[inline]
    pub fn poll(self, store: &Store, position: u64, record: &mut [u8]) -> Option<Option<Entry>> {
        let journal = self.of(store);
        journal.is_published(position).then(|| journal.read(position, record))
    }

    /// As [`Self::poll`], for a follower that counts the changes of each series: the number is zero.
    #[inline(always)]
    pub fn poll_unnumbered(
        self,
        store: &Store,
        position: u64,
        record: &mut [u8],
    ) -> Option<Option<Entry>> {
        let journal = self.sized(store, record.len());
        if journal.width > LINE {
            // Asking for both ends at once overlaps their misses.
            prefetch(&journal.entry(position)[journal.width - 1]);
        }
        journal.is_published(position).then(|| journal.read_unnumbered(position, record))
    }
}

impl Store {
    /// How many lanes have a journal.
    #[inline]
    pub fn lane_count(&self) -> usize {
        self.header(header::LANES).min(limits::LANES.max) as usize
    }

    /// The journal of lane `index`, which is below [`Self::lane_count`].
    pub fn lane(&self, index: usize) -> Result<Lane> {
        let offset = self.header(header::JOURNALS + index) as usize;
        self.region.words(offset, self.journal_len())?;
        Ok(Lane { offset })
    }

    /// Every lane's journal.
    pub fn lanes(&self) -> Result<Vec<Lane>> {
        (0..self.lane_count()).map(|index| self.lane(index)).collect()
    }

    /// The last position whose tick is in its slot, for each lane.
    pub fn positions(&self) -> Result<Vec<u64>> {
        (0..self.lane_count()).map(|index| Ok(self.lane(index)?.last_published(self))).collect()
    }

    /// How many changes this file has taken since it was created.
    pub fn changes(&self) -> Result<u64> {
        Ok(self.positions()?.into_iter().fold(0, u64::wrapping_add))
    }

    pub(super) fn journal_len(&self) -> usize {
        journal::ENTRIES + self.spec.journal_bytes() as usize / 8
    }
}
