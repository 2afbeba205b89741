//! Converge or explain: a declared task is scheduled, or the cluster says why not.

use anyhow::ensure;
use serde_json::json;

use super::{REGISTER, create, idle_backup, managed, task_status};
use crate::harness::{self, Controller, OPT_OUT, cluster_manifest, eventually, settings};
use crate::ring::text;

#[tokio::test]
async fn tasks_added_by_helm_upgrade_in_managers_own_namespace_are_scheduled() {
    harness::shared(async |test| {
        let home = test.managers_home();
        // The namespace outlives the test, so the name must be new in it.
        let name = &format!("db-{}", test.namespace.rsplit('-').next().unwrap_or_default());
        let manager = home.manager(name);
        let spec = cluster_manifest(name, &[("a", 1)])["spec"].take();
        let mut values = json!({
            "fullnameOverride": name,
            "scyllaImage": {"repository": spec["repository"], "tag": spec["version"]},
            "agentImage": {"repository": spec["agentRepository"], "tag": spec["agentVersion"]},
            "developerMode": true,
            "scyllaArgs": spec["scyllaArgs"],
            "minReadySeconds": 0,
            "minTerminationGracePeriodSeconds": 0,
            "datacenter": "dc",
            "racks": spec["datacenter"]["racks"],
        });
        let release = async |values: String| {
            home.helm(&["upgrade", "--install", name, "charts/scylla", "--set-json", &values]).await
        };
        release(values.to_string()).await?;
        home.rolled_out(name).await?;

        // As people wrote them in 2021: spaces in names, intervals, and a start of `now`.
        let tasks = ["daily backup", "cluster repair"];
        values["backups"] = json!([{
            "name": tasks[0], "startDate": "now", "interval": "1d", "numRetries": 3,
            "location": ["s3:backups"], "retention": 3,
        }]);
        values["repairs"] = json!([{
            "name": tasks[1], "startDate": "now", "interval": "2d", "numRetries": 3,
            "intensity": "2", "parallel": 0, "smallTableThreshold": "1GiB",
        }]);
        release(values.to_string()).await?;
        home.scheduled(name).await?;
        eventually("both tasks have run", async || {
            let cluster = home.get("ScyllaCluster", name).await?;
            let has_run = |task| task_status(&cluster, task)["lastSuccess"].is_string();
            ensure!(tasks.into_iter().all(has_run), "{:#}", cluster["status"]);
            Ok(())
        })
        .await?;
        manager.settles_on(0, &[REGISTER, &create(tasks[0]), &create(tasks[1])]).await?;

        let events = home.kubectl(&["events", "--for", &format!("scyllacluster/{name}")]).await?;
        let log = test.controller_log(Controller::Manager).await?;
        for task in tasks {
            ensure!(
                events.lines().any(|line| line.contains("TaskCreated") && line.contains(task)),
                "{events}"
            );
            ensure!(
                log.lines().any(|line| line.contains(name) && line.contains(task)),
                "no {task} in the log"
            );
        }

        // Its neighbour, Manager's store, is left out by its annotation.
        home.get("ScyllaCluster", "scylla-manager").await?;
        assert_eq!(home.manager("scylla-manager").calls().await?.len(), 0);

        home.helm(&["uninstall", name]).await?;
        home.delete("PersistentVolumeClaim", &format!("data-{name}-dc-a-0")).await
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a Manager that drops labels")]
async fn an_opt_out_and_a_manager_without_labels_are_reported() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        let manifest = managed("db", &[idle_backup("daily")], &[]);
        let mut opted_out = manifest.clone();
        opted_out["metadata"]["annotations"] = json!({OPT_OUT: "true"});
        test.apply(&opted_out).await?;
        test.wait_for_condition("db", "Available", "True").await?;
        test.complains("db", "ManagerOptOut", OPT_OUT).await?;
        assert_eq!(manager.calls().await?.len(), 0);

        manager.set_faults(json!({"drop_labels": true})).await?;
        test.apply(&manifest).await?;
        test.complains("db", "ManagerTooOld", "3.3.1").await?;

        manager.set_faults(json!({"drop_labels": false})).await?;
        test.scheduled("db").await?;
        let writes = manager.writes().await?;
        let count = |wanted: &str| writes.iter().filter(|write| write.starts_with(wanted)).count();
        assert_eq!([REGISTER, &create("daily"), "DELETE"].map(count), [1, 1, 0], "{writes:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_refused_task_has_managers_words_and_holds_up_no_other() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        let mut bad = idle_backup("bad");
        bad["location"] = json!(["s3:missing-bucket"]);
        test.apply(&managed("db", &[bad, idle_backup("good")], &[])).await?;
        test.complains("db", "TaskRefused", "bucket does not exist").await?;
        let good = eventually("each task has its own status", async || {
            let cluster = test.get("ScyllaCluster", "db").await?;
            let [bad, good] = ["bad", "good"].map(|name| task_status(&cluster, name));
            ensure!(text(&bad["error"]).contains("bucket does not exist") && bad["id"].is_null(), "{bad}");
            ensure!(good["error"].is_null() && good["id"] == manager.task("good").await?["id"], "{good}");
            Ok(good["id"].clone())
        })
        .await?;

        // Without a back-off there would be a retry at each resync.
        let attempts = async || {
            anyhow::Ok(manager.writes().await?.iter().filter(|write| **write == create("bad")).count())
        };
        let (before, started) = (attempts().await?, std::time::Instant::now());
        eventually("it has been tried three times more", async || {
            ensure!(attempts().await? >= before + 3);
            Ok(())
        })
        .await?;
        ensure!(started.elapsed() > settings().resync * 4, "three retries in {:?}", started.elapsed());

        test.apply(&managed("db", &[idle_backup("bad"), idle_backup("good")], &[])).await?;
        assert_eq!(test.scheduled("db").await?[2], good);
        assert!(task_status(&test.get("ScyllaCluster", "db").await?, "bad")["error"].is_null());
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a Manager that drops properties")]
async fn an_update_that_manager_takes_and_forgets_is_reported_and_not_repeated() {
    harness::shared(async |test| {
        let (manager, mut backup) = (test.manager("db"), idle_backup("daily"));
        test.apply(&managed("db", &[backup.clone()], &[])).await?;
        test.scheduled("db").await?;
        manager.set_faults(json!({"drop_properties": ["rate_limit"]})).await?;
        backup["rateLimit"] = json!(["10"]);
        test.apply(&managed("db", &[backup], &[])).await?;
        test.complains("db", "UpdateIneffective", "daily").await?;
        manager.stays_quiet().await
    })
    .await;
}

#[tokio::test]
async fn a_manager_that_is_late_has_not_refused() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        let late = manager.intercept(json!({"method": "POST", "task": "daily", "hold": "write"})).await?;
        test.apply(&managed("db", &[idle_backup("daily")], &[])).await?;
        test.complains("db", "ManagerTimeout", "daily").await?;
        manager.release(late).await?;
        test.scheduled("db").await?;
        assert!(!test.cluster_events().await?.contains("TaskRefused"));
        Ok(())
    })
    .await;
}
