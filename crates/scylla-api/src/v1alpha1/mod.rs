//! The `scylla.scylladb.com/v1alpha1` ScyllaRole and ScyllaKeyspace.

// Clippy takes the columns' equal `type_` values for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

mod keyspace;
mod role;

pub use keyspace::{DeletionPolicy, ScyllaKeyspace, ScyllaKeyspaceSpec, ScyllaKeyspaceStatus};
pub use role::{
    Binding, Grant, Permission, ScyllaRole, ScyllaRoleSpec, ScyllaRoleStatus, ServiceLevel, WorkloadType,
};
