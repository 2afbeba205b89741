//! Creating and growing a cluster.

mod failures;
mod neighbours;
mod outages;
mod settings;
mod volumes;
mod waiting;

use anyhow::ensure;
use serde_json::json;

use crate::harness::{self, cluster_manifest, eventually};
use crate::ring::{HOST_ID, some_rows, text};

const LEFT_HOST_ID: &str = "internal.scylla-operator.scylladb.com/left-host-id";
/// ScyllaDB warns in the same log, but only the sidecar pads its level after a time in UTC.
const SIDECAR_WARNING: &str = "Z  WARN ";
const THREE: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-b-0"];

#[tokio::test]
async fn three_members_form_one_ring_and_a_fourth_joins() {
    harness::shared(async |test| {
        test.apply(&cluster_manifest("db", &[("a", 2), ("b", 1)])).await?;
        let timeout = format!("--timeout={}s", harness::settings().patience.as_secs());
        test.kubectl(&["wait", "--for=condition=Ready", "scyllacluster/db", &timeout]).await?;
        let status = test.rolled_out("db").await?["status"].take();
        assert_eq!(
            ["members", "readyMembers", "availableMembers", "rackCount"].map(|count| &status[count]),
            [3, 3, 3, 2]
        );
        assert_eq!(
            (&status["racks"]["a"]["updatedMembers"], &status["racks"]["b"]["stale"]),
            (&json!(2), &json!(false))
        );

        let hosts = test.one_ring(&THREE).await?;
        for (member, host) in THREE.iter().zip(&hosts) {
            for (kind, name) in
                [("Service", member.to_string()), ("PersistentVolumeClaim", format!("data-{member}"))]
            {
                assert_eq!(
                    test.get(kind, &name).await?["metadata"]["annotations"][HOST_ID],
                    **host,
                    "{kind} {name}"
                );
            }
        }
        assert_eq!(test.member(THREE[0]).locations("rack").await?, ["a", "a", "b"]);
        test.member(THREE[0]).write_rows(&some_rows()).await?;

        // A new rack, listed first.
        let lives = test.pod_lives().await?;
        test.roll_out(&cluster_manifest("db", &[("c", 1), ("b", 1), ("a", 2)])).await?;
        assert_eq!(test.one_ring(&[&THREE[..], &["db-dc-c-0"]].concat()).await?[..3], hosts);
        test.has_rows("db-dc-c-0", &some_rows()).await?;
        assert_eq!(test.pod_lives().await?[..3], lives);

        let agent = test.pod_log(THREE[0], "scylla-manager-agent", false).await?;
        assert!(agent.contains("Service started"), "{agent}");
        assert!(!agent.contains("TLS handshake error"), "{agent}");

        let events = test.cluster_events().await?;
        for event in [
            "Created StatefulSet db-dc-c",
            "RingFounding: Told member db-dc-a-0",
            "MemberJoining: Told member db-dc-c-0",
        ] {
            ensure!(events.contains(event), "no {event:?} in {events}");
        }
        test.stays_quiet("db", test.writes().await?.len()).await
    })
    .await;
}

#[tokio::test]
async fn a_deleted_pod_drains_and_returns_with_its_identity_and_rows() {
    harness::shared(async |test| {
        // The only member, so that no peer can supply the rows.
        let member = "db-dc-a-0";
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        let hosts = test.one_ring(&[member]).await?;
        test.member(member).write_rows(&some_rows()).await?;

        let log = test.member(member).last_log().await?;
        test.restart_pod(member).await?;
        assert!(log.await?.has_drained());
        assert_eq!(test.one_ring(&[member]).await?, hosts);
        test.has_rows(member, &some_rows()).await?;

        let annotation = async || {
            anyhow::Ok(test.get("Service", member).await?["metadata"]["annotations"][HOST_ID].take())
        };
        test.patch("Service", member, &json!({"metadata": {"annotations": {HOST_ID: null}}})).await?;
        eventually("the host ID is back on the Service", async || {
            ensure!(text(&annotation().await?) == hosts[0]);
            Ok(())
        })
        .await?;

        // The Service returns with another address, which the node must then broadcast.
        test.delete("Service", member).await?;
        eventually("the node broadcasts the new address", async || {
            let (flags, service) =
                (test.member(member).log().await?.flags(), test.get("Service", member).await?);
            ensure!(json!(flags.get("broadcast-address")) == service["spec"]["clusterIP"], "{flags:?}");
            Ok(())
        })
        .await?;
        assert_eq!(test.one_ring(&[member]).await?, hosts);
        test.rolled_out("db").await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn a_member_that_left_the_ring_is_a_state_and_the_way_back_is_named() {
    harness::shared(async |test| {
        let (stays, leaves) = ("db-dc-a-0", "db-dc-a-1");
        test.roll_out(&cluster_manifest("db", &[("a", 2)])).await?;
        test.kubectl(&["exec", leaves, "-c", "scylla", "--", "nodetool", "decommission"]).await?;
        test.says("db", "Degraded", &["MemberLeft", leaves, "scylla/replace="]).await?;
        eventually("the sidecar has recorded it", async || {
            ensure!(test.get("Service", leaves).await?["metadata"]["annotations"][LEFT_HOST_ID].is_string());
            Ok(())
        })
        .await?;
        let log = test.pod_log(leaves, "scylla", false).await?;
        assert_eq!(
            (log.matches("phase=Left").count(), log.matches(SIDECAR_WARNING).count()),
            (1, 0),
            "{log}"
        );

        // ScyllaDB refuses to boot now, so it is not started again.
        test.kubectl(&["delete", "pod", leaves]).await?;
        eventually("the new Pod holds still", async || {
            let log = test.pod_log(leaves, "scylla", false).await?;
            ensure!(log.contains("Not starting ScyllaDB for now phase=Left"), "{log}");
            Ok(())
        })
        .await?;

        test.kubectl(&["label", "service", leaves, "scylla/replace="]).await?;
        test.rolled_out("db").await?;
        test.one_ring(&[stays, leaves]).await.map(drop)
    })
    .await;
}
