//! Which new member may start ScyllaDB next, and whether it founds the ring or joins it.

use super::members::{Member, Racks};
use super::pass::Pass;
use super::ring;
use crate::scylla::Kind;
use crate::scylla::protocol::{Order, Standing, Task};
use crate::scylla::view::{Disk, Phase};

pub(super) fn admit_next(pass: &mut Pass, racks: &Racks) {
    let mut order_is_out = false;
    for member in racks.members() {
        let Some(order) = member.order() else { continue };
        order_is_out = true;
        if let Some(why) = reason_to_withdraw(pass, member, order) {
            let message = format!("Withdrew the order to member {}: {why}.", member.name);
            set_order(pass, member, None, "OrderWithdrawn", message);
        }
    }
    if order_is_out {
        return;
    }
    let Some((newcomer, volume)) = next_in_line(pass, racks) else { return };
    let name = &newcomer.name;
    let has_ring = racks.members().any(Member::is_joined);
    if has_ring && pass.view(newcomer).is_ok_and(|view| view.disk == Disk::Joining) {
        // The ring may list its host already, and then won't be whole until it is back.
        let message = format!("Told member {name} to finish the join that it had begun.");
        set_order(pass, newcomer, Some(Order::new(Task::Join, volume)), "MemberJoining", message);
    } else if has_ring {
        match check_no_other_is_starting(pass, racks, newcomer).and_then(|()| ring::check_whole(pass, racks))
        {
            Ok(()) => {
                let message = format!("Told member {name} to join: every member sees the whole ring up.");
                set_order(pass, newcomer, Some(Order::new(Task::Join, volume)), "MemberJoining", message);
            }
            Err(why) => pass.plan.wait("WaitingForRing", format!("Member {name} can't join yet: {why}.")),
        }
    } else {
        match check_never_had_a_member(pass, racks, newcomer) {
            Ok(()) => {
                let message =
                    format!("Told member {name} to found the ring: the cluster has never had a member.");
                set_order(pass, newcomer, Some(Order::new(Task::Found, volume)), "RingFounding", message);
            }
            Err(why) => {
                pass.plan.wait("WaitingForRing", format!("Member {name} can't found a new ring: {why}."))
            }
        }
    }
}

fn reason_to_withdraw(pass: &mut Pass, member: &Member, order: &Order) -> Option<&'static str> {
    if pass.look_up(&member.claim_key()).is_none_or(|claim| claim.uid != order.volume) {
        Some("the volume that it was meant for is gone")
    } else if !order.claimed && member.current_pod().is_none() {
        // The ring may have changed by the time that it is back.
        Some("its Pod went away before taking it up")
    } else {
        None
    }
}

fn set_order(pass: &mut Pass, member: &Member, order: Option<Order>, reason: &'static str, message: String) {
    if let Some(service) = member.service {
        let changes = Order::annotations(order.as_ref());
        pass.annotate(Kind::Service.named(&member.name), service.object, changes, reason, message);
        pass.require_fresh_world();
    }
}

fn is_newcomer(member: &Member) -> bool {
    matches!(member.standing(), None | Some(Standing::Joining))
}

/// A member that waits for an order, with its claim's UID. One that had begun goes first.
fn next_in_line<'r, 'w>(pass: &mut Pass, racks: &'r Racks<'w>) -> Option<(&'r Member<'w>, &'w str)> {
    let waiting = racks.started().filter(|member| is_newcomer(member)).filter_map(|member| {
        let view = pass.view(member).ok().filter(|view| view.phase == Phase::AwaitingOrder)?;
        Some((view.disk == Disk::Empty, member, member.claim?.object.uid.as_str()))
    });
    waiting
        .min_by_key(|(is_empty, member, _)| (*is_empty, member.ordinal))
        .map(|(_, member, uid)| (member, uid))
}

/// An unrecorded volume with data starts without an order, and may be a member on its way back.
fn check_no_other_is_starting(pass: &mut Pass, racks: &Racks, newcomer: &Member) -> Result<(), String> {
    let mut others = racks.started().filter(|member| member.name != newcomer.name && is_newcomer(member));
    match others.find(|member| pass.view(member).is_ok_and(|view| view.disk == Disk::Data)) {
        Some(member) => Err(format!("member {} is still starting", member.name)),
        None => Ok(()),
    }
}

/// No member may have a record, and every other volume of the cluster must be shown empty. One without a record may still hold a
/// member: the Go operator left none, and neither does a restored snapshot.
fn check_never_had_a_member(pass: &mut Pass, racks: &Racks, founder: &Member) -> Result<(), String> {
    if let Some((claim, _)) = racks.stray_claims(pass.world).into_iter().find(|(_, claim)| claim.bound) {
        return Err(format!(
            "claim {claim} may hold a member of an earlier one. Add that member to the spec, or delete the claim \
             to give up its data"
        ));
    }
    for member in racks.members() {
        pass.look_up(&member.claim_key());
        if let Some(record) = member.record() {
            return Err(format!("member {} was host {} of an earlier one", member.name, record.host_id));
        }
        if member.name != founder.name
            && member.may_have_data()
            && !pass.view(member).is_ok_and(|view| view.disk == Disk::Empty)
        {
            return Err(format!("the volume of member {} may hold data", member.name));
        }
    }
    Ok(())
}
