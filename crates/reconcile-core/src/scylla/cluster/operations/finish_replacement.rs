//! Seeing a replacement through once it has begun, or withdrawing one that no longer has a reason.

use scylla_api::labels;
use scylla_protocol::{Phase, Replacement, Topology, encode};
use serde_json::json;

use crate::scylla::Kind;
use crate::scylla::cluster::model::{Member, MemberState, ReplacementState};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    for member in planner.model.members().filter(|member| member.state != MemberState::Retired) {
        let (name, Some(service)) = (&member.name, member.service) else { continue };
        match member.replacing {
            ReplacementState::Planned if !is_still_wanted(planner, member) => withdraw(planner, member),
            ReplacementState::ClaimDeleted => {
                planner.wait("MemberReplacing", format!("Member {name} is giving up its old volume."));
                let answer = safety::release_volume(planner, member);
                planner.take_or_hold(answer, format_args!("Member {name} is not stopped yet"));
            }
            ReplacementState::NewVolume if must_await_tablets(planner, member) => {
                planner.wait(
                    "MemberReplacing",
                    format!("Member {name} has joined, and its tablets are being rebuilt."),
                );
                if let Some(permit) = safety::await_tablets(planner, member) {
                    planner.give(
                        permit,
                        "MemberReplacing",
                        format!("Told member {name} to wait for its tablets."),
                    );
                }
            }
            // Its Pod turns Ready a moment after it has joined.
            ReplacementState::NewVolume
                if member.may_lack_tablets() && !member.is_ready() && !is_out(planner, member) => {}
            ReplacementState::NewVolume if !member.is_new() => {
                let patch = json!({"metadata": {"labels": {labels::REPLACE: null, labels::ACCEPT_DATA_LOSS: null}, "annotations": {labels::REBUILD: null}}});
                let message = format!("Member {name} has joined on its new volume.");
                planner.patch(Kind::Service.named(name), service.object, patch, "MemberReplaced", message);
            }
            ReplacementState::None | ReplacementState::Planned | ReplacementState::NewVolume => {}
        }
    }
}

/// A ring without Raft topology has no tablets. An earlier release's sidecar reports no topology, and takes no
/// such order.
fn must_await_tablets<'w>(planner: &mut Planner<'w>, member: &'w Member<'w>) -> bool {
    member.may_lack_tablets()
        && (member.is_ready() || planner.is_serving(member))
        && !planner
            .view(member)
            .is_ok_and(|view| view.phase == Phase::Normal && view.topology != Some(Topology::Raft))
}

/// A dead successor is dealt with like any dead member.
fn is_out<'w>(planner: &mut Planner<'w>, member: &'w Member<'w>) -> bool {
    let peers = planner.peers().without(member);
    peers.reporters().next().is_some() && !peers.sees_up(member) && !planner.is_serving(member)
}

fn is_still_wanted(planner: &mut Planner, member: &Member) -> bool {
    // A banned host can't be Ready. So if this one is, the order that would have banned it never ran.
    let is_banned = member.replacement().is_some_and(|replacement| replacement.banned);
    let was_spared = is_banned && member.is_ready() && !planner.model.is_ring_changing();
    !was_spared && (planner.has_consent(member) || safety::has_failed_to_join(planner, member))
}

fn withdraw(planner: &mut Planner, member: &Member) {
    // An earlier try has left a dead host, which must still be replaced, unless it is the one that stays.
    let own = member.record_of_volume().map(|record| record.host_id.as_str());
    let host = member.replaced_host().filter(|host| own != Some(host));
    let kept = member.is_retrying().then(|| Replacement::new("", host, false, true));
    let message =
        format!("Member {} keeps its volume: there is no longer a reason to give it up.", member.name);
    planner.annotate(
        member,
        [(labels::REBUILD, kept.as_ref().and_then(encode))].into(),
        "ReplacementWithdrawn",
        message,
    );
}
