//! `Reader` and its handles, which reopen by themselves.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use ticksnap::{Feed, Place, Schema, Status, Ticks, Value};
use ticksnap_table::Decoder;

use crate::error::{Error, Result};
use crate::lock;
use crate::table::Batches;
use crate::target::{Selected, Target};
use crate::values::{TickType, to_python, to_value_of};
use crate::waiting::wait;

struct State {
    reader: ticksnap::Reader,
    tick_type: TickType,
    record: Vec<u8>,
}

#[pyclass(frozen, subclass, module = "ticksnap._native")]
pub struct Reader(Mutex<State>);

impl State {
    fn new(py: Python, reader: ticksnap::Reader) -> PyResult<Self> {
        Ok(Self {
            tick_type: TickType::new(py, reader.schema())?,
            record: vec![0; reader.schema().size()],
            reader,
        })
    }

    #[cold]
    fn refresh(&mut self, py: Python) -> Result<()> {
        if self.reader.status().superseded {
            self.reader.reopen()?;
        }
        if *self.reader.schema() != self.tick_type.schema {
            *self = Self::new(py, self.reader.clone())?;
        }
        Ok(())
    }

    /// Calls `read`, again after reopening if the snapshot has been replaced.
    #[inline]
    fn reopening<T>(
        &mut self,
        py: Python,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            match read(self) {
                Err(Error::Table(error))
                    if matches!(
                        *error,
                        ticksnap_table::Error::Store(ticksnap::Error::Superseded)
                    ) =>
                {
                    self.refresh(py)?
                }
                result => return result,
            }
        }
    }
}

impl Reader {
    /// A reader of the snapshot as it is now, for work that does not hold this one's lock.
    pub fn current(&self, py: Python) -> Result<ticksnap::Reader> {
        let mut state = lock(py, &self.0);
        state.refresh(py)?;
        Ok(state.reader.clone())
    }
}

pub fn open(py: Python, place: &Place, timeout: Option<f64>) -> Result<ticksnap::Reader> {
    let builder =
        ticksnap::Reader::builder(place.database(), place.name()).snapshot_storage(place.storage());
    Ok(wait(
        py,
        timeout,
        |slice| builder.open_wait(slice),
        |outcome| !matches!(outcome, Err(ticksnap::Error::NotFound { .. })),
    )??)
}

pub fn schema_dict<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyDict>> {
    pyo3::types::IntoPyDict::into_py_dict(
        schema.fields().iter().map(|field| (&field.name, field.type_name())),
        py,
    )
}

pub fn group_values(
    spec: &ticksnap::Spec,
    group: &[Bound<'_, PyAny>],
) -> Result<Vec<Value<'static>>> {
    let types = spec.group_by.iter().flat_map(|name| spec.schema.field(name)).map(|field| field.ty);
    group
        .iter()
        .zip(types.chain(std::iter::repeat(ticksnap::FieldType::Bool)))
        .map(|(object, ty)| to_value_of(object, ty))
        .collect()
}

#[pymethods]
impl Reader {
    #[new]
    fn new(py: Python, target: &Target, timeout: Option<f64>) -> Result<Self> {
        Ok(Self(Mutex::new(State::new(py, open(py, &target.place, timeout)?)?)))
    }

    /// The newest tick of a symbol, or None. On a grouped snapshot, use `series(symbol, *group)`.
    #[pyo3(signature = (symbol, /))]
    fn latest<'py>(&self, py: Python<'py>, symbol: &str) -> Result<Option<Bound<'py, PyAny>>> {
        lock(py, &self.0).reopening(py, |State { reader, tick_type, record }| {
            reader
                .latest_bytes(symbol.as_bytes(), record)?
                .map(|tick| tick_type.tick(py, tick))
                .transpose()
        })
    }

    /// A handle to a symbol, or to one of its groups. It is empty until its first tick.
    #[pyo3(signature = (symbol, /, *group))]
    fn series(
        this: &Bound<'_, Self>,
        symbol: String,
        group: Vec<Bound<'_, PyAny>>,
    ) -> Result<Series> {
        let reader = this.get().current(this.py())?;
        let group = group_values(reader.spec(), &group)?;
        let handle = Mutex::new((reader.incarnation(), reader.series_in(&symbol, &group)?));
        Ok(Series { reader: this.clone().unbind(), symbol, group, handle })
    }

    /// The groups of a symbol, each a tuple, in order of first appearance.
    fn groups<'py>(&self, py: Python<'py>, symbol: &str) -> Result<Vec<Bound<'py, PyTuple>>> {
        let tuple = |group: &Vec<Value>| {
            PyTuple::new(
                py,
                group.iter().map(|value| to_python(py, value)).collect::<PyResult<Vec<_>>>()?,
            )
        };
        Ok(self
            .current(py)?
            .reopening(|reader| reader.groups(symbol))?
            .iter()
            .map(tuple)
            .collect::<PyResult<_>>()?)
    }

    /// Whether a writer has the snapshot open. This asks the kernel.
    fn writer_alive(&self, py: Python) -> Result<bool> {
        Ok(lock(py, &self.0).reader.writer_alive()?)
    }

    /// The type of each field, by name.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        Ok(schema_dict(py, self.current(py)?.schema())?)
    }

    fn _symbols(&self, py: Python, selected: Selected) -> Result<Vec<String>> {
        let (mut reader, selection) = (self.current(py)?, selected.into());
        Ok(py.detach(|| reader.reopening(|reader| reader.symbols(&selection)))?)
    }

    fn _read(
        &self,
        py: Python,
        selected: Selected,
        last: Option<usize>,
        scan: bool,
    ) -> Result<Batches> {
        let (selection, last) = (selected.into(), last.unwrap_or(usize::MAX));
        // The reader's own copy of the keys is what makes a second cut quick, so it is not cloned.
        lock(py, &self.0).reopening(py, |State { reader, .. }| {
            py.detach(|| {
                Ok(Decoder::cut(&if scan {
                    reader.scan_of(&selection, last)
                } else {
                    reader.cut_of(&selection, last)
                }?)?
                .into())
            })
        })
    }

    fn _status<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        let mut state = lock(py, &self.0);
        // A snapshot that is gone for good still has a status: superseded.
        let _ = state.refresh(py);
        let status = state.reader.status();
        let age = |time: Option<i64>| time.map(|time| Status::since(time).as_secs_f64());
        let feed = if status.feed == Feed::Gap { "gap" } else { "live" };
        let ages = (
            status.age().map(|age| age.as_secs_f64()),
            age(status.heartbeat),
            age(status.last_write),
            age(status.checkpoint),
        );
        let error = status.checkpoint_error().map(|error| error.to_string());
        Ok((
            feed,
            ages.0,
            ages.1,
            ages.2,
            ages.3,
            status.rate,
            status.closed,
            status.restored,
            status.superseded,
            status.frozen,
            error,
        )
            .into_pyobject(py)?)
    }
}

/// One series of a `Reader`, looked up once.
#[pyclass(frozen, module = "ticksnap")]
pub struct Series {
    reader: Py<Reader>,
    symbol: String,
    group: Vec<Value<'static>>,
    /// With the incarnation that it belongs to.
    handle: Mutex<(u64, ticksnap::Series)>,
}

impl Series {
    #[inline]
    fn read<T>(
        &self,
        py: Python,
        mut read: impl FnMut(&ticksnap::Series, &mut State) -> Result<T>,
    ) -> Result<T> {
        lock(py, &self.reader.get().0).reopening(py, |state| {
            let (mut handle, incarnation) = (lock(py, &self.handle), state.reader.incarnation());
            if handle.0 != incarnation {
                *handle = (incarnation, state.reader.series_in(&self.symbol, &self.group)?);
            }
            read(&handle.1, state)
        })
    }
}

#[pymethods]
impl Series {
    /// The newest tick, or None.
    fn latest<'py>(&self, py: Python<'py>) -> Result<Option<Bound<'py, PyAny>>> {
        self.read(py, |series, state| {
            series
                .latest_bytes(&mut state.record)?
                .map(|tick| state.tick_type.tick(py, tick))
                .transpose()
        })
    }

    /// Up to `count` of the last ticks, oldest first.
    fn last_n<'py>(&self, py: Python<'py>, count: usize) -> Result<Vec<Bound<'py, PyAny>>> {
        let mut ticks = Ticks::default();
        self.read(py, |series, state| {
            series.last_n_into(count, &mut ticks)?;
            ticks.raw().iter().map(|tick| state.tick_type.tick(py, tick)).collect()
        })
    }
}
