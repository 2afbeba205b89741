//! How a node gets into a ring: it founds one, joins, replaces a member, or returns.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::join_all;
use tokio::time::sleep;

use super::node::Node;
use super::ring::{HostId, Kind, Member, Ring, Status, Step, new_uuid};
use super::topology::Change;
use super::wire::{self, Reply, Request};
use super::{config, gossip, log, tablets};
use crate::host;

/// The one reason to stop that exits 0, so that the supervisor leaves the node down.
#[derive(Debug)]
pub struct Banned;

impl std::fmt::Display for Banned {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("told of being banned from the cluster, so it can't rejoin with this data")
    }
}

impl std::error::Error for Banned {}

/// Refuses to boot on data that has no place in its ring.
pub fn check_standing(node: &Node) -> Result<()> {
    let ring = node.ring();
    let (saved, configured) = (&ring.cluster_name, &node.config.cluster_name);
    match ring.status(&node.id) {
        None => {}
        Some(Status::Normal) => {
            ensure!(saved == configured, "Saved cluster name {saved} != configured name {configured}");
            if !node.disk.has_booted() {
                let address = &node.config.broadcast_address;
                let is_known_there = ring.members.len() > 1 && ring.members[&node.id].address == *address;
                ensure!(!is_known_there, "A node with address {address} already exists, cancelling join");
                bail!("no entry for request id {}", new_uuid());
            }
        }
        Some(Status::Joining) => {
            bail!("This node started to join but didn't finish the procedure; remove its data and try again")
        }
        Some(Status::Excluded | Status::Banned) => {
            let mut joins =
                ring.operations.values().filter(|operation| operation.incoming() == Some(&node.id));
            return Err(match joins.find(|operation| operation.step == Step::Failed) {
                Some(failed) => anyhow!(Banned).context(format!("The join failed ({})", failed.error)),
                None => anyhow!(Banned),
            });
        }
        Some(Status::Decommissioned) => {
            bail!(
                "This node was decommissioned and will not rejoin the ring unless all existing data is removed"
            )
        }
    }
    Ok(())
}

pub fn check_topology(node: &Node, ring: &Ring) -> Result<()> {
    if ring.has_gossip_topology() {
        ensure!(*config::version() < *"2026.2", "Cannot start: the cluster must have Raft topology first");
    } else if ring.id.is_some() {
        ensure!(
            !node.config.forces_gossip,
            "Cannot force gossip topology changes - the cluster is using raft-based topology"
        );
    }
    Ok(())
}

/// Must run before gossip starts, so that peers never hear of the old address from us.
pub fn note_restart(node: &Node) {
    node.edit_ring(|ring| {
        if let Some(member) = ring.members.get_mut(&node.id) {
            member.generation += 1;
            member.address.clone_from(&node.config.broadcast_address);
        }
    });
}

pub async fn enter_ring(node: &Node) -> Result<()> {
    if node.ring().id.is_some() {
        // A member with data starts whether or not anyone answers.
        tokio::join!(gossip::greet_seeds(node), gossip::survey(node));
        return check_standing(node);
    }
    match discover(node).await {
        Some((ring, live)) => join(node, ring, &live).await,
        None => {
            found(node)?;
            while node.faults.current().hold_founding {
                sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        }
    }
}

/// Returns a ring and its live members, or nothing if this node is to found one.
async fn discover(node: &Node) -> Option<(Ring, BTreeSet<HostId>)> {
    let own_address = &node.config.broadcast_address;
    let seeds = node.disk.first_seeds(&node.config.seeds);
    node.state().discovered.extend(seeds);
    log::info("raft_group0", format_args!("looking for a cluster through {:?}", node.config.seeds));
    let others =
        || -> Vec<_> { node.state().discovered.iter().filter(|it| *it != own_address).cloned().collect() };
    loop {
        let asked = others();
        let request = Request::Discover { address: own_address.clone() };
        let mut is_founder = true;
        for reply in
            join_all(asked.iter().map(|address| wire::ask_seed(node, address, request.clone()))).await
        {
            match reply {
                Ok(Reply::View { ring, live }) => return Some((ring, live)),
                Ok(Reply::NoRingYet { host_id, discovered }) => {
                    is_founder &= node.id <= host_id;
                    node.state().discovered.extend(discovered);
                }
                _ => is_founder = false,
            }
        }
        if is_founder && asked == others() {
            return None;
        }
        sleep(Duration::from_millis(300)).await;
    }
}

fn found(node: &Node) -> Result<()> {
    ensure!(node.config.replaces.is_none(), "Cannot replace a node: no seed is up in an existing cluster");
    log::info("raft_group0", format_args!("founding a new cluster"));
    node.edit_ring(|ring| {
        (ring.id, ring.began_with_gossip) = (Some(new_uuid()), node.config.forces_gossip);
        ring.cluster_name.clone_from(&node.config.cluster_name);
        ring.snitch.clone_from(&node.config.snitch);
        ring.members.insert(node.id.clone(), as_member(node, Status::Normal));
    });
    Ok(())
}

async fn join(node: &Node, mut ring: Ring, live: &BTreeSet<HostId>) -> Result<()> {
    let config = &node.config;
    ensure!(
        ring.cluster_name == config.cluster_name,
        "Cluster name check failed: this node expected cluster name \"{}\" and not \"{}\"",
        config.cluster_name,
        ring.cluster_name
    );
    ensure!(ring.snitch == config.snitch, "Snitch check failed: {} is not {}", config.snitch, ring.snitch);
    check_topology(node, &ring)?;
    let mut member = Member { group: ring.group(), ..as_member(node, Status::Joining) };
    let change = match &config.replaces {
        None => Change::new(Kind::Join, None, Vec::new()),
        Some(old) => {
            member.token_seed = replaceable(&ring, live, old, &member)?.token_seed;
            Change::new(Kind::Replace, Some(old.clone()), resolve(&ring, &config.ignored_dead_nodes)?)
        }
    };
    ensure!(
        !ring
            .token_owners()
            .any(|(id, other)| other.address == member.address && config.replaces.as_ref() != Some(id)),
        "A node with address {} already exists, cancelling join. Use replace_node_first_boot to replace it",
        member.address
    );
    ring.members.insert(node.id.clone(), member);
    change.enqueue(&node.id, &mut ring);
    node.edit_ring(|ours| *ours = ring);
    let name = if config.replaces.is_some() { "Replace" } else { "Bootstrap" };
    change.run(node).await.map_err(|error| anyhow!("{name} failed. See earlier errors ({error:#})"))?;
    if let Some(old) = &config.replaces {
        tablets::await_rebuild(node, old).await;
    }
    Ok(())
}

fn replaceable<'a>(ring: &'a Ring, live: &BTreeSet<HostId>, id: &HostId, new: &Member) -> Result<&'a Member> {
    let old = ring.token_owners().find(|(owner, _)| *owner == id);
    let (_, old) = old.with_context(|| format!("Replaced node with Host ID {id} not found"))?;
    ensure!(
        !live.contains(id),
        "the topology coordinator rejected the request: tried to replace alive node {id}"
    );
    ensure!(
        (&old.dc, &old.rack) == (&new.dc, &new.rack),
        "Cannot replace node {id} in {}/{} with a node in a different data center or rack",
        old.dc,
        old.rack
    );
    Ok(old)
}

/// Turns a list of nodes to ignore into host IDs.
pub fn resolve(ring: &Ring, nodes: &[String]) -> Result<Vec<HostId>> {
    let find = |name: &String| {
        Ok(ring.find(name).with_context(|| format!("Node {name} is not found in the cluster"))?.0.clone())
    };
    nodes.iter().map(find).collect()
}

fn as_member(node: &Node, status: Status) -> Member {
    Member {
        status,
        generation: 1,
        address: node.config.broadcast_address.clone(),
        host_name: host::name(),
        dc: node.config.dc.clone(),
        rack: node.config.rack.clone(),
        token_seed: fastrand::u64(..),
        group: 0,
    }
}
