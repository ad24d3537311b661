//! Arrow to records.

use arrow_array::{Array, ArrayRef};
use ticksnap::{Field, FieldType, Value};

use crate::types::arrow_type;
use crate::{Misfit, Result, Symbols, Values};

/// Whether every cell of `column` is sure to fit `field`, by a test much quicker than storing them.
pub(crate) fn surely_fits(field: &Field, column: &ArrayRef) -> bool {
    let nulls_fit = field.nullable || column.logical_null_count() == 0;
    nulls_fit
        && match (field.ty, Symbols::of_text(column)) {
            (FieldType::String(len), Some(texts)) => {
                texts.longest() <= len as usize && !texts.has_nul_character()
            }
            (FieldType::Array(..), _) => false,
            (ty, _) => arrow_type(ty) == *column.data_type(),
        }
}

/// Stores `column` in `field` of consecutive `records`, which are zeros so far. A null is left so.
/// Each cell that does not fit is added to `misfits`.
pub(crate) fn encode(
    field: &Field,
    column: &ArrayRef,
    records: &mut [u8],
    size: usize,
    misfits: &mut Vec<Misfit>,
) -> Result<()> {
    let same_type =
        arrow_type(field.ty) == *column.data_type() && column.data_type().is_primitive();
    match field.ty.size() {
        1 if same_type => copy::<1>(field, column, records, size),
        2 if same_type => copy::<2>(field, column, records, size),
        4 if same_type => copy::<4>(field, column, records, size),
        8 if same_type => copy::<8>(field, column, records, size),
        _ => match Symbols::of_text(column) {
            Some(texts) => convert(field, |row| texts.get(row).into(), records, size, misfits),
            None => {
                let values = Values::new(&field.name, column)?;
                convert(field, |row| values.get(row), records, size, misfits);
            }
        },
    }
    Ok(())
}

fn copy<const SIZE: usize>(field: &Field, column: &ArrayRef, records: &mut [u8], size: usize) {
    let (data, nulls) = (column.to_data(), column.nulls());
    let values = data.buffers()[0][data.offset() * SIZE..].as_chunks::<SIZE>().0;
    for (row, (record, value)) in records.chunks_exact_mut(size).zip(values).enumerate() {
        if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
            record[field.offset..][..SIZE].copy_from_slice(value);
            if field.nullable {
                record[field.offset + SIZE] = 1;
            }
        }
    }
}

fn convert<'a>(
    field: &Field,
    value: impl Fn(usize) -> Value<'a>,
    records: &mut [u8],
    size: usize,
    misfits: &mut Vec<Misfit>,
) {
    for (row, record) in records.chunks_exact_mut(size).enumerate() {
        match value(row) {
            Value::Null => {}
            value => {
                if let Err(ticksnap::Error::DoesNotFit { reason, .. }) = field.set(record, &value) {
                    misfits.push(Misfit::of_type(row, &field.name, reason));
                }
            }
        }
    }
}
