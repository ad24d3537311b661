//! Turning round rows that run newest first, in a temporary file rather than in memory.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom};

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;

/// A stack of batches.
#[derive(Default)]
pub(crate) struct Reversal {
    file: Option<File>,
    /// Where each begins. Each is a stream of its own, since their dictionaries differ.
    starts: Vec<u64>,
}

impl Reversal {
    pub fn push(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let mut file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        self.starts.push(file.seek(SeekFrom::End(0))?);
        let mut stream = StreamWriter::try_new(BufWriter::new(file), batch.schema_ref())?;
        stream.write(batch)?;
        stream.finish()
    }

    pub fn pop(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let (Some(mut file), Some(start)) = (self.file.as_ref(), self.starts.pop()) else {
            return Ok(None);
        };
        file.seek(SeekFrom::Start(start))?;
        let batch = StreamReader::try_new_buffered(file, None)?.next().transpose()?;
        file.set_len(start)?;
        Ok(batch)
    }
}
