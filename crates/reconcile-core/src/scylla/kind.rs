use std::fmt;

use crate::{ObjectKind, Resource};

/// The kind of a ScyllaCluster itself.
pub const CLUSTER: Resource = Resource::new("scylla.scylladb.com/v1", "ScyllaCluster", "scyllaclusters");

/// An object in the cluster's namespace. [`Kind::named`] makes one.
pub type ObjectKey = crate::ObjectKey<Kind>;
/// One of a cluster's objects, to apply.
pub type Manifest = crate::Manifest<Kind>;
/// A write to one of a cluster's objects.
pub type Action = crate::Action<Kind>;

/// The kinds of object that make up a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are Kubernetes' own names")]
pub enum Kind {
    ServiceAccount,
    Role,
    RoleBinding,
    Secret,
    ConfigMap,
    Service,
    Ingress,
    PodDisruptionBudget,
    StatefulSet,
    Pod,
    PersistentVolumeClaim,
    PersistentVolume,
}

impl Kind {
    /// Every kind in the cluster's namespace.
    pub const ALL: &[Kind] = &[
        Self::ServiceAccount,
        Self::Role,
        Self::RoleBinding,
        Self::Secret,
        Self::ConfigMap,
        Self::Service,
        Self::Ingress,
        Self::PodDisruptionBudget,
        Self::StatefulSet,
        Self::Pod,
        Self::PersistentVolumeClaim,
    ];

    /// The `apiVersion` of such an object.
    pub fn api_version(self) -> &'static str {
        self.resource().api_version
    }

    /// The key of the object of this kind with the given name.
    pub fn named(self, name: impl Into<String>) -> ObjectKey {
        ObjectKey::new(self, name)
    }
}

impl ObjectKind for Kind {
    fn resource(self) -> Resource {
        const RBAC: &str = "rbac.authorization.k8s.io/v1";
        match self {
            Self::ServiceAccount => Resource::new("v1", "ServiceAccount", "serviceaccounts"),
            Self::Role => Resource::new(RBAC, "Role", "roles"),
            Self::RoleBinding => Resource::new(RBAC, "RoleBinding", "rolebindings"),
            Self::Secret => Resource::new("v1", "Secret", "secrets"),
            Self::ConfigMap => Resource::new("v1", "ConfigMap", "configmaps"),
            Self::Service => Resource::new("v1", "Service", "services"),
            Self::Ingress => Resource::new("networking.k8s.io/v1", "Ingress", "ingresses"),
            Self::PodDisruptionBudget => {
                Resource::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
            }
            Self::StatefulSet => Resource::new("apps/v1", "StatefulSet", "statefulsets"),
            Self::Pod => Resource::new("v1", "Pod", "pods"),
            Self::PersistentVolumeClaim => {
                Resource::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
            }
            Self::PersistentVolume => Resource::new("v1", "PersistentVolume", "persistentvolumes"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.resource().fmt(f)
    }
}
