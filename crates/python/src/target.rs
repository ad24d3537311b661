//! A snapshot's address, and the options for writing and selecting.

use std::path::PathBuf;

use pyo3::prelude::*;
use ticksnap::{Locator, Place, Reader, Row, Schema, Selection};
use ticksnap_table::{SaveOptions, Spelling, time_zone};

use crate::error::{Error, Result};
use crate::waiting::duration;

#[pyclass(frozen, module = "ticksnap._native")]
pub struct Target {
    pub place: Place,
    /// The symbols that were given, without their prefixes.
    #[pyo3(get)]
    symbols: Vec<String>,
    #[pyo3(get)]
    locator: Option<PathBuf>,
}

#[pymethods]
impl Target {
    #[new]
    fn new(
        name: &str,
        storage: &str,
        database: Option<&str>,
        default_db: Option<&str>,
        locator: Option<PathBuf>,
        symbols: Vec<String>,
    ) -> Result<Self> {
        let locator = Locator::load_or_discover(locator)?;
        let (database, bare) =
            locator.resolve(database, symbols.iter().map(String::as_str), default_db)?;
        let place = Place::new(&database, name, storage.parse()?)?;
        Ok(Self {
            place,
            symbols: bare.into_iter().map(Into::into).collect(),
            locator: locator.path().map(Into::into),
        })
    }

    #[getter]
    fn name(&self) -> &str {
        self.place.name()
    }

    #[getter]
    fn database(&self) -> String {
        self.place.database_name()
    }

    #[getter]
    fn storage(&self) -> String {
        self.place.storage().to_string().to_lowercase()
    }
}

/// Bare symbols, a pattern, and whether a match discards.
#[derive(FromPyObject)]
pub struct Selected(Option<Vec<String>>, Option<String>, bool);

impl From<Selected> for Selection {
    fn from(Selected(symbols, pattern, discard): Selected) -> Self {
        let selection = symbols.map_or_else(Self::all, Self::of);
        match pattern {
            Some(pattern) if discard => selection.discarding(&pattern),
            Some(pattern) => selection.matching(&pattern),
            None => selection,
        }
    }
}

/// How the times of a table are spelt.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Times {
    time_format: Option<String>,
    timezone: Option<String>,
    date: Option<String>,
    date_order: Option<String>,
}

impl Times {
    pub fn spelling(self) -> Result<Spelling> {
        let date = |date: String| {
            date.parse().map_err(|_| Error::invalid("date", "give it as YYYY-MM-DD"))
        };
        Ok(Spelling {
            time_format: self.time_format.map(|format| format.parse()).transpose()?,
            timezone: self.timezone.as_deref().map(time_zone).transpose()?,
            date: self.date.map(date).transpose()?,
            date_order: self.date_order.map(|order| order.parse()).transpose()?,
            decimal: None,
        })
    }
}

/// How the rows of a table become ticks.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Reading {
    symbol_name_field: Option<String>,
    symbol: Option<String>,
    time_field: Option<String>,
    merge: bool,
    order: Option<String>,
    times: Times,
}

impl Reading {
    pub fn options(self, writer: ticksnap::Options) -> Result<SaveOptions> {
        Ok(SaveOptions {
            writer,
            symbol_name_field: self.symbol_name_field,
            symbol: self.symbol,
            time_field: self.time_field,
            merge: self.merge,
            order: self.order.map(|order| order.parse()).transpose()?,
            spelling: self.times.spelling()?,
            ..SaveOptions::default()
        })
    }
}

/// A dict has no layout, so the snapshot's own serves for one with the same fields in any order.
pub fn in_stored_order(options: &mut ticksnap::Options, place: &Place) -> Result<()> {
    if options.schema.is_some()
        && !options.starts_empty()
        && let Some(reader) = Reader::<Row>::at(place)?
        && let Some(given) = options.schema.as_mut().filter(|it| it.has_fields_of(reader.schema()))
    {
        *given = reader.schema().clone();
    }
    Ok(())
}

#[derive(FromPyObject)]
pub struct Options {
    schema: Option<Vec<(String, String)>>,
    num_ticks: Option<u64>,
    group_by: Option<Vec<String>>,
    reread_prevention_level: Option<u64>,
    expected_symbols_per_time_series: Option<u64>,
    expected_groups_per_symbol: Option<u64>,
    keep_snapshot_after_query: bool,
    allow_concurrent_writers: bool,
    remove_snapshot_upon_start: Option<bool>,
    dedup_field: Option<Vec<String>>,
    dedup_ties: Option<String>,
    journal_ticks: Option<u64>,
    checkpoint_interval: Option<f64>,
}

impl Options {
    pub fn at(self, target: &Target) -> Result<ticksnap::Options> {
        Ok(ticksnap::Options {
            schema: self
                .schema
                .map(|fields| Schema::parse(fields.iter().map(|(name, ty)| (&**name, &**ty))))
                .transpose()?,
            snapshot_storage: target.place.storage(),
            num_ticks: self.num_ticks,
            group_by: self.group_by,
            reread_prevention_level: self.reread_prevention_level,
            expected_symbols_per_time_series: self.expected_symbols_per_time_series,
            expected_groups_per_symbol: self.expected_groups_per_symbol,
            keep_snapshot_after_query: self.keep_snapshot_after_query,
            allow_concurrent_writers: self.allow_concurrent_writers,
            remove_snapshot_upon_start: self.remove_snapshot_upon_start,
            dedup_field: self.dedup_field,
            dedup_ties: self.dedup_ties.map(|ties| ties.parse()).transpose()?,
            journal_ticks: self.journal_ticks,
            checkpoint_interval: self
                .checkpoint_interval
                .map(|seconds| duration("checkpoint_interval", Some(seconds)))
                .transpose()?,
        })
    }
}
