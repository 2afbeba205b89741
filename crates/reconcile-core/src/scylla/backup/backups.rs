//! ScyllaBackups.

use scylla_api::v1alpha1::DeletionPolicy;
use serde_json::json;

use super::declared::{Backup, FINALIZER, Record, Restore, Stage};
use super::planner::{Entry, Planner, Work};
use super::world::{Action, Question};
use super::{snapshots, suspension, task};
use crate::scylla::declared::Obstacle;
use crate::scylla::manager::Task;
use crate::scylla::observed::{is_bootstrapping, text};

const NOT_DELETED: &str = "SnapshotNotDeleted";

pub(super) fn plan(planner: &mut Planner) {
    for backup in planner.world.backups.values() {
        let mut work = Work::default();
        work.fields = backup.record().map(Record::fields).unwrap_or_default();
        let outcome = if backup.deleting {
            remove(planner, &mut work, backup)
        } else {
            take(planner, &mut work, backup)
        };
        planner.conclude(backup, work, outcome);
    }
}

fn deletes_snapshot(backup: &Backup) -> bool {
    backup.spec.deletion_policy == Some(DeletionPolicy::Delete)
}

fn take(planner: &mut Planner, work: &mut Work, backup: &Backup) -> Result<(), Obstacle> {
    backup.check_is_original()?;
    if backup.is_done() {
        work.write(backup, None, deletes_snapshot(backup));
        return Ok(());
    }
    backup.check_spec()?;
    let entry = planner.entry()?;
    let Some(task) = entry.task(task::BACKUP, &backup.task_name()) else {
        return begin(planner, work, backup, &entry);
    };
    follow(planner, work, backup, &entry, task)
}

fn follow(
    planner: &mut Planner,
    work: &mut Work,
    backup: &Backup,
    entry: &Entry,
    task: &Task,
) -> Result<(), Obstacle> {
    work.fields["startTime"] = json!(task.start.map(|time| format!("{time:.0}")));
    let progress = task::follow(planner, work, (backup, backup.spec.retries), entry, task)?;
    let record = Record {
        uid: backup.uid.clone(),
        stage: Stage::Done,
        cluster_id: entry.id.to_owned(),
        snapshot: text(&progress["snapshot_tag"]),
        location: serde_json::from_value(task.json["properties"]["location"].clone()).unwrap_or_default(),
        bytes: progress["size"].as_i64().unwrap_or_default(),
        start: task.start,
        end: task.last_success.or(Some(planner.world.now)),
        ..Record::default()
    };
    work.write(backup, Some(&record), deletes_snapshot(backup));
    work.tell(
        backup,
        "Completed",
        format!("The snapshot {} is in {}.", record.snapshot, record.location.join(", ")),
    );
    Ok(())
}

fn begin(planner: &Planner, work: &mut Work, backup: &Backup, entry: &Entry) -> Result<(), Obstacle> {
    let (cluster, spec) = (entry.cluster, &backup.spec);
    let location =
        Some(spec.location.clone()).filter(|given| !given.is_empty()).or_else(|| cluster.locations().next());
    let location = location.ok_or_else(|| snapshots::no_location("spec.location", cluster))?;
    cluster.check_runs()?;
    cluster
        .check_none_of([(is_bootstrapping(&cluster.json), "has yet to get the rows of spec.bootstrap")])?;
    task::check_turn(entry, task::BACKUP)?;
    let earlier =
        planner.next_backup().filter(|next| (next.created, &next.name) < (backup.created, &backup.name));
    if let Some(other) = earlier.map(|own| own.title()).or(planner.open_restore(entry).map(|own| own.title()))
    {
        return Err(Obstacle::wait("WaitingForTurn", format!("{other} comes first.")));
    }
    work.write(backup, None, true);
    // A retention of 0 keeps the snapshot for as long as its task is there.
    let mut properties = json!({"location": location, "retention": 0});
    if !spec.keyspaces.is_empty() {
        properties["keyspace"] = json!(snapshots::patterns(&spec.keyspaces));
    }
    task::create(work, entry, task::BACKUP, &backup.task_name(), properties);
    work.tell(backup, "Started", format!("Backing up to {}.", location.join(", ")));
    Ok(())
}

fn remove(planner: &mut Planner, work: &mut Work, backup: &Backup) -> Result<(), Obstacle> {
    // Its task stays, since Manager purges the snapshots of one that it doesn't know.
    if !backup.has_finalizer(FINALIZER) || (backup.is_done() && !deletes_snapshot(backup)) {
        work.write(backup, None, false);
        return Ok(());
    }
    let entry = planner.entry_if_any()?;
    let found =
        entry.as_ref().and_then(|entry| Some((entry, entry.task(task::BACKUP, &backup.task_name())?)));
    match (found, backup.record()) {
        // It has succeeded a moment ago.
        (Some((entry, task)), None) if task.last_success.is_some() => {
            return follow(planner, work, backup, entry, task);
        }
        (Some((entry, task)), record) => {
            if let Some(record) = record {
                delete_snapshot(planner, work, entry, backup, record)?;
            } else {
                task::stop(planner, work, entry, task)?;
            }
            task::delete(work, entry, task);
        }
        (None, Some(record)) if entry.as_ref().is_none_or(|entry| entry.id != record.cluster_id) => {
            let message = format!(
                "The snapshot {} stays, since Scylla Manager no longer has its cluster.",
                record.snapshot
            );
            work.tell(backup, "SnapshotKept", message);
        }
        (None, _) => {}
    }
    work.write(backup, None, false);
    Ok(())
}

/// A backup beside this could count on a file that it deletes.
fn delete_snapshot(
    planner: &mut Planner,
    work: &mut Work,
    entry: &Entry,
    backup: &Backup,
    record: &Record,
) -> Result<(), Obstacle> {
    // Each try suspends the cluster's tasks, so only a person asks for another.
    let failed = backup
        .stalled()
        .filter(|own| own.reason == NOT_DELETED && own.observed_generation == backup.generation);
    let refusal = planner.refusal(backup).filter(|why| why.contains("/backups"));
    let advice = "Raise spec.retries to try again, or set spec.deletionPolicy to Retain.";
    if let Some(message) =
        refusal.map(|why| format!("{why}. {advice}")).or(failed.map(|own| own.message.clone()))
    {
        return Err(Obstacle::problem(NOT_DELETED, message));
    }
    entry.cluster.check_runs()?;
    let location = snapshots::once_each(record.location.iter().cloned());
    let filter = [("snapshot_tag", record.snapshot.as_str()), ("query_cluster_id", entry.id)];
    if snapshots::list(planner, entry, &location, &filter)?.is_empty() {
        return Ok(());
    }
    let all = planner.world.all_restores.as_ref().ok_or_else(|| planner.ask(Question::AllRestores))?;
    let reads_it = |own: &Restore| {
        own.record().is_some_and(|own| own.snapshot == record.snapshot && own.stage <= Stage::Rows)
    };
    let reader = all.iter().map(Restore::read).find(reads_it).map(|own| own.title());
    if let Some(restore) = reader.or(planner.open_restore(entry).map(|own| own.title())) {
        return Err(Obstacle::wait("WaitingForTurn", format!("{restore} comes first.")));
    } else if let Some(other) =
        entry.tasks.iter().find(|task| task.key.kind == task::BACKUP && task.is_running())
    {
        return Err(Obstacle::wait("WaitingForTask", format!("The {} is running.", other.key)));
    }
    planner.deletes_snapshot = true;
    suspension::check_is_ours(entry)?;
    let call = entry.call("DELETE", &["backups"], None);
    let call = call.with(&[("locations", &location.join(",")), ("snapshot_tags", &record.snapshot)]);
    work.push(Action::Manager(call), "SnapshotDeleted", format!("Deleted the snapshot {}.", record.snapshot));
    Ok(())
}
