//! The backup planner's loop, over the Manager stand-in, which moves rows between clusters of one member each.
//!
//! Those clusters are ready as soon as they exist. How they get there is the rest of the simulator's business.

mod database;
mod objects;

use std::collections::BTreeMap;

use reconcile_core::scylla::backup::{self, Action, BACKUP, Question, RESTORE, StorageCheck, World};
use reconcile_core::scylla::manager::{self, Call, ManagedCluster, Registration, Token, WriteLog};
use reconcile_core::scylla::{CLUSTER, Kind};
use reconcile_core::{ObjectKey, ObjectKind, Outcome, Refusals};
use serde_json::{Value, json};
use stand_ins::data::Data;
use stand_ins::manager::Manager;

use crate::Clock;
use objects::Objects;

const INSTALLATION: &str = "here";

#[derive(Clone, Default)]
pub struct Backups {
    pub objects: Objects,
    pub manager: Manager,
    pub now: Clock,
    /// The writes to Manager and the statements that have taken effect, and the events.
    pub done: Vec<String>,
    /// The controller is killed after each write, and then loses its answer.
    pub is_fragile: bool,
    /// Manager refuses each write whose path ends with this.
    pub refuses: Option<&'static str>,
    /// By each cluster's host.
    data: BTreeMap<String, Data>,
    storage: BTreeMap<String, StorageCheck>,
}

fn host(cluster: &str) -> String {
    let (namespace, name) = cluster.split_once('/').unwrap();
    format!("{name}-client.{namespace}.svc")
}

/// Every cluster and object is named as `namespace/name`.
impl Backups {
    pub fn data(&mut self, cluster: &str) -> &mut Data {
        self.data.entry(host(cluster)).or_default()
    }

    /// `path` follows `/api/v1`.
    pub fn ask_manager(&mut self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, String> {
        let (path, body) = (format!("/api/v1{path}"), body.map(Value::to_string).unwrap_or_default());
        let reply =
            self.manager.handle_over(&mut self.data, [method, &path], body.as_bytes(), self.now.time());
        let answer = reply.body.unwrap_or_default();
        if reply.status < 300 {
            Ok(answer)
        } else {
            Err(answer["message"].as_str().unwrap_or_default().to_owned())
        }
    }

    fn call(&mut self, call: &Call) -> Result<Value, String> {
        self.ask_manager(call.method, &format!("/{}{}", call.path.join("/"), call.query), call.body.as_ref())
    }

    fn registrations(&mut self) -> Vec<Registration> {
        self.ask_manager("GET", "/clusters", None)
            .unwrap()
            .as_array()
            .unwrap()
            .iter()
            .map(Registration::read)
            .collect()
    }

    pub fn manager_id(&mut self, cluster: &str) -> Option<String> {
        Registration::find(&self.registrations(), cluster, INSTALLATION).map(|own| own.id.clone())
    }

    pub fn tasks(&mut self, cluster: &str) -> Vec<Value> {
        let path = format!("/cluster/{}/tasks?all=true", self.manager_id(cluster).unwrap());
        serde_json::from_value(self.ask_manager("GET", &path, None).unwrap()).unwrap()
    }

    /// Lets this many seconds pass, with a reconcile of each cluster every five.
    pub fn pass(&mut self, seconds: i64) {
        for _ in 0..seconds / 5 {
            self.now.advance(5);
            self.objects.step(self.now.time());
            let clusters = self.objects.names(CLUSTER);
            self.data.retain(|own, _| clusters.iter().any(|cluster| host(cluster) == *own));
            clusters.iter().for_each(|cluster| self.schedule_tasks(cluster));
            self.objects.clusters_named().iter().for_each(|cluster| self.reconcile(cluster));
        }
    }

    /// What the task planner does.
    fn schedule_tasks(&mut self, name: &str) {
        self.data(name);
        let cluster = ManagedCluster::read(self.objects.get(CLUSTER, name).unwrap());
        let token = Token::read(&json!({"data": {"auth-token.yaml": "YXV0aF90b2tlbjogeA=="}}));
        let mut world = manager::World::new(&cluster, INSTALLATION, self.now.time());
        let found = Registration::find(&self.registrations(), name, INSTALLATION).cloned();
        world.manager =
            Ok(found.map(|own| (own, self.tasks(name).into_iter().map(manager::Task::read).collect())));
        world.token = token.as_ref();
        for step in manager::plan(&world, &WriteLog::default()).plan.steps {
            step.action.calls.iter().for_each(|call| _ = self.call(call));
        }
    }

    fn reconcile(&mut self, cluster: &str) {
        let (namespace, name) = cluster.split_once('/').unwrap();
        let (mut world, mut refusals) =
            (World::new(INSTALLATION, namespace, name, self.now.time()), Refusals::default());
        world.storage = self.storage.get(cluster).cloned();
        for _ in 0..300 {
            let mut plan = match backup::plan(&world, &refusals) {
                Outcome::Decided(plan) => plan,
                Outcome::Ask(questions) => {
                    questions.into_iter().for_each(|question| self.answer(cluster, question, &mut world));
                    continue;
                }
            };
            plan.steps.retain(|step| !refusals.holds(&step.group));
            if plan.steps.is_empty() {
                return self.storage.extend(world.storage.map(|check| (cluster.to_owned(), check)));
            }
            for step in plan.steps {
                let writes = self.done.len() + self.objects.version;
                if let Err(why) = self.execute(cluster, &step.action, &mut world) {
                    refusals.record(&step, why);
                    break;
                }
                // A stage's statements are all repeated after a death, so each is died at only once.
                let is_repeated = matches!(step.action, Action::Execute(..) | Action::Event(..));
                let is_first = self.done.iter().filter(|own| Some(*own) == self.done.last()).count() == 1;
                if self.is_fragile
                    && self.done.len() + self.objects.version > writes
                    && (!is_repeated || is_first)
                {
                    return;
                }
            }
        }
        panic!("Quiet at rest: the backup planner goes on writing: {:?}", self.done.last());
    }

    fn answer(&mut self, cluster: &str, question: Question, world: &mut World) {
        match question {
            Question::Everything => {
                let [backups, restores] =
                    [BACKUP, RESTORE].map(|kind| self.objects.of_cluster(kind, cluster));
                world.refresh(self.objects.get(CLUSTER, cluster), &backups, &restores);
            }
            Question::Object(namespace, key) => {
                let is_made = key.kind == Kind::ConfigMap.resource() || key.name.ends_with("-auth-token");
                let found = self.objects.get(key.kind, &format!("{namespace}/{}", key.name)).cloned();
                world.learn_object(namespace, key, found.or(is_made.then(|| json!({}))));
            }
            Question::Claims(name) => {
                let kind = Kind::PersistentVolumeClaim.resource();
                let all = self
                    .objects
                    .names(kind)
                    .into_iter()
                    .filter(|claim| claim.contains(&format!("/data-{name}-")));
                let all = all.map(|claim| self.objects.get(kind, &claim).unwrap().clone()).collect();
                world.claims.insert(name, all);
            }
            Question::AllRestores => {
                let all = self.objects.names(RESTORE).into_iter();
                world.all_restores =
                    Some(all.map(|name| self.objects.get(RESTORE, &name).unwrap().clone()).collect());
            }
            Question::Registrations => world.registrations = Some(Ok(self.registrations().into())),
            Question::Manager(call) => world.learn_answer(call.clone(), self.call(&call)),
            Question::Storage(call, of) => {
                world.storage =
                    Some(StorageCheck { of, at: self.now.time(), outcome: self.call(&call).map(drop) });
            }
            Question::Database(_, tables) => {
                world.database = Some(Ok(database::read(self.data(cluster), &tables)))
            }
            Question::Count(count) => {
                let rows =
                    count.queries.iter().map(|query| database::count(self.data(cluster), query)).collect();
                world.counts.insert(count.restore, Some(rows));
            }
        }
    }

    fn execute(&mut self, cluster: &str, action: &Action, world: &mut World) -> Result<(), String> {
        let namespace = cluster.split('/').next().unwrap();
        match action {
            Action::Object(write) => world
                .learn_written(write.key(), self.objects.write(namespace, write, self.now.time()).as_ref()),
            Action::Status(target, status) => {
                let written = self.objects.apply_status(
                    target.resource,
                    &format!("{namespace}/{}", target.name),
                    status,
                );
                world.learn_written(&ObjectKey::new(target.resource, &target.name), Some(&written));
            }
            Action::Event(target, note, _) => {
                self.done.push(format!("{} {}: {}", note.reason, target.name, note.message))
            }
            Action::Manager(call) => {
                world.note_call(call);
                if self.refuses.is_some_and(|end| call.path.last().unwrap() == end) {
                    return Err(format!("Manager refuses {call:?}"));
                }
                self.call(call)?;
                let name = call.body.as_ref().and_then(|body| body["name"].as_str());
                self.done.push(format!("{} {}", call.method, name.unwrap_or(call.path.last().unwrap())));
            }
            Action::Execute(statement, _) => {
                world.database = None;
                database::execute(self.data(cluster), statement.expose())?;
                self.done.push(statement.expose().to_owned());
            }
        }
        Ok(())
    }
}
