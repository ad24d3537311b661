//! Finding series by key, in a hash table with open addressing.
//!
//! A bucket holds a fingerprint of its key. That of a short symbol is the symbol itself, so a match
//! needs no look at the series. That of any other key is a hash, and the whole key is compared.

use std::hint::select_unpredictable;
use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rapidhash::v3::rapidhash_v3_inline;

use super::key::RawKey;
use super::{Key, SeriesAt, Store};
use crate::Result;
use crate::layout::{Bucket, LINE, header};
use crate::protocol::acquire;

/// Where a search of a table ended.
pub(super) enum Probe<'a> {
    Found(SeriesAt),
    /// The key is absent. These are the words of its bucket, and its fingerprint.
    Vacant(&'a [AtomicU64], u64),
}

/// The fingerprint of a symbol of one to seven bytes: its length, and bytes that overlap to cover it.
#[inline(always)]
fn short_fingerprint(symbol: &[u8]) -> Option<u64> {
    let len = symbol.len();
    if !(1..=7).contains(&len) {
        return None;
    }
    // Tickers of three and of four letters come in no order that a branch could learn.
    let long = select_unpredictable(len >= 4, symbol, &[0; 4]);
    let (first, last) = (long.first_chunk()?, long.last_chunk()?);
    let tiny = [symbol[0], symbol[len / 2], symbol[len - 1], 0];
    let low = select_unpredictable(len >= 4, u32::from_le_bytes(*first), u32::from_le_bytes(tiny));
    Some(u64::from(low) | u64::from(u32::from_le_bytes(*last) & !0xff | len as u32) << 32)
}

/// The fingerprint of a key, if no other key can have it.
#[inline(always)]
fn exact_fingerprint(key: RawKey) -> Option<u64> {
    if key.group.is_empty() { short_fingerprint(key.symbol) } else { None }
}

/// One less than the words of `table`, a word of the header.
#[inline(always)]
fn last_word(table: u64) -> usize {
    (u64::MAX >> (table & 63)) as usize
}

impl Store {
    /// The series with this key.
    #[inline]
    pub fn find(&self, key: Key) -> Result<Option<SeriesAt>> {
        Ok(match self.probe(header::TABLE, key)? {
            Probe::Found(at) => Some(at),
            Probe::Vacant(..) => None,
        })
    }

    /// The id of the series with this key. `None` means only that [`Self::find`] is needed.
    #[inline(always)]
    pub fn try_id_of(&self, symbol: &[u8], group: &[u8]) -> Option<u32> {
        Some(self.try_find(self.region.known(), RawKey { symbol, group })?.id)
    }

    /// Finds nearly every key, with no branch that depends on where it lies: a wrong guess would
    /// stop the processor from overlapping the cache misses of one look-up with those of the next.
    #[inline(always)]
    pub(super) fn try_find(&self, words: &[AtomicU64], key: RawKey) -> Option<Bucket> {
        if let Some(exact) = exact_fingerprint(key)
            && let Some(packed) = self.match_line(words, exact, 0)
        {
            return Some(Bucket::unpack(packed.get()));
        }
        Some(Bucket::unpack(self.find_near_home(key.symbol, key.group)?.get()))
    }

    /// The key comes in two parts, so that it is passed in registers.
    #[inline(never)]
    fn find_near_home(&self, symbol: &[u8], group: &[u8]) -> Option<NonZeroU64> {
        let key = RawKey { symbol, group };
        let (words, fingerprint) = (self.region.known(), self.fingerprint(key));
        let packed = (0..3).find_map(|line| self.match_line(words, fingerprint, line))?;
        (exact_fingerprint(key).is_some()
            || self.has_key(words, Bucket::unpack(packed.get()).offset, key))
        .then_some(packed)
    }

    /// The packed bucket with this fingerprint, if it is so many `lines` from home.
    #[inline(always)]
    fn match_line(
        &self,
        words: &[AtomicU64],
        fingerprint: u64,
        lines: usize,
    ) -> Option<NonZeroU64> {
        let table = acquire(words.get(header::TABLE)?);
        let mut start = self.home(table, fingerprint);
        if lines > 0 {
            start = start.wrapping_add(lines * LINE) & last_word(table);
        }
        let start = start.wrapping_add((table >> 6) as usize);
        let line = words.get(start..start.wrapping_add(LINE))?;
        let mut found = 0;
        for [key, packed] in line.as_chunks().0 {
            found = select_unpredictable(acquire(key) == fingerprint, packed.load(Relaxed), found);
        }
        NonZeroU64::new(found)
    }

    /// The word, within `table`, at which the search for a fingerprint begins.
    #[inline(always)]
    fn home(&self, table: u64, fingerprint: u64) -> usize {
        const GOLDEN_RATIO: u128 = 0x9e37_79b9_7f4a_7c15;
        let product = u128::from(fingerprint ^ self.seed) * GOLDEN_RATIO;
        ((product as u64 ^ (product >> 64) as u64) >> (table & 63)) as usize & !(LINE - 1)
    }

    /// The byte that is a short symbol's length tells the other two kinds of key apart.
    #[inline(always)]
    fn fingerprint(&self, key: RawKey) -> u64 {
        let hash = |bytes| rapidhash_v3_inline::<true, true, false>(bytes, &self.secrets);
        let marked = |hash: u64, mark: u64| hash & !(0xff << 32) | mark << 32;
        let symbol =
            short_fingerprint(key.symbol).unwrap_or_else(|| marked(hash(key.symbol), 0xfe));
        if key.group.is_empty() {
            symbol
        } else {
            marked(symbol.rotate_left(8) ^ hash(key.group), 0xff)
        }
    }

    /// The words of the table that `table`, a word of the header, describes.
    #[inline(always)]
    pub(super) fn table_words(&self, table: u64) -> Result<&[AtomicU64]> {
        self.region.words((table >> 6) as usize, last_word(table).saturating_add(1))
    }

    #[inline(always)]
    pub(super) fn probe(&self, header_word: usize, key: Key) -> Result<Probe<'_>> {
        let (table, key) = (self.header(header_word), RawKey::from(key));
        let (words, fingerprint) = (self.table_words(table)?, self.fingerprint(key));
        let home = self.home(table, fingerprint);
        for step in 0..words.len() / Bucket::WORDS {
            let bucket =
                &words[(home + step * Bucket::WORDS) & (words.len() - 1)..][..Bucket::WORDS];
            let found = acquire(&bucket[0]);
            if found == fingerprint {
                let (at, _) = self.series_at(Bucket::unpack(bucket[1].load(Relaxed)).offset)?;
                if self.has_key(self.region.known(), at.offset, key) {
                    return Ok(Probe::Found(at));
                }
            } else if found == 0 {
                return Ok(Probe::Vacant(bucket, fingerprint));
            }
        }
        Err(self.damaged("its hash table has no end"))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_short_symbols_share_a_fingerprint() {
        let mut seen = HashSet::new();
        for len in 1..=7 {
            for digits in 0..3u32.pow(len) {
                let symbol: Vec<u8> = (0..len)
                    .map(|at| [0, b'A', 0xc3][(digits / 3u32.pow(at) % 3) as usize])
                    .collect();
                assert!(seen.insert(short_fingerprint(&symbol).unwrap()), "{symbol:?}");
            }
        }
        assert!(!seen.contains(&0));
    }
}
