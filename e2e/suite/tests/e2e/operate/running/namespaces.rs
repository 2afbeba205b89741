//! An operator that watches only chosen namespaces.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{metric, metrics};
use crate::harness::{
    self, Api, Controller, Manager, cluster_manifest, condition, eventually, name_of, settings,
};

const INSTALLER: &str = "tenant";

/// Installs or upgrades it as a user who has no cluster-wide right, and waits until only new Pods run.
async fn watch_only(home: &Api, namespaces: &[&str]) -> Result<()> {
    let release = &settings().operator_release;
    let values = tempfile::NamedTempFile::new()?;
    std::fs::write(&values, home.operator().helm(&["get", "values", release, "--output", "yaml"]).await?)?;
    let chosen = format!("crd.install=false,watchNamespaces={{{}}}", namespaces.join(","));
    let install = ["upgrade", "--install", release, "charts/scylla-operator", "--kube-as-user", INSTALLER];
    home.helm(&[&install[..], &["--values", &values.path().to_string_lossy(), "--set", &chosen]].concat())
        .await?;
    home.kubectl(&["rollout", "status", "deployment"]).await?;
    for which in [Controller::Cluster, Controller::Manager] {
        home.running_controller(which).await?;
    }
    Ok(())
}

/// Waits until the controller has listed Manager's clusters, and acted on that, twice more.
async fn two_resyncs(manager: &Manager) -> Result<()> {
    let lists = async || {
        let calls = manager.all_calls().await?;
        anyhow::Ok(calls.iter().filter(|call| call.method == "GET" && call.route == "/clusters").count())
    };
    let before = lists().await?;
    eventually("Manager has been listed again", async || {
        // Manager's readiness probe lists them too, though less often.
        ensure!(lists().await? >= before + 4);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn namespaced_rights_are_enough_and_other_namespaces_are_left_alone() {
    harness::exclusive(async |test| {
        let tenant = test.second_namespace("db").await?;
        test.kubectl(&[
            "label",
            "namespace",
            &test.namespace,
            "pod-security.kubernetes.io/enforce=restricted",
        ])
        .await?;
        for api in [&***test, &tenant] {
            api.kubectl(&[
                "create",
                "rolebinding",
                INSTALLER,
                "--clusterrole=cluster-admin",
                "--user",
                INSTALLER,
            ])
            .await?;
        }
        test.stop_controller(Controller::Cluster).await?;
        test.stop_controller(Controller::Manager).await?;
        let both = [test.namespace.as_str(), &tenant.namespace];
        watch_only(test, &both).await?;

        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        manifest["metadata"]["annotations"] = json!({});
        let cluster = tenant.roll_out(&manifest).await?;
        assert_eq!(condition(&cluster, "NodeFeatures")["status"], "False");
        test.roll_out(&cluster_manifest("other", &[("a", 0)])).await?;
        let manager = tenant.manager("db");
        let entry = eventually("the cluster is registered", async || manager.entry().await).await?;
        assert_eq!(
            entry["labels"]["scylla-operator.scylladb.com/installation"],
            test.get("Namespace", &test.namespace).await?["metadata"]["uid"]
        );
        for which in [Controller::Cluster, Controller::Manager] {
            let seen = metrics(test, name_of(&test.running_controller(which).await?)?).await?;
            assert!(metric(&seen, "reconciles_total", &[]) > 0.0, "{seen}");
            assert_eq!(metric(&seen, "errors_total", &["watch"]), 0.0, "{seen}");
        }

        watch_only(test, &both[..1]).await?;
        // With rights there, only its own care keeps it out.
        let accounts = format!("system:serviceaccounts:{}", test.namespace);
        tenant
            .kubectl(&["create", "rolebinding", "spare", "--clusterrole=edit", "--group", &accounts])
            .await?;
        tenant.delete("ScyllaCluster", "db").await?;
        tenant.apply(&cluster_manifest("unwatched", &[("a", 0)])).await?;
        test.roll_out(&cluster_manifest("later", &[("a", 0)])).await?;
        two_resyncs(&manager).await?;
        assert_eq!(manager.entry().await?["id"], entry["id"]);
        assert_eq!(
            condition(&tenant.get("ScyllaCluster", "unwatched").await?, "Ready")["reason"],
            "WaitingForOperator"
        );

        watch_only(test, &both).await?;
        tenant.rolled_out("unwatched").await?;
        eventually("the deleted cluster has left Manager", async || {
            ensure!(manager.entries().await?.is_empty());
            Ok(())
        })
        .await?;
        test.delete("Namespace", &tenant.namespace).await
    })
    .await;
}
