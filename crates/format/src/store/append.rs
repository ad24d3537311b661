//! The write path.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::{DEDUP_RESET, Lane, SeriesAt, WritableStore};
use crate::Result;
use crate::layout::{LINE, header, journal, note, padded_width};
use crate::protocol::{Entry, Journal, Laps, Slot, Slots, slot_width};
use crate::region::Pinned;
use crate::sync::{less_likely, prefetch, with_constant_size};

/// Writes one lane, and the series that it has claimed.
///
/// A write is a few dozen instructions, so everything that it needs is kept here by address. The
/// number of each series is private too, so that a write never loads a line that readers poll.
pub struct Appender {
    /// Keeps every pinned word mapped.
    store: Arc<WritableStore>,
    lane: Lane,
    journal: Pinned,
    /// The part of the journal after its entries.
    journal_numbers: Pinned,
    laps: Laps,
    /// The last position that the journal has room for.
    last_position: u64,
    record_size: usize,
    /// The same if a series has no ring, and otherwise a size that no slice has: two tests in one.
    lone_record_size: usize,
    /// By series id.
    claimed: Vec<Claimed>,
    /// By series id, if there are rings.
    runs: Vec<Run>,
}

#[derive(Clone, Copy, Default)]
struct Claimed {
    /// The front slot, unless the series is not this lane's.
    front: Option<Pinned>,
    number: u64,
}

/// The slots of a ring that come next, as far as their segment goes.
#[derive(Clone, Copy)]
struct Run {
    start: Pinned,
    words: usize,
}

impl Run {
    #[inline(always)]
    fn of(words: &[AtomicU64]) -> Self {
        Self { start: Pinned::new(words), words: words.len() }
    }
}

impl Appender {
    /// Takes lane `index`, adding it if it is the next. No other thread may hold it, or be adding one.
    pub fn new(store: Arc<WritableStore>, index: usize) -> Result<Self> {
        store.add_lanes(index + 1)?;
        let (lane, record_size) = (store.lane(index)?, store.spec.schema.size());
        let ready = store.journal_words(lane, 0..store.ready_entries(lane));
        ready.into_iter().for_each(|words| store.populate(words, true));
        let journal = lane.of(&store);
        let mut appender = Self {
            lane,
            journal: Pinned::new(store.region.words(lane.offset, store.journal_len())?),
            journal_numbers: Pinned::new(journal.numbers),
            laps: journal.laps,
            last_position: 0,
            record_size,
            lone_record_size: if store.ring.slots == 0 { record_size } else { usize::MAX },
            claimed: Vec::new(),
            runs: Vec::new(),
            store,
        };
        appender.note_journal_room();
        Ok(appender)
    }

    /// The file that it writes.
    #[inline(always)]
    pub fn store(&self) -> &WritableStore {
        &self.store
    }

    /// Makes a series this lane's. No other lane may have it.
    pub fn claim(&mut self, at: SeriesAt) -> Result<()> {
        let (front, id) = (self.store.front(at), at.id() as usize);
        if front.is_zeroed() {
            return Err(self.store.damaged("a series has lost its newest tick"));
        }
        if self.claimed.len() <= id {
            self.claimed.resize(id + 1, Claimed::default());
            self.runs.resize(if self.store.ring.slots == 0 { 0 } else { id + 1 }, Run::of(&[]));
        }
        self.claimed[id] = Claimed { front: Some(Pinned::new(front.0)), number: front.newest() };
        Ok(())
    }

    /// The number of the last change to a series, if it is this lane's.
    #[inline(always)]
    pub fn number(&self, id: u32) -> Option<u64> {
        self.claimed.get(id as usize).and_then(|claimed| claimed.front.map(|_| claimed.number))
    }

    /// Appends a tick or, with no time, a clear, to a series of this lane. The record has the
    /// schema's size.
    #[inline(always)]
    pub fn append(&mut self, id: u32, time: Option<i64>, record: &[u8]) -> Result<()> {
        if self.try_append(id, time, record) {
            Ok(())
        } else {
            self.append_slowly(id, time, record)
        }
    }

    #[cold]
    fn append_slowly(&mut self, id: u32, time: Option<i64>, record: &[u8]) -> Result<()> {
        self.make_room_in_journal()?;
        let next = self.claimed[id as usize].number + 1;
        if let Some(run) = self.store.room_in_ring(self.store.seated(id)?, next)? {
            self.runs[id as usize] = Run::of(run);
        }
        assert!(self.try_append(id, time, record), "the series is claimed, and the record fits");
        Ok(())
    }

    /// As [`Self::append`], but does nothing, and returns `false`, unless the series is this lane's,
    /// the record has the schema's size, and the journal and the ring have room.
    #[inline(always)]
    pub fn try_append(&mut self, id: u32, time: Option<i64>, record: &[u8]) -> bool {
        // The same call twice: the compiler makes a shorter one for the default of no ring.
        if self.lone_record_size == record.len() {
            return with_constant_size(
                record.len(),
                #[inline(always)]
                |size| self.append_with(false, id, time, &record[..size]),
            );
        }
        less_likely();
        self.record_size == record.len() && self.append_with(true, id, time, record)
    }

    #[inline(always)]
    fn append_with(&mut self, has_ring: bool, id: u32, time: Option<i64>, record: &[u8]) -> bool {
        let (width, journal) = (slot_width(record.len()), self.journal(record.len()));
        let Some(Claimed { front: Some(front), number }) = self.claimed.get_mut(id as usize) else {
            return false;
        };
        if journal.prepared.load(Relaxed) >= self.last_position {
            return false;
        }
        let (mut in_ring, mut rest) = (None, &[][..]);
        if has_ring {
            let run = &mut self.runs[id as usize];
            // SAFETY: `Run::of` pinned this many words, in the region of `self.store`.
            let words = unsafe { run.start.words(run.words) };
            let Some((slot, after)) = words.split_at_checked(width) else { return false };
            (in_ring, rest, *run) = (Some(Slot(slot)), after, Run::of(after));
        }
        *number += 1;
        // SAFETY: `claim` pinned a front for a record of this size, in the region of `self.store`.
        let front = Slot(unsafe { front.words(width) });
        let (number, cleared) = (*number, time.is_none());
        let entry = Entry { series: id.into(), number, cleared, time: time.unwrap_or(0) };
        journal.write(Some(Slots { in_ring, front }), entry, record);
        match rest.get(..width) {
            Some(next) => fetch(next),
            None if has_ring => self.move_to_next_segment(id),
            None => {}
        }
        true
    }

    /// If there is none yet, the next write adds it.
    #[inline(never)]
    fn move_to_next_segment(&mut self, id: u32) {
        let (store, next) = (&self.store.store, self.claimed[id as usize].number + 1);
        let ring = store.seated(id).ok().and_then(|at| store.ring(at, self.record_size));
        if let Some(run) = ring.and_then(|ring| ring.run(store, next)) {
            prefetch(&run[0]);
            fetch(&run[..slot_width(self.record_size)]);
            self.runs[id as usize] = Run::of(run);
        }
    }

    fn note_journal_room(&mut self) {
        // Followers watch the entry after the last, so that needs its page too.
        self.last_position = match self.store.ready_entries(self.lane) {
            ready if ready == self.laps.len() as u64 => u64::MAX,
            ready => ready.saturating_sub(1),
        };
    }

    fn make_room_in_journal(&mut self) -> Result<()> {
        let prepared = self.lane.last_prepared(&self.store);
        self.note_journal_room();
        if prepared >= self.last_position {
            let ready = |count| self.store.ready_journal(self.lane, count);
            ready(prepared.saturating_mul(4).max(prepared + 2)).or_else(|_| ready(prepared + 2))?;
            self.note_journal_room();
        }
        match self.journal(self.record_size).prepared.load(Relaxed) < self.last_position {
            true => Ok(()),
            false => Err(self.store.damaged("its journal has the wrong position")),
        }
    }

    /// Copies the newest record of a series of this lane, and returns its time if it has one.
    #[inline(always)]
    pub fn newest(&self, id: u32, record: &mut [u8]) -> Option<i64> {
        let Claimed { front, number } = *self.claimed.get(id as usize)?;
        // SAFETY: `claim` pinned a front for a record of this size, in the region of `self.store`.
        Slot(unsafe { front?.words(slot_width(self.record_size)) }).read(number, record)?.time
    }

    /// Lets `count` numbers of a series go unused. No reader may see the series until it has had a
    /// full set of ticks since.
    #[inline]
    pub fn skip(&mut self, id: u32, count: u64) {
        self.claimed[id as usize].number += count;
        if let (Some(run), 1..) = (self.runs.get_mut(id as usize), count) {
            *run = Run::of(&[]);
        }
    }

    /// Makes the next tick of every series pass dedup.
    pub fn reset_dedup(&mut self) -> Result<()> {
        self.make_room_in_journal()?;
        self.store.header_word(header::DEDUP_EPOCH).fetch_add(1, Release);
        let entry = Entry { series: DEDUP_RESET, number: 0, cleared: false, time: 0 };
        self.journal(self.record_size).write(None, entry, &[]);
        Ok(())
    }

    /// `record_size` is this appender's own, perhaps as a constant. The result must not outlive it.
    #[inline(always)]
    fn journal<'a>(&self, record_size: usize) -> Journal<'a> {
        debug_assert_eq!(record_size, self.record_size);
        let (len, width) = (self.laps.len(), padded_width(record_size));
        // SAFETY: `new` pinned the prefix and this many entries, in the region of `self.store`.
        let words = unsafe { self.journal.words(journal::ENTRIES + len * width) };
        Journal {
            prepared: &words[journal::PREPARED],
            entries: &words[journal::ENTRIES..],
            // SAFETY: they follow the entries, in a journal that `Store::lane` found to be mapped.
            numbers: unsafe { self.journal_numbers.words(len) },
            laps: self.laps,
            width,
        }
    }
}

/// A deep ring lies mostly outside the caches, so its next slot is asked for a whole turn ahead.
#[inline(always)]
fn fetch(slot: &[AtomicU64]) {
    // Its first line came with the end of the slot before.
    prefetch(&slot[LINE.min(slot.len() - 1)]);
    prefetch(&slot[slot.len() - 1]);
}

impl WritableStore {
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
        self.notes(at)[note::DEDUP_FLOOR].store(floor, Relaxed);
        self.notes(at)[note::DEDUP_EPOCH].store(self.dedup_epoch(), Release);
    }
}
