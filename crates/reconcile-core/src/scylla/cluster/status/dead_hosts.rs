//! Words for a dead host that is in the ring, but on no member's record. That happens if a claim and its Service
//! are both deleted. Only a person can remove such a host, so these say what that takes and what it costs.

use std::time::Duration;

use scylla_protocol::RingHost;

use super::members::explain_majority;
use crate::scylla::cluster::model::{Member, MemberState};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub(super) fn explain(planner: &mut Planner) {
    let model = planner.model;
    let is_witness = |member: &&Member| member.state == MemberState::Joined && member.is_ready();
    let Some(witness) = model.active().find(is_witness) else { return };
    let Some(ring) = planner.view_once(witness).ok().and_then(|view| view.ring.as_deref()) else {
        return planner.recheck_within(Duration::from_secs(60));
    };
    let has_member = |host: &RingHost| model.members().any(|m| m.hosts().any(|own| own == host.host_id));
    let dead = ring.iter().filter(|host| !host.up && !host.foreign && !host.joining && !has_member(host));
    let dead: Vec<_> = dead.filter(|host| !model.may_be_on_unused_claim(&host.host_id)).collect();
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
    }
    explain_removal(planner, ring, &dead);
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
