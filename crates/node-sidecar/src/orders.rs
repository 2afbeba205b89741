//! Carries out the controller's orders, and hands back those that fail.

use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use operator_runtime::CallError;
use reconcile_core::scylla::node::{
    Attempt, Conclusion, OrderStep, check_cleanup, check_replication, conclude, conclude_failed_join,
    plan_order,
};
use reconcile_core::scylla::observed::Object;
use scylla_protocol::{Order, OrderKind, RingHost, SNAPSHOT_PREFIX, Topology};
use tokio::time::{sleep, timeout};

use crate::identity::Identity;
use crate::node::Node;

const POLL: Duration = Duration::from_secs(2);

/// Runs until ScyllaDB must restart, and says why.
pub async fn carry_out_orders(identity: &Identity, node: &Node, volume: &str) -> &'static str {
    let mut has_claimed = false;
    loop {
        let change = identity.next_change();
        // Only an order is worth asking ScyllaDB for.
        if let Some(service) = identity.watched_service().filter(|service| service.has_order()) {
            let view = node.view().await;
            match plan_order(&view, &service, volume, has_claimed) {
                OrderStep::Rest => {}
                // A lost race changes the Service, and so brings us back here.
                OrderStep::Write(changes) => _ = identity.annotate(&service, changes).await,
                OrderStep::Claim(changes) => {
                    has_claimed = true;
                    _ = identity.annotate(&service, changes).await;
                }
                OrderStep::Run(order) => {
                    tracing::info!(task = ?order.kind, host = order.host, tag = order.tag, "Carrying out an order");
                    let attempt = attempt(node, &order).await;
                    tracing::info!(task = ?order.kind, ?attempt, "The order's calls have ended");
                    let view = node.full_view().await;
                    let decide =
                        |service: &Object| conclude(&order, &attempt, &view, service, Timestamp::now());
                    let conclusion = settle(identity, decide).await;
                    has_claimed = conclusion.keeps_claim;
                    if conclusion.restart {
                        return "a failed decommission has left it in the mode LEAVING";
                    }
                }
            }
        }
        _ = timeout(POLL, change).await;
    }
}

/// What ScyllaDB doesn't check, or checks too late.
async fn check(node: &Node, order: &Order) -> Result<Result<(), String>, CallError> {
    if order.kind == OrderKind::Cleanup {
        return Ok(check_cleanup(&node.full_view().await));
    } else if !matches!(order.kind, OrderKind::RemoveNode | OrderKind::Decommission) {
        return Ok(Ok(()));
    }
    let view = node.full_view().await;
    let addresses = |test: &dyn Fn(&RingHost) -> bool| -> Vec<IpAddr> {
        view.hosts().iter().filter(|host| test(host)).filter_map(|host| host.address.parse().ok()).collect()
    };
    let (foreign, local) = (addresses(&|host| host.foreign), addresses(&|host| !host.foreign));
    let dead = addresses(&|host| order.kind == OrderKind::RemoveNode && order.is_about(&host.host_id)).pop();
    if let Some(dead) = dead.filter(|dead| foreign.contains(dead)) {
        let keyspaces = node.scylla.keyspaces_on(&[dead]).await?.join(", ");
        return Ok(keyspaces.is_empty().then_some(()).ok_or_else(|| {
            format!("its datacenter has replicas of {keyspaces}. Set those to 0: with a ScyllaKeyspace, or before ScyllaDB 2026.1 by hand")
        }));
    }
    if let Some(dead) = dead
        && let Some(keyspace) = node.scylla.keyspace_without_place(dead, &local).await?
    {
        return Ok(Err(format!(
            "no other member can take its tablets of keyspace {keyspace}. Keep the member in the spec and replace it, \
             or lower that keyspace's replication factor"
        )));
    }
    Ok(check_replication(order, &node.scylla.replica_counts(&foreign).await?, local.len()))
}

async fn attempt(node: &Node, order: &Order) -> Attempt {
    let scylla = &node.scylla;
    // Anyone who may edit a Service can write an order, and an empty tag stands for every snapshot.
    let tag = order.tag.as_deref().filter(|tag| tag.starts_with(SNAPSHOT_PREFIX));
    let calls = async {
        if let Err(why) = check(node, order).await? {
            return Ok(Attempt::Refused(why));
        }
        match (order.kind, &order.host, tag) {
            (OrderKind::Cleanup, ..) => {
                // A join ends before tablets have spread to the new member, and this order ends the growth.
                if scylla.topology().await == Some(Topology::Raft) {
                    scylla.await_tablets().await?;
                }
                scylla.clean_up().await?;
            }
            (OrderKind::RemoveNode, Some(host), _) => scylla.remove_node(host, &order.ignore).await?,
            (OrderKind::Exclude, ..) => scylla.exclude(&order.ignore).await?,
            (OrderKind::AwaitTablets, ..) => scylla.await_tablets().await?,
            (OrderKind::EnableRaftTopology, ..) => scylla.enable_raft_topology().await?,
            (OrderKind::Decommission, ..) => scylla.decommission().await?,
            (OrderKind::SnapshotSystem, _, Some(tag)) => scylla.take_snapshot(tag, true).await?,
            (OrderKind::SnapshotData, _, Some(tag)) => scylla.take_snapshot(tag, false).await?,
            (OrderKind::DropSnapshot, _, Some(tag)) => scylla.drop_snapshot(tag).await?,
            (
                OrderKind::RemoveNode
                | OrderKind::SnapshotSystem
                | OrderKind::SnapshotData
                | OrderKind::DropSnapshot,
                ..,
            ) => {
                return Ok(Attempt::Refused("the order lacks its host, or a tag of ours".to_owned()));
            }
            (
                OrderKind::Found
                | OrderKind::Join
                | OrderKind::Replace
                | OrderKind::Retire
                | OrderKind::Unknown,
                ..,
            ) => {
                return Ok(Attempt::Refused("this is no order for a running ScyllaDB".to_owned()));
            }
        }
        Ok(Attempt::Done)
    };
    match calls.await {
        Ok(attempt) => attempt,
        Err(CallError::Timeout(_) | CallError::Transport(_)) => Attempt::Unanswered,
        Err(error) => Attempt::from_error(error.to_string()),
    }
}

/// Writes a conclusion, however long the API server is away.
async fn settle(identity: &Identity, decide: impl Fn(&Object) -> Conclusion) -> Conclusion {
    loop {
        if let Ok(service) = identity.read_service().await {
            let conclusion = decide(&service);
            let Some(changes) = conclusion.changes.clone() else { return conclusion };
            if identity.annotate(&service, changes).await.is_ok() {
                return conclusion;
            }
        }
        sleep(POLL).await;
    }
}

/// Hands back the order of a join that has failed, so that the controller decides about the next try.
pub async fn report_failed_join(identity: &Identity, volume: &str, why: &str) {
    settle(identity, |service| conclude_failed_join(service, volume, why, Timestamp::now())).await;
}
