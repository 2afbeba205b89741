// Clippy takes the columns' equal `type_` values for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

use k8s_openapi::api::core::v1::{LocalObjectReference, PodReadinessGate};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Alternator, BackupStorage, BackupTask, Bootstrap, Broadcast, BroadcastOptions, BroadcastType, Datacenter,
    ExposeOptions, Meta, Network, NodeServiceType, Rack, RepairTask, Rollout, ScyllaClusterStatus, Security,
};

/// The cluster that you want.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scylla.scylladb.com",
    version = "v1",
    kind = "ScyllaCluster",
    namespaced,
    status = "ScyllaClusterStatus",
    scale(
        spec_replicas_path = ".spec.membersPerRack",
        status_replicas_path = ".status.membersPerRack",
        label_selector_path = ".status.selector"
    ),
    doc = "A ScyllaDB datacenter: its racks, its members and its Scylla Manager tasks.",
    schema = "manual",
    // Deleting the CRD would delete every cluster.
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    annotation("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    derive = "Default",
    derive = "PartialEq",
    shortname = "scylla",
    category = "scylladb",
    printcolumn(name = "READY", type_ = "string", json_path = ".status.ready"),
    printcolumn(name = "VERSION", type_ = "string", json_path = ".status.version"),
    printcolumn(name = "STATE", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "MEMBERS", type_ = "integer", json_path = ".status.members", priority = 1),
    printcolumn(name = "RACKS", type_ = "integer", json_path = ".status.rackCount", priority = 1),
    printcolumn(name = "SERVING", type_ = "string", json_path = ".status.conditions[?(@.type=='Serving')].status", priority = 1),
    printcolumn(name = "AVAILABLE", type_ = "string", json_path = ".status.conditions[?(@.type=='Available')].status", priority = 1),
    printcolumn(name = "PROGRESSING", type_ = "string", json_path = ".status.conditions[?(@.type=='Progressing')].status", priority = 1),
    printcolumn(name = "DEGRADED", type_ = "string", json_path = ".status.conditions[?(@.type=='Degraded')].status", priority = 1),
    printcolumn(name = "LAST BACKUP", type_ = "string", json_path = ".status.lastBackup"),
    printcolumn(name = "AGE", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaClusterSpec {
    /// Tag of the ScyllaDB image, such as `2026.2.4`. It may end in a digest. Required.
    pub version: String,
    /// The ScyllaDB image, without its tag.
    pub repository: String,
    /// Tag of the Scylla Manager agent's image. It may end in a digest.
    pub agent_version: String,
    /// The Scylla Manager agent's image, without its tag.
    pub agent_repository: String,
    /// The datacenter that the members form, and its racks.
    pub datacenter: Datacenter,
    /// How many members each rack has, in the place of its own `members`. A rack whose `members` is 0 stays empty.
    /// `kubectl scale` and autoscalers set this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members_per_rack: Option<i32>,
    /// IDs of hosts that are to hand their data over and leave the ring. A fresh member joins in the place of each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decommission_hosts: Vec<String>,
    /// How members are restarted and moved.
    #[serde(skip_serializing_if = "super::is_default")]
    pub rollout: Rollout,
    /// Stops every change to the cluster and its Manager tasks. The status stays fresh, and certificates renew.
    #[serde(skip_serializing_if = "super::is_default")]
    pub paused: bool,
    /// Drains and stops all members. Their volumes and identities stay, and unsetting it starts them again.
    #[serde(skip_serializing_if = "super::is_default")]
    pub stopped: bool,
    /// Has the API server refuse to delete this ScyllaCluster, or its namespace.
    #[serde(skip_serializing_if = "super::is_default")]
    pub deletion_protection: bool,
    /// Passwords, encryption, and the user that the members run as.
    #[serde(skip_serializing_if = "super::is_default")]
    pub security: Security,
    /// How many members Kubernetes may evict at once, as when it drains Nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_disruption_budget: Option<DisruptionBudget>,
    /// Labels and annotations for the members' Pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_metadata: Option<Meta>,
    /// Lets ScyllaDB run on disks and machines that fail its production checks.
    #[serde(skip_serializing_if = "super::is_default")]
    pub developer_mode: bool,
    /// Deprecated, and without effect.
    #[serde(skip_serializing_if = "super::is_default")]
    pub cpuset: bool,
    /// Consents to replacing a member whose volume was lost with its Kubernetes Node.
    #[serde(skip_serializing_if = "super::is_default")]
    pub automatic_orphaned_node_cleanup: bool,
    /// How long a lost Node or disk has to come back before its member is given up. Unset means 300.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub orphaned_node_grace_period_seconds: Option<i32>,
    /// Accepted so that older manifests apply. It has no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generic_upgrade: Option<GenericUpgrade>,
    /// Deprecated: tune the Nodes instead. Kernel settings, each as `key=value`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sysctls: Vec<String>,
    /// More flags for ScyllaDB, as `--name=value`, `--name value` or `--name`. Values may hold letters,
    /// digits and `_=.,:/+@%-`; put anything else in a rack's `scyllaConfig`. Flags that set a member's
    /// identity are refused.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub scylla_args: Option<String>,
    /// Change this text to restart every member, one at a time.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub force_redeployment_reason: Option<String>,
    /// Secrets with the credentials to pull the members' images.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// Fully qualified domains that clients reach the cluster under, for certificates and Ingress hosts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dns_domains: Vec<String>,
    /// Addresses of nodes in other datacenters, whose ring this one joins.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub external_seeds: Vec<String>,
    /// How long a stopping member goes on serving, so that load balancers can stop sending to it. Unset means
    /// 60 behind LoadBalancer Services, and else 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_termination_grace_period_seconds: Option<i32>,
    /// How long a member must have been ready to count as available. Unset means 60 behind LoadBalancer
    /// Services, and else 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_ready_seconds: Option<i32>,
    /// More Pod conditions that must hold before a member is ready.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub readiness_gates: Vec<PodReadinessGate>,
    /// Lets several members join at once. Needs ScyllaDB 2026.2.0 or later. Off when unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable_parallel_node_operations: Option<bool>,
    /// The Pods' network, name resolution and IP families.
    pub network: Network,
    /// Turns on Alternator, the DynamoDB-compatible API, even when empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alternator: Option<Alternator>,
    /// How clients and other nodes reach the members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expose_options: Option<ExposeOptions>,
    /// A Secret with the credentials that Scylla Manager logs in with: `username` and `password` for CQL,
    /// `alternatorAccessKeyId` and `alternatorSecretAccessKey` for Alternator, or both pairs. Unset means
    /// the role that the operator makes for Manager, if the cluster has passwords.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub manager_credentials_secret: Option<String>,
    /// Repairs for Scylla Manager to run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<RepairTask>,
    /// Backups for Scylla Manager to run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backups: Vec<BackupTask>,
    /// The bucket for backups, and the credentials for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup_storage: Option<BackupStorage>,
    /// The backup that a new cluster starts from. It is restored once, and the cluster is not Ready before that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap: Option<Bootstrap>,
}

impl Default for ScyllaClusterSpec {
    fn default() -> Self {
        Self {
            version: String::new(),
            repository: "docker.io/scylladb/scylla".into(),
            agent_version: "latest".into(),
            agent_repository: "docker.io/scylladb/scylla-manager-agent".into(),
            datacenter: Datacenter::default(),
            members_per_rack: None,
            decommission_hosts: Vec::new(),
            rollout: Rollout::default(),
            paused: false,
            stopped: false,
            deletion_protection: false,
            security: Security::default(),
            pod_disruption_budget: None,
            pod_metadata: None,
            developer_mode: false,
            cpuset: false,
            automatic_orphaned_node_cleanup: false,
            orphaned_node_grace_period_seconds: None,
            generic_upgrade: None,
            sysctls: Vec::new(),
            scylla_args: None,
            force_redeployment_reason: None,
            image_pull_secrets: Vec::new(),
            dns_domains: Vec::new(),
            external_seeds: Vec::new(),
            min_termination_grace_period_seconds: None,
            min_ready_seconds: None,
            readiness_gates: Vec::new(),
            enable_parallel_node_operations: None,
            network: Network::default(),
            alternator: None,
            expose_options: None,
            manager_credentials_secret: None,
            repairs: Vec::new(),
            backups: Vec::new(),
            backup_storage: None,
            bootstrap: None,
        }
    }
}

impl ScyllaClusterSpec {
    /// How many members the rack is to have, by its own `members` or by `membersPerRack`.
    pub fn members_of(&self, rack: &Rack) -> i32 {
        self.members_per_rack.filter(|_| rack.members > 0).unwrap_or(rack.members)
    }

    /// The type of the members' Services, with the default filled in.
    pub fn node_service_type(&self) -> NodeServiceType {
        let service = self.expose_options.as_ref().and_then(|options| options.node_service.as_ref());
        service.map(|service| service.type_).unwrap_or_default()
    }

    /// The address that members give to other nodes, with the default filled in.
    pub fn nodes_broadcast_type(&self) -> BroadcastType {
        self.broadcast_type(|options| options.nodes.as_ref())
    }

    /// The address that members give to clients, with the default filled in.
    pub fn clients_broadcast_type(&self) -> BroadcastType {
        self.broadcast_type(|options| options.clients.as_ref())
    }

    fn broadcast_type(&self, audience: fn(&BroadcastOptions) -> Option<&Broadcast>) -> BroadcastType {
        let options = self.expose_options.as_ref().and_then(|options| options.broadcast_options.as_ref());
        options.and_then(audience).map(|broadcast| broadcast.type_).unwrap_or_default()
    }
}

/// The members' PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DisruptionBudget {
    /// A number, or a percentage such as `25%`. Unset means 1. The operator's own restarts go by
    /// `spec.rollout` whatever this is, and stop while it is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrString>,
}

/// Upgrade settings of older manifests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GenericUpgrade {
    /// What follows a failed step. `Retry` is the only choice.
    pub failure_strategy: String,
    /// Deprecated, and without effect.
    pub poll_interval: String,
}

impl Default for GenericUpgrade {
    fn default() -> Self {
        Self { failure_strategy: "Retry".into(), poll_interval: "1s".into() }
    }
}
