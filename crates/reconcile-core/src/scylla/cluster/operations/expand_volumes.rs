//! Growing the members' claims to the spec's capacity.

use scylla_api::labels;
use serde_json::json;

use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::Claim;

pub fn plan(planner: &mut Planner) {
    for (rack, wanted) in planner.model.racks.iter().filter_map(|rack| Some((rack, rack.wanted_size()?))) {
        // A request that is not met yet may be lowered, though not to what the volume has.
        let differs = |claim: &Claim| {
            claim.capacity < Some(wanted)
                || (claim.capacity > Some(wanted) && claim.actual_capacity.is_some_and(|has| has < wanted))
        };
        // One that is to move gets its size with its new volume.
        let staying = rack.bound_claims().filter(|(member, _)| member.move_reason.is_none());
        for (member, claim) in staying.filter(|(_, claim)| differs(claim)) {
            let class = claim.storage_class.as_deref();
            if !class.is_some_and(|class| planner.class_can_expand(class)) {
                let why = class.map_or("they have no StorageClass".to_owned(), |class| {
                    format!("the StorageClass {class} does not have allowVolumeExpansion")
                });
                let message = format!(
                    "The volumes of rack {} can't grow to {wanted}: {why}. Revert storage.capacity, or set the rack's \
                     allowMove to move its members to larger volumes.",
                    rack.name
                );
                planner.problem("VolumeCannotGrow", message);
                continue;
            }
            let key = member.claim_key();
            let message = format!("Asked for claim {} to grow to {wanted}.", key.name);
            let patch = json!({
                "metadata": {"annotations": {labels::ASKED_STORAGE: null}},
                "spec": {"resources": {"requests": {"storage": wanted.to_string()}}},
            });
            planner.patch(key, claim.object, patch, "VolumeGrowing", message);
        }
    }
}
