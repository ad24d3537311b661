//! Tick files as they come, to Arrow batches and into snapshots; and batches to files and terminals.
//!
//! A source is cut into tasks, which threads turn into rows. What those mean is for
//! [`ticksnap_table::Ingest`] to say.

#![forbid(unsafe_code)]

mod arrow;
mod dbn;
mod input;
mod load;
mod options;
mod output;
mod parquet;
mod pipeline;
mod recognise;
mod reversal;
mod source;
mod survivors;
mod text;

pub use input::Input;
pub use load::{LoadOptions, Observer, describe, load};
pub use options::{InputFormat, ReadOptions};
pub use output::{Compression, JsonRows, Output, OutputFormat};
pub use source::{Progress, Source};
pub use text::{json_lines, limits};
pub use ticksnap_table::{Error, Result};
