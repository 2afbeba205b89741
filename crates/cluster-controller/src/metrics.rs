//! Metrics about each cluster, from its status.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use operator_runtime::cache::Key;
use operator_runtime::metrics::Scrape;
use reconcile_core::ConditionStatus;
use serde_json::Value;

use crate::caches::Caches;

const CONDITIONS: [&str; 6] =
    ["Available", "Progressing", "Degraded", "Paused", "Stopped", "MigrationPending"];
/// A status is anyone's text, and a label's values must be few.
const STATES: [&str; 10] = [
    "Pending",
    "Joining",
    "Ready",
    "Unready",
    "Maintenance",
    "Lost",
    "Replacing",
    "Leaving",
    "Left",
    "Stopped",
];

/// How many members each cluster has in each of [`STATES`].
#[derive(Default)]
pub struct MemberCounts(Mutex<BTreeMap<Key, [u16; STATES.len()]>>);

impl MemberCounts {
    fn all(&self) -> MutexGuard<'_, BTreeMap<Key, [u16; STATES.len()]>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, cluster: &Value) {
        let members = cluster["status"]["memberStatuses"].as_array().into_iter().flatten();
        let count = |state| members.clone().filter(|member| member["state"] == state).count();
        self.all().insert(Key::of(cluster), STATES.map(|state| count(state).try_into().unwrap_or(u16::MAX)));
    }

    pub fn forget(&self, cluster: &Key) {
        self.all().remove(cluster);
    }
}

pub fn describe(caches: &Caches, scrape: &mut Scrape) {
    let members =
        scrape.gauge("members", "Members in each state that has any", ["namespace", "cluster", "state"]);
    let conditions = scrape.gauge(
        "cluster_condition",
        "Whether the condition is true",
        ["namespace", "cluster", "condition"],
    );
    for key in caches.clusters.keys() {
        let counts = caches.member_counts.all().get(&key).copied().unwrap_or_default();
        for (state, count) in STATES.into_iter().zip(counts).filter(|(_, count)| *count > 0) {
            members([&key.namespace, &key.name, state], count.into());
        }
        let Some(cluster) = caches.clusters.get(&key) else { continue };
        for condition in cluster.conditions.iter().filter(|one| CONDITIONS.contains(&one.kind.as_str())) {
            let holds = condition.status == ConditionStatus::True;
            conditions([&key.namespace, &key.name, &condition.kind], holds.into());
        }
    }
}
