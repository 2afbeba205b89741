//! ScyllaRestores. Each stage is recorded before the next begins, so no table is emptied once it gets rows.

mod abandon;
mod checks;
mod listing;
mod schema;
mod source;
mod statements;
mod tables;

use serde_json::Value;

use super::declared::{Record, Restore, Stage};
use super::planner::{Entry, FAILED, Planner, Work};
use super::world::{Count, Question};
use super::{suspension, task};
use crate::scylla::declared::Obstacle;
use tables::{names, qualified};

pub(super) fn plan(planner: &mut Planner) {
    let mut has_begun = false;
    let mut all: Vec<_> = planner.world.restores.values().collect();
    all.sort_by_key(|restore| (restore.created, &restore.name));
    for restore in all {
        let mut work = Work::default();
        work.fields = restore.record().map(Record::fields).unwrap_or_default();
        let outcome = match restore.record() {
            _ if restore.deleting => abandon::plan(planner, &mut work, restore),
            _ if restore.is_done() => Ok(()),
            Some(record) => go_on(planner, &mut work, restore, record),
            // Its outcome stands, so the bucket is not listed again.
            None if restore.shown["phase"] == "Checked"
                && restore.shown["observedGeneration"] == restore.generation =>
            {
                continue;
            }
            None if planner.cluster().is_some_and(|cluster| cluster.has_withdrawn(restore)) => continue,
            None => checks::begin(planner, &mut work, restore, &mut has_begun),
        };
        planner.conclude(restore, work, outcome);
    }
}

fn go_on(planner: &mut Planner, work: &mut Work, restore: &Restore, record: &Record) -> Result<(), Obstacle> {
    let entry = planner.entry()?;
    let task = entry.task(task::RESTORE, &restore.task_name());
    if entry.id != record.cluster_id || (record.stage == Stage::Rows && task.is_none()) {
        let message = "Scylla Manager has lost its task, or its cluster is another now. Its tables may lack rows and \
                       views, and have tombstone_gc disabled. Drop them, and apply a new ScyllaRestore.";
        return Err(Obstacle::problem(FAILED, message.into()));
    } else if record.stage <= Stage::Rows {
        suspension::check_is_ours(&entry)?;
    }
    let mut next = record.clone();
    next.stage = match (record.stage, task) {
        (Stage::Schema, _) => {
            schema::create(planner, work, &entry, restore, record)?;
            if restore.spec.schema_only { Stage::Done } else { Stage::Truncate }
        }
        (Stage::Truncate, _) => truncate(planner, work, &entry, restore, record).map(|()| Stage::Start)?,
        (Stage::Start, None) => {
            let properties = checked_properties(planner, &entry, restore, record)?;
            task::check_turn(&entry, task::RESTORE)?;
            task::create(work, &entry, task::RESTORE, &restore.task_name(), properties);
            return Ok(());
        }
        (Stage::Start, Some(_)) => Stage::Rows,
        (Stage::Rows, Some(task)) => {
            task::follow(planner, work, (restore, restore.spec.retries), &entry, task)
                .map_err(with_suspension)?;
            schema::create(planner, work, &entry, restore, record)?;
            if restore.spec.count_rows { Stage::Count } else { Stage::Done }
        }
        _ => {
            next.rows = Some(count(planner, &entry, restore, record)?);
            Stage::Done
        }
    };
    if next.stage == Stage::Done {
        // The lists may be long, and are of no more use.
        next =
            Record { end: Some(planner.world.now), new_tables: Vec::new(), old_tables: Vec::new(), ..next };
    }
    work.write(restore, Some(&next), next.stage <= Stage::Rows);
    match next.stage {
        Stage::Rows => work.tell(restore, "Loading", "Scylla Manager is loading the rows.".into()),
        Stage::Done => {
            work.tell(restore, "Completed", format!("The snapshot {} is restored.", record.snapshot))
        }
        _ => {}
    }
    Ok(())
}

/// A backup of half a table could push the snapshot out of its retention.
fn with_suspension(obstacle: Obstacle) -> Obstacle {
    match obstacle {
        Obstacle::Problem(note) if note.reason == FAILED => Obstacle::problem(
            FAILED,
            format!("{} Until then, no backup or repair of the cluster runs.", note.message),
        ),
        other => other,
    }
}

/// Those of its task. Anyone who may edit the object can edit its record, so the snapshot is checked again.
fn checked_properties(
    planner: &mut Planner,
    entry: &Entry,
    restore: &Restore,
    record: &Record,
) -> Result<Value, Obstacle> {
    checks::check_is_whole(entry)?;
    source::by_tag(planner, entry, restore, &record.snapshot, &record.location)?;
    Ok(checks::properties(restore, record, record.tables()))
}

/// Only once Manager has said that it would take the task.
fn truncate(
    planner: &mut Planner,
    work: &mut Work,
    entry: &Entry,
    restore: &Restore,
    record: &Record,
) -> Result<(), Obstacle> {
    if !record.truncates || record.old_tables.is_empty() {
        return Ok(());
    }
    let body = task::body(task::RESTORE, "", checked_properties(planner, entry, restore, record)?);
    planner.get(entry.call("GET", &["tasks", task::RESTORE, "target"], body), "restore the snapshot")?;
    planner.database(entry.cluster)?;
    for table in record.old_tables.iter().map(qualified) {
        work.execute(format!("TRUNCATE TABLE {table}"), format!("Emptied {table}."));
    }
    work.tell(restore, "Truncated", format!("Emptied {}.", names(&record.old_tables)));
    Ok(())
}

fn count(planner: &mut Planner, entry: &Entry, restore: &Restore, record: &Record) -> Result<i64, Obstacle> {
    let Some(answer) = planner.world.counts.get(&restore.name) else {
        let query =
            |table| format!("SELECT JSON count(*) FROM {} BYPASS CACHE USING TIMEOUT 12h", qualified(table));
        let (id, queries) =
            (format!("{}/{}", restore.uid, restore.generation), record.tables().map(query).collect());
        let count =
            Count { restore: restore.name.clone(), id, endpoint: planner.endpoint(entry.cluster)?, queries };
        return Err(planner.ask(Question::Count(count)));
    };
    let rows =
        answer.as_ref().ok_or_else(|| Obstacle::wait("Counting", "Every table is being read.".into()))?;
    let add =
        |sum: i64, row: &String| sum.checked_add(serde_json::from_str::<Value>(row).ok()?["count"].as_i64()?);
    let sum = rows
        .as_ref()
        .map_err(String::as_str)
        .and_then(|rows| rows.iter().try_fold(0, add).ok_or("An answer has no count"));
    sum.map_err(|why| {
        Obstacle::problem("TableUnreadable", format!("{why}. To go on from there, raise spec.retries."))
    })
}
