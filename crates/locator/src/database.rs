//! A database: a name, and the folders that its snapshots live in.

use std::path::{Path, PathBuf};

use nix::unistd::Group;
use ticksnap_format::{Error, Result};

use crate::Access;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Checkpoints {
    /// Nothing was said, which is a mistake if the live files do not survive a reboot.
    BesideLiveFiles,
    In(PathBuf),
    Never,
}

/// A named place for snapshots. Most programs get one from a [`crate::Locator`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Database {
    name: String,
    save_snapshot_dir: PathBuf,
    pub(crate) checkpoints: Checkpoints,
    readers: Option<String>,
}

impl Database {
    /// A database that no locator lists.
    pub fn new(name: impl Into<String>, save_snapshot_dir: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            save_snapshot_dir: anchored(save_snapshot_dir.into()),
            checkpoints: Checkpoints::BesideLiveFiles,
            readers: None,
        }
    }

    /// Sets `CHECKPOINT_DIR`.
    pub fn with_checkpoint_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { checkpoints: Checkpoints::In(anchored(dir.into())), ..self }
    }

    /// Sets `CHECKPOINT_DIR: none`: snapshots do not survive a reboot.
    pub fn without_checkpoints(self) -> Self {
        Self { checkpoints: Checkpoints::Never, ..self }
    }

    /// Lets a Unix group, given by name or number, read.
    pub fn with_readers(self, group: impl Into<String>) -> Self {
        Self { readers: Some(group.into()), ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The folder of its live files.
    pub fn save_snapshot_dir(&self) -> &Path {
        &self.save_snapshot_dir
    }

    /// The folder of its locks and sealed files.
    pub fn durable_dir(&self) -> &Path {
        match &self.checkpoints {
            Checkpoints::In(dir) => dir,
            _ => &self.save_snapshot_dir,
        }
    }

    /// Looked up only when needed, so that a reader's container need not know the group.
    pub(crate) fn access(&self) -> Result<Access> {
        let Some(readers) = &self.readers else { return Ok(Access::Owner) };
        let by_name = || Some(Group::from_name(readers).ok()??.gid.as_raw());
        let id = readers.parse().ok().filter(|&id| id != u32::MAX).or_else(by_name);
        id.map(Access::Group).ok_or_else(|| {
            Error::invalid(
                "readers",
                format!(
                    "database {} names the Unix group {readers:?}, which does not exist",
                    self.name
                ),
            )
        })
    }
}

/// A database must not move when the program changes its working folder.
fn anchored(dir: PathBuf) -> PathBuf {
    std::path::absolute(&dir).unwrap_or(dir)
}
