//! One reconcile: observe, plan, execute, report. The runtime's `converge` repeats them until nothing is left.

use std::sync::Arc;
use std::time::Duration;

use operator_runtime::{Context, Error, Key, Planner, Reconciler, Selector, converge, owned};
use reconcile_core::scylla::monitoring::{self, FIELD_MANAGER, Monitoring, Question, World};
use reconcile_core::scylla::{Kind, OperatorConfig};
use reconcile_core::{Action, Note, Outcome, Plan, Refusals, Report};
use scylla_api::v1alpha1::ScyllaDBMonitoring;
use serde_json::Value;

use crate::controller::Controller;

/// For what no watch tells of: the users' own Secrets and ConfigMaps, the ScyllaOperatorConfig, and a certificate's age.
const RESYNC: Duration = Duration::from_secs(60);

impl Planner for Controller {
    type World = World;
    type Question = Question;
    type Action = Action;

    fn observe(&self, key: &Key) -> Result<World, Error> {
        let (monitoring, mut entropy) = (self.context.cache.get(key).ok_or(Error::Gone)?, [0; 32]);
        getrandom::fill(&mut entropy).map_err(|error| Error::Other(format!("No random numbers: {error}")))?;
        let config = OperatorConfig::read(&self.operator_config.get(), &self.settings.cluster_domain);
        let mut world = World::new(monitoring, config, jiff::Timestamp::now(), entropy);
        world.operator_service.clone_from(&self.settings.metrics_service);
        world.assigns_user_ids = self.assigns_user_ids.get() == Some(&true);
        Ok(world)
    }

    /// The world has taken in the answer to each write.
    fn observe_again(&self, _: &Key, _: &mut World) -> Result<(), Error> {
        Ok(())
    }

    fn plan(world: &mut World, _: &Refusals) -> Outcome<Question, Action> {
        monitoring::plan(world)
    }

    async fn answer(&self, key: &Key, world: &mut World, questions: Vec<Question>) -> Result<(), Error> {
        let api = &self.context.api;
        for question in questions {
            match question {
                Question::Object(object) => {
                    let found = match api.objects(object.kind, &key.namespace).get(&object.name).await {
                        Err(error) if error.is_not_found() => {
                            world.missing_kinds.insert(object.kind);
                            None
                        }
                        found => found.map_err(|error| error.during(format_args!("Can't read {object}")))?,
                    };
                    world.objects.insert(object, found);
                }
                Question::GoDashboards(labels) => {
                    let config_maps = api.objects(Kind::ConfigMap, &key.namespace);
                    let listed = config_maps
                        .list(&Selector::labels(labels), |found| World::go_dashboard(&found))
                        .await;
                    world.go_dashboards =
                        Some(listed.map_err(|error| error.during("Can't list its ConfigMaps"))?);
                }
                Question::Certificate(secret, request) => {
                    world
                        .issued
                        .insert(secret, certificates::issue(&request).map_err(|error| error.to_string()));
                }
            }
        }
        Ok(())
    }

    async fn execute(&self, key: &Key, world: &mut World, action: &Action) -> Result<(), Error> {
        let written = owned::execute(&self.context.api, &key.namespace, action).await?;
        world.objects.insert(action.key().clone(), written);
        Ok(())
    }

    fn report(&self, world: World, plan: &Plan<Action>, failures: Vec<Note>) -> Report<Value> {
        let mut report = monitoring::report(&world, plan, failures);
        report.recheck_after.get_or_insert(RESYNC);
        report
    }
}

impl Reconciler for Controller {
    type Kind = ScyllaDBMonitoring;
    type Object = Monitoring;
    type Status = Value;
    const OPERATOR: &str = "scylla-operator";
    const NAME: &str = FIELD_MANAGER.name;

    fn read(object: &Value) -> Monitoring {
        Monitoring::from_json(object)
    }

    fn context(&self) -> &Context<Monitoring> {
        &self.context
    }

    async fn watch(&self, namespace: &str) {
        self.follow(namespace).await;
    }

    fn has_listed(&self, _: &str) -> bool {
        true
    }

    async fn reconcile(self: &Arc<Self>, key: &Key, _: &Monitoring) -> Result<Report<Value>, Error> {
        let api = &self.context.api;
        let is_open_shift = self.assigns_user_ids.get_or_try_init(|| api.serves("security.openshift.io/v1"));
        is_open_shift.await.map_err(|error| error.during("Can't tell whether this is OpenShift"))?;
        self.operator_config.refresh(api).await?;
        converge(&**self, key).await
    }
}
