//! What a restore does to its cluster, and the schema that a snapshot has saved.
//!
//! It drops the index and disables `tombstone_gc`. Only a run that succeeds loads the rows, and puts both back.

use serde_json::{Value, json};

use super::Manager;
use super::backups::Location;
use super::properties::Target;
use super::reply::{Answer, Reply, refuse};
use super::request::Request;
use super::runs::{Loading, Survey};
use super::task::Task;
use crate::data::{Keyspace, Load, Rows};

impl Task {
    /// That of its first run since it last succeeded, which has seen the tables' own settings.
    pub fn first_target(&self) -> Option<&Target> {
        let unfinished =
            self.runs.iter().enumerate().take_while(|(index, run)| *index == 0 || run.status != "DONE");
        unfinished.filter_map(|(_, run)| run.target.as_ref()?.as_ref().ok()).last()
    }
}

fn index_statement(keyspace: &str, condition: &str) -> String {
    format!("CREATE INDEX {condition}by_value ON {keyspace}.rows(value)")
}

/// The part of a run's progress that has the tables' own settings.
pub fn originals(task: &Task) -> Value {
    let target = task.first_target().cloned().unwrap_or_default();
    let tables = || target.data.iter().filter(|(name, _)| target.keyspaces.contains(name));
    let keyspaces = tables().map(|(name, (own, _))| {
        let mode = if own.keeps_tombstones { "disabled" } else { "timeout" };
        json!({"keyspace": name, "tables": [{"table": "rows", "tombstone_gc": mode}]})
    });
    let views = tables().filter(|(_, (own, _))| own.has_index).map(|(name, _)| {
        let statement = index_statement(name, "IF NOT EXISTS ");
        json!({"keyspace": name, "view": "by_value", "type": "SecondaryIndex", "base_table": "rows", "create_stmt": statement})
    });
    json!({"keyspaces": Value::from_iter(keyspaces), "views": Value::from_iter(views)})
}

impl Manager {
    /// Returns each batch of writes once.
    pub(super) fn take_loads(&mut self) -> Vec<(Survey, Vec<Load>)> {
        let mut all = Vec::new();
        for task in
            self.tasks.values_mut().flatten().filter(|task| task.kind == "restore" && task.is_running())
        {
            let (Some(Ok(_)), Some(cluster)) = (&task.runs[0].target, self.clusters.get(&task.cluster_id))
            else {
                continue;
            };
            let next = match task.runs[0].loading {
                Loading::Unprepared => Loading::Preparing,
                Loading::Due => Loading::Writing,
                _ => continue,
            };
            let Target { keyspaces, data, source, .. } = task.first_target().cloned().unwrap_or_default();
            let load = |keyspace: String| {
                let (Keyspace { has_index, keeps_tombstones, .. }, _) = data.get(&keyspace)?;
                let rows = source.as_ref()?.data.get(&keyspace)?.1.clone();
                Some(match next {
                    Loading::Writing => {
                        Load { keyspace, has_index: *has_index, keeps_tombstones: *keeps_tombstones, rows }
                    }
                    _ => Load { keyspace, has_index: false, keeps_tombstones: true, rows: Rows::new() },
                })
            };
            task.runs[0].loading = next;
            let survey = Survey {
                cluster_id: cluster.id.clone(),
                run_id: task.runs[0].id.clone(),
                contact: cluster.contact(),
            };
            all.push((survey, keyspaces.into_iter().filter_map(load).collect()));
        }
        all
    }

    pub(super) fn complete_loads(&mut self, survey: &Survey, outcome: Result<(), String>) {
        let mut runs =
            self.tasks.get_mut(&survey.cluster_id).into_iter().flatten().flat_map(|task| &mut task.runs);
        if let Some(run) = runs.find(|run| run.id == survey.run_id) {
            run.loading = if run.loading == Loading::Preparing { Loading::Prepared } else { Loading::Done };
            run.cause = outcome.err().unwrap_or(std::mem::take(&mut run.cause));
        }
    }

    /// As `DESCRIBE SCHEMA WITH INTERNALS` has it.
    pub(super) fn saved_schema(&self, request: &Request) -> Answer {
        let (bucket, tag) =
            (Location::parse(request.query("location"))?.bucket, request.query("snapshot_tag"));
        let found = self.snapshots.iter().find(|it| it.location == bucket && it.snapshot_tag == tag);
        let snapshot = found.ok_or_else(|| refuse(500, "get schema: no schema file found"))?;
        let mut rows =
            vec![json!({"type": "role", "name": "admin", "cql_stmt": "CREATE ROLE IF NOT EXISTS admin;"})];
        for (name, (own, _)) in &snapshot.data {
            let mut add = |kind, element: &str, cql| {
                rows.push(json!({"keyspace": name, "type": kind, "name": element, "cql_stmt": cql}))
            };
            let replicas = String::from_iter(
                snapshot.dcs.iter().map(|dc| format!(", '{dc}': '{}'", own.replicas_in(dc))),
            );
            let options = format!(
                "replication = {{'class': 'org.apache.cassandra.locator.NetworkTopologyStrategy'{replicas}}} AND \
                 durable_writes = true AND tablets = {{'enabled': {}}}",
                own.tablets
            );
            add("keyspace", name, format!("CREATE KEYSPACE {name} WITH {options};"));
            if own.has_table {
                let columns = "(\n    key text,\n    value text,\n    PRIMARY KEY (key)\n)";
                let options =
                    format!("ID = {}\nAND tombstone_gc = {{'mode': 'timeout'}}", snapshot.cluster_id);
                add("table", "rows", format!("CREATE TABLE {name}.rows {columns} WITH {options};\n"));
            }
            if own.has_index {
                add("index", "by_value", index_statement(name, "") + ";\n");
            }
        }
        Ok(Reply::ok(json!({"schema": rows})))
    }
}
