//! Flags and their environment variables.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::Parser;
use operator_runtime::settings::CommonSettings;

/// Keeps each cluster's superuser, ScyllaRoles and ScyllaKeyspaces in step with ScyllaDB.
///
/// It reaches Kubernetes through KUBECONFIG, or else through its Pod's account, and CQL at each cluster's client
/// Service.
#[derive(Debug, Parser)]
#[command(version)]
pub struct Settings {
    /// The longest time between two looks at a cluster's schema.
    #[arg(long, env = "SCYLLA_OPERATOR_RESYNC_SECONDS", default_value = "300")]
    resync_seconds: NonZeroU32,

    #[command(flatten)]
    pub common: CommonSettings,
}

impl Settings {
    pub fn resync(&self) -> Duration {
        Duration::from_secs(self.resync_seconds.get().into())
    }
}
