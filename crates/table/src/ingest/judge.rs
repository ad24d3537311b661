//! From the evidence of a column of cells to its type and its spelling, or to a question.
//!
//! A cell has one possible value, given its own column and the file's delimiter. Other columns only
//! decide between giving that value and asking.

use ticksnap::{FieldType, Number};

use super::evidence::{Evidence, Fact};
use super::names::Hint;
use super::rows::Mark;
use super::survey::Finding;
use crate::text::cells::{Habits, Syntax};
use crate::text::clock::unclear_order;
use crate::text::column::Style;
use crate::text::number::Notation;
use crate::text::spelling::DecimalMark::{self, Comma, Point};
use crate::text::spelling::{DateOrder, Spelling};
use crate::types::roomy_string;
use crate::{Error, Problem, Result};

/// How strongly the columns of a file speak for a decimal mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Witness {
    #[default]
    None,
    /// A column has it, but might be one of codes or lists.
    Possible,
    Sure,
}

/// How to read one column.
pub(crate) struct Verdict {
    pub ty: FieldType,
    pub style: Style,
    /// Whether later rows could still show that those so far mean something else.
    pub is_provisional: bool,
}

pub(crate) struct Judge<'a> {
    spelling: &'a Spelling,
    habits: Habits,
    /// For a decimal point, and for a decimal comma.
    witnesses: [Witness; 2],
    orders: Vec<DateOrder>,
}

impl<'a> Judge<'a> {
    /// Each of `columns` comes with its type, if that is not to be inferred.
    pub fn new<'f>(
        columns: impl Iterator<Item = (&'f Finding, Option<FieldType>)>,
        habits: Habits,
        spelling: &'a Spelling,
    ) -> Self {
        let mut judge =
            Self { spelling, habits, witnesses: Default::default(), orders: Vec::new() };
        for (column, given) in columns.filter(|(_, ty)| !matches!(ty, Some(FieldType::String(_)))) {
            if 2 * column.evidence.dates() > column.evidence.count(Fact::Value) {
                judge.orders.extend(proven_order(&column.evidence));
            }
            let is_witness = |mark: &DecimalMark| {
                column.is_text()
                    && !matches!(column.hint, Hint::Code | Hint::Time)
                    && is_numeric(column, *mark)
            };
            if let Some(mark) = proven_mark(&column.evidence).filter(is_witness) {
                let is_sure = given.is_some() || is_surely_numeric(column);
                let witness = &mut judge.witnesses[mark as usize];
                *witness = (*witness).max(if is_sure { Witness::Sure } else { Witness::Possible });
            }
        }
        judge
    }

    /// `given` is the column's type, if that is not to be inferred.
    pub fn verdict(&self, column: &Finding, given: Option<FieldType>) -> Result<Verdict> {
        let evidence = &column.evidence;
        let text = roomy_string(evidence.longest());
        let mut verdict = Verdict {
            ty: given.unwrap_or(text),
            style: Style { trims: self.trims(column), ..Style::plain(self.spelling) },
            is_provisional: false,
        };
        let values = evidence.count(Fact::Value);
        let are_all = |count| values > 0 && count == values;
        match given {
            Some(FieldType::Number(_) | FieldType::Decimal(_)) => {
                self.settle_number(column, true, &mut verdict)?
            }
            Some(FieldType::Timestamp | FieldType::Date) => {
                self.settle_order(column, &mut verdict)?
            }
            Some(_) => {}
            None if values == 0 || evidence.has(Fact::Text) => {}
            None if are_all(evidence.count(Fact::Bool)) => verdict.ty = FieldType::Bool,
            None if are_all(evidence.dates()) => {
                let has_clock = evidence.has(Fact::DateTime);
                verdict.ty = if has_clock { FieldType::Timestamp } else { FieldType::Date };
                self.settle_order(column, &mut verdict)?;
            }
            None if are_all(evidence.count(Fact::Array)) => {
                if let (Some((fewest, most)), Some(FieldType::Number(number))) =
                    (evidence.items, evidence.item_digits.ty(false))
                    && fewest == most
                {
                    verdict.ty = FieldType::Array(number, most as u32);
                }
            }
            None => self.settle_number(column, false, &mut verdict)?,
        }
        Ok(verdict)
    }

    /// Spaces in cells of one width are the blanks of a positional code, as in a sale condition.
    fn trims(&self, column: &Finding) -> bool {
        let evidence = &column.evidence;
        let is_positional = evidence.lengths.is_some_and(|(shortest, longest)| shortest == longest)
            && evidence.has(Fact::NotJustIndented)
            && !Mark::Padded.is_on(&column.field);
        !is_positional && !self.habits.is_own_output
    }

    fn settle_order(&self, column: &Finding, verdict: &mut Verdict) -> Result<()> {
        use DateOrder::*;
        let evidence = &column.evidence;
        let order = &mut verdict.style.clock.order;
        *order = order.or(proven_order(evidence));
        let doubts = [Fact::EitherOrder, Fact::EitherOrderDotted];
        let is_mixed = evidence.has(Fact::DayFirst) && evidence.has(Fact::MonthFirst);
        if order.is_some() || !(is_mixed || doubts.iter().any(|&fact| evidence.has(fact))) {
            return Ok(());
        }
        verdict.is_provisional = true;
        let others = [DayFirst, MonthFirst].map(|order| self.orders.contains(&order));
        *order = match (others, evidence.has(Fact::EitherOrder)) {
            _ if is_mixed => None,
            ([_, false], false) | ([true, false], true) => Some(DayFirst),
            ([false, true], true) => Some(MonthFirst),
            _ => None,
        };
        if order.is_none() {
            let example = evidence.example(&[doubts[0], doubts[1], Fact::DayFirst]);
            let cause = format!("{example} could have its day or its month first");
            return Err(ambiguous(column, unclear_order(cause)));
        }
        Ok(())
    }

    /// Leaves a column that is not numeric as text, unless its type `is_given`.
    fn settle_number(&self, column: &Finding, is_given: bool, verdict: &mut Verdict) -> Result<()> {
        let evidence = &column.evidence;
        let has_commas = evidence.has(Fact::CommaOnly) || evidence.has(Fact::DoubtfulComma);
        let could_be_numeric = match self.spelling.decimal {
            Some(mark) => is_numeric(column, mark),
            None if column.hint == Hint::Code && (has_commas || evidence.has(Fact::Grouped)) => {
                false
            }
            None => is_numeric(column, Point) || is_numeric(column, Comma),
        };
        if !is_given && !could_be_numeric {
            return Ok(());
        }
        let mark = match self.spelling.decimal {
            Some(mark) => mark,
            None => self.mark(column, is_given)?,
        };
        let digits = evidence.digits(mark);
        if !is_given {
            let ty = digits.ty(self.habits.is_own_output).filter(|_| is_numeric(column, mark));
            let Some(ty) = ty else { return Ok(()) };
            verdict.ty = ty;
        }
        let has_marks = evidence.numbers(mark) > evidence.count(Fact::Unmarked);
        let is_proven = self.spelling.decimal.is_some() || proven_mark(evidence).is_some();
        let is_doubtful = |fact, of| mark == of && evidence.has(fact);
        let apostrophes = self.spelling.decimal.is_some() || evidence.has(Fact::Apostrophes);
        let takes_codes = column.hint.is_quantity()
            || matches!(verdict.ty, FieldType::Number(Number::F32 | Number::F64))
            || digits.has_fraction;
        verdict.is_provisional = has_marks && !is_proven && self.is_open_to_commas();
        verdict.style.notation = Notation {
            mark,
            // Only with proof: otherwise a later 1,234 must come back here as a misfit.
            grouped: is_proven && self.trusts_separators(column, mark)
                || is_doubtful(Fact::DoubtfulComma, Point)
                || is_doubtful(Fact::DoubtfulPoint, Comma)
                || evidence.has(Fact::PointsAlone) && mark == Comma,
            apostrophes,
            takes_codes,
            currency: evidence.currencies.first().copied(),
        };
        let keep_as_text = |cause: String| {
            let problem = Problem::new(cause);
            problem.or_declare(column.name(), roomy_string(evidence.longest()), "to keep the text")
        };
        let problem = if evidence.has(Fact::LoneApostrophe) && !apostrophes {
            let example = evidence.example(&[Fact::LoneApostrophe]);
            keep_as_text(format!("{example} could be a price in 32nds")).or_set(
                "decimal",
                "point",
                "if the apostrophe separates thousands",
            )
        } else if let [one, other, ..] = evidence.currencies[..] {
            keep_as_text(format!("it has amounts in both {one} and {other}"))
        } else if !is_given && evidence.has(Fact::ShortExponent) && only_exponents_are_odd(column) {
            let example = evidence.example(&[Fact::ShortExponent]);
            let problem = keep_as_text(format!("{example} could be a number or a code"));
            problem.or_declare(column.name(), "f64", "if it is a number")
        } else {
            return Ok(());
        };
        Err(ambiguous(column, problem))
    }

    /// Whether the other mark, should it turn up, is more likely a separator than an odd cell.
    fn trusts_separators(&self, column: &Finding, mark: DecimalMark) -> bool {
        self.spelling.decimal.is_some()
            || column.evidence.has(Fact::Grouped)
            || (mark == Comma) == (self.habits.syntax == Syntax::Csv(b';'))
    }

    /// Whether a comma in a number needs no quotes.
    fn is_open_to_commas(&self) -> bool {
        matches!(self.habits.syntax, Syntax::Csv(delimiter) if delimiter != b',')
    }

    fn mark(&self, column: &Finding, is_given: bool) -> Result<DecimalMark> {
        use Witness::{None as Absent, Sure};
        let evidence = &column.evidence;
        let [points, commas] = self.witnesses;
        // A semicolon is the delimiter of those whose comma is taken.
        let is_european = self.habits.syntax == Syntax::Csv(b';');
        let (doubtful_points, doubtful_commas) =
            (evidence.count(Fact::DoubtfulPoint), evidence.count(Fact::DoubtfulComma));
        // One odd cell must not multiply the others by a thousand.
        let outweighs =
            |proof, doubtful| evidence.has(Fact::Grouped) || evidence.count(proof) >= doubtful;
        let is_contested = evidence.has(Fact::PointOnly) && evidence.has(Fact::CommaOnly);
        let mark = match proven_mark(evidence) {
            _ if is_contested && doubtful_points + doubtful_commas > 0 => None,
            Some(Point) => outweighs(Fact::PointOnly, doubtful_commas).then_some(Point),
            Some(Comma) => {
                let is_customary = self.is_open_to_commas() || commas == Sure;
                let is_number = is_given
                    || evidence.has(Fact::Grouped)
                    || (is_surely_numeric(column) && points < Sure)
                    || (is_customary && points == Absent);
                let may_group = doubtful_points == 0 || is_european || evidence.has(Fact::Grouped);
                (is_number && may_group && outweighs(Fact::CommaOnly, doubtful_points))
                    .then_some(Comma)
            }
            None if is_contested || (doubtful_points > 0 && doubtful_commas > 0) => None,
            None if doubtful_commas > 0 => match (points, commas) {
                (Absent, Sure) => Some(Comma),
                (Absent, _) => is_european.then_some(Comma),
                (_, Absent) => (!is_european).then_some(Point),
                _ => None,
            },
            None if evidence.has(Fact::PointsAlone) => {
                let is_quantity = is_given || column.hint.is_quantity();
                match (
                    is_european && commas == Sure && points == Absent,
                    is_european || is_quantity,
                ) {
                    (true, _) => Some(Comma),
                    (false, true) => None,
                    // As in 192.168.100.200.
                    (false, false) => Some(Point),
                }
            }
            None if doubtful_points > 0 => match (points, commas) {
                (Absent, Sure) if is_european => Some(Comma),
                (Absent, Absent) => (!is_european).then_some(Point),
                (_, Absent) => Some(Point),
                // Lists need quotes there, and prices with commas would be another file's.
                (_, Witness::Possible) => (!self.is_open_to_commas()).then_some(Point),
                (_, Sure) => None,
            },
            None => Some(Point),
        };
        mark.ok_or_else(|| ambiguous(column, unclear_mark(column, is_given)))
    }
}

fn ambiguous(column: &Finding, problem: Problem) -> Error {
    Error::Ambiguous(problem.about(format!("column {:?} is ambiguous:", column.name())))
}

fn unclear_mark(column: &Finding, is_given: bool) -> Problem {
    use Fact::*;
    let evidence = &column.evidence;
    let example = evidence.example(&[DoubtfulComma, DoubtfulPoint, CommaOnly, PointsAlone]);
    let problem = Problem::new(format!("{example} could be read in more than one way"))
        .or_set("decimal", "comma", "if the file's fractions follow a comma")
        .or_set("decimal", "point", "if they follow a point");
    match is_given {
        true => problem,
        false => {
            let text = roomy_string(evidence.longest());
            problem.or_declare(column.name(), text, "if it holds codes or lists")
        }
    }
}

/// The mark that most of the cells have which could have no other.
fn proven_mark(evidence: &Evidence) -> Option<DecimalMark> {
    match evidence.count(Fact::PointOnly).cmp(&evidence.count(Fact::CommaOnly)) {
        std::cmp::Ordering::Greater => Some(Point),
        std::cmp::Ordering::Less => Some(Comma),
        std::cmp::Ordering::Equal => None,
    }
}

fn proven_order(evidence: &Evidence) -> Option<DateOrder> {
    match (evidence.has(Fact::DayFirst), evidence.has(Fact::MonthFirst)) {
        (true, false) => Some(DateOrder::DayFirst),
        (false, true) => Some(DateOrder::MonthFirst),
        _ => None,
    }
}

fn is_surely_numeric(column: &Finding) -> bool {
    let evidence = &column.evidence;
    column.hint.is_quantity() || evidence.has(Fact::Grouped) || evidence.has(Fact::Signed)
}

/// Whether nothing but a cell like `1E5` speaks for a float.
fn only_exponents_are_odd(column: &Finding) -> bool {
    let evidence = &column.evidence;
    !column.hint.is_quantity() && evidence.count(Fact::Unmarked) == evidence.count(Fact::Value)
}

/// Whether a column is one of numbers, in which any other cell is a bad row.
fn is_numeric(column: &Finding, mark: DecimalMark) -> bool {
    let evidence = &column.evidence;
    let (values, numbers) = (evidence.count(Fact::Value), evidence.numbers(mark));
    let (odd, has_digits) = (values - numbers, numbers > evidence.count(Fact::Special));
    let has_marks = numbers > evidence.count(Fact::Unmarked);
    let has_codes = evidence.has(Fact::Code) && !has_marks;
    match column.hint {
        _ if numbers == 0 || evidence.has(Fact::Text) => false,
        Hint::Price | Hint::Amount => has_digits || odd == 0,
        Hint::Code => has_digits && odd == 0 && !has_codes && !evidence.has(Fact::ShortExponent),
        _ if !has_digits => odd == 0 && !evidence.has(Fact::Capitals),
        _ if has_codes || (evidence.has(Fact::List) && (mark == Comma || !has_marks)) => false,
        _ if evidence.digits(mark).has_fraction => numbers >= odd,
        // Whole numbers among words are more often codes, unless the words are a rare exception.
        _ => {
            odd == 0
                || (evidence.longest() > 1 && numbers >= odd && (odd == 1 || odd * 10 < values))
        }
    }
}
