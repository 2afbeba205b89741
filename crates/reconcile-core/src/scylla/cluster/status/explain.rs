//! Words for each member that isn't where the spec wants it.

use scylla_api::labels;

use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::operations::expand;
use crate::scylla::cluster::operations::loss::replace_command;
use crate::scylla::cluster::operations::restart;
use crate::scylla::cluster::operations::upgrade;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;
use crate::scylla::observed::Pod;
use scylla_protocol::{Disk, Phase};
use scylla_protocol::{Membership, Order, OrderKind};

pub(crate) fn all<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    members(planner, racks);
    upgrade::explain(planner, racks);
    restart::explain(planner, racks);
    expand::explain(planner, racks);
}

fn members<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    for member in racks.started().filter(|member| !member.is_retiring()) {
        explain_order(planner, member);
        match racks.time_until_available(member) {
            None if member.is_in_maintenance() => {
                let message = format!(
                    "Member {} is unready for as long as its Service has the label {}.",
                    member.name,
                    labels::MAINTENANCE
                );
                planner.plan.wait("MemberInMaintenance", message);
            }
            None if has_left_unasked(planner, racks, member) => {
                // A label stands for one volume, and a successor's is not that one.
                let remedy = if member.is_rebuilding() {
                    format!("delete claim {} and its Pod to have a new one join", member.claim_key().name)
                } else {
                    format!("have a new one join in its place with {}", replace_command(planner, member))
                };
                let message =
                    format!("Member {} has left the ring. Scale it away, or {remedy}.", member.name);
                planner.plan.problem("MemberLeft", message);
            }
            None => explain_unready(planner, member),
            Some(left) if !left.is_zero() => {
                let message =
                    format!("Member {} is Ready, and must stay so for minReadySeconds.", member.name);
                planner.plan.wait("WaitingForMember", message);
                planner.plan.recheck_within(left);
            }
            Some(_) if !member.is_joined() => {
                let message = format!("Member {} is Ready, and has yet to record its host ID.", member.name);
                planner.plan.wait("WaitingForMember", message);
            }
            Some(_) => {}
        }
    }
    explain_majority(planner, racks);
    for rack in racks.all.iter().filter(|rack| rack.set.is_some_and(|set| set.revision.is_none())) {
        let message = format!("Kubernetes has yet to take up the change to StatefulSet {}.", rack.set_name);
        planner.plan.wait("WaitingForStatefulSet", message);
    }
}

fn explain_majority<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    let unready = || racks.members().filter(|member| !member.is_ready());
    if !unready().any(|member| member.is_joined() || member.is_started()) {
        return;
    }
    // A member that has lost its record shows only as a dead host without a member.
    let peers = Peers::take(planner, racks);
    let is_short = unready().any(Member::is_joined) || peers.sees_unknown_host(false);
    if let (true, Some(_), Err(why)) = (is_short, peers.reporters().next(), peers.check_majority()) {
        planner.plan.wait("NoMajority", format!("The ring can't change until more members are back: {why}."));
    }
}

fn explain_order(planner: &mut Planner, member: &Member) {
    let name = &member.name;
    let doing = |order: &Order| match (order.kind, order.host.as_deref().unwrap_or_default()) {
        (OrderKind::Decommission, _) => "leave the ring".to_owned(),
        (OrderKind::RemoveNode, host) => format!("remove host {host} from the ring"),
        (OrderKind::Replace, host) => format!("replace host {host}"),
        (OrderKind::Cleanup, _) => "clean up".to_owned(),
        (OrderKind::DropSnapshot, _) => {
            format!("drop the snapshot {}", order.tag.as_deref().unwrap_or_default())
        }
        (OrderKind::SnapshotSystem | OrderKind::SnapshotData, _) => {
            format!("take the snapshot {}", order.tag.as_deref().unwrap_or_default())
        }
        (OrderKind::Found | OrderKind::Join, _) => "join the ring".to_owned(),
        (OrderKind::Retire, _) => "stay down".to_owned(),
        (OrderKind::Unknown, _) => "do what only a later release knows".to_owned(),
    };
    if let Some(refusal) = member.refusal() {
        planner.plan.problem(
            "OrderRefused",
            format!("Member {name} could not {}: {}", doing(&refusal.order), refusal.message),
        );
    }
    let Some(order) = member.order() else { return };
    let (reason, then) = match order.kind {
        OrderKind::Decommission if member.is_wanted => (
            "MemberDecommissioning",
            " It has begun, so it finishes, and then a fresh member joins in its place.",
        ),
        OrderKind::Decommission => ("MemberDecommissioning", ""),
        OrderKind::RemoveNode => ("MemberRemoving", ""),
        OrderKind::Replace => ("MemberReplacing", ""),
        OrderKind::Cleanup => ("CleaningUp", ""),
        OrderKind::SnapshotSystem | OrderKind::SnapshotData | OrderKind::DropSnapshot => ("Upgrading", ""),
        OrderKind::Found | OrderKind::Join | OrderKind::Retire | OrderKind::Unknown => {
            ("WaitingForMember", "")
        }
    };
    planner.plan.wait(reason, format!("Member {name} has an order to {}.{then}", doing(order)));
}

/// By hand, say. Its own word for it is lost if it restarted, so its peers are asked too.
fn has_left_unasked<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, member: &Member<'w>) -> bool {
    if !member.is_wanted
        || member.order().is_some()
        || (member.replacement().is_some() && !member.is_rebuilding())
    {
        return false;
    }
    if member.is_newcomer() {
        return planner.view(member).is_ok_and(|view| view.disk == Disk::Data) && {
            let peers = Peers::take(planner, racks);
            peers.host_of(member).is_none() && peers.check_volume_is_out(member).is_ok()
        };
    }
    member.membership() == Some(Membership::Left) || {
        let peers = Peers::take(planner, racks).without(member);
        peers.check_quiet().is_ok() && peers.host_of(member).is_none()
    }
}

fn explain_unready(planner: &mut Planner, member: &Member) {
    let name = &member.name;
    let mut quoting = |text: &str, object| match planner.warning(object) {
        Some(warning) => format!("{text} {warning}"),
        None => text.to_owned(),
    };
    let (reason, message) = match (member.current_pod(), member.set) {
        (None, Some(set)) if member.pod.is_none() => {
            ("WaitingForPod", quoting(&format!("Pod {name} does not exist yet."), set.object))
        }
        (None, _) => ("WaitingForPod", format!("Pod {name} is shutting down.")),
        (Some(pod), _) if pod.node.is_none() => {
            let text = format!(
                "Pod {name} is not scheduled: {}",
                pod.trouble.as_deref().unwrap_or("no Node is chosen yet.")
            );
            let unbound = member.claim.filter(|claim| claim.volume.is_none());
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
            None => return explain_running(planner, member, &pod),
        },
    };
    planner.plan.wait(reason, message);
}

fn explain_running(planner: &mut Planner, member: &Member, pod: &Pod) {
    let name = &member.name;
    let view = match planner.view(member) {
        Ok(view) => view,
        Err(why) => {
            return planner.plan.wait(
                "WaitingForMember",
                format!("Member {name} is not Ready, and its sidecar gives no view: {why}."),
            );
        }
    };
    let state = match view.phase {
        Phase::DiskLost if view.disk == Disk::Empty => "has lost its data, so ScyllaDB is not started",
        Phase::DiskLost => {
            let (host, command) =
                (member.record().map_or("", |record| &record.host_id), replace_command(planner, member));
            let message = format!(
                "Member {name} is host {host}, but its volume holds another. Restore the volume, or give it up with {command}."
            );
            return planner.plan.problem("WrongVolume", message);
        }
        Phase::Left => "has left the ring",
        Phase::Preparing => "can't start ScyllaDB yet",
        Phase::AwaitingOrder => "waits for its turn to join",
        Phase::Booting => "is starting ScyllaDB",
        Phase::Joining => "is joining the ring",
        Phase::Leaving => "is leaving the ring",
        Phase::Drained => "is drained, until its Pod is restarted",
        Phase::Normal | Phase::Unknown => "is not Ready",
    };
    let detail =
        if view.phase == Phase::Normal { pod.unready.as_deref().unwrap_or_default() } else { &view.detail };
    let colon = if detail.is_empty() { "" } else { ": " };
    let earlier = pod.last_failure.as_ref().map(|words| format!(" The last try failed in {words}."));
    let message = format!("Member {name} {state}{colon}{detail}.{}", earlier.unwrap_or_default());
    planner.plan.wait("WaitingForMember", message);
}
