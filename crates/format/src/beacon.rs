//! How readers learn, without a system call, that their snapshot was replaced.

use std::fs::File;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use crate::Result;
use crate::protocol::acquire;
use crate::region::Region;

/// The one word of a snapshot's lock file: the incarnation of its live file.
///
/// The word lies outside the snapshot so that it also reaches readers of a sealed checkpoint, and
/// of a live file that was deleted from outside. [`crate::os::Lock::signal`] sets it.
pub struct Beacon {
    /// Every read checks the beacon, so its address is kept at hand.
    word: Option<NonNull<AtomicU64>>,
    _mapping: Option<Region>,
}

// SAFETY: `word` stands for a `&AtomicU64` into a region that the beacon owns.
unsafe impl Send for Beacon {}
// SAFETY: as above.
unsafe impl Sync for Beacon {}

impl Beacon {
    /// Maps a lock file, opened for reading.
    pub fn map(file: File, path: PathBuf) -> Result<Self> {
        let region = Region::map(file, path, false)?;
        Ok(Self { word: region.known().first().map(NonNull::from), _mapping: Some(region) })
    }

    /// The beacon of a snapshot that has no lock file.
    pub fn missing() -> Self {
        Self { word: None, _mapping: None }
    }

    /// The last signal, unless the lock file was missing or empty.
    #[inline(always)]
    pub fn signal(&self) -> Option<u64> {
        // SAFETY: a region's mappings stay where they are until it is dropped.
        self.word.map(|word| acquire(unsafe { word.as_ref() }))
    }
}
