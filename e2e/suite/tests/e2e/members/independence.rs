//! What is refused or invalid holds up only what depends on it.

use serde_json::json;

use crate::harness::{self, cluster_manifest};
use crate::ring::some_rows;

const THREE: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-a-2"];

#[tokio::test]
async fn a_rollout_heals_and_a_member_is_replaced_past_a_full_quota_and_an_invalid_backup() {
    harness::shared(async |test| {
        let (mut manifest, top) = (cluster_manifest("db", &[("a", 3)]), THREE[2]);
        test.roll_out(&manifest).await?;
        test.member(top).write_rows(&some_rows()).await?;
        let hosts = test.one_ring(&THREE).await?;
        test.patch("ScyllaCluster", "db", &json!({"spec": {"agentVersion": "no-such-tag"}})).await?;
        test.says("db", "Degraded", &["RolloutBlocked", top]).await?;

        // The quota comes first, but leaves room for the user's own ConfigMap.
        let room = format!("--hard=configmaps={}", test.list("ConfigMap", "").await?.len() + 1);
        test.kubectl(&["create", "quota", "full", &room]).await?;
        test.kubectl(&["wait", "quota/full", "--for=jsonpath={.status.used.configmaps}"]).await?;
        test.set_scylla_config("read_request_timeout_in_ms: 7000").await?;
        manifest["spec"]["backups"] =
            json!([{"name": "daily", "location": ["s3:backups"], "cron": "0 25 * * *"}]);
        test.renews(top, test.apply(&manifest)).await?;
        let words = ["exceeded quota", "That holds up the new config of rack a", "spec.backups[0].cron"];
        test.says("db", "Degraded", &words).await?;

        let label = json!({"metadata": {"labels": {"scylla/replace": ""}}});
        test.renews(top, test.patch("Service", top, &label)).await?;
        let now = test.one_ring(&THREE).await?;
        assert!(now[..2] == hosts[..2] && now[2] != hosts[2], "{hosts:?} became {now:?}");
        test.has_rows(top, &some_rows()).await
    })
    .await;
}
