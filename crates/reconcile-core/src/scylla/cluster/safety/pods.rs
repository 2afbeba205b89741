//! May this member's Pod go?

use std::time::Duration;

use scylla_api::v1::RestartBy;
use scylla_api::{labels, names};
use scylla_protocol::{Disk, OrderKind, Phase};

use super::clients::check_clients_have_logins;
use super::last_replicas::check_no_data_is_lost;
use super::permit::{Denial, Permit, annotation, check_may_scale, quietly_unless};
use super::placement::check_volume_can_follow;
use super::racks::check_may_lose_rack;
use crate::Note;
use crate::scylla::cluster::model::{Member, MemberState, Model, Rack, Reader, ReplacementState, groups};
use crate::scylla::observed::{Object, Volume};
use crate::scylla::upgrade::UpgradeState;
use crate::scylla::{Action, Kind, ObjectKey};

/// For a member that keeps its volume. `why` completes "Evicted Pod x, ...".
pub fn restart<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>, why: &str) -> Result<Permit, Denial> {
    check_may_restart(reader, member)?;
    quietly_unless(!lacks_snapshot(reader, member))?;
    let model = reader.model;
    // A rollout's first members go one by one, since nothing has shown yet that the template works.
    let is_by_rack = model.spec.is_some_and(|spec| spec.rollout.restart_by == Some(RestartBy::Rack))
        && model.canary_limit().is_none()
        && model.started().all(|other| other.state == MemberState::Joined && other.is_ready());
    match model.rack_of(member).filter(|_| is_by_rack) {
        Some(rack) => restart_with_rack(reader, rack, member, why),
        None => take_down(reader, member, why),
    }
}

/// The budget has its say by the first eviction. It counts Pods and knows no racks, so the others are deleted.
fn restart_with_rack<'w>(
    reader: &mut Reader<'w>,
    rack: &'w Rack<'w>,
    member: &'w Member<'w>,
    why: &str,
) -> Result<Permit, Denial> {
    let is_beside =
        |other: &&Member| other.name != member.name && other.set.is_some_and(|set| set.rack == rack.name);
    let mut others = Vec::from_iter(reader.model.outdated().filter(is_beside));
    others.retain(|other| {
        can_come_back(reader.model, other)
            && !other.has_terminating_claim()
            && check_volume_can_follow(reader, other).is_ok()
            && check_clients_have_logins(reader, other).is_ok()
    });
    let permit = take_down(reader, member, why)?;
    if others.is_empty() {
        return Ok(permit);
    } else if let Err(reason) = check_may_lose_rack(reader, rack, member) {
        return take_down(
            reader,
            member,
            &format!("{why}. Its rack restarts one member at a time: {reason}"),
        );
    }
    let pods = others.into_iter().filter_map(|other| Some((Kind::Pod.named(&other.name), other.pod?.object)));
    let why = format!("{why} with the rest of its rack");
    Ok(pods.fold(permit, |permit, (key, pod)| permit.and_delete(key, pod, "PodDeleted", &why)))
}

/// The note that it is a canary is stored first, so that no crash lets one more restart.
fn check_rollout_goes_on(model: &Model, member: &Member) -> Result<(), Denial> {
    quietly_unless(model.paused_rollout().is_none())?;
    if model.canary_limit().is_none() || member.is_canary_of(&model.rollout_id()) || !member.is_ready() {
        return Ok(());
    }
    let note = annotation(member, [(labels::CANARY, Some(model.rollout_id()))].into());
    let message = format!("Member {} restarts before the rollout pauses.", member.name);
    Err(Denial::First(Permit::default().and(note, "CanaryChosen", message)))
}

/// Whether only the upgrade's snapshot of its data stands between the member and its restart.
pub fn needs_snapshot_to_restart<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> bool {
    reader.model.version.upgrade().is_some()
        && check_may_restart(reader, member).is_ok()
        && lacks_snapshot(reader, member)
}

fn lacks_snapshot(reader: &mut Reader, member: &Member) -> bool {
    reader.model.version.upgrade().is_some_and(|upgrade| {
        upgrade.state == UpgradeState::RolloutRun
            && !member.runs(&upgrade.to_image)
            && member.keeps_snapshot(&upgrade.data_snapshot_tag) != Some(true)
            // If its sidecar takes no order, the restart may be what mends it.
            && reader.is_serving(member)
    })
}

fn check_may_restart<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Result<(), Denial> {
    let (model, is_mending) = (reader.model, !member.is_ready());
    quietly_unless(!model.is_stopping && !model.is_removing_pod() && can_come_back(model, member))?;
    quietly_unless(!member.has_terminating_claim())?;
    // No upgrade begins while a Pod can't become Ready, so such a Pod must not wait for the upgrade.
    let is_stuck = is_mending && member.pod.is_some_and(|pod| !pod.was_ready || pod.trouble.is_some());
    quietly_unless(is_stuck || !model.awaits_upgrade())?;
    // The status has better words for a member that is down.
    quietly_unless(
        bystanders(model, is_mending).all(|other| model.is_available(other) || awaits_fix(other)),
    )?;
    check_settled(model, is_mending)?;
    check_rollout_goes_on(model, member)?;
    check_volume_can_follow(reader, member)?;
    let peers = reader.peers();
    if !reader.view(member).is_ok_and(|view| view.phase == Phase::Normal) && !peers.sees_up(member) {
        quietly_unless(!member.is_noted_as_lost())?;
        return Err("it is down, and may yet come back as it is".into());
    }
    // An unready member need not give a view. If it does, that counts: it may be the only one to see a host down.
    let is_excused = is_mending && !peers.reporters().any(|reporter| reporter.name == member.name);
    let peers = if is_excused { peers.without(member) } else { peers };
    peers.check_may_lose(member).inspect_err(|_| reader.poll_closely())?;
    check_clients_have_logins(reader, member)
}

/// Whether its next Pod would have all that it needs, and the template that is asked for now.
pub(super) fn can_come_back(model: &Model, member: &Member) -> bool {
    let is_upgrade_held = model.version.upgrade().is_some() && model.is_held(groups::UPGRADE);
    member.service.is_some() && !member.is_template_held && !is_upgrade_held
}

/// A Pod may be unready because of the very setting that has changed, with ScyllaDB up in it.
fn awaits_fix(member: &Member) -> bool {
    member.is_updated() == Some(false) && !member.is_ready()
}

/// The members that a restart must mind. A new member waits for an unready one, so a restart that mends the
/// unready one can't wait for it in turn.
fn bystanders<'w>(model: &'w Model<'w>, is_mending: bool) -> impl Iterator<Item = &'w Member<'w>> {
    // A StatefulSet that is being made again has left its Pods running.
    let orphans = model.members().filter(|m| m.set.is_none() && m.is_wanted && m.pod.is_some());
    model
        .active()
        .chain(orphans)
        .filter(move |other| !is_mending || other.state == MemberState::Joined || other.work().is_some())
}

/// Every member is in the ring and available, and none has anything to do.
fn check_settled(model: &Model, is_mending: bool) -> Result<(), String> {
    for member in bystanders(model, is_mending) {
        let is_releasing = member.replacing == ReplacementState::ClaimDeleted && !is_mending;
        let state = if member.is_in_maintenance() {
            "is in maintenance"
        } else if !(model.is_available(member) || (is_mending && awaits_fix(member))) {
            "is not available"
        } else if member.state != MemberState::Joined || member.work().is_some() || is_releasing {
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

pub fn check_upgrade_may_begin(reader: &mut Reader) -> Result<(), String> {
    let model = reader.model;
    check_may_scale(model)?;
    if model.has_moves() {
        return Err("members must first move to their new volumes".into());
    }
    // A retired member's place may be filled again at any moment, and a removed rack takes no new template.
    let members = model.racks.iter().flat_map(|rack| rack.members.iter().map(move |member| (rack, member)));
    let mut started = members.filter(|(_, member)| member.is_started());
    if let Some((_, member)) =
        started.find(|(rack, m)| m.state == MemberState::Retired || rack.spec.is_none())
    {
        return Err(format!("member {} has yet to be removed", member.name));
    }
    check_settled(model, false)?;
    reader.peers().check_all_up()
}

/// For a member that its peers can spare.
fn take_down(reader: &Reader, member: &Member, why: &str) -> Result<Permit, Denial> {
    let (name, pod, world) = (&member.name, member.pod.ok_or(Denial::Quiet)?, reader.world);
    let key = Kind::Pod.named(name);
    // The budget counts a retired Pod as a member that is down, and that Pod may be waiting for this one.
    if !member.is_ready() || reader.model.started().any(|other| other.state == MemberState::Retired) {
        return Ok(Permit::default().and_delete(key, pod.object, "PodDeleted", why));
    }
    // The budget is closed until a move ends, and that waits for a replacement which has begun.
    if reader.model.has_irreplaceable_pods() {
        return match member.replacing {
            ReplacementState::ClaimDeleted => {
                Ok(Permit::default().and_delete(key, pod.object, "PodDeleted", why))
            }
            _ => Err("no Pod is evicted while a member could not start again on its volume".into()),
        };
    }
    let budget = Kind::PodDisruptionBudget.named(&world.cluster.name);
    if world.objects.get(&budget).is_some_and(|budget| budget.is_spent_budget()) {
        let message = format!(
            "Pod {name} is not evicted yet: {budget} allows no disruption. If this lasts, raise \
             spec.podDisruptionBudget.maxUnavailable."
        );
        return Err(Denial::Note(Note::new("WaitingForDisruptionBudget", message)));
    }
    let eviction = Action::Evict { key, uid: pod.object.uid.clone() };
    Ok(Permit::default().and(Some(eviction), "PodEvicted", format!("Evicted Pod {name}, {why}.")))
}

/// For outdated Pods that serve nobody, and so needn't wait their turn.
pub fn renew_broken(reader: &mut Reader) -> Permit {
    let model = reader.model;
    // Another member is down with the new template, or is about to get it.
    let is_template_unproven =
        model.started().any(|m| m.state == MemberState::Joined && !m.is_ready() && !awaits_fix(m));
    let is_before_snapshot = model.awaits_upgrade()
        || model.version.upgrade().is_some_and(|upgrade| upgrade.state == UpgradeState::RolloutRun);
    let unready = model.outdated().filter(|member| !member.is_ready() && !member.is_in_maintenance());
    unready.fold(Permit::default(), |permit, member| {
        let Some(pod) = member.current_pod() else { return permit };
        // It may be coming back with what has worked for it, which the new template may not.
        let may_recover =
            pod.was_ready && !pod.is_crash_looping && (is_template_unproven || is_before_snapshot);
        if may_recover || member.has_terminating_claim() || !is_broken(reader, member) {
            return permit;
        }
        let why = "which serves nobody, so that it gets the new spec";
        permit.and_delete(Kind::Pod.named(&member.name), pod.object, "PodRenewed", why)
    })
}

fn is_broken<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> bool {
    let (Some(pod), is_joined) = (member.current_pod(), member.state == MemberState::Joined) else {
        return false;
    };
    // A cleanup or a snapshot ends with its container, and is simply ordered again.
    match member.work().filter(|kind| kind.changes_the_ring()) {
        None if !pod.has_run => return true,
        None => {}
        // A founder keeps its order through any number of failures.
        Some(OrderKind::Found) => return pod.last_failure.is_some() || !pod.running,
        // An earlier Pod claimed the order, and this one can't start.
        Some(_) => return !pod.has_run && pod.trouble.is_some(),
    }
    let is_down = match reader.view(member) {
        Ok(view) if view.phase == Phase::Booting => view.disk == Disk::Data,
        Ok(view) => matches!(view.phase, Phase::Preparing | Phase::AwaitingOrder | Phase::Drained),
        // On a dead Node it would never finish terminating.
        Err(_) if pod.node.as_ref().is_some_and(|node| reader.is_node_dead(node)) => false,
        Err(_) if !pod.running => return true,
        Err(_) if !is_joined && member.has_sidecar() => false,
        // With no sidecar and no record it never gives a view. It is down if no unknown host is up.
        Err(_) => {
            let peers = reader.peers().without(member);
            // It may have just come back, unseen, to a ring that needs it.
            let is_other_down =
                peers.hosts().any(|(_, host)| !host.up && member.hosts().all(|own| own != host.host_id));
            // The peer that sees it down may be the one that is cut off.
            let is_in_doubt = is_other_down || peers.check_majority().is_err();
            peers.check_quiet().is_ok()
                && (is_joined || !peers.sees_unknown_host(true))
                && !(is_in_doubt && member.has_sidecar())
        }
    };
    is_down && !(is_joined && reader.peers().without(member).sees_up(member))
}

/// For a member whose claim is deleted for a replacement. The claim stays for as long as a Pod uses it.
pub fn release_volume<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Result<Permit, Denial> {
    let (model, pod) = (reader.model, member.pod.filter(|pod| pod.node.is_some()).ok_or(Denial::Quiet)?);
    quietly_unless(member.replacing == ReplacementState::ClaimDeleted)?;
    if pod.object.deleting || member.state != MemberState::Joined {
        return Ok(stop_given_up(reader, member));
    }
    let peers = reader.peers().without(member);
    if !member.hosts().any(|host| peers.anyone_sees_up(host)) {
        peers.check_quiet()?;
        // The peer that sees it down may be the one that is cut off.
        if member.is_ready() {
            peers.check_majority()?;
        }
        return Ok(stop_given_up(reader, member));
    }
    // The budget would refuse the eviction.
    if let Some(other) = model.active().find(|other| other.name != member.name && !other.is_ready()) {
        peers.check_majority()?;
        return Err(format!("member {} is not Ready", other.name).into());
    }
    if model.is_ring_changing() {
        return Err("another change to the ring is under way".into());
    }
    peers.check_whole()?;
    peers.check_majority()?;
    // A keyspace may have been made since the claim was deleted.
    if let Some(host) = peers.host_of(member) {
        check_no_data_is_lost(reader, &peers, (member, host), &[])?;
    }
    take_down(reader, member, "to replace it")
}

/// For a retired member, or one that is down and whose claim is deleted.
pub fn stop_given_up(reader: &mut Reader, member: &Member) -> Permit {
    let is_given_up =
        member.state == MemberState::Retired || member.replacing == ReplacementState::ClaimDeleted;
    let scheduled = member.pod.filter(|_| is_given_up).and_then(|pod| Some((pod.object, pod.node.as_ref()?)));
    let (permit, key) = (Permit::default(), Kind::Pod.named(&member.name));
    let Some((pod, node)) = scheduled else { return permit };
    if !pod.deleting {
        return permit.and_delete(key, pod, "PodDeleted", "whose volume is given up");
    }
    // No kubelet confirms the end of a Pod on a dead Node.
    reader.recheck_within(Duration::from_secs(10));
    let message = format!("Force-deleted {key}, since its Node {node} is dead and its volume is given up.");
    let deletion = Action::Delete { key, uid: pod.uid.clone(), version: pod.version.clone(), force: true };
    permit.and(reader.is_node_dead(node).then_some(deletion), "PodForceDeleted", message)
}

/// A guard holds no data, and serves nobody.
pub fn remove_node_guard(key: &ObjectKey, guard: &Object) -> Option<Permit> {
    let why = "which no longer keeps a Node for a stopped member";
    guard.pod()?.is_node_guard.then(|| Permit::default().and_delete(key.clone(), guard, "NodeReleased", why))
}

/// Deletes a StatefulSet without its Pods, so that it is made again. `why` completes "and kept its Pods, ...".
pub fn recreate_set(model: &Model, rack: &Rack, why: &str) -> Result<Permit, Denial> {
    let set = rack.set.filter(|set| !set.object.deleting && !rack.is_template_held).ok_or(Denial::Quiet)?;
    let is_at_rest = |member: &Member| {
        if rack.is_migrating() {
            // A member without a Pod would get the new template at once, out of turn.
            return !member.is_started() || member.current_pod().is_some();
        }
        // Only the StatefulSet remembers a `kubectl rollout restart`, and which members have a Pod.
        let stays = member.is_wanted
            && member.state != MemberState::Retired
            && member.replacing == ReplacementState::None;
        // One that is to move gets the template with its new volume, and the others' restarts may wait for the move.
        let cannot_restart = member.move_reason.is_some()
            || (rack.movers().next().is_some() && (model.has_irreplaceable_pods() || model.awaits_upgrade()));
        stays && (!member.is_started() || member.is_updated() == Some(true) || cannot_restart)
    };
    let key = Kind::StatefulSet.named(&rack.set_name);
    if model.has_orders() || !rack.members.iter().all(is_at_rest) {
        let message = format!("{key} is made again once its members are at rest.");
        return Err(Denial::Note(Note::new("WaitingForStatefulSet", message)));
    }
    let message = format!("Deleted {key} and kept its Pods, {why}.");
    let action = Action::Orphan { key, uid: set.object.uid.clone(), version: set.object.version.clone() };
    Ok(Permit::default().and(Some(action), "StatefulSetRecreated", message))
}

/// For a rack that has left the spec, and has nothing left.
pub fn remove_set(reader: &mut Reader, rack: &Rack) -> Result<Permit, Denial> {
    let is_empty = rack.spec.is_none() && rack.members.is_empty();
    let (set, world) =
        (rack.set.filter(|set| is_empty && !set.object.deleting).ok_or(Denial::Quiet)?, reader.world);
    // Only the StatefulSet tells that a local volume was ours. The cache may not show one as Released yet.
    let local = reader.all_volumes().iter().filter(|volume| volume.home.is_some());
    let is_left = |(namespace, claim): (&str, &str)| {
        namespace == world.cluster.namespace
            && names::stateful_set_of_claim(claim) == Some(&rack.set_name)
            && !world.objects.contains_key(&Kind::PersistentVolumeClaim.named(claim))
    };
    if local.filter_map(Volume::disposable_for).any(is_left) {
        reader.recheck_within(Duration::from_secs(15));
        let message = format!(
            "Rack {} has a released volume, which waits to be reclaimed, or for its Node to be deleted.",
            rack.name
        );
        return Err(Denial::Note(Note::new("RackRemoving", message)));
    }
    let key = Kind::StatefulSet.named(&rack.set_name);
    Ok(Permit::default().and_delete(key, set.object, "RackRemoved", "whose rack has left the spec"))
}
