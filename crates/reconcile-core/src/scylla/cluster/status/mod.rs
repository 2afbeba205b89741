//! Conditions and status, from the model and the plan. No planner reads them back.

mod backups;
mod changes;
mod configs;
mod counts;
mod datacenter;
mod dead_hosts;
mod disks;
mod events;
mod manager;
mod members;
mod moves;
mod pods;
mod readiness;
mod report;
mod security;
mod serving;

pub(crate) use configs::ignored_settings;
pub use events::is_news;
pub use report::report;

use super::planner::Planner;
use crate::scylla::Kind;

/// Adds words for whatever isn't as the spec has it.
pub(super) fn explain(planner: &mut Planner) {
    members::explain(planner);
    moves::explain(planner);
    dead_hosts::explain(planner);
    changes::explain_upgrade(planner);
    changes::explain_shards(planner);
    security::explain_conflicts(planner);
    changes::explain_rollout(planner);
    configs::explain_reload(planner);
    pods::explain(planner);
    changes::explain_volumes(planner);
}

/// Asks all that the report will read. It comes last in any plan without steps, so also at rest.
pub(super) fn watch(planner: &mut Planner) {
    planner.once(serving::judge);
    serving::explain_unreachable(planner);
    for secret in planner.world.cluster.users_certificates() {
        planner.look_up(&Kind::Secret.named(secret));
    }
}

pub(super) fn explain_stop(planner: &mut Planner) {
    for member in planner.model.members().filter(|member| member.pod.is_some()) {
        planner.wait("Stopping", format!("Member {} is draining and shutting down.", member.name));
    }
    changes::explain_volumes(planner);
}
