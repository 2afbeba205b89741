//! One reconcile: observe, plan, start the writes, report.

use std::sync::Arc;

use operator_runtime::metrics::{Scrape, count_action};
use operator_runtime::{Context, Error, Key, Reconciler, Selector, Severity};
use reconcile_core::Report;
use reconcile_core::scylla::manager::{self, FIELD_MANAGER, ManagedCluster, Status, Subject, Task, World};
use scylla_api::labels;
use scylla_api::v1::ScyllaCluster;
use serde_json::Value;
use tokio::time::Instant;

use crate::controller::Controller;
use crate::{metrics, resync, writes};

impl Reconciler for Controller {
    type Kind = ScyllaCluster;
    type Object = ManagedCluster;
    type Status = Status;
    const OPERATOR: &str = "scylla-operator";
    const NAME: &str = FIELD_MANAGER;

    async fn reconcile(
        self: &Arc<Self>,
        key: &Key,
        cluster: &ManagedCluster,
    ) -> Result<Report<Status>, Error> {
        let (write_log, written) =
            self.memory.of(key, |memory| (memory.settled_write_log(), memory.registration_written));
        let (secrets, objects) =
            (self.secrets.group(key), Vec::from_iter(self.task_objects.group(key).into_values()));
        let mut world = World::new(cluster, &self.installation, jiff::Timestamp::now());
        world.task_objects = &objects;
        secrets.values().for_each(|secret| world.learn_secret(secret));
        world.credentials = self.read_credentials(cluster).await?;
        world.manager = self.read_manager(key, cluster, written).await;
        if let Ok(found) = &world.manager {
            let is_marked = found.iter().flat_map(|(_, tasks)| tasks).any(Task::marks_suspension);
            self.memory.backups(key, |memory| memory.is_suspended = is_marked);
        }
        self.wake_backups(key);

        let mut decision = manager::plan(&world, &write_log);
        if decision.plan.steps.iter().any(|step| step.action.subject == Subject::Cluster) {
            // The shared list may be a minute old, and a PUT replaces the whole entry.
            world.manager = self.read_manager(key, cluster, Some(Instant::now())).await;
            decision = manager::plan(&world, &write_log);
        }
        // A cache that lags would have us remove a task that was just added.
        let is_current = |live: Value| ManagedCluster::read(&live).asks_the_same_as(cluster);
        let is_sound = decision.plan.steps.is_empty()
            || (self.context.get(key).await?.is_some_and(is_current)
                && self.are_current(key, &objects).await?);
        if !is_sound {
            let mut report = Report::default();
            report.backs_off = true;
            return Ok(report);
        }

        let (report, health) = manager::report(&world, &decision);
        self.write_statuses(&objects, Some((&world, &decision))).await;
        self.memory.of(key, |memory| {
            memory.write_log = decision.write_log;
            memory.health = health.unwrap_or_else(|| std::mem::take(&mut memory.health));
        });
        for step in decision.plan.steps {
            tokio::spawn(writes::take(Arc::clone(self), key.clone(), cluster.uid.clone(), step));
        }
        self.context.publish(key, &cluster.uid, Severity::Normal, &decision.confirmed).await;
        Ok(report)
    }

    /// There is no finalizer, so a deletion never waits for Manager. Each resync finds what is left over.
    async fn forget(&self, key: &Key) -> Result<(), Error> {
        self.memory.backups(key, |memory| memory.is_suspended = false);
        self.wake_backups(key);
        self.write_statuses(&Vec::from_iter(self.task_objects.group(key).into_values()), None).await;
        let (write_log, written) =
            self.memory.of(key, |memory| (memory.settled_write_log(), memory.registration_written));
        if write_log.is_busy() {
            return Ok(());
        }
        self.memory.all(|all| all.remove(key));
        let registration = self.find_registration(key, written).await.ok().flatten();
        if let Some(call) = registration.and_then(|entry| manager::abandoned(&entry, &self.installation))
            && self.context.get(key).await?.is_none()
        {
            match writes::call(self, &call).await {
                Ok(()) => {
                    count_action("ClusterDeregistered");
                    tracing::info!(cluster = %key, "Removed the deleted cluster from Scylla Manager");
                }
                Err(error) if error.is_not_found() => {}
                Err(error) => {
                    return Err(error.during("Can't remove the deleted cluster from Scylla Manager"));
                }
            }
        }
        Ok(())
    }

    fn read(object: &Value) -> ManagedCluster {
        ManagedCluster::read(object)
    }

    fn context(&self) -> &Context<ManagedCluster> {
        &self.context
    }

    async fn watch(&self, namespace: &str) {
        let (Context { api, queue, .. }, ours) = (&*self.context, Selector::labels(labels::MANAGED_SELECTOR));
        let all = Selector::default();
        tokio::join!(
            self.secrets.follow(api, namespace, &ours, |key| queue.wake(key)),
            self.task_objects.follow(api, namespace, &all, |key| queue.wake(key)),
            self.backups.follow(api, namespace, &all, |key| self.wake_backups(&key)),
            self.restores.follow(api, namespace, &all, |key| self.wake_backups(&key)),
        );
    }

    fn has_listed(&self, namespace: &str) -> bool {
        self.secrets.has_listed(namespace) && self.task_objects.has_listed(namespace)
    }

    async fn lead(&self) {
        self.task_objects.keys().into_iter().for_each(|key| self.context.queue.wake(key));
        tokio::join!(resync::for_ever(self), self.run_backups());
    }

    fn describe(&self, scrape: &mut Scrape) {
        metrics::describe(&self.memory, scrape);
    }
}
