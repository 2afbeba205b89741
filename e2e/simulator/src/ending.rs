//! Once faults stop: convergence or an explanation that the truth bears out, and then silence.

use reconcile_core::scylla::Kind;
use scylla_api::labels;

use crate::workloads::Keys;
use crate::{Mishaps, Model};

/// Longer than any grace period or back-off.
const LONG_WAIT: i64 = 700;

/// What the operator can't get past by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Obstacle {
    /// The first member's machine was lost before there was a ring on record.
    FounderLost,
    NoMajority,
    /// A label asks for a live member that the others can't do without.
    LiveMemberNeeded,
    NoConsent,
    TooFewForReplicas,
}

impl Model {
    /// Plays a person who does what the conditions say, and only when the truth needs one. Names the ending.
    pub(crate) fn run_to_the_end(&mut self) -> &'static str {
        self.restore_machines();
        self.machines.unschedulable.clear();
        for member in self.store.names(Kind::Service) {
            self.label(&member, labels::MAINTENANCE, false);
        }
        let (mut ending, mut waits) = ("ending: converged unaided", 0);
        while waits < 12 {
            self.settle_quickly();
            assert!(self.last_plan().is_some(), "Converge or explain: a request keeps failing");
            if self.is_rolled_out() && self.dead_volume().is_none() {
                self.check_converged();
                self.check_silent();
                return ending;
            }
            let said = self.condition("Progressing") + &self.condition("Degraded");
            match self.obstacle() {
                Some(Obstacle::NoMajority) => {
                    let is_explained = ["majority", "no other member gives a view", "is lost"]
                        .iter()
                        .any(|words| said.contains(words));
                    if is_explained && waits > 1 {
                        self.check_silent();
                        return "ending: no majority, and a condition says so";
                    }
                }
                Some(obstacle) if self.follow_advice(obstacle, &said) => {
                    ending = "ending: converged once a person did what a condition said";
                    continue;
                }
                _ => {}
            }
            waits += 1;
            self.now.advance(LONG_WAIT);
        }
        let said = ["Available", "Progressing", "Degraded"].map(|kind| self.condition(kind)).join("\n  ");
        panic!(
            "Converge or explain: stuck, with obstacle {:?} and dead volume {:?}\n  {said}",
            self.obstacle(),
            self.dead_volume()
        );
    }

    pub(crate) fn settle_quickly(&mut self) {
        self.settle_with(Mishaps { reads_ahead: true, ..Mishaps::default() });
    }

    fn wanted_members(&self) -> Vec<String> {
        self.wanted_racks()
            .flat_map(|(set, members)| (0..members).map(move |ordinal| format!("{set}-{ordinal}")))
            .collect()
    }

    fn is_claim_deleted(&self, member: &str) -> bool {
        self.store.objects.get(&Keys::of(member).claim).is_some_and(|claim| claim.is_deleting)
    }

    fn obstacle(&self) -> Option<Obstacle> {
        let ring = &self.ring;
        let has_left_by_hand = |member: &String| {
            let last = ring.hosts.iter().rfind(|host| host.member == *member);
            last.is_some_and(|host| host.is_decommissioned)
                && self.reached.contains("fault: decommissioned by hand")
        };
        let is_stranded = |member: &String| {
            let mut volumes = self.machines.volumes.iter().filter(|volume| volume.released.is_none());
            volumes.any(|volume| {
                volume.claim.name == format!("data-{member}") && self.machines.is_homeless(volume)
            }) && self.spec()["automaticOrphanedNodeCleanup"] != true
        };
        let is_forced = || {
            self.store.cluster.as_ref().unwrap()["metadata"]["annotations"][labels::ALLOW_UNDER_REPLICATION]
                == "true"
        };
        let is_needed = |(index, host): (usize, &crate::ring::Host)| {
            host.is_up
                && self.is_labelled_for_replacement(&host.member)
                && !ring.has_majority_without(Some(index))
        };
        let wanted = self.wanted_members();
        if ring.hosts.iter().all(|host| !host.is_recorded)
            && self.machines.all.iter().any(|machine| machine.is_destroyed)
        {
            Some(Obstacle::FounderLost)
        } else if !ring.has_majority_without(None)
            || ring.members().any(|(index, host)| {
                host.is_given_up
                    && host.is_up
                    && !ring.has_majority_without(Some(index))
                    && self.is_claim_deleted(&host.member)
            })
        {
            Some(Obstacle::NoMajority)
        } else if ring.members().any(|(index, host)| !host.is_up && !self.has_consent_to_lose(index))
            || wanted.iter().any(|member| {
                (has_left_by_hand(member) || is_stranded(member)) && !self.is_labelled_for_replacement(member)
            })
        {
            Some(Obstacle::NoConsent)
        } else if ring.size() <= ring.replication_factor
            && ring.members().any(|(_, host)| !wanted.contains(&host.member))
            && !is_forced()
        {
            Some(Obstacle::TooFewForReplicas)
        } else {
            ring.members().any(is_needed).then_some(Obstacle::LiveMemberNeeded)
        }
    }

    fn follow_advice(&mut self, obstacle: Obstacle, said: &str) -> bool {
        let services = self.store.names(Kind::Service);
        let mut members = services.iter();
        match obstacle {
            Obstacle::NoConsent => members.any(|member| {
                said.contains(&format!("label service {member} {}=", labels::REPLACE))
                    && self.label(member, labels::REPLACE, true).is_some()
            }),
            Obstacle::FounderLost if said.contains("delete claim") => members
                .find(|member| said.contains(&format!("delete claim data-{member} ")))
                .map(|member| self.remove_claim(member))
                .is_some(),
            Obstacle::FounderLost => self.follow_advice(Obstacle::NoConsent, said),
            Obstacle::LiveMemberNeeded if said.contains("majority") || said.contains("no other member") => {
                members.any(|member| self.label(member, labels::REPLACE, false).is_some())
            }
            Obstacle::TooFewForReplicas if said.contains("keyspace shop") => {
                self.allow_under_replication();
                true
            }
            _ => false,
        }
    }

    fn dead_volume(&self) -> Option<&str> {
        let mut ours = self.machines.volumes.iter().filter(|volume| volume.is_ours && !volume.is_retained);
        ours.find(|volume| volume.object.is_some() && volume.released.is_some())
            .map(|volume| volume.name.as_str())
    }

    /// The status says that all is well, so the truth must agree.
    #[track_caller]
    pub fn check_converged(&self) {
        let sorted = |mut names: Vec<String>| {
            names.sort();
            names
        };
        let wanted = sorted(self.wanted_members());
        let hosts = self.ring.members().filter(|(_, host)| host.is_up).map(|(_, host)| host.member.clone());
        let claims = self
            .store
            .names(Kind::PersistentVolumeClaim)
            .iter()
            .map(|name| name.replace("data-", ""))
            .collect();
        let services =
            self.store.names(Kind::Service).into_iter().filter(|name| name != "db-client").collect();
        for (what, found) in [
            ("hosts", hosts.collect()),
            ("Pods", self.store.names(Kind::Pod)),
            ("claims", claims),
            ("Services", services),
        ] {
            assert_eq!(sorted(found), wanted, "Converge or explain: {what}");
        }
        assert_eq!(self.ring.size(), wanted.len(), "Converge or explain: the ring's size");
        let sets = sorted(self.wanted_racks().map(|(set, _)| set).collect());
        assert_eq!(self.store.names(Kind::StatefulSet), sets, "Converge or explain: StatefulSets");
        assert_eq!(self.dead_volume(), None, "Converge or explain: a dead volume is left");
        assert!(
            self.ring.members().all(|(_, host)| !host.needs_cleanup),
            "Converge or explain: a cleanup is missing"
        );
        assert!(
            !wanted.iter().any(|member| self.is_labelled_for_replacement(member)),
            "Converge or explain: a label is ignored"
        );
        assert!(
            self.is_rolled_out(),
            "Converge or explain: {}{}",
            self.condition("Progressing"),
            self.condition("Degraded")
        );
        self.check_rows();
    }

    fn check_silent(&mut self) {
        let before = (self.writes, self.tasks.writes.len());
        self.now.advance(LONG_WAIT);
        self.restart_task_controller();
        self.settle_quickly();
        assert_eq!((self.writes, self.tasks.writes.len()), before, "Quiet at rest: writes");
    }
}
