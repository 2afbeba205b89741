//! The controllers in production.

use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::json;

use crate::harness::{self, cluster_manifest};

#[tokio::test]
async fn an_edit_to_a_users_config_is_seen_before_the_next_resync() {
    // Four edits that each waited for a resync would take three minutes.
    const ONE_RESYNC: Duration = Duration::from_secs(60);
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 0)]);
        manifest["spec"]["datacenter"]["racks"][0]["scyllaAgentConfig"] = "scylla-agent-config".into();
        test.roll_out(&manifest).await?;
        test.stays_quiet("db", test.writes().await?.len()).await?;
        let started = Instant::now();

        test.set_scylla_config("a: [unclosed\n").await?;
        test.says("db", "Degraded", &["ConfigMap scylla-config"]).await?;
        test.set_scylla_config("a: [closed]\n").await?;
        test.rolled_out("db").await?;

        let (name, file) = ("scylla-agent-config", json!({"scylla-manager-agent.yaml": "a: [unclosed\n"}));
        test.apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": file}),
        )
        .await?;
        test.says("db", "Degraded", &["Secret scylla-agent-config"]).await?;
        test.delete("Secret", name).await?;
        test.rolled_out("db").await?;
        ensure!(started.elapsed() < ONE_RESYNC, "it took {:?}", started.elapsed());
        Ok(())
    })
    .await;
}
