//! Members leave and are replaced, and no row is lost.

mod dead_nodes;
mod independence;
mod last_replicas;
mod leaving;
mod moving;
mod recovering;
mod replacing;
mod scaling;
mod tablets;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{Api, elements, eventually, name_of};
use crate::ring::some_rows;

const THREE: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-b-0"];
const DECOMMISSION: &str = "decommission";

async fn wipe_and_ask_for_replacement(test: &Api, member: &str) -> Result<()> {
    test.edit_files(member, "rm -r ./*").await?;
    test.delete("Pod", member).await?;
    test.says("db", "Degraded", &["MemberLost", &format!("label service {member} scylla/replace=")]).await?;
    test.scylla(&format!("replace {member} --yes")).await.map(drop)
}

impl Api {
    /// Rolls out a cluster of these members, and gives it rows. Returns the host IDs.
    async fn with_rows(&self, manifest: &Value, members: &[&str], replicas: usize) -> Result<Vec<String>> {
        self.roll_out(manifest).await?;
        let hosts = self.one_ring(members).await?;
        self.member(members[0]).write_copies(&some_rows(), replicas).await?;
        Ok(hosts)
    }

    async fn set_members(&self, rack: usize, members: u32) -> Result<()> {
        let patch = json!([{"op": "replace", "path": format!("/spec/datacenter/racks/{rack}/members"), "value": members}]);
        self.kubectl(&["patch", "scyllacluster", "db", "--type=json", "-p", &patch.to_string()])
            .await
            .map(drop)
    }

    /// How often a member's ScyllaDB has logged this call, in its present container.
    async fn calls_to(&self, member: &str, name: &str) -> Result<usize> {
        Ok(self.member(member).log().await?.calls(name).len())
    }

    async fn member_status(&self, member: &str) -> Result<Value> {
        let cluster = self.get("ScyllaCluster", "db").await?;
        let found =
            elements(&cluster["status"]["memberStatuses"]).iter().find(|status| status["name"] == member);
        Ok(found.cloned().unwrap_or_default())
    }

    /// Waits until the cluster is at rest with exactly `members`, and each of them reads every row.
    async fn whole_with_rows(&self, members: &[&str]) -> Result<Vec<String>> {
        self.rolled_out("db").await?;
        let hosts = self.one_ring(members).await?;
        for member in members {
            self.has_rows(member, &some_rows()).await?;
        }
        for (kind, selector) in
            [("PersistentVolumeClaim", ""), ("Service", "scylla/rack"), ("Pod", "scylla/rack")]
        {
            let found = self.list(kind, selector).await?;
            let names = found
                .iter()
                .map(|object| Ok(name_of(object)?.trim_start_matches("data-")))
                .collect::<Result<Vec<_>>>()?;
            ensure!(names == members, "{kind}s: {names:?}");
        }
        Ok(hosts)
    }

    /// Waits until `member` is Ready as another host than `old`.
    async fn replaced(&self, member: &str, old: &str) -> Result<()> {
        eventually(&format!("{member} is a new host"), async || {
            let status = self.member_status(member).await?;
            ensure!(
                status["state"] == "Ready" && status["hostId"] != old,
                "{:#}",
                self.get("ScyllaCluster", "db").await?["status"]
            );
            Ok(())
        })
        .await
    }
}
