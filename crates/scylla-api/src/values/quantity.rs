use std::fmt;
use std::str::FromStr;

use super::decimal::Decimal;
use crate::ParseError;
use crate::error::excerpt;

const NANOS_PER_UNIT: i128 = 1_000_000_000;
/// Kubernetes holds nothing larger.
const MAX_NANOS: i128 = i64::MAX as i128 * NANOS_PER_UNIT;

/// Each suffix, with its size in billionths.
const SUFFIXES: [(&str, i128); 16] = [
    ("n", 1),
    ("u", 10_i128.pow(3)),
    ("m", 10_i128.pow(6)),
    ("", NANOS_PER_UNIT),
    ("k", 10_i128.pow(12)),
    ("Ki", NANOS_PER_UNIT << 10),
    ("M", 10_i128.pow(15)),
    ("Mi", NANOS_PER_UNIT << 20),
    ("G", 10_i128.pow(18)),
    ("Gi", NANOS_PER_UNIT << 30),
    ("T", 10_i128.pow(21)),
    ("Ti", NANOS_PER_UNIT << 40),
    ("P", 10_i128.pow(24)),
    ("Pi", NANOS_PER_UNIT << 50),
    ("E", 10_i128.pow(27)),
    ("Ei", NANOS_PER_UNIT << 60),
];

/// A Kubernetes quantity, compared by value. Equal values print the same.
///
/// ```
/// # use scylla_api::Quantity;
/// assert_eq!("1024Mi".parse::<Quantity>()?, "1Gi".parse()?);
/// assert_eq!("0.5Gi".parse::<Quantity>()?.to_string(), "512Mi");
/// # Ok::<(), scylla_api::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    nanos: i128,
}

impl Quantity {
    /// Whether it is above zero.
    pub fn is_positive(self) -> bool {
        self.nanos > 0
    }

    /// Whether it is below zero.
    pub(crate) fn is_negative(self) -> bool {
        self.nanos < 0
    }

    /// The value in whole units (cores, bytes), rounded down.
    pub fn floor(self) -> i64 {
        i64::try_from(self.nanos.div_euclid(NANOS_PER_UNIT)).unwrap_or(i64::MAX)
    }

    /// The same, rounded up.
    pub fn ceil(self) -> i64 {
        self.floor().saturating_add((self.nanos % NANOS_PER_UNIT != 0).into())
    }
}

impl FromStr for Quantity {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let refuse = |fix: &str| ParseError::new(text, "a quantity", fix);
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) = Decimal::take(unsigned).ok_or_else(|| refuse(GENERAL_FIX))?;
        let nanos = if let Some((_, size)) = SUFFIXES.iter().find(|(name, _)| *name == suffix) {
            // Powers of ten move to the exponent, where a long fraction can't overflow them.
            let tens = (0..).take_while(|&power| size % 10_i128.pow(power + 1) == 0).count() as u32;
            number.scale(size / 10_i128.pow(tens), tens.cast_signed())
        } else if let Some(Ok(exponent)) = suffix.strip_prefix(['e', 'E']).map(str::parse::<i32>) {
            number.scale(1, exponent.saturating_add(9))
        } else {
            return Err(refuse(&suffix_fix(text, suffix)));
        };
        let nanos = nanos
            .filter(|nanos| *nanos <= MAX_NANOS)
            .ok_or_else(|| refuse("write a value below 8Ei, with fewer digits"))?;
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos } })
    }
}

const GENERAL_FIX: &str = "write a number with an optional suffix, such as 2, 500m, 40G or 100Gi";

/// Suggests the suffix that someone who wrote `GB`, `GiB` or `gi` had in mind.
fn suffix_fix(text: &str, suffix: &str) -> String {
    let meant = suffix.trim().trim_end_matches(['B', 'b']);
    let mut multiples = SUFFIXES.iter().filter(|(_, size)| *size > NANOS_PER_UNIT);
    match (multiples.find(|(name, _)| name.eq_ignore_ascii_case(meant)), text.strip_suffix(suffix)) {
        (Some((name, _)), Some(number)) => format!("write {}{name}", excerpt(number)),
        _ => GENERAL_FIX.to_owned(),
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match SUFFIXES.iter().rfind(|(_, size)| self.nanos != 0 && self.nanos % size == 0) {
            Some((suffix, size)) => write!(formatter, "{}{suffix}", self.nanos / size),
            None => formatter.write_str("0"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn every_spelling_prints_in_one_form() {
        for (text, canonical) in [
            ("4", "4"),
            ("1000m", "1"),
            ("1024Mi", "1Gi"),
            ("40G", "40G"),
            ("0.5Gi", "512Mi"),
            ("1e3", "1k"),
            ("1E", "1E"),
            ("1E-3", "1m"),
            ("+.5", "500m"),
            ("2.", "2"),
            ("-1.5", "-1500m"),
            ("-0Gi", "0"),
            ("0e999", "0"),
            ("0.1n", "1n"),
            ("1e-999", "1n"),
            ("1.000000000000000001E", "1000000000000000001"),
        ] {
            assert_eq!(quantity(text).to_string(), canonical, "{text}");
        }
    }

    #[test]
    fn mistakes_come_with_a_fix() {
        for (text, fix) in [
            ("20GB", "write 20G"),
            ("20 GiB", "write 20Gi"),
            ("1K", "write 1k"),
            ("5mb", "write 5M"),
            ("", "such as"),
            ("Gi", "such as"),
            (".", "such as"),
            ("1.2.3", "such as"),
            ("--1", "such as"),
            ("1e", "write 1E"),
            ("8Ei", "below 8Ei"),
            ("1e2147483647", "below 8Ei"),
        ] {
            let error = text.parse::<Quantity>().unwrap_err().to_string();
            assert!(error.contains(fix), "{error}");
        }
    }

    #[test]
    fn order_and_printing_follow_the_value() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = || {
            let (suffix, size) = SUFFIXES[random.usize(..12)];
            let count = random.i128(-4096..=4096);
            (quantity(&format!("{count}{suffix}")), count * size)
        };
        for _ in 0..10_000 {
            let ((left, left_nanos), (right, right_nanos)) = (draw(), draw());
            assert_eq!(left.cmp(&right), left_nanos.cmp(&right_nanos), "{left} against {right}");
            assert_eq!(left.is_positive(), left_nanos > 0);
            assert_eq!(quantity(&left.to_string()), left);
            assert_eq!(quantity(&format!("{left_nanos}n")).to_string(), left.to_string());
        }
    }

    #[test]
    fn any_text_is_refused_or_survives_a_round_trip() {
        let pieces = ["0", "1", "99999999999", ".", "-", "+", "e", "E", "Ei", "n", "Ki", "é", " "];
        let mut random = fastrand::Rng::with_seed(2);
        let mut accepted = 0;
        for _ in 0..50_000 {
            let text: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Ok(parsed) = text.parse::<Quantity>() {
                assert_eq!(quantity(&parsed.to_string()), parsed, "{text}");
                accepted += 1;
            }
        }
        assert!(accepted > 1000, "only {accepted} texts were quantities");
    }
}
