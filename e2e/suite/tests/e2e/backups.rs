//! Backups, restores and clones as objects, judged by the rows.

mod objects;
mod recovery;
mod restoring;

use anyhow::Result;
use serde_json::{Value, json};

use crate::harness::{Api, Rows, cluster_manifest, settings};
use crate::ring::text;

const MEMBER: &str = "db-dc-a-0";
const BACKUP: &str = "ScyllaBackup";
const RESTORE: &str = "ScyllaRestore";

/// A cluster that gets into the bucket `private` by `spec.backupStorage` alone.
fn with_storage(members: i32) -> Value {
    let mut manifest = cluster_manifest("db", &[("a", members)]);
    let endpoint = format!("http://s3.{}.svc:9000", settings().manager_namespace);
    manifest["metadata"] = json!({"name": "db"});
    manifest["spec"]["backupStorage"] = json!({"provider": "S3", "bucket": "private", "endpoint": endpoint, "region": "test", "credentialsSecret": "keys"});
    manifest
}

fn keys(secret_key: &str) -> Value {
    let data = json!({"AWS_ACCESS_KEY_ID": "test-key\n", "AWS_SECRET_ACCESS_KEY": secret_key});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": data})
}

impl Api {
    /// The agents' own config would win over `spec.backupStorage`.
    async fn set_keys(&self, secret_key: &str) -> Result<()> {
        self.kubectl(&["delete", "secret", "scylla-agent-config-secret", "--ignore-not-found"]).await?;
        self.apply(&keys(secret_key)).await.map(drop)
    }

    /// Takes a file of the table `test.rows` out of the cluster's snapshots, or puts it back.
    async fn hide_a_file(&self, is_hidden: bool) -> Result<()> {
        if !cfg!(feature = "real") {
            return self.manager("db").set_faults(json!({"missing_file": is_hidden})).await;
        }
        let id = self.get("ScyllaCluster", "db").await?["status"]["managerId"].take();
        let (folder, kept) = (format!("sst/cluster/{}", text(&id)), format!("../{}", self.namespace));
        let script = match is_hidden {
            true => format!(
                "f=$(find {folder} -path '*/test/table/rows/*-Data.db' | head -1); echo $f >{kept}.name; mv $f {kept}"
            ),
            false => format!("mv {kept} $(cat {kept}.name)"),
        };
        self.in_bucket("private", &script).await
    }

    /// In batches that ScyllaDB takes.
    async fn write_many(&self, count: usize) -> Result<Rows> {
        let all: Vec<_> = (0..count).map(|n| (format!("key-{n}"), format!("value-{n}"))).collect();
        self.member(MEMBER).write_rows(&all[..1].iter().cloned().collect()).await?;
        let cql = self.member(MEMBER).cql().await?;
        for batch in all.chunks(500) {
            cql.write(&batch.iter().cloned().collect()).await?;
        }
        Ok(all.into_iter().collect())
    }
}
