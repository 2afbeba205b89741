//! The schema controller's part of a ScyllaCluster's status. It has none unless something is wrong, or the
//! cluster has external seeds.

use serde::Serialize;

use super::action::Action;
use super::datacenter::REASONS;
use super::declared::{Course, REPLICATED};
use super::world::World;
use crate::{Condition, Note, Plan, Report};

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
        let condition = |kind, holds, notes: &[Note]| {
            Condition::new(kind, holds, notes, cluster.generation, world.now).following(&cluster.conditions)
        };
        let degraded = (!plan.problems.is_empty()).then(|| condition(DEGRADED, true, &plan.problems));
        let wait = plan.waits.iter().find(|wait| REASONS.contains(&wait.reason)).cloned();
        let replicated = match cluster.facts.course {
            Course::Joining => Some(condition(REPLICATED, wait.is_none(), wait.as_slice())),
            Course::Staying => cluster.facts.has_external_seeds.then(|| condition(REPLICATED, true, &[])),
            Course::Retiring => wait.map(|wait| condition(REPLICATED, false, &[wait])),
        };
        Report::new(cluster, Status { conditions: degraded.into_iter().chain(replicated).collect() })
    });
    Report { recheck_after: plan.recheck_after, ..report.unwrap_or_default() }
}
