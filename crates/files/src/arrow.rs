//! Arrow IPC, as a file or as any number of streams one after another.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, Schema};
use ticksnap_table::{Error, Origin, Result, Rows};

use crate::pipeline::{Task, Tasks};
use crate::source::{Bytes, Opened};

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// Rows of about 8 MiB, going by their `width` in bytes or else by their columns.
pub(crate) fn rows_per_batch(schema: &Schema, width: usize) -> usize {
    ((8 << 20) / width.max(8 * schema.flattened_fields().len()).max(1)).clamp(16, 1 << 17)
}

/// One task for each slice of a batch. One of no rows comes first, so that even an empty file has
/// its columns.
pub(crate) fn tasks(opened: Opened) -> Result<Tasks> {
    let name = opened.name.clone();
    let batches = batches(opened).map_err(|error| Error::in_file(&name, error))?;
    let mut next = Origin::counting(format!("{name}, row"), 1);
    let tasks = batches.flat_map(move |batch| -> Vec<Result<Task>> {
        let batch = batch.map_err(|error| Error::in_file(&name, error));
        match batch.and_then(|batch| Rows::typed(&batch, next.clone())) {
            Ok(rows) => {
                next.first += rows.len() as u64;
                let size = rows_per_batch(rows.batch.schema_ref(), 0);
                rows.parts(size)
                    .map(|part| Ok(Box::new(std::iter::once(Ok(part))) as Task))
                    .collect()
            }
            Err(error) => vec![Err(error)],
        }
    });
    Ok(Box::new(tasks))
}

fn batches(mut opened: Opened) -> Result<Batches, ArrowError> {
    if !opened.bytes.fill_buf()?.starts_with(b"ARROW1") {
        let mut streams = Streams { bytes: Arc::new(opened.bytes.into()), reader: None };
        return Ok(Box::new(std::iter::from_fn(move || streams.next_batch().transpose())));
    }
    let file = opened.into_file()?;
    let reader = FileReader::try_new_buffered(file.try_clone()?, None)?;
    refuse_joined_files(&file)?;
    Ok(Box::new(std::iter::once(Ok(RecordBatch::new_empty(reader.schema()))).chain(reader)))
}

/// The footer of the last of several files would lead into the first.
fn refuse_joined_files(file: &File) -> io::Result<()> {
    let (end, mut len) = (file.metadata()?.len() - 10, [0; 4]);
    file.read_exact_at(&mut len, end)?;
    let mut footer = vec![0; u32::from_le_bytes(len) as usize];
    let start = end - footer.len() as u64;
    file.read_exact_at(&mut footer, start)?;
    let footer =
        arrow_ipc::root_as_footer(&footer).map_err(|it| io::Error::other(it.to_string()))?;
    let blocks = footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten();
    let ends = blocks.map(|it| it.offset() + i64::from(it.metaDataLength()) + it.bodyLength());
    match ends.max() {
        Some(end) if (end as u64).saturating_add(128) < start => Err(io::Error::other(
            "it is several Arrow files joined end to end; name each by itself",
        )),
        _ => Ok(()),
    }
}

struct Streams {
    bytes: Arc<Mutex<Bytes>>,
    reader: Option<StreamReader<Shared>>,
}

/// Bytes that pass from the reader of one stream to that of the next.
struct Shared {
    bytes: Arc<Mutex<Bytes>>,
    has_ended: bool,
}

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = lock(&self.bytes).read(buffer)?;
        self.has_ended |= len == 0 && !buffer.is_empty();
        Ok(len)
    }
}

fn lock(bytes: &Mutex<Bytes>) -> MutexGuard<'_, Bytes> {
    bytes.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Streams {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        while !lock(&self.bytes).fill_buf()?.is_empty() {
            let Some(reader) = &mut self.reader else {
                let shared = Shared { bytes: self.bytes.clone(), has_ended: false };
                let reader = self.reader.insert(StreamReader::try_new(shared, None)?);
                return Ok(Some(RecordBatch::new_empty(reader.schema())));
            };
            match reader.next().transpose()? {
                // The library takes the first bytes of a message for the end of its stream.
                None if reader.get_ref().has_ended => {
                    return Err(io::Error::other("it is cut short").into());
                }
                None => self.reader = None,
                batch => return Ok(batch),
            }
        }
        Ok(None)
    }
}
