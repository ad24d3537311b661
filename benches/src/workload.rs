//! The ticks, symbols and folders that every contender gets.

use std::ops::RangeInclusive;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable};
use iceoryx2::prelude::ZeroCopySend;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tempfile::TempDir;
use ticksnap::Database;

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, ZeroCopySend, ticksnap::Tick)]
#[repr(C)]
pub struct Quote {
    pub bid: f64,
    pub ask: f64,
    pub bid_size: u64,
    pub ask_size: u64,
    pub sequence: u64,
    pub flags: u64,
}

/// The 56 bytes that a peer stores.
#[derive(Clone, Copy, Debug, Pod, Zeroable, ZeroCopySend)]
#[repr(C)]
pub struct Tick {
    pub time: i64,
    pub quote: Quote,
}

impl Default for Tick {
    fn default() -> Self {
        Self::numbered(0)
    }
}

impl Tick {
    #[inline(always)]
    pub fn numbered(sequence: u64) -> Self {
        Self {
            time: sequence as i64,
            quote: Quote {
                bid: 189.5,
                ask: 189.52,
                bid_size: 100,
                ask_size: 300,
                sequence,
                flags: 1,
            },
        }
    }

    /// Depends on every word, so that no part of a read can be optimised away.
    #[inline(always)]
    pub fn checksum(&self) -> u64 {
        bytemuck::cast_ref::<_, [u64; 7]>(self).iter().fold(0, |sum, word| sum ^ word)
    }

    /// The checksum of every whole tick.
    pub fn whole() -> u64 {
        Self::numbered(0).checksum()
    }
}

/// Distinct tickers of three to five letters.
pub fn tickers(count: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut seen = std::collections::HashSet::new();
    let candidates = std::iter::repeat_with(|| {
        (0..[3, 4, 4, 5][random.usize(..4)]).map(|_| random.uppercase()).collect::<String>()
    });
    candidates.filter(|ticker| seen.insert(ticker.clone())).take(count).collect()
}

/// Distinct symbols whose lengths are drawn from `lengths`.
pub fn names(count: usize, lengths: RangeInclusive<usize>) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let name = |ticker: String| format!("XNAS.{ticker:_<0$}", random.usize(lengths.clone()) - 5);
    let three_letters =
        |index: usize| [676, 26, 1].map(|place| (b'A' + (index / place % 26) as u8) as char);
    shuffled(26 * 26 * 26)[..count]
        .iter()
        .map(|&index| three_letters(index).iter().collect())
        .map(name)
        .collect()
}

/// Every index below `count`, in an order that no prefetcher can guess.
pub fn shuffled(count: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    fastrand::Rng::with_seed(2).shuffle(&mut order);
    order
}

/// `draws` indexes below `count`, of which the `k`th is `k` times as rare as the first.
pub fn zipf(count: usize, draws: usize) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(3);
    (0..draws).map(|_| (count as f64 + 1.0).powf(random.f64()) as usize - 1).collect()
}

/// Live files on tmpfs, where the peers keep theirs too, and checkpoints on disk.
pub struct Scratch {
    pub tmpfs: TempDir,
    pub disk: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Ok(Self { tmpfs: TempDir::new_in("/dev/shm")?, disk: TempDir::new_in("/var/tmp")? })
    }

    pub fn database(&self) -> Database {
        Database::new("BENCH", self.tmpfs.path()).with_checkpoint_dir(self.disk.path())
    }
}

/// Pins this thread to the first or the second of the cores that it may use.
pub fn pin(side: usize) -> Result<()> {
    let allowed = sched_getaffinity(None)?;
    let core = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).nth(side);
    let mut only = CpuSet::new();
    only.set(core.ok_or_else(|| anyhow::anyhow!("the benchmarks need two cores"))?);
    Ok(sched_setaffinity(None, &only)?)
}

/// Distinct option symbols of 21 characters, which differ mostly at their ends.
pub fn options(count: usize) -> Vec<String> {
    let roots = tickers(count.div_ceil(2000));
    let symbol = |index: usize| {
        let (root, expiry, strike) = (&roots[index / 2000], index / 200 % 10, index / 2 % 100);
        format!(
            "{root:6}27{:02}15{}{:08}",
            expiry + 1,
            ["C", "P"][index % 2],
            100_000 + strike * 2500
        )
    };
    (0..count).map(symbol).collect()
}

/// Someone else's server, which ends with this value.
pub struct Server(Child);

impl Server {
    pub fn start(program: &str, arguments: &[&str], is_ready: impl Fn() -> bool) -> Result<Self> {
        let child = Command::new(program)
            .args(arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut server = Self(child.with_context(|| format!("cannot run {program}"))?);
        while !is_ready() {
            ensure!(server.0.try_wait()?.is_none(), "{program} has ended");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
