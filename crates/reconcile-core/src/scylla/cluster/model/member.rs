//! The world, arranged by rack and member.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use scylla_api::names;
use scylla_api::v1::Rack;

use crate::scylla::cluster::World;
use crate::scylla::cluster::model::version::{Stage, Version};
use crate::scylla::cluster::objects::manifests::DesiredObjects;
use crate::scylla::cluster::planner::{Planner, annotation};
use crate::scylla::observed::{Claim, Object, Pod, Service, StatefulSet};
use crate::scylla::{Kind, ObjectKey};
use crate::{Pairing, diff_by_key};
use scylla_protocol::{HostRecord, Membership, Order, OrderKind, Refusal, Replacement};

/// Bounds the work that a hand-scaled StatefulSet can cause.
const MAX_SURVEYED_MEMBERS: u32 = 10_000;

const DEFAULT_LOSS_GRACE: Duration = Duration::from_secs(300);

/// An object together with the facts of its kind.
pub(crate) struct Found<'w, T> {
    pub object: &'w Object,
    detail: &'w T,
}

impl<T> Clone for Found<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Found<'_, T> {}

impl<'w, T> Deref for Found<'w, T> {
    type Target = &'w T;

    fn deref(&self) -> &&'w T {
        &self.detail
    }
}

fn find<'w, T>(world: &'w World, key: &ObjectKey, detail: fn(&Object) -> Option<&T>) -> Option<Found<'w, T>> {
    let object = world.objects.get(key)?;
    Some(Found { object, detail: detail(object)? })
}

/// A rack's index in [`Racks::all`], and an ordinal in it.
pub(crate) type Place = (usize, u32);

pub(crate) struct Member<'w> {
    pub name: String,
    pub place: Place,
    pub ordinal: u32,
    /// Whether the spec has it.
    pub is_wanted: bool,
    claim_name: String,
    pub service: Option<Found<'w, Service>>,
    pub pod: Option<Found<'w, Pod>>,
    pub claim: Option<Found<'w, Claim>>,
    pub set: Option<Found<'w, StatefulSet>>,
}

impl<'w> Member<'w> {
    pub fn claim_key(&self) -> ObjectKey {
        Kind::PersistentVolumeClaim.named(&self.claim_name)
    }

    /// Whether its StatefulSet counts it among the replicas.
    pub fn is_started(&self) -> bool {
        self.set.is_some_and(|set| self.ordinal < set.replicas)
    }

    /// Its Pod, unless that is on its way out, as one of an earlier StatefulSet is. An orphan stays.
    pub fn current_pod(&self) -> Option<Found<'w, Pod>> {
        let is_ours = |pod: &Object| match self.set {
            _ if pod.controller.is_none() => self.service.is_some(),
            set => set.is_some_and(|set| pod.is_controlled_by(&set.object.uid)),
        };
        self.pod.filter(|pod| !pod.object.deleting && is_ours(pod.object))
    }

    pub fn is_in_maintenance(&self) -> bool {
        self.service.is_some_and(|service| service.in_maintenance)
    }

    /// Whether it has last taken this snapshot or dropped it, if it has done either on this volume.
    pub fn keeps_snapshot(&self, tag: &str) -> Option<bool> {
        let volume = &self.claim?.object.uid;
        self.service?.snapshots.as_ref().filter(|own| own.volume == *volume)?.is_kept.get(tag).copied()
    }

    pub fn record(&self) -> Option<&'w HostRecord> {
        HostRecord::current(
            self.service.and_then(|s| s.record.as_ref()),
            self.claim.and_then(|c| c.record.as_ref()),
        )
    }

    /// The Go operator's records name no claim, and are never a successor's.
    pub fn is_on_its_volume(&self, record: &HostRecord) -> bool {
        self.claim.is_none_or(|claim| {
            record.is_on(&claim.object.uid) && (record.volume.is_some() || !self.is_retrying())
        })
    }

    pub fn membership(&self) -> Option<Membership> {
        let is_of_new_volume = |record: &HostRecord| {
            record.volume.is_some() && record.volume.as_ref() == self.claim.map(|claim| &claim.object.uid)
        };
        match self.record() {
            _ if self.is_retiring() => Some(Membership::Left),
            Some(record) if self.is_rebuilding() && !is_of_new_volume(record) => None,
            record => record.map(|record| record.membership),
        }
    }

    pub fn is_newcomer(&self) -> bool {
        matches!(self.membership(), None | Some(Membership::Joining))
    }

    /// Whether it is to start on an order. One that the ring may have must come up even to leave.
    pub fn may_start(&self) -> bool {
        self.membership().map_or(self.is_wanted, |membership| membership == Membership::Joining)
    }

    /// The hosts that the ring may have for it: the one that it is to replace, and its own.
    pub fn hosts(&self) -> impl Iterator<Item = &'w str> + use<'w> {
        let target = self.replacement().and_then(|replacement| replacement.host.as_deref());
        target.into_iter().chain(self.record().map(|record| record.host_id.as_str()))
    }

    pub fn is_retiring(&self) -> bool {
        self.order().is_some_and(|order| order.kind == OrderKind::Retire)
    }

    pub fn replacement(&self) -> Option<&'w Replacement> {
        self.service?.replacement.as_ref()
    }

    /// Its claim has been deleted for a replacement, and a Pod still holds it.
    pub fn is_doomed(&self) -> bool {
        self.replacement().zip(self.claim).is_some_and(|(replacement, claim)| {
            claim.object.uid == replacement.volume && claim.object.deleting
        })
    }

    /// Its old volume is gone, and its replacement isn't finished.
    pub fn is_rebuilding(&self) -> bool {
        self.replacement()
            .is_some_and(|replacement| self.claim.is_none_or(|claim| claim.object.uid != replacement.volume))
    }

    /// Its present volume is not the one that its replacement began with.
    pub fn is_retrying(&self) -> bool {
        self.is_rebuilding() || self.replacement().is_some_and(|replacement| replacement.is_retry)
    }

    /// There is no way back for this host: its claim is deleted, or it is banned.
    pub fn has_given_up(&self, host: &str) -> bool {
        let replacement = self.replacement().filter(|replacement| replacement.host.as_deref() == Some(host));
        replacement.is_some_and(|replacement| replacement.banned || self.is_doomed() || self.is_retrying())
    }

    pub fn refusal(&self) -> Option<&'w Refusal> {
        self.service?.refusal.as_ref()
    }

    pub fn needs_cleanup(&self) -> bool {
        self.is_joined() && self.service.is_some_and(|service| service.cleanup_due)
    }

    pub fn is_joined(&self) -> bool {
        self.membership() == Some(Membership::Joined)
    }

    pub fn order(&self) -> Option<&'w Order> {
        self.service?.order.as_ref()
    }

    pub fn may_have_data(&self) -> bool {
        self.record().is_some() || self.claim.is_some_and(|claim| claim.volume.is_some())
    }

    pub fn is_ready(&self) -> bool {
        self.current_pod().is_some_and(|pod| pod.ready_since.is_some())
    }

    /// `None` while there is no Pod, or Kubernetes hasn't yet named the latest revision.
    pub fn is_updated(&self) -> Option<bool> {
        self.set?.is_matched_by(*self.current_pod()?)
    }
}

pub(crate) struct RackState<'w> {
    pub name: &'w str,
    pub set_name: String,
    /// Absent if the rack has left the spec, or the spec is unusable.
    pub spec: Option<&'w Rack>,
    pub set: Option<Found<'w, StatefulSet>>,
    /// All that are wanted, started or not yet removed, by ordinal.
    pub members: Vec<Member<'w>>,
}

impl<'w> RackState<'w> {
    fn survey(
        world: &'w World,
        index: usize,
        name: &'w str,
        set_name: String,
        spec: Option<&'w Rack>,
    ) -> Self {
        let set = find(world, &Kind::StatefulSet.named(&set_name), Object::stateful_set);
        let mut rack = Self { name, set_name, spec, set, members: Vec::new() };
        let member = |ordinal| {
            let name = names::member(&rack.set_name, ordinal);
            let claim_name = names::claim(&name);
            Member {
                is_wanted: ordinal < rack.wanted(),
                service: find(world, &Kind::Service.named(&name), Object::service),
                pod: find(world, &Kind::Pod.named(&name), Object::pod),
                claim: find(world, &Kind::PersistentVolumeClaim.named(&claim_name), Object::claim),
                claim_name,
                name,
                place: (index, ordinal),
                ordinal,
                set,
            }
        };
        // A member is there for as long as its Service is.
        let services = world
            .objects
            .range(Kind::Service.named(&rack.set_name)..)
            .take_while(|(key, _)| key.kind == Kind::Service && key.name.starts_with(&rack.set_name));
        let ordinals = services.filter_map(|(key, service)| {
            let ordinal: u32 = key.name.strip_prefix(&rack.set_name)?.strip_prefix('-')?.parse().ok()?;
            ordinal.checked_add(1).filter(|_| world.owns(service))
        });
        let count = ordinals.chain([rack.wanted(), rack.replicas()]).max().unwrap_or_default();
        rack.members = (0..count.min(MAX_SURVEYED_MEMBERS)).map(member).collect();
        rack
    }

    pub fn wanted(&self) -> u32 {
        self.spec.and_then(|spec| spec.members.try_into().ok()).unwrap_or_default()
    }

    pub fn replicas(&self) -> u32 {
        self.set.map_or(0, |set| set.replicas)
    }
}

pub(crate) struct Racks<'w> {
    /// Those of the spec, in its order, and then those that only have a StatefulSet.
    pub all: Vec<RackState<'w>>,
    pub version: Version<'w>,
    /// Whether a Pod, or a template, is still the Go operator's.
    pub has_go_pods: bool,
    /// Whether nothing new is to begin, since the members are to stop.
    pub is_stopping: bool,
    /// Why no member is added, and no live one removed or replaced, for now.
    pub hold: Option<&'static str>,
    pub may_join_together: bool,
    pub external_seeds: &'w [String],
    pub replaces_lost_members: bool,
    pub loss_grace: Duration,
    pub may_under_replicate: bool,
    min_ready: SignedDuration,
    now: Timestamp,
}

impl<'w> Racks<'w> {
    /// Without a spec, the racks are those that have StatefulSets.
    pub fn survey(world: &'w World, desired: Option<DesiredObjects<'w>>) -> Self {
        let declared = desired.iter().flat_map(|plan| {
            plan.spec.datacenter.racks.iter().map(|rack| (plan.stateful_set_name(rack), rack))
        });
        let sets = world.objects.iter().filter_map(|(key, object)| {
            let set = object.stateful_set().filter(|_| world.owns(object))?;
            Some((key.name.clone(), set))
        });
        let all: Vec<_> = diff_by_key(declared, sets, |d| d.0.clone(), |o| o.0.clone())
            .into_iter()
            .enumerate()
            .map(|(index, pairing)| match pairing {
                Pairing::Missing((name, rack)) | Pairing::Both((name, rack), _) => {
                    RackState::survey(world, index, &rack.name, name, Some(rack))
                }
                Pairing::Extra((name, set)) => RackState::survey(world, index, &set.rack, name, None),
            })
            .collect();
        let grace = desired.and_then(|plan| plan.spec.orphaned_node_grace_period_seconds?.try_into().ok());
        let version = Version::chart(world, desired, &all);
        let has_go_pods = all.iter().any(|rack| {
            rack.set.is_some_and(|set| set.is_go)
                || rack.members.iter().any(|m| m.pod.is_some_and(|pod| pod.is_go))
        });
        let is_stopping = desired.is_some_and(|plan| plan.spec.stopped) && version.upgrade().is_none();
        let holds = [
            (is_stopping, "the cluster is stopping"),
            (has_go_pods, "every member must first have left the Go operator's template"),
            (version.upgrade().is_some(), "the upgrade must end first"),
        ];
        Self {
            all,
            has_go_pods,
            is_stopping,
            hold: holds.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why),
            // Only the spec's version is known to be able to.
            may_join_together: matches!(version.stage, Stage::Direct)
                && desired.is_some_and(|plan| plan.spec.enable_parallel_node_operations == Some(true)),
            external_seeds: desired.map_or(&[], |plan| &plan.spec.external_seeds),
            version,
            replaces_lost_members: desired.is_some_and(|plan| plan.spec.automatic_orphaned_node_cleanup),
            loss_grace: grace.map_or(DEFAULT_LOSS_GRACE, Duration::from_secs),
            may_under_replicate: world.cluster.may_under_replicate,
            min_ready: SignedDuration::from_secs(desired.map_or(0, |plan| plan.min_ready_seconds()).into()),
            now: world.now,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Member<'w>> {
        self.all.iter().flat_map(|rack| &rack.members)
    }

    pub fn member_at(&self, (rack, ordinal): Place) -> Option<&Member<'w>> {
        self.all.get(rack)?.members.get(ordinal as usize)
    }

    pub fn started(&self) -> impl Iterator<Item = &Member<'w>> {
        self.members().filter(|member| member.is_started())
    }

    /// How much longer a Ready member must stay so to count as available.
    pub fn time_until_available(&self, member: &Member) -> Option<Duration> {
        let ready_for = self.now.duration_since(member.current_pod()?.ready_since?).max(SignedDuration::ZERO);
        Some(self.min_ready.saturating_sub(ready_for).try_into().unwrap_or_default())
    }

    pub fn is_available(&self, member: &Member) -> bool {
        self.time_until_available(member) == Some(Duration::ZERO)
    }

    /// Claims with the cluster's labels that belong to no member of the spec.
    pub fn stray_claims(&self, world: &'w World) -> Vec<(&'w str, &'w Claim)> {
        let members: BTreeSet<&str> = self.members().map(|member| member.name.as_str()).collect();
        let claims =
            world.objects.iter().filter_map(|(key, object)| Some((key.name.as_str(), object.claim()?)));
        claims
            .filter(|(name, _)| names::member_of_claim(name).is_some_and(|member| !members.contains(member)))
            .collect()
    }
}

/// Claims outlive the cluster, so they are what remembers that it ever had members.
pub(crate) fn record_hosts_on_claims(planner: &mut Planner, racks: &Racks) {
    for member in racks.members() {
        let (Some(claim), Some(record)) = (member.claim, member.service.and_then(|s| s.record.as_ref()))
        else {
            continue;
        };
        if record.volume.as_ref() == Some(&claim.object.uid)
            && claim.record.as_ref() != Some(record)
            && !claim.object.deleting
        {
            let message = format!("Recorded host {} on claim {}.", record.host_id, member.claim_key().name);
            planner.plan.act(
                annotation(member.claim_key(), claim.object, record.annotations()),
                "HostRecorded",
                message,
            );
        }
    }
}
