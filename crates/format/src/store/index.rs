//! Finding series: by key through the hash table, and by id through the directory.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rapidhash::v3::rapidhash_v3_inline;

use super::{Key, SeriesAt, Store};
use crate::layout::{Identity, LINE, TAG_BITS, directory_place, header, series};
use crate::protocol::acquire;
use crate::sync::{load_bytes, padded_word, prefetch};
use crate::{Result, limits};

/// Where a search of a table ended.
pub(super) enum Probe<'a> {
    Found(SeriesAt),
    /// The key is absent. This is its bucket, and the tag that it would have there.
    Vacant(&'a AtomicU64, u64),
}

impl Store {
    /// The series with this key.
    #[inline(always)]
    pub fn find(&self, key: Key) -> Result<Option<SeriesAt>> {
        self.find_hashed(key, self.hash(key))
    }

    /// As [`Self::find`], given the key's [`Self::hash`].
    #[inline(always)]
    pub fn find_hashed(&self, key: Key, hash: u64) -> Result<Option<SeriesAt>> {
        Ok(match self.probe(self.table(header::TABLE)?, key, hash)? {
            Probe::Found(at) => Some(at),
            Probe::Vacant(..) => None,
        })
    }

    /// The hash of a key in this file.
    #[inline(always)]
    pub fn hash(&self, key: Key) -> u64 {
        let hash = |bytes| rapidhash_v3_inline::<true, true, false>(bytes, &self.secrets);
        match key.group {
            [] => hash(key.symbol.as_bytes()),
            group => hash(key.symbol.as_bytes()) ^ hash(group).rotate_left(1),
        }
    }

    /// Starts to load the bucket for `hash`, so that a batch of look-ups can overlap their misses.
    #[inline]
    pub fn prefetch_bucket(&self, hash: u64) {
        self.home_bucket(hash).into_iter().for_each(prefetch);
    }

    /// Starts to load the key and first slots of the series that `hash` most likely leads to.
    #[inline]
    pub fn prefetch_series(&self, hash: u64) {
        let Some(bucket) = self.home_bucket(hash) else { return };
        let offset = (bucket.load(Relaxed) >> TAG_BITS) as usize * LINE;
        if let Some(words) = self.region.known().get(offset.wrapping_sub(LINE)..offset + 2 * LINE) {
            words.iter().step_by(LINE).for_each(prefetch);
        }
    }

    #[inline(always)]
    fn home_bucket(&self, hash: u64) -> Option<&AtomicU64> {
        let table = self.table(header::TABLE).ok()?;
        table.get((hash >> TAG_BITS) as usize & (table.len() - 1))
    }

    /// The table that a word of the header describes.
    #[inline(always)]
    pub(super) fn table(&self, word: usize) -> Result<&[AtomicU64]> {
        let table = self.header(word);
        self.region.words((table >> 6) as usize, 1 << (table & 63))
    }

    #[inline(always)]
    pub(super) fn probe<'a>(
        &self,
        table: &'a [AtomicU64],
        key: Key,
        hash: u64,
    ) -> Result<Probe<'a>> {
        const TAG: u64 = (1 << TAG_BITS) - 1;
        // The lowest bit keeps a symbol's entry apart from those of its groups.
        let tag = hash & TAG & !1 | u64::from(!key.group.is_empty());
        let start = (hash >> TAG_BITS) as usize;
        for index in start..start + table.len() {
            let bucket = &table[index & (table.len() - 1)];
            let entry = acquire(bucket);
            if entry == 0 {
                return Ok(Probe::Vacant(bucket, tag));
            }
            if entry & TAG == tag {
                let offset = (entry >> TAG_BITS) as usize * LINE;
                let (at, symbol_len) = self.series_at(offset)?;
                if symbol_len == key.symbol.len() && self.has_key(at, key)? {
                    return Ok(Probe::Found(at));
                }
            }
        }
        Err(self.damaged("its hash table has no end"))
    }

    /// Whether the series has this key, given that its symbol has this length.
    #[inline(always)]
    pub(super) fn has_key(&self, at: SeriesAt, key: Key) -> Result<bool> {
        let (symbol, group) = self.key_words(at, key.symbol.len())?;
        Ok(holds(symbol, key.symbol.as_bytes()) && holds(group, key.group))
    }

    /// Whether the series is one of this packed group.
    #[inline]
    pub fn is_in_group(&self, at: SeriesAt, group: &[u8]) -> Result<bool> {
        Ok(holds(self.key_words(at, 0)?.1, group))
    }

    #[inline(always)]
    pub(super) fn key_words(
        &self,
        at: SeriesAt,
        symbol_len: usize,
    ) -> Result<(&[AtomicU64], &[AtomicU64])> {
        let symbol = symbol_len.div_ceil(8);
        let len = symbol + self.grouping.size().div_ceil(8);
        Ok(self.region.words(at.offset.wrapping_sub(series::PREFIX + len), len)?.split_at(symbol))
    }

    /// The series at `offset` and the length of its symbol. All its slots are known to be mapped.
    #[inline(always)]
    fn series_at(&self, offset: usize) -> Result<(SeriesAt, usize)> {
        let prefix = self.region.words(offset.wrapping_sub(series::PREFIX), series::PREFIX)?;
        let Identity { id, slots, symbol_len } =
            Identity::unpack(prefix[series::PREFIX - series::IDENTITY].load(Relaxed));
        if slots == 0 {
            return Err(self.damaged("a series has no slots"));
        }
        let at = SeriesAt { offset, id, slots };
        self.region.words(offset, self.ring_len(at))?;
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
            before.offset + self.ring_len(before) < at.offset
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
fn holds(words: &[AtomicU64], mut bytes: &[u8]) -> bool {
    for word in words {
        if bytes.len() <= 8 {
            return bytes.is_empty() || word.load(Relaxed) == padded_word(bytes);
        }
        if word.load(Relaxed) != padded_word(bytes) {
            return false;
        }
        bytes = &bytes[8..];
    }
    true
}
