//! Trying again, and giving up with the address and the cause.

use std::time::Duration;

use crate::{Error, Result};

/// Why one attempt failed.
pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Retry {
    pub address: String,
    pub retries: u32,
    pub wait: Duration,
}

impl Retry {
    pub fn run<T>(&self, mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T> {
        let mut retried = 0;
        loop {
            let cause = match attempt() {
                Ok(outcome) => return Ok(outcome),
                Err(cause) => cause,
            };
            if retried == self.retries {
                return Err(self.error(format_args!("{cause}; gave up after {retried} retries")));
            }
            if retried == 0 {
                log::warn!("{}: {cause}; trying again", self.address);
            }
            retried += 1;
            std::thread::sleep(self.wait);
        }
    }

    pub fn error(&self, cause: impl ToString) -> Error {
        Error::service(&self.address, cause)
    }
}
