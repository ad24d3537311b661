//! Rows that are ready to be stored, and what makes them so. Any thread can do that.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{Array, RecordBatch, UInt32Array};
use arrow_buffer::ScalarBuffer;
use arrow_select::take::take_record_batch;
use ticksnap::{FieldType, Schema, limits};

use super::encode::Encoder;
use super::plan::{Plan, put_in_order};
use super::rows::Rows;
use super::thin::thin;
use crate::roles::SymbolSource;
use crate::types::names_of;
use crate::{Action, Misfit, Problem, Result, Symbols};

/// Bytes of converted values in a batch, roughly.
const BATCH_BYTES: usize = 32 << 20;

/// Rows with the types of a snapshot's fields.
#[derive(Clone)]
pub struct Batch {
    columns: RecordBatch,
    pub(super) symbols: Symbols,
    pub(super) times: Option<ScalarBuffer<i64>>,
    /// For each field, its column. Only a merge may lack one.
    pub(super) encoders: Vec<Option<Encoder>>,
    /// If it was thinned: see [`super::thin::Thinned`].
    pub(super) left_out: Option<Vec<Option<u32>>>,
    /// The rows that cannot be stored, in order, each once.
    pub misfits: Vec<Misfit>,
}

impl Batch {
    /// How many rows it has.
    pub fn len(&self) -> usize {
        self.columns.num_rows()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The symbol of a good row.
    #[inline]
    pub fn symbol(&self, row: usize) -> &str {
        self.symbols.get(row).unwrap_or_default()
    }

    /// The time of a good row, unless that is the time of writing.
    #[inline]
    pub fn time(&self, row: usize) -> Option<i64> {
        self.times.as_ref().map(|times| times[row])
    }

    /// Fills `records`, of `size` bytes each, from good rows that begin with `first`.
    pub fn encode(&self, first: usize, records: &mut [u8], size: usize) {
        records.fill(0);
        self.encoders.iter().flatten().for_each(|encoder| encoder.encode(first, records, size));
    }

    /// The good rows, in runs. Each comes with the bad row that ends it.
    pub fn runs(&self) -> impl Iterator<Item = (Range<usize>, Option<&Misfit>)> {
        let starts = [0].into_iter().chain(self.misfits.iter().map(|misfit| misfit.row + 1));
        let ends = self.misfits.iter().map(Some).chain([None]);
        starts.zip(ends).map(|(start, end)| (start..end.map_or(self.len(), |end| end.row), end))
    }

    /// The columns of the good rows, last row first, for [`Preparer::arrange`].
    pub fn reversed(&self) -> Result<RecordBatch> {
        let mut rows: Vec<u32> =
            self.runs().flat_map(|(rows, _)| rows).map(|row| row as u32).collect();
        rows.reverse();
        Ok(take_record_batch(&self.columns, &UInt32Array::from(rows))?)
    }
}

/// Turns rows into batches for one snapshot.
#[derive(Clone, Debug)]
pub struct Preparer {
    pub(super) plan: Plan,
    pub(super) schema: Schema,
    pub(super) merge: bool,
    /// How many of the last rows of each symbol are worth writing, if nobody can see the others.
    pub(super) thin_to: Option<u32>,
}

impl Preparer {
    /// Its plan.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// How many of the last rows of each symbol are worth writing, unless every row is.
    pub fn rows_worth_writing(&self) -> Option<u32> {
        self.thin_to
    }

    /// The same, but it keeps every row.
    pub fn every_row(&self) -> Self {
        Self { thin_to: None, ..self.clone() }
    }

    /// The most rows to prepare at a time. Text takes only its own length, however long its field.
    pub fn rows_at_a_time(&self) -> usize {
        let width = |ty| if let FieldType::String(_) = ty { 4 } else { FieldType::size(ty) };
        let row: usize = self.schema.fields().iter().map(|field| width(field.ty)).sum();
        BATCH_BYTES / (row + 16)
    }

    /// Converts `rows`. Values that do not fit are listed in the batch.
    pub fn prepare(&self, rows: &Rows) -> Result<Batch> {
        let (columns, mut misfits) = self.plan.convert(rows)?;
        let names = names_of(&columns);
        let required = self.schema.fields().iter().filter(|field| !field.nullable && !self.merge);
        let required = required.map(|field| (&*field.name, Some(field.ty)));
        for (name, ty) in required.chain(self.plan.time_column().map(|name| (name, None))) {
            let column = names.iter().position(|known| *known == name);
            let Some(nulls) = column.and_then(|index| columns.column(index).logical_nulls()) else {
                continue;
            };
            let problem = match ty {
                Some(ty) => Problem::new(format!("it is empty, and {ty} is not nullable"))
                    .or(Action::Alter(name.into(), format!("{ty}?")), "to let it be null"),
                None => Problem::new("it has no time"),
            };
            let empty = (0..nulls.len()).filter(|&row| nulls.is_null(row));
            misfits.extend(empty.map(|row| Misfit::in_cell(row, name, problem.clone())));
        }
        self.finish(columns, misfits)
    }

    /// A batch of columns that have been converted, and have no bad row.
    pub fn arrange(&self, columns: RecordBatch) -> Result<Batch> {
        self.finish(columns, Vec::new())
    }

    fn finish(&self, columns: RecordBatch, misfits: Vec<Misfit>) -> Result<Batch> {
        let symbols = self.symbols(&columns)?;
        if let Some(num_ticks) = self.thin_to
            && misfits.is_empty()
            && !symbols.has_nulls()
        {
            let thinned = thin(&symbols, columns.num_rows(), num_ticks);
            let kept = take_record_batch(&columns, &UInt32Array::from(thinned.rows))?;
            // Every symbol has a row that is kept, so one that is too long shows here.
            let kept = self.batch(self.symbols(&kept)?, kept, Vec::new());
            if kept.misfits.is_empty() {
                return Ok(Batch { left_out: Some(thinned.left_out), ..kept });
            }
        }
        Ok(self.batch(symbols, columns, misfits))
    }

    fn symbols(&self, columns: &RecordBatch) -> Result<Symbols> {
        match &self.plan.symbol {
            SymbolSource::Column(name) => Symbols::new(name, &columns[name.as_str()]),
            SymbolSource::Fixed(symbol) => Ok(Symbols::repeat(symbol, columns.num_rows())),
        }
    }

    fn batch(&self, symbols: Symbols, columns: RecordBatch, mut misfits: Vec<Misfit>) -> Batch {
        if symbols.has_nulls() || limits::SYMBOL.check(symbols.longest()).is_err() {
            let name = self.plan.symbol.column().unwrap_or("symbol");
            for row in 0..columns.num_rows() {
                let cause = match symbols.get(row).map(|symbol| limits::SYMBOL.check(symbol.len()))
                {
                    Some(Ok(())) => continue,
                    Some(Err(error)) => error.to_string(),
                    None => "it has no symbol".into(),
                };
                misfits.push(Misfit::in_cell(row, name, Problem::new(cause)));
            }
        }
        put_in_order(&mut misfits);
        let times = self.plan.time_column().map(|name| &columns[name]);
        let encoder = |field: &ticksnap::Field| {
            columns.column_by_name(&field.name).map(|column| Encoder::new(field, column))
        };
        Batch {
            symbols,
            times: times
                .map(|times| times.as_primitive::<TimestampNanosecondType>().values().clone()),
            encoders: self.schema.fields().iter().map(encoder).collect(),
            left_out: None,
            misfits,
            columns,
        }
    }
}
