//! Parquet.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampSecondType;
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use ticksnap_table::{Error, Misfit, Origin, Problem, Result, Rows};

use crate::arrow::rows_per_batch;
use crate::pipeline::{Task, Tasks};
use crate::source::{Meter, Opened};

/// A Parquet file whose footer has been read.
#[derive(Clone)]
pub(crate) struct Parquet {
    name: Arc<str>,
    file: Arc<File>,
    metadata: ArrowReaderMetadata,
    /// A way to read its INT96 times as seconds. As nanoseconds, those out of range wrap around.
    old_times: Option<(ArrowReaderMetadata, ProjectionMask)>,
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
        let open = || {
            let plain = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
            Ok::<_, ParquetError>((old_times(&plain)?, with_dictionaries(plain)))
        };
        let (old_times, metadata) = open().map_err(|error| Error::in_file(&name, error))?;
        Ok(Self { name, file: file.into(), metadata, old_times })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    /// Whether its statistics promise that a column has no null. The file must be flat.
    pub fn has_no_null_in(&self, column: usize) -> bool {
        self.metadata.metadata().row_groups().iter().all(|group| {
            group.column(column).statistics().and_then(|it| it.null_count_opt()) == Some(0)
        })
    }

    /// Whether only reading every page can show that it is sound.
    pub fn needs_checking(&self) -> bool {
        // A page's header begins with three integers, each after the byte 0x15. A fourth is its CRC.
        let has_checksum =
            |header: &[u8]| header.split_inclusive(|&byte| byte < 0x80).nth(6) == Some(&[0x15]);
        let first =
            self.metadata.metadata().row_groups().first().and_then(|it| it.columns().first());
        let mut header = [0; 24];
        self.old_times.is_some()
            || first.is_some_and(|column| {
                self.file.read_exact_at(&mut header, column.byte_range().0).is_err()
                    || has_checksum(&header)
            })
    }

    /// One task for each row group. One of no rows comes first, so that even an empty file has its
    /// columns.
    pub fn tasks(self, part: Part, meter: Arc<Meter>) -> Tasks {
        let origin = Origin::counting(format!("{}, row", self.name), 1);
        let header = matches!(part, Part::All).then(|| {
            let rows = Rows::typed(&RecordBatch::new_empty(self.schema().clone()), origin.clone());
            Ok(Box::new(std::iter::once(rows)) as Task)
        });
        let mut first = 0;
        let groups = (0..self.metadata.metadata().num_row_groups()).map(move |index| {
            let group = self.metadata.metadata().row_group(index);
            meter.bytes.fetch_add(group.compressed_size() as u64, Relaxed);
            let rows = first..first + group.num_rows() as u64;
            first = rows.end;
            let origin = Origin { first: rows.start + 1, ..origin.clone() };
            self.task(index, rows, &part, origin).map_err(|error| Error::in_file(&self.name, error))
        });
        Box::new(header.into_iter().chain(groups))
    }

    fn task(
        &self,
        group: usize,
        rows: Range<u64>,
        part: &Part,
        mut origin: Origin,
    ) -> Result<Task, ParquetError> {
        let count = (rows.end - rows.start) as usize;
        let bytes = self.metadata.metadata().row_group(group).total_byte_size() as usize;
        let size = rows_per_batch(self.schema(), bytes / count.max(1));
        let builder = self.builder(&self.metadata, group, size)?;
        let batches = match part {
            Part::All => builder.build()?,
            Part::Column(column) => {
                let only = ProjectionMask::roots(self.metadata.parquet_schema(), [*column]);
                builder.with_projection(only).with_batch_size(1 << 19).build()?
            }
            Part::Rows(wanted) => {
                let [start, end] =
                    [rows.start, rows.end].map(|to| wanted.partition_point(|&row| row < to));
                if start == end {
                    return Ok(Box::new(std::iter::empty()));
                }
                let places = wanted[start..end].iter().map(|row| (row - rows.start) as usize);
                let ranges = places.map(|row| row..row + 1);
                builder
                    .with_row_selection(RowSelection::from_consecutive_ranges(ranges, count))
                    .build()?
            }
        };
        let mut seconds: Option<ParquetRecordBatchReader> = match &self.old_times {
            Some((metadata, only)) => {
                Some(self.builder(metadata, group, size)?.with_projection(only.clone()).build()?)
            }
            None => None,
        };
        let name = self.name.clone();
        Ok(Box::new(batches.map(move |batch| {
            let typed = |batch: Result<RecordBatch, _>| {
                Rows::typed(&batch.map_err(|error| Error::in_file(&name, error))?, origin.clone())
            };
            let mut rows = typed(batch)?;
            if let Some(seconds) = seconds.as_mut().and_then(Iterator::next) {
                rows.misfits = out_of_range(&typed(seconds)?.batch);
            }
            origin.first += rows.len() as u64;
            Ok(rows)
        })))
    }

    fn builder(
        &self,
        metadata: &ArrowReaderMetadata,
        group: usize,
        batch_size: usize,
    ) -> Result<ParquetRecordBatchReaderBuilder<File>, ParquetError> {
        // A description of its own, since threads must not share a position.
        let file = File::open(format!("/proc/self/fd/{}", self.file.as_raw_fd()))?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone());
        Ok(builder.with_row_groups(vec![group]).with_batch_size(batch_size))
    }
}

/// The same file, with another type for each column for whose path `retype` gives one.
fn retyped(
    plain: &ArrowReaderMetadata,
    retype: &dyn Fn(&str, &DataType) -> Option<DataType>,
) -> Result<ArrowReaderMetadata, ParquetError> {
    fn visit(
        field: &Field,
        path: &str,
        retype: &dyn Fn(&str, &DataType) -> Option<DataType>,
    ) -> Field {
        let data_type = match field.data_type() {
            DataType::Struct(fields) => DataType::Struct(
                fields
                    .iter()
                    .map(|it| visit(it, &format!("{path}.{}", it.name()), retype))
                    .collect(),
            ),
            other => retype(path, other).unwrap_or_else(|| other.clone()),
        };
        field.clone().with_data_type(data_type)
    }
    let fields = plain.schema().fields().iter().map(|field| visit(field, field.name(), retype));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    ArrowReaderMetadata::try_new(
        plain.metadata().clone(),
        ArrowReaderOptions::new().with_schema(schema),
    )
}

/// Text that the file keeps in dictionaries stays in them, so that each symbol is looked up once.
fn with_dictionaries(plain: ArrowReaderMetadata) -> ArrowReaderMetadata {
    let columns = plain.metadata().row_groups().first().map_or(&[][..], |group| group.columns());
    let retype = |path: &str, data_type: &DataType| {
        let mut with_dictionary = columns.iter().filter(|it| it.dictionary_page_offset().is_some());
        (data_type.is_string() && with_dictionary.any(|it| it.column_path().string() == path))
            .then(|| DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))
    };
    retyped(&plain, &retype).unwrap_or_else(|_| plain.clone())
}

fn old_times(
    plain: &ArrowReaderMetadata,
) -> Result<Option<(ArrowReaderMetadata, ProjectionMask)>, ParquetError> {
    let columns = plain.parquet_schema().columns();
    let is_old = |leaf: &usize| columns[*leaf].physical_type() == Type::INT96;
    let leaves: Vec<usize> = (0..columns.len()).filter(is_old).collect();
    if leaves.is_empty() {
        return Ok(None);
    }
    let retype = |path: &str, _: &DataType| {
        let is_it = leaves.iter().any(|&leaf| columns[leaf].path().string() == path);
        is_it.then_some(DataType::Timestamp(TimeUnit::Second, None))
    };
    let metadata = retyped(plain, &retype)?;
    Ok(Some((metadata, ProjectionMask::leaves(plain.parquet_schema(), leaves))))
}

fn out_of_range(seconds: &RecordBatch) -> Vec<Misfit> {
    const MOST: u64 = i64::MAX as u64 / 1_000_000_000;
    let problem = Problem::new("the time lies outside the years 1678 to 2261").or_set(
        "fields",
        "A,B,C",
        "to leave the column out",
    );
    let mut misfits = Vec::new();
    for (field, column) in seconds.schema_ref().fields().iter().zip(seconds.columns()) {
        let times = column.as_primitive_opt::<TimestampSecondType>().into_iter().flatten();
        let beyond =
            times.enumerate().filter(|(_, it)| it.is_some_and(|it| it.unsigned_abs() >= MOST));
        misfits.extend(beyond.map(|(row, _)| Misfit::in_cell(row, field.name(), problem.clone())));
    }
    misfits.sort_by_key(|misfit| misfit.row);
    misfits
}
