//! `spec.paused` and `spec.stopped`.

use anyhow::ensure;
use futures::future::try_join_all;
use serde_json::json;

use super::{THREE, TWO_RACKS};
use crate::harness::{self, Writer, cluster_manifest, condition, eventually, rack};
use crate::ring::some_rows;

#[tokio::test]
async fn a_paused_cluster_is_only_watched_and_a_stopped_one_returns_as_the_same_ring() {
    harness::shared(async |test| {
        let ([a_1, _, b_0], manager) = (THREE, test.manager("db"));
        let mut manifest = cluster_manifest("db", &TWO_RACKS);
        manifest["metadata"] = json!({"name": "db"});
        let backup = |name| json!({"name": name, "cron": "@daily", "startDate": "2099-01-01T00:00:00Z", "location": ["s3:backups"]});
        manifest["spec"]["backups"] = json!([backup("old")]);
        test.roll_out(&manifest).await?;
        eventually("the backup is scheduled", async || manager.task("old").await).await?;
        let hosts = test.one_ring(&THREE).await?;
        let changes = async || {
            let mut writes = test.writes().await?;
            writes.retain(|write| {
                write.by == Writer::Operator && !matches!(&*write.resource, "scyllaclusters/status" | "events")
            });
            anyhow::Ok((writes, manager.writes().await?))
        };

        let restarted = test.while_serving(&THREE, async || {
            manifest["spec"]["paused"] = true.into();
            test.apply(&manifest).await?;
            test.wait_for_condition("db", "Paused", "True").await?;
            manager.resyncs(2).await?;
            let before = changes().await?;

            manifest["spec"]["backups"] = json!([backup("new")]);
            rack(&mut manifest, 1)["resources"]["requests"]["memory"] = "9Mi".into();
            test.apply(&manifest).await?;
            test.delete("PodDisruptionBudget", "db").await?;
            test.hold_pod(a_1).await?;
            test.delete("Pod", a_1).await?;
            test.status_where("a member shows as down", |cluster| cluster["status"]["readyMembers"] == 2).await?;
            test.release_pod(a_1).await?;
            test.status_where("it shows as back", |cluster| cluster["status"]["readyMembers"] == 3).await?;
            manager.resyncs(2).await?;
            assert_eq!(changes().await?, before);

            manifest["spec"]["paused"] = false.into();
            ensure!(condition(&test.roll_out(&manifest).await?, "Paused").is_null());
            test.get("PodDisruptionBudget", "db").await?;
            eventually("the new backup is scheduled", async || manager.task("new").await.map(drop)).await
        });
        assert_eq!(restarted.await?, [a_1, b_0]);

        let ring = test.member(b_0).cql().await?.ring_id().await?;
        let logs = try_join_all(THREE.map(async |member| test.member(member).last_log().await)).await?;
        let pods = test.list("Pod", "app=scylla").await?;
        manifest["spec"]["stopped"] = true.into();
        test.apply(&manifest).await?;
        let stopped = test.wait_for_condition("db", "Stopped", "True").await?;
        assert_eq!([&condition(&stopped, "Available")["status"], &condition(&stopped, "Available")["reason"]], ["False", "Stopped"]);
        assert_eq!(test.list("Pod", "app=scylla").await?.len(), 0);
        for member in &pods {
            let name = format!("{}-node-guard", harness::name_of(member)?);
            let guard = harness::eventually("a guard runs", async || {
                let guard = test.get("Pod", &name).await?;
                anyhow::ensure!(guard["status"]["phase"] == "Running", "{:#}", guard["status"]);
                Ok(guard)
            })
            .await?;
            assert_eq!(guard["spec"]["nodeName"], member["spec"]["nodeName"]);
            assert_eq!(guard["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"], "true");
        }

        manifest["spec"]["stopped"] = false.into();
        test.roll_out(&manifest).await?;
        assert_eq!(test.one_ring(&THREE).await?, hosts);
        for (member, log) in THREE.into_iter().zip(logs) {
            assert!(log.await?.has_drained(), "{member} was not drained");
            assert_eq!(test.member(member).cql().await?.ring_id().await?, ring);
        }
        let read = test.member(b_0).read_rows().await?;
        assert!(some_rows().iter().all(|(key, value)| read.get(key) == Some(value)), "{read:?}");
        Ok(())
    })
    .await;
}
