//! Reading the ticks of one series.

use std::sync::atomic::AtomicU64;

use super::{SeriesAt, Store};
use crate::layout::{header, note, padded_width};
use crate::protocol::{Failure, Journal, Memory, PREFIX, Ring, Series, Slot, acquire, slot_width};
use crate::sync::with_constant_size;
use crate::{Error, Newest, RawTicks, Result};

impl Memory for Store {
    #[inline(always)]
    fn words(&self, offset: usize, len: usize) -> Option<&[AtomicU64]> {
        self.region.words(offset, len).ok()
    }

    fn journals(&self) -> impl Iterator<Item = Journal<'_>> {
        (0..self.lane_count()).filter_map(|index| Some(self.lane(index).ok()?.of(self)))
    }
}

impl Store {
    #[inline(always)]
    pub(super) fn front(&self, at: SeriesAt) -> Slot<'_> {
        Slot(&self.region.known()[at.front()..][..self.widths.front])
    }

    /// `record_size` is the schema's, passed in case it is a constant.
    #[inline(always)]
    pub(super) fn ring(&self, at: SeriesAt, record_size: usize) -> Option<Ring<'_>> {
        let (base, segments) = self.notes(at)[note::RING..].split_first()?;
        Some(Ring { base, segments, shape: self.ring, width: slot_width(record_size) })
    }

    #[inline(always)]
    pub(super) fn view(&self, at: SeriesAt, record_size: usize) -> Series<'_, Self> {
        Series {
            memory: self,
            id: at.id(),
            front: self.front(at),
            ring: self.ring(at, record_size),
        }
    }

    #[cold]
    fn explain(&self, failure: Failure) -> Error {
        match (failure, self.region.follow_growth()) {
            // A part of the file that cannot be mapped looks like damage.
            (_, Err(error)) => error,
            (Failure::Outrun, _) => Error::SlotsOutrun { level: self.spec.reread_prevention_level },
            (Failure::Damaged, _) => self.damaged("a slot is missing or has the wrong stamp"),
        }
    }

    /// The number of the last change to a series.
    #[inline]
    pub fn newest_number(&self, at: SeriesAt) -> u64 {
        self.front(at).shown()
    }

    /// One attempt at [`Self::latest`]. `None` means that the writer got in the way, or that `at`
    /// is the default value.
    #[inline(always)]
    pub fn try_latest(&self, at: SeriesAt, record: &mut [u8]) -> Option<Newest> {
        try_front(self.region.known(), at.front(), record)
    }

    /// One attempt at the newest tick of a symbol, in a file without groups. `None` means only
    /// that the caller must go the long way, through [`Self::find`]. `record` has the schema's size.
    #[inline(always)]
    pub fn try_latest_of(&self, symbol: &[u8], record: &mut [u8]) -> Option<Newest> {
        if self.grouping.size() != 0 {
            return None;
        }
        let words = self.region.known();
        try_front(words, self.try_find(words, symbol, padded_width(record.len()))?.front, record)
    }

    /// Fills one of `rows` for each of `series`: with its newest tick, or a mark that it has none.
    pub(crate) fn latest_of_each(&self, series: &[SeriesAt], rows: &mut [u64]) -> Result<()> {
        let words = self.region.known();
        with_constant_size(
            self.spec.schema.size().next_multiple_of(8),
            #[inline(always)]
            |size| {
                for (&at, row) in series.iter().zip(rows.chunks_exact_mut(slot_width(size))) {
                    let copy = |front: Slot| front.read_whole(front.newest(), row);
                    if front_in(words, at.front(), size).and_then(copy).is_none() {
                        self.latest_row(at, row)?;
                    }
                }
                Ok(())
            },
        )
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
        self.view(at, self.spec.schema.size()).latest(record).map_err(|it| self.explain(it))
    }

    /// Copies change `number` of a series, if a slot still has it.
    pub(crate) fn change(&self, at: SeriesAt, number: u64, record: &mut [u8]) -> Option<Newest> {
        self.view(at, self.spec.schema.size()).change(number, record)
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
        self.last_n_after(at, 0, count, record_size, ticks)
    }

    /// As [`Self::last_n`], for those that come `after` a number.
    #[inline(always)]
    pub(crate) fn last_n_after(
        &self,
        at: SeriesAt,
        after: u64,
        count: u32,
        record_size: usize,
        ticks: &mut RawTicks,
    ) -> Result<u64> {
        let (series, count) = (self.view(at, record_size), count.min(self.spec.num_ticks));
        if let (Some(ring), 2..) = (series.ring, count) {
            return series.last_n(ring, after, count.into(), ticks).map_err(|it| self.explain(it));
        }
        let newest = self.latest_row(at, ticks.row(ticks.len(), slot_width(record_size)))?;
        if newest.time.is_some() && newest.number > after && count > 0 {
            ticks.keep_next();
        }
        Ok(newest.number)
    }

    /// At most how many ticks a series holds.
    pub(crate) fn most_ticks(&self, at: SeriesAt) -> u64 {
        let base = self.ring(at, 0).map_or(0, Ring::base);
        self.newest_number(at).saturating_sub(base).min(self.spec.num_ticks.into())
    }

    /// At most how many ticks the whole file holds.
    pub(crate) fn capacity(&self) -> u64 {
        (self.region.known().len() / slot_width(self.spec.schema.size())) as u64
    }

    /// How often `reset_dedup` has been called.
    #[inline]
    pub fn dedup_epoch(&self) -> u64 {
        self.header(header::DEDUP_EPOCH)
    }

    /// The number up to which the ticks of a series no longer count for dedup.
    #[inline]
    pub fn dedup_floor(&self, at: SeriesAt) -> u64 {
        let notes = self.notes(at);
        if acquire(&notes[note::DEDUP_EPOCH]) == self.dedup_epoch() {
            acquire(&notes[note::DEDUP_FLOOR])
        } else {
            u64::MAX
        }
    }
}

#[inline(always)]
fn front_in(words: &[AtomicU64], offset: usize, size: usize) -> Option<Slot<'_>> {
    words.get(offset..offset.wrapping_add(slot_width(size))).map(Slot)
}

#[inline(always)]
fn try_front(words: &[AtomicU64], offset: usize, record: &mut [u8]) -> Option<Newest> {
    with_constant_size(
        record.len(),
        #[inline(always)]
        |size| front_in(words, offset, size)?.read_newest(&mut record[..size]),
    )
}
