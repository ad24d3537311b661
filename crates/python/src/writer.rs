//! `Writer`.

use std::sync::Mutex;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use ticksnap::{Feed, FieldType, Outcome, Record, Row, TICK_TIME, Value};

use crate::error::{Error, Result};
use crate::lock;
use crate::reader::{group_values, schema_dict};
use crate::table::Batches;
use crate::target::{Options, Reading, Target, in_stored_order};
use crate::values::{as_nanoseconds, set, to_value_of};
use crate::waiting::wait;

/// A `Writer`'s handle to one series.
#[pyclass(frozen, module = "ticksnap")]
pub struct SeriesId(ticksnap::SeriesId);

#[pyclass(frozen, subclass, weakref, module = "ticksnap._native")]
pub struct Writer(Mutex<Option<State>>);

struct State {
    writer: ticksnap::Writer,
    row: Row,
    /// The last tuple of keywords, and the field of each; `None` is the time. A call in a loop passes
    /// the very same tuple each time.
    keywords: Option<Py<PyTuple>>,
    fields: Vec<Option<usize>>,
}

/// The arguments of `write` or `update`.
pub struct Call<'a, 'py> {
    pub positional: &'a [Borrowed<'a, 'py, PyAny>],
    pub keywords: Option<Borrowed<'a, 'py, PyTuple>>,
    pub values: &'a [Borrowed<'a, 'py, PyAny>],
    pub is_update: bool,
}

impl State {
    fn learn_keywords(&mut self, keywords: Option<&Bound<'_, PyTuple>>) -> Result<()> {
        if keywords.map(Bound::as_ptr) != self.keywords.as_ref().map(Py::as_ptr) {
            let field = |name: Bound<PyAny>| match self.writer.schema().index_of(name.extract()?) {
                Err(_) if matches!(name.extract()?, "time" | TICK_TIME) => Ok(None),
                index => Result::<_>::Ok(Some(index?)),
            };
            self.fields = keywords.into_iter().flatten().map(field).collect::<Result<_>>()?;
            self.keywords = keywords.map(|keywords| keywords.clone().unbind());
        }
        Ok(())
    }

    fn write(&mut self, call: &Call) -> Result<Outcome> {
        let (target, time) = match call.positional {
            [target] => (target, None),
            [target, time] => (target, Some(time)),
            _ => {
                return Err(PyTypeError::new_err(
                    "give a symbol or a handle, perhaps a time, and then the fields by name",
                )
                .into());
            }
        };
        self.learn_keywords(call.keywords.as_deref())?;
        let time = self
            .fields
            .iter()
            .position(Option::is_none)
            .map(|keyword| &call.values[keyword])
            .or(time);
        let time = time
            .filter(|time| !time.is_none())
            .map_or_else(|| Ok(ticksnap::now()), |time| nanoseconds(time))?;
        let given = || {
            self.fields
                .iter()
                .zip(call.values)
                .filter_map(|(field, value)| Some(((*field)?, value)))
        };
        let fill = |schema: &ticksnap::Schema, row: &mut Row| {
            given().try_for_each(|(field, value)| {
                set(&schema.fields()[field], row.as_bytes_mut(), value)
            })
        };
        let lacks = |index: &usize| !self.fields.contains(&Some(*index));
        let is_whole = given().count() == self.writer.schema().fields().len();

        fill(self.writer.schema(), &mut self.row)?;
        let handle = || {
            target
                .cast::<SeriesId>()
                .map(|handle| handle.get().0)
                .map_err(|_| PyTypeError::new_err("a symbol is a str, or a handle from series()"))
        };
        let symbol = target.cast::<PyString>().ok();
        if is_whole {
            return Ok(match symbol {
                Some(symbol) => self.writer.write(symbol.to_str()?, time, &self.row)?,
                None => self.writer.write_to(handle()?, time, &self.row)?,
            });
        }
        let (schema, group_by) = (self.writer.schema().clone(), &self.writer.spec().group_by);
        let is_needed =
            |name: &String| !call.is_update || (symbol.is_some() && group_by.contains(name));
        let missing: Vec<_> = (0..schema.fields().len())
            .filter(lacks)
            .map(|index| &schema.fields()[index].name)
            .filter(|name| is_needed(name))
            .collect();
        if !missing.is_empty() {
            let remedy = match call.is_update {
                true => "give them, or a handle, to say which group is meant",
                false => "give None for a null, or use update() to keep the other fields",
            };
            return Err(Error::invalid("tick", format!("it lacks {missing:?}; {remedy}")));
        }
        let series = match symbol {
            Some(symbol) => self.writer.series_for(symbol.to_str()?, &self.row)?,
            None => handle()?,
        };
        let fields: Vec<usize> = given().map(|(field, _)| field).collect();
        self.writer.update_fields(series, time, &fields, |row| fill(&schema, row))
    }
}

#[inline]
fn nanoseconds(time: &Bound<'_, PyAny>) -> Result<i64> {
    let count = time.is_exact_instance_of::<pyo3::types::PyInt>().then(|| time.extract().ok());
    if let Some(time) = count.flatten().and_then(as_nanoseconds) {
        return Ok(time);
    }
    match to_value_of(time, FieldType::Timestamp)? {
        Value::Timestamp(time) => Ok(time),
        _ => Err(Error::invalid("time", "it is missing; give None for the time of writing")),
    }
}

impl Writer {
    #[inline]
    fn with<T>(&self, py: Python, act: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        act(lock(py, &self.0).as_mut().ok_or(Error::Closed)?)
    }

    /// As [`Self::with`], for what may take long.
    fn detached<T: Send>(
        &self,
        py: Python,
        act: impl FnOnce(&mut ticksnap::Writer) -> Result<T, ticksnap_table::Error> + Send,
    ) -> Result<T> {
        self.with(py, |State { writer, .. }| Ok(py.detach(|| act(writer))?))
    }

    #[inline]
    pub fn write(&self, py: Python, call: &Call) -> Result<bool> {
        self.with(py, |state| Ok(state.write(call)? == Outcome::Stored))
    }
}

#[pymethods]
impl Writer {
    #[new]
    fn new(py: Python, target: &Target, options: Options, timeout: Option<f64>) -> Result<Self> {
        let mut options = options.at(target)?;
        in_stored_order(&mut options, &target.place)?;
        let builder = ticksnap::Writer::builder(target.place.database(), target.place.name())
            .options(options);
        let is_final =
            |outcome: &Result<_, _>| !matches!(outcome, Err(ticksnap::Error::WriterExists { .. }));
        let writer: ticksnap::Writer =
            wait(py, timeout, |slice| builder.open_wait(slice), is_final)??;
        Ok(Self(Mutex::new(Some(State {
            row: Row::blank(writer.schema()),
            writer,
            keywords: None,
            fields: Vec::new(),
        }))))
    }

    /// A handle to a symbol, or to one of its groups, which write() and update() take in its place.
    #[pyo3(signature = (symbol, /, *group))]
    fn series(&self, py: Python, symbol: &str, group: Vec<Bound<'_, PyAny>>) -> Result<SeriesId> {
        self.with(py, |State { writer, .. }| {
            Ok(SeriesId(writer.series_in(symbol, &group_values(writer.spec(), &group)?)?))
        })
    }

    /// Empties every series of a symbol, and returns how many had ticks.
    fn clear(&self, py: Python, symbol: &str) -> Result<usize> {
        self.with(py, |state| Ok(state.writer.clear(symbol)?))
    }

    /// Empties the whole snapshot, durably. Handles must be made again.
    fn reset(&self, py: Python) -> Result<()> {
        self.detached(py, |writer| Ok(writer.reset()?))
    }

    /// Lets the next tick of every series through dedup, for a feed whose numbers have restarted.
    fn reset_dedup(&self, py: Python) -> Result<()> {
        self.with(py, |state| Ok(state.writer.reset_dedup()?))
    }

    /// Tells readers that the feed is alive. Having done so, it raises if the last checkpoint failed.
    fn heartbeat(&self, py: Python) -> Result<()> {
        self.with(py, |state| Ok(state.writer.heartbeat()?))
    }

    /// Tells readers whether prices are current: "live" or "gap".
    fn set_status(&self, py: Python, feed: &str) -> Result<()> {
        let feed = match &*feed.to_lowercase() {
            "live" => Feed::Live,
            "gap" => Feed::Gap,
            _ => return Err(Error::invalid("status", format!("{feed:?} is neither live nor gap"))),
        };
        self.with(py, |state| Ok(state.writer.set_status(feed)?))
    }

    /// Returns once everything written so far would survive a power cut.
    fn sync(&self, py: Python) -> Result<()> {
        self.detached(py, |writer| Ok(writer.sync()?))
    }

    /// Makes a last checkpoint and gives the snapshot up. Closing twice does nothing.
    fn close(&self, py: Python) -> Result<()> {
        let writer = lock(py, &self.0).take().map(|state| state.writer);
        Ok(py.detach(|| writer.map_or(Ok(()), ticksnap::Writer::close))?)
    }

    /// How many ticks dedup has dropped.
    #[getter]
    fn dropped(&self, py: Python) -> Result<u64> {
        self.with(py, |state| Ok(state.writer.dropped()))
    }

    /// The type of each field, by name.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        self.with(py, |state| Ok(schema_dict(py, state.writer.schema())?))
    }

    fn _write_table(
        &self,
        py: Python,
        table: &Batches,
        reading: Reading,
    ) -> Result<(u64, u64, u64)> {
        let options = reading.options(ticksnap::Options::default())?;
        let saved =
            self.detached(py, |writer| ticksnap_table::append(writer, &table.0, &options))?;
        Ok((saved.stored, saved.dropped, saved.series))
    }
}
