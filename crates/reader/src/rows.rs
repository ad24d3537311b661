//! The ticks of a cut, by series.

use std::ops::Range;

use ticksnap_format::{Entry, Newest, RawTicks, Result, SeriesAt, Store};

/// Every series has at least one row: its newest tick, or else a mark that holds its number.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    pub ticks: RawTicks,
    /// The rows of each series. At a depth of one it stays empty: series `i` has row `i`.
    spans: Vec<Range<usize>>,
    depth: usize,
}

impl Rows {
    /// Makes room for what `series` hold now, which spares a deep cut from being moved as it grows.
    pub fn make_room(&mut self, store: &Store, series: &[SeriesAt], depth: u32) {
        let rows =
            |&at| store.newest_number(at).clamp(1, at.capacity().min(depth).max(1).into()) as usize;
        self.ticks.reset(store.spec().schema.size());
        self.ticks.reserve(if depth > 1 { series.iter().map(rows).sum() } else { series.len() });
    }

    pub fn reset(&mut self, depth: u32) {
        self.ticks.truncate(0);
        self.spans.clear();
        self.depth = depth as usize;
    }

    pub fn series_count(&self) -> usize {
        if self.depth == 1 { self.ticks.len() } else { self.spans.len() }
    }

    #[inline(always)]
    fn span(&self, index: usize) -> Range<usize> {
        if self.depth == 1 { index..index + 1 } else { self.spans[index].clone() }
    }

    /// The rows of a series that are ticks.
    #[inline(always)]
    pub fn of(&self, index: usize) -> Range<usize> {
        let span = self.span(index);
        if self.ticks.number(span.start).1 { span } else { span.start..span.start }
    }

    /// The number of the last change that the rows of a series reflect.
    #[inline]
    pub fn number(&self, index: usize) -> u64 {
        self.ticks.number(self.span(index).end - 1).0
    }

    /// Adds `series`, as the store has them now.
    #[inline(always)]
    pub fn scan(&mut self, store: &Store, series: &[SeriesAt], record_size: usize) -> Result<()> {
        if self.depth == 1 {
            return store.latest_of_each(series, record_size, &mut self.ticks);
        }
        for &at in series {
            let start = self.ticks.len();
            let number = store.last_n(at, self.depth as u32, record_size, &mut self.ticks)?;
            let span = self.end_span(start, number);
            self.spans.push(span);
        }
        Ok(())
    }

    /// Adds a series that has had no change.
    pub fn add_empty(&mut self) {
        let span = self.end_span(self.ticks.len(), 0);
        self.spans.extend((self.depth != 1).then_some(span));
    }

    #[inline]
    fn end_span(&mut self, start: usize, number: u64) -> Range<usize> {
        if self.ticks.len() == start {
            self.ticks.set(start, Newest { number, time: None }, &[]);
        }
        start..self.ticks.len()
    }

    /// Applies the next `changes` of a series, each with the place of its tick in `late`.
    pub fn advance(&mut self, index: usize, changes: &[(Entry, usize)], late: &RawTicks) {
        let Some(&(last, last_tick)) = changes.last() else { return };
        if self.depth == 1 {
            let newest = Newest { number: last.number, time: (!last.cleared).then_some(last.time) };
            return self.ticks.set(index, newest, late.get(last_tick).record);
        }
        let after_clear =
            changes.iter().rposition(|(entry, _)| entry.cleared).map(|clear| clear + 1);
        let new =
            &changes[after_clear.unwrap_or(0).max(changes.len().saturating_sub(self.depth))..];
        let (old, start) = (self.of(index), self.ticks.len());
        if after_clear.is_none() {
            self.ticks.repeat(old.end - old.len().min(self.depth - new.len())..old.end);
        }
        new.iter().for_each(|&(_, tick)| self.ticks.push(late.get(tick)));
        self.spans[index] = self.end_span(start, last.number);
    }
}
