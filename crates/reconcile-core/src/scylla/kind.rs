use std::fmt;

use serde_json::Value;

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
}

impl Kind {
    /// Every kind.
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
        match self {
            Self::Role | Self::RoleBinding => "rbac.authorization.k8s.io/v1",
            Self::PodDisruptionBudget => "policy/v1",
            Self::Ingress => "networking.k8s.io/v1",
            Self::StatefulSet => "apps/v1",
            _ => "v1",
        }
    }

    /// The key of the object of this kind with the given name.
    pub fn named(self, name: impl Into<String>) -> ObjectKey {
        ObjectKey { kind: self, name: name.into() }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// An object in the cluster's namespace. [`Kind::named`] makes one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ObjectKey {
    /// Its kind.
    pub kind: Kind,
    /// Its name.
    pub name: String,
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// An object to apply. `Debug` shows only its key, since it may hold a token.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// Which object it is.
    pub key: ObjectKey,
    /// The whole request body.
    pub body: Value,
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({})", self.key)
    }
}
