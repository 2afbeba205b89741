//! How many Pods each rack has.
//!
//! A Pod alone changes nothing: its sidecar starts ScyllaDB on an empty disk only when ordered to.

use crate::scylla::cluster::model::member::{Member, RackState, Racks};
use crate::scylla::cluster::model::version::Stage;
use crate::scylla::cluster::operations::orders;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;

/// The replicas for each of `racks.all`. Members with data start together, and empty ones in turn.
pub(crate) fn size_racks<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, may_grow: bool) -> Vec<u32> {
    let mut replicas: Vec<_> = racks.all.iter().map(present_members).collect();
    // Claims that were restored by hand may lack our labels, and so be in no cache.
    for (rack, &count) in racks.all.iter().zip(&replicas) {
        for member in rack.members.iter().take(count as usize + 1).filter(|member| member.claim.is_none()) {
            planner.look_up(&member.claim_key());
        }
    }

    // The smallest rack goes first, which keeps data balanced at every step.
    let short = racks.all.iter().enumerate().filter(|(index, rack)| replicas[*index] < rack.wanted());
    let next = short.filter_map(|(index, rack)| Some((index, rack.members.get(replicas[index] as usize)?)));
    let Some((index, next)) =
        next.min_by_key(|(_, next)| next.ordinal).filter(|(_, next)| !next.is_retiring())
    else {
        return replicas;
    };
    let mut placed =
        racks.all.iter().zip(&replicas).flat_map(|(rack, count)| rack.members.iter().take(*count as usize));
    let is_settled = |member: &Member| member.is_retiring() || (member.is_joined() && !member.is_doomed());
    let hold =
        racks.hold.or(matches!(racks.version.stage, Stage::Pending).then_some("the upgrade goes first"));
    let is_together = racks.may_join_together && racks.members().any(Member::is_joined);
    if !may_grow {
        planner.plan.wait(
            "WaitingForConfig",
            format!("Member {} is not added until its config can be read.", next.name),
        );
    } else if let Some(why) = hold {
        planner.plan.wait("ScalingHeld", format!("Member {} is not added yet: {why}.", next.name));
    } else if placed.all(is_settled) && !orders::change_is_under_way(racks) {
        match Peers::take(planner, racks).check_whole() {
            Ok(()) if is_together => {
                for (rack, count) in racks.all.iter().zip(&mut replicas) {
                    let above = rack.members.iter().skip(*count as usize);
                    *count +=
                        above.take_while(|member| member.is_wanted && !member.is_retiring()).count() as u32;
                }
            }
            Ok(()) => replicas[index] += 1,
            Err(why) => {
                planner.plan.wait("WaitingForRing", format!("Member {} is not added yet: {why}.", next.name))
            }
        }
    }
    replicas
}

/// A member loses its Pod only by being retired. If it loses it otherwise, it gets it back.
fn present_members(rack: &RackState) -> u32 {
    let is_ours = |member: &Member| member.is_wanted || member.service.is_some();
    let has_place = |member: &Member| member.may_have_data() || member.hosts().next().is_some();
    let stays = |member: &&Member| {
        !member.is_retiring() && (member.is_started() || (is_ours(member) && has_place(member)))
    };
    rack.members.iter().rfind(stays).map_or(0, |member| member.ordinal + 1)
}
