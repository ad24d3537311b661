//! What the user may say of how numbers and times are spelt.

use std::str::FromStr;

use jiff::tz::{Offset, TimeZone};

use crate::{Error, Result};

/// How the input spells what could be read in more than one way. The default asks.
#[derive(Clone, Debug, Default)]
pub struct Spelling {
    /// The format of the ticks' time.
    pub time_format: Option<TimeFormat>,
    /// The day of times that have none.
    pub date: Option<jiff::civil::Date>,
    /// The zone of times that have none. The default is UTC.
    pub timezone: Option<TimeZone>,
    /// How to read a date such as 01/02/2024.
    pub date_order: Option<DateOrder>,
    /// What separates a number's fraction.
    pub decimal: Option<DecimalMark>,
}

/// The value among `choices` that `text` names, in any letter case.
pub fn choose<T: Clone>(option: &'static str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    chosen.map(|(_, value)| value.clone()).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        Error::invalid(option, format!("{text:?} is not one of {}", names.join(", ")))
    })
}

/// A zone by its name, such as `America/New_York`, or as an offset, such as `-05:00`.
pub fn time_zone(text: &str) -> Result<TimeZone> {
    let parser = jiff::fmt::temporal::DateTimeParser::new();
    let zone = parser.parse_time_zone(text).map_err(|_| {
        let expected = "a name such as America/New_York nor an offset such as -05:00";
        Error::invalid("timezone", format!("{text:?} is neither {expected}"))
    })?;
    let is_utc = zone.to_fixed_offset().is_ok_and(|offset| offset == Offset::UTC);
    Ok(if is_utc { TimeZone::UTC } else { zone })
}

/// What separates a number's fraction. The other may separate its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        use DecimalMark::*;
        choose("decimal", text, &[("point", Point), (".", Point), ("comma", Comma), (",", Comma)])
    }
}

/// Which comes first in a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 31/12/2024
    DayFirst,
    /// 12/31/2024
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        choose("date_order", text, &[("dmy", Self::DayFirst), ("mdy", Self::MonthFirst)])
    }
}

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
            ("epoch-s", Self::Epoch(9)),
            ("epoch-ms", Self::Epoch(6)),
            ("epoch-us", Self::Epoch(3)),
            ("epoch-ns", Self::Epoch(0)),
            ("seconds-of-day", Self::SecondsOfDay),
        ];
        choose("time_format (if not strftime's)", text, &named)
    }
}
