use std::str::FromStr;

use super::decimal::Decimal;
use crate::ParseError;

const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/// A size as Scylla Manager's users write it, such as `1GiB`: a repair's `smallTableThreshold`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(i64);

impl ByteSize {
    /// The size in bytes, rounded up.
    pub fn bytes(self) -> i64 {
        self.0
    }
}

impl FromStr for ByteSize {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let fix = "write a number and one of B, KiB, MiB, GiB, TiB, PiB or EiB, such as 1GiB, below 8EiB";
        Decimal::take(text)
            .and_then(|(number, unit)| {
                number.scale(1 << (10 * UNITS.iter().position(|known| *known == unit)?), 0)
            })
            .and_then(|bytes| i64::try_from(bytes).ok())
            .map(Self)
            .ok_or_else(|| ParseError::new(text, "a size", fix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_binary_and_required() {
        for (text, bytes) in [("0B", 0), ("1GiB", 1 << 30), ("1.5KiB", 1536), ("7EiB", 7 << 60)] {
            assert_eq!(text.parse::<ByteSize>().unwrap().bytes(), bytes);
        }
        for text in ["", "1", "1Gi", "1GB", "-1B", "8EiB"] {
            assert!(text.parse::<ByteSize>().is_err(), "{text}");
        }
    }
}
