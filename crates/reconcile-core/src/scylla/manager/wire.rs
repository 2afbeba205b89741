//! Clusters and tasks as Manager returns them.

use std::fmt;

use jiff::Timestamp;
use scylla_api::TaskDuration;
use serde_json::{Value, json};

use super::declared::{TaskKey, seconds, settings};
use super::request::Call;
use crate::scylla::Hidden;
use crate::scylla::observed::{Strings, items, strings, text};

/// Labels in Manager.
pub(super) mod label {
    /// The installation of the operator that owns the entry.
    pub const INSTALLATION: &str = "scylla-operator.scylladb.com/installation";
    /// The UID of the ScyllaCluster that the entry is for.
    pub const CLUSTER_UID: &str = "scylla-operator.scylladb.com/cluster-uid";
    /// The fingerprint of the declared task.
    pub const HASH: &str = scylla_api::labels::MANAGED_HASH;
    /// The Go operator deletes a cluster without it, should someone go back.
    pub const GO_OWNER: &str = "scylla-operator.scylladb.com/owner-uid";
    /// The task's `startDate` as it was declared, to tell when a `now+2h` is a new one.
    pub const START: &str = "scylla-operator.scylladb.com/start-date";
    /// When the task became ours, to tell whether its first success is overdue.
    pub const SINCE: &str = "scylla-operator.scylladb.com/managed-since";
    /// Which version of which Secret the cluster's credentials came from.
    pub const CREDENTIALS: &str = "scylla-operator.scylladb.com/credentials-version";
    /// The same for its client certificate.
    pub const CERTIFICATE: &str = "scylla-operator.scylladb.com/certificate-version";
}

/// The type and name of a task that never runs. Manager doesn't say who has suspended a cluster, so this does.
pub(crate) const SUSPENSION_MARK: (&str, &str) = ("suspend", "suspended-by-scylla-operator");

/// A cluster in Manager.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Registration {
    /// Manager's ID for it.
    pub id: String,
    /// Its name. A deleted cluster can come back without one.
    pub name: String,
    pub(super) labels: Strings,
    pub(super) host: String,
    pub(super) port: Option<u64>,
    pub(super) token: Hidden,
    pub(super) is_plain_cql: bool,
    pub(super) has_cql_credentials: bool,
}

impl Registration {
    /// Reads an item of Manager's cluster list.
    pub fn read(item: &Value) -> Self {
        Self {
            id: text(&item["id"]),
            name: text(&item["name"]),
            labels: strings(&item["labels"]),
            host: text(&item["host"]),
            port: item["port"].as_u64().filter(|port| *port != 0),
            token: text(&item["auth_token"]).into(),
            is_plain_cql: item["force_tls_disabled"] == true && item["force_non_ssl_session_port"] == true,
            has_cql_credentials: !matches!(item["username"].as_str(), None | Some("" | "not set")),
        }
    }
}

/// A task in Manager.
#[derive(Clone)]
#[non_exhaustive]
pub struct Task {
    /// Manager's ID for it.
    pub id: String,
    /// Its type and name.
    pub key: TaskKey,
    pub(super) labels: Strings,
    pub(crate) start: Option<Timestamp>,
    pub(crate) last_success: Option<Timestamp>,
    pub(crate) last_failure: Option<Timestamp>,
    pub(super) failure_cause: Option<String>,
    pub(crate) next_run: Option<Timestamp>,
    pub(super) runs: u64,
    /// As Manager gave it.
    pub json: Value,
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Task({}, {})", self.key, self.id)
    }
}

/// Manager writes "never" as null or as the year 1.
pub(crate) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok().filter(|time| *time > Timestamp::UNIX_EPOCH)
}

impl Task {
    /// Reads an item of Manager's task list.
    pub fn read(item: Value) -> Self {
        let count = |name: &str| item[name].as_u64().unwrap_or_default();
        Self {
            id: text(&item["id"]),
            key: TaskKey { kind: text(&item["type"]), name: text(&item["name"]) },
            labels: strings(&item["labels"]),
            start: time(&item["schedule"]["start_date"]),
            last_success: time(&item["last_success"]),
            last_failure: time(&item["last_error"]),
            failure_cause: None,
            next_run: time(&item["next_activation"]),
            runs: count("success_count").saturating_add(count("error_count")),
            json: item,
        }
    }

    /// Takes the cause of the last failure from the task's history, which has the newest run first.
    pub fn learn_history(&mut self, runs: &Value) {
        let failed = items(runs).iter().find(|run| run["status"] == "ERROR");
        let cause = failed
            .map_or("it is no longer in Manager's history", |run| run["cause"].as_str().unwrap_or_default());
        self.failure_cause = Some(cause.chars().take(500).collect());
    }

    /// Where Manager's API has it, or one `part` of it.
    pub fn path<'a>(&'a self, cluster_id: &'a str, part: Option<&'a str>) -> Vec<&'a str> {
        ["cluster", cluster_id, "task", &self.key.kind, &self.id].into_iter().chain(part).collect()
    }

    /// The call that stops its run, and disables it.
    pub(crate) fn stop(&self, cluster_id: &str) -> Call {
        Call::new("PUT", &self.path(cluster_id, Some("stop")), None).with(&[("disable", "true")])
    }

    /// Whether it is the task that marks a suspension of the cluster as ours.
    pub fn marks_suspension(&self) -> bool {
        (self.key.kind.as_str(), self.key.name.as_str()) == SUSPENSION_MARK
    }

    /// That of its last run, such as `DONE`, or `NEW` if it has had none.
    pub fn status(&self) -> &str {
        self.json["status"].as_str().unwrap_or_default()
    }

    /// Whether a run is under way.
    pub fn is_running(&self) -> bool {
        matches!(self.status(), "RUNNING" | "STOPPING")
    }

    pub(super) fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Since 3.2.7 the cron line comes as JSON inside a string.
    pub(super) fn cron(&self) -> String {
        let cron = text(&self.json["schedule"]["cron"]);
        serde_json::from_str::<Value>(&cron)
            .ok()
            .filter(Value::is_object)
            .map_or(cron, |wrapped| text(&wrapped["spec"]))
    }

    /// The fields that the spec governs, but for the start, with Manager's spellings undone.
    pub(super) fn fields(&self) -> Value {
        let schedule = &self.json["schedule"];
        let duration = |name: &str| text(&schedule[name]).parse::<TaskDuration>().map_or(0, seconds);
        json!({
            "enabled": self.json["enabled"] == true,
            "cron": self.cron(),
            "timezone": text(&schedule["timezone"]),
            "interval": duration("interval"),
            "retry_wait": duration("retry_wait"),
            "num_retries": schedule["num_retries"].as_i64().unwrap_or_default(),
            "properties": settings(&self.key.kind, &self.json["properties"]),
        })
    }
}
