//! Deleting the Services that an earlier cluster left behind with an unfinished change, if their volumes are gone.

use scylla_api::names;

use crate::scylla::Kind;
use crate::scylla::cluster::planner::{Disposable, Planner};
use crate::scylla::observed::Object;

pub fn plan(planner: &mut Planner) {
    let (world, model) = (planner.world, planner.model);
    let is_left_behind = |object: &Object| {
        let earlier = object.service().and_then(|service| service.disowned_by.as_ref());
        object.controller.is_none() && earlier.is_some_and(|uid| *uid != world.cluster.uid)
    };
    // Someone has deleted all claims, to start afresh.
    let is_afresh = !world.objects.values().any(|object| object.tells_of_host() && !is_left_behind(object));
    for (key, _) in world.of_kind(Kind::Service, "").filter(|(_, service)| is_left_behind(service)) {
        let claim = planner.look_up(&Kind::PersistentVolumeClaim.named(names::claim(&key.name)));
        let is_gone = match model.members().find(|member| member.name == key.name) {
            Some(member) => is_afresh && (claim.is_none() || member.record_of_volume().is_none()),
            None => claim.is_none(),
        };
        if is_gone {
            planner.delete(
                Disposable::Service,
                &key.name,
                "Deleted",
                "whose member went with an earlier cluster",
            );
        }
    }
}
