//! Words for a dead host that no member is. Only the ring knows of it, as when its claim went while the cluster
//! was deleted.

use std::time::Duration;

use scylla_protocol::RingHost;

use crate::scylla::cluster::model::MemberState;
use crate::scylla::cluster::planner::Planner;

pub(super) fn explain(planner: &mut Planner) {
    let model = planner.model;
    // A member that is not on record may be that host, and has words of its own.
    if model.active().any(|member| member.state != MemberState::Joined && member.is_wanted) {
        return;
    }
    let Some(witness) =
        model.active().find(|member| member.state == MemberState::Joined && member.is_ready())
    else {
        return;
    };
    let Some(ring) = planner.view_once(witness).ok().and_then(|view| view.ring.as_deref()) else {
        return planner.recheck_within(Duration::from_secs(60));
    };
    let has_claim = |host: &str| {
        model.unused_claims().iter().any(|(_, claim)| {
            claim.record.as_ref().map_or(claim.volume.is_some(), |record| record.host_id == host)
        })
    };
    for RingHost { host_id, address, .. } in
        ring.iter().filter(|host| !host.up && !host.foreign && !host.joining)
    {
        if model.members().any(|member| member.hosts().any(|own| own == host_id)) || has_claim(host_id) {
            continue;
        }
        let message = format!(
            "Host {host_id} ({address}) is in the ring and down, and no member has its volume. Restore the volume and \
             add its member to the spec. If it is gone for good, run `nodetool removenode {host_id}` on a member."
        );
        planner.problem("DeadHost", message);
        if let Err(why) = planner.peers().check_majority() {
            planner.wait("NoMajority", format!("The ring can't change until more members are back: {why}."));
        }
    }
}
