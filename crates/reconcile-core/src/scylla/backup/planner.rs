//! One run of the backup planner: its questions, its plan, and what it has found about each object.

use std::time::Duration;

use scylla_api::v1::VerificationStatus;
use scylla_api::{labels, names};
use scylla_protocol::decode;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::declared::{Backup, FINALIZER, Record, Restore, Run, Stage};
use super::world::{Action, Question, Target, World};
use crate::scylla::declared::Obstacle;
use crate::scylla::manager::{Call, Registration, Task};
use crate::scylla::observed::items;
use crate::scylla::schema::{Database, Endpoint, Failure, Statement, Table, endpoint_of};
use crate::scylla::{CLUSTER, Kind, Login};
use crate::{Condition, Note, ObjectKey, ObjectKind, Outcome, Plan, Refusals, Report, Resource};

const POLL: Duration = Duration::from_secs(3);
/// For what needs a person.
pub(super) const SLOW_POLL: Duration = Duration::from_secs(60);
/// The reason of a run that has no try left.
pub(super) const FAILED: &str = "Failed";

/// The cluster in Manager.
pub(super) struct Entry<'w> {
    pub cluster: &'w Cluster,
    pub id: &'w str,
    pub tasks: Vec<Task>,
    pub is_suspended: bool,
}

impl Entry<'_> {
    pub fn call(&self, method: &'static str, path: &[&str], body: Option<Value>) -> Call {
        Call::new(method, &[&["cluster", self.id], path].concat(), body)
    }

    pub fn task(&self, kind: &str, name: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| task.key.kind == kind && task.key.name == name)
    }

    pub fn mark(&self) -> Option<&Task> {
        self.tasks.iter().find(|task| task.marks_suspension())
    }
}

/// The steps for one object, which rely on each other, and the fields of its status.
#[derive(Default)]
pub(super) struct Work {
    steps: Vec<(Action, Note)>,
    pub fields: Value,
}

fn unreadable(cluster: &Cluster, why: &str) -> String {
    format!("ScyllaCluster {} can't be read over CQL: {why}.", cluster.name)
}

fn target<Spec>(object: &Run<Spec>) -> Target {
    Target { resource: object.resource, name: object.name.clone(), uid: object.uid.clone() }
}

impl Work {
    pub fn push(&mut self, action: Action, reason: &'static str, message: String) {
        self.steps.push((action, Note::new(reason, message)));
    }

    pub fn execute(&mut self, cql: String, message: String) {
        self.push(Action::Execute(Statement::new(cql), &[]), "SchemaChanged", message);
    }

    pub fn tell<Spec>(&mut self, object: &Run<Spec>, reason: &'static str, message: String) {
        self.push(
            Action::Event(target(object), Note::new(reason, &message), false),
            "EventPublished",
            message,
        );
    }

    /// Gives the object this record, if any, and the finalizer or not. Says whether that takes a step.
    pub fn write<Spec>(&mut self, object: &Run<Spec>, record: Option<&Record>, has_finalizer: bool) -> bool {
        let mut metadata = json!({
            "finalizers": object.finalizers_for(FINALIZER, has_finalizer),
            "annotations": record.map(|record| json!({labels::RUN_RECORD: json!(record).to_string()})),
        });
        scylla_api::json::drop_nulls(&mut metadata);
        let is_needed = metadata != json!({});
        if is_needed {
            let key = ObjectKey::new(object.resource, &object.name);
            let patch = crate::Action::patch(key, &object.metadata, json!({"metadata": metadata}));
            self.push(Action::Object(patch), "Updated", format!("Noted how far {} has got.", object.title()));
        }
        is_needed
    }
}

pub(super) struct Planner<'w> {
    pub world: &'w World,
    /// Whether a snapshot is to be deleted, which no backup may run beside.
    pub deletes_snapshot: bool,
    refusals: &'w Refusals,
    plan: Plan<Action>,
    questions: Vec<Question>,
}

impl<'w> Planner<'w> {
    pub fn new(world: &'w World, refusals: &'w Refusals) -> Self {
        Self { world, deletes_snapshot: false, refusals, plan: Plan::default(), questions: Vec::new() }
    }

    /// Absent if it doesn't exist, or is being deleted.
    pub fn cluster(&self) -> Option<&'w Cluster> {
        self.world.cluster.as_ref().filter(|cluster| !cluster.deleting)
    }

    /// The oldest that has yet to end, and needs no person.
    pub fn next_backup(&self) -> Option<&'w Backup> {
        let is_open =
            |backup: &&Backup| backup.stored.is_none() && !backup.deleting && backup.stalled().is_none();
        self.world.backups.values().filter(is_open).min_by_key(|backup| (backup.created, &backup.name))
    }

    /// The one that has begun in this cluster, and has yet to load its last row or to be abandoned.
    pub fn open_restore(&self, entry: &Entry) -> Option<&'w Restore> {
        let is_open = |restore: &&Restore| {
            restore
                .record()
                .is_some_and(|record| record.stage <= Stage::Rows && record.cluster_id == entry.id)
                && (!restore.deleting || restore.has_finalizer(FINALIZER))
        };
        self.world.restores.values().find(is_open)
    }

    /// A plan with a question is thrown away, so nobody sees this obstacle.
    pub fn ask(&mut self, question: Question) -> Obstacle {
        if !self.questions.contains(&question) {
            self.questions.push(question);
        }
        Obstacle::idle("Asking", String::new())
    }

    pub fn look_up_in(
        &mut self,
        namespace: &str,
        kind: Resource,
        name: &str,
    ) -> Result<Option<&'w Value>, Obstacle> {
        let place = (namespace.to_owned(), ObjectKey::new(kind, name));
        let answer = self.world.objects.get(&place).map(Option::as_ref);
        answer.ok_or_else(|| self.ask(Question::Object(place.0, place.1)))
    }

    pub fn look_up(&mut self, kind: impl ObjectKind, name: &str) -> Result<Option<&'w Value>, Obstacle> {
        self.look_up_in(&self.world.namespace, kind.resource(), name)
    }

    pub fn claims_of(&mut self, cluster: &str) -> Result<&'w Vec<Value>, Obstacle> {
        self.world.claims.get(cluster).ok_or_else(|| self.ask(Question::Claims(cluster.to_owned())))
    }

    /// `what` completes "Scylla Manager can't ...".
    pub fn get(&mut self, call: Call, what: &str) -> Result<&'w Value, Obstacle> {
        match self.world.answers.iter().find(|(asked, _)| *asked == call) {
            Some((_, answer)) => answer
                .as_ref()
                .map_err(|why| Obstacle::refused(&format!("Scylla Manager can't {what}: {why}"))),
            None => Err(self.ask(Question::Manager(call))),
        }
    }

    pub fn registrations(&mut self) -> Result<&'w [Registration], Obstacle> {
        match &self.world.registrations {
            Some(Ok(all)) => Ok(all),
            Some(Err(why)) => Err(Obstacle::refused(&format!("Scylla Manager gives no answer: {why}"))),
            None => Err(self.ask(Question::Registrations)),
        }
    }

    pub fn entry(&mut self) -> Result<Entry<'w>, Obstacle> {
        let (name, installation) = (&self.world.name, &self.world.installation);
        let absent = || {
            Obstacle::idle(
                "WaitingForCluster",
                format!("There is no ScyllaCluster {name} in this namespace."),
            )
        };
        let cluster = self.cluster().ok_or_else(absent)?;
        let found = Registration::find(self.registrations()?, &cluster.manager_name(), installation);
        let Some(registration) = found.filter(|own| own.is_for(installation, &cluster.uid)) else {
            if cluster.is_opted_out() {
                let message =
                    format!("Remove the annotation {} from ScyllaCluster {name}.", labels::MANAGER_OPT_OUT);
                return Err(Obstacle::problem("ManagerOptOut", message));
            }
            cluster.check_runs()?;
            let message = format!("ScyllaCluster {name} is not registered with Scylla Manager yet.");
            return Err(Obstacle::wait("WaitingForManager", message));
        };
        let mut entry = Entry { cluster, id: &registration.id, tasks: Vec::new(), is_suspended: false };
        let tasks = self.get(entry.call("GET", &["tasks"], None).with(&[("all", "true")]), "list the tasks");
        let is_suspended =
            self.get(entry.call("GET", &["suspended"], None), "tell whether tasks are suspended");
        (entry.tasks, entry.is_suspended) =
            (items(tasks?).iter().cloned().map(Task::read).collect(), *is_suspended? == true);
        Ok(entry)
    }

    /// For an object that is being deleted. Absent if nothing of it can be left in Manager.
    pub fn entry_if_any(&mut self) -> Result<Option<Entry<'w>>, Obstacle> {
        match self.entry() {
            Err(obstacle) if self.cluster().is_none() || obstacle.note().reason == "ManagerOptOut" => {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    pub fn database(&mut self, cluster: &Cluster) -> Result<&'w Database, Obstacle> {
        cluster.check_runs()?;
        match &self.world.database {
            Some(Ok(database)) => return Ok(database),
            Some(Err(Failure::Other(why))) => {
                return Err(Obstacle::wait("WaitingForCql", unreadable(cluster, why)));
            }
            Some(Err(Failure::LoginRefused)) => {
                let why = "it takes neither the login of spec.security.superuserSecret nor that of spec.managerCredentialsSecret";
                return Err(Obstacle::problem("LoginRefused", unreadable(cluster, why)));
            }
            None => {}
        }
        let (endpoint, tables) = (
            self.endpoint(cluster)?,
            vec![Table::Local, Table::Keyspaces, Table::Tables, Table::ClusterStatus],
        );
        Err(self.ask(Question::Database(endpoint, tables)))
    }

    /// It logs in as the superuser, or else as Manager does.
    pub fn endpoint(&mut self, cluster: &Cluster) -> Result<Endpoint, Obstacle> {
        let missing =
            || Obstacle::wait("WaitingForCql", unreadable(cluster, "one of its Secrets is missing"));
        let token = self.look_up(Kind::Secret, &names::auth_token(&cluster.name))?.ok_or_else(missing)?;
        let access = decode(&token["metadata"]["annotations"][labels::CQL_ACCESS]).unwrap_or_default();
        let certificate = cluster.spec.security.serving_certificate_secret.as_deref();
        let endpoint =
            endpoint_of(cluster, certificate, access, |key| self.look_up(key.kind, &key.name).ok()?);
        let mut endpoint = endpoint.ok_or_else(missing)?;
        let secrets =
            [Some(names::applied_superuser(&cluster.name)), cluster.spec.manager_credentials_secret.clone()];
        for name in secrets.into_iter().flatten() {
            let secret = self.look_up(Kind::Secret, &name)?;
            endpoint.logins.extend(secret.and_then(|secret| Login::read(&secret["data"], Login::KEYS).ok()));
        }
        Ok(endpoint)
    }

    /// Why one of its steps was refused in this reconcile.
    pub fn refusal<Spec>(&self, object: &Run<Spec>) -> Option<&'w str> {
        self.refusals.reason(&object.title())
    }

    pub fn recheck_within(&mut self, delay: Duration) {
        self.plan.recheck_within(delay);
    }

    /// Takes the steps, unless one of the group was refused. Gives what is in the way, or nothing while there are steps.
    pub fn take(
        &mut self,
        group: &str,
        work: &mut Work,
        outcome: Result<(), Obstacle>,
    ) -> Option<Result<(), Obstacle>> {
        if let Some(why) = self.refusals.reason(group) {
            let is_explained = matches!(outcome, Err(Obstacle::Problem(_)));
            return Some(if is_explained { outcome } else { Err(Obstacle::refused(why)) });
        } else if !work.steps.is_empty() {
            work.steps.drain(..).for_each(|(action, note)| self.plan.act_in(group.to_owned(), action, note));
            return None;
        }
        match &outcome {
            Err(Obstacle::Wait(_)) => self.recheck_within(POLL),
            Err(Obstacle::Problem(note)) if note.reason == "RequestFailed" => self.recheck_within(POLL * 3),
            Err(Obstacle::Problem(_)) => self.recheck_within(SLOW_POLL),
            Err(Obstacle::Idle(_)) | Ok(()) => {}
        }
        Some(outcome)
    }

    /// Takes the object's steps, or once it has none writes its status. A new problem gets an event.
    pub fn conclude<Spec>(&mut self, object: &Run<Spec>, mut work: Work, outcome: Result<(), Obstacle>) {
        let Some(outcome) = self.take(&object.title(), &mut work, outcome) else { return };
        if object.deleting && !object.has_finalizer(FINALIZER) {
            return;
        }
        let problem = if let Err(Obstacle::Problem(note)) = &outcome { Some(note) } else { None };
        work.fields["phase"] = match () {
            () if object.is_done() => "Completed",
            () if outcome.is_ok() => "Checked",
            () if problem.is_some_and(|note| note.reason == FAILED) => "Failed",
            () if work.fields["startTime"].is_string() => "Running",
            () => "Pending",
        }
        .into();
        let Some(status) = object.new_status(&outcome, work.fields, self.world.now) else { return };
        let group = format!("the status of {}", object.title());
        let written = Note::new("StatusWritten", format!("Wrote {group}."));
        self.plan.act_in(group.clone(), Action::Status(target(object), status), written);
        if let Some(note) =
            problem.filter(|note| object.stalled().is_none_or(|old| old.reason != note.reason))
        {
            let event = Action::Event(target(object), note.clone(), true);
            self.plan.act_in(group, event, Note::new("EventPublished", &note.message));
        }
    }

    /// Writes this planner's part of the cluster's status.
    pub fn report(
        &mut self,
        cluster: &Cluster,
        conditions: [Option<Condition>; 3],
        verifications: Vec<VerificationStatus>,
    ) {
        let conditions = conditions.into_iter().flatten().map(|own| own.following(&cluster.conditions));
        let lists =
            [("conditions", json!(Vec::from_iter(conditions))), ("verifications", json!(verifications))];
        let status = Value::from_iter(lists.into_iter().filter(|(_, list)| !items(list).is_empty()));
        if let Some(status) = Report::new(cluster, status).status.filter(|_| cluster.is_decoded) {
            let target = Target { resource: CLUSTER, name: cluster.name.clone(), uid: cluster.uid.clone() };
            let note = Note::new("StatusWritten", "Wrote the cluster's status.");
            self.plan.act_in("the cluster's status", Action::Status(target, status), note);
        }
    }

    pub fn finish(self) -> Outcome<Question, Action> {
        if self.questions.is_empty() { Outcome::Decided(self.plan) } else { Outcome::Ask(self.questions) }
    }
}
