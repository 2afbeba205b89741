//! Long work shows when it began, and how far it has got.

use anyhow::{Context, ensure};
use serde_json::json;

use super::{THREE, states_through};
use crate::harness::{self, cluster_manifest, elements, eventually};

#[tokio::test]
async fn a_decommission_counts_its_tablets_down() {
    harness::shared(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 2)])).await?;
        let cql = test.member(THREE[0]).cql().await?;
        let replication = "{'class': 'NetworkTopologyStrategy', 'dc': 1}";
        cql.run(&format!("CREATE KEYSPACE many WITH replication = {replication} AND tablets = {{'initial': 128}}")).await?;
        cql.run("CREATE TABLE many.rows (key text PRIMARY KEY, value text)").await?;
        let hold = async |is_held: bool| match cfg!(feature = "real") {
            true => Ok(()),
            false => test.member(THREE[1]).set_faults(json!({"hold_streaming": is_held})).await,
        };
        hold(true).await?;

        let shrink = async {
            test.apply(&cluster_manifest("db", &[("a", 1)])).await?;
            let screen = eventually("the plugin shows a bar", async || {
                Some(test.scylla("status db").await?).filter(|it| it.contains("tablets left")).context("it does not")
            })
            .await?;
            eprintln!("{screen}");
            hold(false).await
        };
        let states = states_through(test, shrink).await?;
        let leaver = states.iter().filter_map(|cluster| elements(&cluster["status"]["memberStatuses"]).get(1));
        let steps: Vec<_> = leaver.filter(|member| member["order"] == "Decommission").collect();
        let left: Vec<_> = steps.iter().filter_map(|member| member["tabletsLeft"].as_u64()).collect();
        eprintln!("Tablets left: {left:?}");
        ensure!(!left.is_empty() && left.is_sorted_by(|earlier, later| earlier >= later), "{left:?}");
        ensure!(steps.iter().all(|member| member["orderTime"].is_string() && member["orderTime"] == steps[0]["orderTime"]));
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(not(feature = "real"), ignore = "needs ScyllaDB's metrics")]
async fn a_replacement_shows_its_progress() {
    harness::shared(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 3)])).await?;
        let cql = test.member(THREE[0]).cql().await?;
        let replication = "{'class': 'NetworkTopologyStrategy', 'dc': 3}";
        cql.run(&format!(
            "CREATE KEYSPACE many WITH replication = {replication} AND tablets = {{'initial': 64}}"
        ))
        .await?;
        cql.run("CREATE TABLE many.rows (key text PRIMARY KEY, value text)").await?;
        test.kubectl(&["label", "service", THREE[2], "scylla/replace="]).await?;
        let states = states_through(test, test.wait_for_condition("db", "Ready", "False")).await?;
        let members = states.iter().map(|cluster| &cluster["status"]["memberStatuses"][2]);
        let steps: Vec<_> = members
            .filter_map(|member| Some((member["progressPercent"].as_u64()?, member["tabletsLeft"].as_u64())))
            .collect();
        eprintln!("Percent, and tablets left: {steps:?}");
        let left: Vec<_> = steps.iter().filter_map(|(_, left)| *left).collect();
        ensure!(left.first() <= Some(&64) && left.last() < left.first(), "{steps:?}");
        Ok(())
    })
    .await;
}
