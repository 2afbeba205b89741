//! What the healthy members say about the ring, now. It is the only evidence for removing anything.

use std::collections::BTreeSet;
use std::rc::Rc;

use scylla_protocol::RingHost;

use super::member::Member;
use super::racks::Model;
use super::ring::{Ring, RingViews, Silence};

pub struct Peers<'w> {
    pub model: &'w Model<'w>,
    views: Rc<RingViews<'w>>,
    left_out: Option<&'w Member<'w>>,
}

impl<'w> Peers<'w> {
    pub(super) fn new(model: &'w Model<'w>, views: Rc<RingViews<'w>>) -> Self {
        Self { model, views, left_out: None }
    }

    /// For a decision about `member`, in which its own word must not count.
    pub fn without(self, member: &'w Member<'w>) -> Self {
        Self { left_out: Some(member), ..self }
    }

    fn counts(&self, member: &Member) -> bool {
        self.left_out.is_none_or(|left_out| left_out.name != member.name)
    }

    /// The joined members that are in a normal state, and have given a view.
    pub fn reporters(&self) -> impl Iterator<Item = &'w Member<'w>> {
        self.views.reporters.iter().copied().filter(|member| self.counts(member))
    }

    /// The other joined members, and why they don't count.
    pub fn silent(&self) -> impl Iterator<Item = (&'w Member<'w>, Silence<'w>)> {
        self.views.silent.iter().copied().filter(|(member, _)| self.counts(member))
    }

    /// The members that are being decommissioned.
    pub fn leavers(&self) -> impl Iterator<Item = &'w Member<'w>> {
        self.views.leavers.iter().copied().filter(|member| self.counts(member))
    }

    /// Each distinct ring, with the name of the first member that reports it.
    pub fn rings(&self) -> impl Iterator<Item = (&'w str, &Ring<'w>)> {
        let first = |ring: &Ring<'w>| ring.reporters.iter().copied().find(|member| self.counts(member));
        self.views.rings.iter().filter_map(move |ring| Some((first(ring)?.name.as_str(), ring)))
    }

    /// Each host of each ring, with the name of a member that sees it so.
    pub fn hosts(&self) -> impl Iterator<Item = (&'w str, &'w RingHost)> {
        self.rings().flat_map(|(reporter, ring)| ring.hosts.iter().map(move |host| (reporter, host)))
    }

    /// Whether ScyllaDB reports a Raft quorum. `None` if it can't tell, or the member that is left out may be voting.
    pub fn has_quorum(&self) -> Option<bool> {
        let may_vote = |member: &Member| {
            self.views.reporters.iter().any(|own| own.name == member.name)
                || member.hosts().any(|host| self.anyone_sees_up(host))
        };
        self.views.has_quorum.filter(|has_quorum| !has_quorum || !self.left_out.is_some_and(may_vote))
    }

    pub fn lists(&self, host_id: &str) -> bool {
        self.rings().any(|(_, ring)| ring.lists(host_id))
    }

    pub fn has_excluded(&self, host_id: &str) -> bool {
        self.views.excluded_hosts.contains(host_id)
    }

    pub fn anyone_sees_up(&self, host_id: &str) -> bool {
        self.rings().any(|(_, ring)| ring.has_up(host_id))
    }

    /// Whether anyone sees up the host that the member is recorded as.
    pub fn sees_up(&self, member: &Member) -> bool {
        member.record().is_some_and(|record| self.anyone_sees_up(&record.host_id))
    }

    /// The host that the ring has for this member: the one that it is to replace, or else its own.
    pub fn host_of(&self, member: &Member<'w>) -> Option<&'w str> {
        member.hosts().find(|host| self.lists(host))
    }

    pub fn owner(&self, host_id: &str) -> Option<&'w Member<'w>> {
        self.views.owners.get(host_id).copied()
    }

    /// Hosts of this datacenter that no member is recorded as.
    pub fn unknown_hosts(&self) -> BTreeSet<&'w str> {
        self.rings().flat_map(|(_, ring)| ring.unknown_hosts.iter().copied()).collect()
    }

    pub fn sees_unknown_host(&self, is_up: bool) -> bool {
        self.unknown_hosts().iter().any(|host| self.anyone_sees_up(host) == is_up)
    }

    /// It must be that member's, since no other Pod broadcasts the address of its Service.
    pub fn unknown_host_at(&self, member: &Member) -> Option<&'w str> {
        let (service, unknown) = (member.service?, Some(self.unknown_hosts()).filter(|all| !all.is_empty())?);
        let mut hosts = self.hosts().map(|(_, host)| host).filter(|host| unknown.contains(&*host.host_id));
        let found = hosts.find(|host| service.addresses.all().any(|own| own.to_string() == host.address));
        found.map(|host| host.host_id.as_str())
    }
}
