//! A task's schedule: what is sent, what is read back, and when it is next due.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::cron::Cron;
use super::reply::{Answer, malformed};
use super::request::decode;
use super::time::{self, Date};

const DEFAULT_RETRY_SECONDS: i64 = 600;
const LONGEST_RETRY_SECONDS: i64 = 3 * 3600;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sent {
    cron: String,
    window: Vec<String>,
    timezone: String,
    start_date: Option<String>,
    interval: String,
    num_retries: i64,
    retry_wait: String,
}

#[derive(Deserialize)]
struct WrappedCron {
    #[serde(default)]
    spec: String,
    start_date: Option<String>,
}

#[derive(Clone, Default)]
pub struct Schedule {
    spec: String,
    cron: Option<Cron>,
    cron_start: Date,
    window: Vec<String>,
    timezone: String,
    zone: Option<TimeZone>,
    pub start: Date,
    pub interval: i64,
    pub num_retries: i64,
    retry_wait: i64,
}

impl Schedule {
    pub fn parse(value: Value) -> Answer<Self> {
        Self::check(decode(value)?).map_err(malformed)
    }

    fn check(sent: Sent) -> Result<Self, String> {
        let date = |text: Option<String>| text.as_deref().map_or(Ok(Date::default()), Date::parse);
        let (spec, inner_start) = match serde_json::from_str(&sent.cron) {
            Ok(WrappedCron { spec, start_date }) => (spec, date(start_date)?),
            Err(_) => (sent.cron, Date::default()),
        };
        let cron = (!spec.is_empty()).then(|| Cron::parse(&spec));
        let start = date(sent.start_date)?;
        Ok(Self {
            cron: cron.transpose().map_err(|error| format!("cron: {error}"))?,
            spec,
            cron_start: if start.is_set() { start } else { inner_start },
            window: sent.window,
            zone: Some(time::zone(&sent.timezone)?),
            timezone: if sent.timezone == "Local" { "UTC".into() } else { sent.timezone },
            start,
            interval: time::parse_seconds(&sent.interval)?,
            num_retries: sent.num_retries,
            retry_wait: time::parse_seconds(&sent.retry_wait)?,
        })
    }

    pub fn show(&self) -> Value {
        let cron = format!(r#"{{"spec":{},"start_date":"{}"}}"#, json!(self.spec), self.cron_start.text());
        json!({
            "cron": cron,
            "window": (!self.window.is_empty()).then_some(&self.window),
            "timezone": self.timezone,
            "start_date": self.start.text(),
            "interval": time::print_seconds(self.interval),
            "num_retries": self.num_retries,
            "retry_wait": time::print_seconds(self.retry_wait),
        })
    }

    /// The date inside the cron string is text to the database, so only the outer one is cut.
    pub fn stored(self) -> Self {
        Self { start: Date::utc(time::stored(self.start.instant)), ..self }
    }

    pub fn has_cron(&self) -> bool {
        self.cron.is_some()
    }

    pub fn next(&self, now: Timestamp) -> Option<Timestamp> {
        match &self.cron {
            // The task's time zone is lost on the first run.
            Some(cron) if self.cron_start.instant > now => {
                cron.next(self.cron_start.instant, &TimeZone::fixed(self.cron_start.offset))
            }
            Some(cron) => cron.next(now, &self.zone()),
            None if self.start.instant > now => Some(self.start.instant),
            None if self.interval > 0 => {
                let periods = now.duration_since(self.start.instant).as_secs() / self.interval + 1;
                Some(time::after(self.start.instant, SignedDuration::from_secs(periods * self.interval)))
            }
            None => None,
        }
    }

    pub fn retry_at(&self, failed: Timestamp, retries_so_far: i64) -> Timestamp {
        let first = if self.retry_wait > 0 { self.retry_wait } else { DEFAULT_RETRY_SECONDS };
        let wait = (first << retries_so_far.min(16)).min(LONGEST_RETRY_SECONDS.max(first));
        time::after(failed, SignedDuration::from_secs(wait))
    }

    pub fn in_own_zone(&self, instant: Timestamp) -> String {
        Date { instant, offset: self.zone().to_offset(instant) }.text()
    }

    fn zone(&self) -> TimeZone {
        self.zone.clone().unwrap_or(TimeZone::UTC)
    }
}
