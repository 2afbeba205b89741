//! Keeps the host ID on the member's Service.

use std::time::Duration;

use anyhow::Context;
use reconcile_core::scylla::node::{StartConfig, is_stuck_leaving, record_changes};
use scylla_protocol::{Disk, Phase, RingView};

use crate::disk::Volume;
use crate::identity::Identity;
use crate::node::{Node, Stage};

const QUICK_POLL: Duration = Duration::from_millis(500);
const SLOW_POLL: Duration = Duration::from_secs(5);
/// A view is several calls, so a single one may catch a decommission as it begins or ends.
const STUCK_VIEWS: u32 = 20;

/// Runs until ScyllaDB must restart, and says why. A phase or an error is logged once, as it begins.
pub async fn keep(
    identity: &Identity,
    node: &Node,
    volume: &Volume,
    start_config: &StartConfig,
) -> &'static str {
    let (mut last_phase, mut last_error, mut stuck_views) = (None, None, 0);
    loop {
        let change = identity.next_change();
        if let Some(service) = identity.watched_service() {
            if start_config.has_lost_address(&service) {
                return "the member's Service has a new address";
            }
            node.in_maintenance.send_replace(service.is_in_maintenance());
        }
        let view = node.view().await;
        if start_config.is_another_host(&view) {
            node.enter(Stage::Held(Phase::DiskLost, "its volume holds another host".to_owned()));
            continue;
        }
        let is_stuck = identity.watched_service().is_some_and(|service| is_stuck_leaving(&view, &service));
        stuck_views = if is_stuck { stuck_views + 1 } else { 0 };
        if stuck_views == STUCK_VIEWS {
            return "a failed decommission has left it in the mode LEAVING";
        }
        let phase = view.phase;
        if last_phase.replace(phase) != Some(phase) {
            tracing::info!(?phase, host_id = view.host_id, "ScyllaDB is in a new phase");
        }
        let error =
            record(identity, node, volume, start_config, view).await.err().map(|error| format!("{error:#}"));
        if let Some(error) = error.as_ref().filter(|_| error != last_error) {
            tracing::warn!("Can't record the host ID yet: {error}");
        }
        last_error = error;
        let is_changing = matches!(phase, Phase::Booting | Phase::Joining | Phase::Leaving | Phase::Unknown);
        _ = tokio::time::timeout(if is_changing { QUICK_POLL } else { SLOW_POLL }, change).await;
    }
}

async fn record(
    identity: &Identity,
    node: &Node,
    volume: &Volume,
    start_config: &StartConfig,
    mut view: RingView,
) -> anyhow::Result<()> {
    if view.phase == Phase::Normal && view.disk == Disk::Joining {
        volume.mark_joined().context("the data volume can't be written")?;
        view.disk = Disk::Data;
        node.disk.send_replace(Disk::Data);
    }
    let Some(service) = identity.watched_service() else { return Ok(()) };
    match record_changes(&view, &service, &start_config.volume) {
        Some(changes) => identity.annotate(&service, changes).await,
        None => Ok(()),
    }
}
