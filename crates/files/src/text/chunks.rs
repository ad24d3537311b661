//! Cutting text into chunks of whole rows, which threads can then split on their own.

use std::io::{ErrorKind, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use memchr::{memchr, memchr_iter, memrchr};

use ticksnap_table::{Error, Origin, Result};

use super::limits;
use super::scanner::closing_quote;
use crate::source::Stream;

/// Larger chunks have more rows that later ones overwrite; smaller ones fit a core's own cache.
const CHUNK: usize = 768 << 10;
const PIPE_CAPACITY: usize = 64 << 10;
/// How long a stream's first rows wait for more, since the types will be inferred from them.
const FIRST_WAIT: Duration = Duration::from_millis(100);
/// A stream that has had nothing for this long in all is a feed, which ends each line that it finishes.
const FEED_WAIT: Duration = Duration::from_millis(90);

pub(super) struct Chunk {
    /// Ends with `newline`, unless it is empty.
    pub text: Vec<u8>,
    pub newline: u8,
    pub lines: usize,
    pub origin: Origin,
    /// Whether a feed ended in the middle of its last line.
    pub is_torn: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Boundary {
    Line,
    /// The end of a line that is not inside quotes.
    Row {
        delimiter: u8,
    },
}

type Text = Box<dyn Read + Send>;

pub(super) struct Chunks {
    file: Arc<str>,
    reader: Text,
    stream: Option<Arc<Stream>>,
    /// Whether the reader fails by itself if the text is cut short.
    is_guarded: bool,
    is_transformed: bool,
    buffer: Vec<u8>,
    /// That of the buffer's first line.
    origin: Origin,
    newline: u8,
    ended: bool,
    is_torn: bool,
}

impl Chunks {
    pub fn new(
        file: Arc<str>,
        reader: Text,
        stream: Option<Arc<Stream>>,
        is_guarded: bool,
    ) -> Result<Self> {
        let mut chunks = Self {
            origin: Origin::counting(format!("{file}, line"), 1),
            file,
            reader,
            stream,
            is_guarded,
            is_transformed: false,
            buffer: Vec::new(),
            newline: b'\n',
            ended: false,
            is_torn: false,
        };
        chunks.fill(FIRST_WAIT)?;
        let content = chunks.buffer.trim_ascii_end();
        if memchr(b'\n', content).is_none() && memchr(b'\r', content).is_some() {
            chunks.newline = b'\r';
            chunks.buffer.extend(chunks.ended.then_some(b'\r'));
        }
        Ok(chunks)
    }

    /// Puts all the text from here on through `transform`, each of whose lines is one `unit`.
    pub fn read_through(&mut self, unit: &str, transform: impl FnOnce(Text) -> Text) {
        let rest = std::mem::replace(&mut self.reader, Box::new(std::io::empty()));
        let all = std::io::Cursor::new(std::mem::take(&mut self.buffer)).chain(rest);
        self.reader = transform(Box::new(all));
        self.origin = Origin::counting(format!("{}, {unit}", self.file), 1);
        (self.newline, self.ended, self.is_torn) = (b'\n', false, false);
        self.is_transformed = true;
    }

    pub fn is_transformed(&self) -> bool {
        self.is_transformed
    }

    /// What has been read and not yet taken.
    pub fn unread(&self) -> &[u8] {
        &self.buffer
    }

    pub fn newline(&self) -> u8 {
        self.newline
    }

    /// The first whole lines.
    pub fn start(&self) -> &[u8] {
        &self.buffer[..memrchr(self.newline, &self.buffer).map_or(0, |last| last + 1)]
    }

    pub fn skip_lines(&mut self, mut count: usize) -> Result<()> {
        while count > 0 && self.fill_a_line().map(|()| !self.start().is_empty())? {
            let (lines, end) = (1..)
                .zip(memchr_iter(self.newline, &self.buffer).take(count))
                .last()
                .unwrap_or_default();
            count -= lines;
            self.skip_bytes(end + 1);
        }
        self.fill(Duration::ZERO)
    }

    pub fn skip_bytes(&mut self, len: usize) {
        self.origin.first += memchr_iter(self.newline, &self.buffer[..len]).count() as u64;
        self.buffer.drain(..len);
    }

    /// The first chunk may be empty, so that a header without rows still makes a table.
    pub fn split_at(mut self, boundary: Boundary) -> impl Iterator<Item = Result<Chunk>> + Send {
        let first = self.take(self.last_boundary(boundary).unwrap_or(0));
        std::iter::once(Ok(first))
            .chain(std::iter::from_fn(move || self.next(boundary).transpose()))
    }

    fn next(&mut self, boundary: Boundary) -> Result<Option<Chunk>> {
        loop {
            self.read_more()?;
            self.fill(Duration::ZERO)?;
            match self.last_boundary(boundary) {
                Some(end) => return Ok(Some(self.take(end))),
                None if self.ended => {
                    return Ok(
                        Some(self.take(self.buffer.len())).filter(|chunk| !chunk.text.is_empty())
                    );
                }
                None => {}
            }
        }
    }

    fn take(&mut self, len: usize) -> Chunk {
        let rest = self.buffer.split_off(len);
        let text = std::mem::replace(&mut self.buffer, rest);
        let (origin, lines) = (self.origin.clone(), memchr_iter(self.newline, &text).count());
        self.origin.first += lines as u64;
        let is_torn = self.is_torn && self.buffer.is_empty();
        Chunk { text, newline: self.newline, lines, origin, is_torn }
    }

    pub fn fill_a_line(&mut self) -> Result<()> {
        while !self.ended && self.start().trim_ascii().is_empty() {
            self.read_more()?;
        }
        Ok(())
    }

    /// Reads until there is a chunk, or until a stream has had nothing more for `wait`.
    fn fill(&mut self, wait: Duration) -> Result<()> {
        let mut start = None;
        while !self.ended && self.buffer.len() < CHUNK {
            if let Some(stream) =
                self.stream.as_ref().filter(|_| wait.is_zero() || !self.buffer.is_empty())
                && !stream.has_more_within(Some(
                    wait.saturating_sub(start.get_or_insert_with(Instant::now).elapsed()),
                ))
            {
                break;
            }
            self.read_more()?;
        }
        Ok(())
    }

    fn read_more(&mut self) -> Result<()> {
        let len = self.buffer.len();
        if self.ended {
            return Ok(());
        }
        if len > limits::LINE {
            let reason = format!(
                "line {} is longer than the limit of {} bytes; is a quote left open, or is this not text?",
                self.origin.first,
                limits::LINE
            );
            return Err(Error::in_file(&self.file, reason));
        }
        // Room doubles for a long row, so that it is not searched again for every chunk of it.
        let room = if len < CHUNK { CHUNK - len } else { len.min(limits::LINE + 1 - len) };
        self.buffer
            .resize(len + if self.stream.is_some() { room.min(PIPE_CAPACITY) } else { room }, 0);
        let read = self.reader.read(&mut self.buffer[len..]);
        self.buffer.truncate(len + *read.as_ref().unwrap_or(&0));
        match read {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            read => self.ended = read.map_err(|error| Error::in_file(&self.file, error))? == 0,
        }
        if self.ended && self.buffer.last().is_some_and(|&last| last != self.newline) {
            let is_feed = self.stream.as_ref().is_some_and(|stream| stream.waited() >= FEED_WAIT);
            self.is_torn = is_feed && !self.is_guarded;
            self.buffer.push(self.newline);
        }
        Ok(())
    }

    /// The length of the buffer's whole rows, if it has any.
    fn last_boundary(&self, boundary: Boundary) -> Option<usize> {
        let text = self.start();
        let Boundary::Row { delimiter } = boundary else {
            return Some(text.len()).filter(|&len| len > 0);
        };
        let (mut outside_from, mut last_end) = (0, None);
        while let Some(quote) = memchr(b'"', &text[outside_from..]).map(|at| outside_from + at) {
            last_end = memrchr(self.newline, &text[outside_from..quote])
                .map(|at| outside_from + at + 1)
                .or(last_end);
            let before =
                text[..quote].iter().rev().find(|&&byte| byte != b' ' || byte == delimiter);
            outside_from =
                match before.is_none_or(|&byte| byte == delimiter || byte == self.newline) {
                    true => match closing_quote(text, quote) {
                        Some(closing) => closing + 1,
                        None => return last_end,
                    },
                    false => quote + 1,
                };
        }
        Some(text.len()).filter(|&len| len > 0)
    }
}
