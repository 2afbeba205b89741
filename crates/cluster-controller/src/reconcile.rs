//! One reconcile: observe, plan, execute, report. The runtime's `converge` repeats them until nothing is left.

use std::sync::Arc;
use std::time::Duration;

use operator_runtime::metrics::Scrape;
use operator_runtime::{Context, Error, Key, Planner, Reconciler, converge};
use reconcile_core::scylla::OperatorConfig;
use reconcile_core::scylla::cluster::{self, Outcome, Question, World};
use reconcile_core::scylla::observed::{FIELD_MANAGER, Object};
use reconcile_core::scylla::{Action, Kind};
use reconcile_core::{Note, Plan, Refusals, Report, Step};
use scylla_api::v1::{ScyllaCluster, ScyllaClusterStatus};
use serde_json::Value;

use crate::answer::answer_all;
use crate::cached::{self, CachedCluster};
use crate::controller::Controller;
use crate::probes;

impl Planner for Controller {
    type World = World;
    type Question = Question;
    type Action = Action;

    fn observe(&self, key: &Key) -> Result<World, Error> {
        let (cluster, mut entropy) =
            (Arc::clone(&self.context.cache.get(key).ok_or(Error::Gone)?.cluster), [0; 32]);
        getrandom::fill(&mut entropy).map_err(|error| Error::Other(format!("No random numbers: {error}")))?;
        let (objects, now) = (self.objects.of(key), jiff::Timestamp::now());
        let mut world = World::new(cluster, objects, &self.settings.sidecar_image, now, entropy);
        world.up_to_date = self.up_to_date().remove(key).unwrap_or_default();
        world.cluster_domain =
            OperatorConfig::read(&self.operator_config.get(), &self.settings.cluster_domain).cluster_domain;
        world.assigns_user_ids = self.assigns_user_ids.get() == Some(&true);
        world.add_released_volumes(self.released_volumes.group(&Key::new("", &key.namespace)).into_values());
        if !self.settings.common.watch_namespaces.are_all() {
            world.confine_to_namespace();
        }
        Ok(world)
    }

    fn observe_again(&self, key: &Key, world: &mut World) -> Result<(), Error> {
        if !world.is_new() {
            let last = std::mem::replace(world, self.observe(key)?);
            world.up_to_date = last.up_to_date;
        }
        Ok(())
    }

    fn plan(world: &mut World, refusals: &Refusals) -> Outcome {
        world.refusals.clone_from(refusals);
        world.plan()
    }

    async fn answer(&self, key: &Key, world: &mut World, questions: Vec<Question>) -> Result<(), Error> {
        answer_all(self, key, questions, world).await
    }

    async fn execute(&self, cluster: &Key, world: &mut World, action: &Action) -> Result<(), Error> {
        let key = action.key();
        let namespace = if key.kind == Kind::PersistentVolume { "" } else { &cluster.namespace };
        match (self.objects.execute(&self.context.api, namespace, action).await?, action) {
            (_, Action::Delete { version, .. } | Action::Patch { version, .. })
                if key.kind == Kind::PersistentVolume =>
            {
                self.released_volumes.forget("", &key.name, version);
            }
            (Some(written), _) if world.is_new() => {
                world.learn_created(key.clone(), Object::read(key.kind, &written))
            }
            _ => {}
        }
        Ok(())
    }

    fn is_news(step: &Step<Action>) -> bool {
        cluster::is_news(step)
    }

    fn report(&self, world: World, plan: &Plan<Action>, failures: Vec<Note>) -> Report<ScyllaClusterStatus> {
        let mut report = cluster::report(&world, plan, failures);
        report.recheck_after =
            Some(report.recheck_after.into_iter().fold(self.settings.resync(), Duration::min));
        let key = Key::new(&world.cluster().namespace, &world.cluster().name);
        self.up_to_date().insert(key, world.up_to_date);
        report
    }
}

impl Reconciler for Controller {
    type Kind = ScyllaCluster;
    type Object = CachedCluster;
    type Status = ScyllaClusterStatus;
    const OPERATOR: &str = "scylla-operator";
    const NAME: &str = FIELD_MANAGER.name;

    fn read(object: &Value) -> CachedCluster {
        CachedCluster::read(object)
    }

    fn context(&self) -> &Context<CachedCluster> {
        &self.context
    }

    async fn watch(&self, namespace: &str) {
        self.follow(namespace).await;
    }

    fn has_listed(&self, namespace: &str) -> bool {
        self.objects.has_listed(namespace)
    }

    async fn reconcile(
        self: &Arc<Self>,
        key: &Key,
        _: &CachedCluster,
    ) -> Result<Report<Self::Status>, Error> {
        let is_open_shift =
            self.assigns_user_ids.get_or_try_init(|| self.context.api.serves("security.openshift.io/v1"));
        is_open_shift.await.map_err(|error| error.during("Can't tell whether this is OpenShift"))?;
        self.operator_config.refresh(&self.context.api).await?;
        converge(&**self, key).await
    }

    async fn forget(&self, key: &Key) -> Result<(), Error> {
        self.up_to_date().remove(key);
        self.user_configs.forget(key);
        Ok(())
    }

    async fn lead(&self) {
        probes::follow(self).await;
    }

    fn describe(&self, scrape: &mut Scrape) {
        cached::describe(&self.context.cache, scrape);
    }
}
