//! The control port of the ScyllaDB stand-in, which e2e/stand-ins/README.md describes.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Api;

const CONTROL_PORT: u16 = 7777;

pub type Rows = BTreeMap<String, String>;

/// The stand-in in one member's Pod.
pub struct StandIn<'a> {
    api: &'a Api,
    pod: &'a str,
}

/// What a member knows of itself and its ring.
#[derive(Debug, Deserialize)]
pub struct NodeState {
    pub host_id: Option<String>,
    /// Two of these in one cluster mean a split ring.
    pub ring_id: Option<String>,
    pub cluster_name: String,
    pub mode: String,
    pub members: Vec<RingMember>,
    /// Starts of the database on this volume.
    pub starts: u32,
    /// The release of each of those.
    pub versions: Vec<String>,
    pub previous_stop_drained: bool,
    pub flags: Value,
    pub config: Value,
    /// The keyspaces in each snapshot on this volume, by tag.
    pub snapshots: BTreeMap<String, Vec<String>>,
    pub snapshots_taken: Vec<SnapshotTaken>,
}

#[derive(Debug, Deserialize)]
pub struct SnapshotTaken {
    pub tag: String,
    pub keyspaces: Vec<String>,
    pub version: String,
}

#[derive(Debug, Deserialize)]
pub struct RingMember {
    pub host_id: String,
    pub dc: String,
    pub rack: String,
    pub status: String,
    pub live: bool,
}

impl Api {
    pub fn stand_in<'a>(&'a self, pod: &'a str) -> StandIn<'a> {
        StandIn { api: self, pod }
    }
}

impl StandIn<'_> {
    pub async fn state(&self) -> Result<NodeState> {
        self.get("/state").await
    }

    /// Reads every row, at quorum.
    pub async fn read_rows(&self) -> Result<Rows> {
        self.get("/rows").await
    }

    pub async fn write_rows(&self, rows: &Rows) -> Result<()> {
        self.post("/rows", &json!(rows)).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let body = self.call(Method::GET, path, None).await?;
        serde_json::from_str(&body).with_context(|| format!("{path} on {} gave {body}", self.pod))
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<()> {
        self.call(Method::POST, path, Some(body)).await.map(drop)
    }

    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<String> {
        let reply = self.api.pod_http(method, self.pod, CONTROL_PORT, path, body).await?;
        reply.text().with_context(|| format!("{path} on {}", self.pod))
    }
}
