//! The cost of a write or a read with nobody at the other end.

use std::hint::black_box;

use anyhow::{Result, ensure};
use ticksnap::{Cut, Selection};

use crate::report::{Contender, Report, time};
use crate::stores::iceoryx::Blackboard;
use crate::stores::in_process::{Array, Papaya, SeqLocks};
use crate::stores::lmdb::Lmdb;
use crate::stores::ours::{ByHandle, ByName, Snapshot};
use crate::stores::redis::Redis;
use crate::stores::{Get, Put, Reads, Store, Writes};
use crate::workload::{Quote, Tick, names, options, shuffled, tickers};

/// Operations in a round, for a contender that takes nanoseconds, or hundreds of them.
pub const MANY: usize = 10_000_000;
pub const FEW: usize = 200_000;

pub fn writes<'a>(
    name: &'a str,
    Writes(mut store, keys): Writes<impl Put + 'a>,
    operations: usize,
) -> Contender<'a> {
    let passes = operations.div_ceil(keys.len());
    Contender::new(name, move || {
        time(passes * keys.len(), || write_passes(&mut store, &keys, passes))
    })
}

pub fn reads<'a>(
    name: &'a str,
    Reads(mut store, keys): Reads<impl Get + 'a>,
    operations: usize,
) -> Contender<'a> {
    let passes = operations.div_ceil(keys.len());
    Contender::new(name, move || {
        time(passes * keys.len(), || read_passes(&mut store, &keys, passes))
    })
}

#[inline(never)]
pub fn write_passes<P: Put>(store: &mut P, keys: &[P::Key], passes: usize) -> Result<()> {
    for pass in 0..passes as u64 {
        for (key, sequence) in black_box(keys).iter().zip(pass..) {
            store.put(key, &Tick::numbered(sequence))?;
        }
    }
    Ok(())
}

#[inline(never)]
pub fn read_passes<G: Get>(store: &mut G, keys: &[G::Key], passes: usize) -> Result<()> {
    let whole = Tick::whole();
    for _ in 0..passes {
        for key in black_box(keys) {
            let tick = store.get(key)?;
            ensure!(tick.is_some_and(|tick| tick.checksum() == whole), "a tick is missing or torn");
        }
    }
    Ok(())
}

pub fn run(report: &mut Report) -> Result<()> {
    by_handle(report, 100, "100")?;
    by_handle(report, 5000, "5,000")?;
    by_name(report, &tickers(5000), "3 to 5")?;
    by_name(report, &names(5000, 8..=8), "8")?;
    by_name(report, &names(5000, 8..=24), "8 to 24")?;
    by_name_among_many(report)?;
    over_a_socket(report)?;
    cut(report)
}

fn by_handle(report: &mut Report, count: usize, label: &str) -> Result<()> {
    let [write, read] = ["Write", "Read"].map(|verb| format!("{verb} by handle, {label} symbols"));
    if !report.wants(&write) && !report.wants(&read) {
        return Ok(());
    }
    let (snapshot, blackboard, seqlocks) =
        (Snapshot::new(&tickers(count))?, Blackboard::new(count)?, SeqLocks::new(count));
    let ours = ByHandle(&snapshot);
    let writers = vec![
        writes("ticksnap", ours.writer()?, MANY),
        writes("iceoryx2 blackboard", blackboard.writer()?, MANY).target(2.0),
        writes("seqlock crate", seqlocks.writer()?, MANY),
        writes("plain array", Writes(Array::new(count), shuffled(count)), MANY),
    ];
    report.compare(&write, writers)?;
    let readers = vec![
        reads("ticksnap", ours.reader()?, MANY),
        reads("iceoryx2 blackboard", blackboard.reader()?, MANY).target(2.0),
        reads("seqlock crate", seqlocks.reader()?, MANY),
        reads("plain array", Reads(Array::new(count), shuffled(count)), MANY),
    ];
    report.compare(&read, readers)
}

fn by_name(report: &mut Report, symbols: &[String], bytes: &str) -> Result<()> {
    let [write, read] =
        ["Write", "Read"].map(|verb| format!("{verb} by name, 5,000 symbols of {bytes} bytes"));
    if !report.wants(&write) && !report.wants(&read) {
        return Ok(());
    }
    let (snapshot, lmdb, count) = (Snapshot::new(symbols)?, Lmdb::new(symbols)?, symbols.len());
    let ours = ByName(&snapshot);
    let writers = vec![
        writes("ticksnap", ours.writer()?, MANY),
        writes("LMDB", lmdb.writer()?, FEW).target(25.0),
    ];
    report.compare(&write, writers)?;
    let papaya: Papaya =
        shuffled(count).into_iter().map(|at| (symbols[at].clone(), Tick::default())).collect();
    let readers = vec![
        reads("ticksnap", ours.reader()?, MANY),
        reads("LMDB", lmdb.reader()?, FEW).target(15.0),
        reads("papaya", Reads(papaya, symbols.to_vec()), MANY / 4).target(1.5),
    ];
    report.compare(&read, readers)
}

fn over_a_socket(report: &mut Report) -> Result<()> {
    let [write, read] = ["Write", "Read"].map(|verb| format!("{verb} by name, beside a server"));
    if !report.wants(&write) && !report.wants(&read) {
        return Ok(());
    }
    let symbols = tickers(10_000);
    let (snapshot, redis, count) = (Snapshot::new(&symbols)?, Redis::new(&symbols)?, symbols.len());
    let ours = ByName(&snapshot);
    let Writes(mut connection, keys) = redis.writer()?;
    write_passes(&mut connection, &keys, 1)?;
    report.compare(
        &write,
        vec![writes("ticksnap", ours.writer()?, MANY), writes("Redis", redis.writer()?, count)],
    )?;
    report.compare(
        &read,
        vec![reads("ticksnap", ours.reader()?, MANY), reads("Redis", redis.reader()?, count)],
    )
}

fn by_name_among_many(report: &mut Report) -> Result<()> {
    let work = "Read by name, 500,000 option symbols";
    if !report.wants(work) {
        return Ok(());
    }
    let mut symbols = options(500_000);
    fastrand::Rng::with_seed(5).shuffle(&mut symbols);
    let (snapshot, lmdb, count) = (Snapshot::new(&symbols)?, Lmdb::new(&symbols)?, symbols.len());
    let ours = ByName(&snapshot);
    report.compare(
        work,
        vec![
            reads("ticksnap", ours.reader()?, count),
            reads("LMDB", lmdb.reader()?, count).target(8.0),
        ],
    )
}

/// LMDB's cursor visits rows where they lie. A cut copies them, so visiting them is a second pass.
fn cut(report: &mut Report) -> Result<()> {
    const CUTS: usize = 300;
    let symbols = tickers(10_000);
    let (snapshot, lmdb) = (Snapshot::new(&symbols)?, Lmdb::new(&symbols)?);
    let (expected, whole): (usize, _) = (symbols.iter().map(String::len).sum(), Tick::whole());
    let weigh = |symbol: &[u8], tick: Tick| if tick.checksum() == whole { symbol.len() } else { 0 };
    let weigh_all = |cut: &Cut<Quote>| -> usize {
        cut.iter()
            .map(|(symbol, tick)| {
                weigh(symbol.as_bytes(), Tick { time: tick.time, quote: tick.record })
            })
            .sum()
    };
    for (work, visit) in
        [("Cut of 10,000 symbols, per row", false), ("Cut and then visit, per row", true)]
    {
        let mut cut = snapshot.reader.cut()?;
        let ours = Contender::new("ticksnap", || {
            time(CUTS * symbols.len(), || {
                for round in 1..=CUTS {
                    snapshot.reader.cut_into(&Selection::all(), usize::MAX, black_box(&mut cut))?;
                    ensure!(!(visit || round == CUTS) || weigh_all(&cut) == expected);
                }
                Ok(())
            })
        });
        let theirs = Contender::new("LMDB cursor", || {
            time(CUTS * symbols.len(), || {
                for _ in 0..CUTS {
                    let mut total = 0;
                    lmdb.for_each(|symbol, tick| total += weigh(symbol, tick))?;
                    ensure!(total == expected);
                }
                Ok(())
            })
        });
        report.compare(work, vec![ours, theirs.target((!visit).then_some(3.0))])?;
    }
    Ok(())
}
