//! What takes no handle: saving, joining, listing, and looking after snapshots.

use std::path::PathBuf;

use pyo3::prelude::*;
use ticksnap::{Alteration, Field, FieldType, Locator, Schema, TICK_TIME, Value};
use ticksnap_table::{Decoder, Join, JoinOptions};

use crate::error::Result;
use crate::table::Batches;
use crate::target::{Options, Reading, Target, Times};
use crate::values::to_value_of;

#[pyfunction]
pub fn save(
    py: Python,
    target: &Target,
    table: &Batches,
    options: Options,
    reading: Reading,
) -> Result<(u64, u64, u64)> {
    let options = reading.options(options.at(target)?)?;
    let saved = py.detach(|| {
        ticksnap_table::save(target.place.database(), target.place.name(), &table.0, &options)
    })?;
    Ok((saved.stored, saved.dropped, saved.series))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct JoinArguments<'py> {
    symbol_name_field: Option<String>,
    symbol: Option<String>,
    join_keys: Vec<String>,
    prefix: String,
    snapshot_fields: Option<Vec<String>>,
    defaults: Option<Vec<(String, Bound<'py, PyAny>)>>,
    last: Option<usize>,
    as_of: Option<String>,
    may_be_absent: bool,
    is_database_given: bool,
    times: Times,
}

#[pyfunction]
pub fn join(
    py: Python,
    target: &Target,
    table: &Batches,
    arguments: JoinArguments,
) -> Result<Batches> {
    let reader = match ticksnap::Reader::at(&target.place)? {
        None if !arguments.may_be_absent => return Err(target.place.not_found().into()),
        reader => reader,
    };
    let default = |(name, object): (String, _)| {
        let field = reader.as_ref().and_then(|reader| reader.schema().field(&name).ok());
        let ty = field.map_or(
            if name == TICK_TIME { FieldType::Timestamp } else { FieldType::Bool },
            |field| field.ty,
        );
        Result::<(String, Value)>::Ok((name, to_value_of(&object, ty)?))
    };
    let options = JoinOptions {
        default_fields_for_outer_join: arguments
            .defaults
            .map(|defaults| defaults.into_iter().map(default).collect())
            .transpose()?,
        symbol_name_field: arguments.symbol_name_field,
        symbol: arguments.symbol,
        join_keys: arguments.join_keys,
        prefix_for_output_ticks: arguments.prefix,
        snapshot_fields: arguments.snapshot_fields,
        last: arguments.last,
        as_of: arguments.as_of,
        is_database_given: arguments.is_database_given,
        spelling: arguments.times.spelling()?,
    };
    Ok(Batches(py.detach(|| Join::new(reader.as_ref(), options)?.apply_all(&table.0))?))
}

#[pyfunction]
pub fn list_snapshots(
    storage: Option<&str>,
    database: Option<&str>,
    locator: Option<PathBuf>,
) -> Result<Batches> {
    let (locator, storage) =
        (Locator::load_or_discover(locator)?, storage.map(str::parse).transpose()?);
    let list = database
        .map_or_else(|| locator.list(storage), |name| locator.database(name)?.list(storage))?;
    Ok(ticksnap_table::listing(&list)?.into())
}

/// `SYMBOL_NAME` alone or, with no list, the columns of a read of nothing.
#[pyfunction]
pub fn symbol_table(symbols: Option<Vec<String>>) -> Result<Batches> {
    Ok(symbols
        .map_or_else(
            || Decoder::new(&Schema::new([])?).batch([]),
            |symbols| ticksnap_table::symbol_list(&symbols),
        )?
        .into())
}

#[pyfunction]
pub fn remove(py: Python, target: &Target) -> Result<()> {
    Ok(py.detach(|| ticksnap::remove(&target.place))?)
}

#[pyfunction]
pub fn revert(py: Python, target: &Target) -> Result<()> {
    Ok(py.detach(|| ticksnap::revert(&target.place))?)
}

#[pyfunction]
pub fn freeze(py: Python, source: &Target, target: &Target) -> Result<usize> {
    Ok(py.detach(|| ticksnap::freeze(&source.place, &target.place))?)
}

#[pyfunction]
pub fn verify(py: Python, target: &Target) -> Result<()> {
    Ok(py.detach(|| ticksnap::verify(&target.place).map(drop))?)
}

#[pyfunction]
pub fn alter(
    py: Python,
    target: &Target,
    options: Options,
    drop_fields: Vec<String>,
    rename: Vec<(String, String)>,
    drop_before: Bound<'_, PyAny>,
) -> Result<()> {
    let drop_before = match to_value_of(&drop_before, FieldType::Timestamp)? {
        Value::Null => None,
        Value::Timestamp(time) => Some(time),
        other => {
            return Err(crate::error::Error::invalid(
                "drop_before",
                format!("{other} is not a time"),
            ));
        }
    };
    let options = options.at(target)?;
    let fields: Vec<Field> = options.schema.iter().flat_map(Schema::fields).cloned().collect();
    let alteration = Alteration { options, fields, drop_fields, rename, drop_before };
    Ok(py.detach(|| ticksnap::alter(&target.place, &alteration).map(drop))?)
}
