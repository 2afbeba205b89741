use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;

use crate::{ParseError, TaskDuration};

/// Go's zero time. An earlier one may fall in a year that RFC 3339 can't write.
const YEAR_ONE: Timestamp = Timestamp::constant(-62_135_596_800, 0);

/// When a task first runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartDate {
    /// A fixed time.
    At(Timestamp),
    /// `now`, or `now+3d2h`: this long after the task is created.
    After(TaskDuration),
    /// `now-1h`: this long before the task is created.
    Before(TaskDuration),
}

impl StartDate {
    /// The time that it stands for, in a task created at `now`. `None` beyond the calendar's range.
    pub fn resolve(self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(time),
            Self::After(offset) => now.checked_add(Duration::from(offset)).ok(),
            Self::Before(offset) => now.checked_sub(Duration::from(offset)).ok(),
        }
    }
}

impl FromStr for StartDate {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parsed = if text == "now" {
            Some(Self::After(TaskDuration::default()))
        } else if let Some(offset) = text.strip_prefix("now+") {
            offset.parse().ok().map(Self::After)
        } else if let Some(offset) = text.strip_prefix("now-") {
            offset.parse().ok().map(Self::Before)
        } else {
            text.parse().ok().filter(|time| *time >= YEAR_ONE).map(Self::At)
        };
        let fix = "write now, an offset such as now+3d2h, or a time such as 2030-01-31T02:00:00Z";
        parsed.ok_or_else(|| ParseError::new(text, "a start date", fix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_offsets_depend_on_the_time_of_creation() {
        let now = "2030-01-10T00:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("now", "2030-01-10T00:00:00Z"),
            ("now+3d2h", "2030-01-13T02:00:00Z"),
            ("now-1h", "2030-01-09T23:00:00Z"),
            ("2021-05-01T12:00:00+02:00", "2021-05-01T10:00:00Z"),
        ] {
            assert_eq!(text.parse::<StartDate>().unwrap().resolve(now).unwrap().to_string(), expected);
        }
        for text in ["", "tomorrow", "now+", "now+1w", "2030-01-10", "2030-01-10T00:00:00"] {
            assert!(text.parse::<StartDate>().is_err(), "{text}");
        }
    }
}
