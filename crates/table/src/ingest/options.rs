//! What a user may ask of the way in.

use std::str::FromStr;

use ticksnap::{Field, Options, Schema, TICK_TIME};

use crate::roles::{SymbolSource, find_column};
use crate::text::spelling::{Spelling, choose};
use crate::{Error, Result};

/// How rows become ticks. The default works out whatever can be worked out, and asks for the rest.
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    /// The options of the snapshot and its writer. Without a schema, one is inferred.
    pub writer: Options,
    /// The column with the bare symbol.
    pub symbol_name_field: Option<String>,
    /// One bare symbol for all rows.
    pub symbol: Option<String>,
    /// The column that becomes `TICK_TIME`, `DATE,TIME` for two, or `now`.
    pub time_field: Option<String>,
    /// Whether a null or missing cell keeps the value of the series' newest tick.
    pub merge: bool,
    /// Old and new names of columns. Other options may use either.
    pub rename: Vec<(String, String)>,
    /// The columns to keep, in order, besides those of the symbol and the time.
    pub fields: Option<Vec<String>>,
    /// The types of columns that should not be inferred.
    pub types: Vec<Field>,
    /// Keeps only rows in which each of these columns has one of the values given for it.
    pub filters: Vec<(String, String)>,
    /// How numbers and times are spelt.
    pub spelling: Spelling,
    /// Which way the rows run. By default their times say.
    pub order: Option<RowOrder>,
    /// Counts bad rows and goes on, rather than stopping at the first.
    pub skip_bad_rows: bool,
}

/// Which way the rows of an input run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowOrder {
    /// They are stored as they come, whatever their times.
    OldestFirst,
    /// The last is stored first.
    NewestFirst,
}

impl FromStr for RowOrder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = [("oldest-first", Self::OldestFirst), ("newest-first", Self::NewestFirst)];
        choose("order", &text.replace('_', "-"), &named)
    }
}

impl SaveOptions {
    /// What the column `name` is called after renaming.
    pub(crate) fn new_name<'a>(&'a self, name: &'a str) -> &'a str {
        let is_new = self.rename.iter().any(|(_, to)| to == name);
        self.rename.iter().find(|(from, _)| from == name && !is_new).map_or(name, |(_, to)| to)
    }

    /// The place among `names` of a column that an option names.
    pub(crate) fn find(&self, names: &[&str], name: &str, option: &'static str) -> Result<usize> {
        find_column(names, self.new_name(name), option)
    }

    pub(crate) fn symbol_source(&self, names: &[&str]) -> Result<SymbolSource> {
        let column = self.symbol_name_field.as_deref().map(|name| self.new_name(name));
        SymbolSource::find(names, column, self.symbol.as_deref())
    }

    /// The writer's options, with `schema`, and with fields spelt as it spells them.
    pub(crate) fn writer_options(&self, schema: Schema, time: Option<&str>) -> Result<Options> {
        let names: Vec<&str> = schema.fields().iter().map(|field| field.name.as_str()).collect();
        let is_time = |name: &str| {
            let mut times = time.into_iter().chain([TICK_TIME]);
            times.any(|time| time.eq_ignore_ascii_case(self.new_name(name)))
        };
        let spell = |given: &Option<Vec<String>>, option| {
            let spell = |name: &String| match self.find(&names, name, option) {
                Err(_) if option == "dedup_field" && is_time(name) => Ok(TICK_TIME.into()),
                found => found.map(|index| names[index].to_owned()),
            };
            given.as_ref().map(|given| given.iter().map(spell).collect()).transpose()
        };
        let group_by = spell(&self.writer.group_by, "group_by")?;
        let dedup_field = spell(&self.writer.dedup_field, "dedup_field")?;
        Ok(Options { schema: Some(schema), group_by, dedup_field, ..self.writer.clone() })
    }
}
