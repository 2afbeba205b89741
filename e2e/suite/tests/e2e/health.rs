//! The status, as people and their tools read it.

mod gitops;
mod progress;

use std::pin::pin;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use serde_json::{Value, json};

use crate::harness::{
    self, Api, Controller, cluster_manifest, condition, elements, eventually, name_of, settings,
};
use crate::operate::running::{metric, metrics};
use crate::ring::{some_rows, text};

const THREE: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-a-2"];

/// Runs `change`, and gives each state that the cluster is in from then until it is Ready again.
async fn states_through(test: &Api, change: impl Future<Output = Result<impl Sized>>) -> Result<Vec<Value>> {
    let (mut changes, mut states) = (pin!(test.watch("ScyllaCluster", "").await?.1), Vec::new());
    change.await?;
    loop {
        let next = tokio::time::timeout(settings().patience, changes.next()).await;
        let cluster = next
            .with_context(|| format!("after {:#?}", states.last()))?
            .context("the watch has ended")??
            .object;
        let ready = condition(&cluster, "Ready");
        if ready["observedGeneration"] != cluster["metadata"]["generation"] {
            continue;
        } else if ready["status"] == "True" {
            return Ok(states);
        }
        states.push(cluster);
    }
}

#[tokio::test]
async fn a_healthy_restart_serves_throughout_and_a_lost_quorum_is_told() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 3)]);
        states_through(test, test.apply(&manifest)).await?;
        let events = eventually("the last event is there", async || {
            Some(test.cluster_events().await?).filter(|events| events.contains("Ready: ")).context("it is not")
        })
        .await?;
        ensure!(events.lines().count() <= 12, "{events}");
        for name in ["scylla", "scylladb"] {
            let table = test.kubectl(&["get", name, "--no-headers"]).await?;
            let row: Vec<_> = table.split_whitespace().collect();
            assert_eq!(row[1..4], ["3/3", &settings().scylla_version, "Ready"]);
        }
        test.member(THREE[0]).write_rows(&some_rows()).await?;

        manifest["spec"]["forceRedeploymentReason"] = "now".into();
        let states = states_through(test, test.apply(&manifest)).await?;
        ensure!(states.iter().any(|cluster| cluster["status"]["ready"] == "2/3"), "no member was seen down");
        for cluster in states {
            let held = ["Serving", "Reconciling", "Degraded", "Stalled"].map(|kind| &condition(&cluster, kind)["status"]);
            ensure!(held == ["True", "True", "False", "False"], "{:#}", cluster["status"]);
        }

        // A process that is stopped closes no connection, like a machine that has lost its power.
        for member in &THREE[1..] {
            test.signal_scylla(member, "STOP").await?;
        }
        let stopped = Instant::now();
        let cluster = test.wait_for_condition("db", "Serving", "False").await?;
        eprintln!("Serving was false after {:.1?}", stopped.elapsed());
        assert_eq!([&cluster["status"]["state"], &condition(&cluster, "Ready")["reason"]], ["NotServing", "NoQuorum"]);
        let (operator, namespace) = (test.operator(), format!("namespace=\"{}\"", test.namespace));
        eventually("an event and the metrics tell", async || {
            ensure!(test.cluster_events().await?.contains("NotServing: Only 1 of 3 members"));
            let seen = metrics(&operator, name_of(&operator.running_controller(Controller::Cluster).await?)?).await?;
            ensure!(metric(&seen, "cluster_condition_reason", &[&namespace, "Serving", "NoQuorum"]) == 1.0, "{seen}");
            for name in ["member_disk_used_percent", "certificate_expiry_timestamp_seconds"] {
                ensure!(metric(&seen, name, &[&namespace]) > 0.0, "{seen}");
            }
            Ok(())
        })
        .await?;

        for member in &THREE[1..] {
            test.signal_scylla(member, "CONT").await?;
        }
        test.scylla("status db --wait").await?;
        test.has_rows(THREE[0], &some_rows()).await?;

        // One member down is no outage, until a keyspace can't spare it.
        let single = "CREATE KEYSPACE single WITH replication = {'class': 'NetworkTopologyStrategy', 'dc': 1} \
                      AND tablets = {'enabled': false}";
        let cql = test.member(THREE[0]).cql().await?;
        cql.run(single).await?;
        cql.run("CREATE TABLE single.rows (key text PRIMARY KEY, value text)").await?;
        test.signal_scylla(THREE[2], "STOP").await?;
        let cluster = test.wait_for_condition("db", "Serving", "False").await?;
        let said = text(&condition(&cluster, "Serving")["message"]);
        ensure!(said.contains("keyspaces: single. Down or out of space: db-dc-a-2."), "{said}");
        test.signal_scylla(THREE[2], "CONT").await
    })
    .await;
}

#[tokio::test]
async fn a_pod_that_admission_refuses_calls_for_a_person() {
    harness::shared(async |test| {
        let enforce =
            |level: &str| json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}});
        test.patch("Namespace", &test.namespace, &enforce("restricted")).await?;
        test.kubectl(&["create", "quota", "none", "--hard=pods=0"]).await?;
        // What a user has made beforehand is in nobody's way.
        test.kubectl(&["create", "rolebinding", "db-member", "--clusterrole=view", "--user=ops"]).await?;
        test.kubectl(&["create", "pdb", "db", "--selector=app=scylla", "--min-available=2"]).await?;
        let mut as_root = cluster_manifest("db", &[("a", 1)]);
        as_root["spec"]["security"] = json!({"runAsNonRoot": false});
        test.apply(&as_root).await?;
        test.says("db", "Degraded", &["PodRefused", "violates PodSecurity"]).await?;
        test.patch("Namespace", &test.namespace, &enforce("privileged")).await?;
        test.says("db", "Stalled", &["PodRefused"]).await?;
        test.delete("ResourceQuota", "none").await?;
        test.wait_for_condition("db", "Ready", "True").await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn the_plugin_reaches_the_members() {
    harness::shared(async |test| {
        let cluster = test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        let host = text(&cluster["status"]["memberStatuses"][0]["hostId"]);
        ensure!(
            test.scylla("status -A")
                .await?
                .contains(&format!("Connect    db-client.{}.svc:9042", test.namespace))
        );
        test.scylla_refuses("nodetool db drain", &["name that member", THREE[0]]).await?;
        ensure!(test.scylla("logs db --tail=-1").await?.contains("[pod/db-dc-a-0/scylla]"));
        ensure!(test.scylla("logs db-dc-a-0 --agent").await?.contains("Service started"));
        let query = "SELECT\tcluster_name\tFROM\tsystem.local\tWHERE\tkey\t=\t'local'";
        ensure!(test.scylla(&format!("cqlsh db -- -e {query}")).await?.contains("(1 rows)"));
        ensure!(test.scylla("nodetool db status").await?.contains(host));
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_status_has_the_disk_use_and_follows_a_config_to_its_end() {
    harness::shared(async |test| {
        test.set_scylla_config("authenticator: AllowAllAuthenticator\n").await?;
        let cluster = test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        let blocks = test.exec(THREE[0], &["stat", "-f", "-c", "%a %b", "/var/lib/scylla"]).await?;
        let (free, all) = blocks.trim().split_once(' ').context("two numbers")?;
        let used = 100.0 - 100.0 * free.parse::<f64>()? / all.parse::<f64>()?;
        let shown = cluster["status"]["memberStatuses"][0]["diskUsedPercent"].as_f64().context("no disk use")?;
        ensure!((shown - used).abs() < 4.0, "{shown} for {used}");

        let file = tempfile::NamedTempFile::new()?;
        let data = json!({"scylla.yaml": "client_encryption_options: {require_client_auth: false}\n"});
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "scylla-config"}, "data": data});
        std::fs::write(&file, config.to_string())?;
        let foretold = ["require_client_auth: true -> false  LOWERS SECURITY", "\"AllowAllAuthenticator\" -> unset", "restart"];
        test.scylla_refuses(&format!("plan -f {}", file.path().display()), &foretold).await?;

        let (lives, stored) = (test.pod_lives().await?, test.apply(&config).await?);
        let wanted = format!(
            "--for=jsonpath={{.status.configs[?(@.name==\"scylla-config\")].rolledOutVersion}}={}",
            text(&stored["metadata"]["resourceVersion"])
        );
        test.kubectl(&["wait", "scyllacluster/db", &wanted, "--timeout=5m"]).await?;
        assert_ne!(test.pod_lives().await?, lives);
        ensure!(elements(&test.get("ScyllaCluster", "db").await?["status"]["configs"]).len() == 2);
        Ok(())
    })
    .await;
}
