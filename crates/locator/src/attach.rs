//! Choosing the file that a reader can trust, and noticing when it no longer can.

use std::fs::File;
use std::path::PathBuf;

use ticksnap_format::{
    Archive, Beacon, Error, Head, Kind, Remedy, Result, Status, Store, generation_of,
};

use crate::{Folder, Place, file, is_served};

/// A snapshot, mapped read-only.
pub struct Attachment {
    store: Store,
    /// Mapped before the store was opened, so that no replacement falls between the two.
    beacon: Beacon,
    /// For a copy of a live file of format 1: the beacon, and the file's heartbeat. A writer of the
    /// release that made it could start without changing the beacon.
    watched: Option<[Beacon; 2]>,
    /// For any other file than a live one: [`Place::traces`] before it was read.
    traces: Traces,
    place: Place,
}

fn open(folder: Option<&Folder>, name: &str) -> Result<Option<(File, PathBuf)>> {
    let Some(folder) = folder else { return Ok(None) };
    Ok(folder.read(name)?.map(|file| (file, folder.path().join(name))))
}

/// The length of a checkpoint, and the inode of the live file beside it.
type Traces = (Option<u64>, Option<u64>);

impl Place {
    /// Maps the snapshot, if it exists.
    pub fn attach(&self) -> Result<Option<Attachment>> {
        // A writer may replace the file between any two steps, but hardly several times in a row.
        let mut attempts = 4;
        loop {
            let beacon = match open(self.durable_folder()?.as_ref(), file::LOCK)? {
                Some((file, path)) => Beacon::map(file, path)?,
                None => Beacon::missing(),
            };
            let Some((file, path)) = self.trusted_file()? else { return Ok(None) };
            let attachment = self.attach_to(file, path, beacon)?;
            let is_live = attachment.store.kind() == Kind::Live && attachment.watched.is_none();
            attempts -= 1;
            if attempts == 0 || attachment.is_undisturbed() || (!is_live && attachment.is_current())
            {
                return Ok(Some(attachment));
            }
        }
    }

    fn attach_to(&self, file: File, path: PathBuf, mut beacon: Beacon) -> Result<Attachment> {
        let (head, mut watched) = (Head::read(&file, &path)?, None);
        if head.is_of_format_1() && head.kind() == Some(Kind::Live) {
            let again = file.try_clone().map_err(Error::io("open", &path))?;
            let heartbeat = Beacon::of_heartbeat(again, path.clone())?;
            watched = Some([std::mem::replace(&mut beacon, Beacon::missing()), heartbeat]);
        }
        let traces =
            if head.kind() == Some(Kind::Live) { (None, None) } else { self.traces(&file) };
        let store = self.open_store(file, path)?;
        if store.kind() == Kind::Live {
            beacon.expect(store.incarnation());
        }
        Ok(Attachment { store, beacon, watched, traces, place: self.clone() })
    }

    /// What any writer changes. The checkpoint's name is no guide, since it is appended to.
    fn traces(&self, checkpoint: &File) -> Traces {
        let live = self.live_folder().ok().flatten().and_then(|folder| folder.inode(file::LIVE));
        (checkpoint.metadata().ok().map(|it| it.len()), live)
    }

    /// Opens one of its files for reading.
    pub fn open_store(&self, file: File, path: PathBuf) -> Result<Store> {
        let head = Head::read(&file, &path)?;
        if head.is_of_format_1() && head.kind() == Some(Kind::Live) && self.has_writer()? {
            let reason =
                "an older release of ticksnap is writing it; restart the writer with this one";
            return Err(Error::Refused { path, reason: reason.into() });
        }
        let store = Store::open(file, path).map_err(self.remedy())?;
        store.set_remedy(self.remedy());
        Ok(store)
    }

    /// Points from a damaged live file to the checkpoint, if that is sound.
    pub fn remedy(&self) -> Remedy {
        let place = self.clone();
        let sound_checkpoint = move || {
            let (file, path) = place.sealed_file().ok()??;
            let time = Archive::open(file, path.clone()).ok()?.checked_time().ok()?;
            Some((path, Status::since(time).as_secs()))
        };
        Box::new(move |error| {
            let (path, reason) = match &error {
                Error::Damaged { path, reason, .. } => (path, reason.as_str()),
                Error::NotASnapshot { path } => (path, "it does not begin as a snapshot does"),
                _ => return error,
            };
            match path.ends_with(file::LIVE).then(&sound_checkpoint).flatten() {
                None => error,
                Some((checkpoint, age)) => Error::Damaged {
                    remedy: format!(
                        "its checkpoint, {}, is sound and {age} s old: to go back to it, stop any writer and delete {}",
                        checkpoint.display(),
                        path.display()
                    ),
                    path: path.clone(),
                    reason: reason.into(),
                },
            }
        })
    }

    /// The live file if it has a writer, or if it is of this boot and no older than the checkpoint.
    /// Otherwise the sealed file.
    pub fn trusted_file(&self) -> Result<Option<(File, PathBuf)>> {
        // Read first, since a live file gets each generation before its checkpoint does.
        let sealed = self.sealed_file();
        let generation = match &sealed {
            Ok(Some((file, path))) => generation_of(file, path),
            _ => 0,
        };
        if let Some(folder) = self.live_folder()?
            && let Some((file, path)) = open(Some(&folder), file::LIVE)?
        {
            let head = Head::read(&file, &path).map_err(self.remedy())?;
            let is_newer =
                generation == 0 || (!head.is_of_format_1() && head.generation() >= generation);
            if (is_newer && head.is_of_this_boot(folder.is_volatile()?)?) || self.has_writer()? {
                return Ok(Some((file, path)));
            }
        }
        sealed
    }

    /// The checkpoint, or the file of a frozen snapshot.
    pub fn sealed_file(&self) -> Result<Option<(File, PathBuf)>> {
        open(self.durable_folder()?.as_ref(), file::CHECKPOINT)
    }

    /// Asks the kernel whether a writer has the snapshot open.
    pub fn has_writer(&self) -> Result<bool> {
        Ok(open(self.durable_folder()?.as_ref(), file::LOCK)?
            .is_some_and(|(lock, _)| is_served(&lock)))
    }
}

impl Attachment {
    /// The mapped file.
    #[inline(always)]
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The snapshot's address.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// A quick test that implies [`Self::is_current`].
    #[inline(always)]
    pub fn is_undisturbed(&self) -> bool {
        self.beacon.is_as_expected()
    }

    /// Whether the file is still the snapshot.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.is_undisturbed() || self.survives_signal()
    }

    #[cold]
    fn survives_signal(&self) -> bool {
        if let Some([beacon, heartbeat]) = &self.watched {
            return heartbeat.is_as_expected() && (beacon.is_as_expected() || self.is_in_place());
        }
        // A checkpoint keeps its name when a writer returns, so only the signal can speak for it.
        (self.store.kind() == Kind::Live || self.beacon.is_unsettled()) && self.is_in_place()
    }

    /// Asks the file system whether the file is still the snapshot. Unlike [`Self::is_current`],
    /// this also notices a folder that was deleted from outside while no writer was running.
    pub fn is_in_place(&self) -> bool {
        let holds = |folder: Result<Option<Folder>>, name| {
            folder.is_ok_and(|folder| {
                folder.is_some_and(|folder| folder.holds(name, self.store.file()))
            })
        };
        match self.store.kind() {
            Kind::Live => holds(self.place.live_folder(), file::LIVE),
            _ => {
                holds(self.place.durable_folder(), file::CHECKPOINT)
                    && self.place.traces(self.store.file()) == self.traces
                    && !self.place.has_writer().unwrap_or(false)
            }
        }
    }
}
