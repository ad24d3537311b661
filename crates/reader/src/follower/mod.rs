//! Following a snapshot: its state, and then every change, with no gap between them.

mod builder;
mod event;

use std::time::{Duration, Instant};

use crossbeam_utils::Backoff;
use ticksnap_format::{Entry, Error, Record, Result, Row};

pub use builder::FollowerBuilder;
pub use event::Event;

use crate::catalog::Catalog;
use crate::reader::REOPEN_INTERVAL;
use crate::tail::{Conflation, Glance, Next, Tail, Want};
use crate::{Cursor, Cut, Reader, Stamped};

/// How often a sleeping follower asks the file system whether its snapshot is still there.
const INSPECTION_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_SLEEP: Duration = Duration::from_micros(20);

enum State<R> {
    Following,
    /// The tail is already at this cut, which the caller has yet to get.
    CutReady(Box<Cut<R>>),
    CutDue,
    /// `counted` says whether the tail's numbers are those at `resync_from`.
    Lapped {
        counted: bool,
    },
    ResetDue,
    /// The snapshot is gone, and is looked for again at this time.
    Absent(Instant),
}

/// Delivers each change once, in order within each series and each lane. It carries on by itself
/// when the writer restarts, and when the snapshot is replaced.
pub struct Follower<R = Row> {
    reader: Reader<R>,
    tail: Tail,
    conflation: Option<Conflation>,
    tick: Stamped<R>,
    state: State<R>,
    /// The caller's position for as long as the state is not `Following`.
    resync_from: Cursor,
    next_inspection: Instant,
    depth: u32,
    max_sleep: Duration,
}

/// An event that borrows nothing yet.
enum Step<R> {
    Journal(Next),
    Cut(Box<Cut<R>>),
    Lapped(u64),
    Reset,
}

impl<R: Record> Follower<R> {
    /// The next event, if there is one now.
    #[inline(always)]
    pub fn poll(&mut self) -> Result<Option<Event<'_, R>>> {
        match self.glance() {
            Glance::Nothing => Ok(None),
            Glance::Tick(index, entry) => Ok(Some(self.tick_event(index, entry))),
            Glance::Unclear => self.poll_slowly(),
        }
    }

    #[inline(never)]
    fn poll_slowly(&mut self) -> Result<Option<Event<'_, R>>> {
        let step = self.step()?;
        Ok(self.event(step))
    }

    /// The next event if it is a tick, for gathering a batch. Anything else, an error too, is left
    /// for [`Self::poll`], and the cursor stays before it.
    #[inline]
    pub fn poll_tick(&mut self) -> Option<(&str, u32, &Stamped<R>)> {
        let (index, entry) = match self.glance() {
            Glance::Tick(index, entry) => (index, entry),
            Glance::Unclear if matches!(self.state, State::Following) => {
                let Ok(Next::Change(index, entry)) = self.next(Want::Ticks) else { return None };
                (index, entry)
            }
            _ => return None,
        };
        Some(self.stamp(index, entry))
    }

    /// The next event, unless `timeout` passes first.
    #[inline]
    pub fn wait(&mut self, timeout: Duration) -> Result<Option<Event<'_, R>>> {
        const POLLS_PER_LOOK_AT_CLOCK: usize = 256;

        let (mut start, backoff, mut sleep) = (None, Backoff::new(), FIRST_SLEEP);
        loop {
            for _ in 0..if backoff.is_completed() { 1 } else { POLLS_PER_LOOK_AT_CLOCK } {
                match self.glance() {
                    Glance::Nothing => {}
                    Glance::Tick(index, entry) => return Ok(Some(self.tick_event(index, entry))),
                    Glance::Unclear => match self.step()? {
                        Step::Journal(Next::Nothing) => {}
                        step => return Ok(self.event(step)),
                    },
                }
            }
            let now = Instant::now();
            let left = timeout.saturating_sub(now - *start.get_or_insert(now));
            if left.is_zero() {
                return Ok(None);
            }
            if self.max_sleep.is_zero() {
                continue;
            }
            if backoff.is_completed() {
                self.inspect(now);
                std::thread::sleep(sleep.min(self.max_sleep).min(left));
                sleep = sleep.saturating_mul(2);
            } else {
                backoff.snooze();
            }
        }
    }

    /// The point up to which events have been delivered.
    pub fn cursor(&self) -> Cursor {
        if !matches!(self.state, State::Following) {
            return self.resync_from.clone();
        }
        let positions = self
            .conflation
            .as_ref()
            .map_or_else(|| self.tail.positions(), |conflation| conflation.settled.clone());
        Cursor { incarnation: self.reader.store().incarnation(), positions }
    }

    /// The reader of the incarnation that is being followed.
    pub fn reader(&self) -> &Reader<R> {
        &self.reader
    }

    /// The common cases of [`Self::step`], kept apart so that their results can stay in registers.
    #[inline(always)]
    fn glance(&mut self) -> Glance {
        let snapshot = &self.reader.snapshot;
        if matches!(self.state, State::Following)
            && self.conflation.is_none()
            && snapshot.is_undisturbed()
        {
            return self.tail.glance(snapshot.store(), self.tick.record.as_bytes_mut());
        }
        Glance::Unclear
    }

    #[inline(always)]
    fn step(&mut self) -> Result<Step<R>> {
        if !matches!(self.state, State::Following) {
            return self.resynchronise();
        }
        // Looked at first, so that every tick written before a replacement is still delivered.
        let current = self.reader.snapshot.is_current();
        match self.next(Want::Anything)? {
            Next::Lapped => self.leave(State::Lapped { counted: true }),
            Next::Nothing if !current && self.is_drained() => self.leave(State::ResetDue),
            next => return Ok(Step::Journal(next)),
        }
        self.resynchronise()
    }

    #[inline(always)]
    fn next(&mut self, want: Want) -> Result<Next> {
        let (store, record) = (self.reader.store(), self.tick.record.as_bytes_mut());
        match &mut self.conflation {
            None => self.tail.next(store, record, want),
            Some(conflation) => conflation.next(&mut self.tail, store, record, want),
        }
    }

    /// Completes the tick whose record has been copied, and names its series.
    #[inline(always)]
    fn stamp(&mut self, index: usize, entry: Entry) -> (&str, u32, &Stamped<R>) {
        (self.tick.number, self.tick.time) = (entry.number, entry.time);
        (self.tail.catalog.symbol(index), entry.series as u32, &self.tick)
    }

    #[inline(always)]
    fn tick_event(&mut self, index: usize, entry: Entry) -> Event<'_, R> {
        let (symbol, series, tick) = self.stamp(index, entry);
        Event::Tick { symbol, series, tick }
    }

    #[inline(always)]
    fn event(&mut self, step: Step<R>) -> Option<Event<'_, R>> {
        Some(match step {
            Step::Journal(Next::Change(index, entry)) if entry.cleared => {
                let record = self.tick.record.as_bytes_mut();
                record.fill(0);
                self.reader.store().grouping().unpack(self.tail.catalog.key(index).group, record);
                let (symbol, series, mark) = self.stamp(index, entry);
                Event::Cleared { symbol, series, mark }
            }
            Step::Journal(Next::Change(index, entry)) => self.tick_event(index, entry),
            Step::Journal(Next::DedupReset) => Event::DedupReset,
            Step::Journal(Next::Nothing | Next::Lapped) => return None,
            Step::Cut(cut) => Event::Cut(cut),
            Step::Lapped(missed) => Event::Lapped(missed),
            Step::Reset => Event::Reset,
        })
    }

    #[cold]
    fn is_drained(&self) -> bool {
        self.tail.is_caught_up(self.reader.store())
            && self.conflation.as_ref().is_none_or(Conflation::is_empty)
    }

    #[cold]
    fn leave(&mut self, state: State<R>) {
        self.resync_from = self.cursor();
        self.state = state;
    }

    /// One step on the way back to `Following`. After an error, the next call tries again.
    #[cold]
    fn resynchronise(&mut self) -> Result<Step<R>> {
        match self.state {
            State::ResetDue => {
                self.state = State::Absent(Instant::now());
                return Ok(Step::Reset);
            }
            State::Lapped { counted } => {
                let before: u64 =
                    self.tail.numbers.iter().fold(0, |sum, number| number.wrapping_add(sum));
                let cut = self.take_cut()?;
                let missed = if counted {
                    self.tail
                        .numbers
                        .iter()
                        .fold(0u64, |sum, number| number.wrapping_add(sum))
                        .wrapping_sub(before)
                } else {
                    cut.cursor().map_or(0, Cursor::changes).wrapping_sub(self.resync_from.changes())
                };
                self.state = State::CutReady(cut);
                return Ok(Step::Lapped(missed));
            }
            State::Absent(next_attempt) if Instant::now() >= next_attempt => {
                self.state = State::Absent(Instant::now() + REOPEN_INTERVAL);
                if let Some(reader) = Reader::at(self.reader.place())? {
                    let catalog = Catalog::new(reader.store(), self.tail.catalog.selection())?;
                    (self.tick, self.reader, self.tail) =
                        (Stamped::blank(reader.schema()), reader, Tail::default());
                    (self.tail.catalog, self.state) = (catalog, State::CutDue);
                }
            }
            _ => {}
        }
        if matches!(self.state, State::CutDue) {
            return self.take_cut().map(|cut| {
                self.state = State::Following;
                Step::Cut(cut)
            });
        }
        Ok(match std::mem::replace(&mut self.state, State::Following) {
            State::CutReady(cut) => Step::Cut(cut),
            absent => {
                self.state = absent;
                Step::Journal(Next::Nothing)
            }
        })
    }

    /// Takes a cut, and moves the tail to it.
    fn take_cut(&mut self) -> Result<Box<Cut<R>>> {
        let (store, mut cut) = (self.reader.store(), Box::new(Cut::empty(self.reader.schema())));
        let cursor = match self.conflation {
            // Conflation needs no more than a scan, which no writer can outrun.
            Some(_) => {
                let cursor = self.now()?;
                match cut.cut(store, &mut self.tail.catalog, self.depth) {
                    Err(Error::JournalOutrun { .. }) => {
                        cut.scan(store, &mut self.tail.catalog, self.depth)?
                    }
                    result => result?,
                }
                cursor
            }
            None => {
                cut.cut(store, &mut self.tail.catalog, self.depth)?;
                cut.cursor().cloned().unwrap_or_default()
            }
        };
        self.follow(Tail::new(store, self.tail.catalog.clone(), &cursor, cut.numbers())?);
        Ok(cut)
    }

    fn follow(&mut self, tail: Tail) {
        self.conflation =
            self.conflation.is_some().then(|| Conflation::new(&tail, self.reader.store()));
        self.tail = tail;
    }

    fn now(&self) -> Result<Cursor> {
        let store = self.reader.store();
        Ok(Cursor { incarnation: store.incarnation(), positions: store.positions()? })
    }

    /// Notices a folder that was deleted from outside, which no beacon announces.
    #[cold]
    fn inspect(&mut self, now: Instant) {
        if now >= self.next_inspection && matches!(self.state, State::Following) {
            self.next_inspection = now + INSPECTION_INTERVAL;
            if !self.reader.snapshot.is_in_place() && self.is_drained() {
                self.leave(State::ResetDue);
            }
        }
    }
}
