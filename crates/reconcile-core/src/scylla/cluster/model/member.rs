//! One member: its objects, and the state that they add up to.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use scylla_api::names;
use scylla_protocol::{
    Cause, HostRecord, Membership, Order, OrderKind, Recovery, RecoveryStep, Refusal, Replacement,
};

use crate::scylla::observed::{Claim, ConfigMeanings, MoveReason, Object, Pod, Service, StatefulSet};
use crate::scylla::{Image, Kind, ObjectKey};

pub type Objects = BTreeMap<ObjectKey, Arc<Object>>;

/// Where a member is in its life. Whether its Pod is Ready is another matter: that comes and goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberState {
    /// No host is recorded for its volume. It starts ScyllaDB on an empty one only when ordered to.
    New,
    /// It has a host ID, and is not yet known to be a full member.
    Joining,
    /// It owns data.
    Joined,
    /// Its sidecar says that it has left the ring.
    Left,
    /// It is shown to be out of the ring, and its objects are being removed. There is no way back.
    Retired,
}

/// How far a member is with getting a new volume. That can begin in any [`MemberState`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplacementState {
    None,
    /// The intent is on its Service, and may still be withdrawn.
    Planned,
    /// Its claim is deleted, and its Pod still holds it.
    ClaimDeleted,
    /// The old volume is gone, and it has yet to join on the new one.
    NewVolume,
}

/// An object together with the facts of its kind.
pub struct Found<'w, T> {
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

pub fn find<'w, T>(
    objects: &'w Objects,
    key: &ObjectKey,
    detail: fn(&Object) -> Option<&T>,
) -> Option<Found<'w, T>> {
    let object = objects.get(key)?;
    Some(Found { object, detail: detail(object)? })
}

pub struct Member<'w> {
    pub name: String,
    pub state: MemberState,
    pub replacing: ReplacementState,
    pub ordinal: u32,
    /// Whether the spec has it, or it is its rack's surge member.
    pub is_wanted: bool,
    /// Why it can't stay on its volume, if the spec consents to its move.
    pub move_reason: Option<MoveReason>,
    /// Whether its rack's StatefulSet can't be brought up to date for now.
    pub is_template_held: bool,
    /// What a new Pod would start with.
    pub configs: ConfigMeanings,
    pub service: Option<Found<'w, Service>>,
    pub pod: Option<Found<'w, Pod>>,
    pub claim: Option<Found<'w, Claim>>,
    pub set: Option<Found<'w, StatefulSet>>,
}

impl<'w> Member<'w> {
    /// As its own objects have it. Its rack fills in the rest.
    pub fn read(objects: &'w Objects, name: String) -> Self {
        let mut member = Self {
            service: find(objects, &Kind::Service.named(&name), Object::service),
            pod: find(objects, &Kind::Pod.named(&name), Object::pod),
            claim: find(objects, &Kind::PersistentVolumeClaim.named(names::claim(&name)), Object::claim),
            name,
            state: MemberState::New,
            replacing: ReplacementState::None,
            ordinal: 0,
            is_wanted: false,
            move_reason: None,
            is_template_held: false,
            configs: ConfigMeanings::default(),
            set: None,
        };
        member.replacing = match (member.replacement(), member.claim) {
            (None, _) => ReplacementState::None,
            (Some(replacement), Some(claim)) if claim.object.uid == replacement.volume => {
                if claim.object.deleting { ReplacementState::ClaimDeleted } else { ReplacementState::Planned }
            }
            (Some(_), _) => ReplacementState::NewVolume,
        };
        // On a new volume, the record may still be the old host's.
        let is_current = |record: &&HostRecord| {
            !member.is_retrying()
                || record.volume.as_deref().is_some_and(|volume| Some(volume) == member.volume())
        };
        member.state = match member.record().filter(is_current).map(|record| record.membership) {
            _ if member.has_order(OrderKind::Retire) => MemberState::Retired,
            None => MemberState::New,
            Some(Membership::Joining) => MemberState::Joining,
            Some(Membership::Joined) => MemberState::Joined,
            Some(Membership::Left) => MemberState::Left,
        };
        member
    }

    pub fn claim_key(&self) -> ObjectKey {
        Kind::PersistentVolumeClaim.named(names::claim(&self.name))
    }

    /// The UID of its claim, which orders and records are bound to.
    pub fn volume(&self) -> Option<&'w str> {
        self.claim.map(|claim| claim.object.uid.as_str())
    }

    /// Whether it has yet to finish joining.
    pub fn is_new(&self) -> bool {
        matches!(self.state, MemberState::New | MemberState::Joining)
    }

    /// Whether it is to start on an order. One that the ring may list must come up even to leave.
    pub fn needs_start(&self) -> bool {
        match self.state {
            MemberState::New => self.is_wanted,
            MemberState::Joining => true,
            MemberState::Joined | MemberState::Left | MemberState::Retired => false,
        }
    }

    pub fn needs_cleanup(&self) -> bool {
        self.state == MemberState::Joined && self.service.is_some_and(|service| service.cleanup_due)
    }

    pub fn is_in_maintenance(&self) -> bool {
        self.service.is_some_and(|service| service.in_maintenance)
    }

    pub fn is_noted_as_lost(&self) -> bool {
        self.service.is_some_and(|service| service.loss.is_some())
    }

    pub fn is_labelled_for_replacement(&self) -> bool {
        self.service.is_some_and(|service| service.replace_requested)
    }

    pub fn accepts_loss_of(&self, host: &str) -> bool {
        self.service.is_some_and(|service| service.accepted_loss.as_deref() == Some(host))
    }

    /// Its part in a recovery from a lost majority, unless that was an earlier host's.
    pub fn recovery(&self) -> Option<&'w Recovery> {
        let record = if self.is_retrying() {
            self.record_of_volume().filter(|_| self.claim.is_some())
        } else {
            self.record()
        };
        self.service?.recovery.as_ref().filter(|own| record.is_some_and(|record| record.host_id == own.host))
    }

    /// Whether a recovery has gone on without it. It has no vote in the new Raft group.
    pub fn is_lost_in_recovery(&self) -> bool {
        self.recovery().is_some_and(|own| own.step == RecoveryStep::GivenUp)
    }

    /// Whether someone else has deleted its claim, so that the volume lasts only as long as the Pod.
    pub fn has_terminating_claim(&self) -> bool {
        self.state == MemberState::Joined
            && self.replacing != ReplacementState::ClaimDeleted
            && self.claim.is_some_and(|claim| claim.object.deleting)
            && self.pod.is_some_and(|pod| pod.node.is_some())
    }

    /// How many shards its data is laid out for. A Pod that can't start has not touched that.
    pub fn shards(&self) -> Option<u32> {
        let running =
            self.pod.filter(|pod| pod.running && !pod.is_crash_looping && pod.last_failure.is_none());
        let recorded = self.claim.and_then(|claim| claim.shards);
        running.and_then(|pod| pod.shards).max(recorded).filter(|_| self.state == MemberState::Joined)
    }

    /// Whether its StatefulSet counts it among the replicas.
    pub fn is_started(&self) -> bool {
        self.set.is_some_and(|set| self.ordinal < set.replicas)
    }

    /// Its Pod, unless that is being deleted or belongs to an earlier StatefulSet. One with no owner counts.
    pub fn current_pod(&self) -> Option<Found<'w, Pod>> {
        let is_ours = |pod: &Object| match self.set {
            _ if pod.controller.is_none() => self.service.is_some(),
            set => set.is_some_and(|set| pod.is_controlled_by(&set.object.uid)),
        };
        self.pod.filter(|pod| !pod.object.deleting && is_ours(pod.object))
    }

    pub fn is_ready(&self) -> bool {
        self.current_pod().is_some_and(|pod| pod.ready_since.is_some())
    }

    /// `None` while there is no Pod, or Kubernetes hasn't yet named the latest revision.
    pub fn is_updated(&self) -> Option<bool> {
        let pod = self.current_pod()?;
        // A Pod that starts in the middle of an edit may get one template and the other's config.
        Some(self.set?.is_matched_by(*pod)? && pod.configs.is_none_or(|configs| configs == self.configs))
    }

    /// Whether its Pod has other settings than it was last Ready with.
    pub fn has_untried_settings(&self) -> bool {
        let tried = self.claim.and_then(|claim| claim.settings);
        tried.is_some() && self.current_pod().is_some_and(|pod| pod.settings != tried)
    }

    /// Whether its Pod has the major and minor version of `image`.
    pub fn runs(&self, image: &Image) -> bool {
        self.current_pod().is_some_and(|pod| pod.image.series() == image.series())
    }

    pub fn record(&self) -> Option<&'w HostRecord> {
        let on_claim = self.claim.and_then(|claim| claim.record.as_ref());
        HostRecord::current(self.service.and_then(|service| service.record.as_ref()), on_claim)
    }

    /// The record, if it is about the volume that the member has now. One that names no claim is from
    /// before any replacement.
    pub fn record_of_volume(&self) -> Option<&'w HostRecord> {
        self.record().filter(|record| {
            self.volume()
                .is_none_or(|volume| record.is_on(volume) && (record.volume.is_some() || !self.is_retrying()))
        })
    }

    pub fn may_have_data(&self) -> bool {
        self.record().is_some() || self.claim.is_some_and(|claim| claim.volume.is_some())
    }

    /// The hosts that the ring may list for it: the one that it is to replace, and its own.
    pub fn hosts(&self) -> impl Iterator<Item = &'w str> + use<'w> {
        self.replaced_host().into_iter().chain(self.record().map(|record| record.host_id.as_str()))
    }

    pub fn replacement(&self) -> Option<&'w Replacement> {
        self.service?.replacement.as_ref()
    }

    pub fn replaced_host(&self) -> Option<&'w str> {
        self.replacement()?.host.as_deref()
    }

    /// Whether the volume that its replacement began with is gone already.
    pub fn is_retrying(&self) -> bool {
        self.replacing == ReplacementState::NewVolume || self.replacement().is_some_and(|own| own.is_retry)
    }

    /// Whether this host can never come back: its claim is deleted, or the ring has banned it.
    pub fn has_given_up(&self, host: &str) -> bool {
        let is_banned = self.replacement().is_some_and(|replacement| replacement.banned);
        self.replaced_host() == Some(host)
            && (is_banned || self.replacing == ReplacementState::ClaimDeleted || self.is_retrying())
    }

    pub fn order(&self) -> Option<&'w Order> {
        self.service?.order.as_ref()
    }

    pub fn has_order(&self, kind: OrderKind) -> bool {
        self.order().is_some_and(|order| order.kind == kind)
    }

    /// What it is ordered to do. An annotation that can't be read may stand for anything.
    pub fn work(&self) -> Option<OrderKind> {
        self.service?.unreadable.map(|_| OrderKind::Unknown).or(self.order().map(|order| order.kind))
    }

    pub fn refusal(&self) -> Option<&'w Refusal> {
        self.service?.refusal.as_ref()
    }

    /// The refusal of its last try to start on the volume that it has now.
    pub fn failed_start(&self) -> Option<&'w Refusal> {
        let is_on_volume = |order: &Order| order.starts_scylla() && Some(&*order.volume) == self.volume();
        self.refusal()
            .filter(|refusal| self.is_new() && self.order().is_none() && is_on_volume(&refusal.order))
    }

    /// Whether ScyllaDB has said that it will never boot on this volume, where it has never served a client.
    pub fn cannot_boot(&self) -> bool {
        self.failed_start().is_some_and(|refusal| refusal.cause == Some(Cause::FirstBootCutShort))
    }

    /// Whether it has joined in the place of an earlier successor, and may still lack the first host's tablets.
    pub fn may_lack_tablets(&self) -> bool {
        self.replacing == ReplacementState::NewVolume
            && self.state == MemberState::Joined
            && self.replacement().is_some_and(|own| own.is_retry && own.host.is_some() && !own.has_tablets)
    }

    /// Whether it has last taken this snapshot or dropped it, if it has done either on this volume.
    pub fn keeps_snapshot(&self, tag: &str) -> Option<bool> {
        let snapshots = self.service?.snapshots.as_ref().filter(|own| Some(&*own.volume) == self.volume())?;
        snapshots.is_kept.get(tag).copied()
    }
}
