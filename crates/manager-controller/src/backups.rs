//! The backup planner's reconciles. They have a queue of their own, since listing a bucket takes long, and must
//! hold up no schedule.

use operator_runtime::queue::Next;
use operator_runtime::{CallError, Error, Key, Planner, Selector, Severity, converge, owned};
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::backup::{self, Action, BACKUP, Question, RESTORE, StorageCheck, Target, World};
use reconcile_core::scylla::manager::{Call, Status};
use reconcile_core::{Fingerprint, Note, ObjectKey, Outcome, Plan, Refusals, Report, Step};
use scylla_api::labels;
use scylla_client::Session;
use serde_json::Value;

use crate::controller::Controller;
use crate::counts::Counting;
use crate::metrics::count_error;
use crate::writes;

const CONCURRENCY: usize = 16;

impl Controller {
    /// Queues the cluster if anything has changed for that planner. Most clusters give it no work, and cost nothing.
    pub fn wake_backups(&self, key: &Key) {
        let objects = [&self.backups, &self.restores].map(|cache| cache.group(key));
        let (has_work, cluster) = self.context.cache.get(key).map(|own| own.backup_inputs).unzip();
        let all = cluster.iter().chain(objects.iter().flat_map(|group| group.values().map(|own| &**own)));
        let inputs = Fingerprint::of(&all.map(ToString::to_string).collect());
        let is_news = self.memory.backups(key, |memory| {
            let has_work =
                has_work == Some(true) || memory.is_suspended || objects.iter().any(|own| !own.is_empty());
            let inputs = has_work.then_some(inputs);
            std::mem::replace(&mut memory.inputs, inputs) != inputs
        });
        if is_news {
            self.backup_queue.wake_afresh(key.clone());
        }
    }

    pub async fn run_backups(&self) {
        // An object may come before its cluster, or outlast it.
        let keys = [self.backups.keys(), self.restores.keys(), self.memory.with_backups()].concat();
        let reconcile = async |key: Key| match converge(self, &key).await {
            Ok(report) if !report.backs_off => report.recheck_after.map_or(Next::Forget, Next::After),
            _ => Next::BackOff,
        };
        self.backup_queue.run(CONCURRENCY, keys, reconcile).await;
    }

    async fn ask_manager(&self, call: &Call) -> Result<Value, String> {
        self.manager.ask(call).await.inspect_err(count_error).map_err(|error| error.to_string())
    }

    async fn answer_one(
        &self,
        key: &Key,
        (_, world, session): &mut Known,
        question: Question,
    ) -> Result<(), Error> {
        let api = &self.backup_api;
        match question {
            Question::Everything => {
                let list = |kind| owned::list_naming(api, kind, "spec.cluster", key);
                let (backups, restores) = (list(BACKUP).await?, list(RESTORE).await?);
                world.refresh(self.context.get(key).await?.as_ref(), &backups, &restores);
            }
            Question::Object(namespace, object)
                if !self.settings.common.watch_namespaces.contains(&namespace) =>
            {
                world.learn_object(namespace, object, None);
            }
            Question::Object(namespace, object) => {
                let found = api.objects(object.kind, &namespace).get(&object.name).await;
                let found = found.map_err(|error| error.during(format_args!("Can't read {object}")))?;
                world.learn_object(namespace, object, found);
            }
            Question::Claims(cluster) => {
                let own = Selector::labels(format!("{}={cluster}", labels::CLUSTER));
                let claims = api.objects(Kind::PersistentVolumeClaim, &key.namespace).list(&own, Some).await;
                world.claims.insert(cluster, claims.map_err(|error| error.during("Can't list claims"))?);
            }
            Question::Registrations => {
                world.registrations = Some(self.cluster_list.list(&self.manager, None).await)
            }
            Question::Manager(call) => world.learn_answer(call.clone(), self.ask_manager(&call).await),
            Question::Storage(call, of) => {
                let outcome = self.ask_manager(&call).await.map(drop);
                world.storage = Some(StorageCheck { of, at: jiff::Timestamp::now(), outcome });
            }
            Question::Database(endpoint, tables) => {
                world.database = Some(session.read(endpoint, &tables).await)
            }
            Question::Count(count) => self.memory.backups(key, |memory| {
                let name = count.restore.clone();
                let known = memory.counts.remove(&name).filter(|own| own.stands_for(&count));
                let counting = known.unwrap_or_else(|| Counting::begin(count));
                world.counts.insert(name.clone(), counting.rows());
                memory.counts.insert(name, counting);
            }),
            Question::AllRestores => {
                let all = api.objects(RESTORE, &key.namespace).list(&Selector::default(), Some).await;
                world.all_restores = Some(all.map_err(|error| error.during("Can't list ScyllaRestores"))?);
            }
        }
        Ok(())
    }
}

type Known = (Key, World, Session);

impl Planner for Controller {
    type World = Known;
    type Question = Question;
    type Action = Action;

    fn observe(&self, key: &Key) -> Result<Known, Error> {
        let mut world = World::new(&self.installation, &key.namespace, &key.name, jiff::Timestamp::now());
        world.storage = self.memory.backups(key, |memory| memory.storage.clone());
        Ok((key.clone(), world, Session::default()))
    }

    /// The world has taken in the answer to each write.
    fn observe_again(&self, _: &Key, _: &mut Known) -> Result<(), Error> {
        Ok(())
    }

    fn plan((_, world, _): &mut Known, refusals: &Refusals) -> Outcome<Question, Action> {
        backup::plan(world, refusals)
    }

    async fn answer(&self, key: &Key, known: &mut Known, questions: Vec<Question>) -> Result<(), Error> {
        for question in questions {
            self.answer_one(key, known, question).await?;
        }
        Ok(())
    }

    async fn execute(
        &self,
        key: &Key,
        (_, world, session): &mut Known,
        action: &Action,
    ) -> Result<(), Error> {
        let (api, key_of) = (&self.backup_api, |target: &Target| Key::new(&key.namespace, &target.name));
        match action {
            Action::Object(write) => {
                world.learn_written(write.key(), owned::execute(api, &key.namespace, write).await?.as_ref());
            }
            Action::Status(target, status) => {
                let written =
                    owned::apply_status(api, target.resource, &key_of(target), &target.uid, status).await?;
                world.learn_written(&ObjectKey::new(target.resource, &target.name), Some(&written));
            }
            Action::Event(target, note, is_warning) => {
                let (severity, notes) =
                    (if *is_warning { Severity::Warning } else { Severity::Normal }, [note.clone()]);
                self.context
                    .publish_about(target.resource, &key_of(target), &target.uid, severity, &notes)
                    .await;
            }
            Action::Manager(call) => {
                world.note_call(call);
                // Manager refuses with a server error, and a task's name keeps a late write from counting twice.
                let refusal = |error: CallError| {
                    Error::Refused(format!("Scylla Manager does not take {call:?}: {error}"))
                };
                writes::call(self, call).await.map_err(refusal)?;
            }
            Action::Execute(statement, if_repeated) => {
                world.database = None;
                let executed = api.lease.guard(async { Ok(session.execute(statement).await) }).await;
                match executed.map_err(|error| error.during("Can't use CQL"))? {
                    Err(Error::Refused(why)) if if_repeated.iter().any(|words| why.contains(words)) => {}
                    outcome => outcome?,
                }
            }
        }
        Ok(())
    }

    /// A backup or a restore has events of its own.
    fn is_news(step: &Step<Action>) -> bool {
        let of_cluster =
            ["TasksSuspended", "TasksResumed", "SnapshotDeleted", "BootstrapStarted", "VerificationStarted"];
        of_cluster.contains(&step.note.reason)
    }

    /// Each status was a step.
    fn report(&self, (key, world, _): Known, plan: &Plan<Action>, failures: Vec<Note>) -> Report<Status> {
        failures.iter().for_each(|failure| tracing::warn!(cluster = %key, "{}", failure.message));
        let mut report = Report::default();
        report.uid = self.context.cache.get(&key).map(|cluster| cluster.uid.clone()).unwrap_or_default();
        report.recheck_after = plan.recheck_after;
        self.memory.backups(&key, |memory| {
            memory.verifications =
                backup::verification_health(&world).unwrap_or_else(|| memory.verifications.clone());
            let restores = self.restores.group(&key);
            memory.counts.retain(|name, _| restores.contains_key(name));
            memory.storage = world.storage.filter(|_| memory.inputs.is_some());
        });
        report
    }
}
