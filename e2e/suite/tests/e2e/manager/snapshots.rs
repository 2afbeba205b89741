//! No snapshot goes but by its retention.
//!
//! With each backup, Manager purges the old snapshots under its cluster's ID whose task it doesn't know.

use anyhow::Result;
use serde_json::json;

use super::{idle_backup, managed};
use crate::harness::{self, Api, elements, path_of};

const OLD_TAG: &str = "sm_20200101000000UTC";

impl Api {
    /// Runs a shell script in the folder where the real agents keep a bucket's backups.
    pub async fn in_bucket(&self, bucket: &str, script: &str) -> Result<()> {
        // The signal makes the S3 server read the folder again.
        let script = format!("cd /data/{bucket}/backup; {script}; kill -HUP 1");
        self.managers_home().kubectl(&["exec", "deployment/s3", "--", "sh", "-ec", &script]).await.map(drop)
    }

    /// Manager reads a snapshot's age from the names of its manifests.
    async fn age_snapshots(&self, cluster_id: &str) -> Result<()> {
        let rename = format!(r#"mv -n "$f" "${{f%_tag_*}}_tag_{OLD_TAG}_manifest.json.gz""#);
        let manifests = format!("$(find meta/cluster/{cluster_id} -type f ! -name '*{OLD_TAG}*')");
        self.in_bucket("backups", &format!("for f in {manifests}; do {rename}; done")).await
    }
}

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
#[cfg_attr(not(feature = "real"), ignore = "needs a real bucket")]
async fn snapshots_over_30_days_old_outlive_a_rename_a_lost_store_and_their_cluster() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        let old_snapshots = async |cluster_id: &str| {
            let groups = manager.snapshots(cluster_id).await?;
            let infos = groups.iter().flat_map(|group| elements(&group["snapshot_info"]));
            anyhow::Ok(infos.filter(|info| info["snapshot_tag"] == OLD_TAG).count())
        };
        let back_up = async |task: &str| {
            let cluster_id = test.scheduled("db").await?.remove(0);
            manager.run(task).await?;
            test.age_snapshots(&cluster_id).await?;
            anyhow::Ok(cluster_id)
        };
        test.apply(&managed("db", &[idle_backup("old")], &[])).await?;
        let first = back_up("old").await?;
        let renamed = managed("db", &[idle_backup("new")], &[]);
        test.apply(&renamed).await?;
        back_up("new").await?;
        assert_eq!(old_snapshots(&first).await?, 2);

        manager.deregister().await?;
        let second = back_up("new").await?;
        test.delete("ScyllaCluster", "db").await?;
        test.apply(&renamed).await?;
        let third = back_up("new").await?;
        assert_eq!([old_snapshots(&first).await?, old_snapshots(&second).await?], [2, 1]);

        // Manager does take these for old: once a person deletes their task, the next backup purges them.
        let task = manager.task("new").await?;
        test.apply(&managed("db", &[idle_backup("last")], &[])).await?;
        test.scheduled("db").await?;
        manager.sctool(http::Method::DELETE, &path_of(&task), None).await?;
        assert_eq!(old_snapshots(&third).await?, 1);
        manager.run("last").await?;
        assert_eq!(old_snapshots(&third).await?, 0);
        Ok(())
    })
    .await;
}
