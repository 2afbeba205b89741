//! Deleting outdated Pods that serve nobody. Left alone, they would outlast the fix to a bad spec.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    let permit = safety::renew_broken(planner);
    planner.take(permit);
}
