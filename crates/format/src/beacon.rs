//! How readers learn, without a system call, that their snapshot was replaced.

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use crate::Result;
use crate::protocol::acquire;
use crate::region::{Pinned, Region};

/// The one word of a snapshot's lock file: the incarnation of its live file.
///
/// The word lies outside the snapshot so that it also reaches readers of a sealed checkpoint, and
/// of a live file that was deleted from outside. [`crate::os::Lock::signal`] sets it.
pub struct Beacon {
    word: Pinned,
    /// What the word held when it was mapped.
    first_signal: u64,
    mapping: Option<Region>,
}

impl Beacon {
    /// Maps a lock file, opened for reading.
    pub fn map(file: File, path: PathBuf) -> Result<Self> {
        let region = Region::map(file, path, false)?;
        Ok(match region.known() {
            [] => Self::missing(),
            words => Self {
                word: Pinned::new(words),
                first_signal: acquire(&words[0]),
                mapping: Some(region),
            },
        })
    }

    /// The beacon of a snapshot whose lock file is missing or empty. It is never unchanged.
    pub fn missing() -> Self {
        static ZERO: [AtomicU64; 1] = [AtomicU64::new(0)];
        Self { word: Pinned::new(&ZERO), first_signal: 1, mapping: None }
    }

    /// Whether there has been no new signal since it was mapped.
    #[inline(always)]
    pub fn is_unchanged(&self) -> bool {
        self.load() == self.first_signal
    }

    /// The last signal, unless the beacon is missing.
    pub fn signal(&self) -> Option<u64> {
        self.mapping.as_ref().map(|_| self.load())
    }

    #[inline(always)]
    fn load(&self) -> u64 {
        // SAFETY: the word is static, or the first of `self.mapping`.
        acquire(&unsafe { self.word.words(1) }[0])
    }
}
