//! May a whole rack be down at once?

use std::time::Duration;

use scylla_api::k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use scylla_api::v1::RestartBy;
use scylla_protocol::Topology;

use crate::scylla::cluster::model::{Member, MemberState, Rack, Reader, some_of};
use crate::scylla::observed::NodeQuery;

/// The rack whose other Pods a drain may evict too, since one of its members is down already and no other rack's
/// is. Meanwhile the budget allows no eviction anywhere else.
pub fn rack_to_drain<'w>(reader: &mut Reader<'w>) -> Option<&'w Rack<'w>> {
    let model = reader.model;
    let spec = model.spec.filter(|spec| spec.rollout.restart_by == Some(RestartBy::Rack))?;
    let allows_none = match spec.pod_disruption_budget.as_ref().and_then(|own| own.max_unavailable.as_ref()) {
        Some(IntOrString::Int(count)) => *count == 0,
        Some(IntOrString::String(share)) => share.trim_start_matches('0') == "%",
        None => false,
    };
    let is_at_rest = !model.has_orders() && model.members().all(|member| member.state == MemberState::Joined);
    let mut troubled =
        model.racks.iter().filter(|rack| rack.members.iter().any(|own| !model.is_available(own)));
    let rack = troubled.next().filter(|_| troubled.next().is_none() && is_at_rest && !allows_none)?;
    // No watch tells of a cordon.
    reader.world.sees_machines.then(|| reader.recheck_within(Duration::from_secs(5)))?;
    let nodes = rack.members.iter().filter(|own| own.is_ready()).filter_map(|own| own.pod?.node.as_ref());
    let cordoned =
        nodes.filter(|name| reader.node(&NodeQuery::named(name)).is_some_and(|node| node.is_cordoned()));
    Some(cordoned.count()).filter(|count| *count > 0)?;
    let peer =
        model.racks.iter().filter(|other| other.name != rack.name).find_map(|other| other.members.first())?;
    check_may_lose_rack(reader, rack, peer).ok().map(|()| rack)
}

/// By where the replicas and the voters are now, as `peer` has them. The error completes "Its rack restarts one
/// member at a time: ...".
pub(super) fn check_may_lose_rack(reader: &mut Reader, rack: &Rack, peer: &Member) -> Result<(), String> {
    if reader.model.version.upgrade().is_some() {
        return Err("an upgrade always does".into());
    } else if reader.model.is_migrating {
        return Err("members still have the Go operator's template".into());
    }
    let topology =
        reader.view(peer).ok().and_then(|view| view.topology).or_else(|| reader.topology(peer).ok());
    if topology != Some(Topology::Raft) {
        // Without it, logins are in a keyspace that knows no racks.
        return Err("the ring is not known to have Raft topology".into());
    }
    let peers = reader.peers();
    let hosts = Vec::from_iter(rack.members.iter().filter_map(|own| peers.host_of(own)).map(str::to_owned));
    peers.check_up_beside(&hosts)?;
    let outage = reader
        .outage(peer, hosts.clone())
        .map_err(|why| format!("member {} can't tell where the replicas and voters are: {why}", peer.name))?;
    if !outage.lost_quorums.is_empty() {
        return Err(format!("without it, there would be no quorum in {}", some_of(&outage.lost_quorums)));
    }
    let keeps_majority = |voters: &Vec<String>| {
        let left = voters.iter().filter(|voter| !hosts.contains(voter) && peers.anyone_sees_up(voter));
        left.count() * 2 > voters.len()
    };
    if outage.voters.is_empty() || !outage.voters.iter().all(keeps_majority) {
        return Err("without it, Raft would have no majority".into());
    }
    Ok(())
}
