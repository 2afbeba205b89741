//! The sizes and the class of a rack's volumes.

use scylla_api::{Quantity, labels};

use super::member::{Found, Member, MemberState};
use super::racks::Rack;
use crate::scylla::observed::{Claim, asked_storage};

impl<'w> Rack<'w> {
    /// The claims that have a volume, and keep it.
    pub fn bound_claims(&self) -> impl Iterator<Item = (&Member<'w>, Found<'w, Claim>)> {
        let members = self.members.iter().filter(|member| member.state != MemberState::Retired);
        let claims = members.filter_map(|member| Some((member, member.claim?)));
        claims.filter(|(_, claim)| claim.volume.is_some() && !claim.object.deleting)
    }

    pub fn wanted_size(&self) -> Option<Quantity> {
        self.spec?.storage.capacity.parse().ok()
    }

    /// A claim that only asks for more doesn't count as larger, since its driver may refuse that.
    pub fn smallest_size(&self) -> Option<Quantity> {
        self.bound_claims().flat_map(|(_, claim)| [claim.capacity, claim.actual_capacity]).flatten().min()
    }

    fn template_size(&self) -> Option<Quantity> {
        self.set?.claim_template.capacity.parse().ok()
    }

    pub fn asks_to_shrink(&self) -> bool {
        let has = self.template_size().min(self.smallest_size());
        !self.may_move && self.wanted_size().is_some_and(|wanted| Some(wanted) < has)
    }

    /// Where the spec names no class, any will do.
    pub fn is_other_class(&self, class: Option<&str>) -> bool {
        let wanted = self.spec.and_then(|spec| spec.storage.storage_class_name.as_deref());
        wanted.is_some_and(|wanted| !wanted.is_empty() && class != Some(wanted))
    }

    /// Whether members are to move, and the StatefulSet would give them another volume than the spec asks for.
    pub fn awaits_claim_template(&self) -> bool {
        let Some((spec, set)) = self.spec.zip(self.set).filter(|_| self.may_move) else { return false };
        let asked = set.claim_template.annotations.get(labels::ASKED_STORAGE);
        self.movers().next().is_some() && asked != Some(&asked_storage(&spec.storage))
    }

    /// As after a move that was taken back before any member had moved.
    pub fn has_template_of_other_class(&self) -> bool {
        let asked = self.set.map(|set| set.claim_template.storage_class.as_ref());
        let wanted = self.spec.map(|spec| spec.storage.storage_class_name.as_ref());
        let was_for_move =
            self.set.is_some_and(|set| set.claim_template.annotations.contains_key(labels::ASKED_STORAGE));
        (self.may_move || was_for_move) && asked.zip(wanted).is_some_and(|(asked, wanted)| asked != wanted)
    }

    /// Whether only the StatefulSet still has the old size. It comes last, so that a revert is easy.
    pub fn has_outgrown_template(&self) -> bool {
        let Some(wanted) = self.wanted_size() else { return false };
        self.template_size().is_some_and(|size| size != wanted)
            && self.smallest_size().is_none_or(|size| size >= wanted)
            && !self.asks_to_shrink()
    }
}
