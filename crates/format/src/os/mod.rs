//! Everything that the store asks of the operating system.

mod boot;
mod fork;
mod space;

use std::time::{SystemTime, UNIX_EPOCH};

use rustix::io::retry_on_intr;
use rustix::process::{Resource, getrlimit};
use rustix::rand::{GetRandomFlags, getrandom};

pub(crate) use self::boot::Boot;
pub use self::fork::{Gate, Unshared};
pub(crate) use self::space::{forbid_copy_on_write, free_space, reserve};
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

/// How much to map for a file of `len` bytes. Room to grow saves mapping it, and faulting it in,
/// again; it costs only addresses, which are plenty unless `ulimit -v` says otherwise.
pub(crate) fn address_space_for(len: usize) -> usize {
    const SMALLEST_SNAPSHOT: usize = 1024;
    match getrlimit(Resource::As).current {
        None if len > SMALLEST_SNAPSHOT => len * 8 + (1 << 30),
        _ => len * 2,
    }
}
