//! The one reader of times, for cells, columns and single values alike.

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use ticksnap::Fixed;

use super::moment::{
    DAY, Moment, SECOND, begins_with_year, days_of, is_dotted, moment, packed_clock,
};
use super::number::eight_digits;
use super::spelling::{DateOrder, Spelling, TimeFormat};
use crate::Problem;

/// An error is the end of a sentence about the value.
type Reading<T> = Result<T, Problem>;

pub(crate) fn out_of_range() -> Problem {
    Problem::new("lies outside the years 1678 to 2261")
}

pub(crate) fn unclear_order(cause: String) -> Problem {
    let problem = Problem::new(cause).or_set("date_order", "dmy", "if the day comes first");
    problem.or_set("date_order", "mdy", "if the month does")
}

fn unclear_unit() -> Problem {
    Problem::new("is a number whose unit is unclear").or_set(
        "time_format",
        "FORMAT",
        "with epoch-s, epoch-ms, epoch-us, epoch-ns, seconds-of-day, or a pattern such as %H%M%S%3f",
    )
}

/// A count of seconds, milliseconds, microseconds or nanoseconds since the epoch, as nanoseconds.
/// At most one of those units puts it between 1990 and 2100; `None` means that none does.
#[inline]
pub(crate) fn since_epoch(count: i64) -> Option<i64> {
    const PLAUSIBLE: std::ops::Range<i64> = 631_152_000 * SECOND..4_102_444_800 * SECOND;
    let mut readings = [1, 1000, 1_000_000, SECOND].into_iter();
    readings.find_map(|unit| count.checked_mul(unit).filter(|time| PLAUSIBLE.contains(time)))
}

/// The digits of a pattern's word that has only digits, such as `%H%M`. A `%f` with no number of
/// digits counts none.
pub(crate) fn packed_width(word: &str) -> Option<usize> {
    let width = |directive: &str| match directive.as_bytes() {
        b"Y" => Some(4),
        b"y" | b"m" | b"d" | b"H" | b"M" | b"S" => Some(2),
        b"f" => Some(0),
        &[digits @ b'1'..=b'9', b'f'] => Some(usize::from(digits - b'0')),
        _ => None,
    };
    word.strip_prefix('%')?.split('%').map(width).sum()
}

/// Turns values into nanoseconds since the epoch.
#[derive(Clone, Debug)]
pub(crate) struct Clock {
    pub order: Option<DateOrder>,
    /// Only the ticks' own time has one.
    pub format: Option<TimeFormat>,
    /// The digits of a time of day that is an integer, where the format leaves that open.
    pub packed_width: Option<usize>,
    date: Option<i32>,
    zone: Option<TimeZone>,
    /// The last date that was read in ISO form, since the next most likely is the same.
    last_date: ([u8; 10], i32),
}

impl Clock {
    pub fn new(spelling: &Spelling) -> Self {
        Self {
            order: spelling.date_order,
            format: None,
            packed_width: None,
            date: spelling.date.map(days_of),
            zone: spelling.timezone.clone().filter(|zone| *zone != TimeZone::UTC),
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

    /// A whole number, if it is a count since the epoch. `None` means that it needs [`Self::time`].
    #[inline]
    pub fn count(&self, count: i64) -> Option<i64> {
        match self.format {
            None => since_epoch(count),
            Some(TimeFormat::Epoch(digits)) => count.checked_mul(10i64.pow(digits.into())),
            Some(_) => None,
        }
    }

    pub fn time(&mut self, content: &[u8]) -> Reading<i64> {
        let whole = str::from_utf8(content).ok().and_then(|text| text.parse().ok());
        if let Some(time) = whole.and_then(|count| self.count(count)) {
            return Ok(time);
        }
        let moment = match (&self.format, number(content)) {
            (Some(TimeFormat::Pattern(pattern)), _) => return self.by_pattern(pattern, content),
            (Some(TimeFormat::Epoch(digits)), count) => {
                let time = count.and_then(|count| in_units(count, *digits));
                let cause = "is not a whole number of nanoseconds in range, in the format's unit";
                return time.ok_or_else(|| Problem::new(cause));
            }
            (Some(TimeFormat::SecondsOfDay), _) => {
                Moment { clock: Some(seconds_of_day(content)?), ..Moment::default() }
            }
            (None, Some(count)) => {
                let mut readings = [0, 3, 6, 9].into_iter().filter_map(|to| in_units(count, to));
                match readings.find(|&time| since_epoch(time) == Some(time)) {
                    Some(time) => return Ok(time),
                    None => self.moment(content).map_err(|_| unclear_unit())?,
                }
            }
            (None, None) => self.moment(content)?,
        };
        self.resolve(moment, self.zone.as_ref())
    }

    /// A time from a cell with its date and one with its time of day.
    pub fn joined(&mut self, date: &[u8], clock: &[u8]) -> Reading<i64> {
        let of_day = |clock| Moment { clock: Some(clock), ..Moment::default() };
        let clock = match &self.format {
            Some(TimeFormat::Pattern(pattern)) => {
                return self.by_pattern(pattern, &[date, clock].join(&b' '));
            }
            Some(TimeFormat::SecondsOfDay) => of_day(seconds_of_day(clock)?),
            Some(TimeFormat::Epoch(digits)) => {
                let count = number(clock).and_then(|count| in_units(count, *digits));
                let count = count.filter(|count| (0..DAY).contains(count));
                of_day(count.ok_or_else(|| Problem::new("has no count within a day"))?)
            }
            None if number(clock).is_some() => {
                let packed = packed_clock(clock).filter(|_| self.packed_width == Some(6));
                of_day(packed.ok_or_else(unclear_unit)?)
            }
            None => self.moment(clock)?,
        };
        if clock.days.is_some() {
            return Err(Problem::new("has a date in both of its columns"));
        }
        let days = Some(self.date(date)?);
        self.resolve(Moment { days, ..clock }, self.zone.as_ref())
    }

    /// A time that was counted from the epoch as if its zone were UTC.
    pub fn local(&self, time: i64) -> Reading<i64> {
        let (days, clock) = (time.div_euclid(DAY) as i32, time.rem_euclid(DAY));
        let moment = Moment { days: Some(days), clock: Some(clock), offset: None };
        self.resolve(moment, self.zone.as_ref())
    }

    /// Days since the epoch.
    pub fn date(&mut self, content: &[u8]) -> Reading<i32> {
        match self.moment(content)? {
            Moment { days: Some(days), clock: None | Some(0), offset: None | Some(0) } => Ok(days),
            _ => Err(Problem::new("is not a date alone")),
        }
    }

    fn moment(&mut self, content: &[u8]) -> Reading<Moment> {
        let moment = match self.order {
            Some(order) => moment(content, order),
            None if begins_with_year(content) => moment(content, DateOrder::DayFirst),
            None => {
                match [DateOrder::DayFirst, DateOrder::MonthFirst].map(|it| moment(content, it)) {
                    [Some(one), Some(other)] if one != other && !is_dotted(content) => {
                        return Err(unclear_order("could have its day or its month first".into()));
                    }
                    [one, other] => one.or(other),
                }
            }
        };
        // Digits alone are a date only if they are a likely one, or the usual mark of no expiry.
        let is_likely = |moment: &Moment| {
            !content.iter().all(u8::is_ascii_digit)
                || content == b"99991231"
                || moment.days.is_some_and(|days| (-25_567..84_006).contains(&days))
        };
        let moment = moment
            .filter(is_likely)
            .ok_or_else(|| Problem::new("is not a date or a time in a usual spelling"))?;
        if let (Some(days), Some(date @ [_, _, _, _, b'-', _, _, b'-', _, b'0'..=b'9'])) =
            (moment.days, content.first_chunk())
        {
            self.last_date = (*date, days);
        }
        Ok(moment)
    }

    fn by_pattern(&self, pattern: &str, content: &[u8]) -> Reading<i64> {
        let mismatch = |error| Problem::new(format!("does not match {pattern:?}: {error}"));
        let padded = self.with_leading_zeros(pattern, content)?;
        let parts = BrokenDownTime::parse(pattern, padded).map_err(mismatch)?;
        if pattern.contains("%s") {
            let time = parts.to_timestamp().map_err(mismatch)?.as_nanosecond();
            return time.try_into().map_err(|_| out_of_range());
        }
        let has_date = parts.year().is_some() || parts.month().is_some() || parts.day().is_some();
        let time = parts.to_time().map_err(mismatch)?;
        let moment = Moment {
            days: has_date.then(|| parts.to_date().map(days_of)).transpose().map_err(mismatch)?,
            clock: Some(time.duration_since(jiff::civil::Time::midnight()).as_nanos() as i64),
            offset: parts.offset().map(Offset::seconds),
        };
        let named = parts.iana_time_zone().map(TimeZone::get).transpose().map_err(mismatch)?;
        self.resolve(moment, named.as_ref().or(self.zone.as_ref()))
    }

    /// A date or a time of day that was stored as an integer has lost its leading zeros.
    fn with_leading_zeros(&self, pattern: &str, content: &[u8]) -> Reading<Vec<u8>> {
        let mut formats = pattern.split(' ');
        let mut padded = Vec::with_capacity(content.len() + 8);
        for word in content.split_inclusive(|&byte| byte == b' ') {
            let digits = word.trim_ascii_end();
            let width = match formats.next() {
                _ if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) => None,
                Some(format) if format.ends_with("%f") && format != "%f" => self.packed_width,
                format => format.filter(|format| !format.starts_with("%Y")).and_then(packed_width),
            };
            match width.filter(|&width| width > 3) {
                Some(width) if digits.len() > width => {
                    return Err(Problem::new(format!("has more than {width} digits in a row")));
                }
                Some(width) => padded.resize(padded.len() + width - digits.len(), b'0'),
                None => {}
            }
            padded.extend_from_slice(word);
        }
        Ok(padded)
    }

    fn resolve(&self, moment: Moment, zone: Option<&TimeZone>) -> Reading<i64> {
        let days = moment.days.or(self.date).ok_or_else(|| {
            Problem::new("is a time of day with no date")
                .or_set("date", "YYYY-MM-DD", "if all are of one day")
                .or_set("time_field", "DATE,TIME", "if another column has the date")
        })?;
        let local = i128::from(days) * i128::from(DAY) + i128::from(moment.clock.unwrap_or(0));
        let offset = match (moment.offset, zone) {
            (Some(offset), _) => offset,
            (None, None) => 0,
            (None, Some(zone)) => offset_in(zone, local)?,
        };
        (local - i128::from(offset) * i128::from(SECOND)).try_into().map_err(|_| out_of_range())
    }
}

fn offset_in(zone: &TimeZone, local: i128) -> Reading<i32> {
    let as_if_utc = jiff::Timestamp::from_nanosecond(local).map_err(|_| out_of_range())?;
    let (fate, before, after) =
        match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(as_if_utc)).offset() {
            AmbiguousOffset::Unambiguous { offset } => return Ok(offset.seconds()),
            AmbiguousOffset::Gap { before, after } => ("is skipped", before, after),
            AmbiguousOffset::Fold { before, after } => ("comes twice", before, after),
        };
    Err(Problem::new(format!("{fate} when the clocks change for daylight saving"))
        .or_set("timezone", before.to_string(), "for the time before the change")
        .or_set("timezone", after.to_string(), "for the time after it"))
}

fn number(content: &[u8]) -> Option<Fixed> {
    match str::from_utf8(content).ok()? {
        text if text.contains(',') => Fixed::parse(&text.replace(',', ".")),
        text => Fixed::parse(text),
    }
}

/// `count` times ten to the power of `digits`, if that is whole.
fn in_units(count: Fixed, digits: u8) -> Option<i64> {
    count.rescale(digits)?.units.try_into().ok()
}

fn seconds_of_day(content: &[u8]) -> Reading<i64> {
    let clock = number(content).and_then(|seconds| in_units(seconds, 9));
    clock
        .filter(|clock| (0..DAY).contains(clock))
        .ok_or_else(|| Problem::new("is not a number of seconds within a day"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn clock() -> Clock {
        Clock::new(&Spelling::default())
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
            assert_eq!(clock().time(text.as_bytes()), Ok(1_711_377_000 * SECOND), "{text}");
        }
        for text in [
            "2024-02-30",
            "2024-03-25T24:00",
            "2024-03-25T14:30:00.0000000001",
            "2024-03-25 14:30 EST",
            "9999-01-01",
            "3/25/24",
        ] {
            assert!(clock().time(text.as_bytes()).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 20_000, ..ProptestConfig::default() })]

        #[test]
        fn the_quick_reading_agrees_with_the_careful_one(text in "1970-01-01[T ][0-2][0-9][:;][0-6][0-9]:[0-6][0-9:](\\.[0-9]{0,10})?(Z|\\+00:00|\\+01|x)?") {
            if let Some(quick) = clock().quick(text.as_bytes()) {
                prop_assert_eq!(Ok(quick), clock().time(text.as_bytes()));
            }
        }
    }
}
