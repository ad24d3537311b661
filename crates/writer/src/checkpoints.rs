//! Keeping a snapshot's checkpoint up to date while it is being written.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use seqlock::SeqLock;
use ticksnap_format::{Checkpointer, Error, Result, Status, WritableStore, os};

use crate::home::Home;
use crate::lock;

/// How long a feed may outrun every checkpoint before that counts as a failure.
const LONGEST_OUTRUN: Duration = Duration::from_secs(30);

/// What a writer's checkpoints have cost so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checkpoints {
    /// How many have been completed.
    pub count: u64,
    /// How long the last one took.
    pub last_duration: Duration,
    /// The bytes that they have written.
    pub bytes: u64,
}

/// Mutexes are taken in the order of the fields.
#[derive(Default)]
pub(crate) struct Keeper {
    /// Held while a base is being drafted. Deltas go on meanwhile.
    drafting: Mutex<()>,
    /// `None` if the next checkpoint must be a base.
    current: Mutex<Option<Checkpointer>>,
    costs: SeqLock<Checkpoints>,
}

/// Keeps checkpoints out while files are being replaced.
pub(crate) struct Held<'a> {
    pub current: MutexGuard<'a, Option<Checkpointer>>,
    _drafting: MutexGuard<'a, ()>,
}

/// What a checkpoint is made with.
pub(crate) struct Job<'a> {
    pub home: &'a Home,
    /// Gives the live file, which stays the same while either mutex is held.
    pub live: &'a dyn Fn() -> Arc<WritableStore>,
    pub patience: Duration,
}

impl Keeper {
    pub fn hold(&self) -> Held<'_> {
        Held { _drafting: lock(&self.drafting), current: lock(&self.current) }
    }

    /// Runs `act` while no checkpoint is being committed and no file replaced.
    pub fn between<T>(&self, act: impl FnOnce() -> T) -> T {
        let _current = lock(&self.current);
        act()
    }

    /// As [`Self::between`], unless it would have to wait.
    pub fn try_between<T>(&self, act: impl FnOnce() -> T) -> Option<T> {
        self.current.try_lock().ok().map(|_current| act())
    }

    pub fn costs(&self) -> Checkpoints {
        self.costs.read()
    }

    pub fn needs_new_base(&self) -> bool {
        lock(&self.current).as_ref().is_some_and(Checkpointer::needs_new_base)
    }

    /// Makes the present moment durable, with a delta if it can.
    pub fn checkpoint(&self, job: &Job) -> Result<()> {
        let mut current = lock(&self.current);
        let Some(checkpointer) = current.as_mut().filter(|it| job.home.holds(it)) else {
            drop(current);
            return self.new_base(job);
        };
        let live = (job.live)();
        let outcome = self.record(&live, || checkpointer.commit(&live, job.patience));
        if outcome.as_ref().is_err_and(|error| !is_outrun(error)) {
            *current = None;
        }
        outcome
    }

    /// Replaces the checkpoint with a new base.
    pub fn new_base(&self, job: &Job) -> Result<()> {
        let _drafting = lock(&self.drafting);
        let live = (job.live)();
        self.record(&live, || {
            job.home.draft_sealed(|file, path| {
                let mut draft = Checkpointer::begin(file, path, &live)?;
                draft.sync()?;
                let mut current = lock(&self.current);
                let bytes = draft.commit(&live, job.patience)?;
                if !job.home.holds_lock() {
                    // The checkpoint may be another writer's by now.
                    job.home.check_in_place(&live)?;
                }
                *current = None;
                job.home.commit_sealed()?;
                *current = Some(draft);
                Ok(bytes)
            })
        })
    }

    /// Puts the outcome where the writer and readers find it.
    fn record(&self, live: &WritableStore, write: impl FnOnce() -> Result<u64>) -> Result<()> {
        let (begun, start) = (os::now(), Instant::now());
        let outcome = write();
        let status = live.status();
        let is_overdue =
            || status.checkpoint.is_none_or(|time| Status::since(time) > LONGEST_OUTRUN);
        match &outcome {
            Ok(0) if status.checkpoint_error().is_none() => {}
            Err(error) if is_outrun(error) && !is_overdue() => {}
            outcome => live.note_checkpoint(outcome.as_ref().map(|_| begun)),
        }
        if let written @ 1.. = outcome? {
            let mut costs = self.costs.lock_write();
            let (count, bytes) = (costs.count + 1, costs.bytes + written);
            *costs = Checkpoints { count, last_duration: start.elapsed(), bytes };
        }
        Ok(())
    }
}

fn is_outrun(error: &Error) -> bool {
    matches!(error, Error::JournalOutrun { .. } | Error::SlotsOutrun { .. })
}
