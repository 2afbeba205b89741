//! Runs a daemon on each Node that a NodeConfig picks, and sums up what they report.

mod controller;

use clap::Parser;
use operator_runtime::Runtime;
use operator_runtime::settings::CommonSettings;

use controller::Controller;

const CONCURRENCY: usize = 2;
const DEFAULT_DAEMON_IMAGE: &str =
    concat!("localhost/scylla-operator/node-daemon:", env!("CARGO_PKG_VERSION"));

/// Runs a daemon on each Node that a NodeConfig picks, and sums up what they report.
///
/// It reaches Kubernetes through KUBECONFIG, or else through its Pod's account.
#[derive(Debug, Parser)]
#[command(version)]
struct Settings {
    /// The image with node-daemon and its tools.
    #[arg(long, env = "SCYLLA_OPERATOR_DAEMON_IMAGE", default_value = DEFAULT_DAEMON_IMAGE)]
    daemon_image: String,

    #[command(flatten)]
    common: CommonSettings,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    anyhow::ensure!(
        settings.common.watch_namespaces.are_all(),
        "a NodeConfig has no namespace: remove --watch-namespaces"
    );
    let runtime = Runtime::<Controller>::start(&settings.common).await?;
    tracing::info!("Watching NodeConfigs");
    let controller = Controller::new(settings.daemon_image, runtime.context.clone());
    runtime.run(controller, CONCURRENCY).await;
    Ok(())
}
