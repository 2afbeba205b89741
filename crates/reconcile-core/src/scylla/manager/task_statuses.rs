//! The status of a ScyllaDBManagerTask.

use std::sync::Arc;

use jiff::Timestamp;
use scylla_api::json::drop_nulls;
use serde_json::{Value, json};

use super::request::Subject;
use super::task_objects::TaskObject;
use super::wire::label;
use super::world::World;
use super::write_log::Decision;
use crate::scylla::declared::Obstacle;
use crate::{Condition, Report};

const GO_FINALIZER: &str = "scylla-operator.scylladb.com/scylladbmanagertask-deletion";

impl TaskObject {
    /// What is in its way, or else its task's ID.
    fn judge<'w>(&self, world: &'w World, decision: &Decision) -> Result<&'w str, Obstacle> {
        self.check_spec()?;
        let waiting = || {
            let told = decision.plan.waits.first().or(decision.plan.problems.first()).cloned();
            let held = || {
                format!("The task is written once ScyllaCluster {} runs, and is not paused.", self.cluster)
            };
            told.map_or_else(|| Obstacle::wait("WaitingForCluster", held()), Obstacle::Wait)
        };
        let wanted = self.task(world.cluster.default_location.as_deref()).ok_or_else(waiting)?;
        if world.cluster.declares(self) {
            let message = format!(
                "ScyllaCluster {} has the {} in its spec. Remove one of the two.",
                self.cluster, wanted.key
            );
            return Err(Obstacle::problem("NameCollision", message));
        } else if let Some(why) = decision.write_log.error(&Subject::Task(wanted.key.clone())) {
            return Err(Obstacle::problem("TaskRefused", why.to_owned()));
        }
        let (fingerprint, found) = (wanted.fingerprint().to_string(), world.manager.iter().flatten());
        let mut tasks = found.flat_map(|(_, tasks)| tasks);
        let task = tasks.find(|task| task.key == wanted.key && task.label(label::HASH) == Some(&fingerprint));
        task.map(|task| task.id.as_str()).ok_or_else(waiting)
    }
}

/// The objects whose status must change, each with the new one. `planned` is absent if there is no such cluster.
pub fn task_statuses<'a>(
    objects: &'a [Arc<TaskObject>],
    planned: Option<(&World, &Decision)>,
    now: Timestamp,
) -> Vec<(&'a TaskObject, Value)> {
    let status = |object: &'a Arc<TaskObject>| {
        let outcome = match planned {
            Some((world, decision)) => world.declared().map(|_| object.judge(world, decision))?,
            None if object.has_finalizer(GO_FINALIZER) => return None,
            None => Err(Obstacle::idle(
                "WaitingForCluster",
                format!("There is no ScyllaCluster {} in this namespace.", object.cluster),
            )),
        };
        let condition = |(kind, is_problem)| {
            let obstacle =
                outcome.as_ref().err().filter(|own| matches!(own, Obstacle::Problem(_)) == is_problem);
            let note = obstacle.map(|own| own.note().clone());
            Condition::new(kind, note.is_some(), note.as_slice(), object.generation, now)
                .following(&object.conditions)
        };
        let mut status = json!({
            "observedGeneration": object.generation,
            "taskID": outcome.as_ref().ok().copied().or(object.shown["taskID"].as_str()),
            "conditions": ([("Progressing", false), ("Degraded", true)].map(condition)),
        });
        drop_nulls(&mut status);
        Some((&**object, Report::new(object, status).status?))
    };
    objects.iter().filter_map(status).collect()
}
