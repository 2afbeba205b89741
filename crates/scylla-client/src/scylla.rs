//! ScyllaDB's REST API, on loopback or through the Manager agent.

mod replicas;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use operator_runtime::CallError;
use operator_runtime::http::{HttpClient, encode, parse_json};
use reconcile_core::scylla::node::{Answers, cleans_up_at_once};
use scylla_protocol::{AGENT_PORT, API_ADDRESS, API_PORT, Disk, Topology};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;

/// Less than the controller waits for a view, so that it hears of a ScyllaDB that hangs.
const READ_DEADLINE: Duration = Duration::from_secs(4);
/// Leaves ScyllaDB a third of the Pod's grace period to stop in.
const DRAIN_DEADLINE: Duration = Duration::from_secs(600);
const SCHEMA_DEADLINE: Duration = Duration::from_secs(60);
/// A call that outlasts this is made again, and is told that it is still in progress.
const STREAMING_DEADLINE: Duration = Duration::from_secs(7 * 24 * 3600);

const METRICS_PORT: u16 = 9180;
const SYSTEM_KEYSPACES: [&str; 2] = ["system", "system_schema"];

pub struct Scylla {
    http: HttpClient,
    origin: String,
    /// By host ID. A host never moves.
    datacenters: Mutex<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct HostEntry {
    key: IpAddr,
    value: String,
}

#[derive(Deserialize)]
struct SchemaEntry {
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeTask {
    #[serde(rename = "type")]
    kind: String,
    state: String,
    entity: Option<String>,
}

impl Scylla {
    pub fn on_loopback() -> Self {
        Self {
            http: HttpClient::default(),
            origin: format!("http://{API_ADDRESS}:{API_PORT}"),
            datacenters: Mutex::default(),
        }
    }

    /// The agent's certificate is self-signed, so Manager doesn't check it either.
    pub fn behind_agent(ip: IpAddr, token: &str) -> Self {
        let origin = format!("https://{}", SocketAddr::new(ip, AGENT_PORT));
        Self { http: HttpClient::unverified(token), origin, datacenters: Mutex::default() }
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// Errors are normal here: routes appear one by one during boot, and fail after a drain.
    async fn get<T: DeserializeOwned>(&self, path: &str) -> Option<T> {
        let answer = self.http.get_json(&self.url(path), READ_DEADLINE).await;
        answer.inspect_err(|error| tracing::debug!("GET {path}: {error}")).ok()
    }

    pub async fn ping(&self) -> Result<(), CallError> {
        self.http.get_json::<f64>(&self.url("/system/uptime_ms"), READ_DEADLINE).await.map(drop)
    }

    /// The bytes of its live SSTables.
    pub async fn load(&self) -> Option<u64> {
        self.get::<f64>("/storage_service/load").await.map(|bytes| bytes as u64)
    }

    /// Empty before 6.2, where the route or the task's host is missing.
    async fn unfinished_tasks(&self) -> Vec<NodeTask> {
        let mut tasks: Vec<NodeTask> =
            self.get("/task_manager/list_module_tasks/node_ops").await.unwrap_or_default();
        tasks.retain(|task| matches!(task.state.as_str(), "created" | "running"));
        tasks
    }

    /// Asks by a read barrier, which writes nothing. `None` if that fails for another reason, such as being slow.
    async fn has_quorum(&self) -> Option<bool> {
        match self.http.call("POST", &self.url("/raft/read_barrier?timeout=1"), None, READ_DEADLINE / 2).await
        {
            Ok(_) => Some(true),
            Err(error) => error.to_string().contains("no raft quorum").then_some(false),
        }
    }

    pub async fn topology(&self) -> Option<Topology> {
        Some(match self.get::<String>("/storage_service/raft_topology/upgrade").await?.as_str() {
            "done" => Topology::Raft,
            "not_upgraded" if self.get("/v2/config/force_gossip_topology_changes").await? => {
                Topology::ForcedGossip
            }
            "not_upgraded" => Topology::Gossip,
            _ => Topology::Changing,
        })
    }

    /// A host whose datacenter can't be learnt counts as ours, which only ever holds a change up.
    async fn foreign_hosts(&self, answers: &Answers) -> BTreeSet<String> {
        let (mut known, mut foreign) = (self.datacenters.lock().await, BTreeSet::new());
        let hosts = answers.hosts.as_deref().unwrap_or_default();
        known.retain(|host, _| hosts.iter().any(|(_, listed)| listed == host));
        // Some versions answer with their own datacenter for a host that they don't know yet.
        let is_settled = |address| answers.joining.as_ref().is_some_and(|joining| !joining.contains(address));
        let learn = async {
            for (address, host) in hosts.iter().filter(|(address, _)| is_settled(address)) {
                let path = format!("/snitch/datacenter?host={}", encode(&address.to_string()));
                if !known.contains_key(host) {
                    let found = self.get::<String>(&path).await.filter(|name| name != "UNKNOWN_DC");
                    known.extend(found.map(|datacenter| (host.clone(), datacenter)));
                }
            }
        };
        // What is left is learnt next time.
        _ = tokio::time::timeout(READ_DEADLINE / 8, learn).await;
        if let Some(own) = answers.host_id.as_ref().and_then(|host| known.get(host)) {
            foreign.extend(
                known.iter().filter(|(_, datacenter)| *datacenter != own).map(|(host, _)| host.clone()),
            );
        }
        foreign
    }

    /// For decisions about the ring. It also lists ScyllaDB's tasks, which reads a table.
    pub async fn read_fully(&self) -> Answers {
        let (mut answers, tasks, topology) =
            tokio::join!(self.read(), self.unfinished_tasks(), self.topology());
        answers.topology = topology;
        let hosts_of = |kinds: [&str; 2]| {
            tasks
                .iter()
                .filter(|task| kinds.contains(&&*task.kind))
                .filter_map(|task| task.entity.clone())
                .collect()
        };
        answers.incoming = hosts_of(["bootstrap", "replace"]);
        answers.outgoing = hosts_of(["decommission", "remove node"]);
        answers.foreign = self.foreign_hosts(&answers).await;
        if answers.view(Disk::Data).hosts().iter().any(|host| !host.up) {
            (answers.has_quorum, answers.excluded) =
                tokio::join!(self.has_quorum(), self.get("/storage_service/nodes/excluded"));
        }
        if answers.has_quorum == Some(false) {
            let has_option = self.setting("recovery_leader").await.is_some();
            answers.can_recover = Some(has_option && topology == Some(Topology::Raft));
        }
        answers
    }

    /// Cheap enough for the probes.
    pub async fn read(&self) -> Answers {
        let mut answers = Answers::default();
        let hosts: Option<Vec<HostEntry>>;
        (
            answers.mode,
            answers.host_id,
            hosts,
            answers.live,
            answers.joining,
            answers.leaving,
            answers.serves_clients,
        ) = tokio::join!(
            self.get("/storage_service/operation_mode"),
            self.get("/storage_service/hostid/local"),
            self.get("/storage_service/host_id"),
            self.get("/gossiper/endpoint/live/"),
            self.get("/storage_service/nodes/joining"),
            self.get("/storage_service/nodes/leaving"),
            self.get("/storage_service/native_transport"),
        );
        answers.hosts = hosts.map(|hosts| hosts.into_iter().map(|host| (host.key, host.value)).collect());
        answers
    }

    /// The series of these metrics, in Prometheus' text format. Only a client on loopback reaches them.
    pub async fn metrics(&self, names: &[&str]) -> String {
        let mut text = String::new();
        for name in names {
            let url = format!("http://{API_ADDRESS}:{METRICS_PORT}/metrics?__name__={name}");
            if let Ok(answer) = self.http.call("GET", &url, None, READ_DEADLINE).await {
                text += &String::from_utf8_lossy(answer.body());
            }
        }
        text
    }

    async fn post(&self, path: &str) -> Result<(), CallError> {
        self.http.call("POST", &self.url(path), None, STREAMING_DEADLINE).await.map(drop)
    }

    async fn get_schema<T: DeserializeOwned>(&self, path: &str) -> Result<T, CallError> {
        self.http.get_json(&self.url(path), SCHEMA_DEADLINE).await
    }

    /// Tablets clean up after themselves, and ScyllaDB guards their replication.
    async fn vnode_keyspaces(&self, kind: &str) -> Result<Vec<String>, CallError> {
        self.get_schema(&format!("/storage_service/keyspaces?type={kind}&replication=vnodes")).await
    }

    pub async fn clean_up(&self) -> Result<(), CallError> {
        let release: String = self.get_schema("/storage_service/scylla_release_version").await?;
        if cleans_up_at_once(&release) {
            return self.post("/storage_service/cleanup_all?global=false").await;
        }
        for keyspace in self.vnode_keyspaces("non_local_strategy").await? {
            self.clean_up_keyspace(&keyspace).await?;
        }
        Ok(())
    }

    pub async fn clean_up_keyspace(&self, keyspace: &str) -> Result<(), CallError> {
        self.post(&format!("/storage_service/keyspace_cleanup/{}", encode(keyspace))).await
    }

    /// Of every range that this node has a replica of. Says whether it has succeeded.
    pub async fn repair_vnodes(&self, keyspace: &str) -> Result<bool, CallError> {
        let url = self.url(&format!("/storage_service/repair_async/{}", encode(keyspace)));
        let id: i64 = parse_json(self.http.call("POST", &url, None, SCHEMA_DEADLINE).await?.body())?;
        // ScyllaDB answers 0 if there is nothing to repair.
        let url = self.url(&format!("/storage_service/repair_status/?id={id}"));
        Ok(id == 0 || self.http.get_json::<String>(&url, STREAMING_DEADLINE).await? == "SUCCESSFUL")
    }

    /// On all nodes.
    pub async fn repair_tablets(&self, keyspace: &str, table: &str) -> Result<(), CallError> {
        let (keyspace, table) = (encode(keyspace), encode(table));
        self.post(&format!(
            "/storage_service/tablets/repair?ks={keyspace}&table={table}&tokens=all&await_completion=true"
        ))
        .await
    }

    /// The value that a setting has now.
    pub async fn setting(&self, name: &str) -> Option<Value> {
        self.get(&format!("/v2/config/{}", encode(name))).await
    }

    pub async fn decommission(&self) -> Result<(), CallError> {
        self.post("/storage_service/decommission").await
    }

    pub async fn remove_node(&self, host: &str, ignore: &[String]) -> Result<(), CallError> {
        let ignore = if ignore.is_empty() {
            String::new()
        } else {
            format!("&ignore_nodes={}", encode(&ignore.join(",")))
        };
        self.post(&format!("/storage_service/remove_node?host_id={}{ignore}", encode(host))).await
    }

    pub async fn exclude(&self, hosts: &[String]) -> Result<(), CallError> {
        self.post(&format!("/storage_service/exclude_node?hosts={}", encode(&hosts.join(",")))).await
    }

    pub async fn await_tablets(&self) -> Result<(), CallError> {
        self.post("/storage_service/quiesce_topology").await
    }

    /// It only begins the change.
    pub async fn enable_raft_topology(&self) -> Result<(), CallError> {
        self.post("/storage_service/raft_topology/upgrade").await
    }

    pub async fn schema_versions(&self) -> Result<Vec<String>, CallError> {
        let url = self.url("/storage_proxy/schema_versions");
        let entries: Vec<SchemaEntry> = self.http.get_json(&url, READ_DEADLINE).await?;
        Ok(entries.into_iter().map(|entry| entry.key).collect())
    }

    /// Of `system` and `system_schema`, or else of all other keyspaces. One that was cut short is replaced.
    pub async fn take_snapshot(&self, tag: &str, of_system: bool) -> Result<(), CallError> {
        let all: Vec<String> = self.get_schema("/storage_service/keyspaces").await?;
        let chosen: Vec<_> =
            all.into_iter().filter(|name| SYSTEM_KEYSPACES.contains(&name.as_str()) == of_system).collect();
        self.drop_snapshot(tag).await?;
        // With no keyspace named, ScyllaDB would take them all.
        if chosen.is_empty() {
            return Ok(());
        }
        self.post(&format!("/storage_service/snapshots?tag={}&kn={}", encode(tag), encode(&chosen.join(","))))
            .await
    }

    /// With an empty tag, ScyllaDB deletes every snapshot.
    pub async fn drop_snapshot(&self, tag: &str) -> Result<(), CallError> {
        let url = self.url(&format!("/storage_service/snapshots?tag={}", encode(tag)));
        self.http.call("DELETE", &url, None, STREAMING_DEADLINE).await.map(drop)
    }

    pub async fn drain(&self) -> Result<(), CallError> {
        self.http.call("POST", &self.url("/storage_service/drain"), None, DRAIN_DEADLINE).await.map(drop)
    }
}
