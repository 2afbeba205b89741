//! Giving and withdrawing orders, and what a refusal means for the next one.

use std::time::Duration;

use scylla_api::labels;

use super::census::Census;
use super::loss::Consent;
use super::members::{Member, Racks};
use super::pass::Pass;
use crate::scylla::protocol::{Order, Refusal, Task};
use crate::scylla::view::{Disk, Phase};

const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

/// Whether a sidecar is, or may at any moment be, changing the ring.
pub(super) fn change_is_under_way(racks: &Racks) -> bool {
    racks.members().filter_map(Member::order).any(|order| order.task.changes_the_ring())
}

/// Whether members are joining, nothing else goes on, and the spec lets more join beside them.
pub(super) fn is_joining_together(racks: &Racks) -> bool {
    let tasks = || {
        racks.members().filter_map(|member| Some(member.order()?.task)).filter(|task| *task != Task::Retire)
    };
    racks.may_join_together && tasks().next().is_some() && tasks().all(|task| task == Task::Join)
}

pub(super) fn any_has_order(racks: &Racks) -> bool {
    racks.members().filter_map(Member::order).any(|order| order.task != Task::Retire)
}

/// Whether the time for another try has yet to come.
pub(super) fn is_backing_off(pass: &mut Pass, refusal: &Refusal) -> bool {
    let delay = FIRST_RETRY.saturating_mul(1 << refusal.count.saturating_sub(1).min(16)).min(LONGEST_RETRY);
    pass.time_left(refusal.at, delay).is_some()
}

/// Why a member can't take up an order now.
enum Absence<'w> {
    /// The ring may have changed by the time that it is back.
    Away,
    /// Its sidecar gives no view, for this reason. It may still see its Service.
    Silent(&'w str),
}

/// Both giving and withdrawing go by this, so no order is given that would be withdrawn for it at once.
fn check_can_take<'w>(pass: &mut Pass<'w>, member: &Member, task: Task) -> Result<(), Absence<'w>> {
    let is_fit = member.is_ready() || (task.is_about_snapshots() && super::rollout::is_serving(pass, member));
    if member.current_pod().is_none_or(|pod| !pod.running || pod.is_go) || (!member.is_newcomer() && !is_fit)
    {
        return Err(Absence::Away);
    }
    pass.view(member).map(drop).map_err(Absence::Silent)
}

/// Gives the order, unless the member can't take it, or refused the same one a moment ago.
pub(super) fn give(pass: &mut Pass, member: &Member, order: Order, reason: &'static str, message: String) {
    if let Err(absence) = check_can_take(pass, member, order.task) {
        let why = if let Absence::Silent(why) = absence { why } else { "it is not Ready" };
        let message = format!("An order waits for member {} to answer: {why}.", member.name);
        return pass.plan.wait("WaitingForMember", message);
    }
    if member
        .refusal()
        .filter(|refusal| refusal.order == order)
        .is_some_and(|refusal| is_backing_off(pass, refusal))
    {
        return pass.plan.wait("WaitingToRetry", format!("Member {} will try again.", member.name));
    }
    pass.annotate_service(member, Order::annotations(Some(&order)), reason, message);
}

pub(super) fn settle<'w>(pass: &mut Pass<'w>, racks: &Racks<'w>, consent: &Consent) {
    for member in racks.members() {
        let name = &member.name;
        let order = member.order().filter(|order| order.task != Task::Retire);
        if let Some(why) = order.and_then(|order| reason_to_withdraw(pass, racks, consent, member, order)) {
            pass.annotate_service(
                member,
                Order::annotations(None),
                "OrderWithdrawn",
                format!("Withdrew the order to member {name}: {why}."),
            );
        } else if member.refusal().is_some_and(|refusal| !still_matters(racks, member, &refusal.order)) {
            let message = format!("What member {name} could not do is no longer asked of it.");
            pass.annotate_service(member, [(labels::REFUSAL, None)].into(), "RefusalCleared", message);
        }
    }
}

fn still_matters(racks: &Racks, member: &Member, order: &Order) -> bool {
    match order.task {
        Task::Decommission => !member.is_wanted,
        Task::RemoveNode => racks
            .members()
            .any(|m| !m.is_wanted && !m.is_retiring() && m.hosts().any(|host| order.is_about(host))),
        Task::Cleanup => member.needs_cleanup(),
        Task::SnapshotSystem | Task::SnapshotData | Task::DropSnapshot => super::upgrade::needs(racks, order),
        Task::Found | Task::Join | Task::Replace | Task::Retire | Task::Unknown => !member.is_joined(),
    }
}

fn reason_to_withdraw<'w>(
    pass: &mut Pass<'w>,
    racks: &Racks<'w>,
    consent: &Consent,
    member: &Member<'w>,
    order: &Order,
) -> Option<&'static str> {
    // A decommission goes on without its volume, and its order is what tells that it was asked for.
    let is_leaving = order.claimed && order.task == Task::Decommission;
    if !is_leaving && pass.look_up(&member.claim_key()).is_none_or(|claim| claim.uid != order.volume) {
        return Some("the volume that it was meant for is gone");
    }
    if !order.claimed {
        let is_asked_for = match order.task {
            Task::Found | Task::Join | Task::Replace => member.may_start(),
            Task::RemoveNode => still_matters(racks, member, order) && consent.covers_host(racks, order),
            _ => still_matters(racks, member, order),
        };
        let is_absent = check_can_take(pass, member, order.task)
            .is_err_and(|absence| matches!(absence, Absence::Away) || consent.is_given(member));
        return (!is_asked_for)
            .then_some("it is no longer asked for")
            .or(is_absent.then_some("it is not there to take it up"));
    }
    // A sidecar that is only out of reach may still be at work, unless someone has given up on a member.
    let has_no_pod = member.pod.is_none_or(|pod| !pod.running);
    let is_away = has_no_pod
        || match pass.view(member) {
            Ok(view) if order.starts_scylla() => view.disk == Disk::Data && view.phase == Phase::Booting,
            Ok(view) => {
                matches!(view.phase, Phase::DiskLost | Phase::AwaitingOrder | Phase::Booting | Phase::Left)
            }
            // No peer sees a join before it reaches the ring, so only a dead Node proves that there is none.
            Err(_) => consent.is_given_for_any() && (!order.starts_scylla() || is_on_dead_node(pass, member)),
        };
    if order.task == Task::Found || !is_away {
        return None;
    }
    let census = Census::take(pass, racks).without(member);
    if is_leaving && census.host_of(member).is_none() {
        return None;
    }
    let is_down = !member.record().is_some_and(|record| census.anyone_sees_up(&record.host_id));
    (is_down && census.check_quiet().is_ok()).then_some("it is down, and its peers see nothing under way")
}

fn is_on_dead_node(pass: &mut Pass, member: &Member) -> bool {
    let node = member.pod.and_then(|pod| pod.node.as_ref());
    node.is_none_or(|node| pass.is_node_dead(node))
}
