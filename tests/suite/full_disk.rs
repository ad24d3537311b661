//! A full file system is an error, keeps the data, and passes.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use nix::sched::{CloneFlags, unshare};
use ticksnap::{Database, Reader, Writer};
use ticksnap_tests::{NAME, X, assert_fails};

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
        } else {
            fs::File::create(&image)?.set_len(if kind == "xfs" { 300 << 20 } else { 32 << 20 })?;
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
    let db = Database::new("SMALL", &folder).with_checkpoint_dir(&folder);
    let builder = Writer::<X>::builder(&db, NAME).num_ticks(10).journal_ticks(1024);
    let count = || anyhow::Ok(Reader::<X>::open(&db, NAME)?.cut()?.len() as i64);

    fill(&ballast);
    assert_fails(builder.open(), FULL);
    make_room(&ballast);
    let mut writer = builder.open()?;

    fill(&ballast);
    let refused = (0..).find(|&x| writer.write(&x.to_string(), 0, &X { x }).is_err()).unwrap();
    assert_fails(writer.write(&refused.to_string(), 0, &X { x: 0 }), FULL);
    assert_fails(writer.sync(), FULL);
    assert_fails(writer.reset(), FULL);
    assert_fails(writer.heartbeat(), FULL);
    // Every slot of a known series already has its blocks.
    (0..refused * 20)
        .try_for_each(|x| writer.write(&(x % refused).to_string(), 0, &X { x }).map(drop))?;
    assert_eq!(count()?, refused * 10);
    ticksnap::verify(writer.place())?;

    make_room(&ballast);
    writer.write(&refused.to_string(), 0, &X { x: 0 })?;
    writer.close()?;
    fs::remove_file(folder.join(NAME).join("live.tks"))?;
    assert_eq!(count()?, refused * 10 + 1);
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
