//! Files of every format version still open, and `docs/format.md` is enough to read one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ticksnap::{Reader, Row, Schema, Value, Writer};
use ticksnap_format::layout::{self, header};
use ticksnap_tests::{NAME, Scratch, X, assert_fails};

const MANUAL: &str = include_str!("../../docs/format.md");
const TICKS: [(&str, &str, i64); 6] = [
    ("AAPL", "X", 1),
    ("a symbol of some length", "X", 2),
    ("AAPL", "YY", 3),
    ("AAPL", "X", 4),
    ("AAPL", "X", 5),
    ("GE", "X", 6),
];

fn golden(version: u64) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("golden/version-{version}.tks"))
}

fn write_sample(scratch: &Scratch) -> Result<()> {
    let schema = Schema::parse([("x", "i64"), ("venue", "string[2]?")])?;
    let mut writer = Writer::builder(&scratch.db, NAME)
        .schema(schema.clone())
        .num_ticks(2)
        .group_by(["venue"])
        .dedup_field(["x"])
        .open()?;
    for (symbol, venue, x) in TICKS {
        writer.write(symbol, x * 1000, &Row::new(&schema, [x.into(), venue.into()])?)?;
    }
    writer.clear("GE")?;
    Ok(writer.close()?)
}

#[test]
fn a_checkpoint_of_every_version_opens_whole() -> Result<()> {
    if !golden(layout::VERSION).exists() {
        let scratch = Scratch::default();
        write_sample(&scratch)?;
        fs::copy(scratch.checkpoint(), golden(layout::VERSION))?;
        panic!("made the golden file of a new version; commit it");
    }
    for version in 1..=layout::VERSION {
        let scratch = Scratch::with_files(&[(
            "durable/ticks/checkpoint.tks".into(),
            fs::read(golden(version))?,
        )]);
        for _ in ["as a checkpoint", "as a live file"] {
            let reader = Reader::<Row>::open(&scratch.db, NAME)?;
            let ticks: Vec<_> = reader
                .cut()?
                .iter()
                .map(|(symbol, tick)| format!("{symbol} {} {}", tick.number, tick.time))
                .collect();
            assert_eq!(
                ticks,
                ["AAPL 2 4000", "AAPL 3 5000", "AAPL 1 3000", "a symbol of some length 1 2000"]
            );
            let newest =
                reader.series_in("a symbol of some length", &["X".into()])?.latest()?.unwrap();
            assert_eq!(newest.record.values()?, [Value::from(2), "X".into()]);
            ticksnap::verify(reader.place())?;
            Writer::<Row>::builder(&scratch.db, NAME).open()?.close()?;
        }
    }
    Ok(())
}

#[test]
fn a_newer_version_is_refused_and_left_alone() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?;
    let mut content = fs::read(scratch.live())?;
    content[header::VERSION * 8] += 1;
    fs::write(scratch.live(), &content)?;
    for _ in ["in this boot", "in the next"] {
        let before = scratch.files();
        assert_fails(Reader::<X>::open(&scratch.db, NAME), &["format version 2", "upgrade"]);
        assert_fails(scratch.writer().open(), &["format version 2", "upgrade"]);
        assert!(scratch.files() == before);
        scratch.reboot();
    }
    Ok(())
}

#[test]
fn the_manual_lists_every_word_of_the_header() {
    for (name, offset) in header::WORDS {
        assert!(MANUAL.contains(&format!("| {offset} | `{name}` |")), "{name}");
    }
}

/// Uses nothing of the library but to write the file. Every number here is from the manual.
#[test]
fn a_reader_written_from_the_manual_finds_the_newest_ticks() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().num_ticks(3).open()?;
    let symbols: Vec<String> =
        (0..200).map(|index| format!("{index:0width$}", width = index % 8)).collect();
    (0..1000).try_for_each(|x| writer.write(&symbols[x % 200], 7, &X { x: x as i64 }).map(drop))?;
    writer.close()?;
    for path in [scratch.live(), scratch.checkpoint()] {
        let words: Vec<u64> =
            fs::read(path)?.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        for (id, symbol) in symbols.iter().enumerate() {
            let (bytes, len) = (symbol.as_bytes(), symbol.len());
            let fingerprint = u64::from_le_bytes(match len {
                ..4 => [bytes[0], bytes[len / 2], bytes[len - 1], 0, len as u8, 0, 0, 0],
                _ => [
                    bytes[0],
                    bytes[1],
                    bytes[2],
                    bytes[3],
                    len as u8,
                    bytes[len - 3],
                    bytes[len - 2],
                    bytes[len - 1],
                ],
            });
            let (table, shift) = (&words[(words[16] >> 6) as usize..], words[16] & 63);
            let product = u128::from(fingerprint ^ words[4]) * 0x9e37_79b9_7f4a_7c15;
            let home = ((product as u64 ^ (product >> 64) as u64) >> shift) as usize & !7;
            let bucket = (home..)
                .step_by(2)
                .map(|word| word % (1 << (64 - shift)))
                .find(|&word| table[word] == fingerprint)
                .unwrap();
            let series = (table[bucket + 1] >> 26) as usize * 8;

            let chunk = (id + 64).ilog2() as usize - 6;
            assert_eq!(
                words[words[64 + chunk] as usize + id + 64 - (64 << chunk)] as usize,
                series
            );
            assert_eq!(
                &words[series - 5].to_le_bytes()[..(words[series - 1] & 1023) as usize],
                bytes
            );
            let ring = (words[series - 1] >> 10) & ((1 << 28) - 1);
            let slot = |index: u64| &words[series + index as usize * 3..][..3];
            assert_eq!(slot(0), [4 * 5, 7, 800 + id as u64]);
            for number in 3..=5 {
                let x = (number - 1) * 200 + id as u64;
                assert_eq!(slot(1 + number % ring), [4 * number, 7, x]);
            }
        }
    }
    Ok(())
}
