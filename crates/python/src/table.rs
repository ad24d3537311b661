//! Tables, through the Arrow PyCapsule interface.

use std::ffi::CStr;
use std::sync::Arc;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use ticksnap::Field;
use ticksnap_table::{Values, arrow_field, column_of, type_for};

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

    #[staticmethod]
    fn from_columns(columns: Vec<(String, Bound<'_, PyAny>)>) -> Result<Self> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::<arrow_array::ArrayRef>::new());
        for (name, column) in &columns {
            let values =
                column.try_iter()?.map(|item| to_value(&item?)).collect::<Result<Vec<_>>>()?;
            if let Some(first) = arrays.first().filter(|first| first.len() != values.len()) {
                return Err(Error::invalid(
                    "column",
                    format!(
                        "{name:?} has {} values, but {:?} has {}",
                        values.len(),
                        columns[0].0,
                        first.len()
                    ),
                ));
            }
            let field = Field::new(name, type_for(&values), true);
            arrays.push(column_of(&field, values)?);
            fields.push(arrow_field(&field));
        }
        Ok(RecordBatch::try_new(Arc::new(arrow_schema::Schema::new(fields)), arrays)?.into())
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
