//! A writer on one core and a reader on another.

use std::sync::Barrier;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::one_core::{read_passes, write_passes};
use crate::report::{Contender, Report};
use crate::stores::iceoryx::{Blackboard, Queue};
use crate::stores::in_process::{SeqLocks, Words};
use crate::stores::ours::{ByFollower, ByHandle, Snapshot};
use crate::stores::{Get, Put, Reads, Store, Writes};
use crate::workload::{Tick, pin, tickers};

const SYMBOLS: usize = 100;

pub fn run(report: &mut Report) -> Result<()> {
    let symbols = tickers(SYMBOLS);
    let snapshots = [Snapshot::new(&symbols)?, Snapshot::new(&symbols)?];
    let (by_handle, by_follower) =
        (snapshots.each_ref().map(ByHandle), snapshots.each_ref().map(ByFollower));
    let blackboards = [Blackboard::new(SYMBOLS)?, Blackboard::new(SYMBOLS)?];
    let seqlocks = [SeqLocks::new(SYMBOLS), SeqLocks::new(SYMBOLS)];
    let words = [Words::new(SYMBOLS), Words::new(SYMBOLS)];
    let queues = [Queue::new()?, Queue::new()?];

    for (pace, label) in [(Pace::BackToBack, ""), (Pace::Random, ", at random times")] {
        let target = |ratio| (pace == Pace::BackToBack).then_some(ratio);
        let bare = || Contender::new("one bare word", || one_way(&words, pace));
        let contenders = vec![
            Contender::new("ticksnap", || one_way(&by_handle, pace)),
            Contender::new("iceoryx2 blackboard", || one_way(&blackboards, pace))
                .target(target(3.0)),
            Contender::new("seqlock crate", || one_way(&seqlocks, pace)),
        ];
        by_distance(report, &format!("One way, to a reader{label}"), contenders, bare())?;
        let contenders = vec![
            Contender::new("ticksnap", || one_way(&by_follower, pace)),
            Contender::new("iceoryx2 publish-subscribe", || one_way(&queues, pace))
                .target(target(5.0)),
        ];
        by_distance(report, &format!("One way, to a follower{label}"), contenders, bare())?;
    }
    for (side, verb, target) in [(0, "write", 3.0), (1, "read", 2.0)] {
        let contenders = vec![
            Contender::new("ticksnap", || Ok(flat_out(&by_handle[0])?[side])),
            Contender::new("iceoryx2 blackboard", || Ok(flat_out(&blackboards[0])?[side]))
                .target(target),
        ];
        report.compare(&format!("Both flat out, 100 symbols, per {verb}"), contenders)?;
    }
    Ok(())
}

/// A virtual machine's cores move on their host, and share a cache only at times. The `bare` word,
/// timed before and after each round, tells the two cases apart. A round in which they moved is dropped.
fn by_distance<'a>(
    report: &mut Report,
    work: &str,
    mut contenders: Vec<Contender<'a>>,
    bare: Contender<'a>,
) -> Result<()> {
    const ROUNDS: usize = 100;
    const FAR_NANOSECONDS: f64 = 150.0;
    if !report.wants(work) {
        return Ok(());
    }
    contenders.push(bare);
    let (bare, mut near, mut far) = (contenders.len() - 1, Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        std::thread::sleep(Duration::from_millis(50));
        let before = contenders[bare].run()?;
        let round: Vec<f64> = contenders.iter_mut().map(Contender::run).collect::<Result<_>>()?;
        match [before, round[bare]].map(|time| time > FAR_NANOSECONDS) {
            [false, false] => near.push(round),
            [true, true] => far.push(round),
            _ => {}
        }
    }
    for (distance, rounds) in [("near", near), ("far", far)] {
        let work = format!("{work}, cores {distance} ({} rounds)", rounds.len());
        report.medians(&work, &contenders, &rounds);
    }
    Ok(())
}

/// Runs `side` on two pinned threads.
pub fn on_both_cores<T: Send>(side: impl Fn(usize) -> Result<T> + Sync) -> Result<[T; 2]> {
    std::thread::scope(|scope| {
        let side = &side;
        let threads = [0, 1].map(|core| scope.spawn(move || pin(core).and_then(|()| side(core))));
        let [first, second] = threads.map(|thread| thread.join().expect("no benchmark panics"));
        Ok([first?, second?])
    })
}

/// Back to back, the two sides fall into a rhythm that no real feed has.
#[derive(Clone, Copy, PartialEq)]
enum Pace {
    BackToBack,
    Random,
}

/// Half of a round trip through two stores. Each contender gets the better way to spin.
fn one_way(stores: &[impl Store; 2], pace: Pace) -> Result<f64> {
    Ok(round_trip::<false>(stores, pace)?.min(round_trip::<true>(stores, pace)?) / 2.0)
}

/// The mean over many series in turn.
fn round_trip<const PAUSE: bool>(stores: &[impl Store; 2], pace: Pace) -> Result<f64> {
    const TRIPS: u64 = 5000;
    // No two rounds use the same numbers, so a tick of the last is never taken for an answer.
    static NEXT: AtomicU64 = AtomicU64::new(1 << 32);

    let (first, ready) = (NEXT.fetch_add(TRIPS, Relaxed), Barrier::new(2));
    let [there_and_back, _] = on_both_cores(|side| {
        let Writes(mut writer, out) = stores[side].writer()?;
        let Reads(mut reader, back) = stores[1 - side].reader()?;
        let mut receive = |key, sequence| loop {
            match reader.get(key)? {
                Some(tick) if tick.quote.sequence == sequence => return anyhow::Ok(tick),
                _ if PAUSE => std::hint::spin_loop(),
                _ => {}
            }
        };
        let trips = (first..first + TRIPS).zip(out.iter().cycle().zip(back.iter().cycle()));
        ready.wait();
        let (start, mut rested) = (Instant::now(), Duration::ZERO);
        for (sequence, (out, back)) in trips {
            if side == 1 {
                writer.put(out, &receive(back, sequence)?)?;
                continue;
            }
            if pace == Pace::Random {
                rested += rest(Duration::from_nanos(fastrand::u64(200..1200)));
            }
            writer.put(out, &Tick::numbered(sequence))?;
            receive(back, sequence)?;
        }
        let busy = start.elapsed() - rested;
        ready.wait();
        Ok(busy.as_nanos() as f64 / TRIPS as f64)
    })?;
    Ok(there_and_back)
}

/// Spins for at least `time`, and says for how long.
fn rest(time: Duration) -> Duration {
    let start = Instant::now();
    std::iter::repeat_with(|| start.elapsed()).find(|&rested| rested >= time).unwrap_or(time)
}

/// The time per write and per read while neither side rests.
fn flat_out(store: &impl Store) -> Result<[f64; 2]> {
    const PASSES: usize = 100;
    let (ready, done) = (Barrier::new(2), AtomicBool::new(false));
    let until_done = |passes: &mut dyn FnMut() -> Result<()>| {
        ready.wait();
        let (start, mut operations) = (Instant::now(), 0);
        while !done.load(Relaxed) && start.elapsed().as_millis() < 100 {
            passes()?;
            operations += PASSES * SYMBOLS;
        }
        done.store(true, Relaxed);
        Ok(start.elapsed().as_nanos() as f64 / operations as f64)
    };
    on_both_cores(|side| {
        if side == 0 {
            let Writes(mut writer, keys) = store.writer()?;
            until_done(&mut || write_passes(&mut writer, &keys, PASSES))
        } else {
            let Reads(mut reader, keys) = store.reader()?;
            until_done(&mut || read_passes(&mut reader, &keys, PASSES))
        }
    })
}
