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
/// A default interval stretches, up to a point, to keep checkpoints under this rate.
const BYTES_A_SECOND: f64 = 16e6;
const LONGEST_STRETCH: Duration = Duration::from_secs(5);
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
        if running.checkpoint_interval().is_some() {
            running.spawn("ticksnap-ckpt", checkpoint_regularly)?;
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

    /// Makes a checkpoint. A new base, if that makes one due, is left to the other thread.
    pub fn sync(&self) -> Result<()> {
        self.checkpoint()?;
        if let Some(thread) = self.threads.get(1).filter(|_| self.keeper.needs_new_base()) {
            thread.thread().unpark();
        }
        Ok(())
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

fn checkpoint_regularly(owner: &Owner, stopping: &AtomicBool) {
    // What a killed writer left is overdue already, and this one may not live a whole interval either.
    let (mut last, mut stretch) = ((!owner.follows_a_crash).then(Instant::now), Duration::ZERO);
    while let Some((interval, stretches)) = owner.checkpoint_interval()
        && !stopping.load(Relaxed)
    {
        let wait = if stretches { interval.max(stretch) } else { interval };
        let left = last.map_or(Duration::ZERO, |last| wait.saturating_sub(last.elapsed()));
        if !left.is_zero() {
            thread::park_timeout(left);
            if stopping.load(Relaxed) || !owner.keeper.needs_new_base() {
                continue;
            }
        }
        let before = owner.keeper.costs().bytes;
        last = Some(Instant::now());
        // A failure is recorded in the file, where the writer and `info` find it.
        let _ = owner.checkpoint_and_tidy(interval.min(LONGEST_STRETCH) / 10);
        let bytes = owner.keeper.costs().bytes - before;
        stretch = Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND).min(LONGEST_STRETCH);
        owner.notice_deletion();
    }
}

/// Reserves and touches pages ahead of the writers, and keeps the health words up to date.
struct Caretaker {
    incarnation: u64,
    /// Words of the file whose pages have not been touched yet, and whether they are still unused.
    untouched: Vec<(Range<usize>, bool)>,
    /// Where the last of those ended.
    known_len: usize,
    /// The words in use at the last round, and how many of them were new then.
    used: (usize, usize),
    changes: u64,
    window: (Instant, u64),
}

impl Caretaker {
    fn new(store: &WritableStore) -> Self {
        let (used, _) = store.extent();
        let changes = store.changes().unwrap_or(0);
        Self {
            incarnation: store.incarnation(),
            known_len: used.end,
            untouched: store.outside_journals(used).into_iter().map(|it| (it, false)).collect(),
            used: (store.used(), 0),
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
                self.used = (store.used(), store.used().saturating_sub(self.used.0));
                self.note_activity(&store);
                let _ = store.note_boot();
                owner.notice_deletion();
            }
            self.reserve(&store);
            if !self.touch_some(&store) {
                drop(store);
                // A file that is growing is looked at more often.
                let rest = if self.used.1 == 0 { ROUND } else { ROUND / 20 };
                thread::park_timeout(rest.min(ROUND.saturating_sub(last_round.elapsed())));
            }
        }
        self.note_activity(&owner.store());
    }

    /// A full disk is reported by the write that needs the room.
    fn reserve(&mut self, store: &WritableStore) {
        let _ = store.reserve_ahead(self.used.1);
        for lane in store.lanes().unwrap_or_default() {
            let written = lane.last_prepared(store).min(u32::MAX.into());
            let _ = store.ready_journal(lane, (written * 2).next_power_of_two());
        }
        let (_, reserve) = store.extent();
        let new =
            reserve.start.max(std::mem::replace(&mut self.known_len, reserve.end))..reserve.end;
        self.untouched.extend((!new.is_empty()).then_some((new, true)));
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
