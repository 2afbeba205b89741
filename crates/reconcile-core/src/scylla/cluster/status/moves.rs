//! Words for members that need a new volume.

use crate::scylla::cluster::model::Rack;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::MoveReason;

pub(super) fn explain(planner: &mut Planner) {
    planner.model.racks.iter().for_each(|rack| _ = explain_rack(planner, rack));
}

fn explain_rack(planner: &mut Planner, rack: &Rack) -> Option<()> {
    let next = rack.movers().next_back()?;
    let why = match next.move_reason? {
        MoveReason::Listed => "its host is in spec.decommissionHosts",
        MoveReason::FewerShards => "it is to have fewer shards",
        MoveReason::Placement => "the placement rules its volume out",
        MoveReason::OtherClass => "it is to have another storage class",
        MoveReason::SmallerVolume => "it is to have a smaller volume",
        MoveReason::LargerVolume => "its volume can't grow",
    };
    let mut message = format!(
        "Members of rack {} still to move to a new volume: {}. Member {} is next, since {why}.",
        rack.name,
        rack.movers().count(),
        next.name
    );
    if !rack.is_moving {
        message += " It waits for another rack to finish moving or shrinking.";
    } else if let Some(surge) = rack.members.get(rack.size as usize).filter(|_| rack.has_surge) {
        message += &format!(" Until then the rack has one member more, {}.", surge.name);
    }
    planner.wait("Moving", message);
    Some(())
}
