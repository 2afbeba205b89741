//! One member, seen through ScyllaDB's REST API and its log. The stand-in answers as the real one does.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use http::Method;
use operator_runtime::http::{HttpClient, parse_json};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;

use super::{Api, Relay, elements};

const API_PORT: u16 = 10000;
const AGENT_PORT: u16 = 10001;
const FAULT_PORT: u16 = 7777;
const CALL_TIME: Duration = Duration::from_secs(30);
const COMMAND_LINE: &str = "command used: ";

pub struct Member<'a> {
    pub(super) api: &'a Api,
    pub(super) pod: &'a str,
    rest: OnceCell<(Relay, HttpClient)>,
}

/// What a member knows of itself and its ring.
#[derive(Debug)]
pub struct NodeState {
    pub host_id: String,
    pub cluster_name: String,
    pub mode: String,
    pub members: Vec<RingMember>,
}

#[derive(Debug)]
pub struct RingMember {
    pub host_id: String,
    pub address: String,
    /// `joining`, `leaving` or `normal`.
    pub status: &'static str,
    pub live: bool,
}

#[derive(Deserialize)]
struct Entry<T> {
    key: String,
    value: T,
}

/// The log of a member's `scylla` container.
pub struct Log(pub String);

impl Api {
    pub fn member<'a>(&'a self, pod: &'a str) -> Member<'a> {
        Member { api: self, pod, rest: OnceCell::new() }
    }
}

impl Member<'_> {
    /// An answer without a payload reads as null.
    pub async fn call<T: DeserializeOwned>(&self, method: &str, path: &str) -> Result<T> {
        let connect = async || anyhow::Ok((self.api.relay(self.pod, API_PORT).await?, HttpClient::default()));
        let (relay, http) = self.rest.get_or_try_init(connect).await?;
        let reply = http.call(method, &format!("http://{}{path}", relay.address), None, CALL_TIME).await;
        let answer = reply.and_then(|it| parse_json(if it.body().is_empty() { b"null" } else { it.body() }));
        answer.with_context(|| format!("{method} {path} on {}", self.pod))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call("GET", path).await
    }

    pub async fn state(&self) -> Result<NodeState> {
        let hosts: Vec<Entry<String>> = self.get("/storage_service/host_id").await?;
        let live: Vec<String> = self.get("/gossiper/endpoint/live/").await?;
        let joining: Vec<String> = self.get("/storage_service/nodes/joining").await?;
        let leaving: Vec<String> = self.get("/storage_service/nodes/leaving").await?;
        let members = hosts.into_iter().map(|Entry { key: address, value: host_id }| {
            let status = match (joining.contains(&address), leaving.contains(&address)) {
                (true, _) => "joining",
                (_, true) => "leaving",
                _ => "normal",
            };
            RingMember { host_id, status, live: live.contains(&address), address }
        });
        Ok(NodeState {
            host_id: self.get("/storage_service/hostid/local").await?,
            cluster_name: self.get("/storage_service/cluster_name").await?,
            mode: self.get("/storage_service/operation_mode").await?,
            members: members.collect(),
        })
    }

    /// The `datacenter` or `rack` of each host that is up and normal, sorted.
    pub async fn locations(&self, part: &str) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for host in self.state().await?.members.iter().filter(|host| host.live && host.status == "normal") {
            found.push(self.get(&format!("/snitch/{part}?host={}", host.address)).await?);
        }
        found.sort();
        Ok(found)
    }

    /// While tablets move, only the list of tasks tells.
    pub async fn sees_a_decommission(&self) -> Result<bool> {
        let tasks: Vec<Value> = self.get("/task_manager/list_module_tasks/node_ops").await?;
        Ok(tasks.iter().any(|task| task["type"] == "decommission" && task["state"] == "running"))
    }

    /// What ScyllaDB runs with, whether a file or a flag gave it.
    pub async fn setting(&self, name: &str) -> Result<Value> {
        self.get(&format!("/v2/config/{name}")).await
    }

    pub async fn snapshots(&self) -> Result<Vec<String>> {
        let snapshots: Vec<Entry<Value>> = self.get("/storage_service/snapshots").await?;
        let mut tags: Vec<_> = snapshots.into_iter().map(|snapshot| snapshot.key).collect();
        tags.sort();
        Ok(tags)
    }

    pub async fn take_snapshot(&self, tag: &str) -> Result<()> {
        self.call("POST", &format!("/storage_service/snapshots?tag={tag}&kn=test")).await
    }

    /// The tag of the image that it runs.
    pub async fn version(&self) -> Result<String> {
        let pod = self.api.get("Pod", self.pod).await?;
        let image = elements(&pod["spec"]["containers"]).first().and_then(|first| first["image"].as_str());
        Ok(image.and_then(|image| image.rsplit(':').next()).context("it has no image")?.to_owned())
    }

    pub async fn log(&self) -> Result<Log> {
        Ok(Log(self.api.pod_log(self.pod, "scylla", false).await?))
    }

    /// The whole log of the container that runs now, once it has ended.
    pub async fn last_log(&self) -> Result<JoinHandle<Log>> {
        let log = self.api.follow_log(self.pod, "scylla").await?;
        Ok(tokio::spawn(async { Log(log.await) }))
    }

    pub async fn agent_accepts(&self, token: &str) -> Result<()> {
        let relay = self.api.relay(self.pod, AGENT_PORT).await?;
        let url = format!("https://{}/system/uptime_ms", relay.address);
        HttpClient::unverified(token).call("GET", &url, None, CALL_TIME).await?;
        Ok(())
    }

    /// Only for the stand-in. e2e/stand-ins/README.md lists the faults.
    pub async fn set_faults(&self, faults: Value) -> Result<()> {
        self.api
            .pod_http(Method::POST, self.pod, FAULT_PORT, "/faults", Some(&faults))
            .await?
            .text()
            .map(drop)
    }
}

impl Log {
    /// The REST calls that ScyllaDB has logged under this name.
    pub fn calls(&self, name: &str) -> Vec<&str> {
        let texts = self.0.lines().filter_map(|line| Some(line.split_once(" api - ")?.1));
        texts.filter(|text| text.starts_with(name)).collect()
    }

    pub fn has_drained(&self) -> bool {
        !self.calls("drain").is_empty() && self.0.contains("entering DRAINED mode")
    }

    pub fn starts(&self) -> usize {
        self.0.matches(COMMAND_LINE).count()
    }

    /// Those of the last start, by name. One without a value has an empty one.
    pub fn flags(&self) -> BTreeMap<String, String> {
        let line = self.0.lines().rev().find_map(|line| Some(line.split_once(COMMAND_LINE)?.1));
        let flags = line.unwrap_or_default().trim_matches('"').split(" --").skip(1);
        let pairs = flags.map(|flag| flag.split_once(['=', ' ']).unwrap_or((flag, "")));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}
