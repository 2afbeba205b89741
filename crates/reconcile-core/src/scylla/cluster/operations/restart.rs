//! Restarting, one at a time, the members whose Pods lack their rack's latest template.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    if let Some(member) = planner.model.next_to_restart() {
        let answer = safety::restart(planner, member, "so that it gets the new spec");
        planner.take_or_hold(answer, format_args!("Member {} is not restarted yet", member.name));
    }
}
