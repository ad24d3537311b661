//! What the writer threads of one snapshot share: the lock, the live file and its checkpoints.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ticksnap_format::os::Gate;
use ticksnap_format::{Appender, Error, Feed, Key, Result, SeriesAt, Spec, Store, WritableStore};
use ticksnap_locator::{Place, Storage};

use crate::checkpoints::{Job, Keeper};
use crate::home::{Found, Home};
use crate::{Options, lock};

/// How long `sync` goes on trying, beside another writer that laps its journal.
const PATIENCE: Duration = Duration::from_secs(10);

/// Mutexes are taken in the order of the fields.
pub(crate) struct Owner {
    pub home: Home,
    options: Options,
    pub follows_a_crash: bool,
    pub keeper: Keeper,
    /// The file whose deletion has closed the gate for good.
    deleted: Mutex<Option<std::path::PathBuf>>,
    roster: Mutex<Roster>,
    published: AtomicBool,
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
        let follows_a_crash = matches!(&found, Found::Live(live) if !live.0.status().closed);
        let (store, checkpointer) = match found {
            Found::Nothing => {
                let spec = options.new_spec()?;
                (home.draft_live(&spec, options.sizing(&spec))?, None)
            }
            Found::Live(live) => options.must_agree_with(live.0.spec()).map(|()| *live)?,
            Found::Archived(archive) => {
                options.must_agree_with(archive.spec()).and_then(|()| home.restore(&archive))?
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
            keeper: Keeper::default(),
            deleted: Mutex::default(),
            roster: Mutex::new(Roster { store: Arc::new(store), lanes: 0, series: Vec::new() }),
            published: false.into(),
        };
        *owner.keeper.hold().current = checkpointer;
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

    /// The time between checkpoints, and whether a busy feed may stretch it. `None` if the snapshot
    /// takes none.
    pub fn checkpoint_interval(&self) -> Option<(Duration, bool)> {
        let stored = |spec: &Spec| {
            let interval =
                Duration::from_millis(spec.checkpoint_interval_ms.clamp(1, u32::MAX.into()));
            (interval, spec.checkpoint_interval_stretches)
        };
        let given = self.options.checkpoint_interval.map(|interval| (interval, false));
        self.home.takes_checkpoints().then(|| given.unwrap_or_else(|| stored(self.store().spec())))
    }

    #[inline]
    pub fn is_published(&self) -> bool {
        self.published.load(Relaxed)
    }

    /// Shows a staged snapshot to readers.
    pub fn publish(&self, keeps_replaced: bool) -> Result<()> {
        let mut held = self.keeper.hold();
        if !self.is_published() {
            let store = self.store();
            if keeps_replaced { self.home.keep_replaced() } else { self.home.forget_replaced() }?;
            *held.current = self.home.publish(&store)?;
            self.place().note_saved();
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
        let mut held = self.keeper.hold();
        let _deleted = lock(&self.deleted);
        let mut roster = lock(&self.roster);
        if roster.lanes.count_ones() > 1 {
            return Err(Error::invalid("writer", "the other writer threads must be closed first"));
        }
        let replace = || {
            let store = Arc::new(draft(&roster.store)?);
            let appender = Appender::new(store.clone(), lane.into())?;
            store.set_open(true);
            // Only the feed can say that it is live, and so vouch for restored ticks.
            match roster.store.status().feed {
                Feed::Gap => store.set_feed(Feed::Gap),
                Feed::Live => store.heartbeat(),
            }
            let checkpointer = if self.is_published() { self.home.publish(&store)? } else { None };
            Ok((store, appender, checkpointer))
        };
        let (store, appender, checkpointer) = match self.is_published() {
            true => replace().inspect_err(|_: &Error| {
                drop((self.home.discard_drafts(), self.home.announce(&roster.store)))
            }),
            false => self.home.redraft(replace),
        }?;
        *held.current = checkpointer;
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
        let id = at.id() as usize;
        if roster.series.len() <= id {
            roster.series.resize(id + 1, None);
        }
        if *roster.series[id].get_or_insert(lane) != lane {
            return Err(Error::SeriesOwned { symbol: key.symbol.into() });
        }
        Ok(at)
    }

    /// Waits out a replacement, and fails if the gate is closed for good.
    #[cold]
    pub fn pass_gate(&self) -> Result<()> {
        if self.gate().is_forked() {
            return Err(Error::Forked);
        }
        lock(&self.deleted).clone().map_or(Ok(()), |path| Err(Error::Deleted { path }))
    }

    /// Makes a checkpoint, unless nothing has changed since the last.
    pub fn checkpoint(&self) -> Result<()> {
        self.keep(PATIENCE, Keeper::checkpoint)
    }

    /// As [`Self::checkpoint`], and then makes a new base if it is time to.
    pub fn checkpoint_and_tidy(&self, patience: Duration) -> Result<()> {
        self.keep(patience, |keeper, job| {
            keeper.checkpoint(job)?;
            // Without one, the ticks are no less safe.
            let _ = keeper.needs_new_base().then(|| keeper.new_base(job));
            Ok(())
        })
    }

    fn keep(
        &self,
        patience: Duration,
        work: impl FnOnce(&Keeper, &Job) -> Result<()>,
    ) -> Result<()> {
        if !self.home.takes_checkpoints() || !self.is_published() {
            return Ok(());
        }
        if !self.home.holds_lock() {
            // The checkpoint may be another writer's by now.
            return self.home.check_in_place(&self.store());
        }
        work(&self.keeper, &Job { home: &self.home, live: &|| self.store(), patience })
    }

    /// If the live file was deleted from outside, new readers no longer see what is written. Stops
    /// the writers, saves what they wrote, and sends the readers to the checkpoint.
    pub fn notice_deletion(&self) {
        if self.place().storage() == Storage::Memory {
            return;
        }
        let path = match self.keeper.try_between(|| self.home.check_in_place(&self.store())) {
            Some(Err(Error::Deleted { path })) if self.is_published() => path,
            _ => return,
        };
        let mut deleted = lock(&self.deleted);
        if deleted.replace(path).is_none() {
            self.gate().close();
            drop(deleted);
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
        let saved = self.checkpoint_and_tidy(PATIENCE);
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
