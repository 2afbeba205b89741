//! Removing the objects of retired members and of emptied racks.
//!
//! A member's Pod goes first, then its claim, and last its Service, which holds the order to retire.
//! So a crash at any point leaves the order behind, and no successor ever gets the old volume.

use std::collections::BTreeSet;

use scylla_api::names;

use crate::scylla::Kind;
use crate::scylla::cluster::Action;
use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::objects::manifests::DesiredObjects;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;

pub(crate) fn members<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    for member in racks.members().filter(|member| member.is_retiring()) {
        let (name, Some(service), Some(order)) = (&member.name, member.service, member.order()) else {
            continue;
        };
        let next = if member.is_wanted { ", and then a fresh member joins in its place" } else { "" };
        planner.plan.wait(
            "MemberLeaving",
            format!("Member {name} is out of the ring. Its Pod, claim and Service are being removed{next}."),
        );
        // The StatefulSet may have made another claim. That is a successor's only if one is started.
        let claim = planner
            .look_up(&member.claim_key())
            .filter(|claim| claim.uid == order.volume || !member.is_started());
        match (member.is_started(), member.pod, claim) {
            // A StatefulSet only shrinks from the top, so this one waits for those above it.
            (true, ..) if !member.is_wanted => {}
            (false, Some(pod), _) if pod.object.deleting => stop_pod(planner, member),
            (false, Some(_), _) => {}
            (_, _, Some(claim)) if claim.deleting => stop_pod(planner, member),
            (_, _, Some(claim)) => {
                let check = if order.is_empty && claim.uid == order.volume {
                    Ok(())
                } else {
                    Peers::take(planner, racks).check_volume_is_out(member)
                };
                match check {
                    Ok(()) => planner.delete(
                        member.claim_key(),
                        claim,
                        "VolumeDeleted",
                        "whose member is out of the ring",
                    ),
                    Err(why) => planner
                        .plan
                        .wait("WaitingForRing", format!("The volume of member {name} is kept: {why}.")),
                }
            }
            (_, _, None) => planner.delete(
                Kind::Service.named(name),
                service.object,
                "MemberRemoved",
                "whose member is gone",
            ),
        }
    }
}

/// Whether a retired member's Pod is shutting down. Later changes wait for it, so that their order
/// doesn't depend on how long that takes, and a dry run can tell it.
pub(crate) fn is_under_way(racks: &Racks) -> bool {
    racks.members().any(|member| member.is_retiring() && !member.is_started() && member.pod.is_some())
}

/// For a Pod whose volume is given up. No kubelet confirms the end of one on a dead Node.
pub(crate) fn stop_pod(planner: &mut Planner, member: &Member) {
    let Some((pod, node)) = member.pod.and_then(|pod| Some((pod, pod.node.as_ref()?))) else { return };
    let key = Kind::Pod.named(&member.name);
    if !pod.object.deleting {
        return planner.delete(key, pod.object, "PodDeleted", "whose volume is given up");
    }
    planner.plan.recheck_within(std::time::Duration::from_secs(10));
    if planner.is_node_dead(node) {
        let message =
            format!("Force-deleted {key}, since its Node {node} is dead and its volume is given up.");
        let action = Action::Delete {
            key,
            uid: pod.object.uid.clone(),
            version: pod.object.version.clone(),
            force: true,
        };
        planner.plan.act(action, "PodForceDeleted", message);
    }
}

/// The StatefulSet goes last, since it is how a rack that has left the spec is found.
pub(crate) fn racks(planner: &mut Planner, racks: &Racks) {
    let world = planner.world;
    for (rack, set) in
        racks.all.iter().filter_map(|rack| Some((rack, rack.set.filter(|_| rack.spec.is_none())?)))
    {
        planner.plan.wait("RackRemoving", format!("Rack {} is being removed.", rack.name));
        if !rack.members.is_empty() || set.object.deleting {
            continue;
        }
        if crate::scylla::cluster::operations::dead_volumes::any_is_left(planner, &rack.set_name) {
            let message = format!(
                "Rack {} has a released volume, which waits to be reclaimed, or for its Node to be deleted.",
                rack.name
            );
            planner.plan.wait("RackRemoving", message);
            planner.plan.recheck_within(std::time::Duration::from_secs(15));
            continue;
        }
        let copy = names::user_config_copy(&rack.set_name);
        let keys = [
            Kind::ConfigMap.named(names::snitch_config(&world.cluster.name, rack.name)),
            Kind::ConfigMap.named(&copy),
            Kind::Secret.named(&copy),
            Kind::StatefulSet.named(&rack.set_name),
        ];
        for key in keys {
            let is_ours = |object: &&std::sync::Arc<crate::scylla::observed::Object>| {
                world.owns(object) && !object.deleting
            };
            if let Some(object) = world.objects.get(&key).filter(is_ours) {
                planner.delete(key, object, "RackRemoved", "whose rack has left the spec");
            }
        }
    }
}

/// A rack may leave the spec after its first objects were made, and before its StatefulSet was.
pub(crate) fn unstarted_racks(planner: &mut Planner, desired: DesiredObjects, racks: &Racks) {
    let world = planner.world;
    let known: BTreeSet<_> = racks.all.iter().map(|rack| rack.name).collect();
    let strays =
        world.objects.iter().filter(|(_, own)| own.rack.as_deref().is_some_and(|rack| !known.contains(rack)));
    let strays: Vec<_> = strays.collect();
    let has_member = strays.iter().filter(|(_, object)| {
        object.pod().is_some()
            || object.service().is_some_and(|own| own.record.is_some() || own.replacement.is_some())
    });
    let started: BTreeSet<_> = has_member.map(|(_, object)| &object.rack).collect();
    for &(key, object) in &strays {
        // Anyone may have set the label, so the name must agree.
        let rack = object.rack.as_deref().unwrap_or_default();
        let set = names::stateful_set(desired.name(), &desired.spec.datacenter.name, rack);
        let is_the_racks = match key.kind {
            Kind::Service => key.name.rsplit_once('-').is_some_and(|(own, _)| own == set),
            Kind::ConfigMap | Kind::Secret => {
                [names::user_config_copy(&set), names::snitch_config(desired.name(), rack)]
                    .contains(&key.name)
            }
            _ => false,
        };
        if is_the_racks && object.is_controlled_by(&world.cluster.uid) && !started.contains(&object.rack) {
            planner.delete(key.clone(), object, "RackRemoved", "whose rack has left the spec");
        }
    }
}
