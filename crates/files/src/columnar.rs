//! Parquet and Arrow IPC, whose columns come with their types.

use std::fs::File;
use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Schema};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};

use crate::source::Opened;
use crate::table::{Body, Origin, Table, Task, Tasks};
use crate::{Error, Result};

/// Bytes of values in a table, roughly.
const TABLE_BYTES: usize = 4 << 20;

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

/// One task for each row group.
pub(crate) fn parquet(opened: Opened, progress: Arc<AtomicU64>) -> Result<Tasks> {
    let name = opened.name.clone();
    let file = opened.into_file().map_err(|error| Error::in_file(&name, error))?;
    let metadata = with_dictionaries(&file).map_err(|error| Error::in_file(&name, error))?;
    let (header, mut first) = (header(&name, metadata.schema()), 0);
    let groups = (0..metadata.metadata().num_row_groups()).map(move |index| {
        let group = metadata.metadata().row_group(index);
        progress.fetch_add(group.compressed_size() as u64, Ordering::Relaxed);
        // A description of its own, since threads must not share a position.
        let own = File::open(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file)))
            .map_err(|error| Error::in_file(&name, error))?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(own, metadata.clone())
            .with_row_groups(vec![index]);
        let batches = builder
            .with_batch_size(rows_per_table(metadata.schema()))
            .build()
            .map_err(|error| Error::in_file(&name, error))?;
        let (name, mut next) = (name.clone(), first);
        first += group.num_rows() as u64;
        let tables = batches.map(move |batch| {
            table(&name, next, batch).inspect(|table| next += table.rows() as u64)
        });
        Ok(Box::new(tables) as Task)
    });
    Ok(Box::new(std::iter::once(header).chain(groups)))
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
