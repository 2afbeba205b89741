//! What a ScyllaCluster asks of Manager, in Manager's terms.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use scylla_api::v1::{BackupTask, RepairTask};
use scylla_api::{ByteSize, Cron, StartDate, TaskDuration, TimeZoneName, labels};
use serde_json::{Map, Value, json};

use crate::owner::applied_status;
use crate::scylla::observed::{is_bootstrapping, items};
use crate::{Fingerprint, Owner};

/// The field manager under which the task status is applied.
pub const FIELD_MANAGER: &str = "manager-controller";

/// That of the backup planner.
pub(crate) const BACKUPS_FIELD_MANAGER: &str = "manager-controller-backups";

pub(super) const BACKUP: &str = "backup";
pub(super) const REPAIR: &str = "repair";

/// Each property that the spec governs: its name in Manager, and in the spec.
pub(super) fn governed_properties(kind: &str) -> &'static [(&'static str, &'static str)] {
    match kind {
        BACKUP => &[
            ("dc", "dc"),
            ("keyspace", "keyspace"),
            ("location", "location"),
            ("retention", "retention"),
            ("rate_limit", "rateLimit"),
            ("snapshot_parallel", "snapshotParallel"),
            ("upload_parallel", "uploadParallel"),
        ],
        _ => &[
            ("dc", "dc"),
            ("keyspace", "keyspace"),
            ("fail_fast", "failFast"),
            ("host", "host"),
            ("ignore_down_hosts", "ignoreDownHosts"),
            ("intensity", "intensity"),
            ("parallel", "parallel"),
            ("small_table_threshold", "smallTableThreshold"),
        ],
    }
}

/// What identifies a task within a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskKey {
    /// Manager's type, such as `backup`.
    pub kind: String,
    /// Its name.
    pub name: String,
}

impl fmt::Display for TaskKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.kind, self.name)
    }
}

/// A ScyllaCluster, as far as the task planner reads it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ManagedCluster {
    owner: Owner,
    /// Whether it has the annotation that keeps it out of Manager.
    pub opted_out: bool,
    /// The Secret with the database's credentials, if the spec names one.
    pub credentials_secret: Option<String>,
    /// Whether it gives the backup planner work by itself, and a fingerprint of what that one reads of it.
    pub backup_inputs: (bool, Fingerprint),
    /// Paused or stopped.
    pub(super) is_held: bool,
    /// Absent while the spec can't be decoded.
    pub(super) tasks: Option<Vec<DeclaredTask>>,
    /// Where a backup goes that names no location.
    pub(super) default_location: Option<String>,
    pub(super) has_no_ready_member: bool,
    /// Whether a member has yet to join, or the rows of `spec.bootstrap` are yet to come.
    pub(super) is_forming: bool,
    /// Our part of the status, as compact JSON.
    pub(super) shown: Box<str>,
}

impl Deref for ManagedCluster {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

impl ManagedCluster {
    /// Reads a ScyllaCluster as the API server returns it.
    pub fn read(object: &Value) -> Self {
        let (owner, spec) =
            (Owner::read(object, FIELD_MANAGER), scylla_api::decode_spec(&object["spec"]).ok());
        let mistakes = spec.as_ref().map(|spec| scylla_api::validate(&owner.name, spec)).unwrap_or_default();
        // A mistake in the whole list is one in each of its tasks.
        let checked = |(index, task): (usize, DeclaredTask)| {
            let list = format!("spec.{}s", task.key.kind);
            let own = format!("{list}[{index}]");
            let is_own =
                |field: &str| field == list || (field.starts_with(&own) && !field.contains(".verify"));
            let mistake = mistakes.iter().find(|mistake| is_own(&mistake.field));
            DeclaredTask { mistake: mistake.map(ToString::to_string), ..task }
        };
        let has_secret_name = mistakes.iter().all(|mistake| mistake.field != "spec.managerCredentialsSecret");
        let default_location = spec.as_ref().and_then(|spec| spec.backup_storage.as_ref()?.location());
        Self {
            opted_out: object["metadata"]["annotations"][labels::MANAGER_OPT_OUT] == "true",
            is_held: spec.as_ref().is_some_and(|spec| spec.paused || spec.stopped),
            tasks: spec.as_ref().map(|spec| {
                let backups =
                    spec.backups.iter().map(|task| DeclaredTask::backup(task, default_location.as_deref()));
                backups
                    .enumerate()
                    .chain(spec.repairs.iter().map(DeclaredTask::repair).enumerate())
                    .map(checked)
                    .collect()
            }),
            credentials_secret: spec
                .filter(|_| has_secret_name)
                .and_then(|spec| spec.manager_credentials_secret),
            has_no_ready_member: object["status"]["readyMembers"] == 0,
            default_location,
            backup_inputs: backup_inputs(object),
            is_forming: is_forming(object),
            shown: applied_status(object, FIELD_MANAGER).to_string().into(),
            owner,
        }
    }

    /// Whether a plan made for `other` is right for this one too.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        let identity =
            |cluster: &Self| (cluster.uid.clone(), cluster.generation, cluster.opted_out, cluster.deleting);
        identity(self) == identity(other)
    }

    pub(super) fn has_task(&self, key: &TaskKey) -> bool {
        self.tasks.iter().flatten().any(|declared| declared.key == *key)
    }

    pub(super) fn manager_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

fn backup_inputs(cluster: &Value) -> (bool, Fingerprint) {
    let (metadata, spec, status) = (&cluster["metadata"], &cluster["spec"], &cluster["status"]);
    let has_work = spec["stopped"] == true
        || spec["backupStorage"].is_object()
        || spec["bootstrap"].is_object()
        || items(&spec["backups"]).iter().any(|backup| backup["verify"].is_object())
        || applied_status(cluster, BACKUPS_FIELD_MANAGER) != json!({});
    let read = [
        &metadata["uid"],
        &metadata["generation"],
        &metadata["deletionTimestamp"],
        &status["observedGeneration"],
        &status["racks"],
        &status["managerId"],
    ];
    (has_work, Fingerprint::of(&json!(read)))
}

/// A dry run gives no status, and so plans for a cluster that is whole.
fn is_forming(cluster: &Value) -> bool {
    let has_yet_to_join = |member: &Value| {
        member["state"] == "Joining" || (member["state"] == "Pending" && member["hostId"].is_null())
    };
    let status = &cluster["status"];
    status.is_object()
        && (items(&status["memberStatuses"]).iter().any(has_yet_to_join) || is_bootstrapping(cluster))
}

/// A task of the spec. Equal meanings are equal here: `1GiB` and `1024MiB`, `7d` and `168h`.
#[derive(Clone, Debug)]
pub(super) struct DeclaredTask {
    pub key: TaskKey,
    /// While it has one, nothing is written for it.
    pub mistake: Option<String>,
    pub start: StartDate,
    pub cron: Option<Cron>,
    pub timezone: Option<TimeZoneName>,
    pub interval: TaskDuration,
    pub retry_wait: TaskDuration,
    pub num_retries: i64,
    pub properties: Map<String, Value>,
}

/// Text that doesn't parse is empty, or else the task has a mistake and is not written.
fn parsed<T: std::str::FromStr>(text: &Option<String>) -> Option<T> {
    text.as_deref()?.parse().ok()
}

/// The Go operator drops backslashes too, so manifests have them before `!` and `*`.
fn globs(patterns: &[String]) -> Vec<String> {
    patterns.iter().map(|pattern| pattern.replace('\\', "")).collect()
}

macro_rules! declared {
    ($kind:expr, $task:expr, $properties:expr) => {
        DeclaredTask {
            key: TaskKey { kind: $kind.to_owned(), name: $task.name.clone() },
            mistake: None,
            start: parsed(&$task.start_date).unwrap_or(StartDate::After(TaskDuration::default())),
            cron: parsed(&$task.cron),
            timezone: parsed(&$task.timezone),
            interval: parsed(&$task.interval).unwrap_or_default(),
            retry_wait: parsed(&$task.retry_wait).unwrap_or_default(),
            num_retries: $task.num_retries.unwrap_or(3),
            properties: settings($kind, &$properties),
        }
    };
}

impl DeclaredTask {
    pub fn backup(task: &BackupTask, default_location: Option<&str>) -> Self {
        let location =
            if task.location.is_empty() { json!(default_location.as_slice()) } else { json!(task.location) };
        let properties = json!({
            "dc": globs(&task.dc),
            "keyspace": globs(&task.keyspace),
            "location": location,
            "retention": task.retention.unwrap_or(3),
            "rate_limit": task.rate_limit,
            "snapshot_parallel": task.snapshot_parallel,
            "upload_parallel": task.upload_parallel,
        });
        declared!(BACKUP, task, properties)
    }

    pub fn repair(task: &RepairTask) -> Self {
        let properties = json!({
            "dc": globs(&task.dc),
            "keyspace": globs(&task.keyspace),
            "fail_fast": task.fail_fast,
            "host": task.host,
            "ignore_down_hosts": task.ignore_down_hosts,
            "intensity": task.intensity.parse::<f64>().ok(),
            "parallel": task.parallel.unwrap_or(0),
            "small_table_threshold": task.small_table_threshold.parse().ok().map(ByteSize::bytes),
        });
        declared!(REPAIR, task, properties)
    }

    /// The fields that Manager returns as they were sent, in the form of `Task::fields`.
    pub fn fields(&self) -> Value {
        json!({
            "enabled": true,
            "cron": self.cron.as_ref().map_or("", Cron::as_str),
            "timezone": self.timezone.map_or("", TimeZoneName::as_str),
            "interval": seconds(self.interval),
            "retry_wait": seconds(self.retry_wait),
            "num_retries": self.num_retries,
            "properties": self.properties,
        })
    }

    /// The start as declared. `now` stays a word, so that this doesn't change with the time.
    pub fn start_label(&self) -> String {
        match self.start {
            StartDate::At(time) => time.to_string(),
            StartDate::After(offset) => format!("now+{offset}"),
            StartDate::Before(offset) => format!("now-{offset}"),
        }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&json!([self.fields(), self.start_label()]))
    }
}

pub(super) fn seconds(duration: TaskDuration) -> u64 {
    Duration::from(duration).as_secs()
}

/// The governed properties in one form: nothing that means "unset", and `2.0` as `2`.
pub(super) fn settings(kind: &str, properties: &Value) -> Map<String, Value> {
    let set = governed_properties(kind).iter().filter_map(|(name, _)| {
        let value = match &properties[name] {
            Value::Null | Value::Bool(false) => return None,
            Value::Array(items) if items.is_empty() => return None,
            Value::String(text) if text.is_empty() => return None,
            Value::Number(number) => match number
                .as_f64()
                .filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 1e15)
            {
                Some(whole) => json!(whole as i64),
                None => json!(number),
            },
            other => other.clone(),
        };
        Some(((*name).to_owned(), value))
    });
    set.collect()
}
