//! The API server's objects in the cluster's namespace.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;

use reconcile_core::scylla::observed::Object;
use reconcile_core::scylla::{Kind, ObjectKey};
use serde_json::{Map, Value, json};

use crate::{digest, network};

/// A UID is a count of such thousands, and a remainder that the name gives.
const UID_SLOTS: u64 = 1000;

#[derive(Clone, Default)]
pub struct Store {
    pub namespace: &'static str,
    pub cluster: Option<Rc<Value>>,
    pub objects: BTreeMap<ObjectKey, Entry>,
    pub version: u64,
    status_parts: BTreeMap<&'static str, Rc<Value>>,
    uids_given: BTreeMap<u64, u64>,
}

/// An object, parsed once for each version.
#[derive(Clone)]
pub struct Entry {
    pub json: Rc<Value>,
    pub read: Arc<Object>,
    pub uid: u64,
    pub version: u64,
    pub is_deleting: bool,
    pub is_labelled: bool,
    /// The UID of its ScyllaCluster or StatefulSet.
    pub owner: Option<u64>,
    content: OnceCell<u64>,
}

/// Leaves out versions, which only say in what order things were written.
impl Hash for Store {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.cluster, &self.uids_given).hash(state);
        self.objects.values().for_each(|entry| entry.content().hash(state));
    }
}

pub fn uid_number(uid: &Value) -> Option<u64> {
    uid.as_str()?.strip_prefix("uid-")?.parse().ok()
}

impl Entry {
    fn new(kind: Kind, mut json: Rc<Value>, version: u64) -> Self {
        Rc::make_mut(&mut json)["metadata"]["resourceVersion"] = version.to_string().into();
        let metadata = &json["metadata"];
        Self {
            read: Arc::new(Object::read(kind, &json)),
            uid: uid_number(&metadata["uid"]).unwrap(),
            version,
            is_deleting: !metadata["deletionTimestamp"].is_null(),
            is_labelled: Object::cluster_of(&json) == Some("db"),
            owner: uid_number(&metadata["ownerReferences"][0]["uid"]),
            json,
            content: OnceCell::new(),
        }
    }

    fn content(&self) -> u64 {
        *self.content.get_or_init(|| {
            let fields = |map| Value::as_object(map).into_iter().flatten();
            let all = fields(&self.json).chain(fields(&self.json["metadata"]));
            digest(
                all.filter(|(name, _)| *name != "metadata" && *name != "resourceVersion").collect::<Vec<_>>(),
            )
        })
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.json["metadata"]["labels"][label].is_string()
    }
}

/// The `fieldsV1` of an apply, with every list atomic.
/// The entry in `managedFields` for a status that `manager` has applied.
pub(crate) fn status_entry(manager: &str, status: &Value) -> Value {
    let mut fields = field_tree(status);
    for condition in status["conditions"].as_array().into_iter().flatten() {
        fields["f:conditions"][format!("k:{}", json!({"type": condition["type"]}))] = json!({});
    }
    json!({"manager": manager, "operation": "Apply", "subresource": "status", "fieldsV1": {"f:status": fields}})
}

pub(crate) fn field_tree(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    fields.map(|(name, value)| (format!("f:{name}"), field_tree(value))).collect::<Map<_, _>>().into()
}

fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return *target = patch.clone() };
    for (name, value) in fields {
        if !value.is_null() {
            merge(&mut target[name], value);
        } else if let Some(map) = target.as_object_mut() {
            map.remove(name);
        }
    }
}

fn keep_others_keys(new: &mut Value, live: &Value, ours: &Value) {
    for part in ["labels", "annotations"] {
        for (name, value) in live["metadata"][part].as_object().into_iter().flatten() {
            if new["metadata"][part].get(name).is_none()
                && ours["f:metadata"][format!("f:{part}")].get(format!("f:{name}")).is_none()
            {
                new["metadata"][part][name] = value.clone();
            }
        }
    }
}

fn would_change(target: &Value, patch: &Value) -> bool {
    patch.as_object().map_or_else(
        || target != patch,
        |fields| fields.iter().any(|(name, value)| would_change(&target[name], value)),
    )
}

impl Store {
    pub(crate) fn next_version(&mut self) -> u64 {
        self.version += 1;
        self.version
    }

    /// The same whatever else was made meanwhile, so that two orders of events can meet in one state.
    fn next_uid(&mut self, name: impl Hash) -> u64 {
        let slot = digest(name) % UID_SLOTS;
        let given = self.uids_given.entry(slot).or_default();
        *given += 1;
        *given * UID_SLOTS + slot
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.objects.get(&kind.named(name)).map(|entry| &*entry.json)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&ObjectKey, &Entry)> {
        self.objects.range(kind.named("")..).take_while(move |(key, _)| key.kind == kind)
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        self.of_kind(kind).map(|(key, _)| key.name.clone()).collect()
    }

    pub fn set_spec(&mut self, spec: Value) {
        self.next_version();
        if self.cluster.is_none() {
            let uid = format!("uid-{}", self.next_uid("the cluster"));
            let metadata = json!({"namespace": self.namespace, "name": "db", "uid": uid, "generation": 0});
            self.cluster = Some(Rc::new(json!({"metadata": metadata})));
        }
        let cluster = Rc::make_mut(self.cluster.as_mut().unwrap());
        cluster["metadata"]["generation"] = (cluster["metadata"]["generation"].as_u64().unwrap() + 1).into();
        cluster["spec"] = spec;
    }

    /// Each manager's part replaces its earlier one. Conditions are merged by type.
    pub fn set_status(&mut self, manager: &'static str, uid: &str, part: Value) {
        let Some(cluster) = self.cluster.as_mut().filter(|cluster| cluster["metadata"]["uid"] == uid) else {
            return;
        };
        let cluster = Rc::make_mut(cluster);
        if cluster["status"].is_null() {
            self.status_parts.clear();
        }
        self.status_parts.insert(manager, Rc::new(part));
        let (mut status, mut entries, mut conditions) = (json!({}), Vec::new(), Vec::new());
        for (manager, part) in &self.status_parts {
            conditions.extend(part["conditions"].as_array().into_iter().flatten().cloned());
            status.as_object_mut().unwrap().extend(part.as_object().unwrap().clone());
            entries.push(status_entry(manager, part));
        }
        status["conditions"] = conditions.into();
        (cluster["status"], cluster["metadata"]["managedFields"]) = (status, entries.into());
        self.version += 1;
    }

    pub fn wipe_status(&mut self) {
        if let Some(cluster) = self.cluster.as_mut().map(Rc::make_mut) {
            (cluster["status"], cluster["metadata"]["managedFields"]) = (Value::Null, Value::Null);
        }
    }

    pub fn create(&mut self, key: ObjectKey, mut object: Value) -> u64 {
        let (version, uid) = (self.next_version(), self.next_uid(&key));
        object["metadata"]["name"] = key.name.clone().into();
        object["metadata"]["uid"] = format!("uid-{uid}").into();
        if key.kind == Kind::Service && object["spec"]["clusterIP"] != "None" {
            object["spec"]["clusterIP"] = network::address(network::SERVICES, uid).into();
        }
        let entry = Entry::new(key.kind, Rc::new(object), version);
        self.objects.insert(key, entry);
        uid
    }

    fn rewrite(&mut self, key: &ObjectKey, change: impl FnOnce(&mut Rc<Value>)) {
        let Some((key, Entry { mut json, .. })) = self.objects.remove_entry(key) else { return };
        change(&mut json);
        let entry = Entry::new(key.kind, json, self.next_version());
        self.objects.insert(key, entry);
    }

    fn replace(&mut self, key: &ObjectKey, new: Value) {
        if self.objects.get(key).is_some_and(|old| *old.json != new) {
            self.rewrite(key, |json| *json = Rc::new(new));
        }
    }

    /// Changes an object if it exists. Its version moves only if it really changes.
    pub fn modify(&mut self, key: &ObjectKey, change: impl FnOnce(&mut Value)) {
        let Some(mut new) = self.objects.get(key).map(|old| Value::clone(&old.json)) else { return };
        change(&mut new);
        self.replace(key, new);
    }

    /// A JSON merge patch.
    pub fn patch(&mut self, key: &ObjectKey, patch: &Value) {
        if self.objects.get(key).is_some_and(|old| would_change(&old.json, patch)) {
            self.rewrite(key, |json| {
                let json = Rc::make_mut(json);
                merge(json, patch);
                if key.kind == Kind::StatefulSet && !patch["spec"].is_null() {
                    json["metadata"]["generation"] =
                        (json["metadata"]["generation"].as_u64().unwrap() + 1).into();
                }
            });
        }
    }

    /// At once, whatever holds it.
    pub fn remove(&mut self, kind: Kind, name: &str) {
        self.version += u64::from(self.objects.remove(&kind.named(name)).is_some());
    }

    /// A claim waits for its protection to be lifted, and a scheduled Pod for its kubelet.
    pub fn delete(&mut self, key: &ObjectKey) {
        let is_scheduled = self.objects.get(key).is_some_and(|pod| pod.json["spec"]["nodeName"].is_string());
        if key.kind == Kind::PersistentVolumeClaim || is_scheduled {
            self.patch(key, &json!({"metadata": {"deletionTimestamp": "2026-01-02T00:00:00Z"}}));
        } else {
            self.remove(key.kind, &key.name);
        }
    }

    /// The object stays until the garbage collector has freed what it owns.
    pub fn orphan(&mut self, key: &ObjectKey) {
        self.patch(
            key,
            &json!({"metadata": {"deletionTimestamp": "2026-01-02T00:00:00Z", "finalizers": ["orphan"]}}),
        );
    }

    pub fn is_at(&self, key: &ObjectKey, version: &str) -> bool {
        self.objects.get(key).is_some_and(|entry| entry.read.version == version)
    }

    /// Server-side apply: what we applied before goes, and what others set stays.
    pub fn apply(&mut self, key: &ObjectKey, mut new: Value) {
        let fields = field_tree(&new);
        let is_roles = new["metadata"]["labels"]["scylla-operator.scylladb.com/secret-type"] == "role";
        let manager = if is_roles { "schema-controller" } else { "cluster-controller" };
        new["metadata"]["managedFields"] = json!([{"manager": manager, "operation": "Apply"}]);
        new["metadata"]["managedFields"][0]["fieldsV1"] = fields;
        let Some(live) = self.objects.get(key).map(|entry| &*entry.json) else {
            new["metadata"]["generation"] = 1.into();
            self.create(key.clone(), new);
            return;
        };
        let ours = &live["metadata"]["managedFields"][0]["fieldsV1"];
        keep_others_keys(&mut new, live, ours);
        if key.kind == Kind::StatefulSet {
            keep_others_keys(
                &mut new["spec"]["template"],
                &live["spec"]["template"],
                &ours["f:spec"]["f:template"],
            );
        }
        if key.kind == Kind::Service {
            new["spec"]["clusterIP"] = live["spec"]["clusterIP"].clone();
        }
        let [claims, live_claims] = [&new, live].map(|set| &set["spec"]["volumeClaimTemplates"]);
        assert_eq!(claims, live_claims, "they are immutable");
        let generation =
            live["metadata"]["generation"].as_u64().unwrap_or(1) + u64::from(new["spec"] != live["spec"]);
        new["metadata"]["generation"] = generation.into();
        for field in ["uid", "resourceVersion"] {
            new["metadata"][field] = live["metadata"][field].clone();
        }
        new["status"] = live["status"].clone();
        self.replace(key, new);
    }
}
