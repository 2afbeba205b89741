//! The kinds of object that the plugin reads and writes.

use operator_runtime::resource;
use reconcile_core::Resource;
pub use reconcile_core::scylla::CLUSTER;
pub use reconcile_core::scylla::backup::{BACKUP, RESTORE};
pub use reconcile_core::scylla::monitoring::MONITORING;
pub use reconcile_core::scylla::node_config::NODE_CONFIG;
pub use reconcile_core::scylla::schema::KEYSPACE;
use scylla_api::k8s_openapi::api::{
    admissionregistration, apps, batch, coordination, core, networking, policy, rbac, storage,
};
use scylla_api::k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;

pub const CLAIM: Resource = resource::<core::v1::PersistentVolumeClaim>();
pub const CLUSTER_ROLE: Resource = resource::<rbac::v1::ClusterRole>();
pub const CLUSTER_ROLE_BINDING: Resource = resource::<rbac::v1::ClusterRoleBinding>();
pub const CONFIG_MAP: Resource = resource::<core::v1::ConfigMap>();
pub const CRD: Resource = resource::<apiextensions::v1::CustomResourceDefinition>();
pub const DAEMON_SET: Resource = resource::<apps::v1::DaemonSet>();
pub const DEPLOYMENT: Resource = resource::<apps::v1::Deployment>();
pub const DISRUPTION_BUDGET: Resource = resource::<policy::v1::PodDisruptionBudget>();
pub const EVENT: Resource = resource::<core::v1::Event>();
pub const INGRESS: Resource = resource::<networking::v1::Ingress>();
pub const JOB: Resource = resource::<batch::v1::Job>();
pub const LEASE: Resource = resource::<coordination::v1::Lease>();
pub const MUTATING_WEBHOOKS: Resource = resource::<admissionregistration::v1::MutatingWebhookConfiguration>();
pub const NAMESPACE: Resource = resource::<core::v1::Namespace>();
pub const NODE: Resource = resource::<core::v1::Node>();
pub const POD: Resource = resource::<core::v1::Pod>();
pub const ROLE: Resource = resource::<rbac::v1::Role>();
pub const ROLE_BINDING: Resource = resource::<rbac::v1::RoleBinding>();
pub const SECRET: Resource = resource::<core::v1::Secret>();
pub const SERVICE: Resource = resource::<core::v1::Service>();
pub const SERVICE_ACCOUNT: Resource = resource::<core::v1::ServiceAccount>();
pub const STATEFUL_SET: Resource = resource::<apps::v1::StatefulSet>();
pub const STORAGE_CLASS: Resource = resource::<storage::v1::StorageClass>();
pub const VALIDATING_WEBHOOKS: Resource =
    resource::<admissionregistration::v1::ValidatingWebhookConfiguration>();
pub const VOLUME: Resource = resource::<core::v1::PersistentVolume>();

/// One of the Go operator's own kinds.
pub const fn go(kind: &'static str, plural: &'static str) -> Resource {
    Resource::new("scylla.scylladb.com/v1alpha1", kind, plural)
}

pub const GO_DATACENTER: Resource = go("ScyllaDBDatacenter", "scylladbdatacenters");
pub const GO_REGISTRATION: Resource =
    go("ScyllaDBManagerClusterRegistration", "scylladbmanagerclusterregistrations");
pub const GO_STATUS_REPORT: Resource =
    go("ScyllaDBDatacenterNodesStatusReport", "scylladbdatacenternodesstatusreports");
pub const GO_TASK: Resource = go("ScyllaDBManagerTask", "scylladbmanagertasks");

/// The kinds that carry a cluster's labels, under either operator.
pub const LABELLED: [Resource; 12] = [
    STATEFUL_SET,
    POD,
    CLAIM,
    SERVICE,
    INGRESS,
    DISRUPTION_BUDGET,
    SERVICE_ACCOUNT,
    ROLE,
    ROLE_BINDING,
    CONFIG_MAP,
    SECRET,
    JOB,
];
/// The Go operator's own kinds behind a ScyllaCluster. Their CRDs may be absent.
pub const GO: [Resource; 4] = [GO_TASK, GO_REGISTRATION, GO_STATUS_REPORT, GO_DATACENTER];
