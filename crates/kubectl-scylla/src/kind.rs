//! The kinds of object that the plugin reads and writes, and where the API has them.

use operator_runtime::http::encode;

/// A kind whose plural is regular.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
}

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
pub const GO_ONLY: &str = "scylla.scylladb.com/v1alpha1";

impl Kind {
    pub const CLUSTER: Self = Self::new("scylla.scylladb.com/v1", "ScyllaCluster");
    pub const CLAIM: Self = Self::new("v1", "PersistentVolumeClaim");
    pub const CLUSTER_ROLE: Self = Self::new(RBAC, "ClusterRole");
    pub const CLUSTER_ROLE_BINDING: Self = Self::new(RBAC, "ClusterRoleBinding");
    pub const CRD: Self = Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment");
    pub const DISRUPTION_BUDGET: Self = Self::new("policy/v1", "PodDisruptionBudget");
    pub const EVENT: Self = Self::new("v1", "Event");
    pub const INGRESS: Self = Self::new("networking.k8s.io/v1", "Ingress");
    pub const JOB: Self = Self::new("batch/v1", "Job");
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease");
    pub const MUTATING_WEBHOOKS: Self = Self::new(ADMISSION, "MutatingWebhookConfiguration");
    pub const NAMESPACE: Self = Self::new("v1", "Namespace");
    pub const NODE: Self = Self::new("v1", "Node");
    pub const POD: Self = Self::new("v1", "Pod");
    pub const ROLE: Self = Self::new(RBAC, "Role");
    pub const ROLE_BINDING: Self = Self::new(RBAC, "RoleBinding");
    pub const SECRET: Self = Self::new("v1", "Secret");
    pub const SERVICE: Self = Self::new("v1", "Service");
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount");
    pub const STATEFUL_SET: Self = Self::new("apps/v1", "StatefulSet");
    pub const STORAGE_CLASS: Self = Self::new("storage.k8s.io/v1", "StorageClass");
    pub const VALIDATING_WEBHOOKS: Self = Self::new(ADMISSION, "ValidatingWebhookConfiguration");
    pub const VOLUME: Self = Self::new("v1", "PersistentVolume");

    pub const GO_DATACENTER: Self = Self::new(GO_ONLY, "ScyllaDBDatacenter");
    pub const GO_REGISTRATION: Self = Self::new(GO_ONLY, "ScyllaDBManagerClusterRegistration");
    pub const GO_STATUS_REPORT: Self = Self::new(GO_ONLY, "ScyllaDBDatacenterNodesStatusReport");
    pub const GO_TASK: Self = Self::new(GO_ONLY, "ScyllaDBManagerTask");

    /// The kinds that carry a cluster's labels, under either operator.
    pub const LABELLED: [Self; 12] = [
        Self::STATEFUL_SET,
        Self::POD,
        Self::CLAIM,
        Self::SERVICE,
        Self::INGRESS,
        Self::DISRUPTION_BUDGET,
        Self::SERVICE_ACCOUNT,
        Self::ROLE,
        Self::ROLE_BINDING,
        Self::CONFIG_MAP,
        Self::SECRET,
        Self::JOB,
    ];
    /// The Go operator's own kinds behind a ScyllaCluster. Their CRDs may be absent.
    pub const GO: [Self; 4] =
        [Self::GO_TASK, Self::GO_REGISTRATION, Self::GO_STATUS_REPORT, Self::GO_DATACENTER];

    pub const fn new(api_version: &'static str, name: &'static str) -> Self {
        Self { api_version, name }
    }

    pub fn plural(self) -> String {
        self.name.to_lowercase() + if self.name.ends_with('s') { "es" } else { "s" }
    }

    /// An empty namespace stands for all of them, or for a kind that has none.
    pub fn collection(self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = Some(namespace).filter(|namespace| !namespace.is_empty());
        let scope = scope.map(|namespace| format!("/namespaces/{}", encode(namespace))).unwrap_or_default();
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural())
    }

    pub fn path(self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), encode(name))
    }
}
