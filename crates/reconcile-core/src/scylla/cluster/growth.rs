//! How many Pods each rack has.
//!
//! A Pod alone changes nothing: its sidecar starts ScyllaDB on an empty disk only when ordered to.

use super::Action;
use super::members::{RackState, Racks};
use super::pass::Pass;
use super::ring;
use crate::scylla::Kind;

/// The replicas for each of `racks.all`. Members with data start together, and empty ones in turn.
pub(super) fn size_racks(pass: &mut Pass, racks: &Racks, may_grow: bool) -> Vec<u32> {
    let mut replicas: Vec<_> =
        racks.all.iter().map(|rack| rack.replicas().max(members_with_data(rack))).collect();
    report_shrinking(pass, racks);
    // Claims that were restored by hand may lack our labels, and so be in no cache.
    for (rack, &count) in racks.all.iter().zip(&replicas) {
        for member in rack.members.iter().take(count as usize + 1) {
            pass.look_up(&member.claim_key());
        }
    }

    // The smallest rack goes first, which keeps data balanced at every step.
    let short = racks.all.iter().enumerate().filter(|(index, rack)| replicas[*index] < rack.wanted());
    let Some((index, rack)) = short.min_by_key(|(index, _)| replicas[*index]) else {
        return replicas;
    };
    let mut placed =
        racks.all.iter().zip(&replicas).flat_map(|(rack, count)| rack.members.iter().take(*count as usize));
    let Some(next) = rack.members.get(replicas[index] as usize) else {
        return replicas;
    };
    if !may_grow {
        pass.plan.wait(
            "WaitingForConfig",
            format!("Member {} is not added until its config can be read.", next.name),
        );
    } else if placed.all(|member| member.is_joined()) {
        match ring::check_whole(pass, racks) {
            Ok(()) => replicas[index] += 1,
            Err(why) => {
                pass.plan.wait("WaitingForRing", format!("Member {} is not added yet: {why}.", next.name))
            }
        }
    }
    replicas
}

fn members_with_data(rack: &RackState) -> u32 {
    rack.members.iter().rfind(|member| member.may_have_data()).map_or(0, |member| member.ordinal + 1)
}

fn report_shrinking(pass: &mut Pass, racks: &Racks) {
    for rack in &racks.all {
        let (name, has, wants) = (rack.name, rack.replicas(), rack.wanted());
        if rack.spec.is_none() {
            let message =
                format!("Rack {name} has left the spec, but this release can't remove racks. Put it back.");
            pass.plan.problem("NotImplemented", message);
        } else if wants < has {
            let message = format!(
                "Rack {name} has {has} members and the spec asks for {wants}, but this release can't remove \
                 members. Set members back to {has}."
            );
            pass.plan.problem("NotImplemented", message);
        }
    }
}

/// A Pod that never ran, for a bad image or affinity, would otherwise outlast the fix.
pub(super) fn renew_unstarted_pods(pass: &mut Pass, racks: &Racks) {
    for member in racks.started().filter(|member| member.is_updated() == Some(false)) {
        if let Some(pod) = member.current_pod().filter(|pod| !pod.has_run) {
            let (uid, version) = (pod.object.uid.clone(), pod.object.version.clone());
            let message =
                format!("Deleted Pod {}, which never started, so that it gets the new spec.", member.name);
            pass.plan.act(
                Action::Delete { key: Kind::Pod.named(&member.name), uid, version },
                "PodRenewed",
                message,
            );
            pass.require_fresh_world();
        }
    }
}
