//! The world, arranged by rack and member.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use scylla_api::names;
use scylla_api::v1::Rack;

use super::World;
use super::pass::Pass;
use crate::scylla::build::Blueprint;
use crate::scylla::observed::{Claim, Object, Pod, Service, StatefulSet};
use crate::scylla::protocol::{HostRecord, Order, Standing};
use crate::scylla::{Kind, ObjectKey};
use crate::{Pairing, diff_by_key};

/// Bounds the work that a hand-scaled StatefulSet can cause.
const MAX_SURVEYED_MEMBERS: u32 = 10_000;

/// An object together with the facts of its kind.
pub(super) struct Found<'w, T> {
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

pub(super) struct Member<'w> {
    pub name: String,
    pub ordinal: u32,
    pub service: Option<Found<'w, Service>>,
    pub pod: Option<Found<'w, Pod>>,
    pub claim: Option<Found<'w, Claim>>,
    pub set: Option<Found<'w, StatefulSet>>,
}

impl<'w> Member<'w> {
    pub fn claim_key(&self) -> ObjectKey {
        Kind::PersistentVolumeClaim.named(names::claim(&self.name))
    }

    /// Whether its StatefulSet counts it among the replicas.
    pub fn is_started(&self) -> bool {
        self.set.is_some_and(|set| self.ordinal < set.replicas)
    }

    /// Its Pod, unless that is on its way out or was left by an earlier StatefulSet.
    pub fn current_pod(&self) -> Option<Found<'w, Pod>> {
        let set_uid = &self.set?.object.uid;
        self.pod.filter(|pod| {
            !pod.object.deleting && pod.object.controller.as_ref().is_some_and(|c| c.uid == *set_uid)
        })
    }

    pub fn record(&self) -> Option<&'w HostRecord> {
        HostRecord::current(
            self.service.and_then(|s| s.record.as_ref()),
            self.claim.and_then(|c| c.record.as_ref()),
        )
    }

    pub fn standing(&self) -> Option<Standing> {
        self.record().map(|record| record.standing)
    }

    pub fn is_joined(&self) -> bool {
        self.standing() == Some(Standing::Joined)
    }

    pub fn order(&self) -> Option<&'w Order> {
        self.service?.order.as_ref()
    }

    pub fn may_have_data(&self) -> bool {
        self.record().is_some() || self.claim.is_some_and(|claim| claim.bound)
    }

    pub fn is_ready(&self) -> bool {
        self.current_pod().is_some_and(|pod| pod.ready_since.is_some())
    }

    /// `None` while there is no Pod, or Kubernetes hasn't yet named the latest revision.
    pub fn is_updated(&self) -> Option<bool> {
        Some(*self.set?.revision.as_ref()? == self.current_pod()?.revision)
    }
}

pub(super) struct RackState<'w> {
    pub name: &'w str,
    pub set_name: String,
    /// Absent if the rack has left the spec, or the spec is unusable.
    pub spec: Option<&'w Rack>,
    pub set: Option<Found<'w, StatefulSet>>,
    /// All that are wanted or started, by ordinal.
    pub members: Vec<Member<'w>>,
}

impl<'w> RackState<'w> {
    fn survey(world: &'w World, name: &'w str, set_name: String, spec: Option<&'w Rack>) -> Self {
        let set = find(world, &Kind::StatefulSet.named(&set_name), Object::stateful_set);
        let mut rack = Self { name, set_name, spec, set, members: Vec::new() };
        let member = |ordinal| {
            let name = names::member(&rack.set_name, ordinal);
            Member {
                service: find(world, &Kind::Service.named(&name), Object::service),
                pod: find(world, &Kind::Pod.named(&name), Object::pod),
                claim: find(world, &Kind::PersistentVolumeClaim.named(names::claim(&name)), Object::claim),
                name,
                ordinal,
                set,
            }
        };
        rack.members =
            (0..rack.wanted().max(rack.replicas()).min(MAX_SURVEYED_MEMBERS)).map(member).collect();
        rack
    }

    pub fn wanted(&self) -> u32 {
        self.spec.and_then(|spec| spec.members.try_into().ok()).unwrap_or_default()
    }

    pub fn replicas(&self) -> u32 {
        self.set.map_or(0, |set| set.replicas)
    }
}

pub(super) struct Racks<'w> {
    /// Those of the spec, in its order, and then those that only have a StatefulSet.
    pub all: Vec<RackState<'w>>,
    min_ready: SignedDuration,
    now: Timestamp,
}

impl<'w> Racks<'w> {
    pub fn survey(world: &'w World, blueprint: Blueprint<'w>) -> Self {
        let declared =
            blueprint.spec.datacenter.racks.iter().map(|rack| (blueprint.stateful_set_name(rack), rack));
        Self::survey_declared(world, declared.collect(), blueprint.min_ready_seconds())
    }

    pub fn survey_declared(
        world: &'w World,
        declared: Vec<(String, &'w Rack)>,
        min_ready_seconds: i32,
    ) -> Self {
        let sets = world.objects.iter().filter_map(|(key, object)| {
            let is_ours = object.controller.as_ref().is_some_and(|owner| owner.uid == world.cluster.uid);
            Some((key.name.clone(), object.stateful_set().filter(|_| is_ours)?))
        });
        let all = diff_by_key(declared, sets, |d| d.0.clone(), |o| o.0.clone())
            .into_iter()
            .map(|pairing| match pairing {
                Pairing::Missing((name, rack)) | Pairing::Both((name, rack), _) => {
                    RackState::survey(world, &rack.name, name, Some(rack))
                }
                Pairing::Extra((name, set)) => RackState::survey(world, &set.rack, name, None),
            })
            .collect();
        Self { all, min_ready: SignedDuration::from_secs(min_ready_seconds.into()), now: world.now }
    }

    pub fn members(&self) -> impl Iterator<Item = &Member<'w>> {
        self.all.iter().flat_map(|rack| &rack.members)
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
pub(super) fn record_hosts_on_claims(pass: &mut Pass, racks: &Racks) {
    for member in racks.members() {
        let (Some(claim), Some(record)) = (member.claim, member.service.and_then(|s| s.record.as_ref()))
        else {
            continue;
        };
        if record.volume.as_ref() == Some(&claim.object.uid) && claim.record.as_ref() != Some(record) {
            let message = format!("Recorded host {} on claim {}.", record.host_id, member.claim_key().name);
            pass.annotate(member.claim_key(), claim.object, record.annotations(), "HostRecorded", message);
        }
    }
}
