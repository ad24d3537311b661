//! Whether anything grows faster than its work, and what pauses a writer.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ticksnap::{Alteration, Database, Options, Place, Reader, Storage, Writer};

use crate::one_core::{MANY, reads};
use crate::report::{Contender, Report, duration, time};
use crate::stores::ours::{ByHandle, Snapshot};
use crate::stores::{Put, Store, Writes};
use crate::workload::{Quote, Scratch, Tick, options, tickers};

pub fn run(report: &mut Report) -> Result<()> {
    let parts = [
        ("Scale: open", open as fn(&mut Report) -> Result<()>),
        ("Scale: latest", depth),
        ("Scale: per series", life_cycle),
        ("Scale: cut", busy_cuts),
        ("Scale: idle", idle_follower),
        ("Scale: write latency", latency),
    ];
    parts
        .into_iter()
        .try_for_each(|(name, part)| if report.wants(name) { part(report) } else { Ok(()) })
}

fn open(report: &mut Report) -> Result<()> {
    let symbols = tickers(1_000_000);
    let (large, small) = (Snapshot::new(&symbols)?, Snapshot::new(&symbols[..1000])?);
    let opens = |name, snapshot: &Snapshot| {
        let (db, symbols) = (snapshot.reader.place().database().clone(), &symbols[..1000]);
        Contender::new(name, move || {
            time(symbols.len(), || {
                for symbol in symbols {
                    ensure!(Reader::<Quote>::open(&db, "quotes")?.latest(symbol)?.is_some());
                }
                Ok(())
            })
        })
    };
    report.compare(
        "Scale: open and read one of 1,000,000",
        vec![opens("", &large), opens("one of 1,000", &small).target(0.5)],
    )
}

fn depth(report: &mut Report) -> Result<()> {
    let symbols = tickers(1000);
    let (deep, shallow) = (Snapshot::with_depth(&symbols, 1000)?, Snapshot::new(&symbols)?);
    let (deep, shallow) = (ByHandle(&deep), ByHandle(&shallow));
    let Writes(mut writer, keys) = deep.writer()?;
    for (key, ticks) in keys.iter().zip(2000..) {
        (0..ticks).try_for_each(|_| writer.put(key, &Tick::default()))?;
    }
    let contenders = vec![
        reads("", deep.reader()?, MANY),
        reads("depth 1", shallow.reader()?, MANY).target(0.5),
    ];
    report.compare("Scale: latest at depth 1,000", contenders)
}

/// Each step once, as a user would meet it.
fn life_cycle(report: &mut Report) -> Result<()> {
    let steps = |count: usize| -> Result<_> {
        let (scratch, symbols, quote) = (Scratch::new()?, options(count), Tick::numbered(0).quote);
        let db = scratch.database();
        let builder =
            Writer::<Quote>::builder(&db, "s").checkpoint_interval(Duration::from_secs(3600));
        let (mut writer, place) =
            (builder.open()?, Place::new(&db, "s", Storage::MemoryMappedFile)?);
        let load = time(count, || {
            Ok(symbols.iter().try_for_each(|symbol| writer.write(symbol, 0, &quote).map(drop))?)
        })?;
        let size = Reader::<Quote>::open(&db, "s")?.file_size()? / count as u64;
        let read = time(count, || {
            (Reader::<Quote>::open(&db, "s")?.cut()?.len() == count)
                .then_some(())
                .ok_or(anyhow::anyhow!("short"))
        })?;
        let checkpoint = time(count, || Ok(writer.close()?))?;
        let reopen = time(count, || Ok(builder.open()?.close()?))?;
        std::fs::remove_dir_all(scratch.tmpfs.path().join("s"))?;
        let restore = time(count, || Ok(builder.open()?.close()?))?;
        let deeper = Alteration {
            options: Options { num_ticks: Some(2), ..Options::default() },
            ..Alteration::default()
        };
        let alter = time(count, || Ok(ticksnap::alter(&place, &deeper).map(drop)?))?;
        Ok(([load, read, checkpoint, reopen, restore, alter], size))
    };
    let ((large, size), (small, _)) = (steps(2_000_000)?, steps(200_000)?);
    for (index, step) in
        ["load", "first cut", "checkpoint", "reopen", "restore", "alter"].iter().enumerate()
    {
        report.row(
            &format!("Scale: per series of 2,000,000, {step}"),
            large[index],
            "of 200,000",
            small[index],
            None,
        );
    }
    report.remark("Scale: file of 2,000,000 series", format!("{size} bytes for each"));
    Ok(())
}

fn busy_cuts(report: &mut Report) -> Result<()> {
    const SERIES: usize = 100_000;
    let (snapshot, stop, writes) =
        (Snapshot::new(&tickers(SERIES))?, AtomicBool::new(false), AtomicU64::new(0));
    let start = Instant::now();
    let cuts = std::thread::scope(|scope| {
        scope.spawn(|| -> Result<()> {
            let handles = ByHandle(&snapshot);
            let (Writes(mut writer, keys), mut count) = (handles.writer()?, 0);
            while !stop.load(Relaxed) {
                while count < start.elapsed().as_micros() as u64 * 5 && !stop.load(Relaxed) {
                    (count..count + 50).try_for_each(|at| {
                        writer.put(&keys[at as usize % SERIES], &Tick::numbered(at))
                    })?;
                    count += 50;
                }
            }
            writes.store(count, Relaxed);
            Ok(())
        });
        let cuts =
            (0..500).filter(|_| snapshot.reader.cut().is_ok_and(|cut| cut.len() == SERIES)).count();
        stop.store(true, Relaxed);
        cuts
    });
    let (rate, each) = (
        writes.into_inner() as f64 / start.elapsed().as_micros() as f64,
        start.elapsed().as_nanos() as f64 / 500.0,
    );
    report.remark(
        "Scale: cut of 100,000 series",
        format!("{cuts} of 500 beside {rate:.1}M writes a second, {} each", duration(each)),
    );
    Ok(())
}

fn idle_follower(report: &mut Report) -> Result<()> {
    let busy =
        || Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime));
    let (snapshot, wait) = (Snapshot::new(&tickers(100))?, Duration::from_secs(3));
    let (mut follower, before) = (snapshot.reader.follower().new_only().start()?, busy()?);
    ensure!(follower.wait(wait)?.is_none());
    report.remark(
        "Scale: idle follower",
        format!("{:.2}% of a core", (busy()? - before).div_duration_f64(wait) * 100.0),
    );
    Ok(())
}

/// A write each microsecond for three seconds. Every hundredth is of a new symbol, so the file grows.
fn latency(report: &mut Report) -> Result<()> {
    const WRITES: usize = 3_000_000;
    let (symbols, quote) = (tickers(1000 + WRITES / 100), Tick::numbered(0).quote);
    let mut measure = |name: &str, write: &mut dyn FnMut(&str) -> Result<()>| {
        let (mut times, begun) = (vec![Duration::MAX; WRITES], Instant::now());
        for (index, slot) in times.iter_mut().enumerate() {
            let symbol = &symbols[if index % 100 == 0 { 1000 + index / 100 } else { index % 1000 }];
            while begun.elapsed().as_micros() < index as u128 {}
            let start = Instant::now();
            write(symbol)?;
            *slot = start.elapsed();
        }
        times.sort();
        let [p50, p99, p9999, most] = [WRITES / 2, WRITES / 100, WRITES / 10_000, 1]
            .map(|above| duration(times[WRITES - above].as_nanos() as f64));
        report.remark(
            &format!("Scale: write latency, {name}"),
            format!("p50 {p50}, p99 {p99}, p99.99 {p9999}, most {most}"),
        );
        anyhow::Ok(())
    };
    measure("empty loop", &mut |symbol| {
        black_box(symbol);
        Ok(())
    })?;
    for (medium, pace, interval) in [
        ("tmpfs", "none", 3_600_000),
        ("tmpfs", "two a second", 500),
        ("disk", "none", 3_600_000),
        ("disk", "two a second", 500),
    ] {
        let scratch = Scratch::new()?;
        let db = if medium == "disk" {
            Database::new("BENCH", scratch.disk.path())
        } else {
            scratch.database()
        };
        let mut writer = Writer::<Quote>::builder(&db, "s")
            .checkpoint_interval(Duration::from_millis(interval))
            .open()?;
        measure(&format!("{medium}, checkpoints: {pace}"), &mut |symbol| {
            Ok(writer.write(symbol, 0, &quote).map(drop)?)
        })?;
    }
    Ok(())
}
