//! Finding series by key, in a hash table with open addressing.
//!
//! A bucket is one word: a tag from the key's hash, and an id. The id gives the places of both the
//! key and the front slot, so the processor fetches the two at once, whatever the symbol's length.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, fence};

use super::key::{Outline, RawKey};
use super::{Key, SeriesAt, Store};
use crate::Result;
use crate::layout::{Seat, header, key};
use crate::protocol::acquire;
use crate::sync::padded_word;

/// Buckets that are looked at together. A search begins at a multiple of it.
const BUNCH: usize = 4;

/// Where a search of a table ended.
pub(super) enum Probe<'a> {
    Found(SeriesAt),
    /// The key is absent. This is its bucket, and its tag.
    Vacant(&'a AtomicU64, u64),
}

#[derive(Clone, Copy)]
pub(super) struct Hasher([u64; 3]);

#[inline(always)]
fn fold(one: u64, other: u64) -> u64 {
    let product = u128::from(one) * u128::from(other);
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn mix(word: u64) -> u64 {
    fold(word, 0x9e37_79b9_7f4a_7c15)
}

impl Hasher {
    pub fn new(seed: u64) -> Self {
        Self([seed, mix(seed), mix(mix(seed))])
    }

    #[inline(always)]
    fn of_outline(&self, Outline { words, len }: Outline) -> u64 {
        let [first, middle, last] = std::array::from_fn(|at| words[at] ^ self.0[at]);
        mix((fold(first, middle) ^ mix(last)).wrapping_add(len as u64))
    }

    #[inline(always)]
    fn of(&self, key: RawKey) -> u64 {
        let long_symbol = if key.symbol.len() > key::INLINE { key.symbol } else { &[] };
        let words = long_symbol.chunks(8).chain(key.group.chunks(8)).map(padded_word);
        words.fold(self.of_outline(Outline::of(key.symbol)), |hash, word| mix(hash ^ word))
    }
}

/// The upper half of a bucket. It is never zero, and it tells a symbol from one of its groups.
#[inline(always)]
fn tag(hash: u64, has_group: bool) -> u64 {
    (hash & !3 | 2 | u64::from(has_group)) << 32
}

/// One less than the words of `table`, a word of the header.
#[inline(always)]
fn last_word(table: u64) -> usize {
    (u64::MAX >> (table & 63)) as usize
}

#[inline(always)]
fn home(table: u64, hash: u64) -> usize {
    (hash >> (table & 63)) as usize & !(BUNCH - 1)
}

impl Store {
    /// The series with this key.
    #[inline]
    pub fn find(&self, key: Key) -> Result<Option<SeriesAt>> {
        Ok(match self.probe(header::TABLE, key.into())? {
            Probe::Found(at) => Some(at),
            Probe::Vacant(..) => None,
        })
    }

    /// The id of a symbol's first series. `None` means only that [`Self::find`] is needed.
    #[inline(always)]
    pub fn try_id_of(&self, symbol: &[u8]) -> Option<u32> {
        Some(self.try_find(self.region.known(), symbol)?.id)
    }

    /// Finds nearly every symbol with no branch that depends on where it lies: a wrong guess would
    /// stop the processor from overlapping the cache misses of one look-up with those of the next.
    #[inline(always)]
    pub(super) fn try_find(&self, words: &[AtomicU64], symbol: &[u8]) -> Option<SeriesAt> {
        self.find_at_home(words, symbol).or_else(|| self.find_elsewhere(symbol))
    }

    #[inline(always)]
    fn find_at_home(&self, words: &[AtomicU64], symbol: &[u8]) -> Option<SeriesAt> {
        let head: &[AtomicU64; header::DESCRIPTION] = words.first_chunk()?;
        let (table, outline) = (acquire(&head[header::TABLE]), Outline::of(symbol));
        let hash = self.hasher.of_outline(outline);
        let start = home(table, hash).wrapping_add((table >> 6) as usize);
        let bunch: &[AtomicU64; BUNCH] = words.get(start..)?.first_chunk()?;
        // A bucket with the tag leaves its id, and any other a larger number.
        let id = bunch.iter().map(|bucket| bucket.load(Relaxed) ^ tag(hash, false)).min()?;
        fence(Acquire);
        let seat = Seat::of(u32::try_from(id).ok()?);
        let chunk = head.get(header::CHUNKS + seat.chunk)?.load(Relaxed) as usize;
        let key =
            chunk.wrapping_add((self.widths.front << seat.log) + seat.index * self.widths.key);
        let key: &[AtomicU64; key::GROUP] = words.get(key..)?.first_chunk()?;
        // A long symbol has an offset beside its length, and so never matches here.
        let [first, middle, last] = outline.words;
        let wanted = [first, middle, last, outline.len as u64 + 1];
        let difference =
            key.iter().zip(wanted).fold(0, |all, (word, wanted)| all | word.load(Relaxed) ^ wanted);
        let front = chunk.wrapping_add(seat.index * self.widths.front);
        (difference == 0).then_some(SeriesAt { front, id: id as u32 })
    }

    #[inline(never)]
    fn find_elsewhere(&self, symbol: &[u8]) -> Option<SeriesAt> {
        match self.probe(header::TABLE, RawKey { symbol, group: &[] }).ok()? {
            Probe::Found(at) => Some(at),
            Probe::Vacant(..) => None,
        }
    }

    /// The words of the table that `table`, a word of the header, describes.
    #[inline(always)]
    pub(super) fn table_words(&self, table: u64) -> Result<&[AtomicU64]> {
        self.region.words((table >> 6) as usize, last_word(table).saturating_add(1))
    }

    #[inline(always)]
    pub(super) fn probe(&self, header_word: usize, key: RawKey) -> Result<Probe<'_>> {
        let (table, hash) = (self.header(header_word), self.hasher.of(key));
        let (buckets, tag) = (self.table_words(table)?, tag(hash, !key.group.is_empty()));
        for step in 0..buckets.len() {
            let bucket = &buckets[(home(table, hash) + step) & (buckets.len() - 1)];
            match acquire(bucket) {
                0 => return Ok(Probe::Vacant(bucket, tag)),
                found if (found ^ tag) >> 32 == 0 => {
                    let at = self.series(found ^ tag)?;
                    if self.has_key(at, key)? {
                        return Ok(Probe::Found(at));
                    }
                }
                _ => {}
            }
        }
        Err(self.damaged("its hash table has no end"))
    }
}
