//! Ownership of a snapshot: an open-file-description lock, which dies with its process and means
//! the same in every container.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use ticksnap_format::os::{Gate, Unshared};
use ticksnap_format::{Error, Result};

use crate::{Access, Folder};

/// The byte whose lock makes a writer.
const OWNER: i64 = 0;
/// The byte that the owner also locks once the live file is its own, and so can be trusted.
const SERVING: i64 = 1;

/// The right to change a snapshot.
pub struct Lock {
    file: Unshared,
    path: PathBuf,
}

impl Lock {
    /// Locks the file `name`, creating it if need be. `None` means that someone else holds it.
    pub fn try_acquire(folder: &Folder, name: &str, access: Access) -> Result<Option<Self>> {
        let path = folder.path().join(name);
        let file = Unshared::open(|| {
            let file = folder.open_or_create(name, access)?;
            match set(&file, libc::F_WRLCK, OWNER) {
                Err(Errno::EAGAIN | Errno::EACCES)
                    if conflict(&file, libc::F_WRLCK, OWNER) == libc::F_RDLCK =>
                {
                    let reason = "a program other than ticksnap holds a read lock on it".into();
                    return Err(Error::Refused { path: path.clone(), reason });
                }
                Err(Errno::EAGAIN | Errno::EACCES) => return Ok(None),
                result => result.map_err(Error::io("lock", &path))?,
            }
            // The owner before us may have removed the snapshot, lock file and all.
            Ok(folder.holds(name, &file).then_some(file))
        })?;
        Ok(file.map(|file| Self { file, path }))
    }

    /// The word that this lock's writers check.
    pub fn gate(&self) -> &Arc<Gate> {
        self.file.gate()
    }

    /// Tells readers that the live file can be trusted for as long as the lock is held.
    pub fn serve(&self) -> Result<()> {
        self.with_file("lock", |file| Ok(set(file, libc::F_WRLCK, SERVING)?))
    }

    /// Sets the [`ticksnap_format::Beacon`].
    pub fn signal(&self, value: u64) -> Result<()> {
        self.with_file("write", |file| file.write_all_at(&value.to_le_bytes(), 0))
    }

    /// Gives the beacon its word, if it has none, before there is anything for a reader to open.
    pub fn light_beacon(&self) -> Result<()> {
        self.with_file("reserve space for", |file| match file.metadata()?.len() {
            0..8 => file.write_all_at(&[0; 8], 0),
            _ => Ok(()),
        })
    }

    /// Whether `name` in `folder` is still the locked file.
    pub fn is_at(&self, folder: &Folder, name: &str) -> bool {
        self.with_file("inspect", |file| Ok(folder.holds(name, file))).unwrap_or(false)
    }

    fn with_file<T>(
        &self,
        action: &'static str,
        act: impl FnOnce(&File) -> io::Result<T>,
    ) -> Result<T> {
        self.file.with(act)?.map_err(Error::io(action, &self.path))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a spawned child, before its exec, shares the description.
        let _ = self.with_file("unlock", |file| {
            set(file, libc::F_UNLCK, SERVING)?;
            Ok(set(file, libc::F_UNLCK, OWNER)?)
        });
    }
}

/// Whether a writer holds the lock on this file and has the live file open. Asking takes nothing
/// and needs no write permission.
pub fn is_served(lock_file: &File) -> bool {
    conflict(lock_file, libc::F_RDLCK, SERVING) == libc::F_WRLCK
}

/// The kind of lock that stands in the way of this one, or `F_UNLCK`.
fn conflict(file: &File, kind: i32, byte: i64) -> i32 {
    let mut probe = request(kind, byte);
    fcntl(file, FcntlArg::F_OFD_GETLK(&mut probe)).map_or(libc::F_UNLCK, |_| probe.l_type.into())
}

fn set(file: &File, kind: i32, byte: i64) -> nix::Result<()> {
    fcntl(file, FcntlArg::F_OFD_SETLK(&request(kind, byte))).map(drop)
}

fn request(kind: i32, byte: i64) -> libc::flock {
    libc::flock {
        l_type: kind as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: byte,
        l_len: 1,
        l_pid: 0,
    }
}
