//! A subscription to a tickerplant, whose updates become Arrow batches.

use std::time::Duration;

use arrow_array::RecordBatch;
use jiff::tz::TimeZone;
use ticksnap::Field;
use ticksnap_table::{Spelling, column_of};

use super::connection::{Connection, Kind, Server, frame};
use super::decode::{Object, parse};
use super::values::Clock;
use super::{encode, ty};
use crate::retry::Failure;
use crate::{Endpoint, Error, PATIENCE, Result};

/// Rows at which updates are handed over, however many more are waiting.
const BATCH_ROWS: u64 = 1 << 16;

pub(crate) struct Tickerplant {
    server: Server,
    request: Vec<u8>,
    connection: Option<Connection>,
    /// The columns of its table.
    names: Vec<String>,
    clock: Clock,
    updates: u64,
    /// An update whose types differ from those of the batch before it.
    held: Option<RecordBatch>,
}

impl Tickerplant {
    pub fn new(mut endpoint: Endpoint, options: &Spelling) -> Result<Self> {
        let (server, symbols) = (Server::new(&mut endpoint)?, endpoint.take_list("symbols"));
        endpoint.refuse_rest()?;
        let request = frame(Kind::Sync, |out| {
            encode::list(out, ty::MIXED, 3);
            [".u.sub", &endpoint.name].into_iter().for_each(|name| encode::symbol(out, name));
            if symbols.is_empty() {
                encode::symbol(out, "");
            } else {
                encode::list(out, ty::SYMBOL, symbols.len());
                symbols.iter().for_each(|symbol| encode::symbol_item(out, symbol));
            }
            Ok(())
        })?;
        let clock =
            Clock { zone: options.timezone.clone().unwrap_or(TimeZone::UTC), date: options.date };
        let mut tickerplant = Self {
            server,
            request,
            connection: None,
            names: Vec::new(),
            clock,
            updates: 0,
            held: None,
        };
        tickerplant.subscribe().map(|()| tickerplant)
    }

    fn subscribe(&mut self) -> Result<()> {
        let (connection, response) = self.server.retry.run(|| {
            let mut connection = self.server.connect()?;
            connection.send(&self.request)?;
            connection.response().map(|response| (connection, response))
        })?;
        self.connection = Some(connection);
        let failure = match parse(&response) {
            Ok(Object::Mixed(reply)) => match &reply[..] {
                [_, Object::Table(names, _)] => {
                    self.names = names.iter().map(|&name| name.into()).collect();
                    return Ok(());
                }
                _ => ".u.sub gave no table".into(),
            },
            Ok(Object::Error(signal)) => format!(".u.sub failed with '{signal}"),
            _ => ".u.sub gave no table".into(),
        };
        Err(self.server.retry.error(failure))
    }

    pub fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    /// Up to `limit` rows of the updates that come soon.
    pub fn next(&mut self, limit: u64) -> Result<Option<RecordBatch>> {
        let Some(first) = self.update(PATIENCE)? else { return Ok(None) };
        let (schema, mut rows, mut batches) =
            (first.schema(), first.num_rows() as u64, vec![first]);
        while rows < limit.min(BATCH_ROWS)
            && let Some(batch) = self.update(Duration::ZERO)?
        {
            if batch.schema() != schema {
                self.held = Some(batch);
                break;
            }
            rows += batch.num_rows() as u64;
            batches.push(batch);
        }
        let batch = arrow_select::concat::concat_batches(&schema, &batches);
        Ok(Some(batch.map_err(ticksnap_table::Error::Arrow)?.slice(0, rows.min(limit) as usize)))
    }

    fn update(&mut self, wait: Duration) -> Result<Option<RecordBatch>> {
        if self.held.is_some() {
            return Ok(self.held.take());
        }
        let Some(connection) = &mut self.connection else {
            return if wait.is_zero() { Ok(None) } else { self.subscribe().map(|()| None) };
        };
        match connection
            .has_input(wait)
            .and_then(|has_input| has_input.then(|| connection.receive()).transpose())
        {
            Ok(Some((_, body))) => {
                self.updates += 1;
                let place = format!("{}, message {}", self.server.retry.address, self.updates);
                rows_in(&self.names, &self.clock, &body)
                    .map_err(|reason| Error::Malformed { place, reason: reason.to_string() })
            }
            Ok(None) => Ok(None),
            Err(cause) => {
                log::warn!(
                    "{}: {cause}; what it publishes until it is back will be missed",
                    self.server.retry.address
                );
                self.connection = None;
                Ok(None)
            }
        }
    }
}

/// Anything but `(upd; table; data)`, such as the end of the day, has none.
fn rows_in(known: &[String], clock: &Clock, body: &[u8]) -> Result<Option<RecordBatch>, Failure> {
    let Object::Mixed(call) = parse(body)? else { return Ok(None) };
    let (names, columns) = match &call[..] {
        [_, _, Object::Table(names, columns)] => (names.clone(), columns),
        [_, _, Object::Mixed(columns)] if columns.len() == known.len() => {
            (known.iter().map(String::as_str).collect(), columns)
        }
        [_, _, _] => {
            return Err("its data is neither a table nor a list of the table's columns".into());
        }
        _ => return Ok(None),
    };
    let column = |(name, object): (&str, &Object)| {
        let (ty, values) = clock
            .values(object, name == "time")
            .map_err(|reason| format!("column {name:?}: {reason}"))?;
        Ok((name.to_owned(), column_of(&Field::new(name, ty, true), values)?, true))
    };
    let columns =
        names.into_iter().zip(columns).map(column).collect::<Result<Vec<_>, Failure>>()?;
    Ok(Some(RecordBatch::try_from_iter_with_nullable(columns)?)
        .filter(|batch| batch.num_rows() > 0))
}

/// Reads any bytes as an update, and as a compressed one.
#[cfg(fuzzing)]
pub fn exercise(bytes: &[u8]) {
    let known = ["time".into(), "sym".into()];
    for date in [None, Some(jiff::civil::date(2024, 3, 25))] {
        let _ = rows_in(&known, &Clock { zone: TimeZone::UTC, date }, bytes);
    }
    let _ = super::decode::decompress(bytes);
}
