//! Timing contenders in turn, and printing how they compare.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;

use crate::workload::shuffled;

const ROUNDS: usize = 9;

/// One side of a comparison. A round returns nanoseconds per operation.
pub struct Contender<'a> {
    name: &'a str,
    target: Option<f64>,
    round: Box<dyn FnMut() -> Result<f64> + 'a>,
}

impl<'a> Contender<'a> {
    pub fn new(name: &'a str, round: impl FnMut() -> Result<f64> + 'a) -> Self {
        Self { name, target: None, round: Box::new(round) }
    }

    pub fn run(&mut self) -> Result<f64> {
        (self.round)()
    }

    /// How many times faster than this contender the first should be.
    pub fn target(self, ratio: impl Into<Option<f64>>) -> Self {
        Self { target: ratio.into(), ..self }
    }
}

/// Nanoseconds per operation of `work`, which does `operations` of them.
pub fn time(operations: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_nanos() as f64 / operations as f64)
}

/// The bound on an operation: `count` records of `size` bytes, copied one by one and out of order.
pub fn plain_copy(count: usize, size: usize) -> Contender<'static> {
    let (order, record, mut table) = (shuffled(count), vec![2; size], vec![1u8; count * size]);
    let passes = (50_000_000 / table.len()).max(1);
    Contender::new("plain copy", move || {
        time(passes * count, || {
            for _ in 0..passes {
                let table = black_box(&mut table);
                order.iter().for_each(|at| table[at * size..][..size].copy_from_slice(&record));
            }
            Ok(())
        })
    })
}

pub struct Report {
    filters: Vec<String>,
}

impl Report {
    pub fn new(filters: Vec<String>) -> Self {
        println!("| Work | ticksnap | Beside | Its time | Ratio | Target | Chart |");
        println!("|---|---:|---|---:|---:|---|---|");
        Self { filters }
    }

    pub fn wants(&self, work: &str) -> bool {
        self.filters.is_empty()
            || self
                .filters
                .iter()
                .any(|filter| work.to_lowercase().contains(&filter.to_lowercase()))
    }

    /// Runs the contenders in turn, after a round to warm up, and prints their medians. Ours is first.
    pub fn compare(&mut self, work: &str, mut contenders: Vec<Contender>) -> Result<()> {
        if !self.wants(work) {
            return Ok(());
        }
        let mut round = || contenders.iter_mut().map(Contender::run).collect::<Result<Vec<_>>>();
        let rounds = (0..=ROUNDS).map(|_| round()).collect::<Result<Vec<_>>>()?;
        self.medians(work, &contenders, &rounds[1..]);
        Ok(())
    }

    /// Prints the medians of `rounds`, if there are any. Each has a time for each contender.
    pub fn medians(&mut self, work: &str, contenders: &[Contender], rounds: &[Vec<f64>]) {
        let median = |index: usize| {
            let mut times: Vec<f64> = rounds.iter().map(|round| round[index]).collect();
            times.sort_by(f64::total_cmp);
            times.get(times.len() / 2).copied()
        };
        for (index, peer) in contenders.iter().enumerate().skip(1) {
            if let Some((ours, theirs)) = median(0).zip(median(index)) {
                self.row(work, ours, peer.name, theirs, peer.target);
            }
        }
    }

    /// Prints a finding that has no peer.
    pub fn remark(&mut self, work: &str, finding: String) {
        println!("| {work} | {finding} | | | | | |");
    }

    /// Prints one comparison of two times in nanoseconds.
    pub fn row(&mut self, work: &str, ours: f64, peer: &str, theirs: f64, target: Option<f64>) {
        let ratio = theirs / ours;
        let verdict = target.map_or(String::new(), |target| {
            format!("{target}x {}", if ratio >= target { "met" } else { "**missed**" })
        });
        // Three marks for each doubling: full where we lead, light where we trail.
        let chart = if ratio >= 1.0 { "█" } else { "░" }
            .repeat((ratio.log2().abs() * 3.0).round().min(30.0) as usize);
        println!(
            "| {work} | {} | {peer} | {} | {ratio:.2}x | {verdict} | {chart} |",
            duration(ours),
            duration(theirs)
        );
    }
}

pub fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")].into_iter();
    let (size, unit) = units.clone().find(|&(size, _)| nanoseconds >= size).unwrap_or((1.0, "ns"));
    let value = nanoseconds / size;
    format!("{value:.*} {unit}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
}
