//! The types of fields, and their names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Fixed;
use crate::{Error, Result, limits};

/// A machine number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are Rust's own")]
pub enum Number {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

impl Number {
    /// Every kind of number.
    pub const ALL: [Self; 10] = {
        use Number::*;
        [I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
    };

    /// Its name, as in Rust.
    pub fn name(self) -> &'static str {
        ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"][self as usize]
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(self) -> usize {
        [1, 2, 4, 8, 1, 2, 4, 8, 4, 8][self as usize]
    }
}

/// The type of a field. Each has a fixed size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum FieldType {
    /// `bool`: one byte.
    Bool,
    /// `i8` to `f64`.
    Number(Number),
    /// `timestamp`: nanoseconds since the epoch, UTC.
    Timestamp,
    /// `date`: days since the epoch.
    Date,
    /// `decimal[scale]`: up to 38 digits, `scale` of them after the point.
    Decimal(u8),
    /// `string[N]`: up to `N` bytes of UTF-8, padded with zeros.
    String(u32),
    /// `bytes[N]`: exactly `N` bytes.
    Bytes(u32),
    /// `f64[N]` and the like: exactly `N` numbers.
    Array(Number, u32),
}

impl FieldType {
    /// Bytes in a value.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Number(number) => number.size(),
            Self::Timestamp => 8,
            Self::Date => 4,
            Self::Decimal(_) => 16,
            Self::String(len) | Self::Bytes(len) => len as usize,
            Self::Array(number, len) => number.size() * len as usize,
        }
    }

    pub(crate) fn alignment(self) -> usize {
        match self {
            Self::String(_) | Self::Bytes(_) => 1,
            Self::Array(number, _) => number.size(),
            other => other.size().min(8),
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Decimal(scale) if scale > Fixed::MAX_DIGITS => {
                Err(Error::invalid("type", format!("{self}: a decimal has at most 38 digits")))
            }
            _ if self.size() == 0 => Err(Error::invalid("type", format!("{self} holds nothing"))),
            _ => limits::RECORD.check(self.size()),
        }
    }

    fn from_parts(name: &str, argument: Option<&str>) -> Option<Self> {
        let number = Number::ALL.into_iter().find(|number| number.name() == name);
        Some(match (name, argument) {
            ("bool", None) => Self::Bool,
            ("timestamp", None) => Self::Timestamp,
            ("date", None) => Self::Date,
            ("decimal", Some(scale)) => Self::Decimal(scale.parse().ok()?),
            ("string", Some(len)) => Self::String(len.parse().ok()?),
            ("bytes", Some(len)) => Self::Bytes(len.parse().ok()?),
            (_, Some(len)) => Self::Array(number?, len.parse().ok()?),
            (_, None) => Self::Number(number?),
        })
    }
}

impl FromStr for FieldType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let parsed = match lower.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((name, argument)) => Self::from_parts(name, Some(argument)),
            None => Self::from_parts(&lower, None),
        };
        let ty = parsed.ok_or_else(|| {
            let known = "bool, i8 to i64, u8 to u64, f32, f64, timestamp, date, decimal[SCALE], \
                         string[N], bytes[N], or an array such as f64[N]";
            Error::invalid("type", format!("{text:?} is not one of {known}"))
        })?;
        ty.check().map(|()| ty)
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Number(number) => f.write_str(number.name()),
            Self::Timestamp => f.write_str("timestamp"),
            Self::Date => f.write_str("date"),
            Self::Decimal(scale) => write!(f, "decimal[{scale}]"),
            Self::String(len) => write!(f, "string[{len}]"),
            Self::Bytes(len) => write!(f, "bytes[{len}]"),
            Self::Array(number, len) => write!(f, "{}[{len}]", number.name()),
        }
    }
}

impl TryFrom<String> for FieldType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<FieldType> for String {
    fn from(ty: FieldType) -> Self {
        ty.to_string()
    }
}
