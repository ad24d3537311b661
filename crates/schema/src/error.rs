//! The one error type of the store.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// The result of an operation on the store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Each message names the cause and, where there is one, the remedy.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("invalid {option}: {reason}")]
    InvalidOption { option: &'static str, reason: String },

    #[error("{what} is {found}, but the limit is {limit}")]
    Limit { what: &'static str, found: u64, limit: u64 },

    #[error("there is no field {name:?}{hint}")]
    UnknownField { name: String, hint: String },

    #[error("field {field:?} cannot hold the value: {reason}")]
    DoesNotFit { field: String, reason: String },

    #[error("the record does not match the snapshot's fields:\n{differences}")]
    SchemaMismatch { differences: String },

    #[error(
        "{option} is {given}, but the snapshot has {stored}; \
         leave the option out, alter the snapshot, or replace it"
    )]
    OptionMismatch { option: &'static str, given: String, stored: String },

    #[error("locator {locator}: {reason}")]
    Locator { locator: String, reason: String },

    #[error("there is no snapshot {snapshot}{hint}")]
    NotFound { snapshot: String, hint: String },

    #[error("snapshot {snapshot} already exists; remove it or choose another name")]
    AlreadyExists { snapshot: String },

    #[error(
        "snapshot {snapshot} already has a writer; stop it or wait for it \
         (threads of one process can share a snapshot with allow_concurrent_writers)"
    )]
    WriterExists { snapshot: String },

    #[error("a series of {symbol:?} belongs to another writer thread; give each series one writer")]
    SeriesOwned { symbol: String },

    #[error("snapshot {snapshot} is frozen and cannot change; remove it or choose another name")]
    Frozen { snapshot: String },

    #[error(
        "snapshot {snapshot} has nothing to go back to: only a replacement that failed part of the way keeps what it replaced, until the next write"
    )]
    NothingToRevert { snapshot: String },

    #[error("{}: {reason}", path.display())]
    Refused { path: PathBuf, reason: String },

    #[error("{} is not a ticksnap snapshot; move it away or choose another name", path.display())]
    NotASnapshot { path: PathBuf },

    #[error(
        "{} has format version {found}, and this release reads up to {supported}; upgrade ticksnap",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u64, supported: u64 },

    #[error("{} is damaged: {reason}; {remedy}", path.display())]
    Damaged { path: PathBuf, reason: String, remedy: String },

    #[error("the snapshot was replaced or removed; reopen it")]
    Superseded,

    #[error(
        "the handle belongs to another snapshot, or to this one before a reset; resolve it again"
    )]
    StaleHandle,

    #[error(
        "the writer overwrote the ticks during every attempt to read them; \
         raise reread_prevention_level (now {level})"
    )]
    SlotsOutrun { level: u32 },

    #[error(
        "the writer outran the journal during every attempt at a cut; \
         raise journal_ticks (now {journal_ticks}), or use a scan"
    )]
    JournalOutrun { journal_ticks: u32 },

    #[error("the snapshot is grouped by [{group_by}], so {reason}")]
    Group { group_by: String, reason: &'static str },

    #[error(
        "{symbol:?} has no tick to update; its first must have every field that is not nullable"
    )]
    NothingToUpdate { symbol: String },

    #[error("the writer was inherited through fork; only the process that opened it can write")]
    Forked,

    #[error("{} was deleted from outside; close the writer and open it again", path.display())]
    Deleted { path: PathBuf },

    #[error("the last checkpoint failed, so a power cut would lose recent ticks: {0}")]
    Checkpoint(io::Error),

    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

/// The message, since this is what `unwrap` and a failed `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    /// An option that cannot be used.
    pub fn invalid(option: &'static str, reason: impl Into<String>) -> Self {
        Self::InvalidOption { option, reason: reason.into() }
    }

    /// A file whose content makes no sense, with no other to fall back on.
    #[cold]
    pub fn damaged(path: impl AsRef<Path>, reason: impl Into<String>) -> Self {
        let remedy = "restore a backup, or replace the snapshot".into();
        Self::Damaged { path: path.as_ref().into(), reason: reason.into(), remedy }
    }

    /// Wraps the failure of a system call, for `map_err`.
    pub fn io<E: Into<io::Error>>(
        action: &'static str,
        path: impl AsRef<Path>,
    ) -> impl FnOnce(E) -> Self {
        move |cause| Self::Io { action, path: path.as_ref().into(), cause: cause.into() }
    }
}

/// The end of a message about an unknown name: its near match, or else the names that exist.
pub fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const NEAR: f64 = 0.8;
    const LISTED: usize = 20;

    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => String::new(),
        Some(best) if likeness(best) >= NEAR => format!("; did you mean {best:?}?"),
        Some(_) if known.len() > LISTED => format!("; the first few are {:?}", &known[..LISTED]),
        Some(_) => format!("; the choices are {known:?}"),
    }
}
