//! Bounds on a spec, which the CRD and [`validate`](crate::validate) both enforce.
//!
//! The API server takes a CEL rule only if it can bound the rule's cost, so every list and string
//! that a rule walks has one.

/// A Pod's `controller-revision-hash` label holds its StatefulSet's name and 11 more characters.
pub(crate) const STATEFUL_SET_NAME: usize = 52;
/// Leaves room for `-client` in a Service's name.
pub(crate) const CLUSTER_NAME: usize = 56;
pub(crate) const DNS_LABEL: usize = 63;
pub(crate) const DNS_NAME: usize = 253;

pub(crate) const RACKS: usize = 64;
/// In all racks together. The status and the certificate list each, and must fit in one object.
pub(crate) const MEMBERS: i32 = 1000;
/// Of each kind.
pub(crate) const TASKS: usize = 128;
/// In one list of domains, addresses or host IDs.
pub(crate) const HOSTS: usize = 256;
pub(crate) const TASK_NAME: usize = 253;

pub(crate) const ROLE_NAME: usize = 128;
/// ScyllaDB's own limit before 2025.3.
pub(crate) const KEYSPACE_NAME: usize = 48;
/// Also for the keyspace of a grant, which Alternator may have named after a table.
pub(crate) const TABLE_NAME: usize = 256;
/// Of one role, and likewise its memberships.
pub(crate) const GRANTS: usize = 256;
pub(crate) const DATACENTERS: usize = 64;
/// Of one keyspace in one datacenter.
pub(crate) const REPLICAS: i32 = 32;
/// In one list of keyspaces.
pub(crate) const PATTERNS: usize = 256;
/// One of those, or a location.
pub(crate) const PATTERN: usize = 512;

/// Leaves room for the Prometheus operator's `prometheus-` in a StatefulSet's name.
pub(crate) const MONITORING_NAME: usize = 41;
/// Of one Grafana, and likewise the hosts of an Ingress.
pub(crate) const DASHBOARD_SOURCES: usize = 32;

pub(crate) const SYSCTLS: usize = 64;
/// In each list of a NodeConfig's disks.
pub(crate) const DISKS: usize = 16;
/// A path, a regular expression or an option there.
pub(crate) const PATH: usize = 200;
/// An array's superblock has room for no more.
pub(crate) const ARRAY_NAME: usize = 32;
