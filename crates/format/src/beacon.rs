//! How readers learn, without a system call, that their snapshot was replaced.

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use crate::Result;
use crate::layout::header;
use crate::protocol::acquire;
use crate::region::{Pinned, Region};

/// The one word of a snapshot's lock file: the incarnation of its live file.
///
/// The word lies outside the snapshot so that it also reaches readers of a sealed checkpoint, and
/// of a live file that was deleted from outside. The holder of the lock sets it.
pub struct Beacon {
    word: Pinned,
    /// The word for as long as the reader's file is the snapshot.
    expected: u64,
    _mapping: Option<Region>,
}

impl Beacon {
    /// The signal that files are about to change, and that readers must look for themselves.
    pub const UNSETTLED: u64 = 0;

    /// Maps a lock file, opened for reading, and expects the signal that it has now.
    pub fn map(file: File, path: PathBuf) -> Result<Self> {
        Self::at(file, path, 0)
    }

    /// Watches the heartbeat of a live file instead, which changes when any writer starts.
    pub fn of_heartbeat(file: File, path: PathBuf) -> Result<Self> {
        Self::at(file, path, header::HEARTBEAT)
    }

    fn at(file: File, path: PathBuf, offset: usize) -> Result<Self> {
        let region = Region::map(file, path, false)?;
        Ok(match region.known().get(offset..=offset) {
            None => Self::missing(),
            Some(word) => Self {
                word: Pinned::new(word),
                expected: acquire(&word[0]).max(1),
                _mapping: Some(region),
            },
        })
    }

    /// The beacon of a snapshot whose lock file is missing or empty. It is unsettled for ever.
    pub fn missing() -> Self {
        static WORD: [AtomicU64; 1] = [AtomicU64::new(Beacon::UNSETTLED)];
        Self { word: Pinned::new(&WORD), expected: 1, _mapping: None }
    }

    /// Expects the incarnation of a live file instead.
    pub fn expect(&mut self, incarnation: u64) {
        self.expected = incarnation;
    }

    /// Whether the signal is the expected one.
    #[inline(always)]
    pub fn is_as_expected(&self) -> bool {
        self.load() == self.expected
    }

    /// Whether the signal says nothing either way.
    pub fn is_unsettled(&self) -> bool {
        self.load() == Self::UNSETTLED
    }

    #[inline(always)]
    fn load(&self) -> u64 {
        // SAFETY: the word is static, or lies in the mapping that `self` owns.
        acquire(&unsafe { self.word.words(1) }[0])
    }
}
