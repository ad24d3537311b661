//! The first words of every file, and its description. They mean the same in every format version.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::layout::{self, header};
use crate::os::{self, Boot};
use crate::{Error, Result, Spec};

/// Words that every file begins with. In a checkpoint, the description follows them.
pub(crate) const FIXED: usize = header::HEADER_CRC + 1;

/// What a file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Writers append to it.
    Live = 1,
    /// It stands in for a live file after a reboot.
    Checkpoint = 2,
    /// A sealed cut that is a snapshot of its own.
    Frozen = 3,
}

/// A copy of the start of a file.
pub struct Head([u64; header::JOURNALS]);

impl Head {
    /// Fails if `file` is not a snapshot that this release can read. One that begins with zeros
    /// passes, since a power cut can leave a live file so; it has no kind.
    pub fn read(file: &File, path: &Path) -> Result<Self> {
        let mut words = [0; header::JOURNALS];
        file.read_at(bytemuck::bytes_of_mut(&mut words), 0).map_err(Error::io("read", path))?;
        match (words[header::MAGIC], words[header::VERSION]) {
            (layout::MAGIC, 1..=layout::VERSION) => Ok(Self(words)),
            (layout::MAGIC, found @ 1..) => {
                Err(Error::NewerFormat { path: path.into(), found, supported: layout::VERSION })
            }
            _ if words[..FIXED] == [0; FIXED] => Ok(Self([0; header::JOURNALS])),
            _ => Err(Error::NotASnapshot { path: path.into() }),
        }
    }

    /// The fixed words of a new file, and its description.
    pub(crate) fn compose(
        spec: &Spec,
        kind: Kind,
        incarnation: u64,
        created: i64,
    ) -> Result<([u64; FIXED], Vec<u8>)> {
        spec.check()?;
        let description = serde_json::to_vec(spec).expect("a spec is plain data");
        let mut words = [0; FIXED];
        words[header::MAGIC] = layout::MAGIC;
        words[header::VERSION] = layout::VERSION;
        words[header::KIND] = kind as u64;
        words[header::INCARNATION] = incarnation;
        words[header::SEED] = os::random_id()?;
        words[header::CREATED] = created as u64;
        words[header::DESCRIPTION_LEN] = description.len() as u64;
        words[header::HEADER_CRC] = checksum(&words, &description);
        Ok((words, description))
    }

    pub(crate) fn word(&self, offset: usize) -> u64 {
        self.0[offset]
    }

    /// What the file says that it is for.
    pub fn kind(&self) -> Option<Kind> {
        let mut kinds = [Kind::Live, Kind::Checkpoint, Kind::Frozen].into_iter();
        kinds.find(|&kind| kind as u64 == self.word(header::KIND))
    }

    /// Whether it is of format 1.
    pub fn is_of_format_1(&self) -> bool {
        self.word(header::VERSION) == 1
    }

    /// Whether it is an [`crate::Archive`], and cannot be used as it lies.
    pub fn is_archive(&self) -> bool {
        self.is_of_format_1() || self.kind() == Some(Kind::Checkpoint)
    }

    /// Of a live file: the last checkpoint that was begun from it, or that it was restored from.
    pub fn generation(&self) -> u64 {
        self.word(header::GENERATION)
    }

    /// Of a live file: whether its pages are all in order, whether or not they have reached the
    /// disk. After a reboot they may have got there in any order, or not at all.
    pub fn is_of_this_boot(&self, is_in_memory: bool) -> Result<bool> {
        let written = Boot {
            id: [self.word(header::BOOT_ID), self.word(header::BOOT_ID + 1)],
            time: self.word(header::BOOT_TIME) as i64,
            is_veiled: self.word(header::BOOT_VEILED) != 0,
        };
        Ok(self.word(header::MAGIC) != 0 && written.is_same(Boot::this()?, is_in_memory))
    }

    /// The spec that lies from word `offset`, and the kind, once they have passed their checksum.
    pub(crate) fn describe(&self, file: &File, path: &Path, offset: usize) -> Result<(Spec, Kind)> {
        const LONGEST: u64 = 32 << 20;

        if self.word(header::MAGIC) == 0 {
            return Err(Error::NotASnapshot { path: path.into() });
        }
        let mut description = vec![0; self.word(header::DESCRIPTION_LEN).min(LONGEST) as usize];
        file.read_at(&mut description, offset as u64 * 8).map_err(Error::io("read", path))?;
        if self.word(header::HEADER_CRC) != checksum(&self.0, &description) {
            return Err(Error::damaged(path, "its header does not match its checksum"));
        }
        let invalid = |error: &dyn std::error::Error| {
            Error::damaged(path, format!("its description is invalid: {error}"))
        };
        let spec: Spec = serde_json::from_slice(&description).map_err(|error| invalid(&error))?;
        spec.check().map_err(|error| invalid(&error))?;
        let kind = self.kind().filter(|_| self.word(header::INCARNATION) != 0);
        Ok((spec, kind.ok_or_else(|| Error::damaged(path, "its header is invalid"))?))
    }
}

fn checksum(words: &[u64], description: &[u8]) -> u64 {
    let fixed = crc32c::crc32c(bytemuck::cast_slice(&words[..header::HEADER_CRC]));
    crc32c::crc32c_append(fixed, description).into()
}
