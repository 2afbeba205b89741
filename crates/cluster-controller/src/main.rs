//! Watches ScyllaClusters and carries out the cluster plan.

mod answer;
mod cached;
mod controller;
mod crd;
mod probes;
mod recent;
mod reconcile;
mod settings;
mod user_configs;
mod warnings;

use clap::Parser;
use operator_runtime::Runtime;

use controller::Controller;
use settings::{Command, Settings};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    if let Some(Command::ApplyCrd { files }) = &settings.command {
        for file in files {
            crd::apply(file).await?;
        }
        return Ok(());
    }
    let runtime = Runtime::<Controller>::start(&settings.common).await?;
    let (namespaces, concurrency) = (&settings.common.watch_namespaces, settings.concurrency.get());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "Watching ScyllaClusters in {namespaces}");
    let controller = Controller::new(settings, runtime.context.clone());
    runtime.run(controller, concurrency).await;
    Ok(())
}
