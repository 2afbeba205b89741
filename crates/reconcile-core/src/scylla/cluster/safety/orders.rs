//! May this member be given an order?

use scylla_api::labels;
use scylla_protocol::{Disk, HostRecord, Membership, Order, OrderKind, Replacement, Topology, encode};
use serde_json::json;

use super::datacenters::check_replicas_are_gone;
use super::last_replicas::check_no_data_is_lost;
use super::losses::check_losses_are_confirmed;
use super::permit::{Denial, OrderPermit, Permit, annotation, check_may_scale, quietly_unless};
use super::space::check_data_fits;
use crate::Note;
use crate::scylla::Action;
use crate::scylla::cluster::model::{Member, MemberState, Model, Reader, ReplacementState};

/// One change to the ring runs at a time, and none begins once the members are to stop.
fn check_ring_is_free(model: &Model) -> Result<(), Denial> {
    quietly_unless(!model.is_stopping && !model.is_ring_changing())
}

/// For a new member: to found the ring, to join it, or to take the place of its old host.
pub fn start<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Result<OrderPermit<'w>, Denial> {
    let model = reader.model;
    check_ring_is_free(model)?;
    quietly_unless(!member.cannot_boot())?;
    let (volume, disk) = member.volume().zip(reader.awaits_order(member)).ok_or(Denial::Quiet)?;
    let order = if model.has_ring() {
        check_may_join(reader, member, disk, volume)?
    } else if model.external_seeds().is_empty() {
        check_never_had_a_member(reader, member)?;
        Order::new(OrderKind::Found, volume)
    } else {
        // Only the seeds know that ring, and ScyllaDB refuses a join that it isn't fit for.
        check_no_other_is_starting(reader, member)?;
        Order::new(OrderKind::Join, volume)
    };
    let before = if model.has_ring() { record_bans(model, &order.ignore) } else { record_image(member) };
    Ok(OrderPermit::new(member, order, before))
}

/// The first member serves before its claim has a record, and the cluster may be deleted in between.
fn record_image(member: &Member) -> Permit {
    let news = member.claim.zip(member.pod).filter(|(claim, pod)| claim.image.as_ref() != Some(&pod.image));
    let Some((claim, pod)) = news else { return Permit::default() };
    let mut annotations = pod.runs_with.annotations();
    annotations.insert(labels::IMAGE, Some(pod.image.to_string()));
    let (key, patch) = (member.claim_key(), json!({"metadata": {"annotations": annotations}}));
    let message = format!("Recorded version {} on claim {}.", pod.image.version(), key.name);
    Permit::default().and(Some(Action::patch(key, claim.object, patch)), "HostRecorded", message)
}

/// For empty members, beside those that are joining already.
pub fn join_in_parallel<'w>(
    reader: &mut Reader<'w>,
    members: &[&'w Member<'w>],
) -> Result<Vec<OrderPermit<'w>>, String> {
    if reader.model.is_stopping || !reader.model.is_joining_in_parallel() || members.is_empty() {
        return Ok(Vec::new());
    }
    reader.peers().check_whole_but_for_joiners()?;
    let order = |member: &'w Member<'w>| Some((member, Order::new(OrderKind::Join, member.volume()?)));
    let orders = members.iter().copied().filter_map(order);
    Ok(orders.map(|(member, order)| OrderPermit::new(member, order, Permit::default())).collect())
}

fn check_may_join<'w>(
    reader: &mut Reader<'w>,
    member: &Member<'w>,
    disk: Disk,
    volume: &str,
) -> Result<Order, Denial> {
    let peers = reader.peers();
    let target = member.replaced_host().filter(|host| peers.lists(host));
    let order = match target {
        Some(host) => Order::about(OrderKind::Replace, volume, host),
        None => Order::new(OrderKind::Join, volume),
    };
    if disk == Disk::Joining {
        // The ring may list its host already, and then won't be whole until it is back.
        peers.check_quiet()?;
        let has_failed = peers.check_volume_is_out(member).is_ok();
        return if has_failed {
            Err("its last try failed, so it needs a new volume first".into())
        } else {
            Ok(order)
        };
    }
    let Some(target) = target else {
        check_no_other_is_starting(reader, member)?;
        peers.check_whole()?;
        // A member that has outlived its rack has no Service to be marked for a cleanup.
        let unused = reader.model.unused_claims();
        if let Some((claim, _)) = unused.first().filter(|_| peers.sees_unknown_host(true)) {
            return Err(
                format!("a host is up that may be on claim {claim}, whose member the spec lacks").into()
            );
        }
        // A cleanup that is running would end by clearing the mark that this join sets.
        let is_busy = reader.model.has_orders();
        return if is_busy { Err("another member has an order to finish first".into()) } else { Ok(order) };
    };
    if peers.anyone_sees_up(target) {
        return Err(format!("its peers still see the old host {target} up").into());
    }
    let ignore = peers.check_can_do_without(target, |other, host| reader.may_ban(other, host))?;
    check_no_data_is_lost(reader, &peers, (member, target), &ignore)?;
    check_losses_are_confirmed(reader, ignore.iter().filter_map(|host| peers.owner(host)))?;
    Ok(Order { ignore, ..order })
}

/// A volume with data and no record starts without an order, and may be a member on its way back.
fn check_no_other_is_starting(reader: &mut Reader, new: &Member) -> Result<(), String> {
    let mut others = reader.model.started().filter(|member| member.name != new.name && member.is_new());
    let starting = others.find(|member| reader.view(member).is_ok_and(|view| view.disk == Disk::Data));
    starting.map_or(Ok(()), |member| Err(format!("member {} is still starting", member.name)))
}

/// No member may have a record, and every other volume must be shown to be empty. One without a record
/// may still hold a member: the Go operator left no records, and a restored snapshot has none.
fn check_never_had_a_member(reader: &mut Reader, founder: &Member) -> Result<(), String> {
    if let Some((claim, _)) =
        reader.model.unused_claims().into_iter().find(|(_, claim)| claim.volume.is_some())
    {
        return Err(format!(
            "claim {claim} may hold a member of an earlier one. Add that member to the spec, or delete the claim \
             to give up its data"
        ));
    }
    for member in reader.model.members() {
        reader.look_up(&member.claim_key());
        if let Some(record) = member.record() {
            return Err(format!("member {} was host {} of an earlier one", member.name, record.host_id));
        }
        if member.name != founder.name
            && member.may_have_data()
            && !reader.view(member).is_ok_and(|view| view.disk == Disk::Empty)
        {
            return Err(format!("the volume of member {} may hold data", member.name));
        }
    }
    Ok(())
}

/// A banned host can't return, so its replacement must go on even if its Node or the consent changes.
pub(super) fn record_bans(model: &Model, banned: &[String]) -> Permit {
    model.members().fold(Permit::default(), |permit, member| {
        let host = member.hosts().find(|host| banned.iter().any(|banned| banned == host));
        let Some((host, volume)) = host.filter(|host| !member.has_given_up(host)).zip(member.volume()) else {
            return permit;
        };
        let replacement = Replacement::new(volume, Some(host), true, member.is_retrying());
        let message =
            format!("Member {} is named as dead, which bans its host {host} for good.", member.name);
        permit.and(
            annotation(member, [(labels::REBUILD, encode(&replacement))].into()),
            "MemberBanned",
            message,
        )
    })
}

pub fn clean_up<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Result<OrderPermit<'w>, Denial> {
    let (model, volume) = (reader.model, member.volume().ok_or(Denial::Quiet)?);
    quietly_unless(!model.is_growing() && !model.has_orders() && check_may_scale(model).is_ok())?;
    reader.peers().check_whole()?;
    Ok(OrderPermit::new(member, Order::new(OrderKind::Cleanup, volume), Permit::default()))
}

/// Growth and the other members' cleanups come first.
pub fn decommission<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Result<OrderPermit<'w>, Denial> {
    let (model, (volume, record)) =
        (reader.model, member.volume().zip(member.record()).ok_or(Denial::Quiet)?);
    quietly_unless(!model.is_stopping)?;
    if let Err(why) = check_may_scale(model) {
        return Err(Denial::Note(Note::new(
            "ScalingHeld",
            format!("Member {} does not leave yet: {why}.", member.name),
        )));
    }
    quietly_unless(!model.has_orders() && !model.is_removing_pod())?;
    if model.is_growing() {
        return Err("every member that stays must be in the ring first".into());
    }
    let has_work = |other: &&Member| {
        (other.needs_cleanup() && other.name != member.name)
            || other.replacing == ReplacementState::ClaimDeleted
    };
    if let Some(other) = model.members().find(has_work) {
        return Err(format!("member {} has work to finish first", other.name).into());
    }
    reader.peers().check_whole()?;
    check_replicas_are_gone(reader, member)?;
    check_data_fits(reader, member)?;
    let order = Order::about(OrderKind::Decommission, volume, &record.host_id);
    let force = reader.world.cluster.may_under_replicate;
    Ok(OrderPermit::new(member, Order { force, ..order }, Permit::default()))
}

/// For a live peer, to put the `dead` member's host out of the ring.
pub fn remove_node<'w>(reader: &mut Reader<'w>, dead: &'w Member<'w>) -> Result<OrderPermit<'w>, Denial> {
    let (model, name) = (reader.model, &dead.name);
    check_ring_is_free(model)?;
    let peers = reader.peers().without(dead);
    let host = peers.host_of(dead).filter(|host| !peers.anyone_sees_up(host)).ok_or(Denial::Quiet)?;
    if !reader.may_ban(dead, host) {
        let command = model.replace_command(dead);
        let message = format!(
            "Member {name} must be up to leave. If it is dead for good, give up its data with {command}."
        );
        return Err(Denial::Note(Note::new("WaitingForMember", message)));
    }
    let ignore = peers.check_can_do_without(host, |other, host| reader.may_ban(other, host))?;
    check_no_data_is_lost(reader, &peers, (dead, host), &ignore)?;
    let able = || peers.reporters().filter(|peer| peer.is_ready() && peer.has_sidecar());
    let free = able().filter(|peer| peer.order().is_none()).find_map(|peer| Some((peer, peer.volume()?)));
    let Some((peer, volume)) = free else {
        if able().next().is_some() {
            return Err("no peer is free to do it".into());
        }
        let message = format!(
            "Member {name} is not removed: each peer is unready or has the Go operator's template, and none is \
             restarted while it is down. Keep it in the spec until it is replaced and they are."
        );
        return Err(Denial::Note(Note::new("RemovalHeld", message)));
    };
    check_losses_are_confirmed(reader, ignore.iter().filter_map(|host| peers.owner(host)).chain([dead]))?;
    let bans = record_bans(model, &[ignore.as_slice(), &[host.to_owned()]].concat());
    let force = reader.world.cluster.may_under_replicate;
    Ok(OrderPermit::new(
        peer,
        Order { ignore, force, ..Order::about(OrderKind::RemoveNode, volume, host) },
        bans,
    ))
}

/// For a member that serves and has nothing else to do. Waiting harms nothing.
pub fn await_tablets<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Option<OrderPermit<'w>> {
    let volume = member.volume().filter(|_| member.work().is_none() && reader.is_serving(member))?;
    Some(OrderPermit::new(member, Order::new(OrderKind::AwaitTablets, volume), Permit::default()))
}

/// For any member of a whole ring at rest. There is no way back to gossip.
pub fn enable_raft_topology<'w>(reader: &mut Reader<'w>) -> Result<OrderPermit<'w>, Denial> {
    quietly_unless(!reader.model.has_orders())?;
    let peers = reader.peers();
    peers.check_whole()?;
    let mut able = None;
    for member in peers.reporters() {
        match reader.view(member).ok().and_then(|view| view.topology) {
            Some(Topology::Gossip) => able = able.or(member.volume().map(|volume| (member, volume))),
            Some(Topology::ForcedGossip) => {
                let message = format!(
                    "The upgrade needs Raft topology, and member {} runs with force_gossip_topology_changes. Set \
                     spec.version back, remove that setting, and upgrade once the members have restarted.",
                    member.name
                );
                return Err(Denial::Problem(Note::new("GossipTopology", message)));
            }
            Some(Topology::Changing | Topology::Raft) => return Err("the members are moving to it".into()),
            None => return Err(format!("member {} can't tell whether it is able to", member.name).into()),
        }
    }
    let (member, volume) = able.ok_or(Denial::Quiet)?;
    Ok(OrderPermit::new(member, Order::new(OrderKind::EnableRaftTopology, volume), Permit::default()))
}

/// To take or drop a snapshot, which costs the ring nothing.
pub fn snapshot<'w>(
    reader: &mut Reader<'w>,
    member: &'w Member<'w>,
    kind: OrderKind,
    tag: &str,
) -> Option<OrderPermit<'w>> {
    let is_allowed = kind.is_about_snapshots() && member.work().is_none() && reader.is_serving(member);
    let order = Order { tag: Some(tag.to_owned()), ..Order::new(kind, member.volume()?) };
    is_allowed.then(|| OrderPermit::new(member, order, Permit::default()))
}

/// Marks a member as out of the ring for good, after which its objects are removed.
pub fn retire<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Result<Permit, Denial> {
    let is_about_to_get_a_claim = reader.look_up(&member.claim_key()).is_none() && member.is_started();
    let is_starting = member.order().is_some_and(|order| order.claimed && order.starts_scylla());
    quietly_unless(!is_about_to_get_a_claim && !is_starting && member.state != MemberState::Retired)?;
    let is_empty = member.hosts().next().is_none()
        && (!member.may_have_data() || reader.view(member).is_ok_and(|view| view.disk == Disk::Empty));
    if !is_empty {
        let peers = reader.peers().without(member);
        quietly_unless(peers.host_of(member).is_none())?;
        if member.state == MemberState::Left && reader.model.is_retiring() && !reader.model.has_ring() {
            let message = format!(
                "Member {} has left the ring as the last of its datacenter. No peer is here to confirm that, so its \
                 claim is kept. Delete the ScyllaCluster, and then claim {}.",
                member.name,
                member.claim_key().name
            );
            return Err(Denial::Problem(Note::new("DatacenterRetired", message)));
        }
        let check = peers.check_ring_exists(member).and_then(|()| peers.check_volume_is_out(member));
        // A healthy member with no peer is left to ScyllaDB, which says why it can't leave.
        check.map_err(|why| if member.is_ready() { Denial::Quiet } else { why.into() })?;
    }
    let order = Order::new(OrderKind::Retire, member.volume().unwrap_or_default());
    let mut changes = Order::annotations(Some(&Order { claimed: true, is_empty, ..order }));
    if let Some(record) = member.record() {
        changes.extend(HostRecord { membership: Membership::Left, ..record.clone() }.annotations());
    }
    let why = if is_empty { "it never joined" } else { "its peers say that it is not in the ring" };
    let message = format!("Member {} is removed: {why}.", member.name);
    Ok(Permit::default().and(annotation(member, changes), "MemberRetired", message))
}

/// Why a member can't take up an order now.
pub enum Absence<'w> {
    /// The ring may have changed by the time that it is back.
    Away,
    /// Its sidecar gives no view, for this reason. It may still see its Service.
    Silent(&'w str),
}

/// Both giving and withdrawing go by this, so no order is given only to be withdrawn at once.
pub fn check_can_take<'w>(
    reader: &mut Reader<'w>,
    member: &Member,
    kind: OrderKind,
) -> Result<(), Absence<'w>> {
    let needs_no_agent = kind.is_about_snapshots() || kind == OrderKind::AwaitTablets;
    let is_fit = member.is_ready() || (needs_no_agent && reader.is_serving(member));
    let is_running = member.has_sidecar() && member.current_pod().is_some_and(|pod| pod.running);
    if !is_running || !(member.is_new() || is_fit) {
        return Err(Absence::Away);
    }
    reader.view(member).map(drop).map_err(Absence::Silent)
}
