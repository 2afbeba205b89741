//! Kubernetes' own controllers, the scheduler and the kubelets.

use std::rc::Rc;

use reconcile_core::scylla::{Kind, ObjectKey};
use scylla_api::labels;
use serde_json::{Value, json};

use crate::Model;
use crate::sidecar::{Pace, Sidecar};
use crate::store::{Entry, uid_number};

/// The objects of one member.
pub(crate) struct Keys {
    pub pod: ObjectKey,
    pub service: ObjectKey,
    pub claim: ObjectKey,
}

impl Keys {
    pub fn of(member: &str) -> Self {
        let claim = Kind::PersistentVolumeClaim.named(format!("data-{member}"));
        Self { pod: Kind::Pod.named(member), service: Kind::Service.named(member), claim }
    }
}

#[derive(Clone)]
pub(crate) struct Pod {
    pub keys: Rc<Keys>,
    pub uid: u64,
    /// Its machine and its volume.
    pub place: Option<(usize, usize)>,
    pub sidecar: Option<Sidecar>,
    pub warning: Option<String>,
    /// What its status says: whether it runs, and whether it is Ready.
    pub shown: (bool, bool),
}

impl Model {
    pub fn run_kubernetes(&mut self) {
        self.collect_garbage();
        self.forget_removed_pods();
        self.lift_claim_protection();
        self.run_volumes();
        self.run_stateful_sets();
    }

    pub(crate) fn collect_garbage(&mut self) {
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
        let sets: Vec<_> =
            self.store.of_kind(Kind::StatefulSet).map(|(key, set)| (key.clone(), set.clone())).collect();
        for (key, set) in sets {
            let (generation, replicas) =
                (set.json["metadata"]["generation"].clone(), set.json["spec"]["replicas"].as_u64());
            let mut present = 0_u64;
            for index in 0..self.pods.len() {
                let pod = Rc::clone(&self.pods[index].keys);
                let Some(ordinal) = ordinal_in(&key.name, &pod.pod.name) else { continue };
                present |= 1 << ordinal;
                if Some(ordinal) >= replicas
                    && self
                        .store
                        .objects
                        .get(&pod.pod)
                        .is_some_and(|pod| !pod.is_deleting && pod.owner == Some(set.uid))
                {
                    self.check_scaled_away(index);
                    self.store.delete(&pod.pod);
                }
            }
            for ordinal in (0..replicas.unwrap_or_default()).filter(|ordinal| present & (1 << ordinal) == 0) {
                self.create_pod(&set, Keys::of(&format!("{}-{ordinal}", key.name)));
            }
            // An unscheduled Pod doesn't protect its claim, so the claim may need making again.
            let pending = self.pods.iter().filter(|pod| pod.place.is_none());
            for pod in pending.filter(|pod| {
                ordinal_in(&key.name, &pod.keys.pod.name).is_some_and(|ordinal| Some(ordinal) < replicas)
            }) {
                if !self.store.objects.contains_key(&pod.keys.claim) {
                    self.store
                        .create(pod.keys.claim.clone(), set.json["spec"]["volumeClaimTemplates"][0].clone());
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
            None => {
                _ = self.store.create(keys.claim.clone(), set.json["spec"]["volumeClaimTemplates"][0].clone())
            }
        }
        // Only what a planner reads, since whole templates are slow to copy.
        let (template, metadata) = (&set.json["spec"]["template"], &set.json["metadata"]);
        let scylla = &template["spec"]["containers"][0];
        let owner = json!({"kind": "StatefulSet", "name": metadata["name"], "uid": metadata["uid"], "controller": true});
        let mut pod = json!({
            "metadata": {"labels": template["metadata"]["labels"], "ownerReferences": [owner]},
            "spec": {"containers": [{"name": scylla["name"], "image": scylla["image"]}]},
        });
        pod["metadata"]["labels"]["controller-revision-hash"] = revision(&set.json).into();
        let uid = self.store.create(keys.pod.clone(), pod);
        self.pods.push(Pod {
            keys: Rc::new(keys),
            uid,
            place: None,
            sidecar: None,
            warning: None,
            shown: (false, false),
        });
    }

    /// Moves one Pod on by one step.
    pub(crate) fn step_pod(&mut self, index: usize, pace: Pace) -> Option<()> {
        let pod = self.pods.get(index)?;
        let is_deleting =
            self.store.objects.get(&pod.keys.pod).filter(|entry| entry.uid == pod.uid)?.is_deleting;
        let Some((machine, volume)) = pod.place else { return self.schedule(index) };
        if !self.machines.all[machine].is_on {
            // No kubelet is left to say that the containers have stopped.
            return self.show(index, (pod.shown.0, false));
        }
        if is_deleting {
            self.store.remove(Kind::Pod, &pod.keys.pod.name);
            self.stop_container(index);
            return None;
        }
        if pod.sidecar.is_some() {
            self.step_sidecar(index, pace);
        } else if self.machines.volumes[volume].machine.is_some_and(|home| home != machine) {
            self.ring.ticks += u64::from(pod.warning.is_none());
            let name = &self.machines.volumes[volume].name;
            self.pods[index].warning.get_or_insert_with(|| {
                format!("MountVolume.NewMounter initialization failed for volume \"{name}\" : path \"/mnt/disk\" does not exist")
            });
        } else {
            self.pods[index].sidecar = Some(Sidecar::new(self.machines.volumes[volume].disk()));
            self.ring.ticks += 1;
        }
        let sidecar = self.pods[index].sidecar.as_ref();
        self.show(index, (sidecar.is_some(), sidecar.is_some_and(|sidecar| sidecar.is_ready(&self.ring))))
    }

    fn show(&mut self, index: usize, shown @ (is_running, is_ready): (bool, bool)) -> Option<()> {
        let pod = self.pods.get_mut(index).filter(|pod| pod.shown != shown)?;
        pod.shown = shown;
        let state = if is_running { json!({"running": {}}) } else { json!({"terminated": {}}) };
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }, "lastTransitionTime": self.now.time()});
        let status = json!({"status": {"podIP": "10.244.0.1", "conditions": [ready], "containerStatuses": [{"name": "scylla", "state": state}]}});
        self.store.patch(&pod.keys.pod, &status);
        Some(())
    }

    /// A Pod follows its local volume. For any other, a machine is added.
    fn schedule(&mut self, index: usize) -> Option<()> {
        let (keys, now) = (Rc::clone(&self.pods[index].keys), self.now.time());
        let claim = self.store.objects.get(&keys.claim).filter(|claim| !claim.is_deleting)?.uid;
        let bound = self.machines.volume_of(claim);
        let machine = match bound.and_then(|volume| self.machines.volumes[volume].machine) {
            _ if self.machines.unschedulable.contains(&keys.pod.name) => None,
            Some(home) => self
                .machines
                .registered_as(&self.machines.all[home].name)
                .filter(|found| self.machines.all[*found].is_on),
            None => Some(self.machines.add(None, now)),
        };
        let Some(machine) = machine else {
            let condition =
                json!({"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available."});
            self.store.patch(&keys.pod, &json!({"status": {"conditions": [condition]}}));
            return None;
        };
        let volume =
            bound.unwrap_or_else(|| self.machines.provision(keys.claim.clone(), claim, machine, now));
        self.store.patch(&keys.claim, &json!({"spec": {"volumeName": self.machines.volumes[volume].name}}));
        self.store.patch(
            &keys.pod,
            &json!({"spec": {"nodeName": self.machines.all[machine].name}, "status": {"conditions": null}}),
        );
        self.pods[index].place = Some((machine, volume));
        Some(())
    }

    /// Whether the disruption budget lets this Pod go.
    pub(crate) fn may_evict(&self, name: &str) -> bool {
        let expected: u64 = self
            .store
            .of_kind(Kind::StatefulSet)
            .filter_map(|(_, set)| set.json["spec"]["replicas"].as_u64())
            .sum();
        let is_healthy = |pod: &&Pod| {
            pod.shown.1 && self.store.objects.get(&pod.keys.pod).is_some_and(|pod| !pod.is_deleting)
        };
        self.pods.iter().filter(is_healthy).filter(|pod| pod.keys.pod.name != name).count() as u64 + 1
            >= expected
    }
}

pub(crate) fn ordinal_in(set: &str, member: &str) -> Option<u64> {
    member.strip_prefix(set)?.strip_prefix('-')?.parse().ok()
}

fn revision(set: &Value) -> String {
    let image = &set["spec"]["template"]["spec"]["initContainers"][0]["image"];
    [&set["metadata"]["annotations"][labels::TEMPLATE_HASH], image]
        .map(|part| part.as_str().unwrap_or_default())
        .concat()
}
