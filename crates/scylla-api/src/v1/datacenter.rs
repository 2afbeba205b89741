use k8s_openapi::api::core::v1::{
    NodeAffinity, PodAffinity, PodAntiAffinity, PodSecurityContext, ResourceRequirements, SecurityContext,
    Toleration, TopologySpreadConstraint, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Meta;

/// A ScyllaDB datacenter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Datacenter {
    /// The name that ScyllaDB knows the datacenter by, and a part of its objects' names. It can't change.
    pub name: String,
    /// The racks, in any order. To remove one, first scale it to 0 members.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub racks: Vec<Rack>,
}

/// Members that share their settings and, as a rule, a failure zone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rack {
    /// The name that ScyllaDB knows the rack by. `<cluster>-<datacenter>-<rack>` may have up to 52
    /// characters.
    pub name: String,
    /// How many ScyllaDB nodes the rack has.
    pub members: i32,
    /// Consents to moving the members to new volumes, one by one, for an edit that their volumes can't follow:
    /// another placement or storage class, a size that they can't take, or fewer CPUs. That streams all their data.
    #[serde(skip_serializing_if = "super::is_default")]
    pub allow_move: bool,
    /// Each member's data volume. It can grow. A smaller size or another class takes `allowMove`, and its metadata
    /// can't change.
    pub storage: Storage,
    /// Which Kubernetes Nodes the members may run on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// Requests and limits of the ScyllaDB container. CPU and memory limits are required.
    pub resources: ResourceRequirements,
    /// Requests and limits of the Scylla Manager agent's container.
    pub agent_resources: ResourceRequirements,
    /// Requests and limits of the init containers that install the sidecar, which then runs within the other two
    /// containers. 50m of CPU and 100Mi when unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sidecar_resources: Option<ResourceRequirements>,
    /// The Pods' PriorityClass.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// The Pods' security context. User and group 0 when unset, as the Go operator's volumes need.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_security_context: Option<PodSecurityContext>,
    /// The ScyllaDB container's security context. It adds `SYS_NICE` when unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_context: Option<SecurityContext>,
    /// The agent container's security context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_security_context: Option<SecurityContext>,
    /// The security context of the init container that installs the sidecar.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sidecar_security_context: Option<SecurityContext>,
    /// More volumes for the Pods. The names `data` and `shared`, and those that start with `operator-`, are
    /// taken.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Volume>,
    /// More mounts for the ScyllaDB container, of `data` or of the rack's `volumes`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volume_mounts: Vec<VolumeMount>,
    /// More mounts for the agent's container, of `data` or of the rack's `volumes`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agent_volume_mounts: Vec<VolumeMount>,
    /// A ConfigMap whose `scylla.yaml` is laid over the operator's settings. `scylla-config` when unset.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub scylla_config: Option<String>,
    /// A Secret whose `scylla-manager-agent.yaml` configures the agent. `scylla-agent-config-secret` when
    /// unset.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub scylla_agent_config: Option<String>,
    /// The rack's additions to the cluster's `exposeOptions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expose_options: Option<RackExposeOptions>,
}

impl Default for Rack {
    fn default() -> Self {
        Self {
            name: String::new(),
            members: 0,
            allow_move: false,
            storage: Storage::default(),
            placement: None,
            resources: ResourceRequirements::default(),
            agent_resources: default_agent_resources(),
            sidecar_resources: None,
            priority_class_name: None,
            pod_security_context: None,
            security_context: None,
            agent_security_context: None,
            sidecar_security_context: None,
            volumes: Vec::new(),
            volume_mounts: Vec::new(),
            agent_volume_mounts: Vec::new(),
            scylla_config: None,
            scylla_agent_config: None,
            expose_options: None,
        }
    }
}

fn default_agent_resources() -> ResourceRequirements {
    let requests =
        [("cpu", "50m"), ("memory", "10M")].map(|(name, amount)| (name.into(), Quantity(amount.into())));
    ResourceRequirements { requests: Some(requests.into()), ..Default::default() }
}

/// A member's data volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Storage {
    /// The volume's size, such as `100Gi` or `500G`. Required. Raise it to grow the volumes.
    pub capacity: String,
    /// The volume's StorageClass. The Kubernetes cluster's default when unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_class_name: Option<String>,
    /// Labels and annotations that a claim gets when it is created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Meta>,
}

/// Scheduling rules for a rack's Pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Placement {
    /// Nodes to run on, written as in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_affinity: Option<NodeAffinity>,
    /// Pods to run near, written as in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_affinity: Option<PodAffinity>,
    /// Pods to keep away from, written as in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_anti_affinity: Option<PodAntiAffinity>,
    /// Taints to put up with, written as in a Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// How to spread the members over Nodes or zones, written as in a Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
}

/// How one rack's members are exposed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RackExposeOptions {
    /// Labels and annotations for this rack's member Services, over the cluster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_service: Option<Meta>,
}
