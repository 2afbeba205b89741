//! The scale subresource, and a shrink that has no room.

use anyhow::ensure;
use serde_json::{Value, json};

use crate::harness::{self, cluster_manifest};
use crate::ring::text;

const FOUR: [&str; 4] = ["db-dc-a-0", "db-dc-a-1", "db-dc-b-0", "db-dc-b-1"];
const TWO: [&str; 2] = [FOUR[0], FOUR[2]];

#[tokio::test]
async fn kubectl_scale_and_an_autoscaler_size_every_rack() {
    harness::shared(async |test| {
        test.with_rows(&cluster_manifest("db", &[("a", 1), ("b", 1)]), &TWO, 1).await?;
        let scale =
            async |count: &str| test.kubectl(&["scale", "scyllacluster", "db", "--replicas", count]).await;
        ensure!(scale("0").await.is_err_and(|error| format!("{error:#}").contains("spec.stopped")));
        let cql = test.member(TWO[0]).cql().await?;
        cql.run("CREATE KEYSPACE many WITH replication = {'class': 'NetworkTopologyStrategy', 'dc': 1} AND tablets = {'initial': 16}").await?;
        cql.run("CREATE TABLE many.rows (key text PRIMARY KEY, value text)").await?;
        test.while_serving(&TWO, async || {
            scale("2").await?;
            test.rolled_out("db").await?;
            if cfg!(feature = "real") {
                let tablets = cql.texts("SELECT JSON replicas, stage FROM system.tablets").await?;
                ensure!(tablets.iter().all(|tablet| tablet.contains(r#""stage": null"#)), "{tablets:#?}");
                for host in test.one_ring(&FOUR).await? {
                    ensure!(tablets.iter().filter(|tablet| tablet.contains(&host)).count() >= 3, "{host}: {tablets:#?}");
                }
            }
            Ok(())
        })
        .await?;
        test.one_ring(&FOUR).await?;

        let status = test.scylla("status db").await?;
        ensure!(status.contains("2/2") && !status.contains("2/1"), "{status}");
        let shown = test.kubectl(&["get", "scyllacluster", "db", "--subresource=scale", "-o=json"]).await?;
        let shown: Value = serde_json::from_str(&shown)?;
        ensure!(shown["status"]["replicas"] == 2, "{shown:#}");
        ensure!(test.list("Pod", text(&shown["status"]["selector"])).await?.len() == 2, "{shown:#}");

        // It needs no metrics to keep within its bounds.
        let target = json!({"apiVersion": "scylla.scylladb.com/v1", "kind": "ScyllaCluster", "name": "db"});
        let autoscaler = json!({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "db"},
            "spec": {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 1},
        });
        test.while_serving(&TWO, async || {
            test.kubectl_with_input(&["apply", "-f", "-"], &autoscaler.to_string()).await?;
            test.wait_until_gone("Service", FOUR[1]).await?;
            test.rolled_out("db").await.map(drop)
        })
        .await?;
        test.one_ring(&TWO).await.map(drop)
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "ScyllaDB's load counts only what it has flushed")]
async fn rows_that_would_not_fit_hold_a_move() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        let old = test.with_rows(&manifest, &FOUR[..1], 1).await?;
        let rack = harness::rack(&mut manifest, 0);
        (rack["allowMove"], rack["storage"]["capacity"]) = (true.into(), "500".into());
        test.apply(&manifest).await?;
        test.says("db", "Degraded", &["DataWouldNotFit", "Rack a does not move"]).await?;
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        ensure!(test.whole_with_rows(&FOUR[..1]).await? == old);
        Ok(())
    })
    .await;
}
