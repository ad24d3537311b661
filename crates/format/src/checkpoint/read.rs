//! Finding the last whole moment in a checkpoint, and replaying it.

use std::fs::File;
use std::path::Path;

use super::frame::{Frame, FrameReader, SEAL_LEN};
use super::{Commit, Run};
use crate::head::FIXED;
use crate::layout::header;
use crate::{Error, Head, Key, Result, Store, WritableStore};

/// A checkpoint whose frames have passed their checksums.
pub(crate) struct Log<'a> {
    file: &'a File,
    path: &'a Path,
    pub(super) salt: u64,
    /// Where the frames begin, and where the base and the last commit end.
    start: u64,
    pub(super) base_end: u64,
    end: u64,
    /// The file's length, unless it ends in a torn tail.
    pub(super) tidy_len: Option<u64>,
    pub last: Commit,
}

enum Item<'a> {
    Key(Key<'a>),
    /// With the time and the record of each tick.
    Run(Run, &'a [u8]),
    Bookmark(&'a [u8]),
}

/// The generation of a checkpoint, or zero if `file` is no sound one of this format.
pub fn generation_of(file: &File, path: &Path) -> u64 {
    let generation = || {
        let head = Head::read(file, path).ok()?;
        if head.is_of_format_1() || !head.is_archive() {
            return None;
        }
        let (salt, len) = (head.word(header::INCARNATION), file.metadata().ok()?.len());
        match FrameReader::new(file, salt, len.checked_sub(SEAL_LEN)?, len).next().ok()? {
            Some((Frame::Seal, content)) => bytemuck::try_pod_read_unaligned(content).ok(),
            _ => Some(Log::open(file, path, &head).ok()?.last.generation),
        }
    };
    generation().unwrap_or(0)
}

impl<'a> Log<'a> {
    pub fn open(file: &'a File, path: &'a Path, head: &Head) -> Result<Self> {
        let len = file.metadata().map_err(Error::io("inspect", path))?.len();
        let salt = head.word(header::INCARNATION);
        let start = head.word(header::DESCRIPTION_LEN).min(len) + FIXED as u64 * 8;
        let mut frames = FrameReader::new(file, salt, start, len);
        let (mut last, mut base_end, mut end, mut tidy_end) = (None, None, 0, 0);
        while let Some((kind, content)) = frames.next().map_err(Error::io("read", path))? {
            if kind == Frame::Commit {
                last = bytemuck::try_pod_read_unaligned(content).ok();
                (base_end, end) = (base_end.or(Some(frames.offset)), frames.offset);
            }
            if matches!(kind, Frame::Commit | Frame::Seal) {
                tidy_end = frames.offset;
            }
        }
        let offset = frames.offset;
        match last.zip(base_end) {
            Some((last, base_end))
                if !frames.finds_a_seal().map_err(Error::io("read", path))? =>
            {
                let tidy_len = (tidy_end == len).then_some(len);
                Ok(Self { file, path, salt, start, base_end, end, tidy_len, last })
            }
            _ => Err(Error::damaged(
                path,
                format!("from byte {offset} it does not match its checksum"),
            )),
        }
    }

    /// Visits what was committed. `store` has the same spec.
    fn visit(&self, store: &Store, mut visit: impl FnMut(Item) -> Result<()>) -> Result<()> {
        let malformed = || Error::damaged(self.path, "a frame is malformed");
        let mut frames = FrameReader::new(self.file, self.salt, self.start, self.end);
        while frames.offset < self.end {
            let frame = frames.next().map_err(Error::io("read", self.path))?;
            let (kind, mut rest) = frame.ok_or_else(malformed)?;
            if kind == Frame::Bookmark {
                visit(Item::Bookmark(rest))?;
            }
            while matches!(kind, Frame::Keys | Frame::Ticks) && !rest.is_empty() {
                visit(take_item(kind, &mut rest, store).ok_or_else(malformed)?)?;
            }
        }
        Ok(())
    }

    /// Fills the empty `store`.
    pub fn replay(&self, store: &WritableStore) -> Result<()> {
        let mut bookmark = None;
        self.visit(store, |item| match item {
            Item::Key(key) => store.add_series(key).map(drop),
            Item::Run(run, ticks) => {
                let (number, floor) = (run.number / 2, (run.number & 1) * u64::MAX);
                store.continue_copy(
                    store.series(run.series.into())?,
                    number,
                    floor,
                    each(ticks, store),
                )
            }
            Item::Bookmark(bytes) => {
                bookmark = Some(bytes.to_vec());
                Ok(())
            }
        })?;
        bookmark.map(|bytes| store.set_bookmark(&bytes)).transpose()?;
        store.set_health(self.last.health, true);
        store.set_generation(self.last.generation);
        store.note_checkpoint(Ok(self.last.time));
        Ok(())
    }

    /// Fails unless `live`, which the checkpoint was made from, has the same keys and, wherever it
    /// has not overwritten them, the same ticks. Returns the checkpoint's number for each series.
    pub fn compare(&self, live: &Store) -> Result<Vec<u64>> {
        let (mut numbers, mut key) = (Vec::new(), Vec::new());
        let mut record = vec![0; live.spec().schema.size()];
        self.visit(live, |item| {
            let is_same = match item {
                Item::Key(saved) => {
                    numbers.push(0);
                    live.key(live.series(numbers.len() as u64 - 1)?, &mut key)? == saved
                }
                Item::Run(run, ticks) => {
                    let (at, number) = (live.series(run.series.into())?, run.number / 2);
                    numbers.get_mut(run.series as usize).map(|last| *last = number).is_some()
                        && number <= live.newest_number(at)
                        && each(ticks, live).rev().zip((1..=number).rev()).all(|(saved, number)| {
                            let found = live.change(at, number, &mut record);
                            found
                                .is_none_or(|it| (it.time, &record[..]) == (Some(saved.0), saved.1))
                        })
                }
                Item::Bookmark(_) => true,
            };
            is_same.then_some(()).ok_or_else(|| live.damaged("it differs from its checkpoint"))
        })?;
        Ok(numbers)
    }
}

fn take_item<'a>(kind: Frame, rest: &mut &'a [u8], store: &Store) -> Option<Item<'a>> {
    let mut take = |len: usize| rest.split_off(..len);
    if kind == Frame::Keys {
        let len = u16::from_le_bytes(*take(2)?.first_chunk()?);
        let symbol = str::from_utf8(take(len.into())?).ok()?;
        return Some(Item::Key(Key { symbol, group: take(store.grouping().size())? }));
    }
    let run: Run = bytemuck::pod_read_unaligned(take(size_of::<Run>())?);
    Some(Item::Run(run, take(run.count as usize * (8 + store.spec().schema.size()))?))
}

fn each<'a>(
    ticks: &'a [u8],
    store: &Store,
) -> impl DoubleEndedIterator<Item = (i64, &'a [u8])> + ExactSizeIterator + use<'a> {
    let split = |tick: &'a [u8]| (bytemuck::pod_read_unaligned(&tick[..8]), &tick[8..]);
    ticks.chunks_exact(8 + store.spec().schema.size()).map(split)
}
