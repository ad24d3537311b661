//! Opening a writer.

use std::marker::PhantomData;
use std::time::{Duration, Instant};

use ticksnap_format::{DedupTies, Error, Record, Result, Row, Schema};
use ticksnap_locator::{Database, Place, Storage};

use crate::lane::LaneWriter;
use crate::{Options, Writer};

/// How often a standby writer tries the lock.
const STANDBY_INTERVAL: Duration = Duration::from_millis(5);

/// The options of a [`Writer`]. When appending, those left unset take their stored values, and one
/// that contradicts its stored value is an error.
#[derive(Clone, Debug)]
#[must_use]
pub struct WriterBuilder<R = Row> {
    database: Database,
    name: String,
    options: Options,
    record: PhantomData<fn() -> R>,
}

macro_rules! setters {
    ($($(#[doc = $doc:literal])+ $option:ident: $ty:ty => $value:expr;)+) => {$(
        $(#[doc = $doc])+
        pub fn $option(mut self, $option: $ty) -> Self {
            self.options.$option = $value;
            self
        }
    )+};
}

fn strings(names: impl IntoIterator<Item = impl Into<String>>) -> Option<Vec<String>> {
    Some(names.into_iter().map(Into::into).collect())
}

impl<R: Record> WriterBuilder<R> {
    pub(crate) fn new(database: &Database, name: &str) -> Self {
        Self {
            database: database.clone(),
            name: name.into(),
            options: Options::default(),
            record: PhantomData,
        }
    }

    /// Sets every option at once.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    setters! {
        /// The fields of a new snapshot of [`Row`]s. A `Tick` struct brings its own.
        schema: Schema => Some(schema);
        /// Where the snapshot is kept. The default is a file.
        snapshot_storage: Storage => snapshot_storage;
        /// Ticks kept per series. The default is 1.
        num_ticks: u64 => Some(num_ticks);
        /// Fields that split each symbol into series.
        group_by: impl IntoIterator<Item = impl Into<String>> => strings(group_by);
        /// Spare versions of each series, for readers that the writer overtakes. The default is 1.
        reread_prevention_level: u64 => Some(reread_prevention_level);
        /// A size hint, never a limit: room for so many is made at once.
        expected_symbols_per_time_series: u64 => Some(expected_symbols_per_time_series);
        /// A size hint, never a limit. The default is 10.
        expected_groups_per_symbol: u64 => Some(expected_groups_per_symbol);
        /// Lets a snapshot in memory outlive its writer. One in a file always does.
        keep_snapshot_after_query: bool => keep_snapshot_after_query;
        /// Lets other threads of this process, which must set it too, write other series.
        allow_concurrent_writers: bool => allow_concurrent_writers;
        /// Whether to start empty rather than append. The default is true in memory, false in a file.
        remove_snapshot_upon_start: bool => Some(remove_snapshot_upon_start);
        /// Fields, or `TICK_TIME`, compared in order: a tick below its series' newest is dropped.
        dedup_field: impl IntoIterator<Item = impl Into<String>> => strings(dedup_field);
        /// What becomes of a tick that ties with the newest. By default it is stored.
        dedup_ties: DedupTies => Some(dedup_ties);
        /// How many ticks a follower may lag, rounded up to a power of two. The default is 65,536,
        /// or fewer where those would take more than 16 MiB.
        journal_ticks: u64 => Some(journal_ticks);
        /// How much a power cut may cost. The default is a second, which a busy feed stretches to at
        /// most five. Each writer may choose anew.
        checkpoint_interval: Duration => Some(checkpoint_interval);
    }

    /// Opens the snapshot, creating or restoring it if need be. Fails if it has another writer.
    pub fn open(&self) -> Result<Writer<R>> {
        self.open_wait(Duration::ZERO)
    }

    /// As [`Self::open`], standing by for up to `timeout` until the present writer closes or dies.
    pub fn open_wait(&self, timeout: Duration) -> Result<Writer<R>> {
        let start = Instant::now();
        loop {
            match (self.start(false), timeout.saturating_sub(start.elapsed())) {
                (Err(Error::WriterExists { .. }), left) if !left.is_zero() => {
                    std::thread::sleep(left.min(STANDBY_INTERVAL))
                }
                (result, _) => return result,
            }
        }
    }

    /// As [`Self::open`], but a new or replacing snapshot stays out of sight until
    /// [`Writer::publish`]. Closing the writer before that leaves everything as it was.
    pub fn stage(&self) -> Result<Writer<R>> {
        self.start(true)
    }

    fn start(&self, staged: bool) -> Result<Writer<R>> {
        let place = Place::new(&self.database, &self.name, self.options.snapshot_storage)?;
        let mut options = self.options.clone();
        options.schema = R::schema().transpose()?.or(options.schema);
        LaneWriter::open(&place, &options, staged).map(Writer::new)
    }
}
