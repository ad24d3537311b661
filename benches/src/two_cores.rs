//! A writer on one core and a reader on another.

use std::sync::Barrier;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use anyhow::Result;

use crate::one_core::{read_passes, write_passes};
use crate::report::{Contender, Report, time};
use crate::stores::iceoryx::{Blackboard, Queue};
use crate::stores::in_process::{Lines, SeqLocks};
use crate::stores::ours::{ByFollower, ByHandle, Snapshot};
use crate::stores::{Get, Put, Store};
use crate::workload::{Tick, pin, tickers};

const SYMBOLS: usize = 100;

pub fn run(report: &mut Report) -> Result<()> {
    let symbols = tickers(SYMBOLS);
    let snapshots = [Snapshot::new(&symbols)?, Snapshot::new(&symbols)?];
    let (by_handle, by_follower) =
        (snapshots.each_ref().map(ByHandle), snapshots.each_ref().map(ByFollower));
    let blackboards = [Blackboard::new(SYMBOLS)?, Blackboard::new(SYMBOLS)?];
    let seqlocks = [SeqLocks::new(SYMBOLS), SeqLocks::new(SYMBOLS)];
    let lines = [Lines::new(SYMBOLS), Lines::new(SYMBOLS)];
    let queues = [Queue::new()?, Queue::new()?];

    let contenders = vec![
        Contender::new("ticksnap", || one_way(&by_handle)),
        Contender::new("iceoryx2 blackboard", || one_way(&blackboards)).target(3.0),
        Contender::new("seqlock crate", || one_way(&seqlocks)),
        Contender::new("one bare word", || one_way(&lines)),
    ];
    report.compare("One way, writer to reader", contenders)?;
    let contenders = vec![
        Contender::new("ticksnap", || one_way(&by_follower)),
        Contender::new("iceoryx2 publish-subscribe", || one_way(&queues)).target(5.0),
    ];
    report.compare("One way, writer to follower", contenders)?;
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

/// Runs `side` on two pinned threads.
pub fn on_both_cores<T: Send>(side: impl Fn(usize) -> Result<T> + Sync) -> Result<[T; 2]> {
    std::thread::scope(|scope| {
        let side = &side;
        let threads = [0, 1].map(|core| scope.spawn(move || pin(core).and_then(|()| side(core))));
        let [first, second] = threads.map(|thread| thread.join().expect("no benchmark panics"));
        Ok([first?, second?])
    })
}

/// Half of a round trip through two stores, over many series in turn.
fn one_way(stores: &[impl Store; 2]) -> Result<f64> {
    const TRIPS: u64 = 200_000;
    // No two rounds use the same numbers, so a tick of the last is never taken for an answer.
    static NEXT: AtomicU64 = AtomicU64::new(1 << 32);

    let (first, ready) = (NEXT.fetch_add(TRIPS, Relaxed), Barrier::new(2));
    let [there_and_back, _] = on_both_cores(|side| {
        let (mut writer, mut reader) = (stores[side].writer()?, stores[1 - side].reader()?);
        ready.wait();
        let result = time(2 * TRIPS as usize, || {
            for (sequence, index) in (first..first + TRIPS).zip((0..SYMBOLS).cycle()) {
                if side == 0 {
                    writer.put(index, &Tick::numbered(sequence))?;
                }
                let tick = loop {
                    if let Some(tick) =
                        reader.get(index)?.filter(|tick| tick.quote.sequence == sequence)
                    {
                        break tick;
                    }
                };
                if side == 1 {
                    writer.put(index, &tick)?;
                }
            }
            Ok(())
        });
        ready.wait();
        result
    })?;
    Ok(there_and_back)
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
            let mut writer = store.writer()?;
            until_done(&mut || write_passes(&mut writer, SYMBOLS, PASSES))
        } else {
            let mut reader = store.reader()?;
            until_done(&mut || read_passes(&mut reader, SYMBOLS, PASSES))
        }
    })
}
