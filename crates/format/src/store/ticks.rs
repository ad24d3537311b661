//! Private copies of ticks, packed one after another.

use std::ops::Range;

use crate::spec::slot_width;

/// A tick whose record is still bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawTick<'a> {
    /// Its number within its series.
    pub number: u64,
    /// Its time.
    pub time: i64,
    /// Its record.
    pub record: &'a [u8],
}

/// A list of ticks with records of one size. Emptying it keeps its memory.
#[derive(Clone, Debug, Default)]
pub struct RawTicks {
    /// Number, time and record of each tick. Words past `len` ticks are left-overs.
    words: Vec<u64>,
    len: usize,
    record_size: usize,
}

impl RawTicks {
    /// An empty list for records of `record_size` bytes.
    pub fn new(record_size: usize) -> Self {
        Self { words: Vec::new(), len: 0, record_size }
    }

    /// Empties the list, for records of `record_size` bytes.
    pub fn reset(&mut self, record_size: usize) {
        (self.len, self.record_size) = (0, record_size);
    }

    /// How many ticks there are.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The tick at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> RawTick<'_> {
        let width = slot_width(self.record_size);
        let words = &self.words[index * width..][..width];
        let record = &bytemuck::cast_slice(&words[2..])[..self.record_size];
        RawTick { number: words[0], time: words[1] as i64, record }
    }

    /// Every tick, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = RawTick<'_>> + DoubleEndedIterator + Clone {
        (0..self.len).map(|index| self.get(index))
    }

    /// Adds a tick.
    #[inline]
    pub fn push(&mut self, tick: RawTick) {
        let (prefix, record) = self.spare(self.record_size);
        *prefix = [tick.number, tick.time as u64];
        record.copy_from_slice(tick.record);
        self.len += 1;
    }

    /// Adds a copy of ticks that it already has.
    pub fn repeat(&mut self, ticks: Range<usize>) {
        let width = slot_width(self.record_size);
        self.words.truncate(self.len * width);
        self.words.extend_from_within(ticks.start * width..ticks.end * width);
        self.len += ticks.len();
    }

    /// Keeps the first `len` ticks.
    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Makes room for `more` ticks.
    pub fn reserve(&mut self, more: usize) {
        let len = (self.len + more) * slot_width(self.record_size);
        if self.words.len() < len {
            self.words.resize(len, 0);
        }
    }

    /// The place of the next tick, which counts only after [`Self::keep_spare`]. The caller repeats
    /// the record's size because it may know it at compile time.
    #[inline(always)]
    pub(super) fn spare(&mut self, record_size: usize) -> (&mut [u64; 2], &mut [u8]) {
        let width = slot_width(record_size);
        let start = self.len * width;
        if self.words.len() < start + width {
            self.reserve(1 + self.len / 8);
        }
        let (prefix, record) =
            self.words[start..][..width].split_first_chunk_mut().expect("a slot has a prefix");
        (prefix, &mut bytemuck::cast_slice_mut(record)[..record_size])
    }

    #[inline(always)]
    pub(super) fn keep_spare(&mut self) {
        self.len += 1;
    }
}
