//! Finding series by key, in a hash table with open addressing.
//!
//! A bucket has a tag from the key's hash, the place of the key, and the id of its series. The front
//! slot lies beside the key, so the processor fetches the two at once, whatever the symbol's length.

use std::hint::select_unpredictable;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::key::{Outline, RawKey};
use super::{Key, SeriesAt, Store};
use crate::Result;
use crate::layout::{LINE, header, key};
use crate::protocol::acquire;
use crate::sync::{padded_word, prefetch};

/// Words in a bucket. A search begins at the first bucket of a cache line.
pub(super) const BUCKET: usize = 2;
/// The lower bits of a bucket's first word: the offset of a key, over the words of the shortest.
const PLACE_BITS: u32 = 37;

/// What a quick search of a file without groups has found.
pub(super) struct Found {
    pub id: u32,
    pub front: usize,
}

/// Where a search of a table ended.
pub(super) enum Probe<'a> {
    Found(SeriesAt),
    /// The key is absent. This is its bucket, and its tag.
    Vacant(&'a [AtomicU64], u64),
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

/// The upper bits of that word. The lowest tells a symbol from one of its groups.
#[inline(always)]
fn tag(hash: u64, has_group: bool) -> u64 {
    (hash << 1 | u64::from(has_group)) << PLACE_BITS
}

/// One less than the words of `table`, a word of the header.
#[inline(always)]
fn last_word(table: u64) -> usize {
    (u64::MAX >> (table & 63)) as usize
}

#[inline(always)]
fn home(table: u64, hash: u64) -> usize {
    (hash >> (table & 63)) as usize & !(LINE - 1)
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

    /// The id of a symbol, in a file without groups. `None` means only that [`Self::find`] is needed.
    #[inline(always)]
    pub fn try_id_of(&self, symbol: &[u8]) -> Option<u32> {
        Some(self.try_find(self.region.known(), symbol, self.widths.front)?.id)
    }

    /// Finds nearly every symbol with no branch that depends on where it lies: a wrong guess would
    /// stop the processor from overlapping the cache misses of one look-up with those of the next.
    /// `front_width` is the file's, passed in case it is a constant.
    #[inline(always)]
    pub(super) fn try_find(
        &self,
        words: &[AtomicU64],
        symbol: &[u8],
        front_width: usize,
    ) -> Option<Found> {
        match self.find_at_home(words, symbol, front_width) {
            None => self.find_elsewhere(symbol).map(|at| Found { id: at.id(), front: at.front() }),
            found => found,
        }
    }

    #[inline(always)]
    fn find_at_home(
        &self,
        words: &[AtomicU64],
        symbol: &[u8],
        front_width: usize,
    ) -> Option<Found> {
        if symbol.len() > key::INLINE {
            return None;
        }
        let (table, outline) = (acquire(words.get(header::TABLE)?), Outline::of(symbol));
        let hash = self.hasher.of_outline(outline);
        let start = (home(table, hash) as u32 as usize) + (table >> 6) as usize;
        let line: &[AtomicU64; LINE] = words.get(start..start + LINE)?.first_chunk()?;
        // A bucket with the tag leaves its place, and any other a larger number.
        let bucket =
            |at: usize| (acquire(&line[at]) ^ tag(hash, false), line[at + 1].load(Relaxed));
        let lower = |a: (u64, u64), b: (u64, u64)| select_unpredictable(a.0 < b.0, a, b);
        let (place, id) = lower(lower(bucket(0), bucket(2)), lower(bucket(4), bucket(6)));
        if place >> PLACE_BITS != 0 {
            return None;
        }
        let offset = place as usize * key::GROUP;
        let key: &[AtomicU64; key::GROUP] =
            words.get(offset..offset + key::GROUP)?.first_chunk()?;
        let is_second = !offset.is_multiple_of(LINE);
        let front =
            select_unpredictable(is_second, offset + key::GROUP, offset.wrapping_sub(front_width));
        prefetch(words.get(front)?);
        let [first, middle, last, len] = key.each_ref().map(|word| word.load(Relaxed));
        let is_match =
            Outline { words: [first, middle, last], len: (len as usize).wrapping_sub(1) }
                == outline;
        is_match.then_some(Found { id: id as u32, front })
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
        for step in 0..buckets.len() / BUCKET {
            let bucket =
                &buckets[(home(table, hash) + step * BUCKET) & (buckets.len() - 1)..][..BUCKET];
            match acquire(&bucket[0]) {
                0 => return Ok(Probe::Vacant(bucket, tag)),
                found if (found ^ tag) >> PLACE_BITS == 0 => {
                    let at = self.series(bucket[1].load(Relaxed))?;
                    if self.key_offset(at) as u64 != (found ^ tag) * key::GROUP as u64 {
                        return Err(self.damaged("its index and its series disagree"));
                    } else if self.has_key(at, key)? {
                        return Ok(Probe::Found(at));
                    }
                }
                _ => {}
            }
        }
        Err(self.damaged("its hash table has no end"))
    }
}
