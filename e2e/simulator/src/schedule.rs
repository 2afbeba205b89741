//! One seeded schedule: edits and faults among the world's own steps, and then the ending.

use std::collections::BTreeSet;

use fastrand::Rng;
use reconcile_core::scylla::{Action, Kind};
use scylla_api::labels;
use scylla_protocol::Topology;
use serde_json::json;

use crate::changes::Changes;
use crate::deletion::APPLIED_AGAIN;
use crate::sidecar::Pace;
use crate::starts::{self, GRACE_SECONDS, Start, Twist};
use crate::task_edits::TaskEdits;
use crate::template::racks_of;
use crate::{Cache, Mishaps, Model, digest, failure_of, moves, rollouts, security, surroundings};

const MOST_MEMBERS: i32 = 5;

type Racks = Vec<(&'static str, i32)>;
type Policy = (&'static str, fn(&Action) -> bool);

/// Each lasts until a condition names it.
const POLICIES: [Policy; 8] = [
    ("new objects", |action| matches!(action, Action::Create(_))),
    ("deletions", |action| matches!(action, Action::Delete { .. } | Action::Orphan { .. })),
    ("evictions", |action| matches!(action, Action::Evict { .. })),
    ("writes to Services", |action| action.key().kind == Kind::Service),
    ("writes to StatefulSets", |action| action.key().kind == Kind::StatefulSet),
    ("writes to ConfigMaps", |action| action.key().kind == Kind::ConfigMap),
    ("writes to claims", |action| action.key().kind == Kind::PersistentVolumeClaim),
    ("writes to the budget", |action| action.key().kind == Kind::PodDisruptionBudget),
];

/// The worlds that schedules start from. Settling them once saves most of the time.
pub struct Starts(Vec<(Start, Model)>);

/// How a schedule went.
pub struct Run {
    /// The states that it went through, and its ending.
    pub reached: BTreeSet<&'static str>,
    pub trace: Vec<String>,
    /// The same for two runs in which the same things happened, and the same was written.
    pub digest: u64,
    /// The promise that it broke.
    pub failure: Option<String>,
}

struct Schedule {
    rng: Rng,
    model: Model,
    racks: Racks,
    /// The racks before the last edit, for taking it back.
    earlier_racks: Racks,
    replaces_lost_members: bool,
    /// Absent in a schedule without Manager.
    tasks: Option<TaskEdits>,
    /// Absent in a schedule that only changes who is in the ring.
    changes: Option<Changes>,
    changes_surroundings: bool,
    deletes_cluster: bool,
    /// Present in a schedule that edits `spec.security`.
    security: Option<Rng>,
    /// Present in a schedule that moves members, and edits `spec.rollout`.
    moves: Option<Rng>,
    history: Vec<Cache>,
    /// The state of the world when a reconcile last found nothing to do.
    at_rest: Option<(u64, usize, u64, usize)>,
}

impl Default for Starts {
    fn default() -> Self {
        Self(starts::ALL.into_iter().map(|start| (start, start.build())).collect())
    }
}

impl Starts {
    pub fn run(&self, seed: u64) -> Run {
        let mut rng = Rng::with_seed(seed);
        let (start, mut model) = self.0[rng.usize(..self.0.len())].clone();
        model.note(format!("START {start:?}"));
        (model.ring.shows_leaving, model.ring.has_rack_rule) = (rng.bool(), rng.u8(..4) == 0);
        if start.twist == Twist::OldRelease && rng.bool() {
            model.ring.topology = Topology::Gossip;
        } else {
            model.ring.has_tablets = rng.u8(..3) > 0;
        }
        (model.machines.can_expand, model.consent.forbids_restarts) = (rng.u8(..3) > 0, true);
        let has_tasks = rng.u8(..if start.twist == Twist::InManagersNamespace { 4 } else { 40 }) == 0;
        let (changes_surroundings, deletes_cluster) = (rng.u8(..8) == 0, rng.u8(..10) == 0);
        let mut schedule = Schedule {
            changes: (rng.u8(..3) > 0).then(|| Changes::new(start.twist, rng.u8(..8) == 0)),
            tasks: has_tasks.then(TaskEdits::default),
            rng,
            model,
            earlier_racks: start.racks.to_vec(),
            racks: start.racks.to_vec(),
            replaces_lost_members: start.replaces_lost_members,
            changes_surroundings,
            deletes_cluster,
            security: (seed % 6 == 3).then(|| Rng::with_seed(!seed)),
            moves: (seed % 12 == 1).then(|| Rng::with_seed(!seed)),
            history: Vec::new(),
            at_rest: None,
        };
        let failure = failure_of(|| schedule.play());
        let Model { reached, trace, written, tasks, .. } = schedule.model;
        Run { digest: digest((&trace, written, &tasks.writes)), reached, trace, failure }
    }
}

impl Schedule {
    fn play(&mut self) {
        self.tasks.iter_mut().for_each(|tasks| tasks.begin(&mut self.model, &mut self.rng));
        self.history.push(self.model.cache());
        self.change_security();
        self.restart_by_racks();
        self.move_members();
        self.provoke();
        for _ in 0..self.rng.u8(1..6) + 2 * u8::from(self.changes.is_some()) {
            // Short gaps land inside a step of the protocol, and long ones after it.
            let longest = self.rng.choice([4, 12, if self.changes.is_some() { 80 } else { 30 }]).unwrap();
            for _ in 0..self.rng.u8(..longest) {
                self.step();
            }
            match self.rng.u8(..4) {
                2 if self.changes.is_some() => self
                    .changes
                    .iter_mut()
                    .for_each(|changes| changes.disturb(&mut self.model, &mut self.rng)),
                0 => self.provoke(),
                1 if self.racks.iter().any(|(_, members)| *members == 0) => {
                    self.edit_racks(|racks| racks.retain(|(_, members)| *members > 0))
                }
                _ => self.disturb(),
            }
            self.change_the_rest();
            self.change_security();
            self.move_members();
            self.model.check_rows();
        }
        for _ in 0..self.rng.u8(..8) {
            self.step();
        }
        self.model.note("FAULTS STOP");
        self.changes.iter_mut().for_each(|changes| changes.mend_config(&mut self.model));
        self.tasks.iter().for_each(|tasks| tasks.end_faults(&mut self.model));
        let ending = self.model.run_to_the_end();
        self.model.reached.insert(ending);
        if self.model.is_rolled_out() && self.rng.u8(..16) == 0 {
            self.model.check_stop_and_start();
        }
        if let Some(tasks) = self.tasks.as_mut().filter(|_| self.model.is_rolled_out()) {
            tasks.check_reached(&mut self.model);
        }
    }

    /// Each stage takes a rolling restart, so it may be left to run for a while.
    fn change_security(&mut self) -> Option<()> {
        let rng = self.security.as_mut()?;
        if rng.bool() {
            security::change(&mut self.model, rng);
        }
        (0..rng.u8(..160)).for_each(|_| self.step());
        Some(())
    }

    /// Only three racks with a replica each can spare one, and it takes two members to show that.
    fn restart_by_racks(&mut self) {
        if self.moves.is_some() && self.racks.len() == 3 {
            self.model.ring.spreads_over_racks = true;
            self.edit_racks(|racks| racks[..2].iter_mut().for_each(|rack| rack.1 = 2));
            self.model.settle_quickly();
            self.model.consent.forbids_restarts = false;
            self.model.set("rollout", json!({"restartBy": "Rack"}));
            self.model.set("forceRedeploymentReason", "by racks");
        }
    }

    /// A move takes many changes to the ring, so it too may be left to run.
    fn move_members(&mut self) -> Option<()> {
        let rng = self.moves.as_mut()?;
        match rng.u8(..4) {
            0 | 1 => moves::change(&mut self.model, rng),
            2 => rollouts::change(&mut self.model, rng),
            _ => {}
        }
        (0..rng.u8(..160)).for_each(|_| self.step());
        Some(())
    }

    /// These come on top of the other edits and faults, in the schedules that have them.
    fn change_the_rest(&mut self) {
        let (rng, model) = (&mut self.rng, &mut self.model);
        if self.changes_surroundings && rng.bool() {
            surroundings::change(model, rng);
            self.at_rest = None;
        }
        if !model.ring.foreign.is_empty() && rng.u8(..3) == 0 {
            surroundings::flip_foreign_host(model, rng);
        }
        if self.deletes_cluster && !model.reached.contains(APPLIED_AGAIN) && rng.u8(..3) == 0 {
            (0..self.rng.u8(..12)).for_each(|_| self.step());
            let deleted = self.model.delete_cluster(self.rng.u8(..4) == 0);
            (0..self.rng.u8(..8)).for_each(|_| self.step());
            self.model.apply_again(&deleted);
        }
    }

    fn step(&mut self) {
        let (rng, model) = (&mut self.rng, &mut self.model);
        match rng.u8(..20) {
            0..6 => self.reconcile(),
            6..12 => model.step_world(),
            12..16 => {
                let paces = [Pace::Prompt, Pace::Prompt, Pace::Lagging, Pace::Slow, Pace::Unanswered];
                for pod in 0..model.pods.len() {
                    model.step_pod(pod, rng.choice(paces).unwrap());
                }
            }
            16 => model.step_ring(),
            17 => [
                Model::collect_garbage,
                Model::lift_claim_protection,
                Model::run_volumes,
                Model::run_stateful_sets,
            ][rng.usize(..4)](model),
            18 => self.history.push(model.cache()),
            _ => model.pass_time(GRACE_SECONDS + 1),
        }
        self.model.check_rows();
        if let Some(tasks) =
            self.tasks.as_mut().filter(|_| self.model.store.cluster.is_some() && self.rng.u8(..4) == 0)
        {
            tasks.step(&mut self.model, &mut self.rng);
        }
    }

    fn reconcile(&mut self) {
        let stale = (self.rng.u8(..5) == 0).then(|| self.lagging_cache());
        let rng = &mut self.rng;
        let mishaps = Mishaps {
            ends_after: (rng.u8(..3) == 0).then(|| rng.usize(1..4)),
            is_overtaken: rng.u8(..6) == 0,
            silent: if rng.u8(..10) == 0 { rng.u8(..) | rng.u8(..) } else { 0 },
            blank: if rng.u8(..10) == 0 { rng.u8(..) | rng.u8(..) } else { 0 },
            skips_status: rng.u8(..16) > 0,
            reads_ahead: true,
        };
        let is_plain = stale.is_none() && mishaps.silent | mishaps.blank == 0;
        if is_plain && self.at_rest == Some(self.model.progress()) {
            return;
        }
        if !is_plain {
            self.model.note(if stale.is_some() {
                "FAULT the caches lag"
            } else {
                "FAULT some views are silent or empty"
            });
        }
        self.model.reconcile(stale, mishaps);
        self.at_rest = (is_plain && self.model.last_plan().is_some()).then(|| self.model.progress());
    }

    /// Each kind is from a moment of its own, which may be earlier than the last reconcile saw.
    fn lagging_cache(&mut self) -> Cache {
        self.history.push(self.model.cache());
        let (history, rng) = (&self.history, &mut self.rng);
        let mut some_time =
            || &history[if rng.bool() { history.len() - 1 } else { rng.usize(..history.len()) }];
        let mut cache = Cache {
            cluster: some_time().cluster.clone(),
            volumes: some_time().volumes.clone(),
            objects: Default::default(),
        };
        for &kind in Kind::ALL {
            let objects = some_time().objects.iter().filter(|(key, _)| key.kind == kind);
            cache.objects.extend(objects.map(|(key, object)| (key.clone(), object.clone())));
        }
        cache
    }

    fn apply_spec(&mut self) {
        let mut spec = self.model.spec().clone();
        let earlier: Vec<_> = racks_of(&mut spec).map(|rack| rack.take()).collect();
        let rack = |(name, members): &(&str, i32)| {
            let mut rack = earlier.iter().find(|rack| rack["name"] == *name).unwrap_or(&earlier[0]).clone();
            (rack["name"], rack["members"]) = ((*name).into(), (*members).into());
            rack
        };
        spec["datacenter"]["racks"] = self.racks.iter().map(rack).collect();
        spec["automaticOrphanedNodeCleanup"] = self.replaces_lost_members.into();
        self.model.store.set_spec(spec);
        self.model.note(format!("PERSON applies {:?}, policy {}", self.racks, self.replaces_lost_members));
    }

    /// The API refuses to drop a rack that has members.
    fn edit_racks(&mut self, edit: impl FnOnce(&mut Racks)) {
        let mut racks = self.racks.clone();
        edit(&mut racks);
        let drops_members = self
            .racks
            .iter()
            .any(|(name, members)| *members > 0 && racks.iter().all(|(kept, _)| kept != name));
        // It also goes by the status. Without that, a rack could be left with a template that nothing mends.
        let is_dropped = |name| racks.iter().all(|(kept, _)| *kept != name);
        let has_member = |name| self.model.store.get(Kind::Service, &format!("db-dc-{name}-0")).is_some();
        let drops_members = drops_members
            || ((self.changes.is_some()
                || self.moves.is_some()
                || self.deletes_cluster
                || self.model.has_go_rack())
                && self.racks.iter().any(|(name, _)| is_dropped(*name) && has_member(name)));
        let total: i32 = racks.iter().map(|(_, members)| members).sum();
        if racks != self.racks && !drops_members && (1..=MOST_MEMBERS).contains(&total) {
            self.earlier_racks = std::mem::replace(&mut self.racks, racks);
            self.apply_spec();
        }
    }

    /// Most often one that is in the middle of something, or the top one.
    fn pick_member(&mut self) -> String {
        let services = || self.model.store.of_kind(Kind::Service).filter(|(key, _)| key.name != "db-client");
        let busy =
            services().find(|(_, service)| service.read.has_order() || service.has_label(labels::REPLACE));
        let any = services().nth(self.rng.usize(..services().count().max(1)));
        let picked = if self.rng.bool() { busy.or_else(|| services().last()) } else { any };
        picked.map(|(key, _)| key.name.clone()).unwrap_or_default()
    }

    /// Gives the operator work.
    fn provoke(&mut self) {
        let (member, rack) = (self.pick_member(), self.rng.usize(..self.racks.len()));
        self.history.push(self.model.cache());
        let model = &mut self.model;
        if let Some(changes) = self.changes.as_mut().filter(|_| self.rng.u8(..3) > 0) {
            return changes.provoke(model, &mut self.rng);
        }
        match self.rng.u8(..20) {
            0..6 if model.spec()["enableParallelNodeOperations"] == true => {
                self.edit_racks(|racks| racks[rack].1 += 2)
            }
            0..8 => self.edit_racks(|racks| racks[rack].1 = (racks[rack].1 - 1).max(0)),
            8 => self.edit_racks(|racks| racks[rack].1 += 1),
            9 => self.edit_racks(|racks| {
                racks.extend(racks.iter().all(|(name, _)| *name != "b").then_some(("b", 1)))
            }),
            10..14 => _ = model.label(&member, labels::REPLACE, true),
            14..16 => _ = model.destroy_machine(&member).and_then(|()| model.delete_node(&member)),
            16 => _ = model.recreate_machine(&member),
            17 => _ = model.wipe_disk(&member),
            18 => {
                model.destroy_machine(&member);
                self.edit_racks(|racks| racks[rack].1 = (racks[rack].1 - 1).max(0));
            }
            _ if model.ring.size() > 2 && model.decommission_by_hand(&member).is_some() => {
                model.reached.insert("fault: decommissioned by hand");
            }
            _ => _ = model.label(&member, labels::REPLACE, true),
        }
    }

    /// Gets in the way of that work.
    fn disturb(&mut self) {
        let member = self.pick_member();
        let model = &mut self.model;
        match self.rng.u8(..28) {
            24 | 25 => _ = model.cut_off(&member),
            26 => _ = model.destroy_machine(&member),
            27 => {
                let (what, refuses) = self.rng.choice(POLICIES).unwrap();
                model.refuses = Some(refuses);
                model.note(format!("FAULT a policy refuses {what}"));
            }
            0..4 => {
                let earlier = self.earlier_racks.clone();
                self.edit_racks(|racks| *racks = earlier);
            }
            4..6 => self.edit_racks(|racks| racks.last_mut().into_iter().for_each(|rack| rack.1 += 1)),
            6..10 => _ = model.crash_container(&member),
            10..12 => model.delete_pod(&member),
            12..14 => _ = model.power_off(&member),
            14 => _ = model.delete_node(&member),
            15..17 => model.restore_machines(),
            17..19 => model.ring.break_streaming(),
            19 => _ = model.label(&member, labels::MAINTENANCE, true),
            20 => _ = model.label(&member, labels::REPLACE, false),
            21 => {
                model.delete_pod(&member);
                model.machines.unschedulable.insert(member);
            }
            22 if model.ring.size() > 2 => model.remove_claim(&member),
            _ => {
                self.replaces_lost_members ^= true;
                self.apply_spec();
            }
        }
    }
}
