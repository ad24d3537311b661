//! Tick files as they come, to Arrow batches and into snapshots; and batches to files and terminals.
//!
//! A source is cut into tasks, which threads turn into tables of cells. A survey of the first
//! tables, or of all, gives each column its type. A plan then turns each table into a batch.

#![forbid(unsafe_code)]

mod batch;
mod columnar;
mod dbn;
mod error;
mod input;
mod load;
mod options;
mod output;
mod pipeline;
mod plan;
mod source;
mod survey;
mod survivors;
mod table;
mod text;

pub use batch::Batch;
pub use error::{Error, Result};
pub use input::{Input, Purpose};
pub use load::{DESCRIBED_BAD_ROWS, LoadOptions, Loaded, Observer, Progress, describe, load};
pub use options::{DateOrder, DecimalMark, InputFormat, ReadOptions, TimeFormat};
pub use output::{JsonRows, Output, OutputFormat, TextColumn, printable};
pub use plan::Plan;
pub use source::Source;
pub use text::{limits, parse_value};
