//! Cron expressions: five fields, optional leading seconds, or a descriptor.

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan};

use super::time;

const MONTHS: &[&str] = &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// An expression that fits no day in five years never fires.
const DAYS_SEARCHED: usize = 5 * 366;

#[derive(Clone)]
pub enum Cron {
    Every(i64),
    Calendar(Calendar),
}

#[derive(Clone)]
pub struct Calendar {
    seconds: Field,
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
    zone: Option<TimeZone>,
}

#[derive(Clone, Copy, Default)]
struct Field {
    bits: u64,
    is_wildcard: bool,
}

impl Cron {
    pub fn parse(spec: &str) -> Result<Self, String> {
        let zoned =
            spec.strip_prefix("TZ=").or(spec.strip_prefix("CRON_TZ=")).and_then(|it| it.split_once(' '));
        let (zone, spec) = match zoned {
            Some((name, rest)) => (Some(time::zone(name)?), rest.trim()),
            None => (None, spec),
        };
        if let Some(period) = spec.strip_prefix("@every ").filter(|period| !period.is_empty()) {
            return Ok(Self::Every(time::parse_go_seconds(period)?.max(1)));
        }
        let spec = match spec {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ if spec.starts_with('@') => return Err(format!("unrecognized descriptor: {spec}")),
            _ => spec,
        };
        let mut fields: Vec<_> = spec.split_whitespace().collect();
        if fields.len() == 5 {
            fields.insert(0, "0");
        }
        let [seconds, minutes, hours, days, months, weekdays] = fields[..] else {
            return Err(format!("expected 5 to 6 fields, found {}: [{}]", fields.len(), fields.join(" ")));
        };
        Ok(Self::Calendar(Calendar {
            seconds: Field::parse(seconds, 0, 59, &[])?,
            minutes: Field::parse(minutes, 0, 59, &[])?,
            hours: Field::parse(hours, 0, 23, &[])?,
            days: Field::parse(days, 1, 31, &[])?,
            months: Field::parse(months, 1, 12, MONTHS)?,
            weekdays: Field::parse(weekdays, 0, 6, WEEKDAYS)?,
            zone,
        }))
    }

    /// The first firing strictly after `from`.
    pub fn next(&self, from: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Every(seconds) => {
                let whole = Timestamp::from_second(from.as_second()).ok()?;
                Some(time::after(whole, SignedDuration::from_secs(*seconds)))
            }
            Self::Calendar(calendar) => calendar.next(from, calendar.zone.as_ref().unwrap_or(zone)),
        }
    }
}

impl Calendar {
    fn next(&self, from: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let local = zone.to_datetime(from);
        let days = local.date().series(1.day()).take(DAYS_SEARCHED).filter(|day| self.fits(*day));
        days.flat_map(|day| self.hours.values().map(move |hour| (day, hour)))
            .filter(|hour| *hour >= (local.date(), local.hour()))
            .find_map(|(day, hour)| {
                let in_minute = |minute| self.seconds.values().map(move |at| day.at(hour, minute, at, 0));
                let times = self.minutes.values().flat_map(in_minute);
                times.flat_map(|time| instants(time, zone)).filter(|instant| *instant > from).min()
            })
    }

    /// When both kinds of day are restricted, either will do.
    fn fits(&self, day: Date) -> bool {
        let by_date = self.days.has(day.day());
        let by_weekday = self.weekdays.has(day.weekday().to_sunday_zero_offset());
        let needs_both = self.days.is_wildcard || self.weekdays.is_wildcard;
        self.months.has(day.month()) && if needs_both { by_date && by_weekday } else { by_date || by_weekday }
    }
}

/// A time that the clocks skip never comes, and one that they repeat comes twice.
fn instants(time: DateTime, zone: &TimeZone) -> impl Iterator<Item = Timestamp> + use<> {
    let offsets = match zone.to_ambiguous_timestamp(time).offset() {
        AmbiguousOffset::Unambiguous { offset } => [Some(offset), None],
        AmbiguousOffset::Fold { before, after } => [Some(before), Some(after)],
        AmbiguousOffset::Gap { .. } => [None, None],
    };
    offsets.into_iter().filter_map(move |offset| offset?.to_timestamp(time).ok())
}

impl Field {
    fn parse(text: &str, least: usize, most: usize, names: &[&str]) -> Result<Self, String> {
        let number =
            |word: &str| word.parse::<usize>().map_err(|_| format!("failed to parse int from {word}"));
        let value = |word: &str| {
            let named = names.iter().position(|name| name.eq_ignore_ascii_case(word));
            named.map_or_else(|| number(word), |index| Ok(least + index))
        };
        let mut field = Self::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            let (range, step) = match part.split_once('/') {
                Some((range, step)) => (range, Some(number(step)?)),
                None => (part, None),
            };
            let is_wildcard = matches!(range, "*" | "?");
            let (first, last) = match range.split_once('-') {
                _ if is_wildcard => (least, most),
                Some((first, last)) => (value(first)?, value(last)?),
                None if step.is_some() => (value(range)?, most),
                None => (value(range)?, value(range)?),
            };
            let step = step.unwrap_or(1);
            if first < least || last > most || first > last || step == 0 {
                return Err(format!("range is not within {least}-{most}, or has no step: {part}"));
            }
            (first..=last).step_by(step).for_each(|value| field.bits |= 1 << value);
            field.is_wildcard |= is_wildcard && step == 1;
        }
        Ok(field)
    }

    fn has(self, value: i8) -> bool {
        self.bits & (1 << value) != 0
    }

    fn values(self) -> impl Iterator<Item = i8> {
        (0..60).filter(move |value| self.has(*value))
    }
}
