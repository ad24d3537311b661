//! Ticks that something other than ticksnap sent. They are read as a file would be.

use std::ops::ControlFlow;

use serde::de::IgnoredAny;
use ticksnap::{Record, Row};
use ticksnap_files::{Input, InputFormat, Source};
use ticksnap_table::{Preparer, Saver};

use super::Subscription;
use super::target::Target;
use crate::message::Incoming;
use crate::retry::Failure;
use crate::{Error, Result};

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
        let place = |line: usize| subscription.place(places[line].0, places[line].1);
        if !places.is_empty() {
            store(
                target,
                &format!("the messages from {}", place(0)),
                (InputFormat::JsonLines, text),
                &place,
            )?;
        }
        places.iter().for_each(|&(partition, offset)| target.advance(partition, offset));
        Ok(())
    }
}

/// Stores the rows of `content`. `place` names one, from zero.
pub(super) fn store(
    target: &mut Target,
    name: &str,
    (format, content): (InputFormat, Vec<u8>),
    place: &dyn Fn(usize) -> String,
) -> Result<()> {
    let options = target.options;
    let source = Source::Bytes { name: name.into(), content: content.into() };
    let mut input = Input::open(
        vec![source],
        ticksnap_files::ReadOptions { format: Some(format), ..options.read.clone() },
    )?;
    if !input.has_rows() {
        return Ok(());
    }
    let stored = target.writer.as_ref().map(|writer| writer.spec().clone());
    let (plan, writer_options) =
        input.plan_to_save(&options.save, stored.as_ref(), || ControlFlow::Continue(()))?;
    match stored {
        Some(stored) => writer_options
            .must_agree_with(&stored)
            .map_err(Error::from)
            .and_then(|()| target.claim())?,
        None => target.replace(writer_options)?,
    }
    let preparer = Preparer::new(
        target.writer.as_ref().expect("it has been made"),
        plan.roles.clone(),
        options.save.merge,
    );
    let mut batches = Vec::new();
    let _ = input.read(&plan, Ok, |batch| {
        batches.extend(batch);
        Ok(ControlFlow::Continue(()))
    })?;
    for mut batch in batches {
        let mut prepared = preparer.prepare(&batch.rows)?;
        batch.add_misfits(std::mem::take(&mut prepared.misfits));
        for (rows, misfit) in batch.runs(prepared.rows()) {
            store_rows(target, &prepared, rows)?;
            if let Some(misfit) = misfit {
                target.reject(place(batch.line(misfit.row) as usize - 1), misfit)?;
            }
        }
    }
    Ok(())
}

fn store_rows(
    target: &mut Target,
    prepared: &ticksnap_table::Prepared,
    rows: std::ops::Range<usize>,
) -> Result<(), Error> {
    let mut saver = Saver::new(target.writer.as_mut().expect("it has been made"));
    let (mut record, counts) = (Row::blank(saver.writer.schema()), &mut target.counts.saved);
    for row in rows {
        let symbol = prepared.row_into(row, record.as_bytes_mut());
        let progress = target.position.of(saver.writer.series_for(symbol, &record)?);
        if progress.ahead == 0 {
            saver.store(prepared, row..row + 1)?;
            continue;
        }
        let rehearsal = target.rehearsal.as_mut();
        let was_stored = rehearsal.map_or(Ok(true), |it| it.admits(prepared, row, progress))?;
        progress.ahead -= u64::from(was_stored);
        counts.dropped += 1;
    }
    counts.stored += saver.saved().stored;
    counts.dropped += saver.saved().dropped;
    Ok(())
}
