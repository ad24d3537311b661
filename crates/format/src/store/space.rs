//! Finding room in a file. Its blocks are reserved before they are used, mostly well before.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{MutexGuard, PoisonError};

use super::{Lane, SeriesAt, WritableStore};
use crate::layout::{LINE, header, journal, padded_width};
use crate::{Error, Result, limits, os};

/// Words in a page of the smallest size.
const PAGE: usize = 512;
/// The least and the most words that are reserved ahead of need.
const ROOM: Range<usize> = 4 * PAGE..1 << 23;

impl WritableStore {
    pub(super) fn top(&self) -> usize {
        self.header(header::TOP) as usize
    }

    /// Words in use, apart from the journals, which have a reserve of their own.
    pub fn used(&self) -> usize {
        self.top().saturating_sub(self.lane_count() * self.journal_len())
    }

    fn growing(&self) -> MutexGuard<'_, ()> {
        self.growth.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Finds `len` words of zeros. They are never handed out again, even if the writer is killed
    /// before it has used them. While the reserve lasts, this takes no lock and makes no system call.
    pub(super) fn allocate(&self, len: usize) -> Result<usize> {
        loop {
            let offset = self.top();
            let end = offset.saturating_add(len.next_multiple_of(LINE));
            if end > self.region.known().len() {
                self.grow(end.saturating_add(self.room(0))).or_else(|_| self.grow(end))?;
                if self.lane_count() == 0 {
                    // With no lane it is a copy, where only the total time counts.
                    self.populate(offset..self.region.known().len(), true);
                }
            } else if (self.header_word(header::TOP))
                .compare_exchange(offset as u64, end as u64, Relaxed, Relaxed)
                .is_ok()
            {
                return Ok(offset);
            }
        }
    }

    /// The reserve to have, if `recent` words have just been used up.
    fn room(&self, recent: usize) -> usize {
        (self.used() / 16)
            .max(recent.saturating_mul(4).min(self.used() / 4))
            .clamp(ROOM.start, ROOM.end)
    }

    /// Whether [`Self::reserve_ahead`] has work to do.
    pub fn is_nearly_full(&self, recent: usize) -> bool {
        self.region.known().len() < self.top().saturating_add(self.room(recent) / 2)
    }

    /// Lengthens the file before a writer has to, if `recent` words have just been used up.
    pub fn reserve_ahead(&self, recent: usize) -> Result<()> {
        match self.is_nearly_full(recent) {
            true => self.grow(self.top().saturating_add(self.room(recent))),
            false => Ok(()),
        }
    }

    /// Lengthens the file to at least `len` words.
    pub(super) fn grow(&self, len: usize) -> Result<()> {
        limits::FILE.check(len.saturating_mul(8))?;
        let _growing = self.growing();
        self.region.follow_growth()?;
        let words = self.region.known().len()..len.next_multiple_of(PAGE);
        if words.start < len {
            self.reserve(words).and_then(|()| self.note_length())
        } else {
            Ok(())
        }
    }

    fn note_length(&self) -> Result<()> {
        self.region.follow_growth()?;
        self.set_header(header::LENGTH, self.region.known().len() as u64);
        Ok(())
    }

    fn reserve(&self, words: Range<usize>) -> Result<()> {
        let bytes = words.start as u64 * 8..words.end as u64 * 8;
        os::reserve(self.region.file(), bytes).map_err(|cause| {
            let cause = match (cause.kind(), os::free_space(self.region.file())) {
                (ErrorKind::StorageFull, Some(free)) => {
                    let (size, more) = (self.file_size().unwrap_or(0), words.len() * 8);
                    let sizes =
                        format!("it has {size} bytes and needs {more} more, with {free} free");
                    io::Error::new(cause.kind(), format!("{cause}: {sizes}"))
                }
                _ => cause,
            };
            Error::io("reserve space for", self.path())(cause)
        })
    }

    /// The slots from that of change `number` to the end of its segment, which is added if need be.
    /// `None` if the series has no ring.
    pub(super) fn room_in_ring(&self, at: SeriesAt, number: u64) -> Result<Option<&[AtomicU64]>> {
        let Some(ring) = self.ring(at, self.spec.schema.size()) else { return Ok(None) };
        let segment = ring.segment_of(number);
        if ring.segments[segment.index].load(Relaxed) == 0 {
            let offset = self.allocate(segment.len * ring.width)?;
            ring.segments[segment.index].store(offset as u64, Release);
        }
        let run = ring.run(&self.store, number);
        run.map(Some).ok_or_else(|| self.damaged("a ring lies outside it"))
    }

    /// Makes sure that there are `count` lanes. No other thread may be adding one.
    pub fn add_lanes(&self, count: usize) -> Result<()> {
        limits::LANES.check(count)?;
        for index in self.lane_count()..count {
            let lane = Lane { offset: self.allocate_journal()? };
            self.ready_journal(
                lane,
                ROOM.start as u64 / padded_width(self.spec.schema.size()) as u64,
            )?;
            self.set_header(header::JOURNALS + index, lane.offset as u64);
            self.set_header(header::LANES, index as u64 + 1);
        }
        Ok(())
    }

    /// All but its prefix is a hole at first, so that a journal takes space only as it fills.
    fn allocate_journal(&self) -> Result<usize> {
        let (len, _growing) = (self.journal_len().next_multiple_of(LINE), self.growing());
        let offset = self.header_word(header::TOP).fetch_add(len as u64, Relaxed) as usize;
        if offset + len > self.region.known().len() {
            let bytes = (offset + len) as u64 * 8;
            let lengthen =
                |()| self.region.file().set_len(bytes).map_err(Error::io("lengthen", self.path()));
            // Nothing else can have been allocated while the top was past the end.
            let undo = |_: &Error| self.set_header(header::TOP, offset as u64);
            limits::FILE.check(bytes).and_then(lengthen).inspect_err(undo)?;
            self.note_length()?;
        }
        self.reserve(offset..offset + journal::ENTRIES).map(|()| offset)
    }

    /// How many entries of a journal have their blocks.
    pub(super) fn ready_entries(&self, lane: Lane) -> u64 {
        self.header(lane.offset + journal::READY).min(self.spec.journal_ticks.into())
    }

    /// Gives the first `count` entries of a journal their blocks.
    pub fn ready_journal(&self, lane: Lane, count: u64) -> Result<()> {
        let count = count.max(2).min(self.spec.journal_ticks.into());
        if count <= self.ready_entries(lane) {
            return Ok(());
        }
        let growing = self.growing();
        let new = self.ready_entries(lane)..count;
        if !new.is_empty() {
            let parts = self.journal_words(lane, new);
            parts.clone().into_iter().try_for_each(|words| self.reserve(words))?;
            self.set_header(lane.offset + journal::READY, count);
            drop(growing);
            parts.into_iter().for_each(|words| self.populate(words, true));
        }
        Ok(())
    }

    /// Where some entries of a journal lie, and where their numbers do.
    pub(super) fn journal_words(&self, lane: Lane, entries: Range<u64>) -> [Range<usize>; 2] {
        let (width, first) =
            (padded_width(self.spec.schema.size()), lane.offset + journal::ENTRIES);
        [(first, width), (first + self.spec.journal_ticks as usize * width, 1)].map(
            |(start, width)| {
                start + entries.start as usize * width..start + entries.end as usize * width
            },
        )
    }

    /// The words in use, and the words in reserve.
    pub fn extent(&self) -> (Range<usize>, Range<usize>) {
        let len = self.region.known().len();
        (0..self.top().min(len), self.top().min(len)..len)
    }

    /// The parts of `words` outside the journals, whose holes must not be touched.
    pub fn outside_journals(&self, mut words: Range<usize>) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        for lane in self.lanes().unwrap_or_default() {
            parts.push(words.start..words.end.min(lane.offset));
            words.start = words.start.max(lane.offset + self.journal_len());
        }
        parts.push(words);
        parts
    }

    /// Takes the page faults of `words` now, so that no write has to.
    pub fn populate(&self, words: Range<usize>, for_writing: bool) {
        self.region.populate(words, for_writing);
    }
}
