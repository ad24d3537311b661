//! The fields of a record, and where each lies.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::{Error, Field, FieldType, Result, SYMBOL_NAME, TICK_TIME, limits, suggest};

/// The fields of a record and where they lie in it. Cloning is cheap.
///
/// ```
/// # use ticksnap_schema::Schema;
/// let schema = Schema::parse([("bid", "f64"), ("size", "u32?"), ("venue", "string[4]")])?;
/// assert_eq!(schema.to_string(), "bid: f64, size: u32?, venue: string[4]");
/// # Ok::<(), ticksnap_schema::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Layout", into = "Layout")]
pub struct Schema(Arc<Shared>);

struct Shared {
    layout: Layout,
    /// Unique at first. Schemas that turn out to be equal take the lower of their two, so that
    /// checking a [`Row`] on every write costs the same for any number of fields.
    identity: AtomicU64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Layout {
    size: usize,
    fields: Vec<Field>,
}

impl Schema {
    /// Lays `fields` out in order, as C would, whatever offsets they came with.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Result<Self> {
        let (mut size, mut alignment) = (0usize, 1);
        let mut placed = Vec::new();
        for field in fields {
            alignment = alignment.max(field.alignment());
            let offset = size.next_multiple_of(field.alignment());
            size = offset + field.size();
            placed.push(Field { offset, ..field });
        }
        Self::with_offsets(placed, size.next_multiple_of(alignment))
    }

    /// A schema from names and types such as `f64`, `string[8]` or, for a nullable field, `i64?`.
    pub fn parse<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let fields = fields.into_iter().map(|(name, ty)| Field::parse(name, ty));
        Self::new(fields.collect::<Result<Vec<_>>>()?)
    }

    /// The schema of a struct of `size` bytes, whose fields have their offsets already.
    pub fn with_offsets(fields: Vec<Field>, size: usize) -> Result<Self> {
        limits::FIELDS.check(fields.len())?;
        limits::RECORD.check(size)?;
        let mut names = HashSet::new();
        let mut end = 0;
        for field in &fields {
            limits::FIELD_NAME.check(field.name.len())?;
            field.ty.check()?;
            let problem = match field.name.as_str() {
                "" => "has no name",
                SYMBOL_NAME | TICK_TIME => "has a name that reads give to a column of their own",
                name if !names.insert(name) => "appears twice",
                _ if field.offset < end => "begins before the end of the field before it",
                _ if field.offset.saturating_add(field.size()) > size => "lies outside the record",
                _ => {
                    end = field.offset + field.size();
                    continue;
                }
            };
            return Err(Error::invalid("schema", format!("field {:?} {problem}", field.name)));
        }
        static NEXT_IDENTITY: AtomicU64 = AtomicU64::new(0);
        let identity = NEXT_IDENTITY.fetch_add(1, Relaxed).into();
        Ok(Self(Arc::new(Shared { layout: Layout { size, fields }, identity })))
    }

    /// The fields, in order.
    #[inline]
    pub fn fields(&self) -> &[Field] {
        &self.0.layout.fields
    }

    /// Bytes in a record.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.layout.size
    }

    /// The place of a field among [`Self::fields`].
    pub fn index_of(&self, name: &str) -> Result<usize> {
        self.fields().iter().position(|field| field.name == name).ok_or_else(|| {
            let hint = suggest(name, self.fields().iter().map(|field| field.name.as_str()));
            Error::UnknownField { name: name.into(), hint }
        })
    }

    /// The field with this name.
    pub fn field(&self, name: &str) -> Result<&Field> {
        Ok(&self.fields()[self.index_of(name)?])
    }

    /// Whether it has the same names and types as `other`, in whatever order.
    pub fn has_fields_of(&self, other: &Self) -> bool {
        fn by_name(schema: &Schema) -> BTreeMap<&str, (FieldType, bool)> {
            schema.fields().iter().map(|field| (&*field.name, (field.ty, field.nullable))).collect()
        }
        by_name(self) == by_name(other)
    }

    /// Fails, listing the fields that differ, unless records of this schema are those of `stored`.
    #[inline]
    pub fn must_match(&self, stored: &Self) -> Result<()> {
        if self == stored {
            return Ok(());
        }
        Err(Error::SchemaMismatch { differences: self.differences(stored) })
    }

    /// Fails unless a record of this schema has `size` bytes.
    #[inline]
    pub fn must_have_size(&self, size: usize) -> Result<()> {
        if size == self.size() {
            return Ok(());
        }
        Err(Error::invalid(
            "record",
            format!("it has {size} bytes, but the snapshot's have {}", self.size()),
        ))
    }

    #[cold]
    fn has_layout_of(&self, other: &Self) -> bool {
        let is_equal = self.0.layout == other.0.layout;
        if is_equal {
            let own = self.0.identity.fetch_min(other.0.identity.load(Relaxed), Relaxed);
            other.0.identity.fetch_min(own, Relaxed);
        }
        is_equal
    }

    #[cold]
    fn differences(&self, stored: &Self) -> String {
        let describe = |schema: &Self, name: &str| match schema.field(name) {
            Ok(field) => format!("{} at byte {}", field.type_name(), field.offset),
            Err(_) => "no such field".into(),
        };
        let only_given = self.fields().iter().filter(|field| stored.field(&field.name).is_err());
        let mut text = String::new();
        for Field { name, .. } in stored.fields().iter().chain(only_given) {
            let (given, stored) = (describe(self, name), describe(stored, name));
            if given != stored {
                let _ =
                    writeln!(text, "  {name:?}: the snapshot has {stored}, the record has {given}");
            }
        }
        if self.size() != stored.size() {
            let (given, stored) = (self.size(), stored.size());
            let _ =
                writeln!(text, "  size: the snapshot has {stored} bytes, the record has {given}");
        }
        text + "`ticksnap info NAME --format rust` prints a matching struct"
    }
}

impl PartialEq for Schema {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.identity.load(Relaxed) == other.0.identity.load(Relaxed) || self.has_layout_of(other)
    }
}

impl Eq for Schema {}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.layout.fmt(f)
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, field) in self.fields().iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{}: {}", field.name.escape_debug(), field.type_name())?;
        }
        Ok(())
    }
}

impl TryFrom<Layout> for Schema {
    type Error = Error;

    fn try_from(layout: Layout) -> Result<Self> {
        Self::with_offsets(layout.fields, layout.size)
    }
}

impl From<Schema> for Layout {
    fn from(schema: Schema) -> Self {
        schema.0.layout.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparing_schemas_in_any_order_never_changes_which_are_equal() {
        let types = ["f64", "i64", "f64", "f64?", "i64", "f64"];
        let schemas = types.map(|ty| Schema::parse([("price", ty)]).unwrap());
        for a in (0..types.len()).rev().chain(0..types.len()) {
            for b in 0..types.len() {
                assert_eq!(schemas[a] == schemas[b], types[a] == types[b]);
            }
        }
        assert_eq!(schemas[5].0.identity.load(Relaxed), schemas[0].0.identity.load(Relaxed));
    }
}
