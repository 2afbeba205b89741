//! What the Go operator 1.21 calls things, and how to tell its objects from others'.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::kind;
use crate::object::{Object, items, text, time};

pub const LEASE: &str = "scylla-operator-lock";
pub const MEMBER_ROLE: &str = "scyllacluster-member";
/// The name label of its DaemonSets, and the name of their ClusterRole.
pub const NODE_CONFIG_APP: &str = "scylla-node-config";
pub const FINALIZER_PREFIX: &str = "scylla-operator.scylladb.com/";

pub const DECOMMISSIONED: &str = "scylla/decommissioned";
pub const REPLACING: &str = "internal.scylla-operator.scylladb.com/replacing-node-hostid";
pub const RING_HASH: &str = "internal.scylla-operator.scylladb.com/current-token-ring-hash";
pub const CLEANED_RING_HASH: &str = "internal.scylla-operator.scylladb.com/last-cleaned-up-token-ring-hash";
/// Without `true` here, a new Pod waits for a ConfigMap that only the Go operator writes.
pub const FORCE_IGNITION: &str = "internal.scylla-operator.scylladb.com/force-ignition-value";

const PROGRAM: &str = "scylla-operator";
const OPENSHIFT_SECURITY: &str = "security.openshift.io";
pub const GROUP: &str = "scylla.scylladb.com";

/// Whether a StatefulSet or Pod has the Go operator's template.
pub fn built(workload: &Object) -> bool {
    let is_go = |name| matches!(name, "scylladb-api-status-probe" | "scylladb-ignition");
    workload.containers().iter().any(|container| is_go(text(&container["name"])))
}

/// Whether a Deployment or Pod runs the Go operator's controllers, or is about to.
///
/// Its image also runs webhooks, sidecars and node set-up, and our own Pods share its name label.
pub fn runs_operator(workload: &Object) -> bool {
    !is_idle(workload) && is_operator(workload)
}

pub fn is_idle(workload: &Object) -> bool {
    match workload.kind {
        kind::POD => matches!(text(&workload.status()["phase"]), "Succeeded" | "Failed"),
        _ => workload.spec()["replicas"] == 0,
    }
}

pub const CONTROLLERS: [&str; 5] = [
    "cluster-controller",
    "manager-controller",
    "monitoring-controller",
    "node-controller",
    "schema-controller",
];

/// Whether a Deployment or Pod is one of this operator's controllers.
pub fn is_our_controller(workload: &Object) -> bool {
    let component = text(&workload.pod()["metadata"]["labels"]["app.kubernetes.io/component"]);
    let is_named = |container: &Value| container["name"] == component;
    CONTROLLERS.contains(&component) && workload.containers().iter().any(is_named)
}

/// Whether a Deployment is the server of the Go operator's webhooks.
pub fn is_webhook_server(workload: &Object) -> bool {
    workload.containers().iter().any(|container| {
        is_program(text(&container["image"]))
            && items(&container["args"]).contains(&json!("run-webhook-server"))
    })
}

/// Like [`runs_operator`], for one that may be stopped.
pub fn is_operator(workload: &Object) -> bool {
    let labels = &workload.pod()["metadata"]["labels"];
    if !labels[scylla_api::labels::CLUSTER].is_null() {
        return false;
    }
    let component = text(&labels["app.kubernetes.io/component"]);
    let is_ours = CONTROLLERS.contains(&component) || component == "crd";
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

/// Each says where the Go operator runs, and how to stop it.
pub fn signs_of_life(objects: &[Object], now: Timestamp) -> Vec<String> {
    let of = |kind| objects.iter().filter(move |object| object.kind == kind);
    let mut signs = Vec::new();
    for deployment in of(kind::DEPLOYMENT).filter(|it| runs_operator(it)) {
        let (namespace, name) = (deployment.namespace(), deployment.name());
        signs.push(format!(
            "Deployment {namespace}/{name} runs the Go operator. Stop it: \
             kubectl scale deployment {name} --namespace {namespace} --replicas=0"
        ));
    }
    for pod in of(kind::POD).filter(|it| runs_operator(it)) {
        signs.push(format!(
            "Pod {}/{} runs the Go operator. Wait until it is gone.",
            pod.namespace(),
            pod.name()
        ));
    }
    for lease in of(kind::LEASE) {
        let spec = lease.spec();
        let term = SignedDuration::from_secs(spec["leaseDurationSeconds"].as_i64().unwrap_or_default());
        let left = time(&spec["renewTime"]).map(|renewed| term.saturating_sub(now.duration_since(renewed)));
        let holder = text(&spec["holderIdentity"]);
        if let Some(left) = left.filter(|left| left.is_positive() && !holder.is_empty()) {
            signs.push(format!(
                "A Go operator, {holder}, holds the Lease {}/{}. Stop it. If it has just stopped, the Lease \
                 runs out in {} s.",
                lease.namespace(),
                lease.name(),
                left.as_secs().saturating_add(1)
            ));
        }
    }
    signs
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

/// Whether this entry of `managedFields` is that of the program that made the object.
pub fn is_makers_entry(entry: &Value) -> bool {
    entry["operation"] == "Update" && entry["fieldsV1"]["f:metadata"]["f:ownerReferences"].is_object()
}

/// What its containers ask of the API, for when its ClusterRole has been removed already.
pub fn member_rules() -> Value {
    let rule = |group: &str, resources: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    json!([
        rule("", &["pods", "services"], &["get", "list", "watch", "patch", "update"]),
        rule("", &["configmaps", "secrets"], &["get", "list", "watch"]),
        rule("", &["events"], &["create", "patch", "update"]),
        rule("apps", &["statefulsets"], &["get", "list", "watch"]),
        rule(GROUP, &[kind::GO_STATUS_REPORT.plural], &["get", "list", "watch"]),
        {"apiGroups": [OPENSHIFT_SECURITY], "resources": ["securitycontextconstraints"], "resourceNames": ["privileged"], "verbs": ["use"]},
    ])
}

pub fn is_scc_rule(rule: &Value) -> bool {
    items(&rule["apiGroups"]).iter().any(|group| group == OPENSHIFT_SECURITY)
}

/// The Role and RoleBinding that keep such rules after the migration.
pub fn scc_access(cluster: &str) -> String {
    format!("{cluster}-member-scc")
}
