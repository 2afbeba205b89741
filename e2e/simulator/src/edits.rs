//! What people change on a running cluster, beside its size.

use std::rc::Rc;

use reconcile_core::Fingerprint;
use reconcile_core::scylla::Kind;
use scylla_api::{labels, yaml};
use serde_json::{Map, Value, json};

use crate::Model;
use crate::surroundings::put;
use crate::template::{GO_CONTAINER, racks_of, revision};

impl Model {
    /// Edits the spec. Nothing runs.
    pub fn amend(&mut self, what: &str, change: impl FnOnce(&mut Value)) {
        let mut spec = self.spec().clone();
        change(&mut spec);
        if spec != *self.spec() {
            self.store.set_spec(spec);
            self.note_lowering();
            self.note(format!("PERSON {what}"));
        }
    }

    pub fn set(&mut self, field: &str, value: impl Into<Value>) {
        let value = value.into();
        self.amend(&format!("sets {field} to {value}"), |spec| spec[field] = value);
    }

    pub fn set_capacity(&mut self, rack: usize, capacity: &str) {
        self.amend(&format!("sets the capacity of rack {rack} to {capacity}"), |spec| {
            racks_of(spec).nth(rack).unwrap()["storage"]["capacity"] = capacity.into();
        });
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        Rc::make_mut(self.store.cluster.as_mut().unwrap())["metadata"]["annotations"][key] = value.into();
        self.store.next_version();
        self.note(format!("PERSON annotates the cluster {key}={value}"));
    }

    /// `kubectl rollout restart`
    pub fn rollout_restart(&mut self, set: &str) {
        let annotations =
            json!({labels::RESTARTED_AT: format!("{}, {}", self.now.time(), self.store.version)});
        let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        self.store.patch(&Kind::StatefulSet.named(set), &patch);
        self.note(format!("PERSON restarts {set}"));
    }

    /// Writes the user's `scylla.yaml`, or deletes its ConfigMap.
    pub fn set_config(&mut self, file: Option<&str>) {
        self.store.remove(Kind::ConfigMap, "scylla-config");
        if let Some(file) = file {
            self.store.create(Kind::ConfigMap.named("scylla-config"), json!({"data": {"scylla.yaml": file}}));
        }
        self.note(format!("PERSON sets the config to {file:?}"));
    }

    /// The user's settings that the member's ScyllaDB runs with.
    pub fn config_of(&self, member: &str) -> Option<Map<String, Value>> {
        yaml::read_map(self.pods[self.pod_named(member)?].config.as_deref()?).ok()
    }

    /// Another release of the operator. With `has_new_builder`, no template that exists is one that it would make.
    pub fn upgrade_operator(&mut self, has_new_builder: bool) {
        self.sidecar_image = format!("sidecar:r{}", self.store.next_version());
        let hash = Fingerprint::of(&self.sidecar_image.as_str().into()).to_string();
        for set in self.store.names(Kind::StatefulSet).into_iter().filter(|_| has_new_builder) {
            let annotations = json!({labels::TEMPLATE_HASH: hash, labels::MANAGED_HASH: hash});
            self.store
                .patch(&Kind::StatefulSet.named(set), &json!({"metadata": {"annotations": annotations}}));
        }
        self.note(format!("PERSON upgrades the operator, new builder {has_new_builder}"));
    }

    /// A cluster with what the Go operator gives its members, and no word of that in its spec.
    pub fn open(mut self) -> Self {
        self.secure_all(false);
        self.secure("requireClientCertificates", true);
        self.settle_quickly();
        self.amend("says nothing of security", |spec| put(spec, "security", None));
        self.settle();
        self.log.clear();
        self
    }

    /// Turns an [`open`](Self::open) cluster into one that the Go operator built, and has just handed over.
    pub fn pretend_go_built_it(&mut self) {
        assert!(self.security_of_pods().iter().all(|own| *own == Default::default()), "it is not open");
        let as_go = |pod: &mut Value| {
            pod["metadata"]["annotations"] = json!({"scylla-operator.scylladb.com/inputs-hash": "go"});
            let containers = pod["spec"]["containers"].as_array_mut().unwrap();
            containers.push(json!({"name": GO_CONTAINER}));
        };
        for name in self.store.names(Kind::StatefulSet) {
            let mut latest = String::new();
            self.store.modify(&Kind::StatefulSet.named(&name), |set| {
                as_go(&mut set["spec"]["template"]);
                latest = revision(set);
                set["status"]["updateRevision"] = latest.as_str().into();
                set["spec"]["updateStrategy"] =
                    json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 0}});
                (set["metadata"]["annotations"], set["metadata"]["managedFields"]) = (json!({}), Value::Null);
            });
            for pod in self.pods.iter_mut().filter(|pod| pod.keys.pod.name.starts_with(&name)) {
                pod.template.is_go = true;
                self.store.modify(&pod.keys.pod, |pod| {
                    as_go(pod);
                    pod["metadata"]["labels"]["controller-revision-hash"] = latest.as_str().into();
                });
                let patch = json!({"metadata": {"annotations": {labels::HOST_VOLUME: null}}});
                self.store.patch(&pod.keys.service, &patch);
                // The takeover notes the image, and nothing else.
                self.store.modify(&pod.keys.claim, |claim| {
                    let annotations = &mut claim["metadata"]["annotations"];
                    *annotations = json!({labels::IMAGE: annotations[labels::IMAGE]});
                });
            }
        }
    }
}
