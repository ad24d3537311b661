//! CSV that a load takes back unchanged, and that a spreadsheet does not run.

use arrow_array::RecordBatch;
use ticksnap::{SYMBOL_NAME, Value};
use ticksnap_table::formula::needs_guard;
use ticksnap_table::{Result, TextColumn, could_be_mistaken, printable};

pub(super) fn write(
    batch: &RecordBatch,
    header: bool,
    is_terminal: bool,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (fields, columns, mut list) =
        (batch.schema_ref().fields(), TextColumn::all(batch)?, Vec::new());
    let write_text = |text: &str, may_be_mistaken: bool, out: &mut Vec<u8>| {
        let text = if is_terminal { printable(text) } else { text.into() };
        let text = text.as_bytes();
        let is_quoted = text.trim_ascii().len() < text.len().max(1)
            || (may_be_mistaken && could_be_mistaken(text));
        write_cell(text, is_quoted, needs_guard(text), out);
    };
    if header {
        write_row(fields.len(), out, |column, out| write_text(fields[column].name(), false, out));
    }
    // A load keeps symbols as text whatever they look like.
    let is_symbol: Vec<bool> = fields.iter().map(|field| field.name() == SYMBOL_NAME).collect();
    for row in 0..batch.num_rows() {
        write_row(columns.len(), out, |column, out| match columns[column].get(row) {
            Value::Str(text) => write_text(&text, !is_symbol[column], out),
            value @ Value::Array(_) => {
                list.clear();
                columns[column].write(&value, &mut list);
                write_cell(&list, false, false, out);
            }
            value => columns[column].write(&value, out),
        });
    }
    Ok(())
}

#[inline]
fn write_row(cells: usize, out: &mut Vec<u8>, mut write: impl FnMut(usize, &mut Vec<u8>)) {
    for column in 0..cells {
        out.extend((column > 0).then_some(b','));
        write(column, out);
    }
    out.push(b'\n');
}

fn write_cell(text: &[u8], is_quoted: bool, is_guarded: bool, out: &mut Vec<u8>) {
    // Semicolons and tabs too, since a spreadsheet may split there and run what follows.
    let is_quoted = is_quoted
        || text.iter().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t'));
    out.extend(is_quoted.then_some(b'"').into_iter().chain(is_guarded.then_some(b'\'')));
    for part in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(part);
        out.extend(part.ends_with(b"\"").then_some(b'"'));
    }
    out.extend(is_quoted.then_some(b'"'));
}
