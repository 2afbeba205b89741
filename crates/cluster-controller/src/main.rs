//! Watches ScyllaClusters and carries out the cluster plan.

mod caches;
mod execute;
mod observe;
mod reconcile;
mod settings;

use std::sync::Arc;

use clap::Parser;
use operator_runtime::api::KubeApi;
use operator_runtime::http::HttpClient;
use operator_runtime::process;
use operator_runtime::queue::Queue;
use reconcile_core::scylla::observed::FIELD_MANAGER;

use caches::Caches;
use settings::Settings;

/// What every reconcile shares.
struct Controller {
    settings: Settings,
    api: KubeApi,
    http: HttpClient,
    caches: Caches,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    process::init_logging(env!("CARGO_CRATE_NAME"), settings.log_level);
    let shutdown = process::shutdown_signal()?;
    let api = KubeApi::connect(FIELD_MANAGER).await?;
    let controller =
        Arc::new(Controller { settings, api, http: HttpClient::default(), caches: Caches::new() });

    let queue = Queue::default();
    let work = async {
        controller.caches.ready().await;
        tracing::info!(version = env!("CARGO_PKG_VERSION"), "Watching ScyllaClusters in all namespaces");
        let concurrency = controller.settings.concurrency.get();
        queue.run(concurrency, |key| reconcile::reconcile(Arc::clone(&controller), key)).await;
    };
    // A plan may be cut off after any write, so there is nothing to finish first.
    tokio::select! {
        () = controller.caches.follow(&controller.api, &queue) => {}
        () = work => {}
        () = shutdown => tracing::info!("Shutting down"),
    }
    Ok(())
}
