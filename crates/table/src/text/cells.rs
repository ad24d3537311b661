//! Text that has been split into cells, but has no type yet.
//!
//! In Arrow a column of cells is a list view of bytes: each cell is a place in the text that it was
//! found in, so nothing is copied. A cell was quoted if a quote comes just before it there.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt8Type;
use arrow_array::{Array, ArrayRef, UInt8Array, make_array, new_empty_array};
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_schema::{DataType, Field as ArrowField};

use super::print::TextColumn;
use crate::Result;

/// The name of the list's item, which tells cells from a list of bytes.
const ITEM: &str = "ticksnap.cell";

/// What kind of input some rows are from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    /// Its columns come with their types.
    #[default]
    Typed,
    /// Cells with this delimiter between them.
    Csv(u8),
    /// Objects, which may lack any field.
    Json,
}

/// What is known of how an input was written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// Its kind.
    pub syntax: Syntax,
    /// Lines above the header that were ignored.
    pub title_lines: usize,
    /// Whether ticksnap wrote it, so that what is quoted is text.
    pub is_own_output: bool,
}

/// The place of a cell in its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    start: u32,
    len: u32,
}

impl Cell {
    /// No value.
    pub const EMPTY: Self = Self { start: 0, len: 0 };

    /// The cell from `start` up to `end`, without its quotes.
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    /// Its content.
    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start()..][..self.len as usize]
    }

    /// Where it begins.
    #[inline]
    pub fn start(self) -> usize {
        self.start as usize
    }

    /// The same cell in a text that begins `len` bytes later, if it lies there.
    #[inline]
    pub fn beyond(self, len: usize) -> Option<Self> {
        Some(Self { start: self.start.checked_sub(len as u32)?, ..self })
    }

    /// Its first eight bytes, with whatever follows it in the text, and its length.
    #[inline(always)]
    pub(crate) fn word(self, text: &[u8]) -> Option<(u64, usize)> {
        let bytes = text.get(self.start()..)?.first_chunk()?;
        Some((u64::from_le_bytes(*bytes), self.len as usize))
    }

    /// A column of `cells`, all of which lie in `text`.
    pub fn column(text: &Buffer, cells: &[Self]) -> Result<ArrayRef> {
        // `ListViewArray::new` would make a virtual call for each cell that it checks.
        let data_type = DataType::ListView(ArrowField::new(ITEM, DataType::UInt8, false).into());
        let data = (new_empty_array(&data_type).to_data().into_builder())
            .len(cells.len())
            .buffers(vec![
                Buffer::from_vec(cells.iter().map(|cell| cell.start).collect()),
                Buffer::from_vec(cells.iter().map(|cell| cell.len).collect()),
            ])
            .child_data(vec![UInt8Array::new(text.clone().into(), None).into_data()]);
        Ok(make_array(data.build()?))
    }
}

/// Whether a column of this type is one of [`Cell::column`].
pub(crate) fn is_cells(data_type: &DataType) -> bool {
    matches!(data_type, DataType::ListView(item) if item.name() == ITEM)
}

/// One column of cells.
pub(crate) struct Cells {
    pub text: Buffer,
    starts: ScalarBuffer<i32>,
    lens: ScalarBuffer<i32>,
    pub habits: Habits,
}

impl Cells {
    /// A column with a type gives its values as they print, and each counts as quoted.
    pub fn of(column: &ArrayRef, habits: Habits) -> Result<Self> {
        if let Some(list) = column.as_list_view_opt().filter(|list| is_cells(list.data_type())) {
            return Ok(Self {
                text: list.values().as_primitive::<UInt8Type>().values().inner().clone(),
                starts: list.offsets().clone(),
                lens: list.sizes().clone(),
                habits,
            });
        }
        let strings = TextColumn::new(column)?.to_strings(column.len())?;
        Ok(Self {
            text: strings.values().clone(),
            starts: strings.offsets().inner().slice(0, strings.len()),
            lens: strings.offsets().lengths().map(|len| len as i32).collect(),
            habits: Habits::default(),
        })
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Cell> {
        let places = self.starts.iter().zip(self.lens.iter());
        places.map(|(&start, &len)| Cell { start: start as u32, len: len as u32 })
    }

    #[inline]
    pub fn is_quoted(&self, cell: Cell) -> bool {
        self.habits.syntax == Syntax::Typed || self.text[..cell.start()].ends_with(b"\"")
    }

    /// Whether a cell is one of JSON's own numbers or words, which have one spelling everywhere.
    #[inline]
    pub fn is_json_literal(&self, cell: Cell) -> bool {
        self.habits.syntax == Syntax::Json && !self.is_quoted(cell)
    }

    /// Whether an empty cell is an empty text. Others quote their nulls too.
    #[inline]
    pub fn is_text_when_empty(&self, cell: Cell) -> bool {
        (self.habits.is_own_output || self.habits.syntax == Syntax::Json) && self.is_quoted(cell)
    }

    /// The content of a cell that is not text, unless it stands for a null.
    #[inline]
    pub fn value(&self, cell: Cell) -> Option<&[u8]> {
        Some(cell.of(&self.text).trim_ascii()).filter(|content| !means_null(content))
    }
}

/// Only where the column is not text: `NA` is also a ticker.
pub(crate) fn means_null(content: &[u8]) -> bool {
    const WORDS: [&str; 14] = [
        "", "null", "na", "n/a", "#n/a", "#n/a n/a", "<na>", "none", "nat", "\\n", "-", "--", "–",
        "—",
    ];
    !content.last().is_some_and(u8::is_ascii_digit)
        && WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(content))
}

/// A cell as messages show it.
pub fn quote(content: &[u8]) -> String {
    const SHOWN: usize = 80;
    let shown = &content[..content.len().min(SHOWN)];
    format!("{:?}{}", String::from_utf8_lossy(shown), if content.len() > SHOWN { "…" } else { "" })
}

/// The problem of bytes that are not text.
pub fn not_utf8(content: &[u8]) -> crate::Problem {
    crate::Problem::new(format!("{} is not valid UTF-8", quote(content))).or_set(
        "encoding",
        "windows-1252",
        "or whichever the file has",
    )
}
