//! CSV and JSON. Both are only split into cells here, which get their types later and in one way.

mod chunks;
mod csv;
mod dialect;
mod json;
pub mod limits;
mod objects;
mod scanner;

use std::sync::Arc;

use ticksnap_table::{Error, Origin, Problem, Result, Rows};

use crate::options::{InputFormat, ReadOptions};
use crate::pipeline::{Tasks, lazily};
use crate::source::Opened;
use chunks::{Boundary, Chunk, Chunks};

/// One task for each chunk of whole rows.
pub(crate) fn tasks(opened: Opened, options: &ReadOptions) -> Result<Tasks> {
    let Opened { name, format, bytes, stream, is_wrapped, .. } = opened;
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .encoding(options.encoding.filter(|&encoding| encoding != encoding_rs::UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .bom_override(true)
        .build(bytes);
    let mut chunks = Chunks::new(name.clone(), Box::new(text), stream, is_wrapped)?;
    chunks.skip_lines(options.skip_lines)?;
    let may_be_json =
        format == InputFormat::JsonLines || options.format.is_none() && options.columns.is_none();
    if may_be_json && objects::are_not_on_lines(chunks.unread()) {
        chunks.read_through("object", |text| Box::new(objects::OnLines::new(text)));
    }
    chunks.fill_a_line()?;
    let first_object = json::first_object(chunks.start(), chunks.newline()).filter(|_| may_be_json);
    if format == InputFormat::JsonLines || first_object.is_some() || chunks.is_transformed() {
        chunks.skip_bytes(first_object.unwrap_or(0));
        let is_own = chunks.start().starts_with(b"{\"SYMBOL_NAME\":");
        let chunks = chunks.split_at(Boundary::Line);
        return Ok(Box::new(
            chunks.map(move |chunk| chunk.map(|chunk| lazily(move || json::split(chunk, is_own)))),
        ));
    }
    let dialect = dialect::detect(chunks.start(), chunks.newline(), options);
    let dialect =
        dialect.map_err(|problem: Problem| Error::from(problem.about(format!("{name}:"))))?;
    chunks.skip_bytes(dialect.body_start);
    let chunks = chunks.split_at(Boundary::Row { delimiter: dialect.delimiter });
    let dialect = Arc::new(dialect);
    Ok(Box::new(chunks.map(move |chunk| {
        let dialect = dialect.clone();
        chunk.map(|chunk| lazily(move || csv::split(chunk, &dialect)))
    })))
}

/// Splits JSON objects that have come some other way, each on a line that has its end.
pub fn json_lines(text: Vec<u8>, origin: Origin) -> Result<Rows> {
    json::split(Chunk { text, newline: b'\n', lines: 0, origin, is_torn: false }, false)
}
