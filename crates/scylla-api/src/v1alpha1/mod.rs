//! The `scylla.scylladb.com/v1alpha1` kinds, each of which belongs to a ScyllaCluster.

// Clippy takes the columns' equal `type_` values for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

mod backup;
mod keyspace;
mod manager_task;
mod restore;
mod role;

pub use backup::{RunStatus, ScyllaBackup, ScyllaBackupSpec, ScyllaBackupStatus};
pub use keyspace::{DeletionPolicy, ScyllaKeyspace, ScyllaKeyspaceSpec, ScyllaKeyspaceStatus};
pub use manager_task::{
    ClusterReference, ManagerBackup, ManagerRepair, ManagerSchedule, ScyllaDBManagerTask,
    ScyllaDBManagerTaskSpec, ScyllaDBManagerTaskStatus,
};
pub use restore::{ExistingTables, ScyllaRestore, ScyllaRestoreSpec, ScyllaRestoreStatus, SnapshotStatus};
pub use role::{
    Binding, Grant, Permission, ScyllaRole, ScyllaRoleSpec, ScyllaRoleStatus, ServiceLevel, WorkloadType,
};
