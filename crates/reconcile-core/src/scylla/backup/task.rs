//! A task in Manager that runs once.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::declared::Run;
use super::planner::{Entry, FAILED, Planner, Work};
use super::world::Action;
use crate::scylla::declared::Obstacle;
use crate::scylla::manager::{Call, Task, time};
use crate::scylla::observed::{items, text};

/// Manager's types of task.
pub(super) const BACKUP: &str = "backup";
pub(super) const RESTORE: &str = "restore";
/// Manager doesn't queue a run. It fails it with these words.
const COLLISION: &str = "another task is running";
/// Before a run is started again, and before one that Manager should have started counts as forgotten.
const PAUSE: SignedDuration = SignedDuration::from_secs(10);

/// With no schedule it runs at once. Its retries are ours to make, since some failures don't count.
pub(super) fn body(kind: &str, name: &str, properties: Value) -> Option<Value> {
    Some(
        json!({"type": kind, "name": name, "enabled": true, "schedule": {"num_retries": 0}, "properties": properties}),
    )
}

pub(super) fn create(work: &mut Work, entry: &Entry, kind: &str, name: &str, properties: Value) {
    let call = entry.call("POST", &["tasks"], body(kind, name, properties));
    work.push(
        Action::Manager(call),
        "TaskCreated",
        format!("Created the {kind} {name:?} in Scylla Manager."),
    );
}

/// Whether a task of this type could run now. A restore has suspended all others.
pub(super) fn check_turn(entry: &Entry, kind: &str) -> Result<(), Obstacle> {
    let is_in_the_way =
        |other: &&Task| other.is_running() && [kind, RESTORE].contains(&other.key.kind.as_str());
    match entry.tasks.iter().find(is_in_the_way) {
        Some(other) => Err(Obstacle::wait("WaitingForTask", format!("The {} is running.", other.key))),
        None if entry.is_suspended && kind != RESTORE => {
            let message = match entry.mark() {
                Some(_) => "The cluster's tasks are suspended until a restore or a deletion has ended.",
                None => "Someone has suspended the cluster's tasks. Resume them with sctool.",
            };
            Err(Obstacle::wait("TasksSuspended", message.into()))
        }
        None => Ok(()),
    }
}

/// Its runs, the newest first.
pub(super) fn history<'w>(
    planner: &mut Planner<'w>,
    entry: &Entry,
    task: &Task,
) -> Result<&'w [Value], Obstacle> {
    let call = Call::new("GET", &task.path(entry.id, Some("history")), None).with(&[("limit", "1000")]);
    planner.get(call, "list the task's runs").map(items)
}

pub(super) fn progress<'w>(
    planner: &mut Planner<'w>,
    entry: &Entry,
    task: &Task,
    run: &str,
) -> Result<&'w Value, Obstacle> {
    Ok(
        &planner.get(Call::new("GET", &task.path(entry.id, Some(run)), None), "tell the task's progress")?["progress"],
    )
}

/// Gives its progress once it has succeeded. Until then it shows that, and starts what is left of it.
pub(super) fn follow<'w, Spec>(
    planner: &mut Planner<'w>,
    work: &mut Work,
    (object, retries): (&Run<Spec>, i32),
    entry: &Entry,
    task: &Task,
) -> Result<&'w Value, Obstacle> {
    let progress = progress(planner, entry, task, "latest");
    let (runs, progress) = (history(planner, entry, task)?, progress?);
    let is_failure = |run: &&Value| run["status"] == "ERROR" && !text(&run["cause"]).contains(COLLISION);
    let failures = runs.iter().filter(is_failure).count();
    show(work, progress, failures);
    let last = runs.first().unwrap_or(&Value::Null);
    let running = |words: String| Err(Obstacle::wait("Running", words));
    if last["status"] == "DONE" {
        // The two reads may have had the end of the run between them.
        return if progress["stage"] == "DONE" { Ok(progress) } else { running("It is ending.".into()) };
    } else if task.is_running() || matches!(last["status"].as_str(), Some("RUNNING" | "STOPPING")) {
        return running(format!(
            "Scylla Manager is at the stage {}.",
            progress["stage"].as_str().unwrap_or("INIT")
        ));
    } else if is_failure(&last) && failures > retries.try_into().unwrap_or_default() {
        let cause: String = text(&last["cause"]).chars().take(1000).collect();
        let fix = format!(
            "To go on from there, set spec.retries to {failures}. To give up, delete {}",
            object.title()
        );
        return Err(Obstacle::problem(FAILED, format!("Its run has failed: {cause}. {fix}.")));
    }
    entry.cluster.check_runs()?;
    check_turn(entry, &task.key.kind)?;
    let start = Call::new("PUT", &task.path(entry.id, Some("start")), None).with(&[("continue", "true")]);
    let since = time(&last["end_time"]).or(time(&last["start_time"])).or(task.start);
    let has_paused = since.is_none_or(|since| planner.world.now.duration_since(since).abs() >= PAUSE);
    if has_paused && task.next_run.is_none() && !planner.world.made.contains(&start) {
        work.push(Action::Manager(start), "TaskStarted", format!("Started the {} again.", task.key));
        work.tell(object, "Restarted", "It goes on from where its last run has ended.".into());
    }
    running("Scylla Manager is about to start it.".into())
}

fn show(work: &mut Work, progress: &Value, failures: usize) {
    let bytes = |field: &str| i128::from(progress[field].as_i64().unwrap_or_default());
    let done = bytes("uploaded") + bytes("skipped") + bytes("restored");
    if let Some(percent) = (done * 100).checked_div(bytes("size")) {
        (work.fields["progressPercent"], work.fields["sizeBytes"]) =
            (json!(percent.clamp(0, 100) as u8), progress["size"].clone());
    }
    work.fields["failures"] = json!(Some(failures).filter(|count| *count > 0));
}

/// Succeeds once no run is under way, and none will start.
pub(super) fn stop(planner: &Planner, work: &mut Work, entry: &Entry, task: &Task) -> Result<(), Obstacle> {
    let call = task.stop(entry.id);
    if !task.is_running() && task.json["enabled"] != true {
        return Ok(());
    } else if !planner.world.made.contains(&call) {
        work.push(Action::Manager(call), "TaskStopped", format!("Stopped the {}.", task.key));
    }
    Err(Obstacle::wait("Stopping", "Scylla Manager is stopping its run.".into()))
}

pub(super) fn delete(work: &mut Work, entry: &Entry, task: &Task) {
    let call = Call::new("DELETE", &task.path(entry.id, None), None);
    work.push(Action::Manager(call), "TaskRemoved", format!("Removed the {} from Scylla Manager.", task.key));
}
