//! The task planner: keeps a cluster's registration, backups and repairs in step with its spec.
//!
//! Scylla Manager is the record. Clusters are matched by `<namespace>/<name>` and tasks by type and
//! name, so no decision rests on an ID that we remembered.

mod credentials;
mod declared;
mod health;
pub(crate) mod id;
mod registration;
mod removal;
mod report;
mod request;
mod schedule;
mod sync;
mod task_objects;
mod task_statuses;
mod wire;
mod world;
mod write_log;

pub use credentials::{ClusterSecret, Credentials, Token};
pub(crate) use declared::BACKUPS_FIELD_MANAGER;
pub use declared::{FIELD_MANAGER, ManagedCluster, TaskKey};
pub use health::TaskHealth;
pub use registration::{abandoned, leftovers};
pub use report::{DEGRADED, PROGRESSING, Status, report};
pub use request::{Call, Subject, Write};
pub use task_objects::{MANAGER_TASK, TaskObject};
pub use task_statuses::task_statuses;
pub use wire::{Registration, Task};
pub(crate) use wire::{SUSPENSION_MARK, time};
pub use world::World;
pub use write_log::{Decision, WriteLog, WriteResult};

/// Plans the writes to Manager for one cluster.
///
/// `write_log` must be no newer than what was read from Manager. It only prevents repeats: an empty
/// one, as after a restart, is safe.
pub fn plan(world: &World, write_log: &WriteLog) -> Decision {
    let mut planner = write_log::Planner::new(write_log, world.now, world.max_writes);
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
        sync::tasks(&mut planner, world, &registration.id, &declared, tasks);
    }
    planner.finish()
}
