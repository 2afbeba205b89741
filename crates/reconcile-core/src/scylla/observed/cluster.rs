use scylla_api::v1::{Rack, ScyllaClusterSpec};
use scylla_api::{FieldError, Flag, labels, names};
use serde::Deserialize;
use serde_json::Value;

use super::{FIELD_MANAGER, Strings, items, strings, text};
use crate::scylla::{Kind, ObjectKey};
use crate::{Condition, Fingerprint, extract_owned, managed_fields};

/// Deployment tools prune or fight over objects that carry their marks but aren't in their manifests.
const TRACKING_DOMAINS: [&str; 6] =
    ["argoproj.io", "fluxcd.io", "helm.sh", "k14s.io", "kubectl.kubernetes.io", "config.k8s.io"];
const TRACKING_KEYS: [&str; 3] =
    ["app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "applyset.kubernetes.io/part-of"];

/// The defaults, and what the Go operator's chart names whether or not they exist.
pub(crate) const USUAL_CONFIG_NAMES: [&str; 3] =
    ["scylla-config", "scylla-agent-config-secret", "scylla-agent-config"];

/// A ScyllaCluster, usable or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cluster {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// The generation of its spec.
    pub generation: i64,
    /// Its status conditions, whoever wrote them.
    pub conditions: Vec<Condition>,
    pub(crate) deleting: bool,
    pub(crate) paused: bool,
    pub(crate) may_under_replicate: bool,
    /// The version that it may go to by any path.
    pub(crate) forced_version: String,
    /// Of all that its objects are built from.
    pub(crate) inputs: Fingerprint,
    pub(crate) inherited_labels: Strings,
    pub(crate) inherited_annotations: Strings,
    pub(crate) spec: Result<ValidSpec, Vec<FieldError>>,
    /// Of our part of the status.
    pub(crate) reported: Option<Fingerprint>,
}

/// A spec that has passed validation.
#[derive(Clone, Debug)]
pub(crate) struct ValidSpec {
    pub spec: ScyllaClusterSpec,
    pub flags: Vec<Flag>,
}

impl Cluster {
    /// Reads and validates a ScyllaCluster as the API server returns it.
    pub fn read(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let name = text(&metadata["name"]);
        let conditions = items(&object["status"]["conditions"]).iter();
        Self {
            namespace: text(&metadata["namespace"]),
            uid: text(&metadata["uid"]),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            conditions: conditions.filter_map(|condition| Condition::deserialize(condition).ok()).collect(),
            deleting: !metadata["deletionTimestamp"].is_null(),
            paused: object["spec"]["paused"] == true,
            forced_version: text(&metadata["annotations"][labels::ALLOW_UNSUPPORTED_UPGRADE]),
            may_under_replicate: metadata["annotations"][labels::ALLOW_UNDER_REPLICATION] == "true",
            inputs: Fingerprint::of(
                &["uid", "labels", "annotations"]
                    .iter()
                    .map(|part| &metadata[part])
                    .chain([&object["spec"]])
                    .cloned()
                    .collect(),
            ),
            inherited_labels: inheritable(&metadata["labels"]),
            inherited_annotations: inheritable(&metadata["annotations"]),
            spec: validate(&name, &object["spec"]),
            reported: applied_status(object, FIELD_MANAGER).map(status_fingerprint),
            name,
        }
    }

    /// Whether a rack takes its config from this ConfigMap or Secret, so that an edit to it is news.
    pub fn uses_config(&self, key: &ObjectKey) -> bool {
        let mut racks = self.spec.iter().flat_map(|valid| &valid.spec.datacenter.racks);
        racks.any(|rack| config_sources(rack).contains(key))
    }

    /// Whether a Pod or StatefulSet of this name may be one of its own, of any rack.
    pub fn may_own(&self, name: &str) -> bool {
        let datacenter = self.spec.as_ref().map(|valid| &valid.spec.datacenter.name);
        name.starts_with(
            &datacenter.map_or_else(|_| self.name.clone(), |dc| names::stateful_set(&self.name, dc, "")),
        )
    }

    /// Whether `status` is what the cluster controller has already written.
    pub fn has_status(&self, status: &Value) -> bool {
        self.reported == Some(status_fingerprint(status.clone()))
    }
}

/// The user's ConfigMap for ScyllaDB, and Secret for the agent. They need not exist.
pub(crate) fn config_sources(rack: &Rack) -> [ObjectKey; 2] {
    [
        Kind::ConfigMap.named(rack.scylla_config.as_deref().unwrap_or(USUAL_CONFIG_NAMES[0])),
        Kind::Secret.named(rack.scylla_agent_config.as_deref().unwrap_or(USUAL_CONFIG_NAMES[1])),
    ]
}

/// The part of the status that `manager` has written.
pub(crate) fn applied_status(object: &Value, manager: &str) -> Option<Value> {
    let fields = &managed_fields(object, manager, Some("status"))?["f:status"];
    // With no field below it, the entry is for an empty status, not for the whole of it.
    fields.as_object()?.keys().any(|key| key != ".").then(|| extract_owned(&object["status"], fields))
}

/// The server may keep conditions in another order than ours.
pub(crate) fn status_fingerprint(mut status: Value) -> Fingerprint {
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        conditions.sort_by(|a, b| a["type"].as_str().cmp(&b["type"].as_str()));
    }
    Fingerprint::of(&status)
}

fn validate(name: &str, spec: &Value) -> Result<ValidSpec, Vec<FieldError>> {
    let spec = scylla_api::decode_spec(spec).map_err(|error| vec![error])?;
    let errors = scylla_api::validate(name, &spec);
    if !errors.is_empty() {
        return Err(errors);
    }
    let arguments = spec.scylla_args.as_deref().unwrap_or_default();
    let flags = scylla_api::parse_scylla_args(arguments).map_err(|error| vec![error])?;
    Ok(ValidSpec { spec, flags })
}

fn inheritable(map: &Value) -> Strings {
    let mut map = strings(map);
    map.retain(|key, _| {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let is_ours = domain == "scylla" || domain.ends_with("scylla-operator.scylladb.com");
        let is_tracking = TRACKING_KEYS.contains(&key.as_str())
            || TRACKING_DOMAINS.iter().any(|tracking| domain.ends_with(tracking));
        !is_ours && !is_tracking
    });
    map
}
