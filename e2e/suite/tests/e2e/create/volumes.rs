//! Volumes outlive their cluster, and an empty one never founds a second ring.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::THREE;
use crate::harness::{self, Api, cluster_manifest, eventually, settings};
use crate::ring::{HOST_ID, some_rows};

async fn delete_cluster(test: &Api) -> Result<()> {
    test.delete("ScyllaCluster", "db").await?;
    for member in THREE {
        test.wait_until_gone("Pod", member).await?;
    }
    ensure!(test.list("PersistentVolumeClaim", "").await?.len() == 3, "a claim went with the cluster");
    Ok(())
}

async fn view(test: &Api, member: &str) -> Result<Value> {
    test.pod_http(http::Method::GET, member, 8080, "/ring", None).await?.json()
}

#[tokio::test]
async fn a_deleted_cluster_returns_from_its_claims_even_without_the_first() {
    harness::shared(async |test| {
        let manifest = cluster_manifest("db", &[("a", 2), ("b", 1)]);
        test.roll_out(&manifest).await?;
        let hosts = test.one_ring(&THREE).await?;
        test.member(THREE[0]).write_rows(&some_rows()).await?;

        // At once, while Kubernetes still removes the old objects.
        let bundle = async || anyhow::Ok(test.get("ConfigMap", "db-local-serving-ca").await?["data"].take());
        let (trusted, mut older) = (bundle().await?, manifest.clone());
        test.delete("ScyllaCluster", "db").await?;
        older["spec"]["version"] = settings().releases.old.as_str().into();
        test.apply(&older).await?;
        test.says(
            "db",
            "Degraded",
            &["UnsupportedUpgrade", &format!("stay on {}", settings().scylla_version)],
        )
        .await?;
        test.roll_out(&manifest).await?;
        assert_eq!(bundle().await?, trusted);
        assert_eq!(test.one_ring(&THREE).await?, hosts);
        test.has_rows(THREE[2], &some_rows()).await?;

        // The Go operator's claims have no record, so only the disks can tell.
        delete_cluster(test).await?;
        test.kubectl(&["delete", "pvc", "data-db-dc-a-0"]).await?;
        let forget = json!({"metadata": {"annotations": {HOST_ID: null}}});
        for member in &THREE[1..] {
            test.patch("PersistentVolumeClaim", &format!("data-{member}"), &forget).await?;
        }
        test.apply(&manifest).await?;
        test.says(
            "db",
            "Progressing",
            &["db-dc-a-0 can't join yet", &format!("nodetool removenode {}", hosts[0])],
        )
        .await?;
        test.has_rows(THREE[1], &some_rows()).await?;
        let empty = view(test, THREE[0]).await?;
        assert_eq!([&empty["phase"], &empty["disk"]], ["AwaitingOrder", "Empty"]);

        // The other advice. ScyllaDB removes no host whose tablets have nowhere to go.
        test.kubectl(&["label", "service", THREE[0], "scylla/replace="]).await?;
        test.rolled_out("db").await?;
        assert_eq!(test.one_ring(&THREE).await?[1..], hosts[1..]);
        test.has_rows(THREE[0], &some_rows()).await
    })
    .await;
}

#[tokio::test]
async fn the_only_member_does_not_start_over_on_a_wiped_disk() {
    harness::shared(async |test| {
        let member = "db-dc-a-0";
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        test.edit_files(member, "rm -r ./*").await?;
        test.delete("Pod", member).await?;
        test.says("db", "Degraded", &["MemberLost", member]).await?;
        eventually("the disk is still empty", async || {
            let view = view(test, member).await?;
            ensure!([&view["phase"], &view["disk"]] == ["DiskLost", "Empty"], "{view}");
            Ok(())
        })
        .await
    })
    .await;
}

#[tokio::test]
async fn a_namespace_goes_away_even_if_its_secrets_go_first() {
    harness::shared(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 2)])).await?;
        test.kubectl(&["delete", "secrets", "--all", "--wait=false"]).await?;
        test.delete("Namespace", &test.namespace).await?;
        test.wait_until_gone("Namespace", &test.namespace).await
    })
    .await;
}
