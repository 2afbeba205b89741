//! Going to another release of ScyllaDB.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::{THREE, TWO_RACKS};
use crate::harness::{self, Api, Controller, Log, cluster_manifest, rack, settings};
use crate::ring::{some_rows, text};

const ALLOW_UNSUPPORTED: &str = "scylla-operator.scylladb.com/allow-unsupported-upgrade";
const THEIR_SNAPSHOT: &str = "so_data_by_hand";

impl Api {
    /// Rolls out [`THREE`], each with rows and a snapshot that a person took. Gives the manifest.
    async fn three_with_snapshots(&self) -> Result<Value> {
        let manifest = cluster_manifest("db", &TWO_RACKS);
        self.roll_out(&manifest).await?;
        self.one_ring(&THREE).await?;
        self.member(THREE[0]).write_rows(&some_rows()).await?;
        for member in THREE {
            self.member(member).take_snapshot(THEIR_SNAPSHOT).await?;
        }
        Ok(manifest)
    }

    async fn upgrade_is_at(&self, state: &str) -> Result<Value> {
        let is_there = |cluster: &Value| cluster["status"]["upgrade"]["state"] == state;
        Ok(self.status_where(&format!("the upgrade is at {state}"), is_there).await?["upgrade"].take())
    }

    async fn upgrade_left_nothing(&self) -> Result<()> {
        let status = self.rolled_out("db").await?["status"].take();
        ensure!(status["upgrade"].is_null(), "{status:#}");
        ensure!(self.find("ConfigMap", "db-upgrade-context").await?.is_none(), "its ConfigMap is left");
        for member in THREE {
            let snapshots = self.member(member).snapshots().await?;
            ensure!(snapshots == [THEIR_SNAPSHOT], "{member} has {snapshots:?}");
        }
        Ok(())
    }

    async fn last_logs(&self) -> Result<Vec<JoinHandle<Log>>> {
        try_join_all(THREE.map(async |member| self.member(member).last_log().await)).await
    }

    /// Checks that each member took both snapshots once, on the old release, then drained and upgraded.
    async fn took_every_step_of(&self, upgrade: &Value, old_logs: Vec<JoinHandle<Log>>) -> Result<()> {
        let [system, data] = ["systemSnapshotTag", "dataSnapshotTag"].map(|tag| text(&upgrade[tag]));
        ensure!(system.starts_with("so_system_") && data.starts_with("so_data_"), "{upgrade}");
        for (member, log) in THREE.into_iter().zip(old_logs) {
            let log = log.await?;
            let calls = log.calls("take_snapshot");
            let keyspaces_in = |tag: &str| {
                let taken = calls.iter().filter(|call| call.contains(tag));
                let words: Vec<_> =
                    taken.flat_map(|call| call.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
                ["system", "system_schema", "system_traces", "test", "spread"]
                    .map(|keyspace| words.iter().filter(|word| **word == keyspace).count())
            };
            ensure!(
                [system, data].map(keyspaces_in) == [[1, 1, 0, 0, 0], [0, 0, 1, 1, 1]],
                "{member}: {calls:#?}"
            );
            ensure!(log.has_drained(), "{member} was not drained");
            ensure!(upgrade["toVersion"] == self.member(member).version().await?, "{member} is not upgraded");
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_minor_upgrade_snapshots_and_drains_each_member_and_leaves_nothing() {
    harness::shared(async |test| {
        let (mut manifest, logs) = (test.three_with_snapshots().await?, test.last_logs().await?);
        let restarted = test.while_serving(&THREE, async || {
            test.hold_pod(THREE[0]).await?;
            manifest["spec"]["version"] = json!(settings().releases.next_minor);
            test.apply(&manifest).await?;
            let upgrade = test.upgrade_is_at("RolloutRun").await?;
            test.release_pod(THREE[0]).await?;
            test.upgrade_left_nothing().await?;
            test.took_every_step_of(&upgrade, logs).await
        });
        assert_eq!(restarted.await?, THREE);
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a schema that lags")]
async fn a_minor_upgrade_can_be_backed_out_and_holds_growth_until_it_ends() {
    harness::shared(async |test| {
        let [first, second, last] = THREE;
        let (old, new) = (&settings().scylla_version, &settings().releases.next_minor);
        let mut manifest = test.three_with_snapshots().await?;

        let restarted = test.while_serving(&THREE, async || {
            let mut mistyped = manifest.clone();
            mistyped["spec"]["version"] = format!("{new}-no-such-build").into();
            test.apply(&mistyped).await?;
            test.says("db", "Degraded", &["RolloutBlocked", first, "no-such-build"]).await?;
            test.hold_pod(first).await?;
            test.apply(&manifest).await?;
            test.upgrade_is_at("RollingBack").await?;
            test.release_pod(first).await?;
            test.upgrade_left_nothing().await
        });
        assert_eq!(restarted.await?, [first, first]);

        let restarted = test.while_serving(&THREE, async || {
            let snapshots_taken =
                async || anyhow::Ok(test.member(first).log().await?.calls("take_snapshot").len());
            let logs = test.last_logs().await?;
            let before = snapshots_taken().await?;
            test.member(last).set_faults(json!({"schema_lags": true})).await?;
            manifest["spec"]["version"] = json!(new);
            test.apply(&manifest).await?;
            test.says("db", "Progressing", &["WaitingForSchema"]).await?;
            let upgrade = test.upgrade_is_at("PreHooks").await?;
            assert_eq!([&upgrade["fromVersion"], &upgrade["toVersion"]], [old.as_str(), new]);
            assert_eq!(snapshots_taken().await?, before);

            test.hold_pod(second).await?;
            test.member(last).set_faults(json!({"schema_lags": false})).await?;
            test.is_evicted(second).await?;
            rack(&mut manifest, 1)["members"] = 2.into();
            test.apply(&manifest).await?;
            let now = test.upgrade_is_at("RolloutRun").await?;
            assert_eq!([&now["currentNode"], &now["currentRack"]], [second, "a"]);
            assert_eq!(test.get("StatefulSet", "db-dc-b").await?["spec"]["replicas"], 1);
            let kept = test.member(first).snapshots().await?;
            assert_eq!(kept, [THEIR_SNAPSHOT, text(&upgrade["systemSnapshotTag"])]);

            test.release_pod(second).await?;
            test.upgrade_left_nothing().await?;
            test.took_every_step_of(&upgrade, logs).await
        });
        assert_eq!(restarted.await?, THREE);
        test.one_ring(&[first, second, last, "db-dc-b-1"]).await?;
        assert_eq!(test.member("db-dc-b-1").version().await?, *new);
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a schema that lags")]
async fn an_upgrade_resumes_after_the_controller_is_killed_in_each_state() {
    harness::exclusive(async |test| {
        let [first, second, _] = THREE;
        let mut manifest = test.three_with_snapshots().await?;
        let logs = test.last_logs().await?;
        let set_faults = async |faults| test.member(first).set_faults(faults).await;
        let restarted = test.while_serving(&THREE, async || {
            set_faults(json!({"schema_lags": true})).await?;
            test.hold_pod(second).await?;
            manifest["spec"]["version"] = json!(settings().releases.next_minor);
            test.apply(&manifest).await?;
            let upgrade = test.upgrade_is_at("PreHooks").await?;
            test.kill_controller(Controller::Cluster).await?;
            set_faults(json!({"schema_lags": false})).await?;

            test.is_evicted(second).await?;
            test.kill_controller(Controller::Cluster).await?;
            // Its system snapshot is still to be dropped, and now can't be.
            set_faults(json!({"rest_errors": ["snapshots"]})).await?;
            test.release_pod(second).await?;

            test.upgrade_is_at("PostHooks").await?;
            test.kill_controller(Controller::Cluster).await?;
            set_faults(json!({"rest_errors": []})).await?;
            test.upgrade_left_nothing().await?;
            test.took_every_step_of(&upgrade, logs).await
        });
        assert_eq!(restarted.await?, THREE);
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a database that boots on any release's data")]
async fn an_unsupported_path_needs_its_override_and_a_tag_that_is_no_version_just_rolls() {
    harness::shared(async |test| {
        let (member, releases) = ("db-dc-a-0", &settings().releases);
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        manifest["spec"]["version"] = json!(releases.old);
        test.roll_out(&manifest).await?;

        manifest["spec"]["version"] = json!(releases.next_minor);
        test.apply(&manifest).await?;
        test.says("db", "Degraded", &["UnsupportedUpgrade", "2026.1", ALLOW_UNSUPPORTED]).await?;
        let template = test.get("StatefulSet", "db-dc-a").await?["spec"]["template"].take();
        assert!(text(&template["spec"]["containers"][0]["image"]).ends_with(&releases.old), "{template}");

        manifest["metadata"]["annotations"][ALLOW_UNSUPPORTED] = json!(releases.next_minor);
        test.rolls_through(member, test.apply(&manifest)).await?;
        assert_eq!(test.member(member).version().await?, releases.next_minor);

        manifest["spec"]["version"] = "latest".into();
        test.rolls_through(member, test.apply(&manifest)).await?;
        manifest["spec"]["forceRedeploymentReason"] = "again".into();
        test.rolls_through(member, test.apply(&manifest)).await?;
        assert_eq!(test.member(member).version().await?, "latest");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_ring_with_gossip_topology_moves_to_raft_before_its_upgrade() {
    harness::shared(async |test| {
        let (members, route) = (["db-dc-a-0", "db-dc-a-1"], "/storage_service/raft_topology/upgrade");
        let mut manifest = cluster_manifest("db", &[("a", 2)]);
        let vnodes = "tablets_mode_for_new_keyspaces: disabled\n";
        test.set_scylla_config(&format!("{vnodes}force_gossip_topology_changes: true\n")).await?;
        test.roll_out(&manifest).await?;
        let (pod, copy) =
            (test.get("Pod", members[0]).await?, test.get("ConfigMap", "db-dc-a-user-config").await?);
        let told = &pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["message"];
        assert_eq!(text(told).split(',').next(), copy["data"][".operator-meaning"].as_str());

        manifest["spec"]["version"] = settings().releases.next_minor.as_str().into();
        test.apply(&manifest).await?;
        test.says("db", "Degraded", &["GossipTopology", "force_gossip_topology_changes"]).await?;
        test.apply(&cluster_manifest("db", &[("a", 2)])).await?;
        test.renews(members[0], test.set_scylla_config(vnodes)).await?;
        test.rolled_out("db").await?;
        assert_eq!(test.member(members[0]).get::<String>(route).await?, "not_upgraded");

        test.roll_out(&manifest).await?;
        for member in members.map(|name| test.member(name)) {
            assert_eq!(member.get::<String>(route).await?, "done");
            assert_eq!(member.version().await?, settings().releases.next_minor);
        }
        Ok(())
    })
    .await;
}
