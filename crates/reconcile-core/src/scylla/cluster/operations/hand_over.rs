//! Replacing a live member that has a last replica. It leaves the ring, which hands its data over, and then a
//! fresh member joins in its place.

use crate::scylla::cluster::model::{MemberState, ReplacementState};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    let asked = model.active().filter(|member| member.is_wanted && member.is_labelled_for_replacement());
    for member in asked.filter(|member| member.state == MemberState::Joined && member.is_ready()) {
        let is_free = member.work().is_none() && member.replacing != ReplacementState::ClaimDeleted;
        let Some((keyspaces, record)) =
            is_free.then(|| safety::keyspaces_to_hand_over(planner, member)).flatten().zip(member.record())
        else {
            continue;
        };
        let name = &member.name;
        let message = format!(
            "Member {name} has the only replica of some data in {keyspaces}, so it leaves the ring before a fresh \
             member joins. If the ring is too small for that, add a member first, or give that data up with {}.",
            model.accept_loss_command(member, &record.host_id)
        );
        planner.wait("HandingOver", message);
        match safety::decommission(planner, member) {
            Ok(permit) => {
                let message = format!("Told member {name} to hand its data over and leave the ring.");
                return planner.give(permit, "MemberDecommissioning", message);
            }
            Err(denial) => {
                planner.hold(denial, "WaitingForRing", format_args!("Member {name} does not leave yet"))
            }
        }
    }
}
