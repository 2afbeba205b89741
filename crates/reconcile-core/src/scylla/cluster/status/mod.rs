//! Conditions and status, from the model and the plan. No planner reads them back.

mod changes;
mod counts;
mod dead_hosts;
mod manager;
mod members;
mod report;

pub use report::report;

use super::planner::Planner;

/// Adds words for whatever isn't as the spec has it.
pub(super) fn explain(planner: &mut Planner) {
    members::explain(planner);
    dead_hosts::explain(planner);
    changes::explain_upgrade(planner);
    changes::explain_shards(planner);
    changes::explain_rollout(planner);
    changes::explain_volumes(planner);
}

pub(super) fn explain_stop(planner: &mut Planner) {
    for member in planner.model.members().filter(|member| member.pod.is_some()) {
        planner.wait("Stopping", format!("Member {} is draining and shutting down.", member.name));
    }
    changes::explain_volumes(planner);
}
