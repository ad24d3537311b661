//! Starting a follower.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ticksnap_format::{Error, Record, Result, Row};

use super::{Follower, INSPECTION_INTERVAL, State};
use crate::catalog::Catalog;
use crate::tail::{Conflation, Tail};
use crate::{Cursor, Reader, Selection, Stamped};

#[derive(Clone, Debug)]
enum Start {
    Cut,
    Now,
    Cursor(Cursor),
}

/// The ways to start a [`Follower`].
#[derive(Debug)]
#[must_use]
pub struct FollowerBuilder<R = Row> {
    reader: Reader<R>,
    start: Start,
    selection: Selection,
    depth: u32,
    conflate: bool,
    max_sleep: Duration,
}

impl<R: Record> FollowerBuilder<R> {
    pub(crate) fn new(reader: Reader<R>) -> Self {
        let max_sleep = Duration::from_millis(6);
        Self {
            reader,
            start: Start::Cut,
            selection: Selection::all(),
            depth: u32::MAX,
            conflate: false,
            max_sleep,
        }
    }

    /// Begins with the next tick instead of a cut.
    pub fn new_only(self) -> Self {
        Self { start: Start::Now, ..self }
    }

    /// Begins after `cursor`. If that point is gone, the first event is `Lapped` or `Reset`.
    pub fn after(self, cursor: Cursor) -> Self {
        Self { start: Start::Cursor(cursor), ..self }
    }

    /// Follows only these symbols.
    pub fn selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Limits its cuts to the last `count` ticks of each series.
    pub fn last(self, count: usize) -> Self {
        Self { depth: count.try_into().unwrap_or(u32::MAX), ..self }
    }

    /// Gives only the newest tick of each series that has changed. Such a follower is never lapped.
    pub fn conflate(self, conflate: bool) -> Self {
        Self { conflate, ..self }
    }

    /// The longest sleep in [`Follower::wait`], and so its worst delay: 6 ms by default.
    /// With zero it only spins, for the lowest latency at the cost of a core.
    pub fn max_sleep(self, max_sleep: Duration) -> Self {
        Self { max_sleep, ..self }
    }

    /// Starts following. Nothing written after this call is missed without notice.
    pub fn start(self) -> Result<Follower<R>> {
        let Self { mut reader, start, selection, depth, conflate, max_sleep } = self;
        if !reader.snapshot.is_current() {
            reader.reopen()?;
        }
        let mut follower = Follower {
            tick: Stamped::blank(reader.schema()),
            tail: Tail::default(),
            conflation: conflate.then(Conflation::default),
            state: State::Following,
            resync_from: Cursor::default(),
            next_inspection: Instant::now() + INSPECTION_INTERVAL,
            reader,
            depth,
            max_sleep,
        };
        follower.tail.catalog = Catalog::new(follower.reader.store(), &selection)?;
        match start {
            Start::Cut => follower.state = State::CutReady(follower.take_cut()?),
            Start::Now => follower.start_now()?,
            Start::Cursor(cursor) => follower.resume(cursor)?,
        }
        Ok(follower)
    }
}

impl<R: Record> Follower<R> {
    fn start_now(&mut self) -> Result<()> {
        // A cut of no ticks finds the positions, and the numbers that go with them.
        let depth = std::mem::replace(&mut self.depth, 0);
        self.take_cut()?;
        self.depth = depth;
        Ok(())
    }

    fn resume(&mut self, cursor: Cursor) -> Result<()> {
        let store = self.reader.store();
        if cursor.incarnation != store.incarnation() {
            self.state = State::ResetDue;
        } else {
            let lanes = store.lanes()?;
            let ahead = |(index, &position): (usize, &u64)| {
                lanes.get(index).is_none_or(|lane| position > lane.last_prepared(store))
            };
            if cursor.positions.iter().enumerate().any(ahead) {
                return Err(Error::invalid("cursor", format!("{cursor} is ahead of the snapshot")));
            }
            match Tail::resume(store, Arc::clone(&self.tail.catalog), &cursor)? {
                Some(tail) => self.follow(tail),
                None if self.conflation.is_some() => self.state = State::CutDue,
                None => self.state = State::Lapped { counted: false },
            }
        }
        self.resync_from = cursor;
        Ok(())
    }
}
