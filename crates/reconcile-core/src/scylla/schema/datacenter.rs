//! Whether a cluster that has joined another's ring has its data. Its members serve long before that, and a read
//! at a local consistency level would miss rows without an error.

use super::connection::Reading;
use super::declared::{Course, SchemaCluster};
use super::planner::Planner;
use super::system_keyspaces;
use crate::scylla::declared::Obstacle;

/// The reasons of the wait that the condition `Replicated` is made from.
pub(super) const REASONS: [&str; 2] = [REPLICATING, REPLICATION_FAILED];
pub(crate) const REPLICATING: &str = "Replicating";
pub(crate) const REPLICATION_FAILED: &str = "ReplicationFailed";

/// `keyspaces` is what is in the way of the first ScyllaKeyspace that has yet to have its replicas here.
pub(super) fn plan(planner: &mut Planner, reading: &Reading, keyspaces: Result<(), Obstacle>) {
    let Some(cluster) = planner.cluster() else { return };
    let members = check_members(cluster);
    let system = match reading {
        Ok(database) if members.is_ok() => system_keyspaces::plan(planner, cluster, database),
        _ => Ok(()),
    };
    let outcome = match cluster.facts.course {
        Course::Joining => members.and(keyspaces).and(system),
        Course::Retiring | Course::Staying => system,
    };
    match outcome {
        Ok(()) => {}
        Err(Obstacle::Problem(note)) => planner.wait(REPLICATION_FAILED, note.message),
        Err(Obstacle::Wait(note) | Obstacle::Idle(note)) => planner.wait(REPLICATING, note.message),
    }
}

/// This also gives the ScyllaKeyspaces that are applied with the cluster time to arrive.
fn check_members(cluster: &SchemaCluster) -> Result<(), Obstacle> {
    if cluster.facts.course != Course::Joining || cluster.facts.ready_members >= cluster.facts.members {
        return Ok(());
    }
    Err(Obstacle::idle(
        "WaitingForMembers",
        "The datacenter gets its replicas once every member is Ready.".into(),
    ))
}
