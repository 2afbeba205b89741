//! Taking members out of the ring. `teardown` removes their objects afterwards.

use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::operations::loss::{Consent, replace_command};
use crate::scylla::cluster::operations::orders;
use crate::scylla::cluster::operations::replace::check_has_ring;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;
use scylla_protocol::Disk;
use scylla_protocol::{HostRecord, Membership, Order, OrderKind};

fn unwanted<'r, 'w>(racks: &'r Racks<'w>) -> impl Iterator<Item = &'r Member<'w>> {
    racks.members().filter(|member| !member.is_wanted && !member.is_retiring() && member.service.is_some())
}

/// From here on there is no way back, even if the spec wants the member again.
pub(crate) fn retire_those_out_of_the_ring<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    let has_claimed = |member: &Member, kinds: &[OrderKind]| {
        member.order().is_some_and(|order| order.claimed && kinds.contains(&order.kind))
    };
    let leaving =
        racks.members().filter(|member| member.is_wanted && has_claimed(member, &[OrderKind::Decommission]));
    for member in leaving.chain(unwanted(racks)) {
        let name = &member.name;
        let is_about_to_get_a_claim = planner.look_up(&member.claim_key()).is_none() && member.is_started();
        if is_about_to_get_a_claim
            || has_claimed(member, &[OrderKind::Found, OrderKind::Join, OrderKind::Replace])
        {
            continue;
        }
        let is_empty = member.hosts().next().is_none()
            && (!member.may_have_data() || planner.view(member).is_ok_and(|view| view.disk == Disk::Empty));
        if !is_empty {
            let peers = Peers::take(planner, racks).without(member);
            if peers.host_of(member).is_some() {
                continue;
            }
            if let Err(why) = check_has_ring(racks, member).and_then(|()| peers.check_volume_is_out(member)) {
                // A healthy member with no peer is left to ScyllaDB, which says why it can't leave.
                if !member.is_ready() {
                    planner.plan.wait(
                        "WaitingForRing",
                        format!("Member {name} is kept until it is shown to be out of the ring: {why}."),
                    );
                }
                continue;
            }
        }
        let volume = member.claim.map_or("", |claim| &claim.object.uid);
        let mut changes = Order::annotations(Some(&Order {
            claimed: true,
            is_empty,
            ..Order::new(OrderKind::Retire, volume)
        }));
        changes.extend(member.record().iter().flat_map(|record| {
            HostRecord { membership: Membership::Left, ..(*record).clone() }.annotations()
        }));
        let why = if is_empty { "it never joined" } else { "its peers say that it is not in the ring" };
        planner.annotate_service(
            member,
            changes,
            "MemberRetired",
            format!("Member {name} is removed: {why}."),
        );
    }
}

/// A dead member can't hand its data over, so a live one streams it from the other replicas.
pub(crate) fn remove_next_dead<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, consent: &Consent) {
    if orders::change_is_under_way(racks) {
        return;
    }
    for member in unwanted(racks).filter(|member| !member.is_ready()) {
        let (name, peers) = (&member.name, Peers::take(planner, racks).without(member));
        let Some(host) = peers.host_of(member).filter(|host| !peers.anyone_sees_up(host)) else { continue };
        if !consent.allows_ban(member, host) {
            let command = replace_command(planner, member);
            let message = format!(
                "Member {name} must be up to leave. If it is dead for good, give up its data with {command}."
            );
            planner.plan.wait("WaitingForMember", message);
            continue;
        }
        let is_able = |peer: &Member| peer.is_ready() && peer.pod.is_some_and(|pod| !pod.is_go);
        let mut free = peers.reporters().filter(|peer| is_able(peer) && peer.order().is_none());
        let peer = free.find_map(|peer| Some((peer, peer.claim?)));
        match (peers.check_can_do_without(host, |other, host| consent.allows_ban(other, host)), peer) {
            (Ok(ignore), Some((peer, claim))) => {
                crate::scylla::cluster::operations::join::note_bans(
                    planner,
                    racks,
                    &[ignore.as_slice(), &[host.to_owned()]].concat(),
                );
                let order = Order {
                    ignore,
                    force: racks.may_under_replicate,
                    ..Order::about(OrderKind::RemoveNode, &claim.object.uid, host)
                };
                let message =
                    format!("Told member {} to remove the dead member {name} from the ring.", peer.name);
                return orders::give(planner, peer, order, "MemberRemoving", message);
            }
            (Ok(_), None) if !peers.reporters().any(is_able) => {
                let message = format!(
                    "Member {name} is not removed: each peer is unready or has the Go operator's template, and none is \
                     restarted while it is down. Keep it in the spec until it is replaced and they are."
                );
                planner.plan.wait("RemovalHeld", message);
            }
            (Ok(_), None) => planner
                .plan
                .wait("RemovalHeld", format!("Member {name} is not removed yet: no peer is free to do it.")),
            (Err(why), _) => planner
                .plan
                .wait("RemovalHeld", format!("Member {name} is not removed, and nothing is deleted: {why}.")),
        }
    }
}

/// The top member of the largest rack, once growth and cleanup are done.
pub(crate) fn decommission_next<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    let Some(member) =
        unwanted(racks).filter(|member| member.is_joined()).max_by_key(|member| member.ordinal)
    else {
        return;
    };
    let (name, Some(claim), Some(record)) = (&member.name, member.claim, member.record()) else { return };
    if let Some(why) = racks.hold {
        return planner.plan.wait("ScalingHeld", format!("Member {name} does not leave yet: {why}."));
    }
    if orders::any_has_order(racks) || crate::scylla::cluster::operations::teardown::is_under_way(racks) {
        return;
    }
    let is_growing = racks.members().any(|other| other.is_wanted && !other.is_joined());
    let check = match racks.members().find(|other| other.needs_cleanup() || other.is_doomed()) {
        _ if is_growing => Err("every member that stays must be in the ring first".to_owned()),
        Some(other) => Err(format!("member {} has work to finish first", other.name)),
        None => Peers::take(planner, racks).check_whole(),
    };
    match check {
        Ok(()) => {
            let order = Order {
                force: racks.may_under_replicate,
                ..Order::about(OrderKind::Decommission, &claim.object.uid, &record.host_id)
            };
            orders::give(
                planner,
                member,
                order,
                "MemberDecommissioning",
                format!("Told member {name} to leave the ring."),
            );
        }
        Err(why) => planner.plan.wait("WaitingForRing", format!("Member {name} does not leave yet: {why}.")),
    }
}
