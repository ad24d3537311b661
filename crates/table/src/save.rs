//! Saving batches into a snapshot, in two steps: preparing, which any thread can do, and storing.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::Schema as ArrowSchema;
use arrow_select::take::take_record_batch;
use ticksnap::{
    Database, Field, Options, Outcome, Place, Reader, Record, Row, Schema, Spec, TICK_TIME, Writer,
    limits,
};

use crate::encode::{encode, surely_fits};
use crate::parallel::{PART, cores, in_parallel};
use crate::thin::thin;
use crate::types::{flatten, infer_field, longest_value};
use crate::{Error, Misfit, Result, Roles, SymbolSource, Symbols, TimeSource, Values, find_column};

/// How a table is saved.
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    /// The options of the snapshot and its writer. Without a schema, one is inferred.
    pub writer: Options,
    /// The column with the bare symbol.
    pub symbol_name_field: Option<String>,
    /// One bare symbol for all rows.
    pub symbol: Option<String>,
    /// The column that becomes `TICK_TIME`, or `now`.
    pub time_field: Option<String>,
    /// Whether a null or missing cell keeps the value of the series' newest tick.
    pub merge: bool,
}

impl SaveOptions {
    /// The roles of a table's columns.
    pub fn roles_in(&self, columns: &ArrowSchema) -> Result<Roles> {
        let names = &columns.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>();
        Ok(Roles {
            symbol: SymbolSource::find(
                names,
                self.symbol_name_field.as_deref(),
                self.symbol.as_deref(),
            )?,
            time: TimeSource::find(names, self.time_field.as_deref())?,
        })
    }

    /// The spec of the snapshot that would be appended to, if there is one.
    pub fn stored_spec(&self, place: &Place) -> Result<Option<Spec>> {
        let reader = if self.writer.starts_empty() { None } else { Reader::<Row>::at(place)? };
        Ok(reader.map(|reader| reader.spec().clone()))
    }

    /// The writer's options for a table of `columns`. A new snapshot gets a field for each that has
    /// no role; `longest` gives the [`longest_value`] of a column, by its place.
    pub fn writer_options(
        &self,
        columns: &ArrowSchema,
        roles: &Roles,
        stored: Option<&Spec>,
        longest: impl Fn(usize) -> usize,
    ) -> Result<Options> {
        let infer = || {
            roles.check(columns)?;
            let fields = columns
                .fields()
                .iter()
                .enumerate()
                .filter(|(_, field)| roles.is_field(field.name()));
            Result::<_>::Ok(Schema::new(
                fields
                    .map(|(index, field)| infer_field(field, longest(index)))
                    .collect::<Result<Vec<_>>>()?,
            )?)
        };
        let schema = self
            .writer
            .schema
            .as_ref()
            .or(stored.map(|spec| &spec.schema))
            .cloned()
            .map_or_else(infer, Ok)?;
        let names: Vec<&str> = schema.fields().iter().map(|field| field.name.as_str()).collect();
        let is_time = |name: &str| {
            [roles.time.column(), Some(TICK_TIME)]
                .into_iter()
                .flatten()
                .any(|time| time.eq_ignore_ascii_case(name))
        };
        let spell = |given: &Option<Vec<String>>, option| {
            let spell = |name: &String| match find_column(&names, name, option) {
                Err(_) if option == "dedup_field" && is_time(name) => Ok(TICK_TIME.into()),
                found => found.map(|index| names[index].to_owned()),
            };
            given.as_ref().map(|given| given.iter().map(spell).collect()).transpose()
        };
        let (group_by, dedup_field) = (
            spell(&self.writer.group_by, "group_by")?,
            spell(&self.writer.dedup_field, "dedup_field")?,
        );
        Ok(Options { schema: Some(schema), group_by, dedup_field, ..self.writer.clone() })
    }
}

/// What a save did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Saved {
    /// Rows that became ticks, although later ones may have pushed them out.
    pub stored: u64,
    /// Rows that dedup dropped.
    pub dropped: u64,
    /// Series in the snapshot.
    pub series: u64,
}

/// Saves a whole table, or else, if a cell does not fit, nothing: `save_snapshot`.
pub fn save(
    database: &Database,
    name: &str,
    batches: &[RecordBatch],
    options: &SaveOptions,
) -> Result<Saved> {
    let batches = batches.iter().map(flatten).collect::<Result<Vec<_>>>()?;
    let columns =
        batches.first().ok_or_else(|| Error::invalid("table", "it has no columns"))?.schema();
    let roles = options.roles_in(&columns)?;
    let stored =
        options.stored_spec(&Place::new(database, name, options.writer.snapshot_storage)?)?;
    let longest =
        |column| batches.iter().map(|batch| longest_value(batch.column(column))).max().unwrap_or(0);
    let writer_options = options.writer_options(&columns, &roles, stored.as_ref(), longest)?;
    let mut writer = Writer::builder(database, name).options(writer_options).stage()?;
    let saved = Saver::new(&mut writer).store_all(&batches, roles, options.merge)?;
    writer.publish()?;
    writer.close()?;
    Ok(saved)
}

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
    symbols: Symbols,
    times: Option<ScalarBuffer<i64>>,
    records: Vec<u8>,
    rows: usize,
    /// For a merge, the cells that each field has. `None` stands for all.
    present: Option<Vec<Option<NullBuffer>>>,
    /// If rows were left out, how many before each.
    left_out: Option<Vec<u32>>,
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
        match self.thin_to {
            Some(num_ticks)
                if batch.num_rows() <= u32::MAX as usize && whole.surely_fit(&self.schema) =>
            {
                let thinned = thin(&whole.symbols, batch.num_rows(), num_ticks);
                let kept = take_record_batch(batch, &UInt32Array::from(thinned.rows))?;
                Ok(Prepared {
                    left_out: Some(thinned.left_out),
                    ..self.encode(self.sources(&kept)?)?
                })
            }
            _ => self.encode(whole),
        }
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
    fn surely_fit(&self, schema: &Schema) -> bool {
        let fits = |(field, column): (&Field, &Option<ArrayRef>)| {
            column.as_ref().is_some_and(|column| surely_fits(field, column))
        };
        !self.symbols.has_nulls()
            && limits::SYMBOL.check(self.symbols.longest()).is_ok()
            && self.times.as_ref().is_none_or(|times| times.all_times().is_some())
            && schema.fields().iter().zip(&self.fields).all(fits)
    }
}

/// Stores prepared batches, and counts.
pub struct Saver<'a> {
    /// The writer.
    pub writer: &'a mut Writer,
    saved: Saved,
    given: Row,
    merged: Row,
}

impl<'a> Saver<'a> {
    /// A saver that has stored nothing yet.
    pub fn new(writer: &'a mut Writer) -> Self {
        let blank = Row::blank(writer.schema());
        Self { writer, saved: Saved::default(), given: blank.clone(), merged: blank }
    }

    /// What it has done so far.
    pub fn saved(&self) -> Saved {
        Saved { series: self.writer.store().series_count().into(), ..self.saved }
    }

    /// Stores every row of `batches`, once all are known to fit.
    pub fn store_all(
        mut self,
        batches: &[RecordBatch],
        roles: Roles,
        merge: bool,
    ) -> Result<Saved> {
        let preparer = Preparer::new(self.writer, roles, merge);
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        // Each part keeps its own last ticks, so thinning does best with as few parts as possible.
        let size = if preparer.thin_to.is_some() && rows > PART {
            rows.div_ceil(cores()).max(PART)
        } else {
            PART
        };
        let parts = in_parallel(batches, size, |start, part| {
            preparer.prepare(part).map(|part| (start, part))
        })?;
        let first_misfit = |(start, part): &(usize, Prepared)| {
            part.misfits.first().map(|misfit| Misfit { row: start + misfit.row, ..misfit.clone() })
        };
        if let Some(misfit) = parts.iter().find_map(first_misfit) {
            return Err(Error::Misfit(misfit));
        }
        parts.iter().try_for_each(|(_, part)| self.store(part, 0..part.rows))?;
        Ok(self.saved())
    }

    /// Stores `rows`, none of which is a misfit.
    pub fn store(&mut self, batch: &Prepared, rows: Range<usize>) -> Result<()> {
        let size = self.writer.schema().size();
        let now = ticksnap::now();
        for row in rows {
            let (symbol, time) =
                (batch.symbols.get(row).unwrap_or_default(), batch.time(row).unwrap_or(now));
            let record = &batch.records[row * size..][..size];
            let outcome = match (&batch.left_out, &batch.present) {
                (Some(left_out), _) => {
                    self.saved.stored += u64::from(left_out[row]);
                    let series = self.writer.skip(symbol, left_out[row].into())?;
                    self.writer.write_bytes_to(series, time, record)?
                }
                (None, None) => self.writer.write_bytes(symbol, time, record)?,
                (None, Some(present)) => self.merge(symbol, time, record, |field| {
                    present[field].as_ref().is_none_or(|cells| cells.is_valid(row))
                })?,
            };
            match outcome {
                Outcome::Stored => self.saved.stored += 1,
                Outcome::Dropped => self.saved.dropped += 1,
            }
        }
        Ok(())
    }

    fn merge(
        &mut self,
        symbol: &str,
        time: i64,
        record: &[u8],
        is_present: impl Fn(usize) -> bool,
    ) -> Result<Outcome> {
        self.given.as_bytes_mut().copy_from_slice(record);
        let series = self.writer.series_for(symbol, &self.given)?;
        let is_first = self.writer.latest_into(series, &mut self.merged)?.is_none();
        let spec = self.writer.spec();
        for (index, field) in spec.schema.fields().iter().enumerate() {
            let bytes = field.offset..field.offset + field.size();
            if is_present(index) {
                self.merged.as_bytes_mut()[bytes.clone()].copy_from_slice(&record[bytes]);
            } else if !field.nullable && (is_first || spec.group_by.contains(&field.name)) {
                return Err(ticksnap::Error::NothingToUpdate { symbol: symbol.into() }.into());
            }
        }
        Ok(self.writer.write_to(series, time, &self.merged)?)
    }
}
