//! What the members' Services say of a recovery from a lost majority.

use scylla_protocol::{Recovery, RecoveryStep};

use super::member::Member;
use super::racks::Model;

impl<'w> Model<'w> {
    /// The members that have a part in it.
    pub fn recovering(&self) -> impl Iterator<Item = (&Member<'w>, &'w Recovery)> {
        self.members().filter_map(|member| Some((member, member.recovery()?)))
    }

    /// Whether a surviving member has yet to be in the new Raft group. Until then the ring can't change.
    pub fn is_regaining_majority(&self) -> bool {
        use RecoveryStep::*;
        self.recovering().any(|(_, own)| !matches!(own.step, GivenUp | Recovered | End))
    }

    /// Whether a recovery has gone on without this host, which may be one of no member.
    pub fn has_recovered_without(&self, host: &str) -> bool {
        let mut recovered = self.recovering().filter(|(_, own)| own.step == RecoveryStep::Recovered);
        recovered.any(|(_, own)| own.lost.iter().any(|lost| lost == host))
    }
}
