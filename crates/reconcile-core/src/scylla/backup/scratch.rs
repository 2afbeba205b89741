//! The cluster that a backup is verified in.

use scylla_api::json::drop_nulls;
use scylla_api::v1::Verify;
use scylla_api::{labels, names};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::declared::{FIELD_MANAGER, RESTORE};
use super::snapshots::{Snapshot, without_datacenter};
use crate::scylla::CLUSTER;
use crate::scylla::observed::items;
use crate::{Manifest, ObjectKey};

/// What it needs to start, and to read the snapshot. All that would tie it to the ring, its clients or its
/// schedules is left out.
const COPIED: [&str; 12] = [
    "version",
    "repository",
    "agentVersion",
    "agentRepository",
    "imagePullSecrets",
    "developerMode",
    "scyllaArgs",
    "sysctls",
    "backupStorage",
    "ipFamily",
    "minReadySeconds",
    "minTerminationGracePeriodSeconds",
];

/// They keep a Pod out of Istio's mesh.
const MESH_LABELS: [&str; 2] = ["sidecar.istio.io/inject", "istio.io/dataplane-mode"];

pub(super) fn cluster(source: &Cluster, backup: &str, verify: &Verify) -> Manifest {
    let from = &source.json["spec"];
    let is_chosen = |rack: &&Value| verify.rack.as_ref().is_none_or(|name| rack["name"] == **name);
    let mut rack = items(&from["datacenter"]["racks"]).iter().find(is_chosen).cloned().unwrap_or_default();
    (rack["name"], rack["members"]) = (names::SCRATCH_RACK.into(), verify.members.unwrap_or(1).into());
    rack["exposeOptions"].take();
    verify.capacity.iter().for_each(|capacity| rack["storage"]["capacity"] = capacity.as_str().into());

    let mut spec = Value::from_iter(COPIED.map(|field| (field, from[field].clone())));
    spec["datacenter"] = json!({"name": source.spec.datacenter.name, "racks": [rack]});
    spec["security"] =
        json!({"authentication": "Password", "runAsNonRoot": from["security"]["runAsNonRoot"]});
    spec["network"] = json!({"ipFamilies": from["network"]["ipFamilies"], "ipFamilyPolicy": from["network"]["ipFamilyPolicy"]});
    // With the source's other labels, a Service of the user's might send it clients.
    let pods = &from["podMetadata"];
    let labels = Value::from_iter(MESH_LABELS.map(|key| (key, pods["labels"][key].clone())));
    spec["podMetadata"] = json!({"annotations": pods["annotations"], "labels": labels});
    spec["alternator"] =
        json!(source.spec.alternator.as_ref().map(|own| json!({"writeIsolation": own.write_isolation})));
    manifest(CLUSTER, names::scratch_cluster(&source.name), source, backup, spec)
}

/// It has the scratch cluster's name, and goes with that.
pub(super) fn restore(scratch: &Cluster, backup: &str, snapshot: &Snapshot) -> Manifest {
    let location = Vec::from_iter(snapshot.location.iter().map(|own| without_datacenter(own)));
    let from = json!({"snapshot": snapshot.tag, "location": location});
    let spec = json!({"cluster": scratch.name, "from": from, "countRows": true, "retries": 1});
    manifest(RESTORE, scratch.name.clone(), scratch, backup, spec)
}

fn manifest(kind: crate::Resource, name: String, owner: &Cluster, backup: &str, spec: Value) -> Manifest {
    let mut body = json!({"metadata": owner.metadata_of_owned(CLUSTER), "spec": spec});
    body["metadata"]["annotations"][labels::VERIFIES] = backup.into();
    drop_nulls(&mut body);
    Manifest::new(ObjectKey::new(kind, name), body, FIELD_MANAGER)
}
