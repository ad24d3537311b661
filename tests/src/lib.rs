//! What the tests and their child processes share.

pub mod feed;
pub mod hostile;

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};
use tempfile::TempDir;
use ticksnap::{Database, Place, Reader, Storage, Writer, WriterBuilder};
use ticksnap_format::layout::header;
use ticksnap_locator::{Attachment, file};

/// The name of the snapshot in most tests.
pub const NAME: &str = "ticks";

/// The simplest record.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, ticksnap::Tick)]
#[repr(C)]
pub struct X {
    /// Its value.
    pub x: i64,
}

/// The database under `root`, with live files and checkpoints in folders of their own.
pub fn database(root: &Path) -> Database {
    Database::new("TEST", root.join("live")).with_checkpoint_dir(root.join("durable"))
}

/// A database that is deleted with this value.
pub struct Scratch {
    /// The database.
    pub db: Database,
    root: TempDir,
}

impl Default for Scratch {
    fn default() -> Self {
        // `/tmp` may be a tmpfs, where checkpoints are refused.
        let root = TempDir::new_in("/var/tmp").unwrap();
        Self { db: database(root.path()), root }
    }
}

impl Scratch {
    /// The folder that holds everything.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// The address of the snapshot.
    pub fn place(&self) -> Place {
        Place::new(&self.db, NAME, Storage::MemoryMappedFile).unwrap()
    }

    /// Its live file.
    pub fn live(&self) -> PathBuf {
        self.db.save_snapshot_dir().join(NAME).join(file::LIVE)
    }

    /// Its checkpoint.
    pub fn checkpoint(&self) -> PathBuf {
        self.db.durable_dir().join(NAME).join(file::CHECKPOINT)
    }

    /// A writer of [`X`].
    pub fn writer(&self) -> WriterBuilder<X> {
        small_writer(&self.db)
    }

    /// A reader of [`X`].
    pub fn reader(&self) -> Reader<X> {
        Reader::open(&self.db, NAME).unwrap()
    }

    /// The file that readers get, below the public interface.
    pub fn attachment(&self) -> Attachment {
        self.place().attach().unwrap().unwrap()
    }

    /// Whether a writer was stopped between a journal entry and its slots.
    pub fn is_in_mid_write(&self) -> bool {
        let attachment = self.attachment();
        let store = attachment.store();
        store
            .lanes()
            .unwrap()
            .iter()
            .any(|lane| lane.last_prepared(store) > lane.last_published(store))
    }

    /// Every tick as `SYMBOL=x`, or `absent`.
    pub fn contents(&self) -> String {
        let Some(reader) = Reader::<X>::at(&self.place()).unwrap() else { return "absent".into() };
        let cut = reader.cut().unwrap();
        cut.iter()
            .map(|(symbol, tick)| format!("{symbol}={}", tick.record.x))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Makes the live file look as if it came from an earlier boot.
    pub fn reboot(&self) {
        if let Ok(live) = fs::File::options().write(true).open(self.live()) {
            live.write_all_at(b"an earlier boot!", header::BOOT_ID as u64 * 8).unwrap();
            live.write_all_at(&[0; 8], header::BOOT_TIME as u64 * 8).unwrap();
        }
    }

    /// Every file and its content, by path from the root.
    pub fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let read = |path: PathBuf| {
            Some((path.strip_prefix(self.root()).ok()?.into(), fs::read(&path).ok()?))
        };
        walk(self.root()).into_iter().filter_map(read).collect()
    }

    /// A database of these files: what a writer would leave if it were killed as they were read.
    pub fn with_files(files: &[(PathBuf, Vec<u8>)]) -> Self {
        let scratch = Self::default();
        for (path, content) in files {
            let path = scratch.root().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        scratch
    }
}

/// A writer of [`X`] whose file is a few pages.
pub fn small_writer(db: &Database) -> WriterBuilder<X> {
    Writer::builder(db, NAME).journal_ticks(64).expected_symbols_per_time_series(1)
}

/// Everything below `folder`, in order.
pub fn walk(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries.into_iter().flat_map(|path| [vec![path.clone()], walk(&path)].concat()).collect()
}

/// How many times to repeat a test: `quick`, or what the variable `name` says for a long run.
pub fn repeats(name: &str, quick: u64) -> u64 {
    std::env::var(name).map_or(quick, |count| count.parse().unwrap())
}

/// Asserts that `result` is an error whose message has all of `parts`.
#[track_caller]
pub fn assert_fails<T, E: std::fmt::Display>(result: Result<T, E>, parts: &[&str]) {
    let Err(error) = result else { panic!("it succeeded, but should have failed with {parts:?}") };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks some of {parts:?}");
}
