//! Parquet and Arrow IPC, whose columns come with their types.

use std::fs::File;
use std::io::BufRead;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder, RowSelection,
};

use crate::source::Opened;
use crate::table::{Body, Origin, Table, Task, Tasks};
use crate::{Error, Result};

/// Bytes of values in a table, roughly.
const TABLE_BYTES: usize = 8 << 20;

fn rows_per_table(schema: &Schema) -> usize {
    (TABLE_BYTES / 8 / schema.flattened_fields().len().max(1)).clamp(256, 1 << 17)
}

fn table(file: &Arc<str>, first: u64, batch: Result<RecordBatch, ArrowError>) -> Result<Table> {
    let batch = ticksnap_table::flatten(&batch.map_err(|error| Error::in_file(file, error))?)?;
    let fields = batch.schema_ref().fields();
    Ok(Table {
        names: fields.iter().map(|field| field.name().clone()).collect(),
        body: Body::Typed(fields.iter().cloned().zip(batch.columns().iter().cloned()).collect()),
        origin: Origin {
            file: file.clone(),
            unit: "row",
            first: first + 1,
            offsets: (0..batch.num_rows() as u32).collect(),
        },
        misfits: Vec::new(),
        filtered: 0,
    })
}

/// A table of no rows comes first, so that even an empty file has its columns.
fn header(file: &Arc<str>, schema: &Arc<Schema>) -> Result<Task> {
    Ok(Box::new(std::iter::once(table(file, 0, Ok(RecordBatch::new_empty(schema.clone()))))))
}

/// A Parquet file whose footer has been read.
#[derive(Clone)]
pub(crate) struct Parquet {
    name: Arc<str>,
    file: Arc<File>,
    metadata: ArrowReaderMetadata,
}

/// The part of a Parquet file that is read.
#[derive(Clone)]
pub(crate) enum Part {
    All,
    Column(usize),
    /// In order, counted from the start of the file.
    Rows(Vec<u64>),
}

impl Parquet {
    pub fn open(opened: Opened) -> Result<Self> {
        let name = opened.name.clone();
        let file = opened.into_file().map_err(|error| Error::in_file(&name, error))?;
        let metadata = with_dictionaries(&file).map_err(|error| Error::in_file(&name, error))?;
        Ok(Self { name, file: file.into(), metadata })
    }

    /// Whether the file has no nested column, and its statistics promise that this one has no null.
    pub fn is_flat_and_has_no_null_in(&self, column: usize) -> bool {
        let (schema, mut groups) =
            (self.metadata.schema(), self.metadata.metadata().row_groups().iter());
        !schema.fields().iter().any(|field| field.data_type().is_nested())
            && groups.all(|group| {
                group.column(column).statistics().and_then(|statistics| statistics.null_count_opt())
                    == Some(0)
            })
    }

    pub fn data_type(&self, name: &str) -> Option<DataType> {
        Some(self.metadata.schema().field_with_name(name).ok()?.data_type().clone())
    }

    /// One task for each row group.
    pub fn tasks(self, part: Part, progress: Arc<AtomicU64>) -> Tasks {
        let header = matches!(part, Part::All).then(|| header(&self.name, self.metadata.schema()));
        let mut first = 0;
        let groups = (0..self.metadata.metadata().num_row_groups()).map(move |index| {
            let group = self.metadata.metadata().row_group(index);
            progress.fetch_add(group.compressed_size() as u64, Ordering::Relaxed);
            let rows = first..first + group.num_rows() as u64;
            first = rows.end;
            let (name, mut next) = (self.name.clone(), rows.start);
            let batches = self
                .batches(index, rows, &part)
                .map_err(|error| Error::in_file(&name, error))?
                .into_iter()
                .flatten();
            Ok(Box::new(batches.map(move |batch| {
                table(&name, next, batch).inspect(|table| next += table.rows() as u64)
            })) as Task)
        });
        Box::new(header.into_iter().chain(groups))
    }

    fn batches(
        &self,
        group: usize,
        rows: Range<u64>,
        part: &Part,
    ) -> parquet::errors::Result<Option<ParquetRecordBatchReader>> {
        // A description of its own, since threads must not share a position.
        let file = File::open(format!("/proc/self/fd/{}", self.file.as_raw_fd()))?;
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_row_groups(vec![group]);
        let builder = builder.with_batch_size(rows_per_table(self.metadata.schema()));
        let builder = match part {
            Part::All => builder,
            Part::Column(column) => builder
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), [*column]))
                .with_batch_size(1 << 19),
            Part::Rows(wanted) => {
                let wanted = &wanted[wanted.partition_point(|&row| row < rows.start)
                    ..wanted.partition_point(|&row| row < rows.end)];
                if wanted.is_empty() {
                    return Ok(None);
                }
                let ranges =
                    wanted.iter().map(|row| (row - rows.start) as usize).map(|row| row..row + 1);
                builder.with_row_selection(RowSelection::from_consecutive_ranges(
                    ranges,
                    (rows.end - rows.start) as usize,
                ))
            }
        };
        builder.build().map(Some)
    }
}

/// Text that the file keeps in dictionaries stays in them, so that each symbol is looked up once.
fn with_dictionaries(file: &File) -> parquet::errors::Result<ArrowReaderMetadata> {
    let plain = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
    let first_group = plain.metadata().row_groups().first();
    let has_dictionary = |name: &str| {
        let mut columns = first_group.iter().flat_map(|group| group.columns());
        columns.any(|column| {
            column.column_path().string() == name && column.dictionary_page_offset().is_some()
        })
    };
    let fields = plain.schema().fields().iter().map(|field| match field.data_type() {
        text if text.is_string() && has_dictionary(field.name()) => field
            .as_ref()
            .clone()
            .with_data_type(DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())),
        _ => field.as_ref().clone(),
    });
    let options =
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    ArrowReaderMetadata::try_new(plain.metadata().clone(), options).or(Ok(plain))
}

/// One task for each slice of a batch.
pub(crate) fn arrow(mut opened: Opened) -> Result<Tasks> {
    let name = opened.name.clone();
    let open = move || -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        match opened.bytes.fill_buf()?.starts_with(b"ARROW1") {
            true => Ok(Box::new(FileReader::try_new_buffered(opened.into_file()?, None)?)),
            false => Ok(Box::new(StreamReader::try_new(opened.bytes, None)?)),
        }
    };
    let batches = open().map_err(|error| Error::in_file(&name, error))?;
    let (header, step, mut first) =
        (header(&name, &batches.schema()), rows_per_table(&batches.schema()), 0);
    let slices = batches.flat_map(move |batch| match batch {
        Ok(batch) => (0..batch.num_rows())
            .step_by(step)
            .map(|start| Ok(batch.slice(start, step.min(batch.num_rows() - start))))
            .collect(),
        Err(error) => vec![Err(error)],
    });
    let tasks = slices.map(move |slice| {
        let table = table(&name, first, slice)?;
        first += table.rows() as u64;
        Ok(Box::new(std::iter::once(Ok(table))) as Task)
    });
    Ok(Box::new(std::iter::once(header).chain(tasks)))
}
