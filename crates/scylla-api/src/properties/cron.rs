//! Each schedule is written from sets that are known beforehand. The oracle then watches a clock.

use fastrand::Rng;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::pick;
use crate::{Cron, TimeZoneName};

struct Field {
    text: String,
    values: Vec<i8>,
    /// Whether it has a term that restricts nothing.
    has_star: bool,
}

fn field(random: &mut Rng, min: i8, max: i8) -> Field {
    let (mut terms, mut values, mut has_star) = (Vec::new(), Vec::new(), false);
    for _ in 0..random.usize(1..3) {
        let (star, first, step) = (pick(random, &["*", "?"]), random.i8(min..=max), random.usize(1..5));
        let last = random.i8(first..=max);
        let (term, range, step) = match random.u8(..6) {
            0 => (star.to_owned(), min..=max, 1),
            1 => (format!("{star}/{step}"), min..=max, step),
            2 => (format!("{first}/{step}"), first..=max, step),
            3 => (format!("{first}-{last}/{step}"), first..=last, step),
            4 => (format!("{first}-{last}"), first..=last, 1),
            _ => (format!("{first:02}"), first..=first, 1),
        };
        has_star |= term.starts_with(star) && step == 1;
        terms.push(term);
        values.extend(range.step_by(step));
    }
    Field { text: terms.join(","), values, has_star }
}

#[test]
fn the_next_time_is_the_first_at_which_the_zones_clock_fits() {
    // Each changes its clocks at that time: by an hour, at midnight, or by half an hour.
    let changes = [
        ("Europe/Warsaw", "2027-03-28T01:00:00Z"),
        ("Europe/Warsaw", "2027-10-31T01:00:00Z"),
        ("America/Havana", "2027-03-14T05:00:00Z"),
        ("America/Havana", "2027-11-07T05:00:00Z"),
        ("Australia/Lord_Howe", "2027-04-03T15:00:00Z"),
    ];
    let (mut random, mut found) = (Rng::with_seed(1), 0);
    for _ in 0..1000 {
        let (name, change) = pick(&mut random, &changes);
        let zone = name.parse::<TimeZoneName>().unwrap().rules().unwrap();
        let [minute, hour, day, weekday] =
            [(0, 59), (0, 23), (1, 31), (0, 6)].map(|(min, max)| field(&mut random, min, max));
        let fits = |time: &Timestamp| {
            let clock = zone.to_datetime(*time);
            let by_date = day.values.contains(&clock.day());
            let by_weekday = weekday.values.contains(&clock.weekday().to_sunday_zero_offset());
            minute.values.contains(&clock.minute())
                && hour.values.contains(&clock.hour())
                && if day.has_star || weekday.has_star {
                    by_date && by_weekday
                } else {
                    by_date || by_weekday
                }
        };
        let start = change.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(random.i64(-120..60));
        let end = start + SignedDuration::from_hours(26);
        let mut ticks = (1..=26 * 60).map(|minutes| start + SignedDuration::from_mins(minutes));

        let line = format!("{} {} {} * {}", minute.text, hour.text, day.text, weekday.text);
        let after = start + SignedDuration::from_millis(random.i64(0..60_000));
        let next = line.parse::<Cron>().unwrap().next_after(after, &zone).filter(|next| *next <= end);
        assert_eq!(next, ticks.find(fits), "{line:?} in {name} after {after}");
        found += usize::from(next.is_some());
    }
    assert!(found > 500, "only {found} schedules came due");
}

#[test]
fn the_next_time_is_later_even_at_the_ends_of_the_calendar() {
    for line in ["@every 0s", "@every 500ms", "@every 2562047h", "* * * * * *", "@yearly", "0 0 31 2 *"] {
        for after in [Timestamp::MIN, Timestamp::UNIX_EPOCH, Timestamp::MAX] {
            let next = line.parse::<Cron>().unwrap().next_after(after, &TimeZone::UTC);
            assert!(next.is_none_or(|next| next > after), "{line} after {after}");
        }
    }
}
