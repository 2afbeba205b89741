//! Keeps each cluster's superuser, ScyllaRoles and ScyllaKeyspaces in step with ScyllaDB.

mod controller;
mod reconcile;
mod settings;
mod upkeep;

use clap::Parser;
use operator_runtime::Runtime;

use controller::Controller;
use settings::Settings;

/// Each holds one CQL connection.
const CONCURRENCY: usize = 8;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    let runtime = Runtime::<Controller>::start(&settings.common).await?;
    tracing::info!("Watching ScyllaRoles and ScyllaKeyspaces in {}", settings.common.watch_namespaces);
    let controller = Controller::new(settings.resync(), runtime.context.clone());
    runtime.run(controller, CONCURRENCY).await;
    Ok(())
}
