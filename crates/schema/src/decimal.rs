//! Exact decimal numbers.

use std::fmt;

/// The number `units / 10^scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixed {
    /// The digits.
    pub units: i128,
    /// How many of them are after the point.
    pub scale: u8,
}

impl Fixed {
    /// The most digits that a decimal field holds.
    pub const MAX_DIGITS: u8 = 38;

    /// Reads `-12.5`, `.5` or `1.25e3`, with the smallest scale that is exact.
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, exponent) = match text.split_once(['e', 'E']) {
            Some((digits, exponent)) => (digits, exponent.parse::<i16>().ok()?),
            None => (text, 0),
        };
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let sign = if whole.starts_with('-') { -1 } else { 1 };
        let whole = whole.strip_prefix(['-', '+']).unwrap_or(whole);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let mut units = whole.chars().chain(fraction.chars()).try_fold(0i128, |units, digit| {
            units.checked_mul(10)?.checked_add(sign * i128::from(digit.to_digit(10)?))
        })?;
        let mut scale = fraction.len() as i64 - i64::from(exponent);
        while scale > 0 && units % 10 == 0 {
            (units, scale) = (units / 10, scale - 1);
        }
        if scale < 0 {
            (units, scale) = (units.checked_mul(10i128.checked_pow(-scale as u32)?)?, 0);
        }
        Some(Self { units, scale: scale.try_into().ok()? })
    }

    /// The same number at another scale, unless digits would be lost or there would be too many.
    pub fn rescale(self, scale: u8) -> Option<Self> {
        let factor = 10i128.checked_pow(self.scale.abs_diff(scale).into())?;
        let units = if scale >= self.scale {
            self.units.checked_mul(factor)?
        } else {
            (self.units % factor == 0).then(|| self.units / factor)?
        };
        (units.unsigned_abs() < 10u128.pow(Self::MAX_DIGITS.into()))
            .then_some(Self { units, scale })
    }

    /// The float that prints as this number, if there is one.
    pub fn to_f64(self) -> Option<f64> {
        let text = self.to_string();
        let float: f64 = text.parse().ok()?;
        (Self::from_f64(float)? == Self::parse(&text)?).then_some(float)
    }

    /// The number that a float prints as: 0.1 gives 0.1, not its binary neighbour.
    pub fn from_f64(float: f64) -> Option<Self> {
        Self::parse(&format!("{float:e}"))
    }
}

impl fmt::Display for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = usize::from(self.scale);
        let digits = format!("{:0>width$}", self.units.unsigned_abs(), width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let sign = if self.units < 0 { "-" } else { "" };
        let point = if scale > 0 { "." } else { "" };
        write!(f, "{sign}{whole}{point}{fraction}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_exactly() {
        let read = |text| Fixed::parse(text).map(|fixed| fixed.to_string());
        for (text, exact) in [
            ("-.050", "-0.05"),
            ("6.8581834E7", "68581834"),
            ("+1e2", "100"),
            ("100e-2", "1"),
            ("0.0", "0"),
        ] {
            assert_eq!(read(text).as_deref(), Some(exact));
        }
        for text in ["", "-", ".", "1.2.3", "1e", "--1", "1.-2", "NaN", "1e99"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn rescaling_never_rounds() {
        let price = Fixed::parse("1.25").unwrap();
        assert_eq!(price.rescale(4), Some(Fixed { units: 12_500, scale: 4 }));
        assert_eq!(price.rescale(1), None);
        assert_eq!(price.rescale(38), None);
    }
}
