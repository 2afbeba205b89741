//! The orders that a sidecar carries out while ScyllaDB runs, and how each ends.

use jiff::Timestamp;
use scylla_api::labels;

use crate::scylla::observed::Object;
use crate::scylla::protocol::{AnnotationChanges, Order, Refusal, Task, encode};
use crate::scylla::view::{NodeView, Phase};

/// The sidecar's next move while ScyllaDB runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Duty {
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
    /// The answer was lost, so the work may be going on.
    Unanswered,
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

fn is_leaving_the_ring(view: &NodeView) -> bool {
    view.hosts().iter().any(|host| host.leaving && Some(&host.host_id) == view.host_id.as_ref())
}

/// A failed decommission leaves the mode at LEAVING, and nothing but a restart resets it.
fn is_stuck(view: &NodeView) -> bool {
    view.phase == Phase::Leaving && !is_leaving_the_ring(view)
}

/// Whether to restart a node whose failed decommission was made by hand, or whose order is gone.
/// One with a claimed order first asks again, to learn the reason.
pub fn is_stuck_leaving(view: &NodeView, service: &Object) -> bool {
    let order = service.service().and_then(|service| service.order.as_ref());
    is_stuck(view)
        && view.ring.is_some()
        && !order.is_some_and(|order| order.claimed && order.task == Task::Decommission)
}

/// Decides for a node with this view and Service, on the claim `volume`.
/// `has_claimed` is whether this container has sent a [`Duty::Claim`], and kept it since.
pub fn plan_duty(view: &NodeView, service: &Object, volume: &str, has_claimed: bool) -> Duty {
    let order = service.service().and_then(|service| service.order.as_ref());
    let Some(order) = order.filter(|order| order.volume == volume) else { return Duty::Rest };
    let may_be_stuck = order.claimed && is_stuck(view);
    let is_able = match order.task {
        Task::Decommission => order.host == view.host_id && (view.phase == Phase::Normal || may_be_stuck),
        Task::RemoveNode | Task::Cleanup | Task::SnapshotSystem | Task::SnapshotData | Task::DropSnapshot => {
            view.phase == Phase::Normal
        }
        Task::Found | Task::Join | Task::Replace | Task::Retire | Task::Unknown => false,
    };
    let is_removed =
        order.task == Task::RemoveNode && !view.hosts().iter().any(|host| order.is_about(&host.host_id));
    match (is_able, order.claimed) {
        (false, _) => Duty::Rest,
        (true, _) if is_removed => Duty::Write(completion(order, service)),
        (true, false) => Duty::Claim(Order::annotations(Some(&Order { claimed: true, ..order.clone() }))),
        // An earlier container's try is over. The controller may be settling it, or no longer want it.
        (true, true) if !has_claimed && !view.hosts().iter().any(|host| host.leaving) => {
            Duty::Write(Order::annotations(None))
        }
        (true, true) if !has_claimed => Duty::Rest,
        (true, true) => Duty::Run(order.clone()),
    }
}

fn completion(order: &Order, service: &Object) -> AnnotationChanges {
    let mut changes = Order::annotations(None);
    changes.insert(labels::REFUSAL, None);
    changes.extend((order.task == Task::Cleanup).then_some((labels::CLEANUP_DUE, None)));
    if let Some(tag) = order.tag.clone() {
        let earlier = service.service().and_then(|service| service.snapshots.clone());
        let mut snapshots = earlier.filter(|earlier| earlier.volume == order.volume).unwrap_or_default();
        snapshots.volume.clone_from(&order.volume);
        snapshots.is_kept.insert(tag, order.task != Task::DropSnapshot);
        changes.insert(labels::SNAPSHOTS, encode(&snapshots));
    }
    changes
}

/// Hands the order back, with the reason and how often it has failed.
fn release(order: &Order, message: &str, service: &Object, now: Timestamp) -> AnnotationChanges {
    let earlier = service
        .service()
        .and_then(|service| service.refusal.as_ref())
        .filter(|earlier| earlier.order.task == order.task);
    let count = earlier.map_or(1, |earlier| earlier.count.saturating_add(1));
    let refusal = Refusal {
        order: Order { claimed: false, ..order.clone() },
        message: message.to_owned(),
        count,
        at: now,
    };
    let mut changes = Order::annotations(None);
    changes.insert(labels::REFUSAL, encode(&refusal));
    changes
}

/// Decides what an attempt means, from a view and a Service that were read after it.
pub fn conclude(
    order: &Order,
    attempt: &Attempt,
    view: &NodeView,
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
        Attempt::Done if is_still_ours && order.task != Task::Decommission => {
            Conclusion { changes: Some(completion(order, service)), ..Conclusion::default() }
        }
        Attempt::Refused(why)
            if !why.contains("in progress")
                && view.phase != Phase::Left
                && (is_over || view.ring.is_none()) =>
        {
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

/// ScyllaDB has exited before it joined. Its host ID may be banned, so starting it again on this
/// disk is for the controller to decide.
pub fn conclude_failed_join(service: &Object, volume: &str, now: Timestamp) -> Conclusion {
    match service.service().and_then(|service| service.order.as_ref()).filter(|order| order.volume == volume)
    {
        Some(order) if order.task == Task::Found => Conclusion::default(),
        order => {
            let why =
                "ScyllaDB exited before it had joined; `kubectl logs --previous -c scylla` has its reason";
            let order = order.filter(|order| matches!(order.task, Task::Join | Task::Replace));
            Conclusion {
                changes: order.map(|order| release(order, why, service, now)),
                restart: true,
                keeps_claim: false,
            }
        }
    }
}

/// Refuses to shrink a datacenter of `ring_size` below a keyspace's replicas, which ScyllaDB checks only
/// for tablets. `keyspaces` has the name of each user keyspace with vnodes, and its replicas there.
pub fn check_replication(
    order: &Order,
    keyspaces: &[(String, usize)],
    ring_size: usize,
) -> Result<(), String> {
    let is_own = |name: &str| name == "audit" || name == "system" || name.starts_with("system_");
    match keyspaces.iter().find(|(name, replicas)| !order.force && !is_own(name) && *replicas >= ring_size) {
        Some((name, replicas)) => Err(format!(
            "keyspace {name} has {replicas} replicas, and only {} members would be left. Lower its replication factor, \
             or annotate the ScyllaCluster {}=true",
            ring_size.saturating_sub(1),
            labels::ALLOW_UNDER_REPLICATION
        )),
        None => Ok(()),
    }
}
