//! Finding a column by its name, and the one that holds the symbol.

use ticksnap::{SYMBOL_NAME, suggest};

use crate::{Error, Problem, Result};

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
pub(crate) fn only<'a>(names: &[&'a str], wanted: &[&str]) -> Result<Option<usize>, Vec<&'a str>> {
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
                return Err(Error::invalid(
                    "symbol",
                    "a column and a fixed symbol were both given",
                ));
            }
            (None, Some(symbol)) => return Ok(Self::Fixed(symbol.into())),
            (Some(name), None) => find_column(names, name, "symbol_name_field")?,
            (None, None) => {
                let own = names.iter().position(|name| *name == SYMBOL_NAME);
                let usual = own.map_or_else(
                    || only(names, &[SYMBOL_NAME, "symbol", "sym", "ticker"]),
                    |own| Ok(Some(own)),
                );
                usual.clone().ok().flatten().ok_or_else(|| ask_for_symbol(names, usual.err()))?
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

fn ask_for_symbol(names: &[&str], several: Option<Vec<&str>>) -> Problem {
    let cause = match several {
        Some(several) => format!("each of {several:?} could hold the symbol"),
        None => {
            let first = &names[..names.len().min(20)];
            format!("there is no symbol: none of {first:?} is named symbol, sym or ticker")
        }
    };
    let column = names.iter().find(|name| **name == "instrument_id").unwrap_or(&"COLUMN");
    let problem = Problem::new(cause).or_set("symbol_name_field", *column, "to take it from there");
    problem.or_set("symbol", "SYMBOL", "if all rows have the same")
}
