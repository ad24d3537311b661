//! Splitting lines of JSON into cells. A nested field is named `outer.inner`; an array stays text.
//!
//! Values are only found here, not converted, so a number keeps every digit until its type is known.

use arrow_buffer::Buffer;
use arrow_schema::Field as ArrowField;
use foldhash::HashMap;
use memchr::memchr_iter;
use ticksnap_table::{
    Cell, Habits, Misfit, Origin, Problem, Result, Rows, Syntax, batch_of, not_utf8, quote,
};
use wide::u8x16;

use super::chunks::Chunk;
use super::limits;

/// Cells in a chunk. Lines that each bring fields of their own would otherwise fill memory with gaps.
const MOST_CELLS: usize = 1 << 23;

/// Why a line is not an object.
type Fault = String;

#[derive(Default)]
struct Columns {
    names: Vec<String>,
    cells: Vec<Vec<Cell>>,
    by_name: HashMap<Vec<u8>, usize>,
    /// The column after the last one seen, which the next field most likely is.
    expected: usize,
}

impl Columns {
    #[inline(always)]
    fn find(&mut self, prefix: &[u8], key: &[u8]) -> Result<usize, Fault> {
        let is_expected = prefix.is_empty()
            && self.names.get(self.expected).is_some_and(|name| name.as_bytes() == key);
        let column = if is_expected { self.expected } else { self.look_up(prefix, key)? };
        self.expected = column + 1;
        Ok(column)
    }

    fn look_up(&mut self, prefix: &[u8], key: &[u8]) -> Result<usize, Fault> {
        if self
            .names
            .get(self.expected)
            .is_some_and(|name| name.as_bytes().strip_prefix(prefix) == Some(key))
        {
            return Ok(self.expected);
        }
        let name = [prefix, key].concat();
        if let Some(&column) = self.by_name.get(&name) {
            return Ok(column);
        }
        if self.names.len() == limits::COLUMNS {
            return Err(format!("it has more than the limit of {} fields", limits::COLUMNS));
        }
        self.names.push(
            String::from_utf8(name.clone()).map_err(|_| not_utf8(&name).about("the name").cause)?,
        );
        self.cells.push(Vec::new());
        self.by_name.insert(name, self.names.len() - 1);
        Ok(self.names.len() - 1)
    }
}

#[derive(Default)]
struct Parser<'a> {
    /// The chunk up to the end of the present line.
    text: &'a [u8],
    at: usize,
    row: usize,
    columns: Columns,
    prefix: Vec<u8>,
    /// The content of strings with escapes, each after a quote. Their places count on from the end of `chunk`.
    unescaped: Vec<u8>,
    chunk: &'a [u8],
    line_start: usize,
    /// The last line that was parsed in full: the text before each value, and that value's column.
    shape: Vec<(Cell, usize)>,
    /// The text after its last value.
    ending: Cell,
    value_end: usize,
    /// That of its deepest value.
    depth: usize,
}

impl Parser<'_> {
    /// The next byte that is not white space, or zero at the end of the line.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.text.get(self.at) {
                Some(b' ' | b'\t' | b'\r') => self.at += 1,
                byte => return byte.copied().unwrap_or(0),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    #[cold]
    fn expected(&self, what: &str) -> Fault {
        format!(
            "it is not a JSON object: expected {what} at byte {}",
            self.at - self.line_start + 1
        )
    }

    fn line(&mut self) -> Result<(), Fault> {
        if self.line_like_the_last().is_some() {
            return Ok(());
        }
        self.shape.iter().for_each(|&(_, column)| self.columns.cells[column].truncate(self.row));
        self.prefix.clear();
        self.shape.clear();
        self.depth = 0;
        (self.columns.expected, self.at, self.value_end) = (0, self.line_start, self.line_start);
        let outcome = self.object(0).and_then(|()| {
            self.peek();
            if self.at == self.text.len() {
                Ok(())
            } else {
                Err(self.expected("the end of the line"))
            }
        });
        self.ending = Cell::new(self.value_end, self.text.len());
        if outcome.is_err() {
            self.shape.clear();
        }
        outcome
    }

    /// Most lines differ from the one before only in their values. Comparing the text between those
    /// does the work of finding and looking up every key.
    #[inline(always)]
    fn line_like_the_last(&mut self) -> Option<()> {
        self.shape.first()?;
        for index in 0..self.shape.len() {
            let (lead, column) = self.shape[index];
            self.pass_over(lead)?;
            // An object here would be columns of its own.
            let value = (self.peek() != b'{').then(|| self.value(self.depth).ok())??;
            self.columns.cells[column].push(value);
        }
        self.pass_over(self.ending).filter(|()| self.at == self.text.len())
    }

    #[inline(always)]
    fn pass_over(&mut self, earlier: Cell) -> Option<()> {
        let (expected, start) = (earlier.of(self.text), self.at);
        self.at += expected.len();
        let block =
            |start: usize| self.chunk.get(start..)?.first_chunk().map(|block| u8x16::new(*block));
        let is_same = match (block(earlier.start()), block(start)) {
            (Some(earlier), Some(here)) if expected.len() <= 16 => {
                earlier.simd_eq(here).to_bitmask().trailing_ones() as usize >= expected.len()
            }
            _ => self.text.get(start..self.at) == Some(expected),
        };
        (is_same && self.at <= self.text.len()).then_some(())
    }

    fn object(&mut self, depth: usize) -> Result<(), Fault> {
        self.enter(b'{', depth)?;
        if self.take(b'}') {
            return Ok(());
        }
        loop {
            let key = self.string()?;
            if !self.take(b':') {
                return Err(self.expected("a colon"));
            }
            if self.peek() == b'{' {
                let outer = self.prefix.len();
                self.prefix.extend(
                    content(key, self.text, &self.unescaped, self.chunk.len()).iter().chain(b"."),
                );
                limit_name(&self.prefix)?;
                self.object(depth + 1)?;
                self.prefix.truncate(outer);
            } else {
                let lead = Cell::new(self.value_end, self.at);
                let value = self.value(depth + 1)?;
                let column = self.store(key, value)?;
                self.shape.push((lead, column));
                (self.value_end, self.depth) = (self.at, self.depth.max(depth + 1));
            }
            if !self.take(b',') {
                return if self.take(b'}') {
                    Ok(())
                } else {
                    Err(self.expected("a comma or a closing brace"))
                };
            }
        }
    }

    #[inline(always)]
    fn enter(&mut self, bracket: u8, depth: usize) -> Result<(), Fault> {
        if depth >= limits::NESTING {
            return Err(format!(
                "it is nested deeper than the limit of {} levels",
                limits::NESTING
            ));
        }
        if self.take(bracket) { Ok(()) } else { Err(self.expected("an opening brace")) }
    }

    #[inline(always)]
    fn store(&mut self, key: Cell, value: Cell) -> Result<usize, Fault> {
        let column = self
            .columns
            .find(&self.prefix, content(key, self.text, &self.unescaped, self.chunk.len()))?;
        let cells = &mut self.columns.cells[column];
        if cells.len() != self.row {
            if cells.len() > self.row {
                return Err(format!("it has the field {:?} twice", self.columns.names[column]));
            }
            cells.resize(self.row, Cell::EMPTY);
        }
        cells.push(value);
        Ok(column)
    }

    #[inline(always)]
    fn value(&mut self, depth: usize) -> Result<Cell, Fault> {
        let (first, start) = (self.peek(), self.at);
        match first {
            b'"' => return self.string(),
            b'[' | b'{' => self.skip_nested(depth)?,
            _ => {
                self.at += find(&self.chunk[start..], |bytes| {
                    is(bytes, b',')
                        | is(bytes, b'}')
                        | is(bytes, b']')
                        | bytes.min(u8x16::splat(b' ')).simd_eq(bytes)
                });
                match &self.text[start..self.at] {
                    [b'0'..=b'9'] | [b'-' | b'0'..=b'9', .., b'0'..=b'9'] => {}
                    b"null" => return Ok(Cell::EMPTY),
                    // Not JSON, but what Python writes.
                    b"true" | b"false" | b"NaN" | b"Infinity" | b"-Infinity" => {}
                    _ => {
                        self.at = start;
                        return Err(self.expected("a value"));
                    }
                }
            }
        }
        Ok(Cell::new(start, self.at))
    }

    /// Checks an array, or an object within one.
    #[inline(never)]
    fn skip_nested(&mut self, depth: usize) -> Result<(), Fault> {
        let (opening, closing) = if self.peek() == b'[' { (b'[', b']') } else { (b'{', b'}') };
        self.enter(opening, depth)?;
        if self.take(closing) {
            return Ok(());
        }
        loop {
            if opening == b'{' && self.string().map(|_| !self.take(b':'))? {
                return Err(self.expected("a colon"));
            }
            self.value(depth + 1)?;
            if !self.take(b',') {
                return if self.take(closing) {
                    Ok(())
                } else {
                    Err(self.expected("a comma or a closing bracket"))
                };
            }
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Cell, Fault> {
        if !self.take(b'"') {
            return Err(self.expected("a string"));
        }
        let start = self.at;
        self.at = self.text.len().min(
            start
                + find(&self.chunk[start..], |bytes| {
                    is(bytes, b'"') | is(bytes, b'\\') | is(bytes, b'\n')
                }),
        );
        if self.text.get(self.at) != Some(&b'"') {
            return self.escaped_string(start - 1);
        }
        self.at += 1;
        Ok(Cell::new(start, self.at - 1))
    }

    #[cold]
    fn escaped_string(&mut self, opening: usize) -> Result<Cell, Fault> {
        let mut strings =
            serde_json::Deserializer::from_slice(&self.text[opening..]).into_iter::<String>();
        let Some(Ok(string)) = strings.next() else {
            return Err(self.expected("a string that is closed, with valid escapes and UTF-8,"));
        };
        self.at = opening + strings.byte_offset();
        self.unescaped.push(b'"');
        let start = self.chunk.len() + self.unescaped.len();
        self.unescaped.extend_from_slice(string.as_bytes());
        Ok(Cell::new(start, start + string.len()))
    }
}

#[inline(always)]
fn is(bytes: u8x16, wanted: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(wanted))
}

/// The place of the first byte that `ends` a value, or the length. Values are too short to repay a
/// call to `memchr`.
#[inline(always)]
fn find(text: &[u8], ends: impl Fn(u8x16) -> u8x16) -> usize {
    let mut at = 0;
    while at < text.len() {
        let block = text[at..].first_chunk().copied().unwrap_or_else(|| {
            std::array::from_fn(|index| text.get(at + index).copied().unwrap_or(0))
        });
        match ends(u8x16::new(block)).to_bitmask() {
            0 => at += 16,
            found => return text.len().min(at + found.trailing_zeros() as usize),
        }
    }
    text.len()
}

#[inline(always)]
fn content<'a>(cell: Cell, text: &'a [u8], unescaped: &'a [u8], chunk_len: usize) -> &'a [u8] {
    cell.beyond(chunk_len).map_or_else(|| cell.of(text), |cell| cell.of(unescaped))
}

/// Every field below an object repeats its name, so a long one could multiply a line's size.
fn limit_name(prefix: &[u8]) -> Result<(), Fault> {
    ticksnap::limits::FIELD_NAME.check(prefix.len()).map_err(|error| error.to_string())
}

/// Where the first object begins, if the text is JSON Lines. A few lines of title may come first.
pub(super) fn first_object(text: &[u8], newline: u8) -> Option<usize> {
    let mut start = 0;
    for line in text.split_inclusive(|&byte| byte == newline).take(8) {
        match line.trim_ascii() {
            [b'{', ..] if text[..start].trim_ascii().is_empty() => return Some(start),
            [b'{', b'"', .., b'}'] if !text[..start].contains(&b'[') => return Some(start),
            _ => start += line.len(),
        }
    }
    None
}

pub(super) fn split(chunk: Chunk, is_own_output: bool) -> Result<Rows> {
    let Chunk { mut text, newline, origin, .. } = chunk;
    let mut parser = Parser { chunk: &text, ..Parser::default() };
    let (mut misfits, mut offsets, mut start) = (Vec::new(), Vec::new(), 0);
    for (line, end) in (0..).zip(memchr_iter(newline, &text)) {
        (parser.text, parser.row) = (&text[..end], offsets.len());
        (parser.at, parser.line_start) = (start, start);
        let content = &text[std::mem::replace(&mut start, end + 1)..end];
        if content.trim_ascii_start().is_empty() {
            continue;
        }
        if let Err(fault) = parser.line() {
            parser.columns.cells.iter_mut().for_each(|cells| cells.truncate(parser.row));
            let problem = Problem::new(format!("{fault}: {}", quote(content)));
            misfits.push(Misfit::of_row(parser.row, problem));
        }
        offsets.push(line);
        if parser.columns.names.len() * offsets.len() > MOST_CELLS {
            let place = origin.place(line as usize);
            let cause = "the lines up to here have too few fields in common to be one table";
            return Err(Problem::new(format!("{place}, {cause}")).into());
        }
    }
    let Parser { columns: Columns { names, cells, .. }, unescaped, .. } = parser;
    text.extend(unescaped);
    let text = Buffer::from_vec(text);
    let column = |(name, mut cells): (String, Vec<Cell>)| {
        cells.resize(offsets.len(), Cell::EMPTY);
        let column = Cell::column(&text, &cells)?;
        Ok((ArrowField::new(name, column.data_type().clone(), true), column))
    };
    let columns = names.into_iter().zip(cells).map(column).collect::<Result<Vec<_>>>()?;
    Ok(Rows {
        batch: batch_of(columns, offsets.len())?,
        origin: Origin { offsets: Some(offsets), ..origin },
        habits: Habits { syntax: Syntax::Json, is_own_output, ..Habits::default() },
        misfits,
        filtered: 0,
    })
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;
    use arrow_array::types::UInt8Type;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Map, Value};

    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        prop_oneof![
            any::<i64>().prop_map(Value::from),
            any::<bool>().prop_map(Value::from),
            (-1e9..1e9).prop_map(Value::from),
            "[a\"\\\\{},:\n é]{1,20}".prop_map(Value::from),
            prop::collection::vec("[a\\]\"]{0,3}", 0..3).prop_map(Value::from),
            Just(Value::Null),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_serde_writes_is_read_back(objects in prop::collection::vec(prop::collection::btree_map("[ab\"]", value(), 0..4), 1..9)) {
            let lines = objects.iter().map(|object| format!("{}\n", Value::from(Map::from_iter(object.clone()))));
            let text = lines.collect::<String>().into_bytes();
            let rows = split(Chunk { text, newline: b'\n', lines: 0, origin: Origin::counting("line", 1), is_torn: false }, false).unwrap();
            prop_assert_eq!((rows.len(), &rows.misfits), (objects.len(), &Vec::new()));
            for (row, object) in objects.iter().enumerate() {
                prop_assert!(object.keys().all(|name| rows.batch.column_by_name(name).is_some()));
                for (field, column) in rows.batch.schema_ref().fields().iter().zip(rows.batch.columns()) {
                    let expected = match object.get(field.name()) {
                        None | Some(Value::Null) => String::new(),
                        Some(Value::String(text)) => text.clone(),
                        Some(other) => other.to_string(),
                    };
                    let cell = column.as_list_view::<i32>().value(row);
                    prop_assert_eq!(&cell.as_primitive::<UInt8Type>().values()[..], expected.as_bytes());
                }
            }
        }
    }
}
