//! The folder of one snapshot, on disk or in this process's memory. Both storages run the same code
//! above this module.

mod disk;

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::{self, MemfdFlags, OFlags, Stat};
use rustix::io::Errno;
use ticksnap_format::{Error, Result};

pub use self::disk::Access;
use self::disk::Directory;

/// A set of named files.
#[derive(Clone)]
pub struct Folder(Arc<Kind>);

enum Kind {
    Disk(Directory),
    Memory(Memory),
}

struct Memory {
    path: PathBuf,
    files: Mutex<HashMap<String, OwnedFd>>,
}

impl Memory {
    fn files(&self) -> MutexGuard<'_, HashMap<String, OwnedFd>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open_file(&self, name: &str, create: bool, write: bool) -> Result<Option<File>> {
        let mut files = self.files();
        if create && !files.contains_key(name) {
            let fd = fs::memfd_create("ticksnap", MemfdFlags::CLOEXEC);
            files.insert(name.into(), fd.map_err(Error::io("create", &self.path))?);
        }
        // A description of its own, unlike a `dup`, has its own locks and its own access mode.
        let reopen = |fd: &OwnedFd| {
            File::options()
                .read(true)
                .write(write)
                .open(format!("/proc/self/fd/{}", fd.as_raw_fd()))
        };
        files.get(name).map(reopen).transpose().map_err(Error::io("open", &self.path))
    }
}

impl Folder {
    /// Opens `parent/name`, if it exists.
    pub fn open(parent: &Path, name: &str) -> Result<Option<Self>> {
        Ok(Directory::open(parent, name)?.map(|directory| Self(Arc::new(Kind::Disk(directory)))))
    }

    /// Opens `parent/name` for a writer, creating whatever is missing.
    pub fn create(parent: &Path, name: &str, access: Access) -> Result<Self> {
        Ok(Self(Arc::new(Kind::Disk(Directory::create(parent, name, access)?))))
    }

    /// An empty folder in memory, which messages call `name`.
    pub fn in_memory(name: &str) -> Self {
        let path = format!("memory:{name}").into();
        Self(Arc::new(Kind::Memory(Memory { path, files: Mutex::default() })))
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        match &*self.0 {
            Kind::Disk(directory) => &directory.path,
            Kind::Memory(memory) => &memory.path,
        }
    }

    /// Whether a reboot empties it.
    pub fn is_volatile(&self) -> Result<bool> {
        match &*self.0 {
            Kind::Disk(directory) => directory.is_volatile(),
            Kind::Memory(_) => Ok(true),
        }
    }

    pub(crate) fn is_on_tmpfs(&self) -> Result<bool> {
        match &*self.0 {
            Kind::Disk(directory) => directory.is_on_tmpfs(),
            Kind::Memory(_) => Ok(false),
        }
    }

    /// Whether another user made it, or a folder above it, in a place where anyone could have.
    pub fn is_exposed(&self) -> bool {
        matches!(&*self.0, Kind::Disk(directory) if directory.is_exposed)
    }

    /// The ids of its user and group.
    pub fn owners(&self) -> Option<(u32, u32)> {
        self.stat(".").map(|stat| (stat.st_uid, stat.st_gid))
    }

    /// Opens a file for reading, if it exists.
    pub fn read(&self, name: &str) -> Result<Option<File>> {
        self.open_file(name, OFlags::empty(), None)
    }

    /// Opens a file for writing, if it exists, and gives it `access`.
    pub fn write(&self, name: &str, access: Access) -> Result<Option<File>> {
        self.open_file(name, OFlags::empty(), Some(access))
    }

    /// Makes an empty file in place of any other of that name.
    pub fn create_file(&self, name: &str, access: Access) -> Result<File> {
        self.unlink(name)?;
        self.must_open(name, OFlags::CREATE | OFlags::EXCL, access)
    }

    pub(crate) fn open_or_create(&self, name: &str, access: Access) -> Result<File> {
        self.must_open(name, OFlags::CREATE, access)
    }

    fn must_open(&self, name: &str, flags: OFlags, access: Access) -> Result<File> {
        let file = self.open_file(name, flags, Some(access))?;
        file.ok_or_else(|| Error::io("create", self.path().join(name))(Errno::NOENT))
    }

    fn open_file(&self, name: &str, flags: OFlags, access: Option<Access>) -> Result<Option<File>> {
        match &*self.0 {
            Kind::Disk(directory) => directory.open_file(name, flags, access),
            Kind::Memory(memory) => {
                memory.open_file(name, flags.contains(OFlags::CREATE), access.is_some())
            }
        }
    }

    fn stat(&self, name: &str) -> Option<Stat> {
        match &*self.0 {
            Kind::Disk(directory) => directory.stat_file(name),
            Kind::Memory(memory) => fs::fstat(memory.files().get(name)?).ok(),
        }
    }

    /// Whether anything has this name.
    pub fn has(&self, name: &str) -> bool {
        self.stat(name).is_some()
    }

    pub(crate) fn inode(&self, name: &str) -> Option<u64> {
        self.stat(name).map(|stat| stat.st_ino)
    }

    /// Whether `name` leads to `file`.
    pub fn holds(&self, name: &str, file: &File) -> bool {
        let identity = |stat: Stat| (stat.st_dev, stat.st_ino);
        self.stat(name).is_some_and(|named| fs::fstat(file).map(identity) == Ok(identity(named)))
    }

    /// Replaces `to` in one step.
    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        match &*self.0 {
            Kind::Disk(directory) => directory.rename(from, to),
            Kind::Memory(memory) => {
                let mut files = memory.files();
                let fd = files.remove(from).ok_or(Errno::NOENT);
                files.insert(to.into(), fd.map_err(Error::io("replace", &memory.path))?);
                Ok(())
            }
        }
    }

    /// Deletes a file, if it exists.
    pub fn unlink(&self, name: &str) -> Result<()> {
        match &*self.0 {
            Kind::Disk(directory) => directory.unlink(name)?,
            Kind::Memory(memory) => drop(memory.files().remove(name)),
        }
        Ok(())
    }

    /// Makes the renames and deletions so far survive a power cut.
    pub fn sync(&self) -> Result<()> {
        match &*self.0 {
            Kind::Disk(directory) => directory.sync(),
            Kind::Memory(_) => Ok(()),
        }
    }

    /// Whether this is the last handle to a folder in memory that holds nothing.
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
            && matches!(&*self.0, Kind::Memory(memory) if memory.files().is_empty())
    }

    /// Whether both are one folder, by whatever paths they were reached.
    pub fn is_same(&self, other: &Self) -> bool {
        let identity = |folder: &Self| folder.stat(".").map(|stat| (stat.st_dev, stat.st_ino));
        Arc::ptr_eq(&self.0, &other.0)
            || identity(self).is_some_and(|mine| Some(mine) == identity(other))
    }

    /// Deletes the folder unless something is in it, such as a user's notes or a new writer's lock.
    pub fn remove_if_empty(&self) {
        if let Kind::Disk(directory) = &*self.0 {
            let _ = std::fs::remove_dir(&directory.path);
        }
    }
}
