//! Cells of text, as places in their chunk.

/// What is known of how a file was written.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Habits {
    pub delimiter: u8,
    /// Lines above the header that were ignored.
    pub title_lines: usize,
    /// Whether the names in the header have spaces around them, as the cells then will.
    pub is_padded: bool,
    /// Whether a row may lack any column, as in JSON.
    pub is_sparse: bool,
    /// Whether a quoted cell is meant exactly: its spaces count, and an empty one is not null.
    pub exact_quotes: bool,
    /// Whether ticksnap wrote it, so that what is quoted is text.
    pub is_own_output: bool,
    pub is_dbn: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cell {
    start: u32,
    /// Twice the length, plus one if it was quoted.
    tail: u32,
}

impl Cell {
    pub const EMPTY: Self = Self { start: 0, tail: 0 };

    #[inline(always)]
    pub fn new(start: usize, end: usize, quoted: bool) -> Self {
        Self { start: start as u32, tail: ((end - start) as u32) << 1 | u32::from(quoted) }
    }

    /// A quoted cell whose content is added to the end of `text`.
    pub fn append(text: &mut Vec<u8>, content: &[u8]) -> Self {
        text.extend_from_slice(content);
        Self::new(text.len() - content.len(), text.len(), true)
    }

    #[inline(always)]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..][..(self.tail >> 1) as usize]
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.start as usize
    }

    /// The same cell in a text that begins `len` bytes later, if it lies there.
    pub fn beyond(self, len: usize) -> Option<Self> {
        Some(Self { start: self.start.checked_sub(len as u32)?, ..self })
    }

    /// Its first eight bytes, with whatever follows it in the text, and its length.
    #[inline(always)]
    pub fn word(self, text: &[u8]) -> Option<(u64, usize)> {
        Some((
            u64::from_le_bytes(*text.get(self.start as usize..)?.first_chunk()?),
            (self.tail >> 1) as usize,
        ))
    }

    #[inline(always)]
    pub fn is_quoted(self) -> bool {
        self.tail & 1 != 0
    }
}

/// One column.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub text: &'a [u8],
    pub cells: &'a [Cell],
    pub habits: Habits,
}

impl<'a> Cells<'a> {
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        self.cells.iter().map(move |cell| cell.of(self.text))
    }

    /// The content of a cell that is not text, unless it stands for a null.
    #[inline]
    pub fn value(self, cell: Cell) -> Option<&'a [u8]> {
        let content = cell.of(self.text).trim_ascii();
        (!(means_null(content) || self.is_null_marker(content))).then_some(content)
    }

    #[inline(always)]
    pub fn is_null_marker(self, content: &[u8]) -> bool {
        self.habits.is_dbn && crate::dbn::NULL_MARKERS.contains(&content)
    }
}

/// Only where the column is not text: `NA` is also a ticker.
pub(super) fn means_null(content: &[u8]) -> bool {
    const WORDS: [&str; 9] = ["", "null", "na", "n/a", "#n/a", "<na>", "none", "nat", "\\n"];
    content.len() <= 4 && WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(content))
}

/// A cell as messages show it.
pub(super) fn quote(content: &[u8]) -> String {
    const SHOWN: usize = 80;
    let shown = &content[..content.len().min(SHOWN)];
    format!("{:?}{}", String::from_utf8_lossy(shown), if content.len() > SHOWN { "…" } else { "" })
}

pub(super) const NOT_UTF8: &str =
    "is not valid UTF-8; name the file's encoding with --encoding, as in --encoding windows-1252";
