//! Reading many series at once.
//!
//! A scan reads them one after another, so each is whole but a later one may be newer. A cut is a
//! scan brought forward, by the journal entries written meanwhile, to one point in each lane.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use ticksnap_format::{
    DEDUP_RESET, Entry, Error, Key, RawTick, RawTicks, Record, Result, Row, Schema, Store,
};

use crate::catalog::Catalog;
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
    ticks: RawTicks,
    /// One for each series of the catalog.
    spans: Vec<Span>,
    len: usize,
    cursor: Option<Cursor>,
    record: PhantomData<fn() -> R>,
}

#[derive(Clone, Debug, Default)]
struct Span {
    ticks: Range<usize>,
    /// The number of the last change that these ticks reflect.
    number: u64,
}

/// One series of a [`Cut`].
#[derive(Debug)]
pub struct CutSeries<'a, R = Row> {
    cut: &'a Cut<R>,
    index: usize,
}

impl<R: Record> Cut<R> {
    /// How many ticks it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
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
        let indexes =
            self.catalog.in_reading_order().filter(|&index| !self.spans[index].ticks.is_empty());
        indexes.map(|index| CutSeries { cut: self, index })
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
            ticks: RawTicks::default(),
            spans: Vec::new(),
            len: 0,
            cursor: None,
            record: PhantomData,
        }
    }

    /// The number of the last change to each series of the catalog.
    pub(crate) fn numbers(&self) -> Vec<u64> {
        self.spans.iter().map(|span| span.number).collect()
    }

    /// Becomes a scan of the last `depth` ticks of each series.
    pub(crate) fn scan(
        &mut self,
        store: &Store,
        catalog: &mut Arc<Catalog>,
        depth: u32,
    ) -> Result<()> {
        self.refill(store, catalog, |cut, catalog| {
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
        self.refill(store, catalog, |cut, catalog| {
            // Copying new keys is slow, so most of it is done before the journals are watched.
            Catalog::update(catalog, store)?;
            for _ in 0..ATTEMPTS {
                if cut.try_cut(store, catalog, depth.min(store.spec().num_ticks))? {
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
        fill: impl FnOnce(&mut Self, &mut Arc<Catalog>) -> Result<()>,
    ) -> Result<()> {
        // Letting go of the catalog spares it a copy if it has to grow.
        (self.catalog, self.cursor, self.len) = (Arc::default(), None, 0);
        self.schema = store.spec().schema.clone();
        fill(self, catalog)?;
        self.catalog = catalog.clone();
        self.len = self.spans.iter().map(|span| span.ticks.len()).sum();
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
        self.ticks.reset(size);
        self.ticks.reserve(series.len());
        self.spans.resize(series.len(), Span::default());
        let stride = STRIDE.div_ceil(depth.clamp(1, store.spec().num_ticks) as usize);
        for (series, spans) in series.chunks(stride).zip(self.spans.chunks_mut(stride)) {
            for (&at, span) in series.iter().zip(spans) {
                let start = self.ticks.len();
                let number = store.last_n(at, depth, size, &mut self.ticks)?;
                *span = Span { ticks: start..self.ticks.len(), number };
            }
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
        let numbers = |id| catalog.index_of(id).map_or(0, |index| self.spans[index].number);
        if !late.finish(store, catalog, numbers)? {
            return Ok(false);
        }
        Catalog::update(catalog, store)?;
        self.spans.resize(catalog.series().len(), Span::default());
        let complete = self.apply(&mut late, catalog, depth as usize);
        self.cursor = complete
            .then(|| Cursor { incarnation: store.incarnation(), positions: late.positions });
        Ok(complete)
    }

    /// Brings each series forward. Fails if one has a gap, as it can when it has just changed lanes.
    fn apply(&mut self, late: &mut Late, catalog: &Catalog, depth: usize) -> bool {
        late.entries.sort_unstable_by_key(|(entry, _)| (entry.series, entry.number));
        for changes in late.entries.chunk_by(|a, b| a.0.series == b.0.series) {
            let Some(index) = catalog.index_of(changes[0].0.series) else { continue };
            let span = &mut self.spans[index];
            let changes =
                &changes[changes.partition_point(|(entry, _)| entry.number <= span.number)..];
            let Some((last, _)) = changes.last() else { continue };
            if last.number != span.number + changes.len() as u64 {
                return false;
            }
            let after_clear =
                changes.iter().rposition(|(entry, _)| entry.cleared).map(|clear| clear + 1);
            let new = &changes[after_clear.unwrap_or(0).max(changes.len().saturating_sub(depth))..];
            let kept =
                if after_clear.is_some() { 0 } else { span.ticks.len().min(depth - new.len()) };

            let start = self.ticks.len();
            self.ticks.repeat(span.ticks.end - kept..span.ticks.end);
            new.iter().for_each(|&(_, tick)| self.ticks.push(late.ticks.get(tick)));
            *span = Span { ticks: start..self.ticks.len(), number: last.number };
        }
        true
    }
}

impl<'a, R: Record> CutSeries<'a, R> {
    /// Its bare symbol.
    #[inline]
    pub fn symbol(&self) -> &'a str {
        self.key().symbol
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
        Stamped::from_raw(
            &self.cut.schema,
            self.cut.ticks.get(self.cut.spans[self.index].ticks.end - 1),
        )
    }

    /// As [`Self::ticks`], with records as bytes.
    #[inline]
    pub fn raw(
        &self,
    ) -> impl ExactSizeIterator<Item = RawTick<'a>> + DoubleEndedIterator + Clone + use<'a, R> {
        let ticks = &self.cut.ticks;
        self.cut.spans[self.index].ticks.clone().map(|tick| ticks.get(tick))
    }
}

/// The journal entries written during a scan.
struct Late {
    lanes: Vec<ticksnap_format::LaneReader>,
    positions: Vec<u64>,
    /// Each with the place of its tick in `ticks`.
    entries: Vec<(Entry, usize)>,
    ticks: RawTicks,
    record: Vec<u8>,
}

impl Late {
    fn starting_now(store: &Store) -> Result<Self> {
        let (lanes, size) = (store.lanes()?, store.spec().schema.size());
        let positions = lanes.iter().map(|lane| lane.last_published(store)).collect();
        Ok(Self {
            lanes,
            positions,
            entries: Vec::new(),
            ticks: RawTicks::new(size),
            record: vec![0; size],
        })
    }

    /// Copies what each lane has published. Fails if the writer has lapped us.
    fn drain(&mut self, store: &Store, catalog: &Catalog) -> bool {
        (0..self.lanes.len())
            .all(|lane| self.drain_to(store, catalog, lane, self.lanes[lane].last_published(store)))
    }

    /// Fixes the end of each lane. A write that is prepared but not published is part of the cut
    /// exactly if the scan saw its tick, as `scanned` tells for each series.
    fn finish(
        &mut self,
        store: &Store,
        catalog: &Catalog,
        scanned: impl Fn(u64) -> u64,
    ) -> Result<bool> {
        self.lanes = store.lanes()?;
        self.positions.resize(self.lanes.len(), 0);
        Ok((0..self.lanes.len()).all(|index| {
            let lane = self.lanes[index];
            let mut end = lane.last_prepared(store);
            if !lane.is_published(store, end) {
                let Some(entry) = lane.read(store, end, &mut []) else { return false };
                end -= u64::from(scanned(entry.series) < entry.number);
            }
            self.drain_to(store, catalog, index, end)
        }))
    }

    fn drain_to(&mut self, store: &Store, catalog: &Catalog, lane: usize, end: u64) -> bool {
        for position in self.positions[lane] + 1..=end {
            let Some(entry) = self.lanes[lane].read(store, position, &mut self.record) else {
                return false;
            };
            let unselected =
                catalog.has_seen(entry.series) && catalog.index_of(entry.series).is_none();
            if entry.series != DEDUP_RESET && !unselected {
                self.entries.push((entry, self.ticks.len()));
                self.ticks.push(RawTick {
                    number: entry.number,
                    time: entry.time,
                    record: &self.record,
                });
            }
            self.positions[lane] = position;
        }
        true
    }
}
