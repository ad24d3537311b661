//! The cells of any Arrow column as values, for the conversions that are not plain copies.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use ticksnap::{Fixed, Value};

use crate::{Error, Result};

pub(crate) const DAY: i64 = 86_400_000_000_000;

/// A column, in the widest Arrow type of its kind.
pub struct Values {
    column: ArrayRef,
    /// The items of a column of lists.
    items: Option<Box<Values>>,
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
        let items =
            column.as_list_opt::<i64>().map(|list| Self::new(name, list.values()).map(Box::new));
        Ok(Self { items: items.transpose()?, column })
    }

    /// The value in `row`.
    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        let column = &self.column;
        match column.data_type() {
            _ if column.is_null(row) => Value::Null,
            DataType::Boolean => column.as_boolean().value(row).into(),
            DataType::Int64 => column.as_primitive::<Int64Type>().value(row).into(),
            DataType::UInt64 => column.as_primitive::<UInt64Type>().value(row).into(),
            DataType::Float64 => column.as_primitive::<Float64Type>().value(row).into(),
            DataType::Timestamp(..) => {
                Value::Timestamp(column.as_primitive::<TimestampNanosecondType>().value(row))
            }
            DataType::Date32 => Value::Date(column.as_primitive::<Date32Type>().value(row)),
            &DataType::Decimal128(_, scale) => Fixed {
                units: column.as_primitive::<Decimal128Type>().value(row),
                scale: scale as u8,
            }
            .into(),
            DataType::LargeUtf8 => column.as_string::<i64>().value(row).into(),
            DataType::LargeBinary => column.as_binary::<i64>().value(row).into(),
            _ => self.items.as_ref().map_or(Value::Null, |items| {
                let offsets = column.as_list::<i64>().offsets();
                Value::Array(
                    (offsets[row]..offsets[row + 1])
                        .map(|item| items.get(item as usize).into_owned())
                        .collect(),
                )
            }),
        }
    }

    /// The value in `row` as a time, if it is one: a timestamp, a date, or a count since the epoch.
    #[inline]
    pub fn time(&self, row: usize) -> Option<i64> {
        match self.get(row) {
            Value::Timestamp(time) => Some(time),
            Value::Date(days) => i64::from(days).checked_mul(DAY),
            Value::Int(units) => epoch_nanoseconds(Fixed { units, scale: 0 }),
            _ => None,
        }
    }

    /// Every row's time, if the column is one of timestamps without a null.
    pub(crate) fn all_times(&self) -> Option<arrow_buffer::ScalarBuffer<i64>> {
        let times = self.column.as_primitive_opt::<TimestampNanosecondType>()?;
        (times.null_count() == 0).then(|| times.values().clone())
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

/// A count of seconds, milliseconds, microseconds or nanoseconds since the epoch, as nanoseconds.
/// At most one of those units puts it between 1990 and 2100; `None` means that none does.
pub fn epoch_nanoseconds(count: Fixed) -> Option<i64> {
    const PLAUSIBLE: std::ops::Range<i128> = 631_152_000_000_000_000..4_102_444_800_000_000_000;
    let mut readings = [0, 3, 6, 9].into_iter().filter_map(|digits| count.rescale(digits));
    readings.find(|reading| PLAUSIBLE.contains(&reading.units)).map(|reading| reading.units as i64)
}
