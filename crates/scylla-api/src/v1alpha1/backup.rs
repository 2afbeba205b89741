use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::DeletionPolicy;

/// The backup that you want. Only `retries` and `deletionPolicy` can change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scylla.scylladb.com",
    version = "v1alpha1",
    kind = "ScyllaBackup",
    status = "ScyllaBackupStatus",
    doc = "One backup of a ScyllaCluster, taken now.",
    namespaced,
    schema = "manual",
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    annotation("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    derive = "Default",
    derive = "PartialEq",
    category = "scylladb",
    selectable = ".spec.cluster",
    printcolumn(name = "CLUSTER", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "PHASE", type_ = "string", json_path = ".status.phase"),
    printcolumn(
        name = "REASON",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "PERCENT", type_ = "integer", json_path = ".status.progressPercent"),
    printcolumn(name = "SNAPSHOT", type_ = "string", json_path = ".status.snapshot"),
    printcolumn(name = "BYTES", type_ = "integer", json_path = ".status.sizeBytes"),
    printcolumn(name = "AGE", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaBackupSpec {
    /// The ScyllaCluster, in this namespace. Required.
    pub cluster: String,
    /// Where it goes, each as `[datacenter:]provider:bucket`. Unset means the cluster's `backupStorage`, or else
    /// where its first scheduled backup goes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub location: Vec<String>,
    /// Glob patterns of the keyspaces or `keyspace.table`s to back up. A leading `!` excludes. Unset means all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keyspaces: Vec<String>,
    /// How many times a failed run is tried again. Raise it to go on with a backup that has failed.
    #[serde(skip_serializing_if = "crate::v1::is_default")]
    pub retries: i32,
    /// `Retain` or `Delete`. With `Delete`, deleting this object deletes its snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaBackupStatus {
    /// How far it has got.
    #[serde(flatten)]
    pub run: RunStatus,
}

/// How far a backup or a restore has got. Times are RFC 3339, in UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunStatus {
    /// The generation of the spec that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, `Reconciling` and `Stalled`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// `Pending`, `Running`, `Completed` or `Failed`. A dry run that finds nothing in the way is `Checked`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The snapshot's tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    /// Where the snapshot is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub location: Vec<String>,
    /// The size of the files that it copies, with all their replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_bytes: Option<i64>,
    /// How much of that is copied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_percent: Option<i32>,
    /// How many of its runs have failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures: Option<i32>,
    /// When it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<String>,
    /// When it was complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<String>,
}
