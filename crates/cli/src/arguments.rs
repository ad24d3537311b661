//! Groups of options that several commands share.

use std::io::{BufWriter, IsTerminal};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use jiff::tz::TimeZone;
use tempfile::TempPath;
use ticksnap::{DedupTies, Field, Options};
use ticksnap_files::{InputFormat, Output, OutputFormat, ReadOptions, Source};
use ticksnap_table::{
    DateOrder, DecimalMark, RecordBatch, SaveOptions, Spelling, TimeFormat, time_zone,
};

pub fn duration(text: &str) -> Result<Duration> {
    let span: jiff::Span = text
        .parse()
        .map_err(|_| anyhow!("give a number and a unit, such as 250ms, 5s, 10m or 1d"))?;
    Duration::try_from(span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())?)
        .context("it must not be negative")
}

pub fn pair(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("give NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}

/// As in an inferred schema, a field is nullable unless its type ends in `!`.
pub fn typed_field(text: &str) -> Result<Field> {
    let (name, ty) = text.rsplit_once('=').context("give FIELD=TYPE")?;
    Ok(Field::new(name.trim(), ty.trim_end_matches(['?', '!']).parse()?, !ty.ends_with('!')))
}

fn delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, 0 | b'"' | b'\n' | b'\r') => Ok(byte),
        _ => bail!("give one ASCII character other than a quote, or `tab`"),
    }
}

fn encoding(label: &str) -> Result<&'static encoding_rs::Encoding> {
    encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())
        .context("give a name such as windows-1252, shift_jis or utf-16le")
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// csv, jsonl, parquet, arrow or dbn [default: by the first bytes]
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<InputFormat>,
    /// The separator of cells [default: comma, semicolon, tab or pipe, as found]
    #[arg(long, value_parser = delimiter, value_name = "CHARACTER")]
    delimiter: Option<u8>,
    /// The encoding of text without a byte-order mark [default: utf-8]
    #[arg(long, value_parser = encoding)]
    encoding: Option<&'static encoding_rs::Encoding>,
    /// The names of the columns of a file without a header
    #[arg(long, value_delimiter = ',', value_name = "A,B,C")]
    columns: Option<Vec<String>>,
    /// Lines to pass over at the start of each file
    #[arg(long, default_value_t = 0, value_name = "N")]
    skip_lines: usize,
    /// Keep only these columns, besides those of the symbol and the time
    #[arg(long, value_delimiter = ',', value_name = "A,B,C")]
    fields: Option<Vec<String>>,
    /// New names for columns; a nested field of JSON is named outer.inner
    #[arg(long, value_delimiter = ',', value_parser = pair, value_name = "OLD=NEW")]
    rename: Vec<(String, String)>,
    /// Types instead of inferred ones, such as price=decimal[4],venue=string[8]; end one with ! to forbid nulls
    #[arg(long, value_delimiter = ',', value_parser = typed_field, value_name = "FIELD=TYPE")]
    types: Vec<Field>,
    /// Keep only rows with this value; repeat it for other fields, or for other values of one
    #[arg(long = "where", value_parser = pair, value_name = "FIELD=VALUE")]
    filters: Vec<(String, String)>,
    /// strftime (%f is the fraction's digits), epoch-s, epoch-ms, epoch-us, epoch-ns or seconds-of-day
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<TimeFormat>,
    /// The day of times that have none
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<jiff::civil::Date>,
    /// The zone of times that have none, such as America/New_York or -05:00 [default: UTC]
    #[arg(long, value_parser = time_zone, allow_hyphen_values = true, value_name = "ZONE")]
    timezone: Option<TimeZone>,
    /// point or comma, if the numbers could be read either way
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// dmy or mdy, if the dates could be read either way
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// Count bad rows and go on, rather than stop at the first
    #[arg(long)]
    skip_bad_rows: bool,
}

impl InputArgs {
    pub fn read_options(&self) -> ReadOptions {
        ReadOptions {
            format: self.input_format,
            encoding: self.encoding,
            delimiter: self.delimiter,
            columns: self.columns.clone(),
            skip_lines: self.skip_lines,
        }
    }

    pub fn save_options(&self) -> SaveOptions {
        SaveOptions {
            rename: self.rename.clone(),
            fields: self.fields.clone(),
            types: self.types.clone(),
            filters: self.filters.clone(),
            spelling: Spelling {
                time_format: self.time_format.clone(),
                date: self.date,
                timezone: self.timezone.clone(),
                date_order: self.date_order,
                decimal: self.decimal,
            },
            skip_bad_rows: self.skip_bad_rows,
            ..SaveOptions::default()
        }
    }
}

/// No file, or `-`, is standard input.
pub fn sources(files: &[PathBuf]) -> Vec<Source> {
    if files.is_empty() && std::io::stdin().is_terminal() {
        crate::console::note("reading from the terminal; end with Ctrl-D");
    }
    let named = files.iter().map(|file| {
        if file.as_os_str() == "-" { Source::Stdin } else { Source::Path(file.clone()) }
    });
    named.chain(files.is_empty().then_some(Source::Stdin)).collect()
}

/// The options that a snapshot stores, and that `alter` can change.
#[derive(Args)]
#[command(next_help_heading = "Snapshot")]
pub struct StoredArgs {
    /// Ticks kept per series [default: 1]
    #[arg(long, value_name = "N")]
    num_ticks: Option<u64>,
    /// Spare versions of each series, for readers that the writer overtakes [default: 1]
    #[arg(long, value_name = "N")]
    reread_prevention_level: Option<u64>,
    /// Drop a tick that is below its series' newest in these fields, compared in order
    #[arg(long, value_delimiter = ',', num_args = 1, value_name = "FIELDS")]
    dedup_field: Option<Vec<String>>,
    /// On a tie, `last` stores the tick and `first` drops it [default: last]
    #[arg(long, value_name = "WHICH")]
    dedup_ties: Option<DedupTies>,
    /// How many ticks a follower may lag [default: 65536]
    #[arg(long, value_name = "N")]
    journal_ticks: Option<u64>,
    /// How much a power cut may cost [default: 1s, or up to 5s for a busy feed]
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    checkpoint_interval: Option<Duration>,
}

impl StoredArgs {
    pub fn options(&self) -> Options {
        Options {
            num_ticks: self.num_ticks,
            reread_prevention_level: self.reread_prevention_level,
            dedup_field: self
                .dedup_field
                .as_ref()
                .map(|names| names.iter().filter(|name| !name.is_empty()).cloned().collect()),
            dedup_ties: self.dedup_ties,
            journal_ticks: self.journal_ticks,
            checkpoint_interval: self.checkpoint_interval,
            ..Options::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// table, csv, jsonl, parquet or arrow [default: by the file's name; a table on a terminal; else csv]
    #[arg(long)]
    format: Option<OutputFormat>,
    /// A file instead of standard output; .gz or .zst compresses it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Where a command's rows go.
pub struct Destination {
    pub output: Output,
    /// A file that takes its name only when it is complete, so that a failure spoils nothing.
    draft: Option<(TempPath, PathBuf)>,
}

impl OutputArgs {
    /// For rows that come over time, a file is written in place, where others can follow it.
    pub fn open(&self, is_live: bool) -> Result<Destination> {
        let Some(path) = &self.output else {
            let is_terminal = std::io::stdout().is_terminal();
            let format = self.format.unwrap_or(if is_terminal {
                OutputFormat::Table
            } else {
                OutputFormat::Csv
            });
            return Ok(Destination {
                output: Output::new(
                    format,
                    None,
                    Box::new(BufWriter::new(std::io::stdout())),
                    is_terminal,
                )?,
                draft: None,
            });
        };
        let (format, compression) = OutputFormat::of_path(path, self.format)?;
        let create = || match path.symlink_metadata() {
            existing if is_live || existing.as_ref().is_ok_and(|existing| !existing.is_file()) => {
                Ok((std::fs::File::create(path)?, None))
            }
            existing => {
                let permissions = existing
                    .map_or(std::fs::Permissions::from_mode(0o666), |existing| {
                        existing.permissions()
                    });
                let (file, draft) = tempfile::Builder::new()
                    .permissions(permissions)
                    .tempfile_in(std::path::absolute(path)?.with_file_name(""))?
                    .into_parts();
                std::io::Result::Ok((file, Some((draft, path.clone()))))
            }
        };
        let (file, draft) =
            create().with_context(|| format!("cannot create {}", path.display()))?;
        let is_terminal = file.is_terminal();
        Ok(Destination {
            output: Output::new(format, compression, Box::new(BufWriter::new(file)), is_terminal)?,
            draft,
        })
    }

    pub fn write_all(&self, batch: &RecordBatch) -> Result<()> {
        let mut destination = self.open(false)?;
        destination.output.write(batch)?;
        destination.finish()
    }
}

impl Destination {
    pub fn finish(self) -> Result<()> {
        self.output.finish()?;
        self.draft.map_or(Ok(()), |(draft, path)| {
            draft.persist(&path).with_context(|| format!("cannot create {}", path.display()))
        })
    }
}
