//! Machines, their Node objects, and PersistentVolumes with the disks behind them.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use reconcile_core::scylla::observed::{self, Node};
use reconcile_core::scylla::{Kind, ObjectKey};
use scylla_protocol::Disk;
use serde_json::json;

use crate::Model;

/// What the storage class provisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Storage {
    #[default]
    Local,
    LocalRetained,
    Zonal,
}

#[derive(Clone, Default, Hash)]
pub struct Machines {
    pub storage: Storage,
    /// Whether the class has `allowVolumeExpansion`.
    pub can_expand: bool,
    /// A size that the driver fails to expand a volume to.
    pub refused_size: Option<&'static str>,
    /// Every Node has these. The scheduler is not modelled that far.
    pub taints: Vec<serde_json::Value>,
    /// Pods that stay unscheduled.
    pub unschedulable: BTreeSet<String>,
    /// Members whose disk is not mounted on its machine, so that a container finds an empty folder.
    pub unmounted: BTreeSet<String>,
    /// Volumes whose folder is gone from their machine.
    pub(crate) missing: BTreeSet<usize>,
    /// Whether a new Pod gets a new address. Each takes a certificate, so most worlds do without.
    pub(crate) renumbers_pods: bool,
    pub(crate) has_load_balancers: bool,
    pub(crate) all: Vec<Machine>,
    pub(crate) volumes: Vec<Volume>,
}

#[derive(Clone, Hash)]
pub(crate) struct Machine {
    pub name: String,
    pub is_on: bool,
    pub is_destroyed: bool,
    /// When its Node object was created, if it has one.
    pub registered: Option<Timestamp>,
}

#[derive(Clone)]
pub(crate) struct Volume {
    pub name: String,
    pub namespace: &'static str,
    pub claim: ObjectKey,
    pub claim_uid: u64,
    /// A network volume has none.
    pub machine: Option<usize>,
    pub is_retained: bool,
    /// Whether it was ever a member's.
    pub is_ours: bool,
    pub created: Timestamp,
    pub released: Option<Timestamp>,
    /// Absent once the object is deleted.
    pub object: Option<Arc<observed::Volume>>,
    /// The host whose tables are on the disk.
    pub host: Option<usize>,
    pub has_joining_marker: bool,
    /// The user who has last written to it.
    pub owner: i64,
}

/// The rest is fixed, or follows from these.
impl Hash for Volume {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.claim_uid, self.machine, self.created, self.released).hash(state);
        (self.object.is_some(), self.host, self.has_joining_marker, self.owner).hash(state);
    }
}

impl Volume {
    pub fn disk(&self) -> Disk {
        match (self.host, self.has_joining_marker) {
            (None, _) => Disk::Empty,
            (Some(_), true) => Disk::Joining,
            (Some(_), false) => Disk::Data,
        }
    }

    pub fn version(&self) -> &'static str {
        if self.released.is_some() { "2" } else { "1" }
    }
}

impl Machines {
    pub(crate) fn add(&mut self, name: Option<String>, now: Timestamp) -> usize {
        let name = name.unwrap_or_else(|| format!("node-{}", self.all.len()));
        self.all.push(Machine { name, is_on: true, is_destroyed: false, registered: Some(now) });
        self.all.len() - 1
    }

    pub(crate) fn registered_as(&self, name: &str) -> Option<usize> {
        self.all.iter().position(|machine| machine.registered.is_some() && machine.name == name)
    }

    pub(crate) fn node(&self, name: &str) -> Option<Node> {
        let machine = &self.all[self.registered_as(name)?];
        let ready = json!({"type": "Ready", "status": if machine.is_on { "True" } else { "Unknown" }});
        let metadata = json!({"name": name, "labels": {"kubernetes.io/hostname": name}, "creationTimestamp": machine.registered});
        Some(Node::read(
            &json!({"metadata": metadata, "spec": {"taints": self.taints}, "status": {"conditions": [ready]}}),
        ))
    }

    pub(crate) fn volume_of(&self, claim_uid: u64) -> Option<usize> {
        self.volumes.iter().position(|volume| volume.claim_uid == claim_uid)
    }

    pub(crate) fn provision(
        &mut self,
        namespace: &'static str,
        claim: ObjectKey,
        claim_uid: u64,
        machine: usize,
        now: Timestamp,
    ) -> usize {
        self.volumes.push(Volume {
            name: format!("pv-{}", self.volumes.len()),
            namespace,
            claim,
            claim_uid,
            machine: (self.storage != Storage::Zonal).then_some(machine),
            is_retained: self.storage == Storage::LocalRetained,
            is_ours: true,
            created: now,
            released: None,
            object: None,
            host: None,
            has_joining_marker: false,
            owner: 0,
        });
        self.publish(self.volumes.len() - 1);
        self.volumes.len() - 1
    }

    pub(crate) fn publish(&mut self, index: usize) {
        let volume = &self.volumes[index];
        let (key, value) = match volume.machine {
            Some(machine) => ("kubernetes.io/hostname", self.all[machine].name.as_str()),
            None => ("topology.kubernetes.io/zone", "zone"),
        };
        let object = json!({
            "metadata": {"name": volume.name, "uid": volume.name, "resourceVersion": volume.version(), "creationTimestamp": volume.created},
            "spec": {
                "persistentVolumeReclaimPolicy": if volume.is_retained { "Retain" } else { "Delete" },
                "claimRef": {"namespace": volume.namespace, "name": volume.claim.name},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]}},
            },
            "status": {"phase": if volume.released.is_some() { "Released" } else { "Bound" }, "lastPhaseTransitionTime": volume.released},
        });
        self.volumes[index].object = Some(Arc::new(observed::Volume::read(&object)));
    }

    /// Whether its own machine is out of the cluster, for now or for good.
    pub(crate) fn is_homeless(&self, volume: &Volume) -> bool {
        volume.machine.is_some_and(|machine| self.all[machine].registered.is_none())
    }

    /// What the controller's watch of abandoned volumes holds.
    pub(crate) fn abandoned(&self) -> Vec<Arc<observed::Volume>> {
        let objects =
            self.volumes.iter().filter(|volume| volume.released.is_some()).flat_map(|volume| &volume.object);
        objects.cloned().collect()
    }

    /// The claims of the Released volumes that still exist.
    pub fn released(&self) -> Vec<&str> {
        let left = self.volumes.iter().filter(|volume| volume.released.is_some() && volume.object.is_some());
        left.map(|volume| volume.claim.name.as_str()).collect()
    }

    pub fn volume_count(&self) -> usize {
        self.volumes.iter().filter(|volume| volume.object.is_some()).count()
    }
}

impl Model {
    /// The volume controller and the provisioner, which reaches only machines that run.
    pub(crate) fn run_volumes(&mut self) {
        self.expand_volumes();
        for index in 0..self.machines.volumes.len() {
            let volume = &self.machines.volumes[index];
            let machine = volume.machine.map(|machine| &self.machines.all[machine]);
            if volume.object.is_none() {
                continue;
            } else if volume.released.is_none() {
                if self.store.objects.get(&volume.claim).is_none_or(|claim| claim.uid != volume.claim_uid) {
                    self.machines.volumes[index].released = Some(self.now.time());
                    self.machines.publish(index);
                    self.store.next_version();
                    self.erase(index);
                }
            } else if !volume.is_retained
                && machine.is_none_or(|machine| machine.is_on && machine.registered.is_some())
            {
                self.machines.volumes[index].object = None;
                self.store.next_version();
            }
        }
    }

    /// A file system grows while a Pod has it mounted.
    fn expand_volumes(&mut self) {
        for pod in self.pods.iter().filter(|pod| pod.sidecar.is_some() && self.machines.can_expand) {
            let Some(claim) = self.store.objects.get(&pod.keys.claim).map(|claim| &claim.json) else {
                continue;
            };
            let asked = &claim["spec"]["resources"]["requests"];
            if claim["status"]["capacity"] != *asked
                && asked["storage"].as_str() != self.machines.refused_size
            {
                self.store.patch(&pod.keys.claim, &json!({"status": {"capacity": asked}}));
            }
        }
    }

    /// The ring will never see what was on this disk again.
    pub(crate) fn erase(&mut self, volume: usize) {
        let volume = &mut self.machines.volumes[volume];
        volume.has_joining_marker = false;
        if let Some(host) = volume.host.take() {
            (self.ring.hosts[host].rows, self.ring.hosts[host].has_disk) = (0, false);
        }
    }

    /// A volume that was Released long ago, on a machine that is gone.
    pub fn leave_dead_volume(
        &mut self,
        namespace: &'static str,
        claim: &str,
        is_retained: bool,
        is_ours: bool,
    ) {
        let now = self.now.time();
        let machine = self.machines.add(None, now);
        let name = self.machines.all[machine].name.clone();
        self.machines.all[machine] = Machine { name, is_on: false, is_destroyed: true, registered: None };
        let index =
            self.machines.provision(namespace, Kind::PersistentVolumeClaim.named(claim), 0, machine, now);
        let volume = &mut self.machines.volumes[index];
        (volume.is_retained, volume.is_ours) = (is_retained, is_ours);
        (volume.machine, volume.released) = (Some(machine), Some(now));
        self.machines.publish(index);
    }
}
