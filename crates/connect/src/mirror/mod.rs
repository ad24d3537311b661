//! Writing a snapshot from a service.

mod plain;
mod rehearsal;
mod replica;
mod target;

use std::time::Duration;

use ticksnap::Place;
use ticksnap_table::{Origin, Rows, SaveOptions, Saved};

pub(crate) use target::Offsets;

use self::plain::Lines;
use self::replica::Replica;
use self::target::Target;
use crate::endpoint::Service;
use crate::message::Incoming;
use crate::{Endpoint, Error, PATIENCE, Result, kdb, nats};

/// Messages between two looks at the clock and at the caller.
const BURST: u64 = 4096;

/// How a snapshot is written from a service.
#[derive(Clone, Debug, Default)]
pub struct MirrorOptions {
    /// The writer's options, and how to read ticks that something other than ticksnap sent.
    pub save: SaveOptions,
    /// Ends after this many rows.
    pub count: Option<u64>,
}

pub(crate) trait Subscription {
    /// Passes the next message to `take`, and says whether one came within `wait`.
    fn next(
        &mut self,
        wait: Duration,
        take: &mut dyn FnMut(Incoming) -> Result<()>,
    ) -> Result<bool>;
    /// Whether the messages that were waiting at the start have all been taken.
    fn is_caught_up(&self) -> bool;
    /// A message's place, as an error names it.
    fn place(&self, partition: i64, offset: u64) -> String;
}

/// Writes what arrives from `endpoint` to `place`, until `should_stop` or the count is reached.
/// It carries on from where the last mirror of that place stopped, and applies no tick twice: one
/// that it has already counts as dropped.
pub fn mirror(
    place: &Place,
    mut endpoint: Endpoint,
    options: &MirrorOptions,
    should_stop: impl FnMut() -> bool,
) -> Result<Saved> {
    let mut target = Target::open(place, &endpoint, &options.save)?;
    let (limit, table) = (options.count.unwrap_or(u64::MAX), endpoint.take("table"));
    let outcome = match endpoint.service {
        Service::Console => Err(Error::invalid("address", "the console has nothing to read")),
        Service::Kdb => from_tickerplant(&mut target, endpoint, limit, should_stop),
        #[cfg(feature = "kafka")]
        Service::Kafka => crate::kafka::Consumer::new(endpoint, target.offsets())
            .and_then(|consumer| from_broker(&mut target, consumer, table, limit, should_stop)),
        Service::Nats => nats::Consumer::new(endpoint, table.as_deref(), target.offsets())
            .and_then(|consumer| from_broker(&mut target, consumer, table, limit, should_stop)),
    };
    target.close(outcome)
}

fn from_broker(
    target: &mut Target,
    mut subscription: impl Subscription,
    table: Option<String>,
    limit: u64,
    mut should_stop: impl FnMut() -> bool,
) -> Result<()> {
    let (mut replica, mut lines) = (Replica::new(table), Lines::default());
    // What was waiting in the broker at the start is history, so until that is read there is a gap.
    let mut has_caught_up = false;
    while target.counts.read < limit && !should_stop() {
        for taken in 0..BURST {
            let mut fault = None;
            let mut take = |message: Incoming| {
                let outcome = match message.headers {
                    Some(headers) => replica.apply(target, &message, headers)?,
                    None => lines.push(target, &message),
                };
                fault = outcome.err().map(|reason| (message.partition, message.offset, reason));
                Ok(())
            };
            let has_come =
                subscription.next(if taken == 0 { PATIENCE } else { Duration::ZERO }, &mut take)?;
            if let Some((partition, offset, reason)) = fault {
                lines.store(target, &subscription)?;
                target.reject(subscription.place(partition, offset), reason)?;
                target.advance(partition, offset);
            }
            if !has_come || lines.is_full() || target.counts.read >= limit {
                break;
            }
        }
        lines.store(target, &subscription)?;
        has_caught_up |= subscription.is_caught_up();
        target.tend(has_caught_up)?;
    }
    Ok(())
}

fn from_tickerplant(
    target: &mut Target,
    endpoint: Endpoint,
    limit: u64,
    mut should_stop: impl FnMut() -> bool,
) -> Result<()> {
    let address = endpoint.to_string();
    let mut tickerplant = kdb::Tickerplant::new(endpoint, &target.options.spelling)?;
    while target.counts.read < limit && !should_stop() {
        let first = target.counts.read;
        if let Some(batch) = tickerplant.next(limit - first)? {
            target.counts.read += batch.num_rows() as u64;
            let origin = Origin::counting(format!("{address}, row"), first + 1);
            plain::store(target, Rows::typed(&batch, origin)?, &|rows, row| {
                rows.origin.place(row)
            })?;
        }
        target.tend(tickerplant.is_connected())?;
    }
    Ok(())
}
