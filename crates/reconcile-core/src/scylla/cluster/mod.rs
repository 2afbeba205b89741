//! The cluster planner: from a [`World`] to the next steps for one ScyllaCluster.
//!
//! The planner starts from what a controller has cached. When a decision needs more, such as a
//! node's view of the ring or an uncached read, it answers with [`Question`]s instead of a plan.
//! The caller adds the answers to the world and plans again. No step is planned from caches alone.

mod action;
mod admission;
mod census;
mod cleanup;
mod dead_volumes;
mod explain;
mod growth;
mod loss;
mod lost_joiners;
mod members;
mod objects;
mod orders;
mod pass;
mod removal;
mod replacement;
mod status;
mod task_news;
mod teardown;
mod topology;
mod unsupported;
mod user_config;
mod world;

pub use action::Action;
pub use status::{Report, report};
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
    match &world.cluster.spec {
        // Garbage collection removes the objects, and nothing owns the claims.
        _ if world.cluster.deleting => {}
        Ok(valid) => plan_valid(&mut pass, Blueprint::new(&world.cluster, valid)),
        Err(errors) => errors.iter().for_each(|error| pass.plan.problem("InvalidSpec", error.to_string())),
    }
    pass.finish()
}

fn plan_valid<'w>(pass: &mut Pass<'w>, blueprint: Blueprint<'w>) {
    if unsupported::report(pass, blueprint).is_break() {
        return;
    }
    let configs = user_config::read(pass, blueprint);
    if pass.has_questions() {
        return;
    }
    let racks = Racks::survey(pass.world, Some(blueprint));
    members::record_hosts_on_claims(pass, &racks);
    let replicas = growth::size_racks(pass, &racks, configs.are_usable);
    let wanted = objects::desired(pass, blueprint, &racks, &replicas, configs);
    if objects::sync(pass, &racks, wanted).is_break() {
        return;
    }
    topology::advance(pass, &racks);
    if pass.plan.steps.is_empty() {
        growth::renew_unstarted_pods(pass, &racks);
        dead_volumes::sweep(pass, &racks);
        teardown::racks(pass, &racks);
    }
    explain::members(pass, &racks);
    explain::volumes(pass, &racks);
}
