//! Measures how far an order that moves data has got, for the view.

use std::time::Duration;

use reconcile_core::scylla::node::{Meter, RANGE_GAUGES, TABLET_GAUGE, tablets_held};
use scylla_protocol::{Order, OrderKind, Progress};
use tokio::time::{Instant, sleep};

use crate::identity::Identity;
use crate::node::Node;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);

pub async fn follow(identity: &Identity, node: &Node) {
    let (mut measured, mut meter) = (None, Meter::default());
    loop {
        let order = identity.watched_service().and_then(|service| service.claimed_order().cloned());
        if order != measured {
            (measured, meter) = (order, Meter::default());
        }
        let began = Instant::now();
        node.progress.send_replace(measure(node, measured.as_ref(), &mut meter).await);
        // So that ScyllaDB spends at most a tenth of its time on this.
        sleep(SHORTEST_PAUSE.max(began.elapsed() * 10)).await;
    }
}

async fn measure(node: &Node, order: Option<&Order>, meter: &mut Meter) -> Option<Progress> {
    let (order, scylla) = (order?, &node.scylla);
    let operation = match order.kind {
        OrderKind::Join => "bootstrap",
        OrderKind::Replace | OrderKind::AwaitTablets => "replace",
        OrderKind::Decommission => "decommission",
        OrderKind::RemoveNode => "removenode",
        _ => return None,
    };
    let view = node.view().await;
    let host_at = |address: &str| view.hosts().iter().find(|host| host.address == address);
    let tablets_left = match operation {
        // Tablets spread to a new member only after it has joined.
        "bootstrap" => None,
        // Until the old host is out of the ring, it is the vnodes' turn.
        "replace" if view.hosts().iter().any(|host| order.is_about(&host.host_id)) => None,
        "replace" if view.ring.is_some() => {
            // A tablet names the old host, at this address or another, until it is rebuilt here.
            let is_ours = |address: &str| {
                host_at(address).is_none_or(|host| view.host_id.as_ref() == Some(&host.host_id))
            };
            let held = tablets_held(&scylla.metrics(&[TABLET_GAUGE]).await);
            scylla.count_tablets(is_ours).await.ok().map(|all| all.saturating_sub(held))
        }
        _ => {
            let is_leaving =
                |address: &str| host_at(address).is_some_and(|host| order.is_about(&host.host_id));
            scylla.count_tablets(is_leaving).await.ok()
        }
    };
    meter.read(tablets_left.unwrap_or_default(), &scylla.metrics(&RANGE_GAUGES).await, operation)
}
