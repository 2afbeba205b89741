//! Once faults stop: convergence or an explanation that the truth bears out, and then silence.

use std::collections::BTreeSet;

use reconcile_core::scylla::Kind;
use scylla_api::{labels, names, yaml};

use crate::obstacles::Obstacle;
use crate::{Flaw, Mishaps, Model, Storage};

/// Longer than any grace period or back-off.
const LONG_WAIT: i64 = 700;

pub(crate) fn gibibytes(quantity: &serde_json::Value) -> Option<u32> {
    quantity.as_str()?.strip_suffix("Gi")?.parse().ok()
}

impl Model {
    /// Plays a person who does what the conditions say, and only when the truth needs one. Names the ending.
    pub(crate) fn run_to_the_end(&mut self) -> &'static str {
        self.restore_machines();
        self.machines.unschedulable.clear();
        self.ring.foreign.fill(true);
        for member in self.store.names(Kind::Service) {
            self.label(&member, labels::MAINTENANCE, false);
        }
        self.mend_spec();
        let (mut ending, mut waits) = ("ending: converged unaided", 0);
        let mut advised_at = 0;
        while waits < 16 {
            self.settle_quickly();
            assert!(self.last_plan().is_some(), "Converge or explain: a request keeps failing");
            assert!(
                !self.holds("Serving") || self.ring.has_quorums(|host| self.ring.hosts[host].is_up),
                "True health: it counts as serving, and a row has no quorum"
            );
            if !self.condition("Degraded").contains("a policy denies it") && self.migrate().is_some() {
                continue;
            }
            if self.continue_rollout().is_some() {
                continue;
            }
            if self.is_rolled_out() && self.dead_volume().is_none() {
                self.check_converged();
                self.refuses = None;
                self.upgrade_operator(self.store.version.is_multiple_of(2));
                self.check_silent();
                return ending;
            }
            let said = self.condition("Progressing") + &self.condition("Degraded");
            let mut obstacles = self.obstacles();
            // A policy is in the way only of the writes that it has refused.
            obstacles.retain(|obstacle| *obstacle != Obstacle::Policy || said.contains("a policy denies it"));
            let is_explained = ["majority", "no other member gives a view", "is lost", "Restore the volume"]
                .iter()
                .any(|words| said.contains(words));
            // Nobody looks at a cluster that doesn't call for a person.
            let is_called = self.holds("Degraded");
            let has_no_majority = obstacles.first() == Some(&Obstacle::NoMajority) && is_explained;
            if is_called && has_no_majority && waits > advised_at + 2 {
                if said.contains("recover db`") && self.recover().is_ok() {
                    assert!(
                        self.trace.iter().filter(|line| line.contains("asks for a recovery")).count() < 4,
                        "Converge or explain: no recovery helps"
                    );
                    (ending, advised_at) = ("ending: converged after a recovery", waits);
                    continue;
                }
                // An order that was refused is tried again from time to time.
                if !said.contains("will try again") {
                    self.check_silent();
                }
                return "ending: no majority, and a condition says so";
            }
            // One obstacle may keep the operator from coming to another, and so from naming it.
            let tried = if waits > 2 { obstacles.len() } else { 1 };
            if is_called
                && obstacles.into_iter().take(tried).any(|obstacle| self.follow_advice(obstacle, &said))
            {
                (ending, advised_at) = ("ending: converged once a person did what a condition said", waits);
                continue;
            }
            waits += 1;
            self.now.advance(LONG_WAIT);
        }
        let said = ["Available", "Progressing", "Degraded"].map(|kind| self.condition(kind)).join("\n  ");
        panic!(
            "Converge or explain: stuck, with obstacles {:?} and dead volume {:?}\n  {said}",
            self.obstacles(),
            self.dead_volume()
        );
    }

    /// Takes back what a person meant to last only a while, and each plain mistake.
    fn mend_spec(&mut self) {
        (self.ring.has_two_schemas, self.ring.snapshot_refusal) = (false, None);
        self.amend("mends the spec", |spec| {
            Flaw::take_all_out(spec);
            spec.as_object_mut().unwrap().retain(|field, _| field != "paused" && field != "stopped");
        });
    }

    /// For a cluster that has converged.
    pub fn check_stop_and_start(&mut self) {
        let hosts = |model: &Self| model.ring.members().map(|(index, _)| index).collect::<Vec<_>>();
        let before = hosts(self);
        self.set("stopped", true);
        self.settle_quickly();
        assert!(self.pods.is_empty(), "Converge or explain: a Pod outlasts the stop");
        self.assert_says("Stopped", &[]);
        let local = self.wanted_members().into_iter().filter(|_| self.machines.storage != Storage::Zonal);
        let guards: BTreeSet<_> = local.map(|member| names::node_guard(&member)).collect();
        assert_eq!(
            self.store.names(Kind::Pod),
            Vec::from_iter(guards),
            "Data stays: the guards of stopped members' Nodes"
        );
        self.check_silent();
        self.set("stopped", false);
        self.settle_quickly();
        self.check_converged();
        assert_eq!(hosts(self), before, "Data stays: the hosts after a stop");
        self.reached.insert("stop: the same hosts came back");
    }

    pub(crate) fn settle_quickly(&mut self) {
        self.settle_with(Mishaps { reads_ahead: true, ..Mishaps::default() });
    }

    pub(crate) fn wanted_members(&self) -> Vec<String> {
        self.wanted_racks()
            .flat_map(|(set, members)| (0..members).map(move |ordinal| format!("{set}-{ordinal}")))
            .collect()
    }

    /// The GiB that each bound claim of a StatefulSet has.
    pub(crate) fn sizes(&self, set: &str) -> impl Iterator<Item = u32> {
        let prefix = format!("data-{set}-");
        let claims = self
            .store
            .of_kind(Kind::PersistentVolumeClaim)
            .filter(move |(key, _)| key.name.starts_with(&prefix));
        claims.filter_map(|(_, claim)| gibibytes(&claim.json["status"]["capacity"]["storage"]))
    }

    pub(crate) fn wanted_size(&self, rack: usize) -> Option<u32> {
        gibibytes(&self.spec()["datacenter"]["racks"][rack]["storage"]["capacity"])
    }

    fn dead_volume(&self) -> Option<&str> {
        let mut ours = self.machines.volumes.iter().filter(|volume| volume.is_ours && !volume.is_retained);
        // Only a StatefulSet tells the operator that a rack was once the cluster's.
        let is_known = |claim: &str| {
            let set = claim.trim_start_matches("data-").rsplit_once('-').unwrap().0;
            !self.consent.has_lost_services || self.store.get(Kind::StatefulSet, set).is_some()
        };
        ours.find(|volume| {
            volume.object.is_some() && volume.released.is_some() && is_known(&volume.claim.name)
        })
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
            !wanted.iter().any(|member| self.is_to_move(member)),
            "Converge or explain: a move is ignored"
        );
        assert!(
            self.is_rolled_out(),
            "Converge or explain: {}{}",
            self.condition("Progressing"),
            self.condition("Degraded")
        );
        assert!(!self.ring.is_rebuilding(), "True health: tablets lack a replica");
        self.check_rows();
        self.check_snapshots();
        self.check_up_to_date();
        self.check_exposure();
        self.check_certificates();
        self.check_secured();
    }

    /// Every Pod and volume is as the person last asked.
    fn check_up_to_date(&self) {
        let users = self.store.get(Kind::ConfigMap, "scylla-config");
        let config = users.and_then(|users| yaml::read_map(users["data"]["scylla.yaml"].as_str()?).ok());
        for pod in &self.pods {
            let (name, spec) = (&pod.keys.pod.name, self.spec());
            let object = &self.store.objects[&pod.keys.pod].json;
            let image = object["spec"]["containers"][0]["image"].as_str().unwrap();
            assert!(
                image.ends_with(spec["version"].as_str().unwrap()),
                "Converge or explain: {name} runs {image}"
            );
            assert_eq!(pod.template.flaw, None, "Converge or explain: {name}");
            let annotations = &object["metadata"]["annotations"];
            let reason = &annotations[labels::FORCE_REDEPLOYMENT_REASON];
            assert_eq!(*reason, spec["forceRedeploymentReason"], "Converge or explain: {name}");
            let set = self.store.get(Kind::StatefulSet, pod.keys.set()).unwrap();
            let asked = &set["spec"]["template"]["metadata"]["annotations"][labels::RESTARTED_AT];
            assert!(
                asked.is_null() || *asked == annotations[labels::RESTARTED_AT],
                "Converge or explain: {name} is not restarted"
            );
            assert!(
                config.is_none() || self.config_of(name) == config,
                "Converge or explain: the config of {name}"
            );
        }
        for (rack, (set, _)) in self.wanted_racks().enumerate() {
            let wanted = self.wanted_size(rack);
            assert!(
                self.sizes(&set).all(|size| Some(size) >= wanted),
                "Converge or explain: the volumes of {set}"
            );
            let object = self.store.get(Kind::StatefulSet, &set).unwrap();
            let template = &object["spec"]["volumeClaimTemplates"][0];
            let size = gibibytes(&template["spec"]["resources"]["requests"]["storage"]);
            assert_eq!(size, wanted, "Converge or explain: the claim template of {set}");
        }
    }

    fn check_silent(&mut self) {
        let mut before = (self.writes, self.tasks.writes.len());
        if self.tasks.is_installed {
            // A new task's first run is news for the status.
            self.now.advance(LONG_WAIT);
            self.settle_quickly();
            before.0 = self.writes;
        }
        self.now.advance(LONG_WAIT);
        self.restart_task_controller();
        self.settle_quickly();
        assert_eq!((self.writes, self.tasks.writes.len()), before, "Quiet at rest: writes");
    }
}
