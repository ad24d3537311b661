//! Giving a file its blocks before it is mapped, so that a full disk is an error and not a SIGBUS.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustix::fs::{FallocateFlags, IFlags, fallocate, fstatvfs, ioctl_getflags, ioctl_setflags};
use rustix::io::{Errno, retry_on_intr};

/// Bytes that the file system has left, if it has a limit.
pub(crate) fn free_space(file: &File) -> Option<u64> {
    let space = fstatvfs(file).ok().filter(|space| space.f_blocks != 0)?;
    Some(space.f_bfree.saturating_mul(space.f_frsize))
}

/// Allocates the blocks of `bytes`, which nobody has used yet, and lengthens the file to cover them.
pub(crate) fn reserve(file: &File, bytes: Range<u64>) -> io::Result<()> {
    static ZEROS: [u8; 1 << 16] = [0; 1 << 16];

    let len = bytes.end - bytes.start;
    // A doomed attempt would fill the file system first, and hurt whoever else is writing to it.
    if free_space(file).is_some_and(|free| free < len) {
        return Err(Errno::NOSPC.into());
    }
    match retry_on_intr(|| fallocate(file, FallocateFlags::empty(), bytes.start, len)) {
        // As on ramfs and ext3.
        Err(Errno::OPNOTSUPP) => bytes.clone().step_by(ZEROS.len()).try_for_each(|start| {
            file.write_all_at(&ZEROS[..ZEROS.len().min((bytes.end - start) as usize)], start)
        }),
        outcome => Ok(outcome?),
    }
}

/// Asks btrfs to rewrite the pages of an empty file in place, where they need no new space. Other
/// file systems refuse, and have no need of it.
pub(crate) fn forbid_copy_on_write(file: &File) {
    let _ = ioctl_getflags(file).and_then(|flags| ioctl_setflags(file, flags | IFlags::NOCOW));
}
