//! Taking the cluster off the owners of what must outlive it. A takeover makes it the owner of everything, and
//! a person's label asks for a change to the ring in no write of ours.

use scylla_api::labels;
use serde_json::json;

use crate::scylla::cluster::objects::outlives_cluster;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::Service;

pub fn plan(planner: &mut Planner) {
    let cluster = &planner.world.cluster;
    for (key, object) in
        planner.world.objects.iter().filter(|(_, object)| object.is_controlled_by(&cluster.uid))
    {
        let mut patch = json!({"metadata": {"ownerReferences": null}});
        if object.service().is_some_and(Service::has_unfinished_change) {
            patch["metadata"]["annotations"] = json!({labels::DISOWNED_BY: cluster.uid});
        } else if !outlives_cluster(&cluster.name, key.kind, &key.name) {
            continue;
        }
        planner.patch(
            key.clone(),
            object,
            patch,
            "Updated",
            format!("{key} now stays if the cluster is deleted."),
        );
    }
}
