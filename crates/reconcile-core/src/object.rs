//! Kubernetes objects: how they are named, and the metadata that a planner reads.

use std::fmt;

use serde_json::Value;

use crate::fingerprint::Fingerprint;
use crate::ownership::{OwnedFields, managed_fields};

/// A kind of object, and where the API has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Resource {
    /// Such as `apps/v1`.
    pub api_version: &'static str,
    /// Such as `StatefulSet`.
    pub kind: &'static str,
    /// Such as `statefulsets`.
    pub plural: &'static str,
}

impl Resource {
    /// A kind with these names.
    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { api_version, kind, plural }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)
    }
}

/// The kinds of object that an operator writes: a [`Resource`], or an enum of its own to match on.
pub trait ObjectKind: Copy + Ord + fmt::Display {
    /// Where the API has this kind.
    fn resource(self) -> Resource;
}

impl ObjectKind for Resource {
    fn resource(self) -> Resource {
        self
    }
}

/// An object in its owner's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ObjectKey<K = Resource> {
    /// Its kind.
    pub kind: K,
    /// Its name.
    pub name: String,
}

impl<K> ObjectKey<K> {
    /// The object of this kind with this name.
    pub fn new(kind: K, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }
}

impl<K: fmt::Display> fmt::Display for ObjectKey<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// How a controller marks what it applies.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FieldManager {
    /// Its name in `managedFields`.
    pub name: &'static str,
    /// The annotation that holds the fingerprint of what it applied.
    pub annotation: &'static str,
}

impl FieldManager {
    /// A field manager with this name, which keeps fingerprints in this annotation.
    pub const fn new(name: &'static str, annotation: &'static str) -> Self {
        Self { name, annotation }
    }

    /// The fingerprint that `object` carries.
    pub(crate) fn fingerprint_on(self, object: &Value) -> Option<Fingerprint> {
        object["metadata"]["annotations"][self.annotation].as_str()?.parse().ok()
    }
}

/// The metadata of an object that exists.
#[derive(Debug)]
#[non_exhaustive]
pub struct Metadata {
    /// Its UID.
    pub uid: String,
    /// Its resource version, for a conditional write.
    pub version: String,
    /// Whether it is being deleted.
    pub deleting: bool,
    /// The owner that controls it.
    pub controller: Option<OwnerReference>,
    pub(crate) applied: Option<Fingerprint>,
    pub(crate) owned: OwnedFields,
}

/// The owner of an object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OwnerReference {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
}

impl Metadata {
    /// Reads an object as the API server returns it, `managedFields` included.
    pub fn read(object: &Value, manager: FieldManager) -> Self {
        let metadata = &object["metadata"];
        let controller = items(&metadata["ownerReferences"]).iter().find(|owner| owner["controller"] == true);
        Self {
            uid: text(&metadata["uid"]),
            version: text(&metadata["resourceVersion"]),
            deleting: !metadata["deletionTimestamp"].is_null(),
            controller: controller.map(|owner| OwnerReference {
                kind: text(&owner["kind"]),
                name: text(&owner["name"]),
                uid: text(&owner["uid"]),
            }),
            applied: manager.fingerprint_on(object),
            owned: managed_fields(object, manager.name, None).map(OwnedFields::read).unwrap_or_default(),
        }
    }

    /// Whether the owner with this UID controls it.
    pub fn is_controlled_by(&self, uid: &str) -> bool {
        self.controller.as_ref().is_some_and(|controller| controller.uid == uid)
    }
}

/// What is absent, or of another type, reads as empty.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
