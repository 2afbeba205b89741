//! Deletions that the API server refuses.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{CRD, CRD_NAME, OPERATOR_CHART, installed_crds, restore_owners};
use crate::harness::{self, Api, cluster_manifest, eventually};

/// Waits until a dry run of the deletion is refused with `words`, or goes through if there are none.
async fn deletion_says(test: &Api, object: &[&str], words: Option<&str>) -> Result<()> {
    eventually("the policies are in force", async || {
        let answer = test.kubectl(&[&["delete", "--dry-run=server"], object].concat()).await;
        let is_as_expected = match (&answer, words) {
            (Err(error), Some(words)) => error.to_string().contains(words),
            (answer, words) => answer.is_ok() && words.is_none(),
        };
        ensure!(is_as_expected, "{answer:?}");
        Ok(())
    })
    .await
}

/// As docs/upgrade.md has it.
async fn remove_policies(test: &Api) -> Result<()> {
    let kinds = "validatingadmissionpolicies,validatingadmissionpolicybindings";
    let selector = "app.kubernetes.io/component=scylla-deletion-protection";
    for policy in test.kubectl(&["get", kinds, "--selector", selector, "--output=name"]).await?.lines() {
        test.kubectl(&["patch", policy, "--type=merge", "--patch", r#"{"metadata":{"finalizers":null}}"#])
            .await?;
    }
    test.kubectl(&["delete", kinds, "--selector", selector]).await.map(drop)
}

#[tokio::test]
async fn a_protected_cluster_and_its_namespace_stay_until_that_is_unset() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 0)]);
        manifest["spec"]["deletionProtection"] = true.into();
        test.apply(&manifest).await?;
        test.apply(&cluster_manifest("other", &[("a", 0)])).await?;
        let (cluster, namespace) = (["scyllacluster", "db"], ["namespace", &test.namespace]);
        deletion_says(test, &cluster, Some("it has spec.deletionProtection")).await?;
        deletion_says(test, &namespace, Some("ScyllaCluster db has spec.deletionProtection")).await?;
        deletion_says(test, &["scyllacluster", "other"], None).await?;

        test.patch("ScyllaCluster", "db", &json!({"spec": {"deletionProtection": false}})).await?;
        deletion_says(test, &cluster, None).await?;
        deletion_says(test, &namespace, None).await
    })
    .await;
}

#[tokio::test]
async fn deleting_the_plain_manifests_twice_leaves_the_crd() {
    harness::exclusive(async |test| {
        let before = test.apply(&cluster_manifest("db", &[("a", 0)])).await?;
        let (crd, refusal) = (["crd", CRD_NAME], "would delete every ScyllaCluster");
        remove_policies(test).await?;
        deletion_says(test, &crd, None).await?;

        let originals = installed_crds(test).await?;
        // The daemons' namespace is that of the suite's own installation.
        let values = "replicas=0,nodeController.enabled=false";
        let manifests = test.helm(&["template", "plain", OPERATOR_CHART, "--set", values]).await?;
        test.kubectl_with_input(&["apply", "--server-side", "--force-conflicts", "-f", "-"], &manifests)
            .await?;
        deletion_says(test, &crd, Some(refusal)).await?;
        for _ in 0..2 {
            let answer = test.kubectl_with_input(&["delete", "-f", "-"], &manifests).await;
            ensure!(answer.as_ref().is_err_and(|error| error.to_string().contains(refusal)), "{answer:?}");
        }
        assert!(test.get(CRD, CRD_NAME).await?["metadata"]["deletionTimestamp"].is_null());
        assert_eq!(test.get("ScyllaCluster", "db").await?["metadata"]["uid"], before["metadata"]["uid"]);

        test.kubectl(&["annotate", "crd", CRD_NAME, "scylla-operator.scylladb.com/allow-deletion=true"])
            .await?;
        let allowed = deletion_says(test, &crd, None).await;
        test.kubectl(&["annotate", "crd", CRD_NAME, "scylla-operator.scylladb.com/allow-deletion-"]).await?;
        restore_owners(test, &originals).await?;
        allowed.and(remove_policies(test).await)
    })
    .await;
}
