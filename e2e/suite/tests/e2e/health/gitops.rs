//! Helm's and Argo CD's own verdicts. Flux reads a status with the same library as Helm.

use std::future::ready;
use std::pin::pin;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::harness::{self, cluster_manifest, condition, settings};
use crate::ring::is_up;

async fn argo_says(cluster: &Value, health: &str) -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, serde_yaml::to_string(cluster)?)?;
    let check = ["admin", "settings", "resource-overrides", "health", &file.path().to_string_lossy()];
    let said = harness::run(
        "argocd",
        &[&check[..], &["--argocd-cm-path", "config/gitops/argocd-cm.yaml"]].concat(),
        "",
    )
    .await?;
    ensure!(said.contains(&format!("STATUS: {health}\n")), "{said} for {:#}", cluster["status"]);
    Ok(())
}

#[tokio::test]
async fn helm_waits_and_takes_a_bad_edit_back_and_argo_agrees() {
    harness::shared(async |test| {
        let unseen = test.apply(&cluster_manifest("new", &[("a", 0)])).await?;
        assert_eq!(
            ["Ready", "Reconciling"].map(|kind| &condition(&unseen, kind)["status"]),
            ["False", "True"]
        );
        argo_says(&unseen, "Progressing").await?;

        let (spec, file) =
            (cluster_manifest("db", &[("a", 1)])["spec"].take(), tempfile::NamedTempFile::new()?);
        let values = json!({
            "fullnameOverride": "db", "developerMode": true, "scyllaArgs": spec["scyllaArgs"],
            "scyllaImage": {"repository": spec["repository"], "tag": spec["version"]},
            "agentImage": {"repository": spec["agentRepository"], "tag": spec["agentVersion"]},
            "datacenter": "dc", "racks": spec["datacenter"]["racks"],
        });
        std::fs::write(&file, values.to_string())?;
        let (values, timeout) =
            (file.path().to_string_lossy(), format!("--timeout={}s", settings().patience.as_secs()));
        let release = async |flags: &[&str]| {
            let command =
                ["upgrade", "--install", "db", "charts/scylla", "--values", &values, "--wait", &timeout];
            test.helm(&[&command, flags].concat()).await
        };
        release(&[]).await?;
        ensure!(is_up(&test.get("Pod", "db-dc-a-0").await?));
        argo_says(&test.get("ScyllaCluster", "db").await?, "Healthy").await?;

        let bad = ["--rollback-on-failure", "--set", "scyllaImage.tag=no-such-tag"];
        let changes = test.watch("ScyllaCluster", "").await?.1;
        let complaint = format!("{:?}", release(&bad).await);
        ensure!(
            complaint.contains("has been rolled back") && complaint.contains("does not come up"),
            "{complaint}"
        );
        ensure!(is_up(&test.get("Pod", "db-dc-a-0").await?));
        assert_eq!(test.member("db-dc-a-0").version().await?, settings().scylla_version);
        let mut stalls = pin!(
            changes.try_filter(|change| ready(condition(&change.object, "Stalled")["status"] == "True"))
        );
        let stalled = tokio::time::timeout(settings().patience, stalls.try_next()).await??;
        argo_says(&stalled.context("the watch has ended")?.object, "Degraded").await?;

        release(&["--set", "stopped=true"]).await?;
        ensure!(test.find("Pod", "db-dc-a-0").await?.is_none());
        argo_says(&test.get("ScyllaCluster", "db").await?, "Suspended").await
    })
    .await;
}
