//! Single values, and single ticks. `ticksnap._values` knows the types of other libraries.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use ticksnap::{Field, FieldType, Fixed, Number, RawTick, Schema, Value};
use ticksnap_table::{Spelling, parse_value, time_of};

use crate::error::{Error, Result};

fn helpers(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("ticksnap._values").map(Bound::unbind))?.bind(py))
}

pub fn to_value(object: &Bound<'_, PyAny>) -> Result<Value<'static>> {
    let out_of_range =
        || Error::invalid("value", format!("{object} is not a finite number of at most 38 digits"));
    Ok(if object.is_none() {
        Value::Null
    } else if let Ok(float) = object.cast::<PyFloat>() {
        Value::Float(float.value())
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Value::Bool(flag.is_true())
    } else if object.is_instance_of::<PyInt>() {
        Value::Int(
            object
                .extract::<i64>()
                .map(i128::from)
                .or_else(|_| object.extract())
                .map_err(|_| out_of_range())?,
        )
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.to_owned().into()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        bytes.as_bytes().to_vec().into()
    } else {
        let (kind, content): (String, Bound<PyAny>) =
            helpers(object.py())?.call_method1("describe", (object,))?.extract()?;
        match &*kind {
            "timestamp" => Value::Timestamp(content.extract().map_err(|_| {
                Error::invalid("value", format!("{object} is outside the years 1678 to 2261"))
            })?),
            "date" => Value::Date(content.extract()?),
            "decimal" => {
                let (text, scale): (String, u8) = content.extract()?;
                Value::Decimal(
                    Fixed::parse(&text)
                        .map(|fixed| fixed.rescale(scale).unwrap_or(fixed))
                        .ok_or_else(out_of_range)?,
                )
            }
            "numbers" => Value::Array(
                content.try_iter()?.map(|item| to_value(&item?)).collect::<Result<_>>()?,
            ),
            _ => to_value(&content)?,
        }
    })
}

/// As [`to_value`], but where a time is wanted, whatever would be one in a table is one.
pub fn to_value_of(object: &Bound<'_, PyAny>, ty: FieldType) -> Result<Value<'static>> {
    Ok(match (to_value(object)?, ty) {
        (Value::Null, _) => Value::Null,
        (value, FieldType::Timestamp) => Value::Timestamp(to_time(&value)?),
        (Value::Str(text), FieldType::Date) => parse_value(&text, Some(ty), &Spelling::default())?,
        (value, _) => value,
    })
}

/// Times come back as nanoseconds, so those go in too: an integer is one if it is too large or too
/// small to be a time in any other unit.
#[inline]
pub fn as_nanoseconds(count: i64) -> Option<i64> {
    (!(10_000_000..100_000_000_000_000_000).contains(&count)).then_some(count)
}

fn to_time(value: &Value) -> Result<i64> {
    let count = if let Value::Int(count) = *value { count.try_into().ok() } else { None };
    Ok(count.and_then(as_nanoseconds).map_or_else(|| time_of(value), Ok)?)
}

/// Stores a Python value in a field. Floats and integers that fit skip the general way.
#[inline]
pub fn set(field: &Field, record: &mut [u8], object: &Bound<'_, PyAny>) -> Result<()> {
    let word = match field.ty {
        FieldType::Number(Number::F64) => {
            object.cast_exact::<PyFloat>().ok().map(|float| float.value().to_bits())
        }
        FieldType::Number(Number::I64) if object.is_exact_instance_of::<PyInt>() => {
            object.extract::<i64>().ok().map(|int| int as u64)
        }
        FieldType::Number(Number::U64) if object.is_exact_instance_of::<PyInt>() => {
            object.extract::<i64>().ok().and_then(|int| int.try_into().ok())
        }
        _ => None,
    };
    match word {
        Some(word) => field.set_word(record, word),
        None => field.set(record, &to_value_of(object, field.ty)?)?,
    }
    Ok(())
}

pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match *value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Int(int) => i64::try_from(int)
            .map_or_else(|_| int.into_bound_py_any(py), |int| int.into_bound_py_any(py)),
        Value::Float(float) => float.into_bound_py_any(py),
        Value::Timestamp(nanoseconds) => nanoseconds.into_bound_py_any(py),
        Value::Date(days) => helpers(py)?.call_method1("date_of", (days,)),
        Value::Decimal(fixed) => helpers(py)?.call_method1("Decimal", (fixed.to_string(),)),
        Value::Str(ref text) => text.into_bound_py_any(py),
        Value::Bytes(ref bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Value::Array(ref items) => PyList::new(
            py,
            items.iter().map(|item| to_python(py, item)).collect::<PyResult<Vec<_>>>()?,
        )
        .map(Bound::into_any),
    }
}

#[inline]
fn get<'py>(py: Python<'py>, field: &Field, record: &[u8]) -> Result<Bound<'py, PyAny>> {
    Ok(match (field.ty, field.bytes(record).and_then(<[u8]>::first_chunk)) {
        (FieldType::Number(Number::F64), Some(&bytes)) => {
            PyFloat::new(py, f64::from_le_bytes(bytes)).into_any()
        }
        (FieldType::Number(Number::I64), Some(&bytes)) => {
            PyInt::new(py, i64::from_le_bytes(bytes)).into_any()
        }
        (FieldType::Number(Number::U64), Some(&bytes)) => {
            PyInt::new(py, u64::from_le_bytes(bytes)).into_any()
        }
        _ => to_python(py, &field.get(record)?)?,
    })
}

/// The named tuple for the ticks of one schema.
pub struct TickType {
    class: Py<PyType>,
    pub schema: Schema,
}

impl TickType {
    pub fn new(py: Python, schema: &Schema) -> PyResult<Self> {
        let names = PyTuple::new(py, schema.fields().iter().map(|field| &field.name))?;
        let class = helpers(py)?.call_method1("tick_type", (names,))?.cast_into::<PyType>()?;
        assert!(class.is_subclass_of::<PyTuple>()?);
        Ok(Self { class: class.unbind(), schema: schema.clone() })
    }

    /// Fills the tuple in place. Calling its class would take three times as long as the rest of a read.
    #[inline]
    pub fn tick<'py>(&self, py: Python<'py>, tick: RawTick) -> Result<Bound<'py, PyAny>> {
        let fields = self.schema.fields();
        // SAFETY: the class is a subclass of tuple, and the thread is attached.
        let tuple = unsafe {
            pyo3::ffi::PyType_GenericAlloc(self.class.as_ptr().cast(), fields.len() as isize + 2)
        };
        // SAFETY: that is a new reference, or null with an exception set. A tuple may be freed half full.
        let tuple = unsafe { Bound::from_owned_ptr_or_err(py, tuple) }?;
        // SAFETY: it is tracked. Converting a field may run Python, where `gc` could hand it out.
        unsafe { pyo3::ffi::PyObject_GC_UnTrack(tuple.as_ptr().cast()) };
        // SAFETY: the index is in range, nobody else has the tuple yet, and the item's reference is given away.
        let put = |index: usize, item: Bound<PyAny>| unsafe {
            pyo3::ffi::PyTuple_SetItem(tuple.as_ptr(), index as isize, item.into_ptr())
        };
        for (index, field) in fields.iter().enumerate() {
            put(index, get(py, field, tick.record)?);
        }
        put(fields.len(), PyInt::new(py, tick.time).into_any());
        put(fields.len() + 1, PyInt::new(py, tick.number).into_any());
        // SAFETY: it is full, and not tracked.
        unsafe { pyo3::ffi::PyObject_GC_Track(tuple.as_ptr().cast()) };
        Ok(tuple)
    }
}
