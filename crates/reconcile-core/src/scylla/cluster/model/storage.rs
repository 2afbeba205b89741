//! The sizes of a rack's volumes.

use scylla_api::Quantity;

use super::member::{Found, Member, MemberState};
use super::racks::Rack;
use crate::scylla::observed::Claim;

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
        self.wanted_size().is_some_and(|wanted| Some(wanted) < self.template_size().min(self.smallest_size()))
    }

    /// Whether only the StatefulSet still has the old size. It comes last, so that a revert is easy.
    pub fn has_outgrown_template(&self) -> bool {
        let Some(wanted) = self.wanted_size() else { return false };
        self.template_size().is_some_and(|size| size != wanted)
            && self.smallest_size().is_none_or(|size| size >= wanted)
            && !self.asks_to_shrink()
    }
}
