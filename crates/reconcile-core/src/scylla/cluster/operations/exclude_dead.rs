//! Freeing a change to the ring that waits for a member which is dead and given up.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    for dead in planner.model.active().filter(|member| !member.is_ready() && member.hosts().next().is_some())
    {
        let name = &dead.name;
        match safety::exclude(planner, dead) {
            Ok(permit) => {
                let peer = &permit.member().name;
                let message = format!(
                    "Told member {peer} to exclude the dead member {name}, so that tablets move again."
                );
                return planner.give(permit, "MemberExcluding", message);
            }
            Err(denial) => {
                planner.hold(denial, "WaitingForRing", format_args!("The dead member {name} is not excluded"))
            }
        }
    }
}
