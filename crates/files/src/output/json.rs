//! Rows as JSON objects.

use std::io::Write;

use arrow_array::RecordBatch;
use ticksnap::Value;
use ticksnap_table::{Result, TextColumn, is_unprintable, write_list};

/// The rows of a batch, ready to be written as JSON. What JSON has no number for is a string:
/// `"NaN"`, `"inf"` and `"-inf"`.
pub struct JsonRows {
    /// Each column, with what comes before its value.
    columns: Vec<(Vec<u8>, TextColumn)>,
    rows: usize,
}

impl JsonRows {
    /// Fails if a column cannot be written as text.
    pub fn new(batch: &RecordBatch) -> Result<Self> {
        let keys = batch.schema_ref().fields().iter().enumerate().map(|(index, field)| {
            let mut key = Vec::from_iter((index > 0).then_some(b','));
            write_string(field.name(), &mut key);
            key.push(b':');
            key
        });
        Ok(Self { columns: keys.zip(TextColumn::all(batch)?).collect(), rows: batch.num_rows() })
    }

    /// Adds the object for `row` to `out`.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (key, column) in &self.columns {
            out.extend_from_slice(key);
            write_value(column, &column.get(row), out);
        }
        out.push(b'}');
    }

    pub(super) fn write_lines(&self, out: &mut Vec<u8>) {
        for row in 0..self.rows {
            self.write(row, out);
            out.push(b'\n');
        }
    }
}

fn write_value(column: &TextColumn, value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Str(text) => write_string(text, out),
        Value::Array(items) => write_list(items, out, |item, out| write_value(column, item, out)),
        Value::Bool(_) | Value::Int(_) | Value::Decimal(_) => column.write(value, out),
        Value::Float(float) if float.is_finite() => column.write(value, out),
        Value::Float(_) | Value::Timestamp(_) | Value::Date(_) | Value::Bytes(_) => {
            out.push(b'"');
            column.write(value, out);
            out.push(b'"');
        }
    }
}

/// Escapes more than JSON demands, so that the result is safe on a terminal too.
fn write_string(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    let mut rest = text;
    while let Some((at, character)) = rest
        .char_indices()
        .find(|&(_, character)| matches!(character, '"' | '\\') || is_unprintable(character))
    {
        out.extend_from_slice(&rest.as_bytes()[..at]);
        let _ = match character {
            '"' | '\\' | '\n' | '\r' | '\t' => write!(out, "{}", character.escape_default()),
            _ => write!(out, "\\u{:04x}", u32::from(character)),
        };
        rest = &rest[at + character.len_utf8()..];
    }
    out.extend_from_slice(rest.as_bytes());
    out.push(b'"');
}
