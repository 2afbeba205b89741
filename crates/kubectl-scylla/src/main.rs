//! The kubectl plugin. Each command is a module, with its arguments and a `run`.

mod backup;
mod backups;
mod completion;
mod connection;
mod datacenters;
mod flags;
mod gather;
mod kind;
mod manager;
mod member;
mod migration;
mod moves;
mod object;
mod one_off;
mod pause;
mod plan;
mod recover;
mod restart;
mod restore;
mod run;
mod sidecars;
mod status;
mod terminal;
mod tools;
mod wait;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::flags::KubeFlags;
use crate::migration::{handback, removal, takeover};

/// Looks at and operates ScyllaDB clusters.
#[derive(Parser)]
#[command(name = "kubectl-scylla", bin_name = "kubectl scylla", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    kube: KubeFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Show racks, members, the step in progress and backups
    Status(status::Args),
    /// Show what applying a manifest would do
    Plan(plan::Args),
    /// Run nodetool in a member
    Nodetool(tools::Args),
    /// Open cqlsh in a member
    Cqlsh(tools::Args),
    /// Show the members' logs
    Logs(tools::LogsArgs),
    /// Restart the members, one at a time
    Restart(restart::Args),
    /// Give up a member's volume, and stream its data to a new one
    Replace(member::ReplaceArgs),
    /// Move a member, or all those on a Node, to new volumes
    Move(moves::MoveArgs),
    /// Shrink a rack by a chosen member's host and volume
    Remove(moves::RemoveArgs),
    /// Go on without the hosts that have cost the ring its Raft majority
    Recover(recover::Args),
    /// Copy the shared Secrets for another datacenter, and print its manifests
    AddDatacenter(datacenters::add::Args),
    /// Take a datacenter's replicas away, and then have its members leave the ring
    RetireDatacenter(datacenters::retire::Args),
    /// Take a member out of service, or put it back
    Maintenance(member::MaintenanceArgs),
    /// Keep the operator from changing a cluster
    Pause(pause::Args),
    /// Let the operator change a paused cluster again
    Resume(pause::Args),
    /// Let a rollout go on that spec.rollout.pauseAfter has paused
    Continue(pause::Args),
    /// Start a scheduled backup or repair now
    Run(run::Args),
    /// Take one backup now, outside any schedule's retention
    Backup(backup::Args),
    /// List the snapshots that can be restored
    Backups(backups::Args),
    /// Restore a snapshot, or some of its tables
    Restore(restore::Args),
    /// Pack objects, events, logs and ring views into an archive, without secrets
    MustGather(gather::Args),
    /// Hand a cluster, and every NodeConfig and ScyllaDBMonitoring, over from the Go operator
    Takeover(takeover::Args),
    /// Stop this operator, and prepare every cluster for the Go operator
    Handback(handback::Args),
    /// Remove what is left of the Go operator, once every cluster is handed over
    RemoveGoOperator(removal::Args),
    /// Print a shell's completion script for kubectl-scylla
    Completion(completion::Args),
}

async fn run(Cli { command, kube }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Status(args) => status::run(&kube.connect().await?, args).await?,
        Command::Plan(args) => return Ok(plan::run(kube, args).await),
        Command::Nodetool(args) => return tools::exec(&kube, "nodetool", args).await,
        Command::Cqlsh(args) => return tools::exec(&kube, "cqlsh", args).await,
        Command::Logs(args) => return tools::logs(&kube, args).await,
        Command::Restart(args) => restart::run(&kube.connect().await?, args).await?,
        Command::Replace(args) => member::replace(&kube.connect().await?, args).await?,
        Command::Move(args) => moves::relocate(&kube.connect().await?, args).await?,
        Command::Remove(args) => moves::remove(&kube.connect().await?, args).await?,
        Command::Recover(args) => recover::run(&kube.connect().await?, args).await?,
        Command::AddDatacenter(args) => datacenters::add::run(&kube, args).await?,
        Command::RetireDatacenter(args) => datacenters::retire::run(&kube.connect().await?, args).await?,
        Command::Maintenance(args) => member::maintenance(&kube.connect().await?, args).await?,
        Command::Pause(args) => pause::set(&kube.connect().await?, args, true).await?,
        Command::Resume(args) => pause::set(&kube.connect().await?, args, false).await?,
        Command::Continue(args) => pause::continue_rollout(&kube.connect().await?, args).await?,
        Command::Run(args) => run::run(&kube.connect().await?, args).await?,
        Command::Backup(args) => backup::run(&kube.connect().await?, args).await?,
        Command::Backups(args) => backups::run(&kube.connect().await?, args).await?,
        Command::Restore(args) => restore::run(&kube.connect().await?, args).await?,
        Command::MustGather(args) => gather::run(&kube.connect().await?, args).await?,
        Command::Takeover(args) => takeover::run(&kube.connect().await?, args).await?,
        Command::Handback(args) => handback::run(&kube.connect().await?, args).await?,
        Command::RemoveGoOperator(args) => removal::run(&kube.connect().await?, args).await?,
        Command::Completion(args) => completion::print_script(&args, Cli::command())?,
    }
    Ok(ExitCode::SUCCESS)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match completion::words_from_kubectl() {
        Some(words) => completion::answer_kubectl(&words, Cli::command()).await.map(|()| ExitCode::SUCCESS),
        None => run(Cli::parse()).await,
    };
    outcome.unwrap_or_else(|error| {
        let reader_left = |error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe;
        if !error.downcast_ref().is_some_and(reader_left) {
            terminal::warn(format!("error: {error:#}"));
        }
        ExitCode::FAILURE
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_line_is_well_formed() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
