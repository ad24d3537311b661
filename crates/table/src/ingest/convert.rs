//! Giving a column that has a type exactly that of its field. A value that does not fit becomes
//! null, and a misfit.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Date32Array, TimestampNanosecondArray, new_null_array};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use ticksnap::{Field, FieldType, Value};

use crate::decode::column_of;
use crate::text::cells::{Cells, Habits, quote};
use crate::text::clock::{Clock, out_of_range};
use crate::text::column::{Style, does_not_fit, read_column};
use crate::text::moment::DAY;
use crate::text::print::TextColumn;
use crate::text::spelling::Spelling;
use crate::types::{arrow_type, timestamp_type};
use crate::values::Values;
use crate::{Misfit, Problem, Result, Symbols};

/// Text stays in whichever of Arrow's layouts it has. A number and text become one another only
/// where the type `is_declared`.
pub(crate) fn typed_column(
    column: &ArrayRef,
    field: &Field,
    style: &Style,
    is_declared: bool,
    misfits: &mut Vec<Misfit>,
) -> Result<ArrayRef> {
    use DataType::*;
    let data_type = match column.data_type() {
        Dictionary(_, values) if !values.is_string() => {
            return typed_column(&cast(column, values)?, field, style, is_declared, misfits);
        }
        Dictionary(_, values) => values,
        other => other,
    };
    if column.logical_null_count() == column.len() {
        return Ok(new_null_array(&arrow_type(field.ty), column.len()));
    }
    let mut parse = || read_column(&Cells::of(column, Habits::default())?, field, style, misfits);
    let has_no_field = data_type.is_binary()
        || data_type.is_nested()
        || matches!(data_type, Time32(_) | Time64(_));
    match (field.ty, data_type) {
        (FieldType::String(_), text) if text.is_string() => Ok(column.clone()),
        (FieldType::String(_), _) if is_declared || has_no_field => {
            Ok(Arc::new(TextColumn::new(column)?.to_strings(column.len())?))
        }
        (FieldType::Timestamp, Timestamp(unit, zone)) => {
            let clock = Some(&style.clock).filter(|clock| zone.is_none() && !clock.is_utc());
            timestamps(column, *unit, clock, &field.name, misfits)
        }
        (FieldType::Timestamp, _) => counts(column, &style.clock).map_or_else(parse, Ok),
        (FieldType::Date, Timestamp(unit, _)) => midnights(column, *unit, &field.name, misfits),
        (ty, text) if text.is_string() && (is_declared || ty == FieldType::Date) => parse(),
        (FieldType::Date, integer) if integer.is_integer() && is_declared => parse(),
        (ty, same) if arrow_type(ty) == *same && !same.is_nested() => Ok(column.clone()),
        _ => by_value(column, field, misfits),
    }
}

fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// `local` reads times that have no zone, unless those are UTC.
fn timestamps(
    column: &ArrayRef,
    unit: TimeUnit,
    local: Option<&Clock>,
    name: &str,
    misfits: &mut Vec<Misfit>,
) -> Result<ArrayRef> {
    let counts = cast(column, &DataType::Int64)?;
    let (counts, factor) = (counts.as_primitive::<Int64Type>(), nanoseconds_in(unit));
    let all = match (factor, local) {
        (1, None) => Some(counts.reinterpret_cast()),
        (_, None) => counts.try_unary(|count| count.checked_mul(factor).ok_or(())).ok(),
        _ => None,
    };
    let convert = |(row, count): (usize, Option<i64>)| {
        let time = count?.checked_mul(factor).ok_or_else(|| {
            out_of_range().about("the time").or_declare(name, "date", "if it holds dates")
        });
        let time = time.and_then(|time| match local {
            Some(clock) => clock.local(time).map_err(|problem| problem.about("the time")),
            None => Ok(time),
        });
        time.map_err(|problem| misfits.push(Misfit::in_cell(row, name, problem))).ok()
    };
    let times: TimestampNanosecondArray =
        all.unwrap_or_else(|| counts.iter().enumerate().map(convert).collect());
    Ok(Arc::new(times.with_data_type(timestamp_type())))
}

/// Integers that are all counts since the epoch.
fn counts(column: &ArrayRef, clock: &Clock) -> Option<ArrayRef> {
    let counts = column.as_primitive_opt::<Int64Type>()?;
    let times: TimestampNanosecondArray =
        counts.try_unary(|count| clock.count(count).ok_or(())).ok()?;
    Some(Arc::new(times.with_data_type(timestamp_type())))
}

fn midnights(
    column: &ArrayRef,
    unit: TimeUnit,
    name: &str,
    misfits: &mut Vec<Misfit>,
) -> Result<ArrayRef> {
    let (counts, day) = (cast(column, &DataType::Int64)?, DAY / nanoseconds_in(unit));
    let convert = |(row, count): (usize, Option<i64>)| {
        let days = i32::try_from(count? / day).ok().filter(|_| count.unwrap_or(0) % day == 0);
        if days.is_none() {
            misfits.push(Misfit::of_plan(row, name, Problem::new("the time is not a date alone")));
        }
        days
    };
    let counts = counts.as_primitive::<Int64Type>().iter();
    Ok(Arc::new(counts.enumerate().map(convert).collect::<Date32Array>()))
}

fn by_value(column: &ArrayRef, field: &Field, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
    let (values, probe) = (Values::new(&field.name, column)?, Field::new("", field.ty, true));
    let mut record = vec![0; probe.size()];
    let checked = |row| match values.get(row) {
        value if probe.set(&mut record, &value).is_ok() => value,
        value => {
            misfits.push(Misfit::of_plan(row, &field.name, does_not_fit(field.ty).about(value)));
            Value::Null
        }
    };
    column_of(field, (0..column.len()).map(checked))
}

/// Finds the values of a converted column that its field has no room for.
pub(crate) fn check_room(column: &ArrayRef, field: &Field, misfits: &mut Vec<Misfit>) {
    let (FieldType::String(room), Some(texts)) = (field.ty, Symbols::of_text(column)) else {
        return;
    };
    if texts.longest() <= room as usize && !texts.has_nul_character() {
        return;
    }
    for (row, text) in (0..column.len()).filter_map(|row| Some((row, texts.get(row)?))) {
        let shown = || format!("{} ({} bytes)", quote(text.as_bytes()), text.len());
        if text.contains('\0') {
            let problem = Problem::new("has a NUL character, which no string can hold");
            misfits.push(Misfit::in_cell(row, &field.name, problem.about(shown())));
        } else if text.len() > room as usize {
            misfits.push(Misfit::of_plan(row, &field.name, does_not_fit(field.ty).about(shown())));
        }
    }
}

/// A column of any type as timestamps. The error names the first value that is no time.
pub(crate) fn times(name: &str, column: &ArrayRef, spelling: &Spelling) -> Result<ArrayRef> {
    let (field, mut misfits) = (Field::new(name, FieldType::Timestamp, true), Vec::new());
    let mut style = Style::plain(spelling);
    style.clock.format.clone_from(&spelling.time_format);
    let times = typed_column(column, &field, &style, false, &mut misfits)?;
    match misfits.first() {
        Some(misfit) => Err(misfit.at(&format!("row {}", misfit.row)).into()),
        None => Ok(times),
    }
}

/// One value as a time, just as it would be in a column.
pub fn time_of(value: &Value) -> Result<i64> {
    let mut clock = Clock::new(&Spelling::default());
    let time = match *value {
        Value::Timestamp(time) => Ok(time),
        Value::Date(days) => i64::from(days).checked_mul(DAY).ok_or_else(out_of_range),
        Value::Str(ref text) => clock.time(text.trim().as_bytes()),
        Value::Int(_) | Value::Float(_) | Value::Decimal(_) => {
            clock.time(value.to_string().as_bytes())
        }
        _ => Err(Problem::new("is not a time")),
    };
    time.map_err(|problem| crate::Error::invalid("time", format!("{value} {}", problem.cause)))
}
