//! Backups and repairs, judged by the calls that Manager receives.

mod adoption;
mod edits;
mod explained;
mod outages;
mod release;
mod runs;
mod secrets;
mod snapshots;
mod stable;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{Api, Manager, cluster_manifest, condition, elements, eventually, path_of};
use crate::ring::text;

const MEMBER: &str = "db-dc-a-0";
const REGISTER: &str = "POST /clusters";
const UPDATE_REGISTRATION: &str = "PUT /cluster/*";

fn create(task: &str) -> String {
    format!("POST /cluster/*/tasks {task}")
}

fn update(task: &str) -> String {
    format!("PUT /cluster/*/task/*/* {task}")
}

fn stop(task: &str) -> String {
    format!("PUT /cluster/*/task/*/*/stop {task}")
}

fn delete(task: &str) -> String {
    format!("DELETE /cluster/*/task/*/* {task}")
}

/// A cluster of one member that does not opt out.
fn managed(name: &str, backups: &[Value], repairs: &[Value]) -> Value {
    let mut manifest = cluster_manifest(name, &[("a", 1)]);
    manifest["metadata"] = json!({"name": name});
    manifest["spec"]["backups"] = json!(backups);
    manifest["spec"]["repairs"] = json!(repairs);
    manifest
}

/// A backup that will not run during a test, so its status is at rest.
fn idle_backup(name: &str) -> Value {
    json!({"name": name, "cron": "@daily", "startDate": "2099-01-01T00:00:00Z", "location": ["s3:backups"]})
}

/// The status of the backup or repair of this name, or null.
fn task_status<'a>(cluster: &'a Value, name: &str) -> &'a Value {
    let mut tasks = ["backups", "repairs"].into_iter().flat_map(|list| elements(&cluster["status"][list]));
    tasks.find(|task| task["name"] == name).unwrap_or(&Value::Null)
}

impl Api {
    /// Rolls out a cluster that opts out, and waits until Manager can reach its agent. Once it opts in,
    /// the first registration is then one that Manager takes.
    async fn reachable(&self, name: &str) -> Result<()> {
        self.roll_out(&cluster_manifest(name, &[("a", 1)])).await?;
        let host = format!("{name}-client.{}.svc", self.namespace);
        let connect = format!("exec 3<>/dev/tcp/{host}/10001");
        let knock = ["exec", "deployment/scylla-manager", "--", "bash", "-c", &connect];
        eventually("Manager reaches the agent", async || self.managers_home().kubectl(&knock).await.map(drop))
            .await
    }

    /// Waits until the cluster is healthy and idle, and its status has Manager's IDs for the current
    /// spec. Gives them: the cluster's, then its tasks'.
    async fn scheduled(&self, name: &str) -> Result<Vec<String>> {
        let manager = self.manager(name);
        eventually(&format!("{name}'s tasks are scheduled"), async || {
            let cluster = self.get("ScyllaCluster", name).await?;
            let status = &cluster["status"];
            for kind in
                ["ManagerControllerProgressing", "ManagerControllerDegraded", "Progressing", "Degraded"]
            {
                let found = condition(&cluster, kind);
                let is_current = found["observedGeneration"] == cluster["metadata"]["generation"];
                ensure!(is_current && found["status"] == "False", "{kind} in {status:#}");
            }
            ensure!(status["managerId"] == manager.entry().await?["id"], "{status:#}");
            let mut ids = vec![text(&status["managerId"]).to_owned()];
            for task in ["backups", "repairs"].into_iter().flat_map(|list| elements(&cluster["spec"][list])) {
                let name = text(&task["name"]);
                let id = &task_status(&cluster, name)["id"];
                ensure!(*id == manager.task(name).await?["id"], "{name} in {status:#}");
                ids.push(text(id).to_owned());
            }
            Ok(ids)
        })
        .await
    }

    /// Waits for an event of this reason whose message has `words`.
    async fn has_event(&self, reason: &str, words: &str) -> Result<()> {
        eventually(&format!("an event {reason} says {words:?}"), async || {
            let (events, start) = (self.cluster_events().await?, format!("{reason}: "));
            ensure!(
                events.lines().any(|event| event.starts_with(&start) && event.contains(words)),
                "{events}"
            );
            Ok(())
        })
        .await
    }

    /// Waits until both `Degraded` and an event give this reason, with `words`.
    async fn complains(&self, name: &str, reason: &str, words: &str) -> Result<Value> {
        let cluster = self.says(name, "Degraded", &[reason, words]).await?;
        self.has_event(reason, words).await?;
        Ok(cluster)
    }
}

impl Manager {
    /// Lets the controller look again, and checks that the writes after the first `skip` are exactly
    /// these, in any order.
    async fn settles_on(&self, skip: usize, expected: &[impl AsRef<str>]) -> Result<()> {
        self.resyncs(3).await?;
        let mut writes = self.writes().await?.split_off(skip);
        let mut expected: Vec<_> = expected.iter().map(AsRef::as_ref).collect();
        writes.sort();
        expected.sort_unstable();
        ensure!(writes == expected, "Manager received {writes:#?}, not {expected:#?}");
        Ok(())
    }

    /// What the bucket has under this registration's ID: one item for each task.
    async fn snapshots(&self, cluster_id: &str) -> Result<Vec<Value>> {
        let reader = self.entry().await?["id"].take();
        let path =
            format!("/cluster/{}/backups?locations=s3:backups&query_cluster_id={cluster_id}", text(&reader));
        Ok(elements(&self.sctool(http::Method::GET, &path, None).await?).to_vec())
    }

    /// Waits until the cluster is deregistered.
    async fn forgets(&self) -> Result<()> {
        eventually(&format!("{} is deregistered", self.cluster), async || {
            ensure!(self.entries().await?.is_empty(), "it is still there");
            Ok(())
        })
        .await
    }

    /// Lets the controller look again, and checks that it writes nothing.
    async fn stays_quiet(&self) -> Result<()> {
        self.settles_on(self.writes().await?.len(), &[""; 0]).await
    }
}
