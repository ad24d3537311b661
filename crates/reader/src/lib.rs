//! Reading snapshots, from any number of processes, without a lock and without writing anything.

#![forbid(unsafe_code)]

mod catalog;
mod cursor;
mod cut;
mod follower;
mod reader;
mod selection;
mod series;
mod tail;
mod ticks;

pub use cursor::Cursor;
pub use cut::{Cut, CutSeries};
pub use follower::{Event, Follower, FollowerBuilder};
pub use reader::{Reader, ReaderBuilder};
pub use selection::Selection;
pub use series::Series;
pub use ticks::{Stamped, Ticks};
