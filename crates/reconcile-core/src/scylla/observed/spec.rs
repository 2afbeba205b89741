//! A ScyllaCluster's spec, and which parts of it are invalid.

use scylla_api::v1::{NodeServiceType, Rack, ScyllaClusterSpec};
use scylla_api::{FieldError, Flag};
use serde_json::Value;

use super::workload::shards;
use crate::scylla::{Kind, ObjectKey};

/// The defaults, and what the Go operator's chart names whether or not they exist.
pub(crate) const USUAL_CONFIG_NAMES: [&str; 3] =
    ["scylla-config", "scylla-agent-config-secret", "scylla-agent-config"];

/// Load balancers are slow to notice that a member has come or gone.
const LOAD_BALANCER_SECONDS: i32 = 60;

/// A spec that can be planned from.
#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub spec: ScyllaClusterSpec,
    pub flags: Vec<Flag>,
    /// Each holds up only its own part.
    pub mistakes: Vec<(Part, FieldError)>,
}

/// A part of the spec that the rest can go on without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Tasks,
    Budget,
    Ingresses,
    MemberServices,
    /// The Pod template of every rack.
    Templates,
    /// The Pod template of the rack with this index.
    Template(usize),
}

impl Part {
    /// `None` for a field that decides which members there are, or how they find each other.
    fn of(field: &str) -> Option<Self> {
        let steps: Vec<_> = field.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect();
        Some(match *steps.strip_prefix(&["spec"])? {
            ["backups" | "repairs" | "bootstrap" | "managerCredentialsSecret", ..] => Self::Tasks,
            ["podDisruptionBudget", ..] => Self::Budget,
            ["exposeOptions", "cql", ..] => Self::Ingresses,
            ["exposeOptions", "nodeService", ..] | ["datacenter", "racks", _, "exposeOptions", ..] => {
                Self::MemberServices
            }
            ["version" | "repository" | "agentVersion" | "agentRepository"]
            | ["scyllaArgs" | "sysctls" | "readinessGates" | "podMetadata" | "backupStorage", ..]
            | ["security", "servingCertificateSecret"]
            | ["network", "dnsPolicy"] => Self::Templates,
            ["datacenter", "racks", index, "resources" | "agentResources" | "sidecarResources", ..]
            | ["datacenter", "racks", index, "volumes" | "volumeMounts" | "agentVolumeMounts", ..]
            | ["datacenter", "racks", index, "storage", "metadata", ..] => {
                Self::Template(index.parse().ok()?)
            }
            _ => return None,
        })
    }
}

impl Spec {
    /// Fails if a mistake holds up the whole cluster.
    pub(super) fn read(name: &str, spec: &Value) -> Result<Self, Vec<FieldError>> {
        let mut spec = scylla_api::decode_spec(spec).map_err(|error| vec![error])?;
        // A rack is large, and this is kept for every cluster.
        spec.datacenter.racks.shrink_to_fit();
        let errors = scylla_api::validate(name, &spec);
        let parts: Option<Vec<_>> = errors.iter().map(|error| Part::of(&error.field)).collect();
        let Some(parts) = parts else { return Err(errors) };
        let flags = scylla_api::parse_scylla_args(spec.scylla_args.as_deref().unwrap_or_default());
        Ok(Self { flags: flags.unwrap_or_default(), spec, mistakes: parts.into_iter().zip(errors).collect() })
    }

    pub fn shards(&self, rack: &Rack) -> Option<u32> {
        let smp = self.flags.iter().rfind(|flag| flag.name == "--smp").and_then(|flag| flag.value.as_deref());
        let limit = rack.resources.limits.as_ref().and_then(|limits| limits.get("cpu"));
        shards(smp, limit.map(|cpus| cpus.0.as_str()))
    }

    pub fn min_ready_seconds(&self) -> i32 {
        self.spec.min_ready_seconds.unwrap_or(self.default_seconds(5))
    }

    /// How long a member goes on serving after it has been told to stop.
    pub fn linger_seconds(&self) -> i32 {
        self.spec.min_termination_grace_period_seconds.unwrap_or(self.default_seconds(0))
    }

    fn default_seconds(&self, otherwise: i32) -> i32 {
        let has_load_balancers = self.spec.node_service_type() == NodeServiceType::LoadBalancer;
        if has_load_balancers { LOAD_BALANCER_SECONDS } else { otherwise }
    }
}

/// The user's ConfigMap for ScyllaDB, and Secret for the agent. They need not exist.
pub(crate) fn config_sources(rack: &Rack) -> [ObjectKey; 2] {
    [
        Kind::ConfigMap.named(rack.scylla_config.as_deref().unwrap_or(USUAL_CONFIG_NAMES[0])),
        Kind::Secret.named(rack.scylla_agent_config.as_deref().unwrap_or(USUAL_CONFIG_NAMES[1])),
    ]
}
