//! What `top` knows: the newest tick of each series, and how fast each is changing.

use std::cmp::Ordering;
use std::time::Instant;

use anyhow::Result;
use ticksnap::{Cut, CutSeries, Field, FieldType, RawTick, Reader, Record, Selection, Value};

use crate::commands::info::Facts;

/// Ticks in a sparkline.
pub const HISTORY: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Symbol,
    Rate,
    Age,
    Field,
}

impl Order {
    pub fn next(self) -> Self {
        [Self::Rate, Self::Age, Self::Field, Self::Symbol][self as usize]
    }
}

/// What the user has chosen to see.
#[derive(Default)]
pub struct View {
    pub order: Order,
    pub is_reversed: bool,
    pub filter: String,
    pub is_typing: bool,
    /// Steps from the first field that looks like a price to the one in the sparkline.
    pub field: isize,
    pub scroll: usize,
    /// Rows that fit on the screen.
    pub page: usize,
}

pub struct Board {
    pub reader: Reader,
    pub facts: Facts,
    /// Why the last refresh failed. The prices on the screen are then hidden.
    pub problem: Option<String>,
    selection: Selection,
    newest: Cut,
    scanned: Instant,
    /// By series id: the last number seen, and ticks a second.
    rates: Vec<(u64, f64)>,
    incarnation: u64,
}

pub fn newest<'a>(series: &CutSeries<'a>) -> RawTick<'a> {
    series.raw().next_back().expect("a series in a cut has a tick")
}

impl Board {
    pub fn new(reader: Reader, selection: Selection) -> Result<Self> {
        let (facts, newest) = (Facts::of(&reader)?, reader.scan_of(&selection, 1)?);
        let mut board = Self {
            reader,
            facts,
            problem: None,
            selection,
            newest,
            scanned: Instant::now(),
            rates: Vec::new(),
            incarnation: 0,
        };
        board.measure();
        Ok(board)
    }

    pub fn refresh(&mut self) {
        let mut refresh = || {
            self.newest = self.reader.reopening(|reader| reader.scan_of(&self.selection, 1))?;
            self.facts = Facts::of(&self.reader)?;
            self.measure();
            anyhow::Ok(())
        };
        self.problem = refresh().err().map(|error| error.to_string());
    }

    fn measure(&mut self) {
        let seconds = std::mem::replace(&mut self.scanned, Instant::now()).elapsed().as_secs_f64();
        let is_first =
            std::mem::replace(&mut self.incarnation, self.reader.incarnation()) != self.incarnation;
        // Each measure counts for more the longer it took, so that rates settle in about two seconds.
        let weight = 1.0 - (-seconds / 2.0).exp();
        self.rates.truncate(if is_first { 0 } else { usize::MAX });
        self.rates.resize(self.reader.series_count() as usize, (0, 0.0));
        for series in self.newest.series() {
            let ((last, rate), number) =
                (&mut self.rates[series.id() as usize], newest(&series).number);
            let ticks = if is_first { 0 } else { number.saturating_sub(*last) };
            (*last, *rate) = (number, *rate + weight * (ticks as f64 / seconds - *rate));
        }
    }

    pub fn rate(&self, series: &CutSeries) -> f64 {
        self.rates.get(series.id() as usize).map_or(0.0, |&(_, rate)| rate)
    }

    /// The field of the sparkline.
    pub fn field(&self, view: &View) -> Option<&Field> {
        let numbers: Vec<&Field> = self
            .newest
            .schema()
            .fields()
            .iter()
            .filter(|field| matches!(field.ty, FieldType::Number(_) | FieldType::Decimal(_)))
            .collect();
        let is_price = |field: &&Field| {
            ["price", "px", "bid", "last", "close"]
                .iter()
                .any(|word| field.name.to_lowercase().contains(word))
        };
        let first = numbers.iter().position(is_price).unwrap_or(0) as isize;
        Some(numbers[(first + view.field).checked_rem_euclid(numbers.len() as isize)? as usize])
    }

    /// The rows on the screen, and how many pass the filter.
    pub fn page(&self, view: &mut View) -> (Vec<CutSeries<'_>>, usize) {
        let (filter, field) = (view.filter.to_lowercase(), self.field(view));
        let is_shown = |series: &CutSeries| {
            self.problem.is_none()
                && (filter.is_empty() || series.symbol().to_lowercase().contains(&filter))
        };
        let mut rows: Vec<CutSeries> = self.newest.series().filter(is_shown).collect();
        let compare = |a: &CutSeries, b: &CutSeries| {
            let order = match view.order {
                Order::Symbol => a.symbol().cmp(b.symbol()),
                Order::Rate => self.rate(b).total_cmp(&self.rate(a)),
                Order::Age => newest(b).time.cmp(&newest(a).time),
                Order::Field => field.map_or(Ordering::Equal, |field| {
                    field.compare(newest(b).record, newest(a).record)
                }),
            };
            if view.is_reversed { order.reverse() } else { order }.then(a.id().cmp(&b.id()))
        };
        let (total, scroll) = (rows.len(), view.scroll.min(rows.len().saturating_sub(view.page)));
        if scroll + view.page < total {
            rows.select_nth_unstable_by(scroll + view.page, compare);
            rows.truncate(scroll + view.page);
        }
        rows.sort_by(compare);
        view.scroll = scroll;
        (rows.split_off(scroll), total)
    }

    /// The last values of a field, oldest first.
    pub fn history(&self, series: &CutSeries, field: &Field) -> Vec<Option<f64>> {
        let group = self.reader.grouping().values(series.key().group);
        let ticks = group
            .and_then(|group| self.reader.series_in(series.symbol(), &group)?.last_n(HISTORY))
            .unwrap_or_default();
        let number = |value| match value {
            Value::Int(int) => Some(int as f64),
            Value::Decimal(fixed) => Some(fixed.units as f64),
            other => other.as_f64().filter(|float| float.is_finite()),
        };
        ticks.iter().map(|tick| field.get(tick.record.as_bytes()).ok().and_then(number)).collect()
    }
}
