//! Routes about tasks.

use jiff::Timestamp;

use super::clusters::NIL_ID;
use super::nodes::Nodes;
use super::reply::{Answer, Refusal, Reply, malformed, refuse};
use super::request::Request;
use super::task::{STATUSES, TYPES, Task, one_of};
use super::time::Date;
use super::{Manager, properties};
use crate::scylla::ring::is_uuid;

const DEFAULT_HISTORY_LENGTH: usize = 10;

impl Manager {
    pub(super) fn tasks_of(&self, cluster_id: &str) -> &[Task] {
        self.tasks.get(cluster_id).map_or(&[], Vec::as_slice)
    }

    pub(super) fn task(&self, request: &Request) -> Answer<&Task> {
        let tasks = self.tasks_of(&self.cluster(request)?.id);
        let kind = one_of(&TYPES, "TaskType", &request.task_type)?;
        let id = request.task_id.to_lowercase();
        let not_found = |id: &str| format!("get resource: load task {id:?}: not found");
        if !is_uuid(&id) {
            let messages = vec![format!("malformed request: invalid UUID {id:?}"), not_found(NIL_ID)];
            return Err(Refusal { status: 400, messages });
        }
        match tasks.iter().find(|task| task.kind == kind && task.id == id) {
            Some(task) if task.deleted => Err(refuse(500, format!("task {id:?} is deleted"))),
            Some(task) => Ok(task),
            None => Err(refuse(404, not_found(&id))),
        }
    }

    fn task_mut(&mut self, request: &Request) -> Answer<&mut Task> {
        let Task { cluster_id, id, .. } = self.task(request)?.shortened();
        let mut tasks = self.tasks.entry(cluster_id).or_default().iter_mut();
        tasks.find(|task| task.id == id).ok_or_else(|| refuse(404, "not found"))
    }

    pub(super) fn get_task(&self, request: &Request) -> Answer {
        let task = self.task(request)?;
        Ok(Reply::ok(task.show(&self.faults_of(&task.cluster_id))))
    }

    pub(super) fn list_tasks(&self, request: &Request) -> Answer {
        let cluster_id = &self.cluster(request)?.id;
        let (all, short) = (request.flag("all")?, request.flag("short")?);
        let [kind, status, id] = ["type", "status", "task_id"].map(|name| request.query(name));
        for (known, what, given) in [(&TYPES, "TaskType", kind), (&STATUSES, "Status", status)] {
            if !given.is_empty() {
                one_of(known, what, given)?;
            }
        }
        let fits = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
        let mut tasks: Vec<_> = self.tasks_of(cluster_id).iter().collect();
        tasks.retain(|task| !task.deleted && (all || task.enabled));
        tasks.retain(|task| fits(kind, &task.kind) && fits(status, &task.status) && fits(id, &task.id));
        tasks.sort_by_key(|task| (&task.kind, &task.id));
        let faults = self.faults_of(cluster_id);
        let show = |task: &Task| match short {
            true => task.shortened().show_in_list(&faults),
            false => task.show_in_list(&faults),
        };
        Ok(Reply::list_or_null(tasks.into_iter().map(show).collect()))
    }

    pub(super) fn create_task(&mut self, request: &Request, nodes: &Nodes, now: Timestamp) -> Answer {
        let cluster = self.cluster(request)?;
        let task = Task::parse(&cluster.id, request.json()?)?;
        if !task.id.is_empty() && task.id != NIL_ID {
            return Err(malformed(format!("unexpected ID {:?}", task.id)));
        }
        if task.kind == "backup" && task.properties().is_null() {
            // The real handler panics.
            return Err(Refusal { status: 500, messages: Vec::new() });
        }
        properties::check(&task, nodes, &self.snapshots)?;
        if cluster.suspends(&task.kind) {
            return Err(refuse(400, "create task: cluster is suspended, scheduling tasks is not allowed"));
        }
        self.insert_task(task, now).map(Reply::created).map_err(|refusal| refusal.during("create task"))
    }

    /// Returns the new task's path.
    pub(super) fn insert_task(&mut self, mut task: Task, now: Timestamp) -> Answer<String> {
        task.id = self.new_id();
        self.check_identity(&task)?;
        let schedule = &mut task.schedule;
        let runs_at_once = !schedule.start.is_set() && !schedule.has_cron();
        if !schedule.start.is_set() {
            schedule.start = Date::utc(now);
        } else if schedule.start.instant < now && schedule.interval != 0 {
            return Err(refuse(500, "start date of scheduled task cannot be in the past"));
        }
        task.status = "NEW".into();
        task.normalise(&self.faults_of(&task.cluster_id));
        task.reschedule(now);
        if runs_at_once && task.enabled {
            task.next = Some(now);
        }
        let path = format!("/api/v1/cluster/{}/task/{}/{}", task.cluster_id, task.kind, task.id);
        self.tasks.entry(task.cluster_id.clone()).or_default().push(task);
        Ok(path)
    }

    fn check_identity(&self, task: &Task) -> Answer<()> {
        if task.kind.is_empty() {
            return Err(refuse(400, "invalid task: no TaskType specified"));
        }
        if is_uuid(&task.name) || (task.name.len() == 32 && u128::from_str_radix(&task.name, 16).is_ok()) {
            return Err(refuse(400, "invalid task: name cannot be an UUID"));
        }
        let mut others = self.tasks_of(&task.cluster_id).iter().filter(|it| it.id != task.id && !it.deleted);
        if !task.name.is_empty() && others.any(|other| other.kind == task.kind && other.name == task.name) {
            return Err(refuse(500, format!("task name {} is already used", task.name)));
        }
        Ok(())
    }

    pub(super) fn update_task(&mut self, request: &Request, nodes: &Nodes, now: Timestamp) -> Answer {
        let Task { cluster_id, id, kind, .. } = self.task(request)?.shortened();
        let mut sent = Task { id, kind, status: String::new(), ..Task::parse(&cluster_id, request.json()?)? };
        properties::check(&sent, nodes, &self.snapshots)?;
        self.check_identity(&sent)
            .map_err(|refusal| refusal.during(&format!("update task {:?}", sent.id)))?;
        let faults = self.faults_of(&cluster_id);
        let echo = sent.show(&faults);
        sent.normalise(&faults);

        let task = self.task_mut(request)?;
        let Task { name, labels, enabled, schedule, properties, .. } = sent;
        *task = Task { name, labels, enabled, schedule, properties, ..std::mem::take(task) };
        task.reschedule(now);
        Ok(Reply::ok(echo))
    }

    pub(super) fn delete_task(&mut self, request: &Request) -> Answer {
        self.task_mut(request)?.delete();
        Ok(Reply::empty(200))
    }

    pub(super) fn start_task(&mut self, request: &Request, now: Timestamp) -> Answer {
        let suspended = self.cluster(request)?.suspends(&request.task_type);
        let task = self.task_mut(request)?;
        if suspended {
            return Err(refuse(400, format!("start task {:?}: cluster is suspended", task.id)));
        }
        if !task.is_running() {
            (task.next, task.retry) = (Some(now), 0);
        }
        self.advance(now);
        Ok(Reply::empty(200))
    }

    pub(super) fn stop_task(&mut self, request: &Request, now: Timestamp) -> Answer {
        let task = self.task_mut(request)?;
        if request.flag("disable")? {
            task.enabled = false;
            task.reschedule(now);
        }
        task.stop(now);
        Ok(Reply::empty(200))
    }

    pub(super) fn history(&self, request: &Request) -> Answer {
        let task = self.task(request)?;
        let limit = match request.query("limit") {
            "" => DEFAULT_HISTORY_LENGTH,
            text => text.parse().map_err(malformed)?,
        };
        Ok(Reply::ok(task.runs.iter().take(limit).map(|run| run.show(task)).collect()))
    }
}
