//! Scylla Manager's dialect of cron. General cron crates differ from it at the edges (`L`, `#`,
//! Sunday as 7, `@every`), and would pass schedules that Manager refuses.

use std::str::FromStr;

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
        words.iter().rev().zip(FIELDS.iter().rev()).find(|(word, field)| !field.accepts(word))?;
    Some(format!(
        "write the {title} as *, or as values or rising ranges from {min} to {max}, with an optional /step"
    ))
}

impl Field {
    fn accepts(&self, list: &str) -> bool {
        let mut terms = list.split(',').filter(|term| !term.is_empty()).peekable();
        terms.peek().is_some() && terms.all(|term| self.accepts_term(term))
    }

    fn accepts_term(&self, term: &str) -> bool {
        let (range, step) = term.split_once('/').unwrap_or((term, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let rises = self.value(first).zip(self.value(last)).is_some_and(|(first, last)| first <= last);
        (rises || range == "*" || range == "?") && step.parse::<u32>().is_ok_and(|step| step > 0)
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
}
