//! Which snapshot a restore is of.

use scylla_api::labels;

use crate::scylla::backup::declared::{BACKUP, Backup, Restore, Stage};
use crate::scylla::backup::planner::{Entry, Planner};
use crate::scylla::backup::snapshots::{self, Snapshot};
use crate::scylla::declared::Obstacle;

pub(super) fn locations(entry: &Entry, restore: &Restore) -> Result<Vec<String>, Obstacle> {
    let (given, cluster) = (&restore.spec.from.location, entry.cluster);
    let all = snapshots::once_each(if given.is_empty() {
        cluster.locations().flatten().collect()
    } else {
        given.clone()
    });
    if all.is_empty() { Err(snapshots::no_location("spec.from.location", cluster)) } else { Ok(all) }
}

/// As `namespace/name`.
fn named_cluster(restore: &Restore) -> Option<String> {
    let name = restore.spec.from.cluster.as_ref()?;
    Some(if name.contains('/') { name.clone() } else { format!("{}/{name}", restore.namespace) })
}

/// It has only the tables that the restore asks for.
pub(super) fn find(planner: &mut Planner, entry: &Entry, restore: &Restore) -> Result<Snapshot, Obstacle> {
    let from = &restore.spec.from;
    let (tag, locations) = match (&from.backup, &from.snapshot) {
        (Some(name), _) => of_backup(planner, entry, restore, name)?,
        (_, Some(tag)) => (tag.clone(), locations(entry, restore)?),
        _ => latest(planner, entry, restore)?,
    };
    by_tag(planner, entry, restore, &tag, &locations)
}

fn of_backup(
    planner: &mut Planner,
    entry: &Entry,
    restore: &Restore,
    name: &str,
) -> Result<(String, Vec<String>), Obstacle> {
    let waiting = |why: &str| Obstacle::wait("WaitingForBackup", format!("ScyllaBackup {name} {why}."));
    let backup = planner.look_up(BACKUP, name)?.map(Backup::read).ok_or_else(|| waiting("does not exist"))?;
    // A copy names the snapshot of its original.
    let record = backup.stored.as_ref().filter(|record| record.stage == Stage::Done);
    let record = record.ok_or_else(|| waiting("is not complete"))?;
    let is_own = record.cluster_id == entry.id;
    let usable = |location: &String| {
        if is_own { location } else { snapshots::without_datacenter(location) }.to_owned()
    };
    let locations = match restore.spec.from.location.is_empty() {
        true => snapshots::once_each(record.location.iter().map(usable)),
        false => locations(entry, restore)?,
    };
    Ok((record.snapshot.clone(), locations))
}

fn latest(
    planner: &mut Planner,
    entry: &Entry,
    restore: &Restore,
) -> Result<(String, Vec<String>), Obstacle> {
    let (named, locations) = (named_cluster(restore), locations(entry, restore)?);
    let filter = snapshots::users_tables(&restore.spec.keyspaces);
    for snapshot in snapshots::list(planner, entry, &locations, &[("keyspace", &filter)])? {
        if snapshot.owner(planner, named.as_deref())? == named.as_deref() {
            return Ok((snapshot.tag, snapshot.location));
        }
    }
    let message = format!(
        "No snapshot of {} with a table to restore is in {}. `kubectl scylla backups {} --all-clusters` lists those \
         that are: name one in from.snapshot.",
        named.unwrap_or_default(),
        locations.join(", "),
        restore.cluster
    );
    Err(Obstacle::problem("SnapshotNotFound", message))
}

/// Manager picks a snapshot's files by its tag alone, and refuses a location that has none of them.
pub(super) fn by_tag(
    planner: &mut Planner,
    entry: &Entry,
    restore: &Restore,
    tag: &str,
    locations: &[String],
) -> Result<Snapshot, Obstacle> {
    let (places, filter) = (locations.join(", "), snapshots::users_tables(&restore.spec.keyspaces));
    let all = snapshots::list(planner, entry, locations, &[("snapshot_tag", tag)])?;
    let whole = match &*all {
        [only] => only,
        [] => {
            return Err(Obstacle::problem(
                "SnapshotNotFound",
                format!("The snapshot {tag} is not in {places}."),
            ));
        }
        [one, other, ..] => {
            let message = format!(
                "In {places}, the clusters {} and {} each have a snapshot {tag}, and Manager would mix their rows. Name \
                 a location that has only the one, or another snapshot.",
                one.cluster_id, other.cluster_id
            );
            return Err(Obstacle::problem("SnapshotAmbiguous", message));
        }
    };
    if !whole.may_be_read(planner, named_cluster(restore).as_deref())? {
        let message = format!(
            "The snapshot {tag} is of a cluster in another namespace. That ScyllaCluster must have the annotation {}: {}.",
            labels::SHARE_BACKUPS_WITH,
            restore.namespace
        );
        return Err(Obstacle::problem("SnapshotNotShared", message));
    }
    let picked =
        snapshots::list(planner, entry, &whole.location, &[("snapshot_tag", tag), ("keyspace", &filter)])?
            .pop();
    Ok(Snapshot {
        location: whole.location.clone(),
        ..picked.unwrap_or(Snapshot { tables: Default::default(), ..whole.clone() })
    })
}
