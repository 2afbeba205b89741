//! Keeps scheduled tasks from failing: they are suspended during a restore, and while the cluster is stopped.
//!
//! The mark comes before the suspension and goes after it, so one that a person has made is never ended.

use serde_json::json;

use super::cluster::Cluster;
use super::planner::{Entry, Planner, SLOW_POLL, Work};
use super::task;
use super::world::Action;
use crate::scylla::declared::Obstacle;
use crate::scylla::manager::SUSPENSION_MARK;

pub(super) fn check_is_free(entry: &Entry) -> Result<(), Obstacle> {
    if entry.is_suspended && entry.mark().is_none() {
        return Err(Obstacle::problem(
            "TasksSuspended",
            "Someone has suspended the cluster's tasks. Resume them with sctool.".into(),
        ));
    }
    Ok(())
}

pub(super) fn check_is_ours(entry: &Entry) -> Result<(), Obstacle> {
    check_is_free(entry)?;
    let is_stopping =
        entry.tasks.iter().any(|task| task.is_running() && ["backup", "repair"].contains(&&*task.key.kind));
    if entry.is_suspended && !is_stopping {
        return Ok(());
    }
    Err(Obstacle::wait("Suspending", "The cluster's backups and repairs are being suspended.".into()))
}

pub(super) fn plan(planner: &mut Planner, cluster: &Cluster) {
    let mut work = Work::default();
    match planner.entry() {
        Ok(entry) => steer(planner, &mut work, &entry),
        Err(_) if cluster.is_opted_out() => {}
        Err(_) => planner.recheck_within(SLOW_POLL),
    }
    planner.take("the suspension of tasks", &mut work, Ok(()));
}

fn steer(planner: &mut Planner, work: &mut Work, entry: &Entry) {
    let (cluster, mark) = (entry.cluster, entry.mark());
    let has_tasks = entry
        .tasks
        .iter()
        .any(|task| task.key.kind != "healthcheck" && (task.next_run.is_some() || task.is_running()));
    let why = match () {
        () if planner.open_restore(entry).is_some() => Some("a restore has ended"),
        () if planner.deletes_snapshot => Some("a snapshot is deleted"),
        () if cluster.spec.stopped && has_tasks => Some("the cluster runs again"),
        () => (mark.is_some() && !cluster.is_back(planner.world.now)).then_some("the cluster runs again"),
    };
    let set = |is_suspended: bool| entry.call("PUT", &["suspended"], Some(json!(is_suspended)));
    match (why, entry.is_suspended, mark) {
        (Some(why), false, _) => {
            if mark.is_none() {
                let (kind, name) = SUSPENSION_MARK;
                let schedule = json!({"start_date": "2200-01-01T00:00:00Z"});
                let body = json!({"type": kind, "name": name, "enabled": false, "schedule": schedule, "properties": {}});
                let message = "Marked the suspension of tasks as the operator's.";
                work.push(
                    Action::Manager(entry.call("POST", &["tasks"], Some(body))),
                    "SuspensionMarked",
                    message.into(),
                );
            }
            let call = set(true).with(&[("allow_task_type", "restore")]);
            work.push(
                Action::Manager(call),
                "TasksSuspended",
                format!("Backups and repairs wait until {why}."),
            );
        }
        (Some(_), true, _) => planner.recheck_within(SLOW_POLL),
        (None, is_suspended, Some(mark)) => {
            if is_suspended {
                let call =
                    set(false).with(&[("start_tasks", "true"), ("start_tasks_missed_activation", "true")]);
                let message = "Backups and repairs run again, and make up for a time that they have missed.";
                work.push(Action::Manager(call), "TasksResumed", message.into());
            }
            task::delete(work, entry, mark);
        }
        (None, _, None) => {}
    }
}
