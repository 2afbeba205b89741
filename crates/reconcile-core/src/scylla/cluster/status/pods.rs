//! Words for a Pod that will not come up by itself.

use std::time::Duration;

use scylla_protocol::{Phase, STOPPED_BY_SIDECAR};

use crate::scylla::cluster::model::{Member, MemberState, ReplacementState};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::Pod;

/// A claim takes some seconds to bind, and a Node to reboot.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn explain(planner: &mut Planner) {
    let model = planner.model;
    let is_rolling = model.outdated().next().is_some() || model.version.upgrade().is_some();
    for member in model.active().filter(|member| !member.is_ready()) {
        let Some(pod) = member.pod else {
            explain_refusal(planner, member);
            continue;
        };
        if has_recovered(planner, member, &pod) || restarts_for_recovery(member, &pod) {
            continue;
        }
        let is_lost = member.is_noted_as_lost();
        let is_in_rollout = is_rolling || (member.has_untried_settings() && !is_lost);
        let is_updated = member.is_updated() == Some(true);
        if let Some(words) = rollout_trouble(member, &pod).filter(|_| is_in_rollout && is_updated) {
            let message = format!(
                "The rollout has stopped at Pod {}, which has the latest spec and does not come up. Correct the spec, or \
                 revert it. {words}",
                member.name
            );
            planner.problem("RolloutBlocked", message);
        } else if !is_lost && !is_given_up(member) {
            explain_node(planner, member, &pod);
            // An outdated Pod that fails is about to be renewed.
            if is_updated {
                explain_start(planner, member, &pod);
            }
        } else if pod.is_failing && is_updated && !is_given_up(member) {
            // Until it starts, nothing tells whether the volume is still lost.
            explain_start(planner, member, &pod);
        }
    }
}

/// A Pod shows its last failure for as long as it lives, and a good start may take hours.
fn has_recovered(planner: &mut Planner, member: &Member, pod: &Pod) -> bool {
    pod.trouble.is_none()
        && pod.last_failure.is_some()
        && pod.running_since.is_some_and(|since| planner.time_left(since, PATIENCE).is_none())
        && planner.view(member).is_ok_and(|view| matches!(view.phase, Phase::Booting | Phase::Joining))
}

/// Its sidecar ends its container twice, and the kubelet backs off as from a crash.
fn restarts_for_recovery(member: &Member, pod: &Pod) -> bool {
    let words = pod.trouble.as_ref().or(pod.last_failure.as_ref());
    member.recovery().is_some() && words.is_some_and(|words| words.contains(STOPPED_BY_SIDECAR))
}

fn is_given_up(member: &Member) -> bool {
    matches!(member.replacing, ReplacementState::Planned | ReplacementState::ClaimDeleted)
        || (member.is_labelled_for_replacement() && !member.is_retrying())
        || member.is_lost_in_recovery()
}

fn rollout_trouble<'p>(member: &Member, pod: &'p Pod) -> Option<&'p String> {
    // A failed join has words of its own.
    let is_at_stake = member.state == MemberState::Joined
        || (member.replacing == ReplacementState::NewVolume && !pod.has_run);
    // If it has come up with this spec, one crash is no sign of a bad spec.
    let has_worked = pod.was_ready && !pod.is_crash_looping;
    pod.trouble.as_ref().or(pod.last_failure.as_ref()).filter(|_| is_at_stake && !has_worked)
}

fn has_lasted(planner: &mut Planner, pod: &Pod) -> bool {
    pod.last_change.is_some_and(|since| planner.time_left(since, PATIENCE).is_none())
}

fn explain_refusal(planner: &mut Planner, member: &Member) -> Option<()> {
    let set = member.set.filter(|set| set.revision.is_some())?;
    let warning = planner.warning(set.object).filter(|warning| warning.says_is_refused(&member.name))?;
    let message = format!(
        "Kubernetes refuses Pod {}. Change the spec, or the policy or quota that it names: {}",
        member.name, warning.message
    );
    planner.problem("PodRefused", message);
    Some(())
}

fn explain_node(planner: &mut Planner, member: &Member, pod: &Pod) {
    let Some(node) = &pod.node else { return };
    if has_lasted(planner, pod) && planner.is_node_dead(node) {
        let message = format!(
            "Member {} is on Node {node}, which is not Ready. Bring the Node back. If it is gone for good, delete it: \
             a network volume then moves with its member, and a local one counts as lost.",
            member.name
        );
        planner.problem("NodeDown", message);
    }
}

fn explain_start(planner: &mut Planner, member: &Member, pod: &Pod) {
    let (name, Some(words)) = (&member.name, pod.trouble.as_ref().or(pod.last_failure.as_ref())) else {
        return;
    };
    if pod.node.is_none() {
        // A Pod that has waited for a lost volume stays, and gets the new claim.
        let made = member.claim.and_then(|claim| claim.created);
        if has_lasted(planner, pod) && made.is_none_or(|at| planner.time_left(at, PATIENCE).is_none()) {
            let message = format!(
                "Pod {name} can't be scheduled. Add or uncordon a Node, or correct the rack's resources, placement or \
                 storage. The scheduler says: {words}"
            );
            planner.problem("Unschedulable", message);
        }
    // The sidecar ends its container after a failed join, which has words of its own.
    } else if pod.is_failing && !(member.is_new() && member.refusal().is_some()) {
        planner
            .problem("PodFailing", format!("Pod {name} does not start. Correct what it fails on: {words}"));
    }
}
