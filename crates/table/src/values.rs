//! The cells of any Arrow column as values, for the conversions that are not plain copies.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, LargeBinaryArray, LargeStringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use ticksnap::{Fixed, Value};

use crate::{Error, Result};

/// A column, in the widest Arrow type of its kind.
pub struct Values {
    cells: Cells,
    nulls: Option<NullBuffer>,
}

enum Cells {
    Null,
    Bool(BooleanBuffer),
    Int(ScalarBuffer<i64>),
    UInt(ScalarBuffer<u64>),
    Float(ScalarBuffer<f64>),
    Timestamp(ScalarBuffer<i64>),
    Date(ScalarBuffer<i32>),
    Decimal(ScalarBuffer<i128>, u8),
    Text(LargeStringArray),
    Bytes(LargeBinaryArray),
    List(OffsetBuffer<i64>, Box<Values>),
}

fn numbers<T: ArrowPrimitiveType>(column: &ArrayRef) -> ScalarBuffer<T::Native> {
    column.as_primitive::<T>().values().clone()
}

impl Values {
    /// Fails if no field could hold the column's type, or if a time is out of range.
    pub fn new(name: &str, column: &ArrayRef) -> Result<Self> {
        let refuse = |reason: String| {
            Error::invalid("column", format!("{name:?} is {}: {reason}", column.data_type()))
        };
        let widest =
            widest(column.data_type()).ok_or_else(|| refuse("no field can hold that".into()))?;
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let column = match column.data_type() {
            // Only the label of the zone differs, and a cast would want a database of zones.
            DataType::Timestamp(unit, _) => {
                let counts = arrow_cast::cast(column, &DataType::Int64)?;
                cast_with_options(
                    &arrow_cast::cast(&counts, &DataType::Timestamp(*unit, None))?,
                    &widest,
                    &strict,
                )
                .map_err(|_| refuse("a time lies outside the years 1678 to 2261".into()))?
            }
            _ => cast_with_options(column, &widest, &strict)
                .map_err(|error| refuse(error.to_string()))?,
        };
        let cells = match widest {
            DataType::Boolean => Cells::Bool(column.as_boolean().values().clone()),
            DataType::Int64 => Cells::Int(numbers::<Int64Type>(&column)),
            DataType::UInt64 => Cells::UInt(numbers::<UInt64Type>(&column)),
            DataType::Float64 => Cells::Float(numbers::<Float64Type>(&column)),
            DataType::Timestamp(..) => {
                Cells::Timestamp(numbers::<TimestampNanosecondType>(&column))
            }
            DataType::Date32 => Cells::Date(numbers::<Date32Type>(&column)),
            DataType::Decimal128(_, scale) => {
                Cells::Decimal(numbers::<Decimal128Type>(&column), scale as u8)
            }
            DataType::LargeUtf8 => Cells::Text(column.as_string().clone()),
            DataType::LargeBinary => Cells::Bytes(column.as_binary().clone()),
            DataType::LargeList(_) => {
                let list = column.as_list();
                Cells::List(list.offsets().clone(), Self::new(name, list.values())?.into())
            }
            _ => Cells::Null,
        };
        Ok(Self { cells, nulls: column.nulls().filter(|nulls| nulls.null_count() > 0).cloned() })
    }

    /// The value in `row`.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        match &self.cells {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Value::Null,
            Cells::Null => Value::Null,
            Cells::Bool(cells) => cells.value(row).into(),
            Cells::Int(cells) => cells[row].into(),
            Cells::UInt(cells) => cells[row].into(),
            Cells::Float(cells) => cells[row].into(),
            Cells::Timestamp(cells) => Value::Timestamp(cells[row]),
            Cells::Date(cells) => Value::Date(cells[row]),
            Cells::Decimal(cells, scale) => Fixed { units: cells[row], scale: *scale }.into(),
            Cells::Text(cells) => cells.value(row).into(),
            Cells::Bytes(cells) => cells.value(row).into(),
            Cells::List(offsets, items) => items.list(offsets[row]..offsets[row + 1]),
        }
    }

    fn list(&self, rows: Range<i64>) -> Value<'static> {
        Value::Array(rows.map(|row| self.get(row as usize).into_owned()).collect())
    }
}

fn widest(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match data_type {
        Null | Boolean | UInt64 => data_type.clone(),
        integer if integer.is_integer() => Int64,
        float if float.is_floating() => Float64,
        Timestamp(..) => Timestamp(TimeUnit::Nanosecond, None),
        Date32 | Date64 => Date32,
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Decimal128(38, (*scale).max(0))
        }
        Utf8 | LargeUtf8 | Utf8View => LargeUtf8,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => LargeBinary,
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            DataType::new_large_list(item.data_type().clone(), true)
        }
        Dictionary(_, values) => widest(values)?,
        _ => return None,
    })
}
