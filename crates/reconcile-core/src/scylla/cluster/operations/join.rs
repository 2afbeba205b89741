//! Starting ScyllaDB on new members: the first founds the ring, and the others join it.

use std::collections::BTreeSet;

use scylla_api::labels;
use scylla_protocol::{Disk, OrderKind};

use crate::scylla::cluster::model::{Member, MemberState, ReplacementState};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::{self, OrderPermit};

pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    let has_claim = |member: &Member| member.claim.is_some_and(|claim| !claim.object.deleting);
    let new = model
        .started()
        .filter(|member| member.needs_start() && member.order().is_none() && has_claim(member));
    let mut waiting: Vec<_> =
        new.filter_map(|member| Some((member, planner.awaits_order(member)?))).collect();
    waiting.retain(|(member, disk)| member.is_wanted || *disk == Disk::Joining);
    // A join that was cut short goes first.
    waiting.sort_by_key(|(member, disk)| (*disk == Disk::Empty, member.ordinal));
    if model.is_joining_in_parallel() {
        waiting.retain(|(m, disk)| {
            model.has_ring() && *disk == Disk::Empty && m.replacing == ReplacementState::None
        });
        return join_in_parallel(planner, &Vec::from_iter(waiting.into_iter().map(|(member, _)| member)));
    }
    let is_founding = !model.has_ring() && model.external_seeds().is_empty();
    for (member, disk) in waiting {
        match safety::start(planner, member) {
            Ok(permit) => return start(planner, permit, disk),
            Err(denial) if is_founding => {
                planner.hold(
                    denial,
                    "WaitingForRing",
                    format_args!("Member {} can't found a new ring", member.name),
                );
            }
            Err(denial) => {
                planner.hold(denial, "WaitingForRing", format_args!("Member {} can't join yet", member.name))
            }
        }
    }
}

fn start<'w>(planner: &mut Planner<'w>, permit: OrderPermit<'w>, disk: Disk) {
    let (member, kind, has_ring) = (permit.member(), permit.order().kind, planner.model.has_ring());
    let (reason, what) = match kind {
        OrderKind::Found => ("RingFounding", "found the ring: the cluster has never had a member"),
        _ if !has_ring => ("MemberJoining", "join the ring of the external seeds"),
        _ if disk == Disk::Joining => ("MemberJoining", "finish the join that it had begun"),
        OrderKind::Replace => ("MemberReplacing", "take the place of its old host"),
        _ => ("MemberJoining", "join: every member sees the whole ring up"),
    };
    if has_ring && disk == Disk::Joining && member.refusal().is_some() {
        // A dead host that no member has may be what every try fails on.
        let peers = planner.peers();
        if let Some(why) = peers.check_all_up().err().filter(|_| !peers.unknown_hosts().is_empty()) {
            planner.wait("WaitingForRing", format!("Member {} may be unable to join: {why}.", member.name));
        }
    }
    if kind == OrderKind::Join {
        mark_for_cleanup(planner, |other| other.state == MemberState::Joined);
    }
    planner.give(permit, reason, format!("Told member {} to {what}.", member.name));
}

/// All in one plan, however many they are.
fn join_in_parallel<'w>(planner: &mut Planner<'w>, members: &[&'w Member<'w>]) {
    let permits = safety::join_in_parallel(planner, members).unwrap_or_else(|why| {
        members.iter().for_each(|m| {
            planner.wait("WaitingForRing", format!("Member {} can't join yet: {why}.", m.name))
        });
        Vec::new()
    });
    if permits.is_empty() {
        return;
    }
    // Any of them may be through first, and then needs a cleanup for the others.
    let names: BTreeSet<_> = members.iter().map(|member| &member.name).collect();
    mark_for_cleanup(planner, |m| {
        m.state == MemberState::Joined || m.has_order(OrderKind::Join) || names.contains(&m.name)
    });
    // The marks have changed their Services, so the orders wait for the next plan.
    if planner.has_steps() {
        return;
    }
    for permit in permits {
        let message = format!("Told member {} to join, beside others.", permit.member().name);
        planner.give(permit, "MemberJoining", message);
    }
}

/// This comes before the order to join, so that no crash leaves a join without its cleanups.
fn mark_for_cleanup(planner: &mut Planner, is_due: impl Fn(&Member) -> bool) {
    for member in
        planner.model.members().filter(|m| is_due(m) && m.service.is_some_and(|own| !own.cleanup_due))
    {
        let message = format!("Member {} is cleaned up once the ring has stopped growing.", member.name);
        planner.annotate(
            member,
            [(labels::CLEANUP_DUE, Some("true".to_owned()))].into(),
            "CleanupDue",
            message,
        );
    }
}
