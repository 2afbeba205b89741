//! The writes that a handover still needs, in order.

use reconcile_core::Resource;
use scylla_api::{labels, names};
use serde_json::{Value, json};

use crate::kind;
use crate::migration::go;
use crate::migration::step::{Stage, Step, Write};
use crate::migration::world::{World, is_ours};
use crate::object::{Object, items};

pub const WEBHOOKS: &str =
    "Remove the Go operator's webhooks, for all clusters: without their server they refuse every edit";

pub fn remaining(world: &World) -> Vec<Stage> {
    let has_go_pods = world.all(kind::STATEFUL_SET).chain(world.all(kind::POD)).any(go::built);
    let for_go_pods = |steps: Vec<Step>| if has_go_pods { steps } else { Vec::new() };
    let go_binding = go_binding(world).filter(|binding| !binding.is_deleting()).map(Step::delete);
    let stages = [
        (
            "Give the old Pods rights that outlast the Go operator's ClusterRole",
            for_go_pods(keep_access(world)).into_iter().chain(go_binding).collect(),
        ),
        ("Let an old Pod start again without the Go operator", for_go_pods(force_ignition(world))),
        ("Note on each claim which version wrote its data", record_versions(world)),
        (
            "Drop the conditions that only the Go operator writes",
            Vec::from_iter(Step::drop_conditions(&world.cluster, go::is_condition)),
        ),
        (
            "Make the ScyllaCluster the owner of its objects, which lets this operator start",
            move_children(world),
        ),
        ("Remove the Go operator's own objects. Manager keeps its entries", remove_go_objects(world)),
    ];
    let mut stages = Stage::needed(stages);
    if !stages.is_empty() {
        stages.splice(..0, Stage::needed([(WEBHOOKS, remove_webhooks(&world.global))]));
    }
    stages
}

pub fn remove_webhooks(objects: &[Object]) -> Vec<Step> {
    let configurations =
        objects.iter().filter(|it| [kind::MUTATING_WEBHOOKS, kind::VALIDATING_WEBHOOKS].contains(&it.kind));
    let step = |configuration: &Object| {
        let (gos, others): (Vec<_>, Vec<_>) =
            items(&configuration.json["webhooks"]).iter().partition(|webhook| go::is_webhook(webhook));
        match (gos.len(), others.len()) {
            (0, _) => None,
            (_, 0) => Some(Step::delete(configuration)),
            _ => {
                Some(Step::new("take them out of", configuration, Write::Patch(json!({"webhooks": others}))))
            }
        }
    };
    configurations.filter_map(step).collect()
}

fn owner_reference(cluster: &Object) -> Value {
    json!({
        "apiVersion": cluster.kind.api_version, "kind": cluster.kind.kind, "name": cluster.name(),
        "uid": cluster.uid(), "controller": true, "blockOwnerDeletion": true,
    })
}

/// cluster-controller removes the first pair once the last old Pod has gone. The second stays, since on
/// OpenShift no member starts without its right to a SecurityContextConstraints.
fn keep_access(world: &World) -> Vec<Step> {
    let cluster = world.cluster.name();
    let (for_go_pods, for_good) = (names::go_member_access(cluster), go::scc_access(cluster));
    // The ClusterRole is aggregated, so it is empty once its parts have been removed.
    let roles = world.anywhere(kind::CLUSTER_ROLE).chain(world.find(kind::ROLE, &for_go_pods));
    let rules = roles.map(|role| role.json["rules"].clone()).find(|rules| !items(rules).is_empty());
    let rules = rules.unwrap_or_else(go::member_rules);
    let rules: Vec<_> = items(&rules).iter().filter(|rule| rule["nonResourceURLs"].is_null()).collect();
    let scc_rules: Vec<_> = rules.iter().copied().filter(|rule| go::is_scc_rule(rule)).collect();

    let mut labels = json!({labels::CLUSTER: cluster});
    for (key, value) in labels::COMMON {
        labels[key] = value.into();
    }
    [(for_go_pods, labels, rules), (for_good, json!({}), scc_rules)]
        .into_iter()
        .filter(|(_, _, rules)| !rules.is_empty())
        .flat_map(|(name, labels, rules)| grant(world, &name, &labels, &rules))
        .collect()
}

/// A Role, and its binding to the members' account.
fn grant(world: &World, name: &str, labels: &Value, rules: &[&Value]) -> Vec<Step> {
    let cluster = &world.cluster;
    let metadata = json!({
        "name": name, "namespace": cluster.namespace(), "labels": labels,
        "ownerReferences": [owner_reference(cluster)],
    });
    let account = names::member_account(cluster.name());
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": cluster.namespace()}],
    });
    let wanted = [(kind::ROLE, json!({"rules": rules})), (kind::ROLE_BINDING, binding)];
    let create = |(kind, mut json): (Resource, Value)| {
        (json["apiVersion"], json["kind"]) = (kind.api_version.into(), kind.kind.into());
        json["metadata"] = metadata.clone();
        Step::new("create", &Object { kind, json }, Write::Create)
    };
    wanted.into_iter().filter(|(kind, _)| world.find(*kind, name).is_none()).map(create).collect()
}

/// cluster-controller needs the name, and a binding's role can't be changed.
fn go_binding(world: &World) -> Option<&Object> {
    let binding = world.find(kind::ROLE_BINDING, &names::member_account(world.cluster.name()));
    binding.filter(|binding| binding.json["roleRef"]["kind"] == kind::CLUSTER_ROLE.kind)
}

fn force_ignition(world: &World) -> Vec<Step> {
    let unset = world.member_services().filter(|service| service.annotation(go::FORCE_IGNITION).is_none());
    let annotate = |service| {
        Step::set_metadata("annotate", service, json!({"annotations": {go::FORCE_IGNITION: "true"}}))
    };
    unset.map(annotate).collect()
}

/// cluster-controller would do it too, but not if the cluster is paused, or is deleted first.
fn record_versions(world: &World) -> Vec<Step> {
    let is_gos = !world.all(kind::STATEFUL_SET).any(is_ours);
    let record = |pod: &Object| {
        let image = &pod.containers().iter().find(|container| container["name"] == "scylla")?["image"];
        let claim = world.find(kind::CLAIM, &names::claim(pod.name()));
        // Once the handover has begun, that is the controller's record.
        let claim = claim.filter(|claim| claim.annotation(labels::IMAGE) != image.as_str() && is_gos)?;
        Some(Step::set_metadata("annotate", claim, json!({"annotations": {labels::IMAGE: image}})))
    };
    world.all(kind::POD).filter(|pod| go::built(pod)).filter_map(record).collect()
}

/// Objects that have no owner are left for cluster-controller, which adopts them.
fn move_children(world: &World) -> Vec<Step> {
    let is_kept = |object: &&Object| {
        kind::LABELLED.contains(&object.kind)
            && object.kind != kind::JOB
            && Some(*object) != go_binding(world)
    };
    let step = |child: &Object| {
        let (gos, others): (Vec<_>, Vec<_>) =
            child.owners().iter().cloned().partition(|owner| world.names_datacenter(owner));
        let mut owners = others;
        if gos.iter().any(|owner| owner["controller"] == true) {
            owners.retain(|owner| owner["uid"] != world.cluster.uid());
            owners.push(owner_reference(&world.cluster));
        }
        let metadata = json!({"ownerReferences": owners, "managedFields": without_go_fields(child)});
        (!gos.is_empty()).then(|| Step::set_metadata("move", child, metadata))
    };
    // The StatefulSets are first: the checks go by them to tell that the handover has begun.
    let mut steps: Vec<_> = world.local.iter().filter(is_kept).filter_map(step).collect();
    steps.sort_by_key(|step| step.object.kind != kind::STATEFUL_SET);
    steps
}

/// A field that the Go operator still owned would stay when the spec no longer asks for it. Its entry is
/// kept, since Kubernetes gives all fields of an object without one to a made-up manager.
fn without_go_fields(child: &Object) -> Value {
    let mut entries = child.json["metadata"]["managedFields"].clone();
    for entry in entries.as_array_mut().into_iter().flatten().filter(|entry| go::is_makers_entry(entry)) {
        entry["fieldsV1"] = json!({"f:metadata": {"f:ownerReferences": {}}});
    }
    entries
}

/// A finalizer is what would make a Go operator delete an entry in Manager, so it goes first.
fn remove_go_objects(world: &World) -> Vec<Step> {
    let cluster = &world.cluster;
    let leftovers = world.all(kind::JOB).chain(world.all(kind::GO_STATUS_REPORT));
    let objects = (world.for_manager(kind::GO_TASK).chain(world.for_manager(kind::GO_REGISTRATION)))
        .chain(leftovers.filter(|object| object.owners().iter().any(|owner| world.names_datacenter(owner))))
        .chain(world.find(kind::GO_DATACENTER, cluster.name()));
    let mut steps = Vec::new();
    for object in objects {
        let others: Vec<_> =
            object.finalizers().filter(|name| !name.starts_with(go::FINALIZER_PREFIX)).collect();
        if others.len() < object.finalizers().count() {
            steps.push(Step::set_metadata("remove the finalizer of", object, json!({"finalizers": others})));
        }
        let is_a_persons = object.kind == kind::GO_TASK && !object.is_controlled_by(cluster);
        if !object.is_deleting() && !is_a_persons {
            steps.push(Step::delete(object));
        }
    }
    steps
}
