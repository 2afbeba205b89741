use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The keyspace that you want.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scylla.scylladb.com",
    version = "v1alpha1",
    kind = "ScyllaKeyspace",
    status = "ScyllaKeyspaceStatus",
    doc = "A keyspace in a ScyllaCluster, and its replication.",
    namespaced,
    schema = "manual",
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    annotation("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    derive = "Default",
    derive = "PartialEq",
    category = "scylladb",
    selectable = ".spec.cluster",
    printcolumn(name = "CLUSTER", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(
        name = "READY",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "REASON",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "REPLICATION", type_ = "string", json_path = ".status.replication"),
    printcolumn(name = "AGE", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaKeyspaceSpec {
    /// The ScyllaCluster, in this namespace. Required, and it can't change.
    pub cluster: String,
    /// The keyspace's name in ScyllaDB. Unset means this object's name, with `_` for each `-` and `.`. It can't
    /// change.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many replicas each datacenter has. One that is left out keeps those that it has: write 0 to remove them.
    /// Required.
    pub replication: BTreeMap<String, i32>,
    /// Whether the keyspace has tablets, or else vnodes. Unset means ScyllaDB's default. ScyllaDB can't change it
    /// once the keyspace exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tablets: Option<bool>,
    /// `Retain` or `Delete`. With `Delete`, deleting this object drops the keyspace and its data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
}

impl ScyllaKeyspaceSpec {
    /// The keyspace's name in ScyllaDB, for the object called `object`.
    pub fn keyspace_name(&self, object: &str) -> String {
        self.name.clone().unwrap_or_else(|| object.replace(['-', '.'], "_"))
    }
}

/// What becomes of a keyspace or a snapshot whose object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum DeletionPolicy {
    Retain,
    Delete,
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaKeyspaceStatus {
    /// The generation of the spec that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, `Reconciling` and `Stalled`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// How many replicas each datacenter has now.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replication: BTreeMap<String, i32>,
    /// Whether the keyspace has tablets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tablets: Option<bool>,
}
