//! A schedule's backups and repairs, and the promise that they are stable through its edits and faults.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::tasks::PATIENCE_SECONDS;
use crate::{Delivery, Model, Store};

const REPAIR: &str = "scrub";
const MADE_BY_HAND: &str = "made by hand";

#[derive(Default)]
pub(crate) struct TaskEdits {
    /// The tasks in the spec, by name.
    declared: BTreeMap<&'static str, Declared>,
    /// What Manager had before the operator came, and the spec never names.
    strangers: Vec<Value>,
    /// Manager's entry for the cluster, as it was last seen.
    registration: Option<Value>,
    history: Vec<Store>,
}

struct Declared {
    /// A backup's retention, or a repair's threshold in GiB.
    level: u64,
    /// Its ID in Manager, once it has been seen there.
    id: Option<Value>,
}

impl TaskEdits {
    pub fn begin(&mut self, model: &mut Model, rng: &mut Rng) {
        model.tasks.is_installed = true;
        model.reached.insert("tasks: edited beside the cluster");
        if rng.u8(..3) > 0 {
            return;
        }
        let namespace = model.store.namespace;
        let cluster = json!({"name": format!("{namespace}/db"), "host": format!("db-client.{namespace}.svc"), "auth_token": "old"});
        let location = model.ask_manager("POST", "/clusters", &cluster).unwrap();
        let path = format!("{}/tasks", location.as_str().unwrap().trim_start_matches("/api/v1"));
        for name in ["daily", MADE_BY_HAND] {
            let task = json!({"type": "backup", "name": name, "enabled": true, "schedule": {"cron": "@daily"}, "properties": {"location": ["s3:bucket"]}});
            model.ask_manager("POST", &path, &task).unwrap();
        }
        self.strangers = strangers(model);
        self.declared.insert("daily", Declared { level: 3, id: None });
        self.apply(model, rng);
        self.check_stable(model);
        model.note("Manager has the cluster and tasks that the Go operator left");
        model.reached.insert("tasks: left by the Go operator");
    }

    /// Maybe an edit or a fault, and then one run of the controller.
    pub fn step(&mut self, model: &mut Model, rng: &mut Rng) {
        match rng.u8(..16) {
            0..6 => self.edit(model, rng),
            6 => {
                model.store.wipe_status();
                model.note("FAULT the status is wiped");
            }
            7 => model.restart_task_controller(),
            8 | 9 => model.land_late_writes(),
            10 => self.edit_with_sctool(model, rng),
            _ => {}
        }
        model.tasks.is_reachable = rng.u8(..8) > 0;
        self.history.push(model.store.clone());
        let cache = if rng.bool() { self.history.last() } else { rng.choice(&self.history) };
        model.reconcile_tasks(cache.unwrap(), |call| match rng.u8(..8) {
            0..4 => Delivery::Answered,
            4 if call.method == "POST" => Delivery::Late,
            4 | 5 => Delivery::ReplyLost,
            _ => Delivery::Killed,
        });
        self.check_stable(model);
    }

    pub fn end_faults(&self, model: &mut Model) {
        model.tasks.is_reachable = true;
        model.land_late_writes();
        // An unanswered write holds back the next for this long.
        model.pass_time(PATIENCE_SECONDS.into());
    }

    fn edit(&mut self, model: &mut Model, rng: &mut Rng) {
        let name = rng.choice(["daily", "weekly", REPAIR]).unwrap();
        if rng.u8(..3) == 0 {
            self.declared.remove(name);
        } else {
            self.declared.entry(name).or_insert(Declared { level: 0, id: None }).level = rng.u64(1..9);
        }
        self.apply(model, rng);
    }

    fn apply(&self, model: &mut Model, rng: &mut Rng) {
        let (mut backups, mut repairs) = (Vec::new(), Vec::new());
        for (&name, Declared { level, .. }) in &self.declared {
            if name == REPAIR {
                let threshold =
                    if rng.bool() { format!("{level}GiB") } else { format!("{}MiB", level << 10) };
                let interval = rng.choice(["7d", "168h"]);
                repairs.push(json!({"name": name, "interval": interval, "smallTableThreshold": threshold}));
            } else {
                backups.push(
                    json!({"name": name, "location": ["s3:bucket"], "cron": "@daily", "retention": level}),
                );
            }
        }
        let levels: Vec<_> = self.declared.iter().map(|(name, task)| (name, task.level)).collect();
        model.amend(&format!("declares the tasks {levels:?}"), |spec| {
            (spec["backups"], spec["repairs"]) = (backups.into(), repairs.into());
        });
    }

    fn edit_with_sctool(&self, model: &mut Model, rng: &mut Rng) {
        let ours = model.manager_tasks().into_iter().filter(is_ours).collect::<Vec<_>>();
        let Some(listed) = rng.choice(ours) else { return };
        // The very same edit, straight after it was undone, would look like an update that had no effect.
        let path = crate::tasks::path_of(&listed);
        let mut task = model.ask_manager("GET", &path, &Value::Null).unwrap();
        task["schedule"]["num_retries"] = (4 + self.history.len()).into();
        model.ask_manager("PUT", &path, &task).unwrap();
        model.note(format!("PERSON edits the task {} with sctool", task["name"]));
        model.reached.insert("tasks: edited with sctool");
    }

    /// A cluster that is made again inherits nothing: its predecessor's entry goes, with all of its tasks.
    fn forget_predecessor(&mut self, model: &mut Model) {
        let (entries, uid) =
            (model.registrations(), &model.store.cluster.as_ref().unwrap()["metadata"]["uid"]);
        if let Some(earlier) = &self.registration {
            let owner = &earlier["labels"]["scylla-operator.scylladb.com/cluster-uid"];
            if owner.is_string() && owner != uid && entries.iter().all(|entry| entry["id"] != earlier["id"]) {
                self.declared.values_mut().for_each(|declared| declared.id = None);
                self.strangers.clear();
                model.reached.insert("tasks: a predecessor's entry removed");
            }
        }
        self.registration = entries.into_iter().next();
    }

    fn check_stable(&mut self, model: &mut Model) {
        self.forget_predecessor(model);
        let tasks = model.manager_tasks();
        for (name, declared) in &mut self.declared {
            let ids: Vec<_> =
                tasks.iter().filter(|task| task["name"] == *name).map(|task| &task["id"]).collect();
            let is_stable = ids.len() <= 1 && declared.id.as_ref().is_none_or(|id| ids == [id]);
            assert!(is_stable, "Stable tasks: {name} was {:?}, and is {ids:?}", declared.id);
            declared.id = ids.first().copied().cloned();
        }
    }

    pub fn check_reached(&mut self, model: &mut Model) {
        self.check_stable(model);
        assert_eq!(strangers(model), self.strangers, "Stable tasks: one that is not ours");
        let settings = |task: Value| {
            let level = if task["name"] == REPAIR { "small_table_threshold" } else { "retention" };
            json!([task["name"], task["properties"][level], task["schedule"]["num_retries"]])
        };
        // A backup that has left the spec stays for its snapshots, and must never run again.
        let is_at_work = |task: &Value| {
            self.declared.keys().any(|name| task["name"] == *name)
                || task["type"] != "backup"
                || task["status"] == "NEW"
                || !task["next_activation"].is_null()
        };
        let found: Value =
            model.manager_tasks().into_iter().filter(is_ours).filter(is_at_work).map(settings).collect();
        let wanted = self.declared.iter().map(|(&name, Declared { level, .. })| {
            json!([name, if name == REPAIR { level << 30 } else { *level }, 3])
        });
        assert_eq!(found, wanted.collect::<Value>(), "Converge or explain: Manager's tasks");
    }
}

fn is_ours(task: &Value) -> bool {
    task["labels"]["scylla-operator.scylladb.com/installation"].is_string()
}

fn strangers(model: &mut Model) -> Vec<Value> {
    let tasks = model.manager_tasks().into_iter().filter(|task| task["name"] == MADE_BY_HAND);
    tasks.map(|task| json!([task["id"], task["labels"], task["properties"]])).collect()
}
