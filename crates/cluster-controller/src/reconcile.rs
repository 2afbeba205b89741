//! One reconcile: observe, plan, execute, report.

use std::sync::Arc;
use std::time::Duration;

use operator_runtime::cache::Key;
use operator_runtime::events::{self, Severity};
use operator_runtime::http::CallError;
use operator_runtime::metrics;
use operator_runtime::queue::Next;
use reconcile_core::scylla::cluster::{self, Action, Outcome, World};
use reconcile_core::{Note, Plan};

use crate::Controller;
use crate::observe::Gone;

/// A plan's steps often lead straight to more. Past this many rounds, someone is undoing them.
const MAX_ROUNDS: usize = 30;

pub async fn reconcile(controller: Arc<Controller>, key: Key) -> Next {
    let Ok(mut world) = controller.cached_world(&key) else { return Next::Forget };
    if !controller.caches.has_listed(&key.namespace) {
        return Next::BackOff;
    }
    let (mut plan, mut done) = (Plan::default(), Vec::new());
    let outcome = converge(&controller, &key, &mut world, &mut plan, &mut done).await;
    events::publish(&controller.api, &key, &world.cluster().uid, Severity::Normal, &done).await;

    let failure = match outcome {
        Ok(()) => None,
        Err(error) if error.is::<Gone>() => return Next::Forget,
        // Someone else wrote first. That is no news for the user, and the next plan will see it.
        Err(error) if error.downcast_ref().is_some_and(CallError::is_conflict) => {
            tracing::debug!(cluster = %key, "{error:#}");
            return Next::BackOff;
        }
        Err(error) => Some(Note::new("RequestFailed", format!("{error:#}. It will be tried again."))),
    };
    let has_failed = failure.is_some();
    match report(&controller, &key, &world, &plan, failure).await {
        Ok(_) if has_failed => Next::BackOff,
        Ok(next) => next,
        Err(error) => {
            tracing::warn!(cluster = %key, "Can't write the status: {error}");
            Next::BackOff
        }
    }
}

/// Takes steps until a plan has none. Leaves the last world and plan behind, also when it fails.
async fn converge(
    controller: &Controller,
    key: &Key,
    world: &mut World,
    plan: &mut Plan<Action>,
    done: &mut Vec<Note>,
) -> anyhow::Result<()> {
    for _ in 0..MAX_ROUNDS {
        *plan = loop {
            match cluster::plan(world) {
                Outcome::Ask(questions) => controller.answer_all(key, questions, world).await?,
                Outcome::Decided(plan) => break plan,
            }
        };
        if plan.steps.is_empty() {
            return Ok(());
        }
        while let Some(step) = plan.steps.first() {
            controller.execute(key, &step.action, world).await?;
            metrics::count_action(step.note.reason);
            done.push(plan.steps.remove(0).note);
        }
        if !world.is_new() {
            *world = controller.cached_world(key)?;
        }
    }
    anyhow::bail!("Writes don't last, so something else may be managing the cluster's objects")
}

/// Says when to look again.
async fn report(
    controller: &Controller,
    key: &Key,
    world: &World,
    plan: &Plan<Action>,
    failure: Option<Note>,
) -> Result<Next, CallError> {
    let (report, uid) = (cluster::report(world, plan, failure), &world.cluster().uid);
    if let Some(status) = report.status {
        let written = controller.api.apply_status(key, uid, status).await;
        events::publish(&controller.api, key, uid, Severity::Warning, &report.new_problems).await;
        controller.caches.clusters.remember(&written?);
    }
    let rechecks = plan.recheck_after.into_iter().chain(report.recheck_after);
    let delay = rechecks.fold(controller.settings.resync(), Duration::min);
    Ok(if report.is_contested { Next::BackOff } else { Next::After(delay) })
}
