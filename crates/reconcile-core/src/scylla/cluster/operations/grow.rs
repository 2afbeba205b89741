//! Giving new members their Pods.
//!
//! A Pod alone changes nothing: its sidecar starts ScyllaDB on an empty disk only when ordered to.

use crate::scylla::cluster::model::{MemberState, groups};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::Replicas;

/// Members with data start together, and empty ones in turn.
pub fn replicas(planner: &mut Planner, has_config: bool) -> Replicas {
    let model = planner.model;
    let mut replicas = Replicas::present(model);
    // Claims that were restored by hand may lack our labels, and so be in no cache.
    for (rack, count) in replicas.of(model) {
        for member in rack.members.iter().take(count as usize + 1).filter(|member| member.claim.is_none()) {
            planner.look_up(&member.claim_key());
        }
    }
    // The smallest rack goes first, which keeps data balanced at every step.
    let short = replicas.of(model).enumerate().filter(|(_, (rack, count))| *count < rack.wanted());
    let next = short.filter_map(|(index, (rack, count))| Some((index, rack.members.get(count as usize)?)));
    let Some((index, next)) = next.min_by_key(|(_, next)| next.ordinal) else { return replicas };
    if next.state == MemberState::Retired || next.is_template_held || model.is_held(groups::NEW_MEMBERS) {
        return replicas;
    }
    if !has_config {
        planner.wait(
            "WaitingForConfig",
            format!("Member {} is not added until its config can be read.", next.name),
        );
    } else if let Err(denial) = replicas.add(planner, index, next) {
        planner.hold(denial, "WaitingForRing", format_args!("Member {} is not added yet", next.name));
    }
    replicas
}
