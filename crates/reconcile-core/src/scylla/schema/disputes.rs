//! Keeps two datacenters' ScyllaKeyspaces from undoing each other's steps.
//!
//! They may be in Kubernetes clusters that can't see each other. So an object notes how near another datacenter's
//! replicas have come to its number, and gives way once they move off again. For its own datacenter it never does.

use std::collections::BTreeMap;

use scylla_api::labels::NEAREST_REPLICATION;
use scylla_protocol::{decode, encode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::declared::Keyspace;
use super::planner::Steps;
use super::replication::Replication;
use crate::scylla::declared::Obstacle;

#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    /// A copy of the object starts afresh.
    uid: String,
    datacenters: BTreeMap<String, Approach>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Approach {
    wanted: i32,
    nearest: i32,
}

/// The number that the datacenter has had, if that was nearer to `wanted` than what it `has`.
fn nearer_before(keyspace: &Keyspace, datacenter: &str, wanted: i32, has: i32) -> Option<i32> {
    let record = decode::<Record>(&keyspace.nearest_replication).filter(|own| own.uid == keyspace.uid)?;
    let before = record.datacenters.get(datacenter).filter(|own| own.wanted == wanted)?;
    (before.nearest.abs_diff(wanted) < has.abs_diff(wanted)).then_some(before.nearest)
}

/// Adds a step if the record is out of date.
pub(super) fn record(steps: &mut Steps, keyspace: &Keyspace, own_datacenter: &str, current: &Replication) {
    let others = keyspace.spec.replication.iter().filter(|(name, _)| *name != own_datacenter);
    let datacenters = BTreeMap::from_iter(others.map(|(name, &wanted)| {
        let has = current.get(name).copied().unwrap_or_default();
        (
            name.clone(),
            Approach { wanted, nearest: nearer_before(keyspace, name, wanted, has).unwrap_or(has) },
        )
    }));
    let record = (!datacenters.is_empty()).then(|| Record { uid: keyspace.uid.clone(), datacenters });
    if decode(&keyspace.nearest_replication) != record {
        let patch = json!({"annotations": {NEAREST_REPLICATION: record.as_ref().and_then(encode)}});
        steps.patch(keyspace, patch, "notes the other datacenters' replicas");
    }
}

pub(super) fn check_undisputed(
    keyspace: &Keyspace,
    datacenter: &str,
    wanted: i32,
    has: i32,
) -> Result<(), Obstacle> {
    let Some(before) = nearer_before(keyspace, datacenter, wanted, has) else { return Ok(()) };
    let message = format!(
        "Something else, such as another datacenter's ScyllaKeyspace, has changed the replicas of keyspace {} in \
         {datacenter} from {before} to {has}. Take {datacenter} out of spec.replication, or give it the same number \
         everywhere. To have this object set {wanted} again, remove its annotation {NEAREST_REPLICATION}.",
        keyspace.cql_name
    );
    Err(Obstacle::problem("ReplicationDisputed", message))
}
