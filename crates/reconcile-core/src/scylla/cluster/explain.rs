//! Words for each member that isn't where the spec wants it.

use super::members::{Member, Racks};
use super::pass::Pass;
use crate::scylla::protocol::Standing;
use crate::scylla::view::Phase;

pub(super) fn members(pass: &mut Pass, racks: &Racks) {
    for member in racks.started() {
        match racks.time_until_available(member) {
            None => explain_unready(pass, member),
            Some(left) if !left.is_zero() => {
                let message =
                    format!("Member {} is Ready, and must stay so for minReadySeconds.", member.name);
                pass.plan.wait("WaitingForMember", message);
                pass.plan.recheck_within(left);
            }
            Some(_) if !member.is_joined() => {
                let message = format!("Member {} is Ready, and has yet to record its host ID.", member.name);
                pass.plan.wait("WaitingForMember", message);
            }
            Some(_) => {}
        }
    }
    for rack in racks.all.iter().filter(|rack| rack.set.is_some_and(|set| set.revision.is_none())) {
        let message = format!("Kubernetes has yet to take up the change to StatefulSet {}.", rack.set_name);
        pass.plan.wait("WaitingForStatefulSet", message);
    }
    let outdated: Vec<_> =
        racks.started().filter(|m| m.is_updated() == Some(false)).map(|m| m.name.as_str()).collect();
    if !outdated.is_empty() {
        let message = format!(
            "This release does not restart Pods for a changed spec. Delete these one at a time, each once the last \
             is Ready again: {}.",
            outdated.join(", ")
        );
        pass.plan.problem("NotImplemented", message);
    }
}

/// Claims outlive their cluster, and so may not be what the next spec says.
pub(super) fn volumes(pass: &mut Pass, racks: &Racks) {
    for (rack, storage) in racks.all.iter().filter_map(|rack| Some((rack, &rack.spec?.storage))) {
        for (member, claim) in rack.members.iter().filter_map(|member| Some((member, member.claim?))) {
            let class = storage.storage_class_name.as_ref().filter(|class| !class.is_empty());
            let difference = if class.is_some_and(|class| claim.storage_class.as_ref() != Some(class)) {
                "has another storage class"
            } else if claim.capacity < storage.capacity.parse().ok() {
                "is smaller"
            } else {
                continue;
            };
            let remedy =
                if claim.bound { "It is used as it is" } else { "It holds no data: delete it and the Pod" };
            let message =
                format!("Claim {} {difference} than the spec says. {remedy}.", member.claim_key().name);
            pass.plan.problem("VolumeMismatch", message);
        }
    }
    for (name, claim) in racks.stray_claims(pass.world) {
        if let Some(record) = claim.record.as_ref().filter(|record| record.standing == Standing::Joined) {
            let message = format!(
                "Claim {name} holds host {} of this cluster, but the spec has no such member. Add it to the spec, \
                 or delete the claim to give up its data.",
                record.host_id
            );
            pass.plan.problem("UnusedVolume", message);
        }
    }
}

fn explain_unready(pass: &mut Pass, member: &Member) {
    let name = &member.name;
    let mut quoting = |text: &str, object| match pass.warning(object) {
        Some(warning) => format!("{text} {warning}"),
        None => text.to_owned(),
    };
    let (reason, message) = match (member.current_pod(), member.set) {
        (None, Some(set)) if member.pod.is_none() => {
            ("WaitingForPod", quoting(&format!("Pod {name} does not exist yet."), set.object))
        }
        (None, _) => ("WaitingForPod", format!("Pod {name} is shutting down.")),
        (Some(pod), _) if !pod.scheduled => {
            let text = format!(
                "Pod {name} is not scheduled: {}",
                pod.trouble.as_deref().unwrap_or("no Node is chosen yet.")
            );
            let unbound = member.claim.filter(|claim| !claim.bound);
            (
                "WaitingForScheduling",
                unbound.map_or_else(|| text.clone(), |claim| quoting(&text, claim.object)),
            )
        }
        (Some(pod), _) => match &pod.trouble {
            Some(trouble) => ("WaitingForContainer", format!("Pod {name}: {trouble}")),
            // Only events tell of a volume that won't mount.
            None if !pod.running => {
                ("WaitingForContainer", quoting(&format!("Pod {name} is starting."), pod.object))
            }
            None => return explain_running(pass, member, pod.unready.as_deref()),
        },
    };
    pass.plan.wait(reason, message);
}

fn explain_running(pass: &mut Pass, member: &Member, kubelet: Option<&str>) {
    let name = &member.name;
    let view = match pass.view(member) {
        Ok(view) => view,
        Err(why) => {
            return pass.plan.wait(
                "WaitingForMember",
                format!("Member {name} is not Ready, and its sidecar gives no view: {why}."),
            );
        }
    };
    let host = member.record().map_or("", |record| &record.host_id);
    let state = match view.phase {
        Phase::DiskLost => {
            let message = format!(
                "Member {name} was host {host}, but its volume no longer holds that data, so it is kept out of service. \
                 Restore the volume, or run `nodetool removenode {host}` on another member and then delete this \
                 member's claim, Pod and Service."
            );
            return pass.plan.problem("DiskLost", message);
        }
        Phase::Left => {
            let message = format!(
                "Member {name} (host {host}) has left the ring. To have a new member join in its place, delete its \
                 claim, Pod and Service."
            );
            return pass.plan.problem("MemberLeft", message);
        }
        Phase::Preparing => "can't start ScyllaDB yet",
        Phase::AwaitingOrder => "waits for its turn to join",
        Phase::Booting => "is starting ScyllaDB",
        Phase::Joining => "is joining the ring",
        Phase::Leaving => "is leaving the ring",
        Phase::Drained => "is drained, until its Pod is restarted",
        Phase::Normal | Phase::Unknown => "is not Ready",
    };
    let detail = if view.phase == Phase::Normal { kubelet.unwrap_or_default() } else { &view.detail };
    let colon = if detail.is_empty() { "" } else { ": " };
    pass.plan.wait("WaitingForMember", format!("Member {name} {state}{colon}{detail}."));
}
