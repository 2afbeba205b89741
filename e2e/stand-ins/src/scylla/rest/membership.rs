//! Routes about who is in the ring.

use std::net::IpAddr;

use anyhow::anyhow;
use serde_json::{Value, json};

use super::Answer;
use crate::http::ApiError;
use crate::scylla::node::Node;
use crate::scylla::ring::{HostId, Ring, Status};
use crate::scylla::{gossip, placement, topology};

/// During a replace on one address, that address is the key of two entries.
pub fn host_ids(node: &Node) -> Answer {
    if !node.is_gossiping() {
        return Err(anyhow!("The gossiper is not ready yet").into());
    }
    Ok(node.ring().present().map(|(id, member)| json!({"key": member.address, "value": id})).collect())
}

pub fn endpoints(node: &Node, up: bool) -> Value {
    let live = node.live();
    addresses(&node.ring(), |id| live.contains(id) == up)
}

pub fn nodes(node: &Node, which: &str) -> Answer {
    let ring = node.ring();
    Ok(match which {
        "joining" => addresses(&ring, |id| ring.status(id) == Some(Status::Joining)),
        "leaving" => addresses(&ring, |id| ring.is_leaving(id)),
        "moving" => json!([]),
        "excluded" => ring.with_status(Status::Excluded).cloned().collect(),
        _ => return Err(ApiError::not_found()),
    })
}

fn addresses(ring: &Ring, wanted: impl Fn(&HostId) -> bool) -> Value {
    ring.present().filter(|(id, _)| wanted(id)).map(|(_, member)| member.address.clone()).collect()
}

pub fn tokens(node: &Node, address: Option<&str>) -> Value {
    let ring = node.ring();
    let owners = ring.token_owners().map(|(_, member)| member);
    let tokens =
        placement::tokens(owners.filter(|member| address.is_none_or(|address| member.address == address)));
    tokens.iter().map(i64::to_string).collect()
}

/// The datacenter and rack of `host`, or of this node if that is empty. A stranger is no error.
pub fn location(node: &Node, host: &str) -> Result<(String, String), ApiError> {
    if host.is_empty() {
        return Ok((node.config.dc.clone(), node.config.rack.clone()));
    }
    let address = host.parse::<IpAddr>().map_err(|_| anyhow!("Failed to parse the address {host}"))?;
    let ring = node.ring();
    let found = ring.find(&address.to_string()).map(|(_, member)| (member.dc.clone(), member.rack.clone()));
    Ok(found.unwrap_or(("UNKNOWN_DC".into(), "UNKNOWN_RACK".into())))
}

pub fn leader(node: &Node) -> Value {
    let (ring, live) = (node.ring(), node.live());
    let leader =
        ring.with_status(Status::Normal).find(|id| live.contains(*id) && ring.has_majority(&node.id, &live));
    json!(leader.map_or("00000000-0000-0000-0000-000000000000", String::as_str))
}

pub async fn exclude(node: &Node, hosts: &[HostId]) -> Answer {
    let (ring, live) = (node.ring(), node.live());
    if let Some(unknown) = hosts.iter().find(|host| !ring.present().any(|(id, _)| id == *host)) {
        return Err(ApiError::bad_request(format!("Host ID {unknown} does not belong to this cluster")));
    }
    if let Some(alive) = hosts.iter().find(|host| live.contains(*host)) {
        return Err(anyhow!("Cannot mark host {alive} as excluded because it's alive").into());
    }
    topology::await_majority(node).await?;
    node.edit_ring(|ring| hosts.iter().for_each(|host| ring.advance(host, Status::Excluded)));
    gossip::survey(node).await;
    Ok(Value::Null)
}

pub fn move_to_raft(node: &Node) -> Answer {
    if node.ring().has_gossip_topology() && node.live().len() < node.ring().present().count() {
        return Err(
            anyhow!("Nodes are seen as down. All nodes must be alive in order to start the upgrade").into()
        );
    }
    node.edit_ring(|ring| ring.has_moved_to_raft = true);
    Ok(Value::Null)
}
