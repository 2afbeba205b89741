//! What is cached of a ScyllaCluster, and the metrics that come from its status.

use std::ops::Deref;
use std::sync::Arc;

use operator_runtime::cache::Cache;
use operator_runtime::metrics::Scrape;
use reconcile_core::Owner;
use reconcile_core::scylla::observed::Cluster;
use serde_json::Value;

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

pub struct CachedCluster {
    pub cluster: Arc<Cluster>,
    /// How many members are in each of [`STATES`].
    counts: [u16; STATES.len()],
}

impl Deref for CachedCluster {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.cluster
    }
}

impl CachedCluster {
    pub fn read(object: &Value) -> Self {
        let members = object["status"]["memberStatuses"].as_array().into_iter().flatten();
        let count = |state| members.clone().filter(|member| member["state"] == state).count();
        let counts = STATES.map(|state| count(state).try_into().unwrap_or(u16::MAX));
        Self { cluster: Cluster::read(object).into(), counts }
    }
}

pub fn describe(clusters: &Cache<CachedCluster>, scrape: &mut Scrape) {
    let members =
        scrape.gauge("members", "Members in each state that has any", ["namespace", "cluster", "state"]);
    let conditions = scrape.gauge(
        "cluster_condition",
        "Whether the condition is true",
        ["namespace", "cluster", "condition"],
    );
    for cluster in clusters.keys().iter().filter_map(|key| clusters.get(key)) {
        for (state, count) in STATES.into_iter().zip(cluster.counts).filter(|(_, count)| *count > 0) {
            members([&cluster.namespace, &cluster.name, state], count.into());
        }
        for condition in cluster.conditions.iter().filter(|one| CONDITIONS.contains(&one.kind.as_str())) {
            conditions([&cluster.namespace, &cluster.name, &condition.kind], condition.holds().into());
        }
    }
}
