//! The formats that can be written, and what the name of a file asks for.

use std::path::Path;
use std::str::FromStr;

use ticksnap_table::{Error, Problem, Result, choose};

use super::sink::Compression;

/// A format that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    /// Aligned columns, for people.
    Table,
    /// With a header.
    Csv,
    /// One JSON object on each line.
    JsonLines,
    /// Apache Parquet.
    Parquet,
    /// An Arrow IPC file.
    Arrow,
}

impl FromStr for OutputFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = [
            ("table", Self::Table),
            ("csv", Self::Csv),
            ("jsonl", Self::JsonLines),
            ("parquet", Self::Parquet),
            ("arrow", Self::Arrow),
        ];
        choose("format", text, &named)
    }
}

impl OutputFormat {
    /// What a file's name asks for. A format that is `given` wins, and with no extension it is CSV.
    pub fn of_path(path: &Path, given: Option<Self>) -> Result<(Self, Option<Compression>)> {
        let extension = |path: &Path| {
            path.extension().map_or(String::new(), |it| it.to_string_lossy().to_lowercase())
        };
        let refuse = |extension: &str| {
            let known = ".csv, .jsonl, .parquet or .arrow, each perhaps with .gz or .zst";
            let cause = format!("ticksnap cannot write .{extension}, only {known}");
            Problem::new(cause).about(format!("{}:", path.display()))
        };
        let (compression, inner) = match &*extension(path) {
            "gz" | "gzip" => (Some(Compression::Gzip), extension(&path.with_extension(""))),
            "zst" | "zstd" => (Some(Compression::Zstd), extension(&path.with_extension(""))),
            other => (None, other.into()),
        };
        let format = match (&*inner, given) {
            ("zip" | "bz2" | "xz" | "lz4" | "7z" | "tar" | "tgz" | "xls" | "xlsx", _) => {
                return Err(refuse(&inner).into());
            }
            (_, Some(given)) => given,
            ("" | "txt", _) => Self::Csv,
            ("ndjson" | "json", _) => Self::JsonLines,
            ("feather" | "ipc", _) => Self::Arrow,
            ("pq", _) => Self::Parquet,
            (other, _) => other.parse().map_err(|_| {
                refuse(other).or_set("format", "FORMAT", "to write one of those under that name")
            })?,
        };
        Ok((format, compression))
    }
}
