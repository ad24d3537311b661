//! Other systems: a full disk is an error, keeps the data, and passes; a container loses nothing.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use nix::sched::{CloneFlags, unshare};
use ticksnap::{Database, Reader, Writer};
use ticksnap_tests::{NAME, Scratch, X, assert_fails};

use crate::child::Actor;

fn run(program: &str, arguments: &[&str]) {
    let output = Command::new(program).args(arguments).output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A small file system that only this thread and its children see.
struct Mount {
    point: PathBuf,
    _folder: tempfile::TempDir,
}

impl Mount {
    fn new(kind: &str) -> Result<Self> {
        unshare(CloneFlags::CLONE_NEWNS)?;
        run("mount", &["--make-rprivate", "/"]);
        let folder = tempfile::tempdir()?;
        let [point, image] =
            ["mount", "image"].map(|name| folder.path().join(name).display().to_string());
        fs::create_dir(&point)?;
        if kind == "tmpfs" {
            run("mount", &["-t", "tmpfs", "-o", "size=16m", "tmpfs", &point]);
        } else if kind == "ramfs" {
            run("mount", &["-t", "ramfs", "ramfs", &point]);
        } else {
            fs::File::create(&image)?.set_len(if ["xfs", "btrfs"].contains(&kind) {
                300 << 20
            } else {
                32 << 20
            })?;
            run(&format!("mkfs.{kind}"), &["-q", &image]);
            run("mount", &["-o", "loop", &image, &point]);
        }
        Ok(Self { point: point.into(), _folder: folder })
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg(&self.point).status();
    }
}

fn fill(ballast: &Path) {
    let mut file = fs::File::create(ballast).unwrap();
    for size in [1 << 20, 4096, 512] {
        while file.write_all(&vec![1; size]).and_then(|()| file.sync_all()).is_ok() {}
    }
}

fn make_room(ballast: &Path) {
    // Truncating frees the blocks at once, where XFS would free a deleted file's in the background.
    fs::File::create(ballast).and_then(|file| file.sync_all()).unwrap();
}

fn survives_being_full(kind: &str) -> Result<()> {
    const FULL: &[&str] = &["No space left on device"];
    let mount = Mount::new(kind)?;
    let (folder, ballast) = (mount.point.join("db"), mount.point.join("ballast"));
    let (elsewhere, is_on_disk) = (Scratch::default(), kind != "tmpfs");
    let durable = if is_on_disk { &folder } else { elsewhere.root() };
    let db = Database::new("SMALL", &folder).with_checkpoint_dir(durable);
    let builder = Writer::<X>::builder(&db, NAME).num_ticks(10).journal_ticks(1024);
    let count = || anyhow::Ok(Reader::<X>::open(&db, NAME)?.cut()?.len() as i64);

    fill(&ballast);
    assert_fails(builder.open(), FULL);
    make_room(&ballast);
    let mut writer = builder.open()?;

    let lap = |writer: &mut Writer<X>| {
        (0..10).try_for_each(|x| writer.write("full", 0, &X { x }).map(drop))
    };
    (0..200).try_for_each(|_| lap(&mut writer))?;
    writer.sync()?;
    run("sync", &["-f", &mount.point.display().to_string()]);

    fill(&ballast);
    let refused = (0..).find(|&x| writer.write(&x.to_string(), 0, &X { x }).is_err()).unwrap();
    assert_fails(writer.write(&refused.to_string(), 0, &X { x: 0 }), &[FULL[0], "needs", "free"]);
    assert_fails(writer.reset(), FULL);
    if is_on_disk {
        // The first few checkpoints may fit in the file's last block.
        let failure = (0..100).try_for_each(|_| lap(&mut writer).and_then(|()| writer.sync()));
        assert_fails(failure, FULL);
        assert_fails(writer.heartbeat(), FULL);
    }
    // A ring that is full needs no more blocks.
    lap(&mut writer)?;
    assert_eq!(count()?, refused + 10);
    ticksnap::verify(writer.place())?;

    make_room(&ballast);
    writer.write(&refused.to_string(), 0, &X { x: 0 })?;
    writer.close()?;
    fs::remove_file(folder.join(NAME).join("live.tks"))?;
    assert_eq!(count()?, refused + 11);
    Ok(())
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn tmpfs() -> Result<()> {
    survives_being_full("tmpfs")
}

#[test]
#[ignore = "needs root, a loop device and mkfs.ext4"]
fn ext4() -> Result<()> {
    survives_being_full("ext4")
}

#[test]
#[ignore = "needs root, a loop device, mkfs.xfs and a kernel with XFS"]
fn xfs() -> Result<()> {
    survives_being_full("xfs")
}

#[test]
#[ignore = "needs root, a loop device, mkfs.btrfs and a kernel with btrfs"]
fn btrfs() -> Result<()> {
    survives_being_full("btrfs")
}

#[test]
#[ignore = "needs root, a loop device and mkfs.ext3"]
fn ext3_which_has_no_fallocate() -> Result<()> {
    survives_being_full("ext3")
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn ramfs_which_has_no_fallocate() -> Result<()> {
    let mount = Mount::new("ramfs")?;
    let db = Database::new("RAM", mount.point.join("db")).without_checkpoints();
    let mut writer = Writer::<X>::builder(&db, NAME).num_ticks(9).open()?;
    (0..9000).try_for_each(|x| writer.write(&(x % 1000).to_string(), 0, &X { x }).map(drop))?;
    assert_eq!(Reader::<X>::open(&db, NAME)?.cut()?.len(), 9000);
    Ok(())
}

#[test]
#[ignore = "needs root, to mount a file over the boot id"]
fn a_container_with_a_boot_id_of_its_own_trusts_only_this_kernels_live_file() -> Result<()> {
    let (_namespace, running) = (Mount::new("tmpfs")?, Scratch::default());
    let mut writer = running.writer().checkpoint_interval(Duration::from_secs(3600)).open()?;
    writer.write("A", 0, &X { x: 1 })?;
    let killed = Scratch::with_files(&running.files());
    let id = killed.root().join("boot_id").display().to_string();
    fs::write(&id, "00000000-0000-0000-0000-000000000001")?;
    run("mount", &["--bind", &id, "/proc/sys/kernel/random/boot_id"]);
    let ticks = || Actor::start("read", killed.root(), &[]).line();
    assert_eq!(ticks(), "1");
    killed.reboot();
    assert_eq!(ticks(), "0");
    Ok(())
}
