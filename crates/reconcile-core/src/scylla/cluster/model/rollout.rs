//! Which members are still to be restarted, and whether the rollout pauses before them.

use serde_json::json;

use super::member::{Member, MemberState};
use super::racks::Model;
use crate::Fingerprint;
use crate::scylla::upgrade::UpgradeState;

impl Member<'_> {
    /// Of this rollout, or of one that an edit has since taken the place of.
    pub fn is_canary(&self) -> bool {
        self.service.is_some_and(|service| service.canary_of.is_some())
    }

    pub fn is_canary_of(&self, rollout: &str) -> bool {
        self.service.is_some_and(|service| service.canary_of.as_deref() == Some(rollout))
    }
}

impl<'w> Model<'w> {
    /// Those whose Pod lacks the latest template, and could run with it: rack by rack, from the top.
    pub fn outdated(&self) -> impl Iterator<Item = &Member<'w>> {
        let members = self.racks.iter().flat_map(|rack| rack.members.iter().rev());
        members
            .filter(|m| m.is_started() && m.state != MemberState::Retired && m.is_updated() == Some(false))
            .filter(|member| !member.has_irreplaceable_pod())
    }

    /// One that is out of service already costs the least. Then come those that were the first last time.
    pub fn next_to_restart(&self) -> Option<&Member<'w>> {
        self.outdated()
            .filter(|member| member.state == MemberState::Joined)
            .min_by_key(|member| (member.is_ready(), member.is_ready() && !member.is_canary()))
    }

    /// How many members may restart before a person has seen the result, unless one has.
    pub fn canary_limit(&self) -> Option<usize> {
        let limit = self.spec?.rollout.pause_after?.try_into().ok()?;
        let is_backing_out = self.version.upgrade().is_some_and(|own| own.state == UpgradeState::RollingBack);
        (!is_backing_out && self.world.cluster.continued_rollout != self.rollout_id()).then_some(limit)
    }

    /// The ID of the rollout, if its canaries have restarted and the next member waits for a person.
    pub fn paused_rollout(&self) -> Option<String> {
        let (limit, next) = (self.canary_limit()?, self.next_to_restart()?);
        let id = self.rollout_id();
        let canaries = self.active().filter(|member| member.is_canary_of(&id)).count();
        (canaries >= limit && next.is_ready() && !next.is_canary()).then_some(id)
    }

    /// Any edit that restarts members changes it, so that a person's word holds for what they have seen.
    pub fn rollout_id(&self) -> String {
        let mut bases =
            Vec::from_iter(self.racks.iter().filter_map(|rack| Some(rack.set?.basis?.to_string())));
        bases.sort();
        Fingerprint::of(&json!(bases)).to_string()
    }
}
