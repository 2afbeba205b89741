//! Kubernetes' own controllers.

use std::rc::Rc;

use reconcile_core::scylla::{Kind, ObjectKey};
use serde_json::{Value, json};

use crate::Model;
use crate::kubelet::{Keys, Pod};
use crate::store::{Entry, uid_number};
use crate::template::{Template, revision};

impl Model {
    pub fn run_kubernetes(&mut self) {
        self.collect_garbage();
        self.forget_removed_pods();
        self.lift_claim_protection();
        self.run_volumes();
        self.run_stateful_sets();
        self.run_load_balancers();
    }

    pub(crate) fn collect_garbage(&mut self) {
        self.orphan_pods();
        let cluster = self.store.cluster.as_ref().and_then(|cluster| uid_number(&cluster["metadata"]["uid"]));
        let owners: Vec<_> =
            self.store.of_kind(Kind::StatefulSet).map(|(_, set)| set.uid).chain(cluster).collect();
        let orphans = self
            .store
            .objects
            .iter()
            .filter(|(_, entry)| entry.owner.is_some_and(|uid| !owners.contains(&uid)));
        for key in orphans.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.store.delete(&key);
        }
        for pod in &self.pods {
            let is_nodeless =
                pod.place.is_some_and(|(machine, _)| self.machines.all[machine].registered.is_none());
            if is_nodeless && self.store.objects.get(&pod.keys.pod).is_some_and(|entry| entry.uid == pod.uid)
            {
                self.store.remove(Kind::Pod, &pod.keys.pod.name);
            }
        }
        self.forget_removed_pods();
    }

    /// A StatefulSet that is deleted without its Pods lets go of them, and goes a step later.
    fn orphan_pods(&mut self) {
        let sets = self.store.of_kind(Kind::StatefulSet).filter(|(_, set)| set.is_deleting);
        for (set, uid) in sets.map(|(key, set)| (key.clone(), set.uid)).collect::<Vec<_>>() {
            let owned = self.store.of_kind(Kind::Pod).filter(|(_, pod)| pod.owner == Some(uid));
            let owned: Vec<_> = owned.map(|(key, _)| key.clone()).collect();
            for pod in &owned {
                self.store.patch(pod, &json!({"metadata": {"ownerReferences": null}}));
            }
            if owned.is_empty() {
                self.store.remove(set.kind, &set.name);
                self.note(format!("kubernetes: {set} is gone"));
            }
        }
    }

    /// A kubelet kills the containers of a Pod that no longer exists.
    pub(crate) fn forget_removed_pods(&mut self) {
        for index in (0..self.pods.len()).rev() {
            let pod = &self.pods[index];
            if self.store.objects.get(&pod.keys.pod).is_none_or(|entry| entry.uid != pod.uid) {
                self.stop_container(index);
                let pod = self.pods.remove(index);
                self.note(format!("kubernetes: Pod {} is gone", pod.keys.pod.name));
            }
        }
    }

    pub(crate) fn lift_claim_protection(&mut self) {
        let is_used =
            |claim: &ObjectKey| self.pods.iter().any(|pod| pod.place.is_some() && pod.keys.claim == *claim);
        let free = self
            .store
            .of_kind(Kind::PersistentVolumeClaim)
            .filter(|(key, claim)| claim.is_deleting && !is_used(key));
        for key in free.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.store.remove(key.kind, &key.name);
            self.note(format!("kubernetes: claim {} is gone", key.name));
        }
    }

    pub(crate) fn run_stateful_sets(&mut self) {
        let sets = self.store.of_kind(Kind::StatefulSet).filter(|(_, set)| !set.is_deleting);
        for (key, set) in sets.map(|(key, set)| (key.clone(), set.clone())).collect::<Vec<_>>() {
            let (generation, replicas) =
                (set.json["metadata"]["generation"].clone(), set.json["spec"]["replicas"].as_u64());
            let mut present = Vec::new();
            for index in 0..self.pods.len() {
                let pod = Rc::clone(&self.pods[index].keys);
                let Some(ordinal) = ordinal_in(&key.name, &pod.pod.name) else { continue };
                present.push(ordinal);
                if self.store.objects.get(&pod.pod).is_some_and(|pod| pod.owner.is_none() && !pod.is_deleting)
                {
                    self.store.patch(&pod.pod, &json!({"metadata": {"ownerReferences": [as_owner(&set)]}}));
                }
                if Some(ordinal) >= replicas
                    && self
                        .store
                        .objects
                        .get(&pod.pod)
                        .is_some_and(|pod| !pod.is_deleting && pod.owner == Some(set.uid))
                {
                    self.check_scaled_away(index, replicas);
                    self.store.delete(&pod.pod);
                }
            }
            for ordinal in (0..replicas.unwrap_or_default()).filter(|ordinal| !present.contains(ordinal)) {
                self.create_pod(&set, Keys::of(&format!("{}-{ordinal}", key.name)));
            }
            // An unscheduled Pod doesn't protect its claim, so the claim may need making again.
            let pending = self.pods.iter().filter(|pod| pod.place.is_none());
            for pod in pending.filter(|pod| {
                ordinal_in(&key.name, &pod.keys.pod.name).is_some_and(|ordinal| Some(ordinal) < replicas)
            }) {
                if !self.store.objects.contains_key(&pod.keys.claim) {
                    self.store.create(pod.keys.claim.clone(), new_claim(&set));
                }
            }
            if set.json["status"]["observedGeneration"] != generation {
                let status = json!({"status": {"observedGeneration": generation, "updateRevision": revision(&set.json)}});
                drop(set);
                self.store.patch(&key, &status);
            }
        }
        self.forget_removed_pods();
    }

    fn create_pod(&mut self, set: &Entry, keys: Keys) {
        match self.store.objects.get(&keys.claim) {
            Some(claim) if claim.is_deleting => return,
            Some(_) => {}
            None => _ = self.store.create(keys.claim.clone(), new_claim(set)),
        }
        // Only what a planner reads, since whole templates are slow to copy.
        let template = &set.json["spec"]["template"];
        let containers = template["spec"]["containers"].as_array().into_iter().flatten();
        let read = |own: &Value| {
            Value::from_iter(
                ["name", "image", "command", "resources", "securityContext"]
                    .map(|field| (field, own[field].clone())),
            )
        };
        let containers: Value = containers.map(read).collect();
        let spec = json!({"containers": containers, "securityContext": template["spec"]["securityContext"]});
        let mut pod = json!({"metadata": template["metadata"], "spec": spec});
        pod["metadata"]["ownerReferences"] = json!([as_owner(set)]);
        pod["metadata"]["labels"]["controller-revision-hash"] = revision(&set.json).into();
        let uid = self.store.create(keys.pod.clone(), pod);
        self.pods.push(Pod::new(keys, uid, Template::of(&set.json)));
    }

    /// The disruption controller. It can't tell how many Pods to expect while a StatefulSet is missing.
    pub(crate) fn run_budget(&mut self) -> Option<()> {
        let key = Kind::PodDisruptionBudget.named("db");
        let budget = &self.store.objects.get(&key)?.json;
        let sets = self.store.of_kind(Kind::StatefulSet);
        let expected: u64 = sets.filter_map(|(_, set)| set.json["spec"]["replicas"].as_u64()).sum();
        let is_healthy = |pod: &&Pod| {
            let entry = self.store.objects.get(&pod.keys.pod);
            pod.shown.1 && entry.is_some_and(|pod| !pod.is_deleting && pod.owner.is_some())
        };
        let healthy = self.pods.iter().filter(is_healthy).count() as u64;
        let allowed =
            healthy.saturating_sub(expected.saturating_sub(budget["spec"]["maxUnavailable"].as_u64()?));
        if budget["status"]["disruptionsAllowed"] != allowed {
            self.store.patch(&key, &json!({"status": {"disruptionsAllowed": allowed}}));
        }
        Some(())
    }

    /// The API server goes by the budget's status, however old, and takes one off it.
    pub(crate) fn evict(&mut self, pod: &str) -> Option<()> {
        let key = Kind::PodDisruptionBudget.named("db");
        if let Some(budget) = self.store.objects.get(&key) {
            let left = budget.json["status"]["disruptionsAllowed"].as_u64()?.checked_sub(1)?;
            self.store.patch(&key, &json!({"status": {"disruptionsAllowed": left}}));
        }
        self.store.delete(&Kind::Pod.named(pod));
        Some(())
    }
}

pub(crate) fn ordinal_in(set: &str, member: &str) -> Option<u64> {
    member.strip_prefix(set)?.strip_prefix('-')?.parse().ok()
}

fn as_owner(set: &Entry) -> Value {
    let metadata = &set.json["metadata"];
    json!({"kind": "StatefulSet", "name": metadata["name"], "uid": metadata["uid"], "controller": true})
}

/// Admission gives a claim the default class.
fn new_claim(set: &Entry) -> Value {
    let mut claim = set.json["spec"]["volumeClaimTemplates"][0].clone();
    if claim["spec"]["storageClassName"].is_null() {
        claim["spec"]["storageClassName"] = "standard".into();
    }
    claim
}
