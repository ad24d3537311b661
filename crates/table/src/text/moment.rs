//! The usual spellings of dates and times.

use jiff::civil::Date;
use jiff::fmt::strtime::BrokenDownTime;

use super::spelling::DateOrder;

pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;
pub(crate) const EPOCH: Date = Date::constant(1970, 1, 1);
const BEFORE_CLOCK: &[u8] = b"TtD -,_";

/// The parts that a cell has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Moment {
    /// Since the epoch.
    pub days: Option<i32>,
    /// Nanoseconds since midnight.
    pub clock: Option<i64>,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
}

pub(crate) fn days_of(date: Date) -> i32 {
    (date.duration_since(EPOCH).as_secs() / 86_400) as i32
}

/// Between `least` and `most` digits from the start of `text`, which is advanced past them.
#[inline(always)]
fn digits(text: &mut &[u8], least: usize, most: usize) -> Option<i32> {
    let len = text.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
    let value = text[..len].iter().fold(0, |value, digit| value * 10 + i32::from(digit - b'0'));
    *text = &text[len..];
    (len >= least).then_some(value)
}

#[inline(always)]
fn skip(text: &mut &[u8], any_of: &[u8]) -> Option<u8> {
    let (&first, rest) = text.split_first().filter(|(first, _)| any_of.contains(first))?;
    *text = rest;
    Some(first)
}

fn date(text: &mut &[u8], order: DateOrder) -> Option<i32> {
    if text.iter().take(4).any(u8::is_ascii_alphabetic) {
        let formats =
            ["%d %B %Y", "%d %b %Y", "%d-%b-%Y", "%d%b%Y", "%B %d, %Y", "%b %d, %Y", "%b %d %Y"];
        let (parts, len) =
            formats.iter().find_map(|format| BrokenDownTime::parse_prefix(format, *text).ok())?;
        *text = &text[len..];
        return parts.to_date().ok().filter(|date| date.year() >= 1000).map(days_of);
    }
    let (year, month, day) = match text.iter().take_while(|byte| byte.is_ascii_digit()).count() {
        8 | 14 => (digits(text, 4, 4)?, digits(text, 2, 2)?, digits(text, 2, 2)?),
        4 => {
            let (year, separator) = (digits(text, 4, 4)?, skip(text, b"-/.")?);
            (year, digits(text, 1, 2)?, skip(text, &[separator]).and(digits(text, 1, 2))?)
        }
        _ => {
            let (first, separator) = (digits(text, 1, 2)?, skip(text, b"-/.")?);
            let (second, year) =
                (digits(text, 1, 2)?, skip(text, &[separator]).and(digits(text, 4, 4))?);
            if order == DateOrder::DayFirst { (year, second, first) } else { (year, first, second) }
        }
    };
    Date::new(year as i16, month as i8, day as i8).ok().map(days_of)
}

fn clock(text: &mut &[u8], has_date: bool) -> Option<i64> {
    let is_compact = has_date && text.iter().take_while(|byte| byte.is_ascii_digit()).count() == 6;
    let mut hour = digits(text, 1, 2)?;
    let (minute, second) = match is_compact {
        true => (digits(text, 2, 2)?, digits(text, 2, 2)?),
        false => (
            skip(text, b":").and(digits(text, 2, 2))?,
            skip(text, b":").map_or(Some(0), |_| digits(text, 2, 2))?,
        ),
    };
    let mut fraction = 0;
    if skip(text, b".,").is_some() {
        let before = text.len();
        fraction = i64::from(digits(text, 1, 9)?) * 10i64.pow(9 - (before - text.len()) as u32);
        while skip(text, b"0").is_some() {}
    }
    if let [half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M', rest @ ..] = text.trim_ascii_start() {
        hour = (1..=12)
            .contains(&hour)
            .then_some(hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 })?;
        *text = rest;
    }
    (hour < 24 && minute < 60 && second < 60)
        .then_some(i64::from(hour * 3600 + minute * 60 + second) * SECOND + fraction)
}

/// All of `text` as a zone: `Some(None)` if it is empty.
#[inline]
fn offset(text: &[u8]) -> Option<Option<i32>> {
    let text = text.trim_ascii_start();
    let mut rest = [&b"UTC"[..], b"GMT", b"Z", b"z"]
        .iter()
        .find_map(|name| text.strip_prefix(*name))
        .unwrap_or(text);
    if rest.is_empty() {
        return Some((!text.is_empty()).then_some(0));
    }
    let (sign, hours) =
        (if skip(&mut rest, b"+-")? == b'-' { -1 } else { 1 }, digits(&mut rest, 2, 2)?);
    let minutes = if skip(&mut rest, b":").is_some() || !rest.is_empty() {
        digits(&mut rest, 2, 2)?
    } else {
        0
    };
    (rest.is_empty() && hours < 24 && minutes < 60)
        .then_some(Some(sign * (hours * 3600 + minutes * 60)))
}

pub(crate) fn begins_with_year(content: &[u8]) -> bool {
    content.first_chunk::<4>().is_some_and(|year| year.iter().all(u8::is_ascii_digit))
}

/// Whether a date that ends with its year has dots, with which the day comes first by custom.
pub(crate) fn is_dotted(content: &[u8]) -> bool {
    content.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b'.')
}

/// A date, a date and a time, or a time alone, in any usual spelling.
pub(crate) fn moment(content: &[u8], order: DateOrder) -> Option<Moment> {
    let mut text = content;
    let days = date(&mut text, order);
    match days {
        None => text = content,
        Some(_) if text.is_empty() => return Some(Moment { days, ..Moment::default() }),
        Some(_) => while skip(&mut text, BEFORE_CLOCK).is_some() {},
    }
    Some(Moment { days, clock: Some(clock(&mut text, days.is_some())?), offset: offset(text)? })
}

/// A time of day as the digits HHMMSS, with any leading zeros that an integer has lost.
pub(crate) fn packed_clock(content: &[u8]) -> Option<i64> {
    let padded = format!("{:0>6}", str::from_utf8(content).ok()?);
    let mut text = padded.as_bytes();
    clock(&mut text, true).filter(|_| text.is_empty())
}

/// Whether text begins with a date and goes on with a time of day, however it ends.
pub(crate) fn begins_with_time(content: &[u8]) -> bool {
    [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().any(|order| {
        let mut text = content;
        date(&mut text, order).is_some()
            && skip(&mut text, BEFORE_CLOCK).is_some()
            && clock(&mut text, true).is_some()
    })
}

/// Spellings that mean a time to anyone, but that need a format to be read: `3/25/24`,
/// `Mon Mar 25 09:30:00 2024`.
pub(crate) fn resembles_time(content: &[u8]) -> bool {
    let has_clock = content
        .windows(5)
        .any(|window| matches!(window, [b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']));
    let mut text = content;
    let is_short_date = digits(&mut text, 1, 2).is_some()
        && skip(&mut text, b"/-.").is_some_and(|separator| {
            let month = text.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            text = &text[month..];
            (1..=3).contains(&month) && skip(&mut text, &[separator]).is_some()
        })
        && digits(&mut text, 2, 2).is_some()
        && text.is_empty();
    is_short_date || (has_clock && content.len() <= 48) || begins_with_time(content)
}
