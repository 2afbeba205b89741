//! `spec.stopped`: no member has a Pod, and all keep their claims, Services and records.

use crate::scylla::cluster::model::member::Racks;
use crate::scylla::cluster::planner::Planner;
use scylla_protocol::OrderKind;

/// Whether the Pods are to go now. A change to the ring that was cut short would be rolled back.
pub(crate) fn is_due(planner: &mut Planner, racks: &Racks, is_asked_for: bool) -> bool {
    // A StatefulSet that is being made again has left its Pods running.
    let running = || racks.members().filter(|member| member.is_started() || member.pod.is_some());
    if !is_asked_for || running().next().is_none() {
        return is_asked_for;
    }
    let is_at_work = |kind| !matches!(kind, OrderKind::Found | OrderKind::Retire);
    let busy = running().find(|member| member.order().is_some_and(|order| is_at_work(order.kind)));
    let why = match busy {
        _ if racks.version.upgrade().is_some() => "the upgrade has ended, or is backed out".to_owned(),
        Some(member) => format!("member {} has carried out its order", member.name),
        None => return true,
    };
    planner.plan.wait("Stopping", format!("The members are stopped once {why}."));
    false
}

pub(crate) fn explain(planner: &mut Planner, racks: &Racks) {
    for member in racks.members().filter(|member| member.pod.is_some()) {
        planner.plan.wait("Stopping", format!("Member {} is draining and shutting down.", member.name));
    }
}
