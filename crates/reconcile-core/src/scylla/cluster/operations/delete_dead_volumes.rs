//! Deleting released local volumes whose machine is gone. No provisioner is left to reclaim them.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    for volume in &planner.world.released_volumes {
        safety::delete_dead_volume(planner, volume).into_iter().for_each(|permit| planner.take(permit));
    }
}
