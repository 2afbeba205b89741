//! Stand-ins for ScyllaDB's image, Scylla Manager's agent and a local volume provisioner.
//!
//! The role comes from the name that the binary is called by, or from the first argument.

mod agent;
mod entrypoint;
mod host;
mod http;
mod provisioner;
mod scylla;

use std::process::ExitCode;

use anyhow::{Result, bail};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let mut args = std::env::args();
    let called_as = args.next().unwrap_or_default();
    let role = match called_as.rsplit('/').next() {
        Some("stand-in") | None => args.next().unwrap_or_default(),
        Some(name) => name.to_owned(),
    };
    play(&role, args.collect()).await.unwrap_or_else(|error| {
        eprintln!("{role}: {error:#}");
        ExitCode::FAILURE
    })
}

async fn play(role: &str, args: Vec<String>) -> Result<ExitCode> {
    match role {
        "docker-entrypoint.py" => return entrypoint::run(args).await,
        "scylla" => return scylla::run(args).await,
        "nodetool" => entrypoint::tools::nodetool(&args).await?,
        "supervisorctl" => entrypoint::tools::supervisorctl(&args).await?,
        "scylla-manager-agent" => agent::run(&args).await?,
        "provisioner" => provisioner::run().await?,
        _ => bail!(
            "usage: stand-in docker-entrypoint.py|scylla|nodetool|supervisorctl|scylla-manager-agent|provisioner"
        ),
    }
    Ok(ExitCode::SUCCESS)
}
