//! Copies of a snapshot, taken when something happens.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::{RecordBatch, TimestampNanosecondArray, UInt64Array, new_null_array};
use arrow_schema::Field as ArrowField;
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use foldhash::HashMap;
use ticksnap::{Cut, Reader, Selection};

use crate::ring::in_time_order;
use crate::types::{batch_of, columns_of, timestamp_type};
use crate::{Decoder, Error, Result, Update, Updates, select};

/// What makes a [`TriggeredSnapshot`] take a copy, and gives it its stamp.
#[derive(Debug)]
pub enum Trigger {
    /// A timer. Its stamp is `Timestamp`.
    Every(Duration),
    /// Only [`TriggeredSnapshot::fire`]. Its stamp is `Timestamp`.
    Manual,
    /// A tick in another snapshot. Its stamp is that tick's fields.
    Snapshot(Reader),
}

/// What a [`TriggeredSnapshot`] keeps.
#[derive(Clone, Debug, Default)]
pub struct TriggerOptions {
    /// The symbols of the source to copy.
    pub selection: Selection,
    /// The trigger's columns to stamp with, each `NAME` or `NEW=NAME`. The default is all its
    /// fields; a snapshot's `SYMBOL_NAME` and `TICK_TIME` can be had under new names.
    pub stamp_cols: Option<Vec<String>>,
    /// Takes the first copy at once.
    pub initial: bool,
    /// Gives the new stamp only to rows written since the last copy.
    pub incremental: bool,
    /// Keeps every copy, with the stamp columns first.
    pub history: bool,
}

enum Clock {
    Timer { interval: Duration, last: Instant },
    Manual,
    Ticks(Box<Updates>),
}

/// A table that changes only when its trigger fires, and then to one cut of its source.
pub struct TriggeredSnapshot {
    source: Reader,
    options: TriggerOptions,
    clock: Clock,
    /// The trigger's last row, or one of nulls.
    last_trigger: RecordBatch,
    /// One copy, or with `history` all of them. The first may be empty.
    copies: Vec<RecordBatch>,
    stamped: Option<Stamped>,
}

/// The stamps of the last incremental copy, and the row of each tick by series and number.
struct Stamped {
    incarnation: u64,
    rows: HashMap<(u32, u64), u64>,
    stamps: RecordBatch,
}

impl TriggeredSnapshot {
    /// Fails if options contradict each other, or if two columns would have one name.
    pub fn new(source: &Reader, trigger: Trigger, options: TriggerOptions) -> Result<Self> {
        if options.history && (options.initial || options.incremental) {
            return Err(Error::invalid("history", "it cannot go with initial or incremental"));
        }
        let (clock, last_trigger) = match trigger {
            Trigger::Every(Duration::ZERO) => {
                return Err(Error::invalid("interval", "it must be more than zero"));
            }
            Trigger::Every(interval) => {
                (Clock::Timer { interval, last: Instant::now() }, timestamp_row(None)?)
            }
            Trigger::Manual => (Clock::Manual, timestamp_row(None)?),
            Trigger::Snapshot(reader) => {
                let mut updates = Updates::new(reader.follower().last(1).start()?);
                let Some(Update::Cut(cut)) = updates.wait(Duration::ZERO)? else {
                    unreachable!("a follower begins with its cut")
                };
                (Clock::Ticks(Box::new(updates)), last_row(&in_time_order(&cut)?)?)
            }
        };
        let mut view = Self {
            source: source.clone(),
            options,
            clock,
            last_trigger,
            copies: Vec::new(),
            stamped: None,
        };
        let nothing = Decoder::new(source.schema()).batch([])?;
        view.copies.push(view.combine(&nothing, &view.stamp(&view.last_trigger)?.slice(0, 0))?);
        if view.options.initial {
            view.copy(&view.last_trigger.clone())?;
        }
        Ok(view)
    }

    /// Fires now, whatever the trigger is.
    pub fn fire(&mut self) -> Result<()> {
        if !matches!(self.clock, Clock::Ticks(_)) {
            self.last_trigger = timestamp_row(Some(ticksnap::now()))?;
        }
        self.copy(&self.last_trigger.clone())
    }

    /// Waits up to `timeout` for the trigger, and says whether it fired. A view does its work here,
    /// not in a thread of its own: a timer that came due several times meanwhile fires once.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        let mut rows = Vec::new();
        match &mut self.clock {
            Clock::Manual => std::thread::sleep(timeout),
            Clock::Timer { interval, last } => {
                std::thread::sleep(interval.saturating_sub(last.elapsed()).min(timeout));
                let Some(late) = last.elapsed().checked_sub(*interval) else { return Ok(false) };
                *last = if late < *interval { *last + *interval } else { Instant::now() };
                return self.fire().map(|()| true);
            }
            Clock::Ticks(updates) => updates.drain(timeout, |update| {
                match update {
                    Update::Ticks(ticks) => rows.push(ticks),
                    Update::Cut(cut) if cut.num_rows() > 0 => {
                        rows.push(last_row(&in_time_order(&cut)?)?)
                    }
                    Update::Lapped(missed) if self.options.history => {
                        return Err(Error::Lapped(missed));
                    }
                    _ => {}
                }
                Ok(())
            })?,
        }
        let Some(last) = rows.last() else { return Ok(false) };
        self.last_trigger = last_row(last)?;
        if self.options.history {
            rows.iter().try_for_each(|rows| self.copy(rows))
        } else {
            self.fire()
        }
        .map(|()| true)
    }

    /// The table as of the last firing.
    pub fn table(&self) -> Result<RecordBatch> {
        Ok(concat_batches(self.copies[0].schema_ref(), &self.copies)?)
    }

    /// As [`Self::table`], but a history forgets what it has handed over.
    pub fn take(&mut self) -> Result<RecordBatch> {
        let table = self.table()?;
        if self.options.history {
            self.copies = vec![RecordBatch::new_empty(table.schema())];
        }
        Ok(table)
    }

    /// Takes one cut, and stamps it with each of the trigger's `rows`.
    fn copy(&mut self, rows: &RecordBatch) -> Result<()> {
        if self.source.status().superseded {
            self.source.reopen()?;
        }
        let cut = self.source.cut_of(&self.options.selection, usize::MAX)?;
        let (table, stamps) = (Decoder::cut(&cut)?, self.stamp(rows)?);
        for row in 0..stamps.num_rows() {
            let stamps = match self.options.incremental {
                true => self.restamp(&cut, &stamps)?,
                false => take_record_batch(
                    &stamps,
                    &UInt64Array::from_value(row as u64, table.num_rows()),
                )?,
            };
            let copy = self.combine(&table, &stamps)?;
            if !self.options.history {
                self.copies.clear();
            } else if copy.schema_ref() != self.copies[0].schema_ref() {
                return Err(Error::invalid(
                    "history",
                    "the columns have changed, so later copies cannot be added to it",
                ));
            }
            self.copies.push(copy);
        }
        Ok(())
    }

    /// For each tick of `cut`, the stamp that it had, or `stamp` if it is new.
    fn restamp(&mut self, cut: &Cut, stamp: &RecordBatch) -> Result<RecordBatch> {
        let incarnation = self.source.incarnation();
        let old = self
            .stamped
            .take()
            .filter(|old| old.incarnation == incarnation && old.stamps.schema() == stamp.schema());
        let ticks = || {
            cut.series().flat_map(|series| series.raw().map(move |tick| (series.id(), tick.number)))
        };
        let picks = ticks()
            .map(|tick| old.as_ref().and_then(|old| old.rows.get(&tick)).map_or(0, |row| row + 1));
        let choices = concat_batches(
            stamp.schema_ref(),
            [stamp].into_iter().chain(old.as_ref().map(|old| &old.stamps)),
        )?;
        let stamps = take_record_batch(&choices, &UInt64Array::from_iter_values(picks))?;
        self.stamped =
            Some(Stamped { incarnation, rows: ticks().zip(0..).collect(), stamps: stamps.clone() });
        Ok(stamps)
    }

    /// The stamp columns of the trigger's rows, after one that only keeps the count of rows.
    fn stamp(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = vec![(
            ArrowField::new("", arrow_schema::DataType::Null, true),
            new_null_array(&arrow_schema::DataType::Null, rows.num_rows()),
        )];
        match (&self.options.stamp_cols, &self.clock) {
            (None, Clock::Ticks(_)) => {
                columns.extend(columns_of(rows).take(rows.num_columns() - 1).skip(1))
            }
            (None, _) => columns.extend(columns_of(rows)),
            (Some(picks), _) => {
                for pick in picks {
                    let (name, from) = pick.split_once('=').unwrap_or((pick, pick));
                    let picked = select(rows, &[from.trim().into()], "stamp_cols")?;
                    columns.extend(
                        columns_of(&picked)
                            .map(|(field, column)| (field.with_name(name.trim()), column)),
                    );
                }
            }
        }
        batch_of(columns, rows.num_rows())
    }

    fn combine(&self, table: &RecordBatch, stamps: &RecordBatch) -> Result<RecordBatch> {
        let (source, stamps): (Vec<_>, Vec<_>) =
            (columns_of(table).collect(), columns_of(stamps).skip(1).collect());
        let columns =
            if self.options.history { [stamps, source] } else { [source, stamps] }.concat();
        match crate::types::repeated_name(columns.iter().map(|(field, _)| field.name())) {
            Some(name) => Err(Error::invalid(
                "stamp_cols",
                format!("two columns would be named {name:?}; rename the stamp, as in NEW={name}"),
            )),
            None => batch_of(columns, table.num_rows()),
        }
    }
}

fn timestamp_row(time: Option<i64>) -> Result<RecordBatch> {
    let column = TimestampNanosecondArray::from(vec![time]).with_data_type(timestamp_type());
    batch_of([(ArrowField::new("Timestamp", timestamp_type(), true), Arc::new(column) as _)], 1)
}

/// The last row, or one of nulls.
fn last_row(batch: &RecordBatch) -> Result<RecordBatch> {
    match batch.num_rows() {
        0 => batch_of(
            columns_of(batch).map(|(field, column)| (field, new_null_array(column.data_type(), 1))),
            1,
        ),
        rows => Ok(batch.slice(rows - 1, 1)),
    }
}
