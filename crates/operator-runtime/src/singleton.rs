//! One optional object of a cluster-wide kind, such as an installation's settings.

use std::time::Duration;

use reconcile_core::Resource;
use serde_json::Value;
use tokio::time::Instant;

use crate::api::KubeApi;
use crate::error::Error;

const FRESH_FOR: Duration = Duration::from_secs(10);

/// It is read and not watched, since its CRD, or the right to read it, may be missing.
pub struct Singleton {
    kind: Resource,
    name: &'static str,
    /// Held during a read, so that reconciles share one.
    read_at: tokio::sync::Mutex<Option<Instant>>,
    object: tokio::sync::watch::Sender<Value>,
}

impl Singleton {
    pub fn new(kind: Resource, name: &'static str) -> Self {
        Self { kind, name, read_at: Default::default(), object: Default::default() }
    }

    /// Reads it again, unless that was just done.
    pub async fn refresh(&self, api: &KubeApi) -> Result<(), Error> {
        let mut read_at = self.read_at.lock().await;
        if read_at.is_some_and(|time| time.elapsed() < FRESH_FOR) {
            return Ok(());
        }
        let found = match api.objects(self.kind, "").get(self.name).await {
            Err(error) if error.is_not_found() || error.is_forbidden() => None,
            found => found.map_err(|error| error.during(format_args!("Can't read the {}", self.kind)))?,
        };
        self.object.send_replace(found.unwrap_or_default());
        *read_at = Some(Instant::now());
        Ok(())
    }

    /// As it was last read. Null if there is none.
    pub fn get(&self) -> Value {
        self.object.borrow().clone()
    }
}
