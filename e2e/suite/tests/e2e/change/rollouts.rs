//! `spec.rollout`: a pause after the first member, and then a rack at a time.

use anyhow::ensure;
use serde_json::json;

use crate::harness::{self, cluster_manifest, rack};
use crate::ring::{some_rows, text};

const MEMBERS: [&str; 6] = ["db-dc-a-0", "db-dc-a-1", "db-dc-b-0", "db-dc-b-1", "db-dc-c-0", "db-dc-c-1"];

#[tokio::test]
async fn a_rollout_pauses_after_one_member_and_goes_on_by_racks() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 2), ("b", 2), ("c", 2)]);
        manifest["spec"]["rollout"] = json!({"pauseAfter": 1, "restartBy": "Rack"});
        test.roll_out(&manifest).await?;
        test.member(MEMBERS[0]).write_copies(&some_rows(), 3).await?;
        test.scylla_refuses("continue db", &["has no paused rollout"]).await?;

        let before = test.pod_lives().await?;
        manifest["spec"]["forceRedeploymentReason"] = "new kernel".into();
        test.apply(&manifest).await?;
        test.says("db", "Progressing", &["RolloutPaused", "still to be restarted: 5"]).await?;
        let paused = test.pod_lives().await?;
        ensure!(
            before.iter().filter(|pod| !paused.contains(pod)).count() == 1,
            "{before:?}, then {paused:?}"
        );

        let one_of_each_rack = [MEMBERS[0], MEMBERS[2], MEMBERS[4]];
        test.while_serving(&one_of_each_rack, async || {
            test.scylla("continue db").await?;
            test.rolled_out("db").await.map(drop)
        })
        .await?;
        let events = test.cluster_events().await?;
        for member in [MEMBERS[2], MEMBERS[4]] {
            let together =
                format!("Deleted Pod {member}, so that it gets the new spec with the rest of its rack");
            ensure!(events.contains(&together), "{events}");
        }
        test.one_ring(&MEMBERS).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn a_drain_takes_a_whole_rack_and_nothing_beside_it() {
    harness::exclusive(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 2), ("b", 2), ("c", 2)]);
        manifest["spec"]["rollout"] = json!({"restartBy": "Rack"});
        for index in 0..3 {
            let zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": [format!("zone-{}", index + 1)]});
            let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [zone]}]});
            rack(&mut manifest, index)["placement"] =
                json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        }
        test.roll_out(&manifest).await?;
        test.member(MEMBERS[0]).write_copies(&some_rows(), 3).await?;
        let node = text(&test.get("Pod", MEMBERS[4]).await?["spec"]["nodeName"]).to_owned();
        let drain = ["drain", &node, "--pod-selector=scylla/cluster=db", "--delete-emptydir-data", "--timeout=150s"];

        // Their volumes keep both members off every other Node, so neither is back before the other goes.
        let drained = test.while_serving(&MEMBERS[..4], async || {
            test.kubectl(&drain).await?;
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": MEMBERS[0]}});
            let path = format!("/api/v1/namespaces/{}/pods/{}/eviction", test.namespace, MEMBERS[0]);
            let answer = test.kubectl_with_input(&["create", "--raw", &path, "-f", "-"], &eviction.to_string()).await;
            ensure!(answer.is_err_and(|error| error.to_string().contains("disruption budget")));
            Ok(())
        });
        let drained = drained.await;
        test.kubectl(&["uncordon", &node]).await?;
        ensure!(drained?.is_empty());
        test.rolled_out("db").await?;
        ensure!(test.get("PodDisruptionBudget", "db").await?["spec"]["maxUnavailable"] == 1);
        test.one_ring(&MEMBERS).await.map(drop)
    })
    .await;
}
