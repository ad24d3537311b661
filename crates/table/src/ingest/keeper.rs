//! [`Ingest`], which sees one input into one snapshot.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, PoisonError, RwLock};

use ticksnap::{
    Alteration, Field, FieldType, Number, Options, Place, Reader, Row, Schema, Spec, Writer,
};

use super::bad_rows::BadRows;
use super::batch::{Batch, Preparer};
use super::options::{RowOrder, SaveOptions};
use super::order::Steps;
use super::plan::{Column, Plan, Purpose, Role};
use super::rows::Rows;
use super::saver::{Saved, Saver};
use super::survey::Survey;
use crate::types::roomy_string;
use crate::{Action, Error, Problem, Result};

/// The snapshot that rows are appended to.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Its fields and options.
    pub spec: Spec,
    /// The fields that are text only because no value was there to go by, and that still have none.
    blank: Vec<String>,
    is_placeholder: bool,
}

impl Stored {
    /// What is at `place`, unless there is nothing or `options` would replace it.
    ///
    /// A header with no rows leaves a snapshot of blank fields. The first real rows replace that
    /// and keep its options, which this puts in `options`.
    pub fn at(place: &Place, options: &mut SaveOptions) -> Result<Option<Self>> {
        let stored = if options.writer.starts_empty() { None } else { Self::of(place)? };
        match stored {
            Some(stored) if stored.is_placeholder && options.writer.schema.is_none() => {
                options.writer = options.writer.clone().or_those_of(&stored.spec);
                options.writer.remove_snapshot_upon_start = Some(true);
                Ok(None)
            }
            stored => Ok(stored),
        }
    }

    /// What is at `place`.
    pub fn of(place: &Place) -> Result<Option<Self>> {
        let Some(reader) = Reader::<Row>::at(place)? else { return Ok(None) };
        let fields = reader.schema().fields();
        let could_be_blank = |field: &&Field| field.nullable && field.ty == roomy_string(0);
        let blank = reader.never_set(&fields.iter().filter(could_be_blank).collect::<Vec<_>>())?;
        Ok(Some(Self {
            is_placeholder: !fields.is_empty()
                && blank.len() == fields.len()
                && reader.series_count() == 0
                && !reader.status().frozen,
            blank: blank.into_iter().map(|field| field.name.clone()).collect(),
            spec: reader.spec().clone(),
        }))
    }
}

impl From<Spec> for Stored {
    fn from(spec: Spec) -> Self {
        Self { spec, blank: Vec::new(), is_placeholder: false }
    }
}

/// How the rows come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// All are there, and can be looked at again.
    Whole,
    /// Over time, once.
    Stream {
        /// Whether the survey has seen its last row.
        has_ended: bool,
    },
}

/// A batch, with the rows that it was made from.
pub struct Prepared {
    /// The rows as they came.
    pub rows: Rows,
    /// The rows as they will be stored.
    pub batch: Batch,
    by: Arc<Preparer>,
}

/// Keeps the plan for one input, stores its rows, and deals with those that are bad.
pub struct Ingest {
    options: SaveOptions,
    survey: Survey,
    stored: Option<Stored>,
    arrival: Arrival,
    writer_options: Options,
    spec: Spec,
    /// Threads take it from here, since a stream's plan may change.
    preparer: Arc<RwLock<Arc<Preparer>>>,
    saver: Saver,
    /// The policy for bad rows, and the notes that the user has not seen yet.
    pub bad_rows: BadRows,
}

impl Ingest {
    /// Plans by `survey`, for the snapshot `stored` or else for a new one.
    pub fn new(
        survey: Survey,
        options: &SaveOptions,
        stored: Option<Stored>,
        arrival: Arrival,
    ) -> Result<Self> {
        let (preparer, writer_options) = plan(&survey, options, stored.as_ref(), arrival)?;
        let spec = match &stored {
            Some(stored) => {
                writer_options.must_agree_with(&stored.spec).map(|()| stored.spec.clone())
            }
            None => writer_options.new_spec(),
        }?;
        let (saver, mut bad_rows) =
            (Saver::new(options.merge), BadRows::new(options.skip_bad_rows));
        bad_rows.notes.clone_from(&preparer.plan.notes);
        let (options, preparer) = (options.clone(), Arc::new(RwLock::new(preparer.into())));
        Ok(Self {
            options,
            survey,
            stored,
            arrival,
            writer_options,
            spec,
            preparer,
            saver,
            bad_rows,
        })
    }

    /// The options of the writer that it needs.
    pub fn writer_options(&self) -> Options {
        self.writer_options.clone()
    }

    /// The spec that the snapshot has, or will have.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Lets batches leave out the rows that later ones overwrite. The writer must then stay
    /// unpublished until the last has been stored.
    pub fn leave_out_overwritten(&mut self) {
        let Spec { dedup_field, group_by, num_ticks, .. } = &self.spec;
        if !self.options.merge && dedup_field.is_empty() && group_by.is_empty() {
            self.follow(Preparer { thin_to: Some(*num_ticks), ..self.preparer().every_row() });
        }
    }

    fn follow(&self, preparer: Preparer) {
        *self.preparer.write().unwrap_or_else(PoisonError::into_inner) = preparer.into();
    }

    /// What prepares its batches at present.
    pub fn preparer(&self) -> Arc<Preparer> {
        current(&self.preparer)
    }

    /// A way for any thread to prepare rows.
    pub fn preparing(&self) -> impl Fn(Rows) -> Result<Prepared> + Send + Sync + use<> {
        let shared = self.preparer.clone();
        move |rows| prepare(current(&shared), rows)
    }

    /// A way to find which way the rows run, unless that is known or does not matter.
    pub fn steps(&self) -> Option<Steps> {
        let time = self.preparer().plan.time_column().map(str::to_owned);
        // What a read gave is in order of arrival, and a feed with dedup expects late ticks.
        let is_as_it_comes = self.survey.habits.is_own_output
            || self.survey.names().first() == Some(&ticksnap::SYMBOL_NAME)
                && time.as_deref() == Some(ticksnap::TICK_TIME)
            || self.arrival != Arrival::Whole && !self.spec.dedup_field.is_empty();
        let is_open = self.options.order.is_none() && time.is_some() && !is_as_it_comes;
        is_open.then(|| Steps::new(&self.spec))
    }

    /// The order of the input `name`, whose `steps` are these. A stream cannot be turned round.
    pub fn order(&mut self, name: &str, steps: Option<&Steps>) -> Result<RowOrder> {
        let Some(steps) = steps else {
            return Ok(self.options.order.unwrap_or(RowOrder::OldestFirst));
        };
        let note = match (steps.order(), self.arrival) {
            (RowOrder::NewestFirst, Arrival::Stream { .. }) => {
                let cause =
                    format!("{name} runs newest first, so its oldest row would be the latest");
                return Err(Error::Ambiguous(
                    Problem::new(cause)
                        .or_set(
                            "order",
                            "newest-first",
                            "to store it from its end, once it has ended",
                        )
                        .or_set("order", "oldest-first", "to store the rows as they come"),
                ));
            }
            (RowOrder::NewestFirst, _) => "runs newest first, so it is stored from its end",
            (_, Arrival::Whole) if steps.is_shuffled() && self.spec.dedup_field.is_empty() => {
                "is not in order of time, so the last row of a series may not be its newest"
            }
            _ => return Ok(RowOrder::OldestFirst),
        };
        self.bad_rows.notes.push(format!("{name} {note}"));
        Ok(steps.order())
    }

    /// Learns from the rows of a stream that its plan did not expect. In a snapshot that this input
    /// began, a field is widened or added where that loses nothing.
    pub fn adapt(&mut self, writer: &mut Writer, mut prepared: Prepared) -> Result<Prepared> {
        let old = self.preparer();
        if !Arc::ptr_eq(&old, &prepared.by) {
            prepared = prepare(old.clone(), prepared.rows)?;
        }
        if !prepared.batch.misfits.iter().any(|misfit| misfit.is_of_plan) {
            return Ok(prepared);
        }
        let mut survey = self.survey.clone();
        let merged = Survey::of(&prepared.rows, &self.options).and_then(|more| survey.merge(more));
        let planned =
            merged.and_then(|()| plan(&survey, &self.options, self.stored.as_ref(), self.arrival));
        let (new, writer_options) = match planned {
            Ok(planned) => planned,
            Err(question @ Error::Ambiguous(_)) if !self.options.skip_bad_rows => {
                return Err(question);
            }
            Err(_) => return Ok(prepared),
        };
        let Some(alteration) = widening(&old.plan, &new.plan) else { return Ok(prepared) };
        let retried = prepare(new.clone().into(), prepared.rows.clone())?;
        if retried.batch.misfits.len() >= prepared.batch.misfits.len() {
            return Ok(prepared);
        }
        if !alteration.fields.is_empty() {
            writer.alter(&alteration)?;
            let describe =
                |field: &Field| format!("the field {:?} is {} from here on", field.name, field.ty);
            self.bad_rows.notes.extend(alteration.fields.iter().map(describe));
        }
        self.follow(Preparer { schema: writer.schema().clone(), ..new });
        self.spec = writer.spec().clone();
        self.survey = survey;
        self.writer_options = writer_options;
        prepare(self.preparer(), prepared.rows)
    }

    /// Passes each run of good rows to `store`, and deals with each bad row when its turn comes.
    /// `place` names a row.
    pub fn take<E: From<Error>>(
        &mut self,
        Prepared { rows, batch, .. }: &Prepared,
        place: &dyn Fn(usize) -> String,
        mut store: impl FnMut(&mut Self, Range<usize>) -> Result<ControlFlow<()>, E>,
    ) -> Result<ControlFlow<()>, E> {
        self.saver.saved.read += rows.len() as u64 + rows.filtered;
        self.saver.saved.filtered += rows.filtered;
        for (good, misfit) in batch.runs() {
            if !good.is_empty() && store(self, good)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            if let Some(misfit) = misfit {
                self.bad_rows.refuse(|| misfit.at(&place(misfit.row)))?;
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Stores good rows of a batch.
    pub fn store(&mut self, writer: &mut Writer, batch: &Batch, rows: Range<usize>) -> Result<()> {
        self.saver.store(writer, batch, rows)
    }

    /// What it has done so far.
    pub fn saved(&self) -> Saved {
        Saved { skipped: self.bad_rows.skipped, ..self.saver.saved }
    }
}

fn current(shared: &RwLock<Arc<Preparer>>) -> Arc<Preparer> {
    shared.read().unwrap_or_else(PoisonError::into_inner).clone()
}

fn prepare(by: Arc<Preparer>, rows: Rows) -> Result<Prepared> {
    Ok(Prepared { batch: by.prepare(&rows)?, rows, by })
}

fn plan(
    survey: &Survey,
    options: &SaveOptions,
    stored: Option<&Stored>,
    arrival: Arrival,
) -> Result<(Preparer, Options)> {
    let stored_schema = stored.map(|stored| &stored.spec.schema);
    let known = match (&options.writer.schema, stored_schema) {
        (Some(given), Some(stored)) if given.has_fields_of(stored) => Some(stored),
        (given, stored) => given.as_ref().or(stored),
    };
    let purpose = Purpose {
        known,
        is_stored: stored.is_some(),
        blank: stored.map_or(&[], |stored| &stored.blank),
        is_open_ended: arrival == Arrival::Stream { has_ended: false },
        keeps_types: false,
    };
    let plan = Plan::new(survey, options, purpose)?;
    let schema = match known {
        Some(known) => must_have_columns_of(known, &plan, options.merge).map(|()| known.clone())?,
        None => Schema::new(plan.fields().cloned())?,
    };
    let writer_options = options.writer_options(schema.clone(), plan.time_column())?;
    Ok((Preparer { plan, schema, merge: options.merge, thin_to: None }, writer_options))
}

fn must_have_columns_of(schema: &Schema, plan: &Plan, merge: bool) -> Result<()> {
    let names: Vec<&str> = plan.fields().map(|field| field.name.as_str()).collect();
    let both = format!("\n  the snapshot has {schema}\n  the table has {names:?}");
    if let Some(extra) = plan.fields().find(|field| schema.field(&field.name).is_err()) {
        let name = &extra.name;
        return Err(Problem::new(format!("the snapshot has no field {name:?}{both}"))
            .or_set("fields", "A,B,C", "to leave it out")
            .or(Action::Alter(name.clone(), format!("{}?", extra.ty)), "to add it")
            .into());
    }
    match schema.fields().iter().find(|field| !merge && !names.contains(&&*field.name)) {
        Some(Field { name, .. }) => {
            Err(Problem::new(format!("the table has no column {name:?}{both}"))
                .or_set("merge", "", "to keep its values")
                .into())
        }
        None => Ok(()),
    }
}

/// What takes a snapshot from one plan to the next, if the ticks so far keep their meaning.
fn widening(old: &Plan, new: &Plan) -> Option<Alteration> {
    let mut alteration = Alteration::default();
    let find = |plan: &'_ Plan, like: &Column| {
        plan.columns.iter().find(|column| column.sources == like.sources).cloned()
    };
    if old.symbol != new.symbol || old.columns.iter().any(|column| find(new, column).is_none()) {
        return None;
    }
    for column in &new.columns {
        let Some(before) = find(old, column) else {
            if column.role == Role::Time {
                return None;
            }
            alteration.fields.push(column.field.clone());
            continue;
        };
        let spelling = |it: &Column| {
            (it.style.notation.mark, it.style.clock.order, it.style.clock.packed_width)
        };
        if before.is_committed && spelling(&before) != spelling(column) {
            return None;
        }
        if before.field.ty == column.field.ty {
            continue;
        }
        if before.role == Role::Undecided {
            // It has only nulls, and words for them.
            alteration.drop_fields.push(column.field.name.clone());
        } else if !is_wider(before.field.ty, column.field.ty) {
            return None;
        }
        alteration.fields.push(column.field.clone());
    }
    Some(alteration)
}

fn is_wider(before: FieldType, after: FieldType) -> bool {
    match (before, after) {
        (FieldType::String(before), FieldType::String(after)) => before < after,
        (FieldType::Array(Number::I64, before), FieldType::Array(Number::F64, after)) => {
            before == after
        }
        (
            FieldType::Number(_) | FieldType::Decimal(_),
            FieldType::Number(_) | FieldType::Decimal(_),
        ) => true,
        _ => false,
    }
}
