//! Ticks that something other than ticksnap sent. They are read as a file would be.

use std::ops::{ControlFlow, Range};

use serde::de::IgnoredAny;
use ticksnap::{Record, Row};
use ticksnap_table::{Arrival, Batch, Ingest, Origin, Rows, Stored, Survey};

use super::Subscription;
use super::target::Target;
use crate::Result;
use crate::message::Incoming;
use crate::retry::Failure;

/// JSON messages, gathered as lines.
#[derive(Default)]
pub(super) struct Lines {
    text: Vec<u8>,
    /// The partition and offset of each.
    places: Vec<(i64, u64)>,
}

impl Lines {
    pub fn push(&mut self, target: &mut Target, message: &Incoming) -> Result<(), Failure> {
        // A message without a value is Kafka's way to delete a key, not a tick.
        if !message.value.is_empty() {
            target.counts.read += 1;
            serde_json::from_slice::<IgnoredAny>(message.value)
                .map_err(|cause| format!("it is not JSON: {cause}"))?;
            if !message.value.trim_ascii_start().starts_with(b"{") {
                return Err("it is not a JSON object".into());
            }
            if target.position.source.is_some() {
                return Err("it is not from the publisher that is being mirrored".into());
            }
            self.text.extend(
                message
                    .value
                    .iter()
                    .map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }),
            );
            self.text.push(b'\n');
            self.places.push((message.partition, message.offset));
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.text.len() >= 4 << 20
    }

    pub fn store(&mut self, target: &mut Target, subscription: &dyn Subscription) -> Result<()> {
        let Self { text, places } = std::mem::take(self);
        if !places.is_empty() {
            let place = |rows: &Rows, row| {
                let (partition, offset) = places[rows.origin.number(row) as usize];
                subscription.place(partition, offset)
            };
            store(
                target,
                ticksnap_files::json_lines(text, Origin::counting("message", 0))?,
                &place,
            )?;
        }
        places.iter().for_each(|&(partition, offset)| target.advance(partition, offset));
        Ok(())
    }
}

/// `place` names a row.
pub(super) fn store(
    target: &mut Target,
    rows: Rows,
    place: &dyn Fn(&Rows, usize) -> String,
) -> Result<()> {
    let rows = rows.refined(target.options)?;
    target.counts.filtered += rows.filtered;
    let mut ingest = match target.ingest.take() {
        Some(ingest) => ingest,
        None if rows.len() > rows.misfits.len() => begin(target, &rows)?,
        None => {
            let mut misfits = rows.misfits.iter();
            return misfits
                .try_for_each(|it| target.reject(place(&rows, it.row), &it.problem.cause));
        }
    };
    std::mem::swap(&mut ingest.bad_rows, &mut target.bad_rows);
    let outcome = store_with(&mut ingest, target, rows, place);
    std::mem::swap(&mut ingest.bad_rows, &mut target.bad_rows);
    target.ingest = Some(ingest);
    outcome
}

/// Plans by the first rows, and makes the snapshot if there is none.
fn begin(target: &mut Target, rows: &Rows) -> Result<Ingest> {
    let stored = target.writer.as_ref().map(|writer| Stored::of(writer.place())).transpose()?;
    let (survey, arrival) =
        (Survey::of(rows, target.options)?, Arrival::Stream { has_ended: false });
    let ingest = Ingest::new(survey, target.options, stored.flatten(), arrival)?;
    if target.writer.is_none() {
        target.replace(ingest.writer_options())?;
    }
    Ok(ingest)
}

fn store_with(
    ingest: &mut Ingest,
    target: &mut Target,
    rows: Rows,
    place: &dyn Fn(&Rows, usize) -> String,
) -> Result<()> {
    let prepared = ingest.preparing()(rows)?;
    let prepared = ingest.adapt(target.writer.as_mut().expect("it has been made"), prepared)?;
    target.claim()?;
    let store = |ingest: &mut Ingest, good| {
        store_new(ingest, target, &prepared.batch, good).map(ControlFlow::Continue)
    };
    ingest.take(&prepared, &|row| place(&prepared.rows, row), store).map(drop)
}

/// Passes over the rows that were stored before a restart.
fn store_new(
    ingest: &mut Ingest,
    target: &mut Target,
    batch: &Batch,
    rows: Range<usize>,
) -> Result<()> {
    let writer = target.writer.as_mut().expect("it has been made");
    if !target.position.is_ahead() {
        return Ok(ingest.store(writer, batch, rows)?);
    }
    let (mut record, size) = (Row::blank(writer.schema()), writer.schema().size());
    for row in rows {
        batch.encode(row, record.as_bytes_mut(), size);
        let progress = target.position.of(writer.series_for(batch.symbol(row), &record)?);
        if progress.ahead == 0 {
            ingest.store(writer, batch, row..row + 1)?;
            continue;
        }
        let rehearsal = target.rehearsal.as_mut();
        let was_stored = rehearsal.map_or(Ok(true), |it| it.admits(batch, row, progress))?;
        progress.ahead -= u64::from(was_stored);
        target.counts.dropped += 1;
    }
    Ok(())
}
