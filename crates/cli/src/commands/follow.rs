//! `follow` and `watch`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ticksnap_table::{Trigger, TriggerOptions, TriggeredSnapshot, Update, Updates};

use super::read::Fields;
use crate::arguments::{OutputArgs, duration};
use crate::target::{Databases, Selected, open, warning};
use crate::{console, interrupt};

/// How long a wait goes without a look at signals and at the other end of the pipe.
pub const PATIENCE: Duration = Duration::from_millis(200);

pub fn should_stop() -> bool {
    interrupt::is_requested() || console::is_output_closed()
}

/// Print every series, and then each tick as it is written
#[derive(Args)]
#[command(after_help = "Examples:
  ticksnap follow quotes AAPL --new-only
  ticksnap follow quotes --conflate --format jsonl")]
pub struct Follow {
    #[command(flatten)]
    selected: Selected,
    #[command(flatten)]
    fields: Fields,
    /// Begin with the next tick
    #[arg(long)]
    new_only: bool,
    /// Print only the newest tick of each series that has changed; this never falls behind
    #[arg(long)]
    conflate: bool,
    /// End after this many rows
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Wait this long for the snapshot to be created
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    wait: Option<Duration>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Follow {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let (place, selection) = self.selected.resolve(databases)?;
        let reader = open(&place, self.wait)?;
        warning(&reader.status()).into_iter().for_each(console::note);
        let follower = reader.follower().selection(selection).conflate(self.conflate);
        let mut updates =
            Updates::new(if self.new_only { follower.new_only() } else { follower }.start()?);
        drop(reader);
        let (mut destination, mut left) =
            (self.output.open(true)?, self.count.unwrap_or(usize::MAX));
        let mut next = if self.new_only || left == 0 {
            Some(Update::Cut(updates.decoder().batch([])?))
        } else {
            updates.wait(Duration::ZERO)?
        };
        loop {
            match next {
                Some(Update::Cut(rows) | Update::Ticks(rows)) => {
                    let rows = rows.slice(0, rows.num_rows().min(left));
                    left -= rows.num_rows();
                    destination.output.write(&self.fields.of(rows)?)?;
                }
                Some(Update::Cleared(series)) => console::note(format_args!(
                    "{} was cleared",
                    ticksnap_table::TextColumn::new(series.column(0))?.display(0)
                )),
                Some(Update::DedupReset) => console::note("the writer has reset dedup"),
                Some(Update::Lapped(missed)) => console::note(format_args!(
                    "fell behind and missed {missed} ticks; every series follows afresh"
                )),
                Some(Update::Reset) => console::note(
                    "the snapshot was replaced or removed; every series follows afresh",
                ),
                None => {}
            }
            if left == 0 || should_stop() {
                return destination.finish();
            }
            next = updates.wait(PATIENCE)?;
        }
    }
}

/// Print a copy of a snapshot on a timer, or whenever another snapshot ticks
#[derive(Args)]
#[command(after_help = "Examples:
  ticksnap watch quotes --every 5s --initial
  ticksnap watch quotes --trigger trades --stamp-cols trade=price,at=TICK_TIME --history")]
pub struct Watch {
    #[command(flatten)]
    selected: Selected,
    /// The timer's interval; the stamp is Timestamp
    #[arg(long, value_parser = duration, value_name = "DURATION", required_unless_present = "trigger")]
    every: Option<Duration>,
    /// Another snapshot of the database; the stamp is the fields of its tick
    #[arg(long, value_name = "NAME", conflicts_with = "every")]
    trigger: Option<String>,
    /// The trigger's columns to stamp with
    #[arg(long, value_delimiter = ',', value_name = "[NEW=]NAME")]
    stamp_cols: Option<Vec<String>>,
    /// Print the first copy at once
    #[arg(long)]
    initial: bool,
    /// Give the new stamp only to rows written since the last copy
    #[arg(long)]
    incremental: bool,
    /// One copy for each tick of the trigger, with the stamp first
    #[arg(long, conflicts_with_all = ["initial", "incremental"])]
    history: bool,
    /// End after firing this many times
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Wait this long for the snapshot to be created
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    wait: Option<Duration>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Watch {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let (place, selection) = self.selected.resolve(databases)?;
        let trigger = match &self.trigger {
            Some(name) => Trigger::Snapshot(open(
                &ticksnap::Place::new(place.database(), name, place.storage())?,
                self.wait,
            )?),
            None => Trigger::Every(self.every.unwrap_or_default()),
        };
        let options = TriggerOptions {
            selection,
            stamp_cols: self.stamp_cols,
            initial: self.initial,
            incremental: self.incremental,
            history: self.history,
        };
        let mut view = TriggeredSnapshot::new(&open(&place, self.wait)?, trigger, options)?;
        let mut destination = self.output.open(true)?;
        destination.output.write(&view.take()?)?;
        let mut fired = u64::from(self.initial);
        while self.count.is_none_or(|count| fired < count) && !should_stop() {
            if view.wait(PATIENCE)? {
                destination.output.begin_section();
                destination.output.write(&view.take()?)?;
                fired += 1;
            }
        }
        destination.finish()
    }
}
