//! Text columns in any of Arrow's layouts, read where they lie.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeStringArray, StringArray, StringViewArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use foldhash::{HashMap, HashMapExt};

use crate::{Error, Result};

/// A column of text.
#[derive(Clone, Debug)]
pub struct Symbols {
    texts: Texts,
    /// For a dictionary, the place of each row's text.
    keys: Option<Vec<usize>>,
    nulls: Option<NullBuffer>,
}

#[derive(Clone, Debug)]
enum Texts {
    Small(StringArray),
    Large(LargeStringArray),
    Views(StringViewArray),
}

impl Texts {
    #[inline(always)]
    fn get(&self, index: usize) -> &str {
        match self {
            Self::Small(texts) => texts.value(index),
            Self::Large(texts) => texts.value(index),
            Self::Views(texts) => texts.value(index),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Small(texts) => texts.len(),
            Self::Large(texts) => texts.len(),
            Self::Views(texts) => texts.len(),
        }
    }
}

impl Symbols {
    /// `None` unless the column holds text.
    pub fn of_text(column: &dyn Array) -> Option<Self> {
        let dictionary = column.as_any_dictionary_opt();
        let values = dictionary.map_or(column, |dictionary| dictionary.values());
        let texts = match values.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View if values.is_empty() => {
                Texts::Small(vec![""].into())
            }
            DataType::Utf8 => Texts::Small(values.as_string().clone()),
            DataType::LargeUtf8 => Texts::Large(values.as_string().clone()),
            DataType::Utf8View => Texts::Views(values.as_string_view().clone()),
            _ => return None,
        };
        let keys = dictionary.map(|dictionary| {
            if values.is_empty() { vec![0; column.len()] } else { dictionary.normalized_keys() }
        });
        Some(Self {
            texts,
            keys,
            nulls: column.logical_nulls().filter(|nulls| nulls.null_count() > 0),
        })
    }

    /// A column of symbols. Some venues number their instruments, so integers count too.
    pub(crate) fn new(name: &str, column: &ArrayRef) -> Result<Self> {
        let as_text = || {
            let data_type = match column.data_type() {
                DataType::Dictionary(_, values) => values,
                other => other,
            };
            if !(data_type.is_integer() || data_type.is_null() || data_type.is_binary()) {
                return None;
            }
            Self::of_text(&arrow_cast::cast(column, &DataType::Utf8).ok()?)
        };
        Self::of_text(column).or_else(as_text).ok_or_else(|| {
            Error::invalid(
                "symbol_name_field",
                format!("{name:?} is {}, but a symbol is text or an integer", column.data_type()),
            )
        })
    }

    /// One symbol for all of `rows`.
    pub(crate) fn repeat(symbol: &str, rows: usize) -> Self {
        Self { texts: Texts::Small(vec![symbol].into()), keys: Some(vec![0; rows]), nulls: None }
    }

    /// The text of a row, unless it is null.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&str> {
        let index = self.keys.as_ref().map_or(row, |keys| keys[row]);
        self.is_valid(row).then(|| self.texts.get(index))
    }

    #[inline(always)]
    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// Whether any row is null.
    pub fn has_nulls(&self) -> bool {
        self.nulls.is_some()
    }

    /// Bytes in the longest text.
    pub(crate) fn longest(&self) -> usize {
        let longest = match &self.texts {
            Texts::Small(texts) => texts.offsets().lengths().max(),
            Texts::Large(texts) => texts.offsets().lengths().max(),
            Texts::Views(texts) => texts.lengths().max().map(|len| len as usize),
        };
        longest.unwrap_or(0)
    }

    pub(crate) fn has_nul_character(&self) -> bool {
        let has_nul = |bytes: &[u8]| memchr::memchr(0, bytes).is_some();
        match &self.texts {
            Texts::Small(texts) => {
                let (first, last) = (texts.offsets()[0], texts.offsets()[texts.len()]);
                has_nul(&texts.values()[first as usize..last as usize])
            }
            texts => (0..texts.len()).any(|index| texts.get(index).as_bytes().contains(&0)),
        }
    }

    /// Calls `take` with each of `rows` and the code of its text, unless that is null. Codes count
    /// from zero, in the order in which the texts are met.
    #[inline]
    pub(crate) fn for_each_code(
        &self,
        rows: impl Iterator<Item = usize>,
        mut take: impl FnMut(usize, Option<u32>),
    ) {
        const UNKNOWN: u32 = u32::MAX;
        let mut known = Known::default();
        let mut by_key = vec![UNKNOWN; if self.keys.is_some() { self.texts.len() } else { 0 }];
        for row in rows {
            let code = match (self.packed(row), &self.keys) {
                (Some(packed), _) => Some(known.code_of_short(packed)),
                (None, None) => self.get(row).map(|text| known.code(text)),
                (None, Some(keys)) => self.is_valid(row).then(|| {
                    let code = &mut by_key[keys[row]];
                    if *code == UNKNOWN {
                        *code = known.code(self.texts.get(keys[row]));
                    }
                    *code
                }),
            };
            take(row, code);
        }
    }

    /// What [`pack`] would give for a row, taken from the buffers with no branch on its length.
    #[inline(always)]
    fn packed(&self, row: usize) -> Option<u64> {
        let from = |bytes: &[u8], start: usize, end: usize| {
            Some((u64::from_le_bytes(*bytes.get(start..)?.first_chunk()?), end - start))
        };
        let (word, len) = match &self.texts {
            _ if self.keys.is_some() || self.nulls.is_some() => return None,
            Texts::Small(texts) => from(
                texts.values(),
                texts.offsets()[row] as usize,
                texts.offsets()[row + 1] as usize,
            )?,
            Texts::Large(texts) => from(
                texts.values(),
                texts.offsets()[row] as usize,
                texts.offsets()[row + 1] as usize,
            )?,
            Texts::Views(texts) => {
                ((texts.views()[row] >> 32) as u64, texts.views()[row] as u32 as usize)
            }
        };
        (len < 8).then(|| word & !(!0 << (8 * len)) | (len as u64) << 56)
    }
}

/// Text of up to seven bytes as one word, with its length.
fn pack(text: &str) -> Option<u64> {
    (text.len() < 8).then(|| {
        text.bytes().rev().fold(0, |word, byte| word << 8 | u64::from(byte))
            | (text.len() as u64) << 56
    })
}

struct Known<'a> {
    short: HashMap<u64, u32>,
    long: HashMap<&'a str, u32>,
}

impl Default for Known<'_> {
    fn default() -> Self {
        Self { short: HashMap::with_capacity(4096), long: HashMap::new() }
    }
}

impl<'a> Known<'a> {
    fn next_code(&self) -> u32 {
        (self.short.len() + self.long.len()) as u32
    }

    #[inline(always)]
    fn code_of_short(&mut self, packed: u64) -> u32 {
        self.short.get(&packed).copied().unwrap_or_else(|| self.add_short(packed))
    }

    #[cold]
    fn add_short(&mut self, packed: u64) -> u32 {
        let code = self.next_code();
        *self.short.entry(packed).or_insert(code)
    }

    #[inline]
    fn code(&mut self, text: &'a str) -> u32 {
        let next = self.next_code();
        match pack(text) {
            Some(packed) => self.code_of_short(packed),
            None => *self.long.entry(text).or_insert(next),
        }
    }
}
