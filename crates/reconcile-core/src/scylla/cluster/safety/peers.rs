//! What the healthy members say about the ring, now. It is the only evidence for removing anything.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::scylla::cluster::model::member::{Member, Place, Racks};
use crate::scylla::cluster::model::ring::{Ring, RingViews, Silence};
use crate::scylla::cluster::planner::Planner;
use scylla_protocol::Membership;
use scylla_protocol::RingHost;

/// Errors complete "X waits: ...".
pub(crate) struct Peers<'r, 'w> {
    racks: &'r Racks<'w>,
    views: Rc<RingViews<'w>>,
    excluded: Option<Place>,
}

impl<'r, 'w> Peers<'r, 'w> {
    pub fn take(planner: &mut Planner<'w>, racks: &'r Racks<'w>) -> Self {
        let views = planner.views.take().unwrap_or_else(|| Rc::new(RingViews::hear(planner, racks)));
        planner.views = Some(Rc::clone(&views));
        Self { racks, views, excluded: None }
    }

    /// A member is no reporter in its own case.
    pub fn without(self, member: &Member) -> Self {
        Self { excluded: Some(member.place), ..self }
    }

    fn member_at(&self, place: Place) -> Option<&'r Member<'w>> {
        self.racks.member_at(place).filter(|_| self.excluded != Some(place))
    }

    /// Joined members in a normal state.
    pub fn reporters(&self) -> impl Iterator<Item = &'r Member<'w>> {
        self.views.reporters.iter().filter_map(|place| self.member_at(*place))
    }

    /// The other joined members, and why they don't count.
    fn silent(&self) -> impl Iterator<Item = (&'r Member<'w>, Silence<'w>)> {
        self.views.silent.iter().filter_map(|(place, why)| Some((self.member_at(*place)?, *why)))
    }

    /// The first of the members that agree speaks for them all.
    fn distinct_rings(&self) -> impl Iterator<Item = (&'r Member<'w>, &Ring<'w>)> {
        let speaker = |ring: &Ring| ring.reporters.iter().find_map(|place| self.member_at(*place));
        self.views.rings.iter().filter_map(move |ring| Some((speaker(ring)?, ring)))
    }

    fn sightings(&self) -> impl Iterator<Item = (&str, &'w RingHost)> {
        self.distinct_rings()
            .flat_map(|(reporter, ring)| ring.hosts.iter().map(|host| (reporter.name.as_str(), host)))
    }

    pub fn lists(&self, host_id: &str) -> bool {
        self.distinct_rings().any(|(_, ring)| ring.lists(host_id))
    }

    pub fn anyone_sees_up(&self, host_id: &str) -> bool {
        self.distinct_rings().any(|(_, ring)| ring.has_up(host_id))
    }

    /// The host that the ring has for this member: the one that it is to replace, or else its own.
    pub fn host_of(&self, member: &Member<'w>) -> Option<&'w str> {
        member.hosts().find(|host| self.lists(host))
    }

    fn owner(&self, host_id: &str) -> Option<&'r Member<'w>> {
        self.racks.member_at(*self.views.owners.get(host_id)?)
    }

    /// Hosts of this datacenter that no member is recorded as.
    pub fn unknown_hosts(&self) -> BTreeSet<&'w str> {
        self.distinct_rings().flat_map(|(_, ring)| ring.unknown_hosts.iter().copied()).collect()
    }

    pub fn sees_unknown_host(&self, is_up: bool) -> bool {
        self.unknown_hosts().iter().any(|host| self.anyone_sees_up(host) == is_up)
    }

    /// Only that member's Pod can have broadcast its Service's address.
    pub fn unknown_host_at_address_of(&self, member: &Member) -> Option<&'w str> {
        let (service, unknown_hosts) =
            (member.service?, Some(self.unknown_hosts()).filter(|all| !all.is_empty())?);
        let mut unclaimed =
            self.sightings().map(|(_, host)| host).filter(|host| unknown_hosts.contains(&*host.host_id));
        let there = unclaimed.find(|host| service.addresses.all().any(|own| own.to_string() == host.address));
        there.map(|host| host.host_id.as_str())
    }

    fn describe(&self, reporter: &str, host: &RingHost, state: &str) -> String {
        match self.owner(&host.host_id) {
            Some(member) => format!("member {reporter} sees member {} {state}", member.name),
            None if host.foreign => {
                format!(
                    "member {reporter} sees host {} ({}) of another datacenter {state}",
                    host.host_id, host.address
                )
            }
            None if host.up => {
                format!("member {reporter} sees host {} ({}) {state}", host.host_id, host.address)
            }
            None => format!(
                "member {reporter} sees host {} ({}) down, and no member has that host's volume. Restore the volume. \
                 If it is gone for good, label the Service of the empty member in its rack scylla/replace, or run \
                 `nodetool removenode {0}` on a member",
                host.host_id, host.address
            ),
        }
    }

    /// Someone has answered, and no host is joining or leaving.
    pub fn check_quiet(&self) -> Result<(), String> {
        if self.reporters().next().is_none() {
            let why = self.silent().next().map(|(member, why)| format!(" (member {} {why})", member.name));
            return Err(format!("no other member gives a view of the ring{}", why.unwrap_or_default()));
        }
        let moving =
            self.distinct_rings().filter_map(|(reporter, ring)| Some((&*reporter.name, ring.moving?)));
        self.check_none_moves(moving)
    }

    /// How many of the ring's hosts are known to be up, and how many it has.
    fn count_votes(&self) -> (usize, usize) {
        let mut seen_up = BTreeMap::new();
        for (_, host) in self.sightings() {
            *seen_up.entry(&host.host_id).or_insert(host.foreign) &= host.foreign && host.up && !host.joining;
        }
        // A joiner has no vote. It may share its address, and so its flag, with the host that it replaces.
        let joiners = self.sightings().filter(|(_, host)| host.joining).map(|(_, host)| &host.address);
        let size = seen_up.len().saturating_sub(joiners.collect::<BTreeSet<_>>().len());
        // Another datacenter's hosts can't be asked, so the reporters speak for them.
        (self.reporters().count() + seen_up.values().filter(|is_up| **is_up).count(), size)
    }

    /// Those that are up are a majority of the ring.
    pub fn check_majority(&self) -> Result<(), String> {
        match self.count_votes() {
            (count, size) if count * 2 > size => Ok(()),
            (count, size) => Err(format!(
                "only {count} other members of a ring of {size} are up, which is no Raft majority"
            )),
        }
    }

    fn joined(&self) -> impl Iterator<Item = &'r Member<'w>> {
        self.reporters().chain(self.silent().map(|(member, _)| member))
    }

    fn check_available(&self) -> Result<(), String> {
        let unavailable = self.joined().find(|member| !self.racks.is_available(member));
        unavailable.map_or(Ok(()), |member| Err(format!("member {} is not available", member.name)))
    }

    /// Every member is available, all hosts are up, and nothing is under way.
    pub fn check_whole(&self) -> Result<(), String> {
        self.check_available().and_then(|()| self.check_all_up())
    }

    pub fn check_whole_but_for_joiners(&self) -> Result<(), String> {
        self.check_available().and_then(|()| self.check_up_but(|host| host.joining))
    }

    pub fn check_all_up(&self) -> Result<(), String> {
        self.check_up_but(|_| false)
    }

    /// Another datacenter's trouble holds up a restart here only if that would cost the majority.
    pub fn check_may_lose(&self, member: &Member) -> Result<(), String> {
        let (count, size) = self.count_votes();
        let left = count - usize::from(self.reporters().any(|reporter| reporter.name == member.name));
        self.check_up_but(|host| host.foreign && left * 2 > size)
    }

    /// Every member says that all hosts are up, and that none is joining or leaving. Silence counts against it.
    fn check_up_but(&self, is_excused: impl Fn(&RingHost) -> bool) -> Result<(), String> {
        if let Some((member, why)) = self.silent().next() {
            return Err(format!("member {} {why}", member.name));
        }
        let counted = || self.sightings().filter(|(_, host)| !is_excused(host));
        if let Some((reporter, host)) = counted().find(|(_, host)| !host.up) {
            return Err(self.describe(reporter, host, "down"));
        }
        for (reporter, ring) in self.distinct_rings() {
            let is_unseen = |member: &&Member| member.record().is_some_and(|own| !ring.lists(&own.host_id));
            if let Some(member) = self.joined().find(is_unseen) {
                return Err(format!(
                    "member {} does not have member {} in its ring",
                    reporter.name, member.name
                ));
            }
        }
        self.check_none_moves(counted())
    }

    fn check_none_moves<'a>(
        &self,
        mut sightings: impl Iterator<Item = (&'a str, &'w RingHost)>,
    ) -> Result<(), String> {
        match sightings.find(|(_, host)| host.joining || host.leaving) {
            Some((reporter, host)) => {
                Err(self.describe(reporter, host, if host.joining { "joining" } else { "leaving" }))
            }
            None => Ok(()),
        }
    }

    /// The host on the member's volume is not in the ring. If that host isn't known for sure, every
    /// host in the ring must be somebody else.
    pub fn check_volume_is_out(&self, member: &Member) -> Result<(), String> {
        if self.reporters().next().is_none() {
            return self.check_quiet();
        }
        let record = member.record().filter(|record| member.is_on_its_volume(record));
        if let Some(record) = record.filter(|record| self.lists(&record.host_id)) {
            return Err(format!("host {} is still in the ring", record.host_id));
        }
        let is_known = record.is_some_and(|record| record.membership != Membership::Joining);
        match self.unknown_hosts().first().filter(|_| !is_known) {
            Some(host) => Err(format!(
                "host {host} is in the ring, and may be the one on its volume. If that is dead for good, run \
                 `nodetool removenode {host}` on a member"
            )),
            None => Ok(()),
        }
    }

    /// Whether ScyllaDB could replace or remove `target`. Gives the other dead hosts, which that
    /// bans for good, and so `may_ban` must allow each.
    pub fn check_can_do_without(
        &self,
        target: &str,
        may_ban: impl Fn(&Member, &str) -> bool,
    ) -> Result<Vec<String>, String> {
        self.check_quiet()?;
        self.check_majority()?;
        let mut dead = BTreeSet::new();
        for (reporter, host) in self.sightings().filter(|(_, host)| !host.up && host.host_id != target) {
            let is_given_up = self.owner(&host.host_id).is_some_and(|member| may_ban(member, &host.host_id));
            if !is_given_up || self.anyone_sees_up(&host.host_id) {
                return Err(self.describe(reporter, host, "down, and it must return or be replaced too"));
            }
            dead.insert(host.host_id.clone());
        }
        Ok(dead.into_iter().collect())
    }
}
