//! A ScyllaCluster.

use std::collections::BTreeMap;
use std::ops::Deref;

use jiff::Timestamp;
use scylla_api::{FieldError, labels, names};
use serde_json::Value;

use super::json::{Strings, items, strings, text, time};
use super::object::FIELD_MANAGER;
use super::spec::{Spec, config_sources};
use crate::scylla::{CLUSTER, Kind, ObjectKey};
use crate::{Fingerprint, Owner};

/// Deployment tools prune or fight over objects that carry their marks but aren't in their manifests.
const TRACKING_DOMAINS: [&str; 6] =
    ["argoproj.io", "fluxcd.io", "helm.sh", "k14s.io", "kubectl.kubernetes.io", "config.k8s.io"];
const TRACKING_KEYS: [&str; 3] =
    ["app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "applyset.kubernetes.io/part-of"];

/// The condition that says whether the rows of `spec.bootstrap` are there.
pub(crate) const BOOTSTRAPPED: &str = "Bootstrapped";

/// Whether the ScyllaCluster has `spec.bootstrap`, and its status doesn't say that it has the rows.
pub(crate) fn is_bootstrapping(cluster: &Value) -> bool {
    let is_done = |condition: &Value| condition["type"] == BOOTSTRAPPED && condition["status"] == "True";
    cluster["spec"]["bootstrap"].is_object() && !items(&cluster["status"]["conditions"]).iter().any(is_done)
}

/// Whether another ScyllaCluster has made this one to verify a backup. Nothing of it outlives it.
fn is_scratch(cluster: &Value) -> bool {
    let metadata = &cluster["metadata"];
    let is_maker = |owner: &Value| {
        owner["kind"] == CLUSTER.kind
            && owner["controller"] == true
            && metadata["name"] == names::scratch_cluster(&text(&owner["name"]))
    };
    metadata["annotations"][labels::VERIFIES].is_string()
        && items(&metadata["ownerReferences"]).iter().any(is_maker)
}

/// A ScyllaCluster, usable or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cluster {
    owner: Owner,
    pub(crate) paused: bool,
    pub(crate) is_scratch: bool,
    pub(crate) may_under_replicate: bool,
    pub(crate) may_lose_shards: bool,
    pub(crate) may_disconnect_clients: bool,
    pub(crate) may_fill_disks: bool,
    /// The ID of the paused rollout that may go on.
    pub(crate) continued_rollout: String,
    /// The version that it may go to by any path.
    pub(crate) forced_version: String,
    /// Of all that its objects are built from.
    pub(crate) inputs: Fingerprint,
    pub(crate) inherited_labels: Strings,
    pub(crate) inherited_annotations: Strings,
    pub(crate) spec: Result<Spec, Vec<FieldError>>,
    pub(crate) last_progress: Option<Timestamp>,
    /// The word in `status.state`.
    pub(crate) last_state: String,
    /// The percentage of each member's volume that the status shows as used.
    pub disk_use: BTreeMap<String, u8>,
}

impl Deref for Cluster {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

impl Cluster {
    /// Reads and validates a ScyllaCluster as the API server returns it.
    pub fn read(object: &Value) -> Self {
        let (metadata, mut owner) = (&object["metadata"], Owner::read(object, FIELD_MANAGER.name));
        // The CRD's defaults have no true time.
        owner.conditions.retain(|condition| condition.last_transition_time != Timestamp::UNIX_EPOCH);
        let disk_use = |member: &Value| {
            Some((text(&member["name"]), member["diskUsedPercent"].as_u64()?.try_into().ok()?))
        };
        Self {
            last_progress: time(&object["status"]["lastProgressTime"]),
            last_state: text(&object["status"]["state"]),
            disk_use: items(&object["status"]["memberStatuses"]).iter().filter_map(disk_use).collect(),
            is_scratch: is_scratch(object),
            paused: object["spec"]["paused"] == true,
            forced_version: text(&metadata["annotations"][labels::ALLOW_UNSUPPORTED_UPGRADE]),
            may_under_replicate: metadata["annotations"][labels::ALLOW_UNDER_REPLICATION] == "true",
            may_lose_shards: metadata["annotations"][labels::ALLOW_FEWER_SHARDS] == "true",
            may_disconnect_clients: metadata["annotations"][labels::ALLOW_DISCONNECTING_CLIENTS] == "true",
            may_fill_disks: metadata["annotations"][labels::ALLOW_FILLING_DISKS] == "true",
            continued_rollout: text(&metadata["annotations"][labels::CONTINUE_ROLLOUT]),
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
            spec: Spec::read(&owner.name, &object["spec"]),
            owner,
        }
    }

    /// Whether a rack takes its config from this ConfigMap or Secret, so that an edit to it is news.
    pub fn uses_config(&self, key: &ObjectKey) -> bool {
        let mut racks = self.spec.iter().flat_map(|valid| &valid.spec.datacenter.racks);
        racks.any(|rack| config_sources(rack).contains(key))
    }

    /// Whether it is one of the cluster's CAs.
    pub fn is_authority(&self, key: &ObjectKey) -> bool {
        let authorities = [names::client_ca, names::serving_ca, names::alternator_ca, names::internode_ca];
        key.kind == Kind::Secret && authorities.iter().any(|of| of(&self.name) == key.name)
    }

    /// The Secret with the superuser's login.
    pub(crate) fn superuser_secret(&self) -> String {
        let named = self.spec.as_ref().ok().and_then(|valid| valid.spec.security.superuser_secret.clone());
        named.unwrap_or_else(|| names::superuser(&self.name))
    }

    /// The Secrets with the user's own serving certificates.
    pub(crate) fn users_certificates(&self) -> impl Iterator<Item = &str> {
        let for_cql =
            self.spec.iter().filter_map(|valid| valid.spec.security.serving_certificate_secret.as_deref());
        for_cql.chain(self.alternator_certificate())
    }

    /// Whether it is the superuser's login or one of those certificates, whoever has made it.
    pub fn reads_secret(&self, key: &ObjectKey) -> bool {
        key.kind == Kind::Secret
            && (key.name == self.superuser_secret() || self.users_certificates().any(|name| name == key.name))
    }

    /// The Secret with the user's own certificate for Alternator.
    pub(crate) fn alternator_certificate(&self) -> Option<&str> {
        let certificate = self.spec.as_ref().ok()?.spec.alternator.as_ref()?.serving_certificate.as_ref()?;
        let options =
            certificate.user_managed_options.as_ref().filter(|_| certificate.type_ == "UserManaged")?;
        Some(&options.secret_name)
    }

    /// Whether a Pod or StatefulSet of this name may be one of its own, of any rack.
    pub fn may_own(&self, name: &str) -> bool {
        let datacenter = self.spec.as_ref().map(|valid| &valid.spec.datacenter.name);
        name.starts_with(
            &datacenter.map_or_else(|_| self.name.clone(), |dc| names::stateful_set(&self.name, dc, "")),
        )
    }

    /// All that is wrong with its spec.
    pub(crate) fn mistakes(&self) -> Vec<&FieldError> {
        match &self.spec {
            Ok(spec) => spec.mistakes.iter().map(|(_, mistake)| mistake).collect(),
            Err(mistakes) => mistakes.iter().collect(),
        }
    }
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
