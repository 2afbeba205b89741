//! ScyllaDBManagerTasks, and what the API server refuses.

use anyhow::ensure;
use serde_json::json;

use super::{BACKUP, RESTORE, with_storage};
use crate::harness::{self, condition, eventually};
use crate::schema::declared;

const TASK: &str = "ScyllaDBManagerTask";

#[tokio::test]
async fn a_task_object_adopts_its_task_follows_its_spec_and_takes_the_task_along() {
    harness::shared(async |test| {
        test.set_keys("test-secret").await?;
        let manager = test.manager("db");
        test.roll_out(&with_storage(1)).await?;
        let entry = eventually("the cluster is registered", async || manager.entry().await).await?;
        let path = format!("/cluster/{}/tasks", crate::ring::text(&entry["id"]));
        let theirs = json!({"type": "repair", "name": "weekly", "enabled": true, "schedule": {"cron": "0 0 29 2 *"}, "properties": {}});
        manager.sctool(http::Method::POST, &path, Some(&theirs)).await?;
        let id = manager.task("weekly").await?["id"].take();

        let spec = json!({"scyllaDBClusterRef": {"kind": "ScyllaDBDatacenter", "name": "db"}, "type": "Repair", "repair": {"cron": "0 0 29 2 *"}});
        let mut object = json!({"apiVersion": "scylla.scylladb.com/v1alpha1", "kind": TASK, "metadata": {"name": "weekly"}, "spec": spec});
        for parallel in [1, 2] {
            object["spec"]["repair"]["parallel"] = parallel.into();
            test.apply(&object).await?;
            eventually("the task is as declared", async || {
                let (object, task) = (test.get(TASK, "weekly").await?, manager.task("weekly").await?);
                ensure!(object["status"]["taskID"] == id && condition(&object, "Progressing")["status"] == "False", "{object:#}");
                ensure!(task["id"] == id && task["properties"]["parallel"] == parallel, "{task:#}");
                Ok(())
            })
            .await?;
        }
        test.delete(TASK, "weekly").await?;
        eventually("the task is gone", async || manager.task("weekly").await.err().ok_or(anyhow::anyhow!("it is there"))).await?;
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_api_server_refuses_what_could_not_be_carried_out() {
    harness::shared(async |test| {
        let by_tag = json!({"from": {"snapshot": "sm_20260131030000UTC"}});
        test.apply(&declared(RESTORE, "stored", by_tag.clone())).await?;
        test.apply(&declared(BACKUP, "stored", json!({}))).await?;
        test.comes_to(BACKUP, "stored", "WaitingForCluster").await?;
        for (kind, name, spec, words) in [
            (RESTORE, "new", json!({}), "exactly one of"),
            (RESTORE, "new", json!({"from": {"backup": "a", "cluster": "b"}}), "exactly one of"),
            (RESTORE, "new", json!({"from": {"snapshot": "latest"}}), "a tag such as"),
            (RESTORE, "stored", json!({"from": {"backup": "a"}}), "can't change"),
            (RESTORE, "stored", json!({"from": by_tag["from"], "dryRun": true}), "can only be unset"),
            (BACKUP, "stored", json!({"keyspaces": ["a"]}), "can't change"),
        ] {
            let refusal = test.apply(&declared(kind, name, spec)).await.err().map(|error| error.to_string());
            assert!(refusal.as_ref().is_some_and(|own| own.contains(words)), "{words}: {refusal:?}");
        }
        Ok(())
    })
    .await;
}
