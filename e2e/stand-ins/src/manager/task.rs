//! A task, as sent and as stored.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::faults::Faults;
use super::reply::{Answer, malformed};
use super::request::decode;
use super::runs::Run;
use super::schedule::Schedule;
use crate::scylla::ring::is_uuid;

pub const TYPES: [&str; 8] = [
    "backup",
    "repair",
    "restore",
    "healthcheck",
    "validate_backup",
    "suspend",
    "tablet_repair",
    "1_1_restore",
];
pub const STATUSES: [&str; 8] =
    ["NEW", "RUNNING", "STOPPING", "STOPPED", "DONE", "ERROR", "WAITING", "ABORTED"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sent {
    id: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    name: String,
    labels: BTreeMap<String, String>,
    enabled: bool,
    schedule: Option<Value>,
    status: Option<String>,
}

#[derive(Clone, Default)]
pub struct Task {
    pub cluster_id: String,
    pub id: String,
    pub kind: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub enabled: bool,
    pub schedule: Schedule,
    /// `None` if absent from the request, which Manager tells from `null`.
    pub properties: Option<Value>,
    pub status: String,
    pub success_count: u64,
    pub error_count: u64,
    pub last_success: Option<Timestamp>,
    pub last_error: Option<Timestamp>,
    pub deleted: bool,
    pub suspended: bool,
    /// Whether a suspension stopped its run.
    pub interrupted: bool,
    /// When it was to run next, as it was suspended.
    pub missed: Option<Timestamp>,
    pub next: Option<Timestamp>,
    pub retry: i64,
    /// Newest first.
    pub runs: Vec<Run>,
}

impl Task {
    pub fn parse(cluster_id: &str, body: Value) -> Answer<Self> {
        let properties = body.get("properties").cloned();
        let sent: Sent = decode(body)?;
        if let Some(id) = sent.id.as_ref().filter(|id| !is_uuid(id)) {
            return Err(malformed(format!("invalid UUID {id:?}")));
        }
        Ok(Self {
            cluster_id: cluster_id.into(),
            id: sent.id.unwrap_or_default(),
            kind: sent.kind.map(|kind| one_of(&TYPES, "TaskType", &kind)).transpose()?.unwrap_or_default(),
            name: sent.name,
            labels: sent.labels,
            enabled: sent.enabled,
            schedule: sent.schedule.map(Schedule::parse).transpose()?.unwrap_or_default(),
            properties,
            status: sent.status.map(|it| one_of(&STATUSES, "Status", &it)).transpose()?.unwrap_or_default(),
            ..Self::default()
        })
    }

    /// Leaves what the database keeps of a write.
    pub fn normalise(&mut self, faults: &Faults) {
        self.schedule = self.schedule.clone().stored();
        if faults.drop_labels {
            self.labels.clear();
        }
        match &mut self.properties {
            Some(Value::Object(_)) if self.kind == "healthcheck" => {}
            Some(Value::Object(properties)) => {
                properties.retain(|key, _| !faults.drop_properties.contains(key))
            }
            Some(null @ Value::Null) if self.kind == "repair" => *null = json!({}),
            _ => {}
        }
    }

    pub fn properties(&self) -> &Value {
        self.properties.as_ref().unwrap_or(&Value::Null)
    }

    pub fn show(&self, faults: &Faults) -> Value {
        let mut shown = json!({
            "cluster_id": self.cluster_id, "type": self.kind, "id": self.id, "name": self.name,
            "schedule": self.schedule.show(), "Tags": null, "status": self.status,
            "success_count": self.success_count, "error_count": self.error_count,
            "last_success": self.last_success, "last_error": self.last_error,
        });
        if !faults.drop_labels {
            shown["labels"] = json!((!self.labels.is_empty()).then_some(&self.labels));
        }
        if self.enabled {
            shown["enabled"] = json!(true);
        }
        if let Some(properties) = &self.properties {
            shown["properties"] = properties.clone();
        }
        shown
    }

    pub fn show_in_list(&self, faults: &Faults) -> Value {
        let mut shown = self.show(faults);
        shown["suspended"] = json!(self.suspended);
        shown["next_activation"] = json!(self.next.map(|next| self.schedule.in_own_zone(next)));
        shown["retry"] = json!(self.retry);
        shown
    }

    pub fn shortened(&self) -> Self {
        let [cluster_id, id, kind, name] =
            [&self.cluster_id, &self.id, &self.kind, &self.name].map(String::clone);
        Self { cluster_id, id, kind, name, ..Self::default() }
    }

    pub fn is_running(&self) -> bool {
        self.runs.first().is_some_and(Run::is_active)
    }

    pub fn is_scheduled(&self) -> bool {
        self.enabled && !self.deleted && !self.suspended
    }

    /// Drops a queued retry. A running task is scheduled when its run ends.
    pub fn reschedule(&mut self, now: Timestamp) {
        self.retry = 0;
        self.next = if self.is_scheduled() && !self.is_running() { self.schedule.next(now) } else { None };
    }

    /// A run in progress goes on.
    pub fn delete(&mut self) {
        (self.deleted, self.enabled, self.next) = (true, false, None);
    }
}

pub fn one_of(known: &[&str], what: &str, given: &str) -> Answer<String> {
    known
        .contains(&given)
        .then(|| given.into())
        .ok_or_else(|| malformed(format!("unrecognized {what} {given:?}")))
}
