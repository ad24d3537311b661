//! What users of OneTick and DolphinDB expect of saving, reading, listing and finding.

use anyhow::Result;
use ticksnap::{
    Date, Locator, Place, Reader, Row, Schema, Selection, Storage, Writer, WriterBuilder,
};
use ticksnap_tests::{NAME, Scratch, X, assert_fails};

/// 2003-12-01T00:00:00Z.
pub const START: i64 = 1_070_236_800_000_000_000;
pub const MILLISECOND: i64 = 1_000_000;

/// Writes one tick a millisecond, with the symbols in turn.
pub fn save(
    builder: WriterBuilder,
    symbols: &[&str],
    columns: &[(&str, &[i64])],
) -> Result<Writer> {
    let schema = Schema::parse(columns.iter().map(|&(name, _)| (name, "i64")))?;
    let mut writer = builder.schema(schema.clone()).open()?;
    for (index, symbol) in symbols.iter().cycle().take(columns[0].1.len()).enumerate() {
        let row = Row::new(&schema, columns.iter().map(|(_, values)| values[index].into()))?;
        writer.write(symbol, START + index as i64 * MILLISECOND, &row)?;
    }
    Ok(writer)
}

fn read(writer: &Writer, field: &str) -> Result<Vec<i64>> {
    let cut = Reader::<Row>::at(writer.place())?.unwrap().cut()?;
    let value = |(_, tick): (_, ticksnap::Stamped)| match field {
        "TT" => Ok((tick.time - START) / MILLISECOND),
        _ => Ok(tick.record.get(field)?.as_int().unwrap() as i64),
    };
    cut.iter().map(value).collect()
}

pub fn builder(scratch: &Scratch) -> WriterBuilder {
    Writer::builder(&scratch.db, NAME)
}

const ONE_TO_SIX: &[i64] = &[1, 2, 3, 4, 5, 6];

#[test]
fn case_01_the_last_tick_is_kept_by_default() -> Result<()> {
    let scratch = Scratch::default();
    assert_eq!(read(&save(builder(&scratch), &[""], &[("X", &[1, 2, 3, 4, 5])])?, "X")?, [5]);
    Ok(())
}

#[test]
fn case_02_each_group_keeps_its_last_ticks() -> Result<()> {
    let scratch = Scratch::default();
    let writer = save(
        builder(&scratch).group_by(["X"]).num_ticks(2),
        &[""],
        &[("X", &[0, 0, 0, 1, 1, 1]), ("Y", ONE_TO_SIX)],
    )?;
    assert_eq!(
        [read(&writer, "X")?, read(&writer, "Y")?, read(&writer, "TT")?],
        [[0, 0, 1, 1], [2, 3, 5, 6], [1, 2, 4, 5]]
    );
    Ok(())
}

#[test]
fn case_03_groups_come_in_order_of_first_appearance() -> Result<()> {
    let scratch = Scratch::default();
    let writer = save(
        builder(&scratch).group_by(["Y"]).num_ticks(2),
        &[""],
        &[("X", ONE_TO_SIX), ("Y", &[1, 1, 0, 0, 1, 0])],
    )?;
    assert_eq!(read(&writer, "X")?, [2, 5, 4, 6]);
    Ok(())
}

#[test]
fn case_04_a_group_may_have_two_fields() -> Result<()> {
    let scratch = Scratch::default();
    let columns = [("A", ONE_TO_SIX), ("B", &[1, 1, 0, 0, 0, 1]), ("C", &[1, 2, 1, 2, 1, 2])];
    assert_eq!(
        read(&save(builder(&scratch).group_by(["B", "C"]), &[""], &columns)?, "A")?,
        [1, 6, 5, 4]
    );
    Ok(())
}

#[test]
fn case_05_each_symbol_has_its_own_groups() -> Result<()> {
    let scratch = Scratch::default();
    let writer = save(
        builder(&scratch).group_by(["Y"]),
        &["A", "B"],
        &[("X", ONE_TO_SIX), ("Y", &[1, 1, 0, 0, 1, 0])],
    )?;
    assert_eq!(read(&writer, "X")?, [5, 3, 2, 6]);
    let reader = Reader::<Row>::open(&scratch.db, NAME)?;
    assert_eq!(reader.cut()?.iter().map(|(symbol, _)| symbol).collect::<String>(), "AABB");
    assert_eq!(reader.schema().to_string(), "X: i64, Y: i64");
    assert_eq!(reader.groups("B")?, [[1.into()], [0.into()]]);
    assert_eq!(reader.series_in("B", &[0.into()])?.latest()?.unwrap().record.get("X")?, 6.into());
    assert_fails(reader.latest("A"), &["grouped by [Y]", "series_in"]);
    Ok(())
}

#[test]
fn case_06_memory_starts_empty_unless_told_otherwise() -> Result<()> {
    let scratch = Scratch::default();
    let memory = || {
        Writer::builder(&scratch.db, "case 6")
            .snapshot_storage(Storage::Memory)
            .num_ticks(10)
            .keep_snapshot_after_query(true)
    };
    let save_and_read = |builder| read(&save(builder, &[""], &[("X", &[1, 2, 3])])?, "X");
    assert_eq!(save_and_read(memory())?, [1, 2, 3]);
    assert_eq!(save_and_read(memory().remove_snapshot_upon_start(true))?, [1, 2, 3]);
    assert_eq!(save_and_read(memory())?, [1, 2, 3]);
    assert_eq!(save_and_read(memory().remove_snapshot_upon_start(false))?, [1, 2, 3, 1, 2, 3]);
    assert!(scratch.files().is_empty());
    Ok(())
}

#[test]
fn case_07_a_file_is_appended_to() -> Result<()> {
    let scratch = Scratch::default();
    save(builder(&scratch).num_ticks(10), &[""], &[("X", &[1, 2, 3])])?.close()?;
    assert_eq!(
        read(&save(builder(&scratch), &[""], &[("X", &[1, 2, 3])])?, "X")?,
        [1, 2, 3, 1, 2, 3]
    );
    Ok(())
}

#[test]
fn case_08_memory_that_is_not_kept_goes_with_its_writer() -> Result<()> {
    let scratch = Scratch::default();
    let memory = || {
        Writer::builder(&scratch.db, "case 8")
            .snapshot_storage(Storage::Memory)
            .remove_snapshot_upon_start(false)
    };
    let reader = Reader::<Row>::builder(&scratch.db, "case 8").snapshot_storage(Storage::Memory);
    let writer = save(memory(), &[""], &[("X", &[1])])?;
    let attached = reader.open()?;
    assert_fails(memory().open(), &["already has a writer"]);
    writer.close()?;
    assert!(reader.open_if_present()?.is_none() && attached.status().superseded);
    assert_eq!(read(&save(memory(), &[""], &[("other", &[2])])?, "other")?, [2]);
    Ok(())
}

fn locator(scratch: &Scratch, names: &[&str]) -> Result<Locator> {
    let entries = names
        .iter()
        .map(|name| format!("  {name}: {{SAVE_SNAPSHOT_DIR: {name}, CHECKPOINT_DIR: none}}\n"));
    let path = scratch.root().join("locator.yaml");
    std::fs::write(&path, "databases:\n".to_owned() + &entries.collect::<String>())?;
    Ok(Locator::load(path)?)
}

#[test]
fn case_09_snapshots_are_listed_by_storage() -> Result<()> {
    let scratch = Scratch::default();
    let locator = locator(&scratch, &["DEMO_L1", "SNAPSHOT_DEMO"])?;
    let open = |database, name, storage| {
        anyhow::Ok(
            Writer::<X>::builder(&locator.database(database)?, name)
                .snapshot_storage(storage)
                .open()?,
        )
    };
    let _writers = [
        open("DEMO_L1", "9a", Storage::Memory)?,
        open("DEMO_L1", "9b", Storage::Memory)?,
        open("SNAPSHOT_DEMO", "9c", Storage::MemoryMappedFile)?,
    ];
    let list = |storage| -> Vec<_> {
        locator
            .list(storage)
            .unwrap()
            .iter()
            .map(|row| format!("{} {} {}", row.snapshot_name, row.storage_type, row.db_name))
            .collect()
    };
    let all = ["9a MEMORY DEMO_L1", "9b MEMORY DEMO_L1", "9c MEMORY_MAPPED_FILE SNAPSHOT_DEMO"];
    assert_eq!(list(None), all);
    assert_eq!(list(Some(Storage::Memory)), all[..2]);
    assert_eq!(list(Some(Storage::MemoryMappedFile)), all[2..]);
    Ok(())
}

#[test]
fn case_10_each_database_has_its_own_names() -> Result<()> {
    let scratch = Scratch::default();
    let locator = locator(&scratch, &["ONE", "TWO"])?;
    let one = save(Writer::builder(&locator.database("ONE")?, NAME), &[""], &[("X", &[1])])?;
    let two = save(Writer::builder(&locator.database("TWO")?, NAME), &[""], &[("X", &[2])])?;
    assert_eq!([read(&one, "X")?, read(&two, "X")?], [[1], [2]]);
    Ok(())
}

#[test]
fn case_11_symbols_are_found_by_pattern() -> Result<()> {
    let scratch = Scratch::default();
    save(builder(&scratch), &["AAPL", "AAAA", "MSFT"], &[("X", &[1, 2, 3])])?;
    let reader = Reader::<Row>::open(&scratch.db, NAME)?;
    assert_eq!(reader.find_symbols(&Selection::all())?, ["TEST::AAPL", "TEST::AAAA", "TEST::MSFT"]);
    assert_eq!(
        reader.find_symbols(&Selection::all().matching("A%"))?,
        ["TEST::AAPL", "TEST::AAAA"]
    );
    assert_eq!(reader.find_symbols(&Selection::all().discarding("A%"))?, ["TEST::MSFT"]);
    Ok(())
}

#[test]
fn case_12_errors_name_what_is_wrong() {
    let scratch = Scratch::default();
    assert_fails("tape".parse::<Storage>(), &["snapshot_storage", "tape"]);
    assert_fails(scratch.writer().group_by(["venue"]).open(), &["group_by", "venue"]);
    assert_fails(Writer::<X>::builder(&scratch.db, "a/b").open(), &["snapshot_name", "a/b"]);
    assert!(scratch.files().is_empty());
}

#[test]
fn case_29_the_row_written_last_wins() -> Result<()> {
    let scratch = Scratch::default();
    assert_eq!(
        read(&save(builder(&scratch), &["A", "B"], &[("X", &[9, 8, 1, 2, 0])])?, "X")?,
        [0, 2]
    );
    Ok(())
}

#[test]
fn case_30_dedup_keeps_the_latest_date_in_any_order() -> Result<()> {
    const SEPTEMBER_1_2018: i32 = 17_775;
    let schema = Schema::parse([("date", "date")])?;
    let mut rows: Vec<i32> = (0..1000).collect();
    for seed in 0..4 {
        let scratch = Scratch::default();
        let mut writer = builder(&scratch).schema(schema.clone()).dedup_field(["date"]).open()?;
        let symbols = ["AAPL", "MSFT", "MS", "C"];
        for row in &rows {
            writer.write(
                symbols[*row as usize % 4],
                0,
                &Row::new(&schema, [Date(SEPTEMBER_1_2018 + row % 30).into()])?,
            )?;
        }
        let reader = Reader::<Row>::open(&scratch.db, NAME)?;
        for (symbol, day) in symbols.into_iter().zip([29, 30, 29, 30]) {
            assert_eq!(
                reader.latest(symbol)?.unwrap().record.get("date")?,
                Date(SEPTEMBER_1_2018 + day - 1).into()
            );
        }
        assert!(writer.dropped() > 0);
        fastrand::Rng::with_seed(seed).shuffle(&mut rows);
    }
    Ok(())
}

#[test]
fn case_31_removing_frees_the_space() -> Result<()> {
    let scratch = Scratch::default();
    save(builder(&scratch), &["A"], &[("X", &[1])])?.close()?;
    let place = Place::new(&scratch.db, NAME, Storage::MemoryMappedFile)?;
    ticksnap::remove(&place)?;
    assert!(scratch.db.list(Some(Storage::MemoryMappedFile))?.is_empty());
    assert_eq!(
        ticksnap_tests::walk(scratch.root()),
        [scratch.db.durable_dir(), scratch.db.save_snapshot_dir()]
    );
    assert_fails(ticksnap::remove(&place), &["there is no snapshot"]);
    Ok(())
}
