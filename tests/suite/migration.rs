//! Files that the first release wrote open whole, and the first writer migrates them.
//!
//! `golden/format-1` has two snapshots with a field of every type, groups, dedup and clears. Each was
//! frozen and given a bookmark after the tick with x = 13, and its writer was killed after 14.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ticksnap::{Alteration, Error, Outcome, Reader, Record, Row, Writer};
use ticksnap_format::layout::header;
use ticksnap_locator::{Access, Folder, Lock};
use ticksnap_tests::{NAME, Scratch, assert_fails};

const LONG: &str = "a symbol that is longer than a key";

fn golden(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("golden/format-1/{name}.tks")))
        .unwrap()
}

/// Every file of a snapshot whose writer was killed in this boot.
pub fn killed(shape: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let (recent, mut live) = (Scratch::default(), golden(&format!("{shape}-killed")));
    recent.writer().open().unwrap();
    let boot = header::BOOT_ID * 8..header::BOOT_ID * 8 + 16;
    live[boot.clone()].copy_from_slice(&fs::read(recent.live()).unwrap()[boot]);
    vec![
        ("durable/ticks/lock".into(), live[header::INCARNATION * 8..][..8].into()),
        ("durable/ticks/bookmark".into(), b"after 13".into()),
        ("durable/ticks/checkpoint.tks".into(), golden(&format!("{shape}-checkpoint"))),
        ("live/ticks/live.tks".into(), live),
    ]
}

/// The symbol, the number and x of each tick, whose other fields are checked.
pub fn ticks(scratch: &Scratch) -> Vec<(String, u64, i64)> {
    let cut = Reader::<Row>::open(&scratch.db, NAME).unwrap().cut().unwrap();
    let check = |(symbol, tick): (&str, ticksnap::RawTick)| {
        let x = i64::from_le_bytes(*tick.record.first_chunk().unwrap());
        assert_eq!((tick.time, cut.schema().fields().len()), (x * 1000, 19));
        for (index, field) in cut.schema().fields().iter().enumerate().skip(2) {
            let byte = if index == 2 || index == 16 { 1 } else { (x as u8 + index as u8) % 64 };
            assert!(
                tick.record[field.offset..][..field.size().min(15)].iter().all(|&it| it == byte)
            );
        }
        (symbol.into(), tick.number, x)
    };
    cut.raw().map(check).collect()
}

pub fn expected(shape: &str, last: i64) -> Vec<(String, u64, i64)> {
    let venue = [("AAPL", 1, 13), ("AAPL", 2, 14)];
    let series: [&[_]; 4] = [
        &[("AAPL", 6, 6), ("AAPL", 7, 7), ("AAPL", 8, 8)],
        &venue[..last as usize - 12],
        &[(LONG, 1, 9)],
        &[("IBM", 3, 12)],
    ];
    let kept = series.iter().flat_map(|it| &it[if shape == "flat" { it.len() - 1 } else { 0 }..]);
    kept.map(|&(symbol, number, x)| (symbol.into(), number, x)).collect()
}

fn takes_appends(scratch: &Scratch, last: i64) -> Result<()> {
    let mut writer = Writer::<Row>::builder(&scratch.db, NAME).open()?;
    assert_eq!(writer.bookmark()?.as_deref(), Some(&b"after 13"[..]));
    let mut write = |symbol, venue: &str| {
        let mut row = Row::blank(writer.schema());
        row.set("x", 1).and_then(|()| row.set("venue", venue))?;
        writer.write(symbol, 0, &row)
    };
    // Only the first series has had a tick since dedup was reset.
    let outcomes = [write("AAPL", "YY")?, write("AAPL", "X")?, write("GE", "X")?];
    assert_eq!(outcomes, [Outcome::Dropped, Outcome::Stored, Outcome::Stored]);
    writer.close()?;
    assert!(!scratch.checkpoint().with_file_name("bookmark").exists());
    for file in [scratch.live(), scratch.checkpoint()] {
        assert_eq!(
            fs::read(file)?[header::VERSION * 8],
            2,
            "the first release refuses a later format"
        );
    }
    scratch.reboot();
    let reader = Reader::<Row>::open(&scratch.db, NAME)?;
    let number = |symbol, venue: &str| reader.series_in(symbol, &[venue.into()])?.latest();
    let numbers = [number("AAPL", "X")?, number("GE", "X")?, number("AAPL", "YY")?];
    assert_eq!(numbers.map(|tick| tick.unwrap().number), [9, 3, last as u64 - 12]);
    Ok(())
}

#[test]
fn a_killed_writers_files_open_whole_and_take_appends() -> Result<()> {
    for (shape, last) in [("deep", 14), ("flat", 14), ("deep", 13), ("flat", 13)] {
        let scratch = Scratch::with_files(&killed(shape));
        if last == 13 {
            scratch.reboot();
        }
        let (before, reader) = (scratch.files(), Reader::<Row>::open(&scratch.db, NAME)?);
        assert_eq!(ticks(&scratch), expected(shape, last));
        assert_eq!((reader.status().restored, reader.status().superseded), (last == 13, false));
        ticksnap::verify(reader.place())?;
        assert!(scratch.files() == before, "a reader wrote");
        takes_appends(&scratch, last)?;
        assert!(matches!(reader.cut(), Err(Error::Superseded)));
    }
    Ok(())
}

#[test]
fn a_write_that_a_kill_interrupted_is_finished() {
    for shape in ["deep", "flat"] {
        let mut files = killed(shape);
        let words = files[3].1.as_chunks_mut::<8>().0;
        let word = u64::from_le_bytes;
        let copies: Vec<usize> = (1..words.len()).filter(|&at| word(words[at]) == 14_000).collect();
        for at in copies {
            // The journal's entry is busy, and each slot is half written.
            let busy = match word(words[at - 1]) {
                stamp @ 8 => {
                    words[at + 1] = [0xff; 8];
                    stamp - 1
                }
                tag => tag - (1 << 27),
            };
            words[at - 1] = busy.to_le_bytes();
        }
        assert_eq!(ticks(&Scratch::with_files(&files)), expected(shape, 14));
    }
}

#[test]
fn a_frozen_snapshot_opens_and_stays_frozen() -> Result<()> {
    for shape in ["deep", "flat"] {
        let file = golden(&format!("{shape}-frozen"));
        let scratch = Scratch::with_files(&[("durable/ticks/checkpoint.tks".into(), file)]);
        assert_eq!(ticks(&scratch), expected(shape, 13));
        assert!(Reader::<Row>::open(&scratch.db, NAME)?.status().frozen);
        assert_fails(Writer::<Row>::builder(&scratch.db, NAME).open(), &["frozen"]);
    }
    Ok(())
}

#[test]
fn an_alteration_migrates_too_and_keeps_the_bookmark() -> Result<()> {
    let scratch = Scratch::with_files(&killed("deep"));
    ticksnap::alter(&scratch.place(), &Alteration::default())?;
    assert_eq!(ticks(&scratch), expected("deep", 14));
    assert_eq!(Writer::<Row>::builder(&scratch.db, NAME).open()?.bookmark()?.unwrap(), b"after 13");
    Ok(())
}

#[test]
fn a_writer_of_the_first_release_is_never_read_from_a_stale_copy() -> Result<()> {
    let scratch = Scratch::with_files(&killed("flat"));
    let mut reader = Reader::<Row>::open(&scratch.db, NAME)?;
    // What such a writer does as it starts.
    let folder = Folder::open(scratch.db.durable_dir(), NAME)?.unwrap();
    let lock = Lock::try_acquire(&folder, "lock", Access::Owner)?.unwrap();
    let live = fs::File::options().write(true).open(scratch.live())?;
    live.write_all_at(&ticksnap::now().to_le_bytes(), header::HEARTBEAT as u64 * 8)?;
    lock.serve()?;
    assert!(matches!(reader.cut(), Err(Error::Superseded)));
    assert_fails(reader.reopen(), &["an older release of ticksnap is writing it"]);
    Ok(())
}
