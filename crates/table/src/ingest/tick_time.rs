//! Which columns give `TICK_TIME`. If any could, it is never the time of writing unless that was
//! asked for.

use arrow_schema::DataType;
use ticksnap::{FieldType, Schema, TICK_TIME};

use super::evidence::Fact;
use super::judge::Judge;
use super::names::Hint;
use super::options::SaveOptions;
use super::rows::Mark;
use super::survey::{Finding, Survey};
use crate::roles::only;
use crate::text::clock::{Clock, packed_width, since_epoch};
use crate::text::spelling::TimeFormat;
use crate::{Error, Problem, Result};

/// What a column seems to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Look {
    Dates,
    TimesOfDay,
    /// Whole times, or at least its name says so.
    Times,
}

impl Look {
    fn of(column: &Finding) -> Option<Self> {
        use DataType::*;
        let evidence = &column.evidence;
        let are_most = |count: u64| 2 * count > evidence.count(Fact::Value);
        let is_number = are_most(evidence.count(Fact::Unmarked) + evidence.count(Fact::PointOnly));
        let range = evidence.range.filter(|_| is_number);
        let are_all =
            |test: fn(f64) -> bool| range.is_some_and(|(low, high)| test(low) && test(high));
        let is_named = column.hint == Hint::Time;
        match column.value_type() {
            Date32 | Date64 => Some(Self::Dates),
            Time32(_) | Time64(_) => Some(Self::TimesOfDay),
            Timestamp(..) => Some(Self::Times),
            Boolean => None,
            _ if are_most(evidence.count(Fact::Date)) => Some(Self::Dates),
            _ if are_most(evidence.count(Fact::TimeOfDay)) => Some(Self::TimesOfDay),
            _ if are_most(evidence.dates() + evidence.count(Fact::ResemblesTime)) => {
                Some(Self::Times)
            }
            _ if are_most(evidence.count(Fact::Bool)) => None,
            // A volume or an id can be any number.
            _ if !matches!(column.hint, Hint::Time | Hint::Nothing) => None,
            _ if are_all(is_packed_date) => Some(Self::Dates),
            _ if are_all(is_packed_time) || are_all(is_recent_count) => Some(Self::Times),
            _ if is_named && range.is_some() => Some(Self::TimesOfDay),
            _ => is_named.then_some(Self::Times),
        }
    }
}

impl Survey {
    /// Whether any column looks like a time, by its name or by its content.
    pub fn may_hold_times(&self) -> bool {
        self.columns.iter().any(|column| Look::of(column).is_some())
    }
}

/// 20240325
fn is_packed_date(number: f64) -> bool {
    let (month, day) = ((number / 100.0).floor() % 100.0, number % 100.0);
    (19_700_101.0..21_000_101.0).contains(&number)
        && number.fract() == 0.0
        && (1.0..=12.0).contains(&month)
        && (1.0..=31.0).contains(&day)
}

/// 202403250930, with or without seconds and milliseconds.
fn is_packed_time(number: f64) -> bool {
    [1e4, 1e6, 1e9].into_iter().any(|clock| is_packed_date((number / clock).floor()))
}

/// A count since the epoch, in any unit, between 2000 and 2040.
fn is_recent_count(number: f64) -> bool {
    since_epoch(number as i64).is_some_and(|time| (9.46e17..2.21e18).contains(&(time as f64)))
}

/// The places of the columns that give the time: one, a date and a time of day, or none for the
/// time of writing. A column that `stored` has as a field was passed over when that was made.
pub(crate) fn columns(
    survey: &Survey,
    options: &SaveOptions,
    stored: Option<&Schema>,
) -> Result<Vec<usize>> {
    let names = survey.names();
    let find = |name: &str| options.find(&names, name.trim(), "time_field");
    let is_free = |index: &usize| {
        let mut fields = stored.iter().flat_map(|schema| schema.fields());
        !fields.any(|field| field.name.eq_ignore_ascii_case(names[*index]))
    };
    let free = || (0..names.len()).filter(is_free);
    let looks = free().filter_map(|index| Some((index, Look::of(&survey.columns[index])?)));
    let looks: Vec<(usize, Look)> = looks.collect();
    let chosen = match options.time_field.as_deref() {
        Some("now") => return Ok(Vec::new()),
        Some(name) => match name.split_once(',') {
            Some((date, clock)) if find(name).is_err() => {
                return Ok(vec![find(date)?, find(clock)?]);
            }
            _ => Some(find(name)?),
        },
        None => {
            let usual = |wanted| only(&names, wanted).map_err(|_| ask(&names, &looks));
            let marked = free().find(|&index| Mark::Time.is_on(&survey.columns[index].field));
            match usual(&[TICK_TIME])? {
                None => usual(&["time", "timestamp"])?.filter(is_free).or(marked),
                own => own,
            }
        }
    };
    let spelling = &options.spelling;
    let is_described = spelling.time_format.is_some() || spelling.date.is_some();
    let has = |wanted| looks.iter().any(|&(_, look)| look == wanted);
    match chosen {
        None if is_described || !looks.is_empty() => Err(ask(&names, &looks)),
        None => Ok(Vec::new()),
        Some(index)
            if looks.contains(&(index, Look::TimesOfDay)) && has(Look::Dates) && !is_described =>
        {
            let cause = format!("column {:?} has times of day with no date", names[index]);
            let looks =
                looks.iter().filter(|(other, look)| *other == index || *look == Look::Dates);
            Err(Error::Ambiguous(offer(
                Problem::new(cause),
                &names,
                &looks.copied().collect::<Vec<_>>(),
            )))
        }
        Some(index) => Ok(vec![index]),
    }
}

fn ask(names: &[&str], looks: &[(usize, Look)]) -> Error {
    let candidates: Vec<&str> = looks.iter().map(|&(index, _)| names[index]).collect();
    let problem = match candidates.is_empty() {
        true => Problem::new("a time was described, but no column was named for it").or_set(
            "time_field",
            "COLUMN",
            "to name it",
        ),
        false => Problem::new(format!("{candidates:?} may hold the ticks' time")),
    };
    Error::Ambiguous(offer(problem, names, looks))
}

fn offer(mut problem: Problem, names: &[&str], looks: &[(usize, Look)]) -> Problem {
    const OFFERED: usize = 4;
    let named = |wanted| {
        looks.iter().filter(move |(_, look)| *look == wanted).map(|&(index, _)| names[index])
    };
    let pairs = named(Look::Dates)
        .flat_map(|date| named(Look::TimesOfDay).map(move |clock| format!("{date},{clock}")));
    let pairs: Vec<String> = pairs.take(OFFERED).collect();
    let is_alone = |(_, look): &&(usize, Look)| pairs.is_empty() || *look == Look::Times;
    for &(index, _) in looks.iter().filter(is_alone).take(OFFERED) {
        problem = problem.or_set("time_field", names[index], "to take it from that column");
    }
    for pair in pairs {
        problem = problem.or_set("time_field", pair, "to join the date and the time of day");
    }
    problem.or_set("time_field", "now", "for the time of writing")
}

/// The reader of the time in `columns`, and whether later rows could still change it.
pub(crate) fn clock(
    columns: &[&Finding],
    judge: &Judge,
    options: &SaveOptions,
) -> Result<(Clock, bool)> {
    let format = options.spelling.time_format.clone();
    let (first, last) = (columns[0], columns[columns.len() - 1]);
    let has_usual_date = match format {
        Some(TimeFormat::Pattern(_)) => false,
        Some(_) => columns.len() == 2,
        None => true,
    };
    let (mut clock, is_provisional) = match has_usual_date {
        true => {
            let verdict = judge.verdict(first, Some(FieldType::Timestamp))?;
            (verdict.style.clock, verdict.is_provisional)
        }
        false => (Clock::new(&options.spelling), false),
    };
    let is_integer = last.evidence.has(Fact::Unmarked)
        && last.evidence.count(Fact::Unmarked) == last.evidence.count(Fact::Value);
    clock.packed_width = match &format {
        _ if !is_integer => None,
        Some(TimeFormat::Pattern(pattern)) => width_with_fraction(pattern, last)?,
        // Five digits could be a count of seconds, but with six they are above a day's.
        None => last.evidence.range.filter(|(_, most)| (1e5..24e4).contains(most)).map(|_| 6),
        Some(_) => None,
    };
    clock.format = format;
    Ok((clock, is_provisional))
}

/// The digits of a time of day that is an integer and ends in a fraction, such as HHMMSSmmm.
fn width_with_fraction(pattern: &str, column: &Finding) -> Result<Option<usize>> {
    let word = pattern.rsplit(' ').next().unwrap_or(pattern);
    let evidence = &column.evidence;
    let is_open = word.starts_with("%H") && word.ends_with("%f") && packed_width(word) == Some(6);
    // Cells that begin with a zero have lost none.
    if !is_open || evidence.has(Fact::Code) {
        return Ok(None);
    }
    let (longest, most) = (evidence.longest(), evidence.range.map_or(0.0, |(_, most)| most));
    let is_usual = |width| [9, 12, 15].contains(&width);
    if is_usual(longest) {
        return Ok(Some(longest));
    }
    let has_no_hour = most >= 24.0 * 10f64.powi(longest as i32 - 2);
    if has_no_hour && is_usual(longest + 1) {
        return Ok(Some(longest + 1));
    }
    let (name, example) = (column.name(), evidence.example(&[Fact::Unmarked]));
    let cause = format!("column {name:?} is ambiguous: {example} may have lost leading zeros");
    let format = format!("{}%3f", &pattern[..pattern.len() - 2]);
    let purpose = "with the number of digits that the fraction has";
    Err(Error::Ambiguous(Problem::new(cause).or_set("time_format", format, purpose)))
}
