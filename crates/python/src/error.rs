//! Errors as the exceptions of `ticksnap._errors`.

use pyo3::prelude::*;
use ticksnap_table::Action;

/// The options of the way in that Python has. The others are for files.
const KEYWORDS: [&str; 9] = [
    "symbol_name_field",
    "symbol",
    "database",
    "time_field",
    "time_format",
    "timezone",
    "date",
    "date_order",
    "order",
];

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub enum Error {
    Table(Box<ticksnap_table::Error>),
    Python(PyErr),
    Closed,
}

impl Error {
    pub fn invalid(option: &'static str, reason: impl Into<String>) -> Self {
        ticksnap::Error::invalid(option, reason).into()
    }
}

impl From<ticksnap_table::Error> for Error {
    fn from(error: ticksnap_table::Error) -> Self {
        Self::Table(error.into())
    }
}

impl From<ticksnap::Error> for Error {
    fn from(error: ticksnap::Error) -> Self {
        ticksnap_table::Error::from(error).into()
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        ticksnap_table::Error::from(error).into()
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let (class, message) = match error {
            Error::Python(error) => return error,
            Error::Closed => ("StateError", "the writer is closed".into()),
            Error::Table(error) => (class_name(&error), error.worded(&as_python)),
        };
        let raise = |py: Python| {
            py.import("ticksnap._errors")?.getattr(class)?.call1((message,)).map(PyErr::from_value)
        };
        Python::attach(raise).unwrap_or_else(|error| error)
    }
}

fn as_python(action: &Action) -> Option<String> {
    Some(match action {
        Action::Set("merge", _) => "pass merge=True".into(),
        Action::Set(option, value) if KEYWORDS.contains(option) => {
            format!("pass {option}={value:?}")
        }
        Action::Set(..) => return None,
        Action::Declare(field, ty) => format!("pass a schema with {field:?}: {ty:?}"),
        Action::Alter(field, ty) => format!("call alter_snapshot with types={{{field:?}: {ty:?}}}"),
        Action::Revert(name) => format!("call revert_snapshot({name:?})"),
    })
}

fn class_name(error: &ticksnap_table::Error) -> &'static str {
    use ticksnap::Error::*;
    use ticksnap_table::Error::{Lapped, Store};
    match error {
        Store(NotFound { .. } | NothingToRevert { .. }) => "NotFoundError",
        Store(WriterExists { .. } | SeriesOwned { .. } | AlreadyExists { .. } | Frozen { .. }) => {
            "BusyError"
        }
        Store(NotASnapshot { .. } | NewerFormat { .. } | Damaged { .. }) => "DamagedError",
        Store(SlotsOutrun { .. } | JournalOutrun { .. }) | Lapped(_) => "OutrunError",
        Store(Forked | Deleted { .. } | StaleHandle | Superseded) => "StateError",
        Store(Io { cause, .. }) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
            "AccessError"
        }
        Store(Io { .. } | Checkpoint(_) | Refused { .. }) => "StorageError",
        _ => "InvalidError",
    }
}
