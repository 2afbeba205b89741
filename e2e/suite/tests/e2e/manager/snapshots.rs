//! No snapshot goes but by its retention, and one brings every row back.
//!
//! With each backup, Manager purges the old snapshots under its cluster's ID whose task it doesn't know.

use anyhow::ensure;
use serde_json::json;

use super::{MEMBER, idle_backup, managed};
use crate::harness::{self, eventually};
use crate::ring::{some_rows, text};

#[tokio::test]
async fn a_renamed_backup_keeps_its_task_and_a_cluster_made_again_gets_a_new_id() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        test.apply(&managed("db", &[idle_backup("old")], &[])).await?;
        let first = test.scheduled("db").await?;
        manager.run("old").await?;

        let renamed = managed("db", &[idle_backup("new")], &[]);
        test.apply(&renamed).await?;
        test.has_event("TaskRemoved", "to keep its snapshots").await?;
        test.scheduled("db").await?;
        manager.run("new").await?;
        manager.stays_quiet().await?;
        let old = manager.task("old").await?;
        assert_eq!(
            json!([
                old["id"],
                old["enabled"],
                old["next_activation"],
                old["success_count"],
                old["properties"]["retention"]
            ]),
            json!([first[1], true, null, 1, 3])
        );

        test.delete("ScyllaCluster", "db").await?;
        test.apply(&renamed).await?;
        assert_ne!(test.scheduled("db").await?[0], first[0]);
        manager.run("new").await?;
        assert_eq!(manager.snapshots(&first[0]).await?.len(), 2);
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(not(feature = "real"), ignore = "needs a Manager that copies data")]
async fn a_backup_brings_every_row_back_into_a_new_cluster() {
    harness::shared(async |test| {
        let backup = |name: &str, location: &str| {
            let mut backup = idle_backup(name);
            backup["location"] = json!([location]);
            backup
        };
        // Manager refuses a bucket that lacks the snapshot, and counts one twice that is named twice.
        let backups =
            [backup("daily", "s3:restores"), backup("local", "dc:s3:restores"), backup("far", "s3:unused")];
        test.apply(&managed("db", &backups, &[])).await?;
        test.scheduled("db").await?;
        test.member(MEMBER).write_rows(&some_rows()).await?;
        test.scylla("run db daily --wait").await?;
        let listed: serde_json::Value = serde_json::from_str(&test.scylla("backups db -o json").await?)?;
        ensure!(listed[1].is_null(), "{listed}");

        test.delete("ScyllaCluster", "db").await?;
        test.kubectl(&["delete", "pvc", &format!("data-{MEMBER}")]).await?;
        test.apply(&managed("db", &backups, &[])).await?;
        test.scheduled("db").await?;
        ensure!(test.member(MEMBER).read_rows().await.is_err(), "the old disk is back");
        test.scylla(&format!("restore db --snapshot {} --yes", text(&listed[0]["snapshot"]))).await?;
        test.has_rows(MEMBER, &some_rows()).await?;
        eventually("tombstones are collected again", async || {
            let cql = test.member(MEMBER).cql().await?;
            let result = cql.run("DESCRIBE TABLE test.rows").await?.into_rows_result()?;
            let (.., statement) = result.first_row::<(String, String, String, String)>()?;
            ensure!(statement.contains("tombstone_gc") && !statement.contains("'disabled'"), "{statement}");
            Ok(())
        })
        .await
    })
    .await;
}
