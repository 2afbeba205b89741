//! A dry run that names no snapshot lists them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::source;
use crate::scylla::backup::declared::Restore;
use crate::scylla::backup::planner::{Entry, Planner};
use crate::scylla::backup::snapshots;
use crate::scylla::declared::Obstacle;

const MAX_SNAPSHOTS: usize = 1000;
const MAX_KEYSPACES: usize = 32;

/// Those that this namespace may restore.
pub(super) fn snapshots(
    planner: &mut Planner,
    entry: &Entry,
    restore: &Restore,
) -> Result<Vec<Value>, Obstacle> {
    entry.cluster.check_runs()?;
    let (own_name, mut shown) = (entry.cluster.manager_name(), Vec::new());
    for snapshot in snapshots::list(planner, entry, &source::locations(entry, restore)?, &[])? {
        if snapshot.may_be_read(planner, None)? {
            let keyspaces = BTreeSet::from_iter(snapshot.tables.iter().map(|(keyspace, _)| keyspace));
            shown.push(json!({
                "snapshot": snapshot.tag,
                "cluster": snapshot.owner(planner, None)?,
                "clusterId": snapshot.cluster_id,
                "task": entry.tasks.iter().find(|task| task.id == snapshot.task_id).map(|task| &task.key.name),
                "taskId": snapshot.task_id,
                "bytes": snapshot.bytes,
                "nodes": snapshot.nodes,
                "keyspaces": Vec::from_iter(keyspaces.into_iter().take(MAX_KEYSPACES)),
            }));
        }
    }
    shown.sort_by_key(|snapshot| snapshot["cluster"] != own_name);
    shown.truncate(MAX_SNAPSHOTS);
    Ok(shown)
}
