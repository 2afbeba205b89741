//! Deleting the upgrade that an earlier cluster left unfinished, if its volumes are gone too.

use scylla_api::names;

use crate::scylla::cluster::planner::{Disposable, Planner};

pub fn plan(planner: &mut Planner) {
    if !planner.world.has_had_members() {
        let name = names::upgrade_context(&planner.world.cluster.name);
        planner.delete(
            Disposable::ConfigMap,
            &name,
            "Deleted",
            "since the members that it was about are gone",
        );
    }
}
