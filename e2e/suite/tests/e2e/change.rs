//! Changing a running cluster, while a client goes on using it.

mod config;
mod operator;
mod pausing;
mod pod_settings;
mod rolling;
mod rollouts;
mod shards;
mod upgrades;
mod volumes;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{Api, eventually};

/// In the order in which they roll.
const THREE: [&str; 3] = ["db-dc-a-1", "db-dc-a-0", "db-dc-b-0"];
const TWO_RACKS: [(&str, i32); 2] = [("a", 2), ("b", 1)];

impl Api {
    /// Keeps a Pod from going once it is evicted, which holds a rollout at that member.
    async fn hold_pod(&self, pod: &str) -> Result<()> {
        self.patch("Pod", pod, &json!({"metadata": {"finalizers": ["example.com/hold"]}})).await.map(drop)
    }

    async fn release_pod(&self, pod: &str) -> Result<()> {
        self.patch("Pod", pod, &json!({"metadata": {"finalizers": null}})).await.map(drop)
    }

    async fn is_evicted(&self, pod: &str) -> Result<()> {
        eventually(&format!("{pod} is evicted"), async || {
            let is_going = self.get("Pod", pod).await?["metadata"]["deletionTimestamp"].is_string();
            ensure!(is_going, "{:#}", self.get("ScyllaCluster", "db").await?["status"]);
            Ok(())
        })
        .await
    }

    /// Runs a change that leaves the spec alone, and waits until it has rolled `last` and the cluster is
    /// at rest. Without a new generation, the old status would pass for that.
    async fn rolls_through(
        &self,
        last: &str,
        change: impl Future<Output = Result<impl Sized>>,
    ) -> Result<()> {
        self.renews(last, change).await?;
        self.rolled_out("db").await.map(drop)
    }

    async fn status_where(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually(what, async || {
            let cluster = self.get("ScyllaCluster", "db").await?;
            let is_current = cluster["status"]["observedGeneration"] == cluster["metadata"]["generation"];
            ensure!(is_current && holds(&cluster), "{:#}", cluster["status"]);
            Ok(cluster["status"].clone())
        })
        .await
    }
}
