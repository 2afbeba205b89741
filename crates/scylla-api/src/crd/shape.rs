//! The schema's fields, descriptions and defaults.

use kube::core::schema::{OptionalEnum, OptionalIntOrString, StructuralSchemaRewriter};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::AddNullable;
use serde_json::{Value, json};

use super::tree::{Tree, visit_below};
use crate::v1::{ScyllaClusterSpec, ScyllaClusterStatus};

/// The fields whose default in the types is also filled in by the API server. The types' other
/// defaults only make decoding lenient.
const DEFAULTED: [&str; 15] = [
    "spec.agentRepository",
    "spec.agentVersion",
    "spec.backups[].numRetries",
    "spec.backups[].retention",
    "spec.datacenter.racks[].agentResources",
    "spec.exposeOptions.broadcastOptions.clients.podIP.source",
    "spec.exposeOptions.broadcastOptions.nodes.podIP.source",
    "spec.genericUpgrade.failureStrategy",
    "spec.genericUpgrade.pollInterval",
    "spec.network.ipFamilyPolicy",
    "spec.repairs[].intensity",
    "spec.repairs[].numRetries",
    "spec.repairs[].parallel",
    "spec.repairs[].smallTableThreshold",
    "spec.repository",
];

/// Optional objects that default to one `type`.
const DEFAULT_TYPES: [(&str, &str); 4] = [
    ("spec.alternator.servingCertificate", "OperatorManaged"),
    ("spec.exposeOptions.broadcastOptions.clients", "ServiceClusterIP"),
    ("spec.exposeOptions.broadcastOptions.nodes", "ServiceClusterIP"),
    ("spec.exposeOptions.nodeService", "ClusterIP"),
];

/// Fields of Kubernetes' own types.
const EMBEDDED: [&str; 17] = [
    "spec.datacenter.racks[].agentResources",
    "spec.datacenter.racks[].agentSecurityContext",
    "spec.datacenter.racks[].agentVolumeMounts",
    "spec.datacenter.racks[].placement.nodeAffinity",
    "spec.datacenter.racks[].placement.podAffinity",
    "spec.datacenter.racks[].placement.podAntiAffinity",
    "spec.datacenter.racks[].placement.tolerations",
    "spec.datacenter.racks[].placement.topologySpreadConstraints",
    "spec.datacenter.racks[].podSecurityContext",
    "spec.datacenter.racks[].resources",
    "spec.datacenter.racks[].securityContext",
    "spec.datacenter.racks[].sidecarResources",
    "spec.datacenter.racks[].sidecarSecurityContext",
    "spec.datacenter.racks[].volumeMounts",
    "spec.datacenter.racks[].volumes",
    "spec.imagePullSecrets",
    "spec.readinessGates",
];

pub(super) fn build() -> Tree {
    let mut tree = Tree(json!({
        "description": "A ScyllaDB datacenter: its racks, its members and its Scylla Manager tasks.",
        "type": "object",
        "properties": {
            // Declared so that a rule can point at the name.
            "metadata": {"type": "object", "properties": {"name": {"type": "string"}}},
            "spec": derive::<ScyllaClusterSpec>(),
            "status": derive::<ScyllaClusterStatus>(),
        },
    }));

    let defaults = DEFAULTED.map(|path| (path, tree.at(path)["default"].take()));
    tidy(&mut tree);
    for (path, default) in defaults {
        tree.set(path, "default", default);
    }
    for (path, kind) in DEFAULT_TYPES {
        tree.set(path, "default", json!({"type": kind}));
        tree.set(path, "required", json!(["type"]));
    }
    tree.embed(&EMBEDDED);

    shape_status(&mut tree, "cluster");
    // The status has a task as Manager holds it, and Manager knows nothing of this.
    tree.at("status.backups[]")["properties"].as_object_mut().map(|fields| fields.remove("verify"));
    tree.set("status.racks", "x-kubernetes-map-type", "granular");
    tree
}

/// For the other kinds. `noun` is what it stands for.
pub(super) fn build_small<Spec: JsonSchema, Status: JsonSchema>(description: &str, noun: &str) -> Tree {
    let properties = json!({"spec": derive::<Spec>(), "status": derive::<Status>()});
    let mut tree = Tree(json!({"description": description, "type": "object", "properties": properties}));
    tidy(&mut tree);
    shape_status(&mut tree, noun);
    tree
}

pub(super) fn build_without_status<Spec: JsonSchema>(description: &str) -> Tree {
    let mut tree =
        Tree(json!({"description": description, "type": "object", "properties": {"spec": derive::<Spec>()}}));
    tidy(&mut tree);
    tree
}

fn tidy(tree: &mut Tree) {
    visit_below(tree.at(""), &|node| {
        // Without `nullable`, the API server drops a null or puts the default in its place.
        node.retain(|keyword, _| !["default", "nullable", "title"].contains(&keyword.as_str()));
        if let Some(Value::Array(choices)) = node.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
        if let Some(Value::String(description)) = node.get_mut("description") {
            *description = description.replace('\n', " ");
        }
    });
}

fn shape_status(tree: &mut Tree, noun: &str) {
    tree.set("status", "default", unseen_status(noun));
    tree.embed(&["status.conditions"]);
    tree.set("status.conditions", "x-kubernetes-list-type", "map");
    tree.set("status.conditions", "x-kubernetes-list-map-keys", json!(["type"]));
}

/// Helm and Flux take an object that has no status for one that is ready.
fn unseen_status(noun: &str) -> Value {
    let condition = |(kind, status)| {
        json!({
            "type": kind,
            "status": status,
            "reason": "WaitingForOperator",
            "message": format!("The operator has not seen this {noun} yet."),
            "observedGeneration": 0,
            "lastTransitionTime": "1970-01-01T00:00:00Z",
        })
    };
    let conditions = [("Ready", "False"), ("Reconciling", "True"), ("Stalled", "False")].map(condition);
    json!({"observedGeneration": 0, "conditions": conditions})
}

/// A type's schema, in the structural form that a CRD needs.
fn derive<T: JsonSchema>() -> Value {
    SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(AddNullable::default())
        .with_transform(StructuralSchemaRewriter)
        .with_transform(OptionalEnum)
        .with_transform(OptionalIntOrString)
        .into_generator()
        .into_root_schema_for::<T>()
        .into()
}
