//! The flags that every controller has.

use std::net::SocketAddr;

use clap::{Args, ValueEnum};

use crate::namespaces::Namespaces;
use crate::process::{LogFormat, is_in_pod};

#[derive(Debug, Args)]
pub struct CommonSettings {
    /// The namespaces to watch, with commas between them. Empty means all.
    #[arg(long, env = "SCYLLA_OPERATOR_WATCH_NAMESPACES", default_value = "")]
    pub watch_namespaces: Namespaces,

    /// Whether to act only while holding a Lease, so that several replicas can run.
    #[arg(long, env = "SCYLLA_OPERATOR_LEADER_ELECTION", default_value = "auto")]
    leader_election: LeaderElection,

    /// The Lease's name, in this controller's own namespace. Empty means scylla-operator-<program>.
    #[arg(long, env = "SCYLLA_OPERATOR_LEASE", default_value = "")]
    pub(crate) lease: String,

    /// This replica's name in the Lease, which no other may have. Empty means a new one at each start.
    #[arg(long, env = "SCYLLA_OPERATOR_LEASE_HOLDER", default_value = "")]
    pub(crate) lease_holder: String,

    /// Where to serve /metrics, /healthz and /readyz.
    #[arg(long, env = "SCYLLA_OPERATOR_METRICS_ADDRESS", default_value = "[::]:8080")]
    pub(crate) metrics_address: SocketAddr,

    /// One of error, warn, info, debug and trace.
    #[arg(long, env = "SCYLLA_OPERATOR_LOG_LEVEL", default_value = "info")]
    pub(crate) log_level: tracing::Level,

    /// How each line of the log is written.
    #[arg(long, env = "SCYLLA_OPERATOR_LOG_FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LeaderElection {
    /// On in a Pod, and off outside the cluster.
    Auto,
    On,
    Off,
}

impl CommonSettings {
    pub(crate) fn elects_leader(&self) -> bool {
        match self.leader_election {
            LeaderElection::Auto => is_in_pod(),
            LeaderElection::On => true,
            LeaderElection::Off => false,
        }
    }
}
