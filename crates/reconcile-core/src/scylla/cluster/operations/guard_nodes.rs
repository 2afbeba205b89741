//! Keeping autoscalers from the members' Nodes, since a local volume goes with its Node.

use std::collections::BTreeSet;

use scylla_api::names;
use serde_json::{Map, json};

use crate::Note;
use crate::scylla::Kind;
use crate::scylla::cluster::model::{Member, MemberState};
use crate::scylla::cluster::objects::DesiredObjects;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;
use crate::scylla::observed::AUTOSCALER_GUARDS;

pub fn plan(planner: &mut Planner, desired: DesiredObjects, is_stopped: bool) {
    let (world, model, mut kept) = (planner.world, planner.model, BTreeSet::new());
    let pods = world.of_kind(Kind::Pod, "");
    let guards: Vec<_> =
        pods.filter(|(_, object)| object.pod().is_some_and(|pod| pod.is_node_guard)).collect();
    model.members().for_each(|member| _ = annotate(planner, member));
    if !is_stopped && guards.is_empty() {
        return;
    }
    for (rack, member) in
        model.racks.iter().flat_map(|rack| rack.members.iter().map(|member| (rack.spec, member)))
    {
        let key = Kind::Pod.named(names::node_guard(&member.name));
        // If the scheduler refuses the member's Pod, an anti-affinity to the guard may be why, so the guard goes.
        let is_away =
            member.is_wanted && member.pod.is_none_or(|pod| pod.node.is_none() && pod.trouble.is_none());
        match (world.objects.get(&key).and_then(|guard| guard.pod()), rack) {
            _ if !has_volume(member) => {}
            (Some(guard), _) if !guard.has_failed && (is_stopped || is_away) => _ = kept.insert(key),
            (None, Some(rack)) if is_stopped && may_be_local(planner, member) => {
                let message = format!(
                    "Created {key}, which keeps autoscalers from the Node of member {}.",
                    member.name
                );
                let guard = desired.node_guard(rack, &member.name, &world.sidecar_image);
                planner.apply(guard, None, Note::new("NodeGuarded", message));
            }
            _ => {}
        }
    }
    for (key, guard) in guards.into_iter().filter(|(key, guard)| !kept.contains(*key) && world.owns(guard)) {
        safety::remove_node_guard(key, guard).into_iter().for_each(|permit| planner.take(permit));
    }
}

/// For the Pods of an earlier release and of the Go operator, whose templates lack the annotations.
fn annotate(planner: &mut Planner, member: &Member) -> Option<()> {
    let pod = member.current_pod().filter(|pod| pod.has_guards.contains(&false))?;
    let missing = AUTOSCALER_GUARDS.into_iter().zip(pod.has_guards).filter(|(_, has)| !has);
    let annotations: Map<_, _> = missing.map(|((key, value), _)| (key.to_owned(), value.into())).collect();
    let (key, patch) = (Kind::Pod.named(&member.name), json!({"metadata": {"annotations": annotations}}));
    let message = format!("Annotated {key}, so that autoscalers leave its Node alone.");
    planner.patch(key, pod.object, patch, "NodeGuarded", message);
    Some(())
}

fn has_volume(member: &Member) -> bool {
    member.state != MemberState::Retired
        && member.claim.is_some_and(|claim| claim.volume.is_some() && !claim.object.deleting)
}

/// Where volumes can't be read, any may be. A guard would attach one that has to be detached to grow.
fn may_be_local(planner: &mut Planner, member: &Member) -> bool {
    let Some(claim) = member.claim else { return false };
    match claim.volume.as_ref().filter(|_| planner.world.sees_machines) {
        Some(name) => planner.volume(name).is_some_and(|volume| volume.home.is_some()),
        None => claim.actual_capacity >= claim.capacity,
    }
}
