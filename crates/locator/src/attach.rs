//! Choosing the file that a reader can trust, and noticing when it no longer can.

use std::fs::File;
use std::path::PathBuf;

use ticksnap_format::os::{self, Folder};
use ticksnap_format::{Beacon, Boot, Kind, Result, Store};

use crate::{Place, file};

/// A snapshot, mapped read-only.
pub struct Attachment {
    store: Store,
    /// Mapped before the store was opened, so that no replacement falls between the two.
    beacon: Beacon,
    place: Place,
}

fn open(folder: Option<&Folder>, name: &str) -> Result<Option<(File, PathBuf)>> {
    let Some(folder) = folder else { return Ok(None) };
    Ok(folder.read(name)?.map(|file| (file, folder.path().join(name))))
}

impl Place {
    /// Maps the snapshot, if it exists.
    pub fn attach(&self) -> Result<Option<Attachment>> {
        // A writer may replace the file between any two steps, but hardly several times in a row.
        let mut attempts = 4;
        loop {
            let mut beacon = match open(self.durable_folder()?.as_ref(), file::LOCK)? {
                Some((file, path)) => Beacon::map(file, path)?,
                None => Beacon::missing(),
            };
            let Some((file, path)) = self.trusted_file()? else { return Ok(None) };
            let store = Store::open(file, path)?;
            let is_live = store.kind() == Kind::Live;
            if is_live {
                beacon.expect(store.incarnation());
            }
            let attachment = Attachment { store, beacon, place: self.clone() };
            attempts -= 1;
            if attempts == 0 || attachment.is_undisturbed() || (!is_live && attachment.is_current())
            {
                return Ok(Some(attachment));
            }
        }
    }

    /// The live file if it was written in this boot or has a writer, or else the sealed file.
    pub fn trusted_file(&self) -> Result<Option<(File, PathBuf)>> {
        if let Some((file, path)) = open(self.live_folder()?.as_ref(), file::LIVE)?
            && (Boot::of(&file, &path)? == Boot::This || self.has_writer()?)
        {
            return Ok(Some((file, path)));
        }
        self.sealed_file()
    }

    /// The checkpoint, or the file of a frozen snapshot.
    pub fn sealed_file(&self) -> Result<Option<(File, PathBuf)>> {
        open(self.durable_folder()?.as_ref(), file::CHECKPOINT)
    }

    /// Asks the kernel whether a writer has the snapshot open.
    pub fn has_writer(&self) -> Result<bool> {
        Ok(open(self.durable_folder()?.as_ref(), file::LOCK)?
            .is_some_and(|(lock, _)| os::is_served(&lock)))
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
                    && !self.place.has_writer().unwrap_or(false)
            }
        }
    }
}
