//! The joined members' views of the ring, indexed once, so that a question about each member takes linear time.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use scylla_protocol::{Phase, RingHost, RingView};

use super::member::{Member, MemberState};
use super::racks::Model;

#[derive(Default)]
pub struct RingViews<'w> {
    /// The members that are in a normal state, and have given a view.
    pub reporters: Vec<&'w Member<'w>>,
    pub silent: Vec<(&'w Member<'w>, Silence<'w>)>,
    /// The silent ones that are being decommissioned, and still know the ring.
    pub leavers: Vec<&'w Member<'w>>,
    /// One for each group of reporters that agree.
    pub rings: Vec<Ring<'w>>,
    /// Whether Raft has a quorum, if any reporter can tell. One read barrier that passes proves it.
    pub has_quorum: Option<bool>,
    /// The dead hosts that any reporter knows to be excluded.
    pub excluded_hosts: BTreeSet<&'w str>,
    /// The member that each host is recorded as.
    pub owners: BTreeMap<&'w str, &'w Member<'w>>,
}

/// Why a member's view doesn't count. It completes "member x ...".
#[derive(Clone, Copy)]
pub enum Silence<'w> {
    Abnormal,
    NoView(&'w str),
}

impl fmt::Display for Silence<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Abnormal => f.write_str("is not in a normal state"),
            Self::NoView(why) => write!(f, "gives no view of the ring: {why}"),
        }
    }
}

pub struct Ring<'w> {
    pub hosts: &'w [RingHost],
    pub reporters: Vec<&'w Member<'w>>,
    /// The first host that is joining or leaving.
    pub moving: Option<&'w RingHost>,
    /// Hosts of this datacenter that no member is recorded as.
    pub unknown_hosts: Vec<&'w str>,
    is_up: BTreeMap<&'w str, bool>,
}

impl<'w> Ring<'w> {
    fn index(hosts: &'w [RingHost], owners: &BTreeMap<&str, &Member>) -> Self {
        let mut is_up = BTreeMap::new();
        hosts.iter().for_each(|host| *is_up.entry(host.host_id.as_str()).or_default() |= host.up);
        let local = hosts.iter().filter(|host| !host.foreign).map(|host| host.host_id.as_str());
        Self {
            hosts,
            reporters: Vec::new(),
            moving: hosts.iter().find(|host| host.joining || host.leaving),
            unknown_hosts: local.filter(|host| !owners.contains_key(host)).collect(),
            is_up,
        }
    }

    pub fn lists(&self, host_id: &str) -> bool {
        self.is_up.contains_key(host_id)
    }

    pub fn has_up(&self, host_id: &str) -> bool {
        self.is_up.get(host_id) == Some(&true)
    }
}

impl<'w> RingViews<'w> {
    pub fn index(
        model: &'w Model<'w>,
        mut view_of: impl FnMut(&Member) -> Result<&'w RingView, &'w str>,
    ) -> Self {
        let owners = model.members().flat_map(|member| member.hosts().map(move |host| (host, member)));
        let mut views = Self { owners: owners.collect(), ..Self::default() };
        // Members that agree share one ring in memory.
        let mut indexes = BTreeMap::new();
        let mut may_vote_unseen = Vec::new();
        for member in model.members().filter(|member| member.state == MemberState::Joined) {
            let view = match view_of(member) {
                Ok(view) => view,
                Err(why) => {
                    may_vote_unseen.extend(member.pod.filter(|pod| pod.running).and(member.record()));
                    views.silent.push((member, Silence::NoView(why)));
                    continue;
                }
            };
            let index = view.ring.as_deref().filter(|_| view.phase == Phase::Normal).map(|hosts| {
                *indexes.entry(hosts.as_ptr()).or_insert_with(|| {
                    views.rings.push(Ring::index(hosts, &views.owners));
                    views.rings.len() - 1
                })
            });
            // A ring that lacks the member itself is an empty answer, or another cluster's.
            let is_own = |ring: &&mut Ring| member.record().is_some_and(|own| ring.lists(&own.host_id));
            match index.and_then(|index| views.rings.get_mut(index)).filter(is_own) {
                Some(ring) => {
                    ring.reporters.push(member);
                    views.reporters.push(member);
                    views.has_quorum = views.has_quorum.max(view.has_quorum);
                    views.excluded_hosts.extend(view.excluded.iter().flatten().map(String::as_str));
                }
                None => {
                    let may_vote = !matches!(view.phase, Phase::DiskLost | Phase::Leaving);
                    may_vote_unseen.extend(member.record().filter(|_| may_vote));
                    views.leavers.extend((view.phase == Phase::Leaving).then_some(member));
                    views.silent.push((member, Silence::Abnormal));
                }
            }
        }
        // A member that has just started votes before gossip has it up, and may be the one to be given up.
        // No peer listens to an excluded one.
        may_vote_unseen.retain(|record| {
            let is_in_old_group =
                views.owners.get(&*record.host_id).is_some_and(|own| own.is_lost_in_recovery());
            !views.excluded_hosts.contains(&*record.host_id) && !is_in_old_group
        });
        views.has_quorum = views.has_quorum.filter(|has_quorum| !has_quorum || may_vote_unseen.is_empty());
        views
    }
}
