//! Everything that the store asks of the operating system.

mod disk;
mod folder;
mod lock;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, getrlimit};
use rustix::rand::{GetRandomFlags, getrandom};

pub use disk::Access;
pub use folder::Folder;
pub use lock::{Gate, Lock, is_served};

use crate::{Error, Result};

/// Nanoseconds since the epoch. Linux answers without a system call.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

/// A random word that is never zero.
pub fn random_id() -> Result<u64> {
    let mut bytes = [0; 8];
    retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty()))
        .map_err(Error::io("read", "the kernel's random numbers"))?;
    Ok(u64::from_le_bytes(bytes).max(1))
}

/// The id that the kernel drew when it started.
pub(crate) fn boot_id() -> Result<[u64; 2]> {
    const PATH: &str = "/proc/sys/kernel/random/boot_id";
    static ID: OnceLock<u128> = OnceLock::new();

    if let Some(&id) = ID.get() {
        return Ok(bytemuck::cast(id));
    }
    let text = std::fs::read_to_string(PATH).map_err(Error::io("read", PATH))?;
    let id = u128::from_str_radix(&text.trim().replace('-', ""), 16)
        .map_err(io::Error::other)
        .map_err(Error::io("parse", PATH))?;
    Ok(bytemuck::cast(*ID.get_or_init(|| id)))
}

/// How much to map for a file of `len` bytes. Room to grow saves mapping it, and faulting it in,
/// again; it costs only addresses, which are plenty unless `ulimit -v` says otherwise.
pub(crate) fn address_space_for(len: usize) -> usize {
    const SMALLEST_SNAPSHOT: usize = 1024;
    match getrlimit(Resource::As).current {
        None if len > SMALLEST_SNAPSHOT => len * 8 + (1 << 30),
        _ => len * 2,
    }
}

/// Allocates the blocks of `bytes`, and lengthens the file to cover them.
pub(crate) fn reserve(file: &File, bytes: Range<u64>) -> io::Result<()> {
    let len = bytes.end - bytes.start;
    // A doomed attempt would fill the file system first, and hurt whoever else is writing to it.
    let space = rustix::fs::fstatvfs(file)?;
    if space.f_blocks != 0 && len > space.f_bfree.saturating_mul(space.f_frsize) {
        return Err(rustix::io::Errno::NOSPC.into());
    }
    Ok(retry_on_intr(|| fallocate(file, FallocateFlags::empty(), bytes.start, len))?)
}
