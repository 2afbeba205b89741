//! `spec.stopped`: no member has a Pod, and all keep their claims, Services and records.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::Replicas;

/// Gives no replicas for any rack, if the Pods are to go now.
pub fn replicas(planner: &mut Planner) -> Option<Replicas> {
    planner.model.spec.filter(|spec| spec.stopped)?;
    let stopped = Replicas::stopped(planner.model);
    stopped.map_err(|why| planner.wait("Stopping", format!("The members are stopped once {why}."))).ok()
}
