//! CSV and JSON Lines. Both are split into the same cells, which are then typed in the same way.

mod cells;
mod chunks;
mod column;
mod csv;
mod dialect;
mod evidence;
mod json;
mod number;
mod time;

use std::io::Read;
use std::sync::Arc;

pub(crate) use cells::{Cell, Cells, Habits};
pub use column::parse_value;
pub(crate) use column::{Style, read_column, read_times};
pub(crate) use evidence::{Conventions, Evidence, could_be_mistaken};
pub(crate) use time::Clockwork;

use crate::dbn::DbnAsCsv;
use crate::source::Opened;
use crate::table::{Task, Tasks};
use crate::{Error, InputFormat, ReadOptions, Result};
use chunks::{Boundary, Chunks};

/// What a text file may not exceed.
pub mod limits {
    /// Bytes in a line, or in a row whose quotes span several.
    pub const LINE: usize = 16 << 20;
    /// Columns, or distinct fields of JSON.
    pub const COLUMNS: usize = 4096;
    /// Levels of JSON objects and arrays.
    pub const NESTING: usize = 64;
}

/// One task for each chunk of whole rows.
pub(crate) fn tasks(opened: Opened, options: &ReadOptions) -> Result<Tasks> {
    let Opened { name, format, bytes, stream, .. } = opened;
    let text: Box<dyn Read + Send> = match format {
        InputFormat::Dbn => Box::new(
            DbnAsCsv::new(bytes, stream.is_some()).map_err(|error| Error::in_file(&name, error))?,
        ),
        _ => {
            let mut decoding = encoding_rs_io::DecodeReaderBytesBuilder::new();
            let encoding = options.encoding.filter(|&encoding| encoding != encoding_rs::UTF_8);
            Box::new(
                decoding
                    .encoding(encoding)
                    .utf8_passthru(true)
                    .strip_bom(true)
                    .bom_override(true)
                    .build(bytes),
            )
        }
    };
    let mut chunks = Chunks::new(name.clone(), text, stream)?;
    chunks.skip_lines(options.skip_lines)?;
    let first_object = json::first_object(chunks.start(), chunks.newline())
        .filter(|_| options.format.is_none() && options.columns.is_none());
    if format == InputFormat::JsonLines || first_object.is_some() {
        chunks.skip_bytes(first_object.unwrap_or(0));
        let own = chunks.start().starts_with(b"{\"SYMBOL_NAME\":");
        let chunks = chunks.split_at(Boundary::Line);
        return Ok(Box::new(
            chunks.map(move |chunk| chunk.map(|chunk| lazily(move || json::split(chunk, own)))),
        ));
    }
    let mut dialect = dialect::detect(chunks.start(), chunks.newline(), options)
        .map_err(|reason| Error::in_file(&name, reason))?;
    chunks.skip_bytes(dialect.body_start);
    dialect.habits.is_dbn = format == InputFormat::Dbn;
    let (chunks, dialect) =
        (chunks.split_at(Boundary::Row { delimiter: dialect.habits.delimiter }), Arc::new(dialect));
    Ok(Box::new(chunks.map(move |chunk| {
        let dialect = dialect.clone();
        chunk.map(|chunk| lazily(move || Ok(csv::split(chunk, &dialect))))
    })))
}

fn lazily(split: impl FnOnce() -> Result<crate::table::Table> + Send + 'static) -> Task {
    Box::new(std::iter::once_with(split))
}
