//! How to split a file into rows, where it does not say so itself.

use std::str::FromStr;

use ticksnap_table::{Error, Result, choose};

/// The options for reading. The default works out whatever can be worked out.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The format. By default the file's first bytes decide.
    pub format: Option<InputFormat>,
    /// The encoding of text without a byte-order mark. The default is UTF-8.
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// The separator of cells.
    pub delimiter: Option<u8>,
    /// The names of the columns of a file without a header.
    pub columns: Option<Vec<String>>,
    /// Lines to ignore at the start.
    pub skip_lines: usize,
}

/// A format that can be read. Any of them may be compressed with gzip or zstd, or be alone in a zip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormat {
    /// Cells separated by commas, semicolons, tabs or pipes.
    Csv,
    /// JSON objects, on a line each or in one array.
    JsonLines,
    /// Apache Parquet.
    Parquet,
    /// Arrow IPC, as a file or a stream.
    Arrow,
    /// Databento Binary Encoding.
    Dbn,
}

impl FromStr for InputFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = [
            ("csv", Self::Csv),
            ("jsonl", Self::JsonLines),
            ("json", Self::JsonLines),
            ("parquet", Self::Parquet),
            ("arrow", Self::Arrow),
            ("dbn", Self::Dbn),
        ];
        choose("input format", text, &named)
    }
}
