//! ScyllaDB's REST API, on loopback.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use operator_runtime::http::{CallError, HttpClient, encode};
use reconcile_core::scylla::node::{API_PORT, Answers};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

/// Less than the controller waits for a view, so that it hears of a ScyllaDB that hangs.
const READ_DEADLINE: Duration = Duration::from_secs(4);
/// Leaves ScyllaDB a third of the Pod's grace period to stop in.
const DRAIN_DEADLINE: Duration = Duration::from_secs(600);
const SCHEMA_DEADLINE: Duration = Duration::from_secs(60);
/// A call that outlasts this is made again, and is told that it is still in progress.
const STREAMING_DEADLINE: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Default)]
pub struct Scylla(HttpClient);

#[derive(Deserialize)]
struct HostEntry {
    key: IpAddr,
    value: String,
}

#[derive(Deserialize)]
struct TokenRange {
    endpoints: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeTask {
    #[serde(rename = "type")]
    kind: String,
    state: String,
    entity: Option<String>,
}

fn url(path: &str) -> String {
    format!("http://127.0.0.1:{API_PORT}{path}")
}

impl Scylla {
    /// Errors are normal here: routes appear one by one during boot, and fail after a drain.
    async fn get<T: DeserializeOwned>(&self, path: &str) -> Option<T> {
        let answer = self.0.get_json(&url(path), READ_DEADLINE).await;
        answer.inspect_err(|error| tracing::debug!("GET {path}: {error}")).ok()
    }

    pub async fn answers(&self) -> bool {
        self.get::<f64>("/system/uptime_ms").await.is_some()
    }

    /// Empty before 6.2, where the route or the task's host is missing.
    pub async fn decommissioning_hosts(&self) -> BTreeSet<String> {
        let tasks: Vec<NodeTask> =
            self.get("/task_manager/list_module_tasks/node_ops").await.unwrap_or_default();
        let is_unfinished = |task: &NodeTask| {
            task.kind == "decommission" && matches!(task.state.as_str(), "created" | "running")
        };
        tasks.into_iter().filter(is_unfinished).filter_map(|task| task.entity).collect()
    }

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

    async fn post(&self, path: &str) -> Result<(), CallError> {
        self.0.call("POST", &url(path), None, STREAMING_DEADLINE).await.map(drop)
    }

    /// Tablets clean up after themselves, and ScyllaDB guards their replication.
    async fn vnode_keyspaces(&self, kind: &str) -> Result<Vec<String>, CallError> {
        self.0
            .get_json(
                &url(&format!("/storage_service/keyspaces?type={kind}&replication=vnodes")),
                SCHEMA_DEADLINE,
            )
            .await
    }

    /// How many replicas each user keyspace with vnodes has now.
    pub async fn replica_counts(&self) -> Result<Vec<(String, usize)>, CallError> {
        let mut counts = Vec::new();
        for keyspace in self.vnode_keyspaces("user").await? {
            let path = format!("/storage_service/describe_ring/{}", encode(&keyspace));
            let ranges: Vec<TokenRange> = self.0.get_json(&url(&path), SCHEMA_DEADLINE).await?;
            counts
                .push((keyspace, ranges.iter().map(|range| range.endpoints.len()).max().unwrap_or_default()));
        }
        Ok(counts)
    }

    pub async fn clean_up(&self) -> Result<(), CallError> {
        for keyspace in self.vnode_keyspaces("non_local_strategy").await? {
            self.post(&format!("/storage_service/keyspace_cleanup/{}", encode(&keyspace))).await?;
        }
        Ok(())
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

    pub async fn drain(&self) -> Result<(), CallError> {
        self.0.call("POST", &url("/storage_service/drain"), None, DRAIN_DEADLINE).await.map(drop)
    }
}
