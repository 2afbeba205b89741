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
use super::planner::{Planner, Steps};
use super::replication::Replication;
use crate::scylla::declared::Obstacle;

#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    /// Those of the object and of its cluster, so that a namesake of either starts afresh.
    uids: [String; 2],
    datacenters: BTreeMap<String, Approach>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Approach {
    wanted: i32,
    nearest: i32,
}

fn uids(planner: &Planner, keyspace: &Keyspace) -> [String; 2] {
    [keyspace.uid.clone(), planner.cluster().map(|own| own.uid.clone()).unwrap_or_default()]
}

/// What is noted of the datacenter, if it has been nearer to the spec's number than what it `has` now.
fn nearer_before(planner: &Planner, keyspace: &Keyspace, datacenter: &str, has: i32) -> Option<Approach> {
    let record: Record = decode(&keyspace.nearest_replication)?;
    let (noted, wanted) = (*record.datacenters.get(datacenter)?, *keyspace.spec.replication.get(datacenter)?);
    let is_current = record.uids == uids(planner, keyspace) && noted.wanted == wanted;
    (is_current && noted.nearest.abs_diff(wanted) < has.abs_diff(wanted)).then_some(noted)
}

/// Adds a step if the record is out of date.
pub(super) fn record(
    planner: &Planner,
    keyspace: &Keyspace,
    own_datacenter: &str,
    current: &Replication,
    steps: &mut Steps,
) {
    let others = keyspace.spec.replication.iter().filter(|(name, _)| *name != own_datacenter);
    let datacenters = BTreeMap::from_iter(others.map(|(name, &wanted)| {
        let has = current.get(name).copied().unwrap_or_default();
        let noted = nearer_before(planner, keyspace, name, has);
        (name.clone(), noted.unwrap_or(Approach { wanted, nearest: has }))
    }));
    let record = (!datacenters.is_empty()).then(|| Record { uids: uids(planner, keyspace), datacenters });
    write(steps, keyspace, record);
}

/// For a keyspace that does not exist, since the next one of its name starts afresh.
pub(super) fn clear(steps: &mut Steps, keyspace: &Keyspace) {
    write(steps, keyspace, None);
}

fn write(steps: &mut Steps, keyspace: &Keyspace, record: Option<Record>) {
    if decode(&keyspace.nearest_replication) != record {
        let patch = json!({"annotations": {NEAREST_REPLICATION: record.as_ref().and_then(encode)}});
        steps.patch(keyspace, patch, "notes the other datacenters' replicas");
    }
}

pub(super) fn check_undisputed(
    planner: &Planner,
    keyspace: &Keyspace,
    datacenter: &str,
    has: i32,
) -> Result<(), Obstacle> {
    let Some(Approach { wanted, nearest }) = nearer_before(planner, keyspace, datacenter, has) else {
        return Ok(());
    };
    let message = format!(
        "Something else, such as a second ScyllaKeyspace, has changed the replicas of keyspace {} in {datacenter} \
         from {nearest} to {has}. Name only this cluster's datacenter in spec.replication, or give {datacenter} the \
         same number everywhere. To have this object set {wanted} again, remove its annotation \
         {NEAREST_REPLICATION}. Until then it takes no replica from this cluster's datacenter.",
        keyspace.cql_name
    );
    Err(Obstacle::problem("ReplicationDisputed", message))
}
