//! From what a user asks and a table's columns, to the options of a writer.

use arrow_schema::Schema as ArrowSchema;
use ticksnap::{Options, Place, Reader, Row, Schema, Spec, TICK_TIME};

use crate::types::infer_field;
use crate::{Result, Roles, SymbolSource, TimeSource, find_column};

/// How a table is saved.
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    /// The options of the snapshot and its writer. Without a schema, one is inferred.
    pub writer: Options,
    /// The column with the bare symbol.
    pub symbol_name_field: Option<String>,
    /// One bare symbol for all rows.
    pub symbol: Option<String>,
    /// The column that becomes `TICK_TIME`, or `now`.
    pub time_field: Option<String>,
    /// Whether a null or missing cell keeps the value of the series' newest tick.
    pub merge: bool,
}

impl SaveOptions {
    /// The roles of a table's columns.
    pub fn roles_in(&self, columns: &ArrowSchema) -> Result<Roles> {
        let names = &columns.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>();
        Ok(Roles {
            symbol: SymbolSource::find(
                names,
                self.symbol_name_field.as_deref(),
                self.symbol.as_deref(),
            )?,
            time: TimeSource::find(names, self.time_field.as_deref())?,
        })
    }

    /// The spec of the snapshot that would be appended to, if there is one.
    pub fn stored_spec(&self, place: &Place) -> Result<Option<Spec>> {
        let reader = if self.writer.starts_empty() { None } else { Reader::<Row>::at(place)? };
        Ok(reader.map(|reader| reader.spec().clone()))
    }

    /// The writer's options for a table of `columns`. A new snapshot gets a field for each that has
    /// no role; `longest` gives the [`crate::longest_value`] of a column, by its place.
    pub fn writer_options(
        &self,
        columns: &ArrowSchema,
        roles: &Roles,
        stored: Option<&Spec>,
        longest: impl Fn(usize) -> usize,
    ) -> Result<Options> {
        let infer = || {
            roles.check(columns)?;
            let fields = columns
                .fields()
                .iter()
                .enumerate()
                .filter(|(_, field)| roles.is_field(field.name()));
            Result::<_>::Ok(Schema::new(
                fields
                    .map(|(index, field)| infer_field(field, longest(index)))
                    .collect::<Result<Vec<_>>>()?,
            )?)
        };
        let schema = self
            .writer
            .schema
            .as_ref()
            .or(stored.map(|spec| &spec.schema))
            .cloned()
            .map_or_else(infer, Ok)?;
        let names: Vec<&str> = schema.fields().iter().map(|field| field.name.as_str()).collect();
        let is_time = |name: &str| {
            [roles.time.column(), Some(TICK_TIME)]
                .into_iter()
                .flatten()
                .any(|time| time.eq_ignore_ascii_case(name))
        };
        let spell = |given: &Option<Vec<String>>, option| {
            let spell = |name: &String| match find_column(&names, name, option) {
                Err(_) if option == "dedup_field" && is_time(name) => Ok(TICK_TIME.into()),
                found => found.map(|index| names[index].to_owned()),
            };
            given.as_ref().map(|given| given.iter().map(spell).collect()).transpose()
        };
        let (group_by, dedup_field) = (
            spell(&self.writer.group_by, "group_by")?,
            spell(&self.writer.dedup_field, "dedup_field")?,
        );
        Ok(Options { schema: Some(schema), group_by, dedup_field, ..self.writer.clone() })
    }
}
