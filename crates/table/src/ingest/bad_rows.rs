//! The one policy for rows that cannot be used.

use crate::{Problem, Result};

/// Bad rows that are described, of those that are skipped.
const DESCRIBED: u64 = 5;

/// Stops at the first bad row, or else counts them all and describes the first few.
#[derive(Debug, Default)]
pub struct BadRows {
    skips: bool,
    /// How many have been skipped.
    pub skipped: u64,
    /// What the user has not been told yet.
    pub notes: Vec<String>,
}

impl BadRows {
    /// With `skips`, no bad row is an error.
    pub fn new(skips: bool) -> Self {
        Self { skips, ..Self::default() }
    }

    /// Deals with one.
    pub fn refuse(&mut self, problem: impl FnOnce() -> Problem) -> Result<()> {
        if !self.skips {
            return Err(problem().into());
        }
        self.skipped += 1;
        if self.skipped <= DESCRIBED {
            self.notes.push(format!("skipped {}", problem().cause));
        }
        Ok(())
    }
}
