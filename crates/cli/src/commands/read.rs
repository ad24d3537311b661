//! `read`, `list` and `symbols`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ticksnap::{SYMBOL_NAME, Schema, Storage, TICK_TIME};
use ticksnap_table::{Decoder, RecordBatch, select};

use crate::arguments::{OutputArgs, duration};
use crate::console;
use crate::target::{Databases, Selected, open_for_prices};

/// Bytes of records that are turned into one batch.
const BATCH_BYTES: usize = 4 << 20;

/// Print every series as it was at one moment
#[derive(Args)]
#[command(after_help = "Examples:
  ticksnap read quotes AAPL MSFT --last 1
  ticksnap read quotes --pattern 'SPX%' --fields bid,ask --max-age 5s --output spx.parquet")]
pub struct Read {
    #[command(flatten)]
    selected: Selected,
    #[command(flatten)]
    fields: Fields,
    /// Only the last so many ticks of each series
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    last: Option<u64>,
    /// Only ticks whose TICK_TIME is this recent
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    max_age: Option<Duration>,
    /// Read each series as of its own moment, which no writer can outrun
    #[arg(long)]
    scan: bool,
    /// Treat a missing snapshot as an empty one
    #[arg(long)]
    allow_snapshot_absence: bool,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Args)]
pub struct Fields {
    /// Only these fields, between SYMBOL_NAME and TICK_TIME
    #[arg(long, value_delimiter = ',', value_name = "A,B,C")]
    fields: Option<Vec<String>>,
}

impl Fields {
    pub fn of(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let Some(fields) = &self.fields else { return Ok(batch) };
        let unless_listed =
            |name: &str| (!fields.iter().any(|field| field == name)).then(|| name.to_owned());
        let names: Vec<String> = unless_listed(SYMBOL_NAME)
            .into_iter()
            .chain(fields.iter().cloned())
            .chain(unless_listed(TICK_TIME))
            .collect();
        Ok(select(&batch, &names, "fields")?)
    }
}

impl Read {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let (place, selection) = self.selected.resolve(databases)?;
        let Some(mut reader) = open_for_prices(&place, self.allow_snapshot_absence)? else {
            return self.output.write_all(&Decoder::new(&Schema::new([])?).batch([])?);
        };
        let last = self.last.map_or(usize::MAX, |last| last as usize);
        let cut = reader.reopening(|reader| {
            if self.scan {
                reader.scan_of(&selection, last)
            } else {
                reader.cut_of(&selection, last)
            }
        })?;
        if cut.is_empty() && reader.series_count() > 0 {
            console::note("no symbol that was asked for has a tick; in a pattern, % is any run");
        }
        let oldest = self.max_age.map_or(i64::MIN, |age| {
            ticksnap::now().saturating_sub(age.as_nanos().try_into().unwrap_or(i64::MAX))
        });
        let (decoder, rows) =
            (Decoder::new(cut.schema()), BATCH_BYTES.div_ceil(cut.schema().size() + 16));
        let mut ticks = cut.raw().filter(|(_, tick)| tick.time >= oldest).peekable();
        let mut destination = self.output.open(false)?;
        let mut next_batch = move || {
            let batch = self.fields.of(decoder.batch(ticks.by_ref().take(rows))?)?;
            anyhow::Ok((batch, ticks.peek().is_none()))
        };
        // Each batch is decoded while the one before it is being written.
        let (mut batch, mut is_last) = next_batch()?;
        while !is_last {
            (batch, is_last) = std::thread::scope(|scope| {
                let next = scope.spawn(&mut next_batch);
                destination.output.write(&batch)?;
                next.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })?;
        }
        destination.output.write(&batch)?;
        destination.finish()
    }
}

/// List the snapshots of every database
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap list --database MARKET")]
pub struct List {
    #[arg(long, hide = true)]
    snapshot_storage: Option<Storage>,
    #[command(flatten)]
    output: OutputArgs,
}

impl List {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let lists = databases
            .all()?
            .iter()
            .map(|database| database.list(self.snapshot_storage))
            .collect::<Result<Vec<_>, _>>()?;
        self.output.write_all(&ticksnap_table::listing(&lists.concat())?)
    }
}

/// List the symbols of a snapshot, as DB::SYMBOL
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap symbols quotes --pattern 'A%' --discard-on-match")]
pub struct Symbols {
    #[command(flatten)]
    selected: Selected,
    /// Treat a missing snapshot as an empty one
    #[arg(long)]
    allow_snapshot_absence: bool,
    #[command(flatten)]
    output: OutputArgs,
}

impl Symbols {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let (place, selection) = self.selected.resolve(databases)?;
        let reader = open_for_prices(&place, self.allow_snapshot_absence)?;
        let symbols = reader
            .map(|mut reader| reader.reopening(|reader| reader.find_symbols(&selection)))
            .transpose()?;
        self.output.write_all(&ticksnap_table::symbol_list(&symbols.unwrap_or_default())?)
    }
}
