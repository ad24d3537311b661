//! What the cells of a column say about its type and its spelling.

use ticksnap::{FieldType, Fixed, Number};
use ticksnap_table::roomy_string;

use super::cells::{means_null, quote};
use super::column::{Style, array_items, boolean};
use super::number::{Notation, exact_float};
use super::time::{Clockwork, begins_with_year, moment};
use super::{Cells, Habits};
use crate::{DateOrder, DecimalMark, Error, ReadOptions, Result};

/// Facts that hold for at least one cell. They only accumulate, so chunks combine in any order.
type Facts = u32;
const VALUE: Facts = 1;
const NOT_BOOL: Facts = 1 << 1;
const NOT_ARRAY: Facts = 1 << 2;
const NOT_DAY_FIRST: Facts = 1 << 3;
const NOT_MONTH_FIRST: Facts = 1 << 4;
const ORDER_MATTERS: Facts = 1 << 5;
const HAS_CLOCK: Facts = 1 << 6;
const HAS_POINT: Facts = 1 << 7;
const HAS_COMMA: Facts = 1 << 8;
const PADDED: Facts = 1 << 9;
/// A number with a space or an apostrophe between its thousands.
const SPACED: Facts = 1 << 10;
const NOT_TIME: Facts = NOT_DAY_FIRST | NOT_MONTH_FIRST;

// Under one decimal mark.
const NOT_NUMBER: Facts = 1;
const NOT_INTEGER: Facts = 1 << 1;
const NOT_I64: Facts = 1 << 2;
const NOT_U64: Facts = 1 << 3;
const NOT_FLOAT: Facts = 1 << 4;
const NOT_DECIMAL: Facts = 1 << 5;
const TRAILING_ZERO: Facts = 1 << 6;

#[derive(Clone, Copy, Debug, Default)]
struct Numbers {
    facts: Facts,
    /// The most digits before the mark, and after it.
    whole: usize,
    scale: usize,
}

impl Numbers {
    fn of(content: &[u8], mark: DecimalMark, buffer: &mut String) -> Self {
        let notation = Notation { mark, grouped: true, leading_zeros: false };
        if let Some((_, Some(scale))) = notation.quick(content) {
            let spare_zero = if scale > 1 && content.ends_with(b"0") { TRAILING_ZERO } else { 0 };
            return Self {
                facts: NOT_INTEGER | NOT_I64 | NOT_U64 | spare_zero,
                whole: content.len() - scale - 1,
                scale,
            };
        }
        let Some(text) = notation.normalise(content, buffer) else {
            return Self { facts: NOT_NUMBER, ..Self::default() };
        };
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let is_plain = !text.contains(['e', 'E']);
        let fixed = Fixed::parse(text);
        let facts = [
            (NOT_INTEGER, !text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())),
            (NOT_I64, text.parse::<i64>().is_err()),
            (NOT_U64, text.parse::<u64>().is_err()),
            (NOT_FLOAT, exact_float(text).is_none()),
            (NOT_DECIMAL, fixed.is_none()),
            (TRAILING_ZERO, is_plain && fraction.len() > 1 && fraction.ends_with('0')),
        ];
        let (whole, scale) = match fixed {
            Some(fixed) if !is_plain => (
                (fixed.units.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1)
                    .saturating_sub(fixed.scale.into()),
                fixed.scale.into(),
            ),
            _ => (whole.trim_start_matches(['-', '0']).len(), fraction.len()),
        };
        Self {
            facts: facts.iter().filter(|(_, holds)| *holds).map(|(fact, _)| fact).sum(),
            whole,
            scale,
        }
    }

    fn merge(&mut self, other: Self) {
        *self = Self {
            facts: self.facts | other.facts,
            whole: self.whole.max(other.whole),
            scale: self.scale.max(other.scale),
        };
    }

    /// The first type that holds every value exactly.
    fn ty(self, is_own_output: bool) -> Option<FieldType> {
        let lacks = |facts| self.facts & (facts | NOT_NUMBER) == 0;
        let decimal = (lacks(NOT_DECIMAL) && self.whole + self.scale <= Fixed::MAX_DIGITS.into())
            .then_some(FieldType::Decimal(self.scale as u8));
        let float = lacks(NOT_FLOAT).then_some(FieldType::Number(Number::F64));
        match () {
            () if lacks(NOT_I64) => Some(FieldType::Number(Number::I64)),
            () if lacks(NOT_U64) => Some(FieldType::Number(Number::U64)),
            () if lacks(NOT_INTEGER) => decimal,
            // A read never prints a float with a zero to spare.
            () if is_own_output && !lacks(TRAILING_ZERO) => decimal.or(float),
            () => float.or(decimal),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    facts: Facts,
    /// With a decimal point, and with a decimal comma.
    numbers: [Numbers; 2],
    /// The shortest and the longest cell, spaces and all.
    lengths: Option<(usize, usize)>,
    /// The fewest and the most items in an array, and what those are.
    items: Option<(usize, usize)>,
    item_numbers: Numbers,
    /// A value that could be read in two ways.
    doubtful: Option<String>,
    /// How many values are numbers and how many are not, with the first that is not.
    tally: (u64, u64),
    odd_one: Option<String>,
}

fn widen(range: Option<(usize, usize)>, other: Option<(usize, usize)>) -> Option<(usize, usize)> {
    range.zip(other).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))).or(range).or(other)
}

impl Evidence {
    pub fn gather(cells: Cells) -> Self {
        let (mut evidence, mut buffer, mut previous) = (Self::default(), String::new(), None);
        for &cell in cells.cells {
            let raw = cell.of(cells.text);
            if previous.replace((raw, cell.is_quoted())) == Some((raw, cell.is_quoted())) {
                continue;
            }
            evidence.lengths = widen(
                evidence.lengths,
                Some((raw.len(), raw.len()))
                    .filter(|_| !raw.is_empty() || (cell.is_quoted() && cells.habits.exact_quotes)),
            );
            let had_to_be_quoted = if cells.habits.is_sparse {
                is_quoted_only_for_json(raw)
            } else {
                raw.starts_with(b"[")
            };
            let is_text = cells.habits.is_own_output && cell.is_quoted() && !had_to_be_quoted;
            match cells.value(cell) {
                _ if is_text => evidence.rule_out_all_but_text(),
                Some(content) => {
                    evidence.facts |= if content.len() < raw.len() { PADDED } else { 0 };
                    evidence.add(content, &mut buffer);
                }
                None => {}
            }
        }
        evidence
    }

    fn rule_out_all_but_text(&mut self) {
        self.facts |= VALUE | NOT_BOOL | NOT_ARRAY | NOT_TIME;
        self.numbers.iter_mut().for_each(|numbers| numbers.facts |= NOT_NUMBER);
    }

    fn add(&mut self, content: &[u8], buffer: &mut String) {
        self.facts |= VALUE | if boolean(content).is_none() { NOT_BOOL } else { 0 };
        if let Some((units, None)) = Notation::PLAIN.quick(content) {
            let integer = Numbers {
                facts: if units < 0 { NOT_U64 } else { 0 },
                whole: content.len(),
                scale: 0,
            };
            self.numbers.iter_mut().for_each(|numbers| numbers.merge(integer));
            (self.facts, self.tally.0) = (self.facts | NOT_TIME | NOT_ARRAY, self.tally.0 + 1);
            return;
        }
        // A column that is already known to be text is spared the rest, but for a tally of its start.
        if self.tally.1 < 100 {
            let readings = [DecimalMark::Point, DecimalMark::Comma]
                .map(|mark| Numbers::of(content, mark, buffer));
            self.numbers
                .iter_mut()
                .zip(readings)
                .for_each(|(numbers, reading)| numbers.merge(reading));
            match readings.iter().filter(|reading| reading.facts & NOT_NUMBER == 0).count() {
                0 => {
                    self.tally.1 += 1;
                    self.odd_one.get_or_insert_with(|| quote(content));
                }
                readings => {
                    let marks = if content.contains(&b'.') { HAS_POINT } else { 0 }
                        | if content.contains(&b',') { HAS_COMMA } else { 0 };
                    (self.facts, self.tally.0) = (self.facts | marks, self.tally.0 + 1);
                    self.facts |=
                        if content.iter().any(|byte| matches!(byte, b' ' | b'\'' | 0x80..)) {
                            SPACED
                        } else {
                            0
                        };
                    if readings == 2 && marks != 0 {
                        self.doubtful.get_or_insert_with(|| quote(content));
                    }
                }
            }
        }
        if self.facts & NOT_TIME != NOT_TIME {
            let read = |order| {
                moment(content, order).filter(|moment| {
                    moment.days.is_some() && !content.iter().all(u8::is_ascii_digit)
                })
            };
            let day_first = read(DateOrder::DayFirst);
            let month_first =
                if begins_with_year(content) { day_first } else { read(DateOrder::MonthFirst) };
            self.facts |= if day_first.is_none() { NOT_DAY_FIRST } else { 0 }
                | if month_first.is_none() { NOT_MONTH_FIRST } else { 0 };
            self.facts |= if day_first.or(month_first).is_some_and(|moment| moment.clock.is_some())
            {
                HAS_CLOCK
            } else {
                0
            };
            if day_first.zip(month_first).is_some_and(|(one, other)| one != other) {
                self.facts |= ORDER_MATTERS;
                self.doubtful.get_or_insert_with(|| quote(content));
            }
        }
        match array_items(content).filter(|_| self.facts & NOT_ARRAY == 0) {
            None => self.facts |= NOT_ARRAY,
            Some(items) => {
                let count = items
                    .map(|item| {
                        self.item_numbers.merge(Numbers::of(item, DecimalMark::Point, buffer))
                    })
                    .count();
                self.items = widen(self.items, Some((count, count)));
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.facts |= other.facts;
        self.numbers
            .iter_mut()
            .zip(other.numbers)
            .for_each(|(numbers, other)| numbers.merge(other));
        self.item_numbers.merge(other.item_numbers);
        (self.lengths, self.items) =
            (widen(self.lengths, other.lengths), widen(self.items, other.items));
        self.tally = (self.tally.0 + other.tally.0, self.tally.1 + other.tally.1);
        (self.doubtful, self.odd_one) =
            (self.doubtful.take().or(other.doubtful), self.odd_one.take().or(other.odd_one));
    }

    /// Whether every cell is empty.
    pub fn is_empty(&self) -> bool {
        self.lengths.is_none()
    }

    /// A value that alone makes a column of numbers one of text.
    pub fn odd_one_out(&self) -> Option<&str> {
        self.odd_one.as_deref().filter(|_| self.tally.0 > self.tally.1)
    }

    fn has(&self, facts: Facts) -> bool {
        self.facts & facts != 0
    }

    /// Whether all its values are numbers with a decimal point, and whether with a comma.
    fn marks(&self) -> [bool; 2] {
        self.numbers.map(|numbers| numbers.facts & NOT_NUMBER == 0)
    }

    fn proven_mark(&self) -> Option<DecimalMark> {
        match self.marks() {
            [true, false] => Some(DecimalMark::Point),
            // Points alone, as in 192.168.100.200, are no sign of a decimal comma.
            [false, true] if self.has(HAS_COMMA) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    fn proven_order(&self) -> Option<DateOrder> {
        match self.facts & NOT_TIME {
            NOT_MONTH_FIRST => Some(DateOrder::DayFirst),
            NOT_DAY_FIRST => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// The type that holds every cell exactly.
    pub fn ty(&self, style: &Style, habits: Habits) -> FieldType {
        let text = roomy_string(self.lengths.map_or(0, |(_, longest)| longest));
        let array = match (self.items, self.item_numbers.ty(false)) {
            (Some((fewest, most)), Some(FieldType::Number(number)))
                if fewest == most && !self.has(NOT_ARRAY) =>
            {
                Some(FieldType::Array(number, most as u32))
            }
            _ => None,
        };
        match self.numbers[style.notation.mark as usize].ty(habits.is_own_output) {
            _ if !self.has(VALUE) => text,
            Some(number) => number,
            None if !self.has(NOT_BOOL) => FieldType::Bool,
            None if self.facts & NOT_TIME == NOT_TIME => array.unwrap_or(text),
            None if self.has(HAS_CLOCK) => FieldType::Timestamp,
            None => FieldType::Date,
        }
    }
}

/// How a file as a whole spells things, which settles the columns that do not say.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conventions {
    mark: Option<DecimalMark>,
    order: Option<DateOrder>,
    is_padded: bool,
    habits: Habits,
}

fn unanimous<T: PartialEq + Copy>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}

impl Conventions {
    pub fn of(columns: &[&Evidence], habits: Habits) -> Self {
        let is_padded_value =
            |column: &&Evidence| column.has(PADDED) && column.marks() != [false; 2];
        Self {
            mark: unanimous(columns.iter().filter_map(|column| column.proven_mark())),
            order: unanimous(columns.iter().filter_map(|column| column.proven_order())),
            is_padded: habits.is_padded || columns.iter().any(is_padded_value),
            habits,
        }
    }

    /// How to read the column `name`. `ty` is its type, if that is not to be inferred.
    pub fn style(
        &self,
        name: &str,
        column: &Evidence,
        ty: Option<FieldType>,
        options: &ReadOptions,
    ) -> Result<Style> {
        let ambiguous = |reason| Error::Ambiguous {
            column: name.into(),
            reason: format!("{} {reason}", column.doubtful.as_deref().unwrap_or("it")),
        };
        let proven = options.decimal.or(column.proven_mark()).or(self.mark);
        let has_doubtful_comma = column.marks() == [true; 2] && column.has(HAS_COMMA);
        let mark = match proven {
            Some(mark) => mark,
            // A semicolon is the delimiter of those whose comma is taken.
            None if has_doubtful_comma && self.habits.delimiter == b';' => DecimalMark::Comma,
            None if has_doubtful_comma && !matches!(ty, Some(FieldType::String(_))) => {
                return Err(ambiguous(
                    "could have a decimal comma or a separator of thousands; give --decimal comma or --decimal point",
                ));
            }
            None => DecimalMark::Point,
        };
        let order = options.date_order.or(column.proven_order()).or(self.order);
        if order.is_none()
            && column.facts & (NOT_TIME | ORDER_MATTERS) == ORDER_MATTERS
            && !matches!(ty, Some(FieldType::String(_)))
        {
            return Err(ambiguous(
                "could have its day or its month first; give --date-order dmy or --date-order mdy",
            ));
        }
        // Spaces in cells of one width are the blanks of a positional code, as in a sale condition.
        let is_positional = !self.is_padded
            && column.lengths.is_some_and(|(shortest, longest)| shortest == longest);
        Ok(Style {
            notation: Notation {
                mark,
                grouped: proven.is_some()
                    || !column.has(HAS_POINT | HAS_COMMA) && column.has(SPACED),
                leading_zeros: false,
            },
            clockwork: Clockwork::new(options, order, false),
            trims: !is_positional && !self.habits.is_own_output,
            is_guess: proven.is_none()
                && column.has(HAS_POINT | HAS_COMMA)
                && self.habits.delimiter != b',',
        })
    }
}

/// JSON has no other way to write these.
fn is_quoted_only_for_json(content: &[u8]) -> bool {
    let is_our_time = matches!(
        content,
        [_, _, _, _, b'-', _, _, b'-', _, _]
            | [_, _, _, _, b'-', .., b'.', _, _, _, _, _, _, _, _, _, b'Z']
    );
    is_our_time || matches!(content, b"NaN" | b"inf" | b"-inf")
}

pub(super) fn is_number_or_time(content: &[u8]) -> bool {
    let buffer = &mut String::new();
    let is_number = |mark| {
        Notation { mark, grouped: true, leading_zeros: true }.normalise(content, buffer).is_some()
    };
    content.iter().any(u8::is_ascii_digit)
        && ([DecimalMark::Point, DecimalMark::Comma].into_iter().any(is_number)
            || [DateOrder::DayFirst, DateOrder::MonthFirst]
                .into_iter()
                .any(|order| moment(content, order).is_some()))
}

/// Whether a load would take this text for something else, unless it were quoted.
pub(crate) fn could_be_mistaken(text: &[u8]) -> bool {
    let is_special_float = ["nan", "inf", "infinity"]
        .iter()
        .any(|word| text.strip_prefix(b"-").unwrap_or(text).eq_ignore_ascii_case(word.as_bytes()));
    means_null(text)
        || boolean(text).is_some()
        || is_special_float
        || text.trim_ascii().len() < text.len()
        || is_number_or_time(text)
}
