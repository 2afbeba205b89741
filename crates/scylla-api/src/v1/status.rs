use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BackupTask, RepairTask, VerificationStatus};

/// What the controllers last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaClusterStatus {
    /// The generation of the spec that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// What the cluster is doing, in a word: `Ready`, `Creating`, `Growing`, `Shrinking`, `Replacing`, `Moving`,
    /// `Restarting`, `Upgrading`, `Restoring`, `Recovering`, `Progressing`, `Stopping`, `Stopped`, `Paused`, `Degraded`,
    /// `Stalled`, `NotServing`, or `Unready` while a member that was Ready is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The ScyllaDB tags that the members run, with commas between them. It may differ from `spec.version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// How many members are ready, of those that the spec asks for, such as `2/3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<String>,
    /// Members in all racks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<i32>,
    /// Ready members in all racks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_members: Option<i32>,
    /// Members in all racks that have been ready for `minReadySeconds`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_members: Option<i32>,
    /// Members in the largest rack, for the scale subresource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members_per_rack: Option<i32>,
    /// Selects the Pods of the first rack that has members, for the scale subresource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The ID of the rollout that `spec.rollout.pauseAfter` has paused, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_rollout: Option<String>,
    /// How many racks there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rack_count: Option<i32>,
    /// The racks, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub racks: BTreeMap<String, RackStatus>,
    /// Each member, by rack and ordinal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub member_statuses: Vec<MemberStatus>,
    /// `Ready`, `Serving`, `Secure`, `Available`, `Progressing`, `Degraded`, `Reconciling` and `Stalled`, and the
    /// details behind them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// When the spec, or what the operator waits for, last changed. It is absent while the cluster is Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_progress_time: Option<String>,
    /// The ConfigMaps and Secrets that the racks take their configs from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub configs: Vec<ConfigStatus>,
    /// The certificate that expires first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_certificate_expiry: Option<CertificateExpiry>,
    /// The version upgrade under way, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<UpgradeStatus>,
    /// The time of the last successful backup, or `Never`. It starts with `Failing` or `Overdue` if a backup is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_backup: Option<String>,
    /// Scylla Manager's ID for the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager_id: Option<String>,
    /// The repairs in Scylla Manager.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<RepairTaskStatus>,
    /// The backups in Scylla Manager.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backups: Vec<BackupTaskStatus>,
    /// One for each backup that has `verify`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verifications: Vec<VerificationStatus>,
}

/// The state of one member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MemberStatus {
    /// The name of its Pod and Service.
    pub name: String,
    /// Its rack.
    pub rack: String,
    /// Its host ID, once it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_id: Option<String>,
    /// `Pending`, `Joining`, `Ready`, `Unready`, `Maintenance`, `Lost`, `Replacing`, `Leaving`, `Left` or
    /// `Stopped`.
    pub state: String,
    /// The order that it has: `Found`, `Join`, `Replace`, `Cleanup`, `Decommission`, `RemoveNode`, `Retire`,
    /// `Exclude`, `AwaitTablets`, `EnableRaftTopology`, `SnapshotSystem`, `SnapshotData` or `DropSnapshot`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<String>,
    /// When it was given that order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_time: Option<String>,
    /// How much of the data that the order moves has been moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_percent: Option<i32>,
    /// How many tablets the order has yet to move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tablets_left: Option<i64>,
    /// How full its data volume is. To spare writes, it follows only changes of two points or more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_used_percent: Option<i32>,
}

/// How far a config object has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConfigStatus {
    /// `ConfigMap` or `Secret`.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// The `resourceVersion` that the operator has last read.
    pub observed_version: String,
    /// The same, once the cluster is Ready and every member runs with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolled_out_version: Option<String>,
}

/// The end of a certificate's validity.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CertificateExpiry {
    /// The Secret that holds it.
    pub secret: String,
    /// When it expires.
    pub time: String,
}

/// The state of one rack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RackStatus {
    /// The ScyllaDB tag that the first member runs, or the spec's when there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Members that the rack's StatefulSet asks for, or that are in the ring.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<i32>,
    /// Members that are ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_members: Option<i32>,
    /// Members that have been ready for `minReadySeconds`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_members: Option<i32>,
    /// Members that run the current Pod template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_members: Option<i32>,
    /// The size of the rack's smallest volume, below which `storage.capacity` can't go. `0` while it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<String>,
    /// True while these numbers may lag: the StatefulSet is missing, or has not caught up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale: Option<bool>,
    /// What is happening in the rack. Only conditions that hold are listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<RackCondition>,
    /// Deprecated, and never filled.
    #[serde(rename = "replace_address_first_boot", skip_serializing_if = "BTreeMap::is_empty")]
    pub replace_address_first_boot: BTreeMap<String, String>,
}

/// Something that is happening in a rack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RackCondition {
    /// `MemberLeaving`, `MemberDecommissioning`, `MemberReplacing` or `RackUpgrading`.
    #[serde(rename = "type")]
    pub type_: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
}

/// The progress of a version upgrade.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct UpgradeStatus {
    /// `PreHooks`, `RolloutRun`, `RollingBack` or `PostHooks`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The version that it started from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_version: Option<String>,
    /// The version that it leads to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_version: Option<String>,
    /// The tag of the system keyspaces' snapshots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_snapshot_tag: Option<String>,
    /// The tag of the other keyspaces' snapshots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_snapshot_tag: Option<String>,
    /// The member that it is working on, or waiting for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_node: Option<String>,
    /// That member's rack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_rack: Option<String>,
}

/// A repair as Scylla Manager holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RepairTaskStatus {
    /// The task's settings.
    #[serde(flatten)]
    pub task: RepairTask,
    /// Manager's ID for the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Why the task could not be brought in line with the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How its runs have gone.
    #[serde(flatten)]
    pub runs: TaskRuns,
    /// The task's labels in Manager.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// A backup as Scylla Manager holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupTaskStatus {
    /// The task's settings.
    #[serde(flatten)]
    pub task: BackupTask,
    /// Manager's ID for the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Why the task could not be brought in line with the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How its runs have gone.
    #[serde(flatten)]
    pub runs: TaskRuns,
    /// The task's labels in Manager.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// How a task's runs have gone. Times are RFC 3339, in UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TaskRuns {
    /// When a run last succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success: Option<String>,
    /// When a run last failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<String>,
    /// Why that run failed, in Manager's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure_cause: Option<String>,
    /// When the next run, or retry, is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_run: Option<String>,
}
