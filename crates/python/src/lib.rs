//! `ticksnap._native`: Python's values and Arrow's capsules to and from the Rust crates. The package
//! around it holds the signatures, the defaults and the docstrings.

mod error;
mod fast_call;
mod functions;
mod reader;
mod table;
mod target;
mod values;
mod views;
mod waiting;
mod writer;

use pyo3::prelude::*;

/// A join allocates hundreds of megabytes, which glibc would fault in afresh each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        functions::{
            alter, freeze, join, list_snapshots, remove, revert, save, symbol_table, verify,
        },
        reader::{Reader, Series},
        table::Batches,
        target::Target,
        views::{Blink, Follower, RingTable, TriggeredSnapshot, Variable},
        writer::{SeriesId, Writer},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        crate::fast_call::install(&module.py().get_type::<Writer>())
    }
}

/// Takes a lock without holding up the threads that could release it.
fn lock<'a, T>(py: Python<'_>, mutex: &'a std::sync::Mutex<T>) -> std::sync::MutexGuard<'a, T> {
    pyo3::sync::MutexExt::lock_py_attached(mutex, py)
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
