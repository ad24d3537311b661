//! Files and streams as bytes: decompressed, counted, and recognised by how they begin.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

use crate::{Error, InputFormat, Result};

/// Something to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A file or a named pipe.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// What has been received some other way. It must not be compressed.
    Bytes {
        /// As messages name it.
        name: String,
        /// Its content.
        content: Arc<[u8]>,
    },
}

pub(crate) type Bytes = BufReader<Box<dyn Read + Send>>;

pub(crate) struct Opened {
    pub name: Arc<str>,
    pub format: InputFormat,
    pub bytes: Bytes,
    /// For a pipe or a terminal, a way to ask whether more has arrived.
    pub stream: Option<Stream>,
    /// The file itself, if its bytes are its content and can be read in any order.
    plain: Option<File>,
}

pub(crate) struct Stream(File);

impl Stream {
    pub fn has_more_within(&self, wait: Duration) -> bool {
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], wait.try_into().ok().as_ref())
            .is_ok_and(|ready| ready > 0)
    }
}

impl Source {
    /// As messages name it.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "standard input".into(),
            Self::Bytes { name, .. } => name.clone(),
        }
    }

    /// Its size, if it is a file that can be read more than once.
    pub(crate) fn size(&self) -> Result<Option<u64>> {
        let metadata = match self {
            Self::Path(path) => path.metadata(),
            Self::Bytes { content, .. } => return Ok(Some(content.len() as u64)),
            Self::Stdin => {
                match stdin().and_then(|mut stdin| Ok((stdin.stream_position()?, stdin))) {
                    Ok((0, stdin)) => stdin.metadata(),
                    _ => return Ok(None),
                }
            }
        };
        let metadata = metadata.map_err(|error| Error::in_file(&self.name(), error))?;
        Ok(metadata.is_file().then_some(metadata.len()))
    }

    /// Opens it from its start, and adds each byte that is taken from it to `progress`.
    pub(crate) fn open(
        &self,
        rereadable: bool,
        format: Option<InputFormat>,
        progress: Arc<AtomicU64>,
    ) -> Result<Opened> {
        let open = || {
            let file = match self {
                Self::Path(path) => File::open(path)?,
                // A description of its own, whose position no earlier reading can disturb.
                Self::Stdin if rereadable => File::open("/dev/stdin")?,
                Self::Stdin => stdin()?,
                Self::Bytes { name, content } => {
                    let format = format.map_or_else(|| recognise(content), Ok)?;
                    let bytes: Bytes = BufReader::new(Box::new(io::Cursor::new(content.clone())));
                    return Ok(Opened {
                        name: name.as_str().into(),
                        format,
                        bytes,
                        stream: None,
                        plain: None,
                    });
                }
            };
            let (handle, is_file) = (file.try_clone()?, file.metadata()?.is_file());
            let mut bytes: Bytes = BufReader::new(Box::new(Counted { file, progress }));
            let mut compressed = true;
            bytes = match bytes.fill_buf()? {
                [0x1f, 0x8b, ..] => {
                    BufReader::new(Box::new(flate2::bufread::MultiGzDecoder::new(bytes)))
                }
                [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                    BufReader::new(Box::new(zstd::Decoder::with_buffer(bytes)?))
                }
                _ => {
                    compressed = false;
                    bytes
                }
            };
            let format = format.map_or_else(|| recognise(bytes.fill_buf()?), Ok)?;
            let (stream, plain) = if is_file {
                (None, Some(handle).filter(|_| !compressed))
            } else {
                (Some(Stream(handle)), None)
            };
            io::Result::Ok(Opened { name: self.name().into(), format, bytes, stream, plain })
        };
        open().map_err(|error| Error::in_file(&self.name(), error))
    }
}

fn stdin() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// JSON Lines counts as CSV here, since it cannot be told until the text has been decoded.
fn recognise(start: &[u8]) -> io::Result<InputFormat> {
    let refuse = |kind| {
        Err(io::Error::other(format!(
            "it is {kind}, which ticksnap does not read; unpack it, or save it as CSV"
        )))
    };
    match start {
        [b'P', b'A', b'R', b'1', ..] => Ok(InputFormat::Parquet),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
            Ok(InputFormat::Arrow)
        }
        [b'D', b'B', b'N', 1..=8, ..] => Ok(InputFormat::Dbn),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            refuse("a zip archive or a spreadsheet")
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', ..] => {
            refuse("compressed with xz or bzip2")
        }
        _ => Ok(InputFormat::Csv),
    }
}

impl Opened {
    /// The content as a file, for a format whose index is at its end.
    pub fn into_file(mut self) -> io::Result<File> {
        if let Some(file) = self.plain {
            return Ok(file);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut self.bytes, &mut copy).map(|_| copy)
    }
}

struct Counted {
    file: File,
    progress: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file
            .read(buffer)
            .inspect(|&len| _ = self.progress.fetch_add(len as u64, Ordering::Relaxed))
    }
}
