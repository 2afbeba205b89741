//! Marking members that are out of the ring for removal. From there on there is no way back, even if the spec
//! wants the member again.

use scylla_protocol::{Order, OrderKind};

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    let is_leaving = |order: &Order| order.claimed && order.kind == OrderKind::Decommission;
    let wanted_again = planner.model.members().filter(|m| m.is_wanted && m.order().is_some_and(is_leaving));
    for member in wanted_again.chain(planner.model.unwanted()) {
        let answer = safety::retire(planner, member);
        planner.take_or_hold(
            answer,
            format_args!("Member {} is kept until it is shown to be out of the ring", member.name),
        );
    }
}
