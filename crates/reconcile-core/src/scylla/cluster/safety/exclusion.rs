//! May a dead host be excluded? Tablets don't move while one is down, so the change under way never ends, and
//! that keeps the dead member from being replaced or removed.

use scylla_protocol::{Order, OrderKind};

use super::last_replicas::check_no_data_is_lost;
use super::losses::check_losses_are_confirmed;
use super::orders::record_bans;
use super::permit::{Denial, OrderPermit, quietly_unless};
use crate::Note;
use crate::scylla::cluster::model::{Member, Peers, Reader};

/// For a live peer, to ban the `dead` member's host and any other that is given up.
pub fn exclude<'w>(reader: &mut Reader<'w>, dead: &'w Member<'w>) -> Result<OrderPermit<'w>, Denial> {
    let (model, name, peers) = (reader.model, &dead.name, reader.peers().without(dead));
    if peers.reporters().next().is_none() {
        return Err(advise_leaver(reader, &peers, dead).unwrap_or(Denial::Quiet));
    }
    let is_in_the_way = |id: &&str| {
        let is_joining = peers.hosts().any(|(_, host)| host.host_id == *id && host.joining);
        peers.lists(id) && !peers.anyone_sees_up(id) && !peers.has_excluded(id) && !is_joining
    };
    let host = dead.hosts().find(is_in_the_way).ok_or(Denial::Quiet)?;
    // A successor that waits for its tablets is in the ring already, and no peer shows it as joining.
    let awaits_tablets = |member: &Member| {
        member.has_order(OrderKind::Replace)
            && peers.sees_up(member)
            && !member.replaced_host().is_some_and(|old| peers.lists(old))
    };
    let is_stalled =
        peers.rings().any(|(_, ring)| ring.moving.is_some()) || model.members().any(awaits_tablets);
    quietly_unless(is_stalled && !model.members().any(|member| member.has_order(OrderKind::Exclude)))?;
    if !reader.may_ban(dead, host) {
        let message = format!(
            "No tablet moves while member {name} is down. If it is dead for good, give up its data with {}.",
            model.replace_command(dead)
        );
        return Err(Denial::Note(Note::new("WaitingForMember", message)));
    }
    let others = peers.check_may_ban_the_dead(host, |other, host| reader.may_ban(other, host))?;
    check_no_data_is_lost(reader, &peers, (dead, host), &others)?;
    let is_able = |peer: &&Member| {
        peer.is_ready()
            && peer.has_sidecar()
            && peer.work().is_none()
            && reader.view(peer).is_ok_and(|view| view.excluded.is_some())
    };
    let (peer, volume) = peers.reporters().filter(is_able).find_map(|peer| Some((peer, peer.volume()?))).ok_or_else(|| {
        format!("no peer is free and new enough to do it. From ScyllaDB 2025.4, run `nodetool excludenode {host}` on a member")
    })?;
    check_losses_are_confirmed(reader, others.iter().filter_map(|host| peers.owner(host)).chain([dead]))?;
    let ignore = [others, vec![host.to_owned()]].concat();
    let bans = record_bans(model, &ignore);
    Ok(OrderPermit::new(peer, Order { ignore, ..Order::new(OrderKind::Exclude, volume) }, bans))
}

/// The only member that is up may be the one that leaves, and its sidecar is busy with that.
fn advise_leaver<'w>(reader: &mut Reader<'w>, peers: &Peers<'w>, dead: &Member) -> Option<Denial> {
    let leaver = peers.leavers().next()?;
    let hosts = reader.view(leaver).ok()?.hosts();
    let host = hosts.iter().find(|host| !host.up && dead.hosts().any(|own| own == host.host_id))?;
    if let Err(denial) = check_no_data_is_lost(reader, peers, (dead, &host.host_id), &[]) {
        return Some(denial);
    }
    let message = format!(
        "No tablet moves while member {} is down. If it is dead for good, give up its data by running \
         `nodetool excludenode {}` on member {}.",
        dead.name, host.host_id, leaver.name
    );
    Some(Denial::Note(Note::new("WaitingForMember", message)))
}
