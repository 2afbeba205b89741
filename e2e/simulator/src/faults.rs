//! What people and accidents do to a member.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use serde_json::{Value, json};

use crate::Model;
use crate::kubelet::Keys;
use crate::ring::Change;

impl Model {
    pub(crate) fn pod_named(&self, member: &str) -> Option<usize> {
        self.pods.iter().position(|pod| pod.keys.pod.name == member)
    }

    pub(crate) fn volume_named(&self, member: &str) -> Option<usize> {
        self.machines.volume_of(self.store.objects.get(&Keys::of(member).claim)?.uid)
    }

    /// The machine that runs its Pod, or else the one that has its volume.
    fn machine_of(&self, member: &str) -> Option<usize> {
        let running = self.pod_named(member).and_then(|pod| self.pods[pod].place).map(|(machine, _)| machine);
        running.or_else(|| self.machines.volumes[self.volume_named(member)?].machine)
    }

    pub fn label(&mut self, member: &str, label: &str, is_set: bool) -> Option<()> {
        let service = Kind::Service.named(member);
        self.store.objects.get(&service).filter(|service| service.has_label(label) != is_set)?;
        let value = if is_set { "".into() } else { Value::Null };
        self.store.patch(&service, &json!({"metadata": {"labels": {label: value}}}));
        if label == labels::REPLACE && is_set {
            self.consent.asked.insert(member.to_owned());
        }
        if label == labels::MAINTENANCE {
            self.consent.in_maintenance.insert(self.store.objects[&service].uid, is_set);
        }
        self.note(format!("PERSON {} {label} on {member}", if is_set { "sets" } else { "removes" }));
        Some(())
    }

    /// A provisioner that can reclaim a volume does so within the grace period.
    pub(crate) fn pass_time(&mut self, seconds: i64) {
        // One run releases it, and the next reclaims it.
        (0..2).for_each(|_| self.run_volumes());
        self.now.advance(seconds);
        self.note(format!("{seconds} s pass"));
    }

    pub fn allow_under_replication(&mut self) {
        self.annotate(labels::ALLOW_UNDER_REPLICATION, "true");
    }

    /// Runs the commands that `said` gives for that, and tells whether there were any.
    pub fn accept_loss(&mut self, said: &str) -> bool {
        let commands = said.split('`').filter_map(|text| text.split_once("label --overwrite service "));
        let labels: Vec<_> = commands
            .filter_map(|(_, rest)| rest.split_once(&format!(" {}=", labels::ACCEPT_DATA_LOSS)))
            .collect();
        for (member, host) in &labels {
            let patch = json!({"metadata": {"labels": {labels::ACCEPT_DATA_LOSS: host}}});
            self.store.patch(&Kind::Service.named(*member), &patch);
            self.note(format!("PERSON accepts the loss of {host}"));
        }
        !labels.is_empty()
    }

    /// `nodetool decommission`
    pub fn decommission_by_hand(&mut self, member: &str) -> Option<()> {
        let sidecar = self.pods[self.pod_named(member)?].sidecar.as_ref();
        let host =
            sidecar.filter(|sidecar| sidecar.is_ready(&self.ring) && !self.ring.is_changing())?.host()?;
        self.note(format!("PERSON decommissions {member}"));
        self.request(Change::Decommission, host, &[]).ok()?;
        self.ring.operations.last_mut()?.is_by_hand = true;
        Some(())
    }

    /// For a command that a condition has given. It must have `said` so, if that loses data.
    pub(crate) fn give_up_by_hand(&mut self, hosts: &[usize], said: &str) {
        let is_known =
            said.contains("leaves no replica") || hosts.iter().all(|host| self.is_loss_accepted(*host));
        assert!(
            is_known || !self.ring.has_last_replica(hosts),
            "Data stays: a condition's command gives up a last replica, and doesn't say so"
        );
        hosts.iter().for_each(|host| self.ring.hosts[*host].is_given_up = true);
        self.write_off_lost_rows();
    }

    /// `nodetool removenode`, ignoring the other dead hosts.
    pub(crate) fn remove_by_hand(&mut self, host: usize, said: &str) -> Option<()> {
        let dead: Vec<_> =
            self.ring.members().filter(|(_, own)| !own.is_up).map(|(index, _)| index).collect();
        self.give_up_by_hand(&dead, said);
        self.note(format!("PERSON removes h{host} from the ring"));
        self.request(Change::Remove, host, &dead).ok()?;
        self.ring.operations.last_mut()?.is_by_hand = true;
        Some(())
    }

    pub fn delete_pod(&mut self, member: &str) {
        self.note(format!("FAULT Pod {member} is deleted"));
        self.store.delete(&Kind::Pod.named(member));
        self.forget_removed_pods();
    }

    pub fn crash_container(&mut self, member: &str) -> Option<()> {
        let pod = self.pod_named(member)?;
        self.pods[pod].was_killed |= self.pods[pod].sidecar.is_some();
        self.stop_container(pod);
        self.note(format!("FAULT the container of {member} is killed"));
        Some(())
    }

    /// Its ScyllaDB runs on and its Pod stays Ready, but no other host hears from it.
    pub fn cut_off(&mut self, member: &str) -> Option<()> {
        let sidecar = self.pods[self.pod_named(member)?].sidecar.as_ref();
        let host = sidecar.filter(|own| own.is_ready(&self.ring) && self.ring.size() > 1)?.host()?;
        let own = &mut self.ring.hosts[host];
        (own.is_cut_off, own.is_up, own.is_seen_up) = (true, false, false);
        self.ring.fail_streams();
        self.ring.ticks += 1;
        self.note(format!("FAULT {member} is cut off from the ring"));
        self.reached.insert("fault: a member is cut off");
        Some(())
    }

    fn end_partitions(&mut self) {
        for index in 0..self.ring.hosts.len() {
            if std::mem::take(&mut self.ring.hosts[index].is_cut_off) {
                let is_running =
                    self.pods.iter().filter_map(|pod| pod.sidecar.as_ref()).any(|own| own.serves_as(index));
                let host = &mut self.ring.hosts[index];
                host.is_up = is_running && !host.is_banned;
                self.note(format!("ring: h{index} is no longer cut off"));
            }
        }
    }

    pub fn wipe_disk(&mut self, member: &str) -> Option<()> {
        let volume = self.volume_named(member)?;
        self.note(format!("FAULT the disk of {member} is wiped"));
        if let Some(pod) = self.pod_named(member) {
            self.stop_container(pod);
        }
        self.erase(volume);
        self.write_off_lost_rows();
        Some(())
    }

    /// As when a machine is stopped and started, and comes back under its Node with blank disks.
    pub fn remove_disk(&mut self, member: &str) -> Option<()> {
        self.machines.missing.insert(self.volume_named(member)?);
        self.wipe_disk(member)
    }

    /// Removes its claim and its Pod, whatever holds them.
    pub fn remove_claim(&mut self, member: &str) {
        self.give_up_host_being_replaced(member);
        self.wipe_disk(member);
        self.note(format!("FAULT the claim and Pod of {member} are removed"));
        self.store.remove(Kind::PersistentVolumeClaim, &Keys::of(member).claim.name);
        self.store.remove(Kind::Pod, member);
        self.forget_removed_pods();
    }

    /// Its Node stays, NotReady.
    pub fn power_off(&mut self, member: &str) -> Option<()> {
        let machine = self.machine_of(member)?;
        self.machines.all[machine].is_on = false;
        if let Some(pod) = self.pod_named(member) {
            self.stop_container(pod);
        }
        self.note(format!("FAULT {} of {member} stops", self.machines.all[machine].name));
        Some(())
    }

    /// The machine stops for good, with its local disk. Its Node stays, NotReady.
    pub fn destroy_machine(&mut self, member: &str) -> Option<()> {
        let machine = self.machine_of(member)?;
        self.power_off(member);
        self.machines.all[machine].is_destroyed = true;
        for volume in 0..self.machines.volumes.len() {
            if self.machines.volumes[volume].machine == Some(machine) {
                self.erase(volume);
            }
        }
        self.write_off_lost_rows();
        self.note("FAULT that machine is destroyed");
        Some(())
    }

    pub fn delete_node(&mut self, member: &str) -> Option<()> {
        let machine = self.machine_of(member)?;
        self.machines.all[machine].registered.take()?;
        self.note(format!("FAULT Node {} of {member} is deleted", self.machines.all[machine].name));
        Some(())
    }

    /// Another machine, with an empty disk, takes the name of the member's.
    pub fn recreate_machine(&mut self, member: &str) -> Option<()> {
        let name = self.machines.all[self.machine_of(member)?].name.clone();
        self.machines.registered_as(&name).filter(|found| Some(*found) == self.machine_of(member))?;
        self.destroy_machine(member);
        self.delete_node(member);
        self.now.advance(1);
        self.note(format!("FAULT another machine comes up as {name}"));
        self.machines.add(Some(name), self.now.time());
        Some(())
    }

    /// Machines that still exist start and register again. The Nodes of the others are deleted.
    pub fn restore_machines(&mut self) {
        self.end_partitions();
        self.now.advance(1);
        for machine in &mut self.machines.all {
            let before = (machine.is_on, machine.registered);
            machine.is_on = !machine.is_destroyed;
            machine.registered = machine.registered.or(Some(self.now.time())).filter(|_| machine.is_on);
            if before != (machine.is_on, machine.registered) {
                let fate = if machine.is_on { "is back" } else { "is deleted" };
                self.trace.push(format!("kubernetes: Node {} {fate}", machine.name));
            }
        }
    }
}
