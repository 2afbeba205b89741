//! Which members need a new volume, and which rack's turn it is.
//!
//! Each such member leaves the ring, and a fresh one joins in its place. Until the last has, the rack has a surge
//! member, so that it is never short of one. All of this follows from the spec, so taking an edit back ends it.

use scylla_api::v1::ScyllaClusterSpec;

use super::member::{Member, MemberState};
use super::racks::{Model, Rack};
use super::world::World;
use crate::scylla::observed::{Claim, MoveReason, asked_storage};

pub(super) fn arrange<'w>(world: &'w World, spec: &ScyllaClusterSpec, racks: &mut [Rack<'w>]) {
    for rack in racks.iter_mut() {
        rack.may_move = rack.spec.is_some_and(|own| own.allow_move);
        let reasons = Vec::from_iter(rack.members.iter().map(|member| rack.move_reason(world, spec, member)));
        rack.members.iter_mut().zip(reasons).for_each(|(member, reason)| member.move_reason = reason);
    }
    if let Some(rack) = next_rack(racks).and_then(|index| racks.get_mut(index)) {
        rack.is_moving = true;
        if spec.rollout.max_surge != Some(0) {
            rack.add_surge(world);
        }
    }
}

/// One at a time, so that a move takes one extra Node however many racks there are.
fn next_rack(racks: &[Rack]) -> Option<usize> {
    let has_extra = |rack: &Rack| rack.members.iter().any(|m| !m.is_wanted && m.service.is_some());
    let is_due = |rack: &Rack| rack.movers().next().is_some();
    let begun = racks.iter().position(|rack| is_due(rack) && has_extra(rack));
    begun.or_else(|| racks.iter().position(is_due).filter(|_| !racks.iter().any(has_extra)))
}

impl<'w> Rack<'w> {
    fn move_reason(&self, world: &World, spec: &ScyllaClusterSpec, member: &Member) -> Option<MoveReason> {
        let (record, claim) =
            member.record().zip(member.claim).filter(|_| member.state == MemberState::Joined)?;
        let listed = spec.decommission_hosts.contains(&record.host_id).then_some(MoveReason::Listed);
        if !self.may_move {
            return listed;
        }
        let loses_shards = self.least_shards(world).is_some_and(|wanted| member.shards() > Some(wanted));
        let noted =
            member.service.and_then(|own| own.move_due.as_ref()).filter(|due| due.volume == claim.object.uid);
        let fewer_shards = loses_shards.then_some(MoveReason::FewerShards);
        fewer_shards.or(noted.map(|due| due.reason)).or(listed).or_else(|| self.mismatch(&claim))
    }

    /// Whether the claim was made for the spec's class and size. If admission has changed those, it would again.
    pub fn has_asked_for(&self, claim: &Claim) -> bool {
        let asked = claim.asked_storage.as_ref().zip(self.spec);
        asked.is_some_and(|(asked, spec)| *asked == asked_storage(&spec.storage))
    }

    fn mismatch(&self, claim: &Claim) -> Option<MoveReason> {
        // A request that its driver has not met can simply be lowered.
        let size = [claim.capacity, claim.actual_capacity].into_iter().flatten().min();
        if self.has_asked_for(claim) {
            None
        } else if self.is_other_class(claim.storage_class.as_deref()) {
            Some(MoveReason::OtherClass)
        } else {
            (size > self.wanted_size()).then_some(MoveReason::SmallerVolume)
        }
    }

    fn add_surge(&mut self, world: &'w World) {
        // A rack shrinks only from the top, so those above the surge member's place leave first.
        let mut above = self.members.iter().skip(self.size as usize + 1);
        let is_shrinking =
            above.any(|member| member.service.is_some() && member.state != MemberState::Retired);
        let Some(first) = self.members.first().filter(|_| !is_shrinking) else { return };
        if self.members.len() == self.size as usize {
            let name = scylla_api::names::member(&self.set_name, self.size);
            let (configs, is_template_held) = (first.configs, self.is_template_held);
            let (ordinal, set) = (self.size, self.set);
            self.members.push(Member {
                configs,
                ordinal,
                is_template_held,
                set,
                ..Member::read(&world.objects, name)
            });
        }
        // One that waits for a volume which the spec no longer asks for is removed, and made again.
        let is_stuck = |member: &Member| {
            let unbound = member.claim.filter(|claim| claim.volume.is_none() && !self.has_asked_for(claim));
            member.state == MemberState::New
                && member.service.is_some()
                && unbound.is_some_and(|claim| {
                    self.mismatch(&claim).is_some() || claim.capacity != self.wanted_size()
                })
        };
        self.has_surge = self.members.get(self.size as usize).is_some_and(|member| !is_stuck(member));
        self.members.iter_mut().skip(self.size as usize).take(1).for_each(|m| m.is_wanted = self.has_surge);
    }

    /// Whether its members move for an edit to the rack, which their successors must then have.
    pub fn moves_for_edit(&self) -> bool {
        self.awaits_claim_template()
            || self.movers().any(|member| member.move_reason != Some(MoveReason::Listed))
    }

    /// The members that the spec keeps, and that need a new volume. The others leave anyway.
    pub fn movers(&self) -> impl DoubleEndedIterator<Item = &Member<'w>> {
        self.members.iter().take(self.size as usize).filter(|member| member.move_reason.is_some())
    }
}

impl Member<'_> {
    /// Whether a Pod from its rack's template could not run on its volume, so that it must keep the one that it has.
    pub fn has_irreplaceable_pod(&self) -> bool {
        matches!(self.move_reason, Some(MoveReason::FewerShards | MoveReason::Placement))
            && self.pod.is_some()
    }
}

impl<'w> Model<'w> {
    /// What to add to advice about `allowMove`, if the rack has that already.
    pub fn why_it_cannot_move(&self, rack: &Rack) -> &'static str {
        match rack.spec.is_some_and(|spec| spec.allow_move) && self.version.upgrade().is_some() {
            true => " No member moves during an upgrade, so take this edit back until that has ended.",
            false => "",
        }
    }

    pub fn has_moves(&self) -> bool {
        self.members().any(|member| member.move_reason.is_some())
    }

    /// A template keeps its fewer shards even if the consent to move is taken out.
    pub fn has_irreplaceable_pods(&self) -> bool {
        let mut losing = self.racks.iter().filter_map(|rack| rack.lost_shards(self.world));
        self.members().any(Member::has_irreplaceable_pod)
            || losing.any(|(member, ..)| member.is_updated() == Some(false))
    }

    pub fn rack_of(&self, member: &Member) -> Option<&Rack<'w>> {
        let is_own = |own: &Member| own.name == member.name;
        self.racks.iter().find(|rack| rack.members.get(member.ordinal as usize).is_some_and(is_own))
    }

    /// The top one of the largest rack that the spec no longer has, or else the top one that is to move.
    pub fn next_to_leave(&self) -> Option<&Member<'w>> {
        let unwanted = self.unwanted().filter(|member| member.state == MemberState::Joined);
        let may_begin = |rack: &&Rack| {
            let needs_surge = self.spec.is_some_and(|spec| spec.rollout.max_surge != Some(0));
            // Its successor would be no better.
            let is_outdated = rack.is_template_held || rack.awaits_claim_template();
            rack.is_moving && (rack.has_surge || !needs_surge) && !is_outdated
        };
        unwanted
            .max_by_key(|member| member.ordinal)
            .or_else(|| self.racks.iter().find(may_begin)?.movers().next_back())
    }
}
