//! Saving a table that is in memory: all of it or, if a value does not fit, nothing.

use arrow_array::RecordBatch;
use ticksnap::{Database, Place, Writer};

use super::keeper::{Arrival, Ingest, Stored};
use super::options::{RowOrder, SaveOptions};
use super::rows::{Origin, Rows};
use super::saver::Saved;
use super::survey::Survey;
use crate::parallel::{PART, cores, in_parallel};
use crate::{Error, Result};

/// Rows that are converted at a time while their order is still in doubt.
const FIRST_LOOK: usize = 4096;

/// Saves a table as a snapshot, or appends it to one: `save_snapshot`.
pub fn save(
    database: &Database,
    name: &str,
    batches: &[RecordBatch],
    options: &SaveOptions,
) -> Result<Saved> {
    let mut options = options.clone();
    let stored =
        Stored::at(&Place::new(database, name, options.writer.snapshot_storage)?, &mut options)?;
    let mut ingest = plan(batches, &options, stored)?;
    let mut writer = Writer::builder(database, name).options(ingest.writer_options()).stage()?;
    if !writer.is_published() {
        ingest.leave_out_overwritten();
    }
    let saved = store(ingest, &mut writer, batches, &options)?;
    writer.publish()?;
    writer.close()?;
    Ok(saved)
}

/// Appends a table through a writer that is open.
pub fn append(
    writer: &mut Writer,
    batches: &[RecordBatch],
    options: &SaveOptions,
) -> Result<Saved> {
    let ingest = plan(batches, options, Some(writer.spec().clone().into()))?;
    store(ingest, writer, batches, options)
}

fn rows(first: usize, batch: &RecordBatch, options: &SaveOptions) -> Result<Rows> {
    Rows::typed(batch, Origin::counting("row", first as u64))?.refined(options)
}

fn plan(batches: &[RecordBatch], options: &SaveOptions, stored: Option<Stored>) -> Result<Ingest> {
    if batches.is_empty() {
        return Err(Error::invalid("table", "it has no columns"));
    }
    let mut survey = Survey::default();
    let look = |first, part: &RecordBatch| Survey::of(&rows(first, part, options)?, options);
    in_parallel(batches, 4 * PART, look)?.into_iter().try_for_each(|part| survey.merge(part))?;
    Ingest::new(survey, options, stored, Arrival::Whole)
}

fn order(ingest: &mut Ingest, batches: &[RecordBatch], options: &SaveOptions) -> Result<RowOrder> {
    let (mut steps, preparer) = (ingest.steps(), ingest.preparer().every_row());
    'table: for batch in batches {
        for part in rows(0, batch, options)?.parts(FIRST_LOOK) {
            let Some(steps) = steps.as_mut().filter(|steps| !steps.is_settled()) else {
                break 'table;
            };
            steps.add(&preparer.prepare(&part)?);
        }
    }
    ingest.order("the table", steps.as_ref())
}

fn store(
    mut ingest: Ingest,
    writer: &mut Writer,
    batches: &[RecordBatch],
    options: &SaveOptions,
) -> Result<Saved> {
    let is_reversed = order(&mut ingest, batches, options)? == RowOrder::NewestFirst;
    let preparer = ingest.preparer();
    let every_row = preparer.every_row();
    let total: usize = batches.iter().map(RecordBatch::num_rows).sum();
    // Each part keeps its own last ticks, so thinning does best with as few parts as possible.
    let size = match preparer.rows_worth_writing() {
        Some(_) if total > PART => total.div_ceil(cores()).clamp(PART, u32::MAX as usize),
        _ => PART,
    };
    let mut parts = in_parallel(batches, size, |first, part| {
        let rows = rows(first, part, options)?;
        let batch = if is_reversed { &every_row } else { &preparer }.prepare(&rows)?;
        Result::<_>::Ok((rows, batch))
    })?;
    let mut saved = Saved::default();
    for (rows, batch) in &parts {
        saved.read += rows.len() as u64 + rows.filtered;
        saved.filtered += rows.filtered;
        for misfit in &batch.misfits {
            ingest.bad_rows.refuse(|| misfit.at(&rows.origin.place(misfit.row)))?;
        }
    }
    if is_reversed {
        parts.reverse();
    }
    for (_, mut batch) in parts {
        if is_reversed {
            batch = preparer.arrange(batch.reversed()?)?;
        }
        batch.runs().try_for_each(|(good, _)| ingest.store(writer, &batch, good))?;
    }
    Ok(Saved { read: saved.read, filtered: saved.filtered, ..ingest.saved() })
}
