//! Flags and their environment variables.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::Parser;
use operator_runtime::settings::CommonSettings;
use scylla_client::ManagerUrl;

/// Keeps ScyllaClusters, and their backups and repairs, in step with Scylla Manager.
///
/// It reaches Kubernetes through KUBECONFIG, or else through its Pod's account.
#[derive(Debug, Parser)]
#[command(version)]
pub struct Settings {
    /// Scylla Manager's REST API.
    #[arg(long, env = "SCYLLA_OPERATOR_MANAGER_URL")]
    #[arg(default_value = "http://scylla-manager.scylla-manager.svc/api/v1")]
    pub manager_url: ManagerUrl,

    /// A PEM file with the CAs to trust an https:// Manager by. Empty means those of the system.
    #[arg(long, env = "SCYLLA_OPERATOR_MANAGER_CA_FILE", default_value = "")]
    pub manager_ca_file: String,

    /// Marks this installation's entries in Manager. Empty means the UID of the namespace kube-system, or with
    /// --watch-namespaces that of this controller's own namespace.
    #[arg(long, env = "SCYLLA_OPERATOR_INSTALLATION_ID", default_value = "")]
    pub installation_id: String,

    /// The time between two looks at Manager.
    #[arg(long, env = "SCYLLA_OPERATOR_RESYNC_SECONDS", default_value = "60")]
    resync_seconds: NonZeroU32,

    /// How long a write to Manager may take. One that timed out is given as long again to take effect.
    #[arg(long, env = "SCYLLA_OPERATOR_MANAGER_TIMEOUT_SECONDS", default_value = "120")]
    manager_timeout_seconds: NonZeroU32,

    #[command(flatten)]
    pub common: CommonSettings,
}

impl Settings {
    pub fn resync(&self) -> Duration {
        Duration::from_secs(self.resync_seconds.get().into())
    }

    pub fn write_deadline(&self) -> Duration {
        Duration::from_secs(self.manager_timeout_seconds.get().into())
    }
}
