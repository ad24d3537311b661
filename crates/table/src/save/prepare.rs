//! Turning a batch into records, which any thread can do.

use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_select::take::take_record_batch;
use ticksnap::{Field, Schema, TICK_TIME, Writer, limits};

use crate::encode::{encode, surely_fits};
use crate::thin::thin;
use crate::{Error, Misfit, Result, Roles, SymbolSource, Symbols, Values, find_column};

/// Turns batches into records for one snapshot.
#[derive(Clone, Debug)]
pub struct Preparer {
    schema: Schema,
    roles: Roles,
    merge: bool,
    /// How many rows of a series are worth writing, if nobody is there to see the others.
    thin_to: Option<u32>,
}

/// A batch that is ready to be stored.
pub struct Prepared {
    pub(super) symbols: Symbols,
    times: Option<ScalarBuffer<i64>>,
    pub(super) records: Vec<u8>,
    rows: usize,
    /// For a merge, the cells that each field has. `None` stands for all.
    pub(super) present: Option<Vec<Option<NullBuffer>>>,
    /// If it was thinned: see [`crate::Thinned`].
    pub(super) left_out: Option<Vec<Option<u32>>>,
    /// The rows that cannot be stored, in order, each once.
    pub misfits: Vec<Misfit>,
}

impl Prepared {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Copies the record of a row, and returns its symbol.
    pub fn row_into(&self, row: usize, record: &mut [u8]) -> &str {
        record.copy_from_slice(&self.records[row * record.len()..][..record.len()]);
        self.symbols.get(row).unwrap_or_default()
    }

    /// The time of a row, unless that is the time of writing.
    pub fn time(&self, row: usize) -> Option<i64> {
        self.times.as_ref().map(|times| times[row])
    }
}

impl Preparer {
    /// If `writer` is not published, it must stay so until the last batch has been stored.
    pub fn new(writer: &Writer, roles: Roles, merge: bool) -> Self {
        let spec = writer.spec();
        let every_row_counts = merge
            || writer.is_published()
            || !spec.dedup_field.is_empty()
            || !spec.group_by.is_empty();
        Self {
            schema: spec.schema.clone(),
            roles,
            merge,
            thin_to: (!every_row_counts).then_some(spec.num_ticks),
        }
    }

    /// How many of the last rows of each symbol are worth writing, unless every row is.
    pub fn rows_worth_writing(&self) -> Option<u32> {
        self.thin_to
    }

    /// Makes it prepare every row, so that the writer may be published at any time.
    pub fn every_row(self) -> Self {
        Self { thin_to: None, ..self }
    }

    /// Fails if the columns are not the snapshot's. Cells that do not fit are listed instead.
    pub fn prepare(&self, batch: &RecordBatch) -> Result<Prepared> {
        let whole = self.sources(batch)?;
        if let Some(num_ticks) = self.thin_to
            && batch.num_rows() <= u32::MAX as usize
            && whole.surely_fit(&self.schema)
        {
            let thinned = thin(&whole.symbols, batch.num_rows(), num_ticks);
            let kept = take_record_batch(batch, &UInt32Array::from(thinned.rows))?;
            // Every symbol has a row that is kept, so one that is too long shows here.
            let kept = self.encode(self.sources(&kept)?)?;
            if kept.misfits.is_empty() {
                return Ok(Prepared { left_out: Some(thinned.left_out), ..kept });
            }
        }
        self.encode(whole)
    }

    fn sources(&self, batch: &RecordBatch) -> Result<Sources> {
        let names: Vec<&str> =
            batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
        let column =
            |name: &str, option| find_column(&names, name, option).map(|index| batch.column(index));
        let found: Vec<Option<usize>> = self
            .schema
            .fields()
            .iter()
            .map(|field| find_column(&names, &field.name, "column").ok())
            .collect();
        let extra = (0..names.len())
            .find(|&index| self.roles.is_field(names[index]) && !found.contains(&Some(index)));
        let missing = found.iter().position(Option::is_none).filter(|_| !self.merge);
        if extra.is_some() || missing.is_some() {
            let problem = match (extra, missing) {
                (Some(extra), _) => format!(
                    "the snapshot has no field {:?}; leave it out, or add it with alter",
                    names[extra]
                ),
                (_, missing) => format!(
                    "the table has no column {:?}; to keep its values, merge",
                    self.schema.fields()[missing.unwrap_or(0)].name
                ),
            };
            return Err(Error::invalid(
                "column",
                format!("{problem}\n  the snapshot has {}\n  the table has {names:?}", self.schema),
            ));
        }
        Ok(Sources {
            symbols: match &self.roles.symbol {
                SymbolSource::Column(name) => {
                    Symbols::new(name, column(name, "symbol_name_field")?)?
                }
                SymbolSource::Fixed(symbol) => Symbols::repeat(symbol, batch.num_rows()),
            },
            times: self
                .roles
                .time
                .column()
                .map(|name| Values::new(name, column(name, "time_field")?))
                .transpose()?,
            fields: found
                .iter()
                .map(|index| index.map(|index| batch.column(index).clone()))
                .collect(),
            rows: batch.num_rows(),
        })
    }

    fn encode(&self, sources: Sources) -> Result<Prepared> {
        let Sources { symbols, times, fields, rows } = sources;
        let (size, mut misfits) = (self.schema.size(), Vec::new());
        if symbols.has_nulls() || limits::SYMBOL.check(symbols.longest()).is_err() {
            let problem = |row| {
                symbols.get(row).map_or(Some("it has no symbol".into()), |symbol| {
                    limits::SYMBOL.check(symbol.len()).err().map(|error| error.to_string())
                })
            };
            misfits.extend((0..rows).filter_map(|row| {
                Some(Misfit::in_cell(
                    row,
                    self.roles.symbol.column().unwrap_or("symbol"),
                    problem(row)?,
                ))
            }));
        }
        let times = times.map(|times| {
            times.all_times().unwrap_or_else(|| self.convert_times(&times, rows, &mut misfits))
        });
        let mut records = vec![0; rows * size];
        for (field, column) in self.schema.fields().iter().zip(&fields) {
            let Some(column) = column else { continue };
            encode(field, column, &mut records, size, &mut misfits)?;
            if let Some(nulls) = column.logical_nulls().filter(|_| !field.nullable && !self.merge) {
                let reason = format!("it is empty, and {} is not nullable", field.ty);
                misfits.extend(
                    (0..rows)
                        .filter(|&row| nulls.is_null(row))
                        .map(|row| Misfit::of_type(row, &field.name, &reason)),
                );
            }
        }
        misfits.sort_by_key(|misfit| misfit.row);
        misfits.dedup_by_key(|misfit| misfit.row);
        let cells = |column: &Option<ArrayRef>| {
            column
                .as_ref()
                .map_or(Some(NullBuffer::new_null(rows)), |column| column.logical_nulls())
        };
        let present = self.merge.then(|| fields.iter().map(cells).collect());
        Ok(Prepared { symbols, times, records, rows, present, left_out: None, misfits })
    }

    fn convert_times(
        &self,
        times: &Values,
        rows: usize,
        misfits: &mut Vec<Misfit>,
    ) -> ScalarBuffer<i64> {
        let mut refuse = |row| {
            let reason = format!(
                "{} is not a time, or not one whose unit is clear; make the column one of timestamps",
                times.get(row)
            );
            misfits.push(Misfit::in_cell(
                row,
                self.roles.time.column().unwrap_or(TICK_TIME),
                reason,
            ));
            0
        };
        (0..rows).map(|row| times.time(row).unwrap_or_else(|| refuse(row))).collect()
    }
}

/// The columns of a batch, by what they become.
struct Sources {
    symbols: Symbols,
    times: Option<Values>,
    fields: Vec<Option<ArrayRef>>,
    rows: usize,
}

impl Sources {
    /// Whether every row can be stored, if no symbol is too long.
    fn surely_fit(&self, schema: &Schema) -> bool {
        let fits = |(field, column): (&Field, &Option<ArrayRef>)| {
            column.as_ref().is_some_and(|column| surely_fits(field, column))
        };
        !self.symbols.has_nulls()
            && self.times.as_ref().is_none_or(|times| times.all_times().is_some())
            && schema.fields().iter().zip(&self.fields).all(fits)
    }
}
