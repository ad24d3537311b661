//! Errors as the exceptions of `ticksnap._errors`.

use pyo3::prelude::*;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub enum Error {
    Table(Box<ticksnap_table::Error>),
    Python(PyErr),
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
        let error = match error {
            Error::Python(error) => return error,
            Error::Table(error) => *error,
        };
        let raise = |py: Python| {
            let class = py.import("ticksnap._errors")?.getattr(class_name(&error))?;
            class.call1((error.to_string(),)).map(PyErr::from_value)
        };
        Python::attach(raise).unwrap_or_else(|error| error)
    }
}

fn class_name(error: &ticksnap_table::Error) -> &'static str {
    use ticksnap::Error::*;
    use ticksnap_table::Error::{Lapped, Store};
    match error {
        Store(NotFound { .. }) => "NotFoundError",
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
