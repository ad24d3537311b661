//! A follower whose ticks come in batches.

use std::time::Duration;

use arrow_array::RecordBatch;
use ticksnap::{Cursor, Event, Follower};

use crate::{Decoder, Result, Run};

/// What [`Updates`] delivers. The batches have the columns of a read.
#[derive(Clone, Debug)]
pub enum Update {
    /// The whole state. It replaces whatever came before.
    Cut(RecordBatch),
    /// New ticks, in order.
    Ticks(RecordBatch),
    /// One row, whose symbol and `group_by` fields name a series that was emptied.
    Cleared(RecordBatch),
    /// The writer called `reset_dedup`.
    DedupReset,
    /// This many changes were missed. A cut follows.
    Lapped(u64),
    /// The snapshot was replaced or removed. A cut follows once it exists.
    Reset,
}

/// Delivers the events of a follower, with each run of ticks as one batch.
pub struct Updates {
    follower: Follower,
    decoder: Decoder,
    run: Run,
}

impl Updates {
    /// Takes over from `follower`.
    pub fn new(follower: Follower) -> Self {
        Self { decoder: Decoder::new(follower.reader().schema()), follower, run: Run::default() }
    }

    /// The follower.
    pub fn follower(&self) -> &Follower {
        &self.follower
    }

    /// The decoder of the latest cut, or else of the snapshot as it was at the start.
    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    /// The point up to which updates have been delivered.
    pub fn cursor(&self) -> Cursor {
        self.follower.cursor()
    }

    /// The next update, unless `timeout` passes first.
    pub fn wait(&mut self, timeout: Duration) -> Result<Option<Update>> {
        self.run.clear();
        match if timeout.is_zero() { self.follower.poll() } else { self.follower.wait(timeout) }? {
            Some(Event::Tick { symbol, series, tick }) => {
                self.run.push(symbol, series, tick.as_raw())
            }
            Some(Event::Cut(cut)) => {
                self.decoder = Decoder::new(cut.schema());
                return Ok(Some(Update::Cut(self.decoder.batch(cut.raw())?)));
            }
            Some(Event::Cleared { symbol, mark, .. }) => {
                return Ok(Some(Update::Cleared(self.decoder.batch([(symbol, mark.as_raw())])?)));
            }
            Some(Event::DedupReset) => return Ok(Some(Update::DedupReset)),
            Some(Event::Lapped(missed)) => return Ok(Some(Update::Lapped(missed))),
            Some(Event::Reset) => return Ok(Some(Update::Reset)),
            None => return Ok(None),
        }
        self.run.fill_from(&mut self.follower);
        Ok(Some(Update::Ticks(self.decoder.batch(self.run.ticks())?)))
    }

    /// Passes the waiting updates to `take`, the first after up to `timeout`. It stops after a
    /// journal's worth of ticks, so that a writer that never rests cannot keep it here.
    pub fn drain(
        &mut self,
        mut timeout: Duration,
        mut take: impl FnMut(Update) -> Result<()>,
    ) -> Result<()> {
        let reader = self.follower.reader();
        let mut budget = reader.spec().journal_ticks as usize * reader.lane_count().max(1) + 2;
        while budget > 0
            && let Some(update) = self.wait(std::mem::take(&mut timeout))?
        {
            budget = budget.saturating_sub(if let Update::Ticks(ticks) = &update {
                ticks.num_rows()
            } else {
                1
            });
            take(update)?;
        }
        Ok(())
    }
}
