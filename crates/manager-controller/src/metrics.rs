//! Metrics about each task, from what the last reconciles saw.

use operator_runtime::CallError;
use operator_runtime::metrics::{self, Scrape};

use crate::memory::Memory;

/// The source of errors in calls to Manager.
pub const MANAGER: &str = "manager";

pub fn count_error(error: &CallError) {
    if !error.is_not_found() {
        metrics::count_error(MANAGER);
    }
}

pub fn describe(memory: &Memory, scrape: &mut Scrape) {
    let mut gauge = |name, help| scrape.gauge(name, help, ["namespace", "cluster", "type", "task"]);
    let failing = gauge("task_failing", "Whether the task's last run failed");
    let overdue = gauge("task_overdue", "Whether two scheduled times have passed without a success");
    let last_success = gauge("task_last_success_timestamp_seconds", "When a run last succeeded, or 0");
    let age = gauge("task_last_success_age_seconds", "Seconds since a run last succeeded, if one has");
    let now = jiff::Timestamp::now().as_second();
    memory.all(|all| {
        for (cluster, task) in
            all.iter().flat_map(|(key, one)| one.health.iter().map(move |task| (key, task)))
        {
            let labels =
                [&cluster.namespace, &cluster.name, &task.key.kind, &task.key.name].map(String::as_str);
            let success = task.last_success.map(|time| time.as_second());
            failing(labels, task.failing.into());
            overdue(labels, task.overdue.into());
            last_success(labels, success.unwrap_or(0));
            if let Some(success) = success {
                age(labels, (now - success).max(0));
            }
        }
    });
    describe_verifications(memory, scrape);
}

fn describe_verifications(memory: &Memory, scrape: &mut Scrape) {
    let mut gauge = |name, help| scrape.gauge(name, help, ["namespace", "cluster", "task"]);
    let failing = gauge("verification_failing", "Whether the backup's last verification failed");
    let last_success =
        gauge("verification_last_success_timestamp_seconds", "When a restore last worked, or 0");
    let duration = gauge("verification_duration_seconds", "How long that took, if one has");
    let due = gauge("verification_due_timestamp_seconds", "When the next one is due, unless one runs");
    for cluster in memory.with_backups() {
        for own in memory.backups(&cluster, |memory| memory.verifications.clone()) {
            let labels = [&cluster.namespace, &cluster.name, &own.backup].map(String::as_str);
            failing(labels, own.failing.into());
            last_success(labels, own.last_success.map_or(0, |(time, _)| time.as_second()));
            own.last_success.inspect(|(_, seconds)| duration(labels, *seconds));
            own.next_run.inspect(|time| due(labels, time.as_second()));
        }
    }
}
