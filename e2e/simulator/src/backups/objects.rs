//! The API server, its garbage collector, and a cluster controller that has nothing to wait for.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reconcile_core::scylla::CLUSTER;
use reconcile_core::scylla::backup::FIELD_MANAGER;
use reconcile_core::{Action, Resource};
use scylla_api::json::merge;
use serde_json::{Value, json};

use crate::store::status_entry;

/// By kind and `namespace/name`.
#[derive(Clone, Default)]
pub struct Objects {
    all: BTreeMap<(Resource, String), Value>,
    pub version: usize,
}

impl Objects {
    pub fn get(&self, kind: Resource, name: &str) -> Option<&Value> {
        self.all.get(&(kind, name.to_owned()))
    }

    pub fn names(&self, kind: Resource) -> Vec<String> {
        self.all.keys().filter(|(own, _)| *own == kind).map(|(_, name)| name.clone()).collect()
    }

    fn cluster_of(object: &Value) -> Option<String> {
        Some(format!("{}/{}", object["metadata"]["namespace"].as_str()?, object["spec"]["cluster"].as_str()?))
    }

    pub(super) fn of_cluster(&self, kind: Resource, cluster: &str) -> Vec<Value> {
        let own = self.all.iter().filter(|((own, _), object)| {
            *own == kind && Self::cluster_of(object).as_deref() == Some(cluster)
        });
        own.map(|(_, object)| object.clone()).collect()
    }

    pub(super) fn clusters_named(&self) -> BTreeSet<String> {
        self.all.values().filter_map(Self::cluster_of).chain(self.names(CLUSTER)).collect()
    }

    /// A merge patch, which makes the object if there is none.
    pub fn patch(&mut self, kind: Resource, name: &str, patch: &Value, now: Timestamp) -> Value {
        self.version += 1;
        let (key, (namespace, own)) = ((kind, name.to_owned()), name.split_once('/').unwrap());
        let uid = format!("{:08}-uid", self.version);
        let new = json!({"metadata": {"namespace": namespace, "name": own, "uid": uid, "creationTimestamp": now, "generation": 0}});
        let mut object = self.all.remove(&key).unwrap_or(new);
        merge(&mut object, patch);
        let generation =
            object["metadata"]["generation"].as_u64().unwrap() + u64::from(patch["spec"].is_object());
        merge(
            &mut object["metadata"],
            &json!({"resourceVersion": self.version.to_string(), "generation": generation}),
        );
        if object["metadata"]["deletionTimestamp"].is_null()
            || object["metadata"]["finalizers"][0].is_string()
        {
            self.all.insert(key, object.clone());
        }
        object
    }

    pub fn delete(&mut self, kind: Resource, name: &str) {
        self.patch(
            kind,
            name,
            &json!({"metadata": {"deletionTimestamp": Timestamp::UNIX_EPOCH}}),
            Timestamp::UNIX_EPOCH,
        );
    }

    pub(super) fn write(&mut self, namespace: &str, action: &Action, now: Timestamp) -> Option<Value> {
        let (kind, name) = (action.key().kind, format!("{namespace}/{}", action.key().name));
        let stored = self.get(kind, &name).map(|object| object["metadata"]["resourceVersion"].clone());
        match action {
            Action::Create(manifest) if stored.is_none() => {
                return Some(self.patch(kind, &name, &manifest.body, now));
            }
            Action::Patch { version, patch, .. } if stored == Some(json!(version)) => {
                return Some(self.patch(kind, &name, patch, now));
            }
            Action::Delete { version, .. } if stored == Some(json!(version)) => self.delete(kind, &name),
            other => panic!("{other:?} was planned from an object that is not there"),
        }
        None
    }

    pub(super) fn apply_status(&mut self, kind: Resource, name: &str, status: &Value) -> Value {
        let stored = &mut self.all.get_mut(&(kind, name.to_owned())).unwrap()["status"];
        let others = ["observedGeneration", "readyMembers", "racks", "memberStatuses"]
            .map(|field| (field, stored[field].clone()));
        *stored = if kind == CLUSTER { Value::from_iter(others) } else { json!({}) };
        let patch = json!({"metadata": {"managedFields": [status_entry(FIELD_MANAGER.name, status)]}, "status": status});
        self.patch(kind, name, &patch, Timestamp::UNIX_EPOCH)
    }

    pub(super) fn step(&mut self, now: Timestamp) {
        let uids: Vec<_> = self.all.values().map(|object| object["metadata"]["uid"].clone()).collect();
        for ((kind, name), object) in self.all.clone() {
            let (metadata, spec) = (&object["metadata"], &object["spec"]);
            let owner = &metadata["ownerReferences"][0]["uid"];
            if owner.is_string() && !uids.contains(owner) && metadata["deletionTimestamp"].is_null() {
                self.delete(kind, &name);
            } else if kind == CLUSTER && object["status"]["observedGeneration"] != metadata["generation"] {
                let (ready, rack) = (
                    u8::from(spec["stopped"] != true),
                    spec["datacenter"]["racks"][0]["name"].as_str().unwrap(),
                );
                let members = json!([{"name": format!("{}-dc-{rack}-0", metadata["name"].as_str().unwrap()), "state": "Ready"}]);
                let racks = json!({rack: {"readyMembers": ready, "updatedMembers": 1}});
                let status = json!({"observedGeneration": metadata["generation"], "readyMembers": ready, "racks": racks, "memberStatuses": members});
                self.patch(kind, &name, &json!({"status": status}), now);
            }
        }
    }
}
