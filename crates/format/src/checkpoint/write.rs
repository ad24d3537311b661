//! Writing a base, and appending to it what has changed.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::frame::{Frame, FrameWriter};
use super::{Commit, Log, Run, generation_of};
use crate::head::FIXED;
use crate::layout::header;
use crate::{Capture, Error, Head, Kind, Result, Roll, Rows, SeriesAt, Store, WritableStore, os};

/// Bytes of ticks in one run, and so about the most in a frame.
const LONGEST_RUN: usize = 256 << 10;
/// Bytes that any checkpoint may grow to before a new base is worth its cost.
const SMALL: u64 = 256 << 10;

/// Keeps one checkpoint file up to date with one live file. It never holds a writer up.
///
/// After any error but being outrun, the file may have a torn tail, and a new base must take its place.
pub struct Checkpointer {
    frames: FrameWriter,
    path: PathBuf,
    /// Zero until the first commit.
    base_len: u64,
    series: Vec<SeriesAt>,
    /// How many of them have their keys in the file.
    keys: usize,
    /// What has changed since the file was last written.
    rows: Rows,
    /// Where the rows have got to in each journal, if that is known.
    positions: Option<Vec<u64>>,
    saved: Saved,
    needs_commit: bool,
}

/// What a checkpoint holds beside its series.
#[derive(Clone, Copy, Default, PartialEq)]
struct Saved {
    has_gap: bool,
    bookmark: usize,
    /// Unknown if a writer was killed since.
    dedup_epoch: Option<u64>,
}

impl Checkpointer {
    /// Writes most of a base to the empty `file`, a few series at a time. The first commit adds what
    /// makes it one moment.
    pub fn begin(file: File, path: PathBuf, live: &Store) -> Result<Self> {
        let (fixed, description) =
            Head::compose(live.spec(), Kind::Checkpoint, os::random_id()?, os::now())?;
        let head = [bytemuck::bytes_of(&fixed), &description].concat();
        file.write_all_at(&head, 0).map_err(Error::io("write", &path))?;
        let mut this = Self {
            frames: FrameWriter::new(file, fixed[header::INCARNATION], head.len() as u64),
            path,
            base_len: 0,
            series: Vec::new(),
            keys: 0,
            rows: Rows::after(live, std::iter::empty()),
            positions: Some(live.positions()?),
            saved: Saved { dedup_epoch: Some(live.dedup_epoch()), ..Saved::default() },
            needs_commit: true,
        };
        this.series.update(live)?;
        this.rows.add_unread(this.series.len());
        let stride = (LONGEST_RUN as u64 / live.spec().series_bytes()).max(1) as usize;
        for start in (0..this.series.len()).step_by(stride) {
            this.rows.refresh(live, &this.series, start..this.series.len().min(start + stride))?;
            this.write_changes(live)?;
        }
        Ok(this)
    }

    /// Carries on with the checkpoint in `file`, if it is sound and the last that was made of `live`.
    /// Fails if the two disagree. No writer may be running.
    pub fn resume(file: File, path: PathBuf, live: &WritableStore) -> Result<Option<Self>> {
        let Some(log) = Self::last_of(live, &file, &path) else { return Ok(None) };
        let numbers = log.compare(live)?;
        let Log { salt, base_end, tidy_len: Some(len), last, .. } = log else { return Ok(None) };
        let is_settled = live.status().closed && live.status().checkpoint_error().is_none();
        let mut this = Self {
            frames: FrameWriter::new(file, salt, len),
            path,
            base_len: base_end,
            series: Vec::new(),
            keys: numbers.len(),
            rows: Rows::after(live, numbers.into_iter()),
            positions: None,
            saved: Saved {
                has_gap: last.health.has_gap(),
                bookmark: if is_settled { live.bookmark_serial()? } else { 0 },
                dedup_epoch: is_settled.then(|| live.dedup_epoch()),
            },
            needs_commit: false,
        };
        this.catch_up(live, Duration::ZERO).map(|()| Some(this))
    }

    /// Fails if the checkpoint in `file` is the last that was made of `live`, and the two disagree.
    pub fn compare(file: &File, path: &Path, live: &Store) -> Result<()> {
        Self::last_of(live, file, path).map_or(Ok(()), |log| log.compare(live).map(drop))
    }

    fn last_of<'a>(live: &Store, file: &'a File, path: &'a Path) -> Option<Log<'a>> {
        let head = Head::read(file, path).ok()?;
        let is_last = live.generation() != 0 && generation_of(file, path) == live.generation();
        let (spec, _) = head.describe(file, path, FIXED).ok()?;
        (is_last && spec == *live.spec()).then(|| Log::open(file, path, &head).ok())?
    }

    /// The file.
    pub fn file(&self) -> &File {
        &self.frames.file
    }

    /// Whether the deltas have outgrown the base.
    pub fn needs_new_base(&self) -> bool {
        self.frames.len > SMALL.max(3 * self.base_len)
    }

    /// Waits until what has been written is on the disk.
    pub fn sync(&mut self) -> Result<()> {
        let synced = self.frames.flush().and_then(|()| match self.base_len {
            0 => self.frames.file.sync_all(),
            _ => self.frames.file.sync_data(),
        });
        synced.map_err(Error::io("write", &self.path))
    }

    /// Makes the present moment durable, and returns how many bytes that took: none if nothing has
    /// changed. No thread may be setting the bookmark.
    pub fn commit(&mut self, live: &WritableStore, patience: Duration) -> Result<u64> {
        let (time, health) = (os::now(), live.health());
        let before = if self.base_len == 0 { 0 } else { self.frames.len };
        let mut saved =
            Saved { has_gap: health.has_gap(), bookmark: live.bookmark_serial()?, ..self.saved };
        self.needs_commit |= saved != self.saved;
        // A reset of dedup changes every series. One that comes meanwhile must not be half in.
        for _ in 0..4 {
            let epoch = Some(live.dedup_epoch());
            self.catch_up(live, patience)?;
            if saved.dedup_epoch != epoch && !live.spec().dedup_field.is_empty() {
                self.rows.touch_all(self.series.len());
            }
            saved.dedup_epoch = epoch;
            self.write_changes(live)?;
            if epoch == Some(live.dedup_epoch()) {
                break;
            }
        }
        if std::mem::take(&mut self.needs_commit) {
            let bookmark =
                (saved.bookmark != self.saved.bookmark).then(|| live.bookmark()).transpose()?;
            // The live file has it first, so that it is never the older of the two.
            let generation = live.generation().saturating_add(1).max(time as u64);
            live.set_generation(generation);
            let commit = Commit { generation, time, series: self.keys as u64, health };
            self.end(bookmark.flatten(), commit)?;
        }
        self.saved = saved;
        Ok(self.frames.len - before)
    }

    fn catch_up(&mut self, live: &Store, patience: Duration) -> Result<()> {
        let capture = Capture::new(live, &mut self.series, &mut self.rows);
        self.positions = Some(capture.cut(self.positions.take(), patience)?);
        Ok(())
    }

    fn write_changes(&mut self, live: &Store) -> Result<()> {
        self.needs_commit |= self.keys < self.series.len() || !self.rows.changed().is_empty();
        let failed = |cause: io::Error| Error::io("write", &self.path)(cause);
        let mut buffer = Vec::new();
        for &at in &self.series[self.keys..] {
            let key = live.key(at, &mut buffer)?;
            let frame = self.frames.content(Frame::Keys).map_err(failed)?;
            frame.extend((key.symbol.len() as u16).to_le_bytes());
            frame.extend_from_slice(key.symbol.as_bytes());
            frame.extend_from_slice(key.group);
            self.keys += 1;
        }
        self.rows.settle();
        let has_dedup = !live.spec().dedup_field.is_empty();
        let most = LONGEST_RUN.div_ceil(8 + live.spec().schema.size());
        for &series in self.rows.changed() {
            let (rows, last) = (self.rows.of(series as usize), self.rows.number(series as usize));
            let floor = if has_dedup { live.dedup_floor(self.series[series as usize]) } else { 0 };
            for start in (rows.start..rows.end.max(rows.start + 1)).step_by(most) {
                let part = start..rows.end.min(start + most);
                let number = last - (rows.end - part.end) as u64;
                let run = Run {
                    series,
                    count: part.len() as u32,
                    number: number * 2 + u64::from(number <= floor),
                };
                let frame = self.frames.content(Frame::Ticks).map_err(failed)?;
                frame.extend_from_slice(bytemuck::bytes_of(&run));
                for tick in part.map(|row| self.rows.ticks().get(row)) {
                    frame.extend(tick.time.to_le_bytes());
                    frame.extend_from_slice(tick.record);
                }
            }
        }
        self.rows.forget_ticks();
        Ok(())
    }

    fn end(&mut self, bookmark: Option<Vec<u8>>, commit: Commit) -> Result<()> {
        if let Some(bookmark) = bookmark {
            self.append(Frame::Bookmark, &bookmark)?;
        }
        self.append(Frame::Commit, bytemuck::bytes_of(&commit))?;
        self.sync()?;
        self.append(Frame::Seal, &commit.generation.to_le_bytes())?;
        self.frames.flush().map_err(Error::io("write", &self.path))?;
        if self.base_len == 0 {
            self.base_len = self.frames.len;
        }
        Ok(())
    }

    fn append(&mut self, kind: Frame, content: &[u8]) -> Result<()> {
        let frame = self.frames.content(kind).map_err(Error::io("write", &self.path))?;
        frame.extend_from_slice(content);
        Ok(())
    }
}
