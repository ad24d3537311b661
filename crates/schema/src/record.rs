//! The two kinds of record: a Rust struct, or a row whose schema is known only at run time.

use std::fmt;

use bytemuck::Pod;

use crate::Result;
use crate::{Field, Schema, Value};

/// A struct that can be the record of a tick. Use `#[derive(Tick)]`.
pub trait Tick: Pod {
    /// The struct's fields, with their offsets.
    fn fields() -> Vec<Field>;
}

/// What readers and writers copy: a [`Tick`] struct or a [`Row`].
pub trait Record: Clone {
    /// The schema that the type demands, if it has one of its own.
    fn schema() -> Option<Result<Schema>>;
    /// A record of zeros and nulls.
    fn blank(schema: &Schema) -> Self;
    /// The size of the schema's records, as a constant if the type allows.
    fn size(schema: &Schema) -> usize;
    /// Fails unless this record has `schema`, given that its type allows it.
    fn check(&self, schema: &Schema) -> Result<()>;
    /// The record as it is stored.
    fn as_bytes(&self) -> &[u8];
    /// Calls `act`, which is not inlined, on the record's bytes. A small struct lends a copy, since
    /// the compiler cannot keep a value in registers once its address has been handed out.
    #[inline(always)]
    fn lend<T>(&self, act: impl FnOnce(&[u8]) -> T) -> T {
        if std::mem::needs_drop::<Self>() || size_of::<Self>() > 128 {
            act(self.as_bytes())
        } else {
            act(self.clone().as_bytes())
        }
    }
    /// The record as it is stored, to be overwritten.
    fn as_bytes_mut(&mut self) -> &mut [u8];
}

impl<T: Tick> Record for T {
    fn schema() -> Option<Result<Schema>> {
        Some(Schema::with_offsets(T::fields(), size_of::<T>()))
    }

    #[inline(always)]
    fn blank(_: &Schema) -> Self {
        T::zeroed()
    }

    #[inline(always)]
    fn size(_: &Schema) -> usize {
        size_of::<T>()
    }

    #[inline(always)]
    fn check(&self, _: &Schema) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn as_bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    #[inline(always)]
    fn as_bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::bytes_of_mut(self)
    }
}

/// A record whose schema is known only at run time.
///
/// ```
/// # use ticksnap_schema::{Row, Schema, Value};
/// let schema = Schema::parse([("bid", "f64"), ("size", "u8?")])?;
/// let mut row = Row::new(&schema, [1.5.into(), Value::Null])?;
/// assert!(row.set("size", 300).is_err());
/// assert_eq!(row.get("bid")?, Value::Float(1.5));
/// # Ok::<(), ticksnap_schema::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Row {
    schema: Schema,
    bytes: Box<[u8]>,
}

impl Row {
    /// A row with a value for each field, in order.
    pub fn new<'a>(schema: &Schema, values: impl IntoIterator<Item = Value<'a>>) -> Result<Self> {
        let values: Vec<Value> = values.into_iter().collect();
        if values.len() != schema.fields().len() {
            let reason = format!("it has {} values for the fields [{schema}]", values.len());
            return Err(crate::Error::invalid("row", reason));
        }
        let mut row = Self::blank(schema);
        for (field, value) in schema.fields().iter().zip(&values) {
            field.set(&mut row.bytes, value)?;
        }
        Ok(row)
    }

    /// The value of a field.
    pub fn get(&self, field: &str) -> Result<Value<'_>> {
        self.schema.field(field)?.get(&self.bytes)
    }

    /// Changes a field, if it can hold `value` exactly.
    pub fn set<'a>(&mut self, field: &str, value: impl Into<Value<'a>>) -> Result<()> {
        self.schema.field(field)?.set(&mut self.bytes, &value.into())
    }

    /// The fields, in order.
    pub fn fields(&self) -> &[Field] {
        self.schema.fields()
    }

    /// The values, in order.
    pub fn values(&self) -> Result<Vec<Value<'_>>> {
        self.fields().iter().map(|field| field.get(&self.bytes)).collect()
    }
}

impl Record for Row {
    fn schema() -> Option<Result<Schema>> {
        None
    }

    fn blank(schema: &Schema) -> Self {
        Self { schema: schema.clone(), bytes: vec![0; schema.size()].into() }
    }

    #[inline]
    fn size(schema: &Schema) -> usize {
        schema.size()
    }

    #[inline]
    fn check(&self, schema: &Schema) -> Result<()> {
        self.schema.must_match(schema)
    }

    #[inline]
    fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    fn as_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.fields().iter().map(|field| (&field.name, field.get(&self.bytes).ok()));
        f.debug_map().entries(entries).finish()
    }
}
