//! The Raft group that a node is in, and ScyllaDB's procedure for founding another.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use super::node::Node;
use super::ring::{is_uuid, uuid_from};
use super::{gossip, placement};

pub const SETTING: &str = "recovery_leader";
pub const UNSET: &str = "00000000-0000-0000-0000-000000000000";

fn leader(node: &Node) -> Option<&str> {
    node.config.settings.get(SETTING)?.as_str().filter(|id| is_uuid(id))
}

/// Absent once the node has forgotten it.
pub fn group_id(node: &Node) -> Option<String> {
    let ring = node.ring();
    let first = ring.id.filter(|_| !node.disk.has_forgotten_group())?;
    match ring.members.get(&node.id)?.group {
        0 => Some(first),
        later => Some(uuid_from(u128::from(placement::hash((first, later))) * u128::from(u64::MAX))),
    }
}

pub fn check_may_boot(node: &Node) -> Result<()> {
    let has_leader = leader(node).is_some();
    ensure!(!has_leader || node.disk.has_booted(), "Cannot bootstrap in the Raft-based recovery procedure");
    ensure!(
        has_leader || !node.disk.has_forgotten_group(),
        "Cannot start - persistent group 0 ID is not present, so you must set recovery_leader"
    );
    Ok(())
}

/// For a node that has forgotten its group. Any but the leader waits for the leader.
pub async fn enter_group(node: &Node) -> Result<()> {
    let Some(leader) = leader(node).filter(|_| node.disk.has_forgotten_group()) else { return Ok(()) };
    let group = loop {
        let (reached, ring) = (gossip::survey(node).await.reached, node.ring());
        let its = ring.members.get(leader).context("Recovery leader unrecognised as a cluster member")?.group;
        if leader == node.id {
            break ring.group() + 1;
        } else if reached.contains(leader) && its > ring.members[&node.id].group {
            break its;
        }
        sleep(Duration::from_millis(300)).await;
    };
    node.edit_ring(|ring| ring.members.get_mut(&node.id).into_iter().for_each(|own| own.group = group));
    node.disk.set_forgotten_group(false);
    Ok(())
}
