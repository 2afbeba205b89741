//! Runs in each member's Pod: configures and starts ScyllaDB and its agent, and speaks for them.

mod agent;
mod child;
mod disk;
mod duty;
mod identity;
mod image;
mod node;
mod record;
mod run;
mod scylla;
mod server;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};

#[derive(Debug, Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// One of error, warn, info, debug and trace.
    #[arg(long, env = "SCYLLA_OPERATOR_LOG_LEVEL", default_value = "info", global = true)]
    log_level: tracing::Level,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Copy this binary to where the Pod's other containers find it.
    Install { destination: PathBuf },
    /// Start ScyllaDB once it is safe to, and stay beside it.
    Run(run::Settings),
    /// Run the Manager agent, and restart it when its config changes.
    Agent,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    operator_runtime::process::init_logging(env!("CARGO_CRATE_NAME"), cli.log_level);
    let status = match cli.command {
        Command::Install { destination } => install(&destination).map(|()| 0),
        Command::Run(settings) => run::run(settings).await,
        Command::Agent => agent::run().await,
    };
    status.map_or_else(
        |error| {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        },
        ExitCode::from,
    )
}

fn install(destination: &std::path::Path) -> anyhow::Result<()> {
    let own = std::env::current_exe().context("Can't find the sidecar's binary")?;
    std::fs::copy(own, destination).with_context(|| format!("Can't write {}", destination.display()))?;
    Ok(())
}
