//! One thread's way into a snapshot, with records as bytes.

use std::sync::Arc;

use ticksnap_format::os::Gate;
use ticksnap_format::{Error, Key, Lane, Result, SeriesAt, WritableStore};
use ticksnap_locator::Place;

use crate::Options;
use crate::background::{Running, joinable};
use crate::dedup::Dedup;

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

/// A series that this lane has claimed. Its number is kept here, away from the lines readers poll.
#[derive(Clone, Copy, Default)]
struct Claimed {
    at: SeriesAt,
    number: u64,
}

pub(crate) struct LaneWriter {
    pub store: Arc<WritableStore>,
    gate: Arc<Gate>,
    lane: Lane,
    /// By id; the default value for a series that is not this lane's.
    claimed: Vec<Claimed>,
    /// Whether a write needs no look at its record: no groups and no dedup.
    plain: bool,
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
        let (store, index, lane) = match running.take_lane() {
            Ok(taken) => taken,
            Err(error) => return leave(running).and(Err(error)),
        };
        let dedup = Dedup::of(store.spec());
        Ok(Self {
            gate: running.gate().clone(),
            lane,
            claimed: Vec::new(),
            plain: dedup.is_none() && store.grouping().size() == 0,
            dedup,
            dropped: 0,
            group: vec![0; store.grouping().size()],
            newest: vec![0; store.spec().schema.size()],
            index,
            running: Some(running),
            store,
        })
    }

    fn running(&self) -> &Running {
        self.running.as_ref().expect("only a drop follows a close")
    }

    /// The owner, unless this writer may no longer change anything.
    #[inline]
    pub fn owner(&self) -> Result<&Running> {
        if !self.gate.admits(self.store.incarnation()) {
            self.running().pass_gate()?;
        }
        Ok(self.running())
    }

    pub fn place(&self) -> &Place {
        self.running().place()
    }

    #[inline(always)]
    fn handle(&self, at: SeriesAt) -> SeriesId {
        SeriesId { incarnation: self.store.incarnation(), id: at.id() }
    }

    /// The whole of a common write. `false` means that nothing was done, and more care is needed.
    #[inline(always)]
    fn append_plainly(&mut self, series: SeriesId, time: i64, record: &[u8]) -> bool {
        match self.claimed.get_mut(series.index()) {
            Some(claimed)
                if self.plain && claimed.at.exists() && self.gate.admits(series.incarnation) =>
            {
                claimed.number += 1;
                self.store.append(&mut self.lane, claimed.at, claimed.number, Some(time), record);
                true
            }
            _ => false,
        }
    }

    #[inline(always)]
    pub fn write(&mut self, symbol: &str, time: i64, record: &[u8]) -> Result<Outcome> {
        if self.plain
            && let Some(at) = self.store.find(Key::of(symbol))?
            && self.append_plainly(self.handle(at), time, record)
        {
            return Ok(Outcome::Stored);
        }
        self.write_carefully(symbol, time, record)
    }

    #[inline(never)]
    fn write_carefully(&mut self, symbol: &str, time: i64, record: &[u8]) -> Result<Outcome> {
        let series = self.series_of_record(symbol, record)?;
        Ok(self.append(series, time, record))
    }

    #[inline(always)]
    pub fn write_to(&mut self, series: SeriesId, time: i64, record: &[u8]) -> Result<Outcome> {
        if self.append_plainly(series, time, record) {
            return Ok(Outcome::Stored);
        }
        self.write_carefully_to(series, time, record)
    }

    #[inline(never)]
    fn write_carefully_to(
        &mut self,
        series: SeriesId,
        time: i64,
        record: &[u8],
    ) -> Result<Outcome> {
        let at = self.locate(series)?;
        if !self.group.is_empty() {
            self.store.grouping().pack(record, &mut self.group);
            if !self.store.is_in_group(at, &self.group)? {
                return Err(self
                    .store
                    .grouping()
                    .error("a tick must have the group of the series it is written to"));
            }
        }
        Ok(self.append(series, time, record))
    }

    /// Appends to a claimed series of the right group, unless dedup says otherwise.
    #[inline(always)]
    fn append(&mut self, series: SeriesId, time: i64, record: &[u8]) -> Outcome {
        let Claimed { at, number } = &mut self.claimed[series.index()];
        if let Some(dedup) = &self.dedup
            && self.store.counts_for_dedup(*at, *number)
            && let Some(newest_time) = self.store.read_own(*at, *number, &mut self.newest)
            && !dedup.admits((time, record), (newest_time, &self.newest))
        {
            self.dropped += 1;
            return Outcome::Dropped;
        }
        *number += 1;
        self.store.append(&mut self.lane, *at, *number, Some(time), record);
        Outcome::Stored
    }

    /// The series that a record of this symbol belongs to.
    #[inline]
    pub fn series_of_record(&mut self, symbol: &str, record: &[u8]) -> Result<SeriesId> {
        let mut group = std::mem::take(&mut self.group);
        self.store.grouping().pack(record, &mut group);
        let series = self.resolve(Key { symbol, group: &group });
        self.group = group;
        series
    }

    /// Finds or adds a series, and claims it.
    #[inline]
    pub fn resolve(&mut self, key: Key) -> Result<SeriesId> {
        self.owner()?;
        match self.store.find(key)? {
            Some(at)
                if self.claimed.get(at.id() as usize).is_some_and(|claimed| claimed.at == at) =>
            {
                Ok(self.handle(at))
            }
            _ => self.claim(key),
        }
    }

    #[cold]
    fn claim(&mut self, key: Key) -> Result<SeriesId> {
        let at = self.running().claim(self.index, key)?;
        if self.store.is_nearly_full() {
            self.running().wake_caretaker();
        }
        let series = self.handle(at);
        if self.claimed.len() <= series.index() {
            self.claimed.resize(series.index() + 1, Claimed::default());
        }
        self.claimed[series.index()] = Claimed { at, number: self.store.newest_number(at) };
        Ok(series)
    }

    /// Checks a handle, and claims its series if the handle came from another writer.
    #[inline]
    fn locate(&mut self, series: SeriesId) -> Result<SeriesAt> {
        self.owner()?;
        if series.incarnation != self.store.incarnation() {
            return Err(Error::StaleHandle);
        }
        if !self.claimed.get(series.index()).is_some_and(|claimed| claimed.at.exists()) {
            if series.id >= self.store.series_count() {
                return Err(Error::StaleHandle);
            }
            let mut buffer = Vec::new();
            let key = self.store.key(self.store.series(series.id.into())?, &mut buffer)?;
            if self.claim(key)? != series {
                return Err(self.store.damaged("two of its series have one key"));
            }
        }
        Ok(self.claimed[series.index()].at)
    }

    /// Copies the newest record of a series, and returns its time. If there is none, `record` gets
    /// the series' group and nulls.
    #[inline]
    pub fn newest(&mut self, series: SeriesId, record: &mut [u8]) -> Result<Option<i64>> {
        let at = self.locate(series)?;
        let time = self.store.read_own(at, self.claimed[series.index()].number, record);
        if time.is_none() {
            record.fill(0);
            self.store.grouping().unpack(self.store.key(at, &mut Vec::new())?.group, record);
        }
        Ok(time)
    }

    /// Fails unless an empty series can start from nulls. Zeros would be invented prices.
    #[cold]
    pub fn may_start_from_nulls(&self, series: SeriesId) -> Result<()> {
        let spec = self.store.spec();
        if spec
            .schema
            .fields()
            .iter()
            .all(|field| field.nullable || spec.group_by.contains(&field.name))
        {
            return Ok(());
        }
        let symbol =
            self.store.key(self.claimed[series.index()].at, &mut Vec::new())?.symbol.into();
        Err(Error::NothingToUpdate { symbol })
    }

    /// Empties each of `series`, once all are known to be this lane's, and counts those that had ticks.
    pub fn clear(&mut self, series: &[SeriesId]) -> Result<usize> {
        let located =
            series.iter().map(|&series| self.locate(series)).collect::<Result<Vec<_>>>()?;
        self.newest.fill(0);
        let mut cleared = 0;
        for at in located {
            if self.store.has_ticks(at)? {
                let number = &mut self.claimed[at.id() as usize].number;
                *number += 1;
                self.store.append(&mut self.lane, at, *number, None, &self.newest);
                cleared += 1;
            }
        }
        Ok(cleared)
    }

    pub fn series_of(&self, symbol: &str) -> Result<Vec<SeriesId>> {
        self.owner()?;
        Ok(self.store.series_of(symbol)?.into_iter().map(|at| self.handle(at)).collect())
    }

    pub fn reset_dedup(&mut self) -> Result<()> {
        self.owner()?;
        self.store.reset_dedup(&mut self.lane);
        Ok(())
    }

    pub fn reset(&mut self) -> Result<()> {
        (self.store, self.lane) = self.owner()?.reset(self.index)?;
        self.claimed.clear();
        self.running().announce()
    }

    /// Gives up the lane. The last one out closes the snapshot; the others make a checkpoint.
    pub fn close(&mut self) -> Result<()> {
        let Some(running) = self.running.take() else { return Ok(()) };
        if self.gate.is_forked() {
            // Its threads do not exist here, and its files are the parent's.
            std::mem::forget(running);
            return Err(Error::Forked);
        }
        running.release_lane(self.index);
        let saved = if Arc::strong_count(&running) > 1 { running.checkpoint() } else { Ok(()) };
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
