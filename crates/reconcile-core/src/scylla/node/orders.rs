//! The orders that a sidecar carries out while ScyllaDB runs, and how each ends.

use jiff::Timestamp;
use scylla_api::{Version, labels};
use scylla_protocol::{AnnotationChanges, Cause, Order, OrderKind, Refusal, Replacement, encode};
use scylla_protocol::{Phase, RingView};

use crate::scylla::observed::Object;

/// The sidecar's next move while ScyllaDB runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OrderStep {
    /// Nothing, for now.
    Rest,
    /// Claim the order by writing this to the Service, if it is unchanged.
    Claim(AnnotationChanges),
    /// End the order by writing this to the Service, if it is unchanged.
    Write(AnnotationChanges),
    /// Make the order's calls to ScyllaDB, and give their result to [`conclude`].
    Run(Order),
}

/// How the calls for an order ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// ScyllaDB did it.
    Done,
    /// ScyllaDB, or a check before it, said no in these words.
    Refused(String),
    /// ScyllaDB is still at it from an earlier call.
    InProgress,
    /// The answer was lost, so the work may be going on.
    Unanswered,
}

impl Attempt {
    /// Reads an error of ScyllaDB's. All have the same HTTP status, so only the words tell them apart.
    pub fn from_error(words: String) -> Self {
        if words.contains("in progress") { Self::InProgress } else { Self::Refused(words) }
    }
}

/// What follows from an attempt.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conclusion {
    /// To write to the Service, if it is unchanged.
    pub changes: Option<AnnotationChanges>,
    /// Whether to stop ScyllaDB and end the container afterwards.
    pub restart: bool,
    /// Whether the order is still this container's to try again. A watch that lags may show it either way.
    pub keeps_claim: bool,
}

/// Whether to restart a node whose failed decommission was made by hand, or whose order is gone.
/// One with a claimed order first asks again, to learn the reason.
pub fn is_stuck_leaving(view: &RingView, service: &Object) -> bool {
    let order = service.service().and_then(|service| service.order.as_ref());
    view.is_stuck_leaving()
        && view.ring.is_some()
        && !order.is_some_and(|order| order.claimed && order.kind == OrderKind::Decommission)
}

/// Decides for a node with this view and Service, on the claim `volume`.
/// `has_claimed` is whether this container has sent a [`OrderStep::Claim`], and kept it since.
pub fn plan_order(view: &RingView, service: &Object, volume: &str, has_claimed: bool) -> OrderStep {
    let order = service.service().and_then(|service| service.order.as_ref());
    let Some(order) = order.filter(|order| order.volume == volume) else { return OrderStep::Rest };
    let may_be_stuck = order.claimed && view.is_stuck_leaving();
    let is_able = match order.kind {
        OrderKind::Decommission => {
            order.host == view.host_id && (view.phase == Phase::Normal || may_be_stuck)
        }
        OrderKind::RemoveNode
        | OrderKind::Cleanup
        | OrderKind::SnapshotSystem
        | OrderKind::SnapshotData
        | OrderKind::DropSnapshot
        | OrderKind::Exclude
        | OrderKind::AwaitTablets
        | OrderKind::EnableRaftTopology => view.phase == Phase::Normal,
        OrderKind::Found | OrderKind::Join | OrderKind::Replace | OrderKind::Retire | OrderKind::Unknown => {
            false
        }
    };
    let is_removed =
        order.kind == OrderKind::RemoveNode && !view.hosts().iter().any(|host| order.is_about(&host.host_id));
    // An exclusion is what frees a leaving host, so it can't wait for one.
    let may_go_on = order.kind != OrderKind::Exclude && view.hosts().iter().any(|host| host.leaving);
    match (is_able, order.claimed) {
        (false, _) => OrderStep::Rest,
        (true, _) if is_removed => OrderStep::Write(completion(order, service)),
        (true, false) => {
            OrderStep::Claim(Order::annotations(Some(&Order { claimed: true, ..order.clone() })))
        }
        // An earlier container's try is over. The controller may be settling it, or no longer want it.
        (true, true) if !has_claimed && !may_go_on => OrderStep::Write(Order::annotations(None)),
        (true, true) if !has_claimed => OrderStep::Rest,
        (true, true) => OrderStep::Run(order.clone()),
    }
}

fn completion(order: &Order, service: &Object) -> AnnotationChanges {
    let mut changes = Order::annotations(None);
    changes.insert(labels::REFUSAL, None);
    changes.extend((order.kind == OrderKind::Cleanup).then_some((labels::CLEANUP_DUE, None)));
    let replacement = service.service().and_then(|service| service.replacement.clone());
    if let Some(replacement) = replacement.filter(|_| order.kind == OrderKind::AwaitTablets) {
        changes.insert(labels::REBUILD, encode(&Replacement { has_tablets: true, ..replacement }));
    }
    if let Some(tag) = order.tag.clone() {
        let earlier = service.service().and_then(|service| service.snapshots.clone());
        let mut snapshots = earlier.filter(|earlier| earlier.volume == order.volume).unwrap_or_default();
        snapshots.volume.clone_from(&order.volume);
        snapshots.is_kept.insert(tag, order.kind != OrderKind::DropSnapshot);
        changes.insert(labels::SNAPSHOTS, encode(&snapshots));
    }
    changes
}

/// ScyllaDB tells these only in words.
fn cause_of(words: &str) -> Option<Cause> {
    let known = [
        ("RF-rack-invalid", Cause::RackRule),
        ("already exists, cancelling join", Cause::FirstBootCutShort),
        // It says this instead if it is alone, or has a new address.
        ("no entry for request id", Cause::FirstBootCutShort),
    ];
    known.into_iter().find_map(|(part, cause)| words.contains(part).then_some(cause))
}

/// Hands the order back, with the reason and how often it has failed.
fn release(order: &Order, message: &str, service: &Object, now: Timestamp) -> AnnotationChanges {
    let earlier = service
        .service()
        .and_then(|service| service.refusal.as_ref())
        .filter(|earlier| earlier.order.kind == order.kind);
    let count = earlier.map_or(1, |earlier| earlier.count.saturating_add(1));
    let refusal = Refusal {
        order: Order { claimed: false, ..order.clone() },
        message: message.to_owned(),
        count,
        at: now,
        cause: cause_of(message),
        schema: None,
    };
    let mut changes = Order::annotations(None);
    changes.insert(labels::REFUSAL, encode(&refusal));
    changes
}

/// Decides what an attempt means, from a view and a Service that were read after it.
pub fn conclude(
    order: &Order,
    attempt: &Attempt,
    view: &RingView,
    service: &Object,
    now: Timestamp,
) -> Conclusion {
    let is_still_ours = service.service().is_some_and(|service| service.order.as_ref() == Some(order));
    let is_over = view
        .ring
        .as_ref()
        .is_some_and(|ring| !ring.iter().any(|host| host.leaving && order.is_about(&host.host_id)));
    match attempt {
        // The controller ends a decommission's order, once the peers confirm it.
        Attempt::Done if is_still_ours && order.kind != OrderKind::Decommission => {
            Conclusion { changes: Some(completion(order, service)), ..Conclusion::default() }
        }
        Attempt::Refused(why) if view.phase != Phase::Left && (is_over || view.ring.is_none()) => {
            Conclusion {
                changes: is_still_ours.then(|| release(order, why, service, now)),
                // Nothing but a restart resets the mode.
                restart: view.phase == Phase::Leaving,
                keeps_claim: false,
            }
        }
        _ => Conclusion { keeps_claim: is_still_ours, ..Conclusion::default() },
    }
}

/// ScyllaDB has exited before it joined, for the reason `why`. Its host ID may be banned, so starting it again
/// on this disk is for the controller to decide.
pub fn conclude_failed_join(service: &Object, volume: &str, why: &str, now: Timestamp) -> Conclusion {
    match service.service().and_then(|service| service.order.as_ref()).filter(|order| order.volume == volume)
    {
        Some(order) if order.kind == OrderKind::Found && cause_of(why) != Some(Cause::FirstBootCutShort) => {
            Conclusion::default()
        }
        order => {
            let order = order.filter(|order| order.starts_scylla());
            Conclusion {
                changes: order.map(|order| release(order, why, service, now)),
                restart: true,
                keeps_claim: false,
            }
        }
    }
}

/// Whether it is one of ScyllaDB's own. A user's may have a name that starts with `system_` too.
pub fn is_system_keyspace(name: &str) -> bool {
    let own =
        ["auth", "auth_v2", "distributed", "distributed_everywhere", "replicated_keys", "schema", "traces"];
    matches!(name, "audit" | "system") || name.strip_prefix("system_").is_some_and(|rest| own.contains(&rest))
}

/// Refuses to shrink a datacenter of `ring_size` below a keyspace's replicas, which ScyllaDB checks only
/// for tablets. `keyspaces` has the name of each user keyspace with vnodes, and its replicas there.
pub fn check_replication(
    order: &Order,
    keyspaces: &[(String, usize)],
    ring_size: usize,
) -> Result<(), String> {
    match keyspaces
        .iter()
        .find(|(name, replicas)| !order.force && !is_system_keyspace(name) && *replicas >= ring_size)
    {
        Some((name, replicas)) => Err(format!(
            "keyspace {name} has {replicas} replicas, and only {} members would be left. Lower its replication factor, \
             or annotate the ScyllaCluster {}=true",
            ring_size.saturating_sub(1),
            labels::ALLOW_UNDER_REPLICATION
        )),
        None => Ok(()),
    }
}

/// Whether this release of ScyllaDB can clean all of one node's keyspaces in one call. That flushes its
/// tables once, not once for each keyspace, and clears its flag "cleanup needed". Others take the same
/// call to mean every node.
pub fn cleans_up_at_once(release: &str) -> bool {
    let patch = || release.split(['.', '-', '~']).nth(2)?.parse::<u32>().ok();
    match release.parse().map(Version::series) {
        Ok((2025, 1)) => patch() >= Some(10),
        Ok(series) => series >= (2025, 4),
        Err(_) => false,
    }
}

/// A cleanup would drop what is being streamed to the node, and that one call doesn't check.
pub fn check_cleanup(view: &RingView) -> Result<(), String> {
    let hosts = view.ring.as_deref().ok_or("ScyllaDB gives no ring")?;
    match hosts.iter().find(|host| host.joining || host.leaving) {
        Some(host) => Err(format!("host {} is joining or leaving the ring", host.host_id)),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use scylla_protocol::RingHost;

    #[test]
    fn only_a_release_that_knows_the_parameter_cleans_up_in_one_call() {
        let releases = ["6.2.3", "2025.1.9", "2025.1.10", "2025.3.3", "2025.4.0", "2026.1.3", "next"];
        let answers = releases.map(|release| cleans_up_at_once(&format!("{release}-0.20260101.0123abcd")));
        assert_eq!(answers, [false, false, true, false, true, true, false]);
    }

    #[test]
    fn nothing_is_cleaned_up_while_data_may_be_streaming() {
        let with = |host| RingView { ring: Some([host].into()), ..RingView::default() };
        assert_eq!(check_cleanup(&with(RingHost::default())), Ok(()));
        assert!(check_cleanup(&with(RingHost { leaving: true, ..RingHost::default() })).is_err());
        assert!(check_cleanup(&RingView::default()).is_err());
    }
}
