//! Giving and withdrawing orders, and what a refusal means for the next one.

use std::time::Duration;

use scylla_api::labels;

use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::operations::loss::Consent;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;
use scylla_protocol::{Disk, Phase};
use scylla_protocol::{Order, OrderKind, Refusal};

const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

/// Whether a sidecar is, or may at any moment be, changing the ring.
pub(crate) fn change_is_under_way(racks: &Racks) -> bool {
    racks.members().filter_map(Member::order).any(|order| order.kind.changes_the_ring())
}

/// Whether members are joining, nothing else goes on, and the spec lets more join beside them.
pub(crate) fn is_joining_together(racks: &Racks) -> bool {
    let kinds = || {
        racks
            .members()
            .filter_map(|member| Some(member.order()?.kind))
            .filter(|kind| *kind != OrderKind::Retire)
    };
    racks.may_join_together && kinds().next().is_some() && kinds().all(|kind| kind == OrderKind::Join)
}

pub(crate) fn any_has_order(racks: &Racks) -> bool {
    racks.members().filter_map(Member::order).any(|order| order.kind != OrderKind::Retire)
}

/// Whether the time for another try has yet to come.
pub(crate) fn is_backing_off(planner: &mut Planner, refusal: &Refusal) -> bool {
    let delay = FIRST_RETRY.saturating_mul(1 << refusal.count.saturating_sub(1).min(16)).min(LONGEST_RETRY);
    planner.time_left(refusal.at, delay).is_some()
}

/// Why a member can't take up an order now.
enum Absence<'w> {
    /// The ring may have changed by the time that it is back.
    Away,
    /// Its sidecar gives no view, for this reason. It may still see its Service.
    Silent(&'w str),
}

/// Both giving and withdrawing go by this, so no order is given that would be withdrawn for it at once.
fn check_can_take<'w>(
    planner: &mut Planner<'w>,
    member: &Member,
    kind: OrderKind,
) -> Result<(), Absence<'w>> {
    let is_fit = member.is_ready()
        || (kind.is_about_snapshots()
            && crate::scylla::cluster::operations::restart::is_serving(planner, member));
    if member.current_pod().is_none_or(|pod| !pod.running || pod.is_go) || (!member.is_newcomer() && !is_fit)
    {
        return Err(Absence::Away);
    }
    planner.view(member).map(drop).map_err(Absence::Silent)
}

/// Gives the order, unless the member can't take it, or refused the same one a moment ago.
pub(crate) fn give(
    planner: &mut Planner,
    member: &Member,
    order: Order,
    reason: &'static str,
    message: String,
) {
    if let Err(absence) = check_can_take(planner, member, order.kind) {
        let why = if let Absence::Silent(why) = absence { why } else { "it is not Ready" };
        let message = format!("An order waits for member {} to answer: {why}.", member.name);
        return planner.plan.wait("WaitingForMember", message);
    }
    if member
        .refusal()
        .filter(|refusal| refusal.order == order)
        .is_some_and(|refusal| is_backing_off(planner, refusal))
    {
        return planner.plan.wait("WaitingToRetry", format!("Member {} will try again.", member.name));
    }
    planner.annotate_service(member, Order::annotations(Some(&order)), reason, message);
}

pub(crate) fn settle<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, consent: &Consent) {
    for member in racks.members() {
        let name = &member.name;
        let order = member.order().filter(|order| order.kind != OrderKind::Retire);
        if let Some(why) = order.and_then(|order| reason_to_withdraw(planner, racks, consent, member, order))
        {
            planner.annotate_service(
                member,
                Order::annotations(None),
                "OrderWithdrawn",
                format!("Withdrew the order to member {name}: {why}."),
            );
        } else if member.refusal().is_some_and(|refusal| !still_matters(racks, member, &refusal.order)) {
            let message = format!("What member {name} could not do is no longer asked of it.");
            planner.annotate_service(member, [(labels::REFUSAL, None)].into(), "RefusalCleared", message);
        }
    }
}

fn still_matters(racks: &Racks, member: &Member, order: &Order) -> bool {
    match order.kind {
        OrderKind::Decommission => !member.is_wanted,
        OrderKind::RemoveNode => racks
            .members()
            .any(|m| !m.is_wanted && !m.is_retiring() && m.hosts().any(|host| order.is_about(host))),
        OrderKind::Cleanup => member.needs_cleanup(),
        OrderKind::SnapshotSystem | OrderKind::SnapshotData | OrderKind::DropSnapshot => {
            crate::scylla::cluster::operations::upgrade::needs(racks, order)
        }
        OrderKind::Found | OrderKind::Join | OrderKind::Replace | OrderKind::Retire | OrderKind::Unknown => {
            !member.is_joined()
        }
    }
}

fn reason_to_withdraw<'w>(
    planner: &mut Planner<'w>,
    racks: &Racks<'w>,
    consent: &Consent,
    member: &Member<'w>,
    order: &Order,
) -> Option<&'static str> {
    // A decommission goes on without its volume, and its order is what tells that it was asked for.
    let is_leaving = order.claimed && order.kind == OrderKind::Decommission;
    if !is_leaving && planner.look_up(&member.claim_key()).is_none_or(|claim| claim.uid != order.volume) {
        return Some("the volume that it was meant for is gone");
    }
    if !order.claimed {
        let is_asked_for = match order.kind {
            OrderKind::Found | OrderKind::Join | OrderKind::Replace => member.may_start(),
            OrderKind::RemoveNode => still_matters(racks, member, order) && consent.covers_host(racks, order),
            _ => still_matters(racks, member, order),
        };
        let is_absent = check_can_take(planner, member, order.kind)
            .is_err_and(|absence| matches!(absence, Absence::Away) || consent.is_given(member));
        return (!is_asked_for)
            .then_some("it is no longer asked for")
            .or(is_absent.then_some("it is not there to take it up"));
    }
    // A sidecar that is only out of reach may still be at work, unless someone has given up on a member.
    let has_no_pod = member.pod.is_none_or(|pod| !pod.running);
    let is_away = has_no_pod
        || match planner.view(member) {
            Ok(view) if order.starts_scylla() => view.disk == Disk::Data && view.phase == Phase::Booting,
            Ok(view) => {
                matches!(view.phase, Phase::DiskLost | Phase::AwaitingOrder | Phase::Booting | Phase::Left)
            }
            // No peer sees a join before it reaches the ring, so only a dead Node proves that there is none.
            Err(_) => {
                consent.is_given_for_any() && (!order.starts_scylla() || is_on_dead_node(planner, member))
            }
        };
    if order.kind == OrderKind::Found || !is_away {
        return None;
    }
    let peers = Peers::take(planner, racks).without(member);
    if is_leaving && peers.host_of(member).is_none() {
        return None;
    }
    let is_down = !member.record().is_some_and(|record| peers.anyone_sees_up(&record.host_id));
    (is_down && peers.check_quiet().is_ok()).then_some("it is down, and its peers see nothing under way")
}

fn is_on_dead_node(planner: &mut Planner, member: &Member) -> bool {
    let node = member.pod.and_then(|pod| pod.node.as_ref());
    node.is_none_or(|node| planner.is_node_dead(node))
}
