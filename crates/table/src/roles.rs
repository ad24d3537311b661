//! Which column holds the symbol, and which the time.

use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema};
use ticksnap::{SYMBOL_NAME, TICK_TIME, suggest};

use crate::{Error, Result};

/// The place of the column `name`: the one spelt just so, or else the only one in any letter case.
pub fn find_column(names: &[&str], name: &str, option: &'static str) -> Result<usize> {
    names.iter().position(|known| *known == name).or_else(|| only(names, &[name]).ok()?).ok_or_else(
        || {
            Error::invalid(
                option,
                format!("there is no column {name:?}{}", suggest(name, names.iter().copied())),
            )
        },
    )
}

/// The one column with any of the `wanted` names, in any case. The error lists several.
fn only<'a>(names: &[&'a str], wanted: &[&str]) -> Result<Option<usize>, Vec<&'a str>> {
    let is_wanted = |index: &usize| {
        wanted.iter().any(|wanted| wanted.to_lowercase() == names[*index].to_lowercase())
    };
    match (0..names.len()).filter(is_wanted).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [index] => Ok(Some(index)),
        ref several => Err(several.iter().map(|&index| names[index]).collect()),
    }
}

/// Where the symbol of each row comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SymbolSource {
    /// The column with exactly this name.
    Column(String),
    /// Every row has this bare symbol.
    Fixed(String),
}

impl SymbolSource {
    /// Follows the options `symbol_name_field` and `symbol`, or else looks for a column with a
    /// usual name. It never falls back on one symbol for all, which would fold them together.
    pub fn find(
        names: &[&str],
        symbol_name_field: Option<&str>,
        symbol: Option<&str>,
    ) -> Result<Self> {
        let index = match (symbol_name_field, symbol) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid("symbol", "give symbol_name_field or symbol, not both"));
            }
            (None, Some(symbol)) => return Ok(Self::Fixed(symbol.into())),
            (Some(name), None) => find_column(names, name, "symbol_name_field")?,
            (None, None) => {
                let own = names.iter().position(|name| *name == SYMBOL_NAME);
                let usual = own.map_or_else(
                    || only(names, &[SYMBOL_NAME, "symbol", "sym", "ticker"]),
                    |own| Ok(Some(own)),
                );
                usual.clone().ok().flatten().ok_or_else(|| {
                    let problem = match usual {
                        Err(several) => format!("each of {several:?} could hold it"),
                        Ok(_) => format!("none of {:?} is named symbol, sym or ticker", &names[..names.len().min(20)]),
                    };
                    Error::invalid("symbol", format!("{problem}; name the column with symbol_name_field, or give every row one with symbol"))
                })?
            }
        };
        Ok(Self::Column(names[index].into()))
    }

    /// The name of the column, if it is one.
    pub fn column(&self) -> Option<&str> {
        match self {
            Self::Column(name) => Some(name),
            Self::Fixed(_) => None,
        }
    }
}

/// Where the `TICK_TIME` of each row comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeSource {
    /// The column with exactly this name.
    Column(String),
    /// The time of writing, as was asked.
    Now,
    /// The time of writing, provided that no column turns out to hold times.
    NowByDefault,
}

impl TimeSource {
    /// Follows the option `time_field`, or else looks for a column with a usual name.
    pub fn find(names: &[&str], time_field: Option<&str>) -> Result<Self> {
        let index = match time_field {
            Some("now") => return Ok(Self::Now),
            Some(name) => Some(find_column(names, name, "time_field")?),
            None => only(names, &[TICK_TIME])
                .and_then(|own| {
                    own.map_or_else(|| only(names, &["time", "timestamp"]), |own| Ok(Some(own)))
                })
                .map_err(|several| ask_which(&several))?,
        };
        Ok(index.map_or(Self::NowByDefault, |index| Self::Column(names[index].into())))
    }

    /// The name of the column, if it is one.
    pub fn column(&self) -> Option<&str> {
        match self {
            Self::Column(name) => Some(name),
            Self::Now | Self::NowByDefault => None,
        }
    }
}

fn ask_which(candidates: &[&str]) -> Error {
    Error::invalid(
        "time_field",
        format!(
            "{candidates:?} may hold the ticks' time; say which with time_field, or give it `now` for the time of writing"
        ),
    )
}

/// The columns of a table that are not stored as fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roles {
    /// The symbol.
    pub symbol: SymbolSource,
    /// The time.
    pub time: TimeSource,
}

impl Roles {
    /// Whether the column `name` is stored as a field.
    pub fn is_field(&self, name: &str) -> bool {
        self.symbol.column() != Some(name) && self.time.column() != Some(name)
    }

    /// Fails if nobody chose the time of writing, and a column could give a better one.
    pub(crate) fn check(&self, schema: &ArrowSchema) -> Result<()> {
        let times = schema.fields().iter().filter(|field| may_hold_times(field));
        let times: Vec<&str> = times.map(|field| field.name().as_str()).collect();
        if self.time == TimeSource::NowByDefault && !times.is_empty() {
            Err(ask_which(&times))
        } else {
            Ok(())
        }
    }
}

/// Numbers and text count by their name, since a volume or an id can look like a time.
fn may_hold_times(field: &ArrowField) -> bool {
    let name = field.name().to_lowercase();
    match field.data_type() {
        DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => true,
        DataType::Boolean => false,
        _ => {
            name == "ts"
                || name.starts_with("ts_")
                || ["_ts", "time", "timestamp", "epoch"].iter().any(|end| name.ends_with(end))
        }
    }
}
