//! Several files as one table.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ticksnap::{Options, Schema, Spec};
use ticksnap_table::SaveOptions;

use crate::columnar::{Parquet, Part};
use crate::pipeline::{self, guarded};
use crate::survey::Survey;
use crate::table::{Task, Tasks};
use crate::{Batch, Error, InputFormat, Plan, ReadOptions, Result, Source, columnar, text};

/// What the columns are wanted for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Purpose<'a> {
    /// The column of the symbol, which is kept as text.
    pub symbol_name_field: Option<&'a str>,
    /// One symbol for all rows.
    pub symbol: Option<&'a str>,
    /// The column of the time, `DATE,TIME` for two, or `now` for none.
    pub time_field: Option<&'a str>,
    /// Fields whose types the columns of the same names must have.
    pub known: Option<&'a Schema>,
}

/// Files or streams, whose first rows have been looked at.
pub struct Input {
    sources: Vec<Source>,
    options: Arc<ReadOptions>,
    /// The size of them all, if all can be read again.
    size: Option<u64>,
    progress: Arc<AtomicU64>,
    survey: Survey,
    is_survey_whole: bool,
    /// What the first look has left, starting with the tables that it took.
    rest: Option<Tasks>,
}

impl Input {
    /// Reads as far as the first rows that the filters want.
    pub fn open(sources: Vec<Source>, options: ReadOptions) -> Result<Self> {
        let size = sources.iter().map(Source::size).collect::<Result<Vec<_>>>()?.into_iter().sum();
        let mut input = Self {
            sources,
            options: options.into(),
            size,
            progress: Arc::default(),
            survey: Survey::default(),
            is_survey_whole: false,
            rest: None,
        };
        let (mut tasks, mut taken, mut filtered) = (input.tasks(), Vec::new(), 0);
        let mut current: Task = Box::new(std::iter::empty());
        while taken.last().is_none_or(|table: &crate::table::Table| {
            table.rows() == 0 || (input.survey.rows == 0 && taken.len() < 8)
        }) {
            match guarded(|| current.next().transpose())? {
                Some(mut table) => {
                    input.survey.merge(Survey::of(&table))?;
                    // Tables without rows are not kept, since a filter may leave any number of them.
                    filtered +=
                        taken.pop_if(|last| last.rows() == 0).map_or(0, |empty| empty.filtered);
                    table.filtered += std::mem::take(&mut filtered);
                    taken.push(table);
                }
                None => match guarded(|| tasks.next().transpose())? {
                    Some(task) => current = task,
                    None => {
                        input.is_survey_whole = true;
                        break;
                    }
                },
            }
        }
        if let Some(table) = taken
            .iter()
            .find(|table| !table.misfits.is_empty())
            .filter(|_| input.survey.columns.is_empty())
        {
            return Err(Error::Row {
                place: table.origin.place(table.misfits[0].row),
                reason: table.misfits[0].to_string(),
            });
        }
        let first: Task = Box::new(taken.into_iter().map(Ok).chain(current));
        input.rest = Some(Box::new(std::iter::once(Ok(first)).chain(tasks)));
        Ok(input)
    }

    fn tasks(&self) -> Tasks {
        self.progress.store(0, Ordering::Relaxed);
        let (options, progress, rereadable) =
            (self.options.clone(), self.progress.clone(), self.size.is_some());
        let open = move |source: Source| {
            let opened = source.open(rereadable, options.format, progress.clone())?;
            match opened.format {
                InputFormat::Parquet => {
                    Ok(Parquet::open(opened)?.tasks(Part::All, progress.clone()))
                }
                InputFormat::Arrow => columnar::arrow(opened),
                InputFormat::Csv | InputFormat::JsonLines | InputFormat::Dbn => {
                    text::tasks(opened, &options)
                }
            }
        };
        let tasks = self.sources.clone().into_iter().flat_map(move |source| {
            open(source).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        });
        let options = self.options.clone();
        Box::new(tasks.map(move |task| {
            let options = options.clone();
            Ok(Box::new(task?.map(move |table| table?.refine(&options))) as Task)
        }))
    }

    /// Its one source, if that is a Parquet file whose rows and columns are taken as they are.
    pub(crate) fn as_plain_parquet(&self) -> Option<(Parquet, Vec<&str>)> {
        let ReadOptions { filters, rename, format, .. } = &*self.options;
        let [source] = &self.sources[..] else { return None };
        let is_plain = filters.is_empty() && rename.is_empty() && !self.is_stream();
        let opened = is_plain
            .then(|| source.open(true, *format, Arc::default()).ok())?
            .filter(|opened| opened.format == InputFormat::Parquet)?;
        Some((Parquet::open(opened).ok()?, self.survey.names()))
    }

    /// Whether any row is one that the filters want.
    pub fn has_rows(&self) -> bool {
        self.survey.rows > 0
    }

    /// Whether it can be read only once.
    pub fn is_stream(&self) -> bool {
        self.size.is_none()
    }

    /// Whether it has any column.
    pub fn has_columns(&self) -> bool {
        !self.survey.columns.is_empty()
    }

    /// A way to ask how many of its bytes have been read, and how many there are.
    pub(crate) fn meter(&self) -> impl Fn() -> (u64, Option<u64>) + use<> {
        let (progress, size) = (self.progress.clone(), self.size);
        move || (progress.load(Ordering::Relaxed), size)
    }

    /// Whether [`Self::survey_all`] could find out more.
    pub fn can_survey_more(&self) -> bool {
        !self.is_survey_whole && !self.is_stream()
    }

    /// Looks at every row, if it can, so that the next plan suits them all. `carry_on` is asked often.
    pub fn survey_all(&mut self, mut carry_on: impl FnMut() -> ControlFlow<()>) -> Result<()> {
        if self.can_survey_more() {
            let mut survey = Survey::default();
            self.rest = None;
            let outcome = pipeline::run(
                self.tasks(),
                |table| Ok(Survey::of(&table)),
                |part| {
                    part.map(|part| survey.merge(part)).transpose()?;
                    Ok(carry_on())
                },
            );
            // A file that is cut short still has its first rows, and reading them finds the cut again.
            if !matches!(outcome, Err(Error::File { .. })) && outcome?.is_break() {
                return Err(Error::in_file("the input", "reading it was interrupted"));
            }
            (self.survey, self.is_survey_whole) = (survey, true);
        }
        Ok(())
    }

    /// How the columns would be read, by what has been seen of them. If that leaves a doubt that
    /// the other rows could settle, they are surveyed.
    pub fn plan(
        &mut self,
        purpose: &Purpose,
        carry_on: impl FnMut() -> ControlFlow<()>,
    ) -> Result<Plan> {
        let plan = Plan::new(&self.survey, &self.options, purpose);
        let in_doubt = match &plan {
            Ok(plan) => plan.is_guess && purpose.known.is_some(),
            Err(error) => self.survey.habits.is_sparse || matches!(error, Error::Ambiguous { .. }),
        };
        if !(in_doubt && self.can_survey_more()) {
            return plan;
        }
        self.survey_all(carry_on)?;
        Plan::new(&self.survey, &self.options, purpose)
    }

    /// As [`Self::plan`], for a snapshot that is new or has the spec `stored`, with its writer's options.
    pub fn plan_to_save(
        &mut self,
        save: &SaveOptions,
        stored: Option<&Spec>,
        carry_on: impl FnMut() -> ControlFlow<()>,
    ) -> Result<(Plan, Options)> {
        let purpose = Purpose {
            symbol_name_field: save.symbol_name_field.as_deref(),
            symbol: save.symbol.as_deref(),
            time_field: save.time_field.as_deref(),
            known: stored.map(|spec| &spec.schema),
        };
        let plan = self.plan(&purpose, carry_on)?;
        let options =
            save.writer_options(plan.schema(), &plan.roles, stored, |column| plan.longest[column])?;
        Ok((plan, options))
    }

    /// Reads it from the start. `work` runs on any thread. `consume` gets its results in order, and
    /// `None` now and then while a stream is quiet.
    pub fn read<T: Send + 'static>(
        &mut self,
        plan: &Plan,
        work: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
        consume: impl FnMut(Option<T>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let (tasks, plan) = (self.rest.take().unwrap_or_else(|| self.tasks()), plan.clone());
        pipeline::run(tasks, move |table| work(plan.batch(table)?), consume)
    }
}
