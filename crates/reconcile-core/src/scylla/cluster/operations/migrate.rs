//! The end of a takeover: removing the rights that only the Go operator's Pods needed.

use scylla_api::names;

use crate::scylla::cluster::model::{Member, Rack, Stage};
use crate::scylla::cluster::planner::{Disposable, Planner};

pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    if !model.is_migrating {
        let name = names::go_member_access(&model.world.cluster.name);
        for kind in [Disposable::RoleBinding, Disposable::Role] {
            if model.world.controls(&kind.kind().named(&name)) {
                planner.delete(kind, &name, "Migrated", "since no Pod of the Go operator is left");
            }
        }
    }
    let has_change =
        |m: &Member| m.is_wanted != m.is_started() || m.service.is_some_and(|own| own.replace_requested);
    let is_needed = matches!(model.version.stage, Stage::Pending) || model.members().any(has_change);
    if is_needed && model.racks.iter().any(Rack::is_migrating) {
        let advice = model.migration_advice();
        let message = format!(
            "Scaling, replacements and upgrades wait while members have the Go operator's template. {advice}"
        );
        planner.problem("MigrationNeeded", message);
    }
}
