//! The cluster planner: from a [`World`] to the next steps for one ScyllaCluster.
//!
//! The planner starts from what a controller has cached. When a decision needs more, such as a
//! node's view of the ring or an uncached read, it answers with [`Question`]s instead of a plan.
//! The caller adds the answers to the world and plans again. No step is planned from caches alone.

mod action;
mod admission;
mod census;
mod certificates;
mod cleanup;
mod course;
mod dead_volumes;
mod explain;
mod growth;
mod ingress;
mod loss;
mod lost_joiners;
mod members;
mod objects;
mod orders;
mod pass;
mod recreation;
mod removal;
mod replacement;
mod rollout;
mod status;
mod stop;
mod takeover;
mod task_news;
mod teardown;
mod testimony;
mod topology;
mod upgrade;
mod upgrade_path;
mod user_config;
mod volumes;
mod world;

pub use action::Action;
pub use status::{Report, report};
pub(crate) use user_config::config_meaning;
pub use world::{Question, World};

use super::build::Blueprint;
use crate::Plan;
use members::Racks;
use pass::Pass;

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
    let mut pass = Pass::new(world);
    // Garbage collection removes the objects, and nothing owns the claims.
    if world.cluster.deleting || takeover::check_handed_over(&mut pass).is_break() {
        return pass.finish();
    }
    match world.cluster.spec.as_ref().map(|valid| Blueprint::new(&world.cluster, valid)) {
        Ok(blueprint) if world.cluster.paused => plan_paused(&mut pass, blueprint),
        Ok(blueprint) => plan_changes(&mut pass, blueprint),
        Err(errors) => {
            errors.iter().for_each(|error| pass.plan.problem("InvalidSpec", error.to_string()));
            certificates::renew(&mut pass, None);
        }
    }
    pass.finish()
}

fn plan_paused<'w>(pass: &mut Pass<'w>, blueprint: Blueprint<'w>) {
    certificates::renew(pass, Some(blueprint));
    let racks = Racks::survey(pass.world, Some(blueprint));
    user_config::read(pass, blueprint, racks.has_go_pods);
    explain::all(pass, &racks);
}

fn plan_changes<'w>(pass: &mut Pass<'w>, blueprint: Blueprint<'w>) {
    let racks = Racks::survey(pass.world, Some(blueprint));
    let mut configs = user_config::read(pass, blueprint, racks.has_go_pods);
    // First, so that no write which keeps being refused lets a certificate expire.
    certificates::renew(pass, Some(blueprint));
    if pass.has_questions() || !pass.plan.steps.is_empty() {
        return;
    }
    members::record_hosts_on_claims(pass, &racks);
    let is_stopped = stop::is_due(pass, &racks, blueprint.spec.stopped);
    let replicas = if is_stopped {
        vec![0; racks.all.len()]
    } else {
        growth::size_racks(pass, &racks, configs.are_usable)
    };
    let wanted = objects::desired(pass, blueprint, &racks, &replicas, &mut configs);
    if objects::sync(pass, &racks, wanted).is_break() {
        return;
    }
    if is_stopped {
        return stop::explain(pass, &racks);
    }
    topology::advance(pass, &racks);
    pass.first_with_steps(&[
        &|pass| objects::adopt_kept_sets(pass, blueprint, &racks),
        &|pass| {
            if configs.are_usable {
                recreation::delete_outdated_sets(pass, blueprint, &racks, &configs.meanings);
            }
        },
        &|pass| upgrade::advance(pass, blueprint, &racks),
        &|pass| rollout::renew_broken(pass, &racks),
        &|pass| rollout::restart_next(pass, &racks),
        &|pass| takeover::advance(pass, &racks),
        &|pass| dead_volumes::sweep(pass, &racks),
        &|pass| teardown::racks(pass, &racks),
        &|pass| teardown::unstarted_racks(pass, blueprint, &racks),
        // Last, since a quota may refuse it for as long as it likes.
        &|pass| volumes::grow(pass, &racks),
    ]);
    explain::all(pass, &racks);
}
