//! Adding a series. Each step can be repeated, so the next writer can finish a killed one's work.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::index::Probe;
use super::{Key, RawTick, SeriesAt, WritableStore, symbol_of};
use crate::layout::{Bucket, Identity, LINE, directory_chunk_len, directory_place, header, series};
use crate::protocol::Entry;
use crate::spec::series_len;
use crate::sync::store_bytes;
use crate::{Kind, Result, limits};

/// Series moved to the next table per series added. The move is over before the old table has
/// become a fifteenth fuller, and no single write pays for much of it.
const MIGRATION_STEP: u64 = 16;

impl WritableStore {
    /// Adds a series whose key is new. No other thread may be adding a series or a lane.
    pub fn add_series(&self, key: Key) -> Result<SeriesAt> {
        self.add(key, self.spec.ring())
    }

    /// Adds a series to a file that nobody reads yet, with consecutive `ticks` that end at change
    /// `number`. A sealed file has only as many slots as it needs.
    pub fn add_copy<'a>(
        &self,
        key: Key,
        number: u64,
        dedup_floor: u64,
        ticks: impl ExactSizeIterator<Item = RawTick<'a>>,
    ) -> Result<()> {
        let kept = ticks.len().min(self.spec.num_ticks as usize);
        let ring = match self.kind {
            Kind::Live => self.spec.ring(),
            _ if kept > 1 => kept as u32,
            _ => 0,
        };
        let at = self.add(key, ring)?;
        let slots = self.slots(at, self.spec.schema.size());
        let entry = |number, cleared, time| Entry { series: at.id.into(), number, cleared, time };
        if kept == 0 && number > 0 {
            slots.write(entry(number, true, 0), &[]);
        }
        let dropped = ticks.len() - kept;
        ticks
            .skip(dropped)
            .for_each(|tick| slots.write(entry(tick.number, false, tick.time), tick.record));
        self.set_dedup_floor(at, dedup_floor.min(number));
        Ok(())
    }

    fn add(&self, key: Key, ring: u32) -> Result<SeriesAt> {
        limits::SYMBOL.check(key.symbol.len())?;
        // Arrow data from another library is text only by its word, and a bad key would be for ever.
        symbol_of(key.symbol.as_bytes())?;
        let id = self.series_count();
        limits::SERIES.check(id + 1)?;
        self.grow_table(id)?;
        let (chunk, _) = directory_place(id);
        if self.header(header::DIRECTORY + chunk) == 0 {
            self.set_header(
                header::DIRECTORY + chunk,
                self.allocate(directory_chunk_len(chunk))? as u64,
            );
        }

        let key_len = key.symbol.len().div_ceil(8) + key.group.len().div_ceil(8);
        let prefix = (key_len + series::PREFIX).next_multiple_of(LINE);
        let offset = self.allocate(prefix + series_len(ring, self.spec.schema.size()))? + prefix;
        let at = SeriesAt { offset, id, ring };
        let (symbol, group) = self.key_words(at, key.symbol.len())?;
        store_bytes(symbol, key.symbol.as_bytes());
        store_bytes(group, key.group);
        let identity = Identity { id, ring, symbol_len: key.symbol.len() };
        self.series_word(at, series::IDENTITY).store(identity.pack(), Relaxed);
        self.directory_entry(id)?.store(offset as u64, Relaxed);
        self.set_header(header::SERIES, u64::from(id) + 1);

        self.link(at, key)?;
        Ok(at)
    }

    /// Makes a counted series reachable by its key, and from the first series of its symbol.
    fn link(&self, at: SeriesAt, key: Key) -> Result<()> {
        let first = self.insert(header::TABLE, at, key)?;
        if first != at {
            let last = self.series_word(first, series::LINK);
            if last.load(Relaxed) != u64::from(at.id) {
                self.series_word(at, series::LINK).store(last.load(Relaxed), Relaxed);
                last.store(at.id.into(), Release);
            }
        }
        Ok(())
    }

    /// Enters a series in a table, unless it is there, and returns the first series of its symbol.
    fn insert(&self, table: usize, at: SeriesAt, key: Key) -> Result<SeriesAt> {
        let insert = |key| {
            self.probe(table, key).map(|probe| match probe {
                Probe::Found(found) => found,
                Probe::Vacant(bucket, fingerprint) => {
                    bucket[1].store(Bucket { offset: at.offset, id: at.id }.pack(), Relaxed);
                    bucket[0].store(fingerprint, Release);
                    at
                }
            })
        };
        if !key.group.is_empty() {
            insert(key)?;
        }
        insert(Key::of(key.symbol))
    }

    /// Does a share of the work of moving to a table twice as large, if it is time to.
    fn grow_table(&self, count: u32) -> Result<()> {
        let count = u64::from(count);
        if self.header(header::NEXT_TABLE) == 0 {
            let buckets =
                (self.table_words(self.header(header::TABLE))?.len() / Bucket::WORDS) as u64;
            if self.buckets_for(count + 1) <= buckets {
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

    /// Buckets in a table that `series` leave at most 9/16 full. The symbols of a grouped snapshot
    /// have entries too; were there one for each series, it would be 3/4 full.
    fn buckets_for(&self, series: u64) -> u64 {
        let entries = if self.grouping.size() == 0 { series } else { series * 4 / 3 };
        (entries * 16).div_ceil(9).next_power_of_two().max(64)
    }

    /// An empty table for `series`, as the header describes it.
    pub(super) fn allocate_table(&self, series: u64) -> Result<u64> {
        let words = self.buckets_for(series.min(limits::SERIES.max)) as usize * Bucket::WORDS;
        Ok((self.allocate(words)? as u64) << 6 | u64::from(64 - words.ilog2()))
    }

    /// Links the last series, in case its writer was killed after counting it.
    pub(super) fn finish_registration(&self) -> Result<()> {
        let Some(last) = self.series_count().checked_sub(1) else { return Ok(()) };
        let at = self.series(last.into())?;
        self.link(at, self.key(at, &mut Vec::new())?)
    }
}
