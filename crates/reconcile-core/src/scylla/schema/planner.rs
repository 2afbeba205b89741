//! One run of the schema planner: its questions, its plan, and what it has found about each object.

use std::time::Duration;

use serde_json::{Value, json};

use super::action::Action;
use super::cql::Statement;
use super::declared::{Named, SchemaCluster};
use super::world::{Question, World};
use crate::scylla::ObjectKey;
use crate::scylla::declared::Obstacle;
use crate::{Note, Outcome, Plan, Refusals};

const FINALIZER: &str = "scylla-operator.scylladb.com/schema";
/// For what no watch tells of, such as a table that an application creates.
const POLL: Duration = Duration::from_secs(5);

/// The steps for one object, which rely on each other.
#[derive(Default)]
pub(super) struct Steps(pub Vec<(Action, Note)>);

impl Steps {
    pub fn push(&mut self, action: Action, reason: &'static str, message: String) {
        self.0.push((action, Note::new(reason, message)));
    }

    pub fn execute(&mut self, cql: String, reason: &'static str, message: String) {
        self.push(Action::Execute(Statement::new(cql)), reason, message);
    }

    pub fn patch<Spec>(&mut self, object: &Named<Spec>, metadata: Value, message: &str) {
        let (name, version) = (object.name.clone(), object.version.clone());
        let message = format!("{} {name} {message}.", object.resource);
        let patch = json!({"metadata": metadata});
        self.push(Action::Patch { resource: object.resource, name, version, patch }, "Updated", message);
    }

    pub fn set_finalizer<Spec>(&mut self, object: &Named<Spec>, is_needed: bool) {
        if let Some(finalizers) = object.finalizers_for(FINALIZER, is_needed) {
            self.patch(object, json!({"finalizers": finalizers}), "has other finalizers");
        }
    }
}

/// Of several objects for one name in ScyllaDB, the oldest counts.
pub(super) fn check_is_first<'a, Spec: 'a>(
    object: &Named<Spec>,
    all: impl Iterator<Item = &'a Named<Spec>>,
) -> Result<(), Obstacle> {
    let namesakes = all.filter(|other| other.cql_name == object.cql_name);
    // Times have whole seconds, so the one that is in charge already stays so.
    match namesakes.min_by_key(|other| (&other.created, !other.has_finalizer(FINALIZER), &other.name)) {
        Some(first) if first.name != object.name => Err(Obstacle::problem(
            "NameCollision",
            format!(
                "{} {} stands for {:?} already. Delete one of the two.",
                first.resource, first.name, first.cql_name
            ),
        )),
        _ => Ok(()),
    }
}

/// Whether deleting the object is to drop what it stands for. After a rename, the other object keeps that.
pub(super) fn is_last_in_charge<'a, Spec: 'a>(
    object: &Named<Spec>,
    all: impl Iterator<Item = &'a Named<Spec>> + Clone,
) -> bool {
    let has_heir = all.clone().any(|other| other.cql_name == object.cql_name && !other.deleting);
    object.has_finalizer(FINALIZER) && !has_heir && check_is_first(object, all).is_ok()
}

pub(super) struct Planner<'w> {
    pub world: &'w World,
    refusals: &'w Refusals,
    plan: Plan<Action>,
    questions: Vec<Question>,
}

impl<'w> Planner<'w> {
    pub fn new(world: &'w World, refusals: &'w Refusals) -> Self {
        Self { world, refusals, plan: Plan::default(), questions: Vec::new() }
    }

    /// Absent if it doesn't exist, or is being deleted.
    pub fn cluster(&self) -> Option<&'w SchemaCluster> {
        self.world.cluster.as_deref().filter(|cluster| !cluster.deleting)
    }

    pub fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    pub fn ask(&mut self, question: Question) {
        if !self.questions.contains(&question) {
            self.questions.push(question);
        }
    }

    /// Until its question is answered it is absent, and the plan is thrown away.
    pub fn look_up(&mut self, key: ObjectKey) -> Option<&'w Value> {
        let answer = self.world.objects.get(&key);
        if answer.is_none() {
            self.ask(Question::Object(key));
        }
        answer?.as_ref()
    }

    /// Takes the steps, unless one of the group was refused. Gives what is in the way, or nothing while there are steps.
    pub fn take(
        &mut self,
        group: String,
        steps: Steps,
        outcome: Result<(), Obstacle>,
    ) -> Option<Result<(), Obstacle>> {
        if let Some(why) = self.refusals.reason(&group) {
            return Some(Err(Obstacle::refused(why)));
        } else if !steps.0.is_empty() {
            steps.0.into_iter().for_each(|(action, note)| self.plan.act_in(group.clone(), action, note));
            return None;
        }
        match outcome {
            Err(Obstacle::Wait(_)) => self.plan.recheck_within(POLL),
            Err(Obstacle::Problem(_)) => self.plan.recheck_within(POLL * 12),
            Err(Obstacle::Idle(_)) | Ok(()) => {}
        }
        Some(outcome)
    }

    pub fn wait(&mut self, reason: &'static str, message: String) {
        self.plan.wait(reason, message);
    }

    pub fn has_refused<Spec>(&self, object: &Named<Spec>) -> bool {
        self.refusals.reason(&object.title()).is_some()
    }

    /// For the superuser and Manager's role, whose problems are the cluster's.
    pub fn conclude_for_cluster(&mut self, group: &str, steps: Steps, outcome: Result<(), Obstacle>) {
        match self.take(group.to_owned(), steps, outcome) {
            Some(Err(Obstacle::Problem(note))) => self.plan.problem(note.reason, note.message),
            Some(Err(Obstacle::Wait(note) | Obstacle::Idle(note))) => {
                self.plan.wait(note.reason, note.message)
            }
            Some(Ok(())) | None => {}
        }
    }

    /// Takes the object's steps, or once it has none writes its status, which has the fields of `status` too.
    /// Gives the same as [`Self::take`].
    pub fn conclude<Spec>(
        &mut self,
        object: &Named<Spec>,
        steps: Steps,
        outcome: Result<(), Obstacle>,
        status: Value,
    ) -> Option<Result<(), Obstacle>> {
        let (resource, name) = (object.resource, object.name.clone());
        let outcome = self.take(object.title(), steps, outcome)?;
        let is_gone = object.deleting && !object.has_finalizer(FINALIZER);
        if let Some(status) = object.new_status(&outcome, status, self.world.now).filter(|_| !is_gone) {
            let note = Note::new("StatusWritten", format!("Wrote the status of {resource} {name}."));
            let group = format!("the status of {resource} {name}");
            self.plan.act_in(group, Action::Status { resource, name, uid: object.uid.clone(), status }, note);
        }
        Some(outcome)
    }

    /// No keyspace is dropped, and no finalizer removed, on the word of a cache.
    pub fn finish(self) -> Outcome<Question, Action> {
        let is_harmless = |action: &Action| matches!(action, Action::Status { .. } | Action::Forget(_));
        if self.has_questions() {
            Outcome::Ask(self.questions)
        } else if self.world.is_fresh || self.plan.steps.iter().all(|step| is_harmless(&step.action)) {
            Outcome::Decided(self.plan)
        } else {
            Outcome::Ask(vec![Question::Everything])
        }
    }
}
