//! What tests can see and do in the store, and no client of the API can.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::clusters::Cluster;
use super::request::Request;
use super::runs::Run;
use super::task::Task;
use super::{Manager, time};

/// The names of what a call is about.
#[derive(Clone, Serialize)]
pub struct Subject {
    pub cluster: Option<String>,
    pub task: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backdate {
    cluster: String,
    task: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    last_success_secs_ago: Option<u32>,
    last_error_secs_ago: Option<u32>,
    cause: Option<String>,
}

impl Manager {
    pub(super) fn subject(&self, request: &Request) -> Subject {
        let body = request.json().unwrap_or_default();
        let sent =
            |route, key: &str| body[key].as_str().filter(|_| request.route == route).map(str::to_owned);
        let id = self.cluster(request).map_or(&request.cluster, |cluster| &cluster.id);
        let in_path = (!request.cluster.is_empty()).then(|| self.names.get(id).unwrap_or(id).clone());
        let task = self.tasks_of(id).iter().find(|task| task.id == request.task_id);
        Subject {
            cluster: in_path.or(sent("/clusters", "name")),
            task: task.map(|task| task.name.clone()).or(sent("/cluster/*/tasks", "name")),
        }
    }

    fn goes_by(&self, cluster_id: &str, name: Option<&str>) -> bool {
        name.is_none_or(|name| self.name_of(cluster_id) == name)
    }

    pub(super) fn state(&self, name: Option<&str>) -> Value {
        let describe = |cluster: &Cluster| {
            let faults = self.faults_of(&cluster.id);
            let tasks = self.tasks_of(&cluster.id).iter().map(|task| {
                let mut shown = task.show_in_list(&faults);
                shown["deleted"] = json!(task.deleted);
                shown["runs"] = task.runs.iter().map(|run| run.show(task)).collect();
                shown
            });
            let mut shown = self.show_cluster(cluster);
            cluster.credentials.iter().for_each(|(field, value)| shown[field] = json!(value));
            shown["tasks"] = tasks.collect();
            shown
        };
        let clusters: Value =
            self.clusters.values().filter(|it| self.goes_by(&it.id, name)).map(describe).collect();
        let snapshots: Vec<_> =
            self.snapshots.iter().filter(|it| self.goes_by(&it.cluster_id, name)).collect();
        json!({"clusters": clusters, "snapshots": snapshots})
    }

    pub(super) fn lose_store(&mut self, name: Option<&str>) {
        for id in self.names.keys().filter(|id| self.goes_by(id, name)).cloned().collect::<Vec<_>>() {
            self.clusters.remove(&id);
            self.tasks.remove(&id);
        }
    }

    /// Returns whether there is such a task.
    pub(super) fn backdate(&mut self, order: &Backdate, now: Timestamp) -> bool {
        let ago =
            |seconds: u32| time::stored(time::after(now, SignedDuration::from_secs(-i64::from(seconds))));
        let [success_id, error_id] = [self.new_id(), self.new_id()];
        let is_meant = |task: &&mut Task| {
            self.names.get(&task.cluster_id) == Some(&order.cluster)
                && !task.deleted
                && task.name == order.task
                && order.kind.as_ref().is_none_or(|kind| *kind == task.kind)
        };
        let Some(task) = self.tasks.values_mut().flatten().find(is_meant) else { return false };
        if let Some(end) = order.last_success_secs_ago.map(ago) {
            move_runs(task, Run { id: success_id, status: "DONE", start: end, end, ..Run::default() });
            (task.last_success, task.success_count) = (Some(end), task.success_count.max(1));
        }
        if let Some(end) = order.last_error_secs_ago.map(ago) {
            let cause = "backdated failure".into();
            move_runs(task, Run { id: error_id, status: "ERROR", start: end, end, cause, ..Run::default() });
            (task.last_error, task.error_count) = (Some(end), task.error_count.max(1));
        }
        if let Some(cause) = &order.cause
            && let Some(run) = task.runs.iter_mut().find(|run| run.status == "ERROR")
        {
            run.cause = cause.clone();
        }
        task.runs.sort_by_key(|run| std::cmp::Reverse((run.is_active(), run.end)));
        task.status = task.runs.first().map_or("NEW", |run| run.status).into();
        true
    }
}

/// Shifts all runs with the outcome of `model`, so that the latest ends when it does.
fn move_runs(task: &mut Task, model: Run) {
    let Some(latest) = task.runs.iter().find(|run| run.status == model.status) else {
        return task.runs.push(model);
    };
    let shift = model.end.duration_since(latest.end);
    for run in task.runs.iter_mut().filter(|run| run.status == model.status) {
        (run.start, run.end) = (time::after(run.start, shift), time::after(run.end, shift));
    }
}
