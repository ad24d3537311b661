//! Fields as q objects. What kdb+ cannot hold exactly is an error.

use ticksnap::{Field, FieldType, Number, Value};

use super::{DAY, EPOCH_DAYS, ty};

type Result<T> = std::result::Result<T, &'static str>;

pub(super) fn list(out: &mut Vec<u8>, ty: i8, count: usize) {
    out.extend([ty as u8, 0]);
    out.extend((count as u32).to_le_bytes());
}

pub(super) fn symbol_item(out: &mut Vec<u8>, text: &str) {
    out.extend(text.bytes().chain([0]));
}

pub(super) fn symbol(out: &mut Vec<u8>, text: &str) {
    out.push(-ty::SYMBOL as u8);
    symbol_item(out, text);
}

pub(super) fn chars(out: &mut Vec<u8>, text: &str) {
    list(out, ty::CHAR, text.len());
    out.extend_from_slice(text.as_bytes());
}

/// What comes before the columns of a table.
pub(super) fn table_head<'a>(out: &mut Vec<u8>, names: impl ExactSizeIterator<Item = &'a str>) {
    out.extend([ty::TABLE as u8, 0, ty::DICTIONARY as u8]);
    list(out, ty::SYMBOL, names.len());
    names.for_each(|name| symbol_item(out, name));
}

/// The type that holds every value of a field, and its null.
pub(super) fn type_of(field: &Field) -> i8 {
    match field.ty {
        // Neither a boolean nor a byte has a null.
        FieldType::Bool | FieldType::Number(Number::U8) if field.nullable => ty::SHORT,
        FieldType::Bool => ty::BOOLEAN,
        FieldType::Bytes(_) => ty::BYTE,
        FieldType::Number(number) | FieldType::Array(number, _) => match number {
            Number::U8 => ty::BYTE,
            Number::I8 | Number::I16 => ty::SHORT,
            Number::U16 | Number::I32 => ty::INT,
            Number::U32 | Number::I64 | Number::U64 => ty::LONG,
            Number::F32 => ty::REAL,
            Number::F64 => ty::FLOAT,
        },
        FieldType::Decimal(_) => ty::FLOAT,
        FieldType::Timestamp => ty::TIMESTAMP,
        FieldType::Date => ty::DATE,
        FieldType::String(_) => ty::SYMBOL,
    }
}

/// One row of a column whose rows are lists. A null is an empty list.
pub(super) fn nested(out: &mut Vec<u8>, ty: i8, value: &Value) -> Result<()> {
    match value {
        Value::Str(text) => chars(out, text),
        Value::Bytes(bytes) => {
            list(out, ty, bytes.len());
            out.extend_from_slice(bytes);
        }
        Value::Array(items) => {
            list(out, ty, items.len());
            items.iter().try_for_each(|value| item(out, ty, value))?;
        }
        _ => list(out, ty, 0),
    }
    Ok(())
}

/// One item of a list of `ty`.
pub(super) fn item(out: &mut Vec<u8>, ty: i8, value: &Value) -> Result<()> {
    match (ty, value) {
        (ty::SYMBOL, Value::Str(text)) if text.contains('\0') => {
            return Err("a symbol cannot hold a NUL");
        }
        (ty::SYMBOL, Value::Str(text)) => symbol_item(out, text),
        (ty::SYMBOL, _) => symbol_item(out, ""),
        (ty::REAL, _) => out.extend((float(value)? as f32).to_le_bytes()),
        (ty::FLOAT, _) => out.extend(float(value)?.to_le_bytes()),
        _ => {
            let (integer, width) = (integer(ty, value), ty::width(ty).unwrap_or(8));
            // The least integer of each width is its null.
            let null = -1i128 << (8 * width - 1);
            if width > 1 && integer.is_some_and(|integer| integer.abs() >= -null) {
                return Err("kdb+ would take it for a null, or has no room for it");
            }
            out.extend_from_slice(&integer.unwrap_or(null).to_le_bytes()[..width]);
        }
    }
    Ok(())
}

fn float(value: &Value) -> Result<f64> {
    match value {
        Value::Float(float) => Ok(*float),
        Value::Decimal(decimal) => decimal.to_f64().ok_or("a float would round it"),
        _ => Ok(f64::NAN),
    }
}

fn integer(ty: i8, value: &Value) -> Option<i128> {
    match *value {
        Value::Timestamp(time) if ty == ty::TIMESPAN => Some(time.rem_euclid(DAY).into()),
        Value::Timestamp(time) => Some(i128::from(time) - i128::from(EPOCH_DAYS * DAY)),
        Value::Date(days) => Some((i64::from(days) - EPOCH_DAYS).into()),
        Value::Bool(flag) => Some(flag.into()),
        Value::Int(integer) => Some(integer),
        _ => None,
    }
}
