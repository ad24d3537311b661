//! The files of a snapshot, as the holder of its lock changes them.
//!
//! One rule keeps every step safe from a kill or a power cut: the live file counts if it was written
//! in this boot and is no older than the checkpoint, and otherwise the checkpoint does.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use ticksnap_format::{
    Archive, Beacon, Checkpointer, Error, Head, Kind, Result, Sizing, Spec, Store, WritableStore,
    generation_of, os,
};
use ticksnap_locator::{Folders, Lock, Place, file, is_served};

/// What a snapshot holds when its lock is taken.
pub(crate) enum Found {
    Nothing,
    /// With its checkpoint, if that can be appended to.
    Live(Box<(WritableStore, Option<Checkpointer>)>),
    Archived(Box<Archive>),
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
        if folders.live.read(file::LIVE)?.is_some_and(|live| is_served(&live)) {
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

    /// Whether the checkpoint's name still leads to this one.
    pub fn holds(&self, checkpointer: &Checkpointer) -> bool {
        self.folders.durable.holds(file::CHECKPOINT, checkpointer.file())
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

    /// Opens the file that counts, finishes what its last writer left undone, and checks it.
    pub fn load(&self) -> Result<Found> {
        self.must_not_be_frozen()?;
        let Some((found, path)) = self.place.trusted_file()? else { return Ok(Found::Nothing) };
        if Head::read(&found, &path)?.is_archive() || !path.ends_with(file::LIVE) {
            return Ok(Found::Archived(
                Archive::open(found, path).map_err(self.place.remedy())?.into(),
            ));
        }
        let live = self.folders.live.write(file::LIVE, self.folders.access)?;
        let live = live.ok_or_else(|| Error::Deleted { path: path.clone() })?;
        let live = WritableStore::recover(live, path).map_err(self.place.remedy())?;
        live.set_remedy(self.place.remedy());
        // Damage must be found before it can get into a checkpoint.
        live.verify_structure()?;
        let checkpointer = self.resume_checkpoint(&live)?;
        Ok(Found::Live(Box::new((live, checkpointer))))
    }

    /// As [`Self::load`], with an archive unpacked in memory.
    pub fn load_for_copying(&self) -> Result<Option<WritableStore>> {
        Ok(match self.load()? {
            Found::Nothing => None,
            Found::Live(live) => Some(live.0),
            Found::Archived(archive) => {
                let is_of_format_1 = archive.is_of_format_1();
                let copy = archive.in_memory().map_err(self.place.remedy())?;
                is_of_format_1.then(|| self.take_bookmark_file(&copy)).transpose()?;
                Some(copy)
            }
        })
    }

    fn resume_checkpoint(&self, live: &WritableStore) -> Result<Option<Checkpointer>> {
        let Folders { durable, access, .. } = &self.folders;
        // One that is read-only, as a backup may be, is replaced.
        let Ok(Some(file)) = durable.write(file::CHECKPOINT, *access) else { return Ok(None) };
        let resumed = Checkpointer::resume(file, durable.path().join(file::CHECKPOINT), live)?;
        // Its last writer may have been killed before it, or its name, reached the disk.
        Ok(resumed.and_then(|mut it| it.sync().and_then(|()| durable.sync()).ok().map(|()| it)))
    }

    /// Format 1 kept the bookmark in a file of its own.
    fn take_bookmark_file(&self, store: &WritableStore) -> Result<()> {
        let (folder, mut bytes) = (&self.folders.durable, Vec::new());
        let Some(mut file) = folder.read(file::BOOKMARK)? else { return Ok(()) };
        file.read_to_end(&mut bytes)
            .map_err(Error::io("read", folder.path().join(file::BOOKMARK)))?;
        store.set_bookmark(&bytes)
    }

    /// Fails if the snapshot is frozen. One that is damaged is not known to be.
    pub fn must_not_be_frozen(&self) -> Result<()> {
        let head = self.place.sealed_file()?.and_then(|(file, path)| Head::read(&file, &path).ok());
        match head.and_then(|head| head.kind()) {
            Some(Kind::Frozen) => Err(Error::Frozen { snapshot: self.place.to_string() }),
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
        match self.load_for_copying() {
            Ok(Some(old)) => drop(self.draft_checkpoint(&old)?),
            Ok(None) | Err(Error::Damaged { .. } | Error::NotASnapshot { .. }) => return Ok(()),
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
        let live = self.draft_from(&Archive::open(kept, durable.path().join(file::REPLACED))?)?;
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
        let draft = create(sizing).or_else(|_| create(Sizing::default()))?;
        draft.set_remedy(self.place.remedy());
        Ok(draft)
    }

    /// Runs `draft`, which makes another successor. If it fails, the first is kept.
    pub fn redraft<T>(&self, draft: impl FnOnce() -> Result<T>) -> Result<T> {
        let live = &self.folders.live;
        live.rename(file::NEXT_LIVE, file::STAGED)?;
        let outcome = draft();
        match outcome {
            Ok(_) => live.unlink(file::STAGED).and(outcome),
            Err(_) => live.rename(file::STAGED, file::NEXT_LIVE).and(outcome),
        }
    }

    fn draft_from(&self, archive: &Archive) -> Result<WritableStore> {
        archive.unpack(|sizing| self.draft_live(archive.spec(), sizing))
    }

    /// Makes a live file of an archive. One of format 1 gets a new checkpoint too.
    pub fn restore(&self, archive: &Archive) -> Result<(WritableStore, Option<Checkpointer>)> {
        let live = self.draft_from(archive).map_err(self.place.remedy())?;
        // The first journal is made now, so that a disk too full for it replaces nothing.
        live.add_lanes(1)?;
        let checkpointer = if archive.is_of_format_1() {
            self.take_bookmark_file(&live)?;
            self.publish(&live)?
        } else {
            self.rename_live()?;
            self.resume_checkpoint(&live)?
        };
        Ok((live, checkpointer))
    }

    /// Puts a draft in the live file's place, and returns its checkpoint. Unless that has failed,
    /// which its status then says, what it replaces cannot come back after a power cut.
    pub fn publish(&self, draft: &WritableStore) -> Result<Option<Checkpointer>> {
        if !self.takes_checkpoints() {
            self.delete_checkpoint()?;
            self.rename_live()?;
            return self.folders.durable.unlink(file::BOOKMARK).map(|()| None);
        }
        let old = self.place.sealed_file()?.map_or(0, |(file, path)| generation_of(&file, &path));
        draft.set_generation(old);
        let (begun, checkpointer) = (os::now(), self.draft_checkpoint(draft)?);
        self.rename_live()?;
        let committed = self.commit_sealed();
        draft.note_checkpoint(committed.as_ref().map(|()| begun));
        Ok(committed.ok().map(|()| checkpointer))
    }

    fn rename_live(&self) -> Result<()> {
        self.unsettle().and_then(|()| self.folders.live.rename(file::NEXT_LIVE, file::LIVE))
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

    /// Runs `write` on the sealed file's successor, which a failure deletes.
    pub fn draft_sealed<T>(&self, write: impl FnOnce(File, PathBuf) -> Result<T>) -> Result<T> {
        let Folders { durable, access, .. } = &self.folders;
        let file = durable.create_file(file::NEXT_CHECKPOINT, *access)?;
        write(file, durable.path().join(file::CHECKPOINT))
            .inspect_err(|_| drop(durable.unlink(file::NEXT_CHECKPOINT)))
    }

    /// A whole checkpoint, on the disk, of a file that is not being written.
    fn draft_checkpoint(&self, store: &WritableStore) -> Result<Checkpointer> {
        self.draft_sealed(|file, path| {
            let mut checkpointer = Checkpointer::begin(file, path, store)?;
            checkpointer.commit(store, Duration::ZERO).map(|_| checkpointer)
        })
    }

    /// Makes a frozen snapshot of what `fill` adds.
    pub fn freeze(
        &self,
        spec: &Spec,
        series: u32,
        fill: impl FnOnce(&WritableStore) -> Result<()>,
    ) -> Result<()> {
        self.draft_sealed(|file, path| {
            let draft =
                WritableStore::create(file, path, spec, Kind::Frozen, Sizing::for_series(series))?;
            fill(&draft).and_then(|()| draft.seal())
        })?;
        self.commit_sealed()
    }

    pub fn commit_sealed(&self) -> Result<()> {
        self.folders.durable.rename(file::NEXT_CHECKPOINT, file::CHECKPOINT)?;
        self.folders.durable.sync()?;
        self.folders.durable.unlink(file::BOOKMARK)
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

    pub fn discard_drafts(&self) -> Result<()> {
        self.folders.live.unlink(file::STAGED)?;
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
        if !live.has(file::LIVE) && !durable.has(file::CHECKPOINT) {
            let _ = (self.dismiss_readers(), durable.unlink(file::BOOKMARK));
            for folder in self.live_lock.is_some().then_some(live).into_iter().chain([durable]) {
                let _ = folder.unlink(file::LOCK);
                folder.remove_if_empty();
            }
        }
    }
}
