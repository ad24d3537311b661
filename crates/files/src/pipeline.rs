//! Running tasks on every core, with their results in order and in bounded memory.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ticksnap_table::{Error, Result, Rows};

/// Work for one thread: it yields consecutive rows.
pub(crate) type Task<I = Rows> = Box<dyn Iterator<Item = Result<I>> + Send>;
pub(crate) type Tasks<I = Rows> = Box<dyn Iterator<Item = Result<Task<I>>> + Send>;

/// A task whose one piece of work waits for the thread that takes it.
pub(crate) fn lazily(work: impl FnOnce() -> Result<Rows> + Send + 'static) -> Task {
    Box::new(std::iter::once_with(work))
}

const MOST_THREADS: usize = 4;
/// Results that a task may have ready before it has to wait its turn.
const TASK_BACKLOG: usize = 2;
const IDLE_CALL_INTERVAL: Duration = Duration::from_millis(50);

/// Gives `consume` the result of `work` on each item, and `None` now and then while none comes.
///
/// The threads are not waited for, since one may be blocked on a pipe. Each ends by itself when it
/// finds that nobody wants its result.
pub(crate) fn run<I: 'static, T: Send + 'static>(
    tasks: Tasks<I>,
    work: impl Fn(I) -> Result<T> + Send + Sync + 'static,
    mut consume: impl FnMut(Option<T>) -> Result<ControlFlow<()>>,
) -> Result<ControlFlow<()>> {
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let (order, turns) = sync_channel(2 * threads);
    let shared = Arc::new((Mutex::new(tasks), work));
    for (shared, order) in std::iter::repeat_n((shared, order), threads) {
        std::thread::spawn(move || while do_next_task(&shared.0, &shared.1, &order).is_some() {});
    }
    let mut results: Option<Receiver<Result<T>>> = None;
    loop {
        let next = match &results {
            Some(results) => results.recv_timeout(IDLE_CALL_INTERVAL).map(Some),
            None => turns
                .recv_timeout(IDLE_CALL_INTERVAL)
                .map(|turn| results = Some(turn))
                .map(|()| None),
        };
        let flow = match next {
            Ok(Some(result)) => consume(Some(result?))?,
            Ok(None) => continue,
            Err(RecvTimeoutError::Timeout) => consume(None)?,
            Err(RecvTimeoutError::Disconnected) if results.take().is_some() => continue,
            Err(RecvTimeoutError::Disconnected) => return Ok(ControlFlow::Continue(())),
        };
        if flow.is_break() {
            return Ok(flow);
        }
    }
}

fn do_next_task<I, T>(
    tasks: &Mutex<Tasks<I>>,
    work: &impl Fn(I) -> Result<T>,
    order: &SyncSender<Receiver<Result<T>>>,
) -> Option<()> {
    let (results, turn) = sync_channel(TASK_BACKLOG);
    let task = {
        let mut tasks = tasks.lock().ok()?;
        let task = guarded(|| tasks.next().transpose()).transpose()?;
        order.send(turn).ok()?;
        task
    };
    let outcome = guarded(|| {
        for item in task? {
            if results.send(Ok(work(item?)?)).is_err() {
                break;
            }
        }
        Ok(())
    });
    outcome.or_else(|error| results.send(Err(error)).map_err(drop).and(Err(()))).ok()
}

/// A decoder that panics on a damaged file must not look like the end of its data.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::in_file("the input", "its decoder failed, so it is probably damaged"))
    })
}
