//! A cluster that waits says for what.

use http::Method;
use serde_json::json;

use crate::harness::{self, cluster_manifest};

#[tokio::test]
async fn waits_are_in_the_schedulers_and_kubelets_words_and_a_fix_gets_through() {
    harness::shared(async |test| {
        let good = cluster_manifest("db", &[("a", 1)]);
        let mut bad = good.clone();
        let nowhere = json!([{"matchExpressions": [{"key": "no-such-label", "operator": "Exists"}]}]);
        bad["spec"]["datacenter"]["racks"][0]["placement"] =
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": nowhere}}});
        test.apply(&bad).await?;
        test.says("db", "Progressing", &["WaitingForScheduling", "didn't match Pod's node affinity"]).await?;

        let mut bad = good.clone();
        let rack = &mut bad["spec"]["datacenter"]["racks"][0];
        rack["volumes"] = json!([{"name": "keys", "secret": {"secretName": "absent"}}]);
        rack["volumeMounts"] = json!([{"name": "keys", "mountPath": "/keys"}]);
        test.apply(&bad).await?;
        test.says("db", "Progressing", &["WaitingForContainer", "secret \"absent\" not found"]).await?;

        let mut bad = good.clone();
        bad["spec"]["version"] = "no-such-tag".into();
        test.apply(&bad).await?;
        test.says("db", "Progressing", &["WaitingForContainer", "ImagePull", "no-such-tag"]).await?;

        test.roll_out(&good).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn a_refused_write_is_shown_and_tried_again() {
    harness::shared(async |test| {
        test.kubectl(&["create", "quota", "none", "--hard=services=0"]).await?;
        test.apply(&cluster_manifest("db", &[("a", 0)])).await?;
        test.says("db", "Degraded", &["RequestFailed", "Service db-client", "exceeded quota"]).await?;
        test.delete("ResourceQuota", "none").await?;
        test.rolled_out("db").await.map(drop)
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a join that is held")]
async fn a_slow_joiner_is_live_and_unready_and_the_next_one_waits() {
    harness::shared(async |test| {
        let slow = "db-dc-a-1";
        test.set_scylla_config("stand_in_hold_streaming: true\nstand_in_only_on: [a-1]\n").await?;
        test.apply(&cluster_manifest("db", &[("a", 3)])).await?;
        test.says("db", "Progressing", &["db-dc-a-1 is joining the ring"]).await?;
        for (probe, status) in [("/healthz", 200), ("/readyz", 503)] {
            assert_eq!(test.pod_http(Method::GET, slow, 8080, probe, None).await?.status, status, "{probe}");
        }
        assert_eq!(test.get("StatefulSet", "db-dc-a").await?["spec"]["replicas"], 2);

        test.member(slow).set_faults(json!({"hold_streaming": false})).await?;
        test.rolled_out("db").await?;
        test.one_ring(&["db-dc-a-0", slow, "db-dc-a-2"]).await.map(drop)
    })
    .await;
}
