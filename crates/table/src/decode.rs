//! Ticks to Arrow.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, FixedSizeBinaryArray, FixedSizeListArray,
    PrimitiveArray, RecordBatch,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use ticksnap::{Cut, Field, FieldType, Number, RawTick, SYMBOL_NAME, Schema, TICK_TIME, Value};

use crate::types::{arrow_field, arrow_type, timestamp_type};
use crate::{Result, find_column};

/// Makes batches of `SYMBOL_NAME`, a schema's fields, and `TICK_TIME`.
#[derive(Clone, Debug)]
pub struct Decoder {
    schema: Schema,
    arrow: SchemaRef,
}

impl Decoder {
    /// A decoder of records of `schema`.
    pub fn new(schema: &Schema) -> Self {
        let symbol = ArrowField::new(SYMBOL_NAME, DataType::Utf8, true);
        let time = ArrowField::new(TICK_TIME, timestamp_type(), true);
        let fields: Vec<_> = [symbol]
            .into_iter()
            .chain(schema.fields().iter().map(arrow_field))
            .chain([time])
            .collect();
        Self { schema: schema.clone(), arrow: Arc::new(ArrowSchema::new(fields)) }
    }

    /// The ticks of a cut, in its order.
    pub fn cut(cut: &Cut) -> Result<RecordBatch> {
        Self::new(cut.schema()).batch(cut.raw())
    }

    /// The schema of its batches.
    pub fn arrow_schema(&self) -> &SchemaRef {
        &self.arrow
    }

    /// The schema of its records.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// A batch of ticks, each with its symbol.
    pub fn batch<'a>(
        &self,
        ticks: impl IntoIterator<Item = (&'a str, RawTick<'a>)>,
    ) -> Result<RecordBatch> {
        let (mut symbols, mut times, mut records) = (StringBuilder::new(), Vec::new(), Vec::new());
        ticks.into_iter().for_each(|(symbol, tick)| {
            symbols.append_value(symbol);
            times.push(tick.time);
            records.push(tick.record);
        });
        let times =
            PrimitiveArray::<TimestampNanosecondType>::from(times).with_data_type(timestamp_type());
        let mut columns: Vec<ArrayRef> = vec![Arc::new(symbols.finish())];
        for field in self.schema.fields() {
            columns.push(column(field, &records)?);
        }
        columns.push(Arc::new(times));
        Ok(RecordBatch::try_new(self.arrow.clone(), columns)?)
    }
}

/// A column of `field`'s type that holds `values`, each of which must fit exactly.
pub fn column_of<'a>(
    field: &Field,
    values: impl IntoIterator<Item = Value<'a>>,
) -> Result<ArrayRef> {
    let field = Field::new(&field.name, field.ty, true);
    let mut records = Vec::new();
    for value in values {
        let start = records.len();
        records.resize(start + field.size(), 0);
        field.set(&mut records[start..], &value)?;
    }
    column(&field, &records.chunks(field.size()).collect::<Vec<_>>())
}

/// The named columns of a batch, in the order given.
pub fn select(batch: &RecordBatch, names: &[String], option: &'static str) -> Result<RecordBatch> {
    let all: Vec<&str> =
        batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
    Ok(batch.project(
        &names.iter().map(|name| find_column(&all, name, option)).collect::<Result<Vec<_>>>()?,
    )?)
}

fn column(field: &Field, records: &[&[u8]]) -> Result<ArrayRef> {
    let flags = |at: usize| BooleanBuffer::collect_bool(records.len(), |row| records[row][at] != 0);
    let nulls = field
        .nullable
        .then(|| NullBuffer::new(flags(field.offset + field.ty.size())))
        .filter(|nulls| nulls.null_count() > 0);
    let cells = Cells { records, offset: field.offset, data_type: arrow_type(field.ty) };
    Ok(match field.ty {
        FieldType::Bool => Arc::new(BooleanArray::new(flags(field.offset), nulls)),
        FieldType::Number(number) => cells.numbers(number, 1, nulls),
        FieldType::Timestamp => cells.gather::<TimestampNanosecondType>(1, nulls),
        FieldType::Date => cells.gather::<Date32Type>(1, nulls),
        FieldType::Decimal(_) => cells.gather::<Decimal128Type>(1, nulls),
        FieldType::String(_) => {
            let mut texts = StringBuilder::with_capacity(records.len(), 0);
            for record in records {
                texts
                    .append_option(field.bytes(record).map(|bytes| field.text(bytes)).transpose()?);
            }
            Arc::new(texts.finish())
        }
        FieldType::Bytes(len) => {
            let bytes: Vec<&[u8]> =
                records.iter().map(|record| &record[field.offset..][..len as usize]).collect();
            Arc::new(FixedSizeBinaryArray::try_new(
                len as i32,
                Buffer::from_vec(bytes.concat()),
                nulls,
            )?)
        }
        FieldType::Array(number, len) => {
            let data_type = arrow_type(FieldType::Number(number));
            let item = Arc::new(ArrowField::new_list_field(data_type.clone(), true));
            let items = Cells { data_type, ..cells }.numbers(number, len as usize, None);
            Arc::new(FixedSizeListArray::try_new(item, len as i32, items, nulls)?)
        }
    })
}

struct Cells<'a> {
    records: &'a [&'a [u8]],
    offset: usize,
    data_type: DataType,
}

impl Cells<'_> {
    fn numbers(self, number: Number, each: usize, nulls: Option<NullBuffer>) -> ArrayRef {
        match number {
            Number::I8 => self.gather::<Int8Type>(each, nulls),
            Number::I16 => self.gather::<Int16Type>(each, nulls),
            Number::I32 => self.gather::<Int32Type>(each, nulls),
            Number::I64 => self.gather::<Int64Type>(each, nulls),
            Number::U8 => self.gather::<UInt8Type>(each, nulls),
            Number::U16 => self.gather::<UInt16Type>(each, nulls),
            Number::U32 => self.gather::<UInt32Type>(each, nulls),
            Number::U64 => self.gather::<UInt64Type>(each, nulls),
            Number::F32 => self.gather::<Float32Type>(each, nulls),
            Number::F64 => self.gather::<Float64Type>(each, nulls),
        }
    }

    /// `each` values from every record.
    fn gather<T: ArrowPrimitiveType<Native: bytemuck::Pod>>(
        self,
        each: usize,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        let size = size_of::<T::Native>();
        let read = |record: &[u8], index: usize| {
            bytemuck::pod_read_unaligned(&record[self.offset + index * size..][..size])
        };
        let values: Vec<T::Native> = match each {
            1 => self.records.iter().map(|record| read(record, 0)).collect(),
            _ => self
                .records
                .iter()
                .flat_map(|record| (0..each).map(|index| read(record, index)))
                .collect(),
        };
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(self.data_type))
    }
}
