//! Private copies of the last ticks of many series, which later ticks can be added to.

use std::ops::Range;

use crate::{Newest, RawTicks, Result, SeriesAt, Store};

/// The ticks of a cut, by series.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    ticks: RawTicks,
    /// The rows of each series, unless series `i` simply has row `i`: a tick, or a mark with its number.
    spans: Option<Vec<Span>>,
    depth: u32,
    /// The series whose spans have changed since they were last settled.
    changed: Vec<u32>,
    newer: RawTicks,
}

/// A ring of rows, which begins to turn once it has `depth` of them.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: usize,
    len: u32,
    capacity: u32,
    oldest: u32,
    has_changed: bool,
    /// Of the last change to the series.
    number: u64,
}

impl Rows {
    /// Starts again with no series, for the last `depth` ticks of each of `series`.
    pub fn reset(&mut self, store: &Store, series: &[SeriesAt], depth: u32) {
        self.depth = depth.min(store.spec().num_ticks);
        self.ticks.reset(store.spec().schema.size());
        self.newer.reset(store.spec().schema.size());
        self.changed.clear();
        let spans = self.spans.take().filter(|_| self.depth != 1);
        if self.depth != 1 {
            self.spans.insert(spans.unwrap_or_default()).clear();
            // Making room now spares a deep cut from being moved as it grows.
            let rows = series.iter().map(|&at| store.most_ticks(at).min(self.depth.into()));
            self.ticks.reserve(rows.sum::<u64>().min(store.capacity()) as usize);
        }
    }

    /// Rows that will hold only the ticks after each of `numbers`.
    pub(crate) fn after(store: &Store, numbers: impl Iterator<Item = u64>) -> Self {
        let ticks = RawTicks::new(store.spec().schema.size());
        Self {
            spans: Some(numbers.map(|number| Span { number, ..Span::default() }).collect()),
            depth: store.spec().num_ticks,
            changed: Vec::new(),
            newer: ticks.clone(),
            ticks,
        }
    }

    /// All the rows.
    #[inline(always)]
    pub fn ticks(&self) -> &RawTicks {
        &self.ticks
    }

    /// The ticks of a series, oldest first once the rows are settled.
    #[inline(always)]
    pub fn of(&self, index: usize) -> Range<usize> {
        match &self.spans {
            Some(spans) => spans[index].start..spans[index].start + spans[index].len as usize,
            None => index..index + usize::from(self.ticks.number(index).1),
        }
    }

    /// The number of the last change that the rows of a series reflect.
    #[inline]
    pub fn number(&self, index: usize) -> u64 {
        self.spans.as_ref().map_or_else(|| self.ticks.number(index).0, |spans| spans[index].number)
    }

    pub(super) fn depth(&self) -> u32 {
        self.depth
    }

    /// Adds series up to `count`, which mean nothing until they are refreshed.
    pub(crate) fn add_unread(&mut self, count: usize) {
        match &mut self.spans {
            Some(spans) => spans.resize(count, Span::default()),
            None => _ = self.ticks.extend(count - self.ticks.len()),
        }
    }

    /// Adds series up to `count`, which have had no change.
    pub(super) fn add_empty(&mut self, count: usize) {
        while self.spans.is_none() && self.ticks.len() < count {
            self.ticks.set(self.ticks.len(), Newest { number: 0, time: None }, &[]);
        }
        self.add_unread(count);
    }

    /// Copies what has changed in some of `series`.
    pub(crate) fn refresh(
        &mut self,
        store: &Store,
        series: &[SeriesAt],
        indexes: Range<usize>,
    ) -> Result<()> {
        if self.spans.is_none() {
            return store.latest_of_each(&series[indexes.clone()], self.ticks.words(indexes));
        }
        indexes.into_iter().try_for_each(|index| self.refresh_span(store, series[index], index))
    }

    #[inline(always)]
    fn refresh_span(&mut self, store: &Store, at: SeriesAt, index: usize) -> Result<()> {
        let Span { number: known, capacity, .. } = self.spans.as_ref().expect(SPANS)[index];
        if known != 0 && store.newest_number(at) == known {
            return Ok(());
        }
        let ticks = if capacity == 0 { &mut self.ticks } else { &mut self.newer };
        let start = ticks.len();
        let number =
            store.last_n_after(at, known, self.depth, store.spec().schema.size(), ticks)?;
        let len = (ticks.len() - start) as u32;
        if capacity == 0 && number != known {
            *self.touch(index) =
                Span { start, len, capacity: len, oldest: 0, has_changed: true, number };
        } else if number != known {
            self.take_newer(index, number);
        }
        Ok(())
    }

    #[inline(never)]
    fn take_newer(&mut self, index: usize, number: u64) {
        let mut newer = std::mem::take(&mut self.newer);
        let before = number - newer.len() as u64;
        if before != self.number(index) {
            self.push(index, Newest { number: before, time: None }, &[]);
        }
        for tick in newer.iter() {
            self.push(index, Newest { number: tick.number, time: Some(tick.time) }, tick.record);
        }
        newer.truncate(0);
        self.newer = newer;
    }

    /// Applies the next change of a series.
    #[inline]
    pub(super) fn push(&mut self, index: usize, change: Newest, record: &[u8]) {
        if self.spans.is_none() {
            return self.ticks.set(index, change, record);
        }
        let mut span = Span { number: change.number, ..*self.touch(index) };
        if change.time.is_none() || self.depth == 0 {
            (span.len, span.oldest) = (0, 0);
        } else if span.len == self.depth {
            self.ticks.set(span.start + span.oldest as usize, change, record);
            span.oldest = if span.oldest + 1 == span.len { 0 } else { span.oldest + 1 };
        } else {
            if span.len == span.capacity {
                let old = span.start..span.start + span.len as usize;
                span.capacity = (span.len * 2).clamp(1, self.depth);
                span.start = self.ticks.extend(span.capacity as usize);
                self.ticks.copy_within(old, span.start);
            }
            self.ticks.set(span.start + span.len as usize, change, record);
            span.len += 1;
        }
        *self.touch(index) = span;
    }

    #[inline(always)]
    fn touch(&mut self, index: usize) -> &mut Span {
        let span = &mut self.spans.as_mut().expect(SPANS)[index];
        if !std::mem::replace(&mut span.has_changed, true) {
            self.changed.push(index as u32);
        }
        span
    }

    /// Counts the first `count` series as changed.
    pub(crate) fn touch_all(&mut self, count: usize) {
        (0..count).for_each(|index| _ = self.touch(index));
    }

    /// Puts the ticks of each series in order.
    pub fn settle(&mut self) {
        let (Some(spans), width) = (&mut self.spans, self.ticks.width()) else { return };
        for &index in &self.changed {
            let span = &mut spans[index as usize];
            let oldest = std::mem::take(&mut span.oldest) as usize;
            self.ticks
                .words(span.start..span.start + span.len as usize)
                .rotate_left(oldest * width);
        }
    }

    /// The series that have changed since [`Self::forget_ticks`].
    pub(crate) fn changed(&self) -> &[u32] {
        &self.changed
    }

    /// Keeps only the number of each series.
    pub(crate) fn forget_ticks(&mut self) {
        let spans = self.spans.as_mut().expect(SPANS);
        for index in self.changed.drain(..) {
            spans[index as usize] =
                Span { number: spans[index as usize].number, ..Span::default() };
        }
        self.ticks.truncate(0);
    }
}

const SPANS: &str = "only rows with spans come here";
