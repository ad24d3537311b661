//! Values as text: times in RFC 3339 with nine digits, floats in their shortest exact form.

use std::borrow::Cow;
use std::io::Write;

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use jiff::fmt::temporal::DateTimePrinter;
use ticksnap::Value;
use ticksnap_table::Values;

use crate::Result;

/// `text` with each character that could command a terminal, or reorder its line, as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_unprintable) {
        return text.into();
    }
    text.chars()
        .map(|character| {
            if is_unprintable(character) {
                character.escape_default().to_string()
            } else {
                character.into()
            }
        })
        .collect()
}

pub(super) fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A column that can be written as text.
pub struct TextColumn {
    values: Values,
    /// Whether its floats were `f32`, whose shortest form is shorter than that of the same `f64`.
    narrow: bool,
    is_numeric: bool,
}

impl TextColumn {
    /// A type that no field could hold is written as Arrow shows it.
    pub fn new(column: &ArrayRef) -> Result<Self> {
        let item = match column.data_type() {
            DataType::FixedSizeList(item, _) | DataType::List(item) | DataType::LargeList(item) => {
                item.data_type()
            }
            other => other,
        };
        let values = Values::new("", column)
            .or_else(|_| Values::new("", &arrow_cast::cast(column, &DataType::Utf8)?))?;
        Ok(Self {
            values,
            narrow: *item == DataType::Float32,
            is_numeric: column.data_type().is_numeric(),
        })
    }

    /// Each column of a batch.
    pub fn all(batch: &RecordBatch) -> Result<Vec<Self>> {
        batch.columns().iter().map(Self::new).collect()
    }

    /// Whether it holds numbers, which a table aligns to the right.
    pub fn is_numeric(&self) -> bool {
        self.is_numeric
    }

    /// The value in `row`.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        self.values.get(row)
    }

    /// The cell in `row`, fit for a terminal.
    pub fn display(&self, row: usize) -> String {
        let mut text = Vec::new();
        self.write(&self.get(row), &mut text);
        printable(&String::from_utf8_lossy(&text)).into_owned()
    }

    /// Adds one of its values to `text`, with no quotes and no escapes. A null adds nothing.
    #[inline]
    pub(super) fn write(&self, value: &Value, text: &mut Vec<u8>) {
        static TIMES: DateTimePrinter = DateTimePrinter::new().precision(Some(9));
        // Writing to a vector cannot fail.
        match *value {
            Value::Null => {}
            Value::Bool(value) => text.extend_from_slice(if value { b"true" } else { b"false" }),
            Value::Int(int) => {
                text.extend((int < 0).then_some(b'-'));
                text.extend_from_slice(
                    itoa::Buffer::new().format(int.unsigned_abs() as u64).as_bytes(),
                );
            }
            Value::Float(float) if self.narrow => {
                text.extend_from_slice(zmij::Buffer::new().format(float as f32).as_bytes())
            }
            Value::Float(float) => {
                text.extend_from_slice(zmij::Buffer::new().format(float).as_bytes())
            }
            Value::Timestamp(time) => {
                _ = jiff::Timestamp::from_nanosecond(time.into())
                    .and_then(|time| TIMES.print_timestamp(&time, &mut *text))
            }
            Value::Date(days) => match jiff::Timestamp::from_second(i64::from(days) * 86_400) {
                Ok(midnight) => {
                    _ = TIMES
                        .print_date(&jiff::tz::Offset::UTC.to_datetime(midnight).date(), &mut *text)
                }
                Err(_) => _ = write!(text, "{days} days"),
            },
            Value::Decimal(fixed) => _ = write!(text, "{fixed}"),
            Value::Str(ref string) => text.extend_from_slice(string.as_bytes()),
            Value::Bytes(ref bytes) => {
                text.extend_from_slice(b"0x");
                bytes.iter().for_each(|byte| _ = write!(text, "{byte:02x}"));
            }
            Value::Array(ref items) => write_list(items, text, |item, text| self.write(item, text)),
        }
    }
}

pub(super) fn write_list(
    items: &[Value],
    text: &mut Vec<u8>,
    write: impl Fn(&Value, &mut Vec<u8>),
) {
    text.push(b'[');
    for (index, item) in items.iter().enumerate() {
        text.extend((index > 0).then_some(b','));
        write(item, text);
    }
    text.push(b']');
}
