//! A StatefulSet that keeps the template of another release is never applied, and so needs its owner patched in.

use serde_json::json;

use crate::Drift;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::{CLUSTER, Kind};

pub fn plan(planner: &mut Planner) {
    for rack in &planner.model.racks {
        if let Some(set) = rack.set.filter(|set| set.object.controller.is_none() && !set.object.deleting) {
            let owners = planner.world.cluster.metadata_of_owned(CLUSTER)["ownerReferences"].take();
            let key = Kind::StatefulSet.named(&rack.set_name);
            let (patch, note) =
                (json!({"metadata": {"ownerReferences": owners}}), Drift::Orphaned.note(&key));
            planner.patch(key, set.object, patch, note.reason, note.message);
        }
    }
}
