//! Values of any field type, and the conversions between them that lose nothing.

use std::borrow::Cow;
use std::fmt;

use crate::{Date, Decimal, Fixed, Timestamp};

/// The value of a field whose type is known only at run time.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// No value.
    Null,
    /// A `bool`.
    Bool(bool),
    /// An integer of any width and sign.
    Int(i128),
    /// An `f64`, or an `f32` widened.
    Float(f64),
    /// Nanoseconds since the epoch, UTC.
    Timestamp(i64),
    /// Days since the epoch.
    Date(i32),
    /// A decimal.
    Decimal(Fixed),
    /// Text.
    Str(Cow<'a, str>),
    /// Bytes.
    Bytes(Cow<'a, [u8]>),
    /// Numbers.
    Array(Vec<Value<'static>>),
}

impl Value<'_> {
    /// The value without its borrow.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Timestamp(value) => Value::Timestamp(value),
            Self::Date(value) => Value::Date(value),
            Self::Decimal(value) => Value::Decimal(value),
            Self::Str(text) => Value::Str(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Self::Array(items) => Value::Array(items),
        }
    }

    /// The integer that this number equals.
    #[inline]
    pub fn as_int(&self) -> Option<i128> {
        match *self {
            Self::Int(int) => Some(int),
            Self::Float(float) => {
                (float.fract() == 0.0 && float.abs() < 1e38).then_some(float as i128)
            }
            Self::Decimal(fixed) => Some(fixed.rescale(0)?.units),
            _ => None,
        }
    }

    /// The float that this number equals or, for a decimal, prints as.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Float(float) => Some(float),
            Self::Int(int) => (int as f64 as i128 == int && int != i128::MAX).then_some(int as f64),
            Self::Decimal(fixed) => fixed.to_f64(),
            _ => None,
        }
    }

    /// The `f32` that equals this number or prints as it does: 1.1 fits, 1.123456789 does not.
    pub fn as_f32(&self) -> Option<f32> {
        let wide = self.as_f64()?;
        let narrow = wide as f32;
        let same =
            f64::from(narrow) == wide || wide.is_nan() || narrow.to_string().parse() == Ok(wide);
        same.then_some(narrow)
    }

    /// The decimal that this number equals or, for a float, prints as.
    pub fn as_decimal(&self) -> Option<Fixed> {
        match *self {
            Self::Decimal(fixed) => Some(fixed),
            Self::Int(units) => Some(Fixed { units, scale: 0 }),
            Self::Float(float) => Fixed::from_f64(float),
            _ => None,
        }
    }

    /// The text, if this is text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }
}

/// As messages show it.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Timestamp(nanoseconds) => write!(f, "the timestamp {nanoseconds}"),
            Self::Date(days) => write!(f, "the date {days}"),
            Self::Decimal(value) => value.fmt(f),
            Self::Str(text) => {
                write!(f, "{:?} ({} bytes)", text.chars().take(80).collect::<String>(), text.len())
            }
            Self::Bytes(bytes) => write!(f, "a run of {} bytes", bytes.len()),
            Self::Array(items) => write!(f, "an array of {}", items.len()),
        }
    }
}

macro_rules! from {
    ($($source:ty),+ => |$value:ident| $converted:expr) => {$(
        impl<'a> From<$source> for Value<'a> {
            #[inline]
            fn from($value: $source) -> Self {
                $converted
            }
        }
    )+};
}

from!(bool => |value| Self::Bool(value));
from!(i8, i16, i32, i64, u8, u16, u32, u64 => |value| Self::Int(value.into()));
from!(f32 => |value| Self::Float(value.into()));
from!(f64 => |value| Self::Float(value));
from!(&'a str, String => |value| Self::Str(value.into()));
from!(&'a [u8], Vec<u8> => |value| Self::Bytes(value.into()));
from!(Fixed => |value| Self::Decimal(value));
from!(Timestamp => |value| Self::Timestamp(value.0));
from!(Date => |value| Self::Date(value.0));

impl<const SCALE: u8> From<Decimal<SCALE>> for Value<'_> {
    fn from(value: Decimal<SCALE>) -> Self {
        Self::Decimal(Fixed { units: value.units(), scale: SCALE })
    }
}

impl<T: Into<Value<'static>>, const N: usize> From<[T; N]> for Value<'_> {
    fn from(items: [T; N]) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
