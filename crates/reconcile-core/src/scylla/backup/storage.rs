//! Whether every member can reach the bucket of `spec.backupStorage`.

use std::time::Duration;

use serde_json::json;

use super::cluster::Cluster;
use super::planner::Planner;
use super::task;
use super::world::{Question, StorageCheck};
use crate::{Condition, Fingerprint, Note};

pub(crate) const STORAGE_REACHABLE: &str = "BackupStorageReachable";
const INTERVAL: Duration = Duration::from_secs(600);
/// A mended Secret takes up to a minute to reach the agents, and no watch tells of that.
const RETRY: Duration = Duration::from_secs(20);

pub(super) fn plan(planner: &mut Planner, cluster: &Cluster) -> Option<Condition> {
    let (storage, now) = (cluster.spec.backup_storage.as_ref()?, planner.world.now);
    let location = storage.location().filter(|_| !cluster.is_opted_out())?;
    let shown = cluster.condition(STORAGE_REACHABLE).cloned();
    let Some(entry) = cluster.is_rolled_out().then(|| planner.entry().ok()).flatten() else { return shown };
    let of = Fingerprint::of(&json!([storage, entry.id]));
    let time_left = |check: &StorageCheck| {
        let age = now.duration_since(check.at).try_into().unwrap_or_default();
        if check.outcome.is_ok() { INTERVAL } else { RETRY }.saturating_sub(age)
    };
    let Some(check) =
        planner.world.storage.as_ref().filter(|check| check.of == of && !time_left(check).is_zero())
    else {
        // One small keyspace keeps Manager from asking for the size of every table.
        let body =
            task::body("backup", "", json!({"location": [location], "keyspace": ["system_distributed"]}));
        planner.ask(Question::Storage(entry.call("GET", &["tasks", "backup", "target"], body), of));
        return shown;
    };
    planner.recheck_within(time_left(check));
    let note = match &check.outcome {
        Ok(()) => Note::new("Reachable", format!("Every member can write to {location}, and read from it.")),
        // Manager's words differ from one check to the next.
        Err(_)
            if shown
                .as_ref()
                .is_some_and(|own| !own.holds() && own.observed_generation == cluster.generation) =>
        {
            return shown;
        }
        Err(why) => Note::new(
            "Unreachable",
            format!("Not every member can use {location}. Check spec.backupStorage and its Secret: {why}"),
        ),
    };
    Some(cluster.new_condition(STORAGE_REACHABLE, check.outcome.is_ok(), &[note], now))
}
