//! Removing a dead member that the spec no longer has. It can't hand its data over, so a live member streams
//! that from the other replicas.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    for dead in planner.model.unwanted().filter(|member| !member.is_ready()) {
        let name = &dead.name;
        match safety::remove_node(planner, dead) {
            Ok(permit) => {
                let message = format!(
                    "Told member {} to remove the dead member {name} from the ring.",
                    permit.member().name
                );
                return planner.give(permit, "MemberRemoving", message);
            }
            Err(denial) => planner.hold(
                denial,
                "RemovalHeld",
                format_args!("Member {name} is not removed, and nothing is deleted"),
            ),
        }
    }
}
