//! The safety promises, judged from the model's truth and never from what a planner believes.

use std::collections::{BTreeMap, BTreeSet};

use reconcile_core::scylla::Action;
use reconcile_core::scylla::{Kind, ObjectKey};
use scylla_api::labels;
use scylla_protocol::{AnnotationChanges, Order, OrderKind, Recovery, RecoveryStep, decode};
use serde_json::Value;

use crate::Model;
use crate::certificates::is_about_certificates;
use crate::kubelet::Pod;
use crate::ring::{Change, Host, Operation};
use crate::template::Template;
use crate::workloads::ordinal_in;

/// What people have allowed, and what the operator has seen of their wishes.
#[derive(Clone, Default, Hash)]
pub(crate) struct Consent {
    /// Members that were labelled for replacement, and have given up no volume since.
    pub asked: BTreeSet<String>,
    /// The hosts that a person has given up in a recovery, with their last replicas.
    pub recovered_without: BTreeSet<String>,
    /// The generation of the spec that an undisturbed reconcile last ran to the end with.
    pub spec_acted_on: Option<i64>,
    /// Whether a person has the maintenance label on each Service, by UID.
    pub in_maintenance: BTreeMap<u64, bool>,
    /// Set while nobody has made an edit that takes a restart.
    pub forbids_restarts: bool,
    /// Whether the spec did when the operator last gave an order to join.
    pub allows_parallel_joins: bool,
    /// Whether the operator has acted on `spec.stopped`.
    pub has_stopped: bool,
    /// Whether the ScyllaCluster was once deleted with its Services, and so with all that they noted.
    pub has_lost_services: bool,
    /// What no Pod may start with less than.
    pub least_security: scylla_protocol::security::Security,
}

/// A step is judged as it is planned, since no operator can know what changes before it lands.
#[derive(Clone, Default, Hash)]
pub(crate) struct Verdict {
    broken: Option<String>,
    /// Hosts whose data the step gives up, with consent.
    given_up: Vec<usize>,
    /// Whether a person has agreed to lose the last replicas on each of those.
    is_loss_accepted: bool,
    /// The volume whose claim it deletes.
    deleted: Option<usize>,
    state: Option<&'static str>,
    stops: bool,
    /// For an order to join, whether the spec lets others join beside it.
    is_parallel: Option<bool>,
}

fn decode_order(text: Option<&str>) -> Option<Order> {
    serde_json::from_str(text?).ok()
}

impl Model {
    pub fn spec(&self) -> &Value {
        self.store.cluster.as_ref().map_or(&Value::Null, |cluster| &cluster["spec"])
    }

    /// Each rack's StatefulSet, and how many members the spec gives it.
    pub(crate) fn wanted_racks(&self) -> impl Iterator<Item = (String, u64)> {
        let racks = self.spec()["datacenter"]["racks"].as_array().into_iter().flatten();
        racks.map(|rack| {
            let own = rack["members"].as_u64().unwrap_or_default();
            let members = self.spec()["membersPerRack"].as_u64().filter(|_| own > 0).unwrap_or(own);
            (format!("db-dc-{}", rack["name"].as_str().unwrap()), members)
        })
    }

    pub(crate) fn is_wanted(&self, member: &str) -> bool {
        self.wanted_racks()
            .any(|(set, members)| ordinal_in(&set, member).is_some_and(|ordinal| ordinal < members))
    }

    pub(crate) fn is_labelled_for_replacement(&self, member: &str) -> bool {
        self.store
            .objects
            .get(&Kind::Service.named(member))
            .is_some_and(|service| service.has_label(labels::REPLACE))
    }

    pub(crate) fn is_loss_accepted(&self, host: usize) -> bool {
        let mut services = self.store.of_kind(Kind::Service);
        self.consent.recovered_without.contains(&self.ring.hosts[host].id)
            || services.any(|(_, own)| {
                own.json["metadata"]["labels"][labels::ACCEPT_DATA_LOSS] == self.ring.hosts[host].id
            })
    }

    pub(crate) fn has_consent_to_lose(&self, index: usize) -> bool {
        let host = &self.ring.hosts[index];
        let volume = self.machines.volumes.iter().find(|volume| volume.host == Some(index));
        let is_lost = volume.is_none_or(|volume| self.machines.is_homeless(volume));
        let is_labelled = self.is_labelled_for_replacement(&host.member);
        // A replacement that has consent is seen through, even if its first successor is lost.
        let is_unfinished = if self.is_being_rebuilt(&host.member) {
            !host.is_recorded || !host.has_disk
        } else {
            !host.is_recorded && !self.consent.has_lost_services
        };
        let is_automatic = self.spec()["automaticOrphanedNodeCleanup"] == true
            || is_labelled
            || (host.is_replacement && is_unfinished);
        host.is_given_up
            || host.cannot_boot
            || self.consent.recovered_without.contains(&host.id)
            || (is_labelled && self.consent.asked.contains(&host.member))
            || (is_lost && is_automatic)
    }

    pub(crate) fn judge(&self, action: &Action) -> Verdict {
        let mut verdict = Verdict::default();
        let outcome = match action {
            // Certificates renew even in a pause.
            Action::Create(manifest) | Action::Update { manifest, .. }
                if is_about_certificates(&manifest.key) =>
            {
                Ok(())
            }
            Action::Patch { key, .. } if is_about_certificates(key) => Ok(()),
            _ if self.spec()["paused"] == true => Err(format!("Pause: {action:?}")),
            Action::Create(manifest) | Action::Update { manifest, .. }
                if manifest.key.kind == Kind::StatefulSet =>
            {
                self.judge_replicas(&manifest.key, &manifest.body, &mut verdict)
            }
            Action::Patch { key, patch, .. } if key.kind == Kind::StatefulSet => {
                self.judge_replicas(key, patch, &mut verdict)
            }
            Action::Patch { key, patch, .. } if key.kind == Kind::PersistentVolumeClaim => {
                let may_change = patch["spec"].is_null() || self.machines.can_expand;
                may_change.then_some(()).ok_or_else(|| format!("Converge or explain: {key} can't grow"))
            }
            Action::Delete { key, .. } if key.kind == Kind::PersistentVolumeClaim => {
                self.judge_claim_deletion(key, &mut verdict)
            }
            Action::Delete { key, force, .. } if key.kind == Kind::Pod => {
                self.judge_pod_deletion(&key.name, *force)
            }
            Action::Evict { key, .. } => self.judge_pod_deletion(&key.name, false),
            Action::Delete { key, .. } if key.kind == Kind::PersistentVolume => {
                self.judge_volume_deletion(&key.name)
            }
            Action::Patch { key, patch, .. } if key.kind == Kind::Service => {
                self.judge_order(key, &patch["metadata"]["annotations"], &mut verdict)
            }
            _ => Ok(()),
        };
        let is_loss_accepted = verdict.given_up.iter().all(|host| self.is_loss_accepted(*host));
        Verdict { broken: outcome.err(), is_loss_accepted, ..verdict }
    }

    fn judge_replicas(&self, set: &ObjectKey, new: &Value, verdict: &mut Verdict) -> Result<(), String> {
        verdict.stops = new["spec"]["replicas"] == 0 && self.spec()["stopped"] == true;
        let was_running = self.store.objects.get(set).map_or_else(
            || {
                self.pods
                    .iter()
                    .any(|pod| pod.keys.set() == set.name && self.store.objects.contains_key(&pod.keys.pod))
            },
            |live| live.json["spec"]["replicas"] != 0,
        );
        // An order goes with the volume that it was meant for.
        let is_ours = |operation: &&Operation| {
            let has_volume = operation.change == Change::Remove || self.ring.hosts[operation.host].has_disk;
            !operation.is_by_hand && operation.failure.is_none() && has_volume
        };
        match self.ring.operations.iter().find(is_ours).filter(|_| verdict.stops && was_running) {
            Some(operation) => Err(format!("One at a time: {set} is stopped during {:?}", operation.change)),
            None => Ok(()),
        }
    }

    fn judge_claim_deletion(&self, claim: &ObjectKey, verdict: &mut Verdict) -> Result<(), String> {
        verdict.deleted = self.store.objects.get(claim).and_then(|claim| self.machines.volume_of(claim.uid));
        let member = claim.name.strip_prefix("data-").unwrap();
        // A host whose disk is gone already still counts: the claim is what stands for it.
        for (index, host) in
            self.ring.hosts.iter().enumerate().filter(|(_, host)| host.member == member && host.is_listed())
        {
            let is_on_volume =
                verdict.deleted.is_some_and(|volume| self.machines.volumes[volume].host == Some(index));
            let is_traceless = self.consent.has_lost_services && !host.has_disk && self.is_forgotten(host);
            if (host.is_given_up || is_traceless) && !is_on_volume {
                continue;
            } else if !self.has_consent_to_lose(index) {
                return Err(format!("Data stays: {} is in the ring, and nobody gave it up", host.id));
            } else if !self.ring.has_majority_without(Some(index))
                && (host.has_booted || self.ring.size() > 1)
            {
                return Err(format!("Data stays: the others have no majority without {}", host.id));
            }
            verdict.given_up.push(index);
            verdict.state = Some(if host.is_up {
                "replace: a live member's claim is deleted"
            } else {
                "replace: a dead member's claim is deleted"
            });
        }
        Ok(())
    }

    fn judge_pod_deletion(&self, name: &str, is_forced: bool) -> Result<(), String> {
        let Some(pod) = self.pods.iter().find(|pod| pod.keys.pod.name == name) else { return Ok(()) };
        let on_volume = pod.place.and_then(|(_, volume)| self.machines.volumes[volume].host);
        let Some(host) = on_volume.filter(|host| self.ring.hosts[*host].is_listed()) else { return Ok(()) };
        let is_claim_deleted = self.store.objects.get(&pod.keys.claim).is_none_or(|claim| claim.is_deleting);
        if is_forced && !is_claim_deleted && !self.has_consent_to_lose(host) {
            return Err(format!("One at a time: Pod {name} is force-deleted without consent"));
        }
        if is_claim_deleted
            && !self.has_consent_to_lose(host)
            && self.store.objects.contains_key(&pod.keys.claim)
        {
            return Err(format!("Data stays: Pod {name} is ended, and its volume goes with it"));
        }
        if !is_claim_deleted {
            return self.judge_restart(pod, host);
        }
        let is_healthy = self.ring.hosts[host].is_up && self.ring.hosts[host].is_seen_up && pod.shown.1;
        match self.ring.members().find(|(other, peer)| *other != host && !peer.is_seen_up && !peer.is_up) {
            Some((_, peer)) if is_healthy => {
                Err(format!("One at a time: {name} is taken down while {} is down", peer.member))
            }
            _ => Ok(()),
        }
    }

    /// For a member that keeps its volume.
    fn judge_restart(&self, pod: &Pod, index: usize) -> Result<(), String> {
        let (name, host) = (&pod.keys.pod.name, &self.ring.hosts[index]);
        if self.consent.forbids_restarts {
            return Err(format!("Quiet at rest: {name} is restarted, and no edit takes that"));
        }
        if self.store.objects.get(&pod.keys.service).is_some_and(|own| own.has_label(labels::MAINTENANCE)) {
            return Err(format!("Good neighbours: {name} is restarted in maintenance"));
        }
        if !host.is_up {
            return Ok(());
        }
        let is_ending =
            |member: &str| self.store.objects.get(&Kind::Pod.named(member)).is_none_or(|pod| pod.is_deleting);
        let mut peers = self.ring.members().filter(|(other, _)| *other != index).map(|(_, peer)| peer);
        if let Some(peer) = peers.find(|peer| !peer.is_up || !peer.is_seen_up || is_ending(&peer.member)) {
            return Err(format!("One at a time: {name} is restarted before {} is seen up", peer.member));
        }
        if self.ring.is_changing()
            || self.ring.foreign.contains(&false) && !self.ring.has_majority_without(Some(index))
        {
            return Err(format!("One at a time: {name} is restarted, and the ring needs it"));
        }
        if !pod.shown.1 {
            return Ok(());
        }
        let is_broken =
            |other: &&Pod| other.template.flaw.is_some() && self.ring.host_of(&other.keys.pod.name).is_some();
        if let Some(other) = self.pods.iter().find(is_broken) {
            return Err(format!(
                "One at a time: {name} is restarted while a bad spec has {} out",
                other.keys.pod.name
            ));
        }
        let set = self.store.get(Kind::StatefulSet, pod.keys.set());
        self.judge_restart_in_upgrade(host, set.and_then(|set| Template::of(set).series))
    }

    fn judge_volume_deletion(&self, name: &str) -> Result<(), String> {
        let volume = self.machines.volumes.iter().find(|volume| volume.name == name).unwrap();
        let may_go = volume.is_ours
            && !volume.is_retained
            && volume.released.is_some()
            && self.machines.is_homeless(volume);
        may_go.then_some(()).ok_or_else(|| format!("Data stays: {name} is not a dead volume of ours"))
    }

    fn judge_order(&self, service: &ObjectKey, changes: &Value, verdict: &mut Verdict) -> Result<(), String> {
        if let Some(rebuild) =
            changes[labels::REBUILD].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok())
        {
            let banned = rebuild["host"]
                .as_str()
                .filter(|_| rebuild["banned"] == true)
                .and_then(|id| self.ring.find(id));
            verdict.given_up.extend(banned.filter(|host| self.has_consent_to_lose(*host)));
        }
        let recovery =
            decode::<Recovery>(&changes[labels::RECOVERY]).filter(|own| own.step == RecoveryStep::GivenUp);
        if let Some(host) = recovery.and_then(|own| self.ring.find(&own.host)) {
            if !self.has_consent_to_lose(host) {
                return Err(format!("Data stays: a recovery gives up h{host}, and nobody did"));
            }
            verdict.given_up.push(host);
        }
        let is_serving =
            |(_, host): (usize, &Host)| host.member == service.name && host.is_up && host.is_seen_up;
        if changes.get(labels::REBUILD) == Some(&Value::Null)
            && self.ring.rebuilds.iter().any(|own| self.ring.hosts[own.old].member == service.name)
            && self.ring.members().any(is_serving)
        {
            return Err(format!(
                "True health: {} counts as replaced while tablets lack a replica",
                service.name
            ));
        }
        let Some(change) = changes.get(labels::ORDER) else { return Ok(()) };
        let Some(order) = decode_order(change.as_str()) else {
            let live = self
                .store
                .objects
                .get(service)
                .map(|live| &live.json["metadata"]["annotations"][labels::ORDER]);
            verdict.state = decode_order(live.and_then(Value::as_str)).and_then(|order| {
                match (order.kind, order.claimed) {
                    (OrderKind::Decommission, false) => Some("decommission: unclaimed order withdrawn"),
                    (OrderKind::Decommission, true) => Some("decommission: dead claimant's order settled"),
                    (OrderKind::Replace, _) => Some("replace: order withdrawn"),
                    _ => None,
                }
            });
            return Ok(());
        };
        self.judge_order_in_upgrade(&service.name, &order)?;
        let is_wanted = self.is_wanted(&service.name);
        verdict.is_parallel =
            (order.kind == OrderKind::Join).then(|| self.spec()["enableParallelNodeOperations"] == true);
        verdict.state = match order.kind {
            OrderKind::Decommission if is_wanted && !self.is_labelled_for_replacement(&service.name) => {
                self.judge_move(&service.name)?;
                Some("move: a member is told to leave")
            }
            OrderKind::Decommission => Some("decommission: ordered"),
            OrderKind::Retire if is_wanted => Some("decommission: left, though wanted again"),
            OrderKind::Replace => Some("replace: ordered"),
            OrderKind::RemoveNode => Some("removenode: ordered"),
            _ => None,
        };
        if matches!(order.kind, OrderKind::Replace | OrderKind::RemoveNode | OrderKind::Exclude) {
            let hosts = order.host.iter().chain(&order.ignore).filter_map(|id| self.ring.find(id));
            verdict.given_up.extend(hosts.filter(|host| self.has_consent_to_lose(*host)));
        }
        Ok(())
    }

    /// For a step that has landed.
    pub(crate) fn hold_to(&mut self, verdict: Verdict, reason: &str) {
        if let Some(broken) = verdict.broken {
            panic!("{broken}");
        }
        self.consent.has_stopped |= verdict.stops;
        verdict.is_parallel.inspect(|is_parallel| self.consent.allows_parallel_joins = *is_parallel);
        self.check_maintenance();
        if reason == "ReplacementWithdrawn" {
            self.spare_hosts();
        }
        for &host in &verdict.given_up {
            self.ring.hosts[host].is_given_up = true;
        }
        if !verdict.given_up.is_empty() {
            let owed = self.ring.owed;
            self.write_off_lost_rows();
            assert!(
                self.ring.owed == owed || verdict.is_loss_accepted,
                "Data stays: a last replica is given up, and nobody accepted that"
            );
        }
        if let Some(volume) = verdict.deleted.map(|volume| &self.machines.volumes[volume]) {
            let host = volume.host.map(|host| &self.ring.hosts[host]);
            assert!(
                host.is_none_or(|host| host.is_given_up || !host.is_listed()),
                "Data stays: a host joined on {} as it was deleted",
                volume.name
            );
            if !verdict.given_up.is_empty() {
                self.consent.asked.remove(volume.claim.name.strip_prefix("data-").unwrap());
            }
        }
        self.reached.extend(verdict.state.into_iter().chain(match reason {
            "PodForceDeleted" => Some("volumes: Pod on a dead Node force-deleted"),
            "DeadVolumeDeleted" => Some("volumes: dead volume deleted"),
            "MemberRemoved" => Some("decommission: claim and Service removed"),
            "RackRemoved" => Some("decommission: rack removed"),
            "MemberLost" => Some("replace: member found lost"),
            "MemberFound" => Some("replace: no longer counted as lost"),
            "NodeGuarded" => Some("stop: a Node is guarded"),
            "PodEvicted" => Some("rollout: Pod evicted"),
            "PodRenewed" => Some("rollout: broken Pod renewed"),
            "Upgraded" => Some("upgrade: finished"),
            "UpgradeBackedOut" => Some("upgrade: backed out"),
            "VolumeGrowing" => Some("volumes: claim grown"),
            "StatefulSetRecreated" => Some("volumes: StatefulSet made again"),
            "RackScaled" if verdict.stops => Some("stop: rack stopped"),
            "CertificateRenewed" => Some("certificates: renewed"),
            "Adopted" => Some("deletion: orphans adopted"),
            "MemberReplaced" => Some("replace: member back on a new volume"),
            _ => None,
        }));
    }

    /// A sidecar has written to its order.
    pub(crate) fn check_claim(&mut self, host: usize, changes: &AnnotationChanges) {
        let Some(order) = decode_order(changes.get(labels::ORDER).and_then(Option::as_deref)) else { return };
        let member = self.ring.hosts[host].member.clone();
        self.note(format!("{member}: claims its order: {:?}", order.kind));
        if order.kind == OrderKind::Decommission {
            self.reached.insert("decommission: claimed");
            let generation =
                self.store.cluster.as_ref().and_then(|cluster| cluster["metadata"]["generation"].as_i64());
            let has_outlived_edit = self.is_wanted(&member)
                && !self.consent.asked.contains(&member)
                && !self.is_to_move(&member)
                && self.consent.spec_acted_on == generation;
            assert!(
                !has_outlived_edit,
                "No inheritance: {member} takes up an order to leave that has outlived the edit"
            );
        }
    }

    fn check_maintenance(&self) {
        for (key, service) in self.store.of_kind(Kind::Service) {
            let is_wanted = self.consent.in_maintenance.get(&service.uid) == Some(&true);
            assert_eq!(
                service.has_label(labels::MAINTENANCE),
                is_wanted,
                "Good neighbours: the maintenance label of {key}"
            );
        }
    }

    pub(crate) fn check_scaled_away(&self, pod: usize, replicas: Option<u64>) {
        let host = self.pods[pod].place.and_then(|(_, volume)| self.machines.volumes[volume].host);
        let is_member = host.is_some_and(|host| self.ring.hosts[host].is_listed());
        assert!(
            !is_member || (replicas == Some(0) && self.consent.has_stopped),
            "Data stays: {} is scaled away while it is in the ring",
            self.pods[pod].keys.pod.name
        );
    }

    pub(crate) fn check_may_ban(&self, host: usize) {
        assert!(self.ring.hosts[host].is_given_up, "Data stays: h{host} is banned, and nobody gave it up");
    }

    /// Only a ring that has left no disk and no record may be followed by another.
    pub(crate) fn check_may_found(&self) {
        let mut hosts = self.ring.hosts.iter();
        let is_forgotten = hosts.all(|host| !host.has_booted || !(host.has_disk || self.is_on_record(host)));
        assert!(is_forgotten && self.ring.foreign.is_empty(), "One ring: a second ring is founded");
    }

    /// A person deletes the very claim that the operator has marked for deletion, with consent.
    pub(crate) fn give_up_host_being_replaced(&mut self, member: &str) -> Option<()> {
        let annotations = &self.store.get(Kind::Service, member)?["metadata"]["annotations"];
        let rebuild: Value = serde_json::from_str(annotations[labels::REBUILD].as_str()?).ok()?;
        let claim = self.store.get(Kind::PersistentVolumeClaim, &format!("data-{member}"))?;
        let host = self.ring.find(rebuild["host"].as_str()?)?;
        (rebuild["volume"] == claim["metadata"]["uid"] && self.has_consent_to_lose(host)).then_some(())?;
        self.ring.hosts[host].is_given_up = true;
        self.write_off_lost_rows();
        Some(())
    }

    /// A host that came back before it was banned is a replica again, and takes a new consent.
    fn spare_hosts(&mut self) {
        let is_spared = |host: &Host| host.is_up && !host.is_banned && !self.is_being_rebuilt(&host.member);
        let spared = self.ring.members().filter(|(_, host)| is_spared(host)).map(|(index, _)| index);
        Vec::from_iter(spared).into_iter().for_each(|host| self.ring.hosts[host].is_given_up = false);
    }

    /// For a fault, or a consent: rows that only such hosts hold are no longer the operator's to keep.
    pub(crate) fn write_off_lost_rows(&mut self) {
        self.ring.owed &= self
            .ring
            .members()
            .filter(|(_, host)| !host.is_given_up)
            .fold(0, |rows, (_, host)| rows | host.rows);
    }

    pub(crate) fn check_rows(&self) {
        let lost = self.ring.owed & !self.ring.rows();
        assert!(lost == 0, "Data stays: {} rows are lost", lost.count_ones());
    }
}
