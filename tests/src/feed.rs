//! A feed in which every tick can be checked, and the state after any prefix is known.
//!
//! Even positions go to a few hot series in turn, and odd ones to many cold series in turn, so that
//! the file grows while readers are being overtaken.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::{Pod, Zeroable};
use memmap2::MmapRaw;
use ticksnap::{Cut, Stamped};

/// How many series are hot.
pub const HOT: u64 = 3;

/// The depth at which the feed has dedup, and writes its hot series through a second lane.
pub const ELABORATE: u64 = 7;

/// A record, over two cache lines, whose every word follows from its position in the feed.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, ticksnap::Tick)]
#[repr(C)]
pub struct Checked {
    /// From 1.
    pub position: u64,
    words: [u64; 10],
}

impl Checked {
    /// The record at `position`.
    pub fn at(position: u64) -> Self {
        Self {
            position,
            words: std::array::from_fn(|index| {
                position.wrapping_mul(0x9e37_79b9_7f4a_7c15 + 2 * index as u64)
            }),
        }
    }
}

/// The feed.
#[derive(Clone, Copy)]
pub struct Feed {
    /// How many series are cold.
    pub cold: u64,
}

impl Feed {
    /// The series and the tick number of a position.
    pub fn destination(self, position: u64) -> (u64, u64) {
        let turn = (position - 1) / 2;
        let (first, count) = if position.is_multiple_of(2) { (0, HOT) } else { (HOT, self.cold) };
        (first + turn % count, turn / count + 1)
    }

    /// Short for some series and long for others, since the index treats them differently.
    pub fn symbol(series: u64) -> String {
        format!("{series:0width$}", width = [1, 12, 30][series as usize % 3])
    }

    /// Panics unless the tick is whole and belongs where it was found.
    pub fn check(self, symbol: &str, tick: &Stamped<Checked>) {
        let position = tick.record.position;
        assert_eq!((tick.record, tick.time), (Checked::at(position), position as i64), "torn");
        assert_eq!(self.destination(position), (symbol.parse().unwrap(), tick.number), "misplaced");
    }

    /// Panics unless the cut is the state after exactly the prefix that its cursor names.
    pub fn check_cut(self, cut: &Cut<Checked>, num_ticks: u64) -> u64 {
        self.check_prefix(cut, num_ticks, cut.cursor().unwrap().changes())
    }

    /// Panics unless the cut is the state after exactly this prefix.
    pub fn check_prefix(self, cut: &Cut<Checked>, num_ticks: u64, prefix: u64) -> u64 {
        let mut total = 0;
        for series in cut.series() {
            let newest = series.latest();
            assert!(newest.record.position <= prefix, "the cut has a tick from after its position");
            assert_eq!(series.ticks().len() as u64, newest.number.min(num_ticks));
            for (tick, number) in series.ticks().rev().zip((1..=newest.number).rev()) {
                self.check(series.symbol(), &tick);
                assert_eq!(tick.number, number);
            }
            total += newest.number;
        }
        assert_eq!(total, prefix, "the cut lacks a tick from before its position");
        prefix
    }
}

/// The last position whose `write` returned, in a file of its own that outlives a killed writer.
pub struct Acknowledged(MmapRaw);

impl Acknowledged {
    /// The one under `root`.
    pub fn open(root: &Path) -> Self {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(root.join("acknowledged"))
            .unwrap();
        file.set_len(8).unwrap();
        Self(MmapRaw::map_raw(&file).unwrap())
    }

    fn word(&self) -> &AtomicU64 {
        // SAFETY: the mapping is one aligned word, which is only ever used atomically.
        unsafe { AtomicU64::from_ptr(self.0.as_mut_ptr().cast()) }
    }

    /// The position.
    pub fn get(&self) -> u64 {
        self.word().load(Ordering::Acquire)
    }

    /// Records a position.
    pub fn set(&self, position: u64) {
        self.word().store(position, Ordering::Release);
    }
}
