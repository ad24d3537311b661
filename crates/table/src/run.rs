//! Ticks of any series, on their way from a follower.

use ticksnap::{Follower, RawTick, RawTicks};

/// Bytes of records at which a run is handed over, however many more are waiting.
const FULL: usize = 1 << 20;

/// Ticks with their symbols and series, packed. Emptying it keeps its memory.
#[derive(Debug, Default)]
pub struct Run {
    ticks: RawTicks,
    symbols: String,
    ends: Vec<usize>,
    series: Vec<u32>,
    bytes: usize,
}

impl Run {
    /// Adds a tick. All must be of one schema.
    #[inline]
    pub fn push(&mut self, symbol: &str, series: u32, tick: RawTick) {
        if self.series.is_empty() {
            self.ticks.reset(tick.record.len());
        }
        self.bytes += tick.record.len() + 16;
        self.ticks.push(tick);
        self.symbols.push_str(symbol);
        self.ends.push(self.symbols.len());
        self.series.push(series);
    }

    /// Adds the ticks that are waiting, up to the next event of another kind or until it is full.
    pub fn fill_from(&mut self, follower: &mut Follower) {
        while !self.is_full()
            && let Some((symbol, series, tick)) = follower.poll_tick()
        {
            self.push(symbol, series, tick.as_raw());
        }
    }

    /// Whether it is time to hand it over.
    pub fn is_full(&self) -> bool {
        self.bytes >= FULL
    }

    /// Each tick, with its symbol.
    pub fn ticks(&self) -> impl Iterator<Item = (&str, RawTick<'_>)> + Clone {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.symbols[start..end]).zip(self.ticks.iter())
    }

    /// The series of each tick.
    pub fn series(&self) -> &[u32] {
        &self.series
    }

    /// Empties it.
    pub fn clear(&mut self) {
        self.symbols.clear();
        self.ends.clear();
        self.series.clear();
        self.bytes = 0;
    }
}
