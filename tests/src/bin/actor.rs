//! The other process in a test: `actor ROLE ROOT [ARGUMENT...]`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{BufRead, stdin};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use nix::sys::ptrace;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, raise};
use nix::unistd::{ForkResult, fork};
use ticksnap::{
    Alteration, Database, Error, Event, Options, Outcome, Place, Reader, Row, Stamped, Storage,
    Ticks, Writer,
};
use ticksnap_format::WritableStore;
use ticksnap_tests::feed::{Acknowledged, Checked, ELABORATE, Feed, HOT};
use ticksnap_tests::{NAME, X, database, small_writer};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let root = Path::new(&arguments[1]);
    let (db, number) = (database(root), |index: usize| arguments[index].parse::<u64>());
    match arguments[0].as_str() {
        "feed" => feed(root, Feed { cold: number(2)? }, number(3)?, number(4)?),
        "watch" => watch(&db, Feed { cold: number(2)? }),
        "traced" => traced(&db, &arguments[2]),
        "race" => race(&db),
        "fork" => fork_while_writing(&db),
        "read" => {
            println!("{}", Reader::<X>::open(&db, NAME)?.cut()?.len());
            Ok(())
        }
        "create" => create(db, arguments.get(2)),
        "reopen" => reopen(&db, number(2)?),
        "cramped" => cramped(&db),
        role => bail!("no role {role}"),
    }
}

fn wait_for_the_test() {
    stdin().lock().lines().next();
}

/// Writes the feed from wherever the snapshot has got to, up to position `last`.
fn feed(root: &Path, feed: Feed, num_ticks: u64, last: u64) -> Result<()> {
    let builder = Writer::builder(&database(root), NAME)
        .num_ticks(num_ticks)
        .expected_symbols_per_time_series(1);
    let builder = builder.journal_ticks(1 << 18).checkpoint_interval(Duration::from_millis(20));
    // At one depth the feed also has dedup, and two lanes that take turns.
    let is_elaborate = num_ticks == ELABORATE;
    let builder = builder
        .allow_concurrent_writers(is_elaborate)
        .dedup_field(is_elaborate.then_some("position"));
    let mut writer = builder.open_wait(Duration::from_secs(60))?;
    let mut other = is_elaborate.then(|| builder.open()).transpose()?;
    let acknowledged = Acknowledged::open(root);
    let symbols: Vec<String> = (0..HOT + feed.cold).map(Feed::symbol).collect();
    let written = writer.changes()?;
    ensure!(written >= acknowledged.get(), "an acknowledged tick was lost");
    for position in written + 1..=last {
        let series = feed.destination(position).0;
        let writer = other.as_mut().filter(|_| series < HOT).unwrap_or(&mut writer);
        let mut write = |it| writer.write(&symbols[series as usize], it as i64, &Checked::at(it));
        write(position)?;
        ensure!(!is_elaborate || write(0)? == Outcome::Dropped, "a late tick was stored");
        acknowledged.set(position);
    }
    other.map(Writer::close).transpose()?;
    Ok(writer.close()?)
}

/// Reads the feed in every way until its writer closes, and prints how many ticks it checked.
fn watch(db: &Database, feed: Feed) -> Result<()> {
    let reader = Reader::<Checked>::open_wait(db, NAME, Duration::from_secs(60))?;
    let mut newest = vec![0; (HOT + feed.cold) as usize];
    let (mut random, mut checked) = (fastrand::Rng::with_seed(1), 0);
    while !reader.status().closed || checked == 0 {
        let series = if random.bool() { random.u64(..HOT) } else { random.u64(..HOT + feed.cold) };
        let symbol = Feed::symbol(series);
        let ticks = if random.bool() {
            reader.latest(&symbol)?.into_iter().collect()
        } else {
            reader.last_n(&symbol, 9)?
        };
        ticks.iter().for_each(|tick| feed.check(&symbol, tick));
        ensure!(ticks.windows(2).all(|pair| pair[0].number + 1 == pair[1].number), "a gap");
        let number = ticks.last().map_or(0, |tick| tick.number);
        ensure!(std::mem::replace(&mut newest[series as usize], number) <= number, "a step back");
        checked += ticks.len();
    }
    println!("{checked}");
    Ok(())
}

/// Does `operation` between two stops, so that the test can follow it step by step.
fn traced(db: &Database, operation: &str) -> Result<()> {
    fn trace<T>(operation: impl FnOnce() -> Result<T, Error>) -> Result<()> {
        ptrace::traceme()?;
        raise(Signal::SIGSTOP)?;
        let result = operation();
        raise(if result.is_ok() { Signal::SIGSTOP } else { Signal::SIGABRT })?;
        bail!("the test should have ended this process")
    }
    let open = || small_writer(db).checkpoint_interval(Duration::from_secs(3600)).open();
    let place = Place::new(db, NAME, Storage::MemoryMappedFile)?;
    match operation {
        "open" => trace(open),
        "recover" => {
            let path = db.save_snapshot_dir().join(NAME).join(ticksnap_locator::file::LIVE);
            let file = std::fs::File::options().read(true).write(true).open(&path)?;
            trace(|| WritableStore::recover(file, path))
        }
        "migrate" => trace(|| Writer::<Row>::builder(db, NAME).open()),
        "replace" => trace(|| small_writer(db).remove_snapshot_upon_start(true).open()),
        "alter" => {
            let options = Options { num_ticks: Some(1), ..Options::default() };
            trace(|| ticksnap::alter(&place, &Alteration { options, ..Alteration::default() }))
        }
        "remove" => trace(|| ticksnap::remove(&place)),
        "hot path" => hot_path(db, |work| trace(work)),
        _ => {
            let mut writer = open()?;
            writer.series("A")?;
            if matches!(operation, "checkpoint" | "reset" | "new base") {
                writer.write("A", 0, &X { x: 3 })?;
            }
            if operation == "new base" {
                // A checkpoint that has been replaced from outside cannot be appended to.
                let path = db.durable_dir().join(NAME).join(ticksnap_locator::file::CHECKPOINT);
                std::fs::copy(&path, path.with_extension("copy"))?;
                std::fs::rename(path.with_extension("copy"), path)?;
            }
            trace(|| match operation {
                "write" => writer.write("A", 0, &X { x: 3 }).map(drop),
                "new series" => writer.write("a new symbol", 0, &X { x: 3 }).map(drop),
                "clear" => writer.clear("A").map(drop),
                "checkpoint" | "new base" => writer.set_bookmark(b"after 3"),
                "reset" => writer.reset(),
                _ => panic!("no operation {operation}"),
            })
        }
    }
}

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Writes and reads known series in every way. The test watches for system calls.
fn hot_path(
    db: &Database,
    trace: impl FnOnce(&mut dyn FnMut() -> Result<(), Error>) -> Result<()>,
) -> Result<()> {
    let mut writer = small_writer(db).num_ticks(4).open()?;
    let mut grouped =
        Writer::<X>::builder(db, "grouped").group_by(["x"]).dedup_field(["TICK_TIME"]).open()?;
    let (reader, rows) = (Reader::<X>::open(db, NAME)?, Reader::<Row>::open(db, NAME)?);
    let (id, series, mut follower) =
        (writer.series("A")?, reader.series("A")?, reader.follower().new_only().start()?);
    let (mut row, mut ticks) = (Stamped::blank(rows.schema()), Ticks::default());
    let mut round = || {
        writer.write("a long symbol", 0, &X { x: 1 })?;
        writer.write("A", 0, &X { x: 1 })?;
        writer.write_to(id, 0, &X { x: 2 })?;
        writer.update(id, 0, |record| record.x += 1)?;
        writer.heartbeat()?;
        grouped.write("A", 0, &X { x: 1 })?;
        assert!(
            series.latest()? == reader.latest("A")?
                && rows.latest_into("a long symbol", &mut row)?
        );
        series.last_n_into(4, &mut ticks)?;
        assert!(!reader.status().superseded);
        while let Some(event) = follower.poll()? {
            assert!(matches!(event, Event::Tick { .. }));
        }
        Ok(())
    };
    round().and_then(|()| round())?;
    trace(&mut || {
        let before = ALLOCATIONS.get();
        (0..100).try_for_each(|_| round())?;
        assert_eq!(ALLOCATIONS.get(), before, "the hot path allocated");
        Ok(())
    })
}

/// Tries to create the snapshot when told to, says whether it owns it, and stays until told to go.
fn race(db: &Database) -> Result<()> {
    wait_for_the_test();
    let writer = small_writer(db).open();
    match &writer {
        Ok(_) => println!("owner"),
        Err(Error::WriterExists { .. }) => println!("refused"),
        Err(error) => println!("{error}"),
    }
    wait_for_the_test();
    Ok(())
}

/// The child tries to write and then lingers. The parent dies without closing.
fn fork_while_writing(db: &Database) -> Result<()> {
    let mut writer = small_writer(db).num_ticks(9).open()?;
    let (id, reader) = (writer.series("A")?, Reader::<X>::open(db, NAME)?);
    writer.write_to(id, 0, &X { x: 1 })?;
    // SAFETY: glibc's allocator works after a fork, and no other thread here holds a lock that the child needs.
    if let ForkResult::Parent { .. } = unsafe { fork()? } {
        writer.write_to(id, 0, &X { x: 2 })?;
        std::process::exit(0);
    }
    let bad = X { x: -1 };
    let results = [
        writer.write_to(id, 0, &bad).map(drop),
        writer.write("B", 0, &bad).map(drop),
        writer.sync(),
        writer.reset(),
    ];
    println!(
        "{} {}",
        results.iter().all(|result| matches!(result, Err(Error::Forked))),
        reader.latest("A")?.is_some()
    );
    wait_for_the_test();
    println!("{}", matches!(writer.close(), Err(Error::Forked)));
    Ok(())
}

/// Creates the snapshot under the most generous umask.
fn create(db: Database, readers: Option<&String>) -> Result<()> {
    nix::sys::stat::umask(nix::sys::stat::Mode::empty());
    let db = readers.into_iter().fold(db, Database::with_readers);
    small_writer(&db).open()?.write("A", 0, &X { x: 1 })?;
    Ok(())
}

/// Fails if opening and closing leaves a descriptor, a mapping or a thread behind.
fn reopen(db: &Database, times: u64) -> Result<()> {
    let cycle = |storage| -> Result<()> {
        let mut writer = small_writer(db).snapshot_storage(storage).open()?;
        writer.write("A", 0, &X { x: 1 })?;
        let mut reader = Reader::<X>::builder(db, NAME).snapshot_storage(storage).open()?;
        reader.follow()?.poll()?;
        writer.reset()?;
        Ok(reader.reopen()?)
    };
    let usage = || -> Result<_> {
        let maps = std::fs::read_to_string("/proc/self/maps")?;
        let mapped_files = maps.lines().filter(|line| line.contains(NAME)).count();
        Ok((std::fs::read_dir("/proc/self/fd")?.count(), mapped_files))
    };
    let before = usage()?;
    (0..times)
        .try_for_each(|_| cycle(Storage::MemoryMappedFile).and_then(|()| cycle(Storage::Memory)))?;
    ensure!(usage()? == before, "{before:?} became {:?}", usage()?);
    Ok(())
}

/// Grows a snapshot to 25 MB, under a reader, in 512 MB of address space.
fn cramped(db: &Database) -> Result<()> {
    setrlimit(Resource::RLIMIT_AS, 512 << 20, 512 << 20)?;
    let mut writer = small_writer(db).num_ticks(100).open()?;
    let reader = Reader::<X>::open(db, NAME)?;
    let first = reader.series("0")?;
    for x in 0..5000 {
        writer.write(&x.to_string(), 0, &X { x })?;
        ensure!(
            reader.latest(&x.to_string())?.is_some_and(|tick| tick.record.x == x)
                && first.latest()?.is_some()
        );
    }
    Ok(writer.close()?)
}
