//! A copy of many series as of one moment, taken while they are being written.
//!
//! A pass reads the series one after another, so each is whole but a later one may be newer. The
//! journal entries written meanwhile then bring them all to one point in each lane. If a writer laps
//! its journal first, the next pass copies only what has changed, and so is shorter.

mod rows;

use std::ops::Range;
use std::time::{Duration, Instant};

pub use self::rows::Rows;
use crate::{DEDUP_RESET, Entry, Error, Lane, Result, SeriesAt, Store};

/// Passes that are tried however long they take.
const PASSES: usize = 8;
/// Ticks copied between two looks at the journals.
const STRIDE: usize = 2048;

/// The series that are wanted, by rising id.
pub trait Roll {
    /// Takes in the series that have appeared since the last call.
    fn update(&mut self, store: &Store) -> Result<()>;
    /// Those that are wanted so far.
    fn series(&self) -> &[SeriesAt];
    /// Whether [`Self::index_of`] can answer for this id.
    fn has_seen(&self, id: u64) -> bool;
    /// The place of a series in [`Self::series`], if it is wanted.
    fn index_of(&self, id: u64) -> Option<usize>;
}

/// Every series.
impl Roll for Vec<SeriesAt> {
    fn update(&mut self, store: &Store) -> Result<()> {
        let new = self.len() as u64..store.series_count().into();
        new.into_iter().try_for_each(|id| store.series(id).map(|at| self.push(at)))
    }

    fn series(&self) -> &[SeriesAt] {
        self
    }

    fn has_seen(&self, id: u64) -> bool {
        id < self.len() as u64
    }

    fn index_of(&self, id: u64) -> Option<usize> {
        self.has_seen(id).then_some(id as usize)
    }
}

/// Brings [`Rows`] up to date.
pub struct Capture<'a, R> {
    store: &'a Store,
    roll: &'a mut R,
    rows: &'a mut Rows,
    /// The last position taken from each lane.
    positions: Vec<u64>,
    /// The series that this pass has still to read. Their entries can be left out.
    unread: Range<usize>,
    /// Whether a series was read again, and so may be ahead of the positions.
    has_jumped: bool,
    record: Vec<u8>,
}

impl<'a, R: Roll> Capture<'a, R> {
    /// `rows` has a series for each of the first of `roll`, as it was at any time.
    pub fn new(store: &'a Store, roll: &'a mut R, rows: &'a mut Rows) -> Self {
        let record = vec![0; store.spec().schema.size()];
        Self { store, roll, rows, positions: Vec::new(), unread: 0..0, has_jumped: false, record }
    }

    /// Reads each series as of its own moment.
    pub fn scan(mut self) -> Result<()> {
        self.pass(false).map(drop)
    }

    /// Brings all series to one moment, and returns each lane's position then. If the rows are known
    /// to have everything up to some positions, `since`, the journals alone may do.
    pub fn cut(mut self, since: Option<Vec<u64>>, patience: Duration) -> Result<Vec<u64>> {
        let mut is_whole = since.is_some();
        self.positions = since.unwrap_or_default();
        let (start, mut passes, mut last_start) = (Instant::now(), 0, Vec::new());
        while !(is_whole && self.finish()?) {
            // Positions come first: a series that the pass misses then has all its entries after them.
            self.positions = self.store.positions()?;
            let is_still =
                std::mem::replace(&mut last_start, self.positions.clone()) == self.positions;
            if passes >= PASSES && is_still {
                return Err(self.store.damaged("its journal and its slots disagree"));
            } else if passes >= PASSES && start.elapsed() > patience {
                return Err(Error::JournalOutrun {
                    journal_ticks: self.store.spec().journal_ticks,
                });
            }
            (is_whole, passes) = (self.pass(true)?, passes + 1);
        }
        Ok(self.positions)
    }

    /// Reads every series, and says whether it has kept up with the journals, if it was to.
    fn pass(&mut self, mut keeps_up: bool) -> Result<bool> {
        self.roll.update(self.store)?;
        self.unread = 0..self.roll.series().len();
        self.rows.add_unread(self.unread.end);
        let stride = STRIDE.div_ceil(self.rows.depth().max(1) as usize);
        while !self.unread.is_empty() {
            let next = self.unread.start..self.unread.end.min(self.unread.start + stride);
            self.rows.refresh(self.store, self.roll.series(), next.clone())?;
            self.unread.start = next.end;
            keeps_up = keeps_up && self.keep_up()?;
        }
        Ok(keeps_up)
    }

    /// Takes the entries of any lane that is getting far ahead. A short pass needs none until its end.
    fn keep_up(&mut self) -> Result<bool> {
        let slack = u64::from(self.store.spec().journal_ticks) / 16;
        for index in 0..self.positions.len() {
            let lane = self.store.lane(index)?;
            if lane.last_prepared(self.store) > self.positions[index] + slack
                && !self.take(lane, index, lane.last_published(self.store))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes each lane to its end. A write that is prepared but not published is part of the cut
    /// exactly if its tick has been seen.
    fn finish(&mut self) -> Result<bool> {
        for _ in 0..PASSES {
            self.has_jumped = false;
            self.positions.resize(self.store.lane_count().max(self.positions.len()), 0);
            for index in 0..self.positions.len() {
                let lane = self.store.lane(index)?;
                let mut end = lane.last_prepared(self.store);
                if !lane.is_published(self.store, end) {
                    let Some(entry) = lane.read(self.store, end, &mut []) else { return Ok(false) };
                    let seen = self.index_of(entry)?.map_or(0, |index| self.rows.number(index));
                    end -= u64::from(seen < entry.number);
                }
                if !self.take(lane, index, end)? {
                    return Ok(false);
                }
            }
            if !self.has_jumped {
                return self.add_new_series().map(|()| true);
            }
        }
        Ok(false)
    }

    /// Applies the entries of a lane up to `end`, unless the writer has overwritten them.
    fn take(&mut self, lane: Lane, lane_index: usize, end: u64) -> Result<bool> {
        for position in self.positions[lane_index] + 1..=end {
            let Some(entry) = lane.read(self.store, position, &mut self.record) else {
                return Ok(false);
            };
            if let Some(index) = self.index_of(entry)?.filter(|index| !self.unread.contains(index))
            {
                match entry.number.saturating_sub(self.rows.number(index)) {
                    0 => {}
                    1 => self.rows.push(index, entry.into(), &self.record),
                    // The series has just come from another lane.
                    _ => {
                        self.rows.refresh(self.store, self.roll.series(), index..index + 1)?;
                        self.has_jumped = true;
                    }
                }
            }
            self.positions[lane_index] = position;
        }
        Ok(true)
    }

    #[inline]
    fn index_of(&mut self, entry: Entry) -> Result<Option<usize>> {
        if !self.roll.has_seen(entry.series) && entry.series != DEDUP_RESET {
            self.add_new_series()?;
        }
        Ok(self.roll.index_of(entry.series))
    }

    fn add_new_series(&mut self) -> Result<()> {
        self.roll.update(self.store).map(|()| self.rows.add_empty(self.roll.series().len()))
    }
}
