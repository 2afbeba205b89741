//! After a join, older members hold data that is no longer theirs. Were a member to leave before
//! they drop it, deleted rows could come back.

use scylla_api::labels;

use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::operations::orders;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;
use scylla_protocol::{Order, OrderKind};

/// Planned before the order to join, so that no crash can come between a join and its marks.
pub(crate) fn mark_due<'w>(planner: &mut Planner, racks: &Racks<'w>, is_due: impl Fn(&Member<'w>) -> bool) {
    let is_unmarked = |member: &Member| member.service.is_some_and(|own| !own.cleanup_due);
    for member in racks.members().filter(|member| is_due(member) && is_unmarked(member)) {
        let message = format!("Member {} is cleaned up once the ring has stopped growing.", member.name);
        planner.annotate_service(
            member,
            [(labels::CLEANUP_DUE, Some("true".to_owned()))].into(),
            "CleanupDue",
            message,
        );
    }
}

pub(crate) fn order_next<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    let due = racks.members().filter(|member| member.needs_cleanup());
    // One that keeps failing lets the others go first.
    let Some(member) = due.min_by_key(|member| member.refusal().map(|refusal| refusal.at)) else { return };
    let is_growing = racks.members().any(|other: &Member| other.is_wanted && !other.is_joined());
    let (name, Some(claim)) = (
        &member.name,
        member.claim.filter(|_| !is_growing && !orders::any_has_order(racks) && racks.hold.is_none()),
    ) else {
        return;
    };
    match Peers::take(planner, racks).check_whole() {
        Ok(()) => {
            let message = format!("Told member {name} to drop the data that newer members have taken over.");
            orders::give(
                planner,
                member,
                Order::new(OrderKind::Cleanup, &claim.object.uid),
                "CleaningUp",
                message,
            );
        }
        Err(why) => {
            planner.plan.wait("WaitingForRing", format!("Member {name} is not cleaned up yet: {why}."))
        }
    }
}
