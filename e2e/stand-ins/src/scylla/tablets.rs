//! Tablets reach a successor only after its replacement is over, and none moves while a member is down.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::node::Node;
use super::ring::{HostId, Operation, Ring, Status};
use super::{gossip, log};

const POLL: Duration = Duration::from_millis(100);

/// An excluded member is not waited for.
pub fn can_move(node: &Node) -> bool {
    let live = node.live();
    node.ring().with_status(Status::Normal).all(|id| live.contains(id))
}

fn unfinished(ring: &Ring) -> Vec<HostId> {
    ring.is_rebuilt.iter().filter(|(_, is_done)| !**is_done).map(|(old, _)| old.clone()).collect()
}

async fn rebuild(node: &Node, old: &HostId) {
    let is_held = || node.faults.current().hold_tablets && unfinished(&node.ring()) == [old.clone()];
    while is_held() || !can_move(node) {
        sleep(POLL).await;
    }
    node.edit_ring(|ring| _ = ring.is_rebuilt.insert(old.clone(), true));
    gossip::survey(node).await;
}

/// A successor waits only for the tablets of the host that it has replaced.
pub async fn await_rebuild(node: &Node, old: &HostId) {
    if unfinished(&node.ring()).contains(old) {
        log::info("storage_service", "Waiting for tablet replicas from the replaced node to be rebuilt");
        rebuild(node, old).await;
    }
}

/// Those of a host whose first successor died.
pub async fn rebuild_the_rest(node: Arc<Node>) {
    for old in unfinished(&node.ring()) {
        rebuild(&node, &old).await;
    }
}

pub async fn quiesce(node: &Node) {
    let is_busy =
        |ring: Ring| !unfinished(&ring).is_empty() || ring.operations.values().any(Operation::is_running);
    while is_busy(node.ring()) {
        sleep(POLL).await;
    }
}
