//! What becomes of a task's runs, and where that shows.

use anyhow::{Context, Result, ensure};
use http::Method;
use serde_json::{Value, json};

use super::{REGISTER, create, managed, path_of, stop, task_status};
use crate::harness::{self, Api, Controller, eventually, name_of};
use crate::ring::text;

const METRICS_PORT: u16 = 8080;
const WEEK: u64 = 7 * 24 * 3600;

/// It runs at once.
fn daily() -> Value {
    json!({"name": "daily", "interval": "1d", "location": ["s3:backups"]})
}

/// Waits until the LAST BACKUP column of `kubectl get` starts with `start`.
async fn column_shows(test: &Api, start: &str) -> Result<()> {
    eventually(&format!("LAST BACKUP shows {start}"), async || {
        let table = test.kubectl(&["get", "scyllacluster", "db"]).await?;
        let (header, row) = table.split_once('\n').context("no row")?;
        let cell = header.find("LAST BACKUP").and_then(|offset| row.get(offset..));
        ensure!(cell.is_some_and(|cell| cell.starts_with(start)), "{table}");
        Ok(())
    })
    .await
}

/// Waits until `scylla_operator_task_<name>` of the backup `daily` is as wanted. None means absent.
async fn metric_is(test: &Api, name: &str, is_wanted: impl Fn(Option<f64>) -> bool) -> Result<()> {
    let operator = test.operator();
    let pod = operator.running_controller(Controller::Manager).await?;
    let series = format!("scylla_operator_task_{name}{{");
    let namespace = format!("namespace=\"{}\"", test.namespace);
    let parts = [&series, &namespace, "cluster=\"db\"", "type=\"backup\"", "task=\"daily\""];
    eventually(&format!("the metric {name} is as wanted"), async || {
        let page =
            operator.pod_http(Method::GET, name_of(&pod)?, METRICS_PORT, "/metrics", None).await?.text()?;
        let line = page.lines().find(|line| parts.iter().all(|part| line.contains(part)));
        let value = line.and_then(|line| line.rsplit(' ').next()).map(str::parse).transpose()?;
        ensure!(is_wanted(value), "{line:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_backup_is_scheduled_runs_and_goes_with_its_cluster() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        test.apply(&managed("db", &[daily()], &[])).await?;
        let ids = test.scheduled("db").await?;
        let status = eventually("the run has succeeded", async || {
            let status = task_status(&test.get("ScyllaCluster", "db").await?, "daily").clone();
            ensure!(status["lastSuccess"].is_string() && status["nextRun"].is_string(), "{status}");
            Ok(status)
        })
        .await?;
        assert!(text(&status["nextRun"]) > text(&status["lastSuccess"]), "{status}");
        assert_eq!(manager.snapshots(&ids[0]).await?[0]["task_id"], ids[1]);
        column_shows(test, &text(&status["lastSuccess"])[.."2000-01-01".len()]).await?;
        metric_is(test, "last_success_timestamp_seconds", |time| time > Some(1e9)).await?;
        metric_is(test, "last_success_age_seconds", |age| age.is_some_and(|age| age < 3600.0)).await?;
        test.has_event("Registered", "").await?;
        manager.settles_on(0, &[REGISTER, &create("daily")]).await?;

        test.delete("ScyllaCluster", "db").await?;
        manager.forgets().await?;
        metric_is(test, "last_success_timestamp_seconds", |time| time.is_none()).await
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs runs that fail, and lie in the past")]
async fn a_failing_or_overdue_backup_shows_in_a_column_a_condition_an_event_and_a_metric() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        manager.set_faults(json!({"fail_runs": "the bucket is full"})).await?;
        // A task can't have missed runs before its start, so this one starts long ago.
        let backup = json!({
            "name": "daily", "cron": "@daily", "startDate": "2020-01-01T00:00:00Z", "numRetries": 0,
            "location": ["s3:backups"],
        });
        test.apply(&managed("db", &[backup], &[])).await?;
        test.scheduled("db").await?;
        let start = format!("{}/start", path_of(&manager.task("daily").await?));
        manager.sctool(Method::PUT, &start, None).await?;
        let cluster = test.complains("db", "BackupFailing", "the bucket is full").await?;
        let status = task_status(&cluster, "daily");
        ensure!(
            status["lastFailure"].is_string() && text(&status["lastFailureCause"]).contains("is full"),
            "{status}"
        );
        column_shows(test, "Failing").await?;
        metric_is(test, "failing", |value| value == Some(1.0)).await?;

        manager.set_faults(json!({"fail_runs": ""})).await?;
        manager.sctool(Method::PUT, &start, None).await?;
        test.scheduled("db").await?;
        column_shows(test, "20").await?;
        metric_is(test, "failing", |value| value == Some(0.0)).await?;
        metric_is(test, "overdue", |value| value == Some(0.0)).await?;

        // No run has failed since the last success, but none has happened either.
        let ages = json!({"task": "daily", "last_success_secs_ago": WEEK, "last_error_secs_ago": 2 * WEEK});
        manager.backdate(ages).await?;
        test.complains("db", "BackupOverdue", "daily").await?;
        column_shows(test, "Overdue").await?;
        metric_is(test, "overdue", |value| value == Some(1.0)).await?;

        // Bad news is written once too.
        let before = test.writes().await?.len();
        manager.stays_quiet().await?;
        test.stays_quiet("db", before).await
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a run that is held")]
async fn removing_a_task_stops_its_run_first() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        manager.set_faults(json!({"hold_runs": true})).await?;
        test.apply(&managed("db", &[daily()], &[])).await?;
        eventually("the backup runs", async || {
            let task = manager.task("daily").await?;
            ensure!(task["status"] == "RUNNING", "{task}");
            Ok(())
        })
        .await?;
        column_shows(test, "Never").await?;

        test.apply(&managed("db", &[], &[])).await?;
        test.has_event("TaskRemoved", "daily").await?;
        manager.resyncs(2).await?;
        // Its run may have left files, so it is not deleted.
        assert_eq!(manager.writes().await?[2..], [stop("daily")]);
        let task = manager.task("daily").await?;
        assert_eq!(json!([task["enabled"] == true, task["runs"][0]["status"]]), json!([false, "STOPPED"]));
        assert!(task_status(&test.get("ScyllaCluster", "db").await?, "daily").is_null());
        Ok(())
    })
    .await;
}
