//! The words by which a reader tells a quiet symbol from a dead feed.

use std::io;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};

use super::{Store, WritableStore};
use crate::layout::header;
use crate::{Error, Kind, os};

/// What the feed handler says of its feed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Feed {
    /// Prices are current.
    #[default]
    Live,
    /// Messages were lost, so prices may be out of date.
    Gap,
}

/// The health of a snapshot. Times are nanoseconds since the epoch, by the machine's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// What the writer last said with `set_status`.
    pub feed: Feed,
    /// When a writer last called `heartbeat` or `set_status`, or started.
    pub heartbeat: Option<i64>,
    /// When a writer last wrote, to within a tenth of a second.
    pub last_write: Option<i64>,
    /// Writes per second, over about the last second that a writer was running.
    pub rate: u64,
    /// Whether the last writer closed cleanly. One that was killed only falls silent.
    pub closed: bool,
    /// Whether the ticks come from a checkpoint, with no `set_status(Live)` since.
    pub restored: bool,
    /// Whether the snapshot was replaced or removed, so that the reader must reopen it.
    pub superseded: bool,
    /// Whether the snapshot is a frozen cut.
    pub frozen: bool,
    /// When the last good checkpoint was begun.
    pub checkpoint: Option<i64>,
    checkpoint_errno: i32,
}

impl Status {
    /// The time since the writer's last sign of life, be it a heartbeat or a write.
    pub fn age(&self) -> Option<Duration> {
        self.heartbeat.max(self.last_write).map(Self::since)
    }

    /// The time since one of the times in a status.
    pub fn since(time: i64) -> Duration {
        Duration::from_nanos(os::now().saturating_sub(time).max(0) as u64)
    }

    /// Why the last checkpoint failed, if it did.
    pub fn checkpoint_error(&self) -> Option<Error> {
        Some(Error::Checkpoint(match self.checkpoint_errno {
            0 => return None,
            nix::libc::EAGAIN => {
                io::Error::other("the feed keeps outrunning it; raise journal_ticks")
            }
            errno => io::Error::from_raw_os_error(errno),
        }))
    }
}

/// The words of health that a copy carries on.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Health([u64; 3]);

impl Health {
    const WORDS: [usize; 3] = [header::GAP, header::HEARTBEAT, header::LAST_WRITE];

    pub fn read(word: impl Fn(usize) -> u64) -> Self {
        Self(Self::WORDS.map(word))
    }

    pub fn has_gap(self) -> bool {
        self.0[0] != 0
    }
}

impl Store {
    pub(crate) fn health(&self) -> Health {
        Health::read(|word| self.header(word))
    }

    /// When the file was begun.
    pub fn created(&self) -> i64 {
        self.header(header::CREATED) as i64
    }

    /// The health that the file records. It cannot know whether it has been superseded.
    pub fn status(&self) -> Status {
        let time = |word| Some(self.header(word) as i64).filter(|&time| time != 0);
        Status {
            feed: if self.header(header::GAP) == 0 { Feed::Live } else { Feed::Gap },
            heartbeat: time(header::HEARTBEAT),
            last_write: time(header::LAST_WRITE),
            rate: self.header(header::RATE),
            closed: self.header(header::OPEN) == 0,
            restored: self.header(header::RESTORED) != 0,
            superseded: false,
            frozen: self.kind == Kind::Frozen,
            checkpoint: time(if self.kind == Kind::Frozen {
                header::CREATED
            } else {
                header::CHECKPOINT_TIME
            }),
            checkpoint_errno: self.header(header::CHECKPOINT_ERRNO) as i32,
        }
    }
}

impl WritableStore {
    /// Records that a writer has started, or has closed cleanly.
    pub fn set_open(&self, open: bool) {
        self.set_header(header::OPEN, open.into());
        self.set_header(header::RATE, 0);
    }

    /// Records a sign of life.
    pub fn heartbeat(&self) {
        self.set_header(header::HEARTBEAT, os::now() as u64);
    }

    /// Records the state of the feed. A live feed vouches for restored ticks too.
    pub fn set_feed(&self, feed: Feed) {
        self.set_header(header::GAP, (feed == Feed::Gap).into());
        if feed == Feed::Live {
            self.set_header(header::RESTORED, 0);
        }
        self.heartbeat();
    }

    /// Records that there have been writes just now.
    pub fn note_writes(&self) {
        self.set_header(header::LAST_WRITE, os::now() as u64);
    }

    /// Records the recent writes per second.
    pub fn set_rate(&self, rate: u64) {
        self.set_header(header::RATE, rate);
    }

    /// Records when a good checkpoint began, or why one failed.
    pub fn note_checkpoint(&self, outcome: Result<i64, &Error>) {
        let errno = match outcome {
            Ok(begun) => {
                self.set_header(header::CHECKPOINT_TIME, begun as u64);
                None
            }
            Err(Error::Io { cause, .. }) if cause.raw_os_error().is_some() => cause.raw_os_error(),
            Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::StorageFull => {
                Some(nix::libc::ENOSPC)
            }
            Err(Error::JournalOutrun { .. } | Error::SlotsOutrun { .. }) => Some(nix::libc::EAGAIN),
            Err(_) => Some(nix::libc::EIO),
        };
        self.set_header(header::CHECKPOINT_ERRNO, errno.unwrap_or(0) as u64);
    }

    /// Carries the health of the file that this one is a copy of.
    pub fn inherit_status(&self, source: Status) {
        let [heartbeat, last_write] =
            [source.heartbeat, source.last_write].map(|it| it.unwrap_or(0) as u64);
        self.set_health(
            Health([(source.feed == Feed::Gap).into(), heartbeat, last_write]),
            source.restored,
        );
    }

    pub(crate) fn set_health(&self, health: Health, is_restored: bool) {
        Health::WORDS.into_iter().zip(health.0).for_each(|(word, it)| self.set_header(word, it));
        self.set_header(header::RESTORED, is_restored.into());
    }
}
