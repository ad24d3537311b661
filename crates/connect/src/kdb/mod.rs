//! kdb+ IPC. The crates that speak it all need the system's OpenSSL, so it is written here.

mod connection;
mod decode;
mod encode;
mod process;
mod tickerplant;
mod values;

pub(crate) use process::Process;
pub(crate) use tickerplant::Tickerplant;
#[cfg(fuzzing)]
pub use tickerplant::exercise;

/// The type of a list. That of an atom is its negative.
mod ty {
    pub const MIXED: i8 = 0;
    pub const BOOLEAN: i8 = 1;
    pub const GUID: i8 = 2;
    pub const BYTE: i8 = 4;
    pub const SHORT: i8 = 5;
    pub const INT: i8 = 6;
    pub const LONG: i8 = 7;
    pub const REAL: i8 = 8;
    pub const FLOAT: i8 = 9;
    pub const CHAR: i8 = 10;
    pub const SYMBOL: i8 = 11;
    pub const TIMESTAMP: i8 = 12;
    pub const MONTH: i8 = 13;
    pub const DATE: i8 = 14;
    pub const DATETIME: i8 = 15;
    pub const TIMESPAN: i8 = 16;
    pub const MINUTE: i8 = 17;
    pub const SECOND: i8 = 18;
    pub const TIME: i8 = 19;
    pub const TABLE: i8 = 98;
    pub const DICTIONARY: i8 = 99;
    pub const PRIMITIVE: i8 = 101;
    pub const ERROR: i8 = -128;

    /// Bytes in an item, if that is fixed.
    pub fn width(ty: i8) -> Option<usize> {
        match ty {
            BOOLEAN | BYTE | CHAR => Some(1),
            SHORT => Some(2),
            INT | REAL | MONTH | DATE | MINUTE | SECOND | TIME => Some(4),
            LONG | FLOAT | TIMESTAMP | DATETIME | TIMESPAN => Some(8),
            GUID => Some(16),
            _ => None,
        }
    }
}

/// kdb+ counts from 2000-01-01.
const EPOCH_DAYS: i64 = 10_957;
const DAY: i64 = 86_400_000_000_000;
/// Bytes in a message, compressed or not.
const MESSAGE_LIMIT: usize = 1 << 30;
