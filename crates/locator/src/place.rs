//! The folders and files of one snapshot.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ticksnap_format::{Error, Result, limits, suggest};

use crate::database::Checkpoints;
use crate::{Access, Database, Folder};

/// The name of a snapshot that is given none.
pub const DEFAULT_NAME: &str = "VALUE";

/// The names of the files in a snapshot's folders.
pub mod file {
    /// The mapped file that writers append to.
    pub const LIVE: &str = "live.tks";
    /// The live file's successor, until it is complete.
    pub const NEXT_LIVE: &str = "live.next";
    /// That successor, while one of its own is being made.
    pub const STAGED: &str = "live.staged";
    /// The sealed file: a checkpoint, or a frozen snapshot.
    pub const CHECKPOINT: &str = "checkpoint.tks";
    /// The checkpoint's successor, until it is on the disk.
    pub const NEXT_CHECKPOINT: &str = "checkpoint.next";
    /// What an unfinished replacement replaced, as a checkpoint.
    pub const REPLACED: &str = "replaced.tks";
    /// The lock, which also holds the beacon.
    pub const LOCK: &str = "lock";
    /// In format 1, the writer's place in its feed.
    pub const BOOKMARK: &str = "bookmark";
}

/// Where a snapshot is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// In files, for any process on the machine.
    #[default]
    MemoryMappedFile,
    /// In this process only.
    Memory,
}

impl FromStr for Storage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut all = [Self::MemoryMappedFile, Self::Memory].into_iter();
        all.find(|storage| storage.to_string().eq_ignore_ascii_case(text)).ok_or_else(|| {
            Error::invalid(
                "snapshot_storage",
                format!("{text:?} is neither memory_mapped_file nor memory"),
            )
        })
    }
}

/// As the `STORAGE_TYPE` column shows it.
impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Memory { "MEMORY" } else { "MEMORY_MAPPED_FILE" })
    }
}

/// The snapshots in this process's memory, by name, each with the name of its database.
pub(crate) fn memory() -> MutexGuard<'static, BTreeMap<String, (String, Folder)>> {
    static MEMORY: Mutex<BTreeMap<String, (String, Folder)>> = Mutex::new(BTreeMap::new());
    MEMORY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The address of a snapshot, which may or may not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    database: Database,
    name: String,
    storage: Storage,
}

/// The folders of a snapshot, ready for a writer. They are often one and the same.
pub struct Folders {
    /// Holds the live file.
    pub live: Folder,
    /// Holds the lock and the sealed file.
    pub durable: Folder,
    /// Whether the snapshot is meant to survive a reboot.
    pub checkpoints: bool,
    /// Who may read new files.
    pub access: Access,
}

impl Place {
    /// Fails if `name` could reach outside its database's folder.
    pub fn new(database: &Database, name: &str, storage: Storage) -> Result<Self> {
        limits::NAME.check(name.len())?;
        if matches!(name, "" | "." | "..") || name.contains(['/', '\\', '\0']) {
            let reason = format!(
                "{name:?} must not be empty, `.` or `..`, or have a slash, a backslash or a NUL"
            );
            return Err(Error::invalid("snapshot_name", reason));
        }
        Ok(Self { database: database.clone(), name: name.into(), storage })
    }

    /// Its database.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// The name of the database that it is in. In memory a snapshot is found by its own name alone,
    /// and stays in the database that it was saved in.
    pub fn database_name(&self) -> String {
        let saved_in = || Some(memory().get(&self.name)?.0.clone());
        let saved_in = if self.storage == Storage::Memory { saved_in() } else { None };
        saved_in.unwrap_or_else(|| self.database.name().into())
    }

    /// Notes that a new snapshot has been saved here.
    pub fn note_saved(&self) {
        if let (Storage::Memory, Some((database, _))) = (self.storage, memory().get_mut(&self.name))
        {
            *database = self.database.name().into();
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its storage.
    pub fn storage(&self) -> Storage {
        self.storage
    }

    /// The folder of the live file, if there is one.
    pub(crate) fn live_folder(&self) -> Result<Option<Folder>> {
        let live = self.folder(self.database.save_snapshot_dir())?;
        live.map(|live| self.vouch_for(live)).transpose()
    }

    /// The folder of the lock and the sealed file, if there is one.
    pub(crate) fn durable_folder(&self) -> Result<Option<Folder>> {
        let durable = self.folder(self.database.durable_dir())?;
        durable.map(|durable| self.vouch_for(durable)).transpose()
    }

    /// After a reboot, any user can make `/dev/shm/ticksnap` and fill it with invented prices. So a
    /// folder in such a place must belong to whoever has the checkpoints, or else to the `readers`.
    fn vouch_for(&self, folder: Folder) -> Result<Folder> {
        let Some((user, group)) = folder.owners().filter(|_| folder.is_exposed()) else {
            return Ok(folder);
        };
        let is_genuine =
            match self.folder(self.database.durable_dir())?.filter(|durable| !durable.is_exposed())
            {
                Some(durable) => durable.owners().is_some_and(|(owner, _)| owner == user),
                None => self.database.access()? == Access::Group(group),
            };
        is_genuine.then_some(folder.clone()).ok_or_else(|| Error::Refused {
            path: folder.path().into(),
            reason: format!("user {user} made it in a folder where anyone may; if that is the feed, read as that user or set `readers`"),
        })
    }

    fn folder(&self, parent: &std::path::Path) -> Result<Option<Folder>> {
        match self.storage {
            Storage::Memory => Ok(memory().get(&self.name).map(|(_, folder)| folder.clone())),
            Storage::MemoryMappedFile => Folder::open(parent, &self.name),
        }
    }

    /// Whether it has a live or a sealed file, in whatever state.
    pub fn has_files(&self) -> Result<bool> {
        let has = |folder: Option<Folder>, name| folder.is_some_and(|folder| folder.has(name));
        Ok(has(self.live_folder()?, file::LIVE) || has(self.durable_folder()?, file::CHECKPOINT))
    }

    /// Opens its folders for a writer, and creates any that are missing.
    pub fn create_folders(&self) -> Result<Folders> {
        if self.storage == Storage::Memory {
            let mut memory = memory();
            memory.retain(|_, (_, folder)| !folder.is_abandoned());
            let new = || (self.database.name().into(), Folder::in_memory(&self.name));
            let live = memory.entry(self.name.clone()).or_insert_with(new).1.clone();
            return Ok(Folders {
                durable: live.clone(),
                live,
                checkpoints: false,
                access: Access::Owner,
            });
        }
        let access = self.database.access()?;
        let live = Folder::create(self.database.save_snapshot_dir(), &self.name, access)?;
        let durable = match &self.database.checkpoints {
            Checkpoints::In(dir) => Folder::create(dir, &self.name, access)?,
            _ => live.clone(),
        };
        let would_be_lost = match self.database.checkpoints {
            Checkpoints::BesideLiveFiles => durable.is_volatile()?,
            // A folder can be on tmpfs by accident, as `/tmp` and `/run` are. ramfs is only ever chosen.
            Checkpoints::In(_) => durable.is_on_tmpfs()?,
            Checkpoints::Never => false,
        };
        if would_be_lost {
            [live, durable].iter().for_each(Folder::remove_if_empty);
            return Err(Error::Refused {
                path: self.database.durable_dir().into(),
                reason: format!(
                    "it is on tmpfs, which a reboot empties; give database {} a CHECKPOINT_DIR on a disk, or `CHECKPOINT_DIR: none`",
                    self.database.name()
                ),
            });
        }
        Ok(Folders {
            live,
            durable,
            checkpoints: self.database.checkpoints != Checkpoints::Never,
            access,
        })
    }

    /// The error for its absence, with the near match.
    pub fn not_found(&self) -> Error {
        let others = self.database.list(Some(self.storage)).unwrap_or_default();
        let mut hint = suggest(&self.name, others.iter().map(|other| other.snapshot_name.as_str()));
        if self.storage == Storage::MemoryMappedFile {
            hint.insert_str(0, &format!(", at {}", self.database.save_snapshot_dir().display()));
        }
        if self.name.contains("::") {
            hint.push_str("; give its database as an option, not as a prefix");
        }
        Error::NotFound { snapshot: self.to_string(), hint }
    }
}

/// As messages name it.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.storage {
            Storage::Memory => write!(f, "{:?} in memory", self.name),
            Storage::MemoryMappedFile => {
                write!(f, "{:?} in database {}", self.name, self.database.name())
            }
        }
    }
}
