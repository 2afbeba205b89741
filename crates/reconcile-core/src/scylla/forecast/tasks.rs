//! The task planner's steps, against a Manager that has what the stored spec declares.

use jiff::Timestamp;
use scylla_api::json::merge;
use scylla_api::labels;
use serde_json::{Value, json};

use super::present::Present;
use super::report::{Step, Verb};
use crate::Plan;
use crate::scylla::manager::{
    self, ManagedCluster, Registration, Subject, Task, Token, World, Write, WriteLog,
};
use crate::scylla::observed::{TOKEN_KEY, items, text};
use crate::scylla::secret_data;

const INSTALLATION: &str = "forecast";

fn plan(cluster: &Value, manager: Option<(Registration, Vec<Task>)>, now: Timestamp) -> Plan<Write> {
    let declaration =
        ManagedCluster::read(&json!({"metadata": cluster["metadata"], "spec": cluster["spec"]}));
    let token = Token::read(&json!({"data": secret_data([(TOKEN_KEY, "auth_token: x")])}));
    let mut world = World::new(&declaration, INSTALLATION, now);
    (world.token, world.manager) = (token.as_ref(), Ok(manager));
    world.max_writes = usize::MAX;
    manager::plan(&world, &WriteLog::default()).plan
}

fn bodies(plan: Plan<Write>) -> impl Iterator<Item = Value> {
    plan.steps.into_iter().flat_map(|step| step.action.calls).filter_map(|call| call.body)
}

/// Gives the steps, and what holds tasks up.
pub(super) fn forecast(present: &Present, edited: &Value, now: Timestamp) -> (Vec<Step>, Vec<String>) {
    // Manager keeps what it was given before a pause or an opt-out.
    let as_active = |cluster: &Value| {
        let mut cluster = cluster.clone();
        merge(
            &mut cluster,
            &json!({"metadata": {"annotations": null}, "spec": {"paused": null, "stopped": null}}),
        );
        cluster
    };
    let Some(registration) =
        bodies(plan(&as_active(edited), None, now)).next().as_ref().map(Registration::read)
    else {
        return Default::default();
    };
    let mut existing = Vec::new();
    if let Some(stored) = &present.cluster {
        let was_opted_out = stored["metadata"]["annotations"][labels::MANAGER_OPT_OUT] == "true";
        let created = bodies(plan(&as_active(stored), Some((registration.clone(), Vec::new())), now));
        for mut task in created.filter(|body| body["type"].is_string() && (present.is_live || !was_opted_out))
        {
            // The status tells whether Manager has the task, and from which spec.
            let shown = items(&stored["status"][list_of(&task["type"])])
                .iter()
                .find(|shown| shown["name"] == task["name"]);
            match shown.filter(|shown| shown["id"].is_string()) {
                Some(shown) => {
                    task["labels"][labels::MANAGED_HASH] = shown["labels"][labels::MANAGED_HASH].clone()
                }
                None if present.is_live => continue,
                None => {}
            }
            task["id"] = task["name"].clone();
            existing.push(Task::read(task));
        }
    }
    let is_held = edited["spec"]["paused"] == true || edited["spec"]["stopped"] == true;
    let mut resumed = edited.clone();
    merge(&mut resumed, &json!({"spec": {"paused": null, "stopped": null}}));
    let last = plan(&resumed, Some((registration, existing)), now);
    let steps = last.steps.iter().filter_map(|step| {
        let verb = match step.note.reason {
            "TaskCreated" => Verb::CreateTask,
            "TaskUpdated" => Verb::UpdateTask,
            "TaskRemoved" => Verb::DeleteTask,
            _ => return None,
        };
        let Subject::Task(key) = &step.action.subject else { return None };
        let list = list_of(&key.kind.as_str().into());
        let index = items(&edited["spec"][&list]).iter().position(|task| task["name"] == key.name);
        let field = format!("spec.{list}{}", index.map(|index| format!("[{index}]")).unwrap_or_default());
        Some(Step::new(verb, format!("{} {}", key.kind, key.name), vec![field]))
    });
    let has_tasks = ["backups", "repairs"].iter().any(|list| !items(&edited["spec"][list]).is_empty());
    let mut holds: Vec<_> =
        last.problems.iter().filter(|_| has_tasks).map(|problem| problem.message.clone()).collect();
    if is_held {
        holds.extend(
            steps.map(|step| format!("Once the cluster runs again: {} {}.", step.action, step.subject)),
        );
        return (Vec::new(), holds);
    }
    (steps.collect(), holds)
}

fn list_of(kind: &Value) -> String {
    format!("{}s", text(kind))
}
