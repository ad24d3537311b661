//! Files that are unpacked before use, so that there is one way to read a snapshot.

use std::fs::File;
use std::path::PathBuf;

use crate::checkpoint::Log;
use crate::head::FIXED;
use crate::layout::header;
use crate::{Error, Head, Kind, Result, Sizing, Spec, WritableStore, format_1};

/// A checkpoint, or any file of format 1.
pub struct Archive {
    file: File,
    path: PathBuf,
    head: Head,
    spec: Spec,
    kind: Kind,
}

impl Archive {
    /// Reads its description.
    pub fn open(file: File, path: PathBuf) -> Result<Self> {
        let head = Head::read(&file, &path)?;
        let description = match (head.is_of_format_1(), head.is_archive()) {
            (true, _) => format_1::DESCRIPTION,
            (false, true) => FIXED,
            (false, false) => header::DESCRIPTION,
        };
        let (spec, kind) = head.describe(&file, &path, description)?;
        if !head.is_archive() {
            return Err(Error::damaged(path, "a live file has taken the checkpoint's name"));
        }
        Ok(Self { file, path, head, spec, kind })
    }

    /// The schema and the stored options.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Whether it is of format 1.
    pub fn is_of_format_1(&self) -> bool {
        self.head.is_of_format_1()
    }

    /// When the checkpoint was made. Fails unless it is one that passes its checksums.
    pub fn checked_time(&self) -> Result<i64> {
        match self.is_of_format_1() {
            true => format_1::check(&self.file, &self.path, &self.head),
            false => Ok(Log::open(&self.file, &self.path, &self.head)?.last.time),
        }
    }

    /// Copies everything into the empty store that `create` makes.
    pub fn unpack(
        &self,
        create: impl FnOnce(Sizing) -> Result<WritableStore>,
    ) -> Result<WritableStore> {
        self.unpack_as(|sizing, _, _| create(sizing))
    }

    /// Copies everything into a store that only this process has.
    pub fn in_memory(self) -> Result<WritableStore> {
        self.unpack_as(|sizing, version, created| {
            // The same in every process, so that they agree on a cursor.
            let incarnation = (self.head.word(header::INCARNATION) ^ version).max(1);
            let head = Head::compose(&self.spec, self.kind, incarnation, created)?;
            let origin = self.file.try_clone().map_err(Error::io("open", &self.path))?;
            WritableStore::standing_for(origin, self.path.clone(), head, sizing)
        })
    }

    /// `create` also gets a word that changes with the content, and the time of the file.
    fn unpack_as(
        &self,
        create: impl FnOnce(Sizing, u64, i64) -> Result<WritableStore>,
    ) -> Result<WritableStore> {
        let len = self.file.metadata().map_err(Error::io("inspect", &self.path))?.len();
        // A damaged count must not make a small file ask for a huge index.
        let sizing = |series: u64| Sizing { series: series.min(len / 2), bytes: 0 };
        if self.is_of_format_1() {
            let created = format_1::check(&self.file, &self.path, &self.head)?;
            let (series, version) =
                (self.head.word(header::SERIES), self.head.word(header::HEARTBEAT));
            let store = create(sizing(series), !version, created)?;
            return format_1::convert(&self.file, &self.path, &self.head, &store).map(|()| store);
        }
        let log = Log::open(&self.file, &self.path, &self.head)?;
        let store = create(sizing(log.last.series), log.last.generation, log.last.time)?;
        log.replay(&store).map(|()| store)
    }
}
