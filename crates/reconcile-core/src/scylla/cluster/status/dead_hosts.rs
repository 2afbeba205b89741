//! Words for a dead host that is in the ring, but on no member's record. That happens if a claim and its Service
//! are both deleted. Only a person can remove such a host, so these say what that takes and what it costs.

use scylla_protocol::{Disk, RingHost};

use super::members::explain_majority;
use crate::scylla::cluster::model::{Member, MemberState};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub(super) fn explain(planner: &mut Planner) {
    let model = planner.model;
    let (ring, mut dead) = (planner.any_ring(), planner.dead_hosts());
    dead.retain(|host| !model.may_be_on_unused_claim(&host.host_id));
    if dead.is_empty() {
        return;
    }
    // A member that is not on record may be that host, and has words of its own.
    if model.active().all(|member| member.state == MemberState::Joined || !member.is_wanted) {
        for RingHost { host_id, address, .. } in &dead {
            let message = format!(
                "Host {host_id} ({address}) is in the ring and down, and no member has its volume. Restore the volume \
                 and add its member to the spec. If it is gone for good, run `nodetool removenode {host_id}` on a member."
            );
            planner.problem("DeadHost", message);
        }
        if model.members().all(Member::is_ready) {
            explain_majority(planner);
        }
    } else {
        explain_empty_members(planner, &dead);
    }
    explain_removal(planner, ring, &dead);
}

/// No empty member joins beside a dead host, unless a person says that it is that host's successor.
fn explain_empty_members(planner: &mut Planner, dead: &[&RingHost]) {
    let model = planner.model;
    let mut unjoined =
        model.active().filter(|member| member.is_wanted && member.state != MemberState::Joined);
    let is_left_waiting = |member: &Member| {
        !member.is_labelled_for_replacement()
            && member.replacement().is_none()
            && planner.awaits_order(member) == Some(Disk::Empty)
    };
    if !unjoined.all(is_left_waiting) {
        return;
    }
    for RingHost { host_id, address, .. } in dead {
        let message = format!(
            "Host {host_id} ({address}) is in the ring and down, and no member has its volume. Restore the volume. If it \
             is gone for good, label the Service of the empty member in its rack scylla/replace, or run \
             `nodetool removenode {host_id}` on a member."
        );
        planner.problem("DeadHost", message);
    }
}

fn explain_removal(planner: &mut Planner, ring: &[RingHost], dead: &[&RingHost]) {
    let peers = planner.peers();
    let ids: Vec<_> = dead.iter().map(|host| host.host_id.clone()).collect();
    // A removal by hand has to ignore every other host that is down, which bans those too.
    let down = ring.iter().filter(|host| !host.up && !host.foreign && !host.joining);
    let down: Vec<_> = down.map(|host| host.host_id.clone()).collect();
    if let Ok(Some(keyspaces)) = safety::keyspaces_only_on(planner, &peers, &down) {
        let message = format!(
            "Giving up the dead hosts ({}) leaves no replica of some data in {keyspaces}.",
            down.join(", ")
        );
        planner.problem("LastReplica", message);
    }
    let can_exclude =
        peers.reporters().any(|peer| planner.view(peer).is_ok_and(|view| view.excluded.is_some()));
    if can_exclude && ring.iter().any(|host| host.joining || host.leaving) {
        for id in ids.iter().filter(|id| !peers.has_excluded(id)) {
            let message = format!(
                "No tablet moves while host {id} is down, so the change under way can't end. If that host is gone for \
                 good, run `nodetool excludenode {id}` on a member."
            );
            planner.problem("DeadHost", message);
        }
    }
}
