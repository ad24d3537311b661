//! Writing snapshots, keeping them safe across kills and reboots, and changing or removing them.

#![forbid(unsafe_code)]

mod admin;
mod alter;
mod background;
mod builder;
mod checkpoints;
mod dedup;
mod home;
mod lane;
mod options;
mod owner;
mod writer;

pub use admin::{Verified, freeze, remove, revert, verify};
pub use alter::{Alteration, Altered, alter};
pub use builder::WriterBuilder;
pub use checkpoints::Checkpoints;
pub use lane::{Outcome, SeriesId};
pub use options::Options;
pub use writer::Writer;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Whatever a panicking thread left behind is no worse than what a killed one leaves in the file.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
