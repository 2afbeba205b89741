//! The `scylla.scylladb.com/v1alpha1` kinds.

// Clippy takes the columns' equal `type_` values for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

mod backup;
mod grafana;
mod keyspace;
mod manager_task;
mod monitoring;
mod node_config;
mod operator_config;
mod restore;
mod role;

pub use backup::{RunStatus, ScyllaBackup, ScyllaBackupSpec, ScyllaBackupStatus};
pub use grafana::{
    BearerTokenOptions, DashboardSource, Datasource, DatasourceAuth, DatasourceOptions, DatasourceTls,
    Grafana, GrafanaAuthentication, GrafanaMode, KeyReference, NameReference, WebExposeOptions, WebIngress,
    WebInterface,
};
pub use keyspace::{DeletionPolicy, ScyllaKeyspace, ScyllaKeyspaceSpec, ScyllaKeyspaceStatus};
pub use manager_task::{
    ClusterReference, ManagerBackup, ManagerRepair, ManagerSchedule, ScyllaDBManagerTask,
    ScyllaDBManagerTaskSpec, ScyllaDBManagerTaskStatus,
};
pub use monitoring::{
    Components, Prometheus, PrometheusMode, PrometheusStorage, ScyllaDBMonitoring, ScyllaDBMonitoringSpec,
    ScyllaDBMonitoringStatus,
};
pub use node_config::{
    DeviceDiscovery, DryRunOutcome, Filesystem, LocalDiskSetup, LoopDevice, Mount, NodeConfig,
    NodeConfigPlacement, NodeConfigSpec, NodeConfigStatus, NodeStatus, NodeSysctl, Raid, Raid0,
};
pub use operator_config::{ScyllaOperatorConfig, ScyllaOperatorConfigSpec};
pub use restore::{ExistingTables, ScyllaRestore, ScyllaRestoreSpec, ScyllaRestoreStatus, SnapshotStatus};
pub use role::{
    Binding, Grant, Permission, ScyllaRole, ScyllaRoleSpec, ScyllaRoleStatus, ServiceLevel, WorkloadType,
};
