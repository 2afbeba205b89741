//! May a whole rack be down at once?

use scylla_protocol::Topology;

use crate::scylla::cluster::model::{Member, Rack, Reader, some_of};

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
    peers.check_all_up()?;
    let hosts = Vec::from_iter(rack.members.iter().filter_map(|own| peers.host_of(own)).map(str::to_owned));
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
