//! Rust types for the fields of a `#[derive(Tick)]` struct.

use std::fmt;

use bytemuck::{Pod, Zeroable};

use crate::field::{set_text, until_nul};
use crate::{Error, Result};
use crate::{FieldType, Fixed, Number};

/// A Rust type that a field may have.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a tick",
    note = "use a number, an array of numbers, or ticksnap's Bool, Timestamp, Date, Decimal, Str, Bytes or Nullable"
)]
pub trait FieldValue: Pod {
    /// The type that the file records.
    const TYPE: FieldType;
    /// Whether a validity byte follows the value.
    const NULLABLE: bool = false;
}

macro_rules! numbers {
    ($($rust:ty => $number:ident),+) => {$(
        impl FieldValue for $rust {
            const TYPE: FieldType = FieldType::Number(Number::$number);
        }

        impl<const N: usize> FieldValue for [$rust; N] {
            const TYPE: FieldType = FieldType::Array(Number::$number, N as u32);
        }
    )+};
}

numbers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64, f32 => F32, f64 => F64);

/// A `bool` field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl Bool {
    /// The value.
    pub fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl FieldValue for Bool {
    const TYPE: FieldType = FieldType::Bool;
}

/// A `timestamp` field: nanoseconds since the epoch, UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Timestamp(pub i64);

impl FieldValue for Timestamp {
    const TYPE: FieldType = FieldType::Timestamp;
}

/// A `date` field: days since the epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Date(pub i32);

impl FieldValue for Date {
    const TYPE: FieldType = FieldType::Date;
}

/// A `decimal[SCALE]` field. It is aligned to 8 bytes, not 16, which spares records the padding.
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Decimal<const SCALE: u8>([u64; 2]);

impl<const SCALE: u8> Decimal<SCALE> {
    /// The number `units / 10^SCALE`.
    pub fn from_units(units: i128) -> Self {
        Self(bytemuck::cast(units))
    }

    /// The number times `10^SCALE`.
    pub fn units(self) -> i128 {
        bytemuck::cast(self.0)
    }
}

impl<const SCALE: u8> std::str::FromStr for Decimal<SCALE> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let fixed = Fixed::parse(text).and_then(|fixed| fixed.rescale(SCALE));
        fixed.map(|fixed| Self::from_units(fixed.units)).ok_or_else(|| misfit::<Self>(text))
    }
}

impl<const SCALE: u8> fmt::Display for Decimal<SCALE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Fixed { units: self.units(), scale: SCALE }.fmt(f)
    }
}

impl<const SCALE: u8> fmt::Debug for Decimal<SCALE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<const SCALE: u8> FieldValue for Decimal<SCALE> {
    const TYPE: FieldType = FieldType::Decimal(SCALE);
}

/// A `string[N]` field: up to `N` bytes of UTF-8.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Str<const N: usize>([u8; N]);

impl<const N: usize> Str<N> {
    /// Fails if `text` is too long or has a NUL.
    pub fn new(text: &str) -> Result<Self> {
        let mut bytes = [0; N];
        set_text(&mut bytes, text).ok_or_else(|| misfit::<Self>(text))?;
        Ok(Self(bytes))
    }

    /// The text. A writer in another language may have stored bytes that are not UTF-8.
    pub fn to_str(&self) -> Result<&str, std::str::Utf8Error> {
        str::from_utf8(until_nul(&self.0))
    }
}

impl<const N: usize> Default for Str<N> {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl<const N: usize> fmt::Debug for Str<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(until_nul(&self.0)).fmt(f)
    }
}

impl<const N: usize> FieldValue for Str<N> {
    const TYPE: FieldType = FieldType::String(N as u32);
}

/// A `bytes[N]` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bytes<const N: usize>(pub [u8; N]);

impl<const N: usize> FieldValue for Bytes<N> {
    const TYPE: FieldType = FieldType::Bytes(N as u32);
}

/// A field that may be null: the value, then a validity byte, with no alignment.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Nullable<T> {
    value: T,
    valid: u8,
}

impl<T: Pod> Nullable<T> {
    /// A value that is not null.
    pub fn new(value: T) -> Self {
        Self { value, valid: 1 }
    }

    /// Null.
    pub fn null() -> Self {
        Self::zeroed()
    }

    /// The value, unless it is null.
    pub fn get(self) -> Option<T> {
        (self.valid != 0).then_some(self.value)
    }
}

impl<T: Pod> Default for Nullable<T> {
    fn default() -> Self {
        Self::null()
    }
}

impl<T: Pod> From<Option<T>> for Nullable<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::null, Self::new)
    }
}

impl<T: Pod + PartialEq> PartialEq for Nullable<T> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Nullable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl<T: FieldValue> FieldValue for Nullable<T> {
    const TYPE: FieldType = T::TYPE;
    const NULLABLE: bool = {
        assert!(!T::NULLABLE, "a Nullable cannot hold another");
        true
    };
}

fn misfit<T: FieldValue>(text: &str) -> Error {
    Error::invalid("value", format!("{text:?} does not fit {} exactly", T::TYPE))
}
