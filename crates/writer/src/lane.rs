//! One thread's way into a snapshot, with records as bytes.

use std::sync::Arc;

use ticksnap_format::os::Gate;
use ticksnap_format::{Appender, Error, Field, Key, Result, SeriesAt, Store, WritableStore};
use ticksnap_locator::Place;

use crate::Options;
use crate::background::{Running, joinable};
use crate::dedup::Dedup;
use crate::owner::Owner;

/// What became of a tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is the newest of its series.
    Stored,
    /// Dedup found it late or repeated.
    Dropped,
}

/// A writer's handle to a series. It is good until the snapshot is reset, altered or restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SeriesId {
    /// Never zero, which is what a closed gate holds.
    incarnation: u64,
    id: u32,
}

impl SeriesId {
    /// The place of the series in order of first appearance.
    pub fn index(self) -> usize {
        self.id as usize
    }

    /// The handle as two integers, for a binding to another language.
    pub fn to_parts(self) -> (u64, u32) {
        (self.incarnation, self.id)
    }

    /// The opposite of [`Self::to_parts`]. Parts that no writer gave make a stale handle.
    #[inline(always)]
    pub fn from_parts(incarnation: u64, id: u32) -> Self {
        Self { incarnation: incarnation.max(1), id }
    }
}

pub(crate) struct LaneWriter {
    appender: Appender,
    gate: Arc<Gate>,
    /// The same gate if a write needs no look at its record, for groups or dedup. If it does, one
    /// that is always closed.
    fast_gate: Arc<Gate>,
    /// By id, the series that this lane has claimed, if there are groups or dedup.
    located: Vec<SeriesAt>,
    dedup: Option<Dedup>,
    pub dropped: u64,
    group: Vec<u8>,
    newest: Vec<u8>,
    index: u8,
    /// `None` once closed.
    running: Option<Arc<Running>>,
}

impl LaneWriter {
    pub fn open(place: &Place, options: &Options, staged: bool) -> Result<Self> {
        let running = Running::join_or_start(place, options, staged)?;
        let (index, appender) = match running.take_lane() {
            Ok(taken) => taken,
            Err(error) => return leave(running).and(Err(error)),
        };
        let mut lane = Self {
            gate: running.gate().clone(),
            fast_gate: Arc::default(),
            located: Vec::new(),
            dedup: None,
            dropped: 0,
            group: Vec::new(),
            newest: Vec::new(),
            index,
            running: Some(running),
            appender,
        };
        lane.take_up_spec();
        Ok(lane)
    }

    #[inline(always)]
    pub fn store(&self) -> &WritableStore {
        self.appender.store()
    }

    #[inline]
    fn running(&self) -> &Running {
        self.running.as_ref().expect("only a drop follows a close")
    }

    /// The owner, unless this writer may no longer change anything.
    #[inline]
    pub fn owner(&self) -> Result<&Running> {
        if !self.gate.admits(self.store().incarnation()) {
            self.running().pass_gate()?;
        }
        Ok(self.running())
    }

    pub fn place(&self) -> &Place {
        self.running().place()
    }

    #[inline(always)]
    fn handle(&self, at: SeriesAt) -> SeriesId {
        SeriesId { incarnation: self.store().incarnation(), id: at.id() }
    }

    /// The whole of a common write. `false` means that nothing was done: call [`Self::write_to`].
    #[inline(always)]
    pub fn try_write_to(&mut self, series: SeriesId, time: i64, record: &[u8]) -> bool {
        self.fast_gate.admits(series.incarnation)
            && self.appender.try_append(series.id, Some(time), record)
    }

    /// The whole of a common write. `false` means that nothing was done: call [`Self::write`].
    #[inline(always)]
    pub fn try_write(&mut self, symbol: &[u8], time: i64, record: &[u8]) -> bool {
        let store = self.store();
        if !self.fast_gate.admits(store.incarnation()) {
            return false;
        }
        let Some(id) = store.try_id_of(symbol) else { return false };
        self.appender.try_append(id, Some(time), record)
    }

    #[inline(never)]
    pub fn write(&mut self, symbol: &str, time: i64, record: &[u8]) -> Result<Outcome> {
        let series = self.series_of_record(symbol, record)?;
        self.append(series, time, record)
    }

    #[inline(never)]
    pub fn write_to(&mut self, series: SeriesId, time: i64, record: &[u8]) -> Result<Outcome> {
        self.adopt(series)?;
        if !self.group.is_empty() {
            let store = self.appender.store();
            store.grouping().pack(record, &mut self.group);
            if !store.is_in_group(self.located[series.index()], &self.group) {
                return Err(store
                    .grouping()
                    .error("a tick must have the group of the series it is written to"));
            }
        }
        self.append(series, time, record)
    }

    /// Appends to a claimed series of the right group, unless dedup says otherwise.
    #[inline(always)]
    fn append(&mut self, series: SeriesId, time: i64, record: &[u8]) -> Result<Outcome> {
        if let Some(dedup) = &self.dedup
            && let Some(number) = self.appender.number(series.id)
            && self.appender.store().counts_for_dedup(self.located[series.index()], number)
            && let Some(newest_time) = self.appender.newest(series.id, &mut self.newest)
            && !dedup.admits((time, record), (newest_time, &self.newest))
        {
            self.dropped += 1;
            return Ok(Outcome::Dropped);
        }
        self.appender.append(series.id, Some(time), record).map(|()| Outcome::Stored)
    }

    /// The series that a record of this symbol belongs to.
    #[inline]
    pub fn series_of_record(&mut self, symbol: &str, record: &[u8]) -> Result<SeriesId> {
        let mut group = std::mem::take(&mut self.group);
        self.store().grouping().pack(record, &mut group);
        let series = self.resolve(Key { symbol, group: &group });
        self.group = group;
        series
    }

    /// Finds or adds a series, and claims it.
    #[inline]
    pub fn resolve(&mut self, key: Key) -> Result<SeriesId> {
        self.owner()?;
        let store = self.store();
        let found = match store.grouping().size() {
            0 => store.try_id_of(key.symbol.as_bytes()),
            _ => store.find(key)?.map(SeriesAt::id),
        };
        match found {
            Some(id) if self.appender.number(id).is_some() => {
                Ok(SeriesId { incarnation: store.incarnation(), id })
            }
            _ => self.claim(key),
        }
    }

    #[cold]
    fn claim(&mut self, key: Key) -> Result<SeriesId> {
        let at = self.running().claim(self.index, key)?;
        if self.store().is_nearly_full(0) {
            self.running().wake_caretaker();
        }
        self.appender.claim(at)?;
        let series = self.handle(at);
        if self.dedup.is_some() || !key.group.is_empty() {
            self.located.resize(self.located.len().max(series.index() + 1), SeriesAt::default());
            self.located[series.index()] = at;
        }
        Ok(series)
    }

    /// Checks a handle, and claims its series if the handle came from another writer.
    #[inline]
    fn adopt(&mut self, series: SeriesId) -> Result<()> {
        self.owner()?;
        if series.incarnation != self.store().incarnation() {
            return Err(Error::StaleHandle);
        }
        if self.appender.number(series.id).is_none()
            && self.claim(self.key(series, &mut Vec::new())?)? != series
        {
            return Err(self.store().damaged("two of its series have one key"));
        }
        Ok(())
    }

    #[cold]
    fn key<'a>(&self, series: SeriesId, buffer: &'a mut Vec<u8>) -> Result<Key<'a>> {
        if series.id >= self.store().series_count() {
            return Err(Error::StaleHandle);
        }
        self.store().key(self.store().series(series.id.into())?, buffer)
    }

    /// Copies the newest record of a series, and returns its time. If there is none, `record` gets
    /// the series' group and nulls.
    #[inline(always)]
    pub fn newest(&mut self, series: SeriesId, record: &mut [u8]) -> Result<Option<i64>> {
        if self.gate.admits(series.incarnation)
            && let Some(time) = self.appender.newest(series.id, record)
        {
            return Ok(Some(time));
        }
        self.newest_slowly(series, record)
    }

    #[cold]
    fn newest_slowly(&mut self, series: SeriesId, record: &mut [u8]) -> Result<Option<i64>> {
        self.adopt(series)?;
        let time = self.appender.newest(series.id, record);
        if time.is_none() {
            record.fill(0);
            self.store().grouping().unpack(self.key(series, &mut Vec::new())?.group, record);
        }
        Ok(time)
    }

    /// Fails unless an empty series can start from nulls and the fields that are `given`. Zeros
    /// would be invented prices.
    #[cold]
    pub fn may_start_from_nulls(&self, series: SeriesId, given: &[usize]) -> Result<()> {
        let spec = self.store().spec();
        let is_known = |(index, field): (usize, &Field)| {
            field.nullable || given.contains(&index) || spec.group_by.contains(&field.name)
        };
        if spec.schema.fields().iter().enumerate().all(is_known) {
            return Ok(());
        }
        Err(Error::NothingToUpdate { symbol: self.key(series, &mut Vec::new())?.symbol.into() })
    }

    /// Empties each of `series`, once all are known to be this lane's, and counts those that had ticks.
    pub fn clear(&mut self, series: &[SeriesId]) -> Result<usize> {
        series.iter().try_for_each(|&series| self.adopt(series))?;
        self.newest.fill(0);
        let mut cleared = 0;
        for series in series {
            if self.appender.newest(series.id, &mut []).is_some() {
                self.appender.append(series.id, None, &self.newest)?;
                cleared += 1;
            }
        }
        Ok(cleared)
    }

    #[inline]
    pub fn skip(&mut self, series: SeriesId, count: u64) {
        self.appender.skip(series.id, count);
    }

    pub fn series_of(&self, symbol: &str) -> Result<Vec<SeriesId>> {
        self.owner()?;
        Ok(self.store().series_of(symbol)?.into_iter().map(|at| self.handle(at)).collect())
    }

    pub fn reset_dedup(&mut self) -> Result<()> {
        self.owner()?;
        self.appender.reset_dedup()
    }

    /// Moves to the successor that `draft` makes of the live file.
    pub fn replace(
        &mut self,
        draft: impl FnOnce(&Owner, &Store) -> Result<WritableStore>,
    ) -> Result<()> {
        let owner = self.owner()?;
        self.appender = owner.replace(self.index, |old| draft(owner, old))?;
        self.take_up_spec();
        self.running().announce()
    }

    fn take_up_spec(&mut self) {
        let store = self.appender.store();
        self.dedup = Dedup::of(store.spec());
        let is_plain = self.dedup.is_none() && store.grouping().size() == 0;
        self.fast_gate = if is_plain { self.gate.clone() } else { Arc::default() };
        self.located.clear();
        self.group = vec![0; store.grouping().size()];
        self.newest = vec![0; store.spec().schema.size()];
    }

    /// Gives up the lane. The last one out closes the snapshot.
    pub fn close(&mut self) -> Result<()> {
        let Some(running) = self.running.take() else { return Ok(()) };
        if self.gate.is_forked() {
            // Its threads do not exist here, and its files are the parent's.
            std::mem::forget(running);
            return Err(Error::Forked);
        }
        running.release_lane(self.index);
        // Made here, since another thread may join before this one turns out to be the last.
        let saved = if running.joinable { running.checkpoint() } else { Ok(()) };
        leave(running).and(saved)
    }
}

fn leave(running: Arc<Running>) -> Result<()> {
    let _nobody_joins = running.joinable.then(joinable);
    Arc::into_inner(running).map_or(Ok(()), Running::close)
}

impl Drop for LaneWriter {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
