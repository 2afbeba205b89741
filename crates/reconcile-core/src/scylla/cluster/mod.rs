//! The cluster planner: from a [`World`] to the next steps for one ScyllaCluster.
//!
//! The planner starts from what a controller has cached. When a decision needs more, such as a
//! node's view of the ring or an uncached read, it answers with [`Question`]s instead of a plan.
//! The caller adds the answers to the world and plans again. No step is planned from caches alone.
//!
//! Each of these uses only those after it: `status`, `operations`, `certificates`, `objects`, `planner`,
//! `safety`, `model`.

mod certificates;
mod model;
mod objects;
mod operations;
mod planner;
mod safety;
mod status;

pub(crate) use model::{Member, MemberState, Model, ReplacementState};
pub use model::{Question, UpToDate, World};
pub(crate) use objects::{DesiredObjects, cql_config};
pub(crate) use status::ignored_settings;
pub use status::{is_news, report};

use scylla_protocol::security::{Authentication, Security};

use super::Action;
use model::groups;
use objects::LazyManifest;
use objects::user_config::UserConfigs;
use operations::{
    disown, forget_members, grow, guard_nodes, make_superuser, note_losses, note_moves, record_hosts,
    recover, secure, stop,
};
use planner::Planner;

/// What one run of the planner came to.
pub type Outcome = crate::Outcome<Question, Action>;

/// Plans the next steps for the world's cluster. If it has compared all objects, it also says which match.
pub fn plan(world: &World) -> (Outcome, Option<UpToDate>) {
    let model = Model::of(world);
    let mut planner = Planner::new(&model);
    if world.cluster.deleting {
        // Garbage collection removes the objects, and nothing owns the claims.
    } else if model.is_controlled_by_go() {
        let message = "The Go operator controls this cluster's objects, so none of them is changed. The guide \
                       docs/migrate.md shows how to hand it over with `kubectl scylla takeover`.";
        planner.problem("ControlledByGoOperator", message);
    } else {
        plan_changes(&mut planner);
    }
    if !world.cluster.deleting
        && !model.is_controlled_by_go()
        && !planner.has_questions()
        && planner.steps() == 0
    {
        status::watch(&mut planner);
    }
    planner.finish()
}

fn plan_changes(planner: &mut Planner) {
    let cluster = &planner.world.cluster;
    cluster.mistakes().iter().for_each(|mistake| planner.problem("InvalidSpec", mistake.to_string()));
    let usable =
        DesiredObjects::of(cluster).map(|desired| (desired, objects::user_config::read(planner, desired)));
    // Certificates renew whatever else is paused, invalid or refused.
    planner.in_group(groups::CERTIFICATES, certificates::renew);
    let Some((desired, configs)) = usable else { return };
    if cluster.paused {
        return plan_in_pause(planner, desired, configs);
    }
    planner.in_group("forgetting an earlier cluster", forget_members::plan);
    planner.in_group("keeping objects past a deletion", disown::plan);
    if planner.has_questions() || planner.steps() > 0 {
        return;
    }

    planner.in_group("the records on claims", record_hosts::plan);
    follow_spec(planner, desired, configs, certificates::list);
}

/// Takes no step, and says whether it would have.
fn plan_in_pause<'w>(planner: &mut Planner<'w>, desired: DesiredObjects<'w>, configs: UserConfigs<'w>) {
    if planner.steps() == 0 {
        follow_spec(planner, desired, configs, |_, _, _| Vec::new());
        if planner.steps() > 0 {
            planner.drop_steps();
            planner.wait("Paused", "A change waits until spec.paused is unset.");
            status::explain(planner);
        }
    }
}

fn follow_spec<'w>(
    planner: &mut Planner<'w>,
    desired: DesiredObjects<'w>,
    configs: UserConfigs<'w>,
    certificates: fn(&mut Planner<'w>, DesiredObjects<'w>, Security) -> Vec<LazyManifest<'w>>,
) {
    // Which members there are follows from these notes.
    let earlier_steps = planner.steps();
    planner.in_group(groups::RING, note_moves::plan);
    if planner.steps() > earlier_steps {
        return;
    }
    let stopped = stop::replicas(planner);
    let is_stopped = stopped.is_some();
    planner
        .in_group("guarding the members' Nodes", |planner| guard_nodes::plan(planner, desired, is_stopped));
    let target = secure::target(planner.model, &desired.spec.security, &configs.choices);
    let mut may_grow = configs.are_usable;
    if target.authentication > Authentication::None || desired.spec.security.superuser_secret.is_some() {
        planner.in_group(groups::POD_FILES, |planner| {
            may_grow &= make_superuser::plan(planner, desired, &configs.choices).is_some()
                || planner.model.has_ring();
        });
    }
    let replicas = stopped.unwrap_or_else(|| grow::replicas(planner, may_grow));
    planner.security = secure::next(planner, target, &configs.choices);
    let manifests =
        objects::list(planner, desired, &replicas, configs, |planner| certificates(planner, desired, target));
    if objects::sync(planner, manifests).is_break() {
        return;
    }
    if is_stopped {
        operations::plan_while_stopped(planner);
        return status::explain_stop(planner);
    }
    if planner.model.is_regaining_majority() {
        planner.in_group("the recovery", recover::plan);
    } else {
        planner.in_group(groups::RING, note_losses::plan);
        operations::plan(planner);
    }
    status::explain(planner);
}

impl World {
    /// Runs [`plan`], and keeps what it found up to date for the next run.
    pub fn plan(&mut self) -> Outcome {
        let (outcome, up_to_date) = plan(self);
        self.up_to_date = up_to_date.unwrap_or_else(|| std::mem::take(&mut self.up_to_date));
        outcome
    }
}
