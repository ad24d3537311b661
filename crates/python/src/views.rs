//! Followers, triggered snapshots, ring and blink tables, and variables.

use std::sync::Mutex;

use pyo3::prelude::*;
use ticksnap_table::{Trigger, TriggerOptions, Update, Updates};

use crate::error::{Error, Result};
use crate::lock;
use crate::reader::Reader;
use crate::table::Batches;
use crate::target::Selected;
use crate::waiting::{duration, wait};

/// The kind of an update, its rows, how many ticks it missed, and the series that it cleared.
type Delivery = (&'static str, Batches, u64, Option<Batches>);

/// Waits until `attempt` has something, or fails.
fn wait_for<V: Send, T: Send>(
    py: Python,
    view: &Mutex<V>,
    timeout: Option<f64>,
    attempt: impl Fn(&mut V, std::time::Duration) -> ticksnap_table::Result<T> + Sync,
    is_something: impl Fn(&T) -> bool,
) -> Result<T> {
    let view = &mut *lock(py, view);
    Ok(wait(
        py,
        timeout,
        |slice| attempt(view, slice),
        |outcome| outcome.as_ref().map_or(true, &is_something),
    )??)
}

#[pyclass(frozen, module = "ticksnap._native")]
pub struct Follower(Mutex<Updates>);

#[pymethods]
impl Follower {
    #[new]
    fn new(
        py: Python,
        reader: &Reader,
        selected: Selected,
        new_only: bool,
        conflate: bool,
        cursor: Option<&str>,
        max_sleep: Option<f64>,
    ) -> Result<Self> {
        let mut builder =
            reader.current(py)?.follower().selection(selected.into()).conflate(conflate);
        builder = match (new_only, cursor) {
            (true, Some(_)) => return Err(Error::invalid("cursor", "it cannot go with new_only")),
            (true, None) => builder.new_only(),
            (false, Some(cursor)) => builder.after(cursor.parse()?),
            (false, None) => builder,
        };
        if max_sleep.is_some() {
            builder = builder.max_sleep(duration("max_sleep", max_sleep)?);
        }
        Ok(Self(Mutex::new(Updates::new(py.detach(|| builder.start())?))))
    }

    fn wait(&self, py: Python, timeout: Option<f64>) -> Result<Option<Delivery>> {
        let nothing = || Result::<Batches>::Ok(lock(py, &self.0).decoder().batch([])?.into());
        Ok(Some(match wait_for(py, &self.0, timeout, Updates::wait, Option::is_some)? {
            None => return Ok(None),
            Some(Update::Cut(rows)) => ("cut", rows.into(), 0, None),
            Some(Update::Ticks(rows)) => ("ticks", rows.into(), 0, None),
            Some(Update::Cleared(series)) => ("cleared", nothing()?, 0, Some(series.into())),
            Some(Update::DedupReset) => ("dedup_reset", nothing()?, 0, None),
            Some(Update::Lapped(missed)) => ("lapped", nothing()?, missed, None),
            Some(Update::Reset) => ("reset", nothing()?, 0, None),
        }))
    }

    fn cursor(&self, py: Python) -> String {
        lock(py, &self.0).cursor().to_string()
    }

    fn group_by(&self, py: Python) -> Vec<String> {
        lock(py, &self.0).follower().reader().spec().group_by.clone()
    }
}

#[pyclass(frozen, module = "ticksnap._native")]
pub struct TriggeredSnapshot(Mutex<ticksnap_table::TriggeredSnapshot>);

#[pymethods]
impl TriggeredSnapshot {
    #[new]
    fn new(
        py: Python,
        source: &Reader,
        selected: Selected,
        trigger: (Option<f64>, Option<Bound<'_, Reader>>),
        stamp_cols: Option<Vec<String>>,
        modes: (bool, bool, bool),
    ) -> Result<Self> {
        let trigger = match trigger {
            (Some(_), Some(_)) => return Err(Error::invalid("trigger", "it cannot go with every")),
            (Some(seconds), None) => Trigger::Every(duration("every", Some(seconds))?),
            (None, Some(reader)) => Trigger::Snapshot(reader.get().current(py)?),
            (None, None) => Trigger::Manual,
        };
        let (source, (initial, incremental, history)) = (source.current(py)?, modes);
        let options = TriggerOptions {
            selection: selected.into(),
            stamp_cols,
            initial,
            incremental,
            history,
        };
        Ok(Self(
            py.detach(|| ticksnap_table::TriggeredSnapshot::new(&source, trigger, options))?.into(),
        ))
    }

    fn fire(&self, py: Python) -> Result<()> {
        wait_for(py, &self.0, None, |view, _| view.fire(), |()| true)
    }

    fn wait(&self, py: Python, timeout: Option<f64>) -> Result<bool> {
        wait_for(py, &self.0, timeout, ticksnap_table::TriggeredSnapshot::wait, |&fired| fired)
    }

    fn table(&self, py: Python) -> Result<Batches> {
        Ok(wait_for(py, &self.0, None, |view, _| view.table(), |_| true)?.into())
    }
}

#[pyclass(frozen, module = "ticksnap._native")]
pub struct RingTable(Mutex<ticksnap_table::RingTable>);

#[pymethods]
impl RingTable {
    #[new]
    fn new(
        py: Python,
        source: &Reader,
        selected: Selected,
        capacity: usize,
        initialize: bool,
    ) -> Result<Self> {
        let source = source.current(py)?;
        Ok(Self(
            py.detach(|| {
                ticksnap_table::RingTable::new(&source, selected.into(), capacity, initialize)
            })?
            .into(),
        ))
    }

    fn wait(&self, py: Python, timeout: Option<f64>) -> Result<bool> {
        wait_for(py, &self.0, timeout, ticksnap_table::RingTable::wait, |&changed| changed)
    }

    fn table(&self, py: Python) -> Result<Batches> {
        Ok(wait_for(py, &self.0, None, |ring, _| ring.table(), |_| true)?.into())
    }

    fn missed(&self, py: Python) -> u64 {
        lock(py, &self.0).missed()
    }
}

#[pyclass(frozen, module = "ticksnap._native")]
pub struct Blink(Mutex<ticksnap_table::Blink>);

#[pymethods]
impl Blink {
    #[new]
    fn new(py: Python, source: &Reader, selected: Selected) -> Result<Self> {
        Ok(Self(ticksnap_table::Blink::new(&source.current(py)?, selected.into())?.into()))
    }

    fn wait(&self, py: Python, timeout: Option<f64>) -> Result<Batches> {
        Ok(wait_for(py, &self.0, timeout, ticksnap_table::Blink::wait, |rows| rows.num_rows() > 0)?
            .into())
    }
}

#[pyclass(frozen, module = "ticksnap._native")]
pub struct Variable(ticksnap_table::Variable);

#[pymethods]
impl Variable {
    #[new]
    fn new(name: &str, mode: &str, key: Vec<String>) -> Result<Self> {
        Ok(Self(ticksnap_table::Variable::create(name, mode.parse()?, &key)?))
    }

    #[staticmethod]
    fn get(name: &str) -> Option<Self> {
        ticksnap_table::Variable::get(name).map(Self)
    }

    fn write(&self, py: Python, table: &Batches) -> Result<()> {
        Ok(py.detach(|| self.0.write_all(&table.0))?)
    }

    fn table(&self, py: Python) -> Result<Option<Batches>> {
        Ok(py.detach(|| self.0.table())?.map(Into::into))
    }
}
