//! Views of the stream of ticks as a whole, whatever their symbols.

use std::collections::VecDeque;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{RecordBatch, UInt64Array};
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use ticksnap::{Reader, Selection};

use crate::{Error, Result, Update, Updates};

/// The last rows of a snapshot's ticks, in order of arrival and with no key.
pub struct RingTable {
    updates: Updates,
    capacity: usize,
    batches: VecDeque<RecordBatch>,
    rows: usize,
    missed: u64,
}

impl RingTable {
    /// A ring of `capacity` rows. With `initialize`, its first rows come from a cut, in order of
    /// `TICK_TIME`, since a cut does not know in which order its series were written.
    pub fn new(
        source: &Reader,
        selection: Selection,
        capacity: usize,
        initialize: bool,
    ) -> Result<Self> {
        if capacity == 0 {
            return Err(Error::invalid("capacity", "a ring must hold at least one row"));
        }
        let follower = source.follower().selection(selection).last(capacity);
        let follower = if initialize { follower } else { follower.new_only() }.start()?;
        let mut ring = Self {
            updates: Updates::new(follower),
            capacity,
            batches: VecDeque::new(),
            rows: 0,
            missed: 0,
        };
        ring.wait(Duration::ZERO)?;
        Ok(ring)
    }

    /// Takes in what has arrived, waiting up to `timeout` for something. Says whether anything had.
    /// After a lap or a reset the ring starts again from a cut, so that it never hides a gap.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        let mut changed = false;
        self.updates.drain(timeout, |update| {
            let batch = match update {
                Update::Ticks(ticks) => ticks,
                Update::Cut(cut) => in_time_order(&cut)?,
                Update::Cleared(_) | Update::DedupReset => return Ok(()),
                Update::Lapped(_) | Update::Reset => {
                    self.missed += if let Update::Lapped(missed) = update { missed } else { 0 };
                    (self.batches, self.rows, changed) = (VecDeque::new(), 0, true);
                    return Ok(());
                }
            };
            (self.rows, changed) = (self.rows + batch.num_rows(), true);
            self.batches.push_back(batch);
            while self.rows - self.batches[0].num_rows() >= self.capacity {
                self.rows -= self.batches.pop_front().map_or(0, |oldest| oldest.num_rows());
            }
            Ok(())
        })?;
        Ok(changed)
    }

    /// The rows as of now, oldest first.
    pub fn table(&mut self) -> Result<RecordBatch> {
        self.wait(Duration::ZERO)?;
        let all = concat_batches(self.updates.decoder().arrow_schema(), &self.batches)?;
        let table =
            all.slice(self.rows.saturating_sub(self.capacity), self.rows.min(self.capacity));
        (self.batches, self.rows) = ([table.clone()].into(), table.num_rows());
        Ok(table)
    }

    /// How many ticks it has missed by being lapped.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}

/// The rows of a read, by `TICK_TIME`.
pub(crate) fn in_time_order(batch: &RecordBatch) -> Result<RecordBatch> {
    let times = batch.column(batch.num_columns() - 1).as_primitive::<TimestampNanosecondType>();
    let mut order: Vec<u64> = (0..batch.num_rows() as u64).collect();
    order.sort_by_key(|&row| times.value(row as usize));
    Ok(take_record_batch(batch, &UInt64Array::from(order))?)
}

/// Only the ticks since the last poll.
pub struct Blink {
    updates: Updates,
    /// What was read before a change of schema or an error, for the next poll to begin with.
    waiting: VecDeque<RecordBatch>,
    after_reset: bool,
}

impl Blink {
    /// Begins with the next tick.
    pub fn new(source: &Reader, selection: Selection) -> Result<Self> {
        let follower = source.follower().selection(selection).new_only().start()?;
        Ok(Self { updates: Updates::new(follower), waiting: VecDeque::new(), after_reset: false })
    }

    /// The ticks since the last call, waiting up to `timeout` for the first. If some were missed,
    /// one call fails with [`Error::Lapped`].
    pub fn wait(&mut self, timeout: Duration) -> Result<RecordBatch> {
        self.updates.drain(
            if self.waiting.is_empty() { timeout } else { Duration::ZERO },
            |update| {
                match update {
                    Update::Ticks(ticks) => self.waiting.push_back(ticks),
                    // All that a new incarnation holds is new to this view.
                    Update::Cut(cut) if std::mem::take(&mut self.after_reset) => {
                        self.waiting.push_back(in_time_order(&cut)?)
                    }
                    Update::Reset => self.after_reset = true,
                    Update::Lapped(missed) => return Err(Error::Lapped(missed)),
                    Update::Cut(_) | Update::Cleared(_) | Update::DedupReset => {}
                }
                Ok(())
            },
        )?;
        let schema = self
            .waiting
            .front()
            .map_or(self.updates.decoder().arrow_schema(), RecordBatch::schema_ref)
            .clone();
        let alike = self.waiting.iter().take_while(|batch| *batch.schema_ref() == schema).count();
        Ok(concat_batches(&schema, &self.waiting.drain(..alike).collect::<Vec<_>>())?)
    }
}
