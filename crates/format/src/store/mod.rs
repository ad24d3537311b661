//! One mapped snapshot file: [`Store`] reads it, and [`WritableStore`] changes it.
//!
//! Every offset that comes from the file is checked before it is used, and every loop over the
//! file is bounded, so that no content can crash or hang a program.

mod append;
mod directory;
mod health;
mod index;
mod key;
mod lane;
mod register;
mod seal;
mod series;
mod ticks;
mod verify;
mod writable;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use rapidhash::v3::RapidSecrets;

pub use append::Appender;
pub use health::{Feed, Status};
pub use key::{Grouping, Key, symbol_of};
pub use lane::{DEDUP_RESET, Lane};
pub use series::{Newest, SeriesAt};
pub use ticks::{RawTick, RawTicks};
pub use writable::{Sizing, WritableStore};

use crate::layout::{self, header};
use crate::protocol::acquire;
use crate::region::Region;
use crate::sync::load_bytes;
use crate::{Error, Result, Spec, os};

/// What a file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Writers append to it.
    Live = 1,
    /// A sealed copy of a live file, which stands in for it after a reboot.
    Checkpoint = 2,
    /// A sealed cut that is a snapshot of its own.
    Frozen = 3,
}

impl Kind {
    /// What `file` says that it is, if it is a snapshot's.
    pub fn of(file: &File) -> Option<Self> {
        let mut words = [0u64; header::KIND + 1];
        file.read_exact_at(bytemuck::bytes_of_mut(&mut words), 0).ok()?;
        let mut kinds = [Self::Live, Self::Checkpoint, Self::Frozen].into_iter();
        kinds.find(|&kind| {
            words[header::MAGIC] == layout::MAGIC && words[header::KIND] == kind as u64
        })
    }
}

/// What the first words of a live file say about the boot that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boot {
    /// Its pages are all in order, whether or not they have reached the disk.
    This,
    /// Its pages may have reached the disk in any order, or not at all.
    Another,
}

impl Boot {
    /// Reads the start of `file`. Fails if it is not a snapshot that this release can read.
    pub fn of(file: &File, path: &Path) -> Result<Self> {
        let mut words = [0u64; header::BOOT_ID + 2];
        file.read_at(bytemuck::bytes_of_mut(&mut words), 0).map_err(Error::io("read", path))?;
        if words.iter().all(|&word| word == 0) {
            // The power went before the first page was written back.
            return Ok(Self::Another);
        }
        check_format(words[header::MAGIC], words[header::VERSION], path)?;
        Ok(if words[header::BOOT_ID..] == os::boot_id()? { Self::This } else { Self::Another })
    }
}

fn check_format(magic: u64, version: u64, path: &Path) -> Result<()> {
    if magic != layout::MAGIC || version == 0 {
        return Err(Error::NotASnapshot { path: path.into() });
    }
    if version > layout::VERSION {
        return Err(Error::NewerFormat {
            path: path.into(),
            found: version,
            supported: layout::VERSION,
        });
    }
    Ok(())
}

/// A snapshot file, open for reading.
pub struct Store {
    region: Region,
    spec: Spec,
    grouping: Grouping,
    kind: Kind,
    incarnation: u64,
    seed: u64,
    secrets: RapidSecrets,
}

impl Store {
    /// Maps `file` read-only. A sealed file is checked against its checksum first.
    pub fn open(file: File, path: PathBuf) -> Result<Self> {
        let store = Self::describe(file, path)?;
        if store.kind != Kind::Live {
            store.check_seal()?;
        }
        Ok(store)
    }

    /// As [`Self::open`] without the checksum, for a caller that will read no ticks.
    pub fn describe(file: File, path: PathBuf) -> Result<Self> {
        Self::from_region(Region::map(file, path, false)?)
    }

    fn from_region(region: Region) -> Result<Self> {
        const LONGEST_DESCRIPTION: u64 = 32 << 20;

        let word = |offset: usize| region.known().get(offset).map_or(0, acquire);
        check_format(word(header::MAGIC), word(header::VERSION), region.path())?;
        let len = word(header::DESCRIPTION_LEN).min(LONGEST_DESCRIPTION) as usize;
        let words = region.words(header::DESCRIPTION, len.div_ceil(8))?;
        let mut description = vec![0; len];
        load_bytes(words, &mut description);
        let fixed: [u64; header::HEADER_CRC] = std::array::from_fn(word);
        if word(header::HEADER_CRC) != header_crc(&fixed, &description) {
            return Err(region.damaged("its header does not match its checksum"));
        }
        let invalid = |error: &dyn std::error::Error| {
            region.damaged(format!("its description is invalid: {error}"))
        };
        let spec: Spec = serde_json::from_slice(&description).map_err(|error| invalid(&error))?;
        spec.check().map_err(|error| invalid(&error))?;
        let mut kinds = [Kind::Live, Kind::Checkpoint, Kind::Frozen].into_iter();
        let kind = kinds
            .find(|&kind| kind as u64 == fixed[header::KIND] && fixed[header::INCARNATION] != 0);
        Ok(Self {
            kind: kind.ok_or_else(|| region.damaged("its header is invalid"))?,
            incarnation: fixed[header::INCARNATION],
            seed: fixed[header::SEED],
            secrets: RapidSecrets::seed_cpp(fixed[header::SEED]),
            grouping: Grouping::new(&spec)?,
            spec,
            region,
        })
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

    /// The open file.
    pub fn file(&self) -> &File {
        self.region.file()
    }

    /// Where the file is, or will be once it is complete.
    pub fn path(&self) -> &Path {
        self.region.path()
    }

    /// The present size of the file in bytes.
    pub fn file_size(&self) -> Result<u64> {
        self.region.follow_growth()?;
        Ok(self.region.known().len() as u64 * 8)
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

fn header_crc(fixed: &[u64; header::HEADER_CRC], description: &[u8]) -> u64 {
    crc32c::crc32c_append(crc32c::crc32c(bytemuck::bytes_of(fixed)), description).into()
}
