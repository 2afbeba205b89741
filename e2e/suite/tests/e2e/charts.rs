//! The charts, installed by Helm as a user would.

mod compat;
mod deletion;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::{self, Api, Controller, cluster_manifest, eventually, settings};
use crate::ring::text;

const OPERATOR_CHART: &str = "charts/scylla-operator";
const CRD: &str = "CustomResourceDefinition";
const CRD_NAME: &str = "scyllaclusters.scylla.scylladb.com";
const NEW_FIELD: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/newField";

async fn uninstall_operator(api: &Api) -> Result<()> {
    let operator = api.operator();
    operator.helm(&["uninstall", &settings().operator_release, "--wait"]).await?;
    eventually("the operator's Pods are gone", async || {
        ensure!(operator.list("Pod", "").await?.is_empty(), "a Pod is left");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn uninstalling_the_operator_keeps_the_crd_and_the_clusters() {
    harness::exclusive(async |test| {
        let before = test.apply(&cluster_manifest("db", &[("a", 0)])).await?;

        uninstall_operator(test).await?;
        assert!(test.get(CRD, CRD_NAME).await?["metadata"]["deletionTimestamp"].is_null());

        test.restore_operator().await?;
        assert_eq!(test.get("ScyllaCluster", "db").await?["metadata"]["uid"], before["metadata"]["uid"]);
        Ok(())
    })
    .await;
}

/// Copies the operator's chart into `folder`, with [`NEW_FIELD`] in its CRD. Gives its path.
fn newer_chart(folder: &Path) -> Result<String> {
    let chart = folder.join("newer");
    let copied = std::process::Command::new("cp")
        .arg("-R")
        .args([&settings().root.join(OPERATOR_CHART), &chart])
        .status()?;
    ensure!(copied.success(), "copying the chart failed");
    let file = chart.join("files/scylla.scylladb.com_scyllaclusters.yaml");
    let mut crd: Value = serde_yaml::from_str(&fs::read_to_string(&file)?)?;
    let (parent, field) = NEW_FIELD.rsplit_once('/').context("a pointer has a slash")?;
    crd.pointer_mut(parent).context("the CRD has no spec")?[field] = json!({"type": "string"});
    fs::write(&file, serde_yaml::to_string(&crd)?)?;
    Ok(chart.to_string_lossy().into_owned())
}

/// The values of the installed operator, which name the test's images.
async fn installed_values(api: &Api) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    let get = ["get", "values", &settings().operator_release, "--output", "yaml"];
    fs::write(&file, api.operator().helm(&get).await?)?;
    Ok(file)
}

async fn installed_crds(api: &Api) -> Result<Vec<Value>> {
    let (mut crds, release) = (api.list(CRD, "").await?, &settings().operator_release);
    crds.retain(|crd| crd["metadata"]["annotations"]["meta.helm.sh/release-name"] == **release);
    Ok(crds)
}

/// Gives the CRDs back to the suite's release alone, since Helm won't change a field that has a second owner.
async fn restore_owners(api: &Api, originals: &[Value]) -> Result<()> {
    for original in originals {
        let name = text(&original["metadata"]["name"]);
        // The owners come last, since a patch adds its own.
        for part in ["labels", "annotations", "managedFields"] {
            api.patch(CRD, name, &json!({"metadata": {part: original["metadata"][part]}})).await?;
        }
    }
    Ok(())
}

pub async fn enforce_restricted(api: &Api) -> Result<()> {
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    api.patch("Namespace", &api.namespace, &restricted).await.map(drop)
}

#[tokio::test]
async fn the_crd_upgrades_with_the_chart() {
    harness::exclusive(async |test| {
        let (operator, release) = (test.operator(), &settings().operator_release);
        let scratch = tempfile::tempdir()?;

        operator.helm(&["upgrade", release, &newer_chart(scratch.path())?, "--reuse-values"]).await?;
        assert!(test.get(CRD, CRD_NAME).await?.pointer(NEW_FIELD).is_some());

        operator.helm(&["rollback", release]).await?;
        assert!(test.get(CRD, CRD_NAME).await?.pointer(NEW_FIELD).is_none());
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_operator_works_from_any_namespace_under_restricted_pod_security() {
    harness::exclusive(async |test| {
        let release = &settings().operator_release;
        let values_file = installed_values(test).await?;
        uninstall_operator(test).await?;

        enforce_restricted(test).await?;
        let values = values_file.path().to_string_lossy();
        // The CRD that was kept still names the release in the other namespace.
        test.helm(&["install", release, OPERATOR_CHART, "--values", &values, "--take-ownership"]).await?;
        test.running_controller(Controller::Cluster).await?;
        test.running_controller(Controller::Manager).await?;

        test.apply(&cluster_manifest("db", &[("a", 0)])).await?;
        test.wait_for_condition("db", "Degraded", "False").await?;
        test.get("Service", "db-client").await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn the_scylla_chart_annotates_the_account_that_the_operator_owns() {
    harness::shared(async |test| {
        let racks = format!("racks={}", cluster_manifest("db", &[("a", 0)])["spec"]["datacenter"]["racks"]);
        let release_with_role = async |role: &str| {
            let values = format!("fullnameOverride=db,serviceAccount.annotations.role={role}");
            test.helm(&[
                "upgrade",
                "--install",
                "db",
                "charts/scylla",
                "--set",
                &values,
                "--set-json",
                &racks,
            ])
            .await
        };

        release_with_role("backup").await?;
        let account = eventually("the operator owns the account", async || {
            let account = test.get("ServiceAccount", "db-member").await?;
            let status = &test.get("ScyllaCluster", "db").await?["status"];
            ensure!(account["metadata"]["ownerReferences"][0]["kind"] == "ScyllaCluster", "{status:#}");
            Ok(account)
        })
        .await?;
        assert_eq!(account["metadata"]["annotations"]["role"], "backup");

        release_with_role("restore").await?;
        let upgraded = test.get("ServiceAccount", "db-member").await?;
        assert_eq!(upgraded["metadata"]["annotations"]["role"], "restore");
        // A new account would void the tokens of running members.
        assert_eq!(upgraded["metadata"]["uid"], account["metadata"]["uid"]);
        assert_eq!(upgraded["metadata"]["ownerReferences"], account["metadata"]["ownerReferences"]);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_samples_and_what_the_charts_render_are_accepted() {
    harness::shared(async |test| {
        test.kubectl(&["apply", "--dry-run=server", "--filename", "config/samples"]).await?;
        for (chart, options) in [
            ("charts/scylla", "alternator.enabled=true,stopped=true,podDisruptionBudget.maxUnavailable=2"),
            ("charts/scylla-manager", "scylla.networkPolicy.create=true"),
            (OPERATOR_CHART, "crd.install=false,grafanaDashboard.create=true"),
        ] {
            let options = format!("networkPolicy.create=true,{options}");
            let rendered = test.helm(&["template", "db", chart, "--set", &options]).await?;
            // With no --namespace, since the operator's chart has objects in two.
            harness::run("kubectl", &["apply", "--dry-run=server", "--filename", "-"], &rendered).await?;
        }
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_built_in_roles_cover_scylla_clusters() {
    harness::shared(async |test| {
        for role in ["view", "edit"] {
            test.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]).await?;
        }
        let may = async |user, verb, part| {
            let review = json!({
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SubjectAccessReview",
                "spec": {"user": user, "resourceAttributes": {
                    "namespace": test.namespace,
                    "group": "scylla.scylladb.com",
                    "resource": "scyllaclusters",
                    "subresource": part,
                    "verb": verb,
                }},
            });
            let ask = ["create", "--filename", "-", "--output", "jsonpath={.status.allowed}"];
            anyhow::Ok(test.kubectl_with_input(&ask, &review.to_string()).await? == "true")
        };
        eventually("the roles take effect", async || {
            for (user, verb) in [("view", "list"), ("edit", "list"), ("edit", "patch")] {
                ensure!(may(user, verb, "").await?, "{user} may not {verb}");
            }
            Ok(())
        })
        .await?;
        assert!(!may("view", "patch", "").await?);
        assert!(!may("edit", "patch", "status").await?);
        Ok(())
    })
    .await;
}
