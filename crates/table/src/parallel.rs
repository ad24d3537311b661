//! Working through a large table on every core.

use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;

/// Rows in a part of a save or a join: enough to repay its set-up, and few enough to share evenly.
pub(crate) const PART: usize = 1 << 18;

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, Into::into)
}

/// Applies `work` to consecutive parts of `batches`, of up to `size` rows, and returns the results
/// in order. `work` also gets the number of its part's first row.
pub fn in_parallel<T: Send, E: Send>(
    batches: &[RecordBatch],
    size: usize,
    work: impl Fn(usize, &RecordBatch) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let (mut parts, mut rows) = (Vec::new(), 0);
    for batch in batches {
        let starts = (0..batch.num_rows().max(1)).step_by(size);
        parts.extend(
            starts.map(|start| {
                (rows + start, batch.slice(start, size.min(batch.num_rows() - start)))
            }),
        );
        rows += batch.num_rows();
    }
    // Threads of its own rather than a pool, which would not survive the fork of a Python process.
    let helpers = if rows > size { cores().min(parts.len()) - 1 } else { 0 };
    let next = AtomicUsize::new(0);
    let share = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indexes
            .map_while(|index| parts.get(index).map(|(start, part)| (index, work(*start, part))))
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
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
