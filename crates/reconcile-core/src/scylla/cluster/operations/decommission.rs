//! Having a live member that the spec no longer has hand its data over and leave: the top one of the largest rack.

use crate::scylla::cluster::model::MemberState;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    let joined = planner.model.unwanted().filter(|member| member.state == MemberState::Joined);
    let Some(member) = joined.max_by_key(|member| member.ordinal) else { return };
    let name = &member.name;
    match safety::decommission(planner, member) {
        Ok(permit) => {
            planner.give(permit, "MemberDecommissioning", format!("Told member {name} to leave the ring."))
        }
        Err(denial) => {
            planner.hold(denial, "WaitingForRing", format_args!("Member {name} does not leave yet"))
        }
    }
}
