//! May this volume go?

use std::time::Duration;

use scylla_api::{labels, names};
use scylla_protocol::{Cause, Disk, OrderKind, Refusal, Replacement, encode};
use serde_json::json;

use super::last_replicas::check_no_data_is_lost;
use super::losses::check_losses_are_confirmed;
use super::permit::{Denial, Permit, annotation, check_may_scale, quietly_unless};
use super::pods::can_come_back;
use crate::Note;
use crate::scylla::cluster::model::{Member, MemberState, Peers, Reader, ReplacementState};
use crate::scylla::observed::{Object, Volume};
use crate::scylla::{Action, Kind};

/// Its sidecar has stopped ScyllaDB, and the ring doesn't have the host that it was to become.
pub fn has_failed_to_join(reader: &mut Reader, member: &Member) -> bool {
    member.is_new()
        && member.order().is_none()
        && reader.awaits_order(member) == Some(Disk::Joining)
        && reader.peers().check_volume_is_out(member).is_ok()
}

/// For a member that is to be replaced, or whose join has failed. The intent is stored before the claim goes.
pub fn give_up_volume<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Result<Permit, Denial> {
    quietly_unless(!reader.model.is_stopping)?;
    let (name, has_failed) = (&member.name, has_failed_to_join(reader, member));
    let claim =
        member.claim.filter(|_| has_failed || reader.has_consent(member)).ok_or(Denial::Quiet)?.object;
    if let Some(refusal) = member.failed_start().filter(|_| has_failed || member.cannot_boot()) {
        check_may_retry(reader, member, refusal)?;
    }
    // A founder has no ring to ask, and ScyllaDB has said that it never got to serve.
    let is_founder = member.cannot_boot()
        && member.failed_start().is_some_and(|own| own.order.kind == OrderKind::Found)
        && member.record().is_none()
        && !reader.model.has_ring();
    let host = if is_founder { None } else { check_ring_can_spare(reader, member, has_failed)? };
    check_losses_are_confirmed(reader, [member])?;

    let is_banned =
        member.replacement().is_some_and(|earlier| earlier.banned && earlier.host.as_deref() == host);
    let replacement = Replacement::new(&claim.uid, host, is_banned, member.is_retrying());
    let intent = annotation(member, [(labels::REBUILD, encode(&replacement))].into());
    let why = match (has_failed, member.cannot_boot()) {
        (true, _) => "its join failed",
        (false, true) => "its first boot was cut short",
        (false, false) if member.is_noted_as_lost() && !member.is_labelled_for_replacement() => {
            "its volume is lost"
        }
        (false, false) => "its replacement was asked for",
    };
    let message = format!("Member {name} gets a new volume: {why}.");
    let permit = Permit::default().and(
        intent.filter(|_| member.replacement() != Some(&replacement)),
        "MemberReplacing",
        message,
    );
    Ok(permit.and_delete(member.claim_key(), claim, "VolumeDeleted", &format!("since {why}")))
}

fn check_may_retry<'w>(reader: &mut Reader<'w>, member: &Member, refusal: &Refusal) -> Result<(), Denial> {
    let name = &member.name;
    // Each try would cost a volume, and fail the same way until a keyspace is altered.
    if refusal.cause == Some(Cause::RackRule) {
        let peer = reader.peers().reporters().next().ok_or(Denial::Quiet)?;
        let Ok([schema]) = reader.schema_versions(peer) else {
            return Err("the schema must agree first".into());
        };
        let message = format!("Member {name} tries to join again once the schema has changed.");
        if refusal.schema.is_none() {
            let noted = encode(&Refusal { schema: Some(schema.clone()), ..refusal.clone() });
            let note = annotation(member, [(labels::REFUSAL, noted)].into());
            return Err(Denial::First(Permit::default().and(note, "WaitingForSchema", message)));
        } else if refusal.schema.as_ref() == Some(schema) {
            return Err(Denial::Note(Note::new("WaitingForSchema", message)));
        }
    }
    if reader.is_backing_off(refusal) {
        let message = format!("Member {name} will try again, on a new volume.");
        return Err(Denial::Note(Note::new("WaitingToRetry", message)));
    }
    Ok(())
}

/// Gives the host that the new member is to replace, if the ring has one for it.
fn check_ring_can_spare<'w>(
    reader: &mut Reader<'w>,
    member: &'w Member<'w>,
    has_failed: bool,
) -> Result<Option<&'w str>, Denial> {
    let peers = reader.peers().without(member);
    peers.check_ring_exists(member)?;
    member.check_waits_on_new_volume()?;
    peers.check_quiet()?;
    if reader.model.is_ring_changing() {
        return Err("another change to the ring is under way".into());
    }
    if has_failed { Ok(peers.host_of(member)) } else { check_may_replace(reader, &peers, member) }
}

fn check_may_replace<'w>(
    reader: &mut Reader<'w>,
    peers: &Peers<'w>,
    member: &Member<'w>,
) -> Result<Option<&'w str>, Denial> {
    let model = reader.model;
    let Some(target) = peers.host_of(member).or_else(|| unrecorded_host(reader, peers, member)) else {
        return Ok(peers.check_volume_is_out(member).map(|()| None)?);
    };
    let is_live = peers.anyone_sees_up(target);
    let goes_first = |other: &&Member| {
        let is_begun = match other.replacing {
            ReplacementState::NewVolume => is_live || other.is_new(),
            ReplacementState::ClaimDeleted => is_live || !other.is_ready(),
            ReplacementState::None | ReplacementState::Planned => false,
        };
        let is_more_urgent =
            peers.host_of(other).is_some() && member.replacing != ReplacementState::NewVolume;
        other.name != member.name && is_begun && (is_live || is_more_urgent)
    };
    let mut staying = model.members().filter(|other| other.is_wanted && other.state != MemberState::Retired);
    if let Some(other) = staying.find(goes_first) {
        return Err(format!("member {} is replaced first", other.name).into());
    }
    let banned = peers.check_can_do_without(target, |other, host| !is_live && reader.may_ban(other, host))?;
    // A dead member is replaced all the same, since nothing else can end without it.
    if is_live {
        // An upgrade can't restart a member whose claim is deleted, and so would never end.
        if !member.has_terminating_claim() || model.is_migrating {
            check_may_scale(model)?;
        }
        can_come_back(model, member).then_some(()).ok_or("its StatefulSet must be up to date first")?;
        peers.check_whole()?;
    }
    match check_no_data_is_lost(reader, peers, (member, target), &banned) {
        // It hands its data over instead.
        Err(Denial::Problem(_)) if is_live && member.is_ready() => Err(Denial::Quiet),
        checked => checked.map(|()| Some(target)),
    }
}

/// A member that has lost both its claim and its Service has no record. If the ring has one dead host
/// that nobody else can be, that is its host.
fn unrecorded_host<'w>(reader: &mut Reader, peers: &Peers<'w>, member: &Member) -> Option<&'w str> {
    let model = reader.model;
    let unknown =
        Some(peers.unknown_hosts()).filter(|all| all.len() == 1 && member.state != MemberState::Joined)?;
    let host = unknown.first().filter(|host| !peers.anyone_sees_up(host))?;
    let mut unrecorded = model.active().filter(|other| other.name != member.name && other.record().is_none());
    let may_be_another = unrecorded.any(|other| {
        other.may_have_data() && reader.awaits_order(other) != Some(Disk::Empty) && !reader.has_consent(other)
    });
    (!may_be_another && !model.may_be_on_unused_claim(host)).then_some(host)
}

pub fn delete_retired_claim(reader: &mut Reader, member: &Member, claim: &Object) -> Result<Permit, Denial> {
    let order = member.order().filter(|_| member.state == MemberState::Retired).ok_or(Denial::Quiet)?;
    if !(order.is_empty && claim.uid == order.volume) {
        reader.peers().check_volume_is_out(member)?;
    }
    Ok(Permit::default().and_delete(
        member.claim_key(),
        claim,
        "VolumeDeleted",
        "whose member is out of the ring",
    ))
}

/// For a released local volume of ours whose machine is gone.
pub fn delete_dead_volume(reader: &mut Reader, volume: &Volume) -> Option<Permit> {
    let ((namespace, claim), home, model) = (volume.abandoned_by()?, volume.home.as_ref()?, reader.model);
    let set = names::stateful_set_of_claim(claim).filter(|_| namespace == reader.world.cluster.namespace)?;
    model.racks.iter().find(|rack| rack.set_name == set)?.set?;
    let why = match reader.node(home) {
        None => "is gone",
        Some(node) => {
            let since = volume.released.max(node.created).filter(|_| node.created > volume.created)?;
            // The same disk may have come back, so its provisioner gets time to reclaim it.
            let grace = model.loss_grace().max(Duration::from_secs(10));
            reader.time_left(since, grace).is_none().then_some("is another machine now")?
        }
    };
    let (name, key, version) =
        (&volume.name, Kind::PersistentVolume.named(&volume.name), volume.version.clone());
    let (action, message) = match &volume.other_finalizers {
        Some(finalizers) => (
            Action::Patch { key, version, patch: json!({"metadata": {"finalizers": finalizers}}) },
            format!("Removed the finalizer of volume {name}, whose provisioner went with its Node."),
        ),
        None => (
            Action::Delete { key, uid: volume.uid.clone(), version, force: false },
            format!("Deleted the released volume {name} of claim {claim}: its Node {} {why}.", home.value),
        ),
    };
    Some(Permit::default().and(Some(action), "DeadVolumeDeleted", message))
}
