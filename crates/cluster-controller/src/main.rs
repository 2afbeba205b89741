//! Watches ScyllaClusters and carries out the cluster plan.

mod caches;
mod crd;
mod execute;
mod metrics;
mod observe;
mod reconcile;
mod settings;
mod warnings;

use std::sync::Arc;

use clap::Parser;
use operator_runtime::api::KubeApi;
use operator_runtime::http::HttpClient;
use operator_runtime::metrics::Scrape;
use operator_runtime::queue::Queue;
use operator_runtime::runtime::{Operator, Runtime};
use reconcile_core::scylla::observed::FIELD_MANAGER;

use caches::Caches;
use settings::{Command, Settings};

/// What every reconcile shares.
struct Controller {
    settings: Settings,
    api: KubeApi,
    http: HttpClient,
    caches: Caches,
    queue: Queue,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    if let Some(Command::ApplyCrd { file }) = &settings.command {
        return crd::apply(file).await;
    }
    let runtime = Runtime::start(FIELD_MANAGER, &settings.common).await?;
    let namespaces = &settings.common.watch_namespaces;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "Watching ScyllaClusters in {namespaces}");
    let controller = Controller {
        settings,
        api: runtime.api().clone(),
        http: HttpClient::default(),
        caches: Caches::new(),
        queue: Queue::default(),
    };
    runtime.run(Arc::new(controller)).await;
    Ok(())
}

impl Operator for Controller {
    fn queue(&self) -> &Queue {
        &self.queue
    }

    async fn watch(&self) {
        let scopes = self.settings.common.watch_namespaces.scopes();
        futures::future::join_all(scopes.map(|scope| self.caches.follow(&self.api, scope, &self.queue)))
            .await;
    }

    async fn ready(&self) {
        self.caches.ready().await;
    }

    async fn lead(self: &Arc<Self>) {
        let (concurrency, clusters) = (self.settings.concurrency.get(), self.caches.clusters.keys());
        self.queue.run(concurrency, clusters, |key| reconcile::reconcile(Arc::clone(self), key)).await;
    }

    fn describe(&self, scrape: &mut Scrape) {
        metrics::describe(&self.caches, scrape);
    }
}
