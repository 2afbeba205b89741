//! Claims, PersistentVolumes and Nodes. The last two aren't ours, so they are read only when needed.

use jiff::Timestamp;
use scylla_api::k8s_openapi::api::core::v1::Taint;
use scylla_api::v1::Storage;
use scylla_api::{Quantity, labels};
use scylla_protocol::security::Security;
use scylla_protocol::{HostRecord, decode};
use serde::Deserialize;
use serde_json::Value;

use super::choices::Protection;
use super::json::{Strings, items, optional_text, strings, text, time};
use crate::Fingerprint;
use crate::scylla::Image;

/// A CSI provisioner removes this once it has erased the disk, which one that died with it never does.
const PROVISIONER_FINALIZER: &str = "external-provisioner.volume.kubernetes.io/finalizer";

#[derive(Clone, Debug)]
pub(crate) struct Claim {
    /// Absent only while no volume was ever assigned, so that it can't hold data.
    pub volume: Option<String>,
    pub created: Option<Timestamp>,
    pub record: Option<HostRecord>,
    /// What its member was last Ready with.
    pub image: Option<Image>,
    pub shards: Option<u32>,
    pub settings: Option<Fingerprint>,
    /// What its member last ran with.
    pub security: Option<Security>,
    pub protection: Protection,
    pub is_bootstrapped: bool,
    pub was_made_empty: bool,
    owner: Option<i64>,
    /// The [`asked_storage`] of its template, if it was made while its rack allowed moves.
    pub asked_storage: Option<String>,
    pub storage_class: Option<String>,
    /// What it asks for.
    pub capacity: Option<Quantity>,
    /// What its volume has so far.
    pub actual_capacity: Option<Quantity>,
    /// What Kubernetes says about its growth.
    pub resize_news: Option<String>,
}

impl Claim {
    pub fn tells_of_host(&self) -> bool {
        self.record.is_some() || self.image.is_some()
    }

    /// The ID of the user who owns its files, if anything is on record about it.
    pub fn file_owner(&self) -> Option<i64> {
        self.owner.or(self.tells_of_host().then_some(0))
    }

    pub(super) fn read(object: &Value) -> Self {
        let (annotations, spec, status) =
            (&object["metadata"]["annotations"], &object["spec"], &object["status"]);
        Self {
            volume: optional_text(&spec["volumeName"]),
            created: time(&object["metadata"]["creationTimestamp"]),
            record: HostRecord::read(annotations),
            image: optional_text(&annotations[labels::IMAGE]).map(Image),
            shards: text(&annotations[labels::SHARDS]).parse().ok(),
            settings: text(&annotations[labels::POD_SETTINGS]).parse().ok(),
            security: decode(&annotations[labels::SECURITY]),
            protection: decode(&annotations[labels::PROTECTION]).unwrap_or_default(),
            is_bootstrapped: annotations[labels::BOOTSTRAPPED] == "true",
            was_made_empty: annotations[labels::MADE_EMPTY] == "true",
            owner: text(&annotations[labels::FILE_OWNER]).parse().ok(),
            asked_storage: optional_text(&annotations[labels::ASKED_STORAGE]),
            storage_class: optional_text(&spec["storageClassName"]),
            capacity: text(&spec["resources"]["requests"]["storage"]).parse().ok(),
            actual_capacity: text(&status["capacity"]["storage"]).parse().ok(),
            resize_news: items(&status["conditions"])
                .iter()
                .find_map(|found| optional_text(&found["message"])),
        }
    }
}

/// A class and a size, in one spelling.
pub(crate) fn asked_storage(storage: &Storage) -> String {
    let size = storage.capacity.parse::<Quantity>().unwrap_or_default();
    format!("{size} {}", storage.storage_class_name.as_deref().unwrap_or_default()).trim_end().to_owned()
}

/// How to find one Node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct NodeQuery {
    /// The label that has `value`. Without one, `value` is the Node's name.
    pub label: Option<String>,
    /// The label's value, or the name.
    pub value: String,
}

impl NodeQuery {
    pub(crate) fn named(name: &str) -> Self {
        Self { label: None, value: name.to_owned() }
    }

    pub(crate) fn finds(&self, node: &Node) -> bool {
        self.label.as_ref().map_or(Some(&node.name), |label| node.labels.get(label)) == Some(&self.value)
    }
}

/// A Node.
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) name: String,
    pub(crate) labels: Strings,
    /// Those that keep a new Pod off it.
    pub(crate) taints: Vec<Taint>,
    pub(crate) is_ready: bool,
    pub(crate) created: Option<Timestamp>,
}

impl Node {
    /// Reads a Node as the API server returns it.
    pub fn read(object: &Value) -> Self {
        let is_ready = items(&object["status"]["conditions"])
            .iter()
            .any(|c| c["type"] == "Ready" && c["status"] == "True");
        let metadata = &object["metadata"];
        Self {
            name: text(&metadata["name"]),
            labels: strings(&metadata["labels"]),
            taints: items(&object["spec"]["taints"])
                .iter()
                .filter_map(|taint| Taint::deserialize(taint).ok())
                .filter(|taint| taint.effect != "PreferNoSchedule")
                .collect(),
            is_ready,
            created: time(&metadata["creationTimestamp"]),
        }
    }

    pub(crate) fn is_cordoned(&self) -> bool {
        self.taints.iter().any(|taint| taint.key == "node.kubernetes.io/unschedulable")
    }
}

/// A PersistentVolume.
#[derive(Clone, Debug)]
pub struct Volume {
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) version: String,
    pub(crate) created: Option<Timestamp>,
    pub(crate) released: Option<Timestamp>,
    /// The one machine that it is on. A network volume has none.
    pub(crate) home: Option<NodeQuery>,
    /// The labels that every Node which can mount it has, such as its zone.
    pub(crate) topology: Strings,
    /// Present if it is deleted and waits for its provisioner: the finalizers beside that one's.
    pub(crate) other_finalizers: Option<Vec<String>>,
    is_released: bool,
    disposable_for: Option<(String, String)>,
}

impl Volume {
    /// Reads a PersistentVolume as the API server returns it.
    pub fn read(object: &Value) -> Self {
        let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
        let finalizers: Vec<_> = items(&metadata["finalizers"]).iter().map(text).collect();
        let awaits_provisioner = !metadata["deletionTimestamp"].is_null()
            && finalizers.iter().any(|name| name == PROVISIONER_FINALIZER);
        let other_finalizers = awaits_provisioner
            .then(|| finalizers.into_iter().filter(|name| name != PROVISIONER_FINALIZER).collect());
        let terms = items(&spec["nodeAffinity"]["required"]["nodeSelectorTerms"]);
        let is_disposable = (status["phase"] == "Released" || status["phase"] == "Bound")
            && spec["persistentVolumeReclaimPolicy"] == "Delete"
            && (metadata["deletionTimestamp"].is_null() || other_finalizers.is_some());
        Self {
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            version: text(&metadata["resourceVersion"]),
            created: time(&metadata["creationTimestamp"]),
            released: time(&status["lastPhaseTransitionTime"]),
            home: home(terms),
            topology: topology(terms),
            other_finalizers,
            is_released: status["phase"] == "Released",
            disposable_for: is_disposable
                .then(|| (text(&spec["claimRef"]["namespace"]), text(&spec["claimRef"]["name"]))),
        }
    }

    /// Whether it is a local volume of this Node.
    pub fn is_on(&self, node: &Node) -> bool {
        self.home.as_ref().is_some_and(|home| home.finds(node))
    }

    /// The namespace and name of its last claim, if it is Released and meant to be deleted.
    pub fn abandoned_by(&self) -> Option<(&str, &str)> {
        self.disposable_for().filter(|_| self.is_released)
    }

    /// The namespace and name of its claim, present or past, if it is meant to go with that.
    pub(crate) fn disposable_for(&self) -> Option<(&str, &str)> {
        self.disposable_for.as_ref().map(|(namespace, name)| (namespace.as_str(), name.as_str()))
    }
}

fn only_value(rule: &Value) -> Option<String> {
    match items(&rule["values"]) {
        [value] if rule["operator"] == "In" => Some(text(value)),
        _ => None,
    }
}

fn topology(terms: &[Value]) -> Strings {
    let [term] = terms else { return Strings::new() };
    items(&term["matchExpressions"])
        .iter()
        .filter_map(|rule| Some((text(&rule["key"]), only_value(rule)?)))
        .collect()
}

/// Drivers name their own label for a machine. One for a zone or a pool must not pass for it.
fn home(terms: &[Value]) -> Option<NodeQuery> {
    let [term] = terms else { return None };
    let by_name =
        items(&term["matchFields"]).iter().filter(|rule| rule["key"] == "metadata.name").find_map(only_value);
    by_name.map(|name| NodeQuery::named(&name)).or_else(|| {
        items(&term["matchExpressions"]).iter().find_map(|rule| {
            let label = text(&rule["key"]);
            let is_machine = matches!(
                label.rsplit('/').next()?,
                "hostname" | "node" | "nodename" | "nodeid" | "node-name" | "node-id"
            );
            Some(NodeQuery { value: only_value(rule).filter(|_| is_machine)?, label: Some(label) })
        })
    })
}
