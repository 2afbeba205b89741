//! `kubectl scylla recover`, after a lost Raft majority.

use anyhow::ensure;
use scylla_api::labels::RECOVERY_REQUEST;
use serde_json::json;

use crate::harness::{self, Controller, cluster_manifest, eventually};

const THREE: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-a-2"];

#[tokio::test]
async fn one_member_of_three_gets_a_majority_back_and_the_dead_are_replaced() {
    harness::shared(async |test| {
        let [wiped, survivor, stopped] = THREE;
        let old = test.with_rows(&cluster_manifest("db", &[("a", 3)]), &THREE, 3).await?;
        let cql = test.member(survivor).cql().await?;
        let single = "{'class': 'NetworkTopologyStrategy', 'dc': 1} AND tablets = {'enabled': false}";
        cql.run(&format!("CREATE KEYSPACE single WITH replication = {single}")).await?;
        cql.run("CREATE TABLE single.rows (key text PRIMARY KEY, value text)").await?;
        // A write at quorum may lack one replica, and that one is to be the last.
        test.member(survivor).write_rows(&crate::ring::some_rows()).await?;
        let group = cql.ring_id().await?;
        test.scylla_refuses("recover db --yes", &["has a Raft quorum"]).await?;
        test.scylla_refuses("recover db --cancel", &["no recovery of"]).await?;

        test.stop_scylla_in_maintenance(stopped).await?;
        test.edit_files(wiped, "rm -r ./*").await?;
        test.says("db", "Progressing", &["no Raft majority", "recover db`"]).await?;
        eventually("it names what is lost", async || {
            let words = ["NO REPLICA LEFT", "back: single.", wiped, stopped, &old[0], "--accept-data-loss"];
            test.scylla_refuses("recover db --yes", &words).await
        })
        .await?;
        test.scylla("recover db --yes --accept-data-loss").await?;

        // This one still has its data, and would make a majority of the old group.
        test.kubectl(&["label", "service", stopped, "scylla/node-maintenance-"]).await?;
        test.replaced(wiped, &old[0]).await?;
        test.replaced(stopped, &old[2]).await?;
        ensure!(test.whole_with_rows(&THREE).await?[1] == old[1]);
        ensure!(!test.kubectl(&["get", "services", "-o", "yaml"]).await?.contains("scylladb.com/recovery"));
        eventually("the option is unset", async || {
            let leader = test.member(survivor).setting("recovery_leader").await?;
            ensure!(leader == "00000000-0000-0000-0000-000000000000", "{leader}");
            Ok(())
        })
        .await?;

        test.restart_pod(survivor).await?;
        test.whole_with_rows(&THREE).await?;
        let cql = test.member(survivor).cql().await?;
        ensure!(cql.ring_id().await? != group);
        cql.run("DROP KEYSPACE IF EXISTS single").await?;
        if cfg!(feature = "real") {
            let rows = cql
                .texts(&format!("SELECT JSON commit_idx FROM system.raft WHERE group_id = {group}"))
                .await?;
            ensure!(rows.is_empty(), "the old group's log is still there");
        }
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn cancel_withdraws_a_request_that_the_operator_has_yet_to_answer() {
    harness::exclusive(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        let request = async || {
            anyhow::Ok(
                test.get("Service", THREE[0]).await?["metadata"]["annotations"][RECOVERY_REQUEST].clone(),
            )
        };
        test.stop_controller(Controller::Cluster).await?;
        let pending = json!({"Without": ["11111111-1111-4111-8111-111111111111"]}).to_string();
        test.patch("Service", THREE[0], &json!({"metadata": {"annotations": {RECOVERY_REQUEST: pending}}}))
            .await?;

        let answer = async {
            eventually("the request is overwritten", async || {
                let now = request().await?;
                ensure!(now == "\"Cancel\"", "it is {now}");
                Ok(())
            })
            .await?;
            test.start_controller(Controller::Cluster).await
        };
        let (said, ()) = tokio::try_join!(test.scylla("recover db --cancel"), answer)?;
        ensure!(said.contains("The recovery is called off."), "{said}");
        ensure!(request().await?.is_null());
        Ok(())
    })
    .await;
}
