//! Waits that other threads can run through, and that Ctrl-C can end.

use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::error::{Error, Result};

const SLICE: Duration = Duration::from_millis(50);

/// `None` is for ever.
pub fn duration(option: &'static str, seconds: Option<f64>) -> Result<Duration> {
    let finite = seconds.filter(|&seconds| seconds != f64::INFINITY);
    finite.map_or(Ok(Duration::MAX), |seconds| {
        Duration::try_from_secs_f64(seconds)
            .map_err(|error| Error::invalid(option, error.to_string()))
    })
}

/// Repeats `attempt`, which waits as long as it is told, until `is_final` or the time is up.
pub fn wait<T: Send>(
    py: Python,
    timeout: Option<f64>,
    mut attempt: impl FnMut(Duration) -> T + Send,
    is_final: impl Fn(&T) -> bool,
) -> Result<T> {
    let (timeout, start) = (duration("timeout", timeout)?, Instant::now());
    loop {
        let left = timeout.saturating_sub(start.elapsed());
        let outcome = py.detach(|| attempt(left.min(SLICE)));
        if is_final(&outcome) || left <= SLICE {
            return Ok(outcome);
        }
        py.check_signals()?;
    }
}
