//! The processes of the demo.

use std::path::Path;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use clap::ValueEnum;
use ticksnap::{Database, Event, Reader, Writer};

use crate::console::{count, print};

pub const NAME: &str = "quotes";
pub const SYMBOLS: u64 = 1000;

#[derive(Clone, Copy, PartialEq, Pod, Zeroable, ticksnap::Tick)]
#[repr(C)]
pub struct Quote {
    pub bid: f64,
    pub ask: f64,
    size: u64,
    sequence: u64,
}

impl Quote {
    /// Every field follows from the sequence number, so that a torn quote would show.
    fn numbered(sequence: u64) -> Self {
        let cents = 18_900 + sequence / SYMBOLS % 200;
        Self {
            bid: cents as f64 / 100.0,
            ask: (cents + 2) as f64 / 100.0,
            size: sequence % 997,
            sequence,
        }
    }

    fn is_whole(&self) -> bool {
        *self == Self::numbered(self.sequence)
    }
}

fn symbol(index: u64) -> String {
    if index == 0 { "AAPL".into() } else { format!("S{index}") }
}

pub fn database(folder: &Path) -> Database {
    Database::new("DEMO", folder).without_checkpoints()
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Role {
    Feed,
    Strategy,
    Follower,
}

/// A line on standard input asks for a report, and its end asks the process to finish.
struct Requests(Receiver<()>);

impl Requests {
    fn carry_on(&self, report: impl FnOnce() -> String) -> Result<bool> {
        match self.0.try_recv() {
            Ok(()) => print(report() + "\n").map(|()| true),
            Err(error) => Ok(error == TryRecvError::Empty),
        }
    }
}

/// The time that operations take, apart from the rests between them.
#[derive(Default)]
struct Stopwatch {
    operations: u64,
    per_batch: Vec<Duration>,
}

impl Stopwatch {
    fn time(&mut self, batch: impl FnOnce() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        batch()?;
        self.per_batch.push(start.elapsed());
        self.operations += SYMBOLS;
        std::thread::sleep(Duration::from_millis(1));
        Ok(())
    }

    fn median_nanoseconds(&mut self) -> f64 {
        self.per_batch.sort();
        self.per_batch
            .get(self.per_batch.len() / 2)
            .map_or(0.0, |batch| batch.as_nanos() as f64 / SYMBOLS as f64)
    }
}

impl Role {
    pub fn play(self, folder: &Path) -> Result<()> {
        let (asks, requests) = channel();
        std::thread::spawn(move || std::io::stdin().lines().try_for_each(|_| asks.send(())));
        let play = match self {
            Self::Feed => feed,
            Self::Strategy => strategy,
            Self::Follower => follower,
        };
        play(&database(folder), &Requests(requests))
    }
}

fn feed(database: &Database, requests: &Requests) -> Result<()> {
    let mut writer = Writer::<Quote>::builder(database, NAME).journal_ticks(1 << 19).open()?;
    let handles =
        (0..SYMBOLS).map(|index| writer.series(&symbol(index))).collect::<Result<Vec<_>, _>>()?;
    let (mut next, mut watch) = (writer.changes()?, Stopwatch::default());
    loop {
        let now = ticksnap::now();
        watch.time(|| {
            (next..next + SYMBOLS).try_for_each(|sequence| {
                Ok(writer
                    .write_to(
                        handles[(sequence % SYMBOLS) as usize],
                        now,
                        &Quote::numbered(sequence),
                    )
                    .map(drop)?)
            })
        })?;
        next += SYMBOLS;
        writer.heartbeat()?;
        if !requests.carry_on(|| {
            format!(
                "feed      {:>10} writes, {:.1} ns each",
                count(watch.operations),
                watch.median_nanoseconds()
            )
        })? {
            return Ok(writer.close()?);
        }
    }
}

fn strategy(database: &Database, requests: &Requests) -> Result<()> {
    let reader = Reader::<Quote>::open(database, NAME)?;
    let handles =
        (0..SYMBOLS).map(|index| reader.series(&symbol(index))).collect::<Result<Vec<_>, _>>()?;
    let (mut watch, mut torn) = (Stopwatch::default(), 0);
    while requests.carry_on(|| {
        format!(
            "strategy  {:>10} reads,  {:.1} ns each, {torn} torn",
            count(watch.operations),
            watch.median_nanoseconds()
        )
    })? {
        watch.time(|| {
            handles.iter().try_for_each(|series| {
                Ok(series.latest().map(|tick| {
                    torn += u64::from(tick.is_some_and(|tick| !tick.record.is_whole()))
                })?)
            })
        })?;
    }
    ensure!(torn == 0, "a quote was torn");
    Ok(())
}

fn follower(database: &Database, requests: &Requests) -> Result<()> {
    let mut follower = Reader::<Quote>::open(database, NAME)?.follow()?;
    let (mut next, mut missed, mut wrong) = (0, 0, 0);
    while requests.carry_on(|| format!("follower  {:>10} ticks so far, {missed} missed, {wrong} torn, repeated or out of order", count(next)))? {
        match follower.wait(Duration::from_millis(20))? {
            Some(Event::Cut(cut)) => next = cut.cursor().map_or(next, |cursor| cursor.changes()),
            Some(Event::Tick { tick, .. }) => {
                wrong += u64::from(!tick.record.is_whole() || tick.record.sequence != next);
                next += 1;
            }
            Some(Event::Lapped(count)) => missed += count,
            _ => {}
        }
    }
    ensure!(wrong == 0, "a tick was torn, repeated or out of order");
    Ok(())
}
