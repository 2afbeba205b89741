//! Whether the spec is rolled out, on its way, or stalled. Helm and Flux give up on a stalled object at once, so a
//! problem must have lasted before it counts.

use std::time::Duration;

use jiff::Timestamp;
use scylla_protocol::{Cause, Disk, Phase, RingHost};

use crate::Note;
use crate::scylla::cluster::model::{Member, MemberState, Model, Reader};
use crate::scylla::observed::BOOTSTRAPPED;

/// These need a person, but are not in the way of the spec. The edit that mends one must be able to roll out.
const ADVISORY: [&str; 5] =
    ["BackupFailing", "BackupOverdue", "DatacenterDown", "DiskFilling", "VolumeMismatch"];
/// These are asked for, or take as long as there is data to stream.
const LONG_WAITS: [&str; 4] =
    ["MemberInMaintenance", "RolloutPaused", "WaitingForLostMember", "WaitingForReplicas"];
/// Outlasts one failed request, or one failed pull of an image.
const MOMENT: Duration = Duration::from_secs(15);
/// Outlasts a reboot, and an autoscaler's making a Node.
const WHILE: Duration = Duration::from_secs(300);
/// Outlasts the moment between a Pod and its successor.
const INSTANT: Duration = Duration::from_secs(3);
const LONGEST_STANDSTILL: Duration = Duration::from_secs(600);

pub(super) fn is_in_the_way(reason: &str) -> bool {
    !ADVISORY.contains(&reason)
}

/// `PodRefused` quotes an event, which may be about an earlier Pod. So the wait must have stood `since` a while.
pub(super) fn is_confirmed(reader: &mut Reader, problem: &Note, since: Timestamp) -> bool {
    let is_told = reader.world.cluster.conditions.iter().any(|told| told.reason == problem.reason);
    problem.reason != "PodRefused" || is_told || reader.time_left(since, INSTANT).is_none()
}

/// How long a problem must have lasted for the cluster to be stalled. `None` while retries may still end it.
pub(super) fn patience(model: &Model, reason: &str) -> Option<Duration> {
    let pods = || model.started().filter_map(|member| member.pod);
    match reason {
        "OrderRefused" => {
            // A refusal stays until a retry has ended, which may stream for hours.
            let idle = model.members().filter(|member| member.order().is_none_or(|order| !order.claimed));
            let mut refusals = idle.filter_map(Member::refusal);
            refusals
                .any(|refusal| refusal.count >= 3 || refusal.cause == Some(Cause::RackRule))
                .then_some(MOMENT)
        }
        "RolloutBlocked" if pods().any(|pod| pod.node.is_none()) => Some(WHILE),
        // It has failed and runs again, so it may be through the worst.
        "RolloutBlocked" | "PodFailing" if pods().all(|pod| pod.trouble.is_none()) => Some(WHILE),
        "NodeDown" | "MajorityLost" | "Unschedulable" | "ManagerTimeout" | "ManagerUnreachable"
        | "RegistrationFailed" => Some(WHILE),
        _ => Some(MOMENT),
    }
}

/// For a wait that should have passed by itself, and has not changed `since`.
pub(super) fn standstill(reader: &mut Reader, waits: &[Note], since: Timestamp) -> Option<Note> {
    let first = waits.first()?;
    let is_meant = |note: &Note| LONG_WAITS.contains(&note.reason);
    if reader.world.cluster.paused || waits.iter().any(is_meant) || is_any_member_working(reader) {
        return None;
    }
    let message = format!(
        "Nothing has changed for 10 minutes, and Progressing says what it waits for. {}",
        first.message
    );
    reader.time_left(since, LONGEST_STANDSTILL).is_none().then(|| Note::new("NoProgress", message))
}

/// Booting and streaming may take any time, but no data moves while a host is down that ScyllaDB waits for.
fn is_any_member_working(reader: &mut Reader) -> bool {
    let (model, peers) = (reader.model, reader.peers());
    let is_awaited = |host: &RingHost| {
        let is_given_up = peers.owner(&host.host_id).is_some_and(|member| member.has_given_up(&host.host_id));
        !host.up && !is_given_up && !peers.has_excluded(&host.host_id)
    };
    let can_stream = !peers.hosts().any(|(_, host)| is_awaited(host)) && peers.check_majority().is_ok();
    model.started().any(|member| {
        let is_draining = member.pod.is_some_and(|pod| pod.object.deleting && pod.running);
        let is_settling = member.is_ready() && !model.is_available(member);
        let is_busy = reader.view(member).is_ok_and(|view| match view.phase {
            Phase::Booting if view.disk == Disk::Data => {
                !member.hosts().any(|host| member.has_given_up(host))
            }
            // One that has found no ring is still asking its seeds.
            Phase::Booting | Phase::Joining => view.hosts().len() > 1 && (can_stream || !model.has_ring()),
            Phase::Leaving => can_stream,
            _ => can_stream && member.order().is_some_and(|order| order.claimed),
        });
        is_draining || is_settling || is_busy
    })
}

/// What a cluster that is on its way is doing, in a word.
pub(super) fn activity(model: &Model) -> &'static str {
    let has_failed =
        |member: &Member| member.is_noted_as_lost() || member.current_pod().is_some_and(|pod| pod.was_ready);
    if model.is_stopping {
        "Stopping"
    } else if model.recovering().next().is_some() {
        "Recovering"
    } else if model.version.upgrade().is_some() {
        "Upgrading"
    } else if model
        .members()
        .any(|member| member.replacement().is_some() || member.is_labelled_for_replacement())
    {
        "Replacing"
    } else if model.has_moves() {
        "Moving"
    } else if model.is_growing() {
        if model.has_ring() && model.world.cluster.generation > 1 { "Growing" } else { "Creating" }
    } else if model.members().any(|member| !member.is_wanted || member.state == MemberState::Retired) {
        "Shrinking"
    } else if model.members().any(has_failed) {
        "Unready"
    } else if model.members().any(|member| member.is_updated() != Some(true)) {
        "Restarting"
    } else if model.members().any(|member| !model.is_available(member)) {
        // A member that has just joined has yet to stay Ready for minReadySeconds.
        let joins = ["Creating", "Growing", "Replacing", "Moving"];
        joins.into_iter().find(|state| *state == model.world.cluster.last_state).unwrap_or("Restarting")
    } else if model.world.cluster.conditions.iter().any(|own| own.kind == BOOTSTRAPPED && !own.holds()) {
        "Restoring"
    } else {
        "Progressing"
    }
}
