//! Each contender behind the same traits.

pub mod iceoryx;
pub mod in_process;
pub mod lmdb;
pub mod ours;
pub mod redis;

use anyhow::Result;

use crate::workload::Tick;

pub trait Put {
    /// A handle or a name.
    type Key;
    fn put(&mut self, key: &Self::Key, tick: &Tick) -> Result<()>;
}

pub trait Get {
    type Key;
    /// The newest tick, or for a queue the next one, if there is any.
    fn get(&mut self, key: &Self::Key) -> Result<Option<Tick>>;
}

/// The writing end of a store, and its key for each symbol, in the order that loops visit them.
pub struct Writes<P: Put>(pub P, pub Vec<P::Key>);

/// The reading end, likewise.
pub struct Reads<G: Get>(pub G, pub Vec<G::Key>);

/// A store whose two ends are opened by the threads that use them.
pub trait Store: Sync {
    fn writer(&self) -> Result<Writes<impl Put>>;
    fn reader(&self) -> Result<Reads<impl Get>>;
}
