//! What the Manager controller has said about the cluster's tasks, or that it has said nothing.

use std::time::Duration;

use jiff::Timestamp;

use crate::scylla::manager;
use crate::scylla::observed::Cluster;
use crate::{Condition, Note};

/// Its transition time is how long the Manager controller has been silent, across restarts too.
const ACKNOWLEDGED: &str = "TasksAcknowledged";
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct ManagerConditions<'a> {
    pub progressing: Option<&'a Condition>,
    pub degraded: Option<&'a Condition>,
    /// Present while tasks are declared.
    pub acknowledged: Option<Condition>,
    pub wait: Option<Note>,
    pub problem: Option<Note>,
    pub recheck_after: Option<Duration>,
}

impl<'a> ManagerConditions<'a> {
    pub fn read(cluster: &'a Cluster, now: Timestamp) -> Self {
        let has_tasks = cluster
            .spec
            .as_ref()
            .is_ok_and(|valid| !valid.spec.backups.is_empty() || !valid.spec.repairs.is_empty());
        let is_current = |condition: &Condition| condition.observed_generation >= cluster.generation;
        // An edit doesn't end a problem with tasks; only the Manager controller's next word does.
        let find =
            |kind| cluster.conditions.iter().find(|own| own.kind == kind && (has_tasks || is_current(own)));
        let mut found = Self {
            progressing: find(manager::PROGRESSING),
            degraded: find(manager::DEGRADED),
            ..Self::default()
        };
        if !has_tasks {
            return found;
        }
        let is_answered = found.degraded.is_some_and(is_current);
        let wait = (!is_answered).then(|| {
            Note::new("WaitingForManagerController", "manager-controller has yet to take up this spec.")
        });
        let acknowledged =
            Condition::new(ACKNOWLEDGED, is_answered, wait.as_slice(), cluster.generation, now)
                .following(&cluster.conditions);
        let silence: Duration =
            now.duration_since(acknowledged.last_transition_time).try_into().unwrap_or_default();
        if !is_answered && silence < PATIENCE {
            (found.wait, found.recheck_after) = (wait, Some(PATIENCE - silence));
        } else if !is_answered {
            let message = "manager-controller has not taken up this spec, so its backups and repairs are not scheduled \
                           as declared. Install it, or see why it isn't running.";
            found.problem = Some(Note::new("ManagerControllerMissing", message));
        }
        found.acknowledged = Some(acknowledged);
        found
    }
}
