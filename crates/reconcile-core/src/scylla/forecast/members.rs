//! Kubernetes' controllers and the members' sidecars, when everything works at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use scylla_api::{labels, names};
use scylla_protocol::{Disk, Phase, RingHost, RingView};
use scylla_protocol::{HostRecord, Membership, Order, OrderKind};
use serde_json::{Value, json};

use super::simulated::Simulated;
use crate::scylla::Kind;
use crate::scylla::cluster::{Member, MemberState};
use crate::scylla::node::{Attempt, conclude};
use crate::scylla::observed::{Object, Service, StatefulSet, items};

impl Simulated {
    fn object(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.objects.get(&kind.named(name)).map(AsRef::as_ref)
    }

    pub fn member(&self, name: &str) -> Member<'_> {
        Member::read(&self.objects, name.to_owned())
    }

    fn service(&self, member: &str) -> Option<&Service> {
        self.object(Kind::Service, member)?.service()
    }

    fn claim(&self, member: &str) -> Option<&Object> {
        self.object(Kind::PersistentVolumeClaim, &names::claim(member))
    }

    /// The host in the ring that is on the member's present volume.
    pub fn host(&self, member: &str) -> Option<&str> {
        let member = self.member(member);
        let record =
            member.record().filter(|record| member.volume().is_some_and(|volume| record.is_on(volume)))?;
        self.ring.contains_key(&record.host_id).then_some(&record.host_id)
    }

    pub fn recorded_hosts(&self) -> BTreeMap<String, String> {
        let claims = self.names(Kind::PersistentVolumeClaim);
        let names = claims.iter().filter_map(|claim| names::member_of_claim(claim).map(str::to_owned));
        let hosts = names.chain(self.names(Kind::Service)).filter_map(|name| {
            let member = self.member(&name);
            let host = match member.state {
                MemberState::Joined => &member.record()?.host_id,
                MemberState::New | MemberState::Joining | MemberState::Left | MemberState::Retired => {
                    member.replaced_host()?
                }
            };
            Some((host.to_owned(), name))
        });
        hosts.collect()
    }

    fn is_ready(&self, member: &str) -> bool {
        self.object(Kind::Pod, member).and_then(Object::pod).is_some_and(|pod| pod.ready_since.is_some())
    }

    /// Whether its ScyllaDB runs, which one in maintenance does although it is unready.
    fn is_up(&self, member: &str) -> bool {
        let is_in_maintenance = self.service(member).is_some_and(|service| service.in_maintenance);
        self.is_ready(member) || (is_in_maintenance && self.object(Kind::Pod, member).is_some())
    }

    fn has_lost_volume(&self, member: &str) -> bool {
        let loss = self.service(member).and_then(|service| service.loss.as_ref());
        loss.zip(self.claim(member)).is_some_and(|(loss, claim)| loss.volume == claim.uid)
    }

    pub fn is_lost(&self, volume: &str) -> bool {
        let is_on_it = |member: &str| {
            self.claim(member).and_then(|claim| claim.claim()?.volume.as_deref()) == Some(volume)
        };
        self.names(Kind::Service).iter().any(|member| self.has_lost_volume(member) && is_on_it(member))
    }

    pub fn ring_view(&self) -> Arc<[RingHost]> {
        let host = |(host, member): (&String, &String)| RingHost {
            host_id: host.clone(),
            up: self.is_up(member) && self.host(member) == Some(host),
            ..RingHost::default()
        };
        // Enough of them that this datacenter's losses never cost the majority.
        let others = if self.has_other_datacenters { self.ring.len() + 2 } else { 0 };
        let foreign = |number| RingHost {
            host_id: format!("foreign {number}"),
            up: true,
            foreign: true,
            ..RingHost::default()
        };
        self.ring.iter().map(host).chain((0..others).map(foreign)).collect()
    }

    pub fn view(&self, member: &str, ring: &Arc<[RingHost]>) -> Result<RingView, String> {
        let pod_uid = self.object(Kind::Pod, member).map(|pod| pod.uid.clone()).unwrap_or_default();
        let own = self.member(member);
        let has_left = !own.is_new()
            && own.record().zip(own.volume()).is_some_and(|(record, volume)| record.is_on(volume));
        let (phase, disk, ring) = match self.host(member) {
            Some(_) if self.is_up(member) => (Phase::Normal, Disk::Data, Some(Arc::clone(ring))),
            Some(_) => return Err("it is down".to_owned()),
            None if has_left => (Phase::Left, Disk::Data, None),
            None => (Phase::AwaitingOrder, Disk::Empty, None),
        };
        Ok(RingView { pod_uid, phase, disk, ring, ..RingView::default() })
    }

    pub fn run_kubernetes(&mut self) {
        for name in self.names(Kind::Pod) {
            if self.object(Kind::Pod, &name).is_some_and(|pod| pod.deleting) {
                self.remove(&Kind::Pod.named(name));
            }
        }
        for name in self.names(Kind::PersistentVolumeClaim) {
            let key = Kind::PersistentVolumeClaim.named(&name);
            let pod = names::member_of_claim(&name).and_then(|member| self.object(Kind::Pod, member)?.pod());
            let Some((object, claim)) =
                self.objects.get(&key).and_then(|object| Some((object, object.claim()?)))
            else {
                continue;
            };
            if object.deleting && pod.is_none_or(|pod| pod.node.is_none()) {
                let member = names::member_of_claim(&name).unwrap_or_default();
                self.remove(&Kind::Pod.named(member));
                self.remove(&key);
            } else if claim.actual_capacity.is_some_and(|has| Some(has) < claim.capacity) {
                self.patch(&key, &json!({"status": null}));
            }
        }
        self.names(Kind::StatefulSet).iter().for_each(|name| _ = self.run_stateful_set(name));
    }

    fn run_stateful_set(&mut self, name: &str) -> Option<()> {
        let key = Kind::StatefulSet.named(name);
        let object = Arc::clone(self.objects.get(&key)?);
        let set = object.stateful_set()?;
        if set.revision.is_none() {
            self.patch(
                &key,
                &json!({"status": {"observedGeneration": i64::MAX, "updateRevision": self.new_id()}}),
            );
        }
        let owner = json!([{"kind": "StatefulSet", "name": name, "uid": object.uid, "controller": true}]);
        for ordinal in 0..set.replicas {
            let member = names::member(name, ordinal);
            match self.object(Kind::Pod, &member).map(|pod| pod.controller.is_none()) {
                Some(true) => {
                    self.patch(&Kind::Pod.named(member), &json!({"metadata": {"ownerReferences": owner}}))
                }
                Some(false) => {}
                None => self.create_pod(&self.json.get(&key)?.clone(), &member, &owner),
            }
        }
        for pod in self.names(Kind::Pod) {
            let ordinal = pod.strip_prefix(name).and_then(|rest| rest.strip_prefix('-')?.parse::<u32>().ok());
            if ordinal.is_some_and(|ordinal| ordinal >= set.replicas) {
                self.remove(&Kind::Pod.named(pod));
            }
        }
        Some(())
    }

    fn create_pod(&mut self, set: &Value, member: &str, owner: &Value) {
        if self.claim(member).is_none() {
            self.put(
                Kind::PersistentVolumeClaim.named(names::claim(member)),
                set["spec"]["volumeClaimTemplates"][0].clone(),
            );
        }
        let template = &set["spec"]["template"];
        let containers = items(&template["spec"]["containers"]).iter();
        let containers: Value = containers
            .map(|own| json!({"name": own["name"], "image": own["image"], "command": own["command"], "resources": own["resources"]}))
            .collect();
        let mut pod = json!({"metadata": template["metadata"], "spec": {"containers": containers}});
        pod["spec"]["securityContext"]["runAsUser"] = json!(StatefulSet::read(set).runs_with.user_id);
        pod["metadata"]["ownerReferences"] = owner.clone();
        pod["metadata"]["labels"]["controller-revision-hash"] = set["status"]["updateRevision"].clone();
        self.put(Kind::Pod.named(member), pod);
        if !self.has_lost_volume(member) {
            self.start(member);
        }
    }

    /// Runs the member's Pod. It is Ready if it holds a host of the ring.
    fn start(&mut self, member: &str) {
        let key = Kind::PersistentVolumeClaim.named(names::claim(member));
        if let Some(claim) = self.claim(member).and_then(Object::claim).filter(|claim| claim.volume.is_none())
        {
            let class = claim.storage_class.as_deref().unwrap_or("default");
            self.patch(&key, &json!({"spec": {"volumeName": self.new_id(), "storageClassName": class}}));
        }
        let is_ready = self.host(member).is_some()
            && !self.service(member).is_some_and(|service| service.in_maintenance);
        let status = json!({
            "podIP": self.new_address(),
            "message": null,
            "initContainerStatuses": null,
            // Ready for long enough, whatever minReadySeconds is.
            "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}],
            "containerStatuses": [{"name": "scylla", "state": {"running": {}}}],
        });
        self.patch(&Kind::Pod.named(member), &json!({"spec": {"nodeName": "node"}, "status": status}));
    }

    /// Pods that were down when the forecast began, and that no step has dealt with.
    pub fn revive(&mut self) {
        for member in self.names(Kind::Pod) {
            let is_running =
                self.object(Kind::Pod, &member).and_then(Object::pod).is_some_and(|pod| pod.running);
            let is_down = if self.host(&member).is_some() { !self.is_up(&member) } else { !is_running };
            if is_down && !self.has_lost_volume(&member) {
                self.assumptions.insert(format!("Member {member}, which is not up now, comes up."));
                self.start(&member);
            }
        }
    }

    pub fn run_sidecars(&mut self) {
        for member in self.names(Kind::Service) {
            if let Some(order) = self.service(&member).and_then(|service| service.order.clone()) {
                self.carry_out(&member, &order);
            } else if let Some((record, volume)) =
                self.member(&member).record().cloned().zip(self.claim(&member).map(|claim| claim.uid.clone()))
                && self.service(&member).is_some_and(|service| service.record.is_none())
                && self.is_ready(&member)
            {
                let record = HostRecord { volume: Some(volume), ..record };
                self.patch(
                    &Kind::Service.named(member),
                    &json!({"metadata": {"annotations": record.annotations()}}),
                );
            }
        }
    }

    pub fn carry_out(&mut self, member: &str, order: &Order) -> Option<()> {
        let (key, host) = (Kind::Service.named(member), order.host.as_deref().unwrap_or_default());
        let changes = match order.kind {
            OrderKind::Found | OrderKind::Join | OrderKind::Replace => {
                let record = HostRecord {
                    host_id: self.new_id(),
                    membership: Membership::Joined,
                    volume: Some(order.volume.clone()),
                };
                self.ring.retain(|_, owner| owner != member);
                self.ring.insert(record.host_id.clone(), member.to_owned());
                let mut changes = record.annotations();
                changes.extend([(labels::ORDER, None), (labels::REFUSAL, None)]);
                changes
            }
            // ScyllaDB refuses that of its last node.
            OrderKind::Decommission if self.ring.len() > 1 || self.has_other_datacenters => {
                self.ring.remove(host)?;
                Order::annotations(Some(&Order { claimed: true, ..order.clone() }))
            }
            OrderKind::Decommission | OrderKind::Retire | OrderKind::Unknown => return None,
            _ => {
                self.ring.remove(host);
                conclude(order, &Attempt::Done, &RingView::default(), self.objects.get(&key)?, self.now)
                    .changes?
            }
        };
        self.patch(&key, &json!({"metadata": {"annotations": changes}}));
        self.start(member);
        Some(())
    }
}
