//! Handles to single series, and the reads that handles and names share.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use ticksnap_format::{Error, Key, Newest, RawTick, Record, Result, Row, SeriesAt, Store};
use ticksnap_locator::Attachment;

use crate::{Stamped, Ticks};

/// One series, looked up once. It is empty until its first tick, and may be made before that.
#[derive(Clone)]
pub struct Series<R = Row> {
    snapshot: Arc<Attachment>,
    /// The default value, unless the series existed when the handle was made.
    at: SeriesAt,
    awaited: Option<Arc<Awaited>>,
    record: PhantomData<fn() -> R>,
}

struct Awaited {
    symbol: String,
    group: Vec<u8>,
    at: OnceLock<SeriesAt>,
}

impl<R: Record> Series<R> {
    pub(crate) fn new(snapshot: &Arc<Attachment>, key: Key) -> Result<Self> {
        require_current(snapshot)?;
        let at = snapshot.store().find(key)?;
        let awaited = || {
            Arc::new(Awaited {
                symbol: key.symbol.into(),
                group: key.group.into(),
                at: OnceLock::new(),
            })
        };
        Ok(Self {
            snapshot: snapshot.clone(),
            at: at.unwrap_or_default(),
            awaited: at.is_none().then(awaited),
            record: PhantomData,
        })
    }

    /// The newest tick, if there is one.
    #[inline(always)]
    pub fn latest(&self) -> Result<Option<Stamped<R>>> {
        latest(
            &self.snapshot,
            #[inline(always)]
            |store, record| store.try_latest(self.at, record),
            || self.locate(),
        )
    }

    /// As [`Self::latest`], into a tick that the caller has, so that even a [`Row`] allocates
    /// nothing. Unless the result is `true`, the content of `tick` means nothing.
    #[inline]
    pub fn latest_into(&self, tick: &mut Stamped<R>) -> Result<bool> {
        fill(
            &self.snapshot,
            tick,
            #[inline(always)]
            |record| self.latest_bytes(record),
        )
    }

    /// As [`Self::latest_into`], with the record as the bytes that the schema describes.
    #[inline(always)]
    pub fn latest_bytes<'a>(&self, record: &'a mut [u8]) -> Result<Option<RawTick<'a>>> {
        latest_bytes(
            &self.snapshot,
            record,
            #[inline(always)]
            |store, record| store.try_latest(self.at, record),
            || self.locate(),
        )
    }

    /// Up to `count` of the last ticks, oldest first.
    pub fn last_n(&self, count: usize) -> Result<Vec<Stamped<R>>> {
        let mut ticks = Ticks::default();
        self.last_n_into(count, &mut ticks)?;
        Ok(ticks.iter().collect())
    }

    /// As [`Self::last_n`], into memory that the caller has.
    pub fn last_n_into(&self, count: usize, ticks: &mut Ticks<R>) -> Result<()> {
        let store = self.snapshot.store();
        let schema = &store.spec().schema;
        ticks.raw.reset(schema.size());
        if ticks.schema.as_ref().is_none_or(|own| own != schema) {
            ticks.schema = Some(schema.clone());
        }
        require_current(&self.snapshot)?;
        if let Some(at) = self.locate()? {
            store.last_n(
                at,
                count.try_into().unwrap_or(u32::MAX),
                R::size(schema),
                &mut ticks.raw,
            )?;
        }
        Ok(())
    }

    #[inline]
    fn locate(&self) -> Result<Option<SeriesAt>> {
        let Some(awaited) = &self.awaited else { return Ok(Some(self.at)) };
        if let Some(&at) = awaited.at.get() {
            return Ok(Some(at));
        }
        let found =
            self.snapshot.store().find(Key { symbol: &awaited.symbol, group: &awaited.group })?;
        Ok(found.map(|at| *awaited.at.get_or_init(|| at)))
    }
}

#[inline(always)]
pub(crate) fn require_current(snapshot: &Attachment) -> Result<()> {
    if snapshot.is_current() { Ok(()) } else { Err(Error::Superseded) }
}

/// One `attempt` is inlined into the caller; all other cases go through `locate`, out of line.
#[inline(always)]
pub(crate) fn latest<R: Record>(
    snapshot: &Attachment,
    attempt: impl FnOnce(&Store, &mut [u8]) -> Option<Newest>,
    locate: impl FnOnce() -> Result<Option<SeriesAt>>,
) -> Result<Option<Stamped<R>>> {
    let store = snapshot.store();
    if snapshot.is_undisturbed() {
        let mut record = R::blank(&store.spec().schema);
        if let Some(Newest { number, time: Some(time) }) = attempt(store, record.as_bytes_mut()) {
            return Ok(Some(Stamped { time, number, record }));
        }
    }
    // The record is passed aside and the error is boxed, so that the result above can stay in registers.
    let mut record = R::blank(&store.spec().schema);
    match latest_slowly(snapshot, record.as_bytes_mut(), locate) {
        Ok(Newest { number, time }) => Ok(time.map(|time| Stamped { time, number, record })),
        Err(error) => Err(*error),
    }
}

/// As [`latest`], for a record whose size is known only now.
#[inline(always)]
pub(crate) fn latest_bytes<'a>(
    snapshot: &Attachment,
    record: &'a mut [u8],
    attempt: impl FnOnce(&Store, &mut [u8]) -> Option<Newest>,
    locate: impl FnOnce() -> Result<Option<SeriesAt>>,
) -> Result<Option<RawTick<'a>>> {
    let store = snapshot.store();
    let is_ready = snapshot.is_undisturbed() && record.len() == store.spec().schema.size();
    let Newest { number, time } = match if is_ready { attempt(store, record) } else { None } {
        Some(newest) => newest,
        None => latest_slowly(snapshot, record, locate).map_err(|error| *error)?,
    };
    Ok(time.map(|time| RawTick { number, time, record }))
}

#[cold]
#[inline(never)]
fn latest_slowly(
    snapshot: &Attachment,
    record: &mut [u8],
    locate: impl FnOnce() -> Result<Option<SeriesAt>>,
) -> Result<Newest, Box<Error>> {
    require_current(snapshot)?;
    snapshot.store().spec().schema.must_have_size(record.len())?;
    Ok(locate()?
        .map_or(Ok(Newest { number: 0, time: None }), |at| snapshot.store().latest(at, record))?)
}

#[inline(always)]
pub(crate) fn fill<R: Record>(
    snapshot: &Attachment,
    tick: &mut Stamped<R>,
    read: impl FnOnce(&mut [u8]) -> Result<Option<RawTick<'_>>>,
) -> Result<bool> {
    tick.record.check(&snapshot.store().spec().schema)?;
    let found = read(tick.record.as_bytes_mut())?.map(|found| (found.number, found.time));
    (tick.number, tick.time) = found.unwrap_or_default();
    Ok(found.is_some())
}
