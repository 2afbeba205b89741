//! Scylla Manager: a store and a scheduler without I/O or a clock, and the server around them.
//!
//! ```
//! let mut manager = stand_ins::manager::Manager::default();
//! let now = "2026-01-01T00:00:00Z".parse().unwrap();
//! let created = manager.handle("POST", "/api/v1/clusters", br#"{"name":"ns/db","host":"db"}"#, now);
//! let read = manager.handle("GET", &created.location.unwrap(), b"", now);
//! assert_eq!(read.body.unwrap()["name"], "ns/db");
//! ```

mod backups;
mod clusters;
mod cron;
mod faults;
mod glob;
mod inspect;
mod nodes;
mod progress;
mod properties;
mod reply;
mod request;
mod restores;
mod runs;
mod schedule;
pub(crate) mod server;
mod task;
mod tasks;
mod time;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use crate::data::Data;
use crate::scylla::placement::keep_newest;
use backups::Snapshot;
use clusters::Cluster;
use faults::FaultBook;
use nodes::{Contact, Nodes};
use reply::Answer;
pub use reply::Reply;
use request::Request;
use task::Task;

/// Everything that Manager knows. The default one is empty, and hands out the same IDs each time.
#[derive(Clone)]
pub struct Manager {
    clusters: BTreeMap<String, Cluster>,
    /// By cluster ID. They outlive their cluster, marked as deleted.
    tasks: BTreeMap<String, Vec<Task>>,
    snapshots: Vec<Snapshot>,
    /// The last name of every cluster ID ever seen, for faults and the call log.
    names: BTreeMap<String, String>,
    faults: FaultBook,
    ids: fastrand::Rng,
    /// No two backups get one tag.
    last_tag: Timestamp,
    /// Whether a run waits to be told what the agents answered.
    asks_agents: bool,
}

impl Default for Manager {
    fn default() -> Self {
        Self {
            clusters: BTreeMap::new(),
            tasks: BTreeMap::new(),
            snapshots: Vec::new(),
            names: BTreeMap::new(),
            faults: FaultBook::default(),
            ids: fastrand::Rng::with_seed(0),
            last_tag: Timestamp::UNIX_EPOCH,
            asks_agents: false,
        }
    }
}

impl Manager {
    /// Answers one API call, taking every agent to be fine. Runs that are due start and end first.
    pub fn handle(&mut self, method: &str, path_and_query: &str, body: &[u8], now: Timestamp) -> Reply {
        let request = Request::new(method, path_and_query, body);
        let answer = self.admit(&request).and_then(|_| self.carry_out(&request, &Nodes::AssumedFine, now));
        answer.unwrap_or_else(Reply::from)
    }

    /// The same, with the data of each cluster by its host. Each has one member, in the datacenter `dc`.
    pub fn handle_over(
        &mut self,
        clusters: &mut BTreeMap<String, Data>,
        [method, path]: [&str; 2],
        body: &[u8],
        now: Timestamp,
    ) -> Reply {
        let nodes =
            |clusters: &BTreeMap<String, Data>, contact: &Contact| match clusters.get(&contact.hosts[0]) {
                Some(data) => Nodes::alone(data),
                None => Nodes::Unreachable { port: contact.port },
            };
        self.asks_agents = true;
        self.advance(now);
        self.take_surveys()
            .iter()
            .for_each(|survey| self.complete_survey(survey, &nodes(clusters, &survey.contact)));
        for (survey, loads) in self.take_loads() {
            let data = clusters.entry(survey.contact.hosts[0].clone()).or_default();
            let outcome = loads.into_iter().try_for_each(|load| {
                let (keyspace, rows) = data.get_mut(&load.keyspace).ok_or("table not found")?;
                (keyspace.has_index, keyspace.keeps_tombstones) = (load.has_index, load.keeps_tombstones);
                keep_newest(rows, load.rows);
                Ok(())
            });
            self.complete_loads(&survey, outcome);
        }
        let request = Request::new(method, path, body);
        let seen = self
            .admit(&request)
            .map(|contact| contact.map_or(Nodes::AssumedFine, |own| nodes(clusters, &own)));
        seen.and_then(|seen| self.carry_out(&request, &seen, now)).unwrap_or_else(Reply::from)
    }

    /// Sets faults of the cluster with this name, as the control port does.
    pub fn set_faults(
        &mut self,
        cluster: &str,
        faults: serde_json::Map<String, serde_json::Value>,
    ) -> serde_json::Result<()> {
        self.faults.set(Some(cluster), faults)
    }

    /// Makes the checks that precede the slow agent calls, and says whose agents to call.
    fn admit(&self, request: &Request) -> Answer<Option<Contact>> {
        match request.endpoint() {
            ("POST", "/clusters") | ("PUT", "/cluster/*") => self.admit_cluster(request),
            ("POST", "/cluster/*/tasks")
            | ("PUT", "/cluster/*/task/*/*")
            | ("GET", "/cluster/*/status" | "/cluster/*/backups" | "/cluster/*/tasks/*/target") => {
                Ok(Some(self.cluster(request)?.contact()))
            }
            _ => Ok(None),
        }
    }

    fn carry_out(&mut self, request: &Request, nodes: &Nodes, now: Timestamp) -> Answer {
        self.advance(now);
        match request.endpoint() {
            ("GET", "ping") => Ok(Reply::empty(204)),
            ("GET", "/version") => Ok(Reply::ok(json!({"version": "stand-in"}))),
            ("GET", "/clusters") => Ok(self.list_clusters()),
            ("POST", "/clusters") | ("PUT", "/cluster/*") => self.put_cluster(request, nodes, now),
            ("GET", "/cluster/*") => Ok(Reply::ok(self.show_cluster(self.cluster(request)?))),
            ("DELETE", "/cluster/*") => self.delete_cluster(request, now),
            ("GET", "/cluster/*/status") => self.cluster(request).and_then(|_| nodes.status()),
            ("GET", "/cluster/*/suspended") => Ok(Reply::ok(json!(self.cluster(request)?.suspended))),
            ("PUT", "/cluster/*/suspended") => self.set_suspended(request, now),
            ("GET", "/cluster/*/backups") => self.list_backups(request, nodes),
            ("DELETE", "/cluster/*/backups") => self.delete_snapshots(request),
            ("GET", "/cluster/*/backups/schema") => self.saved_schema(request),
            ("GET", "/cluster/*/tasks") => self.list_tasks(request),
            ("GET", "/cluster/*/tasks/*/target") => {
                let task = Task::parse(&self.cluster(request)?.id, request.json()?)?;
                properties::check(&task, nodes, &self.snapshots)
                    .map(|target| Reply::ok(json!({"dc": target.dcs})))
            }
            ("POST", "/cluster/*/tasks") => self.create_task(request, nodes, now),
            ("GET", "/cluster/*/task/*/*") => self.get_task(request),
            ("PUT", "/cluster/*/task/*/*") => self.update_task(request, nodes, now),
            ("DELETE", "/cluster/*/task/*/*") => self.delete_task(request),
            ("PUT", "/cluster/*/task/*/*/start") => self.start_task(request, now),
            ("PUT", "/cluster/*/task/*/*/stop") => self.stop_task(request, now),
            ("GET", "/cluster/*/task/*/*/history") => self.history(request),
            ("GET", "/cluster/*/task/*/*/*") => progress::show(self.task(request)?, &request.run),
            (_, "") => Err(reply::refuse(404, format!("find endpoint for path {}", request.path))),
            _ => Ok(Reply::empty(405)),
        }
    }

    fn new_id(&mut self) -> String {
        crate::scylla::ring::uuid_from(self.ids.u128(..))
    }

    fn name_of(&self, cluster_id: &str) -> &str {
        self.names.get(cluster_id).map_or("", String::as_str)
    }

    fn faults_of(&self, cluster_id: &str) -> faults::Faults {
        self.faults.of(Some(self.name_of(cluster_id)))
    }
}
