//! Which snapshots exist.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use ticksnap_format::{Error, Result};

use crate::place::memory;
use crate::{Database, Locator, Place, Storage, file};

/// One row of a list of snapshots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// `SNAPSHOT_NAME`.
    pub snapshot_name: String,
    /// `STORAGE_TYPE`.
    pub storage_type: Storage,
    /// `DB_NAME`.
    pub db_name: String,
}

impl Locator {
    /// The snapshots of every database, in one storage or in both.
    pub fn list(&self, storage: Option<Storage>) -> Result<Vec<Listed>> {
        let lists: Result<Vec<_>> =
            self.databases().iter().map(|database| database.list(storage)).collect();
        Ok(lists?.concat())
    }
}

impl Database {
    /// Its snapshots, in one storage or in both, by name.
    pub fn list(&self, storage: Option<Storage>) -> Result<Vec<Listed>> {
        let mut list = Vec::new();
        let mut add = |snapshot_name, storage_type| {
            list.push(Listed { snapshot_name, storage_type, db_name: self.name().into() });
        };
        if storage != Some(Storage::MemoryMappedFile) {
            for (name, (database, folder)) in memory().iter() {
                if database == self.name()
                    && (folder.has(file::LIVE) || folder.has(file::CHECKPOINT))
                {
                    add(name.clone(), Storage::Memory);
                }
            }
        }
        if storage != Some(Storage::Memory) {
            let mut names = folder_names(self.save_snapshot_dir())?;
            names.append(&mut folder_names(self.durable_dir())?);
            for name in names {
                let Ok(place) = Place::new(self, &name, Storage::MemoryMappedFile) else {
                    continue;
                };
                // A damaged snapshot is listed, so that it can be found and mended.
                if place.has_files().unwrap_or(false) && !matches!(place.trusted_file(), Ok(None)) {
                    add(name, Storage::MemoryMappedFile);
                }
            }
        }
        Ok(list)
    }
}

fn folder_names(dir: &Path) -> Result<BTreeSet<String>> {
    match std::fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeSet::new()),
        entries => {
            let entries = entries.map_err(Error::io("list", dir))?;
            Ok(entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect())
        }
    }
}
