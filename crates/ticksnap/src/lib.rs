//! The last N market-data ticks per symbol, in memory-mapped files. One process appends; any number
//! read without locks; snapshots survive restarts, kills and reboots.
//!
//! ```
//! use bytemuck::{Pod, Zeroable};
//! use ticksnap::{Reader, Writer};
//!
//! #[derive(Clone, Copy, Pod, Zeroable, ticksnap::Tick)]
//! #[repr(C)]
//! struct Quote {
//!     bid: f64,
//!     ask: f64,
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! # let db = ticksnap::Database::new("MARKET", folder.path()).without_checkpoints();
//! # /*
//! let db = ticksnap::Locator::discover()?.database("MARKET")?;
//! # */
//! let mut writer = Writer::<Quote>::builder(&db, "quotes").num_ticks(100).open()?;
//! writer.write("AAPL", ticksnap::now(), &Quote { bid: 189.50, ask: 189.52 })?;
//!
//! // Usually in another process:
//! let reader = Reader::<Quote>::open(&db, "quotes")?;
//! assert_eq!(reader.latest("AAPL")?.map(|tick| tick.record.bid), Some(189.50));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With [`Row`] in place of a struct, the same operations work on a [`Schema`] known at run time.

#![forbid(unsafe_code)]

pub use ticksnap_derive::Tick;
pub use ticksnap_format::os::now;
pub use ticksnap_format::{
    Bool, Bytes, Date, Decimal, DedupTies, Error, Feed, Field, FieldType, FieldValue, Fixed,
    Grouping, Nullable, Number, RawTick, RawTicks, Record, Result, Row, SYMBOL_NAME, Schema, Spec,
    Status, Str, TICK_TIME, Tick, Timestamp, Value, limits,
};
// For the crates that are built on this one.
#[doc(hidden)]
pub use ticksnap_format::{suggest, symbol_of};
pub use ticksnap_locator::{
    DEFAULT_DB, DEFAULT_NAME, Database, Listed, Locator, Place, Storage, split_symbol,
};
pub use ticksnap_reader::{
    Cursor, Cut, CutSeries, Event, Follower, FollowerBuilder, Reader, ReaderBuilder, Selection,
    Series, Stamped, Ticks,
};
pub use ticksnap_writer::{
    Alteration, Altered, Checkpoints, Options, Outcome, SeriesId, Verified, Writer, WriterBuilder,
    alter, freeze, remove, revert, verify,
};

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
