//! Words for each member that isn't where the spec wants it.

use scylla_api::labels;
use scylla_protocol::{Cause, Disk, Order, OrderKind, Phase};

use crate::scylla::cluster::model::{Member, MemberState, ReplacementState};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::Pod;

pub(super) fn explain(planner: &mut Planner) {
    let model = planner.model;
    explain_unreadable(planner);
    for member in model.active() {
        explain_order(planner, member);
        explain_irreplaceable(planner, member);
        match model.time_until_available(member) {
            None if member.is_in_maintenance() => {
                let message = format!(
                    "Member {} is unready for as long as its Service has the label {}.",
                    member.name,
                    labels::MAINTENANCE
                );
                planner.wait("MemberInMaintenance", message);
            }
            None if has_left_unasked(planner, member) => {
                // The label gave up the old volume, and does nothing about the new one.
                let remedy = if member.replacing == ReplacementState::NewVolume {
                    format!("delete claim {} and its Pod to have a new one join", member.claim_key().name)
                } else {
                    format!("have a new one join in its place with {}", planner.model.replace_command(member))
                };
                // A rack shrinks only from the top.
                let is_top = member.set.is_some_and(|set| member.ordinal + 1 == set.replicas);
                let choice = if is_top { "Scale it away, or" } else { "To fill its place," };
                let message = format!("Member {} has left the ring. {choice} {remedy}.", member.name);
                planner.problem("MemberLeft", message);
            }
            None => explain_unready(planner, member),
            Some(left) if !left.is_zero() => {
                let message =
                    format!("Member {} is Ready, and must stay so for minReadySeconds.", member.name);
                planner.wait("WaitingForMember", message);
                planner.recheck_within(left);
            }
            Some(_) if member.state != MemberState::Joined => {
                let message = format!("Member {} is Ready, and has yet to record its host ID.", member.name);
                planner.wait("WaitingForMember", message);
            }
            Some(_) => {}
        }
    }
    explain_barriers(planner);
    if is_any_host_down(planner) {
        explain_majority(planner);
    }
    explain_lost_datacenter(planner);
    for rack in model.racks.iter().filter(|rack| rack.set.is_some_and(|set| set.revision.is_none())) {
        let message = format!("Kubernetes has yet to take up the change to StatefulSet {}.", rack.set_name);
        planner.wait("WaitingForStatefulSet", message);
    }
}

/// An audit write to a host that has just died lasts an hour, and ScyllaDB moves no data until it has ended.
fn explain_barriers(planner: &mut Planner) {
    let model = planner.model;
    if !model.active().any(|member| member.order().is_some_and(|order| order.claimed)) {
        return;
    }
    for member in model.started() {
        if planner.view(member).is_ok_and(|view| view.holds_barrier) {
            let message = format!(
                "ScyllaDB holds the change back until an earlier request on member {} has ended. That can take an \
                 hour: see docs/members.md#a-change-that-scylladb-holds-back.",
                member.name
            );
            planner.wait("WaitingForRing", message);
        }
    }
}

fn explain_unreadable(planner: &mut Planner) {
    for (key, object) in &planner.world.objects {
        let Some(annotation) = object.service().and_then(|service| service.unreadable) else { continue };
        let message = format!(
            "The annotation {annotation} of {key} can't be read, so the ring is not changed and no healthy member is \
             restarted. Restore it. If the member is neither joining, leaving nor being replaced, remove it instead, \
             and any label {} with it.",
            labels::REPLACE
        );
        planner.problem("UnreadableAnnotation", message);
    }
}

/// A member that has lost its record shows only as a dead host without a member.
fn is_any_host_down(planner: &mut Planner) -> bool {
    let model = planner.model;
    let mut unready = model.members().filter(|member| !member.is_ready());
    unready.any(|member| {
        member.state == MemberState::Joined
            || (member.is_started() && planner.peers().sees_unknown_host(false))
    })
}

pub(super) fn explain_majority(planner: &mut Planner) {
    let peers = planner.peers();
    if let (Some(_), Err(why)) = (peers.reporters().next(), peers.check_majority()) {
        let message =
            format!("The ring can't change until more members are back: {why}.{}", recovery_advice(planner));
        planner.wait("NoMajority", message);
    }
}

/// Another datacenter's outage is no matter of this one, until it takes the majority along.
fn explain_lost_datacenter(planner: &mut Planner) {
    let is_any_down = planner.any_ring().iter().any(|host| host.foreign && !host.up);
    if is_any_down && !planner.model.is_regaining_majority() && planner.peers().has_quorum() == Some(false) {
        let message = format!(
            "Hosts of another datacenter are down, and Raft has no majority, so the schema and the ring can't change. \
             Bring them back.{}",
            recovery_advice(planner)
        );
        planner.problem("DatacenterDown", message);
    }
}

fn recovery_advice(planner: &Planner) -> String {
    let cluster = &planner.world.cluster;
    if planner.model.is_regaining_majority() {
        return String::new();
    }
    format!(
        " If they are gone for good, run `kubectl scylla -n {} recover {}`.",
        cluster.namespace, cluster.name
    )
}

/// Without a majority no volume is given up, and a lost one doesn't come back by itself.
fn explain_irreplaceable<'w>(planner: &mut Planner<'w>, member: &'w Member<'w>) {
    let model = planner.model;
    if member.is_ready() || !model.has_ring() || model.is_regaining_majority() || !planner.has_consent(member)
    {
        return;
    }
    let peers = planner.peers().without(member);
    let vote = if peers.reporters().next().is_some() { peers.check_majority() } else { peers.check_quiet() };
    if let Err(why) = vote {
        let message = format!(
            "Member {} is given up, but the ring can't change: {why}. Bring it back, or the other members.{}",
            member.name,
            if peers.reporters().next().is_some() { recovery_advice(planner) } else { String::new() }
        );
        planner.problem("MajorityLost", message);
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
        (OrderKind::Exclude, _) => format!("exclude the dead hosts {}", order.ignore.join(", ")),
        (OrderKind::AwaitTablets, _) => "wait for its tablets".to_owned(),
        (OrderKind::EnableRaftTopology, _) => "move the ring to Raft topology".to_owned(),
        (OrderKind::Retire, _) => "stay down".to_owned(),
        (OrderKind::Unknown, _) => "do what only a later release knows".to_owned(),
    };
    if let Some(refusal) = member.refusal() {
        let mut message = format!("Member {name} could not {}: {}", doing(&refusal.order), refusal.message);
        if refusal.cause == Some(Cause::RackRule) {
            message += ". A keyspace with a view or an index must have a replica in each rack. List its racks by name, \
                        as in `ALTER KEYSPACE k WITH replication = {'class': 'NetworkTopologyStrategy', 'dc': ['a', 'b']}`, \
                        and leave out any that is to go. Or take the edit to the racks back.";
        }
        planner.problem("OrderRefused", message);
    }
    let Some(order) = member.order() else { return };
    let (reason, then) = match order.kind {
        OrderKind::Decommission if member.is_wanted => (
            "MemberDecommissioning",
            " It has begun, so it finishes, and then a fresh member joins in its place.",
        ),
        OrderKind::Decommission => ("MemberDecommissioning", ""),
        OrderKind::RemoveNode => ("MemberRemoving", ""),
        OrderKind::Replace | OrderKind::AwaitTablets => ("MemberReplacing", ""),
        OrderKind::Exclude => ("MemberExcluding", ""),
        OrderKind::EnableRaftTopology => ("WaitingToUpgrade", ""),
        OrderKind::Cleanup => ("CleaningUp", ""),
        OrderKind::SnapshotSystem | OrderKind::SnapshotData | OrderKind::DropSnapshot => ("Upgrading", ""),
        OrderKind::Found | OrderKind::Join | OrderKind::Retire | OrderKind::Unknown => {
            ("WaitingForMember", "")
        }
    };
    planner.wait(reason, format!("Member {name} has an order to {}.{then}", doing(order)));
}

/// Someone may have decommissioned it by hand. A restart makes it forget that, so its peers are asked too.
fn has_left_unasked<'w>(planner: &mut Planner<'w>, member: &'w Member<'w>) -> bool {
    let is_giving_up = matches!(member.replacing, ReplacementState::Planned | ReplacementState::ClaimDeleted);
    if !member.is_wanted || member.order().is_some() || is_giving_up {
        return false;
    }
    match member.state {
        MemberState::New | MemberState::Joining => {
            planner.view(member).is_ok_and(|view| view.disk == Disk::Data) && {
                let peers = planner.peers();
                peers.host_of(member).is_none() && peers.check_volume_is_out(member).is_ok()
            }
        }
        MemberState::Joined => {
            let peers = planner.peers().without(member);
            peers.check_quiet().is_ok() && peers.host_of(member).is_none()
        }
        MemberState::Left | MemberState::Retired => true,
    }
}

fn explain_unready(planner: &mut Planner, member: &Member) {
    let name = &member.name;
    let mut quoting = |text: &str, object| match planner.warning(object) {
        Some(warning) => format!("{text} {}", warning.message),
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
    planner.wait(reason, message);
}

fn explain_running(planner: &mut Planner, member: &Member, pod: &Pod) {
    let name = &member.name;
    let view = match planner.view(member) {
        Ok(view) => view,
        Err(why) => {
            return planner.wait(
                "WaitingForMember",
                format!("Member {name} is not Ready, and its sidecar does not answer: {why}."),
            );
        }
    };
    let state = match view.phase {
        Phase::DiskLost if view.disk == Disk::Empty => "has lost its data, so ScyllaDB is not started",
        Phase::DiskLost => {
            let (host, command) =
                (member.record().map_or("", |record| &record.host_id), planner.model.replace_command(member));
            let message = format!(
                "Member {name} is host {host}, but its volume holds another. Restore the volume, or give it up with {command}."
            );
            return planner.problem("WrongVolume", message);
        }
        Phase::Left => "has left the ring",
        Phase::Preparing if view.has_setup_failed => {
            let message = format!("Member {name} can't start ScyllaDB, since {}.", view.detail);
            return planner.problem("NodeSetupFailed", message);
        }
        Phase::Preparing => "can't start ScyllaDB yet",
        Phase::AwaitingOrder => "waits for its turn to join",
        Phase::Booting => "is starting ScyllaDB",
        Phase::Joining => "is joining the ring",
        // Our own sidecar restarts ScyllaDB for this.
        Phase::Leaving if pod.is_go && view.is_stuck_leaving() => {
            let message = format!(
                "Member {name} has failed to leave the ring, and only a restart undoes that. Delete Pod {name}."
            );
            return planner.problem("DecommissionFailed", message);
        }
        Phase::Leaving => "is leaving the ring",
        Phase::Drained => "is drained, until its Pod is restarted",
        Phase::Normal | Phase::Unknown => "is not Ready",
    };
    let detail =
        if view.phase == Phase::Normal { pod.unready.as_deref().unwrap_or_default() } else { &view.detail };
    let colon = if detail.is_empty() { "" } else { ": " };
    let earlier = pod.last_failure.as_ref().map(|words| format!(" The last try failed in {words}."));
    let message = format!("Member {name} {state}{colon}{detail}.{}", earlier.unwrap_or_default());
    planner.wait("WaitingForMember", message);
}
