//! Which objects a cluster should have, and the steps that bring them in line.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Duration;

use scylla_api::labels;

use super::Action;
use super::members::Racks;
use super::pass::Pass;
use super::user_config::UserConfigs;
use crate::scylla::build::{Blueprint, RackShape};
use crate::scylla::observed::{Cluster, Object};
use crate::scylla::protocol::{Roster, RosterEntry};
use crate::scylla::{Kind, Manifest, ObjectKey};

/// In the order in which to apply them: whatever a Pod needs comes before its StatefulSet.
pub(super) fn desired(
    pass: &mut Pass,
    blueprint: Blueprint,
    racks: &Racks,
    replicas: &[u32],
    configs: UserConfigs,
) -> Vec<Manifest> {
    let mut member_names: Vec<_> = racks.members().map(|member| member.name.clone()).collect();
    member_names.sort();
    let mut manifests = vec![
        blueprint.service_account(),
        blueprint.role(&member_names),
        blueprint.role_binding(),
        blueprint.auth_token(&configs.token),
        blueprint.managed_agent_config(),
        blueprint.client_service(),
        blueprint.disruption_budget(),
    ];
    manifests.extend(configs.copies);

    let mut sets = Vec::new();
    let mut all_have_addresses = true;
    for ((rack, &replicas), ordinal) in racks.all.iter().zip(replicas).zip(rack_ordinals(racks)) {
        let Some(spec) = rack.spec else { continue };
        manifests.push(blueprint.snitch_config(spec));
        for member in rack.members.iter().take(replicas as usize) {
            manifests.push(blueprint.member_service(spec, &member.name));
            all_have_addresses &= member.service.is_some();
        }
        // A member that started without the user's config might run without authentication.
        if configs.are_usable || replicas == rack.replicas() {
            let live = rack.set.map(|set| *set);
            let shape = RackShape { ordinal, replicas, live, sidecar_image: &pass.world.sidecar_image };
            sets.push(blueprint.stateful_set(spec, &shape));
        }
    }
    // Members take their seeds from the roster, so none starts before all addresses are in it.
    let last = std::iter::once(blueprint.managed_config(&roster(racks))).chain(sets);
    if all_have_addresses {
        manifests.extend(last);
    } else {
        last.for_each(|manifest| _ = pass.look_up(&manifest.key));
    }
    manifests
}

/// A rack keeps the ordinal that its Pods carry, so that reordering racks changes no Pod.
fn rack_ordinals(racks: &Racks) -> Vec<u32> {
    let live = || racks.all.iter().map(|rack| rack.set.and_then(|set| set.rack_ordinal));
    let taken: BTreeSet<u32> = live().flatten().collect();
    let mut free = (0..).filter(|ordinal| !taken.contains(ordinal));
    live().map(|ordinal| ordinal.or_else(|| free.next()).unwrap_or_default()).collect()
}

fn roster(racks: &Racks) -> Roster {
    let mut members: Vec<_> = racks.members().collect();
    members.sort_by_key(|member| (member.ordinal, &member.name));
    let entries = members.into_iter().filter_map(|member| {
        Some(RosterEntry {
            name: member.name.clone(),
            address: member.service?.address?,
            joined: member.is_joined(),
        })
    });
    Roster { members: entries.collect() }
}

/// Plans the applies. Breaks if there are any, or a name is not ours to use: what follows assumes
/// that the objects are in place.
pub(super) fn sync(pass: &mut Pass, racks: &Racks, manifests: Vec<Manifest>) -> ControlFlow<()> {
    let world = pass.world;
    let found: Vec<_> = manifests.iter().map(|manifest| pass.look_up(&manifest.key)).collect();
    let mut all_ours = true;
    for (key, object) in &world.objects {
        all_ours &= match key.kind {
            Kind::Pod | Kind::PersistentVolumeClaim => true,
            _ => check_ours(pass, &world.cluster, key, object),
        };
    }
    for (member, claim) in racks.members().filter_map(|member| Some((member, member.claim?))) {
        if let Some(other) = claim.object.cluster.as_ref().filter(|other| **other != world.cluster.name) {
            report_collision(pass, &member.claim_key(), &format!("belongs to ScyllaCluster {other}"));
            all_ours = false;
        }
    }
    if !all_ours {
        pass.plan.steps.clear();
        return ControlFlow::Break(());
    }
    let earlier_steps = pass.plan.steps.len();
    for (manifest, object) in manifests.into_iter().zip(found) {
        plan_apply(pass, manifest, object);
    }
    if pass.plan.steps.len() > earlier_steps { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

fn plan_apply(pass: &mut Pass, manifest: Manifest, object: Option<&Object>) {
    let key = manifest.key.clone();
    let Some(object) = object else {
        return pass.plan.act(Action::Create(manifest), "Created", format!("Created {key}."));
    };
    if object.deleting {
        return pass
            .plan
            .wait("WaitingForDeletion", format!("{key} is being deleted, and will then be made again."));
    }
    let fingerprint = manifest.body["metadata"]["annotations"][labels::MANAGED_HASH].as_str();
    let resized = object.stateful_set().zip(manifest.body["spec"]["replicas"].as_u64());
    let (reason, message) = match resized.filter(|(set, replicas)| u64::from(set.replicas) != *replicas) {
        _ if object.controller.is_none() => ("Adopted", format!("Adopted {key}, which had no owner.")),
        Some((set, replicas)) => {
            ("RackScaled", format!("Scaled {key} from {} to {replicas} Pods.", set.replicas))
        }
        None if object.applied != fingerprint.and_then(|text| text.parse().ok()) => {
            ("Updated", format!("Updated {key}."))
        }
        None if !object.owned.cover(&manifest.body) => {
            ("Restored", format!("Restored {key}, which someone had edited."))
        }
        None => return,
    };
    pass.plan.act(Action::Update { manifest, version: object.version.clone() }, reason, message);
}

/// Says why not, if not. An object with our labels and no owner was orphaned, and is ours again.
fn check_ours(pass: &mut Pass, cluster: &Cluster, key: &ObjectKey, object: &Object) -> bool {
    let is_labelled = object.cluster.as_ref() == Some(&cluster.name);
    match &object.controller {
        Some(owner) if owner.uid == cluster.uid => return true,
        None if is_labelled => return true,
        Some(owner) if owner.kind == "ScyllaCluster" && owner.name == cluster.name => {
            let message = "Kubernetes is still removing the objects of an earlier cluster with this name.";
            pass.plan.wait("WaitingForDeletion", message);
        }
        Some(owner) if owner.kind == "ScyllaDBDatacenter" && owner.name == cluster.name => {
            let message = "The Go operator controls this cluster's objects, so none of them is changed.";
            pass.plan.problem("ControlledByGoOperator", message);
        }
        // Copied labels, on something that we don't need.
        Some(_) if is_labelled && !pass.was_looked_up(key) => return true,
        Some(owner) => report_collision(pass, key, &format!("belongs to {} {}", owner.kind, owner.name)),
        None => report_collision(pass, key, "was not made for this cluster"),
    }
    false
}

fn report_collision(pass: &mut Pass, key: &ObjectKey, whose: &str) {
    let message =
        format!("{key} {whose}, so nothing is changed. Remove it, or use another cluster or rack name.");
    pass.plan.problem("NameCollision", message);
    // No watch of ours reports that it has gone.
    pass.plan.recheck_within(Duration::from_secs(15));
}
