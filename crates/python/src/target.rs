//! A snapshot's address, and the options for writing and selecting.

use std::path::PathBuf;

use pyo3::prelude::*;
use ticksnap::{Locator, Place, Schema, Selection};

use crate::error::Result;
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
    fn database(&self) -> &str {
        self.place.database().name()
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
