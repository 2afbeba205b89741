use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings for the whole installation. Only the object named `cluster` may exist, and none has to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scylla.scylladb.com",
    version = "v1alpha1",
    kind = "ScyllaOperatorConfig",
    doc = "Images and the cluster domain, for the whole installation.",
    schema = "manual",
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    annotation("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    derive = "Default",
    derive = "PartialEq"
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaOperatorConfigSpec {
    /// The image that a NodeConfig runs `perftune.py` from. Unset means `docker.io/scylladb/scylla:2026.1.3`.
    pub scylla_utils_image: String,
    /// The image that unpacks the dashboards which the Go operator has left. Unset means
    /// `registry.access.redhat.com/ubi9/ubi:latest`.
    pub unsupported_bash_tools_image_override: String,
    /// Grafana's image. Unset means `docker.io/grafana/grafana:12.4.2`.
    pub unsupported_grafana_image_override: String,
    /// The version of a managed Prometheus. Unset means `v3.9.1`.
    pub unsupported_prometheus_version_override: String,
    /// The DNS domain of this Kubernetes cluster, unless the chart's `clusterDomain` is set. Unset means
    /// `cluster.local`.
    pub configured_cluster_domain: String,
}
