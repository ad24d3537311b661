//! Turning a column of cells into an Arrow array of a given type.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampNanosecondType};
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray, StringArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use ticksnap::{Field, FieldType, Fixed, Number, Value};
use ticksnap_table::{Misfit, arrow_type, column_of};

use super::cells::{NOT_UTF8, quote};
use super::number::{Notation, exact_float, quick_float};
use super::time::Clockwork;
use super::{Cell, Cells};
use crate::output::formula;
use crate::{Error, ReadOptions, Result};

/// How the cells of a column are spelt.
#[derive(Clone, Debug)]
pub(crate) struct Style {
    pub notation: Notation,
    pub clockwork: Clockwork,
    /// Whether the spaces around text are padding.
    pub trims: bool,
    /// Whether later rows could still show the decimal mark to be the other one.
    pub is_guess: bool,
}

impl Style {
    pub fn plain(options: &ReadOptions) -> Self {
        Self {
            notation: Notation::PLAIN,
            clockwork: Clockwork::new(options, options.date_order, false),
            trims: true,
            is_guess: false,
        }
    }

    /// The value of a cell that is neither null nor text. An error ends a sentence about the cell.
    fn value(
        &mut self,
        content: &[u8],
        ty: FieldType,
        buffer: &mut String,
    ) -> Result<Value<'static>, String> {
        let misfit = || format!("does not fit {ty} exactly");
        match ty {
            FieldType::Bool => boolean(content)
                .or(match content {
                    b"0" => Some(false),
                    b"1" => Some(true),
                    _ => None,
                })
                .map(Value::Bool)
                .ok_or_else(misfit),
            FieldType::Timestamp => self.clockwork.time(content).map(Value::Timestamp),
            FieldType::Date => self.clockwork.date(content).map(Value::Date),
            FieldType::String(_) => {
                String::from_utf8(content.into()).map(Value::from).map_err(|_| NOT_UTF8.into())
            }
            FieldType::Bytes(_) => hexadecimal(content)
                .map(Value::from)
                .ok_or_else(|| "is not bytes in hexadecimal".into()),
            FieldType::Number(_) | FieldType::Decimal(_) => {
                number(content, ty, self.notation, buffer).ok_or_else(misfit)
            }
            FieldType::Array(item, _) => {
                let items = array_items(content).map(|items| {
                    items.map(|content| {
                        number(content, FieldType::Number(item), Notation::PLAIN, buffer)
                    })
                });
                items.and_then(Iterator::collect).map(Value::Array).ok_or_else(misfit)
            }
        }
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

/// A value typed on a command line, for a field of type `ty`. With no type, one is guessed.
pub fn parse_value(
    text: &str,
    ty: Option<FieldType>,
    options: &ReadOptions,
) -> Result<Value<'static>> {
    let mut style = Style::plain(options);
    style.clockwork = Clockwork::new(options, options.date_order, true);
    let mut read = |ty| style.value(text.as_bytes(), ty, &mut String::new());
    match ty {
        Some(FieldType::String(_)) => Ok(text.to_owned().into()),
        _ if text.is_empty() => Ok(Value::Null),
        Some(ty) => {
            read(ty).map_err(|reason| Error::invalid("value", format!("{text:?} {reason}")))
        }
        None => Ok(text
            .parse()
            .map(Value::Int)
            .or_else(|_| read(FieldType::Number(Number::F64)))
            .unwrap_or_else(|_| text.to_owned().into())),
    }
}

pub(super) fn boolean(content: &[u8]) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&value| content.eq_ignore_ascii_case(if value { b"true" } else { b"false" }))
}

pub(super) fn array_items(content: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let items = content
        .strip_prefix(b"[")?
        .strip_suffix(b"]")?
        .split(|&byte| byte == b',')
        .map(<[u8]>::trim_ascii);
    Some(items.map(|item| {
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
    cells: Cells,
    field: &Field,
    style: &Style,
    misfits: &mut Vec<Misfit>,
) -> Result<ArrayRef> {
    let (notation, mut careful) = (style.notation, Careful::new(cells, field, style, misfits));
    Ok(match field.ty {
        FieldType::String(_) => strings(cells, &field.name, style.trims, careful.misfits),
        FieldType::Number(Number::I64) => careful.primitives::<Int64Type>(
            #[inline(always)]
            |_, cell| match cell
                .word(cells.text)
                .and_then(|(word, len)| notation.quickest(word, len))
            {
                Some((units, None)) => Some(units),
                _ => other_integer(cells, cell),
            },
            |value| value.as_int()?.try_into().ok(),
        ),
        FieldType::Number(Number::F64) => careful.primitives::<Float64Type>(
            #[inline(always)]
            |_, cell| {
                let quickest =
                    cell.word(cells.text).and_then(|(word, len)| notation.quickest(word, len));
                quickest.or_else(|| notation.quick(cell.of(cells.text))).map(quick_float)
            },
            |value| value.as_f64(),
        ),
        FieldType::Timestamp => careful.primitives::<TimestampNanosecondType>(
            |style, cell| style.clockwork.quick(cell.of(cells.text)),
            |value| if let Value::Timestamp(time) = value { Some(time) } else { None },
        ),
        FieldType::Date => careful.primitives::<Date32Type>(
            |_, _| None,
            |value| if let Value::Date(days) = value { Some(days) } else { None },
        ),
        _ => {
            let (probe, mut record) =
                (Field::new("", field.ty, true), vec![0; field.ty.size() + 1]);
            let mut checked = |value| probe.set(&mut record, &value).ok().map(|()| value);
            column_of(
                field,
                (0..cells.cells.len())
                    .map(|row| careful.read(row, &mut checked).unwrap_or(Value::Null)),
            )?
        }
    })
}

/// A plain integer that is negative, or longer than eight digits.
#[inline(never)]
fn other_integer(cells: Cells, cell: Cell) -> Option<i64> {
    let content = cell.of(cells.text);
    let is_plain = matches!(content, [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..])
        && !cells.is_null_marker(content);
    is_plain.then(|| str::from_utf8(content).ok()?.parse().ok())?
}

/// The column of the ticks' time, from one column of cells or from several joined by spaces.
pub(crate) fn read_times(
    parts: &[Cells],
    name: &str,
    style: &Style,
    misfits: &mut Vec<Misfit>,
) -> Result<ArrayRef> {
    let (field, first_misfit, mut text) =
        (Field::new(name, FieldType::Timestamp, true), misfits.len(), Vec::new());
    let times = match parts {
        [cells] => read_column(*cells, &field, style, misfits)?,
        _ => {
            let contents = |row: usize| {
                parts.iter().map(|part| part.value(part.cells[row])).collect::<Option<Vec<_>>>()
            };
            let join = |row| {
                contents(row)
                    .map_or(Cell::EMPTY, |contents| Cell::append(&mut text, &contents.join(&b' ')))
            };
            let cells: Vec<Cell> = (0..parts[0].cells.len()).map(join).collect();
            read_column(Cells { text: &text, cells: &cells, ..parts[0] }, &field, style, misfits)?
        }
    };
    misfits[first_misfit..].iter_mut().for_each(|misfit| misfit.is_of_type = false);
    Ok(times)
}

/// The way for the cells that no quick path takes.
struct Careful<'a> {
    cells: Cells<'a>,
    field: &'a Field,
    style: Style,
    buffer: String,
    misfits: &'a mut Vec<Misfit>,
}

impl<'a> Careful<'a> {
    fn new(
        cells: Cells<'a>,
        field: &'a Field,
        style: &Style,
        misfits: &'a mut Vec<Misfit>,
    ) -> Self {
        Self { cells, field, style: style.clone(), buffer: String::new(), misfits }
    }

    #[inline(never)]
    fn read<T>(
        &mut self,
        row: usize,
        convert: impl FnOnce(Value<'static>) -> Option<T>,
    ) -> Option<T> {
        let (content, ty) = (self.cells.value(self.cells.cells[row])?, self.field.ty);
        let value = self.style.value(content, ty, &mut self.buffer);
        let value = value
            .and_then(|value| convert(value).ok_or_else(|| format!("does not fit {ty} exactly")));
        value
            .map_err(|reason| {
                self.misfits.push(Misfit::of_type(
                    row,
                    &self.field.name,
                    format!("{} {reason}", quote(content)),
                ))
            })
            .ok()
    }

    #[inline(always)]
    fn primitives<T: ArrowPrimitiveType>(
        mut self,
        quick: impl Fn(&Style, Cell) -> Option<T::Native>,
        convert: impl Fn(Value) -> Option<T::Native> + Copy,
    ) -> ArrayRef {
        let cells = self.cells.cells;
        let (mut null_rows, mut last) = (Vec::new(), None);
        let read = |(row, &cell): (usize, &Cell)| {
            quick(&self.style, cell).unwrap_or_else(|| {
                // Dates and slowly spelt times tend to repeat.
                let content = cell.of(self.cells.text);
                let value = last
                    .filter(|&(previous, _)| previous == content)
                    .map(|(_, value)| value)
                    .or_else(|| self.read(row, convert));
                last = value.map(|value| (content, value));
                null_rows.extend(value.is_none().then_some(row));
                value.unwrap_or_default()
            })
        };
        let values: Vec<T::Native> = cells.iter().enumerate().map(read).collect();
        Arc::new(
            PrimitiveArray::<T>::new(values.into(), nulls(cells.len(), &null_rows))
                .with_data_type(arrow_type(self.field.ty)),
        )
    }
}

fn nulls(len: usize, null_rows: &[usize]) -> Option<arrow_buffer::NullBuffer> {
    let mut builder = NullBufferBuilder::new(len);
    for &row in null_rows {
        builder.append_n_non_nulls(row - builder.len());
        builder.append_null();
    }
    builder.append_n_non_nulls(len - builder.len());
    builder.finish()
}

fn strings(cells: Cells, name: &str, trims: bool, misfits: &mut Vec<Misfit>) -> ArrayRef {
    let build = |keep: &mut dyn FnMut(usize, &[u8]) -> bool, checks: bool| {
        let (mut bytes, mut ends, mut null_rows) = (
            Vec::with_capacity(cells.cells.len() * 8),
            Vec::with_capacity(cells.cells.len() + 1),
            Vec::new(),
        );
        ends.push(0);
        for (row, &cell) in cells.cells.iter().enumerate() {
            let mut content = cell.of(cells.text);
            match (content, cell.word(cells.text)) {
                // A copy of fixed size is no call, and no branch on the length.
                (&[first, ..], Some((word, len @ ..=8)))
                    if first > b'\'' && content[len - 1] > b' ' && !checks =>
                {
                    bytes.extend_from_slice(&word.to_le_bytes());
                    bytes.truncate(bytes.len() - 8 + len);
                }
                _ => {
                    let is_exact = cell.is_quoted() && cells.habits.exact_quotes;
                    content = if trims && !is_exact { content.trim_ascii() } else { content };
                    content =
                        if cells.habits.is_sparse { content } else { formula::restore(content) };
                    if (content.is_empty() && !is_exact) || !keep(row, content) {
                        null_rows.push(row)
                    } else {
                        bytes.extend_from_slice(content)
                    }
                }
            }
            ends.push(bytes.len() as i32);
        }
        StringArray::try_new(
            OffsetBuffer::new(ends.into()),
            bytes.into(),
            nulls(cells.cells.len(), &null_rows),
        )
    };
    let mut is_utf8 = |row, content: &[u8]| {
        str::from_utf8(content)
            .map_err(|_| {
                misfits.push(Misfit::in_cell(row, name, format!("{} {NOT_UTF8}", quote(content))))
            })
            .is_ok()
    };
    Arc::new(
        build(&mut |_, _| true, false)
            .or_else(|_| build(&mut is_utf8, true))
            .expect("every cell was checked"),
    )
}
