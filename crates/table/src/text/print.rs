//! Values as text: times in RFC 3339 with nine digits, floats in their shortest exact form.

use std::borrow::Cow;
use std::io::Write;

use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::DataType;
use jiff::fmt::temporal::DateTimePrinter;
use ticksnap::Value;

use super::moment::EPOCH;
use crate::values::Values;
use crate::{Error, Result};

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

/// Whether a character could command a terminal, or reorder its line.
pub fn is_unprintable(character: char) -> bool {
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

    /// Its first `rows` as strings.
    pub(crate) fn to_strings(&self, rows: usize) -> Result<StringArray> {
        let (mut text, mut ends) = (Vec::new(), vec![0]);
        let mut nulls = NullBufferBuilder::new(rows);
        for row in 0..rows {
            let value = self.get(row);
            nulls.append(!matches!(value, Value::Null));
            self.write(&value, &mut text);
            let end = text.len().try_into();
            ends.push(end.map_err(|_| Error::invalid("column", "it has over 2 GiB of text"))?);
        }
        Ok(StringArray::try_new(OffsetBuffer::new(ends.into()), text.into(), nulls.finish())?)
    }

    /// Adds one of its values to `text`, with no quotes and no escapes. A null adds nothing.
    #[inline]
    pub fn write(&self, value: &Value, text: &mut Vec<u8>) {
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
            Value::Date(days) => {
                match EPOCH.checked_add(jiff::SignedDuration::from_hours(i64::from(days) * 24)) {
                    Ok(date) => _ = TIMES.print_date(&date, &mut *text),
                    Err(_) => _ = write!(text, "{days} days"),
                }
            }
            Value::Decimal(fixed) => _ = write!(text, "{fixed}"),
            Value::Str(ref string) => text.extend_from_slice(string.as_bytes()),
            Value::Bytes(ref bytes) => {
                text.extend_from_slice(b"0x");
                bytes.iter().for_each(|byte| _ = write!(text, "{byte:02x}"));
            }
            Value::Array(ref items) => write_list(items, text, |item, text| match item {
                Value::Null => text.extend_from_slice(b"null"),
                Value::Str(string) => _ = serde_json::to_writer(text, string),
                _ => self.write(item, text),
            }),
        }
    }
}

/// Adds `items` in square brackets, with commas between them.
pub fn write_list(items: &[Value], text: &mut Vec<u8>, write: impl Fn(&Value, &mut Vec<u8>)) {
    text.push(b'[');
    for (index, item) in items.iter().enumerate() {
        text.extend((index > 0).then_some(b','));
        write(item, text);
    }
    text.push(b']');
}
