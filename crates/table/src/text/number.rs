//! Numbers in text.

use super::spelling::DecimalMark;

pub(crate) const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// How a column writes its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Notation {
    pub mark: DecimalMark,
    /// Whether the other mark may separate thousands.
    pub grouped: bool,
    /// Whether an apostrophe may. In the price of a bond it comes before the 32nds.
    pub apostrophes: bool,
    /// Whether `007` and `12E3` are numbers, which could as well be codes.
    pub takes_codes: bool,
    /// The one sign that an amount may have, if that is known.
    pub currency: Option<char>,
}

impl Notation {
    /// As programs write them.
    pub const PLAIN: Self = Self {
        mark: DecimalMark::Point,
        grouped: false,
        apostrophes: false,
        takes_codes: true,
        currency: None,
    };

    /// Whatever could be a number with this mark.
    pub const fn any(mark: DecimalMark) -> Self {
        Self { mark, grouped: true, apostrophes: true, ..Self::PLAIN }
    }

    #[inline(always)]
    fn mark_byte(self) -> u8 {
        if self.mark == DecimalMark::Point { b'.' } else { b',' }
    }

    /// The digits of a plain number of up to 15, as an integer, and how many follow the mark.
    /// `None` means only that the number needs [`Self::normalise`].
    #[inline(never)]
    pub fn quick(self, content: &[u8]) -> Option<(i64, Option<usize>)> {
        let (negative, digits) =
            content.strip_prefix(b"-").map_or((false, content), |rest| (true, rest));
        if digits.len() > 15
            || !digits.last()?.is_ascii_digit()
            || matches!(digits, [b'0', b'0'..=b'9', ..])
        {
            return None;
        }
        let (mut units, mut scale) = (0, None);
        for (index, &byte) in digits.iter().enumerate() {
            match byte.wrapping_sub(b'0') {
                digit @ 0..=9 => units = units * 10 + i64::from(digit),
                _ if byte == self.mark_byte() && scale.is_none() => {
                    scale = Some(digits.len() - 1 - index)
                }
                _ => return None,
            }
        }
        (units != 0 || !negative).then_some((if negative { -units } else { units }, scale))
    }

    /// As [`Self::quick`], for the first `len` bytes of `word` if they are unsigned. It has no loop,
    /// whose varying length the processor would mispredict for most cells.
    #[inline(always)]
    pub fn quickest(self, word: u64, len: usize) -> Option<(i64, Option<usize>)> {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        if !(1..=8).contains(&len) {
            return None;
        }
        let (has_leading_zero, padding) =
            (word as u8 == b'0' && len > 1 && (word >> 8) as u8 != self.mark_byte(), 8 * (8 - len));
        let digits = (word ^ (ONES * u64::from(b'0'))) << padding;
        let not_digits = (digits | digits.wrapping_add(ONES * 0x76)) & (ONES * 0x80);
        let (digits, scale) = match not_digits.trailing_zeros() / 8 {
            8 => (digits, None),
            at if not_digits.is_power_of_two()
                && at < 7
                && (digits >> (8 * at)) as u8 == self.mark_byte() ^ b'0' =>
            {
                let before = (1 << (8 * at)) - 1;
                ((digits & before) << 8 | digits & !before << 8, Some(7 - at as usize))
            }
            _ => return None,
        };
        (!has_leading_zero).then_some((eight_digits(digits) as i64, scale))
    }

    /// Any number in this notation, as Rust would write it: no separators, and a point.
    pub fn normalise<'a>(self, content: &[u8], buffer: &'a mut String) -> Option<&'a str> {
        let (is_negative, unsigned) = self.without_signs(str::from_utf8(content).ok()?);
        buffer.clear();
        buffer.extend(is_negative.then_some('-'));
        if is_special_float(unsigned.as_bytes()) {
            buffer.push_str(unsigned);
            return Some(buffer);
        }
        let (mantissa, exponent) =
            unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction) = match mantissa.split_once(char::from(self.mark_byte())) {
            Some((whole, fraction)) => (whole, Some(fraction)),
            None => (mantissa, None),
        };
        let is_valid = self.is_whole_part(whole)
            && fraction.is_none_or(are_digits)
            && whole.len() + fraction.map_or(0, str::len) > 0
            && (exponent.is_empty() || exponent[1..].parse::<i16>().is_ok())
            && (self.takes_codes || !could_be_code(unsigned.as_bytes()));
        if !is_valid {
            return None;
        }
        buffer.extend(whole.chars().filter(char::is_ascii_digit));
        buffer.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]).chain([exponent]));
        Some(buffer)
    }

    /// Whether a number is negative, and its text without that sign or the currency's.
    fn without_signs(self, text: &str) -> (bool, &str) {
        let is_currency = |sign: char| match self.currency {
            Some(currency) => sign == currency,
            None => CURRENCIES.contains(&sign),
        };
        let bare = |text| {
            let bare = str::strip_prefix(text, is_currency).or(text.strip_suffix(is_currency));
            bare.map_or(text, str::trim)
        };
        let text = bare(text);
        // An accountant's (1.50) or 1.50-. Without a fraction, those could as well be codes.
        let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let marked = bracketed.or(text.strip_suffix('-')).filter(|_| text.contains(['.', ',']));
        match marked.or(text.strip_prefix(['-', '−'])) {
            Some(negative) => (true, bare(negative)),
            None => (false, bare(text.strip_prefix('+').unwrap_or(text))),
        }
    }

    fn is_whole_part(self, whole: &str) -> bool {
        let Some(separator) = whole.chars().find(|character| !character.is_ascii_digit()) else {
            return true;
        };
        let may_separate = match separator {
            '.' | ',' | ' ' | '\u{a0}' | '\u{202f}' => self.grouped,
            '\'' | '’' => self.apostrophes,
            _ => false,
        };
        let mut groups = whole.split(separator);
        let is_first = |first: &str| (1..=3).contains(&first.len()) && !first.starts_with('0');
        may_separate
            && groups.next().is_some_and(is_first)
            && groups.all(|group| group.len() == 3 && are_digits(group))
    }
}

fn are_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// NaN or an infinity, without a sign.
pub(crate) fn is_special_float(content: &[u8]) -> bool {
    ["nan", "inf", "infinity"].iter().any(|word| word.as_bytes().eq_ignore_ascii_case(content))
}

/// Digits after a zero, or around an `E`: a number, or else an id such as a CUSIP.
pub(crate) fn could_be_code(content: &[u8]) -> bool {
    let mut others = content.iter().filter(|byte| !byte.is_ascii_digit());
    match (others.next(), others.next()) {
        (None, _) => matches!(content, [b'0', _, ..]),
        (Some(b'e' | b'E'), None) => true,
        _ => false,
    }
}

/// The number whose decimal digits are the bytes of `digits`, the first in the lowest.
#[inline(always)]
pub(crate) fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff
}

/// Both terms are exact in a float, so their quotient is correctly rounded.
#[inline(always)]
pub(crate) fn quick_float((units, scale): (i64, Option<usize>)) -> f64 {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    units as f64 / POWERS[scale.unwrap_or(0) % 16]
}

/// The float for a normalised number, if it loses no digit: printed shortest, or to as many digits
/// as the text has, it gives the text back. An integer must be exact.
pub(crate) fn exact_float(text: &str) -> Option<f64> {
    let float: f64 = text.parse().ok()?;
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return Some(float);
    }
    fn significant(text: &str) -> impl Iterator<Item = u8> {
        text.split(['e', 'E'])
            .next()
            .unwrap_or(text)
            .trim_matches(['-', '0', '.'])
            .bytes()
            .filter(u8::is_ascii_digit)
    }
    let count = significant(text).count();
    let exact = match float {
        _ if !float.is_finite() || (float == 0.0) != (count == 0) => false,
        _ if count == 0 || (count <= 15 && float.is_normal()) => true,
        _ if !text.contains(['.', 'e', 'E']) => {
            significant(&format!("{float:.0}")).eq(significant(text))
        }
        _ => {
            significant(zmij::Buffer::new().format(float)).eq(significant(text))
                || (count < 800
                    && significant(&format!("{float:.*e}", count - 1)).eq(significant(text)))
        }
    };
    exact.then_some(float)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 20_000, ..ProptestConfig::default() })]

        #[test]
        fn the_quick_readings_agree_with_the_standard_library(text in "-?[0-9]{0,9}[.:/é]?[0-9]{0,7}", after: u64) {
            let careful = Notation::PLAIN.normalise(text.as_bytes(), &mut String::new()).map(|text| text.parse::<f64>().unwrap().to_bits());
            let word = u64::from_le_bytes(*[text.as_bytes(), &after.to_le_bytes()].concat().first_chunk().unwrap());
            for quick in [Notation::PLAIN.quick(text.as_bytes()), Notation::PLAIN.quickest(word, text.len())].into_iter().flatten() {
                prop_assert_eq!(Some(quick_float(quick).to_bits()), careful);
            }
        }
    }

    #[test]
    fn a_float_never_loses_a_digit() {
        for text in [
            "0.30000000000000004",
            "0.10000000000000001",
            "9007199254740992",
            "1e300",
            "-0",
            "NaN",
            "5e-324",
            "1.250000000000000000",
        ] {
            assert!(exact_float(text).is_some(), "{text}");
        }
        for text in ["9007199254740993", "0.12345678901234567890", "1e400", "1e-400"] {
            assert_eq!(exact_float(text), None, "{text}");
        }
    }
}
