//! What stands in the way of a handback, and the writes that it still needs.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reconcile_core::scylla::certificate::KeyPair;
use scylla_api::{labels, names};
use serde_json::{Map, Value, json};

use crate::kind::Kind;
use crate::migration::go;
use crate::migration::step::{Stage, Step, Write};
use crate::migration::world::World;
use crate::object::{Object, text};

const BUNDLE: &str = "ca-bundle.crt";
/// What the Go operator's CRD drops, under `spec` and under each rack.
const OUR_FIELDS: [&str; 4] = [
    "/enableParallelNodeOperations",
    "/managerCredentialsSecret",
    "/orphanedNodeGracePeriodSeconds",
    "/podDisruptionBudget",
];
const OUR_RACK_FIELDS: [&str; 7] = [
    "/agentSecurityContext",
    "/placement/topologySpreadConstraints",
    "/podSecurityContext",
    "/priorityClassName",
    "/securityContext",
    "/sidecarResources",
    "/sidecarSecurityContext",
];
/// The Go operator would not keep these up to date, and a later takeover would believe them.
const OUR_ANNOTATIONS: [&str; 6] = [
    go::FORCE_IGNITION,
    labels::HOST_VOLUME,
    labels::LOST,
    labels::REFUSAL,
    labels::SNAPSHOTS,
    labels::TEMPLATE_BASIS,
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum KeyType {
    Rsa,
    Ecdsa,
}

fn ours(world: &World, kind: Kind) -> impl Iterator<Item = &Object> {
    world.all(kind).filter(|object| object.is_controlled_by(&world.cluster))
}

fn title(cluster: &Object) -> String {
    format!("{}/{}", cluster.namespace(), cluster.name())
}

/// Once its first StatefulSet is released, a cluster has nothing to gain from waiting.
pub fn blockers(world: &World) -> Vec<String> {
    let cluster = &world.cluster;
    if ours(world, Kind::STATEFUL_SET).count() < cluster.racks().len().max(1) {
        return Vec::new();
    }
    let has_work = |service: &Object| {
        [labels::ORDER, labels::REBUILD, labels::CLEANUP_DUE]
            .iter()
            .any(|key| service.annotation(key).is_some())
    };
    let is_busy = cluster.is("Progressing")
        || !cluster.is_observed()
        || world.member_services().any(has_work)
        || world.find(Kind::CONFIG_MAP, &names::upgrade_context(cluster.name())).is_some();
    [
        (cluster.spec()["paused"] == true, "is paused, which the Go operator would ignore. Resume it"),
        (cluster.spec()["stopped"] == true, "is stopped, which the Go operator would ignore. Start it"),
        (is_busy, "is not at rest. Let this operator finish; `kubectl scylla status` says what it waits for"),
        (!world.all(Kind::POD).all(Object::is_ready), "has a member that is not ready"),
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
    if ours(world, Kind::STATEFUL_SET).any(|set| !go::built(set)) {
        notes.push(format!("The Go operator will restart the members of {}, one at a time.", title(cluster)));
    }
    for secret in authorities(world) {
        let name = secret.name();
        if key_pair(secret).is_some_and(|pair| !certificates::is_named(&pair, name)) {
            notes.push(format!(
                "The Go operator keeps only a CA that is named after its Secret, so {name} in {} changes. Clients \
                 must trust the ConfigMap {name} as it is after this command, and again once that operator runs.",
                cluster.namespace()
            ));
        }
    }
    notes
}

pub fn remaining(worlds: &[World], key_type: KeyType) -> Result<Vec<Stage>> {
    let mut reissued = Vec::new();
    for world in worlds {
        for secret in authorities(world) {
            reissued.extend(reissue(world, secret, key_type)?);
        }
    }
    let for_all = |steps: fn(&World) -> Vec<Step>| worlds.iter().flat_map(steps).collect();
    Ok(Stage::needed([
        ("Write the CAs as the Go operator would have, with the same keys, so that it keeps them", reissued),
        ("Release the objects, so that it adopts them and makes no new token", for_all(release_objects)),
        ("Release the StatefulSets. One that it can't update goes, and its Pods stay", for_all(release_sets)),
    ]))
}

fn authorities(world: &World) -> impl Iterator<Item = &Object> {
    let names =
        [names::client_ca, names::serving_ca, names::alternator_ca].map(|name| name(world.cluster.name()));
    ours(world, Kind::SECRET).filter(move |secret| names.iter().any(|name| name == secret.name()))
}

fn key_pair(secret: &Object) -> Option<KeyPair> {
    let file =
        |key: &str| String::from_utf8(BASE64_STANDARD.decode(text(&secret.json["data"][key])).ok()?).ok();
    Some(KeyPair { certificate: file("tls.crt")?, key: file("tls.key")?.into() })
}

/// The bundle is first, so that it has whatever the Secret has.
fn reissue(world: &World, secret: &Object, key_type: KeyType) -> Result<Vec<Step>> {
    let Some(pair) = key_pair(secret) else { return Ok(Vec::new()) };
    let reissued = certificates::for_go_operator(&pair, secret.name(), key_type == KeyType::Rsa);
    let Some(pair) = reissued.with_context(|| format!("can't read {secret}"))? else { return Ok(Vec::new()) };
    let publish = world.find(Kind::CONFIG_MAP, secret.name()).map(|bundle| {
        let both = format!("{}{}", text(&bundle.json["data"][BUNDLE]), pair.certificate);
        Step::new("add it to", bundle, Write::Patch(json!({"data": {BUNDLE: both}})))
    });
    let [certificate, key] = [&pair.certificate, pair.key.expose()].map(|file| BASE64_STANDARD.encode(file));
    let store = Write::Patch(json!({"data": {"tls.crt": certificate, "tls.key": key}}));
    Ok(publish.into_iter().chain([Step::new("rewrite", secret, store)]).collect())
}

fn release(world: &World, object: &Object) -> Value {
    let others: Vec<_> = object.owners().iter().filter(|owner| owner["uid"] != world.cluster.uid()).collect();
    let stale = OUR_ANNOTATIONS.into_iter().filter(|key| object.annotation(key).is_some());
    let annotations: Map<_, _> = stale.map(|key| (key.to_owned(), Value::Null)).collect();
    json!({"metadata": {"ownerReferences": others, "annotations": annotations}})
}

/// The Go operator has no use for Roles, so those stay with the ScyllaCluster.
fn release_objects(world: &World) -> Vec<Step> {
    let kinds = Kind::LABELLED.into_iter().filter(|kind| ![Kind::STATEFUL_SET, Kind::ROLE].contains(kind));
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
    ours(world, Kind::STATEFUL_SET).filter(|set| !set.is_deleting()).map(step).collect()
}
