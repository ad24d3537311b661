//! Writing the rows of batches as ticks.

use std::ops::Range;

use ticksnap::{Outcome, Record, Row, Writer};

use super::batch::Batch;
use crate::Result;

/// Bytes of records that are made at a time: few enough to stay in the nearest cache.
const BLOCK_BYTES: usize = 16 << 10;

/// What a save did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Saved {
    /// Rows that were read, wanted or not.
    pub read: u64,
    /// Rows that a filter dropped.
    pub filtered: u64,
    /// Bad rows that were skipped.
    pub skipped: u64,
    /// Rows that became ticks, although later ones may have pushed them out.
    pub stored: u64,
    /// Rows that dedup dropped.
    pub dropped: u64,
    /// Series in the snapshot.
    pub series: u64,
}

/// Stores good rows, and counts them.
pub struct Saver {
    pub(super) saved: Saved,
    merge: bool,
    records: Vec<u8>,
}

impl Saver {
    /// With `merge`, a null keeps the value of the series' newest tick.
    pub fn new(merge: bool) -> Self {
        Self { saved: Saved::default(), merge, records: Vec::new() }
    }

    /// Stores `rows`, none of which is a misfit.
    pub fn store(&mut self, writer: &mut Writer, batch: &Batch, rows: Range<usize>) -> Result<()> {
        let size = writer.schema().size();
        let block = BLOCK_BYTES.div_ceil(size.max(1));
        let (now, mut series) = (ticksnap::now(), None);
        let mut merged = self.merge.then(|| Row::blank(writer.schema()));
        for first in rows.clone().step_by(block) {
            let block = first..rows.end.min(first + block);
            self.records.resize(block.len() * size, 0);
            batch.encode(first, &mut self.records, size);
            for row in block {
                let record = &self.records[(row - first) * size..][..size];
                let time = batch.time(row).unwrap_or(now);
                let outcome = match (&batch.left_out, &mut merged) {
                    (Some(left_out), _) => {
                        let id = match (left_out[row], series) {
                            (None, Some(same)) => same,
                            (count, _) => {
                                writer.skip(batch.symbol(row), count.unwrap_or(0).into())?
                            }
                        };
                        series = Some(id);
                        self.saved.stored += u64::from(left_out[row].unwrap_or(0));
                        writer.write_bytes_to(id, time, record)?
                    }
                    (None, None) => {
                        writer.write_bytes(batch.symbol(row).as_bytes(), time, record)?
                    }
                    (None, Some(merged)) => merge(writer, batch, row, (time, record), merged)?,
                };
                match outcome {
                    Outcome::Stored => self.saved.stored += 1,
                    Outcome::Dropped => self.saved.dropped += 1,
                }
            }
        }
        self.saved.series = writer.series_count().into();
        Ok(())
    }
}

/// Writes the cells that a row has over the newest tick of its series.
fn merge(
    writer: &mut Writer,
    batch: &Batch,
    row: usize,
    (time, record): (i64, &[u8]),
    merged: &mut Row,
) -> Result<Outcome> {
    merged.as_bytes_mut().copy_from_slice(record);
    let series = writer.series_for(batch.symbol(row), merged)?;
    let is_first = writer.latest_into(series, merged)?.is_none();
    let spec = writer.spec();
    for (field, column) in spec.schema.fields().iter().zip(&batch.encoders) {
        let bytes = field.offset..field.offset + field.size();
        if column.as_ref().is_some_and(|column| column.has_value(row)) {
            merged.as_bytes_mut()[bytes.clone()].copy_from_slice(&record[bytes]);
        } else if !field.nullable && (is_first || spec.group_by.contains(&field.name)) {
            return Err(
                ticksnap::Error::NothingToUpdate { symbol: batch.symbol(row).into() }.into()
            );
        }
    }
    Ok(writer.write_to(series, time, merged)?)
}
