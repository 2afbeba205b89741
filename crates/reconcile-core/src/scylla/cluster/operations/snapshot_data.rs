//! In an upgrade, each member takes a snapshot of its data just before its restart.

use scylla_protocol::OrderKind;

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    if let Some(upgrade) = planner.model.version.upgrade()
        && let Some(member) = planner.model.next_to_restart()
        && safety::needs_snapshot_to_restart(planner, member)
    {
        planner.order_snapshot(member, OrderKind::SnapshotData, &upgrade.data_snapshot_tag);
    }
}
