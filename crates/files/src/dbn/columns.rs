//! Records of one kind, one after another, as Arrow columns.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use dbn::{FIXED_PRICE_SCALE, UNDEF_PRICE};
use ticksnap::{FieldType, Fixed};
use ticksnap_table::{arrow_type, timestamp_type};

use super::layout::{Column, Kind};

pub(super) fn column(column: &Column, records: &[u8], size: usize) -> Result<ArrayRef, String> {
    let cells = || records.chunks_exact(size).map(|record| &record[column.offset..][..column.size]);
    let is_optional = matches!(column.kind, Kind::OptionalSigned | Kind::OptionalUnsigned);
    macro_rules! integers {
        ($arrow:ty, $native:ty) => {{
            let read = |cell: &[u8]| <$native>::from_le_bytes(cell.try_into().unwrap_or_default());
            array::<$arrow>(cells().map(read).collect(), |value| {
                is_optional && value == <$native>::MAX
            })
        }};
    }
    let is_signed = matches!(column.kind, Kind::Signed | Kind::OptionalSigned);
    Ok(match (column.kind, is_signed, column.size) {
        (Kind::Text, ..) => {
            let mut texts = StringBuilder::with_capacity(cells().len(), cells().len());
            for cell in cells() {
                let text = &cell[..cell.iter().position(|&byte| byte == 0).unwrap_or(cell.len())];
                let text =
                    str::from_utf8(text).map_err(|_| format!("a {} is not text", column.name))?;
                texts.append_option(Some(text).filter(|text| !text.is_empty()));
            }
            Arc::new(texts.finish())
        }
        (Kind::Time, ..) => {
            let times = integers!(TimestampNanosecondType, i64).into_parts().1;
            // The highest `u64` is the marker, and zero is what an unset field has.
            let times = array::<TimestampNanosecondType>(times.into(), |time| time <= 0);
            Arc::new(times.with_data_type(timestamp_type()))
        }
        (Kind::Price, ..) => {
            prices(array(integers!(Int64Type, i64).into_parts().1.into(), |it| it == UNDEF_PRICE))
        }
        (_, true, 1) => Arc::new(integers!(Int8Type, i8)),
        (_, true, 2) => Arc::new(integers!(Int16Type, i16)),
        (_, true, 4) => Arc::new(integers!(Int32Type, i32)),
        (_, true, _) => Arc::new(integers!(Int64Type, i64)),
        (_, false, 1) => Arc::new(integers!(UInt8Type, u8)),
        (_, false, 2) => Arc::new(integers!(UInt16Type, u16)),
        (_, false, 4) => Arc::new(integers!(UInt32Type, u32)),
        (_, false, _) => Arc::new(integers!(UInt64Type, u64)),
    })
}

fn array<T: ArrowPrimitiveType>(
    values: Vec<T::Native>,
    is_null: impl Fn(T::Native) -> bool,
) -> PrimitiveArray<T> {
    let nulls = values.iter().any(|&value| is_null(value)).then(|| {
        NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |row| !is_null(values[row])))
    });
    PrimitiveArray::new(values.into(), nulls)
}

/// Floats, unless one of them would lose a digit.
fn prices(billionths: PrimitiveArray<Int64Type>) -> ArrayRef {
    let exact = |units: i64| match units.unsigned_abs() < 10u64.pow(15) {
        // Both terms are exact in a float, so their quotient is correctly rounded.
        true => Ok(units as f64 / FIXED_PRICE_SCALE as f64),
        false => Fixed { units: units.into(), scale: 9 }.to_f64().ok_or(()),
    };
    match billionths.try_unary::<_, Float64Type, _>(exact) {
        Ok(floats) => Arc::new(floats),
        Err(()) => {
            let decimals = billionths.unary::<_, Decimal128Type>(i128::from);
            Arc::new(decimals.with_data_type(arrow_type(FieldType::Decimal(9))))
        }
    }
}
