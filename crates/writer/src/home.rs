//! The files of a snapshot, as the holder of its lock changes them.
//!
//! One rule keeps every step safe from a kill or a power cut: the live file counts if it was
//! written in this boot, and otherwise the checkpoint does. Both are only ever replaced whole.

use std::io::Read;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use ticksnap_format::os::{self, Lock};
use ticksnap_format::{Beacon, Boot, Error, Kind, Result, Sizing, Spec, Store, WritableStore};
use ticksnap_locator::{Folders, Place, file};

use crate::copy::{self, Pause};

/// What a snapshot holds when its lock is taken.
pub(crate) enum Found {
    Nothing,
    Live(WritableStore),
    Checkpoint(Store),
}

pub(crate) struct Home {
    pub place: Place,
    folders: Folders,
    pub lock: Lock,
    /// Keeps out a writer whose locator has the same `SAVE_SNAPSHOT_DIR` but another `CHECKPOINT_DIR`.
    live_lock: Option<Lock>,
    /// A lock on the live file itself, which keeps out the next writer even if `lock` is deleted.
    guard: Mutex<Option<Lock>>,
}

impl Home {
    /// Takes the lock, and sweeps up after a holder that was killed.
    pub fn acquire(place: &Place) -> Result<Self> {
        let mut attempts = 16;
        let home = loop {
            attempts -= 1;
            match Self::try_acquire(place) {
                // The holder before us removed the empty folder just as we opened it.
                Err(Error::Io { cause, .. })
                    if cause.kind() == std::io::ErrorKind::NotFound && attempts > 0 => {}
                result => break result?,
            }
        };
        home.discard_drafts()?;
        home.lock.light_beacon()?;
        Ok(home)
    }

    fn try_acquire(place: &Place) -> Result<Self> {
        let folders = place.create_folders()?;
        if folders.live.read(file::LIVE)?.is_some_and(|live| os::is_served(&live)) {
            return Err(Error::WriterExists { snapshot: place.to_string() });
        }
        let lock_in = |folder| {
            Lock::try_acquire(folder, file::LOCK, folders.access)?
                .ok_or_else(|| Error::WriterExists { snapshot: place.to_string() })
        };
        let lock = lock_in(&folders.durable)?;
        let live_lock = (!folders.live.is_same(&folders.durable))
            .then(|| lock_in(&folders.live))
            .transpose()?;
        Ok(Self { place: place.clone(), folders, lock, live_lock, guard: Mutex::default() })
    }

    pub fn takes_checkpoints(&self) -> bool {
        self.folders.checkpoints
    }

    pub fn has_checkpoint(&self) -> bool {
        self.folders.durable.has(file::CHECKPOINT)
    }

    pub fn holds_lock(&self) -> bool {
        self.lock.is_at(&self.folders.durable, file::LOCK)
    }

    /// Fails if the live file or the lock was deleted from outside.
    pub fn check_in_place(&self, live: &Store) -> Result<()> {
        match (self.folders.live.holds(file::LIVE, live.file()), self.holds_lock()) {
            (true, true) => Ok(()),
            (true, false) => {
                Err(Error::Deleted { path: self.folders.durable.path().join(file::LOCK) })
            }
            (false, _) => Err(Error::Deleted { path: live.path().into() }),
        }
    }

    /// Opens the file that counts, and finishes what its last writer left undone.
    pub fn load(&self) -> Result<Found> {
        let Folders { live, durable, access, .. } = &self.folders;
        let (live_path, checkpoint_path) =
            (live.path().join(file::LIVE), durable.path().join(file::CHECKPOINT));
        if let Some(file) = live.write(file::LIVE, *access)?
            && Boot::of(&file, &live_path)? == Boot::This
        {
            return WritableStore::recover(file, live_path).map(Found::Live);
        }
        let Some(file) = durable.read(file::CHECKPOINT)? else { return Ok(Found::Nothing) };
        match Store::open(file, checkpoint_path)? {
            store if store.kind() == Kind::Checkpoint => Ok(Found::Checkpoint(store)),
            store if store.kind() == Kind::Frozen => {
                Err(Error::Frozen { snapshot: self.place.to_string() })
            }
            store => Err(store.damaged("a live file has taken the checkpoint's name")),
        }
    }

    /// Fails if the snapshot is frozen. One that is damaged is not known to be.
    pub fn must_not_be_frozen(&self) -> Result<()> {
        match self.folders.durable.read(file::CHECKPOINT)? {
            Some(file) if Kind::of(&file) == Some(Kind::Frozen) => {
                Err(Error::Frozen { snapshot: self.place.to_string() })
            }
            _ => Ok(()),
        }
    }

    /// Keeps what the snapshot holds for [`Self::revert`]. What an earlier replacement kept is worth
    /// more than what it left, and a damaged snapshot cannot be kept.
    pub fn keep_replaced(&self) -> Result<()> {
        let durable = &self.folders.durable;
        if durable.has(file::REPLACED) {
            return Ok(());
        }
        match self.load() {
            Ok(Found::Live(old)) => self.draft_checkpoint(&old, &copy::NoWriter)?,
            Ok(Found::Checkpoint(old)) => self.draft_checkpoint(&old, &copy::NoWriter)?,
            Ok(Found::Nothing) | Err(Error::Damaged { .. } | Error::NotASnapshot { .. }) => {
                return Ok(());
            }
            Err(error) => return Err(error),
        }
        durable.rename(file::NEXT_CHECKPOINT, file::REPLACED).and_then(|()| durable.sync())
    }

    pub fn forget_replaced(&self) -> Result<()> {
        self.folders.durable.unlink(file::REPLACED)
    }

    /// Brings back what [`Self::keep_replaced`] kept.
    pub fn revert(&self) -> Result<()> {
        let durable = &self.folders.durable;
        let Some(kept) = durable.read(file::REPLACED)? else {
            return Err(Error::NothingToRevert { snapshot: self.place.to_string() });
        };
        let kept = Store::open(kept, durable.path().join(file::REPLACED))?;
        let live = self.draft_live(kept.spec(), copy::sizing(&kept, kept.spec()))?;
        copy::all_series(&kept, &live, &copy::NoWriter)?;
        self.publish(&live)?;
        self.announce(&live)?;
        self.forget_replaced()
    }

    /// Begins the live file's successor.
    pub fn draft_live(&self, spec: &Spec, sizing: Sizing) -> Result<WritableStore> {
        let Folders { live, access, .. } = &self.folders;
        let create = |sizing| {
            let file = live.create_file(file::NEXT_LIVE, *access)?;
            WritableStore::create(file, live.path().join(file::LIVE), spec, Kind::Live, sizing)
        };
        // Hints must not be what makes a snapshot too large for its disk.
        create(sizing).or_else(|_| create(Sizing::default()))
    }

    /// Makes a live file of a checkpoint.
    pub fn restore(&self, checkpoint: &Store) -> Result<WritableStore> {
        let live =
            self.draft_live(checkpoint.spec(), copy::sizing(checkpoint, checkpoint.spec()))?;
        copy::all_series(checkpoint, &live, &copy::NoWriter)?;
        live.note_checkpoint(Ok(checkpoint.status().checkpoint.unwrap_or(0)));
        self.folders.live.rename(file::NEXT_LIVE, file::LIVE)?;
        Ok(live)
    }

    /// Puts a draft in the live file's place. What it replaces cannot come back after a power cut.
    pub fn publish(&self, draft: &WritableStore) -> Result<()> {
        self.swap_in(draft).and_then(|()| self.folders.durable.unlink(file::BOOKMARK))
    }

    fn swap_in(&self, draft: &WritableStore) -> Result<()> {
        let rename_live =
            || self.unsettle().and_then(|()| self.folders.live.rename(file::NEXT_LIVE, file::LIVE));
        if !self.takes_checkpoints() {
            self.delete_checkpoint()?;
            return rename_live();
        }
        let begun = os::now();
        self.draft_checkpoint(draft, &copy::NoWriter)?;
        draft.note_checkpoint(Ok(begun));
        if self.has_checkpoint() {
            self.commit_sealed()?;
            rename_live()
        } else {
            // The other way round, a waiting reader could open the checkpoint and be superseded at once.
            rename_live()?;
            self.commit_sealed()
        }
    }

    /// Tells readers of any other file that `live` is the snapshot now.
    pub fn announce(&self, live: &Store) -> Result<()> {
        self.lock.signal(live.incarnation())?;
        let mut guard = crate::lock(&self.guard);
        *guard = None;
        // It is only a second line of defence, so a writer goes on without it.
        *guard =
            Lock::try_acquire(&self.folders.live, file::LIVE, self.folders.access).ok().flatten();
        guard.as_ref().map(Lock::serve);
        Ok(())
    }

    /// Makes readers check their file's name for themselves, in case we are killed before we can
    /// tell them what became of it.
    fn unsettle(&self) -> Result<()> {
        self.lock.signal(Beacon::UNSETTLED)
    }

    /// Tells readers that their file is no longer the snapshot.
    pub fn dismiss_readers(&self) -> Result<()> {
        self.lock.signal(os::random_id()?)
    }

    /// Replaces the checkpoint with a scan of `live`.
    pub fn checkpoint(&self, live: &Store, pause: &dyn Pause) -> Result<()> {
        self.draft_checkpoint(live, pause)?;
        if !self.holds_lock() {
            return self.check_in_place(live);
        }
        self.commit_sealed()
    }

    fn draft_checkpoint(&self, live: &Store, pause: &dyn Pause) -> Result<()> {
        // The series that come during the scan are for the next checkpoint.
        let series = live.series_count().into();
        self.draft_sealed(live.spec(), Kind::Checkpoint, series, |draft| {
            copy::all_series(live, draft, pause)
        })
    }

    /// Writes the sealed file's successor, and waits until it is on the disk.
    pub fn draft_sealed(
        &self,
        spec: &Spec,
        kind: Kind,
        series: u64,
        fill: impl FnOnce(&WritableStore) -> Result<()>,
    ) -> Result<()> {
        let Folders { durable, access, .. } = &self.folders;
        let write = || {
            let file = durable.create_file(file::NEXT_CHECKPOINT, *access)?;
            let draft = WritableStore::create(
                file,
                durable.path().join(file::CHECKPOINT),
                spec,
                kind,
                Sizing { series, bytes: 0 },
            )?;
            fill(&draft)?;
            draft.seal()
        };
        write().inspect_err(|_| drop(durable.unlink(file::NEXT_CHECKPOINT)))
    }

    pub fn commit_sealed(&self) -> Result<()> {
        self.folders.durable.rename(file::NEXT_CHECKPOINT, file::CHECKPOINT)?;
        self.folders.durable.sync()
    }

    pub fn delete_checkpoint(&self) -> Result<()> {
        self.folders.durable.unlink(file::CHECKPOINT)?;
        // Even if it was gone already: whoever deleted it may have been killed before this step.
        self.folders.durable.sync()
    }

    /// Deletes the snapshot. The checkpoint goes first, so that a power cut cannot bring it back.
    pub fn remove(&self) -> Result<()> {
        self.unsettle()?;
        self.forget_replaced()?;
        self.delete_checkpoint()?;
        self.folders.live.unlink(file::LIVE)?;
        self.dismiss_readers()
    }

    pub fn bookmark(&self) -> Result<Option<Vec<u8>>> {
        let (folder, mut bytes) = (&self.folders.durable, Vec::new());
        let Some(mut file) = folder.read(file::BOOKMARK)? else { return Ok(None) };
        file.read_to_end(&mut bytes)
            .map_err(Error::io("read", folder.path().join(file::BOOKMARK)))?;
        Ok(Some(bytes))
    }

    pub fn set_bookmark(&self, bytes: &[u8]) -> Result<()> {
        let folder = &self.folders.durable;
        let draft = folder.create_file(file::NEXT_BOOKMARK, self.folders.access)?;
        let written = draft.write_all_at(bytes, 0).and_then(|()| draft.sync_all());
        written.map_err(Error::io("write", folder.path().join(file::NEXT_BOOKMARK)))?;
        folder.rename(file::NEXT_BOOKMARK, file::BOOKMARK).and_then(|()| folder.sync())
    }

    pub fn discard_drafts(&self) -> Result<()> {
        self.folders.durable.unlink(file::NEXT_BOOKMARK)?;
        self.folders.live.unlink(file::NEXT_LIVE)?;
        self.folders.durable.unlink(file::NEXT_CHECKPOINT)
    }
}

/// Leaves no draft behind, and no folder for a snapshot that does not exist.
impl Drop for Home {
    fn drop(&mut self) {
        if !self.holds_lock() {
            return;
        }
        let _ = self.discard_drafts();
        let Folders { live, durable, .. } = &self.folders;
        if !live.has(file::LIVE) && !self.has_checkpoint() {
            let _ = (self.dismiss_readers(), durable.unlink(file::BOOKMARK));
            for folder in self.live_lock.is_some().then_some(live).into_iter().chain([durable]) {
                let _ = folder.unlink(file::LOCK);
                folder.remove_if_empty();
            }
        }
    }
}
