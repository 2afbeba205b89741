//! Restores into a cluster that is in use.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{BACKUP, MEMBER, RESTORE, with_storage};
use crate::harness::{self, Api, Rows, eventually};
use crate::ring::{some_rows, text};
use crate::schema::declared;

impl Api {
    async fn execute(&self, statement: &str) -> Result<()> {
        self.member(MEMBER).cql().await?.run(statement).await.map(drop)
    }

    async fn has_index(&self) -> Result<bool> {
        let indexes = self
            .member(MEMBER)
            .cql()
            .await?
            .texts("SELECT JSON index_name FROM system_schema.indexes")
            .await?;
        Ok(indexes.concat().contains("by_value"))
    }

    async fn describe(&self, what: &str) -> Result<String> {
        let result = self.member(MEMBER).cql().await?.run(&format!("DESCRIBE {what}")).await?;
        result.into_rows_result()?.rows::<(String, String, String, String)>()?.map(|row| Ok(row?.3)).collect()
    }
}

#[tokio::test]
async fn a_user_of_one_namespace_brings_a_dropped_table_back_and_overwrites_nothing_unasked() {
    harness::shared(async |test| {
        test.set_keys("wrong").await?;
        test.apply(&with_storage(1)).await?;
        test.says("db", "Degraded", &["BackupStorageUnreachable", "s3:private"]).await?;
        let lives = test.pod_lives().await?;
        test.set_keys("test-secret\r\n").await?;
        // The kubelet updates a Pod's Secrets whenever the Pod changes.
        test.kubectl(&["annotate", "pod", MEMBER, "keys=mended"]).await?;
        test.says("db", "BackupStorageReachable", &["s3:private"]).await?;
        assert_eq!(test.pod_lives().await?, lives);

        test.member(MEMBER).write_rows(&some_rows()).await?;
        test.execute("CREATE INDEX by_value ON test.rows (value)").await?;
        test.kubectl(&["create", "rolebinding", "ann", "--clusterrole=edit", "--user=ann"]).await?;
        let done = test.scylla("backup db --name now --wait --as ann").await?;
        let listed: Value =
            serde_json::from_str(test.scylla("backups db --all-clusters -o json --as ann").await?.trim())?;
        assert_eq!(json!([listed[0]["cluster"], listed[1]]), json!([format!("{}/db", test.namespace), null]));
        let tag = text(&listed[0]["snapshot"]);
        assert!(done.contains(tag), "{done}");

        test.execute("DROP TABLE test.rows").await?;
        test.execute("INSERT INTO spread.rows (key, value) VALUES ('key-0', 'newer')").await?;
        let restore = format!("restore db --snapshot {tag} --as ann");
        test.scylla_refuses(&format!("{restore} --yes"), &["has spread.rows already"]).await?;
        test.scylla_refuses(
            &format!("{restore} --keyspace test.rows"),
            &["only test.rows", "Create test.rows", "--yes"],
        )
        .await?;
        assert!(test.list(RESTORE, "").await?.is_empty() && test.member(MEMBER).read_rows().await.is_err());
        let restore = format!("{restore} --keyspace test.rows --yes");
        test.scylla(&restore).await?;
        assert_eq!(test.member(MEMBER).read_rows().await?, Rows::from_iter(some_rows().into_iter().skip(1)));
        assert!(test.has_index().await? && test.scylla(&restore).await?.contains("already"));

        test.declare(RESTORE, "all", json!({"from": {"backup": "now"}, "existingTables": "Truncate"}))
            .await?;
        assert_eq!(test.member(MEMBER).read_rows().await?, some_rows());
        assert!(test.kubectl(&["events", "--for", "scyllarestore/all"]).await?.contains("Truncated"));

        test.patch(BACKUP, "now", &json!({"spec": {"deletionPolicy": "Delete"}})).await?;
        test.comes_to(BACKUP, "now", "AsExpected").await?;
        test.kubectl(&["delete", BACKUP, "now"]).await?;
        assert!(test.scylla("backups db").await?.contains("No snapshot"));
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_failed_restore_is_abandoned_or_goes_on_and_scheduled_tasks_wait_for_it() {
    harness::shared(async |test| {
        test.set_keys("test-secret").await?;
        let (manager, mut manifest) = (test.manager("db"), with_storage(1));
        manifest["spec"]["repairs"] = json!([{"name": "often", "cron": "@every 10s"}]);
        test.roll_out(&manifest).await?;
        test.member(MEMBER).write_rows(&some_rows()).await?;
        test.execute("CREATE INDEX by_value ON test.rows (value)").await?;
        test.declare(BACKUP, "now", json!({})).await?;
        let is_suspended = async |expected: bool| {
            eventually("the suspension has changed", async || {
                let task = manager.task("often").await?;
                ensure!(task["suspended"] == expected, "{task:#}");
                Ok(())
            })
            .await
        };
        let keeps_tombstones = async || {
            anyhow::Ok(
                cfg!(feature = "real") && test.describe("TABLE test.rows").await?.contains("'disabled'"),
            )
        };

        test.hide_a_file(true).await?;
        test.apply(&declared(RESTORE, "back", json!({"from": {"backup": "now"}, "existingTables": "Merge"})))
            .await?;
        test.comes_to(RESTORE, "back", "Failed").await?;
        assert_eq!([test.has_index().await?, keeps_tombstones().await?], [false, cfg!(feature = "real")]);
        is_suspended(true).await?;
        test.kubectl(&["delete", RESTORE, "back"]).await?;
        assert_eq!([test.has_index().await?, keeps_tombstones().await?], [true, false]);
        is_suspended(false).await?;

        let restore = "restore db --backup now --existing-tables truncate --yes";
        test.scylla_refuses(restore, &["Its run has failed"]).await?;
        test.hide_a_file(false).await?;
        test.scylla(restore).await?;
        assert_eq!(test.member(MEMBER).read_rows().await?, some_rows());
        assert_eq!([test.has_index().await?, keeps_tombstones().await?], [true, false]);
        is_suspended(false).await?;

        for is_stopped in [true, false] {
            test.patch("ScyllaCluster", "db", &json!({"spec": {"stopped": is_stopped}})).await?;
            is_suspended(is_stopped).await?;
        }
        let runs = manager.task("often").await?["runs"].to_string();
        assert!(!runs.contains("another task"), "{runs}");
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(not(feature = "real"), ignore = "needs all of CQL")]
async fn every_part_of_a_schema_comes_back_as_it_was() {
    harness::shared(async |test| {
        test.set_keys("test-secret").await?;
        test.roll_out(&with_storage(1)).await?;
        for statement in [
            r#"CREATE KEYSPACE shop WITH replication = {'class': 'NetworkTopologyStrategy', 'dc': 1} AND tablets = {'enabled': false}"#,
            r#"CREATE TYPE shop.address (street text)"#,
            r#"CREATE TABLE shop."Item" (k int, c int, old int, again int, "a;b" frozen<address>, PRIMARY KEY (k, c))
               WITH CLUSTERING ORDER BY (c DESC) AND comment = 'it''s; here' AND cdc = {'enabled': true}"#,
            r#"CREATE TABLE shop.items (k int PRIMARY KEY, v int, old int, again int)"#,
            r#"INSERT INTO shop.items (k, v, old, again) VALUES (1, 2, 3, 4)"#,
            r#"ALTER TABLE shop.items DROP (old, again)"#,
            r#"ALTER TABLE shop.items ADD again int"#,
            r#"CREATE MATERIALIZED VIEW shop.by_v AS SELECT k, v FROM shop.items WHERE v IS NOT NULL PRIMARY KEY (v, k)"#,
            r#"CREATE INDEX ON shop."Item" ((k), old)"#,
            r#"INSERT INTO shop."Item" (k, c, "a;b") VALUES (1, 1, {street: 'x'}) IF NOT EXISTS"#,
        ] {
            test.execute(statement).await?;
        }
        let observe = async || {
            let cql = test.member(MEMBER).cql().await?;
            let mut seen = vec![test.describe(r#"KEYSPACE shop"#).await?];
            for table in [r#""Item""#, "items", "by_v"] {
                seen.extend(cql.texts(&format!(r#"SELECT JSON * FROM shop.{table}"#)).await?);
            }
            anyhow::Ok(seen)
        };
        let before = observe().await?;
        test.declare(BACKUP, "now", json!({})).await?;
        test.execute(r#"DROP KEYSPACE shop"#).await?;
        let restored = test.declare(RESTORE, "back", json!({"from": {"cluster": "db"}, "countRows": true})).await?;
        assert_eq!((observe().await?, &restored["status"]["rows"]), (before, &json!(2)));
        test.apply(&declared(RESTORE, "again", json!({"from": {"backup": "now"}, "existingTables": "Merge"}))).await?;
        test.comes_to(RESTORE, "again", "ViewNotRestorable").await?;
        Ok(())
    })
    .await;
}
