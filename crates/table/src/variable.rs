//! Named tables in this process, which outlive whatever wrote them.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use arrow_row::{RowConverter, SortField};
use arrow_select::concat::concat_batches;
use arrow_select::interleave::interleave_record_batch;
use foldhash::HashMap;

use crate::{Error, Result, select};

/// What a [`Variable`] does with each batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VariableMode {
    /// Adds its rows.
    #[default]
    Append,
    /// Keeps it alone.
    Overwrite,
    /// Replaces the rows that have its keys, and adds the rest. With no key it appends.
    Upsert,
}

impl FromStr for VariableMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "append" => Ok(Self::Append),
            "overwrite" => Ok(Self::Overwrite),
            "upsert" => Ok(Self::Upsert),
            _ => {
                Err(Error::invalid("mode", format!("{text:?} is not append, overwrite or upsert")))
            }
        }
    }
}

/// A handle to a named table.
#[derive(Clone)]
pub struct Variable(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    mode: VariableMode,
    key: Vec<String>,
    batches: Vec<RecordBatch>,
    /// With a key: the batch and row that stand at each place, and the place of each key.
    rows: Vec<(usize, usize)>,
    places: HashMap<Box<[u8]>, usize>,
    replaced: usize,
}

static VARIABLES: Mutex<BTreeMap<String, Variable>> = Mutex::new(BTreeMap::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Variable {
    /// Starts the variable `name` afresh. `key` names the columns of an upsert's key.
    pub fn create(name: &str, mode: VariableMode, key: &[String]) -> Result<Self> {
        if mode != VariableMode::Upsert && !key.is_empty() {
            return Err(Error::invalid("key", "only an upsert has one"));
        }
        let variable =
            Self(Arc::new(Mutex::new(Contents { mode, key: key.into(), ..Contents::default() })));
        lock(&VARIABLES).insert(name.into(), variable.clone());
        Ok(variable)
    }

    /// The variable `name`, if it exists.
    pub fn get(name: &str) -> Option<Self> {
        lock(&VARIABLES).get(name).cloned()
    }

    /// Forgets the name. The table goes with its last handle.
    pub fn remove(name: &str) -> Option<Self> {
        lock(&VARIABLES).remove(name)
    }

    /// Takes in a batch, whose columns must be those of the earlier ones unless it overwrites them.
    pub fn write(&self, batch: &RecordBatch) -> Result<()> {
        let mut contents = lock(&self.0);
        if contents.mode == VariableMode::Overwrite {
            contents.batches.clear();
        }
        let describe = |batch: &RecordBatch| -> Vec<_> {
            batch
                .schema_ref()
                .fields()
                .iter()
                .map(|field| format!("{}: {}", field.name(), field.data_type()))
                .collect()
        };
        if let Some(first) =
            contents.batches.first().filter(|first| describe(first) != describe(batch))
        {
            return Err(Error::invalid(
                "column",
                format!(
                    "the variable has {:?}, but the batch has {:?}",
                    describe(first),
                    describe(batch)
                ),
            ));
        }
        // One batch may have nulls where another's schema ruled them out.
        let nullable = crate::types::columns_of(batch)
            .map(|(field, column)| (field.with_nullable(true), column));
        let batch = crate::types::batch_of(nullable, batch.num_rows())?;
        if contents.key.is_empty() {
            contents.batches.push(batch);
            return Ok(());
        }
        contents.upsert(batch)
    }

    /// As [`Self::write`], for one table in several batches.
    pub fn write_all(&self, batches: &[RecordBatch]) -> Result<()> {
        batches
            .first()
            .map_or(Ok(()), |first| self.write(&concat_batches(first.schema_ref(), batches)?))
    }

    /// The table, unless nothing has been written.
    pub fn table(&self) -> Result<Option<RecordBatch>> {
        let mut contents = lock(&self.0);
        contents.compact()?;
        Ok(contents.batches.first().cloned())
    }
}

impl Contents {
    fn upsert(&mut self, batch: RecordBatch) -> Result<()> {
        let keys = select(&batch, &self.key, "key")?;
        let converter = RowConverter::new(
            keys.columns()
                .iter()
                .map(|column| SortField::new(column.data_type().clone()))
                .collect(),
        )?;
        for (row, key) in converter.convert_columns(keys.columns())?.iter().enumerate() {
            let latest = (self.batches.len(), row);
            if let Some(&place) = self.places.get(key.data()) {
                self.rows[place] = latest;
                self.replaced += 1;
            } else {
                self.places.insert(key.data().into(), self.rows.len());
                self.rows.push(latest);
            }
        }
        self.batches.push(batch);
        // Memory stays within a small multiple of the rows that count.
        if self.replaced > self.rows.len() { self.compact() } else { Ok(()) }
    }

    fn compact(&mut self) -> Result<()> {
        let Some(first) = self.batches.first() else { return Ok(()) };
        let table = match self.key.is_empty() {
            true => concat_batches(first.schema_ref(), &self.batches)?,
            false => interleave_record_batch(&self.batches.iter().collect::<Vec<_>>(), &self.rows)?,
        };
        self.rows.iter_mut().enumerate().for_each(|(place, row)| *row = (0, place));
        (self.batches, self.replaced) = (vec![table], 0);
        Ok(())
    }
}
