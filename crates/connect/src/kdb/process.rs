//! Batches as calls to a q process. Names go as symbols, so no user's text is ever run as q.

use ticksnap::{Field, FieldType, Reader, SYMBOL_NAME, Schema, TICK_TIME, Value};
use ticksnap_table::Run;

use super::connection::{Connection, Kind, Server, frame};
use super::decode::{Object, parse};
use super::{encode, ty};
use crate::publisher::{Change, Sink};
use crate::retry::Failure;
use crate::{Endpoint, Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Table,
    /// Each column is an argument.
    Spread,
    /// One list of columns, with the time and the symbol first.
    Tickerplant,
}

enum Column<'a> {
    Symbol,
    Time(i8),
    Field(&'a Field),
}

/// How a batch becomes a message.
struct Call {
    target: String,
    is_upsert: bool,
    params: Vec<String>,
    shape: Shape,
    time_type: i8,
    fields: Vec<String>,
    text_fields: Vec<String>,
}

impl Call {
    fn new(endpoint: &mut Endpoint) -> Result<Self> {
        let is_upsert = endpoint.take_choice("mode", &[("function", false), ("table", true)])?;
        let params = endpoint.take_list("params");
        let (spread, tickerplant) =
            (endpoint.take_parsed("spread", false)?, endpoint.take_parsed("tickerplant", false)?);
        let invalid = |reason| Err(Error::invalid("option", reason));
        let shape = match (spread, tickerplant) {
            _ if is_upsert && (spread || tickerplant || !params.is_empty()) => {
                return invalid("spread, params and tickerplant are for function mode");
            }
            (true, _) if tickerplant || !params.is_empty() => {
                return invalid("spread cannot go with params or tickerplant");
            }
            (true, _) => Shape::Spread,
            (_, true) => Shape::Tickerplant,
            _ => Shape::Table,
        };
        if params.iter().chain([&endpoint.name]).any(|name| name.contains('\0')) {
            return invalid("a name cannot hold a NUL");
        }
        // tick.q puts its own time before any first column that is not a timespan.
        let mut time_types = [("timestamp", ty::TIMESTAMP), ("timespan", ty::TIMESPAN)];
        time_types.rotate_left(tickerplant.into());
        Ok(Self {
            target: endpoint.name.clone(),
            is_upsert,
            params,
            shape,
            time_type: endpoint.take_choice("time_type", &time_types)?,
            fields: endpoint.take_list("fields"),
            text_fields: endpoint.take_list("text_fields"),
        })
    }

    fn columns<'a>(&self, schema: &'a Schema) -> Result<Vec<(&'a str, Column<'a>)>> {
        self.text_fields.iter().try_for_each(|name| schema.field(name).map(drop))?;
        let fields: Vec<&Field> = match &self.fields[..] {
            [] => schema.fields().iter().collect(),
            names => names.iter().map(|name| schema.field(name)).collect::<Result<_, _>>()?,
        };
        let fields = fields.into_iter().map(|field| (field.name.as_str(), Column::Field(field)));
        let mut columns: Vec<_> = [(SYMBOL_NAME, Column::Symbol)]
            .into_iter()
            .chain(fields)
            .chain([(TICK_TIME, Column::Time(self.time_type))])
            .collect();
        columns.rotate_right((self.shape == Shape::Tickerplant).into());
        Ok(columns)
    }

    fn write(&self, out: &mut Vec<u8>, schema: &Schema, run: &Run) -> Result<()> {
        let columns = self.columns(schema)?;
        let arguments =
            if self.shape == Shape::Spread { columns.len() } else { self.params.len() + 1 };
        encode::list(out, ty::MIXED, usize::from(self.is_upsert) + 1 + arguments);
        if self.is_upsert {
            // A keyword cannot be called by its symbol.
            encode::chars(out, "upsert");
        }
        [&self.target].into_iter().chain(&self.params).for_each(|name| encode::symbol(out, name));
        if self.shape == Shape::Table {
            encode::table_head(out, columns.iter().map(|&(name, _)| name));
        }
        if self.shape != Shape::Spread {
            encode::list(out, ty::MIXED, columns.len());
        }
        columns.iter().try_for_each(|(name, column)| self.write_column(out, name, column, run))
    }

    fn write_column(
        &self,
        out: &mut Vec<u8>,
        name: &str,
        column: &Column,
        run: &Run,
    ) -> Result<()> {
        let (ty, is_nested) = match *column {
            Column::Symbol => (ty::SYMBOL, false),
            Column::Time(ty) => (ty, false),
            Column::Field(field) => match field.ty {
                FieldType::String(_) if self.text_fields.contains(&field.name) => (ty::CHAR, true),
                other => (
                    encode::type_of(field),
                    matches!(other, FieldType::Bytes(_) | FieldType::Array(..)),
                ),
            },
        };
        encode::list(out, if is_nested { ty::MIXED } else { ty }, run.series().len());
        for (symbol, tick) in run.ticks() {
            let value = match column {
                Column::Symbol => symbol.into(),
                Column::Time(_) => Value::Timestamp(tick.time),
                Column::Field(field) => field.get(tick.record)?,
            };
            let written = if is_nested {
                encode::nested(out, ty, &value)
            } else {
                encode::item(out, ty, &value)
            };
            written.map_err(|reason| {
                Error::invalid(
                    "value",
                    format!("{name:?} of {symbol:?}: {reason}; the option fields can leave it out"),
                )
            })?;
        }
        Ok(())
    }
}

pub(crate) struct Process {
    call: Call,
    kind: Kind,
    server: Server,
    queue: Queue,
    /// Messages, and bytes, at which the queue is confirmed.
    limits: (usize, usize),
}

/// The messages that the server is not known to have run.
#[derive(Default)]
struct Queue {
    connection: Option<Connection>,
    messages: Vec<Vec<u8>>,
    bytes: usize,
    /// How many have gone out on this connection.
    sent: usize,
}

impl Queue {
    /// Sends what is new. If the last of it is synchronous, returns the response.
    fn try_send(&mut self, server: &Server, is_awaited: bool) -> Result<Option<Vec<u8>>, Failure> {
        let sent = std::mem::take(&mut self.sent);
        let mut connection = self.connection.take().map_or_else(|| server.connect(), Ok)?;
        self.messages[sent..].iter().try_for_each(|message| connection.send(message))?;
        let response = is_awaited.then(|| connection.response()).transpose()?;
        let connection = Some(connection);
        *self = match is_awaited {
            true => Self { connection, ..Self::default() },
            false => Self { connection, sent: self.messages.len(), ..std::mem::take(self) },
        };
        Ok(response)
    }
}

impl Process {
    pub fn new(mut endpoint: Endpoint) -> Result<Self> {
        let (call, server) = (Call::new(&mut endpoint)?, Server::new(&mut endpoint)?);
        let kind = if endpoint.take_parsed("sync", false)? { Kind::Sync } else { Kind::Async };
        let limits = (
            endpoint.take_parsed("queue_length", usize::MAX)?,
            endpoint.take_parsed("queue_size", 1 << 20)?,
        );
        endpoint.refuse_rest()?;
        let queue =
            Queue { connection: Some(server.retry.run(|| server.connect())?), ..Queue::default() };
        Ok(Self { call, kind, server, queue, limits })
    }

    fn post(&mut self, message: Vec<u8>, kind: Kind) -> Result<Option<Vec<u8>>> {
        self.queue.bytes += message.len();
        self.queue.messages.push(message);
        self.server.retry.run(|| self.queue.try_send(&self.server, kind == Kind::Sync))
    }
}

impl Sink for Process {
    fn send(&mut self, source: &Reader, change: Change) -> Result<()> {
        let Change::Ticks(run) = change else { return Ok(()) };
        let response = self
            .post(frame(self.kind, |out| self.call.write(out, source.schema(), run))?, self.kind)?;
        if let Some(Ok(Object::Error(signal))) = response.as_deref().map(parse) {
            return Err(self.server.retry.error(format_args!("the call failed with '{signal}")));
        }
        let is_full =
            self.queue.messages.len() >= self.limits.0 || self.queue.bytes >= self.limits.1;
        if is_full { self.flush() } else { Ok(()) }
    }

    /// q takes a connection's messages in order, so any answer to an empty one confirms those before.
    fn flush(&mut self) -> Result<()> {
        if !self.queue.messages.is_empty() {
            let empty = frame(Kind::Sync, |out| {
                encode::chars(out, "");
                Ok(())
            });
            self.post(empty?, Kind::Sync)?;
        }
        Ok(())
    }
}
