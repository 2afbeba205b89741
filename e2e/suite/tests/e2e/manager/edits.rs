//! Quiet at rest: one write for each real change, whether in the spec or made with `sctool`.

use anyhow::ensure;
use http::Method;
use serde_json::{Value, json};

use super::{MEMBER, REGISTER, create, idle_backup, managed, path_of, update};
use crate::harness::{self, TASK, elements, eventually};
use crate::ring::text;

#[tokio::test]
async fn a_task_is_written_once_and_once_more_for_a_real_edit() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        // Every field, in spellings that Manager doesn't give back.
        let backup = json!({
            "name": "nightly", "cron": "0 3 * * *", "timezone": "Asia/Tokyo",
            "startDate": "2099-01-01T09:00:00.123456+09:00", "numRetries": 2, "retryWait": "600s",
            "location": ["s3:backups"], "dc": ["dc"], "keyspace": ["*", "\\!scratch"], "retention": 7,
            "rateLimit": ["50"], "snapshotParallel": ["dc:2"], "uploadParallel": ["3"],
        });
        let mut repair = json!({
            "name": "weekly", "interval": "168h", "startDate": "now+2h", "intensity": "0.50", "parallel": 1,
            "smallTableThreshold": "1GiB", "failFast": true, "ignoreDownHosts": true, "dc": ["dc"],
        });
        let declare = async |repair: &Value| {
            test.apply(&managed("db", std::slice::from_ref(&backup), std::slice::from_ref(repair))).await
        };
        declare(&repair).await?;
        let ids = test.scheduled("db").await?;
        let first = manager.task("weekly").await?;
        assert_eq!(first["properties"]["small_table_threshold"], 1 << 30);
        assert_eq!(first["schedule"]["interval"], "7d");
        assert_eq!(
            manager.task("nightly").await?["properties"],
            json!({
                "location": ["s3:backups"], "dc": ["dc"], "keyspace": ["*", "!scratch"], "retention": 7,
                "rate_limit": ["50"], "snapshot_parallel": ["dc:2"], "upload_parallel": ["3"],
            })
        );

        repair["smallTableThreshold"] = "1024MiB".into();
        repair["interval"] = "7d".into();
        declare(&repair).await?;
        test.scheduled("db").await?;
        manager.settles_on(0, &[REGISTER, &create("nightly"), &create("weekly")]).await?;

        let slow = manager.intercept(json!({"method": "PUT", "path": TASK, "hold": "write"})).await?;
        repair["smallTableThreshold"] = "2GiB".into();
        declare(&repair).await?;
        test.wait_for_condition("db", "ManagerControllerProgressing", "True").await?;
        manager.has_caught(&slow).await?;
        manager.release(slow).await?;
        assert_eq!(test.scheduled("db").await?, ids);
        test.has_event("TaskUpdated", "weekly").await?;

        let before = test.writes().await?.len();
        manager.settles_on(3, &[update("weekly")]).await?;
        let edited = manager.task("weekly").await?;
        assert_eq!(edited["properties"]["small_table_threshold"], 2_u64 << 30);
        assert_eq!(edited["schedule"]["start_date"], first["schedule"]["start_date"]);
        test.stays_quiet("db", before).await
    })
    .await;
}

#[tokio::test]
async fn a_one_off_that_is_moved_to_now_runs_and_a_local_time_zone_is_at_rest() {
    harness::shared(async |test| {
        let (manager, mut nightly) = (test.manager("db"), idle_backup("nightly"));
        nightly["timezone"] = "Local".into();
        let with = |start| {
            managed(
                "db",
                &[nightly.clone(), json!({"name": "once", "startDate": start, "location": ["s3:backups"]})],
                &[],
            )
        };
        test.apply(&with("now+1h")).await?;
        test.scheduled("db").await?;
        test.apply(&with("now")).await?;
        eventually("it has run", async || {
            let task = manager.task("once").await?;
            ensure!(task["success_count"] == 1, "{task}");
            Ok(())
        })
        .await?;
        test.scheduled("db").await?;
        manager.settles_on(0, &[REGISTER, &create("nightly"), &create("once"), &update("once")]).await
    })
    .await;
}

#[tokio::test]
async fn a_cluster_that_is_deleted_just_after_an_edit_leaves_no_nameless_entry() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        test.apply(&managed("db", &[idle_backup("daily")], &[])).await?;
        let id = test.scheduled("db").await?.remove(0);
        let mut edited = idle_backup("daily");
        edited["retention"] = 5.into();
        test.apply(&managed("db", &[edited], &[])).await?;
        test.has_event("TaskUpdated", "daily").await?;
        test.delete("ScyllaCluster", "db").await?;
        test.wait_until_gone("Pod", MEMBER).await?;
        eventually("no entry has its ID", async || {
            let all = manager.read("/clusters").await?;
            ensure!(elements(&all).iter().all(|entry| entry["id"] != id), "it is still there");
            Ok(())
        })
        .await
    })
    .await;
}

#[tokio::test]
async fn what_sctool_does_to_our_task_is_undone_and_its_own_tasks_stay() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        test.apply(&managed("db", &[idle_backup("daily")], &[])).await?;
        let ids = test.scheduled("db").await?;
        let theirs = json!({
            "type": "repair", "name": "by-hand", "enabled": true, "properties": {},
            "schedule": {"cron": "@weekly", "start_date": "2099-01-01T00:00:00Z"},
        });
        manager.sctool(Method::POST, &format!("/cluster/{}/tasks", ids[0]), Some(&theirs)).await?;

        let path = path_of(&manager.task("daily").await?);
        let mut edited = manager.sctool(Method::GET, &path, None).await?;
        edited["properties"]["retention"] = 1.into();
        edited["enabled"] = false.into();
        edited["labels"]["team"] = "shop".into();
        let before = manager.writes().await?.len();
        manager.sctool(Method::PUT, &path, Some(&edited)).await?;
        test.has_event("TaskRestored", "daily").await?;
        // The first is the test's own.
        manager.settles_on(before + 1, &[update("daily")]).await?;
        let restored = manager.task("daily").await?;
        assert_eq!(
            json!([
                restored["id"],
                restored["properties"]["retention"],
                restored["enabled"],
                restored["labels"]["team"]
            ]),
            json!([ids[1], 3, true, "shop"])
        );

        manager.sctool(Method::DELETE, &path, None).await?;
        assert_ne!(test.scheduled("db").await?[1], ids[1]);
        manager.settles_on(before + 3, &[create("daily")]).await?;
        let events = test.cluster_events().await?;
        assert_eq!(events.matches("TaskCreated: ").count(), 2, "{events}");
        for name in ["by-hand", "cql", "rest", "alternator"] {
            assert_eq!(manager.task(name).await?["enabled"], true, "{name}");
        }

        manager.deregister().await?;
        eventually("the task is back, under an ID that no old snapshot has", async || {
            let task = manager.task("daily").await?;
            ensure!(text(&task["cluster_id"]) != ids[0], "{task}");
            Ok(())
        })
        .await?;
        manager.settles_on(before + 5, &[REGISTER, &create("daily")]).await
    })
    .await;
}
