//! The cluster planner: from a [`World`] to the next steps for one ScyllaCluster.
//!
//! The planner starts from what a controller has cached. When a decision needs more, such as a
//! node's view of the ring or an uncached read, it answers with [`Question`]s instead of a plan.
//! The caller adds the answers to the world and plans again. No step is planned from caches alone.

mod action;
mod certificates;
mod model;
pub(crate) mod objects;
mod operations;
mod planner;
mod safety;
mod status;

pub use action::Action;
pub use model::world::{Question, World};
pub(crate) use objects::user_config::config_meaning;
pub use status::{Report, report};

use crate::Plan;
use model::member::Racks;
use objects::manifests::DesiredObjects;
use planner::Planner;

/// What one run of the planner came to.
#[derive(Debug)]
pub enum Outcome {
    /// It needs these answers first. None of them was asked of this world before, unless the
    /// world has been refreshed since.
    Ask(Vec<Question>),
    /// The plan. Once its steps are taken, observe and plan again.
    Decided(Plan<Action>),
}

/// Plans the next steps for the world's cluster.
pub fn plan(world: &World) -> Outcome {
    let mut planner = Planner::new(world);
    // Garbage collection removes the objects, and nothing owns the claims.
    if world.cluster.deleting || operations::migrate::check_handed_over(&mut planner).is_break() {
        return planner.finish();
    }
    match world.cluster.spec.as_ref().map(|valid| DesiredObjects::new(&world.cluster, valid)) {
        Ok(desired) if world.cluster.paused => plan_paused(&mut planner, desired),
        Ok(desired) => plan_changes(&mut planner, desired),
        Err(errors) => {
            errors.iter().for_each(|error| planner.plan.problem("InvalidSpec", error.to_string()));
            certificates::renew(&mut planner, None);
        }
    }
    planner.finish()
}

fn plan_paused<'w>(planner: &mut Planner<'w>, desired: DesiredObjects<'w>) {
    certificates::renew(planner, Some(desired));
    let racks = Racks::survey(planner.world, Some(desired));
    objects::user_config::read(planner, desired, racks.has_go_pods);
    status::explain::all(planner, &racks);
}

fn plan_changes<'w>(planner: &mut Planner<'w>, desired: DesiredObjects<'w>) {
    let racks = Racks::survey(planner.world, Some(desired));
    let mut configs = objects::user_config::read(planner, desired, racks.has_go_pods);
    // First, so that no write which keeps being refused lets a certificate expire.
    certificates::renew(planner, Some(desired));
    if planner.has_questions() || !planner.plan.steps.is_empty() {
        return;
    }
    model::member::record_hosts_on_claims(planner, &racks);
    let is_stopped = operations::stop::is_due(planner, &racks, desired.spec.stopped);
    let replicas = if is_stopped {
        vec![0; racks.all.len()]
    } else {
        operations::grow::size_racks(planner, &racks, configs.are_usable)
    };
    let wanted = objects::desired(planner, desired, &racks, &replicas, &mut configs);
    if objects::sync(planner, &racks, wanted).is_break() {
        return;
    }
    if is_stopped {
        return operations::stop::explain(planner, &racks);
    }
    operations::advance(planner, &racks);
    planner.first_with_steps(&[
        &|planner| objects::adopt_kept_sets(planner, desired, &racks),
        &|planner| {
            if configs.are_usable {
                operations::recreate::delete_outdated_sets(planner, desired, &racks, &configs.meanings);
            }
        },
        &|planner| operations::upgrade::advance(planner, desired, &racks),
        &|planner| operations::restart::renew_broken(planner, &racks),
        &|planner| operations::restart::restart_next(planner, &racks),
        &|planner| operations::migrate::advance(planner, &racks),
        &|planner| operations::dead_volumes::sweep(planner, &racks),
        &|planner| operations::teardown::racks(planner, &racks),
        &|planner| operations::teardown::unstarted_racks(planner, desired, &racks),
        // Last, since a quota may refuse it for as long as it likes.
        &|planner| operations::expand::grow(planner, &racks),
    ]);
    status::explain::all(planner, &racks);
}
