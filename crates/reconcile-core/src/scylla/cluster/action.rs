use crate::scylla::protocol::AnnotationChanges;
use crate::scylla::{Manifest, ObjectKey};

/// A write to Kubernetes. Each is conditional, so one planned from a stale read fails harmlessly.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Apply an object, provided that it doesn't exist.
    Create(Manifest),
    /// Apply an object, provided that it is still at `version`.
    Update {
        /// What to apply.
        manifest: Manifest,
        /// The resource version that was planned from.
        version: String,
    },
    /// Change annotations outside of what is applied, provided that the object is still at `version`.
    Annotate {
        /// The object.
        key: ObjectKey,
        /// The resource version that was planned from.
        version: String,
        /// What to set and remove.
        changes: AnnotationChanges,
    },
    /// Delete an object, provided that it is still the same one, at `version`.
    Delete {
        /// The object.
        key: ObjectKey,
        /// Its UID.
        uid: String,
        /// The resource version that was planned from.
        version: String,
    },
}

impl Action {
    /// The object that is written.
    pub fn key(&self) -> &ObjectKey {
        match self {
            Self::Create(manifest) | Self::Update { manifest, .. } => &manifest.key,
            Self::Annotate { key, .. } | Self::Delete { key, .. } => key,
        }
    }
}
