use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Quantity;
use crate::v1::{BackupTask, RepairTask};

/// The task that you want. Its name in Scylla Manager is this object's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scylla.scylladb.com",
    version = "v1alpha1",
    kind = "ScyllaDBManagerTask",
    status = "ScyllaDBManagerTaskStatus",
    doc = "A backup or a repair that Scylla Manager runs on a schedule.",
    namespaced,
    schema = "manual",
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    annotation("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    derive = "Default",
    derive = "PartialEq",
    category = "scylladb",
    printcolumn(
        name = "PROGRESSING",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Progressing')].status"
    ),
    printcolumn(
        name = "DEGRADED",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Degraded')].status"
    ),
    printcolumn(name = "AGE", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaDBManagerTaskSpec {
    /// The cluster, in this namespace.
    #[serde(rename = "scyllaDBClusterRef")]
    pub cluster_ref: ClusterReference,
    /// `Backup` or `Repair`. It can't change.
    #[serde(rename = "type")]
    pub type_: String,
    /// The settings of a backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<ManagerBackup>,
    /// The settings of a repair.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<ManagerRepair>,
}

/// Names a ScyllaCluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterReference {
    /// `ScyllaDBDatacenter` or `ScyllaCluster`. Both stand for the ScyllaCluster of that name.
    pub kind: String,
    /// Its name.
    pub name: String,
}

/// What both types of task have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ManagerSchedule {
    /// When to run: five cron fields, or a form such as `@daily`.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// The earliest run, as an RFC 3339 time.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub start_date: Option<String>,
    /// How many times a failed run is tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_retries: Option<i64>,
    /// The wait before the first retry, such as `10m`. Later waits double.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub retry_wait: Option<String>,
    /// Glob patterns of the datacenters to cover. A leading `!` excludes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dc: Vec<String>,
    /// Glob patterns of the keyspaces or `keyspace.table`s to cover. A leading `!` excludes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keyspace: Vec<String>,
}

/// The settings of a backup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ManagerBackup {
    /// When it runs, and what it covers.
    #[serde(flatten)]
    pub schedule: ManagerSchedule,
    /// Where backups go, each as `[datacenter:]provider:bucket`. Unset means the cluster's `backupStorage`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub location: Vec<String>,
    /// How many backups are kept. Unset means 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<i64>,
    /// Upload limits for one node in MiB/s, each as `[datacenter:]number`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rate_limit: Vec<String>,
    /// How many nodes take their snapshot at once, each as `[datacenter:]number`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub snapshot_parallel: Vec<String>,
    /// How many nodes upload at once, each as `[datacenter:]number`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub upload_parallel: Vec<String>,
}

/// The settings of a repair.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ManagerRepair {
    /// When it runs, and what it covers.
    #[serde(flatten)]
    pub schedule: ManagerSchedule,
    /// Ends a run at its first error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fail_fast: Option<bool>,
    /// Repairs only the ranges of the node with this address.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Goes ahead without the nodes that are down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_down_hosts: Option<bool>,
    /// How many token ranges one job repairs. 0 is as many as a node can take. Unset means 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intensity: Option<i64>,
    /// How many jobs run at once. 0 is as many as the cluster can take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel: Option<i64>,
    /// A table below this size is repaired in one job. Unset means `1Gi`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub small_table_threshold: Option<IntOrString>,
}

macro_rules! scheduled {
    ($task:ident, $name:expr, $schedule:expr, { $($field:ident: $value:expr),* }) => {
        $task {
            name: $name.to_owned(),
            cron: $schedule.cron,
            start_date: $schedule.start_date,
            num_retries: $schedule.num_retries.or(Some(0)),
            retry_wait: $schedule.retry_wait,
            dc: $schedule.dc,
            keyspace: $schedule.keyspace,
            $($field: $value,)*
            ..$task::default()
        }
    };
}

impl ScyllaDBManagerTaskSpec {
    /// The same as an entry of a ScyllaCluster's `spec.backups`, if it is a backup.
    pub fn as_backup(&self, name: &str) -> Option<BackupTask> {
        let own = self.backup.clone().filter(|_| self.type_ == "Backup")?;
        Some(scheduled!(BackupTask, name, own.schedule, {
            location: own.location,
            retention: own.retention,
            rate_limit: own.rate_limit,
            snapshot_parallel: own.snapshot_parallel,
            upload_parallel: own.upload_parallel
        }))
    }

    /// The same as an entry of `spec.repairs`, if it is a repair.
    pub fn as_repair(&self, name: &str) -> Option<RepairTask> {
        let own = self.repair.clone().filter(|_| self.type_ == "Repair")?;
        let threshold = match own.small_table_threshold {
            Some(IntOrString::Int(bytes)) => format!("{bytes}B"),
            Some(IntOrString::String(text)) => {
                text.parse().map_or(text, |bytes: Quantity| format!("{}B", bytes.ceil()))
            }
            None => RepairTask::default().small_table_threshold,
        };
        Some(scheduled!(RepairTask, name, own.schedule, {
            fail_fast: own.fail_fast == Some(true),
            host: own.host,
            ignore_down_hosts: own.ignore_down_hosts,
            intensity: own.intensity.unwrap_or(1).to_string(),
            parallel: own.parallel,
            small_table_threshold: threshold
        }))
    }
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaDBManagerTaskStatus {
    /// The generation of the spec that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Progressing` and `Degraded`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Manager's ID for the task.
    #[serde(rename = "taskID", skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
}
