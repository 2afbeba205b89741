//! The fields that shape how members start and stop.

use anyhow::{Context, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::{self, cluster_manifest, condition, eventually, settings};
use crate::ring::text;

const MEMBERS: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-a-2"];

#[tokio::test]
async fn sysctls_are_set_and_a_readiness_gate_holds_the_member() {
    harness::shared(async |test| {
        let (member, gate) = (MEMBERS[0], "example.com/registered");
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        // Only keys of the Pod's own network: any other would change the machine that runs the test.
        manifest["spec"]["sysctls"] =
            json!(["net.core.somaxconn=1234", "net.ipv4.ip_local_port_range=20000 50000"]);
        manifest["spec"]["readinessGates"] = json!([{"conditionType": gate}]);
        test.apply(&manifest).await?;
        test.says("db", "Progressing", &[member, gate]).await?;
        test.wait_for_condition("db", "Available", "False").await?;

        let open = json!({"status": {"conditions": [{"type": gate, "status": "True"}]}}).to_string();
        test.kubectl(&["patch", "pod", member, "--subresource=status", "--patch", &open]).await?;
        test.rolled_out("db").await?;
        let files = ["cat", "/proc/sys/net/core/somaxconn", "/proc/sys/net/ipv4/ip_local_port_range"];
        assert_eq!(test.exec(member, &files).await?, "1234\n20000\t50000\n");
        Ok(())
    })
    .await;
}

/// Both checks are lower bounds, which no slow machine can break.
#[tokio::test]
async fn a_member_serves_out_its_grace_period_and_the_next_waits_out_its_ready_seconds() {
    harness::shared(async |test| {
        let ([last, first, _], grace, ready) = (MEMBERS, 8, 12);
        let mut manifest = cluster_manifest("db", &[("a", 2)]);
        manifest["spec"]["minTerminationGracePeriodSeconds"] = grace.into();
        test.roll_out(&manifest).await?;

        let second = |time: &Value| text(time).parse().map(Timestamp::as_second);
        let eviction_of = async |member| {
            eventually(&format!("{member} is evicted"), async || {
                let metadata = test.get("Pod", member).await?["metadata"].take();
                let allowed = metadata["deletionGracePeriodSeconds"].as_i64().context("it is still there")?;
                Ok(second(&metadata["deletionTimestamp"])? - allowed)
            })
            .await
        };

        manifest["spec"]["minReadySeconds"] = ready.into();
        manifest["spec"]["forceRedeploymentReason"] = "slowly".into();
        test.apply(&manifest).await?;
        let evicted = eviction_of(first).await?;
        eventually("the first member has stopped serving", async || {
            let members = test.member(last).state().await?.members;
            ensure!(members.iter().any(|member| !member.live), "all are up");
            Ok(())
        })
        .await?;
        let served = Timestamp::now().as_second() - evicted;
        assert!(served >= grace, "it stopped after {served} s");

        let evicted = eviction_of(last).await?;
        let waited =
            evicted - second(&condition(&test.get("Pod", first).await?, "Ready")["lastTransitionTime"])?;
        assert!(waited >= ready, "the next went after {waited} s");
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs joins that are held")]
async fn new_members_join_at_once_when_the_spec_allows() {
    harness::shared(async |test| {
        test.set_scylla_config("stand_in_hold_streaming: true\n").await?;
        let mut manifest = cluster_manifest("db", &[("a", 3)]);
        manifest["spec"]["version"] = json!(settings().releases.next_minor);
        manifest["spec"]["enableParallelNodeOperations"] = true.into();
        test.apply(&manifest).await?;
        eventually("both have asked to join the first", async || {
            let members = test.member(MEMBERS[0]).state().await?.members;
            ensure!(members.iter().filter(|member| member.status == "joining").count() == 2, "{members:#?}");
            Ok(())
        })
        .await?;
        for member in &MEMBERS[1..] {
            test.member(member).set_faults(json!({"hold_streaming": false})).await?;
        }
        test.rolled_out("db").await?;
        test.one_ring(&MEMBERS).await.map(drop)
    })
    .await;
}
