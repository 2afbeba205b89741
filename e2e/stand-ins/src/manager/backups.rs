//! Backup locations, and the snapshots in them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::nodes::Nodes;
use super::reply::{Answer, Reply, malformed, refuse};
use super::request::Request;
use super::runs::Run;
use super::task::Task;
use super::time::Date;
use super::{Manager, glob, properties};
use crate::data::Data;

pub const BYTES_PER_NODE: usize = 1024;
const PROVIDERS: [&str; 4] = ["s3", "gcs", "azure", "localstorage"];
const DEFAULT_RETENTION: i64 = 3;
const DAYS_WITHOUT_TASK: i64 = 30;

#[derive(Clone)]
pub struct Location {
    pub dc: Option<String>,
    /// With its provider: `s3:name`.
    pub bucket: String,
}

#[derive(Clone, Serialize)]
pub struct Snapshot {
    pub cluster_id: String,
    task_id: String,
    pub location: String,
    pub snapshot_tag: String,
    pub keyspaces: Vec<String>,
    nodes: usize,
    #[serde(skip)]
    taken: Timestamp,
    /// The whole schema, and the rows of its `keyspaces`.
    #[serde(skip)]
    pub data: Data,
    #[serde(skip)]
    pub dcs: BTreeSet<String>,
}

impl Location {
    pub fn parse(text: &str) -> Answer<Self> {
        let invalid =
            || refuse(400, format!("invalid location {text:?}, the format is [dc:]<provider>:<bucket>"));
        let (dc, provider, name) = match text.split(':').collect::<Vec<_>>()[..] {
            [provider, name] => (None, provider, name),
            [dc, provider, name] if !dc.is_empty() => (Some(dc.to_owned()), provider, name),
            _ => return Err(invalid()),
        };
        let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-');
        if !PROVIDERS.contains(&provider) || name.is_empty() || !name.chars().all(is_allowed) {
            return Err(invalid());
        }
        Ok(Self { dc, bucket: format!("{provider}:{name}") })
    }

    pub fn check_exists(&self) -> Answer<()> {
        if self.bucket.contains(":missing") {
            return Err(refuse(500, "specified bucket does not exist"));
        }
        Ok(())
    }

    /// A key must be the right one, and the bucket `private` needs one.
    pub fn check_access(&self, nodes: &Nodes) -> Answer<()> {
        let is_wrong = |key: &str| key != "test-secret" && (!key.is_empty() || self.bucket == "s3:private");
        match nodes.members()?.iter().find(|member| member.version.is_some() && is_wrong(&member.s3_key)) {
            Some(member) => {
                Err(refuse(400, format!("location is not accessible: {}: 403 Forbidden", member.address)))
            }
            None => self.check_exists(),
        }
    }
}

/// Files the snapshot of a finished run, and purges those of its task that retention no longer covers.
pub fn keep(snapshots: &mut Vec<Snapshot>, task: &Task, run: &Run) {
    let Some(Ok(target)) = &run.target else { return };
    let days = run.properties["retention_days"].as_i64();
    let count =
        run.properties["retention"].as_i64().unwrap_or(if days.is_none() { DEFAULT_RETENTION } else { 0 });
    let days = days.unwrap_or(0);
    for location in &target.locations {
        if run.properties["purge_only"] != true {
            let snapshot = Snapshot {
                cluster_id: task.cluster_id.clone(),
                task_id: task.id.clone(),
                location: location.bucket.clone(),
                snapshot_tag: run.snapshot_tag(),
                keyspaces: target.keyspaces.clone(),
                nodes: target.nodes,
                taken: run.start,
                data: target.data.clone(),
                dcs: target.dcs.clone(),
            };
            snapshots.insert(0, snapshot);
        }
        let mut rank = 0;
        snapshots.retain(|snapshot| {
            if snapshot.task_id != task.id || snapshot.location != location.bucket || (count, days) == (0, 0)
            {
                return true;
            }
            rank += 1;
            rank <= count || run.start.duration_since(snapshot.taken).as_hours() / 24 < days
        });
    }
}

/// A run also purges the old snapshots under its cluster's ID whose task is not among the `kept`.
pub fn purge_without_task(snapshots: &mut Vec<Snapshot>, cluster_id: &str, kept: &[String], now: Timestamp) {
    let is_recent =
        |snapshot: &Snapshot| now.duration_since(snapshot.taken).as_hours() < DAYS_WITHOUT_TASK * 24;
    snapshots.retain(|it| it.cluster_id != cluster_id || kept.contains(&it.task_id) || is_recent(it));
}

impl Manager {
    pub(super) fn list_backups(&self, request: &Request, nodes: &Nodes) -> Answer {
        let buckets = self.buckets_to_list(request)?;
        nodes.members().map_err(|refusal| refusal.during("list backups"))?;
        let date = |name| match request.query(name) {
            "" => Ok(None),
            text => Date::parse(text).map(|date| Some(date.instant)).map_err(malformed),
        };
        let period =
            date("min_date")?.unwrap_or(Timestamp::MIN)..=date("max_date")?.unwrap_or(Timestamp::MAX);
        let patterns = glob::for_keyspaces(&comma_list(request.query("keyspace")));
        let (owner, tag) = (request.query("query_cluster_id"), request.query("snapshot_tag"));

        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for it in
            self.snapshots.iter().filter(|it| buckets.contains(&it.location) && period.contains(&it.taken))
        {
            let keyspaces: Vec<_> =
                it.keyspaces.iter().filter(|name| glob::selects(&patterns, name)).collect();
            if !keyspaces.is_empty()
                && ["", &it.cluster_id].contains(&owner)
                && ["", &it.snapshot_tag].contains(&tag)
            {
                // A bucket that is given twice is counted twice.
                let size =
                    it.nodes * BYTES_PER_NODE * buckets.iter().filter(|given| **given == it.location).count();
                let info = json!({"snapshot_tag": it.snapshot_tag, "nodes": it.nodes, "size": size});
                groups.entry((&it.cluster_id, &it.task_id, keyspaces)).or_default().push(info);
            }
        }
        let items = groups.into_iter().map(|((cluster_id, task_id, keyspaces), mut infos)| {
            infos.dedup();
            let unit = |name| json!({"keyspace": name, "tables": ["rows"], "all_tables": false});
            let units: Vec<_> = keyspaces.into_iter().map(unit).collect();
            json!({"cluster_id": cluster_id, "task_id": task_id, "units": units, "snapshot_info": infos})
        });
        Ok(Reply::list_or_null(items.collect()))
    }

    pub(super) fn delete_snapshots(&mut self, request: &Request) -> Answer {
        let (buckets, tags) = (self.buckets_to_list(request)?, comma_list(request.query("snapshot_tags")));
        let (owner, before) = (self.cluster(request)?.id.clone(), self.snapshots.len());
        self.snapshots.retain(|it| {
            it.cluster_id != owner || !buckets.contains(&it.location) || !tags.contains(&it.snapshot_tag)
        });
        if self.snapshots.len() < before {
            Ok(Reply::empty(200))
        } else {
            Err(refuse(404, "delete snapshots: not found"))
        }
    }

    fn buckets_to_list(&self, request: &Request) -> Answer<Vec<String>> {
        let tasks = self.tasks_of(&self.cluster(request)?.id);
        let mut locations = comma_list(request.query("locations"));
        if locations.is_empty() {
            let backups = tasks.iter().filter(|task| task.kind == "backup" && task.enabled);
            locations.extend(backups.flat_map(|task| properties::list(task.properties(), "location")));
        }
        if locations.is_empty() {
            return Err(malformed("missing locations"));
        }
        let bucket = |text: &String| {
            let location = Location::parse(text)?;
            location.check_exists().map(|()| location.bucket)
        };
        locations.iter().map(bucket).collect()
    }
}

fn comma_list(text: &str) -> Vec<String> {
    text.split(',').filter(|item| !item.is_empty()).map(str::to_owned).collect()
}
