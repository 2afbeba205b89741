//! The Manager controller's loop, over the Manager stand-in's own store.

use std::time::Duration;

use reconcile_core::scylla::Kind;
use reconcile_core::scylla::manager::{
    self, Call, ClusterSecret, Credentials, ManagedCluster, Registration, Task, World, WriteLog, WriteResult,
};
use serde_json::Value;
use stand_ins::manager::Manager;

use crate::{Model, Store};

pub(crate) const PATIENCE_SECONDS: u32 = 120;

#[derive(Clone)]
pub struct Tasks {
    pub manager: Manager,
    pub installation: &'static str,
    /// Whether the controller runs at all.
    pub is_installed: bool,
    pub is_reachable: bool,
    /// The writes that the controller has sent, as `METHOD last-segment-or-name`.
    pub writes: Vec<String>,
    /// Changes each task on its way in, like a server that doesn't keep what it is given.
    pub mangle: fn(&mut Value),
    write_log: WriteLog,
    late: Vec<Call>,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            manager: Manager::default(),
            installation: "here",
            is_installed: false,
            is_reachable: true,
            writes: Vec::new(),
            mangle: |_| {},
            write_log: WriteLog::default(),
            late: Vec::new(),
        }
    }
}

/// What becomes of one call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Answered,
    ReplyLost,
    /// It times out, and takes effect at `land_late_writes`.
    Late,
    /// The controller dies before sending it.
    Killed,
}

/// Where Manager serves a task that it has listed.
pub fn path_of(task: &Value) -> String {
    let [cluster, kind, id] = ["cluster_id", "type", "id"].map(|field| task[field].as_str().unwrap());
    format!("/cluster/{cluster}/task/{kind}/{id}")
}

impl Model {
    /// A call as `sctool` would make it.
    pub fn ask_manager(&mut self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply =
            self.tasks.manager.handle(method, &format!("/api/v1{path}"), body.as_bytes(), self.now.time());
        let answer = reply.body.or(reply.location.map(Value::from)).unwrap_or_default();
        if reply.status < 300 {
            Ok(answer)
        } else {
            Err(answer["message"].as_str().unwrap_or_default().to_owned())
        }
    }

    fn list(&mut self, path: &str) -> Vec<Value> {
        serde_json::from_value::<Option<_>>(self.ask_manager("GET", path, &Value::Null).unwrap())
            .unwrap()
            .unwrap_or_default()
    }

    pub fn registrations(&mut self) -> Vec<Value> {
        self.list("/clusters")
    }

    /// The backups and repairs in Manager, by name.
    pub fn manager_tasks(&mut self) -> Vec<Value> {
        let clusters = self.registrations();
        let paths = clusters
            .iter()
            .map(|cluster| format!("/cluster/{}/tasks?all=true", cluster["id"].as_str().unwrap()));
        let mut all: Vec<_> =
            paths.flat_map(|path| self.list(&path)).filter(|task| task["type"] != "healthcheck").collect();
        all.sort_by_key(|task| task["name"].to_string());
        all
    }

    pub fn restart_task_controller(&mut self) {
        self.tasks.write_log = WriteLog::default();
    }

    pub fn land_late_writes(&mut self) {
        for call in std::mem::take(&mut self.tasks.late) {
            _ = self.send(&call);
        }
    }

    fn send(&mut self, call: &Call) -> Result<Value, String> {
        let mut body = call.body.clone().unwrap_or_default();
        if body.is_object() {
            (self.tasks.mangle)(&mut body);
        }
        self.ask_manager(call.method, &format!("/{}{}", call.path.join("/"), call.query), &body)
    }

    fn read_manager(
        &mut self,
        cluster: &ManagedCluster,
    ) -> Result<Option<(Registration, Vec<Task>)>, String> {
        if !self.tasks.is_reachable {
            return Err("connection refused".into());
        }
        let all: Vec<_> = self.registrations().iter().map(Registration::read).collect();
        let name = format!("{}/db", self.store.namespace);
        let Some(registration) = Registration::find(&all, &name, self.tasks.installation) else {
            return Ok(None);
        };
        let base = format!("/cluster/{}", registration.id);
        let mut found: Vec<_> =
            self.list(&format!("{base}/tasks?all=true")).into_iter().map(Task::read).collect();
        for task in cluster.lacking_history(&mut found) {
            task.learn_history(
                &self.list(&format!("{base}/task/{}/{}/history", task.key.kind, task.id)).into(),
            );
        }
        Ok(Some((registration.clone(), found)))
    }

    /// Plans once from `cache`. `fate` decides what becomes of each call.
    pub fn reconcile_tasks(&mut self, cache: &Store, mut fate: impl FnMut(&Call) -> Delivery) -> Option<()> {
        let cluster = ManagedCluster::read(cache.cluster.as_ref().filter(|_| self.tasks.is_installed)?);
        let secrets = cache.of_kind(Kind::Secret).filter_map(|(_, own)| ClusterSecret::read(&own.json));
        let secrets = Vec::from_iter(secrets.map(|(_, secret)| secret));
        let mut world = World::new(&cluster, self.tasks.installation, self.now.time());
        secrets.iter().for_each(|secret| world.learn_secret(secret));
        world.credentials = cluster
            .credentials_secret
            .as_ref()
            .map(|name| Credentials::read(self.store.get(Kind::Secret, name)));
        world.manager = self.read_manager(&cluster);
        let decision = manager::plan(&world, &self.tasks.write_log);
        if !decision.plan.steps.is_empty()
            && !ManagedCluster::read(self.store.cluster.as_ref()?).asks_the_same_as(&cluster)
        {
            return None;
        }
        if let Some(status) = manager::report(&world, &decision).0.status {
            self.writes += 1;
            self.store.set_status(manager::FIELD_MANAGER, &cluster.uid, serde_json::json!(status));
        }
        self.tasks.write_log = decision.write_log;
        self.log.extend(decision.confirmed.into_iter().map(|note| note.message));
        for step in decision.plan.steps {
            let Some(outcome) = self.write(&step.action.calls, &mut fate) else {
                self.restart_task_controller();
                return None;
            };
            self.note(format!("manager-controller: {} {outcome:?}", step.note.message));
            if outcome == WriteResult::Done {
                self.log.push(step.note.message);
            }
            self.tasks.write_log.record(&step.action.subject, outcome, self.now.time());
        }
        Some(())
    }

    fn write(&mut self, calls: &[Call], fate: &mut impl FnMut(&Call) -> Delivery) -> Option<WriteResult> {
        assert!(self.spec()["paused"] != true && self.spec()["stopped"] != true, "Pause: a write to Manager");
        for call in calls {
            let delivery = Some(fate(call)).filter(|delivery| *delivery != Delivery::Killed)?;
            let what = call.body.as_ref().and_then(|body| body["name"].as_str());
            let what = what
                .or(call.path.last().map(String::as_str).filter(|last| *last == "stop"))
                .unwrap_or("task");
            self.tasks.writes.push(format!("{} {what}", call.method));
            if delivery == Delivery::Late {
                self.tasks.late.push(call.clone());
            } else if let (Err(why), Delivery::Answered) = (self.send(call), delivery) {
                return Some(WriteResult::Refused(why));
            }
            if delivery != Delivery::Answered {
                return Some(WriteResult::Unanswered {
                    why: "no answer".into(),
                    patience: Duration::from_secs(PATIENCE_SECONDS.into()),
                });
            }
        }
        Some(WriteResult::Done)
    }
}
