//! What a forked child must not inherit: its parent's locks, and its right to write.

use std::cell::Cell;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use crossbeam_utils::CachePadded;

use crate::{Error, Result};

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

/// An open file that is closed in any forked child, whose gate then closes too.
pub struct Unshared(Arc<Gate>);

impl Unshared {
    /// Keeps the file that `open` gives, if it gives one.
    pub fn open(open: impl FnOnce() -> Result<Option<File>>) -> Result<Option<Self>> {
        static FORK_HANDLERS: Once = Once::new();
        FORK_HANDLERS.call_once(|| {
            let (parent, child) = (after_fork_in_parent, after_fork_in_child);
            // SAFETY: the handlers never unwind, and the child's only closes files and stores atomics.
            unsafe { nix::libc::pthread_atfork(Some(before_fork), Some(parent), Some(child)) };
        });

        // Held from before the open, so that no fork gets a descriptor that is not listed.
        let mut held = held();
        Ok(open()?.map(|file| {
            let gate = Arc::<Gate>::default();
            held.push((gate.clone(), Some(file)));
            Self(gate)
        }))
    }

    /// The word that writers check.
    pub fn gate(&self) -> &Arc<Gate> {
        &self.0
    }

    /// Lends the file, unless this is a forked child.
    pub fn with<T>(&self, act: impl FnOnce(&File) -> T) -> Result<T> {
        let held = held();
        let mine = held.iter().find(|(gate, _)| Arc::ptr_eq(gate, &self.0));
        mine.and_then(|(_, file)| file.as_ref()).map(act).ok_or(Error::Forked)
    }
}

impl Drop for Unshared {
    fn drop(&mut self) {
        held().retain(|(gate, _)| !Arc::ptr_eq(gate, &self.0));
    }
}
