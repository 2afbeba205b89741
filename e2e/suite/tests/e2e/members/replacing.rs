//! Replacing members whose Node is still there.

use serde_json::{Value, json};

use super::THREE;
use crate::harness::{self, cluster_manifest};

#[tokio::test]
async fn a_live_member_and_a_wiped_one_are_replaced_by_host_id_when_asked() {
    harness::shared(async |test| {
        let hosts = test.three_with_rows(&cluster_manifest("db", &[("a", 2), ("b", 1)]), 3).await?;
        let (live, wiped) = (THREE[0], THREE[2]);
        test.kubectl(&["label", "service", live, "scylla/replace="]).await?;
        test.replaced(live, &hosts[0]).await?;
        test.whole_with_rows(&THREE).await?;
        let node: Value = test.stand_in(live).get("/state").await?;
        assert_eq!(
            (&node["flags"]["replace-node-first-boot"], &node["local_rows"]),
            (&json!(hosts[0]), &json!(60))
        );
        assert!(test.get("Service", live).await?["metadata"]["labels"]["scylla/replace"].is_null());
        assert!(test.cluster_events().await?.contains("Evicted Pod db-dc-a-0"));

        // The first replacement fails half way, and the second starts on a clean disk.
        test.renews(wiped, test.set_scylla_config("stand_in_fail_first_join: true\n")).await?;
        test.rolled_out("db").await?;
        let wipe = "supervisorctl stop scylla && rm -r /var/lib/scylla/*";
        test.kubectl(&["exec", wiped, "-c", "scylla", "--", "sh", "-c", wipe]).await?;
        test.delete("Pod", wiped).await?;
        test.says("db", "Degraded", &["MemberLost", "label service db-dc-b-0 scylla/replace="]).await?;
        test.kubectl(&["label", "service", wiped, "scylla/replace="]).await?;
        test.says("db", "Degraded", &["OrderRefused", &format!("could not replace host {}", hosts[2])])
            .await?;
        test.replaced(wiped, &hosts[2]).await?;
        test.whole_with_rows(&THREE).await?;
        assert_eq!(
            test.stand_in(wiped).get::<Value>("/state").await?["flags"]["replace-node-first-boot"],
            hosts[2]
        );
        Ok(())
    })
    .await;
}

#[tokio::test]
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
