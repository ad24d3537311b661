//! Applying the changes that a publisher sent. Each has its number in its series, so one that comes
//! twice is dropped, and series need no order among themselves.

use ticksnap::{Options, Record, Row, Schema};
use ticksnap_table::Problem;

use super::target::{Source, Target};
use crate::message::{Decoded, Incoming, Kind, Origin, decode};
use crate::retry::Failure;
use crate::{Error, Result};

pub(super) struct Replica {
    /// The snapshot to mirror, where a topic or stream has several.
    table: Option<String>,
    sender: Option<Sender>,
    has_reported_gap: bool,
}

/// The origin of the last message, which is nearly always that of the next.
struct Sender {
    header: Vec<u8>,
    origin: Origin,
    schema: Schema,
    row: Row,
}

impl Sender {
    fn of(header: &[u8]) -> Result<Self, Failure> {
        let origin: Origin = serde_json::from_slice(header)?;
        let schema = origin.schema()?;
        Ok(Self { header: header.into(), origin, row: Row::blank(&schema), schema })
    }
}

impl Replica {
    pub fn new(table: Option<String>) -> Self {
        Self { table, sender: None, has_reported_gap: false }
    }

    /// The inner error is the message's fault, and has changed nothing.
    pub fn apply(
        &mut self,
        target: &mut Target,
        message: &Incoming,
        (change, origin): (&[u8], &[u8]),
    ) -> Result<Result<(), Failure>> {
        let known = self.sender.take().filter(|sender| sender.header == origin);
        let sender = match known.map_or_else(|| Sender::of(origin), Ok) {
            Ok(sender) => self.sender.insert(sender),
            Err(reason) => return Ok(Err(reason)),
        };
        if self.table.as_ref().is_none_or(|table| *table == sender.origin.table) {
            let change = match decode(
                change,
                message.value,
                sender.origin.encoding,
                &sender.schema,
                &mut sender.row,
            ) {
                Ok(change) => change,
                Err(reason) => return Ok(Err(reason)),
            };
            let is_new = is_current(target, sender, message.partition)?
                && change.kind != Kind::Status
                && write(target, &change, &sender.row, &mut self.has_reported_gap)?;
            if change.kind == Kind::Tick {
                target.counts.read += 1;
                *if is_new { &mut target.counts.stored } else { &mut target.counts.dropped } += 1;
            }
        }
        target.advance(message.partition, message.offset);
        Ok(Ok(()))
    }
}

/// Whether the sender is the newest incarnation. If it is newer than the mirror, that starts afresh.
fn is_current(
    target: &mut Target,
    Sender { origin, schema, .. }: &Sender,
    partition: i64,
) -> Result<bool> {
    match &mut target.position.source {
        Some(source) if source.table != origin.table => {
            let (one, other) = (&source.table, &origin.table);
            return Err(Error::invalid(
                "option",
                format!("both {one:?} and {other:?} are published here; choose with table=NAME"),
            ));
        }
        Some(source) if source.incarnation == origin.incarnation => {
            if !source.partitions.contains(&partition) {
                source.partitions.push(partition);
            }
            source.gap = std::cmp::max_by_key(source.gap, origin.gap, |&(_, time)| time);
            return Ok(true);
        }
        // Within a partition the order says which is newer, whatever the clocks did.
        Some(source)
            if origin.created < source.created && !source.partitions.contains(&partition) =>
        {
            return Ok(false);
        }
        None if target.writer.as_ref().is_some_and(|writer| writer.series_count() > 0) => {
            let problem =
                Problem::new(format!("{} has ticks that are not from here", target.place));
            return Err(Error::Local(problem.or_set("replace", "", "to discard them").into()));
        }
        _ => {}
    }
    let asked = &target.options.writer;
    let options = Options {
        schema: Some(schema.clone()),
        num_ticks: asked.num_ticks.or(Some(origin.num_ticks.into())),
        group_by: Some(origin.group_by.clone()),
        dedup_field: None,
        ..asked.clone()
    };
    asked.must_agree_with(&options.new_spec()?)?;
    let Origin { table, incarnation, created, gap, .. } = origin.clone();
    target.position.source =
        Some(Source { table, incarnation, created, gap, partitions: vec![partition] });
    target.replace(options)?;
    Ok(true)
}

/// Says whether the change was new.
fn write(
    target: &mut Target,
    change: &Decoded,
    row: &Row,
    has_reported_gap: &mut bool,
) -> Result<bool> {
    let writer = target.writer.as_mut().expect("the mirror has been made");
    let series = writer.series_for(&change.symbol, row)?;
    let progress = target.position.of(series);
    if change.number <= progress.applied {
        return Ok(false);
    }
    let has_gap = progress.has_ticks && change.number > progress.applied + 1;
    if has_gap && !std::mem::replace(has_reported_gap, true) {
        log::warn!("some ticks never arrived; each series that lost any begins again after them");
    }
    // The last N must have no hole. The last one cannot.
    let empties = change.kind == Kind::Clear || (has_gap && writer.spec().num_ticks > 1);
    if empties && progress.has_ticks && !progress.has_next_change() {
        writer.clear_series(series)?;
    }
    (progress.applied, progress.has_ticks) = (change.number, change.kind == Kind::Tick);
    let is_new = change.kind == Kind::Tick && !progress.has_next_change();
    if is_new {
        writer.write_to(series, change.time, row)?;
    }
    Ok(is_new)
}
