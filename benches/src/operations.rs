//! The other operations of the Rust library: on a struct, on a run-time schema, and as a plain copy.

use anyhow::{Result, ensure};
use ticksnap::{
    Database, Event, Follower, Reader, Record, Row, Selection, SeriesId, Stamped, Ticks, Writer,
    WriterBuilder,
};

use crate::report::{Contender, Report, plain_copy, time};
use crate::two_cores::on_both_cores;
use crate::workload::{Quote, Scratch, Tick, shuffled, tickers, zipf};

const SYMBOLS: usize = 10_000;
const PASSES: usize = 100;
const DEPTH: usize = 10;

type Operation = fn() -> Result<Contender<'static>>;

pub fn run(report: &mut Report) -> Result<()> {
    for ((name, typed), (_, untyped)) in all::<Quote>().into_iter().zip(all::<Row>()) {
        let work = format!("Operation: {name}");
        if report.wants(&work) {
            let copy = plain_copy(SYMBOLS, size_of::<Tick>());
            report.compare(&work, vec![typed()?, untyped()?, copy])?;
        }
    }
    Ok(())
}

fn all<R: Record + Send + 'static>() -> Vec<(&'static str, Operation)> {
    vec![
        ("write by name, Zipf", write_by_name::<R>),
        ("latest by name, Zipf", latest_by_name::<R>),
        ("write by handle", || write(Bench::<R>::new(|writer| writer)?)),
        ("write by handle, on disk", || write(Bench::<R>::on_disk()?)),
        ("write by handle, in each of two lanes", two_lanes::<R>),
        ("update", update::<R>),
        ("last N, per tick", last_n::<R>),
        ("groups, per group", groups::<R>),
        ("scan, per tick", scan::<R>),
        ("follow", || follow::<R>(false, false)),
        ("follow two lanes", || follow::<R>(true, false)),
        ("follow, conflated", || follow::<R>(false, true)),
        ("find by pattern, per symbol", find::<R>),
    ]
}

/// A snapshot with a tick for each symbol.
struct Bench<R> {
    builder: WriterBuilder<R>,
    writer: Writer<R>,
    reader: Reader<R>,
    symbols: Vec<String>,
    handles: Vec<SeriesId>,
    record: R,
    _scratch: Scratch,
}

impl<R: Record> Bench<R> {
    fn new(options: impl FnOnce(WriterBuilder<R>) -> WriterBuilder<R>) -> Result<Self> {
        let scratch = Scratch::new()?;
        Self::open(&scratch.database(), scratch, options)
    }

    fn on_disk() -> Result<Self> {
        let scratch = Scratch::new()?;
        Self::open(&Database::new("BENCH", scratch.disk.path()), scratch, |writer| writer)
    }

    fn open(
        database: &Database,
        scratch: Scratch,
        options: impl FnOnce(WriterBuilder<R>) -> WriterBuilder<R>,
    ) -> Result<Self> {
        let schema = <Quote as Record>::schema().expect("a struct has one")?;
        let builder = options(Writer::builder(database, "s").schema(schema.clone()));
        let (mut writer, symbols, record) = (builder.open()?, tickers(SYMBOLS), R::blank(&schema));
        shuffled(SYMBOLS)
            .iter()
            .try_for_each(|&at| writer.write(&symbols[at], 1, &record).map(drop))?;
        let handles = symbols.iter().map(|symbol| writer.series_for(symbol, &record));
        Ok(Self {
            handles: handles.collect::<Result<_, _>>()?,
            reader: Reader::open(database, "s")?,
            builder,
            writer,
            symbols,
            record,
            _scratch: scratch,
        })
    }

    fn write_all(&mut self) -> Result<()> {
        write_each(&mut self.writer, &self.handles, &self.record)
    }

    /// A round is many calls of `pass`, which does `operations`.
    fn timing<'a>(
        mut self,
        operations: usize,
        mut pass: impl FnMut(&mut Self) -> Result<()> + 'a,
    ) -> Contender<'a>
    where
        R: 'a,
    {
        let passes = PASSES * SYMBOLS / operations;
        contender::<R>(move || {
            time(passes * operations, || (0..passes).try_for_each(|_| pass(&mut self)))
        })
    }
}

fn contender<'a, R: Record>(round: impl FnMut() -> Result<f64> + 'a) -> Contender<'a> {
    Contender::new(if R::schema().is_some() { "struct" } else { "run-time schema" }, round)
}

fn write_each<R: Record>(writer: &mut Writer<R>, handles: &[SeriesId], record: &R) -> Result<()> {
    for &handle in handles {
        writer.write_to(handle, 1, record)?;
    }
    Ok(())
}

fn write<R: Record + 'static>(bench: Bench<R>) -> Result<Contender<'static>> {
    Ok(bench.timing(SYMBOLS, Bench::write_all))
}

fn write_by_name<R: Record + 'static>() -> Result<Contender<'static>> {
    let draws = zipf(SYMBOLS, 100_000);
    Ok(Bench::<R>::new(|writer| writer)?.timing(draws.len(), move |bench| {
        for &at in &draws {
            bench.writer.write(&bench.symbols[at], 1, &bench.record)?;
        }
        Ok(())
    }))
}

fn latest_by_name<R: Record + 'static>() -> Result<Contender<'static>> {
    let (bench, draws) = (Bench::<R>::new(|writer| writer)?, zipf(SYMBOLS, 100_000));
    let mut tick = Stamped::blank(bench.reader.schema());
    Ok(bench.timing(draws.len(), move |bench| {
        for &at in &draws {
            ensure!(bench.reader.latest_into(&bench.symbols[at], &mut tick)? && tick.time == 1);
        }
        Ok(())
    }))
}

fn update<R: Record + 'static>() -> Result<Contender<'static>> {
    Ok(Bench::<R>::new(|writer| writer)?.timing(SYMBOLS, |bench| {
        for &handle in &bench.handles {
            bench.writer.update(handle, 1, |record| {
                record.as_bytes_mut()[..8].copy_from_slice(&189.5f64.to_le_bytes())
            })?;
        }
        Ok(())
    }))
}

fn last_n<R: Record + 'static>() -> Result<Contender<'static>> {
    let (mut bench, mut ticks) =
        (Bench::<R>::new(|writer| writer.num_ticks(DEPTH as u64))?, Ticks::default());
    (0..DEPTH).try_for_each(|_| bench.write_all())?;
    let series = bench.symbols.iter().map(|symbol| bench.reader.series(symbol));
    let series: Vec<_> = series.collect::<Result<_, _>>()?;
    Ok(bench.timing(SYMBOLS * DEPTH, move |_| {
        for series in &series {
            series.last_n_into(DEPTH, &mut ticks)?;
            ensure!(ticks.len() == DEPTH);
        }
        Ok(())
    }))
}

fn groups<R: Record + 'static>() -> Result<Contender<'static>> {
    let mut bench = Bench::<R>::new(|writer| writer.group_by(["flags"]))?;
    for group in 0..DEPTH as u8 {
        bench.record.as_bytes_mut()[std::mem::offset_of!(Quote, flags)] = group;
        for symbol in &bench.symbols {
            bench.writer.write(symbol, 1, &bench.record)?;
        }
    }
    Ok(bench.timing(SYMBOLS * DEPTH, |bench| {
        for symbol in &bench.symbols {
            ensure!(bench.reader.groups(symbol)?.len() == DEPTH);
        }
        Ok(())
    }))
}

fn scan<R: Record + 'static>() -> Result<Contender<'static>> {
    Ok(Bench::<R>::new(|writer| writer)?.timing(SYMBOLS, |bench| {
        ensure!(bench.reader.scan()?.len() == SYMBOLS);
        Ok(())
    }))
}

fn find<R: Record + 'static>() -> Result<Contender<'static>> {
    let (bench, pattern) = (Bench::<R>::new(|writer| writer)?, Selection::all().matching("A%"));
    let expected = bench.symbols.iter().filter(|symbol| symbol.starts_with('A')).count();
    Ok(bench.timing(SYMBOLS, move |bench| {
        // A reader that has answered before would remember.
        ensure!(bench.reader.clone().find_symbols(&pattern)?.len() == expected);
        Ok(())
    }))
}

/// Two writers, each with half of the symbols.
fn lanes<R: Record>() -> Result<(Bench<R>, Writer<R>, Vec<SeriesId>)> {
    let mut bench = Bench::<R>::new(|writer| writer.allow_concurrent_writers(true))?;
    let other = bench.builder.open()?;
    // The first writer owns every series until it closes.
    bench.writer = bench.builder.open()?;
    let handles = bench.handles.split_off(SYMBOLS / 2);
    Ok((bench, other, handles))
}

fn two_lanes<R: Record + Send + 'static>() -> Result<Contender<'static>> {
    let (bench, other, other_handles) = lanes::<R>()?;
    let Bench { writer, handles, record, _scratch, .. } = bench;
    let lanes = [(writer, handles, record.clone()), (other, other_handles, record)]
        .map(std::sync::Mutex::new);
    Ok(contender::<R>(move || {
        let _scratch = &_scratch;
        let [first, second] = on_both_cores(|side| {
            let (writer, handles, record) = &mut *lanes[side].lock().expect("no benchmark panics");
            time(PASSES * handles.len(), || {
                (0..PASSES).try_for_each(|_| write_each(writer, handles, record))
            })
        })?;
        Ok(first.max(second))
    }))
}

fn follow<R: Record + 'static>(two_lanes: bool, conflate: bool) -> Result<Contender<'static>> {
    let (mut bench, mut other) = match two_lanes {
        true => lanes::<R>().map(|(bench, other, handles)| (bench, Some((other, handles))))?,
        false => (Bench::new(|writer| writer)?, None),
    };
    let mut follower = bench.reader.follower().new_only().conflate(conflate).start()?;
    Ok(contender::<R>(move || {
        let mut total = 0.0;
        for _ in 0..PASSES {
            bench.write_all()?;
            if let Some((other, handles)) = &mut other {
                write_each(other, handles, &bench.record)?;
            }
            total += time(SYMBOLS, || take(&mut follower, SYMBOLS))?;
        }
        Ok(total / PASSES as f64)
    }))
}

pub fn take<R: Record>(follower: &mut Follower<R>, ticks: usize) -> Result<()> {
    for _ in 0..ticks {
        ensure!(matches!(follower.poll()?, Some(Event::Tick { .. })), "a tick is missing");
    }
    Ok(())
}
