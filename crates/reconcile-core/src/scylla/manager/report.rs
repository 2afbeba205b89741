//! The tasks' part of the status.

use jiff::Timestamp;
use scylla_api::v1::TaskRuns;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::declared::{BACKUP, DeclaredTask, ManagedCluster, TaskKey, governed_properties};
use super::health::{TaskHealth, last_backup};
use super::request::Subject;
use super::sync;
use super::wire::{Task, label};
use super::world::World;
use super::write_log::Decision;
use crate::{Condition, Note, Pairing, Report};

/// The condition that is true while there is work to do on tasks.
pub const PROGRESSING: &str = "ManagerControllerProgressing";
/// The condition that says what is wrong with tasks.
pub const DEGRADED: &str = "ManagerControllerDegraded";

/// The fields of a ScyllaCluster's status that the Manager controller writes.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(skip_serializing_if = "Option::is_none")]
    manager_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_backup: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    backups: Vec<TaskStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    repairs: Vec<TaskStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct TaskStatus {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    runs: TaskRuns,
    /// Only those that Manager has. The spec's types would fill the others in with defaults.
    #[serde(flatten)]
    settings: Map<String, Value>,
}

fn whole_seconds(time: Option<Timestamp>) -> Option<String> {
    time.map(|time| format!("{time:.0}"))
}

impl Status {
    fn of(cluster: &ManagedCluster) -> Self {
        serde_json::from_str(&cluster.shown).unwrap_or_default()
    }

    fn task(&self, key: &TaskKey) -> Option<&TaskStatus> {
        if key.kind == BACKUP { &self.backups } else { &self.repairs }
            .iter()
            .find(|task| task.name == key.name)
    }

    /// A cause is read from Manager once for each failure. After that the status has it.
    fn cause(&self, task: &Task) -> Option<&str> {
        let runs = &self.task(&task.key)?.runs;
        runs.last_failure_cause.as_deref().filter(|_| runs.last_failure == whole_seconds(task.last_failure))
    }
}

impl ManagedCluster {
    /// Our tasks with a failure whose cause is unknown. Give each its history.
    pub fn lacking_history<'t>(&self, tasks: &'t mut [Task]) -> Vec<&'t mut Task> {
        let shown = Status::of(self);
        let is_declared = |task: &Task| shown.task(&task.key).is_some() || self.has_task(&task.key);
        // No status keeps the cause for a ScyllaDBManagerTask.
        let is_failing =
            |task: &Task| task.label(label::SINCE).is_some() && task.last_failure > task.last_success;
        let lacks = |task: &Task| task.last_failure.is_some() && shown.cause(task).is_none();
        tasks.iter_mut().filter(|task| lacks(task) && (is_declared(task) || is_failing(task))).collect()
    }
}

/// Describes the tasks of `world`, after `decision`. If Manager has answered, it also says how each has fared.
pub fn report(world: &World, decision: &Decision) -> (Report<Status>, Option<Vec<TaskHealth>>) {
    let (cluster, Some(declared)) = (world.cluster, world.declared()) else { return Default::default() };
    let (shown, mut status, mut problems) =
        (Status::of(cluster), Status::default(), decision.plan.problems.clone());
    let answer = world.manager.as_ref().ok().filter(|_| !cluster.opted_out).map(Option::as_ref);
    // While Manager is silent, what it said last is the best there is.
    let last = answer.is_none().then_some(&shown);
    let ours = answer.flatten().filter(|(entry, _)| {
        entry.labels.get(label::INSTALLATION).is_some_and(|owner| owner == world.installation)
            && !entry.is_predecessor_of(cluster)
    });
    let (mut health, tasks) = (Vec::new(), ours.map_or(&[][..], |(_, tasks)| tasks));
    let is_held_by_us = tasks.iter().any(Task::marks_suspension);
    for pairing in sync::pair(&declared, tasks) {
        let (wanted, mut entry) = match pairing {
            Pairing::Both(wanted, task) => {
                let cause = task.failure_cause.as_deref().or_else(|| shown.cause(task));
                let fared = TaskHealth::of(wanted, task, world.now);
                problems.extend(
                    fared
                        .problem(wanted, task, cause, world.now)
                        .filter(|own| !(is_held_by_us && own.reason == "TaskNotScheduled")),
                );
                health.push(fared);
                (wanted, task_status(task, cause))
            }
            Pairing::Missing(wanted) => {
                (wanted, last.and_then(|last| last.task(&wanted.key)).cloned().unwrap_or_default())
            }
            Pairing::Extra(_) => continue,
        };
        let refusal = decision.write_log.error(&Subject::Task(wanted.key.clone()));
        (entry.name, entry.error) =
            (wanted.key.name.clone(), wanted.mistake.as_deref().or(refusal).map(str::to_owned));
        // A ScyllaDBManagerTask has a status of its own.
        if cluster.has_task(&wanted.key) {
            if wanted.key.kind == BACKUP { status.backups.push(entry) } else { status.repairs.push(entry) }
        }
    }
    status.manager_id = ours.map(|(entry, _)| entry.id.clone()).or_else(|| last?.manager_id.clone());
    if !status.backups.is_empty() {
        status.last_backup =
            last.and_then(|last| last.last_backup.clone()).or_else(|| Some(last_backup(&health)));
    }

    let mut new_problems = Vec::new();
    if concerns_the_user(&declared, decision) {
        let condition = |kind, notes: &[Note]| {
            Condition::new(kind, !notes.is_empty(), notes, cluster.generation, world.now)
                .following(&cluster.conditions)
        };
        let degraded = condition(DEGRADED, &problems);
        new_problems = degraded.news(&cluster.conditions, problems);
        status.conditions = vec![condition(PROGRESSING, &decision.plan.waits), degraded];
    }
    let report =
        Report { new_problems, recheck_after: decision.plan.recheck_after, ..Report::new(cluster, status) };
    (report, world.manager.is_ok().then_some(health))
}

/// A cluster with no task, and none left to remove, is healthy whatever becomes of Manager.
fn concerns_the_user(declared: &[DeclaredTask], decision: &Decision) -> bool {
    !declared.is_empty() || decision.write_log.has_open_tasks()
}

/// The task as Manager holds it, in the spec's words.
fn task_status(task: &Task, cause: Option<&str>) -> TaskStatus {
    let (schedule, properties) = (&task.json["schedule"], &task.fields()["properties"]);
    let text = |name| schedule[name].as_str().into();
    let fields = [
        ("id", task.id.as_str().into()),
        ("labels", json!(Some(&task.labels).filter(|labels| !labels.is_empty()))),
        ("startDate", whole_seconds(task.start).into()),
        ("cron", task.cron().into()),
        ("interval", text("interval")),
        ("timezone", text("timezone")),
        ("retryWait", text("retry_wait")),
        ("numRetries", schedule["num_retries"].as_i64().into()),
    ];
    let properties =
        governed_properties(&task.key.kind).iter().map(|(name, field)| match (*name, &properties[name]) {
            ("intensity", Value::Number(number)) => (*field, number.to_string().into()),
            ("small_table_threshold", Value::Number(bytes)) => (*field, format!("{bytes}B").into()),
            (_, value) => (*field, value.clone()),
        });
    let settings = fields.into_iter().chain(properties).filter(|(_, value)| !value.is_null() && *value != "");
    let mut status = TaskStatus {
        settings: settings.map(|(name, value)| (name.into(), value)).collect(),
        ..TaskStatus::default()
    };
    status.runs.last_success = whole_seconds(task.last_success);
    status.runs.last_failure = whole_seconds(task.last_failure);
    status.runs.last_failure_cause = cause.map(str::to_owned);
    status.runs.next_run = whole_seconds(task.next_run);
    status
}
