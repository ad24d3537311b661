//! Everything that can be done to a file of unknown content. The tests and the fuzzer share it.

use std::fs;
use std::time::Duration;

use ticksnap::{
    Alteration, Cursor, Follower, Reader, Record, Row, Schema, Selection, Value, Writer,
};
use ticksnap_format::layout::header;

use crate::{NAME, Scratch};

const LONG: &str = "a symbol that is longer than a key";

/// Sound files to be damaged: live ones with every kind of block, checkpoints, and one of format 1.
pub fn samples() -> Vec<Vec<u8>> {
    let sample = |(num_ticks, group_by): (u64, &[&str])| {
        let scratch = Scratch::default();
        let schema = Schema::parse([("x", "i64"), ("venue", "string[3]?")]).unwrap();
        let builder =
            Writer::<Row>::builder(&scratch.db, NAME).schema(schema.clone()).num_ticks(num_ticks);
        let builder = builder
            .group_by(group_by.iter().copied())
            .dedup_field(["x"])
            .allow_concurrent_writers(true);
        let builder = builder
            .journal_ticks(8)
            .expected_symbols_per_time_series(1)
            .expected_groups_per_symbol(1);
        let mut writers = [(); 3].map(|()| builder.open().unwrap());
        for x in 0..24 {
            let row =
                Row::new(&schema, [x.into(), ["A", "BC"][x as usize / 3 % 2].into()]).unwrap();
            let (lane, symbol) = [(0, "A"), (1, LONG), (0, "")][x as usize % 3];
            writers[lane].write(symbol, x, &row).unwrap();
        }
        writers[0].clear("").unwrap();
        writers[1].reset_dedup().unwrap();
        writers[1].set_bookmark(b"a place").unwrap();
        drop(writers);
        // The reserve is left out, so that fewer edits are wasted.
        let mut content = fs::read(scratch.live()).unwrap();
        let words = content.as_chunks_mut::<8>().0;
        words[header::LENGTH] = words[header::TOP];
        let len = u64::from_le_bytes(words[header::TOP]) as usize * 8;
        [content[..len].to_vec(), fs::read(scratch.checkpoint()).unwrap()]
    };
    let mut samples = [(1, &[][..]), (3, &["venue"])].map(sample).concat();
    let mut old = include_bytes!("../golden/format-1/deep-killed.tks").to_vec();
    let boot = header::BOOT_ID * 8..header::FILE_CRC * 8;
    old[boot.clone()].copy_from_slice(&samples[0][boot]);
    samples.push(old);
    samples
}

/// A checkpoint whose frames have the right checksums, so that damage to them gets further.
fn with_checksums(mut file: Vec<u8>) -> Vec<u8> {
    let word =
        |file: &[u8], at: usize| Some(u64::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let mut start = word(&file, header::DESCRIPTION_LEN * 8).unwrap_or(0).saturating_add(64);
    while let Some(len) = word(&file, start.saturating_add(8)).map(|word| word >> 8)
        && let Some(frame) = file.get_mut(start..start + 24 + len)
    {
        let checksum = crc32c::crc32c_append(crc32c::crc32c(&frame[..16]), &frame[24..]);
        frame[16..24].copy_from_slice(&u64::from(checksum).to_le_bytes());
        start += frame.len();
    }
    file
}

/// Makes `content` the live file or the checkpoint, as it says, then reads and writes it in every way. Errors are expected;
/// what matters is that this returns. The result says whether the file opened.
pub fn exercise(scratch: &Scratch, content: &[u8]) -> bool {
    let db = scratch.db.clone().without_checkpoints();
    fs::create_dir_all(scratch.live().parent().unwrap()).unwrap();
    let checkpoint = scratch.live().with_file_name(ticksnap_locator::file::CHECKPOINT);
    let _ = (fs::remove_file(scratch.live()), fs::remove_file(&checkpoint));
    // With no beacon, every read would ask the file system.
    let beacon = content.get(header::INCARNATION * 8..header::SEED * 8).unwrap_or_default();
    fs::write(checkpoint.with_file_name(ticksnap_locator::file::LOCK), beacon).unwrap();
    match content.get(header::KIND * 8) {
        Some(2) => fs::write(checkpoint, with_checksums(content.into())).unwrap(),
        _ => fs::write(scratch.live(), content).unwrap(),
    }
    let Ok(reader) = Reader::<Row>::open(&db, NAME) else { return false };

    let _ = (reader.status().age(), ticksnap::verify(reader.place()), reader.changes());
    for symbol in ["A", LONG, "", "absent"] {
        let _ = (reader.latest(symbol), reader.last_n(symbol, 9), reader.groups(symbol));
        let _ = reader.series_in(symbol, &[Value::from("A")]).map(|series| series.latest());
    }
    for selection in [Selection::all(), Selection::of(["A"])] {
        let _ = reader.symbols(&selection);
        for cut in
            [reader.cut_of(&selection, 9), reader.scan_of(&selection, 1)].into_iter().flatten()
        {
            cut.iter().for_each(|(_, tick)| drop(tick.record.values()));
        }
    }
    let start =
        |positions| format!("{:016x}{positions}", reader.incarnation()).parse::<Cursor>().unwrap();
    let followers = || {
        let after = |positions| reader.follower().after(start(positions));
        let all = [reader.follower(), after(""), after(":12:4"), after(":12:4").conflate(true)];
        Vec::from_iter(all.into_iter().flat_map(|follower| follower.start()))
    };
    let drain = |mut follower: Follower| {
        (0..40).for_each(|_| drop(follower.poll()));
        let _ = follower.wait(Duration::ZERO);
    };
    followers().into_iter().for_each(drain);
    let from_before_the_writer = followers();

    // A header may ask for gigabytes, which is its right, but too slow to try thousands of times.
    if reader.spec().series_bytes().max(reader.spec().journal_bytes()) < 1 << 16 {
        if let Ok(mut writer) = Writer::<Row>::builder(&db, NAME).open() {
            let _ = (writer.bookmark(), writer.set_bookmark(b"another place"));
            let row = Row::blank(writer.schema());
            for symbol in ["A", LONG, "new"] {
                let _ = (writer.write(symbol, 0, &row), writer.clear(symbol));
            }
        }
        let _ = ticksnap::alter(reader.place(), &Alteration::default());
    }
    from_before_the_writer.into_iter().for_each(drain);
    true
}
