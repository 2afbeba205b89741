//! What a fleet costs Manager at rest, and what happens while Manager or its controller is away.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{REGISTER, create, idle_backup, managed};
use crate::harness::{self, Api, Controller, TASKS, settings};

/// Manager's own readiness probe lists the clusters this often.
const PROBE_SECONDS: u64 = 5;

async fn a_resync_costs_one_list_and_one_for_each_cluster(test: &Api, names: [&str; 2]) -> Result<()> {
    let manager = test.manager(names[0]);
    let (started, before) = (Instant::now(), manager.all_calls().await?.len());
    manager.resyncs(6).await?;
    let calls = manager.all_calls().await?.split_off(before);
    let seconds = started.elapsed().as_secs();
    let resyncs = usize::try_from(seconds / settings().resync.as_secs() + 1)?;
    let probes = usize::try_from(seconds / PROBE_SECONDS + 1)?;

    let [first, second] = names.map(|name| Some(test.manager(name).cluster));
    for (cluster, route, most) in
        [(None, "/clusters", resyncs + probes), (first, TASKS, resyncs), (second, TASKS, resyncs)]
    {
        let own: Vec<_> = calls.iter().filter(|call| call.cluster == cluster).collect();
        let only_lists = own.iter().all(|call| call.method == "GET" && call.route == route);
        ensure!(only_lists && (1..=most).contains(&own.len()), "in {seconds} seconds: {own:#?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_fleet_rests_across_a_restart_and_outlasts_manager() {
    harness::exclusive(async |test| {
        let (db, plain) = (test.manager("db"), test.manager("plain"));
        test.apply(&managed("db", &[idle_backup("daily")], &[])).await?;
        test.roll_out(&managed("plain", &[], &[])).await?;
        let ids = test.scheduled("db").await?;
        plain.settles_on(0, &[REGISTER]).await?;

        let before = test.writes().await?.len();
        test.stop_controller(Controller::Manager).await?;
        test.start_controller(Controller::Manager).await?;
        db.resyncs(2).await?;
        a_resync_costs_one_list_and_one_for_each_cluster(test, ["db", "plain"]).await?;
        test.stays_quiet("db", before).await?;

        test.stop_manager().await?;
        test.complains("db", "ManagerUnreachable", "").await?;
        // Without tasks, neither an old cluster nor a new one needs Manager.
        test.roll_out(&managed("new", &[], &[])).await?;
        test.rolled_out("plain").await?;
        test.delete("ScyllaCluster", "plain").await?;
        test.wait_until_gone("ScyllaCluster", "plain").await?;
        plain.entry().await?;

        test.start_manager().await?;
        plain.forgets().await?;
        assert_eq!(test.scheduled("db").await?, ids);
        db.settles_on(0, &[REGISTER, &create("daily")]).await
    })
    .await;
}

#[tokio::test]
async fn without_the_controller_tasks_are_reported_and_a_namespace_still_goes() {
    harness::exclusive(async |test| {
        let (manager, operator) = (test.manager("db"), test.operator());
        test.apply(&managed("db", &[idle_backup("daily")], &[])).await?;
        test.scheduled("db").await?;

        let upgrade = ["upgrade", &settings().operator_release, "charts/scylla-operator", "--reuse-values"];
        operator.helm(&[&upgrade[..], &["--set", "managerController.enabled=false"]].concat()).await?;
        test.controller_is_gone(Controller::Manager).await?;
        test.patch("ScyllaCluster", "db", &json!({"spec": {"backups": [idle_backup("other")]}})).await?;
        test.complains("db", "ManagerControllerMissing", "manager-controller").await?;

        test.stop_manager().await?;
        test.kubectl(&["delete", "secrets", "--all", "--wait=false"]).await?;
        test.delete("Namespace", &test.namespace).await?;
        test.wait_until_gone("Namespace", &test.namespace).await?;
        manager.entry().await?;

        // The controller starts without Manager, and never saw the deletion.
        test.restore_operator().await?;
        test.start_manager().await?;
        manager.forgets().await
    })
    .await;
}
