//! When a task starts, and when it is due.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use scylla_api::{StartDate, TimeZoneName};

use super::declared::{DeclaredTask, seconds};
use super::wire::{Task, label};

/// Manager refuses a new task with an interval whose start has passed by the time that it looks.
const LEAD: SignedDuration = SignedDuration::from_secs(60);

impl DeclaredTask {
    fn interval_ms(&self) -> i64 {
        i64::try_from(seconds(self.interval)).unwrap_or_default().saturating_mul(1000)
    }

    fn zone(&self) -> TimeZone {
        self.timezone.and_then(TimeZoneName::rules).unwrap_or(TimeZone::UTC)
    }

    /// The first time of the interval's phase, counted from `origin`, that is later than `after`.
    fn next_on_phase(&self, origin: Timestamp, after: Timestamp) -> Option<Timestamp> {
        let (origin_ms, period) = (origin.as_millisecond(), self.interval_ms());
        let periods =
            (after.as_millisecond() - origin_ms).checked_div_euclid(period)?.saturating_add(1).max(0);
        Timestamp::from_millisecond(origin_ms.checked_add(periods.checked_mul(period)?)?).ok()
    }

    fn starts_at_once(&self) -> bool {
        matches!(self.start, StartDate::After(offset) if offset.is_zero())
    }

    /// `None` leaves it to Manager, which takes the present and runs a task without cron at once.
    pub fn start_for_create(&self, now: Timestamp) -> Option<Timestamp> {
        let (start, earliest) = (self.start.resolve(now)?, now.checked_add(LEAD).ok()?);
        match self.start {
            _ if self.starts_at_once() => None,
            StartDate::After(_) if self.cron.is_none() => Some(start.max(earliest)),
            _ if self.interval.is_zero() => Some(start),
            _ => self.next_on_phase(start, earliest),
        }
    }

    /// A start relative to `now` is resolved once, and again only if it is itself edited.
    pub fn start_for_update(&self, task: &Task, now: Timestamp) -> Option<Timestamp> {
        let is_edited = task.label(label::START).is_some_and(|declared| declared != self.start_label());
        let resolved = || match (self.start, &self.cron) {
            // An update runs nothing at once, and a start that has passed would cancel a one-off.
            (StartDate::After(_), None) if is_edited => {
                self.start.resolve(now).max(now.checked_add(LEAD).ok())
            }
            _ => self.start.resolve(now),
        };
        task.start.filter(|_| !is_edited && self.start_agrees(task)).or_else(resolved)
    }

    /// A fixed start may have been moved on by whole intervals. Manager keeps milliseconds.
    pub fn start_agrees(&self, task: &Task) -> bool {
        let StartDate::At(declared) = self.start else { return true };
        let Some(stored) = task.start else { return declared <= Timestamp::UNIX_EPOCH };
        let moved_by = stored.as_millisecond() - declared.as_millisecond();
        moved_by == 0
            || (moved_by > 0
                && (moved_by.checked_rem(self.interval_ms()) == Some(0) || declared <= Timestamp::UNIX_EPOCH))
    }

    /// Manager reads cron in the offset of a future start, whatever the time zone says.
    pub fn write_start(&self, start: Timestamp) -> String {
        let offset = self.zone().to_offset(start);
        // Offsets of the distant past have seconds, which RFC 3339 can't say.
        if offset.seconds() % 60 == 0 {
            start.display_with_offset(offset).to_string()
        } else {
            start.to_string()
        }
    }

    /// Manager starts a task at once only as it creates it, and takes a moment over that.
    pub fn has_no_time_left(&self, task: &Task, now: Timestamp) -> bool {
        match &self.cron {
            Some(cron) => cron.next_after(now, &self.zone()).is_none(),
            None => {
                self.interval.is_zero() && task.start.is_none_or(|start| now.duration_since(start) > LEAD)
            }
        }
    }

    /// When the second run after `after` is due. One missed run may be a slow one; two are a gap.
    pub fn overdue_from(&self, task: &Task, after: Timestamp) -> Option<Timestamp> {
        let start = task.start.unwrap_or(after);
        let zone = self.zone();
        let next = |after: Timestamp| match &self.cron {
            Some(cron) => cron.next_after(after.max(start), &zone),
            None => self.next_on_phase(start, after),
        };
        // A run needs some time, however dense the schedule.
        next(next(after)?)?.checked_add(Duration::from_secs(600)).ok()
    }
}
