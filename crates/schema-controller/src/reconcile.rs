//! One reconcile: observe, plan, execute, report. The runtime's `converge` repeats them until nothing is left.

use std::sync::Arc;

use operator_runtime::owned;
use operator_runtime::{Context, Error, Key, Planner, Reconciler, converge};
use reconcile_core::scylla::schema::{
    self, Action, FIELD_MANAGER, KEYSPACE, Question, ROLE, SchemaCluster, Status, World,
};
use reconcile_core::{Note, Outcome, Plan, Refusals, Report, Step};
use scylla_api::v1::ScyllaCluster;
use scylla_client::Session;
use serde_json::Value;
use tokio::time::Instant;

use crate::controller::Controller;

impl Planner for Controller {
    type World = (World, Session);
    type Question = Question;
    type Action = Action;

    fn observe(&self, key: &Key) -> Result<Self::World, Error> {
        let mut entropy = [0; 32];
        getrandom::fill(&mut entropy).map_err(|error| Error::Other(format!("No random numbers: {error}")))?;
        let (cluster, now) = (self.context.cache.get(key), jiff::Timestamp::now());
        let mut world = World::new(cluster, self.roles.group(key), self.keyspaces.group(key), now, entropy);
        world.upkeep = self.upkeeps.of(key);
        Ok((world, Session::default()))
    }

    /// The world has taken in the answer to each write.
    fn observe_again(&self, key: &Key, (world, _): &mut Self::World) -> Result<(), Error> {
        world.upkeep = self.upkeeps.of(key);
        Ok(())
    }

    fn plan((world, _): &mut Self::World, refusals: &Refusals) -> Outcome<Question, Action> {
        schema::plan(world, refusals)
    }

    async fn answer(
        &self,
        key: &Key,
        (world, session): &mut Self::World,
        questions: Vec<Question>,
    ) -> Result<(), Error> {
        for question in questions {
            match question {
                Question::Everything => {
                    let list = |kind| owned::list_naming(&self.context.api, kind, "spec.cluster", key);
                    let (roles, keyspaces) = (list(ROLE).await?, list(KEYSPACE).await?);
                    world.refresh(self.context.get(key).await?.as_ref(), &roles, &keyspaces);
                }
                Question::Object(object) => {
                    self.memory().entry(key.clone()).or_default().read.insert(object.name.clone());
                    let found = self.context.api.objects(object.kind, &key.namespace).get(&object.name).await;
                    let found = found.map_err(|error| error.during(format_args!("Can't read {object}")))?;
                    world.learn_object(object, found);
                }
                Question::Database(endpoint, tables) => {
                    world.database = Some(session.read(endpoint, &tables).await)
                }
            }
        }
        Ok(())
    }

    async fn execute(
        &self,
        key: &Key,
        (world, session): &mut Self::World,
        action: &Action,
    ) -> Result<(), Error> {
        let api = &self.context.api;
        let (resource, written) = match action {
            Action::Secret(write) => {
                let written = owned::execute(api, &key.namespace, write).await?;
                world.learn_object(write.key().clone(), written);
                return Ok(());
            }
            Action::Execute(statement) => {
                world.database = None;
                return api
                    .lease
                    .guard(async { Ok(session.execute(statement).await) })
                    .await
                    .map_err(|error| error.during("Can't use CQL"))?;
            }
            Action::Begin(upkeep) => {
                self.upkeeps.begin(key, upkeep.clone());
                return Ok(());
            }
            Action::Forget(keyspace) => {
                self.upkeeps.lock().get_mut(key).map(|states| states.remove(keyspace));
                return Ok(());
            }
            Action::Patch { resource, name, version, patch } => {
                let written =
                    api.objects(*resource, &key.namespace).patch(name, patch.clone(), version).await;
                (
                    resource,
                    written.map_err(|error| error.during(format_args!("Can't write {resource} {name}")))?,
                )
            }
            Action::Status { resource, name, uid, status } => (
                resource,
                owned::apply_status(api, *resource, &Key::new(&key.namespace, name), uid, status).await?,
            ),
        };
        world.learn_written(*resource, &written);
        Ok(())
    }

    fn is_news(step: &Step<Action>) -> bool {
        !matches!(step.action, Action::Patch { .. } | Action::Status { .. } | Action::Forget(_))
            && step.note.reason != "RoleMarked"
    }

    /// A refusal is in the status of the object that it is about.
    fn report(&self, (world, _): Self::World, plan: &Plan<Action>, failures: Vec<Note>) -> Report<Status> {
        failures.iter().for_each(|failure| tracing::warn!("{}", failure.message));
        schema::report(&world, plan)
    }
}

impl Reconciler for Controller {
    type Kind = ScyllaCluster;
    type Object = SchemaCluster;
    type Status = Status;
    const OPERATOR: &str = "scylla-operator";
    const NAME: &str = FIELD_MANAGER.name;

    fn read(object: &Value) -> SchemaCluster {
        SchemaCluster::read(object)
    }

    fn context(&self) -> &Context<SchemaCluster> {
        &self.context
    }

    async fn watch(&self, namespace: &str) {
        self.follow(namespace).await;
    }

    fn has_listed(&self, namespace: &str) -> bool {
        self.roles.has_listed(namespace) && self.keyspaces.has_listed(namespace)
    }

    async fn reconcile(self: &Arc<Self>, key: &Key, _: &SchemaCluster) -> Result<Report<Status>, Error> {
        let (inputs, now) = (self.inputs(key), Instant::now());
        let at_rest = self.memory().get(key).and_then(|memory| memory.at_rest);
        if let Some((_, due)) = at_rest.filter(|(known, due)| *known == inputs && now < *due) {
            let mut report = Report::default();
            report.recheck_after = Some(due - now);
            return Ok(report);
        }
        let mut report = converge(&**self, key).await?;
        let pause = *report.recheck_after.get_or_insert(self.resync);
        // A status that is yet to be written may fail.
        let is_done = !report.backs_off && report.status.is_none();
        self.memory().entry(key.clone()).or_default().at_rest = is_done.then_some((inputs, now + pause));
        Ok(report)
    }

    /// Roles and keyspaces may come before their cluster, or outlast it.
    async fn forget(&self, key: &Key) -> Result<(), Error> {
        self.memory().remove(key);
        self.upkeeps.lock().remove(key);
        match converge(self, key).await?.backs_off {
            true => Err(Error::Other("Its roles or keyspaces can't be written".into())),
            false => Ok(()),
        }
    }

    /// The runtime queues only the clusters that exist.
    async fn lead(&self) {
        self.roles
            .keys()
            .into_iter()
            .chain(self.keyspaces.keys())
            .for_each(|key| self.context.queue.wake(key));
    }
}
