//! JSON objects in one array, or spread over several lines each, put on a line each.

use std::io::{self, Read};

/// Whether text begins with an array of objects, or with an object that its first line leaves open.
pub(super) fn are_not_on_lines(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'{' | b']', ..]),
        [b'{', rest @ ..] => {
            rest.iter().find(|&&byte| byte != b' ').is_some_and(|it| b"\r\n".contains(it))
        }
        _ => false,
    }
}

/// It only counts brackets. Whatever else is wrong is for the reader of the lines to find.
pub(super) struct OnLines<R> {
    text: R,
    /// Brackets that are open within an object.
    depth: usize,
    is_in_array: bool,
    is_in_string: bool,
    is_escaped: bool,
    pending: io::Cursor<Vec<u8>>,
}

impl<R: Read> OnLines<R> {
    pub fn new(text: R) -> Self {
        let pending = io::Cursor::default();
        Self { text, depth: 0, is_in_array: false, is_in_string: false, is_escaped: false, pending }
    }

    fn take(&mut self, byte: u8, out: &mut Vec<u8>) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' if self.is_in_string => self.is_escaped = true,
            b'"' => self.is_in_string ^= true,
            _ if self.is_in_string => {}
            b'\n' | b'\r' if self.depth > 0 => return out.push(b' '),
            b'[' if self.depth == 0 && !self.is_in_array => return self.is_in_array = true,
            b']' if self.depth == 0 && self.is_in_array => return self.is_in_array = false,
            b',' | b' ' | b'\t' | b'\n' | b'\r' if self.depth == 0 => return,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth == 1 => {
                self.depth = 0;
                return out.extend([byte, b'\n']);
            }
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        out.push(byte);
    }
}

impl<R: Read> Read for OnLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.pending.read(buffer)? {
                0 if !buffer.is_empty() => {}
                len => return Ok(len),
            }
            let len = self.text.read(buffer)?;
            if len == 0 {
                return match self.is_in_array {
                    true => {
                        Err(io::Error::other("it is cut short: its JSON array is never closed"))
                    }
                    false => Ok(0),
                };
            }
            let mut out = Vec::with_capacity(len);
            buffer[..len].iter().for_each(|&byte| self.take(byte, &mut out));
            self.pending = io::Cursor::new(out);
        }
    }
}
