//! Copying each member's record to its claim, which outlives the cluster and so remembers that it had members.

use serde_json::json;

use crate::scylla::cluster::planner::Planner;

pub fn plan(planner: &mut Planner) {
    for member in planner.model.members() {
        let Some((claim, record)) = member.claim.zip(member.service.and_then(|own| own.record.as_ref()))
        else {
            continue;
        };
        if record.volume.as_deref() == member.volume()
            && claim.record.as_ref() != Some(record)
            && !claim.object.deleting
        {
            let (key, patch) =
                (member.claim_key(), json!({"metadata": {"annotations": record.annotations()}}));
            let message = format!("Recorded host {} on claim {}.", record.host_id, key.name);
            planner.patch(key, claim.object, patch, "HostRecorded", message);
        }
    }
}
