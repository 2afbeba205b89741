//! Once faults stop: convergence or an explanation that the truth bears out, and then silence.

use reconcile_core::scylla::Kind;
use scylla_api::{labels, yaml};

use crate::kubelet::Keys;
use crate::template::{Series, Template, series_of};
use crate::{Flaw, Mishaps, Model};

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
    /// The ring can't do without this series: it has its features on, or has to start on it first.
    NeedsSeries(Series),
    /// The volumes of this rack can't have the spec's size, and the smallest has this many GiB.
    FixedSize(usize, u32),
}

fn gibibytes(quantity: &serde_json::Value) -> Option<u32> {
    quantity.as_str()?.strip_suffix("Gi")?.parse().ok()
}

impl Model {
    /// Plays a person who does what the conditions say, and only when the truth needs one. Names the ending.
    pub(crate) fn run_to_the_end(&mut self) -> &'static str {
        self.restore_machines();
        self.machines.unschedulable.clear();
        for member in self.store.names(Kind::Service) {
            self.label(&member, labels::MAINTENANCE, false);
        }
        self.mend_spec();
        let (mut ending, mut waits) = ("ending: converged unaided", 0);
        while waits < 12 {
            self.settle_quickly();
            assert!(self.last_plan().is_some(), "Converge or explain: a request keeps failing");
            if self.is_rolled_out() && self.dead_volume().is_none() {
                self.check_converged();
                self.upgrade_operator(self.store.version.is_multiple_of(2));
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

    fn wanted_members(&self) -> Vec<String> {
        self.wanted_racks()
            .flat_map(|(set, members)| (0..members).map(move |ordinal| format!("{set}-{ordinal}")))
            .collect()
    }

    fn is_claim_deleted(&self, member: &str) -> bool {
        self.store.objects.get(&Keys::of(member).claim).is_some_and(|claim| claim.is_deleting)
    }

    fn needed_series(&self) -> Option<Series> {
        let wanted = series_of(self.spec()["version"].as_str()?);
        let templates = || self.store.of_kind(Kind::StatefulSet).map(|(_, set)| Template::of(&set.json));
        let needed = if wanted < self.ring.features || templates().any(|own| own.series < self.ring.features)
        {
            self.ring.features
        } else {
            // With no other to go back to, a release that can't be pulled takes a correction in its own series.
            let is_under_way = self.ring.members().any(|(_, host)| host.series > self.ring.features);
            let has_none_ready = self.pods.iter().all(|pod| !pod.shown.1);
            templates().find(|own| own.flaw.is_some() && (is_under_way || has_none_ready))?.series
        };
        needed.filter(|_| needed != wanted)
    }

    /// The GiB that each bound claim of a StatefulSet has.
    fn sizes(&self, set: &str) -> impl Iterator<Item = u32> {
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

    fn obstacle(&self) -> Option<Obstacle> {
        let fixed_size = || {
            self.wanted_racks().enumerate().find_map(|(rack, (set, _))| {
                let smallest = self.sizes(&set).min().filter(|size| Some(*size) != self.wanted_size(rack))?;
                (!self.machines.can_expand).then_some(Obstacle::FixedSize(rack, smallest))
            })
        };
        self.needed_series()
            .map(Obstacle::NeedsSeries)
            .or_else(|| self.obstacle_in_ring())
            .or_else(fixed_size)
    }

    fn obstacle_in_ring(&self) -> Option<Obstacle> {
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
            Obstacle::NeedsSeries((major, minor))
                if ["be downgraded", "Correct the spec", "spec.version", "Feature was"]
                    .iter()
                    .any(|words| said.contains(words)) =>
            {
                self.set("version", format!("{major}.{minor}.3"));
                self.reached.insert("upgrade: a person had to name another version");
                true
            }
            Obstacle::FixedSize(rack, size) if said.contains("storage.capacity") => {
                self.set_capacity(rack, &format!("{size}Gi"));
                self.reached.insert("volumes: growth refused, and reverted");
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
        self.check_snapshots();
        self.check_up_to_date();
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
            let set = self.store.get(Kind::StatefulSet, name.rsplit_once('-').unwrap().0).unwrap();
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
            let template =
                &self.store.get(Kind::StatefulSet, &set).unwrap()["spec"]["volumeClaimTemplates"][0];
            let size = gibibytes(&template["spec"]["resources"]["requests"]["storage"]);
            assert_eq!(size, wanted, "Converge or explain: the claim template of {set}");
        }
    }

    fn check_silent(&mut self) {
        let before = (self.writes, self.tasks.writes.len());
        self.now.advance(LONG_WAIT);
        self.restart_task_controller();
        self.settle_quickly();
        assert_eq!((self.writes, self.tasks.writes.len()), before, "Quiet at rest: writes");
    }
}
