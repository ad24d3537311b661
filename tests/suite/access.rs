//! Who can reach a snapshot's files, and what the store refuses to follow.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use anyhow::Result;
use nix::sys::stat::Mode;
use ticksnap::{Database, Reader, Writer};
use ticksnap_tests::{NAME, Scratch, X, assert_fails, walk};

use crate::child::Actor;

fn modes(scratch: &Scratch) -> Vec<u32> {
    let mut modes: Vec<u32> = walk(scratch.root())
        .iter()
        .map(|path| fs::metadata(path).unwrap().mode() & 0o7777)
        .collect();
    modes.sort();
    modes.dedup();
    modes
}

#[test]
fn every_file_follows_the_locator_whatever_the_umask() {
    let (scratch, group) = (Scratch::default(), nix::unistd::getegid());
    Actor::start("create", scratch.root(), &[]).finish();
    assert_eq!(modes(&scratch), [0o600, 0o700]);
    Actor::start("create", scratch.root(), &[&group]).finish();
    assert_eq!(modes(&scratch), [0o640, 0o750]);
    Actor::start("create", scratch.root(), &[]).finish();
    assert_eq!(modes(&scratch), [0o600, 0o700, 0o750], "only the databases' own folders stay open");
    assert_fails(
        Writer::<X>::builder(&scratch.db.clone().with_readers("no such group"), NAME).open(),
        &["no such group"],
    );
}

#[test]
#[ignore = "needs root, to run a reader as another user"]
fn another_user_reads_only_as_one_of_the_readers() -> Result<()> {
    const READERS: u32 = 54_321;
    let (scratch, programs) = (Scratch::default(), tempfile::tempdir()?);
    let actor = programs.path().join("actor");
    assert!(
        std::process::Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_actor"))
            .arg(&actor)
            .status()?
            .success()
    );
    for folder in [scratch.root(), programs.path()] {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755))?;
    }
    let run = |role, group| {
        let output = std::process::Command::new(&actor)
            .arg(role)
            .arg(scratch.root())
            .uid(54_320)
            .gid(group)
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    Actor::start("create", scratch.root(), &[]).finish();
    assert!(run("read", READERS).contains("Permission denied"));
    Actor::start("create", scratch.root(), &[&READERS]).finish();
    assert_eq!(run("read", READERS), "1\n");
    assert!(run("read", READERS + 1).contains("Permission denied"));
    assert!(run("create", READERS).contains("belongs to another user"));
    scratch.reboot();
    assert_eq!(run("read", READERS), "1\n");
    Ok(())
}

#[test]
fn a_planted_link_is_not_followed() -> Result<()> {
    for planted in
        ["shared/db", "shared/db/ticks", "shared/db/ticks/live.tks", "shared/db/ticks/lock"]
    {
        let scratch = Scratch::default();
        let (victim, link) = (scratch.root().join("victim"), scratch.root().join(planted));
        fs::create_dir(&victim)?;
        fs::create_dir_all(link.parent().unwrap())?;
        fs::set_permissions(scratch.root().join("shared"), fs::Permissions::from_mode(0o1777))?;
        symlink(
            if planted.matches('/').count() == 3 { victim.join("file") } else { victim.clone() },
            &link,
        )?;
        let db = Database::new("SHARED", scratch.root().join("shared/db")).without_checkpoints();
        assert_fails(Writer::<X>::builder(&db, NAME).open(), &[planted, "symbolic link"]);
        assert_fails(Reader::<X>::open(&db, NAME), &[planted, "symbolic link"]);
        assert!(walk(&victim).is_empty());
    }
    Ok(())
}

#[test]
fn a_link_in_a_private_folder_is_followed() -> Result<()> {
    let scratch = Scratch::default();
    fs::create_dir(scratch.root().join("big disk"))?;
    symlink("big disk", scratch.db.save_snapshot_dir())?;
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    assert_eq!(scratch.contents(), "A=1");
    Ok(())
}

#[test]
fn a_pipe_in_a_files_place_does_not_hang() -> Result<()> {
    let scratch = Scratch::default();
    fs::create_dir_all(scratch.live().parent().unwrap())?;
    nix::unistd::mkfifo(&scratch.live(), Mode::S_IRWXU)?;
    assert_fails(Reader::<X>::open(&scratch.db, NAME), &["not a ticksnap snapshot"]);
    Ok(())
}

#[test]
fn two_locators_cannot_give_one_live_file_two_writers() -> Result<()> {
    let scratch = Scratch::default();
    let _writer = scratch.writer().open()?;
    let other = scratch.db.clone().with_checkpoint_dir(scratch.root().join("elsewhere"));
    assert_fails(Writer::<X>::builder(&other, NAME).open(), &["already has a writer"]);
    Ok(())
}

#[test]
fn deleting_the_lock_does_not_let_a_second_writer_in() -> Result<()> {
    let scratch = Scratch::default();
    let db = Database::new("ONE", scratch.root()).with_checkpoint_dir(scratch.root());
    let builder = ticksnap_tests::small_writer(&db);
    let mut first = builder.open()?;
    first.reset()?;
    first.write("A", 0, &X { x: 1 })?;
    fs::remove_file(scratch.root().join(NAME).join("lock"))?;
    assert_fails(builder.open(), &["already has a writer"]);
    assert_fails(first.close(), &["lock was deleted from outside"]);
    builder.open()?.write("B", 0, &X { x: 2 })?;
    assert_eq!(Reader::<X>::open(&db, NAME)?.cut()?.len(), 2);
    Ok(())
}

#[test]
#[ignore = "needs root, to give a folder to another user"]
fn a_live_file_that_another_user_planted_is_not_read() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    fs::set_permissions(scratch.root(), fs::Permissions::from_mode(0o1777))?;
    for folder in [scratch.db.save_snapshot_dir(), scratch.live().parent().unwrap()] {
        std::os::unix::fs::chown(folder, Some(54_320), None)?;
    }
    assert_fails(Reader::<X>::open(&scratch.db, NAME), &["user 54320 made it"]);
    assert_fails(scratch.writer().open(), &["another user made it"]);
    Ok(())
}
