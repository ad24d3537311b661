//! Handles to single series, and the reads that handles and names share.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use ticksnap_format::{Error, Key, Newest, Record, Result, Row, SeriesAt, Store};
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
        latest(&self.snapshot, |store, record| store.try_latest(self.at, record), || self.locate())
    }

    /// As [`Self::latest`], into a tick that the caller has, so that even a [`Row`] allocates
    /// nothing. Unless the result is `true`, the content of `tick` means nothing.
    #[inline]
    pub fn latest_into(&self, tick: &mut Stamped<R>) -> Result<bool> {
        latest_into(&self.snapshot, self.locate()?, tick)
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
    // The tick is passed aside and the error is boxed, so that the result above can stay in registers.
    let mut tick = Stamped::blank(&store.spec().schema);
    match latest_slowly(snapshot, locate, &mut tick) {
        Ok(found) => Ok(found.then_some(tick)),
        Err(error) => Err(*error),
    }
}

#[cold]
#[inline(never)]
fn latest_slowly<R: Record>(
    snapshot: &Attachment,
    locate: impl FnOnce() -> Result<Option<SeriesAt>>,
    tick: &mut Stamped<R>,
) -> Result<bool, Box<Error>> {
    Ok(latest_into(snapshot, locate()?, tick)?)
}

#[inline(always)]
pub(crate) fn latest_into<R: Record>(
    snapshot: &Attachment,
    at: Option<SeriesAt>,
    tick: &mut Stamped<R>,
) -> Result<bool> {
    require_current(snapshot)?;
    let store = snapshot.store();
    tick.record.check(&store.spec().schema)?;
    let Some(at) = at else { return Ok(false) };
    let Newest { number, time } = store.latest(at, tick.record.as_bytes_mut())?;
    (tick.number, tick.time) = (number, time.unwrap_or(0));
    Ok(time.is_some())
}
