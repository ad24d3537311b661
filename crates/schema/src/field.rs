//! One field, and its bytes within a record.

use std::cmp::Ordering;

use bytemuck::{Pod, bytes_of, pod_read_unaligned as read};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};
use crate::{FieldType, FieldValue, Fixed, Number, Value};

/// A named part of a record. If it is nullable, a validity byte follows its value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    #[serde(rename = "type")]
    pub ty: FieldType,
    /// Whether it may be null.
    pub nullable: bool,
    /// Its first byte within the record.
    pub offset: usize,
}

impl Field {
    /// A field that [`crate::Schema::new`] will give its offset.
    pub fn new(name: impl Into<String>, ty: FieldType, nullable: bool) -> Self {
        Self { name: name.into(), ty, nullable, offset: 0 }
    }

    /// A field from the name of its type, which ends in `?` if it is nullable.
    pub fn parse(name: &str, ty: &str) -> Result<Self> {
        let required = ty.trim().trim_end_matches('?');
        Ok(Self::new(name, required.parse()?, required != ty.trim()))
    }

    /// A field of a Rust struct.
    pub fn of<T: FieldValue>(name: &str, offset: usize) -> Self {
        Self { name: name.into(), ty: T::TYPE, nullable: T::NULLABLE, offset }
    }

    /// The type as [`Self::parse`] takes it.
    pub fn type_name(&self) -> String {
        format!("{}{}", self.ty, if self.nullable { "?" } else { "" })
    }

    /// Bytes in the field, with its validity byte.
    #[inline]
    pub fn size(&self) -> usize {
        self.ty.size() + usize::from(self.nullable)
    }

    /// What its offset is a multiple of, in a struct that is not packed.
    pub fn alignment(&self) -> usize {
        if self.nullable { 1 } else { self.ty.alignment() }
    }

    /// The bytes of the field's value, unless it is null.
    #[inline]
    pub fn bytes<'a>(&self, record: &'a [u8]) -> Option<&'a [u8]> {
        let (value, rest) = record[self.offset..].split_at(self.ty.size());
        (!self.nullable || rest[0] != 0).then_some(value)
    }

    /// The field's value. This fails only for a string that is not UTF-8.
    #[inline]
    pub fn get<'a>(&self, record: &'a [u8]) -> Result<Value<'a>> {
        let Some(bytes) = self.bytes(record) else { return Ok(Value::Null) };
        Ok(match self.ty {
            FieldType::Bool => Value::Bool(bytes[0] != 0),
            FieldType::Number(number) => get_number(number, bytes),
            FieldType::Timestamp => Value::Timestamp(read(bytes)),
            FieldType::Date => Value::Date(read(bytes)),
            FieldType::Decimal(scale) => Value::Decimal(Fixed { units: read(bytes), scale }),
            FieldType::String(_) => Value::Str(self.text(bytes)?.into()),
            FieldType::Bytes(_) => Value::Bytes(bytes.into()),
            FieldType::Array(number, _) => Value::Array(
                bytes.chunks(number.size()).map(|item| get_number(number, item)).collect(),
            ),
        })
    }

    /// The text in the [`Self::bytes`] of a string field.
    #[inline]
    pub fn text<'a>(&self, bytes: &'a [u8]) -> Result<&'a str> {
        str::from_utf8(until_nul(bytes)).map_err(|_| Error::DoesNotFit {
            field: self.name.clone(),
            reason: format!(
                "the stored bytes \"{}\" are not UTF-8",
                until_nul(bytes).escape_ascii()
            ),
        })
    }

    /// Stores `value`, if the field can hold it exactly. Otherwise the record stays as it was.
    #[inline]
    pub fn set(&self, record: &mut [u8], value: &Value) -> Result<()> {
        let field = &mut record[self.offset..][..self.size()];
        if self.nullable && matches!(value, Value::Null) {
            field.fill(0);
            return Ok(());
        }
        let (bytes, validity) = field.split_at_mut(self.ty.size());
        set_value(self.ty, bytes, value).ok_or_else(|| self.refuse(value))?;
        if let [valid] = validity {
            *valid = 1;
        }
        Ok(())
    }

    /// Stores the bits of a value in a field of eight bytes, whose type the caller has checked.
    #[inline]
    pub fn set_word(&self, record: &mut [u8], word: u64) {
        record[self.offset..][..8].copy_from_slice(&word.to_le_bytes());
        if self.nullable {
            record[self.offset + 8] = 1;
        }
    }

    #[cold]
    fn refuse(&self, value: &Value) -> Error {
        let reason = match value {
            Value::Null => format!("it is null, and {} is not nullable", self.ty),
            Value::Str(text) if text.contains('\0') => {
                format!("{value} has a NUL character, which {} cannot hold", self.ty)
            }
            _ => format!("{value} does not fit {} exactly", self.ty),
        };
        Error::DoesNotFit { field: self.name.clone(), reason }
    }

    /// Orders two records by this field. Null and NaN are lowest, and equal to each other.
    #[inline]
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let is_nan = |bytes: &&[u8]| match self.ty {
            FieldType::Number(Number::F32) => read::<f32>(bytes).is_nan(),
            FieldType::Number(Number::F64) => read::<f64>(bytes).is_nan(),
            _ => false,
        };
        let (a, b) = match [a, b].map(|record| self.bytes(record).filter(|bytes| !is_nan(bytes))) {
            [Some(a), Some(b)] => (a, b),
            [a, b] => return a.is_some().cmp(&b.is_some()),
        };
        match self.ty {
            FieldType::Bool => (a[0] != 0).cmp(&(b[0] != 0)),
            FieldType::Number(number) => compare_numbers(number, a, b),
            FieldType::Array(number, _) => {
                let pairs = a.chunks(number.size()).zip(b.chunks(number.size()));
                let mut orders = pairs.map(|(a, b)| compare_numbers(number, a, b));
                orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            }
            FieldType::Timestamp => read::<i64>(a).cmp(&read(b)),
            FieldType::Date => read::<i32>(a).cmp(&read(b)),
            FieldType::Decimal(_) => read::<i128>(a).cmp(&read(b)),
            FieldType::String(_) => until_nul(a).cmp(until_nul(b)),
            FieldType::Bytes(_) => a.cmp(b),
        }
    }

    /// Zeroes the bytes that hold no value: those of a null, and those after the end of a string.
    #[inline]
    pub fn clear_unused(&self, record: &mut [u8]) {
        let field = &mut record[self.offset..][..self.size()];
        let (bytes, validity) = field.split_at_mut(self.ty.size());
        let used = match (validity, self.ty) {
            ([0], _) => 0,
            (_, FieldType::String(_)) => until_nul(bytes).len(),
            _ => return,
        };
        bytes[used..].fill(0);
    }

    /// Gives equal values equal bytes, for a key: one null, one zero, one NaN, one true.
    #[inline]
    #[doc(hidden)]
    pub fn make_canonical(&self, record: &mut [u8]) {
        self.clear_unused(record);
        let field = &mut record[self.offset..][..self.size()];
        let (bytes, validity) = field.split_at_mut(self.ty.size());
        validity.iter_mut().for_each(|valid| *valid = (*valid).min(1));
        match self.ty {
            FieldType::Bool => bytes[0] = bytes[0].min(1),
            FieldType::Number(number @ (Number::F32 | Number::F64))
            | FieldType::Array(number @ (Number::F32 | Number::F64), _) => {
                for item in bytes.chunks_mut(number.size()) {
                    if let Value::Float(float) = get_number(number, item) {
                        let canonical = if float.is_nan() { f64::NAN } else { float + 0.0 };
                        set_number(number, item, &Value::Float(canonical));
                    }
                }
            }
            _ => {}
        }
    }
}

#[inline]
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}

#[inline]
fn get_number(number: Number, bytes: &[u8]) -> Value<'static> {
    match number {
        Number::I8 => read::<i8>(bytes).into(),
        Number::I16 => read::<i16>(bytes).into(),
        Number::I32 => read::<i32>(bytes).into(),
        Number::I64 => read::<i64>(bytes).into(),
        Number::U8 => read::<u8>(bytes).into(),
        Number::U16 => read::<u16>(bytes).into(),
        Number::U32 => read::<u32>(bytes).into(),
        Number::U64 => read::<u64>(bytes).into(),
        Number::F32 => read::<f32>(bytes).into(),
        Number::F64 => read::<f64>(bytes).into(),
    }
}

#[inline]
fn compare_numbers(number: Number, a: &[u8], b: &[u8]) -> Ordering {
    fn order<T: Pod + PartialOrd>(a: &[u8], b: &[u8]) -> Ordering {
        let (a, b) = (read::<T>(a), read::<T>(b));
        // Only NaN has no order, even with itself.
        a.partial_cmp(&b).unwrap_or_else(|| a.partial_cmp(&a).cmp(&b.partial_cmp(&b)))
    }
    match number {
        Number::I8 => order::<i8>(a, b),
        Number::I16 => order::<i16>(a, b),
        Number::I32 => order::<i32>(a, b),
        Number::I64 => order::<i64>(a, b),
        Number::U8 => order::<u8>(a, b),
        Number::U16 => order::<u16>(a, b),
        Number::U32 => order::<u32>(a, b),
        Number::U64 => order::<u64>(a, b),
        Number::F32 => order::<f32>(a, b),
        Number::F64 => order::<f64>(a, b),
    }
}

#[inline]
fn put<T: Pod>(bytes: &mut [u8], value: T) {
    bytes.copy_from_slice(bytes_of(&value));
}

#[inline]
fn set_number(number: Number, bytes: &mut [u8], value: &Value) -> Option<()> {
    fn int<T: Pod + TryFrom<i128>>(bytes: &mut [u8], value: &Value) -> Option<()> {
        T::try_from(value.as_int()?).ok().map(|int| put(bytes, int))
    }
    match number {
        Number::I8 => int::<i8>(bytes, value),
        Number::I16 => int::<i16>(bytes, value),
        Number::I32 => int::<i32>(bytes, value),
        Number::I64 => int::<i64>(bytes, value),
        Number::U8 => int::<u8>(bytes, value),
        Number::U16 => int::<u16>(bytes, value),
        Number::U32 => int::<u32>(bytes, value),
        Number::U64 => int::<u64>(bytes, value),
        Number::F32 => value.as_f32().map(|float| put(bytes, float)),
        Number::F64 => value.as_f64().map(|float| put(bytes, float)),
    }
}

#[inline]
fn set_value(ty: FieldType, bytes: &mut [u8], value: &Value) -> Option<()> {
    match (ty, value) {
        (FieldType::Number(number), value) => set_number(number, bytes, value)?,
        (FieldType::Bool, &Value::Bool(value)) => put(bytes, u8::from(value)),
        (FieldType::Timestamp, &Value::Timestamp(time)) => put(bytes, time),
        (FieldType::Date, &Value::Date(days)) => put(bytes, days),
        (FieldType::Decimal(scale), value) => put(bytes, value.as_decimal()?.rescale(scale)?.units),
        (FieldType::String(_), Value::Str(text)) => set_text(bytes, text)?,
        (FieldType::Bytes(_), Value::Bytes(value)) if value.len() == bytes.len() => {
            bytes.copy_from_slice(value);
        }
        (FieldType::Array(number, len), Value::Array(items)) if items.len() == len as usize => {
            items
                .iter()
                .try_for_each(|item| set_number(number, &mut [0; 8][..number.size()], item))?;
            for (to, item) in bytes.chunks_mut(number.size()).zip(items) {
                set_number(number, to, item)?;
            }
        }
        _ => return None,
    }
    Some(())
}

/// A NUL would end the text early when it is read, so it is refused like a byte too many.
#[inline]
pub(crate) fn set_text(bytes: &mut [u8], text: &str) -> Option<()> {
    let (start, padding) =
        bytes.split_at_mut_checked(text.len()).filter(|_| !text.contains('\0'))?;
    start.copy_from_slice(text.as_bytes());
    padding.fill(0);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_type_are_ordered_by_value_with_nan_lowest() {
        let ints = |low: i128, high: i128| [low, low + 1, high - 1, high].map(Value::Int);
        let floats = || [f64::NAN, f64::NEG_INFINITY, -1.0, 0.5].map(Value::Float);
        let mut cases = vec![("f32".to_owned(), floats()), ("f64".to_owned(), floats())];
        for bits in [8, 16, 32, 64] {
            cases.push((format!("u{bits}"), ints(0, (1 << bits) - 1)));
            cases.push((format!("i{bits}"), ints(-(1 << (bits - 1)), (1 << (bits - 1)) - 1)));
        }
        for (ty, rising) in cases {
            let [scalar, array] = ["", "[1]"].map(|len| Field::parse("x", &(ty.clone() + len)));
            let (scalar, array) = (scalar.unwrap(), array.unwrap());
            let records = rising.map(|value| {
                let mut record = [0; 8];
                scalar.set(&mut record, &value).unwrap();
                record
            });
            for (a, b) in (0..4).flat_map(|a| (0..4).map(move |b| (a, b))) {
                assert_eq!(scalar.compare(&records[a], &records[b]), a.cmp(&b), "{ty}");
                assert_eq!(array.compare(&records[a], &records[b]), a.cmp(&b), "{ty}");
            }
        }
    }
}
