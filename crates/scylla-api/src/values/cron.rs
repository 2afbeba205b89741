//! Scylla Manager's dialect of cron. General cron crates differ from it at the edges (`L`, `#`,
//! Sunday as 7, `@every`), and would pass schedules that Manager refuses.

use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::{ParseError, TaskDuration};

const SHORTHANDS: [&str; 7] =
    ["@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"];

struct Field {
    title: &'static str,
    min: usize,
    max: usize,
    /// Words for the values from `min` on.
    names: &'static [&'static str],
}

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const FIELDS: [Field; 6] = [
    Field { title: "second", min: 0, max: 59, names: &[] },
    Field { title: "minute", min: 0, max: 59, names: &[] },
    Field { title: "hour", min: 0, max: 23, names: &[] },
    Field { title: "day of the month", min: 1, max: 31, names: &[] },
    Field { title: "month", min: 1, max: 12, names: &MONTHS },
    Field { title: "day of the week", min: 0, max: 6, names: &DAYS },
];

/// A schedule that Scylla Manager accepts: five fields, six with leading seconds, or an `@` form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cron(String);

impl Cron {
    /// The schedule as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first scheduled time later than `after`, if there is one within five years.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        if let Some(period) = self.0.strip_prefix("@every ") {
            let period = Duration::from(period.parse::<TaskDuration>().ok()?);
            return after.checked_add(period.max(Duration::from_secs(1))).ok();
        }
        let line = match self.0.as_str() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            line => line,
        };
        let mut words: Vec<_> = line.split_whitespace().collect();
        if words.len() == 5 {
            words.insert(0, "0");
        }
        let sets: Vec<_> =
            words.iter().zip(&FIELDS).map(|(word, field)| field.values(word)).collect::<Option<_>>()?;
        let [seconds, minutes, hours, days, months, weekdays] = sets.as_slice() else { return None };
        // If both kinds of day are restricted, either will do.
        let needs_both =
            [words[3], words[5]].into_iter().flat_map(|list| list.split(',')).any(is_unrestricted);
        // Clocks that go back at midnight bring yesterday round again.
        let today = zone.to_datetime(after).date();
        let dates = today.yesterday().unwrap_or(today).series(jiff::Span::new().days(1)).take(5 * 366);
        let dates = dates.filter(|date| {
            let (day, weekday) =
                (days.contains(&date.day()), weekdays.contains(&date.weekday().to_sunday_zero_offset()));
            months.contains(&date.month()) && if needs_both { day && weekday } else { day || weekday }
        });
        let later = |moment| instants(moment, zone).filter(|time| *time > after);
        let hours = dates.flat_map(|date| hours.iter().map(move |hour| (date, *hour)));
        hours.filter(|(date, hour)| later(date.at(*hour, 59, 59, 0)).next().is_some()).find_map(
            |(date, hour)| {
                let moments =
                    minutes.iter().flat_map(|m| seconds.iter().map(move |s| date.at(hour, *m, *s, 0)));
                moments.flat_map(later).min()
            },
        )
    }
}

fn is_unrestricted(term: &str) -> bool {
    let (range, step) = term.split_once('/').unwrap_or((term, "1"));
    matches!(range, "*" | "?") && step.parse() == Ok(1)
}

/// When the zone's clocks show `moment`. Manager skips a time that they skip, and repeats one that they repeat.
fn instants(moment: DateTime, zone: &TimeZone) -> impl Iterator<Item = Timestamp> + use<> {
    let offsets = match zone.to_ambiguous_timestamp(moment).offset() {
        AmbiguousOffset::Gap { .. } => Vec::new(),
        AmbiguousOffset::Unambiguous { offset } => vec![offset],
        AmbiguousOffset::Fold { before, after } => vec![before, after],
    };
    offsets.into_iter().filter_map(move |offset| offset.to_timestamp(moment).ok())
}

impl FromStr for Cron {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match find_fix(text) {
            None => Ok(Self(text.to_owned())),
            Some(fix) => Err(ParseError::new(text, "a cron schedule", fix)),
        }
    }
}

fn find_fix(text: &str) -> Option<String> {
    if text.contains("TZ") {
        return Some("put the zone in the task's timezone field".into());
    }
    if let Some(period) = text.strip_prefix("@every ") {
        // Here alone, Manager reads Go's own durations, which have no days.
        let valid = !period.contains('d') && period.parse::<TaskDuration>().is_ok();
        return (!valid).then(|| "follow @every with hours, minutes or seconds, such as 36h".into());
    }
    if text.starts_with('@') {
        return (!SHORTHANDS.contains(&text))
            .then(|| format!("write {} or @every 6h", SHORTHANDS.join(", ")));
    }
    let words: Vec<_> = text.split_whitespace().collect();
    if !(5..=6).contains(&words.len()) {
        return Some("write five fields, from minute to day of the week, such as \"0 2 * * SAT\"".into());
    }
    let (_, Field { title, min, max, .. }) =
        words.iter().rev().zip(FIELDS.iter().rev()).find(|(word, field)| field.values(word).is_none())?;
    Some(format!(
        "write the {title} as *, or as values or rising ranges from {min} to {max}, with an optional /step"
    ))
}

impl Field {
    /// What a comma-separated list stands for, in rising order. `None` if Manager would refuse it.
    fn values(&self, list: &str) -> Option<Vec<i8>> {
        let mut values = std::collections::BTreeSet::new();
        for term in list.split(',').filter(|term| !term.is_empty()) {
            let (range, step) = term.split_once('/').unwrap_or((term, "1"));
            let (first, last) = match range.split_once('-') {
                Some((first, last)) => (self.value(first)?, self.value(last)?),
                None if range == "*" || range == "?" => (self.min, self.max),
                None if term.contains('/') => (self.value(range)?, self.max),
                None => (self.value(range)?, self.value(range)?),
            };
            let step = step.parse::<isize>().ok().filter(|step| *step > 0 && first <= last)?.unsigned_abs();
            values.extend((first..=last).step_by(step).filter_map(|value| i8::try_from(value).ok()));
        }
        (!values.is_empty()).then(|| values.into_iter().collect())
    }

    fn value(&self, word: &str) -> Option<usize> {
        let named = self.names.iter().position(|name| name.eq_ignore_ascii_case(word));
        let value = named.map(|index| self.min + index).or_else(|| word.parse().ok())?;
        (self.min..=self.max).contains(&value).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn managers_dialect_is_accepted() {
        for text in
            ["0 23 * * SAT", "30 */5 1-4,22 ? jan-Mar 0-6/2", "5/15  * 31 12 *", "@daily", "@every 1h30m"]
        {
            assert_eq!(text.parse::<Cron>().unwrap().as_str(), text);
        }
    }

    #[test]
    fn a_refusal_points_at_the_wrong_part() {
        for (text, fix) in [
            ("", "five fields"),
            ("* * * *", "five fields"),
            ("* * * * * * *", "five fields"),
            ("60 * * * *", "the minute"),
            ("60 * * * * *", "the second"),
            ("0 5-1 * * *", "the hour"),
            ("*/0 * * * *", "the minute"),
            (", * * * *", "the minute"),
            ("0 0 L * *", "day of the month"),
            ("0 0 * 0 *", "the month"),
            ("0 0 * * 7", "day of the week"),
            ("@reboot", "@daily"),
            ("@every 1d", "36h"),
            ("CRON_TZ=UTC 0 0 * * *", "timezone"),
        ] {
            let error = text.parse::<Cron>().unwrap_err().to_string();
            assert!(error.contains(fix), "{error}");
        }
    }

    #[test]
    fn the_next_time_follows_the_fields_and_the_zone() {
        let tokyo = "Asia/Tokyo".parse::<crate::TimeZoneName>().unwrap().rules().unwrap();
        // A Thursday, 09:00 in Tokyo.
        let after: Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
        for (line, zone, expected) in [
            ("@daily", &TimeZone::UTC, Some("2026-01-02T00:00:00Z")),
            ("0 3 * * *", &tokyo, Some("2026-01-01T18:00:00Z")),
            ("0 23 * * SAT", &TimeZone::UTC, Some("2026-01-03T23:00:00Z")),
            ("0 0 15 * MON", &TimeZone::UTC, Some("2026-01-05T00:00:00Z")),
            ("20/15 * * * * *", &TimeZone::UTC, Some("2026-01-01T00:00:20Z")),
            ("@every 36h", &tokyo, Some("2026-01-02T12:00:00Z")),
            ("0 0 30 2 *", &TimeZone::UTC, None),
        ] {
            let next = line.parse::<Cron>().unwrap().next_after(after, zone);
            assert_eq!(next.map(|time| time.to_string()).as_deref(), expected, "{line}");
        }
    }
}
