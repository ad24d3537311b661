//! Replacing, freezing and altering snapshots, and what their readers learn.

use std::time::Duration;

use anyhow::Result;
use ticksnap::{
    Alteration, Error, Feed, Field, Place, Reader, Row, Schema, Storage, Value, Writer,
};
use ticksnap_tests::{NAME, Scratch, X, assert_fails};

use crate::child::wait_until;

#[test]
fn every_read_fails_after_a_replacement_until_it_reopens() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    let mut reader = scratch.reader();
    let series = reader.series("A")?;
    scratch.writer().remove_snapshot_upon_start(true).open()?.write("A", 0, &X { x: 2 })?;
    let results = [
        series.latest().map(drop),
        series.last_n(1).map(drop),
        reader.latest("A").map(drop),
        reader.latest("unknown").map(drop),
        reader.groups("A").map(drop),
        reader.cut().map(drop),
        reader.scan().map(drop),
    ];
    assert!(results.iter().all(|result| matches!(result, Err(Error::Superseded))), "{results:?}");
    reader.reopen()?;
    assert_eq!(reader.latest("A")?.unwrap().record.x, 2);
    Ok(())
}

#[test]
fn a_staged_replacement_is_unseen_until_published() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().stage()?.write("A", 0, &X { x: 0 })?;
    assert!(scratch.files().is_empty());
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    let (before, replace) = (scratch.files(), scratch.writer().remove_snapshot_upon_start(true));
    replace.stage()?.write("B", 0, &X { x: 2 })?;
    assert!(scratch.files() == before);

    let mut writer = replace.stage()?;
    writer.write("C", 0, &X { x: 3 })?;
    assert_eq!(scratch.contents(), "A=1");
    writer.publish()?;
    assert_eq!(scratch.contents(), "C=3");
    Ok(())
}

#[test]
fn a_reader_and_its_handles_may_come_before_the_writer() -> Result<()> {
    let scratch = Scratch::default();
    assert_fails(
        Reader::<X>::open_wait(&scratch.db, NAME, Duration::from_millis(30)),
        &["no snapshot"],
    );
    let db = scratch.db.clone();
    let early = std::thread::spawn(move || Reader::<X>::open_wait(&db, NAME, Duration::MAX));
    let mut writer = scratch.writer().open()?;
    let series = early.join().unwrap()?.series("A")?;
    assert_eq!(series.latest()?, None);
    writer.write("A", 0, &X { x: 1 })?;
    assert_eq!(series.latest()?.unwrap().record.x, 1);
    Ok(())
}

#[test]
fn status_tells_a_quiet_feed_from_a_closed_one() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().open()?;
    let reader = scratch.reader();
    let started = reader.status();
    assert!(
        reader.writer_alive()?
            && !started.closed
            && !started.restored
            && started.last_write.is_none()
    );
    writer.set_status(Feed::Gap)?;
    writer.write("A", 0, &X { x: 1 })?;
    wait_until(|| reader.status().last_write.is_some());
    assert!(reader.status().feed == Feed::Gap && reader.status().heartbeat > started.heartbeat);
    writer.close()?;
    assert!(reader.status().closed && !reader.writer_alive()? && reader.latest("A")?.is_some());
    Ok(())
}

#[test]
fn case_24_a_frozen_copy_never_changes() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().num_ticks(2).open()?;
    (1..=3).try_for_each(|x| writer.write("A", x, &X { x }).map(drop))?;
    let target = Place::new(&scratch.db, "close", Storage::MemoryMappedFile)?;
    assert_eq!(ticksnap::freeze(&scratch.place(), &target)?, 2);
    writer.write("A", 4, &X { x: 4 })?;

    let frozen = Reader::<X>::open(&scratch.db, "close")?;
    assert_eq!(frozen.last_n("A", 9)?.iter().map(|tick| tick.record.x).collect::<Vec<_>>(), [2, 3]);
    assert!(frozen.status().frozen && !frozen.status().restored);
    assert_fails(Writer::<X>::builder(&scratch.db, "close").open(), &["frozen"]);
    assert_fails(ticksnap::freeze(&scratch.place(), &target), &["already exists"]);
    ticksnap::remove(&target)?;
    assert!(frozen.status().superseded);
    Ok(())
}

#[test]
fn alter_converts_fields_exactly_or_not_at_all() -> Result<()> {
    let scratch = Scratch::default();
    let schema = Schema::parse([("size", "i64"), ("venue", "i8"), ("junk", "bool")])?;
    let mut writer =
        Writer::builder(&scratch.db, NAME).schema(schema.clone()).group_by(["venue"]).open()?;
    for (symbol, time, size) in [("old", 1, 5), ("new", 9, 300)] {
        writer.write(symbol, time, &Row::new(&schema, [size.into(), 7.into(), true.into()])?)?;
    }
    let alter = |alteration| ticksnap::alter(&scratch.place(), &alteration);
    assert_fails(alter(Alteration::default()), &["already has a writer"]);
    writer.close()?;

    let before = scratch.files();
    let with_field = |name, ty| Alteration {
        fields: vec![Field::parse(name, ty).unwrap()],
        ..Alteration::default()
    };
    assert_fails(alter(with_field("size", "u8")), &["\"size\"", "300 does not fit u8"]);
    assert_fails(alter(with_field("bid", "f64")), &["\"bid\"", "nullable"]);
    assert_fails(
        alter(Alteration { drop_fields: vec!["venue".into()], ..Alteration::default() }),
        &["group_by"],
    );
    assert!(scratch.files() == before);

    let altered = alter(Alteration {
        fields: vec![
            Field::parse("size", "f64")?,
            Field::parse("venue", "string[4]")?,
            Field::parse("bid", "f64?")?,
        ],
        drop_fields: vec!["junk".into()],
        rename: vec![("venue".into(), "exchange".into())],
        drop_before: Some(5),
        ..Alteration::default()
    })?;
    assert_eq!((altered.series, altered.dropped_series), (1, 1));
    let reader = Reader::<Row>::open(&scratch.db, NAME)?;
    assert_eq!(reader.schema().to_string(), "size: f64, exchange: string[4], bid: f64?");
    let tick = reader.series_in("new", &["7".into()])?.latest()?.unwrap();
    assert_eq!(
        (tick.time, tick.record.values()?),
        (9, vec![300.0.into(), "7".into(), Value::Null])
    );
    Ok(())
}

#[test]
fn a_failed_alteration_leaves_a_staged_snapshot_as_it_was() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().stage()?;
    writer.write("A", 0, &X { x: 300 })?;
    let fields = vec![ticksnap::Field::parse("x", "i8")?];
    assert_fails(writer.alter(&ticksnap::Alteration { fields, ..Default::default() }), &["300"]);
    writer.publish()?;
    assert_eq!(scratch.contents(), "A=300");
    Ok(())
}
