//! One reconcile: observe, plan, start the writes, report.

use std::sync::Arc;

use operator_runtime::cache::Key;
use operator_runtime::events::{self, Severity};
use operator_runtime::http::CallError;
use operator_runtime::metrics;
use operator_runtime::queue::Next;
use reconcile_core::Step;
use reconcile_core::scylla::manager::{self, Outcome, Subject, World, Write};
use tokio::time::Instant;

use crate::Controller;

pub async fn reconcile(controller: Arc<Controller>, key: Key) -> Next {
    if !controller.clusters.has_listed(&key.namespace) || !controller.tokens.has_listed(&key.namespace) {
        return Next::BackOff;
    }
    let outcome = if controller.clusters.get(&key).is_some() {
        sync(&controller, &key).await
    } else {
        deregister(&controller, &key).await
    };
    outcome.unwrap_or_else(|error| {
        tracing::warn!(cluster = %key, "Will try again: {error}");
        Next::BackOff
    })
}

async fn sync(controller: &Arc<Controller>, key: &Key) -> Result<Next, CallError> {
    let Some(cluster) = controller.clusters.get(key) else { return Ok(Next::Forget) };
    let (write_log, written) =
        controller.memory.of(key, |memory| (memory.settled_write_log(), memory.registration_written));
    let token = controller.tokens.group(key).into_values().next();
    let mut world = World::new(&cluster, &controller.installation, jiff::Timestamp::now());
    world.token = token.as_deref();
    world.credentials = controller.read_credentials(&cluster).await?;
    world.manager = controller.read_manager(key, &cluster, written).await;

    let mut decision = manager::plan(&world, &write_log);
    if decision.plan.steps.iter().any(|step| step.action.subject == Subject::Cluster) {
        // The shared list may be a minute old, and a PUT replaces the whole entry.
        world.manager = controller.read_manager(key, &cluster, Some(Instant::now())).await;
        decision = manager::plan(&world, &write_log);
    }
    // A cache that lags would have us remove a task that was just added. Its update will queue us again.
    if !decision.plan.steps.is_empty()
        && !controller.read_cluster(key).await?.is_some_and(|live| live.asks_the_same_as(&cluster))
    {
        return Ok(Next::BackOff);
    }

    let report = manager::report(&world, &decision);
    controller.memory.of(key, |memory| {
        memory.write_log = decision.write_log;
        memory.health = report.health.unwrap_or_else(|| std::mem::take(&mut memory.health));
    });
    for step in decision.plan.steps {
        tokio::spawn(write(Arc::clone(controller), key.clone(), cluster.uid.clone(), step));
    }

    events::publish(&controller.api, key, &cluster.uid, Severity::Normal, &decision.confirmed).await;
    if let Some(status) = report.status {
        controller.clusters.remember(&controller.api.apply_status(key, &cluster.uid, status).await?);
        events::publish(&controller.api, key, &cluster.uid, Severity::Warning, &report.new_problems).await;
    }
    // Otherwise the next resync queues it.
    Ok(decision.plan.recheck_after.map_or(Next::Forget, Next::After))
}

/// Runs by itself, since Manager may take minutes over one task.
async fn write(controller: Arc<Controller>, key: Key, uid: String, step: Step<Write>) {
    let subject = step.action.subject;
    let outcome = controller.manager.write(&step.action.calls).await;
    if outcome == Outcome::Done && !step.action.is_probe {
        metrics::count_action(step.note.reason);
        events::publish(&controller.api, &key, &uid, Severity::Normal, &[step.note]).await;
    } else {
        tracing::debug!(cluster = %key, ?subject, ?outcome, "A write to Manager has ended");
    }
    controller.memory.of(&key, |memory| {
        if subject == Subject::Cluster {
            memory.registration_written = Some(Instant::now());
        }
        memory.ended.push((subject, outcome));
    });
    controller.queue.wake(key);
}

/// There is no finalizer, so a deletion never waits for Manager. Each resync finds what is left over.
async fn deregister(controller: &Controller, key: &Key) -> Result<Next, CallError> {
    let (write_log, written) =
        controller.memory.of(key, |memory| (memory.settled_write_log(), memory.registration_written));
    if write_log.is_busy() {
        return Ok(Next::Forget);
    }
    controller.memory.all(|all| all.remove(key));
    let registration = controller.find_registration(key, written).await.ok().flatten();
    if let Some(call) = registration.and_then(|entry| manager::abandoned(&entry, &controller.installation))
        && controller.read_cluster(key).await?.is_none()
    {
        match controller.manager.call(&call).await {
            Ok(()) => {
                metrics::count_action("ClusterDeregistered");
                tracing::info!(cluster = %key, "Removed the deleted cluster from Scylla Manager");
            }
            Err(error) if error.is_not_found() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Next::Forget)
}
