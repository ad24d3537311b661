//! Dates and times in text.

use jiff::civil::Date;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use ticksnap::Fixed;

use super::number::eight_digits;
use crate::{DateOrder, ReadOptions, TimeFormat};

const SECOND: i64 = 1_000_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;
const UNCLEAR_UNIT: &str = "is a number whose unit is unclear; give --time-format epoch-s, epoch-ms, epoch-us, \
                            epoch-ns or seconds-of-day, or a pattern such as %H%M%S%f";
const EPOCH: Date = Date::constant(1970, 1, 1);

/// The parts that a cell has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Moment {
    /// Since the epoch.
    pub days: Option<i32>,
    /// Nanoseconds since midnight.
    pub clock: Option<i64>,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
}

fn days_of(date: Date) -> i32 {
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
            // Nobody writes the month first with dots.
            if order == DateOrder::DayFirst || separator == b'.' {
                (year, second, first)
            } else {
                (year, first, second)
            }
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

pub(super) fn begins_with_year(content: &[u8]) -> bool {
    content.first_chunk::<4>().is_some_and(|year| year.iter().all(u8::is_ascii_digit))
}

/// A date, a date and a time, or a time alone, in any usual spelling.
pub(super) fn moment(content: &[u8], order: DateOrder) -> Option<Moment> {
    let mut text = content;
    let days = date(&mut text, order);
    match days {
        None => text = content,
        Some(_) if text.is_empty() => return Some(Moment { days, ..Moment::default() }),
        Some(_) => while skip(&mut text, b"TtD -,_").is_some() {},
    }
    Some(Moment { days, clock: Some(clock(&mut text, days.is_some())?), offset: offset(text)? })
}

/// Turns cells into nanoseconds since the epoch. An error is the end of a sentence about the cell.
#[derive(Clone, Debug)]
pub(crate) struct Clockwork {
    pub order: Option<DateOrder>,
    /// Only for the column of the ticks' time, which may also be a count since the epoch.
    pub format: Option<TimeFormat>,
    pub is_tick_time: bool,
    date: Option<i32>,
    zone: Option<TimeZone>,
    /// The last date that was read in ISO form, since the next most likely is the same.
    last_date: ([u8; 10], i32),
}

impl Clockwork {
    pub fn new(options: &ReadOptions, order: Option<DateOrder>, is_tick_time: bool) -> Self {
        Self {
            order,
            format: options.time_format.clone().filter(|_| is_tick_time),
            is_tick_time,
            date: options.date.map(days_of),
            zone: options.timezone.clone().filter(|zone| *zone != TimeZone::UTC),
            last_date: (*b"1970-01-01", 0),
        }
    }

    pub fn is_utc(&self) -> bool {
        self.zone.is_none()
    }

    /// `2024-01-02T03:04:05.678Z` and its close kin, on the same date as the last.
    #[inline(always)]
    pub fn quick(&self, content: &[u8]) -> Option<i64> {
        const ZEROS: u64 = u64::from_le_bytes(*b"00000000");
        let not_digits = |digits: u64| {
            (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080
        };

        let (date, [b'T' | b' ', rest @ ..]) = content.split_first_chunk::<10>()? else {
            return None;
        };
        let (clock, mut rest) = rest.split_first_chunk::<8>()?;
        let clock = u64::from_le_bytes(*clock) ^ u64::from_le_bytes(*b"00:00:00");
        if *date != self.last_date.0
            || self.format.is_some()
            || not_digits(clock) | clock & 0x0000_ff00_00ff_0000 != 0
        {
            return None;
        }
        let [hour, minute, second] =
            [0, 24, 48].map(|at| ((clock >> at) & 0xff) * 10 + ((clock >> (at + 8)) & 0xff));
        let mut fraction = 0;
        if let [b'.', after @ ..] = rest {
            // The last eight bytes are there even when fewer follow the point.
            let word = after.first_chunk().map_or_else(
                || {
                    u64::from_le_bytes(*content.last_chunk().unwrap_or(&[0; 8]))
                        .checked_shr(64 - 8 * after.len() as u32)
                },
                |word| Some(u64::from_le_bytes(*word)),
            )? ^ ZEROS;
            let len = not_digits(word).trailing_zeros() / 8;
            fraction = eight_digits(word & u64::MAX.checked_shr(64 - 8 * len)?) as i64 * 10;
            rest = &after[len as usize..];
            if let [last @ b'0'..=b'9', after @ ..] = rest {
                (fraction, rest) = (fraction + i64::from(last - b'0'), after);
            }
        }
        let is_utc =
            matches!(rest, b"Z" | b"+00:00" | b"+0000") || (rest.is_empty() && self.zone.is_none());
        let clock = (hour * 3600 + minute * 60 + second) as i64 * SECOND + fraction;
        (is_utc && hour < 24 && minute < 60 && second < 60)
            .then(|| i64::from(self.last_date.1).checked_mul(DAY)?.checked_add(clock))?
    }

    pub fn time(&mut self, content: &[u8]) -> Result<i64, String> {
        let number = || match str::from_utf8(content).ok()? {
            text if text.contains(',') => Fixed::parse(&text.replace(',', ".")),
            text => Fixed::parse(text),
        };
        let in_units = |digits| number()?.rescale(digits)?.units.try_into().ok();
        let moment = match &self.format {
            Some(TimeFormat::Epoch(digits)) => {
                return in_units(*digits).ok_or(
                    "is not a whole number of nanoseconds in range, in the unit of --time-format"
                        .into(),
                );
            }
            Some(TimeFormat::SecondsOfDay) => {
                let clock = in_units(9).filter(|clock| (0..DAY).contains(clock));
                Moment {
                    clock: Some(clock.ok_or("is not a number of seconds within a day")?),
                    ..Moment::default()
                }
            }
            Some(TimeFormat::Pattern(pattern)) => by_pattern(pattern, content)
                .map_err(|error| format!("does not match --time-format {pattern:?}: {error}"))?,
            None => match self
                .is_tick_time
                .then(number)
                .flatten()
                .map(ticksnap_table::epoch_nanoseconds)
            {
                Some(Some(time)) => return Ok(time),
                Some(None) => self.moment(content).map_err(|_| UNCLEAR_UNIT)?,
                None => self.moment(content)?,
            },
        };
        self.resolve(moment)
    }

    /// Days since the epoch.
    pub fn date(&mut self, content: &[u8]) -> Result<i32, String> {
        match self.moment(content)? {
            Moment { days: Some(days), clock: None | Some(0), offset: None } => Ok(days),
            _ => Err("is not a date alone".into()),
        }
    }

    fn moment(&mut self, content: &[u8]) -> Result<Moment, String> {
        let [day_first, month_first] = [DateOrder::DayFirst, DateOrder::MonthFirst]
            .map(|order| move || moment(content, order));
        let moment = match self.order {
            _ if begins_with_year(content) => day_first(),
            Some(order) => moment(content, order),
            None => match (day_first(), month_first()) {
                (Some(one), Some(other)) if one != other => {
                    return Err(
                        "could have its day or its month first; give --date-order dmy or mdy"
                            .into(),
                    );
                }
                (one, other) => one.or(other),
            },
        };
        // Eight digits are a date only if they are a likely one.
        let is_likely = |moment: &Moment| {
            !content.iter().all(u8::is_ascii_digit)
                || moment.days.is_some_and(|days| (-25_567..84_006).contains(&days))
        };
        let moment = moment.filter(is_likely).ok_or(match self.is_tick_time {
            true => "is not a time in a usual spelling; describe it with --time-format",
            false => "is not a date or a time in a usual spelling",
        })?;
        if let (Some(days), Some(date @ [_, _, _, _, b'-', _, _, b'-', _, b'0'..=b'9'])) =
            (moment.days, content.first_chunk())
        {
            self.last_date = (*date, days);
        }
        Ok(moment)
    }

    fn resolve(&self, moment: Moment) -> Result<i64, String> {
        const RANGE: &str = "lies outside the years 1678 to 2261";
        let days = moment
            .days
            .or(self.date)
            .ok_or("is a time of day with no date; give the day with --date YYYY-MM-DD, or its column with --time-field DATE,TIME")?;
        let local = i128::from(days) * i128::from(DAY) + i128::from(moment.clock.unwrap_or(0));
        let offset = match (moment.offset, &self.zone) {
            (Some(offset), _) => offset,
            (None, None) => 0,
            (None, Some(zone)) => {
                let civil = Offset::UTC
                    .to_datetime(jiff::Timestamp::from_nanosecond(local).map_err(|_| RANGE)?);
                match zone.to_ambiguous_timestamp(civil).offset() {
                    AmbiguousOffset::Unambiguous { offset } => offset.seconds(),
                    AmbiguousOffset::Gap { before, after }
                    | AmbiguousOffset::Fold { before, after } => {
                        let problem = if before < after { "is skipped" } else { "comes twice" };
                        return Err(format!(
                            "{problem} when the clocks change for daylight saving; give --timezone a fixed offset, {before} or {after}"
                        ));
                    }
                }
            }
        };
        (local - i128::from(offset) * i128::from(SECOND)).try_into().map_err(|_| RANGE.into())
    }
}

fn by_pattern(pattern: &str, content: &[u8]) -> Result<Moment, jiff::Error> {
    let parts = BrokenDownTime::parse(pattern, content)?;
    let (date, time, offset) = match parts.iana_time_zone().is_some() || pattern.contains("%s") {
        true => {
            let instant = parts
                .to_zoned_datetime()
                .map(|zoned| zoned.timestamp())
                .or_else(|_| parts.to_timestamp())?;
            let utc = Offset::UTC.to_datetime(instant);
            (Some(utc.date()), utc.time(), Some(0))
        }
        false => {
            let has_date =
                parts.year().is_some() || parts.month().is_some() || parts.day().is_some();
            (
                has_date.then(|| parts.to_date()).transpose()?,
                parts.to_time()?,
                parts.offset().map(Offset::seconds),
            )
        }
    };
    let clock = time.duration_since(jiff::civil::Time::midnight()).as_nanos() as i64;
    Ok(Moment { days: date.map(days_of), clock: Some(clock), offset })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn clockwork() -> Clockwork {
        Clockwork::new(&ReadOptions::default(), None, true)
    }

    #[test]
    fn the_usual_spellings_agree() {
        let spellings = [
            "2024-03-25T14:30:00Z",
            "2024-03-25 14:30",
            "2024/3/25 2:30:00 PM",
            "2024.03.25D14:30:00.000000000",
            "20240325T143000Z",
            "20240325-14:30:00.000",
            "20240325143000",
            "25.03.2024 14:30",
            "25/03/2024 14:30:00",
            "3/25/2024 14:30",
            "25 Mar 2024 14:30",
            "March 25, 2024 2:30 pm",
            "2024-03-25T10:30:00-04:00",
            "2024-03-25 20:00:00,0+0530",
            "2024-03-25 14:30:00 UTC",
            "1711377000",
            "1711377000.000",
            "1711377000000",
            "1711377000000000",
            "1711377000000000000",
        ];
        for text in spellings {
            assert_eq!(clockwork().time(text.as_bytes()), Ok(1_711_377_000 * SECOND), "{text}");
        }
        for text in [
            "2024-02-30",
            "2024-03-25T24:00",
            "2024-03-25T14:30:00.0000000001",
            "2024-03-25 14:30 EST",
            "9999-01-01",
            "3/25/24",
        ] {
            assert!(clockwork().time(text.as_bytes()).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 20_000, ..ProptestConfig::default() })]

        #[test]
        fn the_quick_reading_agrees_with_the_careful_one(text in "1970-01-01[T ][0-2][0-9][:;][0-6][0-9]:[0-6][0-9:](\\.[0-9]{0,10})?(Z|\\+00:00|\\+01|x)?") {
            if let Some(quick) = clockwork().quick(text.as_bytes()) {
                prop_assert_eq!(Ok(quick), clockwork().time(text.as_bytes()));
            }
        }
    }
}
