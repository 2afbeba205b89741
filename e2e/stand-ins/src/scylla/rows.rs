//! Reads, writes and streams the test rows.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures::future::join_all;

use super::gossip;
use super::node::Node;
use super::placement::{self, Cell, Rows};
use super::ring::{HostId, Keyspace, Ring, Status};
use super::wire::{self, Reply, Request};
use crate::host;

pub async fn write(node: &Node, values: BTreeMap<String, String>) -> Result<()> {
    let written_at = host::now_micros();
    store(node, values.into_iter().map(|(key, value)| (key, Cell { written_at, value })).collect()).await
}

/// Each row keeps its own time, so a newer one wins.
pub async fn store(node: &Node, rows: Rows) -> Result<()> {
    with_same_owners(node, || store_once(node, &rows)).await
}

/// Like a range scan, this fails if any row could lack a quorum.
pub async fn read(node: &Node, keyspace: &str) -> Result<BTreeMap<String, String>> {
    with_same_owners(node, || read_once(node, keyspace)).await
}

/// ScyllaDB lets running requests end before tokens change hands. Repeating one gives its client the same.
async fn with_same_owners<T, F: Future<Output = T>>(node: &Node, request: impl Fn() -> F) -> T {
    let owners = || Vec::from_iter(node.state().stored.ring.token_owners().map(|(id, _)| id.clone()));
    loop {
        let before = owners();
        let outcome = request().await;
        if owners() == before {
            return outcome;
        }
    }
}

async fn store_once(node: &Node, rows: &Rows) -> Result<()> {
    let (ring, live) = (node.ring(), node.live());
    let future = ring.projected();
    let check_quorum = |members: &BTreeSet<HostId>| {
        let enough = |key: &String| {
            (&placement::replicas(&ring, key) & members).len() >= placement::quorum(&ring, key)
        };
        ensure!(rows.keys().all(enough), "Cannot achieve consistency level QUORUM");
        Ok(())
    };
    check_quorum(&live)?;
    // Future replicas get the write too, since streaming may already have passed this row.
    let targets =
        |key: &str| &(&placement::replicas(&ring, key) | &placement::replicas(&future, key)) & &live;
    let (stored, _) = send(node, rows, targets).await;
    check_quorum(&stored)
}

async fn read_once(node: &Node, keyspace: &str) -> Result<BTreeMap<String, String>> {
    let ring = node.ring();
    let (rows, answered) = gather(node, &ring, node.live()).await;
    let any_row = placement::row_id(keyspace, "");
    let (own, quorum) = (placement::keyspace_of(&ring, &any_row), placement::quorum(&ring, &any_row));
    let mut ranges = placement::tokens(ring.token_owners().map(|(_, member)| member));
    // With every member up, one range tells for all.
    if ring.token_owners().all(|(id, _)| answered.contains(id)) {
        ranges.truncate(1);
    }
    let has_quorum =
        |end: &i64| (&placement::owners_of(&ring, &end.to_string(), &own) & &answered).len() >= quorum;
    ensure!(ranges.iter().all(has_quorum), "Cannot achieve consistency level QUORUM");
    Ok(values_in(keyspace, rows))
}

/// By key.
pub fn values_in(keyspace: &str, rows: Rows) -> BTreeMap<String, String> {
    let prefix = placement::row_id(keyspace, "");
    rows.into_iter()
        .filter_map(|(id, cell)| Some((id.strip_prefix(&prefix)?.to_owned(), cell.value)))
        .collect()
}

/// Copies each row whose replicas differ in `to`. Every member that isn't excluded must take part.
pub async fn stream(node: &Node, from: &Ring, to: &Ring) -> Result<()> {
    let sources: BTreeSet<_> = from.with_status(Status::Normal).cloned().collect();
    let (mut rows, answered) = gather(node, from, sources.clone()).await;
    ensure!(answered == sources, "no answer from {:?}", &sources - &answered);
    rows.retain(|key, _| placement::replicas(from, key) != placement::replicas(to, key));
    let receivers: BTreeSet<_> = to.with_status(Status::Normal).cloned().collect();
    let (_, failed) = send(node, &rows, |key| &placement::replicas(to, key) & &receivers).await;
    ensure!(failed.is_empty(), "no answer from {failed:?}");
    Ok(())
}

/// The ring, with every change that a majority knows of.
pub async fn read_barrier(node: &Node) -> Result<Ring> {
    let reached = gossip::survey(node).await.reached;
    let ring = node.ring();
    ensure!(ring.has_majority(&node.id, &reached), "there is no raft quorum");
    Ok(ring)
}

pub async fn define_keyspace(node: &Node, name: &str, keyspace: Keyspace) -> Result<()> {
    let before = read_barrier(node).await?;
    let mut after = before.clone();
    let old = after.keyspaces.insert(name.to_owned(), keyspace.clone());
    if old.is_some_and(|old| old.replication != keyspace.replication) {
        stream(node, &before, &after).await?;
    }
    node.edit_ring(|ring| ring.merge(&after));
    gossip::survey(node).await;
    Ok(())
}

/// What the live members hold.
pub async fn all(node: &Node) -> Rows {
    gather(node, &node.ring(), node.live()).await.0
}

pub async fn truncate(node: &Node, keyspace: &str) {
    let live = node.live();
    join_all(live.iter().map(|id| wire::ask_member(node, id, Request::DropRows(keyspace.to_owned())))).await;
}

pub async fn clean_up_everywhere(node: &Node) -> Result<()> {
    let ring = node.ring();
    let asked = ring.with_status(Status::Normal).map(|id| wire::ask_member(node, id, Request::CleanUp));
    join_all(asked).await.into_iter().try_for_each(|reply| reply.map(drop))
}

/// Returns the newest rows and who answered. Copies left on former replicas don't count.
async fn gather(node: &Node, ring: &Ring, members: BTreeSet<HostId>) -> (Rows, BTreeSet<HostId>) {
    let replies = join_all(members.iter().map(|id| wire::ask_member(node, id, Request::FetchRows))).await;
    let (mut rows, mut answered) = (Rows::new(), BTreeSet::new());
    for (id, reply) in members.into_iter().zip(replies) {
        if let Ok(Reply::Rows(held)) = reply {
            let owned = held.into_iter().filter(|(key, _)| placement::replicas(ring, key).contains(&id));
            placement::keep_newest(&mut rows, owned);
            answered.insert(id);
        }
    }
    (rows, answered)
}

/// Returns the members that stored their share, and those that didn't.
async fn send(
    node: &Node,
    rows: &Rows,
    targets: impl Fn(&str) -> BTreeSet<HostId>,
) -> (BTreeSet<HostId>, BTreeSet<HostId>) {
    let mut shares = BTreeMap::<HostId, Rows>::new();
    for (key, cell) in rows {
        for target in targets(key) {
            shares.entry(target).or_default().insert(key.clone(), cell.clone());
        }
    }
    let everyone: BTreeSet<_> = shares.keys().cloned().collect();
    let store =
        async |(id, share)| wire::ask_member(node, &id, Request::StoreRows(share)).await.ok().map(|_| id);
    let stored = join_all(shares.into_iter().map(store)).await.into_iter().flatten().collect();
    let failed = &everyone - &stored;
    (stored, failed)
}
