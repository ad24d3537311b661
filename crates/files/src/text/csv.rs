//! Splitting rows of CSV into cells.
//!
//! The `csv` crate takes longer than all the rest of a load together, so separators are found here
//! 64 bytes at a time. A property test holds the result against that crate.

use memchr::{memchr, memchr_iter};
use ticksnap_table::Misfit;
use wide::u8x16;

use super::Cell;
use super::chunks::Chunk;
use super::dialect::Dialect;
use crate::table::{Body, Table};

/// The quote that ends the cell opened at `opening`. Two in a row stand for one.
pub(super) fn closing_quote(text: &[u8], opening: usize) -> Option<usize> {
    let mut from = opening + 1;
    loop {
        let quote = from + memchr(b'"', &text[from..])?;
        if text.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}

/// The places of delimiters, line ends and quotes.
struct Marks {
    wanted: [u8x16; 3],
    block: usize,
    /// One bit for each mark of the block that has not been taken.
    bits: u64,
}

impl Marks {
    #[inline(always)]
    fn seek(&mut self, text: &[u8], to: usize) {
        let mut padded = [0; 64];
        let block = text[to..].first_chunk().unwrap_or_else(|| {
            padded[..text.len() - to].copy_from_slice(&text[to..]);
            &padded
        });
        let bits = |lane: &[u8; 16]| {
            let [a, b, c] = self.wanted.map(|wanted| u8x16::new(*lane).simd_eq(wanted));
            u64::from((a | b | c).to_bitmask())
        };
        self.bits = block.as_chunks().0.iter().rev().fold(0, |all, lane| all << 16 | bits(lane));
        self.block = to;
    }

    /// `text` ends with a line end that has not been taken, so there always is a next.
    #[inline(always)]
    fn next(&mut self, text: &[u8]) -> usize {
        while self.bits == 0 {
            self.seek(text, self.block + 64);
        }
        let at = self.block + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        at
    }
}

/// Reads one row after another from text that ends with a line end.
pub(super) struct Rows<'a> {
    text: &'a [u8],
    marks: Marks,
    delimiter: u8,
    newline: u8,
    /// Where the next row begins.
    pub position: usize,
    /// Lines before it.
    pub line: u32,
    /// The content of cells with doubled quotes. Their places count on from the end of `text`.
    pub unescaped: Vec<u8>,
    /// What was wrong with the last row's quotes.
    pub fault: Option<&'static str>,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a [u8], delimiter: u8, newline: u8) -> Self {
        let mut marks =
            Marks { wanted: [delimiter, newline, b'"'].map(u8x16::splat), block: 0, bits: 0 };
        marks.seek(text, 0);
        Self {
            text,
            marks,
            delimiter,
            newline,
            position: 0,
            line: 0,
            unescaped: Vec::new(),
            fault: None,
        }
    }

    pub fn is_done(&self) -> bool {
        self.position == self.text.len()
    }

    pub fn content(&self, cell: Cell) -> &[u8] {
        cell.beyond(self.text.len())
            .map_or_else(|| cell.of(self.text), |cell| cell.of(&self.unescaped))
    }

    /// Passes each cell of the next row to `take`, with its place, and returns how many there were.
    #[inline(always)]
    pub fn next(&mut self, mut take: impl FnMut(usize, Cell)) -> usize {
        let (text, mut start, mut count) = (self.text, self.position, 0);
        self.fault = None;
        loop {
            let mut end = self.marks.next(text);
            let mut cell = Cell::new(start, end, false);
            if text[end] != self.delimiter {
                if text[end] == b'"' {
                    (cell, end) = self.cell_with_quote(start, end);
                }
                if text[end] == self.newline {
                    let has_return = !cell.is_quoted() && end > start && text[end - 1] == b'\r';
                    take(count, if has_return { Cell::new(start, end - 1, false) } else { cell });
                    (self.position, self.line) = (end + 1, self.line + 1);
                    return count + 1;
                }
            }
            take(count, cell);
            (start, count) = (end + 1, count + 1);
        }
    }

    /// The cell from `start` whose first quote is at `quote`, and the place of the mark that ends it.
    #[inline(never)]
    fn cell_with_quote(&mut self, start: usize, quote: usize) -> (Cell, usize) {
        let text = self.text;
        let opens = text[start..quote].iter().all(|&byte| byte == b' ');
        let closing = opens.then(|| closing_quote(text, quote)).flatten();
        let mut end = quote;
        let mut has_inner_marks = false;
        while end <= closing.unwrap_or(quote) || text[end] == b'"' {
            end = self.marks.next(text);
            has_inner_marks |= closing.is_some_and(|closing| end < closing);
        }
        let Some(closing) = closing else {
            self.fault = self.fault.or(opens.then_some("a quote is never closed"));
            return (Cell::new(start, end, false), end);
        };
        if !text[closing + 1..end].trim_ascii().is_empty() {
            self.fault =
                Some("text follows a closing quote; a quote inside a cell is written twice");
        }
        let content = &text[quote + 1..closing];
        if has_inner_marks {
            self.line += memchr_iter(self.newline, content).count() as u32;
            if content.contains(&b'"') {
                let first = text.len() + self.unescaped.len();
                let mut is_second = false;
                self.unescaped.extend(content.iter().filter(|&&byte| {
                    byte != b'"' || {
                        is_second ^= true;
                        is_second
                    }
                }));
                return (Cell::new(first, text.len() + self.unescaped.len(), true), end);
            }
        }
        (Cell::new(quote + 1, closing, true), end)
    }
}

pub(super) fn split(chunk: Chunk, dialect: &Dialect) -> Table {
    let Chunk { mut text, newline, lines, mut origin } = chunk;
    let width = dialect.names.len();
    let capacity = lines.min(text.len() / width + 1);
    let mut columns: Vec<Vec<Cell>> = (0..width).map(|_| Vec::with_capacity(capacity)).collect();
    origin.offsets.reserve(capacity);
    let (mut rows, mut misfits, mut extra) =
        (Rows::new(&text, dialect.habits.delimiter, newline), Vec::new(), Vec::new());
    while !rows.is_done() {
        let (start, line, row) = (rows.position, rows.line, origin.offsets.len());
        let count =
            rows.next(|index, cell| columns.get_mut(index).unwrap_or(&mut extra).push(cell));
        // Most rows have the right width and begin with a digit or a letter unlike the header's.
        let first = text[start];
        if count == width
            && rows.fault.is_none()
            && first.is_ascii_alphanumeric()
            && !dialect.may_begin_header(&text[start..])
        {
            origin.offsets.push(line);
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
            let reason = format!(
                "{reason}: {}",
                super::cells::quote(text[start..rows.position].trim_ascii_end())
            );
            misfits.push(Misfit { row, column: None, reason, is_of_type: false });
            for cells in &mut columns {
                cells.truncate(row);
                cells.push(Cell::EMPTY);
            }
        }
        origin.offsets.push(line);
    }
    let unescaped = rows.unescaped;
    text.extend(unescaped);
    Table {
        names: dialect.names.clone(),
        body: Body::Text { text, columns, habits: dialect.habits },
        origin,
        misfits,
        filtered: 0,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_the_csv_crate_writes_is_read_back(rows in prop::collection::vec(prop::collection::vec("[a,;\" \n\ré]{0,40}", 2..5), 0..9), crlf: bool) {
            let terminator = if crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
            let mut writer = csv::WriterBuilder::new().flexible(true).terminator(terminator).from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let text = writer.into_inner().unwrap();

            let mut reader = Rows::new(&text, b',', b'\n');
            for row in &rows {
                let mut cells = Vec::new();
                reader.next(|_, cell| cells.push(cell));
                prop_assert_eq!(cells.iter().map(|&cell| str::from_utf8(reader.content(cell)).unwrap()).collect::<Vec<_>>(), row.clone());
                prop_assert_eq!(reader.fault, None);
            }
            prop_assert!(reader.is_done());
            prop_assert_eq!(reader.line as usize, memchr_iter(b'\n', &text).count());
        }
    }
}
