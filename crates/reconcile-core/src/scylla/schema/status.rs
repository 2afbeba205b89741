//! The schema controller's part of a ScyllaCluster's status. It has none unless something is wrong.

use serde::Serialize;

use super::action::Action;
use super::world::World;
use crate::{Condition, Plan, Report};

/// The cluster controller folds this condition into `Degraded`.
pub const DEGRADED: &str = "SchemaControllerDegraded";

/// What is applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Status {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Condition>,
}

/// From the last plan of a reconcile.
pub fn report(world: &World, plan: &Plan<Action>) -> Report<Status> {
    let report = world.cluster.as_deref().filter(|cluster| !cluster.deleting).map(|cluster| {
        let condition = Condition::new(DEGRADED, true, &plan.problems, cluster.generation, world.now);
        let conditions = (!plan.problems.is_empty()).then(|| condition.following(&cluster.conditions));
        Report::new(cluster, Status { conditions: conditions.into_iter().collect() })
    });
    Report { recheck_after: plan.recheck_after, ..report.unwrap_or_default() }
}
