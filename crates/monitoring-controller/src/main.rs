//! Keeps the monitors, alerts, Prometheus and Grafana of each ScyllaDBMonitoring.

mod controller;
mod reconcile;
mod settings;

use clap::Parser;
use operator_runtime::Runtime;

use controller::Controller;
use settings::Settings;

const CONCURRENCY: usize = 4;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    let runtime = Runtime::<Controller>::start(&settings.common).await?;
    tracing::info!("Watching ScyllaDBMonitorings in {}", settings.common.watch_namespaces);
    let controller = Controller::new(settings, runtime.context.clone());
    runtime.run(controller, CONCURRENCY).await;
    Ok(())
}
