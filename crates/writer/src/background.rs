//! The two threads that keep slow work off the write path.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ticksnap_format::{Error, Result, WritableStore};
use ticksnap_locator::Place;

use crate::owner::Owner;
use crate::{Options, lock};

const ROUND: Duration = Duration::from_millis(100);
const RATE_WINDOW: Duration = Duration::from_secs(1);
/// Words faulted in at a time. The kernel holds the process's memory map meanwhile.
const POPULATE_STEP: usize = 1 << 15;

/// The snapshots of this process that further threads may join. It is held while one is being
/// opened or closed, so that a thread never finds the lock taken and nobody to join.
pub(crate) fn joinable() -> MutexGuard<'static, Vec<Weak<Running>>> {
    type List = Mutex<Vec<Weak<Running>>>;
    // A forked child starts a list of its own: its parent's may be locked for good.
    static BY_PROCESS: Mutex<BTreeMap<u32, &'static List>> = Mutex::new(BTreeMap::new());
    let list =
        *lock(&BY_PROCESS).entry(std::process::id()).or_insert_with(|| Box::leak(Box::default()));
    lock(list)
}

/// An owner and its threads.
pub(crate) struct Running {
    owner: Arc<Owner>,
    stopping: Arc<AtomicBool>,
    /// The caretaker comes first.
    threads: Vec<JoinHandle<()>>,
    pub joinable: bool,
}

impl Running {
    /// Joins this process's writers of the snapshot if that is allowed, or else becomes its owner.
    pub fn join_or_start(place: &Place, options: &Options, staged: bool) -> Result<Arc<Self>> {
        if !options.allow_concurrent_writers || staged {
            return Self::start(place, options, staged, false);
        }
        let mut joinable = joinable();
        joinable.retain(|running| running.strong_count() > 0);
        let mut others = joinable.iter().filter_map(Weak::upgrade);
        if let Some(running) = others.find(|other| other.place() == place) {
            return options.must_agree_with(running.store().spec()).map(|()| running);
        }
        let running = Self::start(place, options, staged, true)?;
        joinable.push(Arc::downgrade(&running));
        Ok(running)
    }

    fn start(place: &Place, options: &Options, staged: bool, joinable: bool) -> Result<Arc<Self>> {
        let owner = Arc::new(Owner::open(place, options, staged)?);
        let mut running = Self { owner, stopping: Arc::default(), threads: Vec::new(), joinable };
        let caretaker = Caretaker::new(&running.store());
        running.spawn("ticksnap-care", |owner, stopping| caretaker.run(owner, stopping))?;
        if let Some(interval) = running.checkpoint_interval() {
            running.spawn("ticksnap-ckpt", move |owner, stopping| {
                checkpoint_every(interval, owner, stopping)
            })?;
        }
        Ok(Arc::new(running))
    }

    fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(&Owner, &AtomicBool) + Send + 'static,
    ) -> Result<()> {
        let (owner, stopping) = (self.owner.clone(), self.stopping.clone());
        let thread =
            thread::Builder::new().name(name.into()).spawn(move || work(&owner, &stopping));
        self.threads.push(thread.map_err(Error::io("start the thread", name))?);
        Ok(())
    }

    /// Asks for more room now rather than in the next round.
    pub fn wake_caretaker(&self) {
        self.threads[0].thread().unpark();
    }

    /// Stops the threads, makes the last checkpoint and gives up the lock.
    pub fn close(mut self) -> Result<()> {
        self.stop();
        self.owner.close()
    }

    fn stop(&mut self) {
        self.stopping.store(true, Relaxed);
        self.threads.iter().for_each(|thread| thread.thread().unpark());
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Deref for Running {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

fn checkpoint_every(interval: Duration, owner: &Owner, stopping: &AtomicBool) {
    // What a killed writer left is overdue already, and this one may not live a whole interval either.
    let mut last = (!owner.follows_a_crash).then(Instant::now);
    while !stopping.load(Relaxed) {
        match last.map_or(Duration::ZERO, |last| interval.saturating_sub(last.elapsed())) {
            Duration::ZERO => {
                last = Some(Instant::now());
                // A failure is recorded in the file, where the writer and `info` find it.
                let _ = owner.checkpoint();
                owner.notice_deletion();
            }
            left => thread::park_timeout(left),
        }
    }
}

/// Reserves and touches pages ahead of the writers, and keeps the health words up to date.
struct Caretaker {
    incarnation: u64,
    /// Words of the file whose pages have not been touched yet, and whether they are still unused.
    untouched: Vec<(Range<usize>, bool)>,
    changes: u64,
    window: (Instant, u64),
}

impl Caretaker {
    fn new(store: &WritableStore) -> Self {
        let (used, reserve) = store.extent();
        let changes = store.changes().unwrap_or(0);
        Self {
            incarnation: store.incarnation(),
            untouched: vec![(used, false), (reserve, true)],
            changes,
            window: (Instant::now(), changes),
        }
    }

    fn run(mut self, owner: &Owner, stopping: &AtomicBool) {
        let mut last_round = Instant::now();
        while !stopping.load(Relaxed) {
            let store = owner.store();
            if store.incarnation() != self.incarnation {
                self = Self { changes: 0, ..Self::new(&store) };
            }
            if last_round.elapsed() >= ROUND {
                last_round = Instant::now();
                self.note_activity(&store);
                owner.notice_deletion();
            }
            // A full disk is reported by the write that needs the room.
            self.untouched.extend(
                store.reserve_ahead().ok().filter(|new| !new.is_empty()).map(|new| (new, true)),
            );
            if !self.touch_some(&store) {
                drop(store);
                thread::park_timeout(ROUND.saturating_sub(last_round.elapsed()));
            }
        }
        self.note_activity(&owner.store());
    }

    fn touch_some(&mut self, store: &WritableStore) -> bool {
        self.untouched.retain(|(words, _)| !words.is_empty());
        let Some((words, unused)) = self.untouched.last_mut() else { return false };
        let end = words.end.min(words.start + POPULATE_STEP);
        store.populate(words.start..end, *unused);
        words.start = end;
        true
    }

    fn note_activity(&mut self, store: &WritableStore) {
        let changes = store.changes().unwrap_or(self.changes);
        if std::mem::replace(&mut self.changes, changes) != changes {
            store.note_writes();
        }
        let (start, before) = self.window;
        if start.elapsed() >= RATE_WINDOW {
            store.set_rate(
                (changes.saturating_sub(before) as f64 / start.elapsed().as_secs_f64()).round()
                    as u64,
            );
            self.window = (Instant::now(), changes);
        }
    }
}
