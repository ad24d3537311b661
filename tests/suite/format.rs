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
        assert_fails(Reader::<X>::open(&scratch.db, NAME), &["format version 3", "upgrade"]);
        assert_fails(scratch.writer().open(), &["format version 3", "upgrade"]);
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
        (0..200).map(|index| format!("{index:0width$}", width = index % 25)).collect();
    (0..1000).try_for_each(|x| writer.write(&symbols[x % 200], 7, &X { x: x as i64 }).map(drop))?;
    writer.close()?;
    let content = fs::read(scratch.live())?;
    let words: Vec<u64> = content.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).collect();
    let fold = |a: u64, b: u64| {
        (u128::from(a) * u128::from(b))
            .to_le_bytes()
            .as_chunks()
            .0
            .iter()
            .fold(0, |all, half| all ^ u64::from_le_bytes(*half))
    };
    let mix = |word| fold(word, 0x9e37_79b9_7f4a_7c15);
    for (id, symbol) in symbols.iter().enumerate() {
        let (len, padded) = (symbol.len(), [symbol.as_bytes(), &[0; 8]].concat());
        let word = |at: usize| u64::from_le_bytes(*padded[at..].first_chunk().unwrap());
        let key = if len < 8 { [word(0), 0, 0] } else { [0, len / 2 - 4, len - 8].map(word) };
        let seed = words[4];
        let mixed = fold(key[0] ^ seed, key[1] ^ mix(seed)) ^ mix(key[2] ^ mix(mix(seed)));
        let hash = mix(mixed.wrapping_add(len as u64));
        let (table, shift) = (&words[(words[16] >> 6) as usize..], words[16] & 63);
        let log = (id + 32).ilog2() as usize - 4;
        let chunk = words[128 + 16 * log + ((id + 32) >> log) - 32] as usize;
        let (count, index) = (1 << log, (id + 32) % (1 << log));
        let start = chunk + index * 12;
        let [front, stored] = if id % 2 == 0 { [start, start + 8] } else { [start + 4, start] };
        let steps = ((hash >> shift) as usize & !7..).step_by(2);
        let buckets = steps.map(|at| &table[at % (1 << (64 - shift))..][..2]);
        let wanted = [(hash << 38) | (stored as u64 / 4), id as u64];
        assert!(buckets.take_while(|bucket| bucket[0] != 0).any(|bucket| bucket == wanted));

        assert_eq!(words[front..][..3], [4 * 5, 7, 800 + id as u64]);
        assert_eq!(words[stored..][..4], [key[0], key[1], key[2], len as u64 + 1]);
        let notes = &words[chunk + count * 12 + index * 7..][..7];
        for number in 3..=5 {
            let slot = ((number - 1 - notes[4]) % 6) as usize;
            let x = (number - 1) * 200 + id as u64;
            assert_eq!(
                words[notes[5 + slot / 4] as usize + slot % 4 * 3..][..3],
                [4 * number, 7, x]
            );
        }
    }
    Ok(())
}
