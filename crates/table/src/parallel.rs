//! Working through a large table on every core.

use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;

use crate::Result;

/// Rows in a part: enough to repay its set-up, and few enough for the cores to share evenly.
const PART: usize = 1 << 18;

/// Applies `work` to consecutive parts of `batches`, and returns each result with the number of the
/// part's first row.
pub(crate) fn map<T: Send>(
    batches: &[RecordBatch],
    work: impl Fn(&RecordBatch) -> Result<T> + Sync,
) -> Result<Vec<(usize, T)>> {
    let (mut parts, mut rows) = (Vec::new(), 0);
    for batch in batches {
        let starts = (0..batch.num_rows().max(1)).step_by(PART);
        parts.extend(
            starts.map(|start| {
                (rows + start, batch.slice(start, PART.min(batch.num_rows() - start)))
            }),
        );
        rows += batch.num_rows();
    }
    // Threads of its own rather than a pool, which would not survive the fork of a Python process.
    let helpers = if rows > PART {
        std::thread::available_parallelism().map_or(0, |cores| cores.get().min(parts.len()) - 1)
    } else {
        0
    };
    let next = AtomicUsize::new(0);
    let share = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indexes
            .map_while(|index| parts.get(index).map(|(start, part)| (index, *start, work(part))))
            .collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(share)).collect();
        let mut results = share();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, ..)| *index);
    results.into_iter().map(|(_, start, result)| Ok((start, result?))).collect()
}
