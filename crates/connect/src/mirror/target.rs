//! The snapshot that a mirror writes, and the position that goes with it.
//!
//! A position is saved only after a checkpoint, so after a kill or a power cut the snapshot is at
//! or ahead of it. The position has each series' number, which tells how many of the changes that
//! now come again are there already.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use ticksnap::{Feed, Options, Place, Reader, Row, Selection, Writer};
use ticksnap_table::{Action, BadRows, Ingest, Problem, SaveOptions, Saved, Stored};

use super::rehearsal::Rehearsal;
use crate::{Endpoint, Error, Result};

/// The next offset of each partition.
pub(crate) type Offsets = BTreeMap<i64, u64>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    /// The topic or stream. Its hosts may change.
    name: String,
    /// Of the mirror itself, once it has been claimed.
    #[serde(skip)]
    incarnation: u64,
    offsets: Offsets,
    /// Unless the ticks are plain ones.
    pub source: Option<Source>,
    /// By the index of the series in the mirror.
    series: Vec<Progress>,
    #[serde(skip)]
    was_ahead: bool,
}

/// The incarnation that is being mirrored.
#[derive(Serialize, Deserialize)]
pub(super) struct Source {
    pub table: String,
    pub incarnation: u64,
    pub created: i64,
    pub gap: (bool, i64),
    /// The partitions in which it has been seen.
    pub partitions: Vec<i64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The source's number of the last change that was applied.
    #[serde(rename = "a")]
    pub applied: u64,
    #[serde(rename = "t")]
    pub has_ticks: bool,
    /// The mirror's number of the last change that the offsets account for.
    #[serde(rename = "n")]
    number: u64,
    /// With dedup, the time and record of that change.
    #[serde(rename = "r", default, skip_serializing_if = "Option::is_none")]
    pub newest: Option<(i64, Vec<u8>)>,
    /// A hash of the series' key, by which it is found again after an alteration.
    #[serde(rename = "k", default)]
    key: Option<u32>,
    /// How many more the mirror holds.
    #[serde(skip)]
    pub ahead: u64,
}

impl Progress {
    /// Whether the next change was made before a restart, in which case it now counts as made.
    pub fn has_next_change(&mut self) -> bool {
        self.ahead.checked_sub(1).inspect(|&ahead| self.ahead = ahead).is_some()
    }
}

pub(super) struct Target<'a> {
    pub place: &'a Place,
    pub options: &'a SaveOptions,
    /// Until the first message, a new snapshot has no schema and so no writer.
    pub writer: Option<Writer>,
    pub position: Position,
    pub rehearsal: Option<Rehearsal>,
    /// For plain ticks, once the first have come.
    pub ingest: Option<Ingest>,
    pub bad_rows: BadRows,
    pub counts: Saved,
    /// Whether what the user asked to replace is kept until the mirror ends cleanly.
    keeps_replaced: bool,
    is_current: bool,
    /// Since when the position has not been saved, if it has moved.
    unsaved: Option<Instant>,
}

impl<'a> Target<'a> {
    pub fn open(place: &'a Place, endpoint: &Endpoint, options: &'a SaveOptions) -> Result<Self> {
        let position = Position { name: endpoint.name.clone(), ..Position::default() };
        let mut target = Self {
            place,
            options,
            writer: None,
            position,
            rehearsal: None,
            ingest: None,
            bad_rows: BadRows::new(options.skip_bad_rows),
            counts: Saved::default(),
            keeps_replaced: options.writer.starts_empty() && place.has_files()?,
            is_current: false,
            unsaved: None,
        };
        if place.has_writer()? {
            return Err(ticksnap::Error::WriterExists { snapshot: place.to_string() }.into());
        }
        let asked = &options.writer;
        if !asked.starts_empty()
            && let Some(Stored { spec, .. }) = Stored::of(place)?
        {
            let as_stored =
                Options { checkpoint_interval: asked.checkpoint_interval, ..Options::default() };
            let writer = target.builder(as_stored.or_those_of(&spec)).open()?;
            let is_resumed = target.resume(&writer)?;
            if target.position.source.is_some() {
                asked.must_agree_with(&spec)?;
            }
            target.writer = Some(writer);
            if is_resumed {
                target.claim()?;
            }
        }
        Ok(target)
    }

    fn builder(&self, options: Options) -> ticksnap::WriterBuilder<Row> {
        Writer::builder(self.place.database(), self.place.name())
            .options(Options { snapshot_storage: self.place.storage(), ..options })
    }

    /// Takes up the saved position, if it belongs to this source and to the snapshot as it is.
    fn resume(&mut self, writer: &Writer) -> Result<bool> {
        let saved = writer.bookmark()?.and_then(|it| serde_json::from_slice::<Position>(&it).ok());
        let Some(mut saved) = saved.filter(|saved| saved.name == self.position.name) else {
            return Ok(false);
        };
        // An alteration may have dropped any of the series, but the others keep their order.
        let mut before = std::mem::take(&mut saved.series).into_iter();
        let has_keys = before.as_slice().iter().any(|series| series.key.is_some());
        for now in held(self.place)? {
            let mut series =
                (before.as_slice().iter().position(|it| !has_keys || it.key == now.key))
                    .and_then(|dropped| before.nth(dropped))
                    .unwrap_or_default();
            let Some(ahead) = now.number.checked_sub(series.number) else { return Ok(false) };
            let is_sound = |(_, record): &(i64, Vec<u8>)| record.len() == writer.schema().size();
            series.newest = if ahead == 0 { now.newest } else { series.newest.filter(is_sound) };
            saved.series.push(Progress { ahead, ..series });
        }
        self.position = saved;
        self.position.was_ahead = self.position.series.iter().any(|series| series.ahead > 0);
        self.rehearsal = Rehearsal::of(writer, self.options.merge)?;
        Ok(true)
    }

    /// Puts an empty snapshot in place of any other.
    pub fn replace(&mut self, options: Options) -> Result<()> {
        self.writer.take().map(Writer::close).transpose()?;
        let options = Options { remove_snapshot_upon_start: Some(true), ..options };
        let writer = self.writer.insert(self.builder(options).stage()?);
        if self.keeps_replaced { writer.publish_revertibly() } else { writer.publish() }?;
        self.position.series.clear();
        self.claim()
    }

    /// Makes the snapshot this mirror's. Until then, nothing about it is changed.
    pub fn claim(&mut self) -> Result<()> {
        let Some(writer) = self.writer.as_ref().filter(|writer| !self.position.is_of(writer))
        else {
            return Ok(());
        };
        writer.set_status(self.feed())?;
        self.position.incarnation = writer.incarnation();
        self.save()
    }

    fn feed(&self) -> Feed {
        let source_has_gap = self.position.source.as_ref().is_some_and(|source| source.gap.0);
        if self.is_current && !source_has_gap { Feed::Live } else { Feed::Gap }
    }

    pub fn offsets(&self) -> &Offsets {
        &self.position.offsets
    }

    /// Notes that a message has been dealt with.
    pub fn advance(&mut self, partition: i64, offset: u64) {
        self.position.offsets.insert(partition, offset + 1);
        self.unsaved.get_or_insert_with(Instant::now);
    }

    /// Fails, or counts a bad message if those are skipped.
    pub fn reject(&mut self, place: String, reason: impl ToString) -> Result<()> {
        let problem = || Problem::new(format!("{place}: {}", reason.to_string()));
        Ok(self.bad_rows.refuse(problem)?)
    }

    /// Keeps the status and the saved position up to date. Unless it `is_current`, there is a gap.
    pub fn tend(&mut self, is_current: bool) -> Result<()> {
        self.is_current = is_current;
        self.bad_rows.notes.drain(..).for_each(|note| log::warn!("{note}"));
        let Some(writer) = self.writer.as_ref().filter(|writer| self.position.is_of(writer)) else {
            return Ok(());
        };
        if writer.status().feed != self.feed() {
            writer.set_status(self.feed())?;
        }
        let interval = Duration::from_millis(writer.spec().checkpoint_interval_ms);
        if self.unsaved.is_some_and(|since| since.elapsed() >= interval) {
            self.save()
        } else {
            Ok(())
        }
    }

    fn save(&mut self) -> Result<()> {
        let Some(writer) = self.writer.as_mut().filter(|writer| self.position.is_of(writer)) else {
            return Ok(());
        };
        self.position.series.resize(writer.series_count() as usize, Progress::default());
        for (series, now) in self.position.series.iter_mut().zip(held(self.place)?) {
            (series.key, series.number) = (now.key, now.number - series.ahead);
            if series.ahead == 0 {
                series.newest = now.newest;
            }
        }
        writer.set_bookmark(
            &serde_json::to_vec(&self.position).expect("it has only strings and integers"),
        )?;
        self.unsaved = None;
        Ok(())
    }

    /// After a failure the last position stands, since a message may have been applied in part.
    pub fn close(mut self, outcome: Result<()>) -> Result<Saved> {
        let outcome = outcome.and_then(|()| self.save());
        let plain = self.ingest.map(|ingest| ingest.saved()).unwrap_or_default();
        let mut saved = Saved {
            skipped: self.bad_rows.skipped,
            stored: self.counts.stored + plain.stored,
            dropped: self.counts.dropped + plain.dropped,
            ..self.counts
        };
        let Some(mut writer) = self.writer else { return outcome.map(|()| saved) };
        saved.series = writer.series_count().into();
        match outcome {
            Ok(()) => writer.forget_replaced().and_then(|()| writer.close())?,
            Err(cause) if self.keeps_replaced => {
                let cause = match cause {
                    Error::Local(cause) => cause,
                    other => Problem::new(other.to_string()).into(),
                };
                let revert = Action::Revert(self.place.name().into());
                let outcome =
                    Problem::new(format!("{} rows were stored before this", saved.stored))
                        .or(revert, "to bring back the snapshot that they replaced");
                return Err(ticksnap_table::Error::Stopped { cause: cause.into(), outcome }.into());
            }
            Err(cause) => return Err(cause),
        }
        Ok(saved)
    }
}

impl Position {
    fn is_of(&self, writer: &Writer) -> bool {
        self.incarnation == writer.incarnation()
    }

    /// Whether the mirror began with changes that would come again.
    pub fn is_ahead(&self) -> bool {
        self.was_ahead
    }

    pub fn of(&mut self, series: ticksnap::SeriesId) -> &mut Progress {
        if self.series.len() <= series.index() {
            self.series.resize(series.index() + 1, Progress::default());
        }
        &mut self.series[series.index()]
    }
}

/// The key, the number and, with dedup, the newest tick of each series, by index.
fn held(place: &Place) -> Result<Vec<Progress>> {
    let reader = Reader::<Row>::at(place)?.ok_or_else(|| place.not_found())?;
    let (scan, has_dedup) =
        (reader.scan_of(&Selection::all(), 1)?, !reader.spec().dedup_field.is_empty());
    let mut all = vec![Progress::default(); reader.series_count() as usize];
    let mut note = |id: u32, symbol: &str, group, number, newest| {
        let key = Some(crc32c::crc32c_append(crc32c::crc32c(symbol.as_bytes()), group));
        all[id as usize] = Progress { key, number, newest, ..Progress::default() };
    };
    for series in scan.series() {
        for tick in series.raw() {
            let newest = has_dedup.then(|| (tick.time, tick.record.to_vec()));
            note(series.id(), series.symbol(), series.key().group, tick.number, newest);
        }
    }
    scan.cleared().for_each(|(key, id, number)| note(id, key.symbol, key.group, number, None));
    Ok(all)
}
