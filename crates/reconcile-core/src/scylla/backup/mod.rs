//! The backup planner: a cluster's ScyllaBackups and ScyllaRestores, its `spec.bootstrap`, and its verifications.
//!
//! Each object has one task in Scylla Manager, which is named after it. What that task can't tell is written onto
//! the object before it is relied on. So a controller that is killed goes on from there, and repeats nothing.

mod backups;
mod bootstrap;
mod cluster;
mod declared;
mod planner;
mod restore;
mod scratch;
mod snapshots;
mod storage;
mod suspension;
mod task;
mod verify;
mod world;

pub(crate) use bootstrap::BOOTSTRAP_FAILED;
pub use declared::{BACKUP, FIELD_MANAGER, RESTORE};
pub(crate) use storage::STORAGE_REACHABLE;
pub(crate) use verify::VERIFIED;
pub use verify::{VerificationHealth, verification_health};
pub use world::{Action, Count, Question, StorageCheck, Target, World};

use crate::{Outcome, Refusals};

/// Plans the next steps for one cluster. Statuses and events are steps too.
pub fn plan(world: &World, refusals: &Refusals) -> Outcome<Question, Action> {
    if !world.is_read {
        return Outcome::Ask(vec![Question::Everything]);
    }
    let mut planner = planner::Planner::new(world, refusals);
    backups::plan(&mut planner);
    restore::plan(&mut planner);
    if let Some(cluster) = planner.cluster() {
        suspension::plan(&mut planner, cluster);
        let bootstrapped = bootstrap::plan(&mut planner, cluster);
        let reachable = storage::plan(&mut planner, cluster);
        let (verified, verifications) = verify::plan(&mut planner, cluster);
        planner.report(cluster, [bootstrapped, reachable, verified], verifications);
    }
    planner.finish()
}
