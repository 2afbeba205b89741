//! What a restore would do, and what is in its way. Nothing has changed before all of this has passed.

use std::collections::BTreeSet;

use scylla_api::Version;
use scylla_api::v1alpha1::ExistingTables;
use serde_json::{Value, json};

use super::schema::{self, SavedSchema};
use super::tables::{exists, names};
use super::{listing, source};
use crate::scylla::backup::declared::{Record, Restore, TableName};
use crate::scylla::backup::planner::{Entry, Planner, Work};
use crate::scylla::backup::snapshots::Snapshot;
use crate::scylla::backup::{suspension, task};
use crate::scylla::declared::Obstacle;
use crate::scylla::manager::Call;
use crate::scylla::observed::{is_bootstrapping, items, text};

/// The first that gives a snapshot's schema, and can suspend all tasks but restores.
const OLDEST_MANAGER: (u32, u32) = (3, 7);
/// An object's annotations may have 256 KiB in all.
const MAX_RECORD_BYTES: usize = 200 << 10;

pub(super) fn check_is_whole(entry: &Entry) -> Result<(), Obstacle> {
    entry.cluster.check_runs()?;
    entry.cluster.check_none_of([(!entry.cluster.is_whole(), "has a member that is not ready")])
}

/// `has_begun` says whether another restore begins in this very plan.
pub(super) fn begin(
    planner: &mut Planner,
    work: &mut Work,
    restore: &Restore,
    has_begun: &mut bool,
) -> Result<(), Obstacle> {
    restore.check_is_original()?;
    restore.check_spec()?;
    let (entry, spec) = (planner.entry()?, &restore.spec);
    if [&spec.from.backup, &spec.from.snapshot, &spec.from.cluster].iter().all(|way| way.is_none()) {
        let listed = listing::snapshots(planner, &entry, restore)?;
        work.fields["snapshots"] = json!(Some(listed).filter(|all| !all.is_empty()));
        return Ok(());
    }
    check_is_whole(&entry)?;
    check_turn(planner, &entry, restore, *has_begun)?;
    let snapshot = source::find(planner, &entry, restore)?;
    work.fields =
        json!({"snapshot": snapshot.tag, "location": snapshot.location, "sizeBytes": snapshot.bytes});
    let (record, steps) = decide(planner, &entry, restore, &snapshot)?;
    if spec.dry_run {
        work.fields["steps"] = json!(steps);
    } else {
        *has_begun = true;
        work.write(restore, Some(&record), true);
        work.tell(restore, "Started", steps.join(" "));
    }
    Ok(())
}

fn check_turn(
    planner: &mut Planner,
    entry: &Entry,
    restore: &Restore,
    has_begun: bool,
) -> Result<(), Obstacle> {
    let version = &planner.get(Call::new("GET", &["version"], None), "tell its version")?["version"];
    let release = version.as_str().and_then(|text| text.split('-').next()?.parse::<Version>().ok());
    if release.is_some_and(|release| release.series() < OLDEST_MANAGER) {
        return Err(Obstacle::problem("ManagerTooOld", "Upgrade Scylla Manager to 3.7 or later.".into()));
    }
    let waiting = |other: String| Err(Obstacle::wait("WaitingForTurn", format!("{other} comes first.")));
    // A backup that was asked for first may be meant to save what this overwrites.
    let overwrites =
        matches!(restore.spec.existing_tables, Some(ExistingTables::Truncate | ExistingTables::Merge));
    let mut backups = planner.world.backups.values().filter(|own| own.stored.is_none() && !own.deleting);
    let earlier =
        backups.find(|own| own.created <= restore.created && (overwrites || own.stalled().is_none()));
    match (planner.open_restore(entry), earlier) {
        (Some(other), _) if other.problem().is_some() => {
            let message = format!("{} is unfinished. Let it go on, or delete it.", other.title());
            return Err(Obstacle::problem("RestoreUnfinished", message));
        }
        (Some(other), _) => return waiting(other.title()),
        (_, Some(backup)) if backup.stalled().is_some() => {
            let message = format!(
                "{} is unfinished, and may be meant to save what this overwrites. Mend it, or delete it.",
                backup.title()
            );
            return Err(Obstacle::problem("BackupUnfinished", message));
        }
        (_, Some(backup)) if !is_bootstrapping(&entry.cluster.json) => return waiting(backup.title()),
        _ if has_begun => return waiting("Another restore".into()),
        _ => {}
    }
    // A second restore would take the half-restored settings for the tables' own.
    let mut tasks = entry
        .tasks
        .iter()
        .filter(|task| task.key.kind == task::RESTORE && task.json["properties"]["restore_tables"] == true);
    if let Some(other) = tasks.find(|task| !matches!(task.status(), "NEW" | "DONE")) {
        let message = format!(
            "The {} is unfinished, and has the only record of its tables' views and tombstone_gc. Finish it with \
             `sctool start restore/{1}`. If it can't be finished, put back what `sctool progress --details \
             restore/{1}` lists, and delete it with `sctool stop --delete restore/{1}`.",
            other.key, other.id
        );
        return Err(Obstacle::problem("RestoreUnfinished", message));
    }
    entry.cluster.check_none_of([(entry.cluster.spec.paused, "is paused")])?;
    suspension::check_is_free(entry)
}

/// The record to begin with, and the same in words.
fn decide(
    planner: &mut Planner,
    entry: &Entry,
    restore: &Restore,
    snapshot: &Snapshot,
) -> Result<(Record, Vec<String>), Obstacle> {
    let (database, spec) = (planner.database(entry.cluster)?, &restore.spec);
    if let Some(name) =
        spec.datacenters.values().find(|name| database.hosts.iter().all(|host| host.datacenter != **name))
    {
        return Err(Obstacle::problem(
            "DatacenterUnknown",
            format!("spec.datacenters: the cluster has no datacenter {name}."),
        ));
    }
    let policy = spec.existing_tables.unwrap_or(ExistingTables::Refuse);
    let wanted = snapshot.tables.iter().filter(|(_, table)| !schema::is_derived(table)).cloned();
    let (mut old_tables, mut new_tables): (Vec<_>, Vec<_>) =
        wanted.partition(|table| exists(database, table));
    let mut steps = vec![format!("Restore {} from {}.", snapshot.tag, snapshot.location.join(", "))];
    // A snapshot without its schema will do for tables that exist.
    let wants_all_of_latest = spec.from.cluster.is_some() && spec.keyspaces.is_empty();
    let saved = (!new_tables.is_empty() || wants_all_of_latest)
        .then(|| SavedSchema::read(planner, entry, snapshot))
        .transpose()?;
    if let Some(saved) = &saved {
        let all = saved.tables();
        new_tables.retain(|table| all.contains(table));
        if wants_all_of_latest {
            check_has_all(snapshot, &all)?;
        }
    }
    check_patterns(restore, snapshot)?;
    if !old_tables.is_empty() && policy == ExistingTables::Refuse {
        let message = format!(
            "The cluster has {} already. Set spec.existingTables to Skip, Truncate or Merge, or pick others in \
             spec.keyspaces.",
            names(&old_tables)
        );
        return Err(Obstacle::problem("TablesExist", message));
    } else if policy == ExistingTables::Skip || spec.schema_only {
        steps.extend((!old_tables.is_empty()).then(|| format!("Leave {} as they are.", names(&old_tables))));
        old_tables.clear();
    }
    if let Some(saved) = saved.filter(|_| !new_tables.is_empty()) {
        steps.extend(schema::describe(&saved, (entry.cluster, database), restore, &new_tables)?);
    }
    let truncates = policy == ExistingTables::Truncate;
    let record = Record {
        uid: restore.uid.clone(),
        cluster_id: entry.id.to_owned(),
        snapshot: snapshot.tag.clone(),
        location: snapshot.location.clone(),
        new_tables,
        old_tables,
        truncates,
        bytes: snapshot.bytes,
        start: Some(planner.world.now),
        ..Record::default()
    };
    check_size(&record)?;
    if !record.old_tables.is_empty() {
        check_views(planner, entry, restore, &record)?;
        let verb = if truncates { "Delete every row of" } else { "Merge the snapshot's rows into" };
        steps.push(format!("{verb} {}.", names(&record.old_tables)));
    }
    if !spec.schema_only {
        let count = record.tables().count();
        let plural = if count == 1 { "" } else { "s" };
        steps.push(format!("Load the rows of {count} table{plural}, and build the views anew."));
    }
    Ok((record, steps))
}

/// Those of a task that loads these tables.
pub(super) fn properties<'a>(
    restore: &Restore,
    record: &Record,
    tables: impl Iterator<Item = &'a TableName>,
) -> Value {
    let mut properties = json!({
        "location": record.location,
        "snapshot_tag": record.snapshot,
        "restore_tables": true,
        "keyspace": Vec::from_iter(tables.map(|(keyspace, table)| format!("{keyspace}.{table}"))),
    });
    if !restore.spec.datacenters.is_empty() {
        properties["dc_mapping"] = json!(restore.spec.datacenters);
    }
    properties
}

/// Manager's own dry run, for the tables that exist. It would drop a view whose names need quotes, and never
/// get it back.
fn check_views(
    planner: &mut Planner,
    entry: &Entry,
    restore: &Restore,
    record: &Record,
) -> Result<(), Obstacle> {
    let body = task::body(task::RESTORE, "", properties(restore, record, record.old_tables.iter()));
    let target =
        planner.get(entry.call("GET", &["tasks", task::RESTORE, "target"], body), "restore the snapshot")?;
    let is_lost = |view: &&Value| {
        !text(&view["type"]).starts_with("Alternator")
            && ["view", "base_table"].iter().any(|field| text(&view[field]).contains(char::is_uppercase))
    };
    items(&target["Views"]).iter().find(is_lost).map_or(Ok(()), |view| {
        let message = format!(
            "Scylla Manager would drop the view or index {}.{}, and can't create one with capital letters in its \
             names. Drop it, and create it again after the restore.",
            text(&view["keyspace"]),
            text(&view["view"])
        );
        Err(Obstacle::problem("ViewNotRestorable", message))
    })
}

/// The latest snapshot may be of one keyspace, and must not pass for the whole cluster.
fn check_has_all(snapshot: &Snapshot, all: &BTreeSet<TableName>) -> Result<(), Obstacle> {
    let missing = Vec::from_iter(all.difference(&snapshot.tables).cloned());
    if missing.is_empty() {
        return Ok(());
    }
    let message = format!(
        "The latest snapshot, {}, has no rows of {}. Name a snapshot in from.snapshot, or say what to restore in keyspaces.",
        snapshot.tag,
        names(&missing)
    );
    Err(Obstacle::problem("SnapshotPartial", message))
}

fn check_patterns(restore: &Restore, snapshot: &Snapshot) -> Result<(), Obstacle> {
    let is_missing = |name: &&String| {
        let mut tables = snapshot.tables.iter();
        !name.contains(['*', '?', '[', '!'])
            && !tables.any(|(keyspace, table)| [keyspace, &format!("{keyspace}.{table}")].contains(name))
    };
    let what = match restore.spec.keyspaces.iter().find(is_missing) {
        Some(name) => name.clone(),
        None if snapshot.tables.is_empty() => "table to restore".to_owned(),
        None => return Ok(()),
    };
    Err(Obstacle::problem(
        "TablesNotFound",
        format!("The snapshot {} has no {what}. Check spec.keyspaces.", snapshot.tag),
    ))
}

fn check_size(record: &Record) -> Result<(), Obstacle> {
    if record.tables().next().is_none() {
        Err(Obstacle::problem(
            "TablesExist",
            "The cluster has every one of the tables, so there is nothing to do.".into(),
        ))
    } else if json!(record).to_string().len() > MAX_RECORD_BYTES {
        let message = "The names of its tables take more than 200 KiB. Split it up by spec.keyspaces.";
        Err(Obstacle::problem("TooManyTables", message.into()))
    } else {
        Ok(())
    }
}
