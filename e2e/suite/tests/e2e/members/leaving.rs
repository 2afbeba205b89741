//! Scaling down, and changing one's mind about it.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{DECOMMISSION, THREE};
use crate::harness::{self, Api, cluster_manifest, eventually};
use crate::ring::text;

fn manifest() -> Value {
    cluster_manifest("db", &[("a", 2), ("b", 1)])
}

/// Keeps the sidecars from writing, so that an order stays unclaimed for as long as the test likes.
async fn gag_sidecars(test: &Api) -> Result<()> {
    let (name, api) = (&test.namespace, "admissionregistration.k8s.io/v1");
    let account = format!("system:serviceaccount:{name}:db-member");
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["services"]});
    // It also refuses one annotation, by which we see that it is in force. Writing as the member
    // wouldn't show that, since the chart's own policy refuses such a write too.
    let expression = format!(
        "request.userInfo.username != '{account}' && !object.metadata.?annotations[?'{name}'].hasValue()"
    );
    let spec =
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
    test.apply(&json!({"apiVersion": api, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec})).await?;
    let spec = json!({"policyName": name, "validationActions": ["Deny"]});
    test.apply(&json!({"apiVersion": api, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": spec})).await?;
    eventually("the policy is in force", async || {
        let probe = format!("{name}=probe");
        let tried = test.kubectl(&["annotate", "service", THREE[2], &probe, "--dry-run=server"]).await;
        let refusal = format!("ValidatingAdmissionPolicy '{name}'");
        ensure!(tried.is_err_and(|error| error.to_string().contains(&refusal)));
        Ok(())
    })
    .await
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a decommission that is held")]
async fn an_unclaimed_order_is_withdrawn_and_a_begun_one_is_finished_before_a_fresh_member_joins() {
    harness::shared(async |test| {
        let (hosts, last) = (test.with_rows(&manifest(), &THREE, 2).await?, THREE[2]);
        gag_sidecars(test).await?;
        test.set_members(1, 0).await?;
        test.says("db", "Progressing", &["db-dc-b-0 has an order to leave"]).await?;
        test.set_members(1, 1).await?;
        test.rolled_out("db").await?;
        for kind in ["ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"] {
            test.delete(kind, &test.namespace).await?;
        }
        assert_eq!(
            (test.whole_with_rows(&THREE).await?, test.calls_to(last, DECOMMISSION).await?),
            (hosts.clone(), 0)
        );

        test.member(last).set_faults(json!({"hold_streaming": true})).await?;
        test.set_members(1, 0).await?;
        eventually("the decommission has begun", async || {
            ensure!(test.member(last).sees_a_decommission().await?);
            Ok(())
        })
        .await?;
        test.set_members(1, 1).await?;
        let cluster = test
            .says("db", "Progressing", &["It has begun, so it finishes, and then a fresh member joins"])
            .await?;
        let conditions = cluster["status"]["racks"]["b"]["conditions"].to_string();
        assert!(
            conditions.contains("MemberLeaving") && conditions.contains("MemberDecommissioning"),
            "{conditions}"
        );
        let status = test.member_status(last).await?;
        assert_eq!(
            [&status["state"], &status["order"], &status["hostId"]],
            ["Leaving", "Decommission", &hosts[2]]
        );

        test.member(last).set_faults(json!({"hold_streaming": false})).await?;
        test.replaced(last, &hosts[2]).await?;
        assert_eq!(test.whole_with_rows(&THREE).await?[..2], hosts[..2]);
        assert_eq!(test.calls_to(last, DECOMMISSION).await?, 0);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_refused_shrink_deletes_nothing_and_an_allowed_one_ends_with_its_rack() {
    harness::shared(async |test| {
        let (hosts, last) = (test.with_rows(&manifest(), &THREE, 3).await?, THREE[2]);
        let without_rack = cluster_manifest("db", &[("a", 2)]);
        assert!(test.apply(&without_rack).await.is_err_and(|error| error.to_string().contains("422")));
        // The Go operator took this label for proof.
        test.kubectl(&["label", "service", last, "scylla/decommissioned=true"]).await?;

        test.set_members(1, 0).await?;
        test.says(
            "db",
            "Degraded",
            &["OrderRefused", "keyspace test has 3 replicas", "allow-under-replication"],
        )
        .await?;
        assert_eq!(test.calls_to(last, DECOMMISSION).await?, 0);

        test.kubectl(&[
            "annotate",
            "scyllacluster",
            "db",
            "scylla-operator.scylladb.com/allow-under-replication=true",
        ])
        .await?;
        test.says("db", "Degraded", &["OrderRefused", "Unable to find new replica for tablet"]).await?;
        test.set_members(1, 1).await?;
        assert_eq!(test.whole_with_rows(&THREE).await?, hosts);

        // With one replica, only a real hand-over keeps the leaver's rows.
        let cql = test.member(THREE[0]).cql().await?;
        cql.set_replicas(2).await?;
        cql.set_replicas(1).await?;
        test.set_members(1, 0).await?;
        eventually("the rack can be dropped", async || test.apply(&without_rack).await).await?;
        test.wait_until_gone("StatefulSet", "db-dc-b").await?;
        assert_eq!(test.whole_with_rows(&THREE[..2]).await?, hosts[..2]);
        assert_eq!(test.list("ConfigMap", "scylla/rack=b").await?.len(), 0);

        test.kubectl(&["exec", THREE[1], "-c", "scylla", "--", "nodetool", "decommission"]).await?;
        test.set_members(0, 1).await?;
        test.whole_with_rows(&THREE[..1]).await?;
        test.set_members(0, 0).await?;
        test.says("db", "Degraded", &["OrderRefused", "Cannot decommission last node"]).await?;
        test.set_members(0, 1).await?;
        test.whole_with_rows(&THREE[..1]).await?;
        test.stays_quiet("db", test.writes().await?.len()).await
    })
    .await;
}

#[tokio::test]
async fn older_members_are_cleaned_up_after_growth_in_one_call() {
    harness::shared(async |test| {
        let first = THREE[0];
        test.with_rows(&cluster_manifest("db", &[("a", 1)]), &[first], 1).await?;
        test.set_members(0, 2).await?;
        test.whole_with_rows(&THREE[..2]).await?;
        assert_eq!(test.member(first).local_rows().await? + test.member(THREE[1]).local_rows().await?, 60);
        assert_eq!(test.member(first).log().await?.calls("cleanup_all"), ["cleanup_all global=false"]);
        if cfg!(feature = "real") {
            let flags =
                test.member(first).cql().await?.texts("SELECT cleanup_status FROM system.topology").await?;
            assert_eq!(flags, ["clean", "clean"]);
        }

        test.kubectl(&["label", "service", first, "scylla/node-maintenance="]).await?;
        test.says("db", "Progressing", &["MemberInMaintenance", first]).await?;
        test.stop_scylla_in_maintenance(first).await?;
        assert_eq!(test.pod_http(http::Method::GET, first, 8080, "/healthz", None).await?.status, 200);
        assert_eq!(text(&test.member_status(first).await?["state"]), "Maintenance");
        test.kubectl(&["label", "service", first, "scylla/node-maintenance-"]).await?;
        test.whole_with_rows(&THREE[..2]).await.map(drop)
    })
    .await;
}
