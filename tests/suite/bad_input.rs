//! Mistakes get an error that names the cause, and change nothing.

use std::time::Duration;

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use ticksnap::{DedupTies, Field, Reader, Record, Row, Schema, Writer};
use ticksnap_tests::{NAME, Scratch, X, assert_fails};

#[test]
fn a_name_cannot_leave_its_database() {
    let scratch = Scratch::default();
    for name in ["", ".", "..", "../x", "/tmp/x", "a\\b", "a\0b"] {
        assert_fails(Writer::<X>::builder(&scratch.db, name).open(), &["snapshot_name"]);
        assert_fails(Reader::<X>::open(&scratch.db, name), &["snapshot_name"]);
    }
    assert!(ticksnap_tests::walk(scratch.root()).is_empty());
}

#[test]
fn limits_are_stated_and_leave_nothing_behind() -> Result<()> {
    let scratch = Scratch::default();
    assert_fails(scratch.writer().num_ticks(0).open(), &["num_ticks", "at least 1"]);
    assert_fails(scratch.writer().num_ticks(u64::MAX).open(), &["num_ticks", "limit is 10000000"]);
    assert_fails(
        scratch.writer().reread_prevention_level(0).open(),
        &["reread_prevention_level", "at least 1"],
    );
    assert_fails(
        scratch.writer().reread_prevention_level(1001).open(),
        &["reread_prevention_level", "limit is 1000"],
    );
    assert_fails(
        scratch.writer().num_ticks(10_000_000).reread_prevention_level(99).open(),
        &["num_ticks * ("],
    );
    assert_fails(scratch.writer().journal_ticks(1 << 40).open(), &["journal_ticks", "limit"]);
    assert_fails(
        scratch.writer().checkpoint_interval(Duration::ZERO).open(),
        &["checkpoint_interval"],
    );
    assert_fails(
        Writer::<X>::builder(&scratch.db, &"n".repeat(256)).open(),
        &["snapshot name", "limit is 255"],
    );
    assert_fails(Writer::<Row>::builder(&scratch.db, NAME).open(), &["schema"]);
    assert_fails(Schema::parse([("a", "bytes[4000000000]")]), &["size of the record"]);
    assert_fails(
        Schema::new((0..5000).map(|index| Field::of::<u8>(&index.to_string(), 0))),
        &["number of fields"],
    );
    assert!(scratch.files().is_empty());

    let mut writer = scratch.writer().open()?;
    assert_fails(writer.write(&"s".repeat(1024), 0, &X { x: 1 }), &["symbol", "limit is 1023"]);
    assert_eq!(scratch.contents(), "");
    Ok(())
}

#[test]
fn a_schema_needs_distinct_names_and_known_types() {
    assert_fails(Schema::parse([("a", "i8"), ("a", "i8")]), &["\"a\" appears twice"]);
    assert_fails(Schema::parse([("TICK_TIME", "i8")]), &["TICK_TIME"]);
    for ty in ["double", "string", "string[0]", "decimal[39]", "bool[2]", "f64[-1]"] {
        assert_fails(Schema::parse([("a", ty)]), &["invalid type", ty]);
    }
}

#[test]
fn reordered_fields_of_the_same_size_do_not_match() -> Result<()> {
    #[derive(Clone, Copy, Pod, Zeroable, ticksnap::Tick)]
    #[repr(C)]
    struct Swapped {
        ask: f64,
        bid: f64,
    }
    let scratch = Scratch::default();
    let mut writer = Writer::<Row>::builder(&scratch.db, NAME)
        .schema(Schema::parse([("bid", "f64"), ("ask", "f64")])?)
        .open()?;
    let difference = ["\"bid\": the snapshot has f64 at byte 0, the record has f64 at byte 8"];
    assert_fails(Reader::<Swapped>::open(&scratch.db, NAME), &difference);
    assert_fails(
        writer.write("A", 0, &Row::blank(&Schema::parse([("ask", "f64"), ("bid", "f64")])?)),
        &difference,
    );
    writer.close()?;
    assert_fails(Writer::<Swapped>::builder(&scratch.db, NAME).open(), &difference);
    Ok(())
}

#[test]
fn an_option_that_contradicts_the_file_shows_both_sides() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().num_ticks(3).open()?.write("A", 0, &X { x: 1 })?;
    let before = scratch.files();
    assert_fails(scratch.writer().num_ticks(4).open(), &["num_ticks is 4", "has 3"]);
    assert_fails(scratch.writer().group_by(["x"]).open(), &["group_by is [\"x\"]", "has []"]);
    assert_fails(scratch.writer().dedup_ties(DedupTies::First).open(), &["first", "last"]);
    assert_fails(
        scratch.writer().remove_snapshot_upon_start(true).num_ticks(0).open(),
        &["num_ticks"],
    );
    assert!(scratch.files() == before);
    Ok(())
}

#[test]
fn a_missing_snapshot_names_its_near_match() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?;
    assert_fails(
        Reader::<X>::open(&scratch.db, "tiks"),
        &["no snapshot \"tiks\" in database TEST", "did you mean \"ticks\""],
    );
    Ok(())
}

#[test]
fn a_file_that_is_not_a_snapshot_is_left_alone() -> Result<()> {
    let scratch = Scratch::default();
    std::fs::create_dir_all(scratch.live().parent().unwrap())?;
    std::fs::write(scratch.live(), "my notes")?;
    assert_fails(scratch.writer().open(), &["live.tks is not a ticksnap snapshot"]);
    assert_fails(Reader::<X>::open(&scratch.db, NAME), &["live.tks is not a ticksnap snapshot"]);
    assert_eq!(std::fs::read_to_string(scratch.live())?, "my notes");
    Ok(())
}

#[test]
fn a_handle_works_only_where_it_was_made() -> Result<()> {
    let (one, two) = (Scratch::default(), Scratch::default());
    let (mut first, mut second) = (one.writer().open()?, two.writer().group_by(["x"]).open()?);
    let (handle, group) = (first.series("A")?, second.series_in("A", &[1.into()])?);
    assert_fails(second.write_to(handle, 0, &X { x: 1 }), &["handle belongs to another snapshot"]);
    assert_fails(second.write_to(group, 0, &X { x: 2 }), &["the group of the series"]);
    assert_fails(second.series("A"), &["series_in"]);
    assert_fails(first.update(handle, 0, |_| ()), &["\"A\" has no tick to update"]);
    first.reset()?;
    first.series("B")?;
    assert_fails(first.write_to(handle, 0, &X { x: 1 }), &["before a reset"]);
    assert_eq!([one.contents(), two.contents()], ["", ""]);
    Ok(())
}
