//! Ending a Pod whose sidecar hangs. It would spend its whole grace period, which is meant for a drain.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    for member in planner.model.members() {
        safety::kill_hung(planner, member).into_iter().for_each(|permit| planner.take(permit));
    }
}
