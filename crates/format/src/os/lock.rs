//! Ownership of a snapshot: an open-file-description lock, which dies with its process and means
//! the same in every container.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use crossbeam_utils::CachePadded;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use super::{Access, Folder};
use crate::{Error, Result};

/// The byte whose lock makes a writer.
const OWNER: i64 = 0;
/// The byte that the owner also locks once the live file is its own, and so can be trusted.
const SERVING: i64 = 1;

/// The one word that every write checks. It holds the incarnation that may be written, or zero
/// when a writer must stop and ask why.
#[derive(Default)]
pub struct Gate {
    incarnation: CachePadded<AtomicU64>,
    forked: AtomicBool,
}

impl Gate {
    /// Whether writes to `incarnation` may go ahead.
    #[inline(always)]
    pub fn admits(&self, incarnation: u64) -> bool {
        self.incarnation.load(Relaxed) == incarnation
    }

    /// Lets writes to `incarnation` through.
    pub fn open(&self, incarnation: u64) {
        self.incarnation.store(incarnation, Relaxed);
    }

    /// Sends every write to its slow path.
    pub fn close(&self) {
        self.open(0);
    }

    /// Whether this process is a forked child of the one that took the lock.
    pub fn is_forked(&self) -> bool {
        self.forked.load(Relaxed)
    }
}

/// The descriptors of this process's locks. They live here so that a forked child can close them.
type Held = Vec<(Arc<Gate>, Option<File>)>;
static HELD: Mutex<Held> = Mutex::new(Vec::new());

thread_local! {
    /// With no destructor, it still works in a fork from an exit handler.
    static HELD_ACROSS_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, Held>>>> = const { Cell::new(None) };
}

fn held() -> MutexGuard<'static, Held> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before_fork() {
    HELD_ACROSS_FORK.set(Some(ManuallyDrop::new(held())));
}

extern "C" fn after_fork_in_parent() {
    drop(HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner));
}

extern "C" fn after_fork_in_child() {
    let mut held = HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner);
    for (gate, file) in held.iter_mut().flat_map(|held| held.iter_mut()) {
        gate.forked.store(true, Relaxed);
        gate.close();
        *file = None;
    }
}

/// The right to change a snapshot.
pub struct Lock {
    gate: Arc<Gate>,
    path: PathBuf,
}

impl Lock {
    /// Locks the file `name`, creating it if need be. `None` means that someone else holds it.
    pub fn try_acquire(folder: &Folder, name: &str, access: Access) -> Result<Option<Self>> {
        static FORK_HANDLERS: Once = Once::new();
        FORK_HANDLERS.call_once(|| {
            let (parent, child) = (after_fork_in_parent, after_fork_in_child);
            // SAFETY: the handlers never unwind, and the child's only closes files and stores atomics.
            unsafe { libc::pthread_atfork(Some(before_fork), Some(parent), Some(child)) };
        });

        let path = folder.path().join(name);
        // Held from before the open, so that no fork gets a descriptor that is not listed.
        let mut held = held();
        let file = folder.open_or_create(name, access)?;
        match set(&file, libc::F_WRLCK, OWNER) {
            Err(Errno::EAGAIN | Errno::EACCES)
                if conflict(&file, libc::F_WRLCK, OWNER) == libc::F_RDLCK =>
            {
                return Err(Error::Refused {
                    path,
                    reason: "a program other than ticksnap holds a read lock on it".into(),
                });
            }
            Err(Errno::EAGAIN | Errno::EACCES) => return Ok(None),
            result => result.map_err(Error::io("lock", &path))?,
        }
        if !folder.holds(name, &file) {
            // The owner before us removed the snapshot, lock file and all.
            return Ok(None);
        }
        let gate = Arc::<Gate>::default();
        held.push((gate.clone(), Some(file)));
        Ok(Some(Self { gate, path }))
    }

    /// The word that this lock's writers check.
    pub fn gate(&self) -> &Arc<Gate> {
        &self.gate
    }

    /// Tells readers that the live file can be trusted for as long as the lock is held.
    pub fn serve(&self) -> Result<()> {
        self.with_file("lock", |file| Ok(set(file, libc::F_WRLCK, SERVING)?))
    }

    /// Sets the [`crate::Beacon`].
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
        let held = held();
        let mine = held.iter().find(|(gate, _)| Arc::ptr_eq(gate, &self.gate));
        let file = mine.and_then(|(_, file)| file.as_ref()).ok_or(Error::Forked)?;
        act(file).map_err(Error::io(action, &self.path))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a spawned child, before its exec, shares the description.
        let _ = self.with_file("unlock", |file| {
            set(file, libc::F_UNLCK, SERVING)?;
            Ok(set(file, libc::F_UNLCK, OWNER)?)
        });
        held().retain(|(gate, _)| !Arc::ptr_eq(gate, &self.gate));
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
