//! Finding series by id, and reading their keys.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::key::RawKey;
use super::{Key, SeriesAt, Store};
use crate::layout::{Identity, directory_place, header, series};
use crate::protocol::acquire;
use crate::sync::{load_bytes, padded_word};
use crate::{Result, limits};

impl Store {
    /// Whether the series at `offset` has this symbol and, unless `key` has none, this group.
    #[inline(always)]
    pub(super) fn has_key(&self, words: &[AtomicU64], offset: usize, key: RawKey) -> bool {
        let len = key.symbol.len();
        let identity = words.get(offset.wrapping_sub(series::IDENTITY));
        identity.is_some_and(|word| Identity::unpack(word.load(Relaxed)).symbol_len == len)
            && words.get(self.key_range(offset, len)).is_some_and(|stored| {
                let (symbol, group) = stored.split_at(len.div_ceil(8));
                holds(symbol, key.symbol) && holds(group, key.group)
            })
    }

    /// Whether the series is one of this packed group.
    #[inline]
    pub fn is_in_group(&self, at: SeriesAt, group: &[u8]) -> bool {
        self.region.known().get(self.key_range(at.offset, 0)).is_some_and(|own| holds(own, group))
    }

    #[inline(always)]
    fn key_range(&self, offset: usize, symbol_len: usize) -> Range<usize> {
        let end = offset.wrapping_sub(series::PREFIX);
        end.wrapping_sub(symbol_len.div_ceil(8) + self.grouping.size().div_ceil(8))..end
    }

    /// The words of a series' symbol, and those of its group.
    pub(super) fn key_words(
        &self,
        at: SeriesAt,
        symbol_len: usize,
    ) -> Result<(&[AtomicU64], &[AtomicU64])> {
        let words = self.region.known().get(self.key_range(at.offset, symbol_len));
        Ok(words
            .ok_or_else(|| self.damaged("a key lies outside it"))?
            .split_at(symbol_len.div_ceil(8)))
    }

    /// The series at `offset` and the length of its symbol. All its slots are known to be mapped.
    #[inline(always)]
    pub(super) fn series_at(&self, offset: usize) -> Result<(SeriesAt, usize)> {
        let prefix = self.region.words(offset.wrapping_sub(series::PREFIX), series::PREFIX)?;
        let Identity { id, ring, symbol_len } =
            Identity::unpack(prefix[series::PREFIX - series::IDENTITY].load(Relaxed));
        let at = SeriesAt { offset, id, ring };
        self.region.words(offset, self.series_len(at))?;
        Ok((at, symbol_len))
    }

    /// How many series there are. Their ids count from zero, in order of first appearance.
    #[inline]
    pub fn series_count(&self) -> u32 {
        self.header(header::SERIES).min(limits::SERIES.max) as u32
    }

    /// The series with this id.
    pub fn series(&self, id: u64) -> Result<SeriesAt> {
        if id >= u64::from(self.series_count()) {
            return Err(self.damaged("it refers to a series that does not exist"));
        }
        let (at, _) = self.series_at(acquire(self.directory_entry(id as u32)?) as usize)?;
        // Series that overlapped could make a small file take any amount of memory to scan.
        let in_order = id == 0 || {
            let (before, _) =
                self.series_at(acquire(self.directory_entry(id as u32 - 1)?) as usize)?;
            before.offset + self.series_len(before) < at.offset
        };
        if u64::from(at.id) != id || !in_order {
            return Err(self.damaged("its directory and its series disagree"));
        }
        Ok(at)
    }

    pub(super) fn directory_entry(&self, id: u32) -> Result<&AtomicU64> {
        let (chunk, index) = directory_place(id);
        let offset = self.header(header::DIRECTORY + chunk) as usize;
        Ok(&self.region.words(offset.saturating_add(index), 1)?[0])
    }

    /// Copies the key of a series into `buffer`.
    pub fn key<'a>(&self, at: SeriesAt, buffer: &'a mut Vec<u8>) -> Result<Key<'a>> {
        let (_, symbol_len) = self.series_at(at.offset)?;
        let (symbol_words, group_words) = self.key_words(at, symbol_len)?;
        buffer.resize(symbol_len + self.grouping.size(), 0);
        let (symbol, group) = buffer.split_at_mut(symbol_len);
        load_bytes(symbol_words, symbol);
        load_bytes(group_words, group);
        let symbol = str::from_utf8(symbol).map_err(|_| self.damaged("a symbol is not UTF-8"))?;
        Ok(Key { symbol, group })
    }

    /// Every series of a symbol, in order of first appearance.
    pub fn series_of(&self, symbol: &str) -> Result<Vec<SeriesAt>> {
        let Some(first) = self.find(Key::of(symbol))? else { return Ok(Vec::new()) };
        let mut all = vec![first];
        let mut link = acquire(self.series_word(first, series::LINK));
        while link != 0 {
            let at = self.series(link)?;
            all.push(at);
            link = acquire(self.series_word(at, series::LINK));
            if link >= u64::from(at.id) {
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
