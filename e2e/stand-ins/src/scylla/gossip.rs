//! Spreads the ring, and finds out who is up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::internode;
use super::node::Node;
use super::ring::{HostId, Ring, Status, Step};
use super::wire::{self, Connection, Reply, Request};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long the driver of an operation may be silent before its peers roll the operation back.
const ABANDONED_AFTER: Duration = Duration::from_secs(8);

pub async fn start(node: &Arc<Node>) -> Result<()> {
    let server = internode::listen(node.clone()).await?;
    let this = node.clone();
    let task = tokio::spawn(async move {
        tokio::join!(server, keep_links(&this), keep_watch(&this));
    });
    node.state().gossip = Some(task.abort_handle());
    Ok(())
}

/// The outcome of exchanging the ring with every active member.
#[derive(Default)]
pub struct Survey {
    pub reached: BTreeSet<HostId>,
    /// Members that a member we reached sees as down.
    pub doubted: BTreeSet<HostId>,
}

pub async fn survey(node: &Node) -> Survey {
    announce(node, node.ring()).await
}

/// Sends `ring` to the members that are active in our own copy.
pub async fn announce(node: &Node, ring: Ring) -> Survey {
    let members: BTreeSet<_> = node.ring().active().map(|(id, _)| id.clone()).collect();
    let peers: Vec<_> = members.iter().filter(|id| **id != node.id).collect();
    let replies =
        join_all(peers.iter().map(|id| wire::ask_member(node, id, Request::Gossip(ring.clone())))).await;
    let mut survey = Survey { reached: [node.id.clone()].into(), ..Survey::default() };
    for (peer, reply) in peers.into_iter().zip(replies) {
        if let Some(live) = absorb(node, reply) {
            node.set_answering(peer, true);
            survey.reached.insert(peer.clone());
            survey.doubted.extend(&members - &live);
        }
    }
    survey.doubted.extend(&members - &node.live());
    survey
}

/// Seeds are the only way back to peers that all have new addresses.
pub async fn greet_seeds(node: &Node) {
    let seeds = node.config.seeds.iter().filter(|seed| **seed != node.config.broadcast_address);
    join_all(
        seeds.map(async |seed| absorb(node, wire::ask_seed(node, seed, Request::Gossip(node.ring())).await)),
    )
    .await;
}

/// Merges a peer's view, and returns whom that peer sees as up.
fn absorb(node: &Node, reply: Result<Reply>) -> Option<BTreeSet<HostId>> {
    let Ok(Reply::View { ring, live }) = reply else { return None };
    node.edit_ring(|ours| ours.merge(&ring));
    Some(live)
}

async fn keep_links(node: &Arc<Node>) {
    let mut changes = node.ring_changes.subscribe();
    let mut links = JoinSet::new();
    let mut linked = BTreeSet::from([node.id.clone()]);
    loop {
        for (peer, _) in node.ring().active() {
            if linked.insert(peer.clone()) {
                links.spawn(keep_link(node.clone(), peer.clone()));
            }
        }
        changes.changed().await.ok();
    }
}

async fn keep_link(node: Arc<Node>, peer: HostId) {
    let mut changes = node.ring_changes.subscribe();
    while let Some(address) = active_address(&node, &peer) {
        changes.mark_unchanged();
        if converse(&node, &peer, &address).await.is_err() {
            node.set_answering(&peer, false);
        }
        // A peer that returns raises its generation, which ends this wait.
        timeout(HEARTBEAT, changes.changed()).await.ok();
    }
    node.set_answering(&peer, false);
}

/// Sends the ring when it changes and a bare ping otherwise, which keeps an idle node cheap.
async fn converse(node: &Node, peer: &HostId, address: &str) -> Result<()> {
    let mut connection = Connection::open(node, address).await?;
    let mut changes = node.ring_changes.subscribe();
    let mut request = Request::Gossip(node.ring());
    while active_address(node, peer).as_deref() == Some(address) {
        absorb(node, Ok(connection.ask(node, Some(peer), request).await?));
        node.set_answering(peer, true);
        let next = tokio::select! {
            _ = changes.changed() => Some(Request::Gossip(node.ring())),
            () = sleep(HEARTBEAT) => Some(Request::Ping),
            () = connection.closed() => None,
        };
        request = next.context("connection closed")?;
    }
    Ok(())
}

fn active_address(node: &Node, peer: &HostId) -> Option<String> {
    let state = node.state();
    let member = state.stored.ring.members.get(peer)?;
    (member.status <= Status::Normal).then(|| member.address.clone())
}

async fn keep_watch(node: &Node) {
    let began = std::time::Instant::now();
    loop {
        sleep(HEARTBEAT).await;
        let (abandoned, misses_a_peer) = {
            let state = node.state();
            let ring = &state.stored.ring;
            let unfinished = ring.operations.iter().filter(|(_, operation)| !operation.is_over());
            let abandoned = unfinished.filter(|(_, operation)| {
                let driver = &operation.driver;
                let silence = state.heard.get(driver).unwrap_or(&began).elapsed();
                // Tablets wait for a dead member until it is excluded.
                let is_awaited =
                    operation.step == Step::MovingTablets && ring.status(driver) == Some(Status::Normal);
                ring.members.get(driver).is_some_and(|member| member.generation > operation.driver_generation)
                    || (*driver != node.id && silence > ABANDONED_AFTER && !is_awaited)
            });
            let misses_a_peer = ring.active().any(|(id, _)| *id != node.id && !state.answering.contains(id));
            (abandoned.map(|(id, _)| id.clone()).collect::<Vec<_>>(), misses_a_peer)
        };
        if !abandoned.is_empty() {
            roll_back(node, &abandoned).await;
        }
        if misses_a_peer {
            greet_seeds(node).await;
        }
    }
}

/// Asks around first: the operation may have ended unseen, or its driver may be silent only to us.
async fn roll_back(node: &Node, operations: &[String]) {
    let survey = survey(node).await;
    node.edit_ring(|ring| {
        for id in operations {
            let operation = &ring.operations[id];
            let restarted = ring.members[&operation.driver].generation > operation.driver_generation;
            if ring.has_majority(&node.id, &survey.reached)
                && (restarted || !survey.reached.contains(&operation.driver))
            {
                ring.roll_back(id, "Rolled back: Failed stream ranges: the node went down");
            }
        }
    });
}
