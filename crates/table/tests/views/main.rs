//! The reference behaviour of OneTick's join, Deephaven's views and KX's variable writer.

mod join;
mod ring;
mod save;
mod trigger;
mod variable;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray};
use tempfile::TempDir;
use ticksnap::{Database, Reader, Row, Schema, Writer, WriterBuilder};

/// 2003-12-01T00:00:00Z.
const START: i64 = 1_070_236_800_000_000_000;

fn integers(values: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

fn texts(values: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

fn milliseconds(values: &[i64]) -> ArrayRef {
    Arc::new(TimestampNanosecondArray::from_iter_values(
        values.iter().map(|value| START + value * 1_000_000),
    ))
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn names(batch: &RecordBatch) -> String {
    batch
        .schema_ref()
        .fields()
        .iter()
        .map(|field| field.name().as_str())
        .collect::<Vec<_>>()
        .join(",")
}

/// The named columns as `a,b a,b`, with times in milliseconds from the start.
fn rows(batch: &RecordBatch, columns: &str) -> String {
    let cell = |name, row| {
        let column = batch.column_by_name(name).unwrap();
        match column.as_primitive_opt::<TimestampNanosecondType>() {
            Some(times) if column.is_valid(row) => {
                ((times.value(row) - START) / 1_000_000).to_string()
            }
            Some(_) => String::new(),
            None => arrow_cast::display::array_value_to_string(column, row).unwrap(),
        }
    };
    let row = |row| columns.split(',').map(|name| cell(name, row)).collect::<Vec<_>>().join(",");
    (0..batch.num_rows()).map(row).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_fails<T>(result: ticksnap_table::Result<T>, part: &str) {
    let message = result.err().expect("it should have failed").to_string();
    assert!(message.contains(part), "{message}");
}

fn scratch() -> (TempDir, Database) {
    let folder = TempDir::new().unwrap();
    let database = Database::new("TEST", folder.path()).without_checkpoints();
    (folder, database)
}

/// A snapshot of integer fields, whose ticks are a millisecond apart.
struct Source {
    writer: Writer,
    reader: Reader,
    ticks: i64,
    _folder: TempDir,
}

impl Source {
    fn new(fields: &[&str], options: impl FnOnce(WriterBuilder) -> WriterBuilder) -> Self {
        let (_folder, database) = scratch();
        let schema = Schema::parse(fields.iter().map(|&name| (name, "i64"))).unwrap();
        let writer = options(Writer::builder(&database, "source").schema(schema).journal_ticks(16))
            .open()
            .unwrap();
        Self { writer, reader: Reader::open(&database, "source").unwrap(), ticks: 0, _folder }
    }

    fn write(&mut self, symbol: &str, values: &[i64]) -> &mut Self {
        let row = Row::new(self.writer.schema(), values.iter().map(|&value| value.into())).unwrap();
        self.writer.write(symbol, START + self.ticks * 1_000_000, &row).unwrap();
        self.ticks += 1;
        self
    }
}
