//! Which racks' files must get a new owner.

use scylla_protocol::security::{Security, User};

use super::member::{Member, MemberState};
use super::racks::Rack;
use super::security::user_id;

impl Rack<'_> {
    /// Whether a member's files may be another user's than the one that it is to run as.
    pub fn needs_chown(&self, cluster_wide: User) -> bool {
        let is_due = self.set.map_or(cluster_wide, |set| set.runs_with.security.user) == User::Chown;
        let differs = |member: &Member, wanted| {
            let running = member.pod.filter(|pod| pod.has_run).map(|pod| pod.runs_with.user_id);
            let owners = [member.claim.and_then(|claim| claim.file_owner()), running];
            // Its claim's record may be old, and only its next Pod shows that the files are this user's.
            let is_between_pods =
                member.state == MemberState::Joined && member.is_started() && member.current_pod().is_none();
            owners.into_iter().flatten().any(|owner| owner != wanted)
                || (is_due && (member.has_unknown_files() || is_between_pods))
        };
        let mut staying = self.members.iter().filter(|member| member.state != MemberState::Retired);
        self.spec.is_some_and(|spec| staying.any(|member| differs(member, user_id(spec))))
    }

    /// The cluster's stage, without a change of owner that only other racks need.
    pub fn stage(&self, cluster_wide: Security) -> Security {
        let is_spared = cluster_wide.user == User::Chown && !self.needs_chown(User::Chown);
        Security { user: if is_spared { User::NonRoot } else { cluster_wide.user }, ..cluster_wide }
    }
}
