//! Reading the journals of one incarnation, in an order that is right for every series.

use std::collections::VecDeque;
use std::sync::Arc;

use ticksnap_format::{DEDUP_RESET, Entry, Lane, Newest, Result, Store};

use crate::Cursor;
use crate::catalog::Catalog;

/// What the journals have next.
#[derive(Clone, Copy)]
pub(crate) enum Next {
    Nothing,
    /// A change to the series with this index in the catalog.
    Change(usize, Entry),
    DedupReset,
    Lapped,
}

/// What a quick look at the journal found.
pub(crate) enum Glance {
    Nothing,
    /// A tick of the series with this index in the catalog.
    Tick(usize, Entry),
    Unclear,
}

/// What the caller will take. Anything else is left where it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Want {
    Anything,
    Ticks,
}

impl Want {
    #[inline(always)]
    fn takes(self, entry: Entry) -> bool {
        self == Self::Anything || !(entry.cleared || entry.series == DEDUP_RESET)
    }
}

struct LaneTail {
    journal: Lane,
    /// The last position read.
    position: u64,
}

#[derive(Default)]
pub(crate) struct Tail {
    pub catalog: Arc<Catalog>,
    lanes: Vec<LaneTail>,
    /// The lane that is asked first, so that a busy one cannot starve the rest.
    turn: usize,
    /// The last change delivered for each series of the catalog.
    pub numbers: Vec<u64>,
}

impl Tail {
    /// Starts at `cursor`, where the series had `numbers`.
    pub fn new(
        store: &Store,
        catalog: Arc<Catalog>,
        cursor: &Cursor,
        numbers: Vec<u64>,
    ) -> Result<Self> {
        let mut tail = Self { catalog, lanes: Vec::new(), turn: 0, numbers };
        tail.add_lanes(store)?;
        tail.lanes
            .iter_mut()
            .zip(&cursor.positions)
            .for_each(|(lane, &position)| lane.position = position);
        Ok(tail)
    }

    /// Starts at `cursor`, and works the numbers out from the slots and the entries after it.
    /// `None` means that those entries are gone, or that a bulk load left some out.
    pub fn resume(
        store: &Store,
        mut catalog: Arc<Catalog>,
        cursor: &Cursor,
    ) -> Result<Option<Self>> {
        Catalog::update(&mut catalog, store)?;
        let numbers = catalog.series().iter().map(|&at| store.newest_number(at)).collect();
        let mut tail = Self::new(store, catalog, cursor, numbers)?;
        let mut last = vec![0; if tail.lanes.len() == 1 { tail.numbers.len() } else { 0 }];
        for lane in &tail.lanes {
            for position in lane.position + 1..=lane.journal.last_prepared(store) {
                let Some(entry) = lane.journal.read(store, position, &mut []) else {
                    return Ok(None);
                };
                if let Some(index) = tail.catalog.index_of(entry.series) {
                    tail.numbers[index] = tail.numbers[index].min(entry.number.saturating_sub(1));
                    let before =
                        last.get_mut(index).map_or(0, |last| std::mem::replace(last, entry.number));
                    if before != 0 && before + 1 != entry.number {
                        return Ok(None);
                    }
                }
            }
        }
        Ok(Some(tail))
    }

    pub fn positions(&self) -> Vec<u64> {
        self.lanes.iter().map(|lane| lane.position).collect()
    }

    /// The common cases of [`Self::next`], which need one lane.
    #[inline(always)]
    pub fn glance(&mut self, store: &Store, record: &mut [u8]) -> Glance {
        let [lane] = &mut self.lanes[..] else { return Glance::Unclear };
        let polled = lane.journal.poll_unnumbered(store, lane.position + 1, record);
        let entry = match polled {
            None if store.lane_count() == 1 => return Glance::Nothing,
            Some(Some(entry)) if store.lane_count() == 1 && !entry.cleared => entry,
            _ => return Glance::Unclear,
        };
        let Some(index) = self.catalog.index_of(entry.series) else { return Glance::Unclear };
        // Within one lane, each change to a series is the one after the last.
        let number = self.numbers[index].wrapping_add(1);
        (lane.position, self.numbers[index]) = (lane.position + 1, number);
        Glance::Tick(index, Entry { number, ..entry })
    }

    /// The next change to a selected series. Its record is copied into `record`.
    ///
    /// A series can move from one lane to another, so an entry waits while its predecessor is
    /// unread. By the second round that one is sure to be visible, unless it lies before the start.
    #[inline(always)]
    pub fn next(&mut self, store: &Store, record: &mut [u8], want: Want) -> Result<Next> {
        // Bounds the entries of other symbols that one call skips, so that it always returns.
        let mut budget = u64::from(store.spec().journal_ticks) * self.lanes.len().max(1) as u64;
        let mut round = 0;
        while budget > 0 {
            self.add_lanes(store)?;
            let (budget_before, mut waiting) = (budget, false);
            for _ in 0..self.lanes.len() {
                self.turn = if self.turn + 1 < self.lanes.len() { self.turn + 1 } else { 0 };
                let lane = &mut self.lanes[self.turn];
                let Some(entry) = lane.journal.poll(store, lane.position + 1, record) else {
                    continue;
                };
                let Some(entry) = entry else { return Ok(Next::Lapped) };
                if !want.takes(entry) {
                    return Ok(Next::Nothing);
                }
                if entry.series == DEDUP_RESET {
                    lane.position += 1;
                    return Ok(Next::DedupReset);
                }
                if !self.catalog.has_seen(entry.series) {
                    add_series(&mut self.catalog, &mut self.numbers, store)?;
                }
                match self.catalog.index_of(entry.series) {
                    Some(index) if entry.number > self.numbers[index] + 1 && round < 2 => {
                        waiting = true
                    }
                    Some(index) if entry.number > self.numbers[index] => {
                        lane.position += 1;
                        self.numbers[index] = entry.number;
                        return Ok(Next::Change(index, entry));
                    }
                    _ => {
                        lane.position += 1;
                        budget = budget.saturating_sub(1);
                    }
                }
            }
            round = match (budget < budget_before, waiting) {
                (true, _) => 0,
                (false, true) => round + 1,
                (false, false) => break,
            };
        }
        Ok(Next::Nothing)
    }

    #[inline]
    fn add_lanes(&mut self, store: &Store) -> Result<()> {
        for index in self.lanes.len()..store.lane_count() {
            self.lanes.push(LaneTail { journal: store.lane(index)?, position: 0 });
        }
        Ok(())
    }

    /// Whether every published entry has been read.
    pub fn is_caught_up(&self, store: &Store) -> bool {
        self.lanes.len() == store.lane_count()
            && self.lanes.iter().all(|lane| !lane.journal.is_published(store, lane.position + 1))
    }
}

/// Keeps the two in step, even if the update fails half way.
fn add_series(catalog: &mut Arc<Catalog>, numbers: &mut Vec<u64>, store: &Store) -> Result<()> {
    let result = Catalog::update(catalog, store);
    numbers.resize(catalog.series().len(), 0);
    result
}

/// Gives the newest tick of each series that has changed. The journals only say where to look, so
/// being lapped costs a pass over the series and nothing else.
#[derive(Default)]
pub(crate) struct Conflation {
    /// Indexes in the catalog. One that comes up again has nothing new by then.
    changed: VecDeque<usize>,
    dedup_reset: bool,
    /// As of the last reset that was noticed.
    dedup_epoch: u64,
    /// The positions before the changes that are still queued.
    pub settled: Vec<u64>,
}

impl Conflation {
    pub fn new(tail: &Tail, store: &Store) -> Self {
        Self { settled: tail.positions(), dedup_epoch: store.dedup_epoch(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.changed.is_empty()
    }

    #[inline(always)]
    pub fn next(
        &mut self,
        tail: &mut Tail,
        store: &Store,
        record: &mut [u8],
        want: Want,
    ) -> Result<Next> {
        // A batch ends with its round, so that it has each series once.
        if self.changed.is_empty() && want == Want::Anything {
            self.gather(tail, store)?;
        }
        let mut next = Next::Nothing;
        if std::mem::take(&mut self.dedup_reset) {
            next = Next::DedupReset;
        }
        while let (Next::Nothing, Some(&index)) = (next, self.changed.front()) {
            let at = tail.catalog.series()[index];
            if store.newest_number(at) > tail.numbers[index] {
                let Newest { number, time } = store.latest(at, record)?;
                if want == Want::Ticks && time.is_none() {
                    break;
                }
                tail.numbers[index] = number;
                next = Next::Change(
                    index,
                    Entry {
                        series: at.id().into(),
                        number,
                        cleared: time.is_none(),
                        time: time.unwrap_or(0),
                    },
                );
            }
            self.changed.pop_front();
        }
        if self.changed.is_empty() {
            self.settled.clear();
            self.settled.extend(tail.lanes.iter().map(|lane| lane.position));
        }
        Ok(next)
    }

    #[inline(never)]
    fn gather(&mut self, tail: &mut Tail, store: &Store) -> Result<()> {
        if tail.is_caught_up(store) {
            return Ok(());
        }
        tail.add_lanes(store)?;
        let mut lapped = false;
        for lane in &mut tail.lanes {
            let end = lane.journal.last_published(store).max(
                lane.position + u64::from(lane.journal.is_published(store, lane.position + 1)),
            );
            add_series(&mut tail.catalog, &mut tail.numbers, store)?;
            let mut entries = (lane.position + 1..=end)
                .map(|position| lane.journal.read(store, position, &mut []));
            lapped |= !entries.all(|entry| {
                self.dedup_reset |= entry.is_some_and(|entry| entry.series == DEDUP_RESET);
                self.changed.extend(entry.and_then(|entry| tail.catalog.index_of(entry.series)));
                entry.is_some()
            });
            lane.position = end;
        }
        if lapped {
            self.changed = (0..tail.numbers.len()).collect();
            self.dedup_reset |= store.dedup_epoch() != self.dedup_epoch;
        }
        if self.dedup_reset {
            self.dedup_epoch = store.dedup_epoch();
        }
        Ok(())
    }
}
