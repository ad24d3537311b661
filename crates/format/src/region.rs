//! A growing file as an array of atomic words: the only place where the store touches a pointer.

use std::fs::File;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use memmap2::{Advice, MmapOptions, MmapRaw};

use crate::{Error, Result, limits, os};

/// Adds to an error about damage what can be done about it.
pub type Remedy = Box<dyn Fn(Error) -> Error + Send + Sync + UnwindSafe + RefUnwindSafe>;

pub(crate) struct Region {
    /// The start of the newest mapping. It is stored before `len`, and mappings only get longer.
    base: AtomicPtr<AtomicU64>,
    /// Words that the file is known to have.
    len: AtomicUsize,
    /// Every mapping made so far, since a slice of an earlier one may still be in use.
    mappings: Mutex<Vec<Arc<MmapRaw>>>,
    file: File,
    path: PathBuf,
    writable: bool,
    pub remedy: OnceLock<Remedy>,
}

impl Region {
    /// Maps `file`. Unless it is `writable`, callers may only make relaxed loads from its words.
    pub fn map(file: File, path: PathBuf, writable: bool) -> Result<Self> {
        let region = Self {
            base: AtomicPtr::new(std::ptr::dangling_mut()),
            len: AtomicUsize::new(0),
            mappings: Mutex::default(),
            file,
            path,
            writable,
            remedy: OnceLock::new(),
        };
        region.follow_growth()?;
        Ok(region)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The words that the file was last seen to have.
    #[inline(always)]
    pub fn known(&self) -> &[AtomicU64] {
        let len = self.len.load(Acquire);
        let base = self.base.load(Acquire);
        // SAFETY: it starts out dangling, and no mapping is at null. Saying so saves each read a test.
        unsafe { std::hint::assert_unchecked(!base.is_null()) };
        // SAFETY: `base` is at least as new as `len`, so its mapping covers `len` words of the file,
        // and it lives as long as `self`. Any bits are a valid `AtomicU64`, whoever changes them.
        unsafe { std::slice::from_raw_parts(base, len) }
    }

    /// `len` words from `offset`, both of which may come from a damaged file.
    #[inline(always)]
    pub fn words(&self, offset: usize, len: usize) -> Result<&[AtomicU64]> {
        match self.known().get(offset..offset.wrapping_add(len)) {
            Some(words) => Ok(words),
            None => Ok(&self.known_up_to(offset.saturating_add(len))?[offset..][..len]),
        }
    }

    #[cold]
    fn known_up_to(&self, end: usize) -> Result<&[AtomicU64]> {
        self.follow_growth()?;
        self.known().get(..end).ok_or_else(|| self.damaged("it refers to data past its end"))
    }

    #[cold]
    pub fn damaged(&self, reason: impl Into<String>) -> Error {
        let error = Error::damaged(&self.path, reason);
        match self.remedy.get() {
            Some(remedy) => remedy(error),
            None => error,
        }
    }

    /// Takes note of the file's present length, and maps it anew if it has outgrown its mapping.
    pub fn follow_growth(&self) -> Result<()> {
        let mut mappings = self.mappings.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = self.file.metadata().map_err(Error::io("inspect", &self.path))?.len();
        limits::FILE.check(bytes)?;
        let bytes = bytes as usize;
        if mappings.last().map_or(0, |newest| newest.len()) < bytes {
            let mapping = self
                .map_bytes(os::address_space_for(bytes))
                .or_else(|_| self.map_bytes(bytes))
                .map_err(Error::io("map", &self.path))?;
            self.base.store(mapping.as_mut_ptr().cast(), Release);
            mappings.push(Arc::new(mapping));
        }
        self.len.fetch_max(bytes / 8, Release);
        Ok(())
    }

    fn map_bytes(&self, len: usize) -> std::io::Result<MmapRaw> {
        let mut options = MmapOptions::new();
        options.len(len);
        if self.writable {
            options.map_raw(&self.file)
        } else {
            options.map_raw_read_only(&self.file)
        }
    }

    /// Takes the page faults of `words` now. Only speed depends on it, so failure is ignored.
    pub fn populate(&self, words: Range<usize>, for_writing: bool) {
        let advice = if for_writing { Advice::PopulateWrite } else { Advice::PopulateRead };
        let newest = self.mappings.lock().unwrap_or_else(PoisonError::into_inner).last().cloned();
        if let Some(mapping) = newest {
            let _ = mapping.advise_range(advice, words.start * 8, words.len() * 8);
        }
    }
}

/// Words of a region, kept by address so that a hot path need not find and check them again.
///
/// It borrows nothing, so whoever holds one must also keep its region alive.
#[derive(Clone, Copy)]
pub(crate) struct Pinned(NonNull<AtomicU64>);

// SAFETY: it stands for a `&[AtomicU64]`.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn new(words: &[AtomicU64]) -> Self {
        Self(NonNull::from(words).cast())
    }

    /// # Safety
    ///
    /// The slice that this was made from had at least `len` words, and its region outlives `'a`.
    /// A region never moves or unmaps words before it is dropped.
    #[inline(always)]
    pub unsafe fn words<'a>(self, len: usize) -> &'a [AtomicU64] {
        // SAFETY: as the caller promises.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr(), len) }
    }
}
