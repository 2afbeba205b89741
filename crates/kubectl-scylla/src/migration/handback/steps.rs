//! What stands in the way of a handback, and the writes that it still needs.

use anyhow::Result;
use reconcile_core::Resource;
use scylla_api::{labels, names};
use scylla_protocol::decode;
use scylla_protocol::security::{Security, User};
use serde_json::{Map, Value, json};

use super::authorities::{self, KeyType};
use crate::kind;
use crate::migration::go;
use crate::migration::step::{Stage, Step, Write};
use crate::migration::world::World;
use crate::object::Object;

/// What the Go operator's CRD drops, under `spec` and under each rack.
const OUR_FIELDS: [&str; 7] = [
    "/deletionProtection",
    "/enableParallelNodeOperations",
    "/managerCredentialsSecret",
    "/orphanedNodeGracePeriodSeconds",
    "/podDisruptionBudget",
    "/rollout",
    "/security",
];
const OUR_RACK_FIELDS: [&str; 8] = [
    "/agentSecurityContext",
    "/allowMove",
    "/placement/topologySpreadConstraints",
    "/podSecurityContext",
    "/priorityClassName",
    "/securityContext",
    "/sidecarResources",
    "/sidecarSecurityContext",
];
/// The Go operator would not keep these up to date, and a later takeover would believe them.
const OUR_ANNOTATIONS: [&str; 7] = [
    go::FORCE_IGNITION,
    labels::HOST_VOLUME,
    labels::LOST,
    labels::ORDER_TIME,
    labels::REFUSAL,
    labels::SNAPSHOTS,
    labels::TEMPLATE_BASIS,
];

fn ours(world: &World, kind: Resource) -> impl Iterator<Item = &Object> {
    world.all(kind).filter(|object| object.is_controlled_by(&world.cluster))
}

fn title(cluster: &Object) -> String {
    format!("{}/{}", cluster.namespace(), cluster.name())
}

/// Once its first StatefulSet is released, a cluster has nothing to gain from waiting.
pub fn blockers(world: &World) -> Vec<String> {
    let cluster = &world.cluster;
    if ours(world, kind::STATEFUL_SET).count() < cluster.racks().len().max(1) {
        return Vec::new();
    }
    let has_work = |service: &Object| {
        [labels::ORDER, labels::REBUILD, labels::CLEANUP_DUE, labels::RECOVERY]
            .iter()
            .any(|key| service.annotation(key).is_some())
    };
    let is_busy = cluster.is("Progressing")
        || !cluster.is_observed()
        || world.member_services().any(has_work)
        || world.find(kind::CONFIG_MAP, &names::upgrade_context(cluster.name())).is_some();
    let is_secured = |set: &Object| {
        let own: Security =
            decode(&set.pod()["metadata"]["annotations"][labels::SECURITY]).unwrap_or_default();
        Security { user: User::Root, client_certificates: true, ..own } != Security::default()
    };
    [
        (
            world.all(kind::STATEFUL_SET).any(is_secured),
            "has passwords or encryption that the Go operator would drop, splitting the ring. First set its \
             spec.security to authentication: None, internodeEncryption: None and clientEncryption: Optional",
        ),
        (
            cluster.spec()["backupStorage"].is_object(),
            "has spec.backupStorage, without which its backups would fail. Give each backup a location and the agents \
             a config of their own, and then remove it",
        ),
        (
            cluster.spec()["membersPerRack"].is_number(),
            "has spec.membersPerRack, without which its racks would change size. Write that number as each rack's \
             members, and then remove it",
        ),
        (cluster.spec()["paused"] == true, "is paused, which the Go operator would ignore. Resume it"),
        (cluster.spec()["stopped"] == true, "is stopped, which the Go operator would ignore. Start it"),
        (is_busy, "is not at rest. Let this operator finish; `kubectl scylla status` says what it waits for"),
        (!world.all(kind::POD).all(Object::is_ready), "has a member that is not ready"),
    ]
    .into_iter()
    .filter(|(holds, _)| *holds)
    .map(|(_, trouble)| format!("{} {trouble}.", title(cluster)))
    .collect()
}

/// What the owner should know before saying yes.
pub fn notes(world: &World) -> Vec<String> {
    let (cluster, mut notes) = (&world.cluster, Vec::new());
    let is_set = |within: &Value, field: &str| within.pointer(field).is_some_and(|value| *value != false);
    let in_spec = OUR_FIELDS.into_iter().filter(|field| is_set(cluster.spec(), field));
    let in_racks =
        OUR_RACK_FIELDS.into_iter().filter(|field| cluster.racks().iter().any(|it| is_set(it, field)));
    let dropped: Vec<_> = in_spec.chain(in_racks).map(|field| field[1..].replace('/', ".")).collect();
    if !dropped.is_empty() {
        notes.push(format!("The Go operator ignores {} of {}.", dropped.join(", "), title(cluster)));
    }
    if ours(world, kind::STATEFUL_SET).any(|set| !go::built(set)) {
        notes.push(format!("The Go operator will restart the members of {}, one at a time.", title(cluster)));
    }
    notes
}

pub fn remaining(worlds: &[World], key_type: KeyType) -> Result<Vec<Stage>> {
    let reissued = authorities::reissue(worlds, key_type)?;
    let for_all = |steps: fn(&World) -> Vec<Step>| worlds.iter().flat_map(steps).collect();
    Ok(Stage::needed([
        ("Write the CAs as the Go operator would have, with the same keys, so that it keeps them", reissued),
        ("Release the objects, so that it adopts them and makes no new token", for_all(release_objects)),
        ("Release the StatefulSets. One that it can't update goes, and its Pods stay", for_all(release_sets)),
        ("Drop the conditions that it would not keep true", for_all(drop_conditions)),
    ]))
}

/// Helm and Flux would go on believing them.
fn drop_conditions(world: &World) -> Vec<Step> {
    let is_ours = |kind: &str| {
        ["Ready", "Reconciling", "Secure", "Serving", "SettingsIgnored", "Stalled"].contains(&kind)
    };
    Vec::from_iter(Step::drop_conditions(&world.cluster, is_ours))
}

fn release(world: &World, object: &Object) -> Value {
    let others: Vec<_> = object.owners().iter().filter(|owner| owner["uid"] != world.cluster.uid()).collect();
    let stale = OUR_ANNOTATIONS.into_iter().filter(|key| object.annotation(key).is_some());
    let annotations: Map<_, _> = stale.map(|key| (key.to_owned(), Value::Null)).collect();
    json!({"metadata": {"ownerReferences": others, "annotations": annotations}})
}

/// The Go operator has no use for Roles, so those stay with the ScyllaCluster.
fn release_objects(world: &World) -> Vec<Step> {
    let kinds = kind::LABELLED.into_iter().filter(|kind| ![kind::STATEFUL_SET, kind::ROLE].contains(kind));
    let objects = kinds.flat_map(|kind| ours(world, kind)).filter(|it| it.label(labels::CLUSTER).is_some());
    objects.map(|object| Step::new("release", object, Write::Patch(release(world, object)))).collect()
}

/// It gives up on `OnDelete`, and nobody can change `podManagementPolicy`.
fn release_sets(world: &World) -> Vec<Step> {
    let step = |set: &Object| {
        if !go::built(set) {
            return Step::delete(set);
        }
        let mut patch = release(world, set);
        patch["spec"] =
            json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}});
        Step::new("release", set, Write::Patch(patch))
    };
    ours(world, kind::STATEFUL_SET).filter(|set| !set.is_deleting()).map(step).collect()
}
