//! Restarting the Pods that lack their rack's latest template.

use crate::scylla::Kind;
use crate::scylla::cluster::Action;
use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::model::version::Stage;
use crate::scylla::cluster::operations::teardown;
use crate::scylla::cluster::operations::upgrade;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;
use crate::scylla::upgrade::UpgradeState;
use scylla_protocol::OrderKind;
use scylla_protocol::{Disk, Phase};

fn outdated<'r, 'w>(racks: &'r Racks<'w>) -> impl Iterator<Item = &'r Member<'w>> {
    let by_rack = racks.all.iter().flat_map(|rack| rack.members.iter().rev());
    by_rack
        .filter(|member| member.is_started() && !member.is_retiring() && member.is_updated() == Some(false))
}

/// Rack by rack, from the top. One that is out of service already costs the least.
pub(crate) fn next<'r, 'w>(racks: &'r Racks<'w>) -> Option<&'r Member<'w>> {
    outdated(racks).filter(|member| member.is_joined()).min_by_key(|member| member.is_ready())
}

/// A Pod that serves nobody needn't wait its turn, and would otherwise outlast the fix to a bad spec.
pub(crate) fn renew_broken<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    // A member with no Pod is about to get the new template.
    let is_unproven = racks.started().any(|m| m.is_joined() && !m.is_ready() && !awaits_fix(m));
    let lacks_snapshot = awaits_upgrade(racks)
        || racks.version.upgrade().is_some_and(|upgrade| upgrade.state == UpgradeState::RolloutRun);
    for member in outdated(racks).filter(|member| !member.is_ready() && !member.is_in_maintenance()) {
        let Some(pod) = member.current_pod() else { continue };
        // It is coming back with what has worked for it, which the new template may not.
        let may_recover = pod.was_ready && !pod.is_crash_looping && (is_unproven || lacks_snapshot);
        if !may_recover && is_broken(planner, racks, member) {
            let why = "which serves nobody, so that it gets the new spec";
            planner.delete(Kind::Pod.named(&member.name), pod.object, "PodRenewed", why);
        }
    }
}

fn is_broken<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, member: &Member<'w>) -> bool {
    let Some(pod) = member.current_pod() else { return false };
    // A cleanup or a snapshot ends with its container, and is simply ordered again.
    match member.order().map(|order| order.kind).filter(|kind| kind.changes_the_ring()) {
        None if !pod.has_run => return true,
        None => {}
        // A founder keeps its order through any number of failures.
        Some(OrderKind::Found) => return pod.last_failure.is_some() || !pod.running,
        Some(_) => return false,
    }
    let is_down = match planner.view(member) {
        Ok(view) if view.phase == Phase::Booting => view.disk == Disk::Data,
        Ok(view) => matches!(view.phase, Phase::Preparing | Phase::AwaitingOrder | Phase::Drained),
        // On a dead Node it would never finish terminating.
        Err(_) if pod.node.as_ref().is_some_and(|node| planner.is_node_dead(node)) => false,
        Err(_) if !pod.running => return true,
        Err(_) if !member.is_joined() && !pod.is_go => false,
        // A Go-built Pod without a record never gives a view, and is down if no unknown host is up.
        Err(_) => {
            let peers = Peers::take(planner, racks).without(member);
            peers.check_quiet().is_ok() && (member.is_joined() || !peers.sees_unknown_host(true))
        }
    };
    is_down
        && member.record().is_none_or(|record| {
            !member.is_joined()
                || !Peers::take(planner, racks).without(member).anyone_sees_up(&record.host_id)
        })
}

/// New settings may be meant for the new version, so they come with it.
fn awaits_upgrade(racks: &Racks) -> bool {
    match racks.version.stage {
        // The upgrade, for its part, waits for the migration.
        Stage::Pending => !racks.has_go_pods,
        Stage::UnderWay(upgrade) => upgrade.state == UpgradeState::PreHooks,
        Stage::Direct | Stage::Refused(_) => false,
    }
}

pub(crate) fn restart_next<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    let Some(member) = next(racks).filter(|_| !racks.is_stopping && !teardown::is_under_way(racks)) else {
        return;
    };
    // No upgrade begins while a Pod can't become Ready.
    let is_stuck =
        !member.is_ready() && member.pod.is_some_and(|pod| !pod.was_ready || pod.trouble.is_some());
    if awaits_upgrade(racks) && !is_stuck {
        return;
    }
    // `explain` has better words for a member that is down.
    if bystanders(racks, !member.is_ready()).any(|other| !racks.is_available(other) && !awaits_fix(other)) {
        return;
    }
    if let Err(why) = check_may_restart(planner, racks, member) {
        planner.plan.wait("WaitingForRing", format!("Member {} is not restarted yet: {why}.", member.name));
    } else if upgrade::prepare_restart(planner, racks, member) {
        take_down(planner, racks, member, "so that it gets the new spec");
    }
}

/// Pods may be unready for the very setting that has changed, with ScyllaDB up in each.
fn awaits_fix(member: &Member) -> bool {
    member.is_updated() == Some(false) && !member.is_ready()
}

/// Whether ScyllaDB is up, and its sidecar takes orders, even if something else keeps the Pod unready.
pub(crate) fn is_serving(planner: &mut Planner, member: &Member) -> bool {
    member.is_ready()
        || (!member.is_in_maintenance() && planner.view(member).is_ok_and(|view| view.phase == Phase::Normal))
}

fn check_may_restart<'w>(
    planner: &mut Planner<'w>,
    racks: &Racks<'w>,
    member: &Member<'w>,
) -> Result<(), String> {
    check_settled_for(racks, !member.is_ready())?;
    let peers = Peers::take(planner, racks);
    let is_up = planner.view(member).is_ok_and(|view| view.phase == Phase::Normal)
        || member.record().is_some_and(|record| peers.anyone_sees_up(&record.host_id));
    if !is_up {
        return Err("it is down, and may yet come back as it is".to_owned());
    }
    // Its silence is excused, but its word counts: it may be the only one to see a host down.
    let is_reporter = peers.reporters().any(|reporter| reporter.name == member.name);
    let peers = if member.is_ready() || is_reporter { peers } else { peers.without(member) };
    peers.check_may_lose(member).inspect_err(|_| planner.poll_closely())
}

/// The members that a restart must mind. A newcomer waits for an unready member, so mending that can't wait for it.
fn bystanders<'r, 'w>(racks: &'r Racks<'w>, is_mending: bool) -> impl Iterator<Item = &'r Member<'w>> {
    let is_at_stake = move |member: &Member| !is_mending || member.is_joined() || member.order().is_some();
    racks.started().filter(move |member| !member.is_retiring() && is_at_stake(member))
}

/// Every member is in the ring and available, and none has anything to do.
pub(crate) fn check_settled(racks: &Racks) -> Result<(), String> {
    // A retired member's place may be filled again at any moment, and a removed rack takes no new template.
    let members = racks.all.iter().flat_map(|rack| rack.members.iter().map(move |member| (rack, member)));
    let mut started = members.filter(|(_, member)| member.is_started());
    match started.find(|(rack, member)| member.is_retiring() || rack.spec.is_none()) {
        Some((_, member)) => Err(format!("member {} has yet to be removed", member.name)),
        None => check_settled_for(racks, false),
    }
}

fn check_settled_for(racks: &Racks, is_mending: bool) -> Result<(), String> {
    for member in bystanders(racks, is_mending) {
        let state = if member.is_in_maintenance() {
            "is in maintenance"
        } else if !(racks.is_available(member) || (is_mending && awaits_fix(member))) {
            "is not available"
        } else if !member.is_joined() || member.order().is_some() || (member.is_doomed() && !is_mending) {
            "has work to finish first"
        } else if member.set.is_some_and(|set| set.object.deleting || set.revision.is_none()) {
            "has a StatefulSet that Kubernetes is still working on"
        } else {
            continue;
        };
        return Err(format!("member {} {state}", member.name));
    }
    Ok(())
}

/// Stops a member that its peers can spare. `why` completes "Evicted Pod x, ...".
pub(crate) fn take_down(planner: &mut Planner, racks: &Racks, member: &Member, why: &str) {
    let (name, Some(pod)) = (&member.name, member.pod) else { return };
    // The budget counts a retired Pod as a member that is down, and that Pod may be waiting for this one.
    if !member.is_ready() || racks.started().any(Member::is_retiring) {
        return planner.delete(Kind::Pod.named(name), pod.object, "PodDeleted", why);
    }
    let budget = Kind::PodDisruptionBudget.named(&planner.world.cluster.name);
    if planner.world.objects.get(&budget).is_some_and(|budget| budget.is_spent_budget()) {
        let message = format!(
            "Pod {name} is not evicted yet: {budget} allows no disruption. If this lasts, raise \
             spec.podDisruptionBudget.maxUnavailable."
        );
        return planner.plan.wait("WaitingForDisruptionBudget", message);
    }
    let action = Action::Evict { pod: name.clone(), uid: pod.object.uid.clone() };
    planner.plan.act(action, "PodEvicted", format!("Evicted Pod {name}, {why}."));
}

pub(crate) fn explain(planner: &mut Planner, racks: &Racks) {
    let left = outdated(racks).count();
    if left > 0 {
        planner
            .plan
            .wait("RollingOut", format!("Members still to be restarted for the latest spec: {left}."));
    }
    if left == 0 && racks.version.upgrade().is_none() {
        return;
    }
    for member in racks.started().filter(|member| member.is_updated() == Some(true) && !member.is_ready()) {
        // A successor's failed joins have words of their own.
        let is_at_stake = |has_run: bool| member.is_joined() || (member.is_rebuilding() && !has_run);
        let Some(pod) = member.current_pod().filter(|pod| is_at_stake(pod.has_run)) else { continue };
        // It has come up with this spec, so one death is no sign of a bad one.
        if pod.was_ready && !pod.is_crash_looping {
            continue;
        }
        let Some(words) = pod.trouble.as_ref().or(pod.last_failure.as_ref()) else { continue };
        let message = format!(
            "The rollout has stopped at Pod {}, which has the latest spec and does not come up. Correct the spec, or \
             revert it. {words}",
            member.name
        );
        planner.plan.problem("RolloutBlocked", message);
    }
}
