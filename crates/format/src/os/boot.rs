//! Telling whether the kernel has restarted.

use std::io;
use std::sync::OnceLock;

use rustix::fs::{PROC_SUPER_MAGIC, statfs};
use rustix::time::{ClockId, clock_gettime};

use crate::{Error, Result};

const PATH: &str = "/proc/sys/kernel/random/boot_id";
/// Nanoseconds. No machine starts, writes a snapshot and starts again so quickly.
const TOLERANCE: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(crate) struct Boot {
    pub id: [u64; 2],
    /// When the kernel started, by the clock as it is set now.
    pub time: i64,
    /// Whether `id` is from a file that is mounted over the kernel's. systemd-nspawn and LXC draw a
    /// new one for each start of a container.
    pub is_veiled: bool,
}

impl Boot {
    pub fn this() -> Result<Self> {
        static ID: OnceLock<(u128, bool)> = OnceLock::new();

        let &(id, is_veiled) = match ID.get() {
            Some(known) => known,
            None => read_id().map(|id| ID.get_or_init(|| id)).map_err(Error::io("read", PATH))?,
        };
        let uptime = clock_gettime(ClockId::Boottime);
        let time = super::now() - (uptime.tv_sec * 1_000_000_000 + uptime.tv_nsec);
        Ok(Self { id: bytemuck::cast(id), time, is_veiled })
    }

    /// A file that `is_in_memory` cannot have outlived its kernel.
    pub fn is_same(self, other: Self, is_in_memory: bool) -> bool {
        let is_same_kernel = is_in_memory || self.time.abs_diff(other.time) < TOLERANCE;
        self.id == other.id || ((self.is_veiled || other.is_veiled) && is_same_kernel)
    }
}

fn read_id() -> io::Result<(u128, bool)> {
    let digits = std::fs::read_to_string(PATH)?.trim().replace('-', "");
    let id = u128::from_str_radix(&digits, 16).map_err(io::Error::other)?;
    Ok((id, statfs(PATH)?.f_type != PROC_SUPER_MAGIC))
}
