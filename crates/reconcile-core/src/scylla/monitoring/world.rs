//! What monitoring-controller knows of one ScyllaDBMonitoring. Nothing is cached: the planner asks for each object.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use scylla_api::labels;
use scylla_api::v1alpha1::ScyllaDBMonitoringSpec;
use serde_json::Value;

use crate::object::text;
use crate::scylla::certificate::{KeyPair, Request};
use crate::scylla::{Declared, OperatorConfig};
use crate::{FieldManager, ObjectKey, Resource};

/// How monitoring-controller marks what it writes.
pub const FIELD_MANAGER: FieldManager = FieldManager::new("monitoring-controller", labels::MANAGED_HASH);
/// The kind of a ScyllaDBMonitoring.
pub const MONITORING: Resource =
    Resource::new("scylla.scylladb.com/v1alpha1", "ScyllaDBMonitoring", "scylladbmonitorings");

pub(super) const ACCOUNT: Resource = Resource::new("v1", "ServiceAccount", "serviceaccounts");
pub(super) const CONFIG_MAP: Resource = Resource::new("v1", "ConfigMap", "configmaps");
pub(super) const DEPLOYMENT: Resource = Resource::new("apps/v1", "Deployment", "deployments");
pub(super) const INGRESS: Resource = Resource::new("networking.k8s.io/v1", "Ingress", "ingresses");
pub(super) const ROLE: Resource = Resource::new("rbac.authorization.k8s.io/v1", "Role", "roles");
pub(super) const ROLE_BINDING: Resource =
    Resource::new("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");
pub(super) const SECRET: Resource = Resource::new("v1", "Secret", "secrets");
pub(super) const SERVICE: Resource = Resource::new("v1", "Service", "services");
pub(super) const PROMETHEUS: Resource =
    Resource::new("monitoring.coreos.com/v1", "Prometheus", "prometheuses");
pub(super) const RULE: Resource =
    Resource::new("monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules");
pub(super) const SERVICE_MONITOR: Resource =
    Resource::new("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors");

/// The kinds that it writes, and that every Kubernetes has.
pub const KUBERNETES_KINDS: [Resource; 8] =
    [ACCOUNT, CONFIG_MAP, DEPLOYMENT, INGRESS, ROLE, ROLE_BINDING, SECRET, SERVICE];
/// The others, whose CRDs may come at any time.
pub const PROMETHEUS_KINDS: [Resource; 3] = [PROMETHEUS, RULE, SERVICE_MONITOR];

/// A ScyllaDBMonitoring, usable or not.
pub type Monitoring = Declared<ScyllaDBMonitoringSpec>;

impl Monitoring {
    /// Takes any JSON.
    pub fn from_json(object: &Value) -> Self {
        Self::read(MONITORING, object, FIELD_MANAGER.name, |_, _| Vec::new())
    }
}

/// What the planner needs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// One object in the namespace.
    Object(ObjectKey),
    /// The ConfigMaps that this label selector picks. Some are the Go operator's dashboards.
    GoDashboards(String),
    /// A new key and certificate, for the Secret of this name.
    Certificate(String, Request),
}

/// All that is planned from.
pub struct World {
    /// The ScyllaDBMonitoring.
    pub monitoring: Arc<Monitoring>,
    /// Images, and the cluster domain.
    pub operator_config: OperatorConfig,
    /// The headless Service of the controllers, as `<name>.<namespace>`. Empty if there is none.
    pub operator_service: String,
    /// Whether the platform picks each Pod's user, as OpenShift does.
    pub assigns_user_ids: bool,
    /// The answers to [`Question::Object`].
    pub objects: BTreeMap<ObjectKey, Option<Value>>,
    /// The kinds whose CRD those answers have shown to be missing.
    pub missing_kinds: BTreeSet<Resource>,
    /// The answers to [`Question::Certificate`].
    pub issued: BTreeMap<String, Result<KeyPair, String>>,
    /// The answer to [`Question::GoDashboards`], from [`World::go_dashboard`].
    pub go_dashboards: Option<Vec<(String, String)>>,
    pub(super) now: Timestamp,
    pub(super) entropy: [u8; 32],
}

impl World {
    /// Grafana's password is made from `entropy`, which must be secret and random.
    pub fn new(
        monitoring: Arc<Monitoring>,
        operator_config: OperatorConfig,
        now: Timestamp,
        entropy: [u8; 32],
    ) -> Self {
        let (operator_service, assigns_user_ids, objects, missing_kinds, issued, go_dashboards) =
            Default::default();
        Self {
            monitoring,
            operator_config,
            operator_service,
            assigns_user_ids,
            objects,
            missing_kinds,
            issued,
            go_dashboards,
            now,
            entropy,
        }
    }

    /// The name of a ConfigMap and its folder in Grafana, if it holds the Go operator's dashboards.
    pub fn go_dashboard(config_map: &Value) -> Option<(String, String)> {
        let metadata = &config_map["metadata"];
        let folder =
            metadata["annotations"]["internal.scylla-operator.scylladb.com/dashboard-name"].as_str()?;
        Some((text(&metadata["name"]), folder.to_owned()))
    }

    /// The object of this kind whose name is the ScyllaDBMonitoring's and then `suffix`.
    pub(super) fn key(&self, kind: Resource, suffix: &str) -> ObjectKey {
        ObjectKey::new(kind, format!("{}{suffix}", self.monitoring.name))
    }
}
