//! The snapshots in a bucket: which there are, whose they are, and who may read them.

use std::collections::{BTreeMap, BTreeSet};

use scylla_api::labels;

use super::cluster::Cluster;
use super::declared::TableName;
use super::planner::{Entry, Planner};
use crate::scylla::CLUSTER;
use crate::scylla::declared::Obstacle;
use crate::scylla::manager::id;
use crate::scylla::observed::{items, text};

/// Every cluster has its own, so none of them is restored.
pub(super) const SYSTEM_KEYSPACES: [&str; 8] = [
    "audit",
    "system",
    "system_auth",
    "system_distributed",
    "system_distributed_everywhere",
    "system_replicated_keys",
    "system_schema",
    "system_traces",
];

#[derive(Clone, Debug, Default)]
pub(super) struct Snapshot {
    pub tag: String,
    pub cluster_id: String,
    pub task_id: String,
    pub bytes: i64,
    pub nodes: i64,
    pub location: Vec<String>,
    /// Unless the listing was of one tag, they are those of all the task's snapshots.
    pub tables: BTreeSet<TableName>,
}

pub(super) fn no_location(field: &str, cluster: &Cluster) -> Obstacle {
    let message = format!(
        "Set {field}, such as [s3:my-backups], or give ScyllaCluster {} a spec.backupStorage.",
        cluster.name
    );
    Obstacle::problem("NoLocation", message)
}

/// Manager starts from nothing, so a list that only excludes would pick nothing.
pub(super) fn patterns(given: &[String]) -> Vec<String> {
    let all = given.first().is_none_or(|first| first.starts_with('!')).then(|| "*".to_owned());
    all.into_iter().chain(given.iter().cloned()).collect()
}

/// The parameter `keyspace` that picks these of the users' tables.
pub(super) fn users_tables(given: &[String]) -> String {
    let mut all = patterns(given);
    all.extend(SYSTEM_KEYSPACES.map(|name| format!("!{name}")));
    all.join(",")
}

pub(super) fn without_datacenter(location: &str) -> &str {
    location.split_once(':').map(|(_, rest)| rest).filter(|rest| rest.contains(':')).unwrap_or(location)
}

/// Manager refuses a bucket that comes twice, so one that comes for several datacenters is given once, for all.
pub(super) fn once_each(locations: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut by_bucket = BTreeMap::new();
    for location in locations {
        let bucket = without_datacenter(&location).to_owned();
        let kept = by_bucket.entry(bucket.clone()).or_insert(location.clone());
        if *kept != location {
            *kept = bucket;
        }
    }
    by_bucket.into_values().collect()
}

/// The newest first. Each location is listed by itself, since an answer doesn't say where a snapshot is.
pub(super) fn list(
    planner: &mut Planner,
    entry: &Entry,
    locations: &[String],
    filter: &[(&str, &str)],
) -> Result<Vec<Snapshot>, Obstacle> {
    let mut found = BTreeMap::<_, Snapshot>::new();
    for location in locations {
        let call = entry
            .call("GET", &["backups"], None)
            .with(&[&[("locations", location.as_str())], filter].concat());
        for group in items(planner.get(call, &format!("list {location}"))?) {
            let units = items(&group["units"])
                .iter()
                .filter(|unit| !SYSTEM_KEYSPACES.contains(&&*text(&unit["keyspace"])));
            let tables = units.flat_map(|unit| {
                items(&unit["tables"]).iter().map(|name| (text(&unit["keyspace"]), text(name)))
            });
            for info in items(&group["snapshot_info"]) {
                let (tag, cluster_id) = (text(&info["snapshot_tag"]), text(&group["cluster_id"]));
                let new = Snapshot {
                    tag: tag.clone(),
                    cluster_id: cluster_id.clone(),
                    task_id: text(&group["task_id"]),
                    ..Snapshot::default()
                };
                let snapshot = found.entry((tag, cluster_id)).or_insert(new);
                snapshot.bytes = snapshot.bytes.saturating_add(info["size"].as_i64().unwrap_or_default());
                snapshot.nodes = snapshot.nodes.saturating_add(info["nodes"].as_i64().unwrap_or_default());
                snapshot.location.push(location.clone());
                snapshot.tables.extend(tables.clone());
            }
        }
    }
    Ok(found.into_values().rev().collect())
}

impl Snapshot {
    /// The `namespace/name` of its cluster, if that is the `guess`, or one that Manager has.
    pub fn owner<'a, 'w: 'a>(
        &self,
        planner: &mut Planner<'w>,
        guess: Option<&'a str>,
    ) -> Result<Option<&'a str>, Obstacle> {
        let (all, installation) = (planner.registrations()?, &planner.world.installation);
        let registered = all.iter().find(|own| own.id == self.cluster_id && own.name.contains('/'));
        let mut names = guess.into_iter().chain(all.iter().map(|own| own.name.as_str()));
        Ok(registered
            .map(|own| own.name.as_str())
            .or_else(|| names.find(|name| id::is_of_cluster(&self.cluster_id, installation, name))))
    }

    /// Whether this namespace may restore it. `named` is the cluster that the restore asks for.
    pub fn may_be_read(&self, planner: &mut Planner, named: Option<&str>) -> Result<bool, Obstacle> {
        let world = planner.world;
        let Some(owner) = self.owner(planner, named)? else {
            return Ok(!id::is_of_other_namespace(&self.cluster_id, &world.namespace));
        };
        let (namespace, name) = owner.split_once('/').unwrap_or_default();
        if namespace == world.namespace {
            return Ok(true);
        }
        Ok(match planner.look_up_in(namespace, CLUSTER, name)? {
            Some(source) => {
                let shared = text(&source["metadata"]["annotations"][labels::SHARE_BACKUPS_WITH]);
                shared.split(',').any(|other| other.trim() == world.namespace)
            }
            // It is from another Kubernetes cluster, whose namespaces are not ours.
            None => {
                named == Some(owner)
                    && !id::is_made_by(&self.cluster_id, &world.installation, owner)
                    && planner.registrations()?.iter().all(|own| own.id != self.cluster_id)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_given_once() {
        let given = ["dc1:s3:a", "s3:a", "dc1:s3:b", "dc2:s3:b", "dc1:s3:c", "dc1:s3:c", "gcs:a"];
        assert_eq!(once_each(given.map(str::to_owned)), ["gcs:a", "s3:a", "s3:b", "dc1:s3:c"]);
    }
}
