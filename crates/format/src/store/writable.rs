//! Creating a file, and taking one over.

use std::fs::File;
use std::ops::Deref;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Release;

use rustix::fs::{MemfdFlags, memfd_create};

use super::{DEDUP_RESET, Store};
use crate::head::FIXED;
use crate::layout::{LINE, header};
use crate::region::Region;
use crate::{Error, Head, Kind, Result, Spec, os};

/// How much a new file should be ready for. Neither figure is a limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizing {
    /// Series that the index takes before it has to grow.
    pub series: u64,
    /// Bytes to reserve for them now, if the file system has them.
    pub bytes: u64,
}

impl Sizing {
    /// For a copy of so many series.
    pub fn for_series(series: u32) -> Self {
        Self { series: series.into(), bytes: 0 }
    }
}

/// A snapshot file, open for writing. The caller holds the snapshot's lock.
pub struct WritableStore {
    pub(super) store: Store,
    /// Held while the file gains blocks.
    pub(super) growth: Mutex<()>,
}

impl Deref for WritableStore {
    type Target = Store;

    #[inline(always)]
    fn deref(&self) -> &Store {
        &self.store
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
        os::forbid_copy_on_write(&file);
        Self::begin(file, path, Head::compose(spec, kind, os::random_id()?, os::now())?, sizing)
    }

    /// As [`Self::create`], in this process's memory, for what the file `origin` holds.
    pub(crate) fn standing_for(
        origin: File,
        path: PathBuf,
        head: ([u64; FIXED], Vec<u8>),
        sizing: Sizing,
    ) -> Result<Self> {
        let file = memfd_create("ticksnap", MemfdFlags::CLOEXEC);
        let mut copy =
            Self::begin(file.map_err(Error::io("unpack", &path))?.into(), path, head, sizing)?;
        copy.store.origin = Some(origin);
        Ok(copy)
    }

    fn begin(
        file: File,
        path: PathBuf,
        (fixed, description): ([u64; FIXED], Vec<u8>),
        sizing: Sizing,
    ) -> Result<Self> {
        let top = (header::DESCRIPTION + description.len().div_ceil(8)).next_multiple_of(LINE);
        let mut words = vec![0; top];
        words[..FIXED].copy_from_slice(&fixed);
        words[header::TOP] = top as u64;
        bytemuck::cast_slice_mut(&mut words[header::DESCRIPTION..])[..description.len()]
            .copy_from_slice(&description);
        file.write_all_at(bytemuck::cast_slice(&words), 0).map_err(Error::io("write", &path))?;

        let store = Self::map(file, path)?;
        store.note_boot()?;
        store.set_header(header::TABLE, store.allocate_table(sizing.series)?);
        let _ = store.grow(store.top().saturating_add(sizing.bytes as usize / 8));
        Ok(store)
    }

    fn map(file: File, path: PathBuf) -> Result<Self> {
        let store = Store::from_region(Region::map(file, path, true)?)?;
        Ok(Self { store, growth: Mutex::default() })
    }

    /// Takes over a live file, and finishes whatever its last writer was killed in.
    pub fn recover(file: File, path: PathBuf) -> Result<Self> {
        let store = Self::map(file, path)?;
        if store.kind != Kind::Live {
            return Err(store.damaged("a sealed file has taken the live file's name"));
        }
        // A new journal is counted before the file is lengthened for it.
        let furthest = store.region.known().len() + store.journal_len() + LINE;
        if !(header::DESCRIPTION..furthest).contains(&store.top()) {
            return Err(store.damaged("its header has the wrong length"));
        }
        store.finish_registration()?;
        store.finish_writes()?;
        Ok(store)
    }

    /// Finishes the write that each lane's last writer may have been killed in.
    fn finish_writes(&self) -> Result<()> {
        let mut record = vec![0; self.spec.schema.size()];
        for lane in self.lanes()? {
            let position = lane.last_prepared(self);
            if lane.is_published(self, position) {
                continue;
            }
            let entry = lane.read(self, position, &mut record);
            let entry = entry.ok_or_else(|| self.damaged("its journal has the wrong stamp"))?;
            let slots = || self.slots(self.series(entry.series)?, entry.number);
            let slots = (entry.series != DEDUP_RESET).then(slots).transpose()?;
            lane.of(self).finish(position, slots, entry, &record);
        }
        Ok(())
    }

    /// Records this boot. A writer does so often, since the clock may be set meanwhile.
    pub fn note_boot(&self) -> Result<()> {
        let boot = os::Boot::this()?;
        // Storing what is there already would make the page dirty.
        if self.header(header::BOOT_TIME).abs_diff(boot.time as u64) > 100_000_000 {
            self.set_header(header::BOOT_TIME, boot.time as u64);
        }
        if self.header(header::BOOT_ID) | self.header(header::BOOT_ID + 1) == 0 {
            self.set_header(header::BOOT_VEILED, boot.is_veiled.into());
            (0..2).for_each(|word| self.set_header(header::BOOT_ID + word, boot.id[word]));
        }
        Ok(())
    }

    /// Sets [`Store::generation`].
    pub fn set_generation(&self, generation: u64) {
        self.set_header(header::GENERATION, generation);
    }

    pub(super) fn set_header(&self, offset: usize, value: u64) {
        self.header_word(offset).store(value, Release);
    }
}
