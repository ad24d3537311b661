//! `join`.

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ticksnap::{Field, FieldType, Reader, Schema, TICK_TIME};
use ticksnap_files::{Input, Purpose, parse_value};
use ticksnap_table::JoinOptions;

use crate::arguments::{InputArgs, OutputArgs, pair, sources};
use crate::console;
use crate::target::{Databases, Name, open_for_prices};

/// Pair each row of a file with the stored ticks of its symbol, all from one cut
#[derive(Args)]
#[command(after_help = "Examples:
  ticksnap join quotes positions.csv --last 1
  ticksnap join quotes trades.parquet --as-of time --prefix-for-output-ticks quote.")]
pub struct Join {
    #[command(flatten)]
    snapshot: Name,
    /// The input [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The column with the symbol [default: the one named symbol, sym or ticker]
    #[arg(long, value_name = "FIELD")]
    symbol_name_field: Option<String>,
    /// One symbol for all rows, bare or as DB::SYMBOL
    #[arg(long, conflicts_with = "symbol_name_field")]
    symbol: Option<String>,
    /// Pair a row only with the ticks of its group; these must be the group_by fields
    #[arg(long, value_delimiter = ',', value_name = "FIELDS")]
    join_keys: Vec<String>,
    /// Only the last so many ticks of each series
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    /// Only the newest tick that is not after the time in this column, or in DATE,TIME
    #[arg(long, alias = "time-field", value_name = "FIELD")]
    as_of: Option<String>,
    /// Put this before the name of each column from the snapshot
    #[arg(long, alias = "prefix", default_value = "", value_name = "PREFIX")]
    prefix_for_output_ticks: String,
    /// The snapshot's columns to add [default: its fields and TICK_TIME]
    #[arg(long, value_delimiter = ',', value_name = "FIELDS")]
    snapshot_fields: Option<Vec<String>>,
    /// Keep rows that have no tick, with these values and otherwise nulls
    #[arg(long, value_delimiter = ',', value_parser = pair, value_name = "FIELD=VALUE")]
    default_fields_for_outer_join: Option<Vec<(String, String)>>,
    /// Keep rows that have no tick, with nulls
    #[arg(long)]
    outer: bool,
    /// Treat a missing snapshot as an empty one
    #[arg(long)]
    allow_snapshot_absence: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Join {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let (place, symbol) = databases.resolve(&self.snapshot.name, self.symbol.as_slice())?;
        let (reader, read) =
            (open_for_prices(&place, self.allow_snapshot_absence)?, self.input.options());
        let mut input = Input::open(sources(&self.files), read.clone())?;
        // Rows go out as they are read, so their types must be right from the first.
        input.survey_all(|| ControlFlow::Continue(()))?;
        let keys = self.key_types(reader.as_ref())?;
        let purpose = Purpose {
            symbol_name_field: self.symbol_name_field.as_deref(),
            symbol: symbol.first().copied(),
            time_field: self.as_of.as_deref().or(Some("now")),
            known: Some(&keys),
        };
        let plan = input.plan(&purpose, || ControlFlow::Continue(()))?;
        plan.notes.iter().for_each(console::note);

        let type_of = |name: &str| match reader
            .as_ref()
            .and_then(|reader| reader.schema().field(name).ok())
        {
            _ if name == TICK_TIME => Some(FieldType::Timestamp),
            field => field.map(|field| field.ty),
        };
        let default = |(name, text): &(String, String)| {
            anyhow::Ok((name.clone(), parse_value(text, type_of(name), &read)?))
        };
        let defaults = self
            .default_fields_for_outer_join
            .iter()
            .flatten()
            .map(default)
            .collect::<Result<Vec<_>>>()?;
        let options = JoinOptions {
            symbol_name_field: plan.roles.symbol.column().map(Into::into),
            symbol: purpose.symbol.map(Into::into),
            join_keys: self.join_keys,
            prefix_for_output_ticks: self.prefix_for_output_ticks,
            snapshot_fields: self.snapshot_fields,
            default_fields_for_outer_join: (self.outer || !defaults.is_empty()).then_some(defaults),
            last: self.last,
            as_of: plan.roles.time.column().map(Into::into),
        };
        let join = ticksnap_table::Join::new(reader.as_ref(), options)?;

        let (mut destination, skips, mut skipped) =
            (self.output.open(input.is_stream())?, self.input.skip_bad_rows, 0);
        let work =
            move |batch: ticksnap_files::Batch| match batch.misfits.first().filter(|_| !skips) {
                Some(misfit) => Err(batch.error(misfit)),
                None => Ok((join.apply(&batch.good_rows()?)?, batch.misfits.len())),
            };
        let _ = input.read(&plan, work, |joined| {
            if let Some((rows, bad)) = joined {
                destination.output.write(&rows)?;
                skipped += bad;
            }
            Ok(if console::is_output_closed() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        if skipped > 0 {
            console::note(format_args!("skipped {skipped} bad rows"));
        }
        destination.finish()
    }

    /// A key that is text in the snapshot stays text in the input, however it looks there.
    fn key_types(&self, reader: Option<&Reader>) -> Result<Schema> {
        let fields = reader.iter().flat_map(|reader| reader.schema().fields());
        let is_text_key = |field: &&Field| {
            matches!(field.ty, FieldType::String(_))
                && self.join_keys.iter().any(|key| key.eq_ignore_ascii_case(&field.name))
        };
        Ok(Schema::new(fields.filter(is_text_key).cloned())?)
    }
}
