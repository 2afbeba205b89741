//! The controllers in production.

mod leaders;
mod namespaces;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use http::Method;
use serde_json::json;

use crate::harness::{self, Api, cluster_manifest};

pub async fn metrics(home: &Api, pod: &str) -> Result<String> {
    home.pod_http(Method::GET, pod, 8080, "/metrics", None).await?.text()
}

/// The sum of the series of `scylla_operator_<name>` whose labels have all of `words`.
pub fn metric(metrics: &str, name: &str, words: &[&str]) -> f64 {
    let prefix = format!("scylla_operator_{name}{{");
    let series = metrics.lines().filter_map(|line| line.strip_prefix(&prefix)?.rsplit_once(' '));
    let chosen = series.filter(|(labels, _)| words.iter().all(|word| labels.contains(word)));
    chosen.map(|(_, value)| value.parse::<f64>().expect("a sample is a number")).sum()
}

#[tokio::test]
async fn an_edit_to_a_users_config_is_seen_before_the_next_resync() {
    // Each of the two bad edits would otherwise wait for nearly a whole one.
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
