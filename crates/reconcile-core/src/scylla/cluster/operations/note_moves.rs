//! Noting the members that must move for what only a Node or a StorageClass shows, and taking such notes back.

use scylla_api::labels;
use scylla_protocol::encode;

use crate::scylla::cluster::model::{Member, MemberState, Rack};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;
use crate::scylla::observed::{MoveDue, MoveReason};

pub fn plan(planner: &mut Planner) {
    for rack in &planner.model.racks {
        for member in rack.members.iter().filter(|member| member.state == MemberState::Joined) {
            let Some(service) = member.service else { continue };
            let found = reason(planner, rack, member).zip(member.volume());
            let due = found.map(|(reason, volume)| MoveDue { reason, volume: volume.to_owned() });
            if due != service.move_due {
                let (reason, what) = match due {
                    Some(_) => ("MoveDue", "needs a new volume for the spec"),
                    None => ("MoveWithdrawn", "no longer needs a new volume for its placement or size"),
                };
                let changes = [(labels::MOVE, due.as_ref().and_then(encode))].into();
                planner.annotate(member, changes, reason, format!("Member {} {what}.", member.name));
            }
        }
    }
}

fn reason(planner: &mut Planner, rack: &Rack, member: &Member) -> Option<MoveReason> {
    let claim = member.claim.filter(|_| rack.may_move)?;
    // A Pod that runs with the spec's placement shows that its volume suits it, so nothing is read at rest.
    let is_proven = member.is_ready()
        && member.is_updated() == Some(true)
        && member.service?.move_due.is_none()
        && !planner.model.awaits_upgrade()
        && !planner.model.is_stopping;
    if !is_proven && safety::is_volume_ruled_out(planner, member) {
        return Some(MoveReason::Placement);
    }
    let is_too_small = claim.capacity < rack.wanted_size() && !rack.has_asked_for(&claim);
    (is_too_small && !claim.storage_class.as_deref().is_some_and(|class| planner.class_can_expand(class)))
        .then_some(MoveReason::LargerVolume)
}
