//! What truly keeps a cluster from its spec, and what a person does on reading the condition for it.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use scylla_protocol::Topology;
use serde_json::json;

use crate::Model;
use crate::kubelet::{Keys, Pod};
use crate::releases::SKIPPING;
use crate::ring::Host;
use crate::template::{Series, Template, racks_of, series_of};

/// What the operator can't get past by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// Before there was a ring on record, the first member's machine was lost, or it left the spec unable to boot.
    FounderLost,
    /// A replacement joined and left by hand, before it was on record.
    SuccessorLeft,
    NoMajority,
    /// The cluster was applied again without a member that the ring still has.
    StrayMember,
    /// This dead host has neither a volume nor a Service that names it any more.
    ForgottenHost(usize),
    /// A claim of an earlier cluster holds nothing of the ring.
    SpentClaim,
    /// A decommission by hand has failed in a Go-built Pod, which nothing restarts.
    StuckGoPod,
    /// This dead host stalls tablets, and no sidecar of ours is there to exclude it.
    NobodyToExclude(usize),
    /// A policy refuses some of the operator's writes.
    Policy,
    /// A view or an index forbids a new rack.
    RackRule,
    /// A label asks for a live member that the others can't do without.
    LiveMemberNeeded,
    NoConsent,
    /// Hosts that are down or given up have a last replica, and nobody has accepted its loss.
    LastReplica,
    /// A dead member is to be removed, and only Go-built or unready ones are there to do it.
    NoPeerOfOurs,
    TooFewForReplicas,
    /// The ring can't do without this series: it has its features on, or has to start on it first.
    NeedsSeries(Series),
    /// The volumes of this rack can't have the spec's size, and the smallest has this many GiB.
    FixedSize(usize, u32),
    /// A datacenter that has joined another needs this Secret of theirs.
    SharedSecret(&'static str),
    /// Passwords are asked of a ring that has no Raft topology.
    Gossip,
}

impl Model {
    fn is_claim_deleted(&self, member: &str) -> bool {
        self.store.objects.get(&Keys::of(member).claim).is_some_and(|claim| claim.is_deleting)
    }

    fn needed_series(&self) -> Option<Series> {
        let wanted = Some(series_of(self.spec()["version"].as_str()?)?);
        let templates = || self.store.of_kind(Kind::StatefulSet).map(|(_, set)| Template::of(&set.json));
        let needed = if wanted < self.ring.features
            || templates().any(|own| own.series.is_some() && own.series < self.ring.features)
        {
            self.ring.features
        } else if [self.ring.features, wanted] == [Some(SKIPPING[0]), Some(SKIPPING[2])] {
            Some(SKIPPING[1])
        } else {
            // With no other to go back to, a release that can't be pulled takes a correction in its own series.
            let is_under_way = self.ring.members().any(|(_, host)| host.series > self.ring.features);
            let has_none_ready = self.pods.iter().all(|pod| !pod.shown.1);
            templates().find(|own| own.flaw.is_some() && (is_under_way || has_none_ready))?.series
        };
        needed.filter(|_| needed != wanted)
    }

    /// The most basic comes first.
    pub(crate) fn obstacles(&self) -> Vec<Obstacle> {
        let fixed_size = self.wanted_racks().enumerate().find_map(|(rack, (set, _))| {
            let smallest = self.sizes(&set).min().filter(|size| Some(*size) != self.wanted_size(rack))?;
            (!self.machines.can_expand).then_some(Obstacle::FixedSize(rack, smallest))
        });
        let mut all: Vec<_> = self.obstacles_in_ring().chain(fixed_size).collect();
        let is_missing =
            |name: &&str| !self.ring.foreign.is_empty() && self.store.get(Kind::Secret, name).is_none();
        all.extend(
            ["db-superuser", "db-internode-ca"].into_iter().filter(is_missing).map(Obstacle::SharedSecret),
        );
        let wants_passwords = self.spec()["security"]["authentication"] == "Password";
        all.extend((wants_passwords && self.ring.topology == Topology::Gossip).then_some(Obstacle::Gossip));
        all.splice(..0, self.refuses.map(|_| Obstacle::Policy));
        if let Some(series) = self.needed_series() {
            // No release brings back a majority of disks.
            all.insert(
                if self.ring.can_regain_majority() { 0 } else { all.len() },
                Obstacle::NeedsSeries(series),
            );
        }
        all
    }

    fn obstacles_in_ring(&self) -> impl Iterator<Item = Obstacle> {
        let ring = &self.ring;
        let has_left_by_hand = |member: &String| {
            let last = ring.hosts.iter().rfind(|host| host.member == *member);
            last.is_some_and(|host| {
                host.is_decommissioned && self.reached.contains("fault: decommissioned by hand")
            })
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
        // Which of two live members has the vote can't be asked.
        let can_spare =
            |index| ring.has_majority_without(Some(index)) && ring.size() + ring.foreign.len() > 2;
        let is_needed = |(index, host): (usize, &Host)| {
            host.is_up
                && self.is_labelled_for_replacement(&host.member)
                && (!can_spare(index) || ring.size() == 1)
        };
        let wanted = self.wanted_members();
        let is_founder_lost = ring.hosts.iter().all(|host| !self.is_on_record(host))
            && (self.machines.all.iter().any(|machine| machine.is_destroyed)
                || ring.members().any(|(_, host)| host.cannot_boot && !wanted.contains(&host.member)));
        let lacks_majority = !ring.has_majority_without(None)
            || ring.members().all(|(_, host)| !host.is_up)
            || ring.members().any(|(index, host)| {
                host.is_given_up && host.is_up && !can_spare(index) && self.is_claim_deleted(&host.member)
            });
        let lacks_peer = self.unwanted_dead_member().is_some()
            && self.pods.iter().all(|pod| pod.template.is_go || !pod.shown.1);
        let is_free = |pod: &Pod| {
            pod.shown.1
                && !pod.template.is_go
                && !self.store.objects.get(&pod.keys.service).is_some_and(|own| own.read.has_order())
        };
        let is_stalled = ring.has_tablets
            && (ring.is_changing() || ring.is_rebuilding())
            && !self.pods.iter().any(is_free);
        let stalling = ring
            .members()
            .find(|(_, host)| is_stalled && !host.is_up && !host.is_banned)
            .map(|(index, _)| index);
        // Once its disk is gone, a host that could not boot, or was banned by hand, is a lost member like any other.
        let is_lost_too = |host: &Host| {
            let is_banned_by_hand = host.is_banned && !self.is_being_rebuilt(&host.member);
            (host.cannot_boot || is_banned_by_hand)
                && !host.has_disk
                && !self.is_labelled_for_replacement(&host.member)
        };
        let lacks_consent = ring
            .members()
            .any(|(index, host)| !host.is_up && (!self.has_consent_to_lose(index) || is_lost_too(host)))
            || wanted.iter().chain(&self.surge_members()).any(|member| {
                (has_left_by_hand(member) || is_stranded(member)) && !self.is_labelled_for_replacement(member)
            });
        let has_successor_left = wanted.iter().any(|member| {
            let last = ring.hosts.iter().rfind(|host| host.member == *member);
            self.is_being_rebuilt(member)
                && last.is_some_and(|host| host.is_decommissioned && !host.is_recorded)
        });
        let is_too_small = ring.size() <= ring.replication_factor
            && ring.members().any(|(_, host)| !wanted.contains(&host.member))
            && !is_forced();
        let gone: Vec<_> = ring
            .members()
            .filter(|(_, host)| !host.is_up || host.is_given_up)
            .map(|(index, _)| index)
            .collect();
        let successors = ring
            .members()
            .filter(|(_, host)| ring.rebuilds.iter().any(|own| ring.hosts[own.old].member == host.member));
        let without_data: Vec<_> = successors.map(|(index, _)| index).chain(gone.iter().copied()).collect();
        let would_lose_data =
            ring.has_last_replica(&without_data) && !gone.iter().all(|host| self.is_loss_accepted(*host));
        [
            is_founder_lost.then_some(Obstacle::FounderLost),
            self.stray_members().any(|member| self.has_volume(member)).then_some(Obstacle::StrayMember),
            lacks_majority.then_some(Obstacle::NoMajority),
            stalling.map(Obstacle::NobodyToExclude),
            lacks_peer.then_some(Obstacle::NoPeerOfOurs),
            self.forgotten_host().map(Obstacle::ForgottenHost),
            self.spent_claim().map(|_| Obstacle::SpentClaim),
            self.stuck_go_pod().map(|_| Obstacle::StuckGoPod),
            lacks_consent.then_some(Obstacle::NoConsent),
            would_lose_data.then_some(Obstacle::LastReplica),
            has_successor_left.then_some(Obstacle::SuccessorLeft),
            ring.has_rack_rule.then_some(Obstacle::RackRule),
            is_too_small.then_some(Obstacle::TooFewForReplicas),
            ring.members().any(is_needed).then_some(Obstacle::LiveMemberNeeded),
        ]
        .into_iter()
        .flatten()
    }

    /// Whether neither its member's Service nor its claim names this host.
    pub(crate) fn is_forgotten(&self, host: &Host) -> bool {
        let Keys { service, claim, .. } = Keys::of(&host.member);
        let mut objects = [service, claim].into_iter().filter_map(|key| self.store.objects.get(&key));
        !objects.any(|own| {
            let annotations = &own.json["metadata"]["annotations"];
            let rebuild = annotations[labels::REBUILD].as_str().unwrap_or_default();
            annotations[labels::HOST_ID] == host.id || rebuild.contains(&format!("\"{}\"", host.id))
        })
    }

    /// Whether it was recorded, and no deletion of the cluster has taken the last record along.
    pub(crate) fn is_on_record(&self, host: &Host) -> bool {
        host.is_recorded && !(self.consent.has_lost_services && self.is_forgotten(host))
    }

    pub(crate) fn forgotten_host(&self) -> Option<usize> {
        self.ring.members().find(|(_, host)| !host.is_up && self.is_forgotten(host)).map(|(index, _)| index)
    }

    pub(crate) fn is_being_rebuilt(&self, member: &str) -> bool {
        let service = self.store.get(Kind::Service, member);
        service.is_some_and(|own| own["metadata"]["annotations"][labels::REBUILD].is_string())
    }

    fn unwanted_dead_member(&self) -> Option<String> {
        let mut hosts = self.ring.members().map(|(_, host)| host);
        let is_known = |member: &str| self.store.get(Kind::Service, member).is_some();
        hosts
            .find(|host| !host.is_up && !self.is_wanted(&host.member) && is_known(&host.member))
            .map(|host| host.member.clone())
    }

    pub(crate) fn has_go_rack(&self) -> bool {
        self.store.of_kind(Kind::StatefulSet).any(|(_, set)| Template::of(&set.json).is_go)
    }

    /// Go-built racks take no orders, and so are in the way of most else.
    pub(crate) fn migrate(&mut self) -> Option<()> {
        (self.has_go_rack() && self.spec()["forceRedeploymentReason"] != "migration").then_some(())?;
        self.assert_says("MigrationPending", &["spec.forceRedeploymentReason"]);
        self.consent.forbids_restarts = false;
        self.set("forceRedeploymentReason", "migration");
        self.reached.insert("takeover: migration asked for at the end");
        Some(())
    }

    fn stuck_go_pod(&self) -> Option<String> {
        let is_stuck = |host: usize| {
            self.ring.hosts[host].says_leaving
                && self.ring.hosts[host].is_listed()
                && !self.ring.is_leaving(host)
        };
        let mut pods = self.pods.iter().filter(|pod| pod.template.is_go);
        let stuck = pods.find(|pod| pod.sidecar.as_ref().and_then(|own| own.host()).is_some_and(is_stuck))?;
        Some(stuck.keys.pod.name.clone())
    }

    fn add_to_spec(&mut self, member: &str) {
        let (name, ordinal) = member.strip_prefix("db-dc-").unwrap().split_once('-').unwrap();
        self.amend(&format!("adds {member} to the spec"), |spec| {
            if racks_of(spec).all(|rack| rack["name"] != name) {
                let mut rack = spec["datacenter"]["racks"][0].clone();
                rack["name"] = name.into();
                spec["datacenter"]["racks"].as_array_mut().unwrap().push(rack);
            }
            let rack = racks_of(spec).find(|rack| rack["name"] == name).unwrap();
            rack["members"] = (ordinal.parse::<u32>().unwrap() + 1).into();
        });
    }

    pub(crate) fn follow_advice(&mut self, obstacle: Obstacle, said: &str) -> bool {
        let services = self.store.names(Kind::Service);
        let mut members = services.iter();
        match obstacle {
            Obstacle::NoConsent => members.any(|member| {
                said.contains(&format!("label service {member} {}=", labels::REPLACE))
                    && self.label(member, labels::REPLACE, true).is_some()
            }),
            Obstacle::LastReplica => {
                self.reached.insert("replace: a person accepts the loss of a last replica");
                self.accept_loss(said)
            }
            Obstacle::NoPeerOfOurs if said.contains("Keep it in the spec") => {
                self.unwanted_dead_member().map(|member| self.add_to_spec(&member)).is_some()
            }
            Obstacle::NoPeerOfOurs => self.follow_advice(Obstacle::NoConsent, said),
            Obstacle::StrayMember => {
                self.reached.insert("deletion: a member in the ring was left out");
                let named = self.stray_members().find(|member| said.contains(&format!("data-{member} ")));
                named.map(str::to_owned).map(|member| self.add_to_spec(&member)).is_some()
            }
            Obstacle::ForgottenHost(host) | Obstacle::NobodyToExclude(host)
                if said.contains(&format!("`nodetool excludenode h{host}`")) =>
            {
                self.give_up_by_hand(&[host], said);
                self.exclude(&[host]).is_ok()
            }
            // The second comes of labelling a member of another rack, which ScyllaDB's log then says.
            Obstacle::ForgottenHost(host)
                if said.contains(&format!("`nodetool removenode h{host}`"))
                    || said.contains(&format!("could not replace host h{host}:")) =>
            {
                self.remove_by_hand(host, said).is_some()
            }
            Obstacle::ForgottenHost(_) | Obstacle::NobodyToExclude(_) => {
                self.follow_advice(Obstacle::NoConsent, said)
            }
            Obstacle::SpentClaim => {
                let named =
                    self.spent_claim().filter(|member| said.contains(&format!("Claim data-{member} ")));
                named.map(str::to_owned).map(|member| self.remove_claim(&member)).is_some()
            }
            Obstacle::StuckGoPod => {
                let named = self.stuck_go_pod().filter(|pod| said.contains(&format!("Delete Pod {pod}.")));
                named.map(|pod| self.delete_pod(&pod)).is_some()
            }
            Obstacle::Policy if said.contains("a policy denies it") => {
                self.reached.insert("policy: a person lifts it once a condition names it");
                self.refuses.take().is_some()
            }
            Obstacle::RackRule if said.contains("ALTER KEYSPACE") => {
                self.reached.insert("join: held for the rack rule, until a person alters the keyspace");
                std::mem::take(&mut self.ring.has_rack_rule)
            }
            Obstacle::FounderLost | Obstacle::SuccessorLeft if said.contains("delete claim") => members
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
                if [
                    "be downgraded",
                    "Correct the spec",
                    "spec.version",
                    "Feature was",
                    "Upgrade to",
                    "kubectl logs",
                ]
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
            Obstacle::SharedSecret(name) if said.contains(&format!("Secret {name} does not exist")) => {
                let theirs = Self::settled(crate::spec(&[("a", 1)]));
                let secret = theirs.store.get(Kind::Secret, name).unwrap();
                self.store.create(
                    Kind::Secret.named(name),
                    json!({"type": secret["type"], "data": secret["data"]}),
                );
                self.note(format!("PERSON copies the other datacenter's Secret {name}"));
                true
            }
            Obstacle::Gossip if said.contains("The next upgrade of spec.version turns that on") => {
                let next = self.ring.features.map(|(major, minor)| format!("{major}.{}.0", minor + 1));
                next.map(|version| self.set("version", version)).is_some()
            }
            _ => false,
        }
    }
}
