//! ScyllaDB's recovery from a lost majority, the sidecar's loop for it, and the person who asks for one.

use reconcile_core::scylla::node::{self, RecoveryTask};
use reconcile_core::scylla::observed::Object;
use reconcile_core::scylla::{Kind, recovery};
use scylla_api::labels;
use scylla_protocol::{Group0, Recovery, RecoveryRequest, RingView, encode};
use serde_json::json;

use crate::database::{Database, Mode};
use crate::ring::{Membership, Ring};
use crate::{Mishaps, Model};

impl Ring {
    /// Each host that is up gets the log, which grows with each change to the ring.
    pub(crate) fn replicate_log(&mut self) {
        let entries = self.other_entries + self.hosts.iter().map(|host| host.membership as i64).sum::<i64>();
        let group = Some(self.group);
        self.hosts
            .iter_mut()
            .filter(|host| host.is_up && host.group == group)
            .for_each(|host| host.log = entries);
    }

    fn stored_group(&self, host: usize) -> Option<Group0> {
        let own = &self.hosts[host];
        own.group.map(|group| Group0 { id: format!("0-0-{group:04}-0-0"), commit_index: own.log })
    }
}

impl Model {
    /// `kubectl scylla recover --yes --accept-data-loss`. The error is its refusal.
    pub fn recover(&mut self) -> Result<(), String> {
        let names = self.pods.iter().map(|pod| pod.keys.pod.name.as_str());
        let views =
            Vec::from_iter(names.filter_map(|name| Some((name, self.view(name, Mishaps::default()).ok()?))));
        let views = Vec::from_iter(views.iter().map(|(name, view)| (*name, view)));
        let lost = recovery::lost_hosts(&views).map_err(|why| why.to_string())?;
        let lost = Vec::from_iter(lost.into_iter().map(|host| host.host_id.clone()));
        let witness = views.iter().find(|(_, view)| recovery::survives(view)).unwrap().0.to_owned();
        self.ask_about_recovery(&witness, &RecoveryRequest::Without(lost.clone()));
        self.note(format!("PERSON asks for a recovery without {lost:?}"));
        self.consent.recovered_without.extend(lost);
        Ok(())
    }

    pub fn ask_about_recovery(&mut self, member: &str, request: &RecoveryRequest) {
        let patch = json!({"metadata": {"annotations": {labels::RECOVERY_REQUEST: encode(request)}}});
        self.store.patch(&Kind::Service.named(member), &patch);
    }

    /// As a change of the schema does.
    pub fn commit_to_raft(&mut self) {
        self.ring.other_entries += 1;
        self.step_ring();
    }

    /// One turn of the sidecar's loop. Says why to restart.
    pub(crate) fn take_part_in_recovery(
        &mut self,
        pod: usize,
        Database { start_config, host, .. }: &Database,
        (service, view): (&Object, &RingView),
    ) -> Option<&'static str> {
        let own = service.recovery()?;
        let task = node::plan_recovery_at_once(own, view, start_config).or_else(|| {
            recovery::survives(view).then(|| node::plan_recovery(own, view, self.ring.stored_group(*host)))
        })?;
        let changes = match task {
            RecoveryTask::Rest => return None,
            RecoveryTask::Write(changes) => changes,
            RecoveryTask::End(_) => Recovery::annotations(None),
            RecoveryTask::Stop(statements, why) => {
                if statements.iter().any(|statement| statement.expose().contains("raft_group0_id")) {
                    self.ring.hosts[*host].group = None;
                }
                return Some(why);
            }
        };
        self.annotate_service(pod, service, &changes);
        None
    }

    /// For a host that has forgotten its group. Gives its mode, unless it is in a group now and boots on.
    pub(crate) fn find_new_group(&mut self, Database { start_config, host, .. }: &Database) -> Option<Mode> {
        let Some(leader) = start_config.recovery_leader().and_then(|id| self.ring.find(id)) else {
            return Some(Mode::Fatal("you must set recovery_leader"));
        };
        if leader == *host {
            self.check_may_found_group(leader);
            self.ring.group += 1;
            self.ring.hosts.iter_mut().enumerate().for_each(|(index, own)| own.is_voter = index == leader);
            self.ring.fail_streams();
            self.reached.insert("recovery: a new Raft group is founded");
            self.note(format!("ring: h{leader} founds a new Raft group"));
        } else if !self.ring.hosts[leader].is_up || self.ring.hosts[leader].group != Some(self.ring.group) {
            return Some(Mode::Starting);
        }
        self.ring.hosts[*host].group = Some(self.ring.group);
        None
    }

    fn check_may_found_group(&self, leader: usize) {
        assert!(
            !self.ring.has_majority_without(Some(leader)),
            "One ring: a second Raft group beside a quorum"
        );
        let standing = |index: usize| (self.ring.hosts[index].group, self.ring.hosts[index].log);
        for (index, host) in self.ring.members().filter(|(index, _)| *index != leader) {
            let is_lost = self.consent.recovered_without.contains(&host.id);
            assert!(!(host.is_given_up && is_lost && host.is_up), "One ring: the lost h{index} is up");
            assert!(
                is_lost || standing(index) <= (Some(self.ring.group), self.ring.hosts[leader].log),
                "Data stays: h{index} has more of the Raft log than the recovery leader"
            );
        }
    }

    /// Enough of those would bring the old group back to life.
    pub(crate) fn check_is_not_lost(&self, host: usize) {
        let own = &self.ring.hosts[host];
        let is_lost = own.is_given_up && self.consent.recovered_without.contains(&own.id);
        let is_left_behind =
            own.membership == Membership::Normal && own.group.is_some_and(|own| own < self.ring.group);
        assert!(!(is_lost && is_left_behind), "One ring: h{host} starts in the old Raft group");
    }
}
