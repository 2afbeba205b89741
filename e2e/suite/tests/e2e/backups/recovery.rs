//! The day that a backup is needed, and the proof beforehand that it will do.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{BACKUP, MEMBER, RESTORE, keys, with_storage};
use crate::harness::{self, Api, Controller, TASKS, condition, elements, eventually};
use crate::ring::{some_rows, text};

/// Each is in two keyspaces.
const ROWS: usize = if cfg!(feature = "real") { 100_000 } else { 1000 };

#[tokio::test]
async fn one_apply_brings_every_row_back_into_another_cluster_while_the_controller_is_killed() {
    harness::exclusive(async |test| {
        test.set_keys("test-secret").await?;
        test.roll_out(&with_storage(3)).await?;
        let rows = test.write_many(ROWS).await?;
        test.declare(BACKUP, "now", json!({})).await?;
        let old_id = test.get("ScyllaCluster", "db").await?["status"]["managerId"].take();

        test.delete("Namespace", &test.namespace).await?;
        // Unless the namespace changes, Kubernetes looks at it again only after half of a member's grace period.
        eventually("the namespace is gone", async || {
            let touched = json!({"metadata": {"annotations": {"touched": jiff::Timestamp::now()}}});
            _ = test.patch("Namespace", &test.namespace, &touched).await;
            ensure!(test.find("Namespace", &test.namespace).await?.is_none(), "it is still there");
            Ok(())
        })
        .await?;
        test.lose_managers_store().await?;

        let mut cluster = with_storage(2);
        cluster["spec"]["datacenter"]["name"] = "other".into();
        cluster["spec"]["bootstrap"] = json!({"from": {"cluster": "db"}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": test.namespace, "labels": {"e2e": "test"}}});
        let all = json!({"apiVersion": "v1", "kind": "List", "items": [namespace, keys("test-secret"), cluster]});
        let manager = test.manager("db");
        // The first of these marks the suspension. The controller dies without having heard of either.
        let unheard = json!({"method": "POST", "path": TASKS, "hold": "reply", "times": 1});
        let rules = [manager.intercept(unheard.clone()).await?, manager.intercept(unheard).await?];
        test.kubectl_with_input(&["apply", "--filename=-"], &all.to_string()).await?;
        for rule in rules {
            manager.has_caught(&rule).await?;
            assert_ne!(condition(&test.get("ScyllaCluster", "db").await?, "Ready")["status"], "True");
            test.kill_controller(Controller::Manager).await?;
            manager.release(rule).await?;
        }
        let cluster = test.wait_for_condition("db", "Ready", "True").await?;
        assert!(test.member("db-other-a-1").read_rows().await? == rows, "the cluster is Ready without its rows");
        assert_ne!(cluster["status"]["managerId"], old_id);
        let entry = manager.entry().await?;
        let restores = elements(&entry["tasks"]).iter().filter(|task| task["type"] == "restore");
        assert_eq!(Vec::from_iter(restores.map(|task| json!([task["success_count"], task["error_count"]]))), [json!([1, 0])]);

        eventually("the volumes are marked", async || {
            let claims = test.list("PersistentVolumeClaim", "").await?;
            ensure!(claims.iter().all(|claim| claim["metadata"]["annotations"][scylla_api::labels::BOOTSTRAPPED] == "true"));
            Ok(())
        })
        .await?;
        test.kubectl(&["delete", "scyllacluster", "db", "--cascade=foreground"]).await?;
        test.kubectl_with_input(&["apply", "--filename=-"], &all.to_string()).await?;
        test.says("db", "Bootstrapped", &["RestoredBefore"]).await?;
        assert!(test.find(RESTORE, "db-bootstrap").await?.is_none());
        Ok(())
    })
    .await;
}

impl Api {
    /// The stand-in's store is in its memory, but so are its buckets. There the cluster's entry has gone with it.
    async fn lose_managers_store(&self) -> Result<()> {
        if !cfg!(feature = "real") {
            return Ok(());
        }
        let (home, store) = (self.managers_home(), "scylla-manager-manager-dc-manager-rack-0");
        home.member(store).cql().await?.run("DROP KEYSPACE scylla_manager").await?;
        home.kubectl(&["rollout", "restart", "deployment/scylla-manager"]).await?;
        home.kubectl(&["rollout", "status", "deployment/scylla-manager"]).await.map(drop)
    }

    /// Lets one verification run, and gives its status once the scratch cluster is gone.
    async fn verify_once(&self, field: &str) -> Result<Value> {
        let set_cron = async |cron: &str| {
            let patch =
                json!([{"op": "add", "path": "/spec/backups/0/verify", "value": {"cron": cron}}]).to_string();
            self.kubectl(&["patch", "scyllacluster", "db", "--type=json", "--patch", &patch]).await
        };
        set_cron("@every 2s").await?;
        eventually("the scratch cluster is made", async || self.get("ScyllaCluster", "db-verify").await)
            .await?;
        set_cron("0 0 29 2 *").await?;
        self.wait_until_gone("ScyllaCluster", "db-verify").await?;
        eventually("nothing of it is left", async || {
            let kinds = "scylladb,pods,pvc,secrets,configmaps,services,statefulsets,serviceaccounts";
            let left = self.kubectl(&["get", kinds, "--output=name"]).await?;
            ensure!(!left.contains("verify"), "{left}");
            Ok(())
        })
        .await?;
        let status = self.get("ScyllaCluster", "db").await?["status"]["verifications"][0].take();
        ensure!(status[field].is_string(), "{status:#}");
        Ok(status)
    }

    async fn has_metric(&self, name: &str, value: &str) -> Result<()> {
        let (operator, start) =
            (self.operator(), format!("scylla_operator_{name}{{namespace=\"{}\"", self.namespace));
        let pod = operator.running_controller(Controller::Manager).await?;
        let port = pod["spec"]["containers"][0]["ports"][0]["containerPort"]
            .as_u64()
            .unwrap_or_default()
            .try_into()?;
        let metrics = operator
            .pod_http(http::Method::GET, harness::name_of(&pod)?, port, "/metrics", None)
            .await?
            .text()?;
        let line = metrics.lines().find(|line| line.starts_with(&start));
        ensure!(line.is_some_and(|line| line.ends_with(&format!("task=\"daily\"}} {value}"))), "{line:?}");
        Ok(())
    }
}

#[tokio::test]
async fn a_verification_passes_on_a_good_backup_and_fails_on_one_that_lacks_a_file() {
    harness::shared(async |test| {
        test.set_keys("test-secret").await?;
        let mut manifest = with_storage(2);
        manifest["spec"]["backups"] =
            json!([{"name": "daily", "cron": "@daily", "startDate": "2099-01-01T00:00:00Z"}]);
        test.roll_out(&manifest).await?;
        test.member(MEMBER).write_rows(&some_rows()).await?;
        test.scylla("run db daily --wait").await?;

        let good = test.verify_once("lastSuccess").await?;
        assert_eq!(json!([good["rows"], good["lastFailure"]]), json!([2 * some_rows().len(), null]));
        test.says("db", "BackupsVerified", &[]).await?;
        test.has_metric("verification_duration_seconds", &good["seconds"].to_string()).await?;

        test.hide_a_file(true).await?;
        let bad = test.verify_once("lastFailure").await?;
        assert_eq!(bad["lastSuccess"], good["lastSuccess"]);
        test.says("db", "Degraded", &["VerificationFailed", text(&good["snapshot"])]).await?;
        test.has_metric("verification_failing", "1").await?;
        test.has_rows(MEMBER, &some_rows()).await
    })
    .await;
}
