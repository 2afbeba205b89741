//! Beginning to give a member a new volume: for a replacement, or for another try at a join that failed.
//!
//! The intent goes on the Service, and the claim is deleted. Then `finish_replacement` stops the Pod, the
//! StatefulSet makes both again, and `join` starts the new, empty member.

use crate::scylla::cluster::model::ReplacementState;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::{self, Denial};

pub fn plan(planner: &mut Planner) {
    let staying =
        planner.model.active().filter(|m| m.is_wanted && m.replacing != ReplacementState::ClaimDeleted);
    let mut members: Vec<_> = staying.collect();
    // The dead first: a live member is replaced only in a whole ring.
    members.sort_by_key(|member| member.is_ready());
    for member in members {
        match safety::give_up_volume(planner, member) {
            Ok(permit) | Err(Denial::First(permit)) => return planner.take(permit),
            Err(denial) => {
                let what = format_args!("Member {} is not replaced, and nothing is deleted", member.name);
                planner.hold(denial, "ReplacementHeld", what);
            }
        }
    }
}
