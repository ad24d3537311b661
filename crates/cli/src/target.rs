//! From the command line to a snapshot.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ticksnap::{Database, Error, Feed, Locator, Place, Reader, Selection, Status, Storage};

use crate::console;

#[derive(Args)]
#[command(next_help_heading = "Database")]
pub struct Databases {
    /// The locator [default: $TICKSNAP_LOCATOR, ./locator.yaml or /etc/ticksnap/locator.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    locator: Option<PathBuf>,
    /// The database; it wins over a DB:: prefix on a symbol
    #[arg(long, global = true, value_name = "DB")]
    database: Option<String>,
    /// The database if nothing else names one [default: CEP_SNAPSHOT]
    #[arg(long, global = true, value_name = "DB")]
    default_db: Option<String>,
}

impl Databases {
    pub fn locator(&self) -> Result<Locator, Error> {
        Locator::load_or_discover(self.locator.as_ref())
    }

    /// The snapshot `name`, and `symbols` without their prefixes.
    pub fn resolve<'a>(&self, name: &str, symbols: &'a [String]) -> Result<(Place, Vec<&'a str>)> {
        let locator = self.locator()?;
        let (database, symbols) = locator.resolve(
            self.database.as_deref(),
            symbols.iter().map(String::as_str),
            self.default_db.as_deref(),
        )?;
        Ok((Place::new(&database, name, Storage::MemoryMappedFile)?, symbols))
    }

    pub fn is_given(&self) -> bool {
        self.database.is_some()
    }

    pub fn place(&self, name: &str) -> Result<Place> {
        Ok(self.resolve(name, &[])?.0)
    }

    /// Every database, or the one that was named.
    pub fn all(&self) -> Result<Vec<Database>> {
        let locator = self.locator()?;
        Ok(match &self.database {
            Some(name) => vec![locator.database(name)?],
            None => locator.databases().into(),
        })
    }
}

/// The name of a snapshot.
#[derive(Args)]
pub struct Name {
    /// The snapshot
    #[arg(default_value = ticksnap::DEFAULT_NAME)]
    pub name: String,
}

/// A snapshot, and some of its symbols.
#[derive(Args)]
pub struct Selected {
    #[command(flatten)]
    snapshot: Name,
    /// Only these symbols, bare or as DB::SYMBOL
    #[arg(value_name = "SYMBOL")]
    symbols: Vec<String>,
    /// Only symbols that this covers whole: % is any run, _ one character, and \ escapes
    #[arg(long)]
    pattern: Option<String>,
    /// Only symbols that the pattern does not cover
    #[arg(long, requires = "pattern")]
    discard_on_match: bool,
}

impl Selected {
    pub fn resolve(&self, databases: &Databases) -> Result<(Place, Selection)> {
        let (place, symbols) = databases.resolve(&self.snapshot.name, &self.symbols)?;
        let selection = if symbols.is_empty() { Selection::all() } else { Selection::of(symbols) };
        Ok(match &self.pattern {
            None => (place, selection),
            Some(pattern) if self.discard_on_match => (place, selection.discarding(pattern)),
            Some(pattern) => (place, selection.matching(pattern)),
        })
    }
}

pub fn open(place: &Place, wait: Option<Duration>) -> Result<Reader> {
    Ok(Reader::open_wait(place.database(), place.name(), wait.unwrap_or_default())?)
}

/// Opens a snapshot for its prices, and says so if they may be out of date.
pub fn open_for_prices(place: &Place, may_be_absent: bool) -> Result<Option<Reader>> {
    let reader = if may_be_absent { Reader::at(place)? } else { Some(open(place, None)?) };
    reader.iter().filter_map(|reader| warning(&reader.status())).for_each(console::note);
    Ok(reader)
}

pub fn warning(status: &Status) -> Option<&'static str> {
    match status {
        Status { restored: true, .. } => {
            Some("these ticks were restored from a checkpoint, and may be out of date")
        }
        Status { feed: Feed::Gap, .. } => {
            Some("the feed reports a gap, so these ticks may be out of date")
        }
        _ => None,
    }
}
