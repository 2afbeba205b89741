//! Keeps ScyllaClusters, and their backups and repairs, in step with Scylla Manager.

mod cluster_list;
mod manager;
mod memory;
mod metrics;
mod observe;
mod reconcile;
mod settings;

use std::sync::Arc;

use anyhow::Context;
use clap::Parser;
use futures::future::{join, join_all};
use operator_runtime::api::{KubeApi, Resource, Selector};
use operator_runtime::cache::{Cache, Key};
use operator_runtime::metrics::Scrape;
use operator_runtime::queue::Queue;
use operator_runtime::runtime::{Operator, Runtime};
use reconcile_core::scylla::manager::{FIELD_MANAGER, ManagedCluster, Token};
use reconcile_core::scylla::observed::Object;
use scylla_api::{labels, names};
use serde_json::Value;

use cluster_list::ClusterList;
use manager::Manager;
use memory::Memory;
use settings::Settings;

/// Writes run outside of this limit, so it only bounds reads.
const CONCURRENCY: usize = 32;

/// What every reconcile shares.
struct Controller {
    settings: Settings,
    installation: String,
    api: KubeApi,
    manager: Manager,
    clusters: Cache<ManagedCluster>,
    tokens: Cache<Token>,
    cluster_list: ClusterList,
    memory: Memory,
    queue: Queue,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    let runtime = Runtime::start(FIELD_MANAGER, &settings.common).await?;
    let api = runtime.api().clone();
    let installation = installation_id(&settings, &api).await?;
    let namespaces = &settings.common.watch_namespaces;
    tracing::info!(installation, manager = settings.manager_url, "Watching ScyllaClusters in {namespaces}");
    let controller = Controller {
        installation,
        manager: Manager::new(&settings, api.lease().clone()),
        clusters: Cache::new(Resource::scylla_cluster(), |json| {
            Some((Key::of(json).name, ManagedCluster::read(json)))
        }),
        tokens: Cache::new(Resource::new("v1", "Secret"), read_token),
        cluster_list: ClusterList::default(),
        memory: Memory::default(),
        queue: Queue::default(),
        settings,
        api,
    };
    runtime.run(Arc::new(controller)).await;
    Ok(())
}

impl Operator for Controller {
    fn queue(&self) -> &Queue {
        &self.queue
    }

    async fn watch(&self) {
        let (everything, ours) = (Selector::default(), Selector::labels(labels::MANAGED_SELECTOR));
        let wake = |key| self.queue.wake(key);
        let watches = self.settings.common.watch_namespaces.scopes().map(|scope| {
            join(
                self.clusters.follow(&self.api, scope, &everything, wake),
                self.tokens.follow(&self.api, scope, &ours, wake),
            )
        });
        join_all(watches).await;
    }

    async fn ready(&self) {
        join(self.clusters.ready(), self.tokens.ready()).await;
    }

    async fn lead(self: &Arc<Self>) {
        // Those remembered from an earlier turn may have been deleted since.
        let mut keys = self.clusters.keys();
        self.memory.all(|all| keys.extend(all.keys().cloned()));
        let reconciles = self.queue.run(CONCURRENCY, keys, |key| reconcile::reconcile(Arc::clone(self), key));
        join(reconciles, self.resync_for_ever()).await;
    }

    fn describe(&self, scrape: &mut Scrape) {
        metrics::describe(&self.memory, scrape);
    }
}

fn read_token(secret: &Value) -> Option<(String, Token)> {
    let cluster =
        Object::cluster_of(secret).filter(|cluster| Key::of(secret).name == names::auth_token(cluster))?;
    Some((cluster.to_owned(), Token::read(secret)?))
}

/// `kube-system` lasts as long as the Kubernetes cluster does, whatever is reinstalled.
async fn installation_id(settings: &Settings, api: &KubeApi) -> anyhow::Result<String> {
    if !settings.installation_id.is_empty() {
        return Ok(settings.installation_id.clone());
    }
    // A Role can let us read its own namespace, but no other.
    let name = if settings.common.watch_namespaces.are_all() { "kube-system" } else { api.own_namespace() };
    let failure =
        || format!("Can't read the UID of the namespace {name}; allow that, or set --installation-id");
    let namespace = api.get(&Resource::new("v1", "Namespace").at("", name)).await.with_context(failure)?;
    namespace.and_then(|found| Some(found["metadata"]["uid"].as_str()?.to_owned())).with_context(failure)
}
