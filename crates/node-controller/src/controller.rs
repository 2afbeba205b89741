//! One reconcile: observe, plan, execute, report. The runtime's `converge` repeats them until nothing is left.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use operator_runtime::cache::Cache;
use operator_runtime::singleton::Singleton;
use operator_runtime::{Context, Error, Key, Planner, Reconciler, Selector, converge, owned};
use reconcile_core::scylla::OperatorConfig;
use reconcile_core::scylla::node_config::{
    self, DAEMON_SET, DaemonPod, DaemonSet, FIELD_MANAGER, NodeConfig, POD, SELECTOR, World,
};
use reconcile_core::{Action, Note, Outcome, Plan, Refusals, Report, Resource};
use scylla_api::labels;
use scylla_protocol::node_report::NAMESPACE;
use serde_json::Value;

/// To see an edit of the ScyllaOperatorConfig.
const RESYNC: Duration = Duration::from_secs(60);
/// In a large pool the daemons' reports come faster than a status is worth writing.
const GATHERING: Duration = Duration::from_secs(1);

pub struct Controller {
    context: Arc<Context<NodeConfig>>,
    daemon_image: String,
    operator_config: Singleton,
    /// Both are grouped by their NodeConfig.
    daemon_sets: Cache<DaemonSet>,
    pods: Cache<DaemonPod>,
}

fn by_node_config<T: 'static>(kind: Resource, read: fn(&Value) -> T) -> Cache<T> {
    Cache::new(kind, move |object| {
        Some((object["metadata"]["labels"][labels::NODE_CONFIG].as_str()?.to_owned(), read(object)))
    })
}

impl Controller {
    pub fn new(daemon_image: String, context: Arc<Context<NodeConfig>>) -> Self {
        Self {
            context,
            daemon_image,
            operator_config: Singleton::new(OperatorConfig::KIND, OperatorConfig::NAME),
            daemon_sets: by_node_config(DAEMON_SET, DaemonSet::read),
            pods: by_node_config(POD, DaemonPod::read),
        }
    }
}

impl Planner for Controller {
    type World = World;
    type Question = Infallible;
    type Action = Action;

    fn observe(&self, key: &Key) -> Result<World, Error> {
        let group = Key::new(NAMESPACE, &key.name);
        Ok(World {
            config: self.context.cache.get(key).ok_or(Error::Gone)?,
            daemon_set: self.daemon_sets.group(&group).into_values().next(),
            pods: self.pods.group(&group).into_values().collect(),
            operator_config: OperatorConfig::read(&self.operator_config.get(), ""),
            daemon_image: self.daemon_image.clone(),
            now: jiff::Timestamp::now(),
        })
    }

    fn plan(world: &mut World, _: &Refusals) -> Outcome<Infallible, Action> {
        Outcome::Decided(node_config::plan(world))
    }

    async fn answer(&self, _: &Key, _: &mut World, _: Vec<Infallible>) -> Result<(), Error> {
        Ok(())
    }

    async fn execute(&self, _: &Key, _: &mut World, action: &Action) -> Result<(), Error> {
        owned::execute(&self.context.api, NAMESPACE, action)
            .await?
            .inspect(|written| self.daemon_sets.remember(written));
        Ok(())
    }

    fn report(&self, world: World, plan: &Plan<Action>, failures: Vec<Note>) -> Report<Value> {
        let mut report = node_config::report(&world, plan, failures);
        report.recheck_after.get_or_insert(RESYNC);
        report
    }
}

impl Reconciler for Controller {
    type Kind = scylla_api::v1alpha1::NodeConfig;
    type Object = NodeConfig;
    type Status = Value;
    const OPERATOR: &str = "scylla-operator";
    const NAME: &str = FIELD_MANAGER.name;

    fn read(object: &Value) -> NodeConfig {
        NodeConfig::from_json(object)
    }

    fn context(&self) -> &Context<NodeConfig> {
        &self.context
    }

    async fn watch(&self, _: &str) {
        let (Context { api, queue, .. }, ours) = (&*self.context, Selector::labels(SELECTOR));
        let wake = |group: Key| queue.wake(Key::new("", &group.name));
        tokio::join!(
            self.daemon_sets.follow(api, NAMESPACE, &ours, wake),
            self.pods.follow(api, NAMESPACE, &ours, wake)
        );
    }

    fn has_listed(&self, _: &str) -> bool {
        self.daemon_sets.has_listed(NAMESPACE) && self.pods.has_listed(NAMESPACE)
    }

    async fn reconcile(self: &Arc<Self>, key: &Key, _: &NodeConfig) -> Result<Report<Value>, Error> {
        tokio::time::sleep(GATHERING).await;
        self.operator_config.refresh(&self.context.api).await?;
        converge(&**self, key).await
    }
}
