//! Removing the owner reference from objects that must outlive the cluster. Our own writes leave it out, but a
//! takeover sets it on everything, and it stays on a Service that a person has labelled for replacement.

use scylla_api::labels;
use serde_json::json;

use crate::scylla::cluster::objects::outlives_cluster;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::Service;

pub fn plan(planner: &mut Planner) {
    let cluster = &planner.world.cluster;
    if cluster.is_scratch {
        return;
    }
    for (key, object) in
        planner.world.objects.iter().filter(|(_, object)| object.is_controlled_by(&cluster.uid))
    {
        let patch = if object.service().is_some_and(Service::has_unfinished_change) {
            json!({"metadata": {"ownerReferences": null, "annotations": {labels::DISOWNED_BY: cluster.uid}}})
        } else if outlives_cluster(&cluster.name, key.kind, &key.name) {
            json!({"metadata": {"ownerReferences": null}})
        } else {
            continue;
        };
        planner.patch(
            key.clone(),
            object,
            patch,
            "Updated",
            format!("{key} now stays if the cluster is deleted."),
        );
    }
}
