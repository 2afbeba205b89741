//! Withdrawing orders that are no longer wanted or can't be carried out, and forgetting old refusals.

use scylla_api::labels;
use scylla_protocol::{Disk, Order, OrderKind, Phase};

use crate::scylla::cluster::model::{Member, MemberState, Model, Rack, Stage};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::{self, Absence};
use crate::scylla::upgrade::UpgradeState;

pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    for member in model.members() {
        let (name, order) = (&member.name, member.order().filter(|_| member.state != MemberState::Retired));
        if let Some(why) = order.and_then(|order| reason_to_withdraw(planner, member, order)) {
            let message = format!("Withdrew the order to member {name}: {why}.");
            planner.annotate(member, Order::annotations(None), "OrderWithdrawn", message);
        } else if member.refusal().is_some_and(|refusal| !is_needed(model, member, &refusal.order)) {
            let message = format!("What member {name} could not do is no longer asked of it.");
            planner.annotate(member, [(labels::REFUSAL, None)].into(), "RefusalCleared", message);
        }
    }
}

fn is_about_lost_host(model: &Model, order: &Order) -> bool {
    let is_of_no_member = |host: &String| model.members().flat_map(Member::hosts).all(|own| own != host);
    let named = if order.host.is_some() { order.host.as_slice() } else { &order.ignore };
    named.iter().any(|host| model.has_recovered_without(host) && is_of_no_member(host))
}

fn is_needed(model: &Model, member: &Member, order: &Order) -> bool {
    use OrderKind::*;
    match order.kind {
        RemoveNode | Exclude if is_about_lost_host(model, order) => true,
        Decommission => {
            let is_moving = |rack: &Rack| rack.movers().any(|own| own.name == member.name);
            !member.is_wanted
                || member.is_labelled_for_replacement()
                || model.rack_of(member).is_some_and(is_moving)
        }
        RemoveNode => model.members().any(|dead| {
            !dead.is_wanted
                && dead.state != MemberState::Retired
                && dead.hosts().any(|host| order.is_about(host))
        }),
        Exclude => model.active().any(|dead| {
            !dead.is_ready() && dead.hosts().any(|host| order.ignore.iter().any(|own| own == host))
        }),
        AwaitTablets => member.may_lack_tablets(),
        EnableRaftTopology => matches!(model.version.stage, Stage::Pending),
        Cleanup => member.needs_cleanup(),
        SnapshotSystem | SnapshotData | DropSnapshot => model.version.upgrade().is_some_and(|upgrade| {
            let is_taking = matches!(upgrade.state, UpgradeState::PreHooks | UpgradeState::RolloutRun);
            upgrade.tags().contains(&order.tag.as_deref().unwrap_or_default())
                && (is_taking || order.kind == DropSnapshot)
        }),
        Found | Join | Replace | Retire | Unknown => member.state != MemberState::Joined,
    }
}

fn reason_to_withdraw<'w>(
    planner: &mut Planner<'w>,
    member: &'w Member<'w>,
    order: &Order,
) -> Option<&'static str> {
    // A decommission or a removal goes on without the volume, and only its order tells that it was asked for.
    let is_leaving = order.claimed && order.kind == OrderKind::Decommission;
    let goes_on = is_leaving || (order.claimed && order.kind == OrderKind::RemoveNode);
    if !goes_on && planner.look_up(&member.claim_key()).is_none_or(|claim| claim.uid != order.volume) {
        return Some("the volume that it was meant for is gone");
    }
    if !order.claimed {
        return reason_to_withdraw_unclaimed(planner, member, order);
    }
    if order.kind == OrderKind::Found {
        // A founder keeps its order through any number of failures, unless it has no future.
        let is_lost = member.is_noted_as_lost() || member.pod.is_some_and(|pod| pod.node.is_none());
        let is_given_up = !member.is_wanted && is_lost && planner.has_consent(member);
        return is_given_up.then_some("its volume is lost, and the spec no longer has it");
    } else if !has_stopped_working(planner, member, order) {
        return None;
    }
    let peers = planner.peers().without(member);
    let has_left = is_leaving && peers.host_of(member).is_none();
    (!has_left && !peers.sees_up(member) && peers.check_quiet().is_ok())
        .then_some("it is down, and its peers see nothing under way")
}

fn reason_to_withdraw_unclaimed(
    planner: &mut Planner,
    member: &Member,
    order: &Order,
) -> Option<&'static str> {
    let model = planner.model;
    let mut may_ban = |host: &String| {
        model.has_recovered_without(host)
            || model.members().any(|dead| dead.hosts().any(|own| own == host) && planner.may_ban(dead, host))
    };
    let is_asked_for = match order.kind {
        _ if order.starts_scylla() => member.needs_start(),
        OrderKind::RemoveNode => is_needed(model, member, order) && order.host.iter().all(&mut may_ban),
        OrderKind::Exclude => is_needed(model, member, order) && order.ignore.iter().all(&mut may_ban),
        _ => is_needed(model, member, order),
    };
    if !is_asked_for {
        return Some("it is no longer asked for");
    }
    let absence = safety::check_can_take(planner, member, order.kind).err()?;
    (matches!(absence, Absence::Away) || planner.has_consent(member))
        .then_some("it is not there to take it up")
}

/// Whether the sidecar that claimed the order is no longer at it.
fn has_stopped_working(planner: &mut Planner, member: &Member, order: &Order) -> bool {
    let Some(pod) = member.pod.filter(|pod| pod.running && !member.is_lost_in_recovery()) else {
        return true;
    };
    match planner.view(member) {
        Ok(view) if order.starts_scylla() => view.disk == Disk::Data && view.phase == Phase::Booting,
        Ok(view) => {
            matches!(view.phase, Phase::DiskLost | Phase::AwaitingOrder | Phase::Booting | Phase::Left)
        }
        // It may only be out of reach, so it counts as working until someone gives up a member. No peer sees
        // a join before it reaches the ring, so for a join only a dead Node is proof.
        Err(_) => {
            planner.model.members().any(|other| planner.has_consent(other))
                && (!order.starts_scylla() || pod.node.as_ref().is_none_or(|node| planner.is_node_dead(node)))
        }
    }
}
