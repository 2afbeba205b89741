//! What an installation of the Go operator looks like from outside. Nothing here reconciles.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::{Api, eventually, settings};

pub const GROUP: &str = "scylla.scylladb.com";
pub const MEMBER_ROLE: &str = "scyllacluster-member";
const KINDS: [&str; 4] = [
    "ScyllaDBDatacenter",
    "ScyllaDBDatacenterNodesStatusReport",
    "ScyllaDBManagerClusterRegistration",
    "ScyllaDBManagerTask",
];
/// On the objects that no namespace takes with it.
const OURS: &str = "e2e=go-operator";

fn plural(kind: &str) -> String {
    kind.to_lowercase() + "s"
}

fn global(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": {"e2e": "go-operator"}}})
}

fn cluster_role(name: &str, rules: Value) -> Value {
    let mut role = global("rbac.authorization.k8s.io/v1", "ClusterRole", name);
    role["rules"] = rules;
    role
}

pub async fn install(test: &Api) -> Result<()> {
    // That one is ours too.
    for kind in KINDS.into_iter().filter(|kind| *kind != "ScyllaDBManagerTask") {
        let mut crd = global(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            &format!("{}.{GROUP}", plural(kind)),
        );
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        crd["spec"] = json!({
            "group": GROUP, "scope": "Namespaced", "names": {"kind": kind, "plural": plural(kind)},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
        });
        test.apply(&crd).await?;
    }
    // kubectl fails on a CRD that has no condition yet.
    let wait = ["wait", "--for=condition=Established", "crd", "--selector", OURS];
    eventually("the CRDs are served", async || test.kubectl(&wait).await).await?;
    release_leftovers(test).await?;
    let reads = json!([{"apiGroups": [""], "resources": ["services", "configmaps"], "verbs": ["get"]}]);
    test.apply(&cluster_role(MEMBER_ROLE, reads)).await?;

    let labels =
        json!({"app.kubernetes.io/name": "scylla-operator", "app.kubernetes.io/instance": "scylla-operator"});
    let image = format!("{}:{}", settings().agent_repository, settings().agent_version);
    let pod = json!({
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "scylla-operator", "image": image, "command": ["sleep", "1000000"]}],
    });
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    test.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "scylla-operator"}, "spec": spec}))
        .await?;
    let held = json!({"holderIdentity": "go", "leaseDurationSeconds": 3600, "renewTime": format!("{:.6}", Timestamp::now())});
    let metadata = json!({"name": "scylla-operator-lock"});
    test.apply(
        &json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": held}),
    )
    .await?;
    Ok(())
}

/// A failed run leaves objects with finalizers, and a webhook that guards them.
async fn release_leftovers(test: &Api) -> Result<()> {
    test.kubectl(&["delete", "validatingwebhookconfigurations", "--selector", OURS]).await?;
    let columns = "--output=custom-columns=:.metadata.namespace,:.kind,:.metadata.name";
    let listed =
        test.kubectl(&["get", &KINDS.join(","), "--all-namespaces", "--no-headers", columns]).await?;
    for line in listed.lines() {
        if let [namespace, kind, name] = line.split_whitespace().collect::<Vec<_>>()[..] {
            let release =
                ["patch", kind, name, "--type=merge", r#"--patch={"metadata": {"finalizers": null}}"#];
            test.in_namespace(namespace).kubectl(&release).await?;
        }
    }
    Ok(())
}

/// Its server doesn't exist, so it refuses every edit, but only in the test's namespace.
pub async fn guard_with_webhook(test: &Api) -> Result<()> {
    let mut configuration =
        global("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "scylla-operator");
    configuration["webhooks"] = json!([{
        "name": format!("webhook.{GROUP}"), "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": test.namespace, "name": "scylla-operator-webhook"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": test.namespace}},
        "rules": [{"apiGroups": [GROUP], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["*"]}],
    }]);
    test.apply(&configuration).await?;
    eventually("the webhook refuses edits", async || {
        let edit = test.kubectl(&["annotate", "--dry-run=server", "scyllacluster", "db", "edited=yes"]).await;
        ensure!(
            edit.as_ref().is_err_and(|error| error.to_string().contains("failed calling webhook")),
            "{edit:?}"
        );
        Ok(())
    })
    .await
}

pub async fn stop(test: &Api) -> Result<()> {
    test.kubectl(&["scale", "deployment", "scylla-operator", "--replicas=0"]).await?;
    eventually("the Go operator's Pod is gone", async || {
        ensure!(
            test.list("Pod", "app.kubernetes.io/name=scylla-operator").await?.is_empty(),
            "it is still there"
        );
        Ok(())
    })
    .await
}

pub async fn release_lease(test: &Api) -> Result<()> {
    test.patch("Lease", "scylla-operator-lock", &json!({"spec": {"holderIdentity": ""}})).await.map(drop)
}

/// A user who may do all of a handover, except to delete the Go operator's own objects.
pub async fn user_without_the_last_rights(test: &Api) -> Result<&'static str> {
    let user = "almost-admin";
    let others = ["", "apps", "batch", "policy"].map(str::to_owned);
    let more = ["admissionregistration", "coordination", "networking", "rbac.authorization"]
        .map(|it| format!("{it}.k8s.io"));
    let rules = json!([
        {"apiGroups": ([others, more].concat()), "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [GROUP], "resources": ["*"], "verbs": ["get", "list", "patch", "update"]},
    ]);
    test.apply(&cluster_role(user, rules)).await?;
    let mut binding = global("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", user);
    binding["roleRef"] =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": user});
    binding["subjects"] = json!([{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": user}]);
    test.apply(&binding).await?;
    eventually("the user has its rights", async || {
        test.kubectl(&["auth", "can-i", "list", "pods", "--as", user]).await
    })
    .await?;
    Ok(user)
}

/// Returns once the CRDs are gone, which a finalizer left on any of their objects would prevent.
pub async fn uninstall(test: &Api) -> Result<()> {
    test.kubectl(&["delete", "crd,clusterrole,clusterrolebinding", "--selector", OURS]).await.map(drop)
}
