//! No last replica and no volume goes without a person's word.

use super::THREE;
use crate::harness::{self, cluster_manifest};
use crate::ring::{some_rows, text};

#[tokio::test]
async fn a_live_member_hands_its_only_replicas_over_and_a_dead_one_waits_for_consent() {
    harness::shared(async |test| {
        let (member, other) = (THREE[0], THREE[1]);
        let hosts = test.with_rows(&cluster_manifest("db", &[("a", 2), ("b", 1)]), &THREE, 1).await?;
        test.scylla(&format!("replace {member} --yes --wait")).await?;
        let host = test.whole_with_rows(&THREE).await?.remove(0);
        assert_ne!(host, hosts[0]);

        test.edit_files(member, "rm -r ./*").await?;
        test.delete("Pod", member).await?;
        test.says("db", "Degraded", &["MemberLost"]).await?;
        let claim = async || {
            anyhow::Ok(test.get("PersistentVolumeClaim", "data-db-dc-a-0").await?["metadata"].take())
        };
        let before = claim().await?;
        test.kubectl(&["label", "service", member, "scylla/replace="]).await?;
        let accept = format!("scylla/accept-data-loss={host}");
        test.says("db", "Degraded", &["LastReplica", "test", &accept]).await?;
        assert_eq!(claim().await?, before);

        test.kubectl(&["label", "service", member, &accept]).await?;
        test.replaced(member, &host).await?;
        test.rolled_out("db").await?;
        let left = test.member(other).read_rows().await?.len();
        assert!(left < some_rows().len(), "the member had no row, so this has shown nothing");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_member_whose_claim_was_deleted_keeps_its_pod_until_it_is_moved() {
    harness::shared(async |test| {
        let (mut manifest, member) = (cluster_manifest("db", &[("a", 2), ("b", 1)]), THREE[1]);
        let hosts = test.with_rows(&manifest, &THREE, 3).await?;
        let (lives, claim) = (test.pod_lives().await?, format!("data-{member}"));
        let volume = test.get("PersistentVolumeClaim", &claim).await?["spec"]["volumeName"].take();
        test.delete("PersistentVolumeClaim", &claim).await?;
        manifest["spec"]["forceRedeploymentReason"] = "now".into();
        test.apply(&manifest).await?;
        test.says("db", "Progressing", &["still to be restarted for the latest spec: 3"]).await?;
        test.says("db", "Degraded", &["ClaimDeleted", &format!("patch pv {}", text(&volume))]).await?;
        assert_eq!(test.pod_lives().await?, lives);

        test.kubectl(&["label", "service", member, "scylla/replace="]).await?;
        test.replaced(member, &hosts[1]).await?;
        test.whole_with_rows(&THREE).await.map(drop)
    })
    .await;
}
