//! How to read a file, where it does not say so itself.

use std::str::FromStr;

use ticksnap::Field;

use crate::{Error, Result};

/// The options for reading. The default works out whatever can be worked out.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The format. By default the file's first bytes decide.
    pub format: Option<InputFormat>,
    /// The encoding of text without a byte-order mark. The default is UTF-8.
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// The separator of cells.
    pub delimiter: Option<u8>,
    /// The names of the columns of a file without a header.
    pub columns: Option<Vec<String>>,
    /// Lines to ignore at the start.
    pub skip_lines: usize,
    /// Old and new names of columns. Other options may use either.
    pub rename: Vec<(String, String)>,
    /// The columns to keep, in order, besides those of the symbol and the time.
    pub fields: Option<Vec<String>>,
    /// The types of columns that should not be inferred.
    pub types: Vec<Field>,
    /// Keeps only rows in which each of these columns has one of the values given for it.
    pub filters: Vec<(String, String)>,
    /// The format of the time column.
    pub time_format: Option<TimeFormat>,
    /// The day of times that have none.
    pub date: Option<jiff::civil::Date>,
    /// The zone of times that have none. The default is UTC.
    pub timezone: Option<jiff::tz::TimeZone>,
    /// What separates a number's fraction.
    pub decimal: Option<DecimalMark>,
    /// How to read a date such as 01/02/2024.
    pub date_order: Option<DateOrder>,
}

pub(crate) fn choose<T: Copy>(
    option: &'static str,
    text: &str,
    choices: &[(&str, T)],
) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    chosen.map(|&(_, value)| value).ok_or_else(|| {
        Error::invalid(
            option,
            format!(
                "{text:?} is not one of {}",
                choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
            ),
        )
    })
}

/// Implements `FromStr` by a list of names.
macro_rules! named {
    ($ty:ty, $option:literal, $($name:literal => $variant:ident),+) => {
        impl std::str::FromStr for $ty {
            type Err = crate::Error;

            fn from_str(text: &str) -> crate::Result<Self> {
                crate::options::choose($option, text, &[$(($name, Self::$variant)),+])
            }
        }
    };
}
pub(crate) use named;

/// A format that can be read. Any of them may be compressed with gzip or zstd.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormat {
    /// Cells separated by commas, semicolons, tabs or pipes.
    Csv,
    /// One JSON object on each line.
    JsonLines,
    /// Apache Parquet.
    Parquet,
    /// Arrow IPC, as a file or a stream.
    Arrow,
    /// Databento Binary Encoding.
    Dbn,
}

named!(InputFormat, "input format", "csv" => Csv, "jsonl" => JsonLines, "parquet" => Parquet, "arrow" => Arrow, "dbn" => Dbn);

/// What separates a number's fraction. The other may separate its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

named!(DecimalMark, "decimal mark", "point" => Point, "." => Point, "comma" => Comma, "," => Comma);

/// Which comes first in a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 31/12/2024
    DayFirst,
    /// 12/31/2024
    MonthFirst,
}

named!(DateOrder, "date order", "dmy" => DayFirst, "mdy" => MonthFirst);

/// The format of a time column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    /// A count since the epoch, in a unit that is this many digits longer than a nanosecond.
    Epoch(u8),
    /// Seconds after midnight.
    SecondsOfDay,
    /// A `strftime` format, in which `%f` is the fraction's digits.
    Pattern(String),
}

impl FromStr for TimeFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains('%') {
            return Ok(Self::Pattern(text.into()));
        }
        let named = [
            ("epoch-s", Some(9)),
            ("epoch-ms", Some(6)),
            ("epoch-us", Some(3)),
            ("epoch-ns", Some(0)),
            ("seconds-of-day", None),
        ];
        Ok(choose("time format (if not strftime's)", text, &named)?
            .map_or(Self::SecondsOfDay, Self::Epoch))
    }
}
