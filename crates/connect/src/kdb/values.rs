//! The columns of an update as field values.

use jiff::tz::TimeZone;
use ticksnap::{FieldType, Number, Value};

use super::decode::Object;
use super::{DAY, EPOCH_DAYS, ty};
use crate::retry::Failure;

/// Gives a date to the tickerplant's time of day.
pub(super) struct Clock {
    pub zone: TimeZone,
    pub date: Option<jiff::civil::Date>,
}

impl Clock {
    fn instant(&self, of_day: i64) -> Result<i64, Failure> {
        if let Some(date) = self.date {
            let civil =
                date.at(0, 0, 0, 0).checked_add(jiff::SignedDuration::from_nanos(of_day))?;
            return Ok(self
                .zone
                .to_ambiguous_timestamp(civil)
                .unambiguous()?
                .as_nanosecond()
                .try_into()?);
        }
        // The feed is live, so it means the nearest such time.
        let now = jiff::Timestamp::now();
        let local = now.as_nanosecond() as i64
            + i64::from(self.zone.to_offset(now).seconds()) * 1_000_000_000;
        Ok(now.as_nanosecond() as i64 + (of_day % DAY - local + DAY / 2).rem_euclid(DAY) - DAY / 2)
    }

    /// The type and the values of a column. With `is_time`, a time of day becomes an instant.
    pub fn values<'a>(
        &self,
        column: &Object<'a>,
        is_time: bool,
    ) -> Result<(FieldType, Vec<Value<'a>>), Failure> {
        let (ty, values): (_, Vec<Value>) = match *column {
            Object::Symbols(ref symbols) => (
                None,
                symbols
                    .iter()
                    .map(|&symbol| if symbol.is_empty() { Value::Null } else { symbol.into() })
                    .collect(),
            ),
            Object::Vector(ty, bytes) => {
                let items = bytes
                    .chunks(ty::width(ty).unwrap_or(1))
                    .map(|item| self.value(ty, item, is_time));
                (field_type(ty, is_time), items.collect::<Result<_, _>>()?)
            }
            Object::Mixed(ref rows) => {
                let longest = rows
                    .iter()
                    .filter_map(|row| {
                        if let Object::Vector(ty, bytes) = *row {
                            Some((bytes.len(), ty))
                        } else {
                            None
                        }
                    })
                    .max();
                let ty = longest.and_then(|(bytes, ty)| match field_type(ty, false)? {
                    FieldType::Number(Number::U8) => Some(FieldType::Bytes(bytes as u32)),
                    FieldType::Number(number) => {
                        Some(FieldType::Array(number, (bytes / number.size()) as u32))
                    }
                    _ => None,
                });
                (ty, rows.iter().map(|row| self.nested(row)).collect::<Result<_, _>>()?)
            }
            _ => return Err("it is not a list".into()),
        };
        let longest = || {
            values
                .iter()
                .map(|value| if let Value::Str(text) = value { text.len() } else { 0 })
                .max()
        };
        Ok((ty.unwrap_or_else(|| FieldType::String(longest().unwrap_or(0).max(1) as u32)), values))
    }

    fn nested<'a>(&self, row: &Object<'a>) -> Result<Value<'a>, Failure> {
        Ok(match *row {
            Object::Vector(_, []) => Value::Null,
            Object::Vector(ty::CHAR, text) => str::from_utf8(text)?.into(),
            Object::Vector(ty::BYTE, bytes) => Value::Bytes(bytes.into()),
            Object::Vector(..) => {
                let or_nan = |value: Value| {
                    if value == Value::Null { Value::Float(f64::NAN) } else { value.into_owned() }
                };
                Value::Array(self.values(row, false)?.1.into_iter().map(or_nan).collect())
            }
            _ => return Err("its rows are neither strings nor lists of numbers".into()),
        })
    }

    fn value<'a>(&self, ty: i8, item: &'a [u8], is_time: bool) -> Result<Value<'a>, Failure> {
        const RANGE: &str = "a time is out of range";
        let mut word = [0; 8];
        word.iter_mut().rev().zip(item.iter().rev()).for_each(|(to, from)| *to = *from);
        let top = i64::from_le_bytes(word);
        let integer = top >> (64 - 8 * item.len().min(8));
        let float = if ty == ty::REAL {
            f32::from_bits(integer as u32).into()
        } else {
            f64::from_bits(top as u64)
        };
        let time = |since_epoch: i64| {
            since_epoch.checked_add(EPOCH_DAYS * DAY).map(Value::Timestamp).ok_or(RANGE)
        };
        Ok(match ty {
            ty::BOOLEAN => Value::Bool(integer != 0),
            ty::BYTE => Value::Int(item[0].into()),
            ty::CHAR if item == b" " => Value::Null,
            ty::CHAR => str::from_utf8(item)?.into(),
            ty::GUID if item == [0; 16] => Value::Null,
            ty::GUID => Value::Bytes(item.into()),
            ty::REAL | ty::FLOAT | ty::DATETIME if float.is_nan() => Value::Null,
            ty::REAL | ty::FLOAT => Value::Float(float),
            ty::DATETIME => {
                time(((float * 86_400e3).round() as i64).checked_mul(1_000_000).ok_or(RANGE)?)?
            }
            _ if top == i64::MIN => Value::Null,
            ty::TIMESTAMP => time(integer)?,
            ty::DATE => Value::Date((integer + EPOCH_DAYS).try_into()?),
            ty::MONTH => {
                let first = jiff::civil::date(2000, 1, 1)
                    .checked_add(jiff::Span::new().try_months(integer)?)?;
                Value::Date(
                    (first.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24) as i32,
                )
            }
            _ => match unit(ty).map(|unit| integer.checked_mul(unit).ok_or(RANGE)).transpose()? {
                Some(of_day) if is_time => Value::Timestamp(self.instant(of_day)?),
                nanoseconds => Value::Int(nanoseconds.unwrap_or(integer).into()),
            },
        })
    }
}

/// Nanoseconds in one of a type that holds a time of day, or a duration.
fn unit(ty: i8) -> Option<i64> {
    match ty {
        ty::TIMESPAN => Some(1),
        ty::TIME => Some(1_000_000),
        ty::SECOND => Some(1_000_000_000),
        ty::MINUTE => Some(60_000_000_000),
        _ => None,
    }
}

/// `None` stands for a string.
fn field_type(ty: i8, is_time: bool) -> Option<FieldType> {
    Some(match ty {
        ty::CHAR => return None,
        ty::BOOLEAN => FieldType::Bool,
        ty::GUID => FieldType::Bytes(16),
        ty::TIMESTAMP | ty::DATETIME => FieldType::Timestamp,
        ty::DATE | ty::MONTH => FieldType::Date,
        _ if is_time && unit(ty).is_some() => FieldType::Timestamp,
        ty::BYTE => FieldType::Number(Number::U8),
        ty::SHORT => FieldType::Number(Number::I16),
        ty::INT => FieldType::Number(Number::I32),
        ty::REAL => FieldType::Number(Number::F32),
        ty::FLOAT => FieldType::Number(Number::F64),
        _ => FieldType::Number(Number::I64),
    })
}
