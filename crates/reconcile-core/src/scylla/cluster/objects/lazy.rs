//! A manifest that is built only if its object isn't known to match it. Building takes most of a plan's time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::manifests::Form;
use crate::Group;
use crate::scylla::ObjectKey;

pub struct LazyManifest<'a> {
    pub key: ObjectKey,
    pub(super) group: Group,
    pub(super) inputs: u64,
    pub(super) build: Box<dyn FnOnce() -> Form + 'a>,
}

impl<'a> LazyManifest<'a> {
    /// `inputs` is whatever `build` reads, beyond the ScyllaCluster and the live object.
    pub fn new<F: Into<Form>>(
        group: impl Into<Group>,
        key: ObjectKey,
        inputs: impl Hash,
        build: impl FnOnce() -> F + 'a,
    ) -> Self {
        Self { key, group: group.into(), inputs: hash(inputs), build: Box::new(|| build().into()) }
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
