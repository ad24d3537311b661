//! What the cells of a column say about its type and its spelling. It only accumulates, so the
//! evidence of several batches combines in any order.

use ticksnap::{FieldType, Fixed, Number};

use crate::text::cells::{Cell, Cells, Syntax, means_null, quote};
use crate::text::column::{array_items, boolean};
use crate::text::moment::{begins_with_year, is_dotted, moment, resembles_time};
use crate::text::number::{CURRENCIES, Notation, could_be_code, exact_float, is_special_float};
use crate::text::spelling::{DateOrder, DecimalMark};

/// Something that can be true of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fact {
    /// It does not stand for a null.
    Value,
    /// Whoever wrote it marked it as text.
    Text,
    Bool,
    Array,
    /// `12` or a number of JSON: the same with either decimal mark.
    Unmarked,
    /// `1.5`
    PointOnly,
    /// `1,5`
    CommaOnly,
    /// `1.234`, whose point could separate thousands.
    DoubtfulPoint,
    /// `1,234`
    DoubtfulComma,
    /// `1.234,5` or `1,234,567`, which shows what separates the thousands.
    Grouped,
    /// `1.234.567`
    PointsAlone,
    /// It has a sign or a currency, as no code does.
    Signed,
    /// `110'165`
    LoneApostrophe,
    /// `1'234.5` or `1'234'567`
    Apostrophes,
    /// `007` or `55501E107`
    Code,
    /// `1E5`
    ShortExponent,
    /// `1,22,33`
    List,
    /// `nan` or `inf`, in any letter case.
    Special,
    /// `NAN` or `INF`, which are also tickers.
    Capitals,
    Date,
    DateTime,
    TimeOfDay,
    /// It is a time in a spelling that needs a format.
    ResemblesTime,
    DayFirst,
    MonthFirst,
    /// `01/02/2024`
    EitherOrder,
    /// `01.02.2024`
    EitherOrderDotted,
    /// Its spaces are more than the one that follows a delimiter.
    NotJustIndented,
}

const FACTS: usize = Fact::NotJustIndented as usize + 1;

/// The facts of one cell.
#[derive(Clone, Copy, Default)]
struct Facts(u32);

impl Facts {
    fn note(&mut self, fact: Fact, holds: bool) {
        self.0 |= u32::from(holds) << fact as u32;
    }
}

/// What it takes to hold some numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Digits {
    pub has_fraction: bool,
    has_spare_zero: bool,
    exceeds_i64: bool,
    exceeds_u64: bool,
    exceeds_f64: bool,
    exceeds_decimal: bool,
    /// The most digits before the mark, and after it.
    whole: usize,
    scale: usize,
}

impl Digits {
    /// Of a number that [`Notation::quick`] has read.
    fn of_short(content: &[u8], scale: Option<usize>) -> Self {
        Self {
            has_fraction: scale.is_some(),
            has_spare_zero: scale > Some(1) && content.ends_with(b"0"),
            exceeds_i64: scale.is_some(),
            exceeds_u64: scale.is_some() || content.starts_with(b"-"),
            whole: content.len() - scale.map_or(0, |scale| scale + 1),
            scale: scale.unwrap_or(0),
            ..Self::default()
        }
    }

    fn of(content: &[u8], notation: Notation, buffer: &mut String) -> Option<Self> {
        if let Some((_, scale)) = notation.quick(content) {
            return Some(Self::of_short(content, scale));
        }
        let text = notation.normalise(content, buffer)?;
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let (is_plain, fixed) = (!text.contains(['e', 'E']), Fixed::parse(text));
        let (whole, scale) = match fixed {
            Some(Fixed { units, scale }) if !is_plain => {
                let digits = units.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
                (digits.saturating_sub(scale.into()), scale.into())
            }
            _ => (whole.trim_start_matches(['-', '0']).len(), fraction.len()),
        };
        Some(Self {
            has_fraction: !text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()),
            has_spare_zero: is_plain && fraction.len() > 1 && fraction.ends_with('0'),
            exceeds_i64: text.parse::<i64>().is_err(),
            exceeds_u64: text.parse::<u64>().is_err(),
            exceeds_f64: exact_float(text).is_none(),
            exceeds_decimal: fixed.is_none(),
            whole,
            scale,
        })
    }

    fn merge(&mut self, other: Self) {
        self.has_fraction |= other.has_fraction;
        self.has_spare_zero |= other.has_spare_zero;
        self.exceeds_i64 |= other.exceeds_i64;
        self.exceeds_u64 |= other.exceeds_u64;
        self.exceeds_f64 |= other.exceeds_f64;
        self.exceeds_decimal |= other.exceeds_decimal;
        self.whole = self.whole.max(other.whole);
        self.scale = self.scale.max(other.scale);
    }

    /// The first type that holds every value exactly.
    pub fn ty(self, is_own_output: bool) -> Option<FieldType> {
        let fits = !self.exceeds_decimal && self.whole + self.scale <= Fixed::MAX_DIGITS.into();
        let decimal = fits.then_some(FieldType::Decimal(self.scale as u8));
        let float = (!self.exceeds_f64).then_some(FieldType::Number(Number::F64));
        match self {
            Self { exceeds_i64: false, .. } => Some(FieldType::Number(Number::I64)),
            Self { exceeds_u64: false, .. } => Some(FieldType::Number(Number::U64)),
            Self { has_fraction: false, .. } => decimal,
            // A read never prints a float with a zero to spare.
            Self { has_spare_zero: true, .. } if is_own_output => decimal.or(float),
            _ => float.or(decimal),
        }
    }
}

/// The least and the most of something, once there is any.
pub(crate) type Span<T> = Option<(T, T)>;

pub(crate) fn widen<T: PartialOrd + Copy>(span: &mut Span<T>, other: Span<T>) {
    let Some((least, most)) = other else { return };
    let own = span.get_or_insert((least, most));
    if least < own.0 {
        own.0 = least;
    }
    if most > own.1 {
        own.1 = most;
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    counts: [u64; FACTS],
    /// The first cell of which each fact was true.
    examples: [Option<Box<str>>; FACTS],
    /// With a decimal point, and with a decimal comma.
    digits: [Digits; 2],
    /// Of its cells, spaces and all.
    pub lengths: Span<usize>,
    /// Of its plain numbers.
    pub range: Span<f64>,
    /// How many items its arrays have.
    pub items: Span<usize>,
    pub item_digits: Digits,
    pub currencies: Vec<char>,
}

impl Evidence {
    pub fn gather(cells: &Cells) -> Self {
        let (mut evidence, mut buffer) = (Self::default(), String::new());
        let mut previous = None;
        for cell in cells.iter() {
            let spelt = (cell.of(&cells.text), cells.is_quoted(cell));
            let facts = match previous {
                Some((same, facts)) if same == spelt => facts,
                _ => evidence.examine(cells, cell, &mut buffer),
            };
            previous = Some((spelt, facts));
            let mut bits = facts.0;
            while bits != 0 {
                let fact = bits.trailing_zeros() as usize;
                evidence.counts[fact] += 1;
                evidence.examples[fact].get_or_insert_with(|| quote(spelt.0.trim_ascii()).into());
                bits &= bits - 1;
            }
        }
        evidence
    }

    fn examine(&mut self, cells: &Cells, cell: Cell, buffer: &mut String) -> Facts {
        let (raw, mut facts) = (cell.of(&cells.text), Facts::default());
        if raw.is_empty() && !cells.is_text_when_empty(cell) {
            return facts;
        }
        widen(&mut self.lengths, Some((raw.len(), raw.len())));
        let is_just_indented = raw.strip_prefix(b" ").is_some_and(|rest| !rest.contains(&b' '));
        facts.note(Fact::NotJustIndented, !is_just_indented);
        let had_to_be_quoted = match cells.habits.syntax {
            Syntax::Json => is_quoted_only_for_json(raw),
            _ => raw.starts_with(b"["),
        };
        if cells.habits.is_own_output && cells.is_quoted(cell) && !had_to_be_quoted {
            facts.note(Fact::Value, true);
            facts.note(Fact::Text, true);
        } else if let Some(content) = cells.value(cell) {
            facts.note(Fact::Value, true);
            if !self.examine_number(content, cells.is_json_literal(cell), &mut facts, buffer) {
                facts.note(Fact::Bool, boolean(content).is_some());
                facts.note(Fact::Array, self.examine_array(content, buffer));
                facts.note(Fact::List, is_list(content));
                self.examine_time(content, &mut facts);
            }
        }
        facts
    }

    /// Says whether it is one, with either mark.
    fn examine_number(
        &mut self,
        content: &[u8],
        is_literal: bool,
        facts: &mut Facts,
        buffer: &mut String,
    ) -> bool {
        let plain = str::from_utf8(content).ok().and_then(|text| text.parse::<f64>().ok());
        let finite = plain.filter(|number| number.is_finite());
        widen(&mut self.range, finite.map(|number| (number, number)));
        let count = |mark| content.iter().filter(|&&byte| byte == mark).count();
        let (points, commas) = (count(b'.'), count(b','));
        let mut read = |notation| Digits::of(content, notation, buffer);
        let readings = match is_literal || points + commas == 0 {
            true => [read(Notation::any(DecimalMark::Point)); 2],
            false => [DecimalMark::Point, DecimalMark::Comma].map(|mark| read(Notation::any(mark))),
        };
        let kind = match readings {
            [None, None] => return false,
            _ if is_literal || points + commas == 0 => Fact::Unmarked,
            [Some(_), None] => Fact::PointOnly,
            [None, Some(_)] if commas == 0 => Fact::PointsAlone,
            [None, Some(_)] => Fact::CommaOnly,
            _ if points > 0 => Fact::DoubtfulPoint,
            _ => Fact::DoubtfulComma,
        };
        facts.note(kind, true);
        for (digits, reading) in self.digits.iter_mut().zip(readings) {
            digits.merge(reading.unwrap_or_default());
        }
        if !is_literal {
            facts.note(Fact::Grouped, points + commas > 1);
            self.examine_ornaments(content, points + commas > 0, facts);
        }
        true
    }

    /// What a number has besides its digits and marks.
    fn examine_ornaments(&mut self, content: &[u8], has_mark: bool, facts: &mut Facts) {
        if could_be_code(content) {
            let is_short = matches!(content, [b'1'..=b'9', b'e' | b'E', _] | [_, b'e', _, _]);
            facts.note(if is_short { Fact::ShortExponent } else { Fact::Code }, true);
        }
        if content.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',')) {
            return;
        }
        let text = str::from_utf8(content).unwrap_or_default();
        let currency = text.chars().find(|sign| CURRENCIES.contains(sign));
        self.note_currencies(currency);
        facts.note(Fact::Signed, currency.is_some() || text.starts_with(['-', '−', '+', '(']));
        match text.matches(['\'', '’']).count() {
            0 => {}
            1 if !has_mark => facts.note(Fact::LoneApostrophe, true),
            _ => facts.note(Fact::Apostrophes, true),
        }
        if is_special_float(text.trim_start_matches(['-', '+']).as_bytes()) {
            facts.note(Fact::Special, true);
            facts.note(Fact::Capitals, text.bytes().all(|byte| byte.is_ascii_uppercase()));
        }
    }

    fn note_currencies(&mut self, currencies: impl IntoIterator<Item = char>) {
        for currency in currencies {
            if !self.currencies.contains(&currency) {
                self.currencies.push(currency);
            }
        }
    }

    /// Says whether it is one of numbers.
    fn examine_array(&mut self, content: &[u8], buffer: &mut String) -> bool {
        let Some(items) = array_items(content) else { return false };
        let notation = Notation { takes_codes: false, ..Notation::PLAIN };
        let mut count = 0;
        for item in items {
            let Some(digits) = Digits::of(item, notation, buffer) else { return false };
            self.item_digits.merge(digits);
            count += 1;
        }
        widen(&mut self.items, Some((count, count)));
        true
    }

    fn examine_time(&mut self, content: &[u8], facts: &mut Facts) {
        if !content.iter().any(u8::is_ascii_digit) {
            return;
        }
        let day_first = moment(content, DateOrder::DayFirst);
        let month_first = match begins_with_year(content) {
            true => day_first,
            false => moment(content, DateOrder::MonthFirst),
        };
        let Some(either) = day_first.or(month_first) else {
            return facts.note(Fact::ResemblesTime, resembles_time(content));
        };
        let kind = match (either.days, either.clock) {
            (Some(_), None) => Fact::Date,
            (Some(_), Some(_)) => Fact::DateTime,
            (None, _) => Fact::TimeOfDay,
        };
        facts.note(kind, true);
        match (day_first, month_first) {
            (_, None) => facts.note(Fact::DayFirst, true),
            (None, _) => facts.note(Fact::MonthFirst, true),
            _ if is_dotted(content) => {
                facts.note(Fact::EitherOrderDotted, day_first != month_first)
            }
            _ => facts.note(Fact::EitherOrder, day_first != month_first),
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (fact, example) in other.examples.into_iter().enumerate() {
            self.counts[fact] += other.counts[fact];
            self.examples[fact] = self.examples[fact].take().or(example);
        }
        self.digits.iter_mut().zip(other.digits).for_each(|(own, other)| own.merge(other));
        self.item_digits.merge(other.item_digits);
        widen(&mut self.lengths, other.lengths);
        widen(&mut self.range, other.range);
        widen(&mut self.items, other.items);
        self.note_currencies(other.currencies);
    }

    /// Of how many cells a fact is true.
    pub fn count(&self, fact: Fact) -> u64 {
        self.counts[fact as usize]
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.count(fact) > 0
    }

    /// The first cell of which one of `facts` is true, as messages show it.
    pub fn example(&self, facts: &[Fact]) -> &str {
        facts.iter().find_map(|&fact| self.examples[fact as usize].as_deref()).unwrap_or("it")
    }

    /// How many cells are numbers with this mark.
    pub fn numbers(&self, mark: DecimalMark) -> u64 {
        let own = match mark {
            DecimalMark::Point => self.count(Fact::PointOnly),
            DecimalMark::Comma => self.count(Fact::CommaOnly) + self.count(Fact::PointsAlone),
        };
        let shared = [Fact::Unmarked, Fact::DoubtfulPoint, Fact::DoubtfulComma];
        own + shared.into_iter().map(|fact| self.count(fact)).sum::<u64>()
    }

    pub fn digits(&self, mark: DecimalMark) -> Digits {
        self.digits[mark as usize]
    }

    /// How many cells have a date.
    pub fn dates(&self) -> u64 {
        self.count(Fact::Date) + self.count(Fact::DateTime)
    }

    pub fn longest(&self) -> usize {
        self.lengths.map_or(0, |(_, longest)| longest)
    }
}

fn is_list(content: &[u8]) -> bool {
    content.contains(&b',') && content.iter().all(|byte| matches!(byte, b'0'..=b'9' | b',' | b' '))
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

/// Whether a cell is a number or a time in any spelling, and so hardly the name of a column.
pub fn is_number_or_time(content: &[u8]) -> bool {
    let buffer = &mut String::new();
    let is_number = |mark| Notation::any(mark).normalise(content, buffer).is_some();
    let is_time = |order| moment(content, order).is_some();
    content.iter().any(u8::is_ascii_digit)
        && ([DecimalMark::Point, DecimalMark::Comma].into_iter().any(is_number)
            || [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().any(is_time))
}

/// Whether a load would take this text for something else, unless it were quoted.
pub fn could_be_mistaken(text: &[u8]) -> bool {
    means_null(text)
        || boolean(text).is_some()
        || is_special_float(text.strip_prefix(b"-").unwrap_or(text))
        || text.trim_ascii().len() < text.len()
        || is_number_or_time(text)
}
