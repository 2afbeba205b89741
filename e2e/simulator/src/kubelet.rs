//! The scheduler and the kubelets: a Pod's way to running, and its status.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use reconcile_core::scylla::{Kind, ObjectKey};
use scylla_api::labels;
use scylla_protocol::{Disk, files};
use serde_json::{Value, json};

use crate::Model;
use crate::sidecar::{Pace, Sidecar};
use crate::template::{Flaw, Template};

const BACK_OFF: SignedDuration = SignedDuration::from_secs(10);

/// The objects of one member.
#[derive(Hash)]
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

    pub fn set(&self) -> &str {
        self.pod.name.rsplit_once('-').unwrap().0
    }
}

#[derive(Clone, Hash)]
pub(crate) struct Pod {
    pub keys: Rc<Keys>,
    pub uid: u64,
    pub template: Template,
    /// Its machine and its volume.
    pub place: Option<(usize, usize)>,
    pub sidecar: Option<Sidecar>,
    pub warning: Option<String>,
    /// The user's `scylla.yaml`, as its init container found it.
    pub config: Option<Rc<str>>,
    /// What that container has said of the configs.
    report: String,
    /// When its container last ended with an error, and the end of its log.
    pub failure: Option<(Timestamp, &'static str)>,
    /// Whether its container has ever had SIGKILL, which its status goes on showing.
    pub was_killed: bool,
    /// What its status says: whether it runs, and whether it is Ready.
    pub shown: (bool, bool),
    /// When a kubelet first reported on it, and when its readiness last changed.
    times: Option<(Timestamp, Timestamp)>,
    unscheduled_since: Option<Timestamp>,
}

impl Pod {
    pub fn new(keys: Keys, uid: u64, template: Template) -> Self {
        Self {
            keys: Rc::new(keys),
            uid,
            template,
            place: None,
            sidecar: None,
            warning: None,
            config: None,
            report: String::new(),
            failure: None,
            was_killed: false,
            shown: (false, false),
            times: None,
            unscheduled_since: None,
        }
    }

    fn container_statuses(&self) -> Value {
        let (is_running, is_ready) = self.shown;
        let waiting = |reason| json!({"waiting": {"reason": reason, "message": "Back-off pulling image"}});
        let killed = self.was_killed.then(|| json!({"terminated": {"exitCode": 137, "reason": "Error"}}));
        let state = match self.failure {
            _ if is_running => json!({"running": {}}),
            _ if self.template.flaw == Some(Flaw::Unpullable) => waiting("ImagePullBackOff"),
            Some(_) => json!({"waiting": {"reason": "CrashLoopBackOff"}}),
            None if self.config.is_none() => json!({"waiting": {"reason": "PodInitializing"}}),
            None => killed.clone().unwrap_or_else(|| json!({"terminated": {}})),
        };
        let last = self.failure.map(|(_, log)| json!({"terminated": {"exitCode": 1, "message": log}}));
        let scylla =
            json!({"name": "scylla", "ready": is_ready, "state": state, "lastState": last.or(killed)});
        let agent = (self.template.flaw == Some(Flaw::AgentNeverReady)).then(
            || json!({"name": "scylla-manager-agent", "ready": false, "state": waiting("ImagePullBackOff")}),
        );
        [scylla].into_iter().chain(agent).collect()
    }
}

impl Model {
    /// Moves one Pod on by one step.
    pub(crate) fn step_pod(&mut self, index: usize, pace: Pace) -> Option<()> {
        let pod = self.pods.get(index)?;
        let is_deleting =
            self.store.objects.get(&pod.keys.pod).filter(|entry| entry.uid == pod.uid)?.is_deleting;
        let Some((machine, volume)) = pod.place else { return self.schedule(index) };
        if !self.machines.all[machine].is_on {
            // No kubelet is left to say that the containers have stopped.
            return pod
                .times
                .and(Some(pod.shown.0))
                .and_then(|is_running| self.show(index, (is_running, false)));
        }
        if is_deleting {
            self.store.remove(Kind::Pod, &pod.keys.pod.name);
            self.stop_container(index);
            return None;
        }
        let is_backing_off = pod.failure.is_some_and(|(at, _)| self.now.time() < at + BACK_OFF);
        if pod.sidecar.is_some() {
            self.step_sidecar(index, pace);
        } else if self.machines.missing.contains(&volume)
            || self.machines.volumes[volume].machine.is_some_and(|home| home != machine)
        {
            self.ring.ticks += u64::from(pod.warning.is_none());
            let name = &self.machines.volumes[volume].name;
            self.pods[index].warning.get_or_insert_with(|| {
                format!("MountVolume.NewMounter initialization failed for volume \"{name}\" : path \"/mnt/disk\" does not exist")
            });
        } else if pod.template.flaw != Some(Flaw::Unpullable) && !is_backing_off {
            let config = pod.config.clone().unwrap_or_else(|| self.mounted_config(pod.keys.set()).into());
            let is_mounted = !self.machines.unmounted.contains(&pod.keys.pod.name);
            let disk = if is_mounted { self.machines.volumes[volume].disk() } else { Disk::Empty };
            if pod.config.is_none() {
                let copy = self.store.get(Kind::ConfigMap, &format!("{}-user-config", pod.keys.set()));
                let meaning = copy.and_then(|copy| copy["data"][files::CONFIG_MEANING].as_str());
                let agents = self.store.get(Kind::Secret, &format!("{}-user-config", pod.keys.set()));
                let agents =
                    agents.and_then(|copy| copy["metadata"]["annotations"][labels::CONFIG_MEANING].as_str());
                self.pods[index].report =
                    format!("{},{}", meaning.unwrap_or_default(), agents.unwrap_or_default());
            }
            self.pods[index].config = Some(config);
            self.pods[index].sidecar = Some(Sidecar::new(disk));
            self.ring.ticks += 1;
        }
        let Pod { sidecar, template, .. } = &self.pods[index];
        let is_ready = sidecar.as_ref().is_some_and(|sidecar| sidecar.is_ready(&self.ring));
        self.show(index, (sidecar.is_some(), is_ready && template.flaw != Some(Flaw::AgentNeverReady)))
    }

    pub fn step_kubelet_of(&mut self, member: &str) -> Option<()> {
        self.step_pod(self.pod_named(member)?, Pace::Prompt)
    }

    /// What a new Pod of this StatefulSet would find.
    pub(crate) fn mounted_config(&self, set: &str) -> &str {
        let copy = self.store.get(Kind::ConfigMap, &format!("{set}-user-config"));
        copy.and_then(|copy| copy["data"]["scylla.yaml"].as_str()).unwrap_or_default()
    }

    fn show(&mut self, index: usize, shown @ (_, is_ready): (bool, bool)) -> Option<()> {
        let pod = self.pods.get_mut(index).filter(|pod| pod.shown != shown || pod.times.is_none())?;
        let now = self.now.time();
        let (started, changed) = pod.times.get_or_insert((now, now));
        if std::mem::replace(&mut pod.shown, shown).1 != is_ready {
            *changed = now;
        }
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }, "lastTransitionTime": changed});
        let address = self.machines.pod_address(pod.uid);
        let mut status = json!({"status": {"podIP": address, "startTime": started, "conditions": [ready]}});
        status["status"]["containerStatuses"] = pod.container_statuses();
        if pod.config.is_some() && !pod.template.is_go {
            let ended = json!({"terminated": {"exitCode": 0, "message": pod.report}});
            status["status"]["initContainerStatuses"] =
                json!([{"name": "sidecar-injection", "ready": true, "state": ended}]);
        }
        self.store.patch(&pod.keys.pod, &status);
        Some(())
    }

    /// A Pod follows its local volume. For any other, a machine is added.
    fn schedule(&mut self, index: usize) -> Option<()> {
        let (keys, now) = (Rc::clone(&self.pods[index].keys), self.now.time());
        let claim = self.store.objects.get(&keys.claim).filter(|claim| !claim.is_deleting)?;
        let (bound, size) =
            (self.machines.volume_of(claim.uid), claim.json["spec"]["resources"]["requests"].clone());
        let claim = claim.uid;
        let machine = match bound.and_then(|volume| self.machines.volumes[volume].machine) {
            _ if self.machines.unschedulable.contains(&keys.pod.name) => None,
            _ if self.pods[index].template.flaw == Some(Flaw::Unschedulable) => None,
            Some(home) => self
                .machines
                .registered_as(&self.machines.all[home].name)
                .filter(|found| self.machines.all[*found].is_on),
            None => Some(self.machines.add(None, now)),
        };
        let Some(machine) = machine else {
            let since = *self.pods[index].unscheduled_since.get_or_insert(now);
            let condition = json!({
                "type": "PodScheduled", "status": "False", "message": "0/3 nodes are available.", "lastTransitionTime": since,
            });
            self.store.patch(&keys.pod, &json!({"status": {"conditions": [condition]}}));
            return None;
        };
        let volume = bound.unwrap_or_else(|| {
            let volume =
                self.machines.provision(self.store.namespace, keys.claim.clone(), claim, machine, now);
            let name = &self.machines.volumes[volume].name;
            self.store
                .patch(&keys.claim, &json!({"spec": {"volumeName": name}, "status": {"capacity": size}}));
            volume
        });
        self.store.patch(
            &keys.pod,
            &json!({"spec": {"nodeName": self.machines.all[machine].name}, "status": {"conditions": null}}),
        );
        self.pods[index].place = Some((machine, volume));
        Some(())
    }
}
