//! Loading files into a snapshot.
//!
//! A new snapshot is built out of sight, with types from the first rows. If a later row does not
//! fit them, the load starts again with types from all the rows, and nobody has seen the first try.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use ticksnap::{Feed, Place, Spec, Writer};
use ticksnap_table::{
    Action, Arrival, Batch, Error, Ingest, Prepared, Problem, Result, RowOrder, SaveOptions, Saved,
    Steps, Stored,
};

use crate::input::Input;
use crate::options::ReadOptions;
use crate::reversal::Reversal;
use crate::source::{Progress, Source};
use crate::survivors::Survivors;

/// How files are loaded.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// How they are split into rows.
    pub read: ReadOptions,
    /// How their rows are saved.
    pub save: SaveOptions,
    /// Lets the first tick of every series through dedup, for a feed whose numbers have restarted.
    pub reset_dedup: bool,
    /// Replays at the recorded pace, times this.
    pub speed: Option<f64>,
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
    let (ingest, _) = load.plan()?;
    ingest.bad_rows.notes.iter().for_each(|note| load.observer.note(note));
    Ok(ingest.spec().clone())
}

/// Loads `sources` in order. Rows of a stream, or of a replay, are visible as they are stored.
pub fn load(
    place: &Place,
    sources: Vec<Source>,
    options: &LoadOptions,
    observer: &mut dyn Observer,
) -> Result<Saved> {
    if options.speed.is_some_and(|speed| !(speed > 0.0 && speed.is_finite())) {
        return Err(Error::invalid("speed", "it must be a number above zero"));
    }
    let mut load = Load::open(place, sources, options, observer)?;
    if !load.input.survey().has_columns() {
        if load.is_asked_to_replace {
            return Err(nothing_to_replace_with(Saved::default()));
        }
        load.observer.note("the input has no row to take columns from, so nothing was changed");
        return Ok(Saved::default());
    }
    if options.speed.is_some() && load.stored.is_none() {
        load.survey_all()?;
    }
    if let Some(saved) = load.try_shortcut()? {
        return Ok(saved);
    }
    loop {
        match load.attempt()? {
            Some(saved) => return Ok(saved),
            None => load.survey_all()?,
        }
    }
}

fn nothing_to_replace_with(Saved { filtered, skipped, .. }: Saved) -> Error {
    let cause = match (filtered, skipped) {
        (0, 0) => "the input has no rows".into(),
        (_, 0) => "no row has the values that were asked for".into(),
        _ => format!("no row could be used: {skipped} were bad, and {filtered} were not wanted"),
    };
    Problem::new(format!("{cause}, so nothing was replaced")).into()
}

struct Load<'a> {
    place: &'a Place,
    options: LoadOptions,
    observer: &'a mut dyn Observer,
    input: Input,
    /// The snapshot that is appended to.
    stored: Option<Stored>,
    is_asked_to_replace: bool,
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
        let is_asked_to_replace = options.save.writer.starts_empty();
        let input = Input::open(sources, &options.read, &options.save)?;
        let mut options = options.clone();
        let stored = Stored::at(place, &mut options.save)?;
        Ok(Self { place, options, observer, input, stored, is_asked_to_replace })
    }

    fn survey_all(&mut self) -> Result<()> {
        self.input.survey_all(&mut |progress| self.observer.progress(progress))
    }

    fn new_ingest(&self) -> Result<Ingest> {
        let arrival = match self.input.is_stream() {
            true => Arrival::Stream { has_ended: self.input.is_survey_whole() },
            false => Arrival::Whole,
        };
        Ingest::new(self.input.survey().clone(), &self.options.save, self.stored.clone(), arrival)
    }

    /// The plan, by all the rows if the first leave a doubt, and the order of each source.
    fn plan(&mut self) -> Result<(Ingest, Vec<RowOrder>)> {
        let mut ingest = self.new_ingest();
        let is_in_doubt = match &ingest {
            // An append cannot start again.
            Ok(ingest) => ingest.preparer().plan().is_provisional && self.stored.is_some(),
            Err(error) => self.input.survey().is_sparse() || matches!(error, Error::Ambiguous(_)),
        };
        if is_in_doubt && self.input.can_survey_more() {
            self.survey_all()?;
            ingest = self.new_ingest();
        }
        let (mut ingest, mut orders) = (ingest?, Vec::new());
        for (index, source) in self.input.sources().iter().enumerate() {
            let mut steps = ingest.steps().filter(|_| !self.input.is_stream());
            if let Some(steps) = &mut steps {
                let carry_on = &mut |progress| self.observer.progress(progress);
                self.input.follow_steps(index, ingest.preparer().every_row(), steps, carry_on)?;
            }
            orders.push(ingest.order(&source.name(), steps.as_ref())?);
        }
        Ok((ingest, orders))
    }

    fn stage(&self, ingest: &Ingest) -> Result<Writer> {
        let builder = Writer::builder(self.place.database(), self.place.name());
        Ok(builder.options(ingest.writer_options()).stage()?)
    }

    /// `None` means that it does not apply, and that nothing has changed.
    fn try_shortcut(&mut self) -> Result<Option<Saved>> {
        let may_apply = self.stored.is_none() && self.options.speed.is_none();
        let Some(file) = may_apply.then(|| self.input.as_plain_parquet()).flatten() else {
            return Ok(None);
        };
        let (mut ingest, orders) = self.plan()?;
        ingest.leave_out_overwritten();
        let survivors = Survivors::of(file, &ingest.preparer());
        let Some(survivors) = survivors.filter(|_| orders == [RowOrder::OldestFirst]) else {
            return Ok(None);
        };
        let (mut writer, progress) = (self.stage(&ingest)?, self.input.progress(false));
        let saved = survivors.load(&mut ingest, &mut writer, || self.observer.progress(progress()));
        let Some(saved) = saved.filter(|saved| saved.stored > 0) else { return Ok(None) };
        writer.publish().and_then(|()| writer.close())?;
        ingest.bad_rows.notes.iter().for_each(|note| self.observer.note(note));
        Ok(Some(saved))
    }

    /// `None` means that the plan was too narrow, and that nothing has changed.
    fn attempt(&mut self) -> Result<Option<Saved>> {
        let (mut ingest, orders) = self.plan()?;
        let has_old = self.stored.is_none() && self.place.has_files()?;
        let mut writer = self.stage(&ingest)?;
        if self.options.reset_dedup {
            writer.reset_dedup()?;
        }
        let is_forwards = !orders.contains(&RowOrder::NewestFirst);
        let is_stream = self.input.is_stream() && is_forwards;
        let is_live = is_stream || self.options.speed.is_some();
        let is_hidden = !is_live && !writer.is_published();
        if is_hidden && is_forwards {
            ingest.leave_out_overwritten();
        }
        let (prepare, most) = (ingest.preparing(), ingest.preparer().rows_at_a_time());
        let progress = self.input.progress(false);
        let mut run = Run {
            names: self.input.sources().iter().map(Source::name).collect(),
            orders,
            source: 0,
            steps: ingest.steps().filter(|_| is_stream),
            reversal: Reversal::default(),
            can_start_again: is_hidden && self.input.can_survey_more(),
            needs_wider_plan: false,
            sink: Sink {
                writer,
                observer: self.observer,
                progress: &progress,
                speed: self.options.speed,
                pace: None,
                is_live,
                keeps_replaced: has_old && self.is_asked_to_replace,
            },
            skips: self.options.save.skip_bad_rows,
            is_stream,
            ingest,
        };
        let work = move |source, rows| Ok((source, prepare(rows)?));
        let outcome = self.input.read(most, work, |piece| run.take(piece));
        if run.needs_wider_plan {
            return Ok(None);
        }
        let outcome =
            outcome.and_then(|flow| if flow.is_break() { Ok(flow) } else { run.turn_round() });
        let outcome = outcome.and_then(|flow| match flow.is_break() && !is_live {
            true => Err(Error::in_file("the input", "the load was interrupted")),
            false => Ok(()),
        });
        run.sink.tell(&mut run.ingest);
        let saved = run.ingest.saved();
        let is_empty = saved.stored + saved.dropped == 0;
        if outcome.is_ok() && is_empty && self.is_asked_to_replace && (has_old || saved.read > 0) {
            return Err(nothing_to_replace_with(saved));
        }
        run.sink.finish(outcome, saved.stored, has_old).map(|()| Some(saved))
    }
}

/// One pass over the input, on the writer's thread.
struct Run<'a> {
    ingest: Ingest,
    sink: Sink<'a>,
    /// Of each source.
    names: Vec<String>,
    orders: Vec<RowOrder>,
    source: usize,
    /// Of a stream, which could not be looked at beforehand.
    steps: Option<Steps>,
    reversal: Reversal,
    is_stream: bool,
    skips: bool,
    can_start_again: bool,
    needs_wider_plan: bool,
}

impl Run<'_> {
    fn take(&mut self, piece: Option<(usize, Prepared)>) -> Result<ControlFlow<()>> {
        let Some((source, mut prepared)) = piece else { return Ok(self.sink.carry_on()) };
        if std::mem::replace(&mut self.source, source) != source && self.turn_round()?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        if self.can_start_again && prepared.batch.misfits.iter().any(|misfit| misfit.is_of_plan) {
            self.needs_wider_plan = true;
            return Ok(ControlFlow::Break(()));
        }
        if self.is_stream {
            prepared = self.ingest.adapt(&mut self.sink.writer, prepared)?;
        }
        if let Some(steps) = self.steps.as_mut().filter(|steps| !steps.is_settled()) {
            steps.add(&prepared.batch);
            self.ingest.order(&self.names[source], Some(steps))?;
        }
        let Prepared { rows, batch, .. } = &prepared;
        let place = &|row| rows.origin.place(row);
        let flow = if self.orders[source] == RowOrder::NewestFirst {
            self.reversal.push(&batch.reversed()?)?;
            self.ingest.take(&prepared, place, |_, _| Result::<_>::Ok(ControlFlow::Continue(())))?
        } else {
            // A load that is about to fail shows nothing new.
            let may_show = self.skips || batch.misfits.is_empty();
            let store = |ingest: &mut Ingest, good| self.sink.store(ingest, batch, good, may_show);
            self.ingest.take(&prepared, place, store)?
        };
        if self.sink.is_live {
            self.sink.tell(&mut self.ingest);
        }
        Ok(if flow.is_break() { flow } else { self.sink.carry_on() })
    }

    /// Stores the rows of a source that ran newest first, now that it has ended.
    fn turn_round(&mut self) -> Result<ControlFlow<()>> {
        while let Some(columns) = self.reversal.pop()? {
            let batch = self.ingest.preparer().arrange(columns)?;
            let flow = self.sink.store(&mut self.ingest, &batch, 0..batch.len(), true)?;
            if flow.is_break() || self.sink.carry_on().is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// The writer, and when its readers get to see what.
struct Sink<'a> {
    writer: Writer,
    observer: &'a mut dyn Observer,
    progress: &'a dyn Fn() -> Progress,
    speed: Option<f64>,
    /// For a replay, when it began and the time of its first tick.
    pace: Option<(Instant, i64)>,
    /// Whether rows show as they are stored.
    is_live: bool,
    keeps_replaced: bool,
}

impl Sink<'_> {
    fn store(
        &mut self,
        ingest: &mut Ingest,
        batch: &Batch,
        rows: Range<usize>,
        may_show: bool,
    ) -> Result<ControlFlow<()>> {
        if self.is_live && may_show && !rows.is_empty() {
            self.go_live()?;
        }
        let Some(speed) = self.speed else {
            return ingest.store(&mut self.writer, batch, rows).map(ControlFlow::Continue);
        };
        for row in rows {
            let time = batch.time(row);
            let time =
                time.ok_or_else(|| Error::invalid("speed", "a replay needs a column of times"))?;
            let (start, first) = *self.pace.get_or_insert((Instant::now(), time));
            let seconds = time.saturating_sub(first).max(0) as f64 / 1e9 / speed;
            let due = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
            while let Some(left) = due.checked_sub(start.elapsed()) {
                if self.carry_on().is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                std::thread::sleep(left.min(Duration::from_millis(50)));
            }
            ingest.store(&mut self.writer, batch, row..row + 1)?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn go_live(&mut self) -> Result<()> {
        match (self.writer.is_published(), self.keeps_replaced) {
            (true, _) => {}
            (false, true) => self.writer.publish_revertibly()?,
            (false, false) => self.writer.publish()?,
        }
        if self.writer.status().restored {
            self.writer.set_status(Feed::Live)?;
        }
        Ok(())
    }

    fn carry_on(&mut self) -> ControlFlow<()> {
        if let Some(error) = self.writer.status().checkpoint_error() {
            self.observer.note(&error.to_string());
        }
        self.observer.progress((self.progress)())
    }

    fn tell(&mut self, ingest: &mut Ingest) {
        ingest.bad_rows.notes.drain(..).for_each(|note| self.observer.note(&note));
    }

    /// After a failure, a new snapshot keeps the rows so far unless it would replace an old one.
    fn finish(mut self, outcome: Result<()>, stored: u64, has_old: bool) -> Result<()> {
        let is_kept = self.writer.is_published() || outcome.is_ok() || (!has_old && stored > 0);
        if is_kept {
            self.writer.publish()?;
        }
        if outcome.is_ok() {
            self.writer.forget_replaced()?;
        }
        let name = self.writer.place().name().to_owned();
        let closed = self.writer.close();
        let Err(cause) = outcome else { return Ok(closed?) };
        let so_far = Problem::new(format!("{stored} rows were stored before this"));
        let outcome = match (has_old, is_kept) {
            (true, false) => Problem::new("0 rows were stored: the snapshot is as it was"),
            (true, true) if self.keeps_replaced => {
                so_far.or(Action::Revert(name), "to bring back the snapshot that they replaced")
            }
            _ => so_far,
        };
        Err(Error::Stopped { cause: cause.into(), outcome })
    }
}
