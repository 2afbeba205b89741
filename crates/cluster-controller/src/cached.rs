//! What is cached of a ScyllaCluster, and the metrics that come from its status.

use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;
use operator_runtime::cache::Cache;
use operator_runtime::metrics::Scrape;
use reconcile_core::Owner;
use reconcile_core::scylla::observed::Cluster;
use serde_json::Value;

const CONDITIONS: [&str; 12] = [
    "Available",
    "Progressing",
    "Degraded",
    "Serving",
    "Secure",
    "Ready",
    "Reconciling",
    "Stalled",
    "Paused",
    "Stopped",
    "MigrationPending",
    "SettingsIgnored",
];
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
    /// The Secret whose certificate expires first, and when.
    expiry: Option<(String, Timestamp)>,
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
        let [secret, time] =
            ["secret", "time"].map(|field| object["status"]["nextCertificateExpiry"][field].as_str());
        let expiry = secret.map(str::to_owned).zip(time.and_then(|time| time.parse().ok()));
        Self { cluster: Cluster::read(object).into(), counts, expiry }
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
    let reasons = scrape.gauge(
        "cluster_condition_reason",
        "The reason of each condition that is not as expected",
        ["namespace", "cluster", "condition", "reason"],
    );
    let disks = scrape.gauge(
        "member_disk_used_percent",
        "How full the data volume is",
        ["namespace", "cluster", "member"],
    );
    let expiries = scrape.gauge(
        "certificate_expiry_timestamp_seconds",
        "When the cluster's first certificate expires",
        ["namespace", "cluster", "secret"],
    );
    for cluster in clusters.keys().iter().filter_map(|key| clusters.get(key)) {
        for (state, count) in STATES.into_iter().zip(cluster.counts).filter(|(_, count)| *count > 0) {
            members([&cluster.namespace, &cluster.name, state], count.into());
        }
        for condition in cluster.conditions.iter().filter(|one| CONDITIONS.contains(&one.kind.as_str())) {
            conditions([&cluster.namespace, &cluster.name, &condition.kind], condition.holds().into());
            if condition.reason != "AsExpected" {
                reasons([&cluster.namespace, &cluster.name, &condition.kind, &condition.reason], 1);
            }
        }
        for (member, percent) in &cluster.cluster.disk_use {
            disks([&cluster.namespace, &cluster.name, member], (*percent).into());
        }
        if let Some((secret, time)) = &cluster.expiry {
            expiries([&cluster.namespace, &cluster.name, secret], time.as_second());
        }
    }
}
