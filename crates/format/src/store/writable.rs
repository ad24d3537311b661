//! Creating a file, taking one over, and finding room in it.

use std::fs::File;
use std::ops::{Deref, Range};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Release;

use super::{Kind, Store, header_crc};
use crate::layout::{self, LINE, header};
use crate::region::Region;
use crate::{Error, Result, Spec, os};

/// Words in a page of the smallest size.
const PAGE: usize = 512;
/// Words by which a sealed file grows, once it is large.
const LONGEST_STEP: usize = 1 << 20;

/// How much a new file should be ready for. Neither figure is a limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizing {
    /// Series that the index takes before it has to grow.
    pub series: u64,
    /// Bytes to reserve for them now, if the file system has them.
    pub bytes: u64,
}

/// A snapshot file, open for writing. The caller holds the snapshot's lock.
pub struct WritableStore(pub(super) Store);

impl Deref for WritableStore {
    type Target = Store;

    #[inline(always)]
    fn deref(&self) -> &Store {
        &self.0
    }
}

impl WritableStore {
    /// Makes a snapshot with no series and no lanes in the empty `file`.
    pub fn create(
        file: File,
        path: PathBuf,
        spec: &Spec,
        kind: Kind,
        sizing: Sizing,
    ) -> Result<Self> {
        spec.check()?;
        let description = serde_json::to_vec(spec).expect("a spec is plain data");
        let top = (header::DESCRIPTION + description.len().div_ceil(8)).next_multiple_of(LINE);
        let mut words = vec![0; top];
        words[header::MAGIC] = layout::MAGIC;
        words[header::VERSION] = layout::VERSION;
        words[header::KIND] = kind as u64;
        words[header::INCARNATION] = os::random_id()?;
        words[header::SEED] = os::random_id()?;
        words[header::CREATED] = os::now() as u64;
        words[header::DESCRIPTION_LEN] = description.len() as u64;
        words[header::HEADER_CRC] =
            header_crc(&std::array::from_fn(|offset| words[offset]), &description);
        words[header::BOOT_ID..][..2].copy_from_slice(&os::boot_id()?);
        words[header::TOP] = top as u64;
        bytemuck::cast_slice_mut(&mut words[header::DESCRIPTION..])[..description.len()]
            .copy_from_slice(&description);
        file.write_all_at(bytemuck::cast_slice(&words), 0).map_err(Error::io("write", &path))?;

        let store = Self(Store::from_region(Region::map(file, path, true)?)?);
        store.set_header(header::TABLE, store.allocate_table(sizing.series)?);
        let _ = store.region.grow(store.top().saturating_add(sizing.bytes as usize / 8));
        Ok(store)
    }

    /// Takes over a live file, and finishes whatever its last writer was killed in.
    pub fn recover(file: File, path: PathBuf) -> Result<Self> {
        let store = Self(Store::from_region(Region::map(file, path, true)?)?);
        if store.kind != Kind::Live {
            return Err(store.damaged("a sealed file has taken the live file's name"));
        }
        store.region.words(0, store.top())?;
        store.finish_registration()?;
        store.finish_writes()?;
        Ok(store)
    }

    pub(super) fn set_header(&self, offset: usize, value: u64) {
        self.header_word(offset).store(value, Release);
    }

    pub(super) fn top(&self) -> usize {
        self.header(header::TOP) as usize
    }

    /// Finds `len` words of zeros. They are never handed out again, even if the writer is killed
    /// before it has used them.
    pub(super) fn allocate(&self, len: usize) -> Result<usize> {
        let offset = self.top();
        let top = offset.saturating_add(len.next_multiple_of(LINE));
        if top > self.region.known().len() {
            // A sealed file is trimmed later. Long steps let the kernel cache it in large pieces,
            // which it fills three times as fast.
            let roomy = match self.kind {
                Kind::Live => with_room(top, 32),
                _ => top.next_multiple_of(top.clamp(PAGE, LONGEST_STEP).next_power_of_two()),
            };
            self.region.grow(roomy).or_else(|_| self.region.grow(top))?;
        }
        self.set_header(header::TOP, top as u64);
        Ok(offset)
    }

    /// Whether [`Self::reserve_ahead`] has work to do.
    pub fn is_nearly_full(&self) -> bool {
        let series = self.spec.series_bytes() as usize / 8;
        // A series that would not fit in the reserve anyway makes its own room.
        let top = self.top();
        series < top / 16 && self.region.known().len() < with_room(top, 32)
    }

    /// Lengthens the file before a writer has to, and returns the new words.
    pub fn reserve_ahead(&self) -> Result<Range<usize>> {
        let before = self.region.known().len();
        if self.is_nearly_full() {
            self.region.grow(with_room(self.top(), 16))?;
        }
        Ok(before..self.region.known().len())
    }

    /// The words in use, and the words in reserve.
    pub fn extent(&self) -> (Range<usize>, Range<usize>) {
        let len = self.region.known().len();
        (0..self.top().min(len), self.top().min(len)..len)
    }

    /// Takes the page faults of `words` now, so that no write has to.
    pub fn populate(&self, words: Range<usize>, for_writing: bool) {
        self.region.populate(words, for_writing);
    }
}

/// `top` and a fraction more, in whole pages.
fn with_room(top: usize, fraction: usize) -> usize {
    const MOST_ROOM: usize = 1 << 28;
    top.saturating_add(top.min(MOST_ROOM) / fraction) / PAGE * PAGE + PAGE
}
