//! Writing batches as a table for people, or as CSV, JSON Lines, Parquet or Arrow.

mod aligned;
mod csv;
mod format;
mod json;
mod sink;

use std::io::{self, Write};

use arrow_array::RecordBatch;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use ticksnap_table::{Error, Result};

pub use format::OutputFormat;
pub use json::JsonRows;
pub use sink::Compression;
use sink::Sink;

/// Rows that a thread turns into text at a time.
const PART: usize = 4096;

enum State {
    Text(Sink),
    Parquet(Box<ArrowWriter<Sink>>),
    Arrow(Box<FileWriter<Sink>>),
    Finished,
}

/// Writes batches one after another. Text is flushed after each, for whoever is following.
pub struct Output {
    format: OutputFormat,
    is_terminal: bool,
    state: State,
    /// Of the last batch. Text has a new header whenever the columns change.
    schema: Option<SchemaRef>,
    widths: aligned::Widths,
}

impl Output {
    /// For a terminal, control characters in the data are shown as escapes, and binary is refused.
    pub fn new(
        format: OutputFormat,
        compression: Option<Compression>,
        sink: Box<dyn Write + Send>,
        is_terminal: bool,
    ) -> Result<Self> {
        let sink = Sink::new(sink, compression).map_err(Error::Output)?;
        if is_terminal && matches!(format, OutputFormat::Parquet | OutputFormat::Arrow) {
            return Err(Error::invalid(
                "format",
                "Parquet and Arrow are not for a terminal; name a file for the output",
            ));
        }
        Ok(Self {
            format,
            is_terminal,
            state: State::Text(sink),
            schema: None,
            widths: aligned::Widths::default(),
        })
    }

    /// Makes a table for people show its header again.
    pub fn begin_section(&mut self) {
        if self.format == OutputFormat::Table {
            self.schema = None;
        }
    }

    /// Writes a batch. One of no rows still gives the header.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let names = |schema: &SchemaRef| {
            schema.fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>()
        };
        let previous = self.schema.replace(batch.schema());
        let is_new = previous.as_ref().is_none_or(|previous| {
            previous != batch.schema_ref() && names(previous) != names(batch.schema_ref())
        });
        if previous.is_none() && matches!(self.format, OutputFormat::Parquet | OutputFormat::Arrow)
        {
            self.begin_binary(batch.schema())?;
        }
        match &mut self.state {
            State::Text(sink) => {
                if self.format == OutputFormat::Table {
                    let mut text = Vec::new();
                    self.widths.write(batch, is_new, &mut text)?;
                    sink.write_all(&text).map_err(Error::Output)?;
                } else {
                    let (format, is_terminal) = (self.format, self.is_terminal);
                    let render = |start: usize, part: &RecordBatch| {
                        let mut text =
                            Vec::with_capacity(part.num_rows() * part.num_columns() * 16);
                        match format {
                            OutputFormat::Csv => {
                                csv::write(part, is_new && start == 0, is_terminal, &mut text)?
                            }
                            _ => JsonRows::new(part)?.write_lines(&mut text),
                        }
                        Result::<_>::Ok(text)
                    };
                    for text in
                        ticksnap_table::in_parallel(std::slice::from_ref(batch), PART, render)?
                    {
                        sink.write_all(&text).map_err(Error::Output)?;
                    }
                }
                sink.flush().map_err(Error::Output)
            }
            _ if previous.is_some_and(|previous| previous != batch.schema()) => {
                Err(Error::invalid(
                    "format",
                    "the columns have changed, and a Parquet or Arrow file has only one schema",
                ))
            }
            State::Parquet(writer) => writer.write(batch).map_err(from_parquet),
            State::Arrow(writer) => writer.write(batch).map_err(from_arrow),
            State::Finished => Ok(()),
        }
    }

    fn begin_binary(&mut self, schema: SchemaRef) -> Result<()> {
        let State::Text(sink) = std::mem::replace(&mut self.state, State::Finished) else {
            return Ok(());
        };
        let properties = WriterProperties::builder()
            .set_compression(parquet::basic::Compression::SNAPPY)
            .set_dictionary_enabled(false);
        // Dictionaries repay their cost for symbols and codes, but hardly for prices and times.
        let texts = schema.fields().iter().filter(|field| field.data_type().is_string());
        let properties = texts
            .fold(properties, |properties, field| {
                properties.set_column_dictionary_enabled(field.name().as_str().into(), true)
            })
            .build();
        self.state = match self.format {
            OutputFormat::Parquet => State::Parquet(
                ArrowWriter::try_new(sink, schema, Some(properties)).map_err(from_parquet)?.into(),
            ),
            _ => State::Arrow(FileWriter::try_new(sink, &schema).map_err(from_arrow)?.into()),
        };
        Ok(())
    }

    /// Writes whatever ends the file.
    pub fn finish(self) -> Result<()> {
        let sink = match self.state {
            State::Text(sink) => sink,
            State::Parquet(writer) => writer.into_inner().map_err(from_parquet)?,
            State::Arrow(writer) => writer.into_inner().map_err(from_arrow)?,
            State::Finished => return Ok(()),
        };
        sink.finish().map_err(Error::Output)
    }
}

// The kind of an I/O error is kept, so that a closed pipe can be told from a failure.
fn from_parquet(error: ParquetError) -> Error {
    Error::Output(match error {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |cause| *cause)
        }
        other => io::Error::other(other),
    })
}

fn from_arrow(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, cause) => Error::Output(cause),
        other => other.into(),
    }
}
