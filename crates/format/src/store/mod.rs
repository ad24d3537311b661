//! One mapped snapshot file: [`Store`] reads it, and [`WritableStore`] changes it.
//!
//! Every offset that comes from the file is checked before it is used, and every loop over the
//! file is bounded, so that no content can crash or hang a program.

mod append;
mod bookmark;
mod copy;
mod directory;
mod health;
mod index;
mod key;
mod lane;
mod register;
pub(crate) mod seal;
mod series;
mod space;
mod verify;
mod writable;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

pub use append::Appender;
pub use directory::SeriesAt;
pub(crate) use health::Health;
pub use health::{Feed, Status};
pub use key::{Grouping, Key, symbol_of};
pub use lane::{DEDUP_RESET, Lane};
pub use writable::{Sizing, WritableStore};

use self::index::Hasher;
use crate::layout::header;
use crate::protocol::{Shape, acquire};
use crate::region::Region;
use crate::spec::Widths;
use crate::{Archive, Error, Head, Kind, Remedy, Result, Spec};

/// A snapshot file, open for reading.
pub struct Store {
    region: Region,
    /// The archive that it was unpacked from, if it lies in this process's memory.
    origin: Option<File>,
    spec: Spec,
    grouping: Grouping,
    widths: Widths,
    ring: Shape,
    kind: Kind,
    incarnation: u64,
    hasher: Hasher,
}

impl Store {
    /// Maps `file` read-only, or unpacks it if it is an [`Archive`]. Only a live file has no
    /// checksum to pass first.
    pub fn open(file: File, path: PathBuf) -> Result<Self> {
        if Head::read(&file, &path)?.is_archive() {
            return Ok(Archive::open(file, path)?.in_memory()?.store);
        }
        let store = Self::from_region(Region::map(file, path, false)?)?;
        if store.kind != Kind::Live {
            seal::check(store.file(), store.path(), store.header(header::FILE_CRC))?;
        }
        Ok(store)
    }

    fn from_region(region: Region) -> Result<Self> {
        let head = Head::read(region.file(), region.path())?;
        let (spec, kind) = head.describe(region.file(), region.path(), header::DESCRIPTION)?;
        let length = (head.word(header::LENGTH) as usize).max(header::DESCRIPTION);
        region.follow_growth()?;
        if region.known().len() < length {
            return Err(region.damaged("it has been cut short"));
        }
        Ok(Self {
            origin: None,
            kind,
            incarnation: head.word(header::INCARNATION),
            hasher: Hasher::new(head.word(header::SEED)),
            grouping: Grouping::new(&spec)?,
            widths: spec.widths(),
            ring: spec.ring(),
            spec,
            region,
        })
    }

    /// Has `remedy` complete each later error about damage.
    pub fn set_remedy(&self, remedy: Remedy) {
        self.region.remedy.get_or_init(|| remedy);
    }

    /// The schema and the stored options.
    #[inline(always)]
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// How records are split into groups.
    #[inline(always)]
    pub fn grouping(&self) -> &Grouping {
        &self.grouping
    }

    /// What the file is for.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The file's random id.
    #[inline(always)]
    pub fn incarnation(&self) -> u64 {
        self.incarnation
    }

    /// The last checkpoint that was begun from this file, or that it follows.
    pub fn generation(&self) -> u64 {
        self.header(header::GENERATION)
    }

    /// The open file.
    pub fn file(&self) -> &File {
        self.origin.as_ref().unwrap_or(self.region.file())
    }

    /// Where the file is, or will be once it is complete.
    pub fn path(&self) -> &Path {
        self.region.path()
    }

    /// The bytes that the file takes now.
    pub fn file_size(&self) -> Result<u64> {
        use std::os::unix::fs::MetadataExt;
        let file = self.file().metadata().map_err(Error::io("inspect", self.path()))?;
        Ok(file.len().min(file.blocks() * 512))
    }

    /// The error for a file whose content makes no sense.
    #[cold]
    pub fn damaged(&self, reason: &str) -> Error {
        self.region.damaged(reason)
    }

    #[inline(always)]
    fn header_word(&self, offset: usize) -> &AtomicU64 {
        &self.region.known()[offset]
    }

    #[inline(always)]
    fn header(&self, offset: usize) -> u64 {
        acquire(self.header_word(offset))
    }
}
