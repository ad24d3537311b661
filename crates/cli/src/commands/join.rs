//! `join`.

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ticksnap::{Field, FieldType, Reader, Schema, TICK_TIME};
use ticksnap_files::Input;
use ticksnap_table::{BadRows, JoinOptions, Plan, Purpose, Rows, SaveOptions, parse_value};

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
        let reader = open_for_prices(&place, self.allow_snapshot_absence)?;
        let reading = SaveOptions {
            symbol_name_field: self.symbol_name_field.clone(),
            symbol: symbol.first().map(|&symbol| symbol.into()),
            time_field: self.as_of.clone().or(Some("now".into())),
            ..self.input.save_options()
        };
        let mut input = Input::open(sources(&self.files), &self.input.read_options(), &reading)?;
        // Rows go out as they are read, so their types must be right from the first.
        input.survey_all(&mut |_| ControlFlow::Continue(()))?;
        let keys = self.key_types(reader.as_ref())?;
        let purpose = Purpose {
            known: Some(&keys),
            is_open_ended: !input.is_survey_whole(),
            keeps_types: true,
            ..Purpose::default()
        };
        let plan = Plan::new(input.survey(), &reading, purpose)?;
        plan.notes.iter().for_each(console::note);

        let type_of = |name: &str| match reader
            .as_ref()
            .and_then(|reader| reader.schema().field(name).ok())
        {
            _ if name == TICK_TIME => Some(FieldType::Timestamp),
            field => field.map(|field| field.ty),
        };
        let default = |(name, text): &(String, String)| {
            anyhow::Ok((name.clone(), parse_value(text, type_of(name), &reading.spelling)?))
        };
        let defaults = self
            .default_fields_for_outer_join
            .iter()
            .flatten()
            .map(default)
            .collect::<Result<Vec<_>>>()?;
        let options = JoinOptions {
            symbol_name_field: plan.symbol.column().map(Into::into),
            symbol: reading.symbol,
            join_keys: self.join_keys,
            prefix_for_output_ticks: self.prefix_for_output_ticks,
            snapshot_fields: self.snapshot_fields,
            default_fields_for_outer_join: (self.outer || !defaults.is_empty()).then_some(defaults),
            last: self.last,
            as_of: plan.time_column().map(Into::into),
            is_database_given: databases.is_given(),
            ..JoinOptions::default()
        };
        let join = ticksnap_table::Join::new(reader.as_ref(), options)?;

        let mut destination = self.output.open(input.is_stream())?;
        let mut bad_rows = BadRows::new(reading.skip_bad_rows);
        let work = move |_, rows: Rows| {
            let (good, misfits) = plan.good_rows(&rows)?;
            Ok((join.apply(&good)?, misfits, rows.origin))
        };
        let _ = input.read(usize::MAX, work, |joined| {
            if let Some((rows, misfits, origin)) = joined {
                for misfit in misfits {
                    bad_rows.refuse(|| misfit.at(&origin.place(misfit.row)))?;
                }
                bad_rows.notes.drain(..).for_each(console::note);
                destination.output.write(&rows)?;
            }
            Ok(if console::is_output_closed() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        if bad_rows.skipped > 0 {
            console::note(format_args!("skipped {} bad rows", bad_rows.skipped));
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
