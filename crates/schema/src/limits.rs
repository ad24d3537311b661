//! What the store refuses. Each limit is far above real use.

use crate::{Error, Result};

/// An upper bound, with the name that an error gives it.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    what: &'static str,
    /// The highest value allowed.
    pub max: u64,
}

impl Limit {
    /// A limit of `max` on `what`.
    pub const fn new(what: &'static str, max: u64) -> Self {
        Self { what, max }
    }

    /// Fails if `found` is past the limit.
    #[inline]
    pub fn check(self, found: impl TryInto<u64>) -> Result<()> {
        match found.try_into().unwrap_or(u64::MAX) {
            found if found > self.max => {
                Err(Error::Limit { what: self.what, found, limit: self.max })
            }
            _ => Ok(()),
        }
    }
}

/// Bytes in a snapshot's name, which is also the name of a folder.
pub const NAME: Limit = Limit::new("the length of the snapshot name in bytes", 255);
/// Bytes in a symbol.
pub const SYMBOL: Limit = Limit::new("the length of the symbol in bytes", 1023);
/// Bytes in a field's name.
pub const FIELD_NAME: Limit = Limit::new("the length of a field name in bytes", 255);
/// Fields in a record.
pub const FIELDS: Limit = Limit::new("the number of fields", 4096);
/// Bytes in a record.
pub const RECORD: Limit = Limit::new("the size of the record in bytes", 1 << 20);
/// Ticks kept per series.
pub const NUM_TICKS: Limit = Limit::new("num_ticks", 10_000_000);
/// Spare versions per series.
pub const LEVEL: Limit = Limit::new("reread_prevention_level", 1000);
/// Slots in the ring of one series.
pub const SLOTS: Limit = Limit::new("num_ticks * (reread_prevention_level + 1)", (1 << 28) - 1);
/// Bytes in one ring, be it a series or a journal.
pub const RING: Limit = Limit::new("the size of one series or journal in bytes", 1 << 34);
/// Entries in a journal.
pub const JOURNAL_TICKS: Limit = Limit::new("journal_ticks", 1 << 27);
/// Series in a snapshot.
pub const SERIES: Limit = Limit::new("the number of series", 60_000_000);
/// Writer threads on a snapshot at one time.
pub const LANES: Limit = Limit::new("the number of concurrent writers", 64);
/// Bytes in a snapshot's file.
pub const FILE: Limit = Limit::new("the size of the snapshot in bytes", 1 << 42);
/// Bytes in a bookmark.
pub const BOOKMARK: Limit = Limit::new("the size of the bookmark in bytes", 1 << 32);
/// Bytes in a locator file.
pub const LOCATOR: Limit = Limit::new("the size of the locator in bytes", 1 << 20);
