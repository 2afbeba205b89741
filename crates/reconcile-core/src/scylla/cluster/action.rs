use serde_json::Value;

use crate::scylla::{Manifest, ObjectKey};

/// A write to Kubernetes. Each is conditional, so one planned from a stale read fails harmlessly.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// Send a merge patch, provided that the object is still at `version`.
    Patch {
        /// The object.
        key: ObjectKey,
        /// The resource version that was planned from.
        version: String,
        /// The patch, for fields outside of what is applied.
        patch: Value,
    },
    /// Evict a Pod, provided that it is still the same one and its disruption budget allows.
    Evict {
        /// Its name.
        pod: String,
        /// Its UID.
        uid: String,
    },
    /// Delete a PersistentVolume, provided that it is still the same one, at `version`.
    DeleteVolume {
        /// Its name.
        name: String,
        /// Its UID.
        uid: String,
        /// The resource version that was planned from.
        version: String,
    },
    /// Set the finalizers of a deleted PersistentVolume, provided that it is still at `version`.
    ReleaseVolume {
        /// Its name.
        name: String,
        /// The resource version that was planned from.
        version: String,
        /// The finalizers to keep.
        finalizers: Vec<String>,
    },
    /// Delete an object but not those that it owns, provided that it is still the same one, at `version`.
    Orphan {
        /// The object.
        key: ObjectKey,
        /// Its UID.
        uid: String,
        /// The resource version that was planned from.
        version: String,
    },
    /// Delete an object, provided that it is still the same one, at `version`.
    Delete {
        /// The object.
        key: ObjectKey,
        /// Its UID.
        uid: String,
        /// The resource version that was planned from.
        version: String,
        /// Don't wait for a kubelet to confirm that the Pod has stopped.
        force: bool,
    },
}
