//! A follower whose ticks come in batches.

use std::time::Duration;

use arrow_array::RecordBatch;
use ticksnap::{Cursor, Event, Follower, RawTicks};

use crate::{Decoder, Result};

/// Bytes of records at which a batch is handed over, however many more are waiting.
const BATCH_BYTES: usize = 1 << 20;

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

/// Ticks and their symbols, packed.
#[derive(Default)]
struct Gathered {
    ticks: RawTicks,
    symbols: String,
    ends: Vec<usize>,
}

/// Delivers the events of a follower, with each run of ticks as one batch.
pub struct Updates {
    follower: Follower,
    decoder: Decoder,
    gathered: Gathered,
    /// What ended the last batch.
    held_back: Option<Result<Update>>,
}

impl Updates {
    /// Takes over from `follower`.
    pub fn new(follower: Follower) -> Self {
        Self {
            decoder: Decoder::new(follower.reader().schema()),
            follower,
            gathered: Gathered::default(),
            held_back: None,
        }
    }

    /// The follower. Its cursor may be one event ahead; see [`Self::cursor`].
    pub fn follower(&self) -> &Follower {
        &self.follower
    }

    /// The decoder of the latest cut, or else of the snapshot as it was at the start.
    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    /// The point up to which updates have been delivered, unless one is being held back.
    pub fn cursor(&self) -> Option<Cursor> {
        self.held_back.is_none().then(|| self.follower.cursor())
    }

    /// The next update, unless `timeout` passes first.
    pub fn wait(&mut self, timeout: Duration) -> Result<Option<Update>> {
        if let Some(update) = self.held_back.take() {
            return update.map(Some);
        }
        let (decoder, Gathered { ticks, symbols, ends }) =
            (self.decoder.clone(), &mut self.gathered);
        let size = decoder.schema().size();
        ticks.reset(size);
        symbols.clear();
        ends.clear();
        while ticks.len() * (size + 16) < BATCH_BYTES && self.held_back.is_none() {
            let event = if ticks.is_empty() && !timeout.is_zero() {
                self.follower.wait(timeout)
            } else {
                self.follower.poll()
            };
            self.held_back = Some(match event {
                Ok(None) => break,
                Ok(Some(Event::Tick { symbol, tick, .. })) => {
                    ticks.push(tick.as_raw());
                    symbols.push_str(symbol);
                    ends.push(symbols.len());
                    continue;
                }
                Ok(Some(Event::Cut(cut))) => {
                    self.decoder = Decoder::new(cut.schema());
                    self.decoder.batch(cut.raw()).map(Update::Cut)
                }
                Ok(Some(Event::Cleared { symbol, mark, .. })) => {
                    decoder.batch([(symbol, mark.as_raw())]).map(Update::Cleared)
                }
                Ok(Some(Event::DedupReset)) => Ok(Update::DedupReset),
                Ok(Some(Event::Lapped(missed))) => Ok(Update::Lapped(missed)),
                Ok(Some(Event::Reset)) => Ok(Update::Reset),
                Err(error) => Err(error.into()),
            });
        }
        if ticks.is_empty() {
            return self.held_back.take().transpose();
        }
        let starts = [0].into_iter().chain(ends.iter().copied());
        let symbols = starts.zip(ends.iter()).map(|(start, &end)| &symbols[start..end]);
        Ok(Some(Update::Ticks(decoder.batch(symbols.zip(ticks.iter()))?)))
    }

    /// Passes the waiting updates to `take`, the first after up to `timeout`. It stops after a
    /// journal's worth of ticks, so that a writer that never rests cannot keep it here.
    pub fn drain(
        &mut self,
        mut timeout: Duration,
        mut take: impl FnMut(Update) -> Result<()>,
    ) -> Result<()> {
        let store = self.follower.reader().store();
        let mut budget = store.spec().journal_ticks as usize * store.lane_count().max(1) + 2;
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
