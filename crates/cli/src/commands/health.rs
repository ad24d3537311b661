//! `check`, and the words for a writer's health that other commands share.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use ticksnap::{Feed, Status};

use crate::arguments::duration;
use crate::console;
use crate::target::{Databases, Name, open};

/// Fail unless a writer is alive and its feed is healthy: a probe for a supervisor
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap check quotes --max-age 5s")]
pub struct Check {
    #[command(flatten)]
    snapshot: Name,
    /// Also fail if the last write or heartbeat is older than this
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    max_age: Option<Duration>,
}

impl Check {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let place = databases.place(&self.snapshot.name)?;
        let reader = open(&place, None)?;
        let (status, is_alive) = (reader.status(), reader.writer_alive()?);
        let age = status.age().unwrap_or(Duration::MAX);
        ensure!(is_alive, "snapshot {place} has no writer ({})", writer_state(&status, is_alive));
        ensure!(
            self.max_age.is_none_or(|most| age <= most),
            "the writer of {place} has been silent for {}",
            console::age(age)
        );
        ensure!(status.feed == Feed::Live, "the feed of {place} reports a gap");
        if let Some(error) = status.checkpoint_error() {
            bail!("snapshot {place}: {error}");
        }
        console::say(format_args!(
            "ok: the writer of {place} gave a sign of life {} ago",
            console::age(age)
        ));
        Ok(())
    }
}

pub fn writer_state(status: &Status, is_alive: bool) -> &'static str {
    match status {
        _ if is_alive => "alive",
        Status { frozen: true, .. } => "frozen",
        Status { restored: true, .. } => "none since the restore",
        Status { closed: true, .. } => "closed",
        _ => "dead",
    }
}
