//! Loading files into a snapshot.
//!
//! A new snapshot is built out of sight, with types from the first rows. If a later row does not
//! fit them, the load starts again with types from all the rows, and nobody has seen the first try.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use ticksnap::{Feed, Field, Options, Place, Reader, Row, Spec, Writer};
use ticksnap_table::{Misfit, Prepared, Preparer, SaveOptions, Saved, Saver, roomy_string};

use crate::survivors::Survivors;
use crate::{Batch, Error, Input, Plan, ReadOptions, Result, Source};

/// Bad rows that are described, of those that are skipped.
pub const DESCRIBED_BAD_ROWS: u64 = 5;

/// How files are loaded.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// How they are read.
    pub read: ReadOptions,
    /// How their rows are saved.
    pub save: SaveOptions,
    /// Counts bad rows and goes on, rather than stopping at the first.
    pub skip_bad_rows: bool,
    /// Lets the first tick of every series through dedup, for a feed whose numbers have restarted.
    pub reset_dedup: bool,
    /// Replays at the recorded pace, times this.
    pub speed: Option<f64>,
}

/// What a load did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loaded {
    /// Rows that were read, wanted or not.
    pub read: u64,
    /// Rows that a filter dropped.
    pub filtered: u64,
    /// Bad rows that were skipped.
    pub skipped: u64,
    /// What became of the rest.
    pub saved: Saved,
}

/// How far a load has got.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Bytes read in this pass.
    pub bytes: u64,
    /// Bytes in all, unless the input is a stream.
    pub total: Option<u64>,
    /// Whether this pass only finds the types.
    pub is_survey: bool,
}

/// Whoever is watching a load.
pub trait Observer {
    /// Called at least ten times a second. `Break` ends the load, keeping what has been stored.
    fn progress(&mut self, progress: Progress) -> ControlFlow<()>;
    /// Something that the user should know, but that stops nothing.
    fn note(&mut self, note: &str);
}

/// The spec that loading `sources` would give the snapshot, or that it has. Nothing is written.
pub fn describe(
    place: &Place,
    sources: Vec<Source>,
    options: &LoadOptions,
    observer: &mut dyn Observer,
) -> Result<Spec> {
    let mut load = Load::open(place, sources, options, observer)?;
    load.survey_all()?;
    let (plan, writer_options) = load.prepare()?;
    plan.notes.iter().for_each(|note| load.observer.note(note));
    match load.stored {
        Some(stored) => Ok(writer_options.must_agree_with(&stored).map(|()| stored)?),
        None => Ok(writer_options.new_spec()?),
    }
}

/// Loads `sources` in order. Rows of a stream, or of a replay, are visible as they are stored.
pub fn load(
    place: &Place,
    sources: Vec<Source>,
    options: &LoadOptions,
    observer: &mut dyn Observer,
) -> Result<Loaded> {
    if options.speed.is_some_and(|speed| !(speed > 0.0 && speed.is_finite())) {
        return Err(Error::invalid("speed", "it must be a number above zero"));
    }
    let mut load = Load::open(place, sources, options, observer)?;
    if !load.input.has_columns() {
        load.observer.note("the input has no row to take columns from, so nothing was changed");
        return Ok(Loaded::default());
    }
    if options.speed.is_some() && load.stored.is_none() {
        load.survey_all()?;
    }
    if let Some(loaded) = load.try_shortcut()? {
        return Ok(loaded);
    }
    loop {
        match load.attempt()? {
            Some(loaded) => return Ok(loaded),
            None => load.survey_all()?,
        }
    }
}

struct Load<'a> {
    place: &'a Place,
    options: LoadOptions,
    observer: &'a mut dyn Observer,
    input: Input,
    /// Of the snapshot that is appended to.
    stored: Option<Spec>,
}

impl<'a> Load<'a> {
    fn open(
        place: &'a Place,
        sources: Vec<Source>,
        options: &LoadOptions,
        observer: &'a mut dyn Observer,
    ) -> Result<Self> {
        if place.has_writer()? {
            return Err(ticksnap::Error::WriterExists { snapshot: place.to_string() }.into());
        }
        let (input, mut options) = (Input::open(sources, options.read.clone())?, options.clone());
        let mut stored = options.save.stored_spec(place)?;
        if let Some(spec) = stored.take_if(|spec| is_placeholder(place, spec)) {
            options.save.writer = options.save.writer.or_those_of(&spec);
            options.save.writer.remove_snapshot_upon_start = Some(true);
        }
        Ok(Self { place, options, observer, input, stored })
    }

    fn survey_all(&mut self) -> Result<()> {
        self.input.survey_all(surveying(self.input.meter(), self.observer))
    }

    fn prepare(&mut self) -> Result<(Plan, Options)> {
        let carry_on = surveying(self.input.meter(), self.observer);
        self.input.plan_to_save(&self.options.save, self.stored.as_ref(), carry_on)
    }

    fn stage(&self, options: Options) -> Result<Writer> {
        Ok(Writer::builder(self.place.database(), self.place.name()).options(options).stage()?)
    }

    /// `None` means that it does not apply, and that nothing has changed.
    fn try_shortcut(&mut self) -> Result<Option<Loaded>> {
        if self.stored.is_some()
            || self.options.speed.is_some()
            || self.input.as_plain_parquet().is_none()
        {
            return Ok(None);
        }
        let (plan, writer_options) = self.prepare()?;
        let mut writer = self.stage(writer_options)?;
        let preparer = Preparer::new(&writer, plan.roles.clone(), self.options.save.merge);
        let carry_on = surveying(self.input.meter(), self.observer);
        let survivors = Survivors::of(&self.input, &plan, &preparer);
        let Some(saved) =
            survivors.and_then(|survivors| survivors.load(&plan, preparer, &mut writer, carry_on))
        else {
            return Ok(None);
        };
        writer.publish().and_then(|()| writer.close())?;
        Ok(Some(Loaded { read: saved.stored, saved, ..Loaded::default() }))
    }

    /// `None` means that the types were too narrow, and that nothing has changed.
    fn attempt(&mut self) -> Result<Option<Loaded>> {
        let (plan, writer_options) = self.prepare()?;
        let replaces = self.stored.is_none() && self.place.has_files()?;
        let mut writer = self.stage(writer_options)?;
        if self.options.reset_dedup {
            writer.reset_dedup()?;
        }
        let is_live = self.input.is_stream() || self.options.speed.is_some();
        let preparer = Preparer::new(&writer, plan.roles.clone(), self.options.save.merge);
        let preparer = if is_live { preparer.every_row() } else { preparer };
        let (meter, skips) = (self.input.meter(), self.options.skip_bad_rows);
        let mut run = Run {
            can_start_again: !writer.is_published() && !is_live && self.input.can_survey_more(),
            saver: Saver::new(&mut writer),
            options: &self.options,
            observer: self.observer,
            meter: &meter,
            is_live,
            loaded: Loaded::default(),
            notes: plan.notes.clone(),
            pace: None,
            needs_wider_types: false,
        };
        let outcome = self.input.read(
            &plan,
            move |batch| prepare(&preparer, batch, skips),
            |prepared| run.take(prepared),
        );
        if run.needs_wider_types {
            return Ok(None);
        }
        let outcome = match outcome {
            Ok(ControlFlow::Break(())) if !is_live => {
                Err(Error::in_file("the input", "the load was interrupted"))
            }
            outcome => outcome,
        };
        run.tell_notes();
        let loaded = Loaded { saved: run.saver.saved(), ..run.loaded };
        let is_kept =
            writer.is_published() || outcome.is_ok() || (!replaces && loaded.saved.stored > 0);
        if is_kept {
            writer.publish()?;
        }
        let closed = writer.close();
        let outcome = outcome.map_err(|cause| Error::Stopped {
            cause: cause.into(),
            outcome: match is_kept || !replaces {
                true => format!("{} rows were stored before this", loaded.saved.stored),
                false => "0 rows were stored: the snapshot is as it was".into(),
            },
        });
        outcome.and(Ok(closed?)).map(|()| Some(loaded))
    }
}

fn surveying(
    meter: impl Fn() -> (u64, Option<u64>),
    observer: &mut dyn Observer,
) -> impl FnMut() -> ControlFlow<()> {
    move || {
        let (bytes, total) = meter();
        observer.progress(Progress { bytes, total, is_survey: true })
    }
}

/// A header with no rows leaves a snapshot whose types are no more than a blank, for the first real
/// rows to fill in.
fn is_placeholder(place: &Place, spec: &Spec) -> bool {
    let is_blank = |field: &Field| field.nullable && field.ty == roomy_string(0);
    let is_empty = |reader: Option<Reader<Row>>| {
        reader.is_some_and(|reader| reader.store().series_count() == 0 && !reader.status().frozen)
    };
    !spec.schema.fields().is_empty()
        && spec.schema.fields().iter().all(is_blank)
        && Reader::at(place).is_ok_and(is_empty)
}

/// The threads' share of the work. Unless bad rows are skipped, the rows from the first on are not needed.
fn prepare(preparer: &Preparer, mut batch: Batch, skips: bool) -> Result<(Batch, Prepared)> {
    let mut prepared = match batch.misfits.first() {
        None => preparer.prepare(&batch.rows),
        Some(first) => preparer
            .clone()
            .every_row()
            .prepare(&batch.rows.slice(0, if skips { batch.rows.num_rows() } else { first.row })),
    }?;
    batch.add_misfits(std::mem::take(&mut prepared.misfits));
    // The columns are not needed any more, and may be large.
    batch.rows = batch.rows.project(&[])?;
    Ok((batch, prepared))
}

/// One pass over the input, on the writer's thread.
struct Run<'a> {
    saver: Saver<'a>,
    options: &'a LoadOptions,
    observer: &'a mut dyn Observer,
    meter: &'a dyn Fn() -> (u64, Option<u64>),
    is_live: bool,
    can_start_again: bool,
    needs_wider_types: bool,
    loaded: Loaded,
    /// Held back while the load may still start again.
    notes: Vec<String>,
    /// For a replay, when it began and the time of its first tick.
    pace: Option<(Instant, i64)>,
}

impl Run<'_> {
    fn take(&mut self, prepared: Option<(Batch, Prepared)>) -> Result<ControlFlow<()>> {
        let Some((batch, prepared)) = prepared else { return Ok(self.carry_on()) };
        if self.can_start_again && batch.misfits.iter().any(|misfit| misfit.is_of_type) {
            self.needs_wider_types = true;
            return Ok(ControlFlow::Break(()));
        }
        let is_usable = batch.misfits.is_empty()
            || (self.options.skip_bad_rows && batch.misfits.len() < batch.rows.num_rows());
        if self.is_live && is_usable && batch.rows.num_rows() > 0 {
            self.go_live()?;
        }
        self.loaded.read += batch.rows.num_rows() as u64 + batch.filtered;
        self.loaded.filtered += batch.filtered;
        for (rows, misfit) in batch.runs(prepared.rows()) {
            if self.store(&prepared, rows)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            if let Some(misfit) = misfit {
                self.refuse(&batch, misfit)?;
            }
        }
        Ok(self.carry_on())
    }

    fn go_live(&mut self) -> Result<()> {
        let writer = &mut *self.saver.writer;
        if !writer.is_published() {
            writer.publish()?;
        }
        if writer.status().restored {
            writer.set_status(Feed::Live)?;
        }
        self.tell_notes();
        Ok(())
    }

    fn refuse(&mut self, batch: &Batch, misfit: &Misfit) -> Result<()> {
        let remedy = match (&misfit.column, misfit.is_of_type && !misfit.reason.contains("--")) {
            (Some(column), true) => format!(
                "; give the field another type with `ticksnap alter NAME --types {column}=TYPE`, or from the start with --types"
            ),
            _ => String::new(),
        };
        let error = || {
            batch.error(&Misfit { reason: format!("{}{remedy}", misfit.reason), ..misfit.clone() })
        };
        if !self.options.skip_bad_rows {
            return Err(error());
        }
        self.loaded.skipped += 1;
        if self.loaded.skipped <= DESCRIBED_BAD_ROWS {
            self.notes.push(format!("skipped {}", error()));
        }
        if self.is_live {
            self.tell_notes();
        }
        Ok(())
    }

    fn store(&mut self, prepared: &Prepared, rows: Range<usize>) -> Result<ControlFlow<()>> {
        let Some(speed) = self.options.speed else {
            return Ok(self.saver.store(prepared, rows).map(ControlFlow::Continue)?);
        };
        for row in rows {
            let time = prepared
                .time(row)
                .ok_or_else(|| Error::invalid("speed", "a replay needs a column of times"))?;
            let (start, first) = *self.pace.get_or_insert((Instant::now(), time));
            let due =
                Duration::try_from_secs_f64(time.saturating_sub(first).max(0) as f64 / 1e9 / speed)
                    .unwrap_or(Duration::MAX);
            while let Some(left) = due.checked_sub(start.elapsed()) {
                if self.carry_on().is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                std::thread::sleep(left.min(Duration::from_millis(50)));
            }
            self.saver.store(prepared, row..row + 1)?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn carry_on(&mut self) -> ControlFlow<()> {
        if let Some(error) = self.saver.writer.status().checkpoint_error() {
            self.observer.note(&error.to_string());
        }
        let (bytes, total) = (self.meter)();
        self.observer.progress(Progress { bytes, total, is_survey: false })
    }

    fn tell_notes(&mut self) {
        self.notes.drain(..).for_each(|note| self.observer.note(&note));
    }
}
