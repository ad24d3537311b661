//! A checkpoint: a file that is only ever appended to.
//!
//! ```text
//! head | keys, ticks ... commit, seal | keys, ticks ... commit, seal | ...
//!        the base                       a delta
//! ```
//!
//! Everything up to a commit is one moment. A seal follows once that is on the disk, so a bad frame
//! with a seal after it is damage, and one with none is a tail that a power cut tore.

mod frame;
mod read;
mod write;

use bytemuck::{Pod, Zeroable};

pub(crate) use self::read::Log;
pub use self::read::generation_of;
pub use self::write::Checkpointer;
use crate::store::Health;

/// What begins each part of a frame of ticks. A time and a record follow for each tick.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Run {
    series: u32,
    count: u32,
    /// The number of the last change, doubled, plus 1 if it no longer counts for dedup.
    number: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Commit {
    pub generation: u64,
    /// When the checkpoint was begun.
    pub time: i64,
    pub series: u64,
    pub health: Health,
}
