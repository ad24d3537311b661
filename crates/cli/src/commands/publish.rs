//! `publish`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use ticksnap_connect::{Endpoint, OnLag, PublishOptions, Publisher};

use super::follow::should_stop;
use crate::arguments::duration;
use crate::target::{Databases, Selected, open, warning};
use crate::{console, interrupt};

/// Send every series, and then each tick, to the console, Kafka, kdb+ or NATS
#[derive(Args)]
#[command(after_help = "Examples:
  ticksnap publish quotes --to console --option split=true --once
  ticksnap publish quotes --to nats://broker:4222/MARKET --cursor-file quotes.cursor
  ticksnap publish quotes --to kafka://broker:9092/quotes --option sasl.password.env=SECRET
  ticksnap publish quotes --to kdb://plant:5010/.u.upd --option tickerplant=true --option params=quote")]
pub struct Publish {
    #[command(flatten)]
    selected: Selected,
    /// console, kafka://HOST:PORT/TOPIC, kdb://HOST:PORT/TARGET or nats://HOST:PORT/STREAM
    #[arg(long, value_name = "URL")]
    to: String,
    /// A setting of the service; KEY.env=NAME and KEY.file=PATH fetch a secret
    #[arg(long, value_name = "KEY=VALUE")]
    option: Vec<String>,
    /// Send every series, and end
    #[arg(long)]
    once: bool,
    /// Keep here how far the service has acknowledged, and carry on from there
    #[arg(long, value_name = "FILE")]
    cursor_file: Option<PathBuf>,
    /// What to do on falling more than the journal behind
    #[arg(long, value_name = "ACTION", default_value = "resync")]
    on_lag: Lag,
    /// Wait this long for the snapshot to be created
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    wait: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Lag {
    /// Report the gap, and send every series afresh
    Resync,
    /// End with an error
    Fail,
}

/// The options are split here, since clap's own error would repeat one that holds a password.
pub fn endpoint(url: &str, options: &[String]) -> Result<Endpoint> {
    options.iter().try_fold(url.parse()?, |endpoint: Endpoint, option| {
        let (key, value) = option.split_once('=').context("each --option must be KEY=VALUE")?;
        Ok(endpoint.option(key.trim(), value)?)
    })
}

impl Publish {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let endpoint = endpoint(&self.to, &self.option)?;
        let (place, selection) = self.selected.resolve(databases)?;
        let source = open(&place, self.wait)?;
        warning(&source.status()).into_iter().for_each(console::note);
        let on_lag = match self.on_lag {
            Lag::Resync => OnLag::Resync,
            Lag::Fail => OnLag::Fail,
        };
        let options =
            PublishOptions { selection, once: self.once, cursor_file: self.cursor_file, on_lag };
        let publisher = Publisher::new(&source, endpoint, options)?;
        drop(source);
        let is_console = self.to.eq_ignore_ascii_case("console");
        let sent = publisher
            .run(|_| if is_console { should_stop() } else { interrupt::is_requested() })?;
        console::say(format_args!("{sent} ticks sent to {}", self.to));
        Ok(())
    }
}
