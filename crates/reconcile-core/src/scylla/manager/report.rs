//! The tasks' part of the status.

use jiff::Timestamp;
use scylla_api::json::drop_nulls;
use serde_json::{Value, json};

use super::declared::{BACKUP, DeclaredTask, governed_properties};
use super::health::{TaskHealth, last_backup};
use super::wire::label;
use super::{DEGRADED, Decision, ManagedCluster, PROGRESSING, Subject, Task, TaskKey, World, sync};
use crate::scylla::observed::{items, status_fingerprint};
use crate::{Condition, Note, Pairing};

/// What to tell the user about a cluster's tasks.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TaskReport {
    /// The status to apply, unless it is there already.
    pub status: Option<Value>,
    /// Problems that the status did not show before, for warning events.
    pub new_problems: Vec<Note>,
    /// How each task that is in Manager has fared. Absent if Manager gave no answer.
    pub health: Option<Vec<TaskHealth>>,
}

fn list_name(key: &TaskKey) -> &'static str {
    if key.kind == BACKUP { "backups" } else { "repairs" }
}

fn whole_seconds(time: Option<Timestamp>) -> Option<String> {
    time.map(|time| format!("{time:.0}"))
}

fn shown_entry<'a>(shown: &'a Value, key: &TaskKey) -> Option<&'a Value> {
    items(&shown[list_name(key)]).iter().find(|entry| entry["name"] == key.name)
}

/// A cause is read once for each failure. After that the status has it.
fn shown_cause<'a>(shown: &'a Value, task: &Task) -> Option<&'a str> {
    let entry = shown_entry(shown, &task.key)?;
    entry["lastFailureCause"]
        .as_str()
        .filter(|_| entry["lastFailure"] == json!(whole_seconds(task.last_failure)))
}

impl ManagedCluster {
    fn shown(&self) -> Value {
        serde_json::from_str(&self.shown).unwrap_or_default()
    }

    /// The declared tasks with a failure whose cause is unknown. Give each its history.
    pub fn lacking_history<'t>(&self, tasks: &'t mut [Task]) -> Vec<&'t mut Task> {
        let shown = self.shown();
        let is_declared = |task: &Task| self.tasks.iter().flatten().any(|declared| declared.key == task.key);
        let lacks = |task: &Task| {
            task.last_failure.is_some() && is_declared(task) && shown_cause(&shown, task).is_none()
        };
        tasks.iter_mut().filter(|task| lacks(task)).collect()
    }
}

/// Describes the tasks of `world`, after `decision`.
pub fn report(world: &World, decision: &Decision) -> TaskReport {
    let cluster = world.cluster;
    let Some(declared) = world.declared() else {
        return TaskReport::default();
    };
    let (shown, mut status, mut problems) = (cluster.shown(), json!({}), decision.plan.problems.clone());
    let found = world.manager.as_ref().ok().filter(|_| !cluster.opted_out).map(Option::as_ref);
    let ours = found.flatten().filter(|(entry, _)| {
        entry.labels.get(label::INSTALLATION).is_some_and(|owner| owner == world.installation)
            && !entry.is_predecessor_of(cluster)
    });
    let mut health = Vec::new();
    let (mut backups, mut repairs) = (Vec::new(), Vec::new());
    for pairing in sync::pair(declared, ours.map_or(&[], |(_, tasks)| tasks)) {
        let (wanted, mut entry) = match pairing {
            Pairing::Both(wanted, task) => {
                let cause = task.failure_cause.as_deref().or_else(|| shown_cause(&shown, task));
                let fared = TaskHealth::of(wanted, task, world.now);
                problems.extend(fared.problem(wanted, task, cause, world.now));
                health.push(fared);
                (wanted, task_status(task, cause))
            }
            // While Manager is silent, what it said last is the best there is.
            Pairing::Missing(wanted) => {
                let last = shown_entry(&shown, &wanted.key).filter(|_| found.is_none());
                (wanted, last.cloned().unwrap_or_else(|| json!({"name": wanted.key.name})))
            }
            Pairing::Extra(_) => continue,
        };
        entry["error"] = json!(decision.write_log.error(&Subject::Task(wanted.key.clone())));
        if wanted.key.kind == BACKUP { backups.push(entry) } else { repairs.push(entry) }
    }
    status["managerId"] =
        if found.is_some() { json!(ours.map(|(entry, _)| &entry.id)) } else { shown["managerId"].clone() };
    if !backups.is_empty() {
        let last = shown["lastBackup"].as_str().filter(|_| found.is_none());
        status["lastBackup"] = last.map_or_else(|| last_backup(&health), str::to_owned).into();
    }
    status["backups"] = json!(Some(backups).filter(|list| !list.is_empty()));
    status["repairs"] = json!(Some(repairs).filter(|list| !list.is_empty()));

    let mut new_problems = Vec::new();
    if concerns_the_user(declared, decision) {
        let condition = |kind, notes: &[Note]| {
            Condition::new(kind, !notes.is_empty(), notes, cluster.generation, world.now)
                .following(&cluster.conditions)
        };
        let degraded = condition(DEGRADED, &problems);
        new_problems = degraded.news(&cluster.conditions, problems);
        status["conditions"] = json!([condition(PROGRESSING, &decision.plan.waits), degraded]);
    }
    drop_nulls(&mut status);
    let is_there = cluster
        .reported
        .map_or(status == json!({}), |reported| reported == status_fingerprint(status.clone()));
    TaskReport {
        status: (!is_there).then_some(status),
        new_problems,
        health: world.manager.is_ok().then_some(health),
    }
}

/// A cluster with no task, and none left to remove, is healthy whatever becomes of Manager.
fn concerns_the_user(declared: &[DeclaredTask], decision: &Decision) -> bool {
    !declared.is_empty() || decision.write_log.has_open_tasks()
}

/// The task as Manager holds it, in the spec's words.
fn task_status(task: &Task, cause: Option<&str>) -> Value {
    let schedule = &task.json["schedule"];
    let set = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let mut status = json!({
        "name": task.key.name,
        "id": task.id,
        "labels": Some(&task.labels).filter(|labels| !labels.is_empty()),
        "startDate": whole_seconds(task.start),
        "cron": set(&task.cron()),
        "interval": schedule["interval"].as_str().and_then(set),
        "timezone": schedule["timezone"].as_str().and_then(set),
        "retryWait": schedule["retry_wait"].as_str().and_then(set),
        "numRetries": schedule["num_retries"].as_i64(),
        "lastSuccess": whole_seconds(task.last_success),
        "lastFailure": whole_seconds(task.last_failure),
        "lastFailureCause": cause,
        "nextRun": whole_seconds(task.next_run),
    });
    let properties = &task.fields()["properties"];
    for (name, field) in governed_properties(&task.key.kind) {
        status[field] = match (*name, &properties[name]) {
            ("intensity", Value::Number(number)) => number.to_string().into(),
            ("small_table_threshold", Value::Number(bytes)) => format!("{bytes}B").into(),
            (_, value) => value.clone(),
        };
    }
    status
}
