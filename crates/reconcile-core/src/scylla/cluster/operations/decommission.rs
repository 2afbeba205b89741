//! Having a live member hand its data over and leave, since the spec no longer has it, or it needs a new volume.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    let Some(member) = planner.model.next_to_leave() else { return };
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
