//! May a host that a recovery has gone on without be put out of the ring, with no member to take its place?

use scylla_protocol::{Order, OrderKind};

use super::orders::record_bans;
use super::permit::{Denial, OrderPermit, quietly_unless};
use crate::scylla::cluster::model::{Reader, some_of};

/// For a live member: to ban the lost hosts that no member is recorded as, such as another datacenter's, and then
/// to remove each. Nothing else keeps them down.
pub fn remove_lost_hosts<'w>(reader: &mut Reader<'w>) -> Result<OrderPermit<'w>, Denial> {
    let model = reader.model;
    quietly_unless(!model.has_orders() && model.recovering().next().is_some())?;
    let peers = reader.peers();
    let unowned =
        peers.hosts().map(|(_, host)| host.host_id.as_str()).filter(|host| peers.owner(host).is_none());
    let target = unowned.filter(|host| model.has_recovered_without(host)).min().ok_or(Denial::Quiet)?;
    let others = peers.check_may_ban_the_dead(target, |other, host| reader.may_ban(other, host))?;
    // The same one each time, so that its refusal paces the tries.
    let able = peers.reporters().filter(|peer| peer.is_ready()).find_map(|peer| Some((peer, peer.volume()?)));
    let (peer, volume) = able.ok_or("no member is Ready")?;
    let (all, can_exclude) = (
        [others.as_slice(), &[target.to_owned()]].concat(),
        reader.view(peer).is_ok_and(|view| view.excluded.is_some()),
    );
    let unnamed = Vec::from_iter(others.iter().filter(|host| !model.has_recovered_without(host)).cloned());
    if !unnamed.is_empty() {
        return Err(format!("the hosts {} must be replaced first", some_of(&unnamed)).into());
    }
    // No keyspace's tablets can leave them while ScyllaDB waits for them.
    let order = if can_exclude && !all.iter().all(|host| peers.has_excluded(host)) {
        Order { ignore: all.clone(), ..Order::new(OrderKind::Exclude, volume) }
    } else {
        peers.check_quiet()?;
        Order { ignore: others, ..Order::about(OrderKind::RemoveNode, volume, target) }
    };
    Ok(OrderPermit::new(peer, order, record_bans(model, &all)))
}
