//! What can go wrong with a file.

use std::io;

/// The result of reading or writing a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store or a table refused it, or an option was invalid.
    #[error(transparent)]
    Table(#[from] ticksnap_table::Error),

    /// A file as a whole cannot be read.
    #[error("{file}: {reason}")]
    File {
        /// Its name.
        file: String,
        /// What is wrong.
        reason: String,
    },

    /// A column could be read in two ways.
    #[error("column {column:?} is ambiguous: {reason}")]
    Ambiguous {
        /// Its name.
        column: String,
        /// The two readings, and the flag that settles it.
        reason: String,
    },

    /// One row cannot be read or stored.
    #[error("{place}, {reason}")]
    Row {
        /// Its file and line.
        place: String,
        /// Its column, its value and what is wrong.
        reason: String,
    },

    /// A load that had begun could not go on.
    #[error("{cause}\n{outcome}")]
    Stopped {
        /// What stopped it.
        cause: Box<Error>,
        /// How many rows were stored.
        outcome: String,
    },

    /// The output could not be written.
    #[error("cannot write the output: {0}")]
    Output(io::Error),
}

impl Error {
    pub(crate) fn in_file(file: &str, reason: impl ToString) -> Self {
        Self::File { file: file.into(), reason: reason.to_string() }
    }

    pub(crate) fn invalid(option: &'static str, reason: impl Into<String>) -> Self {
        ticksnap::Error::invalid(option, reason).into()
    }
}

impl From<ticksnap::Error> for Error {
    fn from(error: ticksnap::Error) -> Self {
        Self::Table(error.into())
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::Table(error.into())
    }
}
