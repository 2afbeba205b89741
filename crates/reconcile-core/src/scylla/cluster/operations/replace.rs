//! Giving a member a new volume: for a replacement, or for another try at a join that failed.
//!
//! The intent goes on the Service first, bound to the old volume. Then the claim and the Pod are
//! deleted, and the StatefulSet makes both again. `admission` starts the new, empty member.

use scylla_api::labels;
use serde_json::json;

use crate::scylla::Kind;
use crate::scylla::cluster::Action;
use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::operations::loss::Consent;
use crate::scylla::cluster::operations::orders;
use crate::scylla::cluster::operations::restart;
use crate::scylla::cluster::operations::teardown;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;
use scylla_protocol::{Disk, Phase};
use scylla_protocol::{Replacement, encode};

pub(crate) fn follow_through<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, consent: &Consent) {
    for member in racks.members().filter(|member| !member.is_retiring()) {
        let (name, Some(service), Some(replacement)) = (&member.name, member.service, member.replacement())
        else {
            continue;
        };
        if member.is_rebuilding() && !member.is_newcomer() {
            let patch = json!({"metadata": {"labels": {labels::REPLACE: null}, "annotations": {labels::REBUILD: null}}});
            let action = Action::Patch {
                key: Kind::Service.named(name),
                version: service.object.version.clone(),
                patch,
            };
            planner.plan.act(
                action,
                "MemberReplaced",
                format!("Member {name} has joined on its new volume."),
            );
        } else if member.is_doomed() {
            release_volume(planner, racks, member);
        } else if !member.is_rebuilding()
            && (was_spared(racks, member)
                || !(consent.is_given(member) || has_failed_to_join(planner, racks, member)))
        {
            // An earlier try's target must be remembered, unless it is the host that is now spared.
            let own = member.record().filter(|record| member.is_on_its_volume(record));
            let host = replacement.host.clone().filter(|host| own.is_none_or(|own| own.host_id != *host));
            let kept = replacement.is_retry.then(|| Replacement {
                volume: String::new(),
                host,
                banned: false,
                is_retry: true,
            });
            let message =
                format!("Member {name} keeps its volume: there is no longer a reason to give it up.");
            planner.annotate_service(
                member,
                [(labels::REBUILD, kept.as_ref().and_then(encode))].into(),
                "ReplacementWithdrawn",
                message,
            );
        }
    }
}

/// A banned host can't be Ready, so the order that named it never ran.
fn was_spared(racks: &Racks, member: &Member) -> bool {
    member.replacement().is_some_and(|replacement| replacement.banned)
        && member.is_ready()
        && !orders::change_is_under_way(racks)
}

/// A deleted claim stays for as long as a Pod uses it.
fn release_volume<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, member: &Member<'w>) {
    let name = &member.name;
    planner.plan.wait("MemberReplacing", format!("Member {name} is giving up its old volume."));
    let Some(pod) = member.pod.filter(|pod| pod.node.is_some()) else { return };
    if pod.object.deleting || !member.is_joined() {
        return teardown::stop_pod(planner, member);
    }
    let peers = Peers::take(planner, racks).without(member);
    let is_up = member.hosts().any(|host| peers.anyone_sees_up(host));
    // The budget would refuse the eviction, and a step that keeps failing holds up every later one.
    let unready =
        racks.started().find(|other| other.name != *name && !other.is_ready() && !other.is_retiring());
    let check = match unready {
        _ if !is_up => peers.check_quiet(),
        Some(other) => peers.check_majority().and(Err(format!("member {} is not Ready", other.name))),
        None if orders::change_is_under_way(racks) => {
            Err("another change to the ring is under way".to_owned())
        }
        None => peers.check_whole().and_then(|()| peers.check_majority()),
    };
    match check {
        Ok(()) if is_up => restart::take_down(planner, racks, member, "to replace it"),
        Ok(()) => teardown::stop_pod(planner, member),
        Err(why) => planner.plan.wait("WaitingForRing", format!("Member {name} is not stopped yet: {why}.")),
    }
}

/// Its sidecar has stopped ScyllaDB, and the ring doesn't have the host that it was to become.
pub(crate) fn has_failed_to_join<'w>(
    planner: &mut Planner<'w>,
    racks: &Racks<'w>,
    member: &Member<'w>,
) -> bool {
    let is_stopped = member.is_newcomer()
        && member.order().is_none()
        && planner
            .view(member)
            .is_ok_and(|view| view.phase == Phase::AwaitingOrder && view.disk == Disk::Joining);
    is_stopped && Peers::take(planner, racks).check_volume_is_out(member).is_ok()
}

pub(crate) fn begin_next<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, consent: &Consent) {
    let mut candidates: Vec<_> =
        racks.started().filter(|m| m.is_wanted && !m.is_retiring() && !m.is_doomed()).collect();
    // The dead first: a live member is replaced only in a whole ring.
    candidates.sort_by_key(|member| member.is_ready());
    for member in candidates {
        let name = &member.name;
        let has_failed = has_failed_to_join(planner, racks, member);
        let Some(claim) = member.claim.filter(|_| has_failed || consent.is_given(member)) else { continue };
        let refusal =
            member.refusal().filter(|refusal| has_failed && refusal.order.volume == claim.object.uid);
        if refusal.is_some_and(|refusal| orders::is_backing_off(planner, refusal)) {
            planner.plan.wait("WaitingToRetry", format!("Member {name} will try again, on a new volume."));
            continue;
        }
        match check_may_begin(planner, racks, consent, member, has_failed) {
            Ok(host) => {
                let why = if has_failed { "its join failed" } else { "its replacement was asked for" };
                let banned = member
                    .replacement()
                    .is_some_and(|replacement| replacement.banned && replacement.host.as_deref() == host);
                let is_retry = member.is_retrying();
                let replacement = Replacement {
                    volume: claim.object.uid.clone(),
                    host: host.map(str::to_owned),
                    banned,
                    is_retry,
                };
                if member.replacement() != Some(&replacement) {
                    let message = format!("Member {name} gets a new volume: {why}.");
                    planner.annotate_service(
                        member,
                        [(labels::REBUILD, encode(&replacement))].into(),
                        "MemberReplacing",
                        message,
                    );
                }
                return planner.delete(
                    member.claim_key(),
                    claim.object,
                    "VolumeDeleted",
                    &format!("since {why}"),
                );
            }
            Err(why) => planner.plan.wait(
                "ReplacementHeld",
                format!("Member {name} is not replaced, and nothing is deleted: {why}."),
            ),
        }
    }
}

/// Without a ring, nobody can tell what is on the member's volume, or give it other data.
pub(crate) fn check_has_ring(racks: &Racks, member: &Member) -> Result<(), String> {
    if racks.members().any(|member| member.record().is_some()) {
        return Ok(());
    }
    let claim = member.claim_key().name;
    Err(format!("there is no ring to ask or to copy from. To start afresh, delete claim {claim} and its Pod"))
}

/// Gives the host that the new member is to replace, if the ring has one for it.
fn check_may_begin<'w>(
    planner: &mut Planner<'w>,
    racks: &Racks<'w>,
    consent: &Consent,
    member: &Member<'w>,
    has_failed: bool,
) -> Result<Option<&'w str>, String> {
    check_has_ring(racks, member)?;
    if member.set.is_some_and(|set| set.is_go) {
        return Err("its rack must first have left the Go operator's template".to_owned());
    }
    // One that isn't scheduled doesn't hold its claim, and so would live on to start on the new volume.
    if member.pod.is_some_and(|pod| pod.is_go && pod.node.is_none()) {
        return Err("its Pod must first have left the Go operator's template".to_owned());
    }
    let peers = Peers::take(planner, racks).without(member);
    peers.check_quiet()?;
    if orders::change_is_under_way(racks) {
        return Err("another change to the ring is under way".to_owned());
    }
    if has_failed {
        return Ok(peers.host_of(member));
    }
    let orphan = || orphaned_host(&peers, member).filter(|host| !may_be_on_stray_claim(planner, racks, host));
    let Some(target) = peers.host_of(member).or_else(orphan) else {
        return peers.check_volume_is_out(member).map(|()| None);
    };
    let is_live = peers.anyone_sees_up(target);
    let is_ahead = |other: &&Member| {
        let is_begun = other.is_rebuilding() || (other.is_doomed() && (is_live || !other.is_ready()));
        other.name != member.name
            && is_begun
            && (is_live || (peers.host_of(other).is_some() && !member.is_rebuilding()))
    };
    if let Some(other) =
        racks.members().filter(|other| other.is_wanted && !other.is_retiring()).find(is_ahead)
    {
        return Err(format!("member {} is replaced first", other.name));
    }
    peers.check_can_do_without(target, |other, host| !is_live && consent.allows_ban(other, host))?;
    // A dead one is replaced all the same, since nothing else can end without it.
    if is_live {
        racks.hold.map_or(Ok(()), Err)?;
        peers.check_whole()?;
    }
    Ok(Some(target))
}

/// A member whose claim was lost with its Service has no record. One dead host without a member is its.
fn orphaned_host<'w>(peers: &Peers<'_, 'w>, member: &Member) -> Option<&'w str> {
    let unknown_hosts = peers.unknown_hosts();
    unknown_hosts
        .first()
        .copied()
        .filter(|host| unknown_hosts.len() == 1 && !member.is_joined() && !peers.anyone_sees_up(host))
}

fn may_be_on_stray_claim<'w>(planner: &Planner<'w>, racks: &Racks<'w>, host: &str) -> bool {
    let mut claims = racks.stray_claims(planner.world).into_iter();
    claims.any(|(_, claim)| claim.record.as_ref().map_or(claim.volume.is_some(), |own| own.host_id == host))
}
