//! Reading many series at once.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ticksnap_format::{Capture, Key, RawTick, Record, Result, Row, Rows, Schema, Store};

use crate::catalog::{Catalog, Growing};
use crate::{Cursor, Stamped};

/// How long a cut goes on trying, beside a writer that laps its journal.
const PATIENCE: Duration = Duration::from_secs(2);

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
        self.refill(store, catalog, depth, |capture| capture.scan())
    }

    /// Becomes a cut of the last `depth` ticks of each series.
    pub(crate) fn cut(
        &mut self,
        store: &Store,
        catalog: &mut Arc<Catalog>,
        depth: u32,
    ) -> Result<()> {
        let positions =
            self.refill(store, catalog, depth, |capture| capture.cut(None, PATIENCE))?;
        self.cursor = Some(Cursor { incarnation: store.incarnation(), positions });
        Ok(())
    }

    /// Leaves the cut empty unless `fill` succeeds.
    fn refill<T>(
        &mut self,
        store: &Store,
        catalog: &mut Arc<Catalog>,
        depth: u32,
        fill: impl FnOnce(Capture<Growing>) -> Result<T>,
    ) -> Result<T> {
        // Letting go of the catalog spares it a copy if it has to grow.
        (self.catalog, self.cursor) = (Arc::default(), None);
        self.schema = store.spec().schema.clone();
        // What is slow is done before the journals are watched.
        Catalog::update(catalog, store)?;
        self.rows.reset(store, catalog.series(), depth);
        let outcome = fill(Capture::new(store, &mut Growing(catalog), &mut self.rows))?;
        self.rows.settle();
        self.catalog = catalog.clone();
        Ok(outcome)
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
        Stamped::from_raw(&self.cut.schema, self.cut.rows.ticks().get(self.rows.end - 1))
    }

    /// As [`Self::ticks`], with records as bytes.
    #[inline]
    pub fn raw(
        &self,
    ) -> impl ExactSizeIterator<Item = RawTick<'a>> + DoubleEndedIterator + Clone + use<'a, R> {
        let (ticks, size) = (self.cut.rows.ticks(), R::size(&self.cut.schema));
        self.rows.clone().map(move |row| ticks.get_sized(row, size))
    }
}
