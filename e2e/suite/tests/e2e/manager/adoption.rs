//! What the Go operator left in Manager is taken over in place.

use http::Method;
use serde_json::json;

use super::{MEMBER, UPDATE_REGISTRATION, managed, task_status, update};
use crate::harness::{self, cluster_manifest, eventually, open_security};
use crate::ring::text;

const INSTALLATION: &str = "scylla-operator.scylladb.com/installation";

#[tokio::test]
async fn the_go_operators_entries_keep_their_ids_history_and_credentials() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        // As the Go operator leaves it, without a role of ours for Manager. Later manifests don't change that.
        let mut open = cluster_manifest("db", &[("a", 1)]);
        open["spec"]["security"] = open_security();
        test.roll_out(&open).await?;
        test.reachable("db").await?;
        let go_labels = json!({
            "scylla-operator.scylladb.com/owner-uid": "5b1f6c1e-7d0a-4c52-9a53-0c9f1f0e2a11",
            "scylla-operator.scylladb.com/managed-hash": "b3BhcXVl",
            "team": "shop",
        });
        let registration = json!({
            "name": manager.cluster, "labels": go_labels, "host": format!("db-client.{}.svc", test.namespace),
            "auth_token": eventually("the agent answers", async || test.agent_token(MEMBER).await).await?, "username": "admin", "password": "set-by-hand",
            "force_tls_disabled": true, "force_non_ssl_session_port": true, "without_repair": true,
        });
        manager.sctool(Method::POST, "/clusters", Some(&registration)).await?;
        let cluster_id = manager.entry().await?["id"].take();

        // Releases before 1.15 wrote no labels.
        let schedule = json!({"interval": "7d", "start_date": "2099-01-01T00:00:00Z", "num_retries": 3});
        let mut ids = vec![cluster_id.clone()];
        for (kind, name, labels, properties) in [
            ("backup", "labelled", go_labels, json!({"location": ["s3:backups"], "retention": 3})),
            ("repair", "bare", json!(null), json!({"intensity": 1, "small_table_threshold": 1 << 30})),
        ] {
            let task = json!({
                "type": kind, "name": name, "labels": labels, "enabled": true,
                "schedule": schedule, "properties": properties,
            });
            manager
                .sctool(Method::POST, &format!("/cluster/{}/tasks", text(&cluster_id)), Some(&task))
                .await?;
            ids.push(manager.task(name).await?["id"].take());
        }
        manager.run("labelled").await?;
        let runs = manager.task("labelled").await?["runs"].take();

        let backup =
            json!({"name": "labelled", "interval": "7d", "startDate": "now", "location": ["s3:backups"]});
        let repair = json!({"name": "bare", "interval": "7d", "startDate": "now"});
        test.apply(&managed("db", &[backup], &[repair])).await?;
        assert_eq!(json!(test.scheduled("db").await?), json!(ids));
        manager.settles_on(4, &[UPDATE_REGISTRATION, &update("labelled"), &update("bare")]).await?;

        let installation = test.get("Namespace", "kube-system").await?["metadata"]["uid"].take();
        let (entry, backup) = (manager.entry().await?, manager.task("labelled").await?);
        for labels in [&entry["labels"], &backup["labels"]] {
            assert_eq!(json!([labels[INSTALLATION], labels["team"]]), json!([installation, "shop"]));
        }
        assert_eq!([&entry["username"], &entry["password"]], ["set", "set"]);
        assert_eq!((&backup["runs"], &backup["schedule"]["start_date"]), (&runs, &schedule["start_date"]));
        assert!(task_status(&test.get("ScyllaCluster", "db").await?, "labelled")["lastSuccess"].is_string());
        test.has_event("TaskAdopted", "labelled").await?;
        test.has_event("TaskAdopted", "bare").await
    })
    .await;
}
