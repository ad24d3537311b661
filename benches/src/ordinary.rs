//! An ordinary shape, beside ringfire: 88 bytes with nullable fields, 8,000 series, in random order.

use std::hint::black_box;

use anyhow::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use ringfire::{BlackboardConsumer, BlackboardProducer, RingProducer};
use ticksnap::{Nullable, Reader, Series, SeriesId, Writer};

use crate::report::{Contender, Report, time};
use crate::workload::{Scratch, names};

const SERIES: usize = 8000;
/// Draws with replacement, so that the series drift apart as those of a feed do.
const DRAWS: usize = 1 << 16;
const PASSES: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable, ticksnap::Tick)]
#[repr(C)]
struct Wide {
    sequence: u64,
    prices: [f64; 4],
    sizes: [u64; 2],
    last: Nullable<f64>,
    volume: Nullable<u64>,
    yesterday: Nullable<f64>,
    halted: Nullable<u32>,
}

const _: () = assert!(size_of::<Wide>() == 88);

impl Wide {
    #[inline(always)]
    fn numbered(sequence: u64) -> Self {
        let prices = [189.5, 189.52, 189.49, 189.53];
        Self { sequence, prices, sizes: [100, 300], last: Some(189.51).into(), ..Self::zeroed() }
    }

    /// Depends on every word, and is the same for every whole tick with its time.
    #[inline(always)]
    fn checksum(&self, time: i64) -> u64 {
        bytemuck::cast_ref::<_, [u64; 11]>(self).iter().fold(time as u64, |sum, word| sum ^ word)
    }
}

/// Times `operation` on each of `keys` in turn, with a new number each time.
fn over<'a, K>(
    name: &'a str,
    keys: &'a [K],
    order: &'a [u16],
    mut operation: impl FnMut(&K, u64) -> Result<()> + 'a,
) -> Contender<'a> {
    Contender::new(name, move || time(PASSES * DRAWS, || passes(keys, order, &mut operation)))
}

#[inline(never)]
fn passes<K>(
    keys: &[K],
    order: &[u16],
    operation: &mut impl FnMut(&K, u64) -> Result<()>,
) -> Result<()> {
    for pass in 0..PASSES as u64 {
        for (&index, sequence) in black_box(order).iter().zip(pass..) {
            operation(&keys[usize::from(index)], sequence)?;
        }
    }
    Ok(())
}

pub fn run(report: &mut Report) -> Result<()> {
    [(1, 1.2, 1.0), (100, 0.4, 0.9)]
        .into_iter()
        .try_for_each(|(depth, writes, reads)| at_depth(report, depth, [writes, reads]))
}

fn at_depth(report: &mut Report, depth: u64, targets: [f64; 2]) -> Result<()> {
    let works = ["write by handle", "read by handle", "write by name", "read by name"];
    let works = works.map(|work| format!("Ordinary: {work}, depth {depth}"));
    if !works.iter().any(|work| report.wants(work)) {
        return Ok(());
    }
    let (scratch, symbols, mut random) =
        (Scratch::new()?, names(SERIES, 8..=24), fastrand::Rng::with_seed(4));
    let order: Vec<u16> = (0..DRAWS).map(|_| random.u16(..SERIES as u16)).collect();
    let mut writer = Writer::<Wide>::builder(&scratch.database(), "s").num_ticks(depth).open()?;
    let ids: Vec<SeriesId> =
        symbols.iter().map(|it| writer.series(it)).collect::<Result<_, _>>()?;
    let reader = Reader::<Wide>::open(&scratch.database(), "s")?;
    let series: Vec<Series<Wide>> =
        symbols.iter().map(|it| reader.series(it)).collect::<Result<_, _>>()?;

    let (path, keys) = (scratch.tmpfs.path().join("board"), Vec::from_iter(0..SERIES));
    let mut board = BlackboardProducer::<(i64, Wide)>::create(&path, SERIES)?;
    let mut ring =
        RingProducer::<(usize, i64, Wide)>::create(path.with_extension("ring"), 1 << 16)?;
    let consumer = BlackboardConsumer::<(i64, Wide)>::attach(&path)?;
    for (key, &id) in ids.iter().enumerate() {
        board.write(key, &(0, Wide::numbered(0)))?;
        (0..2 * depth).try_for_each(|_| writer.write_to(id, 0, &Wide::numbered(0)).map(drop))?;
    }
    let whole = Wide::numbered(0).checksum(0);
    let check = |tick: Option<(i64, Wide)>| {
        ensure!(
            tick.is_some_and(|(time, it)| it.checksum(time) == whole),
            "a tick is missing or torn"
        );
        Ok(())
    };

    for (work, by_name) in works.chunks(2).zip([false, true]) {
        let [write_target, read_target] = targets.map(|target| (!by_name).then_some(target));
        let ours = match by_name {
            true => over("", &symbols, &order, |symbol, n| {
                Ok(writer.write(symbol, n as i64, &Wide::numbered(n)).map(drop)?)
            }),
            false => over("", &ids, &order, |&id, n| {
                Ok(writer.write_to(id, n as i64, &Wide::numbered(n)).map(drop)?)
            }),
        };
        let theirs = over("ringfire blackboard and ring, by index", &keys, &order, |&key, n| {
            board.write(key, &(n as i64, Wide::numbered(n)))?;
            ring.push(&(key, n as i64, Wide::numbered(n)));
            Ok(())
        });
        report.compare(&work[0], vec![ours, theirs.target(write_target)])?;

        let ours = match by_name {
            true => over("", &symbols, &order, |symbol, _| {
                check(reader.latest(symbol)?.map(|tick| (tick.time, tick.record)))
            }),
            false => over("", &series, &order, |series, _| {
                check(series.latest()?.map(|tick| (tick.time, tick.record)))
            }),
        };
        let theirs = over("ringfire blackboard, by index", &keys, &order, |&key, _| {
            check(consumer.read(key)?)
        });
        report.compare(&work[1], vec![ours, theirs.target(read_target)])?;
    }
    Ok(())
}
