//! Folders on a file system, reached without following a link that someone else could have planted.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Stat};
use rustix::io::Errno;
use rustix::process::geteuid;
use ticksnap_format::{Error, Result};

/// Who may read a database's files. Only the owner may ever write them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// The owner alone.
    #[default]
    Owner,
    /// The owner and the Unix group with this id.
    Group(u32),
}

impl Access {
    /// Sets the mode outright, so that the umask has no say.
    fn grant(self, fd: impl AsFd, owner_bits: u32, path: &Path) -> Result<()> {
        let group_bits = match self {
            Self::Owner => 0,
            Self::Group(group) => {
                fs::fchown(&fd, None, Some(Gid::from_raw(group)))
                    .map_err(Error::io("give the readers' group (is this user in it?)", path))?;
                (owner_bits & 0o500) >> 3
            }
        };
        fs::fchmod(fd, Mode::from_raw_mode(owner_bits | group_bits))
            .map_err(Error::io("set the mode of", path))
    }
}

const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58f6;

/// From `statfs(2)` and `linux/magic.h`; Lustre's and GPFS's are from their own headers.
const NETWORK_FILE_SYSTEMS: [(u32, &str); 11] = [
    (0x6969, "NFS"),
    (0x517b, "SMB"),
    (0xff53_4d42, "CIFS"),
    (0xfe53_4d42, "SMB2"),
    (0x00c3_6400, "Ceph"),
    (0x5346_414f, "AFS"),
    (0x6b41_4653, "AFS"),
    (0x7375_7245, "Coda"),
    (0x0102_1997, "9P"),
    (0x0bd0_0bd0, "Lustre"),
    (0x4750_4653, "GPFS"),
];

pub(super) struct Directory {
    /// Opened with `O_PATH`, which needs no permission to list.
    fd: OwnedFd,
    pub path: PathBuf,
    /// Whether the way here led through a folder that another user made where anyone could have.
    pub is_exposed: bool,
}

impl Directory {
    /// Opens the folder `name` of the database at `parent`.
    pub fn open(parent: &Path, name: &str) -> Result<Option<Self>> {
        let Some(database) = Self::walk(parent, None)? else { return Ok(None) };
        let Some(mut snapshot) = database.child(name.as_ref(), false)? else { return Ok(None) };
        snapshot.require_local()?;
        let stat = snapshot.stat()?;
        snapshot.is_exposed |=
            database.stat()?.st_mode & 0o002 != 0 && !is_mine(&stat) && stat.st_uid != 0;
        Ok(Some(snapshot))
    }

    /// As [`Self::open`], making whatever is missing.
    pub fn create(parent: &Path, name: &str, access: Access) -> Result<Self> {
        let vanished = || Error::io("open", parent.join(name))(Errno::NOENT);
        let database = Self::walk(parent, Some(access))?.ok_or_else(vanished)?;
        database.require_local()?;
        // A folder that the user opened up stays as it is; a private one follows the locator.
        let stat = database.stat()?;
        if access != Access::Owner && is_mine(&stat) && stat.st_mode & 0o066 == 0 {
            database.grant(access)?;
        }
        database.make_child(name.as_ref(), 0o700)?;
        let snapshot = database.child(name.as_ref(), false)?.ok_or_else(vanished)?;
        if !is_mine(&snapshot.stat()?) {
            return Err(refused(snapshot.path, "it belongs to another user; write as that user"));
        }
        snapshot.grant(access)?;
        Ok(snapshot)
    }

    fn walk(path: &Path, create: Option<Access>) -> Result<Option<Self>> {
        let path = std::path::absolute(path).map_err(Error::io("resolve", path))?;
        let root = fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let mut current =
            Self { fd: root.map_err(Error::io("open", "/"))?, path: "/".into(), is_exposed: false };
        for name in path.iter().skip(1) {
            let parent = current.stat()?;
            let shared = parent.st_mode & 0o002 != 0;
            let is_trusted =
                |link: Stat| is_mine(&link) || [0, parent.st_uid].contains(&link.st_uid);
            let link = fs::statat(&current.fd, name, AtFlags::SYMLINK_NOFOLLOW);
            let mut next = current.child(
                name,
                !shared && (parent.st_mode & 0o020 == 0 || link.is_ok_and(is_trusted)),
            )?;
            if let (None, Some(access)) = (&next, create) {
                // Readers must be able to pass through, but need not see what else is there.
                current.make_child(name, if access == Access::Owner { 0o700 } else { 0o711 })?;
                next = current.child(name, false)?;
            }
            let Some(mut next) = next else { return Ok(None) };
            let stat = next.stat()?;
            next.is_exposed |= shared && name != ".." && !is_mine(&stat) && stat.st_uid != 0;
            if next.is_exposed && create.is_some() {
                return Err(refused(
                    next.path,
                    "another user made it, in a folder where anyone may; choose another",
                ));
            }
            current = next;
        }
        Ok(Some(current))
    }

    fn child(&self, name: &OsStr, follow_link: bool) -> Result<Option<Self>> {
        let path = self.path.join(name);
        let mut flags = OFlags::PATH | OFlags::CLOEXEC;
        flags.set(OFlags::NOFOLLOW, !follow_link);
        let child = match fs::openat(&self.fd, name, flags, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(None),
            fd => Self {
                fd: fd.map_err(Error::io("open", &path))?,
                path,
                is_exposed: self.is_exposed,
            },
        };
        match FileType::from_raw_mode(child.stat()?.st_mode) {
            FileType::Directory => Ok(Some(child)),
            FileType::Symlink => Err(refused(child.path, IS_A_LINK)),
            _ => Err(refused(child.path, "it is not a folder, so it cannot hold a snapshot")),
        }
    }

    fn make_child(&self, name: &OsStr, mode: u32) -> Result<()> {
        let (path, mode) = (self.path.join(name), Mode::from_raw_mode(mode));
        match fs::mkdirat(&self.fd, name, mode) {
            Err(Errno::EXIST) => Ok(()),
            made => {
                made.and_then(|()| fs::chmodat(&self.fd, name, mode, AtFlags::empty()))
                    .map_err(Error::io("create", path))?;
                self.sync()
            }
        }
    }

    fn stat(&self) -> Result<Stat> {
        fs::fstat(&self.fd).map_err(Error::io("inspect", &self.path))
    }

    fn reopen(&self) -> Result<OwnedFd> {
        fs::openat(&self.fd, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
            .map_err(Error::io("open", &self.path))
    }

    fn grant(&self, access: Access) -> Result<()> {
        access.grant(self.reopen()?, 0o700, &self.path)
    }

    fn file_system(&self) -> Result<u32> {
        Ok(fs::fstatfs(&self.fd).map_err(Error::io("inspect", &self.path))?.f_type as u32)
    }

    fn require_local(&self) -> Result<()> {
        require_local(self.file_system()?, &self.path)
    }

    pub fn is_volatile(&self) -> Result<bool> {
        Ok(matches!(self.file_system()?, TMPFS | RAMFS))
    }

    pub fn is_on_tmpfs(&self) -> Result<bool> {
        Ok(self.file_system()? == TMPFS)
    }

    /// Opens a regular file. With `access` it is opened for writing, and given that access.
    pub fn open_file(
        &self,
        name: &str,
        extra: OFlags,
        access: Option<Access>,
    ) -> Result<Option<File>> {
        let path = self.path.join(name);
        let mode = if access.is_some() { OFlags::RDWR } else { OFlags::RDONLY };
        // Without `NONBLOCK`, a pipe in the file's place would hang the open.
        let flags = mode | extra | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let fd = match fs::openat(&self.fd, name, flags, Mode::from_raw_mode(0o600)) {
            Err(Errno::NOENT) => return Ok(None),
            Err(Errno::LOOP) => return Err(refused(path, IS_A_LINK)),
            fd => fd.map_err(Error::io("open", &path))?,
        };
        let stat = fs::fstat(&fd).map_err(Error::io("inspect", &path))?;
        if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile {
            return Err(Error::NotASnapshot { path });
        }
        access.map(|access| access.grant(&fd, 0o600, &path)).transpose()?;
        Ok(Some(fd.into()))
    }

    pub fn stat_file(&self, name: &str) -> Option<Stat> {
        fs::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW).ok()
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::renameat(&self.fd, from, &self.fd, to).map_err(Error::io("replace", self.path.join(to)))
    }

    pub fn unlink(&self, name: &str) -> Result<()> {
        match fs::unlinkat(&self.fd, name, AtFlags::empty()) {
            Err(Errno::NOENT) => Ok(()),
            result => result.map_err(Error::io("delete", self.path.join(name))),
        }
    }

    pub fn sync(&self) -> Result<()> {
        fs::fsync(self.reopen()?).map_err(Error::io("sync", &self.path))
    }
}

const IS_A_LINK: &str =
    "it is a symbolic link, which is not followed here; name the real path in the locator";

fn is_mine(stat: &Stat) -> bool {
    stat.st_uid == geteuid().as_raw()
}

fn refused(path: PathBuf, reason: impl Into<String>) -> Error {
    Error::Refused { path, reason: reason.into() }
}

fn require_local(file_system: u32, path: &Path) -> Result<()> {
    match NETWORK_FILE_SYSTEMS.iter().find(|(magic, _)| *magic == file_system) {
        None => Ok(()),
        Some((_, name)) => Err(refused(
            path.into(),
            format!(
                "it is on {name}, where mapped files are not coherent; use a local file system"
            ),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn network_file_systems_are_refused_with_the_reason() {
        let error = require_local(nix::libc::NFS_SUPER_MAGIC as u32, Path::new("/mnt/ticks"));
        assert!(
            error.unwrap_err().to_string().contains("on NFS, where mapped files are not coherent")
        );
        require_local(nix::libc::EXT4_SUPER_MAGIC as u32, Path::new("/")).unwrap();
    }
}
