//! Saving batches into a snapshot.

mod options;
mod prepare;

use std::ops::Range;

use arrow_array::RecordBatch;
use ticksnap::{Database, Outcome, Place, Record, Row, Writer};

pub use options::SaveOptions;
pub use prepare::{Prepared, Preparer};

use crate::parallel::{PART, cores, in_parallel};
use crate::types::{flatten, longest_value};
use crate::{Error, Misfit, Result, Roles};

/// What a save did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Saved {
    /// Rows that became ticks, although later ones may have pushed them out.
    pub stored: u64,
    /// Rows that dedup dropped.
    pub dropped: u64,
    /// Series in the snapshot.
    pub series: u64,
}

/// Saves a whole table, or else, if a cell does not fit, nothing: `save_snapshot`.
pub fn save(
    database: &Database,
    name: &str,
    batches: &[RecordBatch],
    options: &SaveOptions,
) -> Result<Saved> {
    let batches = batches.iter().map(flatten).collect::<Result<Vec<_>>>()?;
    let columns =
        batches.first().ok_or_else(|| Error::invalid("table", "it has no columns"))?.schema();
    let roles = options.roles_in(&columns)?;
    let stored =
        options.stored_spec(&Place::new(database, name, options.writer.snapshot_storage)?)?;
    let longest =
        |column| batches.iter().map(|batch| longest_value(batch.column(column))).max().unwrap_or(0);
    let writer_options = options.writer_options(&columns, &roles, stored.as_ref(), longest)?;
    let mut writer = Writer::builder(database, name).options(writer_options).stage()?;
    let saved = Saver::new(&mut writer).store_all(&batches, roles, options.merge)?;
    writer.publish()?;
    writer.close()?;
    Ok(saved)
}

/// Stores prepared batches, and counts.
pub struct Saver<'a> {
    /// The writer.
    pub writer: &'a mut Writer,
    saved: Saved,
    given: Row,
    merged: Row,
}

impl<'a> Saver<'a> {
    /// A saver that has stored nothing yet.
    pub fn new(writer: &'a mut Writer) -> Self {
        let blank = Row::blank(writer.schema());
        Self { writer, saved: Saved::default(), given: blank.clone(), merged: blank }
    }

    /// What it has done so far.
    pub fn saved(&self) -> Saved {
        Saved { series: self.writer.store().series_count().into(), ..self.saved }
    }

    /// Stores every row of `batches`, once all are known to fit.
    pub fn store_all(
        mut self,
        batches: &[RecordBatch],
        roles: Roles,
        merge: bool,
    ) -> Result<Saved> {
        let preparer = Preparer::new(self.writer, roles, merge);
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        // Each part keeps its own last ticks, so thinning does best with as few parts as possible.
        let size = if preparer.rows_worth_writing().is_some() && rows > PART {
            rows.div_ceil(cores()).max(PART)
        } else {
            PART
        };
        let parts = in_parallel(batches, size, |start, part| {
            preparer.prepare(part).map(|part| (start, part))
        })?;
        let first_misfit = |(start, part): &(usize, Prepared)| {
            part.misfits.first().map(|misfit| Misfit { row: start + misfit.row, ..misfit.clone() })
        };
        if let Some(misfit) = parts.iter().find_map(first_misfit) {
            return Err(Error::Misfit(misfit));
        }
        parts.iter().try_for_each(|(_, part)| self.store(part, 0..part.rows()))?;
        Ok(self.saved())
    }

    /// Stores `rows`, none of which is a misfit.
    pub fn store(&mut self, batch: &Prepared, rows: Range<usize>) -> Result<()> {
        let size = self.writer.schema().size();
        let (now, mut series) = (ticksnap::now(), None);
        for row in rows {
            let symbol = || batch.symbols.get(row).unwrap_or_default();
            let (time, record) =
                (batch.time(row).unwrap_or(now), &batch.records[row * size..][..size]);
            let outcome = match (&batch.left_out, &batch.present) {
                (Some(left_out), _) => {
                    let count = left_out[row].unwrap_or(0).into();
                    let same = series.filter(|_| left_out[row].is_none());
                    let id = same.map_or_else(|| self.writer.skip(symbol(), count), Ok)?;
                    (series, self.saved.stored) = (Some(id), self.saved.stored + count);
                    self.writer.write_bytes_to(id, time, record)?
                }
                (None, None) => self.writer.write_bytes(symbol().as_bytes(), time, record)?,
                (None, Some(present)) => self.merge(symbol(), time, record, |field| {
                    present[field].as_ref().is_none_or(|cells| cells.is_valid(row))
                })?,
            };
            match outcome {
                Outcome::Stored => self.saved.stored += 1,
                Outcome::Dropped => self.saved.dropped += 1,
            }
        }
        Ok(())
    }

    fn merge(
        &mut self,
        symbol: &str,
        time: i64,
        record: &[u8],
        is_present: impl Fn(usize) -> bool,
    ) -> Result<Outcome> {
        self.given.as_bytes_mut().copy_from_slice(record);
        let series = self.writer.series_for(symbol, &self.given)?;
        let is_first = self.writer.latest_into(series, &mut self.merged)?.is_none();
        let spec = self.writer.spec();
        for (index, field) in spec.schema.fields().iter().enumerate() {
            let bytes = field.offset..field.offset + field.size();
            if is_present(index) {
                self.merged.as_bytes_mut()[bytes.clone()].copy_from_slice(&record[bytes]);
            } else if !field.nullable && (is_first || spec.group_by.contains(&field.name)) {
                return Err(ticksnap::Error::NothingToUpdate { symbol: symbol.into() }.into());
            }
        }
        Ok(self.writer.write_to(series, time, &self.merged)?)
    }
}
