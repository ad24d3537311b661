//! Finding the cells in rows of CSV.
//!
//! The `csv` crate takes longer than all the rest of a load together, so separators are found here
//! 64 bytes at a time. A property test holds the result against that crate.

use memchr::{memchr, memchr_iter};
use ticksnap_table::Cell;
use wide::u8x16;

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
pub(super) struct Scanner<'a> {
    text: &'a [u8],
    marks: Marks,
    delimiter: u8,
    newline: u8,
    /// Where the next row begins.
    pub position: usize,
    /// Lines before it.
    pub line: u32,
    /// The content of cells with doubled quotes, each after a quote. Their places count on from the end of `text`.
    pub unescaped: Vec<u8>,
    /// What was wrong with the last row's quotes.
    pub fault: Option<&'static str>,
}

impl<'a> Scanner<'a> {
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
            let mut cell = Cell::new(start, end);
            if text[end] != self.delimiter {
                if text[end] == b'"' {
                    (cell, end) = self.cell_with_quote(start, end);
                }
                if text[end] == self.newline {
                    let has_return = cell.start() == start && end > start && text[end - 1] == b'\r';
                    take(count, if has_return { Cell::new(start, end - 1) } else { cell });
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
            return (Cell::new(start, end), end);
        };
        if !text[closing + 1..end].trim_ascii().is_empty() {
            self.fault =
                Some("text follows a closing quote; a quote inside a cell is written twice");
        }
        let content = &text[quote + 1..closing];
        if has_inner_marks {
            self.line += memchr_iter(self.newline, content).count() as u32;
            if content.contains(&b'"') {
                self.unescaped.push(b'"');
                let first = text.len() + self.unescaped.len();
                let mut is_second = false;
                self.unescaped.extend(content.iter().filter(|&&byte| {
                    byte != b'"' || {
                        is_second ^= true;
                        is_second
                    }
                }));
                return (Cell::new(first, text.len() + self.unescaped.len()), end);
            }
        }
        (Cell::new(quote + 1, closing), end)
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

            let mut reader = Scanner::new(&text, b',', b'\n');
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
