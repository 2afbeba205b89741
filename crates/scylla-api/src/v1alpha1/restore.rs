use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RunStatus;
use crate::v1::RestoreSource;

/// The restore that you want. Only `existingTables`, `retries` and `dryRun` can change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scylla.scylladb.com",
    version = "v1alpha1",
    kind = "ScyllaRestore",
    status = "ScyllaRestoreStatus",
    doc = "One restore of a snapshot into a ScyllaCluster.",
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
pub struct ScyllaRestoreSpec {
    /// The ScyllaCluster to restore into, in this namespace. Required.
    pub cluster: String,
    /// The snapshot. A dry run that names none lists them all.
    pub from: RestoreSource,
    /// Glob patterns of the keyspaces or `keyspace.table`s to restore. A leading `!` excludes. Unset means all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keyspaces: Vec<String>,
    /// What to do about a table that exists. `Refuse` changes nothing at all. `Skip` leaves it as it is. `Truncate`
    /// empties it first. With `Merge`, newer rows and deletions win over the snapshot's. Unset means `Refuse`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub existing_tables: Option<ExistingTables>,
    /// The datacenter here that each of the snapshot's goes to. Those that are left out are not restored. A cluster
    /// of one datacenter needs none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub datacenters: BTreeMap<String, String>,
    /// Creates the keyspaces and tables, and restores no row.
    #[serde(skip_serializing_if = "crate::v1::is_default")]
    pub schema_only: bool,
    /// Reads every restored table at the end, and counts its rows.
    #[serde(skip_serializing_if = "crate::v1::is_default")]
    pub count_rows: bool,
    /// How many times a failed run is tried again. Raise it to go on with a restore that has failed.
    #[serde(skip_serializing_if = "crate::v1::is_default")]
    pub retries: i32,
    /// Checks, says what it would do, and changes nothing. Unset it to go ahead.
    #[serde(skip_serializing_if = "crate::v1::is_default")]
    pub dry_run: bool,
}

/// What becomes of a table that is in both the snapshot and the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum ExistingTables {
    Refuse,
    Skip,
    Truncate,
    Merge,
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaRestoreStatus {
    /// How far it has got.
    #[serde(flatten)]
    pub run: RunStatus,
    /// What a dry run would do, a sentence each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    /// How many rows `countRows` has found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<i64>,
    /// What a dry run that names no snapshot has found: at most 1,000, the cluster's own first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub snapshots: Vec<SnapshotStatus>,
}

/// A snapshot in a bucket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SnapshotStatus {
    /// Its tag.
    pub snapshot: String,
    /// The `namespace/name` of the cluster that it was taken of, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Scylla Manager's ID for that cluster.
    pub cluster_id: String,
    /// The name of the task that took it, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// Manager's ID for that task.
    pub task_id: String,
    /// Its size, with all replicas.
    pub bytes: i64,
    /// How many members it has files of.
    pub nodes: i32,
    /// The first 32 keyspaces that the task has backed up, ScyllaDB's own aside.
    pub keyspaces: Vec<String>,
}
