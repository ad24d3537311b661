//! Bytes on their way out, compressed or not.

use std::io::{self, Write};

use flate2::write::GzEncoder;

/// A way to compress a whole file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// `.gz`
    Gzip,
    /// `.zst`
    Zstd,
}

type Bytes = Box<dyn Write + Send>;

pub(super) enum Sink {
    Plain(Bytes),
    Gzip(Box<GzEncoder<Bytes>>),
    Zstd(zstd::Encoder<'static, Bytes>),
}

impl Sink {
    pub fn new(bytes: Bytes, compression: Option<Compression>) -> io::Result<Self> {
        Ok(match compression {
            None => Self::Plain(bytes),
            Some(Compression::Gzip) => Self::Gzip(GzEncoder::new(bytes, Default::default()).into()),
            Some(Compression::Zstd) => Self::Zstd(zstd::Encoder::new(bytes, 0)?),
        })
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(bytes) => bytes,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Plain(mut bytes) => bytes.flush(),
            Self::Gzip(encoder) => encoder.finish()?.flush(),
            Self::Zstd(encoder) => encoder.finish()?.flush(),
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
