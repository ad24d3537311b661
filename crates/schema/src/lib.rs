//! What a record holds: its fields, their types and their values. Also the store's errors and limits.
//!
//! Programs use the `ticksnap` crate instead.

#![forbid(unsafe_code)]

mod decimal;
mod error;
mod field;
mod field_type;
pub mod limits;
mod pod;
mod record;
mod schema;
mod value;

pub use decimal::Fixed;
pub use error::{Error, Result, suggest};
pub use field::Field;
pub use field_type::{FieldType, Number};
pub use pod::{Bool, Bytes, Date, Decimal, FieldValue, Nullable, Str, Timestamp};
pub use record::{Record, Row, Tick};
pub use schema::Schema;
pub use value::Value;

/// The column in which reads give the symbol.
pub const SYMBOL_NAME: &str = "SYMBOL_NAME";
/// The column in which reads give a tick's time.
pub const TICK_TIME: &str = "TICK_TIME";
