//! Several files as one table.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ticksnap_table::{Error, Preparer, Result, Rows, SaveOptions, Steps, Survey};

use crate::options::{InputFormat, ReadOptions};
use crate::parquet::{Parquet, Part};
use crate::pipeline::{self, Task, Tasks, guarded};
use crate::source::{Meter, Progress, Source};
use crate::{arrow, dbn, text};

/// Rows, with the place of their source among those of the input.
type Piece = (usize, Rows);

/// Is asked often, and may say to stop.
pub(crate) type CarryOn<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// Files or streams, whose first rows have been looked at.
pub struct Input {
    sources: Vec<Source>,
    options: Arc<(ReadOptions, SaveOptions)>,
    /// The size of them all, if all can be read again.
    size: Option<u64>,
    meter: Arc<Meter>,
    survey: Survey,
    is_survey_whole: bool,
    /// What the first look took, and what it left.
    first: Vec<Piece>,
    rest: Option<Tasks<Piece>>,
}

impl Input {
    /// Reads as far as the first rows that the filters want.
    pub fn open(sources: Vec<Source>, read: &ReadOptions, save: &SaveOptions) -> Result<Self> {
        let size = sources.iter().map(Source::size).collect::<Result<Vec<_>>>()?.into_iter().sum();
        let mut input = Self {
            sources,
            options: Arc::new((read.clone(), save.clone())),
            size,
            meter: Arc::default(),
            survey: Survey::default(),
            is_survey_whole: false,
            first: Vec::new(),
            rest: None,
        };
        input.take_first_look()?;
        let mut malformed =
            input.first.iter().filter_map(|(_, it)| Some((it, it.misfits.first()?)));
        match malformed.next() {
            Some((rows, misfit)) if !input.survey.has_columns() => {
                Err(misfit.at(&rows.origin.place(misfit.row)).into())
            }
            _ => Ok(input),
        }
    }

    fn take_first_look(&mut self) -> Result<()> {
        const MOST_PIECES: usize = 8;
        let mut tasks = self.tasks(0..self.sources.len(), &self.meter);
        let mut current: Task<Piece> = Box::new(std::iter::empty());
        while self.first.last().is_none_or(|(source, rows)| {
            let is_all_in = source + 1 == self.sources.len() && self.meter.has_ended.load(Relaxed);
            rows.is_empty()
                || ((is_all_in || !self.survey.has_rows()) && self.first.len() < MOST_PIECES)
        }) {
            if let Some((source, mut rows)) = guarded(|| current.next().transpose())? {
                self.survey.merge(Survey::of(&rows, &self.options.1)?)?;
                // Pieces without rows are not kept, since a filter may leave any number of them.
                let empty = self.first.pop_if(|(_, last)| last.is_empty());
                rows.filtered += empty.map_or(0, |(_, empty)| empty.filtered);
                self.first.push((source, rows));
            } else if let Some(task) = guarded(|| tasks.next().transpose())? {
                current = task;
            } else {
                self.is_survey_whole = true;
                break;
            }
        }
        self.rest = Some(Box::new(std::iter::once(Ok(current)).chain(tasks)));
        Ok(())
    }

    fn tasks(&self, sources: Range<usize>, meter: &Arc<Meter>) -> Tasks<Piece> {
        meter.bytes.store(0, Relaxed);
        let (options, meter, is_rereadable) =
            (self.options.clone(), meter.clone(), !self.is_stream());
        let numbered = sources.clone().zip(self.sources[sources].to_vec());
        Box::new(numbered.flat_map(move |(index, source)| {
            let tasks = tasks_of(&source, is_rereadable, &options, &meter);
            let options = options.clone();
            tasks.unwrap_or_else(|error| Box::new(std::iter::once(Err(error)))).map(move |task| {
                let options = options.clone();
                let refine = move |rows: Result<Rows>| Ok((index, rows?.refined(&options.1)?));
                Ok(Box::new(task?.map(refine)) as Task<Piece>)
            })
        }))
    }

    /// Its one source, if that is a Parquet file whose rows and columns are taken as they are.
    pub(crate) fn as_plain_parquet(&self) -> Option<Parquet> {
        let (ReadOptions { format, .. }, SaveOptions { filters, rename, .. }) = &*self.options;
        let [source] = &self.sources[..] else { return None };
        if !filters.is_empty() || !rename.is_empty() || self.is_stream() {
            return None;
        }
        let opened = source.open(true, *format, Arc::default()).ok()?;
        (opened.format == InputFormat::Parquet).then(|| Parquet::open(opened).ok())?
    }

    pub(crate) fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// What has been seen of its columns.
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// Whether it can be read only once.
    pub fn is_stream(&self) -> bool {
        self.size.is_none()
    }

    /// Whether the survey has seen every row.
    pub fn is_survey_whole(&self) -> bool {
        self.is_survey_whole
    }

    /// A way to ask how far it has been read.
    pub(crate) fn progress(&self, is_survey: bool) -> impl Fn() -> Progress + use<> {
        let (meter, total) = (self.meter.clone(), self.size);
        move || Progress { bytes: meter.bytes.load(Relaxed), total, is_survey }
    }

    /// Whether [`Self::survey_all`] could find out more.
    pub fn can_survey_more(&self) -> bool {
        !self.is_survey_whole && !self.is_stream()
    }

    /// Looks at every row, if it can, so that the next plan suits them all.
    pub fn survey_all(&mut self, carry_on: CarryOn) -> Result<()> {
        if !self.can_survey_more() {
            return Ok(());
        }
        (self.first, self.rest) = (Vec::new(), None);
        let (mut survey, options, progress) =
            (Survey::default(), self.options.clone(), self.progress(true));
        let tasks = self.tasks(0..self.sources.len(), &self.meter);
        let outcome = pipeline::run(
            tasks,
            move |(_, rows)| Survey::of(&rows, &options.1),
            |part| {
                part.map(|part| survey.merge(part)).transpose()?;
                Ok(carry_on(progress()))
            },
        );
        allow_for_damage(outcome)?;
        (self.survey, self.is_survey_whole) = (survey, true);
        Ok(())
    }

    /// Adds the rows of one file to `steps`, until those are settled.
    pub(crate) fn follow_steps(
        &self,
        source: usize,
        preparer: Preparer,
        steps: &mut Steps,
        carry_on: CarryOn,
    ) -> Result<()> {
        const PART: usize = 2048;
        let mut add = |rows: Rows| -> Result<bool> {
            for part in rows.parts(PART) {
                steps.add(&preparer.prepare(&part)?);
                if steps.is_settled() {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let mut seen = 0;
        for (_, rows) in self.first.iter().filter(|(of, rows)| *of == source && !rows.is_empty()) {
            if add(rows.clone())? {
                return Ok(());
            }
            seen += 1;
        }
        if self.is_survey_whole && !self.first.is_empty() {
            return Ok(());
        }
        let progress = self.progress(true);
        let mut is_settled = false;
        let outcome = pipeline::run(self.tasks(source..source + 1, &Arc::default()), Ok, |piece| {
            match piece.filter(|(_, rows)| !rows.is_empty()) {
                Some(_) if seen > 0 => seen -= 1,
                Some((_, rows)) => is_settled = add(rows)?,
                None => {}
            }
            Ok(if is_settled { ControlFlow::Break(()) } else { carry_on(progress()) })
        });
        if is_settled { Ok(()) } else { allow_for_damage(outcome) }
    }

    /// Reads it from the start. `work` runs on any thread, on up to `most` rows and the place of their
    /// source. `consume` gets its results in order, and `None` now and then while a stream is quiet.
    pub fn read<T: Send + 'static>(
        &mut self,
        most: usize,
        work: impl Fn(usize, Rows) -> Result<T> + Send + Sync + 'static,
        consume: impl FnMut(Option<T>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let first: Task<Piece> = Box::new(std::mem::take(&mut self.first).into_iter().map(Ok));
        let rest =
            self.rest.take().unwrap_or_else(|| self.tasks(0..self.sources.len(), &self.meter));
        let in_parts = move |piece: Result<Piece>| -> Task<Piece> {
            match piece {
                Ok((source, rows)) if rows.len() > most => {
                    Box::new(rows.parts(most).map(move |part| Ok((source, part))))
                }
                whole => Box::new(std::iter::once(whole)),
            }
        };
        let tasks = std::iter::once(Ok(first)).chain(rest);
        let tasks = tasks.map(move |task| Ok(Box::new(task?.flat_map(in_parts)) as Task<Piece>));
        pipeline::run(Box::new(tasks), move |(source, rows)| work(source, rows), consume)
    }
}

/// A file that is cut short still has its first rows, and reading them finds the cut again.
fn allow_for_damage(outcome: Result<ControlFlow<()>>) -> Result<()> {
    match outcome {
        Ok(ControlFlow::Break(())) => {
            Err(Error::in_file("the input", "reading it was interrupted"))
        }
        Ok(_) | Err(Error::Input(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

fn tasks_of(
    source: &Source,
    is_rereadable: bool,
    (read, save): &(ReadOptions, SaveOptions),
    meter: &Arc<Meter>,
) -> Result<Tasks> {
    let opened = source.open(is_rereadable, read.format, meter.clone())?;
    match opened.format {
        InputFormat::Csv | InputFormat::JsonLines => text::tasks(opened, read),
        InputFormat::Parquet => Ok(Parquet::open(opened)?.tasks(Part::All, meter.clone())),
        InputFormat::Arrow => arrow::tasks(opened),
        InputFormat::Dbn => {
            let kinds = save.filters.iter().filter(|(name, _)| name == "rtype");
            Ok(dbn::tasks(opened, kinds.filter_map(|(_, kind)| kind.parse().ok()).collect()))
        }
    }
}
