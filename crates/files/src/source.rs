//! Files and streams as bytes: unwrapped, counted and recognised.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use flate2::CrcReader;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use ticksnap_table::{Error, Result};

use crate::options::InputFormat;
use crate::recognise::{self, Wrapper};

/// Something to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A file or a named pipe.
    Path(PathBuf),
    /// Standard input.
    Stdin,
}

/// How far a load has got.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Bytes read in this pass.
    pub bytes: u64,
    /// Bytes in all, unless the input is a stream.
    pub total: Option<u64>,
    /// Whether this pass only looks at the rows.
    pub is_survey: bool,
}

/// What has been taken from the sources so far.
#[derive(Default)]
pub(crate) struct Meter {
    pub bytes: AtomicU64,
    /// Whether the source that was opened last has come to its end.
    pub has_ended: AtomicBool,
}

pub(crate) type Bytes = BufReader<Box<dyn Read + Send>>;

pub(crate) struct Opened {
    pub name: Arc<str>,
    pub format: InputFormat,
    pub bytes: Bytes,
    /// For a pipe or a terminal.
    pub stream: Option<Arc<Stream>>,
    /// Whether its wrapper will say if it is cut short.
    pub is_wrapped: bool,
    /// The file itself, if its bytes are its content and can be read in any order.
    plain: Option<File>,
}

pub(crate) struct Stream {
    file: File,
    /// Nanoseconds for which it has had nothing, since its first byte.
    waited: AtomicU64,
}

impl Stream {
    /// With no `wait`, it waits for as long as it takes.
    pub fn has_more_within(&self, wait: Option<Duration>) -> bool {
        let (start, wait) = (Instant::now(), wait.and_then(|wait| wait.try_into().ok()));
        let is_ready = |wait: Option<&Timespec>| {
            poll(&mut [PollFd::new(&self.file, PollFlags::IN)], wait).is_ok_and(|ready| ready > 0)
        };
        if is_ready(Some(&Default::default())) {
            return true;
        }
        let has_more = is_ready(wait.as_ref());
        self.waited.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        has_more
    }

    pub fn waited(&self) -> Duration {
        Duration::from_nanos(self.waited.load(Relaxed))
    }
}

impl Source {
    /// As messages name it.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "standard input".into(),
        }
    }

    /// Its size, if it is a file that can be read more than once.
    pub(crate) fn size(&self) -> Result<Option<u64>> {
        let metadata = match self {
            Self::Path(path) => path.metadata(),
            Self::Stdin => match stdin().and_then(|mut it| Ok((it.stream_position()?, it))) {
                Ok((0, stdin)) => stdin.metadata(),
                _ => return Ok(None),
            },
        };
        let metadata = metadata.map_err(|error| Error::in_file(&self.name(), error))?;
        Ok(metadata.is_file().then_some(metadata.len()))
    }

    /// Opens it from its start.
    pub(crate) fn open(
        &self,
        is_rereadable: bool,
        format: Option<InputFormat>,
        meter: Arc<Meter>,
    ) -> Result<Opened> {
        let file = match self {
            Self::Path(path) => File::open(path),
            // A description of its own, whose position no earlier reading can disturb.
            Self::Stdin if is_rereadable => File::open("/dev/stdin"),
            Self::Stdin => stdin(),
        };
        let opened = file.and_then(|file| Opened::new(self.name().into(), file, format, meter));
        opened.map_err(|error| Error::in_file(&self.name(), error))
    }
}

fn stdin() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

fn buffered(reader: impl Read + Send + 'static) -> Bytes {
    BufReader::new(Box::new(reader))
}

impl Opened {
    fn new(
        name: Arc<str>,
        file: File,
        format: Option<InputFormat>,
        meter: Arc<Meter>,
    ) -> io::Result<Self> {
        let handle = file.try_clone()?;
        let (stream, plain) = match file.metadata()?.is_file() {
            true => (None, Some(handle)),
            false => (Some(Arc::new(Stream { file: handle, waited: 0.into() })), None),
        };
        meter.has_ended.store(false, Relaxed);
        let bytes = buffered(Counted { file, meter, stream: stream.clone(), has_begun: false });
        let mut opened =
            Self { name, format: InputFormat::Csv, bytes, stream, is_wrapped: false, plain };
        if let Some(wrapper) = recognise::wrapper(opened.bytes.fill_buf()?) {
            let mut wrapped = std::mem::replace(&mut opened.bytes, buffered(io::empty()));
            let plain = opened.plain.take();
            opened.is_wrapped = true;
            opened.bytes = match wrapper {
                Wrapper::Gzip => buffered(MultiGzDecoder::new(wrapped)),
                Wrapper::Zstd => buffered(zstd::Decoder::with_buffer(wrapped)?),
                Wrapper::Zip => only_file_in(plain.map_or_else(|| spool(&mut wrapped), Ok)?)?,
            };
        }
        opened.format = format.map_or_else(|| recognise::format(opened.bytes.fill_buf()?), Ok)?;
        Ok(opened)
    }

    /// The content as a file, for a format whose index is at its end.
    pub fn into_file(mut self) -> io::Result<File> {
        self.plain.map_or_else(|| spool(&mut self.bytes), Ok)
    }
}

fn spool(bytes: &mut Bytes) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(bytes, &mut copy).map(|_| copy)
}

fn only_file_in(zip: File) -> io::Result<Bytes> {
    let mut archive = zip::ZipArchive::new(zip)?;
    let mut files = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if name == "[Content_Types].xml" || name == "mimetype" {
            return Err(io::Error::other(
                "it is a spreadsheet, which ticksnap does not read; save it as CSV",
            ));
        }
        files.extend((entry.is_file() && !name.starts_with("__MACOSX/")).then_some(index));
    }
    let [index] = files[..] else {
        let count = files.len();
        return Err(io::Error::other(format!(
            "it is a zip of {count} files, not of one; unpack it first"
        )));
    };
    let entry = archive.by_index_raw(index)?;
    let (start, len) = (entry.data_start().unwrap_or(0), entry.compressed_size());
    let (method, crc, is_encrypted) = (entry.compression(), entry.crc32(), entry.encrypted());
    drop(entry);
    let mut zip = archive.into_inner();
    zip.seek(io::SeekFrom::Start(start))?;
    let raw = buffered(zip.take(len));
    let content: Box<dyn Read + Send> = match method {
        zip::CompressionMethod::STORE if !is_encrypted => Box::new(raw),
        zip::CompressionMethod::DEFLATE if !is_encrypted => Box::new(DeflateDecoder::new(raw)),
        _ => {
            return Err(io::Error::other(
                "it is a zip that is encrypted, or not deflated; unpack it first",
            ));
        }
    };
    Ok(buffered(Checked { content: CrcReader::new(content), crc }))
}

/// Fails at its end, unless what was read has this checksum.
struct Checked {
    content: CrcReader<Box<dyn Read + Send>>,
    crc: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.content.read(buffer)? {
            0 if !buffer.is_empty() && self.content.crc().sum() != self.crc => {
                Err(io::Error::other("it is damaged: its checksum does not match"))
            }
            len => Ok(len),
        }
    }
}

struct Counted {
    file: File,
    meter: Arc<Meter>,
    stream: Option<Arc<Stream>>,
    has_begun: bool,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(stream) = self.stream.as_ref().filter(|_| self.has_begun) {
            stream.has_more_within(None);
        }
        let len = self.file.read(buffer)?;
        self.has_begun = true;
        self.meter.bytes.fetch_add(len as u64, Relaxed);
        self.meter.has_ended.store(len == 0, Relaxed);
        Ok(len)
    }
}
