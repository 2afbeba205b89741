//! One state of a search, and the moves that lead from it.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::rc::Rc;

use reconcile_core::scylla::Action;

use super::Scenario;
use crate::controller::JudgedStep;
use crate::sidecar::Pace;
use crate::{Mishaps, Model, digest};

#[derive(Clone)]
pub(super) struct State {
    pub model: Model,
    /// What the controller has planned, and not yet sent.
    unsent: VecDeque<Rc<JudgedStep>>,
    edits_made: usize,
    faults_left: u8,
}

#[derive(Clone, Copy)]
pub(super) enum Move {
    /// It plans, or sends the next write of its plan.
    Controller,
    /// One pass of each of its controllers.
    Kubernetes,
    /// The scheduler or the kubelet, the sidecar and ScyllaDB of one Pod.
    Pod(usize),
    Ring,
    Edit,
    Fault(usize),
    /// The controller is killed, or loses a reply, and forgets its plan.
    Crash,
    /// Faults stop, and the cluster must converge or explain.
    Ending,
}

impl Move {
    pub fn needs_no_cause(self) -> bool {
        matches!(self, Self::Controller | Self::Kubernetes | Self::Pod(_) | Self::Ring)
    }
}

impl State {
    pub fn new(scenario: &Scenario, faults: u8) -> Self {
        Self { model: scenario.start.build(), unsent: VecDeque::new(), edits_made: 0, faults_left: faults }
    }

    pub fn moves(&self, scenario: &Scenario) -> Vec<Move> {
        let mut moves = vec![Move::Controller, Move::Kubernetes, Move::Ring];
        moves.extend((0..self.model.pods.len()).map(Move::Pod));
        moves.extend((self.edits_made < scenario.edits.len()).then_some(Move::Edit));
        if self.faults_left > 0 {
            moves.extend((0..scenario.faults.len()).map(Move::Fault));
            moves.extend((!self.unsent.is_empty()).then_some(Move::Crash));
        }
        moves
    }

    pub fn make(&mut self, scenario: &Scenario, step: Move) {
        let model = &mut self.model;
        match step {
            Move::Controller => match self.unsent.pop_front() {
                Some(write) if model.take_step(Rc::unwrap_or_clone(Rc::clone(&write))).is_none() => {
                    self.abandon_plan()
                }
                Some(_) => {}
                None => {
                    let steps = model.plan_round(None, Mishaps { reads_ahead: true, ..Mishaps::default() });
                    self.unsent.extend(steps.into_iter().flatten().map(Rc::new));
                }
            },
            Move::Kubernetes => {
                model.run_kubernetes();
                model.run_budget();
            }
            Move::Pod(index) => _ = model.step_pod(index, Pace::Prompt),
            Move::Ring => model.step_ring(),
            Move::Edit => {
                scenario.edits[self.edits_made](model);
                self.edits_made += 1;
            }
            Move::Fault(index) => {
                scenario.faults[index](model);
                self.faults_left -= 1;
            }
            Move::Crash => {
                model.note("FAULT the controller is killed");
                self.abandon_plan();
                self.faults_left -= 1;
            }
            Move::Ending => {
                model.note("FAULTS STOP");
                model.run_to_the_end();
            }
        }
        self.model.check_rows();
        self.model.forget_last_plan();
    }

    fn abandon_plan(&mut self) {
        self.unsent.clear();
        self.model.new_world = None;
    }

    /// Two states with one fingerprint have the same future.
    pub fn fingerprint(&self) -> u64 {
        let Model { store, machines, ring, now, pods, consent, new_world, .. } = &self.model;
        // The rest of that world is what the controller has made from this spec, which the store has.
        let spec_being_made = new_world.as_ref().map(|world| world.cluster().generation);
        let unsent: Vec<_> =
            self.unsent.iter().map(|step| (&step.0, self.digest_of(&step.1.action))).collect();
        digest((
            store,
            machines,
            ring,
            now,
            pods,
            consent,
            unsent,
            spec_being_made,
            self.edits_made,
            self.faults_left,
        ))
    }

    /// Of a version, all that matters is whether it is still the object's.
    fn digest_of(&self, action: &Action) -> u64 {
        let (kind, store) = (discriminant(action), &self.model.store);
        match action {
            Action::Create(manifest) => digest((kind, &manifest.body)),
            Action::Update { manifest, version } => {
                digest((kind, &manifest.body, store.is_at(&manifest.key, version)))
            }
            Action::Patch { key, version, patch } => digest((kind, key, patch, store.is_at(key, version))),
            Action::Orphan { key, uid, version } => digest((kind, uid, store.is_at(key, version))),
            Action::Delete { key, uid, version, force } => {
                digest((kind, uid, force, store.is_at(key, version)))
            }
            other => digest(format!("{other:?}")),
        }
    }
}
