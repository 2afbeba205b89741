//! What a controller shares with its runtime.

use reconcile_core::{Note, Resource};
use serde_json::Value;

use crate::api::KubeApi;
use crate::cache::Cache;
use crate::error::Error;
use crate::events::{self, Severity};
use crate::object::Key;
use crate::queue::Queue;

pub struct Context<T> {
    /// It writes only while this replica leads.
    pub api: KubeApi,
    /// The kind that is reconciled.
    pub resource: Resource,
    /// The objects of that kind, which the runtime keeps current.
    pub cache: Cache<T>,
    pub queue: Queue,
}

impl<T> Context<T> {
    /// Reads an object of that kind past the cache.
    pub async fn get(&self, key: &Key) -> Result<Option<Value>, Error> {
        let found = self.api.objects(self.resource, &key.namespace).get(&key.name).await;
        found.map_err(|error| error.during(format_args!("Can't read the {}", self.resource)))
    }

    /// Publishes events about one.
    pub async fn publish(&self, key: &Key, uid: &str, severity: Severity, notes: &[Note]) {
        self.publish_about(self.resource, key, uid, severity, notes).await;
    }

    /// The same about an object of any kind.
    pub async fn publish_about(
        &self,
        kind: Resource,
        key: &Key,
        uid: &str,
        severity: Severity,
        notes: &[Note],
    ) {
        events::publish(&self.api, kind, key, uid, severity, notes).await;
    }
}
