//! Reading many series at once.
//!
//! A scan reads them one after another, so each is whole but a later one may be newer. A cut is a
//! scan brought forward, by the journal entries written meanwhile, to one point in each lane.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use ticksnap_format::{Error, Key, RawTick, Record, Result, Row, Schema, Store};

use crate::catalog::Catalog;
use crate::late::Late;
use crate::rows::Rows;
use crate::{Cursor, Stamped};

/// Attempts at a cut. One that was lapped only because its thread lost the processor will succeed.
const ATTEMPTS: usize = 8;
/// Ticks scanned between two visits to the journals.
const STRIDE: usize = 2048;

/// A private copy of many series.
#[derive(Clone, Debug)]
pub struct Cut<R = Row> {
    schema: Schema,
    catalog: Arc<Catalog>,
    rows: Rows,
    cursor: Option<Cursor>,
    record: PhantomData<fn() -> R>,
}

/// One series of a [`Cut`].
#[derive(Debug)]
pub struct CutSeries<'a, R = Row> {
    cut: &'a Cut<R>,
    index: usize,
    rows: Range<usize>,
}

impl<R: Record> Cut<R> {
    /// Counts its ticks.
    pub fn len(&self) -> usize {
        (0..self.catalog.series().len()).map(|index| self.rows.of(index).len()).sum()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.series().next().is_none()
    }

    /// The schema of its records.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The point that it shows, from which a follower can go on. A scan has none.
    pub fn cursor(&self) -> Option<&Cursor> {
        self.cursor.as_ref()
    }

    /// The series that have ticks. Symbols and groups come in order of first appearance.
    #[inline]
    pub fn series(&self) -> impl Iterator<Item = CutSeries<'_, R>> + Clone {
        let all = self.catalog.in_reading_order().map(|index| CutSeries {
            cut: self,
            index,
            rows: self.rows.of(index),
        });
        all.filter(|series| !series.rows.is_empty())
    }

    /// The series that were cleared and have had no tick since: the key, the id and the clear's number.
    pub fn cleared(&self) -> impl Iterator<Item = (Key<'_>, u32, u64)> {
        let is_cleared =
            |&index: &usize| self.rows.of(index).is_empty() && self.rows.number(index) > 0;
        let cleared = self.catalog.in_reading_order().filter(is_cleared);
        cleared.map(|index| {
            (self.catalog.key(index), self.catalog.series()[index].id(), self.rows.number(index))
        })
    }

    /// Every tick with its symbol: series in order, and the ticks of each oldest first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&str, Stamped<R>)> {
        self.raw().map(|(symbol, tick)| (symbol, Stamped::from_raw(&self.schema, tick)))
    }

    /// As [`Self::iter`], with records as bytes.
    #[inline]
    pub fn raw(&self) -> impl Iterator<Item = (&str, RawTick<'_>)> + Clone {
        self.series().flat_map(|series| {
            let symbol = series.symbol();
            series.raw().map(move |tick| (symbol, tick))
        })
    }

    pub(crate) fn empty(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            catalog: Arc::default(),
            rows: Rows::default(),
            cursor: None,
            record: PhantomData,
        }
    }

    /// The number of the last change to each series of the catalog.
    pub(crate) fn numbers(&self) -> Vec<u64> {
        (0..self.catalog.series().len()).map(|index| self.rows.number(index)).collect()
    }

    /// Becomes a scan of the last `depth` ticks of each series.
    pub(crate) fn scan(
        &mut self,
        store: &Store,
        catalog: &mut Arc<Catalog>,
        depth: u32,
    ) -> Result<()> {
        self.refill(store, catalog, depth, |cut, catalog, depth| {
            cut.scan_while(store, catalog, depth, |_| true).map(drop)
        })
    }

    /// Becomes a cut of the last `depth` ticks of each series.
    pub(crate) fn cut(
        &mut self,
        store: &Store,
        catalog: &mut Arc<Catalog>,
        depth: u32,
    ) -> Result<()> {
        self.refill(store, catalog, depth, |cut, catalog, depth| {
            for _ in 0..ATTEMPTS {
                if cut.try_cut(store, catalog, depth)? {
                    return Ok(());
                }
            }
            Err(Error::JournalOutrun { journal_ticks: store.spec().journal_ticks })
        })
    }

    /// Leaves the cut empty unless `fill` succeeds.
    fn refill(
        &mut self,
        store: &Store,
        catalog: &mut Arc<Catalog>,
        depth: u32,
        fill: impl FnOnce(&mut Self, &mut Arc<Catalog>, u32) -> Result<()>,
    ) -> Result<()> {
        // Letting go of the catalog spares it a copy if it has to grow.
        (self.catalog, self.cursor) = (Arc::default(), None);
        self.schema = store.spec().schema.clone();
        let depth = depth.min(store.spec().num_ticks);
        // What is slow is done before the journals are watched.
        Catalog::update(catalog, store)?;
        self.rows.make_room(store, catalog.series(), depth);
        fill(self, catalog, depth)?;
        self.catalog = catalog.clone();
        Ok(())
    }

    /// Scans, unless `carry_on` says to stop between two strides.
    fn scan_while(
        &mut self,
        store: &Store,
        catalog: &mut Arc<Catalog>,
        depth: u32,
        mut carry_on: impl FnMut(&Catalog) -> bool,
    ) -> Result<bool> {
        Catalog::update(catalog, store)?;
        let (series, size) = (catalog.series(), R::size(&self.schema));
        self.rows.reset(depth);
        for series in series.chunks(STRIDE.div_ceil(depth.max(1) as usize)) {
            self.rows.scan(store, series, size)?;
            if !carry_on(catalog) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn try_cut(&mut self, store: &Store, catalog: &mut Arc<Catalog>, depth: u32) -> Result<bool> {
        // The positions are taken first: a series that the scan misses then has all its entries after them.
        let mut late = Late::starting_now(store)?;
        if !self.scan_while(store, catalog, depth, |catalog| late.drain(store, catalog))? {
            return Ok(false);
        }
        let numbers = |id| catalog.index_of(id).map_or(0, |index| self.rows.number(index));
        if !late.finish(store, catalog, numbers)? {
            return Ok(false);
        }
        Catalog::update(catalog, store)?;
        (self.rows.series_count()..catalog.series().len()).for_each(|_| self.rows.add_empty());
        let complete = self.apply(&mut late, catalog);
        self.cursor = complete
            .then(|| Cursor { incarnation: store.incarnation(), positions: late.positions });
        Ok(complete)
    }

    /// Brings each series forward. Fails if one has a gap, as it can when it has just changed lanes.
    fn apply(&mut self, late: &mut Late, catalog: &Catalog) -> bool {
        late.entries.sort_unstable_by_key(|(entry, _)| (entry.series, entry.number));
        for changes in late.entries.chunk_by(|a, b| a.0.series == b.0.series) {
            let Some(index) = catalog.index_of(changes[0].0.series) else { continue };
            let number = self.rows.number(index);
            let changes = &changes[changes.partition_point(|(entry, _)| entry.number <= number)..];
            if changes.last().is_some_and(|(last, _)| last.number != number + changes.len() as u64)
            {
                return false;
            }
            self.rows.advance(index, changes, &late.ticks);
        }
        true
    }
}

impl<'a, R: Record> CutSeries<'a, R> {
    /// Its bare symbol.
    #[inline]
    pub fn symbol(&self) -> &'a str {
        self.cut.catalog.symbol(self.index)
    }

    /// Its symbol and packed group.
    #[inline]
    pub fn key(&self) -> Key<'a> {
        self.cut.catalog.key(self.index)
    }

    /// Its id, which no other series of this incarnation has.
    #[inline]
    pub fn id(&self) -> u32 {
        self.cut.catalog.series()[self.index].id()
    }

    /// Its ticks, oldest first.
    #[inline]
    pub fn ticks(
        &self,
    ) -> impl ExactSizeIterator<Item = Stamped<R>> + DoubleEndedIterator + use<'a, R> {
        let schema = &self.cut.schema;
        self.raw().map(|tick| Stamped::from_raw(schema, tick))
    }

    /// Its newest tick.
    #[inline]
    pub fn latest(&self) -> Stamped<R> {
        Stamped::from_raw(&self.cut.schema, self.cut.rows.ticks.get(self.rows.end - 1))
    }

    /// As [`Self::ticks`], with records as bytes.
    #[inline]
    pub fn raw(
        &self,
    ) -> impl ExactSizeIterator<Item = RawTick<'a>> + DoubleEndedIterator + Clone + use<'a, R> {
        let (ticks, size) = (&self.cut.rows.ticks, R::size(&self.cut.schema));
        self.rows.clone().map(move |row| ticks.get_sized(row, size))
    }
}
