//! Opening a snapshot, and what can be asked of it.

use std::marker::PhantomData;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ticksnap_format::{
    Error, Field, Grouping, Key, RawTick, RawTicks, Record, Result, Row, Schema, SeriesAt, Spec,
    Status, Store, Value, symbol_of,
};
use ticksnap_locator::{Attachment, Database, Place, Storage};

use crate::catalog::Catalog;
use crate::series::{self, require_current};
use crate::{Cut, Follower, FollowerBuilder, Selection, Series, Stamped};

/// How often a wait looks for a snapshot that does not exist yet.
pub(crate) const REOPEN_INTERVAL: Duration = Duration::from_millis(20);

/// Reads a snapshot whose records are `R`: a `#[derive(Tick)]` struct, or [`Row`] for any schema.
///
/// Threads can share one. After the snapshot is reset, altered, restored or replaced, reads fail
/// with `Superseded` until [`Self::reopen`].
pub struct Reader<R = Row> {
    pub(crate) snapshot: Arc<Attachment>,
    /// The keys of all series, from the last cut or scan.
    catalog: Mutex<Option<Arc<Catalog>>>,
    record: PhantomData<fn() -> R>,
}

/// The ways to open a [`Reader`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ReaderBuilder<R = Row> {
    database: Database,
    name: String,
    storage: Storage,
    record: PhantomData<fn() -> R>,
}

impl<R: Record> ReaderBuilder<R> {
    /// Where the snapshot is kept. The default is a file.
    pub fn snapshot_storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// Opens the snapshot, which must exist.
    pub fn open(&self) -> Result<Reader<R>> {
        self.open_wait(Duration::ZERO)
    }

    /// Opens the snapshot if it exists: `allow_snapshot_absence`.
    pub fn open_if_present(&self) -> Result<Option<Reader<R>>> {
        Reader::at(&self.place()?)
    }

    /// Opens the snapshot, waiting up to `timeout` for a writer to create it.
    pub fn open_wait(&self, timeout: Duration) -> Result<Reader<R>> {
        let (place, start) = (self.place()?, Instant::now());
        loop {
            match (Reader::at(&place)?, timeout.saturating_sub(start.elapsed())) {
                (Some(reader), _) => return Ok(reader),
                (None, Duration::ZERO) => return Err(place.not_found()),
                (None, left) => std::thread::sleep(left.min(REOPEN_INTERVAL)),
            }
        }
    }

    fn place(&self) -> Result<Place> {
        Place::new(&self.database, &self.name, self.storage)
    }
}

impl<R: Record> Reader<R> {
    /// Opens the snapshot `name` in the files of `database`.
    pub fn open(database: &Database, name: &str) -> Result<Self> {
        Self::builder(database, name).open()
    }

    /// As [`Self::open`], waiting up to `timeout` for a writer to create it.
    pub fn open_wait(database: &Database, name: &str, timeout: Duration) -> Result<Self> {
        Self::builder(database, name).open_wait(timeout)
    }

    /// Other ways to open a snapshot.
    pub fn builder(database: &Database, name: &str) -> ReaderBuilder<R> {
        ReaderBuilder {
            database: database.clone(),
            name: name.into(),
            storage: Storage::default(),
            record: PhantomData,
        }
    }

    /// Opens the snapshot at `place`, if it exists.
    pub fn at(place: &Place) -> Result<Option<Self>> {
        let Some(snapshot) = place.attach()? else { return Ok(None) };
        if let Some(schema) = R::schema() {
            schema?.must_match(&snapshot.store().spec().schema)?;
        }
        Ok(Some(Self {
            snapshot: Arc::new(snapshot),
            catalog: Mutex::default(),
            record: PhantomData,
        }))
    }

    /// Moves to whatever now has the snapshot's name. Handles must then be made again.
    pub fn reopen(&mut self) -> Result<()> {
        *self = Self::at(self.place())?.ok_or_else(|| self.place().not_found())?;
        Ok(())
    }

    /// Calls `read`, reopening first whenever it finds the snapshot superseded.
    #[inline]
    pub fn reopening<T>(&mut self, mut read: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        loop {
            match read(self) {
                Err(Error::Superseded) => self.reopen()?,
                result => return result,
            }
        }
    }

    /// The snapshot's address.
    pub fn place(&self) -> &Place {
        self.snapshot.place()
    }

    /// The fields of its records.
    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.spec().schema
    }

    /// Its schema and stored options.
    #[inline]
    pub fn spec(&self) -> &Spec {
        self.store().spec()
    }

    #[inline(always)]
    pub(crate) fn store(&self) -> &Store {
        self.snapshot.store()
    }

    /// What tells the snapshot from any before a reset, an alteration, a restore or a replacement.
    #[inline]
    pub fn incarnation(&self) -> u64 {
        self.store().incarnation()
    }

    /// When this incarnation began.
    pub fn created(&self) -> i64 {
        self.store().created()
    }

    /// How many series it has, empty ones included.
    pub fn series_count(&self) -> u32 {
        self.store().series_count()
    }

    /// How many changes this incarnation has taken.
    pub fn changes(&self) -> Result<u64> {
        self.store().changes()
    }

    /// How many writers it has had at one time, each with its journal.
    pub fn lane_count(&self) -> usize {
        self.store().lane_count()
    }

    /// How records are split into groups.
    #[inline]
    pub fn grouping(&self) -> &Grouping {
        self.store().grouping()
    }

    /// The file that is being read.
    pub fn path(&self) -> &Path {
        self.store().path()
    }

    /// The bytes that the file takes now.
    pub fn file_size(&self) -> Result<u64> {
        self.store().file_size()
    }

    /// The health of the feed, without a system call.
    pub fn status(&self) -> Status {
        let mut status = self.store().status();
        status.superseded = !self.snapshot.is_current();
        status
    }

    /// Asks the kernel whether a writer has the snapshot open. A stopped process still counts.
    pub fn writer_alive(&self) -> Result<bool> {
        self.place().has_writer()
    }

    /// The newest tick of a symbol, in a snapshot without groups.
    #[inline(always)]
    pub fn latest(&self, symbol: &str) -> Result<Option<Stamped<R>>> {
        series::latest(
            &self.snapshot,
            #[inline(always)]
            |store, record| store.try_latest_of(symbol.as_bytes(), record),
            move || self.find(symbol),
        )
    }

    #[inline]
    fn find(&self, symbol: &str) -> Result<Option<SeriesAt>> {
        self.store().grouping().require_none()?;
        self.store().find(Key::of(symbol))
    }

    /// As [`Self::latest`], in the way of [`Series::latest_into`].
    #[inline]
    pub fn latest_into(&self, symbol: &str, tick: &mut Stamped<R>) -> Result<bool> {
        series::fill(
            &self.snapshot,
            tick,
            #[inline(always)]
            |record| self.latest_bytes(symbol.as_bytes(), record),
        )
    }

    /// As [`Self::latest`], in the way of [`Series::latest_bytes`], with the symbol as bytes too.
    #[inline(always)]
    pub fn latest_bytes<'a>(
        &self,
        symbol: &[u8],
        record: &'a mut [u8],
    ) -> Result<Option<RawTick<'a>>> {
        series::latest_bytes(
            &self.snapshot,
            record,
            #[inline(always)]
            |store, record| store.try_latest_of(symbol, record),
            move || self.find(symbol_of(symbol)?),
        )
    }

    /// Up to `count` of the last ticks of a symbol, oldest first.
    pub fn last_n(&self, symbol: &str, count: usize) -> Result<Vec<Stamped<R>>> {
        self.series(symbol)?.last_n(count)
    }

    /// A handle to a symbol, in a snapshot without groups.
    pub fn series(&self, symbol: &str) -> Result<Series<R>> {
        self.store().grouping().require_none()?;
        Series::new(&self.snapshot, Key::of(symbol))
    }

    /// A handle to one group of a symbol. `group` has a value for each `group_by` field.
    pub fn series_in(&self, symbol: &str, group: &[Value]) -> Result<Series<R>> {
        Series::new(
            &self.snapshot,
            Key { symbol, group: &self.store().grouping().pack_values(group)? },
        )
    }

    /// A handle to the series that a writer would append this record to. Only its `group_by` fields count.
    pub fn series_for(&self, symbol: &str, record: &R) -> Result<Series<R>> {
        record.check(self.schema())?;
        let mut group = vec![0; self.store().grouping().size()];
        self.store().grouping().pack(record.as_bytes(), &mut group);
        Series::new(&self.snapshot, Key { symbol, group: &group })
    }

    /// The groups of a symbol that have ticks, in order of first appearance.
    pub fn groups(&self, symbol: &str) -> Result<Vec<Vec<Value<'static>>>> {
        require_current(&self.snapshot)?;
        let (store, mut buffer, mut groups) = (self.store(), Vec::new(), Vec::new());
        for at in store.series_of(symbol)? {
            if store.has_ticks(at)? {
                groups.push(store.grouping().values(store.key(at, &mut buffer)?.group)?);
            }
        }
        Ok(groups)
    }

    /// The selected symbols that have ticks, bare, in order of first appearance.
    pub fn symbols(&self, selection: &Selection) -> Result<Vec<String>> {
        self.with_catalog(selection, |catalog| {
            Catalog::update(catalog, self.store())?;
            let mut symbols = Vec::<String>::new();
            for index in catalog.in_reading_order() {
                let symbol = catalog.key(index).symbol;
                if symbols.last().is_none_or(|last| last != symbol)
                    && self.store().has_ticks(catalog.series()[index])?
                {
                    symbols.push(symbol.into());
                }
            }
            Ok(symbols)
        })
    }

    /// Those of `fields` that are null in every tick.
    #[doc(hidden)]
    pub fn never_set<'a>(&self, fields: &[&'a Field]) -> Result<Vec<&'a Field>> {
        let (store, size) = (self.store(), self.schema().size());
        let (mut fields, mut ticks) = (fields.to_vec(), RawTicks::new(size));
        for id in 0..store.series_count() {
            if fields.is_empty() {
                break;
            }
            ticks.truncate(0);
            store.last_n(store.series(id.into())?, u32::MAX, size, &mut ticks)?;
            fields.retain(|field| ticks.iter().all(|tick| field.bytes(tick.record).is_none()));
        }
        Ok(fields)
    }

    /// As [`Self::symbols`], each in the form `DB::SYMBOL`.
    pub fn find_symbols(&self, selection: &Selection) -> Result<Vec<String>> {
        let database = self.place().database_name();
        Ok(self.symbols(selection)?.iter().map(|symbol| format!("{database}::{symbol}")).collect())
    }

    /// Every series as it was after some prefix of each writer's ticks.
    pub fn cut(&self) -> Result<Cut<R>> {
        self.cut_of(&Selection::all(), usize::MAX)
    }

    /// As [`Self::cut`], for the `last` ticks of each selected series.
    pub fn cut_of(&self, selection: &Selection, last: usize) -> Result<Cut<R>> {
        let mut cut = Cut::empty(self.schema());
        self.cut_into(selection, last, &mut cut).map(|()| cut)
    }

    /// As [`Self::cut_of`], into the memory of an earlier cut.
    pub fn cut_into(&self, selection: &Selection, last: usize, cut: &mut Cut<R>) -> Result<()> {
        self.with_catalog(selection, |catalog| {
            cut.cut(self.store(), catalog, last.try_into().unwrap_or(u32::MAX))
        })
    }

    /// Every series, each whole, but each as of its own moment. It needs no journal.
    pub fn scan(&self) -> Result<Cut<R>> {
        self.scan_of(&Selection::all(), usize::MAX)
    }

    /// As [`Self::scan`], for the `last` ticks of each selected series.
    pub fn scan_of(&self, selection: &Selection, last: usize) -> Result<Cut<R>> {
        let (mut scan, last) = (Cut::empty(self.schema()), last.try_into().unwrap_or(u32::MAX));
        self.with_catalog(selection, |catalog| scan.scan(self.store(), catalog, last))
            .map(|()| scan)
    }

    /// A follower that gives a cut, and then every later tick.
    pub fn follow(&self) -> Result<Follower<R>> {
        self.follower().start()
    }

    /// Other ways to follow.
    pub fn follower(&self) -> FollowerBuilder<R> {
        FollowerBuilder::new(self.clone())
    }

    fn with_catalog<T>(
        &self,
        selection: &Selection,
        read: impl FnOnce(&mut Arc<Catalog>) -> Result<T>,
    ) -> Result<T> {
        require_current(&self.snapshot)?;
        let cache = || self.catalog.lock().unwrap_or_else(PoisonError::into_inner);
        // Taken out rather than borrowed, so that threads never wait for each other's cuts.
        let cached = cache().take_if(|catalog| catalog.selection() == selection);
        let mut catalog = cached.map_or_else(|| Catalog::new(self.store(), selection), Ok)?;
        let result = read(&mut catalog);
        let mut cache = cache();
        if cache.as_ref().is_none_or(|other| other.series().len() <= catalog.series().len()) {
            *cache = Some(catalog);
        }
        result
    }
}

impl<R> Clone for Reader<R> {
    fn clone(&self) -> Self {
        Self { snapshot: self.snapshot.clone(), catalog: Mutex::default(), record: PhantomData }
    }
}

impl<R> std::fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Reader of {}", self.snapshot.place())
    }
}
