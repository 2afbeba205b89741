//! Prepares one Node as a NodeConfig asks. It runs there as root, in the Node's process namespace.

mod disks;
mod host;
mod kernel;
mod processes;
mod program;
mod run;
mod tuning;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use run::{Daemon, Settings};

#[derive(Debug, Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Copy this binary to where the container with perftune.py finds it.
    Install { destination: PathBuf },
    /// Keep the disks, the sysctls and the members' file limits.
    Setup(Settings),
    /// Keep the Node tuned for its members.
    Tune(Settings),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    operator_runtime::process::init_logging(env!("CARGO_CRATE_NAME"), tracing::Level::INFO);
    match Cli::parse().command {
        Command::Install { destination } => {
            std::fs::copy(std::env::current_exe()?, &destination)
                .with_context(|| format!("Can't write {}", destination.display()))?;
        }
        Command::Setup(settings) => {
            let daemon = Daemon::start(settings).await?;
            tokio::try_join!(daemon.keep::<disks::DiskWork>(), daemon.keep::<kernel::KernelWork>())?;
        }
        Command::Tune(settings) => Daemon::start(settings).await?.keep::<tuning::TuningWork>().await?,
    }
    Ok(())
}
