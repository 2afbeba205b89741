//! Stand-ins for ScyllaDB's image, Scylla Manager, its agent and a local volume provisioner.

mod agent;
mod config_files;
pub mod data;
mod entrypoint;
mod host;
mod http;
pub mod manager;
mod provisioner;
mod scylla;
mod tls;

pub use scylla::cql::roles;

use std::process::ExitCode;

use anyhow::{Result, bail};

/// Runs one role until it ends.
pub async fn play(role: &str, args: Vec<String>) -> Result<ExitCode> {
    match role {
        "docker-entrypoint.py" => return entrypoint::run(args).await,
        "scylla" => return scylla::run(args).await,
        "cqlsh" => scylla::cql::shell::run(&args).await?,
        "iotune" => entrypoint::tools::iotune(&args)?,
        "nodetool" => entrypoint::tools::nodetool(&args).await?,
        "supervisorctl" => return entrypoint::tools::supervisorctl(&args).await,
        "scylla-manager-agent" => agent::run(&args).await?,
        "scylla-manager" => manager::server::run(&args).await?,
        "provisioner" => provisioner::run().await?,
        _ => bail!(
            "usage: stand-in docker-entrypoint.py|scylla|cqlsh|iotune|nodetool|supervisorctl|scylla-manager|scylla-manager-agent|provisioner"
        ),
    }
    Ok(ExitCode::SUCCESS)
}
