//! Replacing members whose Node is still there.

use anyhow::ensure;
use serde_json::json;

use super::{THREE, wipe_and_ask_for_replacement};
use crate::harness::{self, cluster_manifest, eventually};

#[tokio::test]
async fn a_live_member_and_a_wiped_one_are_replaced_by_host_id_when_asked() {
    harness::shared(async |test| {
        let hosts = test.with_rows(&cluster_manifest("db", &[("a", 2), ("b", 1)]), &THREE, 3).await?;
        let (live, wiped) = (THREE[0], THREE[2]);
        test.kubectl(&["label", "service", live, "scylla/replace="]).await?;
        test.replaced(live, &hosts[0]).await?;
        test.whole_with_rows(&THREE).await?;
        assert_eq!(test.member(live).log().await?.flags()["replace-node-first-boot"], hosts[0]);
        assert_eq!(test.member(live).local_rows().await?, 60);
        assert!(test.get("Service", live).await?["metadata"]["labels"]["scylla/replace"].is_null());
        assert!(test.cluster_events().await?.contains("Evicted Pod db-dc-a-0"));

        wipe_and_ask_for_replacement(test, wiped).await?;
        test.replaced(wiped, &hosts[2]).await?;
        test.whole_with_rows(&THREE).await?;
        assert_eq!(test.member(wiped).log().await?.flags()["replace-node-first-boot"], hosts[2]);
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a replacement that fails")]
async fn a_replacement_that_fails_half_way_starts_again_on_a_clean_disk() {
    harness::shared(async |test| {
        let hosts = test.with_rows(&cluster_manifest("db", &[("a", 2), ("b", 1)]), &THREE, 3).await?;
        let wiped = THREE[2];
        test.renews(wiped, test.set_scylla_config("stand_in_fail_first_join: true\n")).await?;
        test.rolled_out("db").await?;
        wipe_and_ask_for_replacement(test, wiped).await?;
        test.says("db", "Degraded", &["OrderRefused", &format!("could not replace host {}", hosts[2])])
            .await?;
        test.replaced(wiped, &hosts[2]).await?;
        test.whole_with_rows(&THREE).await?;
        assert_eq!(test.member(wiped).log().await?.flags()["replace-node-first-boot"], hosts[2]);
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a join that fails")]
async fn a_failed_join_is_retried_and_one_of_two_members_is_not_replaced() {
    harness::shared(async |test| {
        test.set_scylla_config("stand_in_fail_first_join: true\nstand_in_only_on: [a-1]\n").await?;
        test.roll_out(&cluster_manifest("db", &[("a", 2)])).await?;
        let hosts = test.one_ring(&THREE[..2]).await?;
        assert!(
            test.cluster_events()
                .await?
                .contains("Deleted PersistentVolumeClaim data-db-dc-a-1, since its join failed")
        );

        test.kubectl(&["label", "service", THREE[1], "scylla/replace="]).await?;
        test.says("db", "Progressing", &["ReplacementHeld", "no Raft majority"]).await?;
        test.kubectl(&["label", "service", THREE[1], "scylla/replace-"]).await?;
        test.rolled_out("db").await?;
        assert_eq!(test.one_ring(&THREE[..2]).await?, hosts);
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(not(feature = "real"), ignore = "needs a ring in which not every member votes")]
async fn of_two_members_the_one_without_a_vote_is_replaced_once_it_is_dead() {
    harness::shared(async |test| {
        let members @ [voter, other] = [THREE[0], THREE[1]];
        let hosts = test.with_rows(&cluster_manifest("db", &[("a", 2)]), &members, 2).await?;
        assert_eq!(test.member(voter).get::<String>("/raft/leader_host").await?, hosts[0]);
        wipe_and_ask_for_replacement(test, other).await?;
        test.replaced(other, &hosts[1]).await?;
        test.whole_with_rows(&members).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn a_replacement_goes_on_when_its_cluster_is_deleted_and_applied_again() {
    harness::shared(async |test| {
        let (manifest, wiped) = (cluster_manifest("db", &[("a", 2), ("b", 1)]), THREE[2]);
        test.set_scylla_config("stand_in_boot_ms: 8000\nstand_in_only_on: [b-0]\n").await?;
        let hosts = test.with_rows(&manifest, &THREE, 3).await?;
        wipe_and_ask_for_replacement(test, wiped).await?;
        test.says("db", "Progressing", &["has an order to replace host"]).await?;
        test.delete("ScyllaCluster", "db").await?;
        eventually("only that member's Service is left", async || {
            let (pods, services) = (test.list("Pod", "").await?, test.list("Service", "").await?);
            let names =
                json!(Vec::from_iter(pods.iter().chain(&services).map(|own| &own["metadata"]["name"])));
            ensure!(pods.is_empty() && names == json!([wiped]), "{names}");
            Ok(())
        })
        .await?;

        test.apply(&manifest).await?;
        test.replaced(wiped, &hosts[2]).await?;
        assert_eq!(test.whole_with_rows(&THREE).await?[..2], hosts[..2]);
        assert_eq!(test.get("Service", wiped).await?["metadata"]["ownerReferences"][0]["name"], "db");
        Ok(())
    })
    .await;
}
