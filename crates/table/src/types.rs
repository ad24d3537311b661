//! Field types as Arrow types, and back.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema, TimeUnit};
use ticksnap::{Field, FieldType, Fixed, Number, Value};

use crate::Result;

/// The metadata key under which an Arrow field carries its exact type, such as `string[8]?`.
const TYPE_KEY: &str = "ticksnap.type";

/// The type of `TICK_TIME`, and of every `timestamp`.
pub fn timestamp_type() -> DataType {
    DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into()))
}

fn number_type(number: Number) -> DataType {
    use DataType::*;
    [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64][number as usize]
        .clone()
}

pub(crate) fn number_of(data_type: &DataType) -> Option<Number> {
    Number::ALL.into_iter().find(|&number| number_type(number) == *data_type)
}

/// The Arrow type in which reads give a field.
pub fn arrow_type(ty: FieldType) -> DataType {
    match ty {
        FieldType::Bool => DataType::Boolean,
        FieldType::Number(number) => number_type(number),
        FieldType::Timestamp => timestamp_type(),
        FieldType::Date => DataType::Date32,
        FieldType::Decimal(scale) => DataType::Decimal128(Fixed::MAX_DIGITS, scale as i8),
        FieldType::String(_) => DataType::Utf8,
        FieldType::Bytes(len) => DataType::FixedSizeBinary(len as i32),
        FieldType::Array(number, len) => {
            DataType::new_fixed_size_list(number_type(number), len as i32, true)
        }
    }
}

/// A field as Arrow describes it, with its exact type for [`declared_field`] to find.
pub fn arrow_field(field: &Field) -> ArrowField {
    let metadata = std::collections::HashMap::from([(TYPE_KEY.to_owned(), field.type_name())]);
    ArrowField::new(&field.name, arrow_type(field.ty), true).with_metadata(metadata)
}

/// The field that an Arrow field says it is, unless its type has been changed since.
pub fn declared_field(field: &ArrowField) -> Option<Field> {
    let declared = Field::parse(field.name(), field.metadata().get(TYPE_KEY)?).ok()?;
    let is_text = matches!(
        (declared.ty, infer_type(field.data_type(), 0)),
        (FieldType::String(_), Some(FieldType::String(_)))
    );
    (is_text || arrow_type(declared.ty).equals_datatype(field.data_type())).then_some(declared)
}

/// A string type with room to spare for text longer than the `longest` seen so far.
pub fn roomy_string(longest: usize) -> FieldType {
    let len = if longest <= 128 {
        (2 * longest).next_power_of_two().max(16)
    } else {
        longest + longest / 4
    };
    FieldType::String(len.try_into().unwrap_or(u32::MAX))
}

/// The type for a column whose longest text, run of bytes or list is known, if a field can hold it.
pub(crate) fn infer_type(data_type: &DataType, longest: usize) -> Option<FieldType> {
    use DataType::*;
    let len = longest.max(1).try_into().ok();
    Some(match data_type {
        Boolean => FieldType::Bool,
        Float16 => FieldType::Number(Number::F32),
        Timestamp(..) => FieldType::Timestamp,
        Date32 | Date64 => FieldType::Date,
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            FieldType::Decimal((*scale).max(0) as u8)
        }
        Null | Utf8 | LargeUtf8 | Utf8View => roomy_string(longest),
        FixedSizeBinary(len) => FieldType::Bytes(*len as u32),
        Binary | LargeBinary | BinaryView => FieldType::Bytes(len?),
        FixedSizeList(item, len) => FieldType::Array(number_of(item.data_type())?, *len as u32),
        List(item) | LargeList(item) => FieldType::Array(number_of(item.data_type())?, len?),
        Dictionary(_, values) => infer_type(values, longest)?,
        other => FieldType::Number(number_of(other)?),
    })
}

/// The type that is most likely to hold all of `values`. Storing them shows whether it does.
pub fn type_for(values: &[Value]) -> FieldType {
    let number = |values: &mut dyn Iterator<Item = &Value>| {
        values.fold(Number::I64, |number, value| match value {
            Value::Float(_) => Number::F64,
            &Value::Int(int) if number == Number::I64 && int > i64::MAX.into() => Number::U64,
            _ => number,
        })
    };
    let scale = values
        .iter()
        .filter_map(
            |value| if let Value::Decimal(fixed) = value { Some(fixed.scale) } else { None },
        )
        .max();
    let items = values
        .iter()
        .flat_map(|value| if let Value::Array(items) = value { &items[..] } else { &[] });
    match values.iter().find(|value| **value != Value::Null) {
        None | Some(Value::Null | Value::Str(_)) => {
            roomy_string(values.iter().filter_map(Value::as_str).map(str::len).max().unwrap_or(0))
        }
        Some(Value::Bool(_)) => FieldType::Bool,
        Some(Value::Int(_) | Value::Float(_) | Value::Decimal(_)) => {
            scale.map_or_else(|| FieldType::Number(number(&mut values.iter())), FieldType::Decimal)
        }
        Some(Value::Timestamp(_)) => FieldType::Timestamp,
        Some(Value::Date(_)) => FieldType::Date,
        Some(Value::Bytes(bytes)) => FieldType::Bytes(bytes.len().max(1) as u32),
        Some(Value::Array(first)) => {
            FieldType::Array(number(&mut items.into_iter()), first.len().max(1) as u32)
        }
    }
}

/// Turns each field of a struct column into a column of its own, named `outer.inner`.
pub(crate) fn flatten(batch: &RecordBatch) -> Result<RecordBatch> {
    fn add(
        field: ArrowField,
        column: ArrayRef,
        flat: &mut Vec<(ArrowField, ArrayRef)>,
    ) -> Result<()> {
        let Some(outer) = column.as_struct_opt() else {
            flat.push((field, column));
            return Ok(());
        };
        let (fields, columns) = outer.flatten();
        fields.iter().zip(columns).try_for_each(|(inner, column)| {
            add(
                inner.as_ref().clone().with_name(format!("{}.{}", field.name(), inner.name())),
                column,
                flat,
            )
        })
    }
    if !batch.columns().iter().any(|column| column.as_struct_opt().is_some()) {
        return Ok(batch.clone());
    }
    let mut flat = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        add(field.as_ref().clone(), column.clone(), &mut flat)?;
    }
    batch_of(flat, batch.num_rows())
}

/// A batch that may have no columns.
pub fn batch_of(
    columns: impl IntoIterator<Item = (ArrowField, ArrayRef)>,
    rows: usize,
) -> Result<RecordBatch> {
    let (fields, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(ArrowSchema::new(fields)), columns, &options)?)
}

/// Each field of a batch with its column.
pub(crate) fn columns_of(batch: &RecordBatch) -> impl Iterator<Item = (ArrowField, ArrayRef)> {
    batch
        .schema_ref()
        .fields()
        .iter()
        .map(|field| field.as_ref().clone())
        .zip(batch.columns().iter().cloned())
}

/// A name that comes twice, if any does.
pub(crate) fn repeated_name<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = std::collections::HashSet::new();
    names.into_iter().find(|name| !seen.insert(*name))
}

/// The names of a batch's columns.
pub(crate) fn names_of(batch: &RecordBatch) -> Vec<&str> {
    batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect()
}
