//! A chunk of CSV as columns of cells.

use arrow_buffer::Buffer;
use ticksnap_table::{Cell, Misfit, Origin, Problem, Result, Rows, batch_of, quote};

use super::chunks::Chunk;
use super::dialect::Dialect;
use super::scanner::Scanner;

pub(super) fn split(chunk: Chunk, dialect: &Dialect) -> Result<Rows> {
    let Chunk { mut text, newline, lines, origin, is_torn } = chunk;
    let width = dialect.names.len();
    let capacity = lines.min(text.len() / width + 1);
    let mut columns: Vec<Vec<Cell>> = (0..width).map(|_| Vec::with_capacity(capacity)).collect();
    let mut offsets = Vec::with_capacity(capacity);
    let mut rows = Scanner::new(&text, dialect.delimiter, newline);
    let (mut misfits, mut extra) = (Vec::new(), Vec::new());
    while !rows.is_done() {
        let (start, line, row) = (rows.position, rows.line, offsets.len());
        let count =
            rows.next(|index, cell| columns.get_mut(index).unwrap_or(&mut extra).push(cell));
        if is_torn && rows.is_done() {
            rows.fault = Some("the stream ended in the middle of it");
        }
        // Most rows have the right width and begin with a digit or a letter unlike the header's.
        let first = text[start];
        if count == width
            && rows.fault.is_none()
            && first.is_ascii_alphanumeric()
            && !dialect.may_begin_header(&text[start..])
        {
            offsets.push(line);
            continue;
        }
        let is_blank = |cell: &Cell| rows.content(*cell).trim_ascii().is_empty();
        let cells = || columns.iter().map_while(|cells| cells.get(row));
        let is_header = count >= width
            && cells()
                .zip(&dialect.names)
                .all(|(cell, name)| rows.content(*cell).trim_ascii() == name.as_bytes());
        let has_extra = !extra.iter().all(is_blank);
        extra.clear();
        if is_header || (cells().all(is_blank) && !has_extra) {
            columns[..count.min(width)].iter_mut().for_each(|cells| cells.truncate(row));
            continue;
        }
        let shape = (count < width || has_extra)
            .then(|| format!("it has {count} cells, but the header has {width}"));
        if let Some(reason) = rows.fault.map(String::from).or(shape) {
            let reason =
                format!("{reason}: {}", quote(text[start..rows.position].trim_ascii_end()));
            misfits.push(Misfit::of_row(row, Problem::new(reason)));
            for cells in &mut columns {
                cells.truncate(row);
                cells.push(Cell::EMPTY);
            }
        }
        offsets.push(line);
    }
    let unescaped = rows.unescaped;
    text.extend(unescaped);
    let text = Buffer::from_vec(text);
    let columns = columns.iter().map(|cells| Cell::column(&text, cells));
    let columns = dialect.fields().zip(columns).map(|(field, column)| {
        column.map(|column| (field.with_data_type(column.data_type().clone()), column))
    });
    Ok(Rows {
        batch: batch_of(columns.collect::<Result<Vec<_>>>()?, offsets.len())?,
        origin: Origin { offsets: Some(offsets), ..origin },
        habits: dialect.habits,
        misfits,
        filtered: 0,
    })
}
