//! Finding series by id, and reading their keys.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::key::{Outline, RawKey};
use super::{Key, Store};
use crate::layout::{LINE, Seat, header, key, note};
use crate::protocol::acquire;
use crate::spec::Widths;
use crate::sync::{load_bytes, padded_word};
use crate::{Result, limits};

/// Where a series lies in the store that returned it. It stays valid as the file grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeriesAt(u64);

/// A place outside every file.
impl Default for SeriesAt {
    fn default() -> Self {
        Self(u64::MAX)
    }
}

impl SeriesAt {
    const ID_BITS: u32 = 26;

    /// Its place in order of first appearance.
    #[inline(always)]
    pub fn id(self) -> u32 {
        self.0 as u32 % (1 << Self::ID_BITS)
    }

    /// The offset of its front slot.
    #[inline(always)]
    pub(super) fn front(self) -> usize {
        (self.0 >> Self::ID_BITS) as usize * LINE
    }
}

impl Store {
    /// How many series there are. Their ids count from zero, in order of first appearance.
    #[inline]
    pub fn series_count(&self) -> u32 {
        self.header(header::SERIES).min(limits::SERIES.max) as u32
    }

    /// The series with this id.
    #[inline]
    pub fn series(&self, id: u64) -> Result<SeriesAt> {
        if id >= u64::from(self.series_count()) {
            return Err(self.damaged("it refers to a series that does not exist"));
        }
        self.seated(id as u32)
    }

    /// The series that has this id, or is about to. All of its chunk is known to be mapped.
    #[inline]
    pub(super) fn seated(&self, id: u32) -> Result<SeriesAt> {
        let seat = Seat::of(id);
        let chunk = self.header(header::CHUNKS + seat.chunk) as usize;
        self.region.words(chunk, self.widths.total() << seat.log)?;
        // Chunks that overlapped could make a small file take any amount of memory to scan.
        let is_crowded = id as usize * self.widths.total() > self.region.known().len();
        if chunk < header::DESCRIPTION || !chunk.is_multiple_of(LINE) || is_crowded {
            return Err(self.damaged("a series has no place in it"));
        }
        let Widths { front, key, .. } = self.widths;
        let front = chunk + seat.index * (front + key) + seat.index % 2 * key;
        Ok(SeriesAt(((front / LINE) as u64) << SeriesAt::ID_BITS | u64::from(id)))
    }

    #[inline(always)]
    pub(super) fn key_offset(&self, at: SeriesAt) -> usize {
        match at.id() % 2 {
            0 => at.front() + self.widths.front,
            _ => at.front() - self.widths.key,
        }
    }

    #[inline(always)]
    pub(super) fn key_words(&self, at: SeriesAt) -> &[AtomicU64] {
        &self.region.known()[self.key_offset(at)..][..self.widths.key]
    }

    #[inline(always)]
    pub(super) fn notes(&self, at: SeriesAt) -> &[AtomicU64] {
        let (seat, Widths { front, key, notes }) = (Seat::of(at.id()), self.widths);
        let to_the_last_pairs_end =
            ((1 << seat.log) - seat.index) * (front + key) - seat.index % 2 * key;
        &self.region.known()[at.front() + to_the_last_pairs_end + seat.index * notes..][..notes]
    }

    /// Whether the series has this symbol and, unless `key` has none, this group.
    #[inline]
    pub(super) fn has_key(&self, at: SeriesAt, key: RawKey) -> Result<bool> {
        let words = self.key_words(at);
        let has_symbol = match self.symbol_place(words)? {
            (len, Some(words)) => len == key.symbol.len() && holds(words, key.symbol),
            (len, None) => {
                Outline { words: std::array::from_fn(|at| words[at].load(Relaxed)), len }
                    == Outline::of(key.symbol)
            }
        };
        Ok(has_symbol && holds(&words[key::GROUP..], key.group))
    }

    /// Whether the series is one of this packed group.
    #[inline]
    pub fn is_in_group(&self, at: SeriesAt, group: &[u8]) -> bool {
        holds(&self.key_words(at)[key::GROUP..], group)
    }

    /// The bytes in a key's symbol and, if it is too long for the key, its words.
    #[inline]
    fn symbol_place(&self, key: &[AtomicU64]) -> Result<(usize, Option<&[AtomicU64]>)> {
        let word = |at: usize| key[at].load(Relaxed) as usize;
        match word(key::LEN).wrapping_sub(1) {
            len @ ..=key::INLINE => Ok((len, None)),
            len if len <= limits::SYMBOL.max as usize => {
                Ok((len, Some(self.region.words(word(key::LONG_SYMBOL), len.div_ceil(8))?)))
            }
            _ => Err(self.damaged("a series has no key")),
        }
    }

    /// Copies the key of a series into `buffer`.
    pub fn key<'a>(&self, at: SeriesAt, buffer: &'a mut Vec<u8>) -> Result<Key<'a>> {
        let words = self.key_words(at);
        let (len, long_symbol) = self.symbol_place(words)?;
        buffer.resize(len + self.grouping.size(), 0);
        let (symbol, group) = buffer.split_at_mut(len);
        match long_symbol {
            Some(words) => load_bytes(words, symbol),
            None => Outline::spell(std::array::from_fn(|at| words[at].load(Relaxed)), symbol),
        }
        load_bytes(&words[key::GROUP..], group);
        let symbol = str::from_utf8(symbol).map_err(|_| self.damaged("a symbol is not UTF-8"))?;
        Ok(Key { symbol, group })
    }

    /// Every series of a symbol, in order of first appearance.
    pub fn series_of(&self, symbol: &str) -> Result<Vec<SeriesAt>> {
        let Some(first) = self.find(Key::of(symbol))? else { return Ok(Vec::new()) };
        let mut all = vec![first];
        let mut link = acquire(&self.notes(first)[note::LINK]);
        while link != 0 {
            let at = self.series(link)?;
            all.push(at);
            link = acquire(&self.notes(at)[note::LINK]);
            if link >= u64::from(at.id()) {
                return Err(self.damaged("the groups of a symbol form a loop"));
            }
        }
        all[1..].reverse();
        Ok(all)
    }
}

/// Whether `words` begin with `bytes`, padded with zeros.
#[inline(always)]
fn holds(words: &[AtomicU64], bytes: &[u8]) -> bool {
    let (whole, rest) = bytes.as_chunks();
    words.iter().zip(whole).all(|(word, bytes)| word.load(Relaxed) == u64::from_le_bytes(*bytes))
        && (rest.is_empty()
            || words.get(whole.len()).is_some_and(|word| word.load(Relaxed) == padded_word(rest)))
}
