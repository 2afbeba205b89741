//! What must be true of the ring. Each error completes "Member x waits: ...".

use std::collections::{BTreeMap, BTreeSet};

use scylla_protocol::{Membership, RingHost};

use crate::scylla::cluster::model::{Member, Peers, ReplacementState};

impl<'w> Peers<'w> {
    /// Someone has answered, and no host is joining or leaving.
    pub fn check_quiet(&self) -> Result<(), String> {
        if self.reporters().next().is_none() {
            let why = self.silent().next().map(|(member, why)| format!(" (member {} {why})", member.name));
            return Err(format!("no other member gives a view of the ring{}", why.unwrap_or_default()));
        }
        self.check_none_moves(self.rings().filter_map(|(reporter, ring)| Some((reporter, ring.moving?))))
    }

    /// Those that are up are a majority of Raft's voters. Where ScyllaDB can't tell, every host counts as one.
    pub fn check_majority(&self) -> Result<(), String> {
        let (count, size) = self.count_votes();
        if self.has_quorum().unwrap_or(count * 2 > size) {
            return Ok(());
        }
        Err(format!("only {count} other members of a ring of {size} are up, and they are no Raft majority"))
    }

    /// Every member says that all hosts are up, and that none is joining or leaving.
    pub fn check_all_up(&self) -> Result<(), String> {
        self.check_up_but(|_| false)
    }

    /// The same of all but these hosts, which may be down.
    pub(super) fn check_up_beside(&self, hosts: &[String]) -> Result<(), String> {
        let is_other = |member: &Member| !member.hosts().any(|own| hosts.iter().any(|host| host == own));
        if let Some((member, why)) = self.silent().find(|(member, _)| is_other(member)) {
            return Err(format!("member {} {why}", member.name));
        }
        match self.hosts().find(|(_, host)| !host.up && !hosts.contains(&host.host_id)) {
            Some((reporter, host)) => Err(self.describe(reporter, host, "down")),
            None => self.check_quiet(),
        }
    }

    /// Every member says that all hosts are up and at rest, and is available.
    pub(super) fn check_whole(&self) -> Result<(), String> {
        self.check_available().and_then(|()| self.check_all_up())
    }

    pub(super) fn check_whole_but_for_joiners(&self) -> Result<(), String> {
        self.check_available().and_then(|()| self.check_up_but(|host| host.joining))
    }

    /// Another datacenter's trouble holds up a restart here only if that would cost the majority. A change
    /// to the ring there does, since a restart anywhere rolls it back.
    pub(super) fn check_may_lose(&self, member: &Member) -> Result<(), String> {
        let (count, size) = self.count_votes();
        let left = count - usize::from(self.reporters().any(|reporter| reporter.name == member.name));
        let has_spare_votes = left * 2 > size && self.has_quorum() != Some(false);
        self.check_up_but(|host| host.foreign && !host.joining && !host.leaving && has_spare_votes)
    }

    /// The host on the member's volume is not in the ring. If that host isn't known for sure, every
    /// host in the ring must belong to another member.
    pub fn check_volume_is_out(&self, member: &Member) -> Result<(), String> {
        if self.reporters().next().is_none() {
            return self.check_quiet();
        }
        // A volume that was wiped under a successor still has the record of the host that is being replaced.
        let record = member.record_of_volume().filter(|record| {
            member.replacing != ReplacementState::NewVolume || member.replaced_host() != Some(&record.host_id)
        });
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
    pub(super) fn check_can_do_without(
        &self,
        target: &str,
        may_ban: impl FnMut(&Member, &str) -> bool,
    ) -> Result<Vec<String>, String> {
        self.check_quiet()?;
        self.check_may_ban_the_dead(target, may_ban)
    }

    /// The same, whatever is under way. A host that dies while it joins owns no data, and is rolled back.
    pub(super) fn check_may_ban_the_dead(
        &self,
        target: &str,
        mut may_ban: impl FnMut(&Member, &str) -> bool,
    ) -> Result<Vec<String>, String> {
        self.check_majority()?;
        let mut dead = BTreeSet::new();
        for (reporter, host) in
            self.hosts().filter(|(_, host)| !host.up && !host.joining && host.host_id != target)
        {
            let is_given_up = match self.owner(&host.host_id) {
                Some(member) => may_ban(member, &host.host_id),
                None => self.model.has_recovered_without(&host.host_id),
            };
            if !is_given_up || self.anyone_sees_up(&host.host_id) {
                return Err(self.describe(reporter, host, "down, and it must return or be replaced too"));
            }
            dead.insert(host.host_id.clone());
        }
        Ok(dead.into_iter().collect())
    }

    /// Without a ring, nobody can tell what is on the member's volume, or give it other data.
    pub(super) fn check_ring_exists(&self, member: &Member) -> Result<(), String> {
        if self.model.members().any(|member| member.record().is_some()) {
            return Ok(());
        }
        let claim = member.claim_key().name;
        Err(format!(
            "there is no ring to ask or to copy from. To start afresh, delete claim {claim} and its Pod"
        ))
    }

    /// How many of the ring's hosts are known to be up, and how many it has.
    fn count_votes(&self) -> (usize, usize) {
        // Another datacenter's hosts can't be asked, so one counts if every member here sees it up.
        let mut is_foreign_voter = BTreeMap::new();
        for (_, host) in self.hosts() {
            *is_foreign_voter.entry(&host.host_id).or_insert(true) &=
                host.foreign && host.up && !host.joining;
        }
        // A joining host has no vote. The host that it replaces shares its address, and so shows as joining too.
        let joining = self.hosts().filter(|(_, host)| host.joining).map(|(_, host)| &host.address);
        let size = is_foreign_voter.len().saturating_sub(joining.collect::<BTreeSet<_>>().len());
        (self.reporters().count() + is_foreign_voter.values().filter(|votes| **votes).count(), size)
    }

    fn joined(&self) -> impl Iterator<Item = &'w Member<'w>> {
        self.reporters().chain(self.silent().map(|(member, _)| member))
    }

    fn check_available(&self) -> Result<(), String> {
        let unavailable = self.joined().find(|member| !self.model.is_available(member));
        unavailable.map_or(Ok(()), |member| Err(format!("member {} is not available", member.name)))
    }

    /// A member that gives no view fails this.
    fn check_up_but(&self, is_excused: impl Fn(&RingHost) -> bool) -> Result<(), String> {
        if let Some((member, why)) = self.silent().next() {
            return Err(format!("member {} {why}", member.name));
        }
        let counted = || self.hosts().filter(|(_, host)| !is_excused(host));
        if let Some((reporter, host)) = counted().find(|(_, host)| !host.up) {
            return Err(self.describe(reporter, host, "down"));
        }
        for (reporter, ring) in self.rings() {
            let is_unseen = |member: &&Member| member.record().is_some_and(|own| !ring.lists(&own.host_id));
            if let Some(member) = self.joined().find(is_unseen) {
                return Err(format!("member {reporter} does not have member {} in its ring", member.name));
            }
        }
        self.check_none_moves(counted())
    }

    fn check_none_moves(
        &self,
        mut hosts: impl Iterator<Item = (&'w str, &'w RingHost)>,
    ) -> Result<(), String> {
        hosts.find(|(_, host)| host.joining || host.leaving).map_or(Ok(()), |(reporter, host)| {
            Err(self.describe(reporter, host, if host.joining { "joining" } else { "leaving" }))
        })
    }

    fn describe(&self, reporter: &str, host: &RingHost, state: &str) -> String {
        let RingHost { host_id, address, .. } = host;
        let seen = format!("member {reporter} sees host {host_id} ({address})");
        match self.owner(host_id) {
            Some(member) => format!("member {reporter} sees member {} {state}", member.name),
            None if host.foreign => format!("{seen} of another datacenter {state}"),
            None if host.up => format!("{seen} {state}"),
            None => format!(
                "{seen} down, and no member has that host's volume. Restore the volume. If it is gone for good, \
                 label the Service of the empty member in its rack scylla/replace, or run \
                 `nodetool removenode {host_id}` on a member"
            ),
        }
    }
}
