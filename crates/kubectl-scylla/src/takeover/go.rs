//! What the Go operator 1.21 calls things, and how to tell its objects from others'.

use serde_json::{Value, json};

use crate::kind::Kind;
use crate::object::{Object, items, text};

pub const LEASE: &str = "scylla-operator-lock";
pub const MEMBER_ROLE: &str = "scyllacluster-member";
pub const FINALIZER_PREFIX: &str = "scylla-operator.scylladb.com/";

pub const DECOMMISSIONED: &str = "scylla/decommissioned";
pub const REPLACING: &str = "internal.scylla-operator.scylladb.com/replacing-node-hostid";
pub const RING_HASH: &str = "internal.scylla-operator.scylladb.com/current-token-ring-hash";
pub const CLEANED_RING_HASH: &str = "internal.scylla-operator.scylladb.com/last-cleaned-up-token-ring-hash";
/// Without `true` here, a new Pod waits for a ConfigMap that only the Go operator writes.
pub const FORCE_IGNITION: &str = "internal.scylla-operator.scylladb.com/force-ignition-value";

const PROGRAM: &str = "scylla-operator";
const GROUP: &str = "scylla.scylladb.com";

/// Whether a StatefulSet or Pod has the Go operator's template.
pub fn built(workload: &Object) -> bool {
    let is_go = |name| matches!(name, "scylladb-api-status-probe" | "scylladb-ignition");
    workload.containers().iter().any(|container| is_go(text(&container["name"])))
}

/// Whether a Deployment or Pod runs the Go operator's controllers, or is about to.
///
/// Its image also runs webhooks, sidecars and node set-up, and our own Pods share its name label.
pub fn runs_operator(workload: &Object) -> bool {
    let is_idle = match workload.kind {
        Kind::POD => matches!(text(&workload.status()["phase"]), "Succeeded" | "Failed"),
        _ => workload.spec()["replicas"] == 0,
    };
    let labels = &workload.pod()["metadata"]["labels"];
    if is_idle || !labels[scylla_api::labels::CLUSTER].is_null() {
        return false;
    }
    let is_ours = matches!(
        text(&labels["app.kubernetes.io/component"]),
        "cluster-controller" | "manager-controller" | "crd"
    );
    let has_label = labels["app.kubernetes.io/name"] == PROGRAM && !is_ours;
    workload.containers().iter().any(|container| {
        let line = items(&container["command"]).iter().chain(items(&container["args"]));
        let words = line.flat_map(|part| text(part).split_whitespace());
        let words: Vec<_> = words.filter(|word| !word.starts_with('-')).collect();
        let has_image = is_program(text(&container["image"]))
            || items(&container["env"]).iter().any(|variable| variable["name"] == "SCYLLA_OPERATOR_IMAGE");
        has_image && words.first().is_none_or(|first| is_controller_command(first))
            || words.windows(2).any(|pair| is_program(pair[0]) && is_controller_command(pair[1]))
            || has_label && !words.contains(&"run-webhook-server")
    })
}

/// For an image, or the path of a file.
fn is_program(path: &str) -> bool {
    path.rsplit('/').next().and_then(|last| last.split([':', '@']).next()) == Some(PROGRAM)
}

/// Up to 1.17, Manager's tasks had a controller of their own.
fn is_controller_command(word: &str) -> bool {
    matches!(word, "operator" | "manager-controller")
}

/// Policy engines may watch ScyllaClusters too, and their webhooks must stay.
pub fn is_webhook(webhook: &Value) -> bool {
    let mut groups = items(&webhook["rules"]).iter().flat_map(|rule| items(&rule["apiGroups"]));
    text(&webhook["name"]).ends_with(GROUP) && groups.any(|group| group == GROUP)
}

/// Nothing would update these again. Those of manager-controller have such names too.
pub fn is_condition(kind: &str) -> bool {
    let parts = ["ControllerAvailable", "ControllerProgressing", "ControllerDegraded"];
    parts.iter().any(|part| kind.strip_suffix(part).is_some_and(|controller| controller != "Manager"))
}

/// What its containers ask of the API, for when its ClusterRole has been removed already.
pub fn member_rules() -> Value {
    let rule = |group: &str, resources: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    json!([
        rule("", &["pods", "services"], &["get", "list", "watch", "patch", "update"]),
        rule("", &["configmaps", "secrets"], &["get", "list", "watch"]),
        rule("", &["events"], &["create", "patch", "update"]),
        rule("apps", &["statefulsets"], &["get", "list", "watch"]),
        rule(GROUP, &[&Kind::GO_STATUS_REPORT.plural()], &["get", "list", "watch"]),
    ])
}
