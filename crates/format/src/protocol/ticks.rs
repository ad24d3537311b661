//! Private copies of ticks, packed one after another.

use std::ops::Range;

use super::{Newest, PREFIX, slot_width, unstamp};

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
///
/// A cut may also put a mark in it: a row that holds only the last number of an empty series.
#[derive(Clone, Debug, Default)]
pub struct RawTicks {
    /// A copy of the slot of each tick. Words past `len` ticks are left-overs.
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
        self.get_sized(index, self.record_size)
    }

    /// As [`Self::get`], for a caller that may know the size of a record at compile time.
    #[inline(always)]
    pub fn get_sized(&self, index: usize, record_size: usize) -> RawTick<'_> {
        let width = slot_width(record_size);
        let words = &self.words[index * width..][..width];
        let record = &bytemuck::must_cast_slice(&words[PREFIX..])[..record_size];
        RawTick { number: unstamp(words[0]).0, time: words[1] as i64, record }
    }

    /// The number in row `index`, and whether the row is a tick rather than a mark.
    #[inline(always)]
    pub fn number(&self, index: usize) -> (u64, bool) {
        let (number, cleared) = unstamp(self.words[index * slot_width(self.record_size)]);
        (number, !cleared)
    }

    /// Every tick, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = RawTick<'_>> + DoubleEndedIterator + Clone {
        (0..self.len).map(|index| self.get(index))
    }

    /// Adds a tick.
    #[inline]
    pub fn push(&mut self, tick: RawTick) {
        self.set(self.len, Newest { number: tick.number, time: Some(tick.time) }, tick.record);
    }

    /// Overwrites row `index`, or adds it if it is the next. With no time it becomes a mark.
    #[inline]
    pub fn set(&mut self, index: usize, newest: Newest, record: &[u8]) {
        let (prefix, rest) = self.row(index, self.width()).split_at_mut(PREFIX);
        prefix.copy_from_slice(&newest.prefix());
        bytemuck::must_cast_slice_mut(rest)[..record.len()].copy_from_slice(record);
        self.len = self.len.max(index + 1);
    }

    /// Words in a row.
    #[inline(always)]
    pub(crate) fn width(&self) -> usize {
        slot_width(self.record_size)
    }

    /// The words of some rows.
    #[inline(always)]
    pub(crate) fn words(&mut self, rows: Range<usize>) -> &mut [u64] {
        let width = self.width();
        &mut self.words[rows.start * width..rows.end * width]
    }

    /// Copies some rows over those from `to`.
    pub(crate) fn copy_within(&mut self, rows: Range<usize>, to: usize) {
        let width = self.width();
        self.words.copy_within(rows.start * width..rows.end * width, to * width);
    }

    /// Keeps the first `len` ticks.
    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Makes room for `more` ticks.
    pub fn reserve(&mut self, more: usize) {
        let len = (self.len + more) * slot_width(self.record_size);
        if self.len == 0 && self.words.len() < len {
            // Zeros that the kernel gives need not be written.
            self.words = vec![0; len];
        } else if self.words.len() < len {
            self.words.resize(len, 0);
        }
    }

    /// Adds `count` rows for the caller to fill, and returns the first.
    pub(crate) fn extend(&mut self, count: usize) -> usize {
        self.reserve(count);
        self.len += count;
        self.len - count
    }

    /// A row, or the one after the last, which counts only after [`Self::keep_next`]. The caller
    /// repeats the `width` of a row, because it may know it at compile time.
    #[inline(always)]
    pub(crate) fn row(&mut self, index: usize, width: usize) -> &mut [u64] {
        let start = index * width;
        if self.words.len() < start + width {
            self.reserve(1 + self.len / 8);
        }
        &mut self.words[start..][..width]
    }

    #[inline(always)]
    pub(crate) fn keep_next(&mut self) {
        self.len += 1;
    }
}
