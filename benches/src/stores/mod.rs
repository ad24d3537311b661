//! Each contender behind the same two traits. Index `i` is the `i`th symbol that a loop visits.

pub mod iceoryx;
pub mod in_process;
pub mod lmdb;
pub mod ours;
pub mod redis;

use anyhow::Result;

use crate::workload::Tick;

pub trait Put {
    fn put(&mut self, index: usize, tick: &Tick) -> Result<()>;
}

pub trait Get {
    /// The newest tick, or for a queue the next one, if there is any.
    fn get(&mut self, index: usize) -> Result<Option<Tick>>;
}

/// A store whose two ends are opened by the threads that use them.
pub trait Store: Sync {
    fn writer(&self) -> Result<impl Put>;
    fn reader(&self) -> Result<impl Get>;
}
