//! What can go wrong with a table.

use std::fmt;

/// The result of an operation on a table.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on a table failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store refused it, or an option was invalid.
    #[error(transparent)]
    Store(#[from] ticksnap::Error),

    /// Arrow refused it.
    #[error(transparent)]
    Arrow(#[from] arrow_schema::ArrowError),

    /// A cell cannot be stored.
    #[error("row {}, {}", .0.row, .0)]
    Misfit(Misfit),

    /// A view that needs every tick missed this many. It carries on from the present.
    #[error("{0} ticks were missed; poll more often, or raise journal_ticks")]
    Lapped(u64),
}

impl Error {
    pub(crate) fn invalid(option: &'static str, reason: impl Into<String>) -> Self {
        ticksnap::Error::invalid(option, reason).into()
    }
}

/// A row that cannot be used as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misfit {
    /// Its place in its batch, from zero.
    pub row: usize,
    /// The column at fault, unless it is the row as a whole.
    pub column: Option<String>,
    /// What is wrong, with the value.
    pub reason: String,
    /// Whether a wider type for the column could hold the value.
    pub is_of_type: bool,
}

impl Misfit {
    /// A cell that no type would mend.
    pub fn in_cell(row: usize, column: &str, reason: impl Into<String>) -> Self {
        Self { row, column: Some(column.into()), reason: reason.into(), is_of_type: false }
    }

    /// A cell that does not fit its column's type.
    pub fn of_type(row: usize, column: &str, reason: impl Into<String>) -> Self {
        Self { is_of_type: true, ..Self::in_cell(row, column, reason) }
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.column.iter().try_for_each(|column| write!(f, "column {column:?}: "))?;
        f.write_str(&self.reason)
    }
}
