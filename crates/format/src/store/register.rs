//! Adding a series. Each step can be repeated, so the next writer can finish a killed one's work.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::index::{BUCKET, Probe};
use super::key::Outline;
use super::{Key, SeriesAt, WritableStore, symbol_of};
use crate::layout::{Seat, header, key, note};
use crate::protocol::EMPTY;
use crate::sync::store_bytes;
use crate::{Result, limits};

/// Series moved to the next table per series added. The move is over before the old table has
/// become a fifteenth fuller, and no single write pays for much of it.
const MIGRATION_STEP: u64 = 16;

impl WritableStore {
    /// Adds a series whose key is new. No other thread may be adding one.
    pub fn add_series(&self, key: Key) -> Result<SeriesAt> {
        limits::SYMBOL.check(key.symbol.len())?;
        // Arrow data from another library is text only by its word, and a bad key would be for ever.
        symbol_of(key.symbol.as_bytes())?;
        let id = self.series_count();
        limits::SERIES.check(id + 1)?;
        self.grow_table(id)?;
        let seat = Seat::of(id);
        if self.header(header::CHUNKS + seat.chunk) == 0 {
            let chunk = self.allocate(self.widths.total() << seat.log)?;
            self.set_header(header::CHUNKS + seat.chunk, chunk as u64);
        }

        let (at, symbol) = (self.seated(id)?, key.symbol.as_bytes());
        let words = self.key_words(at);
        store_bytes(words, bytemuck::bytes_of(&Outline::of(symbol).words));
        if symbol.len() > key::INLINE {
            let offset = self.allocate(symbol.len().div_ceil(8))?;
            store_bytes(self.region.words(offset, symbol.len().div_ceil(8))?, symbol);
            words[key::LONG_SYMBOL].store(offset as u64, Relaxed);
        }
        words[key::LEN].store(symbol.len() as u64 + 1, Relaxed);
        store_bytes(&words[key::GROUP..], key.group);
        self.front(at).0[0].store(EMPTY, Relaxed);
        self.set_header(header::SERIES, u64::from(id) + 1);

        self.link(at, key)?;
        Ok(at)
    }

    /// Makes a counted series reachable by its key, and from the first series of its symbol.
    fn link(&self, at: SeriesAt, key: Key) -> Result<()> {
        let first = self.insert(header::TABLE, at, key)?;
        if first != at {
            let last = &self.notes(first)[note::LINK];
            if last.load(Relaxed) != u64::from(at.id()) {
                self.notes(at)[note::LINK].store(last.load(Relaxed), Relaxed);
                last.store(at.id().into(), Release);
            }
        }
        Ok(())
    }

    /// Enters a series in a table, unless it is there, and returns the first series of its symbol.
    fn insert(&self, table: usize, at: SeriesAt, key: Key) -> Result<SeriesAt> {
        let insert = |key: Key| {
            self.probe(table, key.into()).map(|probe| match probe {
                Probe::Found(found) => found,
                Probe::Vacant(bucket, tag) => {
                    bucket[1].store(at.id().into(), Relaxed);
                    bucket[0].store(tag | (self.key_offset(at) / key::GROUP) as u64, Release);
                    at
                }
            })
        };
        if insert(key)? != at {
            return Err(self.damaged("two of its series have one key"));
        }
        if key.group.is_empty() { Ok(at) } else { insert(Key::of(key.symbol)) }
    }

    /// Does a share of the work of moving to a table twice as large, if it is time to.
    fn grow_table(&self, count: u32) -> Result<()> {
        let count = u64::from(count);
        if self.header(header::NEXT_TABLE) == 0 {
            let buckets = self.table_words(self.header(header::TABLE))?.len() / BUCKET;
            if self.buckets_for(count + 1) <= buckets as u64 {
                return Ok(());
            }
            self.set_header(header::MIGRATED, 0);
            self.set_header(header::NEXT_TABLE, self.allocate_table(count + 1)?);
        }
        let migrated = self.header(header::MIGRATED).min(count);
        let end = count.min(migrated + MIGRATION_STEP);
        let mut buffer = Vec::new();
        for id in migrated..end {
            let at = self.series(id)?;
            self.insert(header::NEXT_TABLE, at, self.key(at, &mut buffer)?)?;
        }
        self.set_header(header::MIGRATED, end);
        if end == count {
            self.set_header(header::TABLE, self.header(header::NEXT_TABLE));
            self.set_header(header::NEXT_TABLE, 0);
        }
        Ok(())
    }

    /// Buckets in a table that `series` leave at most a third full, so that few keys are away from
    /// home. One that has outgrown the caches may be half full, unless it has groups: their symbols
    /// have entries too.
    fn buckets_for(&self, series: u64) -> u64 {
        let is_sparse = series < 1 << 16 || self.grouping.size() != 0;
        (series * if is_sparse { 3 } else { 2 }).next_power_of_two().max(128)
    }

    /// An empty table for `series`, as the header describes it.
    pub(super) fn allocate_table(&self, series: u64) -> Result<u64> {
        let words = self.buckets_for(series.min(limits::SERIES.max)) as usize * BUCKET;
        Ok((self.allocate(words)? as u64) << 6 | u64::from(64 - words.ilog2()))
    }

    /// Links the last series, in case its writer was killed after counting it.
    pub(super) fn finish_registration(&self) -> Result<()> {
        let Some(last) = self.series_count().checked_sub(1) else { return Ok(()) };
        let at = self.series(last.into())?;
        self.link(at, self.key(at, &mut Vec::new())?)
    }
}
