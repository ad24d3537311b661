//! The write path.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::{DEDUP_RESET, SeriesAt, WritableStore};
use crate::layout::{JOURNAL_PREFIX, header, series};
use crate::protocol::{Entry, Journal, Laps, Slot, Slots};
use crate::region::Pinned;
use crate::spec::{entry_width, series_len, slot_width};
use crate::sync::{less_likely, with_constant_size};
use crate::{Result, limits};

/// Writes one lane, and the series that it has claimed.
///
/// A write is a few dozen instructions, so everything that it needs is kept here by address. The
/// number of each series is private too, so that a write never loads a line that readers poll.
pub struct Appender {
    /// Keeps every pinned word mapped.
    store: Arc<WritableStore>,
    journal: Pinned,
    /// The part of the journal after its entries.
    journal_numbers: Pinned,
    laps: Laps,
    ring: u32,
    record_size: usize,
    /// The same if a series has no ring, and otherwise a size that no slice has: two tests in one.
    lone_record_size: usize,
    /// By series id.
    claimed: Vec<Claimed>,
}

#[derive(Clone, Copy, Default)]
struct Claimed {
    /// The front and `ring` more, unless the series is not this lane's.
    slots: Option<Pinned>,
    number: u64,
}

impl Appender {
    /// Takes lane `index`, adding it if it is the next. No other thread may hold it, or be adding
    /// a lane or a series.
    pub fn new(store: Arc<WritableStore>, index: usize) -> Result<Self> {
        store.add_lanes(index + 1)?;
        let (lane, len) = (store.lane(index)?, store.journal_len());
        store.region.populate(lane.offset..lane.offset + len, true);
        let journal = lane.of(&store);
        Ok(Self {
            journal: Pinned::new(store.region.words(lane.offset, len)?),
            journal_numbers: Pinned::new(journal.numbers),
            laps: journal.laps,
            ring: store.spec.ring(),
            record_size: store.spec.schema.size(),
            lone_record_size: if store.spec.ring() == 0 {
                store.spec.schema.size()
            } else {
                usize::MAX
            },
            claimed: Vec::new(),
            store,
        })
    }

    /// The file that it writes.
    #[inline(always)]
    pub fn store(&self) -> &WritableStore {
        &self.store
    }

    /// Makes a series this lane's. No other lane may have it.
    pub fn claim(&mut self, at: SeriesAt) -> Result<()> {
        if at.ring != self.ring {
            return Err(self.store.damaged("a series has the wrong number of slots"));
        }
        let slots = self.store.slots(at, self.record_size);
        if self.claimed.len() <= at.id as usize {
            self.claimed.resize(at.id as usize + 1, Claimed::default());
        }
        self.claimed[at.id as usize] =
            Claimed { slots: Some(Pinned::new(slots.words)), number: slots.newest() };
        Ok(())
    }

    /// The number of the last change to a series, if it is this lane's.
    #[inline(always)]
    pub fn number(&self, id: u32) -> Option<u64> {
        self.claimed.get(id as usize).and_then(|claimed| claimed.slots.map(|_| claimed.number))
    }

    /// Appends a tick or, with no time, a clear. Does nothing, and returns `false`, unless the
    /// series is this lane's and the record has the schema's size.
    #[inline(always)]
    pub fn append(&mut self, id: u32, time: Option<i64>, record: &[u8]) -> bool {
        // The same call twice: the compiler makes a shorter one for the default of no ring.
        if self.lone_record_size == record.len() {
            return with_constant_size(
                record.len(),
                #[inline(always)]
                |size| self.append_with(0, id, time, &record[..size]),
            );
        }
        less_likely();
        self.record_size == record.len() && self.append_with(self.ring, id, time, record)
    }

    #[inline(always)]
    fn append_with(&mut self, ring: u32, id: u32, time: Option<i64>, record: &[u8]) -> bool {
        let Some(Claimed { slots: Some(slots), number }) = self.claimed.get_mut(id as usize) else {
            return false;
        };
        *number += 1;
        let (slots, number) = (*slots, *number);
        let entry =
            Entry { series: id.into(), number, cleared: time.is_none(), time: time.unwrap_or(0) };
        self.journal(record.len()).write(
            Some(self.slots(slots, ring, record.len())),
            entry,
            record,
        );
        true
    }

    /// Copies the newest record of a series of this lane, and returns its time if it has one.
    #[inline(always)]
    pub fn newest(&self, id: u32, record: &mut [u8]) -> Option<i64> {
        let Claimed { slots, number } = *self.claimed.get(id as usize)?;
        match self.slots(slots?, self.ring, self.record_size).read_front(number, record) {
            Slot::Tick { time } => Some(time),
            Slot::Nothing | Slot::Overwritten => None,
        }
    }

    /// Lets `count` numbers of a series go unused. No reader may see the series until it has had a
    /// full set of ticks since.
    #[inline]
    pub fn skip(&mut self, id: u32, count: u64) {
        self.claimed[id as usize].number += count;
    }

    /// Makes the next tick of every series pass dedup.
    pub fn reset_dedup(&mut self) {
        self.store.header_word(header::DEDUP_EPOCH).fetch_add(1, Release);
        let entry = Entry { series: DEDUP_RESET, number: 0, cleared: false, time: 0 };
        self.journal(self.record_size).write(None, entry, &[]);
    }

    /// `slots` are claimed ones. The other two are this appender's own, perhaps as constants.
    #[inline(always)]
    fn slots(&self, slots: Pinned, ring: u32, record_size: usize) -> Slots<'_> {
        debug_assert_eq!((ring, record_size), (self.ring, self.record_size));
        // SAFETY: `claim` pinned a front and a ring of this length, in the region of `self.store`.
        let words = unsafe { slots.words(series_len(ring, record_size)) };
        Slots { words, ring: ring.into(), width: slot_width(record_size) }
    }

    /// `record_size` is this appender's own, perhaps as a constant.
    #[inline(always)]
    fn journal(&self, record_size: usize) -> Journal<'_> {
        debug_assert_eq!(record_size, self.record_size);
        let (len, width) = (self.laps.len(), entry_width(record_size));
        // SAFETY: `new` pinned the prefix and this many entries, in the region of `self.store`.
        let words = unsafe { self.journal.words(JOURNAL_PREFIX + len * width) };
        Journal {
            prepared: &words[0],
            entries: &words[JOURNAL_PREFIX..],
            // SAFETY: they follow the entries, in a journal that `Store::lane` found to be mapped.
            numbers: unsafe { self.journal_numbers.words(len) },
            laps: self.laps,
            width,
        }
    }
}

impl WritableStore {
    /// Makes sure that there are `count` lanes. No other thread may be adding a lane or a series.
    pub fn add_lanes(&self, count: usize) -> Result<()> {
        limits::LANES.check(count)?;
        for index in self.lane_count()..count {
            self.set_header(header::JOURNALS + index, self.allocate(self.journal_len())? as u64);
            self.set_header(header::LANES, index as u64 + 1);
        }
        Ok(())
    }

    /// Whether the last change of a series, `number`, came after the last `reset_dedup`.
    #[inline]
    pub fn counts_for_dedup(&self, at: SeriesAt, number: u64) -> bool {
        let floor = self.dedup_floor(at);
        if floor == u64::MAX {
            self.set_dedup_floor(at, number);
        }
        number > floor
    }

    pub(super) fn set_dedup_floor(&self, at: SeriesAt, floor: u64) {
        // The floor goes first: a kill in between only makes the next writer do this again.
        self.series_word(at, series::DEDUP_FLOOR).store(floor, Relaxed);
        self.series_word(at, series::DEDUP_EPOCH).store(self.dedup_epoch(), Release);
    }

    /// Finishes the write that each lane's last writer may have been killed in.
    pub(super) fn finish_writes(&self) -> Result<()> {
        let mut record = vec![0; self.spec.schema.size()];
        for lane in self.lanes()? {
            let position = lane.last_prepared(self);
            if lane.is_published(self, position) {
                continue;
            }
            let entry = lane.read(self, position, &mut record);
            let entry = entry.ok_or_else(|| self.damaged("its journal has the wrong stamp"))?;
            let at =
                (entry.series != DEDUP_RESET).then(|| self.series(entry.series)).transpose()?;
            lane.of(self).finish(
                position,
                at.map(|at| self.slots(at, record.len())),
                entry,
                &record,
            );
        }
        Ok(())
    }
}
