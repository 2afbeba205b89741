//! The API server, the garbage collector and the StatefulSet controller.

use std::collections::BTreeMap;
use std::rc::Rc;

use reconcile_core::Fingerprint;
use reconcile_core::scylla::{Kind, ObjectKey};
use serde_json::{Map, Value, json};

/// Cheap to clone, so a clone can play a cache that lags.
#[derive(Clone, Default)]
pub struct Store {
    pub cluster: Option<Rc<Value>>,
    pub objects: BTreeMap<ObjectKey, Rc<Value>>,
    pub version: u64,
    pub status_parts: BTreeMap<&'static str, Rc<Value>>,
}

/// The `fieldsV1` of an apply, with every list atomic.
fn field_tree(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    fields.map(|(name, value)| (format!("f:{name}"), field_tree(value))).collect::<Map<_, _>>().into()
}

impl Store {
    fn next_version(&mut self) -> u64 {
        self.version += 1;
        self.version
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.objects.get(&kind.named(name)).map(AsRef::as_ref)
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        self.objects.keys().filter(|key| key.kind == kind).map(|key| key.name.clone()).collect()
    }

    pub fn set_spec(&mut self, spec: Value) {
        let version = self.next_version();
        let new = || {
            Rc::new(
                json!({"metadata": {"namespace": "ns", "name": "db", "uid": format!("cluster-{version}")}}),
            )
        };
        let cluster = Rc::make_mut(self.cluster.get_or_insert_with(new));
        cluster["metadata"]["generation"] = version.into();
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
            let mut fields = field_tree(part);
            for condition in part["conditions"].as_array().into_iter().flatten() {
                fields["f:conditions"][format!("k:{}", json!({"type": condition["type"]}))] = json!({});
                conditions.push(condition.clone());
            }
            status.as_object_mut().unwrap().extend(part.as_object().unwrap().clone());
            entries.push(json!({"manager": manager, "operation": "Apply", "subresource": "status", "fieldsV1": {"f:status": fields}}));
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

    pub fn create(&mut self, key: ObjectKey, mut object: Value) {
        let version = self.next_version();
        object["metadata"]["name"] = key.name.clone().into();
        object["metadata"]["uid"] = format!("uid-{version}").into();
        object["metadata"]["resourceVersion"] = version.to_string().into();
        if key.kind == Kind::Service {
            object["spec"]["clusterIP"] = format!("10.96.{}.{}", version / 256 % 256, version % 256).into();
        }
        self.objects.insert(key, Rc::new(object));
    }

    /// Changes an object if it exists. Its version moves only if it really changes.
    pub fn modify(&mut self, key: &ObjectKey, change: impl FnOnce(&mut Value)) {
        let Some(old) = self.objects.get(key) else { return };
        let mut new = Value::clone(old);
        change(&mut new);
        if new != **old {
            new["metadata"]["resourceVersion"] = self.next_version().to_string().into();
            self.objects.insert(key.clone(), Rc::new(new));
        }
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        self.version += u64::from(self.objects.remove(&kind.named(name)).is_some());
    }

    pub fn is_at(&self, key: &ObjectKey, version: &str) -> bool {
        self.objects.get(key).is_some_and(|object| object["metadata"]["resourceVersion"] == version)
    }

    /// Server-side apply: what we applied before goes, and what others set stays.
    pub fn apply(&mut self, key: &ObjectKey, body: &Value) {
        let mut new = body.clone();
        new["metadata"]["managedFields"] =
            json!([{"manager": "cluster-controller", "operation": "Apply", "fieldsV1": field_tree(body)}]);
        if !self.objects.contains_key(key) {
            new["metadata"]["generation"] = 1.into();
            return self.create(key.clone(), new);
        }
        self.modify(key, |live| {
            let ours = &live["metadata"]["managedFields"][0]["fieldsV1"]["f:metadata"];
            for part in ["labels", "annotations"] {
                for (name, value) in live["metadata"][part].as_object().into_iter().flatten() {
                    if ours[format!("f:{part}")].get(format!("f:{name}")).is_none()
                        && new["metadata"][part].get(name).is_none()
                    {
                        new["metadata"][part][name] = value.clone();
                    }
                }
            }
            if key.kind == Kind::Service {
                new["spec"]["clusterIP"] = live["spec"]["clusterIP"].clone();
            }
            assert_eq!(
                new["spec"]["volumeClaimTemplates"], live["spec"]["volumeClaimTemplates"],
                "they are immutable"
            );
            let generation =
                live["metadata"]["generation"].as_u64().unwrap_or(1) + u64::from(new["spec"] != live["spec"]);
            new["metadata"]["generation"] = generation.into();
            new["metadata"]["uid"] = live["metadata"]["uid"].clone();
            new["status"] = live["status"].clone();
            *live = new;
        });
    }

    pub fn annotate(&mut self, key: &ObjectKey, changes: &Value) {
        self.modify(key, |object| {
            let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
            annotations.extend(changes.as_object().unwrap().clone());
            annotations.retain(|_, value| !value.is_null());
            object["metadata"]["annotations"] = annotations.into();
        });
    }

    pub fn run_controllers(&mut self) {
        self.collect_garbage();
        for name in self.names(Kind::StatefulSet) {
            self.run_stateful_set(&name);
        }
    }

    fn collect_garbage(&mut self) {
        let alive: Vec<_> = self
            .objects
            .values()
            .chain(&self.cluster)
            .map(|object| object["metadata"]["uid"].clone())
            .collect();
        let before = self.objects.len();
        self.objects.retain(|_, object| {
            let owner = &object["metadata"]["ownerReferences"][0];
            let is_modelled = owner["kind"] == "ScyllaCluster" || owner["kind"] == "StatefulSet";
            !is_modelled || alive.contains(&owner["uid"])
        });
        self.version += (before - self.objects.len()) as u64;
    }

    fn run_stateful_set(&mut self, name: &str) {
        let key = Kind::StatefulSet.named(name);
        let set = Rc::clone(&self.objects[&key]);
        let revision = Fingerprint::of(&set["spec"]["template"]).to_string();
        self.modify(&key, |set| {
            set["status"] =
                json!({"observedGeneration": set["metadata"]["generation"], "updateRevision": revision})
        });
        for ordinal in 0..set["spec"]["replicas"].as_u64().unwrap() {
            let (pod_name, claim_name) = (format!("{name}-{ordinal}"), format!("data-{name}-{ordinal}"));
            if self.get(Kind::Pod, &pod_name).is_some() {
                continue;
            }
            if self.get(Kind::PersistentVolumeClaim, &claim_name).is_none() {
                self.create(
                    Kind::PersistentVolumeClaim.named(claim_name),
                    set["spec"]["volumeClaimTemplates"][0].clone(),
                );
            }
            let mut pod = set["spec"]["template"].clone();
            pod["metadata"]["labels"]["controller-revision-hash"] = revision.clone().into();
            pod["metadata"]["ownerReferences"] = json!([{"kind": "StatefulSet", "name": name, "uid": set["metadata"]["uid"], "controller": true}]);
            self.create(Kind::Pod.named(pod_name), pod);
        }
    }
}
