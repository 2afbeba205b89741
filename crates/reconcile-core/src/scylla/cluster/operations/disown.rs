//! Taking the cluster off the owners of what must outlive it. A takeover makes it the owner of everything.

use serde_json::json;

use crate::scylla::Kind;
use crate::scylla::cluster::objects::outlives_cluster;
use crate::scylla::cluster::planner::Planner;

pub fn plan(planner: &mut Planner) {
    let cluster = &planner.world.cluster;
    for (key, object) in
        planner.world.objects.iter().filter(|(key, _)| matches!(key.kind, Kind::Secret | Kind::ConfigMap))
    {
        if object.is_controlled_by(&cluster.uid) && outlives_cluster(&cluster.name, key.kind, &key.name) {
            let message = format!("{key} now stays when the cluster is deleted.");
            planner.patch(
                key.clone(),
                object,
                json!({"metadata": {"ownerReferences": null}}),
                "Updated",
                message,
            );
        }
    }
}
