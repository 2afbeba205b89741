//! Flags and their environment variables.

use clap::Parser;
use operator_runtime::settings::CommonSettings;

/// Keeps the monitors, alerts, Prometheus and Grafana of each ScyllaDBMonitoring.
///
/// It reaches Kubernetes through KUBECONFIG, or else through its Pod's account.
#[derive(Debug, Parser)]
#[command(version)]
pub struct Settings {
    /// The DNS domain of this Kubernetes cluster. Empty means the ScyllaOperatorConfig's, or else cluster.local.
    #[arg(long, env = "SCYLLA_OPERATOR_CLUSTER_DOMAIN", default_value = "")]
    pub cluster_domain: String,

    /// The controllers' headless Service, as NAME.NAMESPACE, for a managed Prometheus to scrape. Empty means none.
    #[arg(long, env = "SCYLLA_OPERATOR_METRICS_SERVICE", default_value = "")]
    pub metrics_service: String,

    #[command(flatten)]
    pub common: CommonSettings,
}
