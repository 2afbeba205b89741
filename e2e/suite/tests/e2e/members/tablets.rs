//! The ways in which tablets stall or forbid a change to the ring.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::wipe_and_ask_for_replacement;
use crate::harness::{self, Api, cluster_manifest, eventually};

const FOUR: [&str; 4] = ["db-dc-a-0", "db-dc-a-1", "db-dc-a-2", "db-dc-a-3"];
const IS_REAL: bool = cfg!(feature = "real");

/// So many that the real ScyllaDB is still moving them when the test strikes.
async fn add_many_tablets(test: &Api) -> Result<()> {
    let cql = test.member(FOUR[0]).cql().await?;
    let replication = "{'class': 'NetworkTopologyStrategy', 'dc': 3}";
    cql.run(&format!(
        "CREATE KEYSPACE many WITH replication = {replication} AND tablets = {{'initial': 32}}"
    ))
    .await?;
    cql.run("CREATE TABLE many.rows (key text PRIMARY KEY, value text)").await.map(drop)
}

#[tokio::test]
async fn a_successor_that_is_killed_while_tablets_rebuild_is_replaced_in_turn() {
    harness::shared(async |test| {
        let (three, member) = (&FOUR[..3], FOUR[2]);
        test.set_scylla_config("stand_in_hold_tablets: true\nstand_in_only_on: [a-2]\n").await?;
        let hosts = test.with_rows(&cluster_manifest("db", &[("a", 3)]), three, 3).await?;
        add_many_tablets(test).await?;
        wipe_and_ask_for_replacement(test, member).await?;
        test.has_logged(member, "Waiting for tablet replicas").await?;
        let first: String = test.member(member).get("/storage_service/hostid/local").await?;
        test.signal_scylla(member, "KILL").await?;

        if !IS_REAL {
            test.says("db", "Progressing", &["has an order to wait for its tablets"]).await?;
            test.member(member).set_faults(json!({"hold_tablets": false})).await?;
        }
        test.replaced(member, &hosts[2]).await?;
        if IS_REAL {
            let replicas = test
                .member(FOUR[0])
                .cql()
                .await?
                .texts("SELECT toJson(replicas) FROM system.tablets")
                .await?;
            let is_stale = |tablet: &&String| tablet.contains(&hosts[2]) || tablet.contains(&first);
            assert_eq!((replicas.len() > 32, replicas.iter().filter(is_stale).count()), (true, 0));
        }
        test.whole_with_rows(three).await?;
        assert_eq!(test.member(member).log().await?.flags()["replace-node-first-boot"], first);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_member_that_is_lost_while_another_hands_its_tablets_over_is_excluded_and_replaced() {
    harness::shared(async |test| {
        let (lost, leaving) = (FOUR[2], FOUR[3]);
        let hosts = test.with_rows(&cluster_manifest("db", &[("a", 4)]), &FOUR, 3).await?;
        add_many_tablets(test).await?;
        if !IS_REAL {
            test.member(leaving).set_faults(json!({"hold_streaming": true})).await?;
        }
        test.set_members(0, 3).await?;
        eventually("tablets move", async || {
            ensure!(test.member(FOUR[0]).sees_a_decommission().await?);
            // A loss during the cleanup that comes first would only roll the decommission back.
            ensure!(IS_REAL || test.member(leaving).log().await?.0.contains("draining tablets"));
            Ok(())
        })
        .await?;
        test.signal_scylla(lost, "KILL").await?;
        wipe_and_ask_for_replacement(test, lost).await?;
        if !IS_REAL {
            test.member(leaving).set_faults(json!({"hold_streaming": false})).await?;
        }

        test.replaced(lost, &hosts[2]).await?;
        test.wait_until_gone("Service", leaving).await?;
        test.whole_with_rows(&FOUR[..3]).await?;
        assert_eq!(test.calls_to(FOUR[0], "exclude_node").await?, 1);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_dead_member_whose_tablets_have_no_place_is_not_banned() {
    harness::shared(async |test| {
        let (three, dead) = (&FOUR[..3], FOUR[2]);
        let mut manifest = cluster_manifest("db", &[("a", 3)]);
        manifest["metadata"]["annotations"]["scylla-operator.scylladb.com/allow-under-replication"] =
            "true".into();
        let hosts = test.with_rows(&manifest, three, 3).await?;
        test.stop_scylla_in_maintenance(dead).await?;
        test.says("db", "Progressing", &["scylla/node-maintenance"]).await?;
        test.set_members(0, 2).await?;
        test.kubectl(&["label", "service", dead, "scylla/replace="]).await?;
        test.says("db", "Degraded", &["no other member can take its tablets of keyspace spread"]).await?;
        assert_eq!(test.member(FOUR[0]).get::<Value>("/storage_service/nodes/excluded").await?, json!([]));

        test.set_members(0, 3).await?;
        test.kubectl(&["label", "service", dead, "scylla/node-maintenance-"]).await?;
        test.replaced(dead, &hosts[2]).await?;
        test.whole_with_rows(three).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn a_rack_that_an_index_forbids_waits_on_one_volume_until_the_schema_changes() {
    harness::shared(async |test| {
        let members = ["db-dc-a-0", "db-dc-b-0", "db-dc-c-0"];
        test.with_rows(&cluster_manifest("db", &[("a", 1), ("b", 1)]), &members[..2], 2).await?;
        let cql = test.member(members[0]).cql().await?;
        cql.run("CREATE INDEX by_value ON spread.rows (value)").await?;
        test.apply(&cluster_manifest("db", &[("a", 1), ("b", 1), ("c", 1)])).await?;
        test.says("db", "Degraded", &["RF-rack-invalid", "ALTER KEYSPACE"]).await?;
        test.says("db", "Progressing", &["tries to join again once the schema has changed"]).await?;

        cql.run("DROP INDEX spread.by_value").await?;
        test.whole_with_rows(&members).await.map(drop)
    })
    .await;
}
