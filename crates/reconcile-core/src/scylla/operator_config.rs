//! What the ScyllaOperatorConfig sets for the whole installation.

use scylla_api::v1alpha1::ScyllaOperatorConfigSpec;
use serde::Deserialize;
use serde_json::Value;

use crate::Resource;

/// Its images and cluster domain, with the defaults filled in.
#[derive(Clone, Debug)]
pub struct OperatorConfig {
    /// The DNS domain of this Kubernetes cluster.
    pub cluster_domain: String,
    pub(crate) utils_image: String,
    pub(crate) bash_image: String,
    pub(crate) grafana_image: String,
    pub(crate) prometheus_version: String,
}

impl OperatorConfig {
    /// Its kind.
    pub const KIND: Resource =
        Resource::new("scylla.scylladb.com/v1alpha1", "ScyllaOperatorConfig", "scyllaoperatorconfigs");
    /// The name of the only one that counts.
    pub const NAME: &str = "cluster";

    /// `object` is null if there is none. A controller's own `cluster_domain` wins, unless it is empty.
    pub fn read(object: &Value, cluster_domain: &str) -> Self {
        let spec = ScyllaOperatorConfigSpec::deserialize(&object["spec"]).unwrap_or_default();
        let or = |given: &str, default: &str| if given.is_empty() { default } else { given }.to_owned();
        Self {
            cluster_domain: or(cluster_domain, &or(&spec.configured_cluster_domain, "cluster.local")),
            utils_image: or(&spec.scylla_utils_image, "docker.io/scylladb/scylla:2026.1.3"),
            bash_image: or(
                &spec.unsupported_bash_tools_image_override,
                "registry.access.redhat.com/ubi9/ubi:latest",
            ),
            grafana_image: or(&spec.unsupported_grafana_image_override, "docker.io/grafana/grafana:12.4.2"),
            prometheus_version: or(&spec.unsupported_prometheus_version_override, "v3.9.1"),
        }
    }
}
