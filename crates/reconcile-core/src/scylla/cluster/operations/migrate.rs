//! A cluster that the Go operator built.
//!
//! After the handover its racks keep the Go operator's template until their owner asks for a restart.
//! Such Pods have no sidecar of ours, and so take no orders.

use std::ops::ControlFlow;

use scylla_api::names;

use crate::scylla::Kind;
use crate::scylla::cluster::model::member::Racks;
use crate::scylla::cluster::model::version::Stage;
use crate::scylla::cluster::planner::Planner;

pub(crate) const CONTROLLED_BY_GO: &str = "ControlledByGoOperator";

pub(crate) fn check_handed_over(planner: &mut Planner) -> ControlFlow<()> {
    if !planner.world.objects.values().any(|object| object.is_controlled_by_go()) {
        return ControlFlow::Continue(());
    }
    let message = "The Go operator controls this cluster's objects, so none of them is changed. The guide \
                   docs/migrate.md shows how to hand it over with `kubectl scylla takeover`.";
    planner.plan.problem(CONTROLLED_BY_GO, message);
    ControlFlow::Break(())
}

pub(crate) fn migration_command(racks: &Racks) -> String {
    let sets = racks.all.iter().filter(|rack| rack.set.is_some_and(|set| set.is_go));
    match sets.map(|rack| rack.set_name.as_str()).collect::<Vec<_>>().join(" ") {
        sets if sets.is_empty() => "They are being restarted, one at a time.".to_owned(),
        sets => format!(
            "To restart them on this operator's, one at a time, change spec.forceRedeploymentReason, or run \
             `kubectl rollout restart statefulset {sets}`."
        ),
    }
}

pub(crate) fn advance(planner: &mut Planner, racks: &Racks) {
    let world = planner.world;
    if !racks.has_go_pods {
        for key in [Kind::RoleBinding, Kind::Role]
            .map(|kind| kind.named(names::go_member_access(&world.cluster.name)))
        {
            if let Some(object) =
                world.objects.get(&key).filter(|object| object.is_controlled_by(&world.cluster.uid))
            {
                planner.delete(key, object, "Migrated", "since no Pod of the Go operator is left");
            }
        }
        return;
    }
    let is_held = matches!(racks.version.stage, Stage::Pending)
        || racks.members().any(|member| {
            member.is_wanted != member.is_started() || member.service.is_some_and(|own| own.replace_requested)
        });
    if is_held && racks.all.iter().any(|rack| rack.set.is_some_and(|set| set.is_go)) {
        let message = format!(
            "Scaling, replacements and upgrades wait while members have the Go operator's template. {}",
            migration_command(racks)
        );
        planner.plan.problem("MigrationNeeded", message);
    }
}
