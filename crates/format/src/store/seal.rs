//! Checksums of the files that never change again.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::WritableStore;
use crate::layout::header;
use crate::{Error, Result};

impl WritableStore {
    /// Trims the file, gives it its checksum, and waits until it is on the disk.
    pub fn seal(self) -> Result<()> {
        self.set_header(header::LENGTH, self.top() as u64);
        let (len, path) = (self.top() as u64 * 8, self.path().to_owned());
        let file = self.file().try_clone().map_err(Error::io("seal", &path))?;
        // Writing back a page that is still mapped would interrupt every thread of this process.
        drop(self);
        let seal = || {
            file.set_len(len)?;
            file.write_all_at(&checksum(&file)?.to_le_bytes(), header::FILE_CRC as u64 * 8)?;
            file.sync_all()
        };
        seal().map_err(Error::io("write", &path))
    }
}

pub(crate) fn check(file: &File, path: &Path, expected: u64) -> Result<()> {
    match checksum(file).map_err(Error::io("read", path))? == expected {
        true => Ok(()),
        false => Err(Error::damaged(path, "it does not match its checksum")),
    }
}

fn checksum(file: &File) -> io::Result<u64> {
    const BLOCK: u64 = 256 << 10;
    let len = file.metadata()?.len();
    let mut buffer = vec![0; len.min(BLOCK) as usize];
    let mut crc = 0;
    for start in (0..len).step_by(BLOCK as usize) {
        let block = &mut buffer[..(len - start).min(BLOCK) as usize];
        file.read_exact_at(block, start)?;
        if let (0, Some(own)) =
            (start, block.get_mut(header::FILE_CRC * 8..header::FILE_CRC * 8 + 8))
        {
            own.fill(0);
        }
        crc = crc32c::crc32c_append(crc, block);
    }
    Ok(crc.into())
}
