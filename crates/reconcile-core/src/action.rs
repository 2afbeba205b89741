//! Writes to Kubernetes, as data.

use std::fmt;

use serde_json::Value;

use crate::fingerprint::Fingerprint;
use crate::object::{FieldManager, Metadata, ObjectKey, ObjectKind, Resource};

/// An object to apply. `Debug` shows only its key, since it may hold a secret.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest<K = Resource> {
    /// Which object it is.
    pub key: ObjectKey<K>,
    /// The whole request body.
    pub body: Value,
    pub(crate) fingerprint: Fingerprint,
}

impl<K: ObjectKind> Manifest<K> {
    /// Completes `body`, which is a JSON object, with its kind and name, and with the fingerprint of all else in it.
    pub fn new(key: ObjectKey<K>, mut body: Value, manager: FieldManager) -> Self {
        let Resource { api_version, kind, .. } = key.kind.resource();
        (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
        body["metadata"]["name"] = key.name.as_str().into();
        if let Some(annotations) = body["metadata"]["annotations"].as_object_mut() {
            annotations.remove(manager.annotation);
        }
        let fingerprint = Fingerprint::of(&body);
        body["metadata"]["annotations"][manager.annotation] = fingerprint.to_string().into();
        Self { key, body, fingerprint }
    }
}

impl<K: fmt::Display> fmt::Debug for Manifest<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({})", self.key)
    }
}

/// A write to Kubernetes. Each is conditional, so one that was planned from a stale read fails harmlessly.
///
/// `version` is the resource version that was planned from, and `uid` the UID.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the same in each variant")]
pub enum Action<K: ObjectKind = Resource> {
    /// Apply an object, provided that it doesn't exist.
    Create(Manifest<K>),
    /// Apply an object that exists.
    Update { manifest: Manifest<K>, version: String },
    /// Send a merge patch, for fields outside of what is applied.
    Patch { key: ObjectKey<K>, version: String, patch: Value },
    /// Evict a Pod, provided that its disruption budget allows.
    Evict { key: ObjectKey<K>, uid: String },
    /// Delete an object, but not those that it owns.
    Orphan { key: ObjectKey<K>, uid: String, version: String },
    /// Delete an object. With `force`, a Pod goes without its kubelet's word that it has stopped.
    Delete { key: ObjectKey<K>, uid: String, version: String, force: bool },
}

impl<K: ObjectKind> Action<K> {
    /// Creates the object, or updates the one that exists.
    pub fn apply(manifest: Manifest<K>, existing: Option<&Metadata>) -> Self {
        match existing {
            Some(existing) => Self::Update { manifest, version: existing.version.clone() },
            None => Self::Create(manifest),
        }
    }

    /// Sends a merge patch to the object.
    pub fn patch(key: ObjectKey<K>, existing: &Metadata, patch: Value) -> Self {
        Self::Patch { key, version: existing.version.clone(), patch }
    }

    /// Deletes the object.
    pub fn delete(key: ObjectKey<K>, existing: &Metadata) -> Self {
        Self::Delete { key, uid: existing.uid.clone(), version: existing.version.clone(), force: false }
    }

    /// The object that it writes.
    pub fn key(&self) -> &ObjectKey<K> {
        match self {
            Self::Create(manifest) | Self::Update { manifest, .. } => &manifest.key,
            Self::Patch { key, .. } | Self::Evict { key, .. } => key,
            Self::Orphan { key, .. } | Self::Delete { key, .. } => key,
        }
    }
}
