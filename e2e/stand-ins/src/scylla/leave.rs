//! Drain, decommission and removenode.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::join;
use super::node::{Mode, Node};
use super::ring::{HostId, Kind};
use super::topology::Change;

const DRAIN_TIME: Duration = Duration::from_millis(100);

pub async fn drain(node: &Node) -> Result<()> {
    let _lock = node.lock("drain")?;
    if node.mode() == Mode::Drained {
        return Ok(());
    }
    node.enter(Mode::Draining);
    node.stop_serving();
    tokio::time::sleep(DRAIN_TIME).await;
    node.enter(Mode::Drained);
    Ok(())
}

pub async fn decommission(node: &Node) -> Result<()> {
    let _lock = node.lock("decommission")?;
    require_normal(node)?;
    ensure!(node.ring().token_owners().count() > 1, "Cannot decommission last node in the cluster");
    run(node, "Decommission", Change::new(Kind::Decommission, Some(node.id.clone()), Vec::new())).await?;
    node.stop_serving();
    node.enter(Mode::Decommissioned);
    Ok(())
}

pub async fn remove(node: &Node, id: HostId, ignored: &[String]) -> Result<()> {
    require_normal(node)?;
    let ring = node.ring();
    ensure!(
        ring.token_owners().any(|(owner, _)| *owner == id),
        "removenode: host id {id} is not found in the cluster"
    );
    ensure!(
        !node.live().contains(&id),
        "removenode: Rejected removenode operation for node {id}: the node being removed is alive, \
         maybe you should use decommission instead?"
    );
    run(node, "Removenode", Change::new(Kind::Remove, Some(id), join::resolve(&ring, ignored)?)).await
}

async fn run(node: &Node, name: &str, change: Change) -> Result<()> {
    node.edit_ring(|ring| change.enqueue(&node.id, ring));
    change.run(node).await.map_err(|error| anyhow!("{name} failed. See earlier errors ({error:#})"))
}

fn require_normal(node: &Node) -> Result<()> {
    let mode = node.mode();
    ensure!(mode == Mode::Normal, "Node in {mode} state; wait for status to become normal or restart");
    Ok(())
}
