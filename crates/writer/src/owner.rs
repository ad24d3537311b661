//! What the writer threads of one snapshot share: the lock, the live file and its checkpoints.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use seqlock::SeqLock;
use ticksnap_format::os::{self, Gate};
use ticksnap_format::{Appender, Error, Feed, Key, Result, SeriesAt, Store, WritableStore};
use ticksnap_locator::{Place, Storage};

use crate::copy::Pause;
use crate::home::{Found, Home};
use crate::{Options, lock};

/// What a writer's checkpoints have cost so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checkpoints {
    /// How many have been completed.
    pub count: u64,
    /// How long the last one took.
    pub last_duration: Duration,
}

/// Enough of a live file's state to tell whether a checkpoint of it would be any different.
type Fingerprint = (u64, u64, u32, Feed);

/// Mutexes are taken in the order of the fields.
pub(crate) struct Owner {
    pub home: Home,
    options: Options,
    pub follows_a_crash: bool,
    /// What the checkpoint on disk holds, if that is known. Held while files are being replaced.
    checkpointed: Mutex<Option<Fingerprint>>,
    /// Held while the gate is closed for a moment. It says why, if it is closed for good.
    gatekeeper: Mutex<Option<std::path::PathBuf>>,
    roster: Mutex<Roster>,
    published: AtomicBool,
    checkpoints: SeqLock<Checkpoints>,
}

struct Roster {
    store: Arc<WritableStore>,
    /// One bit for each lane in use.
    lanes: u64,
    /// For each series, by id, the lane that writes it.
    series: Vec<Option<u8>>,
}

impl Owner {
    pub fn open(place: &Place, options: &Options, staged: bool) -> Result<Self> {
        let home = Home::acquire(place)?;
        home.must_not_be_frozen()?;
        let found = if options.starts_empty() { Found::Nothing } else { home.load()? };
        let exists = !matches!(found, Found::Nothing);
        let follows_a_crash = matches!(&found, Found::Live(store) if !store.status().closed);
        let store = match found {
            Found::Nothing => {
                let spec = options.new_spec()?;
                home.draft_live(&spec, options.sizing(&spec))?
            }
            Found::Live(store) => options.must_agree_with(store.spec()).map(|()| store)?,
            Found::Checkpoint(store) => {
                options.must_agree_with(store.spec()).and_then(|()| home.restore(&store))?
            }
        };
        // The first journal is made now, so that a disk too full for it replaces nothing.
        store.add_lanes(1)?;
        store.set_open(true);
        store.heartbeat();
        home.lock.gate().open(store.incarnation());
        let owner = Self {
            home,
            options: options.clone(),
            follows_a_crash,
            checkpointed: Mutex::default(),
            gatekeeper: Mutex::default(),
            roster: Mutex::new(Roster { store: Arc::new(store), lanes: 0, series: Vec::new() }),
            published: false.into(),
            checkpoints: SeqLock::default(),
        };
        if exists {
            owner.serve(&owner.store())?;
            owner.home.forget_replaced()?;
        } else if !staged {
            owner.publish(false)?;
        }
        Ok(owner)
    }

    pub fn place(&self) -> &Place {
        &self.home.place
    }

    pub fn gate(&self) -> &Arc<Gate> {
        self.home.lock.gate()
    }

    pub fn store(&self) -> Arc<WritableStore> {
        lock(&self.roster).store.clone()
    }

    pub fn checkpoints(&self) -> Checkpoints {
        self.checkpoints.read()
    }

    /// `None` if the snapshot takes no checkpoints.
    pub fn checkpoint_interval(&self) -> Option<Duration> {
        let stored = || {
            Duration::from_millis(
                self.store().spec().checkpoint_interval_ms.clamp(1, u32::MAX.into()),
            )
        };
        self.home
            .takes_checkpoints()
            .then(|| self.options.checkpoint_interval.unwrap_or_else(stored))
    }

    #[inline]
    pub fn is_published(&self) -> bool {
        self.published.load(Relaxed)
    }

    /// Shows a staged snapshot to readers.
    pub fn publish(&self, keeps_replaced: bool) -> Result<()> {
        let mut checkpointed = lock(&self.checkpointed);
        if !self.is_published() {
            let store = self.store();
            let fingerprint = fingerprint(&store)?;
            if keeps_replaced { self.home.keep_replaced() } else { self.home.forget_replaced() }?;
            self.home.publish(&store)?;
            self.place().note_saved();
            *checkpointed = Some(fingerprint);
            self.serve(&store)?;
        }
        Ok(())
    }

    fn serve(&self, store: &Store) -> Result<()> {
        self.published.store(true, Relaxed);
        if !self.home.takes_checkpoints() {
            // One from before the locator said `none` would come back, stale, after a reboot.
            self.home.delete_checkpoint()?;
        }
        self.home.announce(store)?;
        self.home.lock.serve()
    }

    /// An empty successor of `old`.
    pub fn draft_empty(&self, old: &Store) -> Result<WritableStore> {
        let mut sizing = self.options.sizing(old.spec());
        sizing.series = sizing.series.max(old.series_count().into());
        self.home.draft_live(old.spec(), sizing)
    }

    /// Replaces the live file with the one that `draft` makes of it, for the one lane in use.
    pub fn replace(
        &self,
        lane: u8,
        draft: impl FnOnce(&Store) -> Result<WritableStore>,
    ) -> Result<Appender> {
        let mut checkpointed = lock(&self.checkpointed);
        let _gatekeeper = lock(&self.gatekeeper);
        let mut roster = lock(&self.roster);
        if roster.lanes.count_ones() > 1 {
            return Err(Error::invalid("writer", "the other writer threads must be closed first"));
        }
        let replace = || {
            let store = Arc::new(draft(&roster.store)?);
            let appender = Appender::new(store.clone(), lane.into())?;
            store.set_open(true);
            store.set_feed(roster.store.status().feed);
            if self.is_published() {
                self.home.publish(&store)?;
            }
            Ok((store, appender))
        };
        *checkpointed = None;
        let (store, appender) = replace().inspect_err(|_: &Error| {
            drop((self.home.discard_drafts(), self.home.announce(&roster.store)))
        })?;
        *checkpointed = fingerprint(&store).ok();
        (roster.store, roster.series) = (store.clone(), Vec::new());
        self.gate().open(store.incarnation());
        Ok(appender)
    }

    pub fn announce(&self) -> Result<()> {
        if self.is_published() { self.home.announce(&self.store()) } else { Ok(()) }
    }

    pub fn take_lane(&self) -> Result<(u8, Appender)> {
        let mut roster = lock(&self.roster);
        let index = roster.lanes.trailing_ones();
        let appender = Appender::new(roster.store.clone(), index as usize)?;
        roster.lanes |= 1 << index;
        Ok((index as u8, appender))
    }

    pub fn release_lane(&self, lane: u8) {
        let mut roster = lock(&self.roster);
        roster.lanes &= !(1 << lane);
        roster
            .series
            .iter_mut()
            .filter(|owner| **owner == Some(lane))
            .for_each(|owner| *owner = None);
    }

    /// Gives a series to `lane`, and adds it if it is new.
    pub fn claim(&self, lane: u8, key: Key) -> Result<SeriesAt> {
        let mut roster = lock(&self.roster);
        let at = roster.store.find(key)?.map_or_else(|| roster.store.add_series(key), Ok)?;
        // A damaged index must not lead a write to a series that the directory does not have.
        if roster.store.series(at.id().into())? != at {
            return Err(roster.store.damaged("its index and its directory disagree"));
        }
        let id = at.id() as usize;
        if roster.series.len() <= id {
            roster.series.resize(id + 1, None);
        }
        if *roster.series[id].get_or_insert(lane) != lane {
            return Err(Error::SeriesOwned { symbol: key.symbol.into() });
        }
        Ok(at)
    }

    /// Waits out a pause, and fails if the gate is closed for good.
    #[cold]
    pub fn pass_gate(&self) -> Result<()> {
        if self.gate().is_forked() {
            return Err(Error::Forked);
        }
        lock(&self.gatekeeper).clone().map_or(Ok(()), |path| Err(Error::Deleted { path }))
    }

    /// Makes a checkpoint, unless nothing has changed since the last.
    pub fn checkpoint(&self) -> Result<()> {
        let mut checkpointed = lock(&self.checkpointed);
        if !self.home.takes_checkpoints() || !self.is_published() {
            return Ok(());
        }
        let store = self.store();
        let fingerprint = Some(fingerprint(&store)?);
        if *checkpointed == fingerprint && self.home.has_checkpoint() {
            return Ok(());
        }
        if !self.home.holds_lock() {
            // The checkpoint may be another writer's by now.
            return self.home.check_in_place(&store);
        }
        let (begun, start) = (os::now(), Instant::now());
        let result = self.home.checkpoint(&store, self);
        store.note_checkpoint(result.as_ref().map(|()| begun));
        *checkpointed = fingerprint.filter(|_| result.is_ok());
        result?;
        let mut checkpoints = self.checkpoints.lock_write();
        *checkpoints = Checkpoints { count: checkpoints.count + 1, last_duration: start.elapsed() };
        Ok(())
    }

    /// If the live file was deleted from outside, new readers no longer see what is written. Stops
    /// the writers, saves what they wrote, and sends the readers to the checkpoint.
    pub fn notice_deletion(&self) {
        if self.place().storage() == Storage::Memory {
            return;
        }
        let path = {
            let Ok(_no_replacement) = self.checkpointed.try_lock() else { return };
            match self.home.check_in_place(&self.store()) {
                Err(Error::Deleted { path }) if self.is_published() => path,
                _ => return,
            }
        };
        let mut gatekeeper = lock(&self.gatekeeper);
        if gatekeeper.replace(path).is_none() {
            self.gate().close();
            drop(gatekeeper);
            let _ = self.checkpoint();
            let _ = self.home.dismiss_readers();
        }
    }

    /// The last steps of a clean close, once the lanes and the threads are gone.
    pub fn close(&self) -> Result<()> {
        if !self.is_published() {
            return Ok(());
        }
        self.notice_deletion();
        let saved = self.checkpoint();
        self.store().set_open(false);
        if self.place().storage() == Storage::Memory && !self.options.keep_snapshot_after_query {
            return self.home.remove();
        }
        if self.home.takes_checkpoints() && self.home.holds_lock() {
            saved
        } else {
            self.pass_gate()
        }
    }
}

impl Pause for Owner {
    fn while_paused(&self, copy: &mut dyn FnMut() -> Result<u64>) -> Result<u64> {
        let gatekeeper = lock(&self.gatekeeper);
        self.gate().close();
        let result = copy();
        if gatekeeper.is_none() {
            self.gate().open(self.store().incarnation());
        }
        result
    }
}

fn fingerprint(store: &Store) -> Result<Fingerprint> {
    Ok((store.incarnation(), store.changes()?, store.series_count(), store.status().feed))
}
