//! What checkpoints cost, and how much space a snapshot takes.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ticksnap::{Reader, Writer};
use ticksnap_files::{LoadOptions, Observer, Progress, Source};

use crate::report::{Contender, Report, duration, time};
use crate::workload::{Quote, Scratch, Tick, options, shuffled};

const TICKS: usize = 100;

pub fn run(report: &mut Report) -> Result<()> {
    let parts = [
        ("Durability: sync", syncs as fn(&mut Report) -> Result<()>),
        ("Durability: space", space),
        ("Durability: cuts", cuts_beside_a_load),
    ];
    parts
        .into_iter()
        .try_for_each(|(name, part)| if report.wants(name) { part(report) } else { Ok(()) })
}

/// Bytes that this process has sent to a disk, in whole pages.
fn bytes_written() -> Result<u64> {
    let io = std::fs::read_to_string("/proc/self/io")?;
    Ok(io
        .lines()
        .find_map(|line| line.strip_prefix("write_bytes: "))
        .unwrap_or_default()
        .parse()?)
}

fn syncs(report: &mut Report) -> Result<()> {
    const SYNCS: usize = 50;
    let (scratch, symbols, tick) = (Scratch::new()?, options(1_000_000), Tick::default());
    let builder = Writer::<Quote>::builder(&scratch.database(), "s");
    let mut writer = builder.checkpoint_interval(Duration::from_secs(3600)).stage()?;
    let database = fjall::Database::builder(scratch.disk.path().join("fjall")).open()?;
    let keyspace = database.keyspace("s", fjall::KeyspaceCreateOptions::default)?;
    for symbol in &symbols {
        writer.write(symbol, 0, &tick.quote)?;
        keyspace.insert(symbol.as_str(), bytemuck::bytes_of(&tick))?;
    }
    writer.publish()?;
    database.persist(fjall::PersistMode::SyncAll)?;
    let order = shuffled(symbols.len());
    let batches =
        || order.chunks(TICKS).take(SYNCS).map(|batch| batch.iter().map(|&it| &*symbols[it]));
    let mut ours = || {
        batches().try_for_each(|mut batch| {
            batch.try_for_each(|symbol| writer.write(symbol, 0, &tick.quote).map(drop))?;
            anyhow::Ok(writer.sync()?)
        })
    };
    let mut log = File::create(scratch.disk.path().join("log"))?;
    let append = || {
        batches().try_for_each(|batch| {
            let entries = batch.flat_map(|symbol| [symbol.as_bytes(), bytemuck::bytes_of(&tick)]);
            log.write_all(&Vec::from_iter(entries).concat())?;
            anyhow::Ok(log.sync_data()?)
        })
    };
    let fjall = || {
        batches().try_for_each(|symbols| {
            let mut batch = database.batch().durability(Some(fjall::PersistMode::SyncData));
            symbols.for_each(|symbol| batch.insert(&keyspace, symbol, bytemuck::bytes_of(&tick)));
            anyhow::Ok(batch.commit()?)
        })
    };
    fn timed<'a>(name: &'a str, mut work: impl FnMut() -> Result<()> + 'a) -> Contender<'a> {
        Contender::new(name, move || time(SYNCS, &mut work))
    }
    let contenders = vec![
        timed("", &mut ours),
        timed("an append and fdatasync", append).target(0.5),
        timed("fjall's synced batch", fjall).target(1.0),
    ];
    report.compare("Durability: sync after 100 ticks, 1,000,000 series", contenders)?;

    let before = bytes_written()?;
    ours()?;
    let (each, changed) = ((bytes_written()? - before) / SYNCS as u64, TICKS * size_of::<Tick>());
    let finding =
        format!("{each} bytes to disk for {changed} of ticks; {} are allowed", 3 * changed + 8192);
    report.remark("Durability: sync, bytes", finding);
    Ok(())
}

fn space(report: &mut Report) -> Result<()> {
    for (count, ticks, depth) in [(10_000, 3, 100_000), (1, 1, 1)] {
        let (scratch, symbols) = (Scratch::new()?, options(count));
        let mut writer = Writer::builder(&scratch.database(), "s").num_ticks(depth).open()?;
        for symbol in symbols.iter().cycle().take(count * ticks) {
            writer.write(symbol, 0, &Tick::default().quote)?;
        }
        std::thread::sleep(Duration::from_millis(300));
        writer.close()?;
        let bytes = Reader::<Quote>::open(&scratch.database(), "s")?.file_size()?;
        let work = format!("Durability: space for {count} series of {ticks}, depth {depth}");
        report.remark(&work, format!("{:.2} MB", bytes as f64 / 1e6));
    }
    Ok(())
}

struct Until<'a>(&'a AtomicBool);

impl Observer for Until<'_> {
    fn progress(&mut self, _: Progress) -> std::ops::ControlFlow<()> {
        if self.0.load(Relaxed) {
            std::ops::ControlFlow::Break(())
        } else {
            std::ops::ControlFlow::Continue(())
        }
    }

    fn note(&mut self, _: &str) {}
}

fn cuts_beside_a_load(report: &mut Report) -> Result<()> {
    const CUTS: usize = 1000;
    let (scratch, stop) = (Scratch::new()?, AtomicBool::new(false));
    let (file, database) = (scratch.disk.path().join("ticks.csv"), scratch.database());
    let rows: String = (0..10_000).map(|series| format!("S{series},1.5,1.5,1.5,1.5\n")).collect();
    std::fs::write(&file, format!("symbol,a,b,c,d\n{}", rows.repeat(100)))?;
    let place = ticksnap::Place::new(&database, "s", ticksnap::Storage::MemoryMappedFile)?;
    let mut options = LoadOptions::default();
    options.save.writer.num_ticks = Some(100);
    let load = |times| {
        ticksnap_files::load(
            &place,
            vec![Source::Path(file.clone()); times],
            &options,
            &mut Until(&stop),
        )
    };
    load(1)?;
    let reader = Reader::<ticksnap::Row>::open(&database, "s")?;
    std::thread::scope(|scope| {
        let loader = scope.spawn(|| load(20_000));
        while reader.changes()? < 2_000_000 && !loader.is_finished() {
            std::thread::sleep(Duration::from_millis(10));
        }
        let (start, before) = (Instant::now(), reader.changes()?);
        let cuts =
            (0..CUTS).filter(|_| reader.cut().is_ok_and(|cut| cut.len() == 1_000_000)).count();
        let (elapsed, was_loading) = (start.elapsed(), !loader.is_finished());
        stop.store(true, Relaxed);
        ensure!(was_loading, "the load ended too soon");
        let rate = (reader.changes()? - before) as f64 / elapsed.as_micros() as f64;
        let each = duration(elapsed.as_nanos() as f64 / CUTS as f64);
        let finding = format!("{cuts} of {CUTS} beside {rate:.1}M rows a second, {each} each");
        report.remark("Durability: cuts of 10,000 series of 100, beside a load", finding);
        Ok(())
    })
}
