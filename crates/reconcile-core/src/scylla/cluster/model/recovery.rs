//! What the members' Services say of a recovery from a lost majority.

use scylla_protocol::{Recovery, RecoveryRequest, RecoveryStep};

use super::member::Member;
use super::racks::Model;

impl<'w> Model<'w> {
    /// The members that have a part in it.
    pub fn recovering(&self) -> impl Iterator<Item = (&Member<'w>, &'w Recovery)> {
        self.members().filter_map(|member| Some((member, member.recovery()?)))
    }

    /// Whether a surviving member has yet to be in the new Raft group. Until then the ring can't change.
    pub fn is_regaining_majority(&self) -> bool {
        self.recovery_request().is_some()
            || self.recovering().any(|(_, own)| own.is_under_way() || own.step == RecoveryStep::StayDown)
    }

    /// With the member whose Service has it.
    pub fn recovery_request(&self) -> Option<(&Member<'w>, &'w RecoveryRequest)> {
        self.members().find_map(|member| Some((member, member.service?.recovery_request.as_ref()?)))
    }

    /// Whether no member has been told yet to forget its Raft group.
    pub fn may_cancel_recovery(&self) -> bool {
        self.recovering().all(|(_, own)| own.leader.is_none() && own.step != RecoveryStep::GivenUp)
    }

    /// Whether a recovery has gone on without this host, which may be one of no member.
    pub fn has_recovered_without(&self, host: &str) -> bool {
        let mut recovered = self.recovering().filter(|(_, own)| own.step == RecoveryStep::Recovered);
        recovered.any(|(_, own)| own.lost.iter().any(|lost| lost == host))
    }
}
