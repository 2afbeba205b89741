//! Keeps ScyllaClusters, and their backups and repairs, in step with Scylla Manager.

mod fleet;
mod manager;
mod memory;
mod metrics;
mod observe;
mod reconcile;
mod settings;

use std::sync::Arc;

use anyhow::Context;
use clap::Parser;
use operator_runtime::api::{KubeApi, Resource, Selector};
use operator_runtime::cache::{Cache, Key};
use operator_runtime::process;
use operator_runtime::queue::Queue;
use reconcile_core::scylla::observed::Object;
use reconcile_core::scylla::tasks::{Declaration, FIELD_MANAGER, Token};
use scylla_api::{labels, names};
use serde_json::Value;
use tokio::net::TcpListener;

use fleet::Fleet;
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
    clusters: Cache<Declaration>,
    tokens: Cache<Token>,
    fleet: Fleet,
    memory: Memory,
    queue: Queue,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    process::init_logging(env!("CARGO_CRATE_NAME"), settings.log_level);
    let shutdown = process::shutdown_signal()?;
    let api = KubeApi::connect(FIELD_MANAGER).await?;
    let listener =
        TcpListener::bind(settings.metrics_address).await.context("Can't listen on --metrics-address")?;
    let controller = Arc::new(Controller {
        installation: installation_id(&settings, &api).await?,
        manager: Manager::new(&settings),
        clusters: Cache::new(Resource::scylla_cluster(), |json| {
            Some((Key::of(json).name, Declaration::read(json)))
        }),
        tokens: Cache::new(Resource::new("v1", "Secret"), read_token),
        fleet: Fleet::default(),
        memory: Memory::default(),
        queue: Queue::default(),
        settings,
        api,
    });

    let Controller { api, clusters, tokens, queue, .. } = &*controller;
    let (everything, ours) = (Selector::default(), Selector::labels(labels::MANAGED_SELECTOR));
    let work = async {
        tokio::join!(clusters.ready(), tokens.ready());
        tracing::info!(
            installation = controller.installation,
            manager = controller.settings.manager_url,
            "Watching ScyllaClusters"
        );
        let reconciles = queue.run(CONCURRENCY, |key| reconcile::reconcile(Arc::clone(&controller), key));
        tokio::join!(controller.resync_for_ever(), reconciles);
    };
    tokio::select! {
        () = clusters.follow(api, None, &everything, |key| queue.wake(key)) => {}
        () = tokens.follow(api, None, &ours, |key| queue.wake(key)) => {}
        () = work => {}
        served = axum::serve(listener, metrics::routes(Arc::clone(&controller))) => served?,
        () = shutdown => tracing::info!("Shutting down"),
    }
    Ok(())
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
    let failure = "Can't read the UID of the namespace kube-system; allow that, or set --installation-id";
    let namespace =
        api.get(&Resource::new("v1", "Namespace").at("", "kube-system")).await.context(failure)?;
    namespace.and_then(|found| Some(found["metadata"]["uid"].as_str()?.to_owned())).context(failure)
}
