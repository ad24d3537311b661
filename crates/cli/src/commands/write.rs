//! `write`.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use ticksnap::{Options, Place, Reader, Row, Spec, Storage};
use ticksnap_connect::{MirrorOptions, mirror};
use ticksnap_files::{LoadOptions, Observer, Progress};
use ticksnap_table::{RowOrder, SaveOptions, Saved};

use super::publish::endpoint;
use crate::arguments::{InputArgs, StoredArgs, sources};
use crate::target::{Databases, Name};
use crate::{console, interrupt};

/// Store ticks from files, or from standard input as they arrive
#[derive(Args)]
#[command(after_help = "Examples:
  ticksnap write quotes quotes.csv --num-ticks 10
  ticksnap write trades day.jsonl.gz --where type=match --symbol-name-field product_id --replace
  feed | ticksnap write quotes --group-by venue --dedup-field sequence
  ticksnap write quotes --from nats://broker:4222/MARKET")]
pub struct Write {
    #[command(flatten)]
    snapshot: Name,
    /// CSV, JSON, Parquet, Arrow or DBN, plain or with gzip, zstd or zip [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Mirror kafka://HOST:PORT/TOPIC or nats://HOST:PORT/STREAM, or subscribe to kdb://HOST:PORT/TABLE
    #[arg(long, value_name = "URL", conflicts_with_all = ["files", "dry_run", "speed"])]
    from: Option<String>,
    /// With --from, end after this many rows
    #[arg(long, value_name = "N", requires = "from")]
    count: Option<u64>,
    /// With --from, a setting of the service; KEY.env=NAME and KEY.file=PATH fetch a secret
    #[arg(long, value_name = "KEY=VALUE", requires = "from")]
    option: Vec<String>,
    /// The column with the symbol [default: the one named symbol, sym or ticker]
    #[arg(long, value_name = "FIELD")]
    symbol_name_field: Option<String>,
    /// One symbol for all rows, bare or as DB::SYMBOL
    #[arg(long, conflicts_with = "symbol_name_field")]
    symbol: Option<String>,
    /// The column with the time, DATE,TIME for two, or `now` [default: the one named time or timestamp]
    #[arg(long, value_name = "FIELD")]
    time_field: Option<String>,
    /// oldest-first stores rows as they come, and newest-first from the last [default: by their times]
    #[arg(long, conflicts_with = "from")]
    order: Option<RowOrder>,
    /// Fields that split each symbol into series
    #[arg(long, value_delimiter = ',', value_name = "FIELDS")]
    group_by: Option<Vec<String>>,
    /// Start empty. The old snapshot stays if the input turns out to be unusable
    #[arg(long, alias = "remove-snapshot-upon-start", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    replace: Option<bool>,
    /// Let an empty or missing field keep its value
    #[arg(long)]
    merge: bool,
    /// Let the first tick of every series through dedup, for a feed whose numbers have restarted
    #[arg(long, conflicts_with = "from")]
    reset_dedup: bool,
    /// Print the schema, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Replay at the recorded pace, times this
    #[arg(long, value_name = "FACTOR")]
    speed: Option<f64>,
    /// A size hint, never a limit [default: 1000]
    #[arg(long, value_name = "N")]
    expected_symbols_per_time_series: Option<u64>,
    /// A size hint, never a limit [default: 10]
    #[arg(long, value_name = "N")]
    expected_groups_per_symbol: Option<u64>,
    #[arg(long, hide = true, default_value = "memory_mapped_file")]
    snapshot_storage: Storage,
    #[command(flatten)]
    stored: StoredArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Write {
    pub fn run(self, databases: &Databases) -> Result<()> {
        ensure!(
            self.snapshot_storage != Storage::Memory,
            "a snapshot in memory would end with this command; only the libraries offer one"
        );
        let (place, symbol) = databases.resolve(&self.snapshot.name, self.symbol.as_slice())?;
        let writer = Options {
            group_by: self.group_by,
            remove_snapshot_upon_start: self.replace,
            expected_symbols_per_time_series: self.expected_symbols_per_time_series,
            expected_groups_per_symbol: self.expected_groups_per_symbol,
            ..self.stored.options()
        };
        if self.replace == Some(true) {
            note_forgotten(&place, &writer);
        }
        let symbol = symbol.first().map(|&symbol| symbol.into());
        let save = SaveOptions {
            writer,
            symbol_name_field: self.symbol_name_field,
            symbol,
            time_field: self.time_field,
            merge: self.merge,
            order: self.order,
            ..self.input.save_options()
        };
        if let Some(url) = &self.from {
            let options = MirrorOptions { save, count: self.count };
            let saved =
                mirror(&place, endpoint(url, &self.option)?, &options, interrupt::is_requested)?;
            console::say(summary(&place, saved));
            return Ok(());
        }
        let read = self.input.read_options();
        let options = LoadOptions { read, save, reset_dedup: self.reset_dedup, speed: self.speed };
        let mut watcher = Watcher::default();
        if self.dry_run {
            let spec =
                ticksnap_files::describe(&place, sources(&self.files), &options, &mut watcher)?;
            drop(watcher);
            return console::print(super::info::describe_spec(&spec));
        }
        let saved = ticksnap_files::load(&place, sources(&self.files), &options, &mut watcher)?;
        drop(watcher);
        console::say(summary(&place, saved));
        Ok(())
    }
}

/// A replacement takes the defaults, which keep fewer ticks than its user may expect.
fn note_forgotten(place: &Place, options: &Options) {
    let Ok(Some(old)) = Reader::<Row>::at(place) else { return };
    let Spec { num_ticks, group_by, .. } = old.spec();
    let forgotten = [
        (*num_ticks > 1 && options.num_ticks.is_none(), format!("--num-ticks {num_ticks}")),
        (
            !group_by.is_empty() && options.group_by.is_none(),
            format!("--group-by {}", group_by.join(",")),
        ),
    ];
    for (_, flag) in forgotten.iter().filter(|(is_forgotten, _)| *is_forgotten) {
        console::note(format!("the old snapshot had {flag}, which the new one does not"));
    }
}

fn summary(place: &Place, saved: Saved) -> String {
    let Saved { read, filtered, skipped, .. } = saved;
    let optional = [(filtered, "filtered out"), (skipped, "skipped")]
        .into_iter()
        .filter(|&(count, _)| count > 0);
    let optional: String = optional.map(|(count, what)| format!(", {count} {what}")).collect();
    let folder = place.database().save_snapshot_dir().join(place.name());
    format!(
        "{read} rows read, {} stored, {} dropped{optional}, {} series, in {}",
        saved.stored,
        saved.dropped,
        saved.series,
        folder.display()
    )
}

/// Shows a bar once a load has proved to be long. indicatif hides it from anything but a terminal.
#[derive(Default)]
pub struct Watcher {
    started: Option<std::time::Instant>,
    bar: Option<ProgressBar>,
    noted: HashSet<String>,
}

impl Observer for Watcher {
    fn progress(&mut self, progress: Progress) -> ControlFlow<()> {
        const TEMPLATE: &str =
            "{msg:13} {wide_bar} {binary_bytes} of {binary_total_bytes}, {eta} left";
        if let Some(total) = progress.total.filter(|_| {
            self.started.get_or_insert_with(std::time::Instant::now).elapsed().as_millis() > 300
        }) {
            let style = || ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
            let bar = self.bar.get_or_insert_with(|| ProgressBar::new(total).with_style(style()));
            bar.set_position(progress.bytes);
            bar.set_message(if progress.is_survey { "looking ahead" } else { "loading" });
        }
        if interrupt::is_requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn note(&mut self, note: &str) {
        if self.noted.insert(note.into()) {
            self.bar.clone().unwrap_or_else(ProgressBar::hidden).suspend(|| console::note(note));
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
