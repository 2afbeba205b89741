//! The task planner: keeps a cluster's registration, backups and repairs in step with its spec.
//!
//! Scylla Manager is the record. Clusters are matched by `<namespace>/<name>` and tasks by type and
//! name, so no decision rests on an ID that we remembered.

mod declared;
mod health;
mod registration;
mod removal;
mod report;
mod request;
mod schedule;
mod sync;
mod wire;
mod write_log;

use jiff::Timestamp;

pub use declared::{ManagedCluster, TaskKey};
pub use health::TaskHealth;
pub use registration::{Credentials, Token, abandoned, leftovers};
pub use report::{TaskReport, report};
pub use request::{Call, Write};
pub use wire::{Registration, Task};
pub use write_log::{Outcome, Subject, WriteLog};

use crate::{Note, Plan};

/// The field manager under which the task status is applied.
pub const FIELD_MANAGER: &str = "manager-controller";
/// The condition that is true while there is work to do on tasks.
pub const PROGRESSING: &str = "ManagerControllerProgressing";
/// The condition that says what is wrong with tasks.
pub const DEGRADED: &str = "ManagerControllerDegraded";

/// All that the task planner knows of one cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct World<'a> {
    /// What the ScyllaCluster asks for.
    pub cluster: &'a ManagedCluster,
    /// A stable ID of this installation of the operator.
    pub installation: &'a str,
    /// The time.
    pub now: Timestamp,
    /// The agents' token, once its Secret exists.
    pub token: Option<&'a Token>,
    /// The credentials that the spec names, or why they can't be used.
    pub credentials: Option<Result<Credentials, String>>,
    /// What Manager has for the cluster, or why it gave no answer.
    pub manager: Result<Option<(Registration, Vec<Task>)>, String>,
}

impl<'a> World<'a> {
    /// A world with no token, no credentials, and nothing in Manager.
    pub fn new(cluster: &'a ManagedCluster, installation: &'a str, now: Timestamp) -> Self {
        Self { cluster, installation, now, token: None, credentials: None, manager: Ok(None) }
    }

    /// The tasks, unless the spec is invalid or the cluster isn't ours to act on.
    fn declared(&self) -> Option<&'a [declared::DeclaredTask]> {
        let is_ours = !self.cluster.deleting && !self.token.is_some_and(|token| token.is_controlled_by_go);
        self.cluster.tasks.as_deref().filter(|_| is_ours)
    }
}

/// What the planner decided.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Decision {
    /// Its steps don't depend on each other, and should be taken side by side.
    pub plan: Plan<Write>,
    /// The write log to keep if the steps are taken.
    pub write_log: WriteLog,
    /// Earlier steps that got no answer, and have turned out to have taken effect.
    pub confirmed: Vec<Note>,
}

/// Plans the writes to Manager for one cluster.
///
/// `write log` must be no newer than what was read from Manager. It only prevents repeats: an empty
/// one, as after a restart, is safe.
pub fn plan(world: &World, write_log: &WriteLog) -> Decision {
    let mut planner = write_log::Planner::new(write_log, world.now);
    let cluster = world.cluster;
    let Some(declared) = world.declared() else {
        return planner.abandon();
    };
    if cluster.opted_out {
        let message = format!(
            "The annotation {} keeps this cluster out of Scylla Manager, so its backups and repairs are not \
             scheduled. Remove the annotation, or the tasks. Any that Manager already has stay as they are.",
            scylla_api::labels::MANAGER_OPT_OUT
        );
        planner.plan.problem("ManagerOptOut", message);
        return planner.abandon();
    }
    let found = match &world.manager {
        Ok(found) => found.as_ref(),
        Err(why) => {
            let message =
                format!("Scylla Manager gives no answer, so backups and repairs may not be running: {why}.");
            planner.plan.problem("ManagerUnreachable", message);
            return planner.abandon();
        }
    };
    // Manager checks a task against the running cluster, so it would refuse one for a stopped cluster.
    if cluster.is_held {
        return planner.abandon();
    }
    let is_ours = registration::sync(&mut planner, world, found.map(|(registration, _)| registration));
    if let Some((registration, tasks)) = found.filter(|_| is_ours) {
        sync::tasks(&mut planner, world, &registration.id, declared, tasks);
    }
    planner.finish()
}
