//! After a reboot, the checkpoint is the snapshot, whatever is left of the live file.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use ticksnap::{Error, Feed, Reader, Row, Schema, Writer};
use ticksnap_tests::{NAME, Scratch, X, assert_fails, repeats};

use crate::child::wait_until;

const NEVER: Duration = Duration::from_secs(3600);

#[test]
fn any_mix_of_old_and_new_pages_gives_the_last_checkpoint() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().num_ticks(3).checkpoint_interval(NEVER).open()?;
    let mut versions = vec![Vec::new()];
    let mut write = |writer: &mut Writer<X>, range: std::ops::Range<i64>| {
        range.for_each(|x| _ = writer.write(&(x % (x / 4 + 1)).to_string(), x, &X { x }).unwrap());
        versions.push(fs::read(scratch.live()).unwrap());
    };
    write(&mut writer, 0..500);
    writer.sync()?;
    let synced = scratch.contents();
    write(&mut writer, 500..900);
    write(&mut writer, 900..1500);

    let (files, mut random) = (scratch.files(), fastrand::Rng::with_seed(1));
    for round in 0..repeats("TICKSNAP_POWER_CUTS", 40) {
        let after = Scratch::with_files(&files);
        let page = |start| {
            random
                .choice(&versions)
                .unwrap()
                .get(start..start + 4096)
                .unwrap_or(&[0; 4096])
                .to_vec()
        };
        let len = if round % 4 == 0 { round as usize % 3 * 4096 } else { versions[3].len() };
        let mixed: Vec<u8> = (0..len).step_by(4096).flat_map(page).collect();
        fs::write(after.live(), &mixed)?;
        match mixed.first() {
            _ if round % 10 == 9 => fs::remove_dir_all(after.db.save_snapshot_dir())?,
            Some(b'T') => after.reboot(),
            _ => {}
        }
        assert_eq!(after.contents(), synced);
        let _writer = after.writer().open()?;
        assert_eq!(after.contents(), synced);
    }
    Ok(())
}

#[test]
fn a_reader_of_a_checkpoint_knows_it_and_moves_on_when_a_writer_returns() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    scratch.reboot();
    let before = scratch.files();
    let mut reader = scratch.reader();
    assert!(reader.status().restored && reader.latest("A")?.is_some() && !reader.writer_alive()?);
    assert!(scratch.files() == before, "a reader wrote");

    let mut writer = scratch.writer().open()?;
    writer.write("A", 0, &X { x: 2 })?;
    assert!(matches!(reader.latest("A"), Err(Error::Superseded)));
    reader.reopen()?;
    assert_eq!(reader.latest("A")?.map(|tick| (tick.number, tick.record.x)), Some((2, 2)));
    assert!(reader.status().restored);
    writer.set_status(Feed::Live)?;
    assert!(!reader.status().restored);
    Ok(())
}

#[test]
fn a_checkpoint_alone_is_a_backup() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    let mut files = scratch.files();
    files.retain(|(path, _)| path.ends_with("checkpoint.tks"));
    let backup = Scratch::with_files(&files);
    let reader = backup.reader();
    assert!(reader.latest("A")?.is_some());
    let _writer = backup.writer().open()?;
    assert!(reader.status().superseded);
    assert_eq!(backup.contents(), "A=1");
    Ok(())
}

#[test]
fn a_reader_of_a_backup_notices_a_writer_that_has_come_and_gone() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    let mut files = scratch.files();
    files.retain(|(path, _)| path.ends_with("checkpoint.tks"));
    let backup = Scratch::with_files(&files);
    let reader = backup.reader();
    backup.writer().open()?.write("A", 0, &X { x: 2 })?;
    assert!(reader.status().superseded);
    backup.reboot();
    assert!(reader.status().superseded);
    Ok(())
}

#[test]
fn an_alteration_does_not_vouch_for_restored_ticks() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    scratch.reboot();
    let mut writer = scratch.writer().open()?;
    writer.alter(&ticksnap::Alteration::default())?;
    assert!(scratch.reader().status().restored);
    Ok(())
}

#[test]
fn a_removed_or_reset_snapshot_does_not_come_back() -> Result<()> {
    for (remove, expected) in [(false, ""), (true, "absent")] {
        let scratch = Scratch::default();
        let mut writer = scratch.writer().checkpoint_interval(NEVER).open()?;
        writer.write("A", 0, &X { x: 1 })?;
        writer.sync()?;
        let old_live = fs::read(scratch.live())?;
        if remove {
            writer.close()?;
            ticksnap::remove(&scratch.place())?;
        } else {
            writer.reset()?;
        }
        // Nothing syncs the live file's folder, so the old file may be there again.
        let after = Scratch::with_files(
            &[scratch.files(), vec![("live/ticks/live.tks".into(), old_live)]].concat(),
        );
        after.reboot();
        assert_eq!(after.contents(), expected);
        let _writer = after.writer().open()?;
        assert_eq!(after.contents(), "");
    }
    Ok(())
}

#[test]
fn checkpoints_are_made_in_the_background_and_only_after_a_change() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().checkpoint_interval(Duration::from_millis(5)).open()?;
    writer.write("A", 0, &X { x: 1 })?;
    wait_until(|| writer.checkpoints().unwrap().count > 0);
    writer.sync()?;
    let count = writer.checkpoints()?.count;
    std::thread::sleep(Duration::from_millis(30));
    assert_eq!(writer.checkpoints()?.count, count);
    let after = Scratch::with_files(&scratch.files());
    after.reboot();
    assert_eq!(after.contents(), "A=1");
    Ok(())
}

#[test]
fn checkpoints_finish_beside_a_writer_that_never_rests() -> Result<()> {
    let scratch = Scratch::default();
    let schema = Schema::parse([("book", "u8[4096]")])?;
    let builder = Writer::<Row>::builder(&scratch.db, NAME).schema(schema.clone()).num_ticks(200);
    let mut writer = builder.checkpoint_interval(Duration::from_millis(1)).open()?;
    let (series, row) = (writer.series("A")?, ticksnap::Record::blank(&schema));
    while writer.checkpoints()?.count < 10 {
        writer.write_to(series, 0, &row)?;
        writer.heartbeat()?;
    }
    Ok(ticksnap::verify(writer.place()).map(drop)?)
}

#[test]
fn a_failing_checkpoint_is_reported_until_one_succeeds() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().checkpoint_interval(Duration::from_millis(5)).open()?;
    let (reader, obstacle) = (scratch.reader(), scratch.checkpoint().with_extension("next"));
    // With no checkpoint to append to, the writer needs a new base.
    let obstruct =
        || fs::create_dir(&obstacle).and_then(|()| fs::remove_file(scratch.checkpoint()));
    obstruct()?;
    writer.write("A", 0, &X { x: 1 })?;
    wait_until(|| reader.status().checkpoint_error().is_some());
    assert_fails(writer.heartbeat(), &["checkpoint failed", "directory"]);
    assert_fails(writer.sync(), &["checkpoint.next"]);
    writer.write("A", 0, &X { x: 2 })?;
    fs::remove_dir(&obstacle)?;
    wait_until(|| writer.heartbeat().is_ok());

    writer.sync()?;
    obstruct()?;
    writer.write("A", 0, &X { x: 3 })?;
    assert_fails(writer.close(), &["checkpoint.next"]);
    assert_eq!(scratch.contents(), "A=3");
    Ok(())
}

#[test]
fn a_live_file_deleted_from_outside_is_noticed_and_nothing_is_lost() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().checkpoint_interval(NEVER).open()?;
    let reader = scratch.reader();
    writer.write("A", 0, &X { x: 1 })?;
    fs::remove_dir_all(scratch.db.save_snapshot_dir())?;
    wait_until(|| reader.status().superseded);
    assert_fails(writer.write("A", 0, &X { x: 2 }), &["live.tks was deleted from outside"]);
    assert_eq!(scratch.contents(), "A=1");
    writer.close()?;
    scratch.writer().open()?.write("B", 0, &X { x: 2 })?;
    assert_eq!(scratch.contents(), "A=1 B=2");
    Ok(())
}

#[test]
fn tmpfs_needs_a_word_on_checkpoints() -> Result<()> {
    let folder = tempfile::tempdir_in("/dev/shm")?;
    let db = ticksnap::Database::new("FAST", folder.path());
    assert_fails(
        Writer::<X>::builder(&db, NAME).journal_ticks(2).open(),
        &["tmpfs", "CHECKPOINT_DIR: none"],
    );
    let db = db.with_checkpoint_dir(folder.path().join("checkpoints"));
    assert_fails(Writer::<X>::builder(&db, NAME).open(), &["checkpoints: it is on tmpfs"]);
    let db = db.without_checkpoints();
    Writer::builder(&db, NAME).journal_ticks(2).open()?.write("A", 0, &X { x: 1 })?;
    assert!(Reader::<X>::open(&db, NAME)?.latest("A")?.is_some());
    assert!(!folder.path().join(NAME).join("checkpoint.tks").exists());
    Ok(())
}

#[test]
fn what_a_killed_writer_left_is_checkpointed_at_once() -> Result<()> {
    let scratch = Scratch::default();
    let mut killed = scratch.writer().checkpoint_interval(NEVER).open()?;
    killed.write("A", 0, &X { x: 1 })?;
    let after = Scratch::with_files(&scratch.files());
    let next = after.writer().open()?;
    wait_until(|| next.checkpoints().unwrap().count > 0);
    Ok(())
}
