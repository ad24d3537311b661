//! Tables, through the Arrow PyCapsule interface.

use std::ffi::CStr;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{
    ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray, new_null_array,
};
use arrow_schema::{DataType, Field as ArrowField, FieldRef};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use ticksnap::{Field, FieldType, Value};
use ticksnap_table::{
    Mark, Origin, Rows, SaveOptions, Survey, SymbolSource, Symbols, Values, batch_of, column_of,
    type_for,
};

use crate::error::{Error, Result};
use crate::values::{to_python, to_value};

const STREAM: &CStr = c"arrow_array_stream";

/// At least one batch, so that even a table without rows has its columns.
#[pyclass(frozen, module = "ticksnap._native")]
pub struct Batches(pub Vec<RecordBatch>);

impl From<RecordBatch> for Batches {
    fn from(batch: RecordBatch) -> Self {
        Self(vec![batch])
    }
}

fn array_of(name: &str, values: Vec<Value>, is_local: bool) -> Result<ArrayRef> {
    let field = Field::new(name, type_for(&values), true);
    let is_text = |value: &Value| matches!(value, Value::Str(_) | Value::Null);
    Ok(match field.ty {
        _ if values.iter().all(|value| *value == Value::Null) => {
            new_null_array(&DataType::Null, values.len())
        }
        // Not by way of records, each of which would be as long as the longest text.
        FieldType::String(_) if values.iter().all(is_text) => {
            Arc::new(values.iter().map(Value::as_str).collect::<StringArray>())
        }
        FieldType::Timestamp if is_local => {
            let times =
                column_of(&field, values)?.as_primitive::<TimestampNanosecondType>().clone();
            Arc::new(times.with_timezone_opt(None::<String>))
        }
        _ => column_of(&field, values)?,
    })
}

#[pymethods]
impl Batches {
    #[staticmethod]
    fn from_capsule(py: Python, capsule: &Bound<'_, PyCapsule>) -> Result<Self> {
        let stream = capsule.pointer_checked(Some(STREAM))?.cast().as_ptr();
        // SAFETY: by the interface, a capsule of this name holds a stream of valid arrays, which its
        // consumer moves out.
        let reader = unsafe { RecordBatchStreamReader::from_raw(stream) }?;
        let empty = RecordBatch::new_empty(reader.schema());
        let batches = py.detach(|| reader.collect::<Result<Vec<_>, _>>())?;
        Ok(if batches.is_empty() { empty.into() } else { Self(batches) })
    }

    /// Each column comes with whether its times, if it has any, are without a zone.
    #[staticmethod]
    fn from_columns(columns: Vec<(String, Bound<'_, PyAny>, bool)>) -> Result<Self> {
        let mut arrays = Vec::<(ArrowField, ArrayRef)>::new();
        for (name, column, is_local) in columns {
            let values = column.try_iter()?.map(|item| to_value(&item?));
            let array = array_of(&name, values.collect::<Result<_>>()?, is_local)?;
            if let Some((field, first)) = arrays.first().filter(|(_, it)| it.len() != array.len()) {
                let (len, first, first_len) = (array.len(), field.name(), first.len());
                let reason = format!("{name:?} has {len} values, but {first:?} has {first_len}");
                return Err(Error::invalid("column", reason));
            }
            arrays.push((ArrowField::new(name, array.data_type().clone(), true), array));
        }
        let rows = arrays.first().map_or(0, |(_, array)| array.len());
        Ok(batch_of(arrays, rows)?.into())
    }

    /// The same table, in which the column `time` is marked as the time, and `blank` have no type.
    fn amended(&self, time: Option<&str>, blank: Vec<String>) -> Result<Self> {
        let amend = |(field, column): (&FieldRef, &ArrayRef)| match field.as_ref().clone() {
            field if blank.contains(field.name()) => (
                field.with_data_type(DataType::Null),
                new_null_array(&DataType::Null, column.len()),
            ),
            field if time == Some(field.name()) => (Mark::Time.put_on(field), column.clone()),
            field => (field, column.clone()),
        };
        let batches = self.0.iter().map(|batch| {
            let columns = batch.schema_ref().fields().iter().zip(batch.columns());
            batch_of(columns.map(amend), batch.num_rows())
        });
        Ok(Self(batches.collect::<Result<_, _>>()?))
    }

    /// Whether a save would take one of its columns for a possible time.
    fn looks_like_time(&self) -> Result<bool> {
        let rows = Rows::typed(&self.0[0], Origin::counting("row", 0))?;
        Ok(Survey::of(&rows, &SaveOptions::default())?.may_hold_times())
    }

    /// The symbol of its first row, if that is text.
    fn first_symbol(&self, symbol_name_field: Option<&str>) -> Option<String> {
        let batch = self.0.iter().find(|batch| batch.num_rows() > 0)?;
        let names: Vec<&str> = batch.schema_ref().fields().iter().map(|it| &**it.name()).collect();
        let source = SymbolSource::find(&names, symbol_name_field, None).ok()?;
        Some(Symbols::of_text(&batch[source.column()?].slice(0, 1))?.get(0)?.into())
    }

    fn capsule<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches =
            RecordBatchIterator::new(self.0.clone().into_iter().map(Ok), self.0[0].schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
    }

    fn __len__(&self) -> usize {
        self.0.iter().map(RecordBatch::num_rows).sum()
    }

    /// The name of each column, whether it holds timestamps, and whether it has a null.
    fn describe(&self) -> Vec<(String, bool, bool)> {
        let has_null =
            |index| self.0.iter().any(|batch| batch.column(index).logical_null_count() > 0);
        let fields = self.0[0].schema_ref().fields().iter().enumerate();
        fields
            .map(|(index, field)| {
                (
                    field.name().clone(),
                    matches!(field.data_type(), arrow_schema::DataType::Timestamp(..)),
                    has_null(index),
                )
            })
            .collect()
    }

    /// Up to `limit` values of a column.
    fn column<'py>(
        &self,
        py: Python<'py>,
        index: usize,
        limit: usize,
    ) -> Result<Bound<'py, PyList>> {
        let list = PyList::empty(py);
        for batch in &self.0 {
            let column = batch.column(index).slice(0, batch.num_rows().min(limit - list.len()));
            let values = Values::new(batch.schema_ref().field(index).name(), &column)?;
            (0..column.len()).try_for_each(|row| list.append(to_python(py, &values.get(row))?))?;
        }
        Ok(list)
    }

    fn select(&self, names: Vec<String>) -> Result<Self> {
        Ok(Self(
            self.0
                .iter()
                .map(|batch| ticksnap_table::select(batch, &names, "fields"))
                .collect::<Result<_, _>>()?,
        ))
    }
}
