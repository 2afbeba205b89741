//! Runs in each member's Pod: configures and starts ScyllaDB and its agent, and speaks for them.

mod agent;
mod child;
mod config;
mod connections;
mod cql;
mod disk;
mod identity;
mod image;
mod iotune;
mod log;
mod node;
mod node_setup;
mod orders;
mod outage;
mod peers;
mod progress;
mod quorums;
mod record;
mod recovery;
mod replication;
mod run;
mod secrets;
mod server;
mod setup;
mod watchdog;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use scylla_api::v1::BackupStorage;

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
    /// Copy this binary, and the config files as they are now, to where the Pod's other containers find them.
    Install { destination: PathBuf },
    /// Set kernel settings, each given as key=value.
    Sysctl { settings: Vec<scylla_api::Sysctl> },
    /// Give ScyllaDB's files to a user.
    Chown {
        user_id: u32,
        /// ScyllaDB's flags, which may say where they are.
        #[arg(last = true, value_parser = run::parse_flag)]
        flags: Vec<scylla_api::Flag>,
    },
    /// Start ScyllaDB once it is safe to, and stay beside it.
    Run(run::Settings),
    /// Run the Manager agent, and restart it when its token or its keys change.
    Agent {
        /// `spec.backupStorage`, as JSON.
        #[arg(long, value_parser = |text: &str| serde_json::from_str::<BackupStorage>(text))]
        storage: Option<BackupStorage>,
    },
    /// Do nothing until killed, so that an autoscaler sees a Pod on a stopped member's Node.
    Pause,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    operator_runtime::process::init_logging(env!("CARGO_CRATE_NAME"), cli.log_level);
    let status = match cli.command {
        Command::Install { destination } => setup::install(&destination)
            .inspect(|configs| image::write_termination_message(configs))
            .map(|_| 0),
        Command::Sysctl { settings } => setup::apply_sysctls(&settings).map(|()| 0),
        Command::Chown { user_id, flags } => setup::chown(user_id, &flags).map(|()| 0),
        Command::Run(settings) => run::run(settings).await,
        Command::Agent { storage } => agent::run(storage).await,
        Command::Pause => std::future::pending().await,
    };
    status.map_or_else(
        |error| {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        },
        ExitCode::from,
    )
}
