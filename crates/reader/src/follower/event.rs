//! What followers deliver.

use ticksnap_format::Row;

use crate::{Cut, Stamped};

/// What a [`super::Follower`] delivers.
#[derive(Debug)]
pub enum Event<'a, R = Row> {
    /// The whole state. It replaces whatever the follower has delivered before.
    Cut(Box<Cut<R>>),
    /// A new tick.
    Tick {
        /// Its bare symbol.
        symbol: &'a str,
        /// The id of its series, which no other series of this incarnation has.
        series: u32,
        /// The tick.
        tick: &'a Stamped<R>,
    },
    /// A series was emptied by `clear`.
    Cleared {
        /// Its bare symbol.
        symbol: &'a str,
        /// The id of the series.
        series: u32,
        /// The number that the clear took, and a record with only the `group_by` fields set.
        mark: &'a Stamped<R>,
    },
    /// The writer called `reset_dedup`.
    DedupReset,
    /// The follower fell more than `journal_ticks` behind and missed this many changes. A cut follows.
    Lapped(u64),
    /// The snapshot was reset, altered, restored, replaced or removed. A cut follows once it exists.
    Reset,
}
