//! Waiting for a state, never for a time.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::api::{Api, elements};
use super::settings;

const PAUSE: Duration = Duration::from_millis(400);

/// Repeats `check` until it succeeds. Its error should say what it saw: the last one is reported.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let (started, patience) = (Instant::now(), settings().patience);
    loop {
        match check().await {
            Ok(value) => return Ok(value),
            Err(seen) if started.elapsed() > patience => {
                bail!("waited {patience:?} until {what}. Last seen: {seen:#}")
            }
            Err(_) => tokio::time::sleep(PAUSE).await,
        }
    }
}

/// The condition of this type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let conditions = elements(&object["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

impl Api {
    /// Waits until a ScyllaCluster's condition has `status` for the current spec. Returns the cluster.
    pub async fn wait_for_condition(&self, cluster: &str, kind: &str, status: &str) -> Result<Value> {
        eventually(&format!("{cluster} has {kind}={status}"), async || {
            let cluster = self.get("ScyllaCluster", cluster).await?;
            let (found, generation) = (condition(&cluster, kind), &cluster["metadata"]["generation"]);
            ensure!(
                found["status"] == status && found["observedGeneration"] == *generation,
                "generation {generation}, status {:#}",
                cluster["status"]
            );
            Ok(cluster)
        })
        .await
    }

    pub async fn wait_until_gone(&self, kind: &str, name: &str) -> Result<()> {
        eventually(&format!("{kind} {name} is gone"), async || match self.find(kind, name).await? {
            Some(object) => bail!("finalizers {}", object["metadata"]["finalizers"]),
            None => Ok(()),
        })
        .await
    }
}
