//! The pieces of a checkpoint, each with its checksum.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// Bytes before a frame's content: its mark, its kind and length, and its checksum.
const HEADER: usize = 24;
/// Bytes in a whole seal.
pub(super) const SEAL_LEN: u64 = HEADER as u64 + 8;
/// The size at which a frame is ended, and of a read.
const BLOCK: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Frame {
    Keys = 1,
    Ticks = 2,
    Bookmark = 3,
    Commit = 4,
    Seal = 5,
}

/// A frame's mark is its offset, mixed with a word that is random in each file. So neither a tick
/// nor a stale block of the disk can pass for a frame.
fn header(salt: u64, offset: u64, kind: Frame, content: &[u8]) -> [u64; 3] {
    let start = [salt ^ offset, (content.len() as u64) << 8 | kind as u64];
    let checksum = crc32c::crc32c_append(crc32c::crc32c(bytemuck::bytes_of(&start)), content);
    [start[0], start[1], checksum.into()]
}

pub(super) struct FrameWriter {
    pub file: File,
    salt: u64,
    /// Bytes in the file.
    pub len: u64,
    /// Whole frames, and then the one that is `open`.
    buffer: Vec<u8>,
    open: Option<(Frame, usize)>,
}

impl FrameWriter {
    pub fn new(file: File, salt: u64, len: u64) -> Self {
        Self { file, salt, len, buffer: Vec::new(), open: None }
    }

    /// Where to put the next part of a frame of this kind.
    pub fn content(&mut self, kind: Frame) -> io::Result<&mut Vec<u8>> {
        if self.buffer.len() >= BLOCK {
            self.flush()?;
        }
        if self.open.is_none_or(|(open, _)| open != kind) {
            self.end_frame();
            self.open = Some((kind, self.buffer.len()));
            self.buffer.extend([0; HEADER]);
        }
        Ok(&mut self.buffer)
    }

    fn end_frame(&mut self) {
        if let Some((kind, start)) = self.open.take() {
            let (place, content) = self.buffer[start..].split_at_mut(HEADER);
            let header = header(self.salt, self.len + start as u64, kind, content);
            place.copy_from_slice(bytemuck::bytes_of(&header));
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.end_frame();
        self.file.write_all_at(&self.buffer, self.len)?;
        self.len += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

pub(super) struct FrameReader<'a> {
    file: &'a File,
    salt: u64,
    /// Where the next frame begins, and where the last must end.
    pub offset: u64,
    end: u64,
    /// A part of the file, and where it begins.
    buffer: Vec<u8>,
    buffered: u64,
}

impl<'a> FrameReader<'a> {
    pub fn new(file: &'a File, salt: u64, offset: u64, end: u64) -> Self {
        Self { file, salt, offset, end, buffer: Vec::new(), buffered: offset }
    }

    /// `len` bytes from the offset, if there are so many.
    fn peek(&mut self, len: usize) -> io::Result<Option<&[u8]>> {
        let left = self.end.saturating_sub(self.offset) as usize;
        if len > left {
            return Ok(None);
        }
        if (self.offset - self.buffered) as usize + len > self.buffer.len() {
            self.buffer.resize((len + BLOCK / 16).min(left), 0);
            self.file.read_exact_at(&mut self.buffer, self.offset)?;
            self.buffered = self.offset;
        }
        Ok(Some(&self.buffer[(self.offset - self.buffered) as usize..][..len]))
    }

    /// The frame at the offset, if there is a sound one. The offset then moves past it.
    pub fn next(&mut self) -> io::Result<Option<(Frame, &[u8])>> {
        const KINDS: [Frame; 5] =
            [Frame::Keys, Frame::Ticks, Frame::Bookmark, Frame::Commit, Frame::Seal];

        let (salt, offset) = (self.salt, self.offset);
        let found = self.peek(HEADER)?.map(bytemuck::pod_read_unaligned::<[u64; 3]>);
        let Some(found) = found.filter(|found| found[0] == salt ^ offset) else { return Ok(None) };
        let kind = KINDS.into_iter().find(|&kind| kind as u8 == found[1] as u8);
        let len = HEADER + (found[1] >> 8) as usize;
        match kind.zip(self.peek(len)?) {
            Some((kind, frame)) if header(salt, offset, kind, &frame[HEADER..]) == found => {
                self.offset += len as u64;
                Ok(Some((kind, &self.buffer[(offset - self.buffered) as usize..][HEADER..len])))
            }
            _ => Ok(None),
        }
    }

    /// Whether there is a seal anywhere after the offset.
    pub fn finds_a_seal(&mut self) -> io::Result<bool> {
        while self.offset + SEAL_LEN <= self.end {
            match self.next()? {
                Some((Frame::Seal, _)) => return Ok(true),
                Some(_) => {}
                None => self.offset += 1,
            }
        }
        Ok(false)
    }
}
