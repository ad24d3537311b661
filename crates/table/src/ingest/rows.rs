//! What every source yields: an Arrow batch, and where its rows came from.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::Field as ArrowField;
use arrow_select::filter::filter_record_batch;
use ticksnap::{Field, FieldType, Value};

use super::convert::typed_column;
use super::options::SaveOptions;
use crate::decode::column_of;
use crate::roles::find_column;
use crate::text::cells::{Cells, Habits, Syntax, is_cells};
use crate::text::column::{Style, parse_value};
use crate::text::spelling::Spelling;
use crate::types::{batch_of, columns_of, flatten, infer_type, names_of};
use crate::values::Values;
use crate::{Misfit, Problem, Result};

/// What a source may say of one of its columns, in the field's metadata.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// It is the time of the rows, unless the user or a usual name says otherwise.
    Time,
    /// Its name has spaces around it, as its cells then will.
    Padded,
}

impl Mark {
    fn key(self) -> &'static str {
        match self {
            Self::Time => "ticksnap.time",
            Self::Padded => "ticksnap.padded",
        }
    }

    /// `field` with this mark.
    pub fn put_on(self, field: ArrowField) -> ArrowField {
        let mut metadata = field.metadata().clone();
        metadata.insert(self.key().to_owned(), String::new());
        field.with_metadata(metadata)
    }

    pub(crate) fn is_on(self, field: &ArrowField) -> bool {
        field.metadata().contains_key(self.key())
    }
}

/// Where each row came from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The file, if there is one, and what it counts: `quotes.csv, line`.
    pub unit: Arc<str>,
    /// The number of the first row.
    pub first: u64,
    /// For each row, its distance from the first, unless they follow one another.
    pub offsets: Option<Vec<u32>>,
}

impl Origin {
    /// Rows that follow one another.
    pub fn counting(unit: impl Into<Arc<str>>, first: u64) -> Self {
        Self { unit: unit.into(), first, offsets: None }
    }

    /// The number of a row's line, or its like.
    pub fn number(&self, row: usize) -> u64 {
        self.first + self.offsets.as_ref().map_or(row as u64, |offsets| offsets[row].into())
    }

    /// A row's place, as messages name it.
    pub fn place(&self, row: usize) -> String {
        format!("{} {}", self.unit, self.number(row))
    }
}

/// Rows as their source has them. A column has a type, or is [`crate::Cell::column`].
#[derive(Clone, Debug)]
pub struct Rows {
    /// The columns.
    pub batch: RecordBatch,
    /// Where the rows came from.
    pub origin: Origin,
    /// How they were written.
    pub habits: Habits,
    /// Rows that the source knows to be bad, in order. Each has its place in the batch.
    pub misfits: Vec<Misfit>,
    /// Rows that a filter has dropped.
    pub filtered: u64,
}

impl Rows {
    /// Columns with types. Each field of a struct becomes a column, named `outer.inner`.
    pub fn typed(batch: &RecordBatch, origin: Origin) -> Result<Self> {
        let is_period =
            |field: &&Arc<ArrowField>| field.extension_type_name() == Some("pandas.period");
        if let Some(field) = batch.schema_ref().fields().iter().find(is_period) {
            let name = field.name();
            let cause = format!(
                "column {name:?} holds pandas periods, which have a start and an end; choose one with to_timestamp()"
            );
            return Err(Problem::new(cause).into());
        }
        let (habits, misfits) = (Habits::default(), Vec::new());
        Ok(Self { batch: flatten(batch)?, origin, habits, misfits, filtered: 0 })
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.batch.num_rows()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same rows in consecutive parts of up to `size`. There is always one.
    pub fn parts(self, size: usize) -> impl Iterator<Item = Self> + Send {
        (0..self.len().max(1)).step_by(size).map(move |start| {
            let end = self.len().min(start + size);
            let origin = match &self.origin.offsets {
                Some(all) => Origin {
                    unit: self.origin.unit.clone(),
                    first: self.origin.first,
                    offsets: Some(all[start..end].into()),
                },
                None => Origin { first: self.origin.first + start as u64, ..self.origin.clone() },
            };
            let misfits = self.misfits.iter().filter(|misfit| (start..end).contains(&misfit.row));
            Self {
                batch: self.batch.slice(start, end - start),
                origin,
                habits: self.habits,
                misfits: misfits.map(|it| Misfit { row: it.row - start, ..it.clone() }).collect(),
                filtered: if start == 0 { self.filtered } else { 0 },
            }
        })
    }

    /// Renames the columns, and drops the rows that the filters do not want.
    pub fn refined(mut self, options: &SaveOptions) -> Result<Self> {
        if !options.rename.is_empty() {
            let mut columns: Vec<_> = columns_of(&self.batch).collect();
            for (from, to) in &options.rename {
                if let Some(column) = self.find(from, "rename")? {
                    columns[column].0.set_name(to);
                }
            }
            self.batch = batch_of(columns, self.len())?;
        }
        if options.filters.is_empty() {
            return Ok(self);
        }
        let mut keep = vec![true; self.len()];
        for (name, _) in &options.filters {
            let of_column = options.filters.iter().filter(|(other, _)| other == name);
            let wanted: Vec<&str> = of_column.map(|(_, value)| value.as_str()).collect();
            match self.find(options.new_name(name), "where")? {
                None => keep.iter_mut().for_each(|keep| *keep &= wanted.contains(&"")),
                Some(column) => self.narrow(column, &wanted, &options.spelling, &mut keep)?,
            }
        }
        self.retain(keep)
    }

    fn find(&self, name: &str, option: &'static str) -> Result<Option<usize>> {
        match find_column(&names_of(&self.batch), name, option) {
            Err(_) if self.habits.syntax == Syntax::Json => Ok(None),
            found => found.map(Some),
        }
    }

    /// Cells are compared as they are spelt, and values with a type as values.
    fn narrow(
        &self,
        column: usize,
        wanted: &[&str],
        spelling: &Spelling,
        keep: &mut [bool],
    ) -> Result<()> {
        let column: &ArrayRef = self.batch.column(column);
        let ty = infer_type(column.data_type(), 0).filter(|_| !is_cells(column.data_type()));
        let Some(ty) = ty.filter(|ty| !matches!(ty, FieldType::String(_))) else {
            let cells = Cells::of(column, self.habits)?;
            for (keep, cell) in keep.iter_mut().zip(cells.iter()) {
                let content = cell.of(&cells.text);
                let is_it = |it: &&str| [content, content.trim_ascii()].contains(&it.as_bytes());
                *keep &= wanted.iter().any(is_it);
            }
            return Ok(());
        };
        let field = Field::new("where", ty, true);
        let parsed = wanted.iter().map(|text| parse_value(text, Some(ty), spelling));
        let parsed = Values::new("", &column_of(&field, parsed.collect::<Result<Vec<_>>>()?)?)?;
        let wanted: Vec<Value> = (0..wanted.len()).map(|index| parsed.get(index)).collect();
        let values = typed_column(column, &field, &Style::plain(spelling), false, &mut Vec::new())?;
        let values = Values::new("", &values)?;
        (0..).zip(keep).for_each(|(row, keep)| *keep &= wanted.contains(&values.get(row)));
        Ok(())
    }

    fn retain(mut self, mut keep: Vec<bool>) -> Result<Self> {
        // Nobody can say whether a malformed row was wanted.
        self.misfits.iter().filter(|it| it.column.is_none()).for_each(|it| keep[it.row] = true);
        self.misfits.retain(|misfit| keep[misfit.row]);
        let kept: Vec<usize> = (0..keep.len()).filter(|&row| keep[row]).collect();
        for misfit in &mut self.misfits {
            misfit.row = kept.partition_point(|&row| row < misfit.row);
        }
        let offset = |&row: &usize| (self.origin.number(row) - self.origin.first) as u32;
        self.origin.offsets = Some(kept.iter().map(offset).collect());
        self.filtered += (keep.len() - kept.len()) as u64;
        self.batch = filter_record_batch(&self.batch, &BooleanArray::from(keep))?;
        Ok(self)
    }
}
