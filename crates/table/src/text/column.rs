//! Turning a column of cells into an Arrow array of a given type.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampNanosecondType};
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray, StringArray};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};
use ticksnap::{Field, FieldType, Fixed, Number, Value};

use super::cells::{Cell, Cells, Syntax, not_utf8, quote};
use super::clock::Clock;
use super::formula;
use super::number::{Notation, exact_float, quick_float};
use super::spelling::Spelling;
use crate::decode::column_of;
use crate::types::{arrow_type, timestamp_type};
use crate::{Error, Misfit, Problem, Result};

/// How the cells of a column are spelt.
#[derive(Clone, Debug)]
pub(crate) struct Style {
    pub notation: Notation,
    pub clock: Clock,
    /// Whether the spaces around text that is not quoted are padding.
    pub trims: bool,
}

pub(crate) fn does_not_fit(ty: FieldType) -> Problem {
    Problem::new(format!("does not fit {ty} exactly"))
}

impl Style {
    pub fn plain(spelling: &Spelling) -> Self {
        Self { notation: Notation::PLAIN, clock: Clock::new(spelling), trims: true }
    }

    /// The value of a cell that is not null. An error ends a sentence about the cell.
    fn value(
        &mut self,
        content: &[u8],
        ty: FieldType,
        notation: Notation,
        buffer: &mut String,
    ) -> Result<Value<'static>, Problem> {
        let value = match ty {
            FieldType::Timestamp => return self.clock.time(content).map(Value::Timestamp),
            FieldType::Date => return self.clock.date(content).map(Value::Date),
            FieldType::Bool => match content {
                b"0" | b"1" => Some(Value::Bool(content == b"1")),
                _ => boolean(content).map(Value::Bool),
            },
            FieldType::String(_) => String::from_utf8(content.into()).ok().map(Value::from),
            FieldType::Bytes(_) => hexadecimal(content).map(Value::from),
            FieldType::Number(_) | FieldType::Decimal(_) => number(content, ty, notation, buffer),
            FieldType::Array(item, _) => {
                let item = |text| number(text, FieldType::Number(item), Notation::PLAIN, buffer);
                array_items(content).and_then(|items| items.map(item).collect()).map(Value::Array)
            }
        };
        value.ok_or_else(|| does_not_fit(ty))
    }
}

fn number(
    content: &[u8],
    ty: FieldType,
    notation: Notation,
    buffer: &mut String,
) -> Option<Value<'static>> {
    let text = notation.normalise(content, buffer)?;
    match ty {
        FieldType::Number(Number::F32 | Number::F64) => exact_float(text).map(Value::Float),
        _ => Fixed::parse(text).map(Value::Decimal),
    }
}

/// One value from text, as a cell of a field of type `ty` would be read. With no type, it is a
/// number if it can be, and otherwise text.
pub fn parse_value(
    text: &str,
    ty: Option<FieldType>,
    spelling: &Spelling,
) -> Result<Value<'static>> {
    let mut style = Style::plain(spelling);
    let notation = Notation { takes_codes: ty.is_some(), ..Notation::PLAIN };
    let mut read = |ty| style.value(text.trim().as_bytes(), ty, notation, &mut String::new());
    match ty {
        Some(FieldType::String(_)) => Ok(text.to_owned().into()),
        _ if text.is_empty() => Ok(Value::Null),
        Some(ty) => read(ty)
            .map_err(|problem| Error::invalid("value", format!("{text:?} {}", problem.cause))),
        None => Ok(match (read(FieldType::Number(Number::F64)), text.parse()) {
            (Err(_), _) => text.to_owned().into(),
            (Ok(_), Ok(int)) => Value::Int(int),
            (Ok(float), Err(_)) => float,
        }),
    }
}

pub(crate) fn boolean(content: &[u8]) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&value| content.eq_ignore_ascii_case(if value { b"true" } else { b"false" }))
}

pub(crate) fn array_items(content: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let items = content.strip_prefix(b"[")?.strip_suffix(b"]")?.split(|&byte| byte == b',');
    Some(items.map(<[u8]>::trim_ascii).map(|item| {
        item.strip_prefix(b"\"").and_then(|item| item.strip_suffix(b"\"")).unwrap_or(item)
    }))
}

fn hexadecimal(content: &[u8]) -> Option<Vec<u8>> {
    let (pairs, []) = content.strip_prefix(b"0x").unwrap_or(content).as_chunks() else {
        return None;
    };
    let digit = |byte| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8)).collect()
}

/// Reads a column for `field`. A cell that does not fit is null, and is added to `misfits`.
pub(crate) fn read_column(
    cells: &Cells,
    field: &Field,
    style: &Style,
    misfits: &mut Vec<Misfit>,
) -> Result<ArrayRef> {
    let (notation, text) = (style.notation, &cells.text[..]);
    let mut careful =
        Careful { cells, field, style: style.clone(), buffer: String::new(), misfits };
    Ok(match field.ty {
        FieldType::String(_) => strings(cells, &field.name, style.trims, careful.misfits)?,
        FieldType::Number(Number::I64) => careful.primitives::<Int64Type>(
            #[inline(always)]
            |_, cell| match cell.word(text).and_then(|(word, len)| notation.quickest(word, len)) {
                Some((units, None)) => Some(units),
                _ => other_integer(cell.of(text)),
            },
            |value| value.as_int()?.try_into().ok(),
        ),
        FieldType::Number(Number::F64) => careful.primitives::<Float64Type>(
            #[inline(always)]
            |_, cell| {
                let quickest = cell.word(text).and_then(|(word, len)| notation.quickest(word, len));
                quickest.or_else(|| notation.quick(cell.of(text))).map(quick_float)
            },
            |value| value.as_f64(),
        ),
        FieldType::Timestamp => careful.primitives::<TimestampNanosecondType>(
            |style, cell| {
                let count = || style.clock.count(other_integer(cell.of(text))?);
                style.clock.quick(cell.of(text)).or_else(count)
            },
            |value| if let Value::Timestamp(time) = value { Some(time) } else { None },
        ),
        FieldType::Date => careful.primitives::<Date32Type>(
            |_, _| None,
            |value| if let Value::Date(days) = value { Some(days) } else { None },
        ),
        _ => {
            let probe = Field::new("", field.ty, true);
            let mut record = vec![0; probe.size()];
            let mut checked = |value| probe.set(&mut record, &value).ok().map(|()| value);
            let read = |(row, cell)| careful.read(row, cell, &mut checked).unwrap_or(Value::Null);
            column_of(field, cells.iter().enumerate().map(read))?
        }
    })
}

/// A plain integer that is negative, or longer than eight digits.
#[inline(never)]
fn other_integer(content: &[u8]) -> Option<i64> {
    let is_plain = matches!(content, [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
    is_plain.then(|| str::from_utf8(content).ok()?.parse().ok())?
}

/// Times from a column of dates and one of times of day.
pub(crate) fn read_joined_times(
    [dates, clocks]: [&Cells; 2],
    name: &str,
    mut clock: Clock,
    misfits: &mut Vec<Misfit>,
) -> ArrayRef {
    let read = |(row, (date, time))| {
        let (date, time) = (dates.value(date)?, clocks.value(time)?);
        let refuse = |problem: Problem| {
            let problem = problem.about(quote(&[date, time].join(&b' ')));
            misfits.push(Misfit::of_plan(row, name, problem));
        };
        clock.joined(date, time).map_err(refuse).ok()
    };
    let times: PrimitiveArray<TimestampNanosecondType> =
        dates.iter().zip(clocks.iter()).enumerate().map(read).collect();
    Arc::new(times.with_data_type(timestamp_type()))
}

/// The way for the cells that no quick path takes.
struct Careful<'a> {
    cells: &'a Cells,
    field: &'a Field,
    style: Style,
    buffer: String,
    misfits: &'a mut Vec<Misfit>,
}

impl Careful<'_> {
    #[inline(never)]
    fn read<T>(
        &mut self,
        row: usize,
        cell: Cell,
        convert: impl FnOnce(Value<'static>) -> Option<T>,
    ) -> Option<T> {
        let (content, ty) = (self.cells.value(cell)?, self.field.ty);
        let is_literal = self.cells.is_json_literal(cell);
        let notation = if is_literal { Notation::PLAIN } else { self.style.notation };
        let value = self.style.value(content, ty, notation, &mut self.buffer);
        let refuse = |problem: Problem| {
            self.misfits.push(Misfit::of_plan(row, &self.field.name, problem.about(quote(content))))
        };
        value.and_then(|value| convert(value).ok_or_else(|| does_not_fit(ty))).map_err(refuse).ok()
    }

    #[inline(always)]
    fn primitives<T: ArrowPrimitiveType>(
        mut self,
        quick: impl Fn(&Style, Cell) -> Option<T::Native>,
        convert: impl Fn(Value) -> Option<T::Native> + Copy,
    ) -> ArrayRef {
        let cells = self.cells;
        let (mut null_rows, mut last) = (Vec::new(), None);
        let read = |(row, cell): (usize, Cell)| {
            quick(&self.style, cell).unwrap_or_else(|| {
                // Dates and slowly spelt times tend to repeat.
                let spelt = (cell.of(&cells.text), cells.is_quoted(cell));
                let value = match last {
                    Some((previous, value)) if previous == spelt => Some(value),
                    _ => self.read(row, cell, convert),
                };
                last = value.map(|value| (spelt, value));
                null_rows.extend(value.is_none().then_some(row));
                value.unwrap_or_default()
            })
        };
        let values: Vec<T::Native> = cells.iter().enumerate().map(read).collect();
        let array = PrimitiveArray::<T>::new(values.into(), nulls(cells.len(), &null_rows));
        Arc::new(array.with_data_type(arrow_type(self.field.ty)))
    }
}

fn nulls(len: usize, null_rows: &[usize]) -> Option<NullBuffer> {
    let mut builder = NullBufferBuilder::new(len);
    for &row in null_rows {
        builder.append_n_non_nulls(row - builder.len());
        builder.append_null();
    }
    builder.append_n_non_nulls(len - builder.len());
    builder.finish()
}

/// Cells as text, of any length.
pub(crate) fn strings(
    cells: &Cells,
    name: &str,
    trims: bool,
    misfits: &mut Vec<Misfit>,
) -> Result<ArrayRef> {
    const NOT_ASCII: u64 = 0x8080_8080_8080_8080;
    let text = &cells.text[..];
    let content_of = |cell: Cell| {
        let content = cell.of(text);
        let content = if trims && !cells.is_quoted(cell) { content.trim_ascii() } else { content };
        match cells.habits.syntax {
            _ if content.is_empty() => cells.is_text_when_empty(cell).then_some(content),
            Syntax::Csv(_) => Some(formula::restore(content)),
            Syntax::Json | Syntax::Typed => Some(content),
        }
    };
    let mut bytes = Vec::with_capacity(cells.len() * 8);
    let (mut ends, mut null_rows) = (Vec::with_capacity(cells.len() + 1), Vec::new());
    ends.push(0);
    for (row, cell) in cells.iter().enumerate() {
        match (cell.of(text), cell.word(text)) {
            // A copy of fixed size is no call, and no branch on the length.
            (content @ &[first, ..], Some((word, len @ ..=8)))
                if first > b'\'' && content[len - 1] > b' ' && word & NOT_ASCII == 0 =>
            {
                bytes.extend_from_slice(&word.to_le_bytes());
                bytes.truncate(bytes.len() - 8 + len);
            }
            _ => match content_of(cell).map(|content| str::from_utf8(content).map_err(|_| content))
            {
                Some(Ok(content)) => bytes.extend_from_slice(content.as_bytes()),
                Some(Err(content)) => {
                    misfits.push(Misfit::in_cell(row, name, not_utf8(content)));
                    null_rows.push(row);
                }
                None => null_rows.push(row),
            },
        }
        ends.push(bytes.len() as i32);
    }
    let (ends, nulls) = (OffsetBuffer::new(ends.into()), nulls(cells.len(), &null_rows));
    Ok(Arc::new(StringArray::try_new(ends, bytes.into(), nulls)?))
}
