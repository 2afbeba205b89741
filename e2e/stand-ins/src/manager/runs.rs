//! The scheduler: it starts the runs that are due, and ends them.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::faults::Faults;
use super::nodes::{Contact, Nodes};
use super::properties::{self, Target};
use super::reply::Refusal;
use super::task::Task;
use super::{Manager, backups, time};

/// Health checks run every minute for as long as the process lives.
const RUNS_KEPT: usize = 200;

/// How far a run's writes to its cluster have got.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Loading {
    #[default]
    Unprepared,
    Preparing,
    Prepared,
    /// The run's time is up, and nothing has failed it.
    Due,
    Writing,
    Done,
}

#[derive(Clone, Default)]
pub struct Run {
    pub id: String,
    pub status: &'static str,
    pub cause: String,
    pub start: Timestamp,
    /// For an active run, the earliest that it can end.
    pub end: Timestamp,
    /// The task's, as they were at the start.
    pub properties: Value,
    /// `None` until the agents have answered.
    pub target: Option<Result<Target, String>>,
    pub agents_asked: bool,
    pub loading: Loading,
    /// The time in a backup's tag.
    pub tagged: Timestamp,
}

impl Run {
    pub fn is_active(&self) -> bool {
        self.status == "RUNNING"
    }

    fn is_writing(&self) -> bool {
        matches!(self.target, Some(Ok(_))) && ![Loading::Prepared, Loading::Done].contains(&self.loading)
    }

    pub fn snapshot_tag(&self) -> String {
        self.tagged.strftime("sm_%Y%m%d%H%M%SUTC").to_string()
    }

    pub fn show(&self, task: &Task) -> Value {
        let mut shown = json!({
            "cluster_id": task.cluster_id, "type": task.kind, "task_id": task.id, "id": self.id,
            "status": self.status, "owner": "", "start_time": time::stored(self.start),
        });
        if !self.cause.is_empty() {
            shown["cause"] = json!(self.cause);
        }
        if !matches!(self.status, "NEW" | "RUNNING") {
            shown["end_time"] = json!(time::stored(self.end));
        }
        shown
    }
}

impl Task {
    pub fn stop(&mut self, now: Timestamp) {
        if self.is_running() {
            self.end_run("STOPPED", "task was stopped".into(), now, now);
        }
    }

    fn end_run(&mut self, status: &'static str, cause: String, end: Timestamp, now: Timestamp) {
        let run = &mut self.runs[0];
        (run.status, run.cause, run.end) = (status, cause, end);
        self.status = status.into();
        let retries = self.retry;
        self.reschedule(now);
        if status == "DONE" {
            self.success_count += 1;
            self.last_success = Some(time::stored(end));
        } else if status == "ERROR" {
            self.error_count += 1;
            self.last_error = Some(time::stored(end));
            let retry_at = self.schedule.retry_at(end, retries);
            let comes_first = self.next.is_none_or(|next| retry_at < next);
            if self.is_scheduled() && retries < self.schedule.num_retries && comes_first {
                (self.next, self.retry) = (Some(retry_at), retries + 1);
            }
        }
    }

    /// When its run may end, or else when the next one starts.
    fn next_event(&self) -> Option<Timestamp> {
        if self.is_running() { Some(self.runs[0].end) } else { self.next }
    }

    fn excludes(&self, other: &Self) -> bool {
        let moves_data = |task: &Self| matches!(task.kind.as_str(), "backup" | "repair" | "restore");
        let has_restore = self.kind == "restore" || other.kind == "restore";
        moves_data(self) && moves_data(other) && (self.kind == other.kind || has_restore)
    }

    fn is_hit_by(&self, faults: &Faults) -> bool {
        self.kind != "healthcheck" && faults.aim_at(&self.name)
    }
}

/// A run that needs to hear from its cluster's agents.
pub struct Survey {
    pub cluster_id: String,
    pub run_id: String,
    pub contact: Contact,
}

impl Manager {
    /// After a jump in time, each task makes up for one missed activation only.
    pub(super) fn advance(&mut self, now: Timestamp) {
        let is_due = |task: &Task| task.next_event().is_some_and(|at| at <= now);
        let busy = self.tasks.iter().filter(|(_, tasks)| tasks.iter().any(is_due));
        for cluster_id in busy.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            let faults = self.faults_of(&cluster_id);
            let is_held = |task: &Task| {
                task.is_running()
                    && (task.runs[0].target.is_none()
                        || (task.kind == "restore" && task.runs[0].is_writing())
                        || faults.hold_runs && task.is_hit_by(&faults))
            };
            let mut tasks = self.tasks.remove(&cluster_id).unwrap_or_default();
            loop {
                let ready =
                    (0..tasks.len()).filter(|index| is_due(&tasks[*index]) && !is_held(&tasks[*index]));
                let Some(index) = ready.min_by_key(|index| tasks[*index].next_event()) else { break };
                if tasks[index].is_running() {
                    self.finish_run(&mut tasks, index, &faults, now);
                } else {
                    self.begin_run(&mut tasks, index, &faults, now);
                }
            }
            for task in tasks.iter_mut().filter(|task| is_held(task)) {
                task.runs[0].end = task.runs[0].end.max(now);
            }
            self.tasks.insert(cluster_id, tasks);
        }
    }

    fn begin_run(&mut self, tasks: &mut [Task], index: usize, faults: &Faults, now: Timestamp) {
        let is_blocked = tasks.iter().any(|other| other.is_running() && other.excludes(&tasks[index]));
        let task = &mut tasks[index];
        let start = task.next.take().unwrap_or(now);
        let is_check = task.kind == "healthcheck";
        let length = SignedDuration::from_millis(if is_check { 0 } else { faults.run_ms.into() });
        let mut run = Run {
            id: self.new_id(),
            status: "RUNNING",
            start,
            end: time::after(start, length),
            properties: task.properties().clone(),
            ..Run::default()
        };
        if task.kind == "backup" {
            self.last_tag = start.max(time::after(self.last_tag, SignedDuration::from_secs(1)));
            run.tagged = self.last_tag;
        }
        if is_check || !self.asks_agents {
            run.loading = Loading::Done;
            run.aim(&task.kind, &Nodes::AssumedFine, &self.snapshots);
        }
        task.status = run.status.into();
        task.runs.insert(0, run);
        task.runs.truncate(RUNS_KEPT);
        if is_blocked {
            task.end_run("ERROR", "another task is running".into(), start, now);
        }
    }

    fn finish_run(&mut self, tasks: &mut [Task], index: usize, faults: &Faults, now: Timestamp) {
        let kept: Vec<_> =
            tasks.iter().filter(|it| it.enabled && !it.deleted).map(|it| it.id.clone()).collect();
        let task = &mut tasks[index];
        let run = &task.runs[0];
        let (status, cause) = match &run.target {
            _ if !faults.fail_runs.is_empty() && task.is_hit_by(faults) => {
                ("ERROR", faults.fail_runs.clone())
            }
            Some(Err(cause)) => ("ERROR", cause.clone()),
            Some(Ok(Target { source: Some(source), .. }))
                if self.faults_of(&source.cluster_id).missing_file =>
            {
                ("ERROR", "not restored bundles [me-1-big]: object not found".into())
            }
            _ if !run.cause.is_empty() => ("ERROR", run.cause.clone()),
            _ if run.loading == Loading::Prepared => return task.runs[0].loading = Loading::Due,
            _ => ("DONE", String::new()),
        };
        if status == "DONE" && task.kind == "backup" {
            backups::keep(&mut self.snapshots, task, run);
            backups::purge_without_task(&mut self.snapshots, &task.cluster_id, &kept, now);
        }
        task.end_run(status, cause, run.end, now);
    }

    /// Returns each survey once.
    pub(super) fn take_surveys(&mut self) -> Vec<Survey> {
        let mut surveys = Vec::new();
        for task in self.tasks.values_mut().flatten().filter(|task| task.is_running()) {
            let run = &mut task.runs[0];
            if let Some(cluster) = self.clusters.get(&task.cluster_id)
                && !std::mem::replace(&mut run.agents_asked, true)
            {
                let (cluster_id, run_id) = (cluster.id.clone(), run.id.clone());
                surveys.push(Survey { cluster_id, run_id, contact: cluster.contact() });
            }
        }
        surveys
    }

    pub(super) fn complete_survey(&mut self, survey: &Survey, nodes: &Nodes) {
        for task in self.tasks.get_mut(&survey.cluster_id).into_iter().flatten() {
            if let Some(run) = task.runs.iter_mut().find(|run| run.id == survey.run_id) {
                run.aim(&task.kind, nodes, &self.snapshots);
            }
        }
    }
}

impl Run {
    fn aim(&mut self, kind: &str, nodes: &Nodes, snapshots: &[backups::Snapshot]) {
        let target = properties::target(kind, Some(&self.properties), nodes, snapshots);
        let cause = |refusal: Refusal| format!("get {kind} target: {}", refusal.messages.concat());
        self.target = Some(target.map_err(cause));
    }
}
