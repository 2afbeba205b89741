//! The operator's chart where the Go operator's CRD and release are.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    CRD, CRD_NAME, NEW_FIELD, OPERATOR_CHART, enforce_restricted, installed_crds, installed_values,
    newer_chart, restore_owners, uninstall_operator,
};
use crate::harness::{self, Api, Controller, cluster_manifest, settings};
use crate::ring::text;

const THEIRS: &str = "scylla-operator";
const OURS: &str = "scylla";
const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";
/// The Go operator has this CRD too, beside ScyllaCluster's.
const TASKS_CRD: &str = "scylladbmanagertasks.scylla.scylladb.com";

/// Makes the CRD one that kubectl wrote, with another schema and none of Helm's marks.
async fn disown_crd(test: &Api, ours: &Value) -> Result<()> {
    let mut spec = ours["spec"].clone();
    spec["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let metadata = json!({"name": ours["metadata"]["name"], "managedFields": [{}]});
    let crd = json!({"apiVersion": ours["apiVersion"], "kind": CRD, "metadata": metadata, "spec": spec});
    test.kubectl_with_input(&["replace", "--filename", "-"], &crd.to_string()).await.map(drop)
}

/// A chart whose objects have the names that the Go operator's have. It runs nothing.
fn their_chart(folder: &Path) -> Result<String> {
    let labels = json!({"app.kubernetes.io/name": THEIRS, "app.kubernetes.io/instance": THEIRS});
    let pod =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "none"}]}});
    let object = |api, kind, name| json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}});
    let mut deployment = object("apps/v1", "Deployment", THEIRS);
    deployment["spec"] = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": pod});
    let roles =
        ["scylladb:controller:operator", "scyllacluster-member", "scyllacluster-view", "scyllacluster-edit"];
    let roles = roles.map(|name| object("rbac.authorization.k8s.io/v1", "ClusterRole", name));
    let objects = [deployment, object("v1", "ServiceAccount", THEIRS)].into_iter().chain(roles);

    let chart = folder.join("theirs");
    fs::create_dir_all(chart.join("templates"))?;
    fs::write(chart.join("Chart.yaml"), format!("{{apiVersion: v2, name: {THEIRS}, version: 1.21.1}}"))?;
    fs::write(
        chart.join("templates/all.yaml"),
        objects.map(|one| format!("---\n{one:#}\n")).collect::<String>(),
    )?;
    Ok(chart.to_string_lossy().into_owned())
}

async fn move_in_and_out(test: &Api, crds: &[Value]) -> Result<()> {
    let (original, tasks) = (&test.get(CRD, CRD_NAME).await?, &test.get(CRD, TASKS_CRD).await?);
    let (scratch, values) = (tempfile::tempdir()?, installed_values(test).await?);
    let values = values.path().to_string_lossy();
    let live = async || {
        let crd = test.get(CRD, CRD_NAME).await?;
        let metadata = &crd["metadata"];
        ensure!(metadata["uid"] == original["metadata"]["uid"] && metadata["deletionTimestamp"].is_null());
        Ok(crd)
    };
    let has_our_schema = async || anyhow::Ok(live().await?.pointer(SCHEMA) == original.pointer(SCHEMA));

    // Whether or not it gets through, an upgrade must not delete a CRD that was replaced under it.
    disown_crd(test, original).await?;
    let upgrade = ["upgrade", &settings().operator_release, OPERATOR_CHART, "--reuse-values", "--no-hooks"];
    _ = test.operator().helm(&upgrade).await;
    uninstall_operator(test).await?;
    disown_crd(test, original).await?;
    disown_crd(test, tasks).await?;
    // Manager's store needs our other CRDs, so they can't be deleted. The new release inherits them.
    let marks = json!({"meta.helm.sh/release-name": OURS, "meta.helm.sh/release-namespace": test.namespace});
    let names = crds.iter().map(|crd| text(&crd["metadata"]["name"]));
    for name in names.filter(|name| ![CRD_NAME, TASKS_CRD].contains(name)) {
        test.patch(CRD, name, &json!({"metadata": {"annotations": marks}})).await?;
    }
    ensure!(!has_our_schema().await?);

    test.helm(&["install", THEIRS, &their_chart(scratch.path())?]).await?;
    test.apply(&cluster_manifest("db", &[("a", 0)])).await?;
    let in_place = test.helm(&["upgrade", THEIRS, OPERATOR_CHART]).await;
    ensure!(in_place.is_err_and(|error| error.to_string().contains("under another name")));

    enforce_restricted(test).await?;
    test.helm(&["install", OURS, OPERATOR_CHART, "--values", &values, "--set", "image.repository=scylladb"])
        .await?;
    ensure!(has_our_schema().await?);
    ensure!(test.get(CRD, TASKS_CRD).await?.pointer(SCHEMA) == tasks.pointer(SCHEMA));
    ensure!(
        test.find("ClusterRole", "scylla-scylla-operator-crd").await?.is_none(),
        "the Job's rights are left"
    );
    test.rolled_out("db").await?;

    test.helm(&["uninstall", THEIRS]).await?;
    test.helm(&["upgrade", OURS, &newer_chart(scratch.path())?, "--reuse-values"]).await?;
    ensure!(live().await?.pointer(NEW_FIELD).is_some());
    test.helm(&["rollback", OURS]).await?;
    ensure!(has_our_schema().await?);
    test.running_controller(Controller::Manager).await?;
    test.roll_out(&cluster_manifest("later", &[("a", 0)])).await?;

    test.helm(&["uninstall", OURS]).await?;
    ensure!(has_our_schema().await?);
    test.get("ScyllaCluster", "db").await.map(drop)
}

#[tokio::test]
async fn a_plain_install_beside_the_go_release_keeps_our_schema_in_its_crd() {
    harness::exclusive(async |test| {
        let originals = installed_crds(test).await?;
        let outcome = move_in_and_out(test, &originals).await;
        test.helm(&["uninstall", OURS, "--ignore-not-found"]).await?;
        restore_owners(test, &originals).await?;
        outcome
    })
    .await;
}
