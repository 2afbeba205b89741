//! The cluster, arranged by rack and member.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::SignedDuration;
use scylla_api::names;
use scylla_api::v1::{self, ScyllaClusterSpec};
use scylla_protocol::OrderKind;

use super::groups;
use super::member::{Found, Member, MemberState, find};
use super::security::SecurityInUse;
use super::version::{Stage, Version};
use super::world::World;
use crate::scylla::observed::{Choices, Claim, Object, Part, Pod, RunsWith, Spec, StatefulSet};
use crate::scylla::upgrade::UpgradeState;
use crate::scylla::{Image, Kind};

/// Bounds the work that a hand-scaled StatefulSet can cause.
const MAX_MEMBERS_OF_RACK: u32 = 10_000;
const DEFAULT_LOSS_GRACE: Duration = Duration::from_secs(300);

pub struct Rack<'w> {
    pub name: &'w str,
    pub set_name: String,
    /// Absent if the rack has left the spec, or the spec is unusable.
    pub spec: Option<&'w v1::Rack>,
    pub set: Option<Found<'w, StatefulSet>>,
    /// Whether its StatefulSet can't be brought up to date for now.
    pub is_template_held: bool,
    /// What its flags and the copy of its config decide about security.
    pub choices: Choices,
    /// Why its next template would be less secure than was asked for, and what to do.
    pub security_conflict: Option<String>,
    /// How many members the spec gives it.
    pub size: u32,
    /// Whether its spec allows moves, and no upgrade or migration is in their way.
    pub may_move: bool,
    /// Whether it is the rack whose members move now.
    pub is_moving: bool,
    /// Whether it has one member more than the spec says, for that.
    pub has_surge: bool,
    /// All that are wanted, started or not yet removed, by ordinal.
    pub members: Vec<Member<'w>>,
}

impl<'w> Rack<'w> {
    pub(super) fn read(
        world: &'w World,
        name: &'w str,
        set_name: String,
        spec: Option<&'w v1::Rack>,
    ) -> Self {
        let set = find(&world.objects, &Kind::StatefulSet.named(&set_name), Object::stateful_set);
        let is_template_held = is_held(world, groups::POD_FILES) || is_held(world, &groups::template(name));
        let copy = world.objects.get(&Kind::ConfigMap.named(names::user_config_copy(&set_name)));
        let flags = world.cluster.spec.as_ref().map_or(&[][..], |valid| &valid.flags);
        let choices = copy.and_then(|copy| copy.choices()).unwrap_or(&Choices::default()).with_flags(flags);
        let size =
            spec.zip(world.cluster.spec.as_ref().ok()).map(|(rack, valid)| valid.spec.members_of(rack));
        let mut rack = Self {
            size: size.and_then(|size| size.try_into().ok()).unwrap_or_default(),
            may_move: false,
            is_moving: false,
            has_surge: false,
            name,
            set_name,
            spec,
            set,
            is_template_held,
            choices,
            security_conflict: None,
            members: Vec::new(),
        };
        // A member is there for as long as its Service is.
        let services = world.of_kind(Kind::Service, &rack.set_name);
        // So is one whose Pod has outlived the cluster, since the next StatefulSet adopts that.
        let pods = world.of_kind(Kind::Pod, &rack.set_name);
        let orphans = pods.filter(|(_, pod)| pod.controller.is_none() && !pod.deleting);
        let counts = services.chain(orphans).filter_map(|(key, object)| {
            let ordinal: u32 = key.name.strip_prefix(&rack.set_name)?.strip_prefix('-')?.parse().ok()?;
            ordinal.checked_add(1).filter(|_| world.owns(object))
        });
        let count = counts.chain([rack.wanted(), rack.replicas()]).max().unwrap_or_default();
        let configs = [Kind::ConfigMap, Kind::Secret].map(|kind| {
            let copy = world.objects.get(&kind.named(names::user_config_copy(&rack.set_name)));
            copy.filter(|copy| copy.shows_meaning)?.meaning
        });
        let member = |ordinal| Member {
            configs,
            ordinal,
            is_wanted: ordinal < rack.wanted(),
            is_template_held,
            set,
            ..Member::read(&world.objects, names::member(&rack.set_name, ordinal))
        };
        rack.members = (0..count.min(MAX_MEMBERS_OF_RACK)).map(member).collect();
        rack
    }

    pub(super) fn hold_template(&mut self) {
        self.is_template_held = true;
        self.members.iter_mut().for_each(|member| member.is_template_held = true);
    }

    pub(super) fn check_security(&mut self, asked: &v1::Security, in_use: &SecurityInUse) {
        let Some(spec) = self.spec else { return };
        let of_config =
            in_use.check(asked, &self.choices).map_err(|why| format!("in its scylla.yaml or flags, {why}"));
        self.security_conflict = in_use.check_user(asked, spec).map_err(str::to_owned).and(of_config).err();
        if self.security_conflict.is_some() {
            self.hold_template();
        }
    }

    /// Whether each of its Pods, now and next, takes live settings from the mounted copy of its config.
    pub fn reloads_config(&self) -> bool {
        let reloads = |runs_with: RunsWith, image: &Image| {
            runs_with.starts_directly && image.series() >= Some((2025, 1))
        };
        self.set.is_some_and(|set| reloads(set.runs_with, &set.image))
            && self
                .members
                .iter()
                .filter_map(|member| member.pod)
                .all(|pod| reloads(pod.runs_with, &pod.image))
    }

    /// A member that the spec would give fewer shards, with how many it has and would get. With tablets, it
    /// would never boot again. One that is to move is safe for as long as it has its old Pod.
    pub fn lost_shards(&self, world: &World) -> Option<(&Member<'w>, u32, u32)> {
        let wanted = self.least_shards(world)?;
        let keeps_them =
            |member: &Member, has| self.may_move && member.pod.is_some_and(|pod| pod.shards >= Some(has));
        let counts = self.members.iter().filter_map(|member| Some((member, member.shards()?, wanted)));
        counts
            .filter(|(member, has, _)| *has > wanted && !keeps_them(member, *has))
            .max_by_key(|(_, has, _)| *has)
    }

    /// The spec's, unless a person has said that members boot with fewer than they had.
    pub(super) fn least_shards(&self, world: &World) -> Option<u32> {
        world.cluster.spec.as_ref().ok().filter(|_| !world.cluster.may_lose_shards)?.shards(self.spec?)
    }

    /// Whether a Pod fails to start, and none shows that the template works.
    fn has_failing_template(&self) -> bool {
        let fails = |pod: &Pod| {
            (pod.trouble.is_some() || pod.last_failure.is_some()) && (!pod.was_ready || pod.is_crash_looping)
        };
        let is_failing = |member: &Member| {
            member.refusal().is_some_and(|refusal| refusal.order.starts_scylla() && refusal.cause.is_none())
                || member.pod.is_some_and(|pod| fails(&pod))
        };
        self.members.iter().any(is_failing)
            && !self.members.iter().any(|member| member.is_ready() && member.is_updated() == Some(true))
    }

    pub fn wanted(&self) -> u32 {
        self.size + u32::from(self.has_surge)
    }

    pub fn replicas(&self) -> u32 {
        self.set.map_or(0, |set| set.replicas)
    }
}

/// Whether a step of this group was refused, or the part of the spec that it is built from is invalid.
fn is_held(world: &World, group: &str) -> bool {
    let is_held_by = |spec: &Spec, part: Part| match part {
        Part::Tasks => false,
        Part::Budget => group == groups::BUDGET,
        Part::Ingresses => group == groups::INGRESSES,
        Part::MemberServices => [groups::MEMBER_SERVICES, groups::NEW_MEMBERS].contains(&group),
        Part::Templates => group == groups::POD_FILES,
        Part::Template(index) => {
            spec.spec.datacenter.racks.get(index).is_some_and(|rack| group == groups::template(&rack.name))
        }
    };
    // An order that can't be read may be any change to the ring, and must not be written over.
    let has_unreadable =
        || world.objects.values().any(|own| own.service().is_some_and(|own| own.unreadable.is_some()));
    world.refusals.holds(group)
        || (group == groups::RING && has_unreadable())
        || world.cluster.spec.iter().any(|spec| spec.mistakes.iter().any(|(part, _)| is_held_by(spec, *part)))
}

pub struct Model<'w> {
    pub world: &'w World,
    /// Absent if it is unusable. The racks are then those that have StatefulSets.
    pub spec: Option<&'w ScyllaClusterSpec>,
    /// Those of the spec, in its order, and then those that only have a StatefulSet.
    pub racks: Vec<Rack<'w>>,
    pub version: Version<'w>,
    pub security: SecurityInUse,
    /// Whether a Pod, or a template, is still the Go operator's.
    pub is_migrating: bool,
    /// Whether nothing new is to begin, since the members are to stop.
    pub is_stopping: bool,
}

impl<'w> Model<'w> {
    /// Whether the rack's template and configs stay as they are, so that no Pod gets a new version's settings
    /// without it. But no upgrade begins while a template doesn't work, and the edit may be what mends that.
    /// Nor does one begin before a move has ended.
    pub fn holds_edits(&self, rack: &Rack) -> bool {
        self.awaits_upgrade() && !rack.has_failing_template() && !rack.moves_for_edit()
    }

    /// New settings may be meant for the new version, so they come with it.
    pub fn awaits_upgrade(&self) -> bool {
        match self.version.stage {
            // The upgrade, for its part, waits for the migration.
            Stage::Pending => !self.is_migrating,
            Stage::UnderWay(upgrade) => upgrade.state == UpgradeState::PreHooks,
            Stage::Direct | Stage::Refused(_) => false,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Member<'w>> {
        self.racks.iter().flat_map(|rack| &rack.members)
    }

    pub fn started(&self) -> impl Iterator<Item = &Member<'w>> {
        self.members().filter(|member| member.is_started())
    }

    /// Those that are started, and not retired.
    pub fn active(&self) -> impl Iterator<Item = &Member<'w>> {
        self.started().filter(|member| member.state != MemberState::Retired)
    }

    /// Those that the spec no longer has, and that are not yet retired.
    pub fn unwanted(&self) -> impl Iterator<Item = &Member<'w>> {
        self.members().filter(|m| !m.is_wanted && m.state != MemberState::Retired && m.service.is_some())
    }

    pub fn is_held(&self, group: &str) -> bool {
        is_held(self.world, group)
    }

    pub fn has_ring(&self) -> bool {
        self.members().any(|member| member.state == MemberState::Joined)
    }

    /// Whether the spec has no members, so that the whole datacenter is to leave the ring.
    pub fn is_retiring(&self) -> bool {
        self.spec.is_some() && self.racks.iter().all(|rack| rack.size == 0)
    }

    /// Whether a member of the spec has yet to join.
    pub fn is_growing(&self) -> bool {
        self.members().any(|member| member.is_wanted && member.state != MemberState::Joined)
    }

    /// What the sidecars are ordered to do.
    fn work(&self) -> impl Iterator<Item = OrderKind> {
        self.members().filter_map(Member::work).filter(|kind| *kind != OrderKind::Retire)
    }

    pub fn has_orders(&self) -> bool {
        self.work().next().is_some()
    }

    /// Whether a sidecar is, or may at any moment be, changing the ring.
    pub fn is_ring_changing(&self) -> bool {
        self.work().any(OrderKind::changes_the_ring)
    }

    /// Whether data is, or may at any moment be, on its way to or from a member.
    pub fn is_streaming(&self) -> bool {
        self.work().any(|kind| {
            (kind.changes_the_ring() && kind != OrderKind::Found) || kind == OrderKind::AwaitTablets
        })
    }

    /// Whether a retired member's Pod is shutting down. Later changes wait for it, so that their order
    /// doesn't depend on how long that takes, and a dry run can tell it.
    pub fn is_removing_pod(&self) -> bool {
        self.members().any(|m| m.state == MemberState::Retired && !m.is_started() && m.pod.is_some())
    }

    /// Only the spec's version is known to be able to.
    pub fn allows_parallel_joins(&self) -> bool {
        matches!(self.version.stage, Stage::Direct)
            && self.spec.is_some_and(|spec| spec.enable_parallel_node_operations == Some(true))
    }

    /// Whether members are joining, nothing else goes on, and the spec lets more join beside them.
    pub fn is_joining_in_parallel(&self) -> bool {
        self.allows_parallel_joins() && self.has_orders() && self.work().all(|kind| kind == OrderKind::Join)
    }

    pub fn external_seeds(&self) -> &'w [String] {
        self.spec.map_or(&[], |spec| &spec.external_seeds)
    }

    /// How long a volume must have been lost before the policy gives it up.
    pub fn loss_grace(&self) -> Duration {
        let seconds = self.spec.and_then(|spec| spec.orphaned_node_grace_period_seconds?.try_into().ok());
        seconds.map_or(DEFAULT_LOSS_GRACE, Duration::from_secs)
    }

    /// How much longer a Ready member must stay so to count as available.
    pub fn time_until_available(&self, member: &Member) -> Option<Duration> {
        let needed = self.world.cluster.spec.as_ref().map_or(0, Spec::min_ready_seconds);
        let ready_for = self.world.now.duration_since(member.current_pod()?.ready_since?);
        let left =
            SignedDuration::from_secs(needed.into()).saturating_sub(ready_for.max(SignedDuration::ZERO));
        Some(left.try_into().unwrap_or_default())
    }

    pub fn is_available(&self, member: &Member) -> bool {
        self.time_until_available(member) == Some(Duration::ZERO)
    }

    /// Whether a claim that belongs to no member is known to hold this host, or may.
    pub fn may_be_on_unused_claim(&self, host: &str) -> bool {
        self.unused_claims().into_iter().any(|(_, claim)| {
            claim.record.as_ref().map_or(claim.volume.is_some(), |record| record.host_id == host)
        })
    }

    /// Claims with the cluster's labels that belong to no member.
    pub fn unused_claims(&self) -> Vec<(&'w str, &'w Claim)> {
        // One that is listed only for being below another has neither a Service nor a Pod.
        let members = self.members().filter(|m| m.is_wanted || m.service.is_some() || m.is_started());
        let members: BTreeSet<&str> = members.map(|member| member.name.as_str()).collect();
        let is_unused =
            |claim: &str| names::member_of_claim(claim).is_some_and(|name| !members.contains(name));
        let claims = self.world.of_kind(Kind::PersistentVolumeClaim, "");
        let claims = claims.filter_map(|(key, object)| Some((&*key.name, object.claim()?)));
        claims.filter(|(name, _)| is_unused(name)).collect()
    }
}
