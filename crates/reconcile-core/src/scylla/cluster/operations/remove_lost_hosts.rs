//! Putting out of the ring the hosts that a recovery has gone on without, and that no member can replace.

use scylla_protocol::OrderKind;

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    match safety::remove_lost_hosts(planner) {
        Ok(permit) => {
            let (reason, what) = match permit.order().kind {
                OrderKind::Exclude => ("MemberExcluding", "exclude the lost hosts"),
                _ => ("MemberRemoving", "remove a lost host"),
            };
            let message = format!("Told member {} to {what}.", permit.member().name);
            planner.give(permit, reason, message);
        }
        Err(denial) => {
            planner.hold(denial, "RemovalHeld", "The lost hosts that no member has are not removed yet")
        }
    }
}
