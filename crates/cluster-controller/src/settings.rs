//! Flags and their environment variables.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand, ValueEnum};
use operator_runtime::process;
use operator_runtime::settings::CommonSettings;

const DEFAULT_SIDECAR_IMAGE: &str =
    concat!("localhost/scylla-operator/node-sidecar:", env!("CARGO_PKG_VERSION"));

/// Watches ScyllaClusters and keeps their members running.
///
/// It reaches Kubernetes through KUBECONFIG, or else through its Pod's account.
#[derive(Debug, Parser)]
#[command(version)]
pub struct Settings {
    /// The image that brings the sidecar into members' Pods.
    #[arg(long, env = "SCYLLA_OPERATOR_SIDECAR_IMAGE", default_value = DEFAULT_SIDECAR_IMAGE)]
    pub sidecar_image: String,

    /// The DNS domain of this Kubernetes cluster, for the names in serving certificates. Empty means the
    /// ScyllaOperatorConfig's, or else cluster.local.
    #[arg(long, env = "SCYLLA_OPERATOR_CLUSTER_DOMAIN", default_value = "")]
    pub cluster_domain: String,

    /// How to reach the sidecars.
    #[arg(long, env = "SCYLLA_OPERATOR_SIDECAR_ROUTE", default_value = "auto")]
    sidecar_route: SidecarRoute,

    /// How many clusters are reconciled at once.
    #[arg(long, env = "SCYLLA_OPERATOR_CONCURRENCY", default_value = "16")]
    pub concurrency: NonZeroUsize,

    /// The longest time between two looks at a cluster.
    #[arg(long, env = "SCYLLA_OPERATOR_RESYNC_SECONDS", default_value = "60")]
    resync_seconds: NonZeroU32,

    #[command(flatten)]
    pub common: CommonSettings,

    #[command(subcommand)]
    pub command: Option<Command>,
}

/// What to do instead of running.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Applies the CRD in a JSON file, over whoever made it.
    #[command(hide = true)]
    ApplyCrd { files: Vec<PathBuf> },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum SidecarRoute {
    /// Directly from a Pod, and through the API server from outside the cluster.
    Auto,
    /// At their Pods' addresses.
    Direct,
    /// Through the API server, which takes `get` on `pods/proxy`.
    ApiServer,
}

impl Settings {
    pub fn resync(&self) -> Duration {
        Duration::from_secs(self.resync_seconds.get().into())
    }

    pub fn reaches_pods_directly(&self) -> bool {
        match self.sidecar_route {
            SidecarRoute::Auto => process::is_in_pod(),
            SidecarRoute::Direct => true,
            SidecarRoute::ApiServer => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_flag_has_a_default_and_an_environment_variable() {
        let command = Settings::command();
        assert_ne!(command.get_arguments().count(), 0);
        for flag in command.get_arguments() {
            assert!(flag.get_env().is_some() && !flag.get_default_values().is_empty(), "{}", flag.get_id());
        }
    }
}
