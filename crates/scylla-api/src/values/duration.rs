use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::decimal::Decimal;
use crate::ParseError;

const SECOND: i128 = 1_000_000_000;
const WHOLE_UNITS: [(&str, i128); 4] =
    [("d", 86_400 * SECOND), ("h", 3600 * SECOND), ("m", 60 * SECOND), ("s", SECOND)];
const SMALL_UNITS: [(&str, i128); 4] = [("ms", 1_000_000), ("us", 1000), ("µs", 1000), ("ns", 1)];

/// A length of time in a task, such as `3d2h` or `1.5h`: Go's notation, with days.
///
/// It is held in whole seconds, as Scylla Manager holds it, and prints in units that Manager reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskDuration {
    seconds: u64,
}

impl TaskDuration {
    /// Whether it is shorter than a second.
    pub fn is_zero(self) -> bool {
        self.seconds == 0
    }
}

impl From<TaskDuration> for Duration {
    fn from(duration: TaskDuration) -> Self {
        Self::from_secs(duration.seconds)
    }
}

impl FromStr for TaskDuration {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let fix = "write numbers with the units d, h, m or s, such as 7d or 1h30m";
        // Go counts nanoseconds in an i64.
        sum_nanos(text)
            .filter(|nanos| i64::try_from(*nanos).is_ok())
            .and_then(|nanos| u64::try_from(nanos / SECOND).ok())
            .map(|seconds| Self { seconds })
            .ok_or_else(|| ParseError::new(text, "a duration", fix))
    }
}

fn sum_nanos(mut text: &str) -> Option<i128> {
    if text == "0" {
        return Some(0);
    }
    let mut total = 0_i128;
    loop {
        let (number, rest) = Decimal::take(text)?;
        let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
        let (_, size) = WHOLE_UNITS.iter().chain(&SMALL_UNITS).find(|(name, _)| *name == unit)?;
        total = total.checked_add(number.scale(*size, 0)?)?;
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}

impl fmt::Display for TaskDuration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return formatter.write_str("0s");
        }
        let mut left = i128::from(self.seconds) * SECOND;
        for (unit, size) in WHOLE_UNITS {
            if left >= size {
                write!(formatter, "{}{unit}", left / size)?;
                left %= size;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_print_in_the_largest_units() {
        for (text, printed) in [
            ("168h", "7d"),
            ("10m0s", "10m"),
            ("1.5h", "1h30m"),
            ("3d2h1s", "3d2h1s"),
            ("0", "0s"),
            ("2500ms", "2s"),
        ] {
            assert_eq!(text.parse::<TaskDuration>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn other_notations_are_refused() {
        for text in ["", "7", "d", "1w", "-1h", "1h 2m", "1h2", "999999d"] {
            assert!(text.parse::<TaskDuration>().is_err(), "{text}");
        }
    }
}
