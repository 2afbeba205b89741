//! Removing the objects of retired members.
//!
//! The Pod goes first, then the claim, and last the Service, which holds the order to retire. So a crash at
//! any point leaves the order behind, and no later member gets the old volume.

use crate::scylla::cluster::model::MemberState;
use crate::scylla::cluster::planner::{Disposable, Planner};
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    for member in planner.model.members().filter(|member| member.state == MemberState::Retired) {
        let (name, Some(order)) = (&member.name, member.order()) else { continue };
        let then = if member.is_wanted { ", and then a fresh member joins in its place" } else { "" };
        let message =
            format!("Member {name} is out of the ring. Its Pod, claim and Service are being removed{then}.");
        planner.wait("MemberLeaving", message);
        // The StatefulSet may have made another claim. If the member is started, that is the next one's.
        let claim = planner
            .look_up(&member.claim_key())
            .filter(|claim| claim.uid == order.volume || !member.is_started());
        let answer = match (member.is_started(), member.pod, claim) {
            // A StatefulSet only shrinks from the top, so this one waits for those above it.
            (true, ..) if !member.is_wanted => continue,
            (false, Some(pod), _) if !pod.object.deleting => continue,
            (false, Some(_), _) => Ok(safety::stop_given_up(planner, member)),
            (_, _, Some(claim)) if claim.deleting => Ok(safety::stop_given_up(planner, member)),
            (_, _, Some(claim)) => safety::delete_retired_claim(planner, member, claim),
            (_, _, None) => {
                planner.delete(Disposable::Service, name, "MemberRemoved", "whose member is gone");
                continue;
            }
        };
        planner.take_or_hold(answer, format_args!("The volume of member {name} is kept"));
    }
}
