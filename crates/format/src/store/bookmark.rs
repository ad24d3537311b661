//! The writer's place in its feed. Two blocks take turns, so that a kill leaves the old one or the new.

use std::sync::atomic::Ordering::Relaxed;

use super::{Store, WritableStore};
use crate::layout::header;
use crate::sync::{load_bytes, store_bytes};
use crate::{Result, limits};

/// The words of a block: how many it has, which bookmark it holds, its length, and its bytes.
const CAPACITY: usize = 0;
const SERIAL: usize = 1;
const LEN: usize = 2;
const BYTES: usize = 3;

impl Store {
    /// A word of the block that `header_word` leads to, or zero if there is none.
    fn bookmark_word(&self, header_word: usize, word: usize) -> Result<usize> {
        Ok(match self.header(header_word) as usize {
            0 => 0,
            block => self.region.words(block, BYTES)?[word].load(Relaxed) as usize,
        })
    }

    /// How many bookmarks this file has had.
    pub(crate) fn bookmark_serial(&self) -> Result<usize> {
        self.bookmark_word(header::BOOKMARK, SERIAL)
    }

    /// The bookmark. No thread may be setting it.
    pub fn bookmark(&self) -> Result<Option<Vec<u8>>> {
        let block = self.header(header::BOOKMARK) as usize;
        if block == 0 {
            return Ok(None);
        }
        if self.bookmark_serial()? == 0 {
            return Err(self.damaged("its bookmark is missing"));
        }
        let len = self.bookmark_word(header::BOOKMARK, LEN)?;
        let words = self.region.words(block + BYTES, len.div_ceil(8))?;
        let mut bytes = vec![0; len];
        load_bytes(words, &mut bytes);
        Ok(Some(bytes))
    }
}

impl WritableStore {
    /// Replaces the bookmark. No other thread may be setting or reading it.
    pub fn set_bookmark(&self, bytes: &[u8]) -> Result<()> {
        limits::BOOKMARK.check(bytes.len())?;
        let len = BYTES + bytes.len().div_ceil(8);
        let [old, mut new] =
            [header::BOOKMARK, header::SPARE_BOOKMARK].map(|word| self.header(word));
        if new == old || self.bookmark_word(header::SPARE_BOOKMARK, CAPACITY)? < len {
            new = self.allocate(len + len / 2)? as u64;
            self.set_header(new as usize + CAPACITY, (len + len / 2) as u64);
        }
        let words = self.region.words(new as usize, len)?;
        words[SERIAL].store(self.bookmark_serial()?.wrapping_add(1) as u64, Relaxed);
        words[LEN].store(bytes.len() as u64, Relaxed);
        store_bytes(&words[BYTES..], bytes);
        self.set_header(header::SPARE_BOOKMARK, old);
        self.set_header(header::BOOKMARK, new);
        Ok(())
    }
}
