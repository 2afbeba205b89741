use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, Toleration};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The Nodes to prepare, and what they get.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scylla.scylladb.com",
    version = "v1alpha1",
    kind = "NodeConfig",
    status = "NodeConfigStatus",
    doc = "The disks, kernel settings and tuning of the Nodes that ScyllaDB runs on.",
    schema = "manual",
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    annotation("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    derive = "Default",
    derive = "PartialEq",
    printcolumn(name = "NODES", type_ = "integer", json_path = ".status.nodes"),
    printcolumn(name = "READY", type_ = "integer", json_path = ".status.readyNodes"),
    printcolumn(
        name = "AVAILABLE",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Available')].status"
    ),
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
pub struct NodeConfigSpec {
    /// Which Nodes are prepared. Required.
    pub placement: NodeConfigPlacement,
    /// Change nothing, and list in `status.dryRun` what each Node would get.
    pub dry_run: bool,
    /// Don't run `perftune.py`. Disks, sysctls and file limits still apply. Setting it undoes nothing.
    pub disable_optimizations: bool,
    /// Kernel settings. Removing one undoes nothing before the Node's next reboot.
    pub sysctls: Vec<NodeSysctl>,
    /// Local disks to join, format and mount.
    pub local_disk_setup: LocalDiskSetup,
}

/// Which Nodes are prepared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeConfigPlacement {
    /// The labels that a Node must have. Required. An empty map picks every Node.
    pub node_selector: BTreeMap<String, String>,
    /// More conditions on the Nodes, written as in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// Taints to put up with, written as in a Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
}

/// One kernel setting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct NodeSysctl {
    /// Such as `fs.aio-max-nr`. Required.
    pub name: String,
    /// Its value, as a string. Required.
    pub value: String,
}

/// Local disks. The lists are carried out in this order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LocalDiskSetup {
    /// Files to use as disks, on Nodes that have none to spare. Removing an entry deletes nothing.
    pub loop_devices: Vec<LoopDevice>,
    /// Arrays to make from blank disks. One that exists is never changed.
    pub raids: Vec<Raid>,
    /// Filesystems to make on blank devices.
    pub filesystems: Vec<Filesystem>,
    /// Mounts, which come back after a reboot. One that is removed here stays mounted until the next.
    pub mounts: Vec<Mount>,
}

/// A file that is used as a disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LoopDevice {
    /// The device is `/dev/loops/<name>`. Required.
    pub name: String,
    /// The file on the Node, which is made if it is missing. Required.
    pub image_path: String,
    /// The file's size, such as `80Gi`. Required, and it can't change.
    pub size: Quantity,
}

/// An array of disks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Raid {
    /// The device is `/dev/md/<name>`. Required.
    pub name: String,
    /// `RAID0`. Required.
    #[serde(rename = "type")]
    pub type_: String,
    /// Its disks. Required.
    #[serde(rename = "RAID0")]
    pub raid0: Raid0,
}

/// The disks of a RAID 0 array.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Raid0 {
    /// A disk must match each expression that is given, and at least one must be.
    pub devices: DeviceDiscovery,
}

/// Regular expressions that pick disks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeviceDiscovery {
    /// For the disk's path, such as `^/dev/nvme\d+n\d+$`. A loop device has its path under `/dev/loops/`.
    pub name_regex: String,
    /// For the disk's model, such as `Amazon EC2 NVMe Instance Storage`.
    pub model_regex: String,
}

/// A filesystem on a device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Filesystem {
    /// A device's path, or the name of an array or loop device. Required.
    pub device: String,
    /// `xfs`. Required.
    #[serde(rename = "type")]
    pub type_: String,
    /// More flags for `mkfs.xfs`, such as `-m reflink=0`.
    pub flags: Vec<String>,
}

/// A mount of a device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Mount {
    /// A device's path, or the name of an array or loop device. Required.
    pub device: String,
    /// The folder on the Node, which is made if it is missing. Required.
    pub mount_point: String,
    /// The filesystem's type. Unset means the one that the device has.
    pub fs_type: String,
    /// Options for `mount`, such as `prjquota`. A change takes effect at the Node's next reboot.
    pub unsupported_options: Vec<String>,
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeConfigStatus {
    /// The generation of the spec that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Available`, `Progressing` and `Degraded`, and for GitOps tools `Ready`, `Reconciling` and `Stalled`.
    /// `Reconciled` is the same as `Ready`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// How many Nodes the placement picks.
    pub nodes: usize,
    /// How many of them have all that the spec asks for.
    pub ready_nodes: usize,
    /// At most 20 Nodes. Those that are not ready come first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub node_statuses: Vec<NodeStatus>,
    /// With `spec.dryRun`, what the Nodes would get. Those that would get the same share one of at most 20 entries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dry_run: Vec<DryRunOutcome>,
}

/// One Node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeStatus {
    /// Its name.
    pub name: String,
    /// Whether it has all that the spec asks for.
    pub tuned_node: bool,
    /// Only the Go operator writes this.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tuned_containers: Vec<String>,
}

/// What some Nodes would get.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct DryRunOutcome {
    /// How many Nodes.
    pub count: usize,
    /// The names of the first 20.
    pub nodes: Vec<String>,
    /// The steps in order, and what would stand in their way.
    pub steps: Vec<String>,
}
