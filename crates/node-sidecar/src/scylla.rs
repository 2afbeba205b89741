//! ScyllaDB's REST API, on loopback.

use std::net::IpAddr;
use std::time::Duration;

use operator_runtime::http::{CallError, HttpClient};
use reconcile_core::scylla::node::{API_PORT, Answers};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Less than the controller waits for a view, so that it hears of a ScyllaDB that hangs.
const READ_DEADLINE: Duration = Duration::from_secs(4);
/// Leaves ScyllaDB a third of the Pod's grace period to stop in.
const DRAIN_DEADLINE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Scylla(HttpClient);

#[derive(Deserialize)]
struct HostEntry {
    key: IpAddr,
    value: String,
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

    pub async fn drain(&self) -> Result<(), CallError> {
        self.0.call("POST", &url("/storage_service/drain"), None, DRAIN_DEADLINE).await.map(drop)
    }
}
