//! Changes as the messages that Kafka and NATS carry: a value, which anyone can use, and two headers,
//! from which a mirror learns the rest. Each message stands alone, since any of them may expire.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ticksnap::{
    Field, FieldType, RawTick, Reader, Record, Row, SYMBOL_NAME, Schema, TICK_TIME, Value,
};
use ticksnap_files::JsonRows;
use ticksnap_table::{Decoder, Spelling, parse_value};

use crate::publisher::{Change, has_gap};
use crate::retry::Failure;
use crate::{Endpoint, Result};

/// `tick NUMBER`, `clear NUMBER ROW` or `status 0`.
pub(crate) const CHANGE_HEADER: &str = "ticksnap-change";
/// An [`Origin`], as JSON.
pub(crate) const ORIGIN_HEADER: &str = "ticksnap-origin";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encoding {
    Json,
    /// The time, the record as it is stored, and the symbol.
    Binary,
}

/// The snapshot that a message comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub table: String,
    pub incarnation: u64,
    /// Orders incarnations whose messages are in different partitions.
    pub created: i64,
    /// Whether its prices may be out of date, and when that was looked at.
    pub gap: (bool, i64),
    pub encoding: Encoding,
    pub num_ticks: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub group_by: Vec<String>,
    size: usize,
    /// The name, type and offset of each.
    fields: Vec<(String, String, usize)>,
}

impl Origin {
    pub fn schema(&self) -> ticksnap::Result<Schema> {
        let field = |(name, ty, offset): &(String, String, usize)| {
            Ok(Field { offset: *offset, ..Field::parse(name, ty)? })
        };
        Schema::with_offsets(
            self.fields.iter().map(field).collect::<ticksnap::Result<_>>()?,
            self.size,
        )
    }
}

/// A message on its way out.
pub(crate) struct Outgoing<'a> {
    #[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only Kafka has keys"))]
    pub symbol: &'a str,
    /// Only a tick has one, so that other consumers cannot take anything else for a price.
    pub value: Option<&'a [u8]>,
    pub change: &'a str,
    pub origin: &'a Arc<str>,
    /// The incarnation, the series and the number, which no other change shares.
    pub id: (u64, u32, u64),
}

/// A message that has arrived.
pub(crate) struct Incoming<'a> {
    pub partition: i64,
    pub offset: u64,
    pub value: &'a [u8],
    /// The change and the origin, unless something other than ticksnap sent it.
    pub headers: Option<(&'a [u8], &'a [u8])>,
}

pub(crate) struct Encoder {
    pub table: String,
    encoding: Encoding,
    incarnation: u64,
    gap: (bool, i64),
    origin: Arc<str>,
    decoder: Decoder,
}

impl Encoder {
    pub fn new(endpoint: &mut Endpoint, source: &Reader) -> Result<Self> {
        let mut encoder = Self {
            table: endpoint.take("table").unwrap_or_else(|| source.place().name().into()),
            encoding: endpoint.take_choice(
                "encoding",
                &[("json", Encoding::Json), ("binary", Encoding::Binary)],
            )?,
            incarnation: 0,
            gap: (false, 0),
            origin: Arc::default(),
            decoder: Decoder::new(source.schema()),
        };
        encoder.describe(source);
        Ok(encoder)
    }

    fn describe(&mut self, source: &Reader) {
        let spec = source.spec();
        let field = |field: &Field| (field.name.clone(), field.type_name(), field.offset);
        let origin = Origin {
            table: self.table.clone(),
            incarnation: source.incarnation(),
            created: source.created(),
            gap: (has_gap(source), ticksnap::now()),
            encoding: self.encoding,
            num_ticks: spec.num_ticks,
            group_by: spec.group_by.clone(),
            size: spec.schema.size(),
            fields: spec.schema.fields().iter().map(field).collect(),
        };
        self.origin =
            serde_json::to_string(&origin).expect("it has only strings and integers").into();
        (self.incarnation, self.gap) = (origin.incarnation, origin.gap);
        self.decoder = Decoder::new(&spec.schema);
    }

    pub fn encode(
        &mut self,
        source: &Reader,
        change: Change,
        mut send: impl FnMut(Outgoing) -> Result<()>,
    ) -> Result<()> {
        if source.incarnation() != self.incarnation || has_gap(source) != self.gap.0 {
            self.describe(source);
        }
        let mut send = |symbol: &str, series, number, change: &str, value: Option<&[u8]>| {
            send(Outgoing {
                symbol,
                value,
                change,
                origin: &self.origin,
                id: (self.incarnation, series, number),
            })
        };
        let (mut header, mut value) = (String::new(), Vec::new());
        match change {
            Change::Ticks(run) => {
                let json = match self.encoding {
                    Encoding::Json => Some(JsonRows::new(&self.decoder.batch(run.ticks())?)?),
                    Encoding::Binary => None,
                };
                for (row, ((symbol, tick), &series)) in run.ticks().zip(run.series()).enumerate() {
                    header.clear();
                    value.clear();
                    header.extend(["tick ", itoa::Buffer::new().format(tick.number)]);
                    match &json {
                        Some(json) => json.write(row, &mut value),
                        None => [&tick.time.to_le_bytes(), tick.record, symbol.as_bytes()]
                            .iter()
                            .for_each(|part| value.extend_from_slice(part)),
                    }
                    send(symbol, series, tick.number, &header, Some(&value))?;
                }
                Ok(())
            }
            Change::Cleared { symbol, series, mark } => {
                JsonRows::new(&self.decoder.batch([(symbol, RawTick { time: 0, ..mark })])?)?
                    .write(0, &mut value);
                let header = format!("clear {} {}", mark.number, String::from_utf8_lossy(&value));
                send(symbol, series, mark.number, &header, None)
            }
            Change::Empty => send("", 0, 0, "status 0", None),
            Change::Feed => send("", u32::MAX, self.gap.1 as u64, "status 0", None),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Tick,
    Clear,
    /// The origin is all that it has to say.
    Status,
}

/// What a message says. The record is the caller's.
pub(crate) struct Decoded {
    pub kind: Kind,
    pub number: u64,
    pub symbol: String,
    pub time: i64,
}

pub(crate) fn decode(
    change: &[u8],
    value: &[u8],
    encoding: Encoding,
    schema: &Schema,
    row: &mut Row,
) -> Result<Decoded, Failure> {
    let mut words = str::from_utf8(change)?.splitn(3, ' ');
    let (kind, number) = (words.next(), words.next().unwrap_or_default().parse()?);
    let record = row.as_bytes_mut();
    let (kind, (symbol, time)) = match (kind, encoding) {
        (Some("tick"), Encoding::Json) => (Kind::Tick, from_json(value, schema, record)?),
        (Some("tick"), Encoding::Binary) => (Kind::Tick, from_binary(value, schema, record)?),
        (Some("clear"), _) => {
            (Kind::Clear, from_json(words.next().unwrap_or_default().as_bytes(), schema, record)?)
        }
        (Some("status"), _) => (Kind::Status, Default::default()),
        _ => return Err(format!("its {CHANGE_HEADER} header is of an unknown kind").into()),
    };
    Ok(Decoded { kind, number, symbol, time })
}

fn from_binary(value: &[u8], schema: &Schema, record: &mut [u8]) -> Result<(String, i64), Failure> {
    const SHORT: &str = "it is too short for its schema";
    let (time, rest) = value.split_first_chunk().ok_or(SHORT)?;
    let (bytes, symbol) = rest.split_at_checked(record.len()).ok_or(SHORT)?;
    schema.fields().iter().try_for_each(|field| field.get(bytes).map(drop))?;
    record.copy_from_slice(bytes);
    Ok((str::from_utf8(symbol)?.into(), i64::from_le_bytes(*time)))
}

fn from_json(value: &[u8], schema: &Schema, record: &mut [u8]) -> Result<(String, i64), Failure> {
    let object: HashMap<String, &RawValue> = serde_json::from_slice(value)?;
    let options = Spelling::default();
    let member = |name: &str, ty| -> Result<Value, Failure> {
        Ok(match object.get(name).ok_or_else(|| format!("it has no {name:?}"))?.get() {
            "null" => Value::Null,
            text if text.starts_with('"') => {
                parse_value(&serde_json::from_str::<String>(text)?, Some(ty), &options)?
            }
            text => parse_value(text, Some(ty), &options)?,
        })
    };
    record.fill(0);
    for field in schema.fields() {
        field.set(record, &member(&field.name, field.ty)?)?;
    }
    match (member(SYMBOL_NAME, FieldType::String(0))?, member(TICK_TIME, FieldType::Timestamp)?) {
        (Value::Str(symbol), Value::Timestamp(time)) => Ok((symbol.into(), time)),
        _ => Err("its symbol or its time is null".into()),
    }
}
