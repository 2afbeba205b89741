//! What node-controller knows of one NodeConfig.

use std::sync::Arc;

use jiff::Timestamp;
use scylla_api::labels;
use scylla_api::v1alpha1::NodeConfigSpec;
use serde_json::Value;

use super::daemon_pod::DaemonPod;
use super::host::Setup;
use crate::scylla::{Declared, OperatorConfig};
use crate::{FieldManager, Metadata, Resource};

/// How node-controller marks what it writes.
pub const FIELD_MANAGER: FieldManager = FieldManager::new("node-controller", labels::MANAGED_HASH);
/// The kind of a NodeConfig.
pub const NODE_CONFIG: Resource = Resource::new("scylla.scylladb.com/v1alpha1", "NodeConfig", "nodeconfigs");
/// The kind of what runs its daemons.
pub const DAEMON_SET: Resource = Resource::new("apps/v1", "DaemonSet", "daemonsets");
/// The kind of a daemon.
pub const POD: Resource = Resource::new("v1", "Pod", "pods");
/// Selects both of those. Its last label holds the NodeConfig's name.
pub const SELECTOR: &str =
    "app.kubernetes.io/name=scylla-node-daemon,scylla-operator.scylladb.com/node-config-name";

/// A NodeConfig, usable or not.
pub type NodeConfig = Declared<NodeConfigSpec>;

impl NodeConfig {
    /// Takes any JSON.
    pub fn from_json(object: &Value) -> Self {
        let validate = |name: &str, spec: &NodeConfigSpec| Vec::from_iter(Setup::parse(name, spec).err());
        Self::read(NODE_CONFIG, object, FIELD_MANAGER.name, validate)
    }
}

/// As much of a DaemonSet as is cached.
#[derive(Debug)]
pub struct DaemonSet {
    pub(super) metadata: Metadata,
    /// How many Nodes it picks, once Kubernetes has seen its spec.
    pub(super) nodes: Option<usize>,
}

impl DaemonSet {
    /// Takes any JSON.
    pub fn read(object: &Value) -> Self {
        let status = &object["status"];
        let is_observed = status["observedGeneration"] == object["metadata"]["generation"];
        let nodes = status["desiredNumberScheduled"].as_u64().filter(|_| is_observed);
        Self {
            metadata: Metadata::read(object, FIELD_MANAGER),
            nodes: nodes.and_then(|count| count.try_into().ok()),
        }
    }
}

/// All that is planned from.
#[derive(Debug)]
pub struct World {
    /// The NodeConfig.
    pub config: Arc<NodeConfig>,
    /// Its DaemonSet.
    pub daemon_set: Option<Arc<DaemonSet>>,
    /// That one's Pods.
    pub pods: Vec<Arc<DaemonPod>>,
    /// It names the image with `perftune.py`.
    pub operator_config: OperatorConfig,
    /// The image with node-daemon and its tools.
    pub daemon_image: String,
    /// The time.
    pub now: Timestamp,
}
