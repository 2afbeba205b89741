//! The Manager that all tests share. The stand-in logs and intercepts the calls, also to a real one
//! behind it. e2e/stand-ins/README.md describes its control port.

use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Api, Exclusive, elements, eventually, name_of, settings};

const SELECTOR: &str =
    if cfg!(feature = "real") { "app=manager-proxy" } else { "app.kubernetes.io/name=scylla-manager" };
const API_PORT: u16 = 5080;
const CONTROL_PORT: u16 = 7779;
pub const TASKS: &str = "/cluster/*/tasks";
pub const TASK: &str = "/cluster/*/task/*/*";

/// The rule by which an exclusive test has taken Manager down.
static OUTAGE: Mutex<Option<Rule>> = Mutex::new(None);

/// What Manager knows of one cluster.
pub struct Manager {
    home: Api,
    /// `<namespace>/<name>`.
    pub cluster: String,
}

/// One request to Manager's API.
#[derive(Debug, Deserialize)]
pub struct Call {
    pub method: String,
    pub route: String,
    pub cluster: Option<String>,
    pub task: Option<String>,
    /// Absent while the call is held.
    pub status: Option<u16>,
    pub took_effect: bool,
}

/// Intercepts calls until it is ended.
pub struct Rule(String);

impl Api {
    /// The view from Manager's namespace.
    pub fn managers_home(&self) -> Api {
        self.in_namespace(&settings().manager_namespace)
    }

    /// Stores a config for agents, which also leads them to the buckets.
    pub async fn set_agent_config(&self, secret: &str, file: &str) -> Result<()> {
        let data = json!({"scylla-manager-agent.yaml": format!("{}\n{file}", settings().agent_storage)});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret}, "stringData": data});
        self.apply(&secret).await.map(drop)
    }

    pub fn manager(&self, cluster: &str) -> Manager {
        Manager { home: self.managers_home(), cluster: format!("{}/{cluster}", self.namespace) }
    }
}

impl Manager {
    /// The calls about this cluster, oldest first.
    pub async fn calls(&self) -> Result<Vec<Call>> {
        Ok(serde_json::from_value(self.control(Method::GET, &self.scoped("/calls"), None).await?)?)
    }

    /// The calls of every test, with those about no cluster.
    pub async fn all_calls(&self) -> Result<Vec<Call>> {
        Ok(serde_json::from_value(self.control(Method::GET, "/calls", None).await?)?)
    }

    /// Every attempt to change something, as `METHOD route` and the task's name, if any.
    /// Refused registrations are left out: a member is ready a moment before its Service leads to it.
    pub async fn writes(&self) -> Result<Vec<String>> {
        let is_early = |call: &Call| call.route == "/clusters" && call.status == Some(500);
        let writes = self.calls().await?.into_iter().filter(|call| call.method != "GET" && !is_early(call));
        let line = |call: Call| format!("{} {} {}", call.method, call.route, call.task.unwrap_or_default());
        Ok(writes.map(|call| line(call).trim_end().to_owned()).collect())
    }

    /// Waits until the controller has read this cluster's tasks `count` more times. It has acted on
    /// all but the last of those reads by then.
    pub async fn resyncs(&self, count: usize) -> Result<()> {
        let lists = async || {
            let calls = self.calls().await?;
            anyhow::Ok(calls.iter().filter(|call| call.method == "GET" && call.route == TASKS).count())
        };
        let wanted = lists().await? + count;
        eventually(&format!("{} has had {count} resyncs", self.cluster), async || {
            let seen = lists().await?;
            ensure!(seen >= wanted, "{seen} of {wanted} task lists");
            Ok(())
        })
        .await
    }

    /// The registrations under this name, each with its `tasks`.
    pub async fn entries(&self) -> Result<Vec<Value>> {
        let mut entries = elements(&self.read("/clusters").await?).to_vec();
        entries.retain(|entry| entry["name"] == *self.cluster);
        for entry in &mut entries {
            let id = entry["id"].as_str().context("an entry has no ID")?;
            entry["tasks"] = self.read(&format!("/cluster/{id}/tasks?all=true")).await?;
        }
        Ok(entries)
    }

    /// Reads the API past the log of calls and the rules.
    pub async fn read(&self, path: &str) -> Result<Value> {
        self.control(Method::GET, &format!("/api/v1{path}"), None).await
    }

    /// The only registration.
    pub async fn entry(&self) -> Result<Value> {
        let entries = self.entries().await?;
        let [entry] = entries.as_slice() else { bail!("{} registrations", entries.len()) };
        Ok(entry.clone())
    }

    /// The only task of this name, with its `runs`.
    pub async fn task(&self, name: &str) -> Result<Value> {
        let entry = self.entry().await?;
        let tasks = elements(&entry["tasks"]).iter();
        let found: Vec<_> = tasks.filter(|task| task["name"] == name).collect();
        let [task] = found.as_slice() else { bail!("{} tasks named {name}", found.len()) };
        let mut task = (*task).clone();
        task["runs"] = self.read(&format!("{}/history?limit=100", path_of(&task))).await?;
        Ok(task)
    }

    /// Starts a task as `sctool` would, and waits for its success.
    pub async fn run(&self, name: &str) -> Result<()> {
        let before = self.task(name).await?;
        self.sctool(Method::PUT, &format!("{}/start?continue=false", path_of(&before)), None).await?;
        eventually(&format!("{name} has succeeded"), async || {
            let task = self.task(name).await?;
            ensure!(task["success_count"] != before["success_count"], "{}", task["runs"]);
            Ok(())
        })
        .await
    }

    /// Only the stand-in has this, its faults, and [`Self::backdate`].
    pub async fn state(&self) -> Result<Value> {
        self.control(Method::GET, &self.scoped("/state"), None).await
    }

    pub async fn set_faults(&self, faults: Value) -> Result<()> {
        self.control(Method::POST, &self.scoped("/faults"), Some(&faults)).await.map(drop)
    }

    pub async fn backdate(&self, mut ages: Value) -> Result<()> {
        ages["cluster"] = json!(self.cluster);
        self.control(Method::POST, "/backdate", Some(&ages)).await.map(drop)
    }

    /// Leaves Manager as the loss of its store would, as far as this cluster goes.
    pub async fn deregister(&self) -> Result<()> {
        let id = self.entry().await?["id"].as_str().context("an entry has no ID")?.to_owned();
        self.sctool(Method::DELETE, &format!("/cluster/{id}"), None).await.map(drop)
    }

    /// Adds a rule for this cluster's calls alone.
    pub async fn intercept(&self, mut rule: Value) -> Result<Rule> {
        rule["cluster"] = json!(self.cluster);
        self.add_rule(&rule).await
    }

    pub async fn has_caught(&self, rule: &Rule) -> Result<()> {
        eventually("the rule has caught a call", async || {
            if self.control(Method::GET, &rule.0, None).await?["matched"] == 0 {
                bail!("writes {:?}", self.writes().await?);
            }
            Ok(())
        })
        .await
    }

    /// Held writes have landed when this returns.
    pub async fn release(&self, rule: Rule) -> Result<()> {
        self.control(Method::DELETE, &rule.0, None).await.map(drop)
    }

    /// Like [`Self::release`], and may be repeated when its reply is lost.
    pub async fn end_rule(&self, rule: &Rule) -> Result<()> {
        match self.control(Method::DELETE, &rule.0, None).await {
            Err(error) if error.root_cause().to_string().starts_with("404") => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// Calls the API as `sctool` or another operator would. `path` follows `/api/v1`.
    pub async fn sctool(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        self.send(method, API_PORT, &format!("/api/v1{path}"), body).await
    }

    /// Without a `cluster`, the rule catches every test's calls.
    pub async fn add_rule(&self, rule: &Value) -> Result<Rule> {
        Ok(Rule(format!("/rules/{}", self.control(Method::POST, "/rules", Some(rule)).await?["id"])))
    }

    fn scoped(&self, path: &str) -> String {
        format!("{path}?cluster={}", self.cluster)
    }

    async fn control(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        self.send(method, CONTROL_PORT, path, body).await
    }

    async fn send(&self, method: Method, port: u16, path: &str, body: Option<&Value>) -> Result<Value> {
        let pods = self.home.list("Pod", SELECTOR).await?;
        let pod = name_of(pods.first().context("Manager has no Pod")?)?;
        let reply = self.home.pod_http(method, pod, port, path, body).await?;
        let text = reply.text().with_context(|| format!("{path} on Manager"))?;
        Ok(if text.is_empty() { Value::Null } else { serde_json::from_str(&text)? })
    }
}

/// Where Manager's API has a task.
pub fn path_of(task: &Value) -> String {
    let [cluster, kind, id] = ["cluster_id", "type", "id"].map(|key| task[key].as_str().unwrap_or_default());
    format!("/cluster/{cluster}/task/{kind}/{id}")
}

impl Exclusive {
    /// Makes Manager fail every call. Stopping the stand-in's Pod would lose its store.
    pub async fn stop_manager(&self) -> Result<()> {
        let rule = self.manager("").add_rule(&json!({"status": 503})).await?;
        *OUTAGE.lock().expect("no holder panics") = Some(rule);
        Ok(())
    }

    /// Ends the outage, if there is one, and waits for Manager: its node may have been stopped too.
    pub async fn start_manager(&self) -> Result<()> {
        let manager = self.manager("");
        let outage = OUTAGE.lock().expect("no holder panics").take();
        if let Some(rule) = outage {
            manager.release(rule).await?;
        }
        eventually("Manager answers", async || manager.sctool(Method::GET, "/clusters", None).await.map(drop))
            .await
    }
}
