//! The steps that bring the cluster's objects in line with their manifests.

use std::ops::{ControlFlow, Deref};
use std::rc::Rc;
use std::time::Duration;

use scylla_api::json::merge;
use scylla_api::{labels, names};
use serde_json::json;

use super::lazy::{LazyManifest, hash};
use super::manifests::Form;
use crate::scylla::cluster::model::{UpToDate, World};
use crate::scylla::cluster::planner::{Planner, stays_users};
use crate::scylla::observed::{FIELD_MANAGER, Object};
use crate::scylla::{Kind, Manifest, ObjectKey};
use crate::{Drift, Note};

/// Breaks if there are any steps, or a name is not ours to use: operations count on the objects being in place.
pub fn sync(planner: &mut Planner, manifests: Vec<LazyManifest>) -> ControlFlow<()> {
    let world = planner.world;
    let found: Vec<_> = manifests.iter().map(|manifest| planner.look_up(&manifest.key)).collect();
    if !are_all_ours(planner, &manifests) {
        planner.drop_steps();
        return ControlFlow::Break(());
    }
    if planner.has_questions() {
        // This plan will be thrown away, so nothing is built for it.
        return ControlFlow::Break(());
    }
    let (earlier_steps, mut up_to_date) = (planner.steps(), UpToDate::default());
    for (LazyManifest { key, group, inputs, build }, object) in manifests.into_iter().zip(found) {
        let state = object.map(|object| hash((world.cluster.inputs, inputs, &object.uid, &object.version)));
        let mut matches = state.is_some_and(|state| world.up_to_date.0.contains(&state));
        if !matches {
            planner.in_group(group, |planner| matches = bring_in_line(planner, key, build(), object));
        }
        up_to_date.0.extend(state.filter(|_| matches));
    }
    planner.up_to_date = Some(up_to_date);
    if planner.steps() > earlier_steps { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// Says whether the object was in line already.
fn bring_in_line(planner: &mut Planner, key: ObjectKey, form: Form, object: Option<&Object>) -> bool {
    match (form, object) {
        // An apply would leave both fields, which the API server refuses.
        (Form::Whole(manifest), Some(object)) if object.has_min_available() => {
            let size = &manifest.body["spec"]["maxUnavailable"];
            let patch = json!({"spec": {"minAvailable": null, "maxUnavailable": size}});
            let message =
                format!("Replaced the minAvailable of {key}. To size it, set spec.podDisruptionBudget.");
            planner.patch(key, object, patch, "BudgetChanged", message);
            false
        }
        (Form::Whole(manifest), Some(object)) if stays_users(planner.world, &key, object) => {
            apply(planner, without_owner(Rc::unwrap_or_clone(manifest)).into(), Some(object))
        }
        (Form::Whole(manifest), _) => apply(planner, manifest, object),
        (Form::Part(Some(patch)), Some(object)) if !object.deleting => {
            let message = format!("Updated {key}, which keeps its Pod template.");
            planner.patch(key, object, patch, "Updated", message);
            false
        }
        (Form::Part(_), _) => true,
    }
}

fn without_owner(Manifest { key, mut body, .. }: Manifest) -> Manifest {
    let metadata = json!({"ownerReferences": null, "annotations": {labels::MADE_BY_USER: "true"}});
    merge(&mut body["metadata"], &metadata);
    Manifest::new(key, body, FIELD_MANAGER)
}

/// Whether the cluster uses an object that lacks its labels. The Go operator takes these by name too.
fn is_usable(world: &World, key: &ObjectKey, object: &Object) -> bool {
    let cluster = &world.cluster.name;
    let is_taken_by_name = match key.kind {
        Kind::ServiceAccount | Kind::RoleBinding => key.name == names::member_account(cluster),
        Kind::PodDisruptionBudget => key.name == *cluster,
        Kind::Secret => key.name == names::auth_token(cluster),
        Kind::ConfigMap => world.cluster.is_authority(&Kind::Secret.named(&key.name)),
        _ => false,
    };
    let is_free = object.cluster.is_none() && stays_users(world, key, object);
    (is_taken_by_name && is_free) || world.is_users_authority(key, object) || world.cluster.reads_secret(key)
}

fn apply(planner: &mut Planner, manifest: Rc<Manifest>, object: Option<&Object>) -> bool {
    let (key, drift) = (&manifest.key, Drift::of(&manifest, object.map(Deref::deref)));
    let replicas = object.and_then(Object::stateful_set).map(|set| u64::from(set.replicas));
    let disowned_by = object.and_then(|object| object.service()?.disowned_by.as_ref());
    let note = match (drift, replicas.zip(manifest.body["spec"]["replicas"].as_u64())) {
        (Some(drift @ Drift::Deleting), _) => {
            let Note { reason, message, .. } = drift.note(key);
            planner.wait(reason, message);
            return false;
        }
        (_, Some((from, to))) if from != to && drift != Some(Drift::Orphaned) => {
            Note::new("RackScaled", format!("Scaled {key} from {from} to {to} Pods."))
        }
        (Some(Drift::Orphaned), _) if disowned_by == Some(&planner.world.cluster.uid) => Note::new(
            "ChangeFinished",
            format!("{key} goes with the cluster again, since its member is at rest."),
        ),
        (Some(drift), _) => drift.note(key),
        (None, _) => return true,
    };
    planner.apply(Rc::unwrap_or_clone(manifest), object, note);
    false
}

/// Whether the cluster can go on beside the objects that it doesn't own. Says why not, if not.
fn are_all_ours(planner: &mut Planner, manifests: &[LazyManifest]) -> bool {
    let (world, cluster, mut collisions) = (planner.world, &planner.world.cluster.name, Vec::new());
    let mut is_predecessor_left = false;
    let owned_kinds =
        world.objects.iter().filter(|(key, _)| !matches!(key.kind, Kind::Pod | Kind::PersistentVolumeClaim));
    for (key, object) in
        owned_kinds.filter(|(key, object)| !world.owns(object) && !is_usable(world, key, object))
    {
        match &object.controller {
            Some(owner) if owner.kind == "ScyllaCluster" && owner.name == *cluster => {
                is_predecessor_left = true
            }
            // Someone has copied our labels to an object whose name we don't need.
            Some(_)
                if object.cluster.as_ref() == Some(cluster)
                    && manifests.iter().all(|own| own.key != *key) => {}
            Some(owner) => collisions.push(format!("{key} belongs to {} {}", owner.kind, owner.name)),
            None => collisions.push(format!("{key} was not made for this cluster")),
        }
    }
    for member in planner.model.members() {
        let other =
            member.claim.and_then(|claim| claim.object.cluster.as_ref()).filter(|other| *other != cluster);
        collisions
            .extend(other.map(|other| format!("{} belongs to ScyllaCluster {other}", member.claim_key())));
    }
    if is_predecessor_left {
        planner.wait(
            "WaitingForDeletion",
            "Kubernetes is still removing the objects of an earlier cluster with this name.",
        );
    }
    for collision in &collisions {
        let message =
            format!("{collision}, so nothing is changed. Remove it, or use another cluster or rack name.");
        planner.problem("NameCollision", message);
        // No watch of ours reports that it has gone.
        planner.recheck_within(Duration::from_secs(15));
    }
    collisions.is_empty() && !is_predecessor_left
}
