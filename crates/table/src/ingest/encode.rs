//! Columns to records. Each has been given its field's type, so nothing here can fail.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use ticksnap::{Field, FieldType};

use crate::Symbols;

/// Copies one column into one field.
#[derive(Clone)]
pub(crate) struct Encoder {
    offset: usize,
    size: usize,
    is_nullable: bool,
    values: Source,
    nulls: Option<NullBuffer>,
}

#[derive(Clone)]
enum Source {
    /// The very bytes of the values, one after another.
    Bytes(Buffer),
    Bools(BooleanBuffer),
    Texts(Symbols),
}

/// The values of a column of fixed width.
fn bytes_of(column: &dyn Array) -> Buffer {
    if let Some(lists) = column.as_fixed_size_list_opt() {
        return bytes_of(lists.values());
    }
    let data = column.to_data();
    let width = data.data_type().primitive_width().unwrap_or(0);
    data.buffers()[0].slice(data.offset() * width)
}

impl Encoder {
    pub fn new(field: &Field, column: &ArrayRef) -> Self {
        let values = match Symbols::of_text(column) {
            Some(texts) => Source::Texts(texts),
            None if field.ty == FieldType::Bool => {
                Source::Bools(column.as_boolean().values().clone())
            }
            None => Source::Bytes(bytes_of(column)),
        };
        let nulls = column.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Self {
            offset: field.offset,
            size: field.ty.size(),
            is_nullable: field.nullable,
            values,
            nulls,
        }
    }

    #[inline]
    pub fn has_value(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// Fills the field in `records`, which are zeros so far, from row `first` on. A null is left so.
    pub fn encode(&self, first: usize, records: &mut [u8], record_size: usize) {
        match &self.values {
            // The size is a constant here, so that the copy is no call.
            Source::Bytes(bytes) if self.size == 8 => {
                let words = bytes.as_chunks::<8>().0;
                self.each(first, records, record_size, |row, to| {
                    to[..8].copy_from_slice(&words[row])
                });
            }
            Source::Bytes(bytes) => self.each(first, records, record_size, |row, to| {
                to[..self.size].copy_from_slice(&bytes[row * self.size..][..self.size]);
            }),
            Source::Bools(bools) => {
                self.each(first, records, record_size, |row, to| to[0] = bools.value(row).into());
            }
            Source::Texts(texts) => self.each(first, records, record_size, |row, to| {
                let text = texts.get(row).unwrap_or_default().as_bytes();
                to[..text.len()].copy_from_slice(text);
            }),
        }
    }

    #[inline]
    fn each(&self, first: usize, records: &mut [u8], size: usize, put: impl Fn(usize, &mut [u8])) {
        for (row, record) in (first..).zip(records.chunks_exact_mut(size)) {
            if self.has_value(row) {
                let field = &mut record[self.offset..];
                put(row, field);
                if self.is_nullable {
                    field[self.size] = 1;
                }
            }
        }
    }
}
