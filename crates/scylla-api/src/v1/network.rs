use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The members' network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Network {
    /// Deprecated. Runs the Pods in their Nodes' network.
    #[serde(skip_serializing_if = "super::is_default")]
    pub host_networking: bool,
    /// The Pods' DNS policy. `ClusterFirstWithHostNet` when unset.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub dns_policy: Option<String>,
    /// The Services' families, `IPv4` or `IPv6` or both. ScyllaDB uses the first; IPv4 when unset.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ip_families: Vec<String>,
    /// `SingleStack`, `PreferDualStack` or `RequireDualStack`. It counts only beside `ipFamilies`.
    pub ip_family_policy: String,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            host_networking: false,
            dns_policy: None,
            ip_families: Vec::new(),
            ip_family_policy: "SingleStack".into(),
        }
    }
}

/// How the members are reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ExposeOptions {
    /// The Service that each member gets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_service: Option<NodeService>,
    /// Which of its addresses a member tells others to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broadcast_options: Option<BroadcastOptions>,
    /// Deprecated. More ways in for CQL clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cql: Option<CqlExposeOptions>,
}

/// The template of the members' Services.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeService {
    /// `ClusterIP`, `Headless` or `LoadBalancer`. It can't change.
    #[serde(rename = "type")]
    pub type_: NodeServiceType,
    /// Labels for the Services.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the Services.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Copied to the Services: `Cluster` or `Local`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub external_traffic_policy: Option<String>,
    /// Copied to the Services: `Cluster` or `Local`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub internal_traffic_policy: Option<String>,
    /// Copied to the Services: whether a load balancer gets node ports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocate_load_balancer_node_ports: Option<bool>,
    /// Copied to the Services: which implementation provides the load balancer.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub load_balancer_class: Option<String>,
}

/// The kind of a member's Service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum NodeServiceType {
    /// A stable address inside the Kubernetes cluster.
    #[default]
    ClusterIP,
    /// A DNS name for the Pod's own address.
    Headless,
    /// A stable address, and a load balancer in front of it.
    LoadBalancer,
}

/// The addresses that members advertise.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct BroadcastOptions {
    /// The address for other nodes: `broadcast_address`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Broadcast>,
    /// The address for clients: `broadcast_rpc_address`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clients: Option<Broadcast>,
}

/// The source of one advertised address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Broadcast {
    /// `ServiceClusterIP`, `PodIP` or `ServiceLoadBalancerIngress`. It can't change.
    #[serde(rename = "type")]
    pub type_: BroadcastType,
    /// Details for the type `PodIP`.
    #[serde(rename = "podIP", skip_serializing_if = "Option::is_none")]
    pub pod_ip: Option<PodIpOptions>,
}

/// Where an advertised address comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum BroadcastType {
    /// The cluster IP of the member's Service.
    #[default]
    ServiceClusterIP,
    /// The Pod's own address.
    PodIP,
    /// The address of the member's load balancer.
    ServiceLoadBalancerIngress,
}

/// How a Pod's address is found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodIpOptions {
    /// `Status`, the only choice, reads it from the Pod's status.
    pub source: String,
}

impl Default for PodIpOptions {
    fn default() -> Self {
        Self { source: "Status".into() }
    }
}

/// More ways in for CQL clients.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CqlExposeOptions {
    /// Asks for Ingresses for CQL over TLS, even when empty. Needs `dnsDomains`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingress: Option<CqlIngress>,
}

/// The template of the CQL Ingresses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CqlIngress {
    /// Without effect: remove `ingress` instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled: Option<bool>,
    /// The Ingresses' class.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub ingress_class_name: Option<String>,
    /// Without effect.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the Ingresses.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}
