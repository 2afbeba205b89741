//! Scylla Manager's REST API, for one cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::{Method, Uri};
use operator_runtime::http::{HttpClient, encode, parse_json};
use serde_json::Value;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind::Kind;
use crate::object::{Object, count, items, text};
use crate::terminal::size;
use crate::wait::{Progress, follow};

/// Manager asks every agent, and the bucket, before it answers some calls.
const DEADLINE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct ManagerFlags {
    /// Manager's Service, which is reached through the API server
    #[arg(
        long,
        env = "SCYLLA_MANAGER_SERVICE",
        value_name = "NAMESPACE/NAME[:PORT]",
        default_value = "scylla-manager/scylla-manager:80",
        value_parser = service,
    )]
    pub manager_service: Service,
    /// Reach Manager here instead, such as http://localhost:5080/api/v1
    #[arg(long, value_name = "URL", value_parser = url)]
    manager_url: Option<String>,
}

#[derive(Clone)]
pub struct Service {
    pub namespace: String,
    name: String,
    port: String,
}

fn service(text: &str) -> Result<Service, &'static str> {
    let (namespace, rest) = text.split_once('/').ok_or("write NAMESPACE/NAME, or NAMESPACE/NAME:PORT")?;
    let (name, port) = rest.split_once(':').unwrap_or((rest, "80"));
    Ok(Service { namespace: object_name(namespace)?, name: object_name(name)?, port: object_name(port)? })
}

fn url(text: &str) -> Result<String, &'static str> {
    let is_plain =
        |uri: Uri| uri.scheme_str() == Some("http") && uri.query().is_none() && !text.contains('@');
    let base = text.parse().is_ok_and(is_plain).then(|| text.trim_end_matches('/').to_owned());
    base.ok_or("write a plain HTTP address, such as http://localhost:5080/api/v1")
}

pub struct Manager<'a> {
    kube: &'a Connection,
    flags: &'a ManagerFlags,
    http: HttpClient,
    pub cluster_id: String,
}

/// An item of Manager's task list.
pub struct Task(pub Value);

impl Task {
    pub fn kind(&self) -> &str {
        text(&self.0["type"])
    }

    pub fn name(&self) -> &str {
        text(&self.0["name"])
    }

    pub fn status(&self) -> &str {
        text(&self.0["status"])
    }

    pub fn is_running(&self) -> bool {
        matches!(self.status(), "RUNNING" | "STOPPING")
    }

    fn path(&self) -> String {
        format!("/task/{}/{}", encode(self.kind()), encode(text(&self.0["id"])))
    }
}

impl<'a> Manager<'a> {
    /// Goes by the ID in the status, since an entry of the same name may be another installation's.
    pub async fn of(kube: &'a Connection, flags: &'a ManagerFlags, cluster: &Object) -> Result<Self> {
        let cluster_id =
            cluster.status()["managerId"].as_str().filter(|id| !id.is_empty()).with_context(|| {
                format!(
                    "{cluster} is not registered with Scylla Manager. That takes a ready member, a running \
                 manager-controller, and no annotation {}",
                    scylla_api::labels::MANAGER_OPT_OUT
                )
            })?;
        let manager = Self { kube, flags, http: HttpClient::default(), cluster_id: cluster_id.to_owned() };
        let entry = manager.call(Method::GET, "", None).await;
        let entry = entry
            .context("can't find the cluster in Manager. If that runs elsewhere, give --manager-service")?;
        let (ours, theirs) = (format!("{}/{}", cluster.namespace(), cluster.name()), text(&entry["name"]));
        ensure!(ours == theirs, "the cluster's status.managerId names {theirs:?} in Manager, not {ours}");
        Ok(manager)
    }

    /// `path` follows the cluster's own.
    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let path = format!("/cluster/{}{path}", encode(&self.cluster_id));
        let Service { namespace, name, port } = &self.flags.manager_service;
        let (place, answer) = match &self.flags.manager_url {
            Some(url) => {
                let deadline = self.kube.request_timeout.unwrap_or(DEADLINE);
                (url.clone(), self.http.call(method.as_str(), &format!("{url}{path}"), body, deadline).await)
            }
            None => {
                let path = format!("{}:{port}/proxy/api/v1{path}", Kind::SERVICE.path(namespace, name));
                (format!("{namespace}/{name}"), self.kube.send(method, &path, body, DEADLINE).await)
            }
        };
        let json =
            answer.and_then(|it| if it.body().is_empty() { Ok(Value::Null) } else { parse_json(it.body()) });
        json.with_context(|| format!("Manager at {place}"))
    }

    /// Manager answers `null` for an empty list. Anything else that isn't a list never means "none".
    async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let list: Option<_> = serde_json::from_value(self.call(Method::GET, path, None).await?)
            .ok()
            .context("Manager's answer is not a list")?;
        Ok(list.unwrap_or_default())
    }

    pub async fn tasks(&self) -> Result<Vec<Task>> {
        Ok(self.list("/tasks?all=true").await?.into_iter().map(Task).collect())
    }

    /// Groups of snapshots: one for each cluster, task and set of keyspaces.
    pub async fn snapshots(&self, locations: &[String], of_all_clusters: bool) -> Result<Vec<Value>> {
        let only_ours = format!("&query_cluster_id={}", encode(&self.cluster_id));
        let filter = if of_all_clusters { "" } else { &only_ours };
        self.list(&format!("/backups?locations={}{filter}", encode(&locations.join(",")))).await
    }

    pub async fn create(&self, task: &Value) -> Result<()> {
        self.call(Method::POST, "/tasks", Some(task)).await.map(drop)
    }

    /// Edits the task in place, and starts nothing.
    pub async fn update(&self, task: &Task, edit: impl FnOnce(&mut Value)) -> Result<()> {
        let mut whole = self.call(Method::GET, &task.path(), None).await?;
        ensure!(whole.is_object(), "Manager's answer is not a task");
        edit(&mut whole);
        self.call(Method::PUT, &task.path(), Some(&whole)).await.map(drop)
    }

    pub async fn delete(&self, task: &Task) -> Result<()> {
        self.call(Method::DELETE, &task.path(), None).await.map(drop)
    }

    /// With `resume`, the run goes on where the last one ended. Gives that last run's ID.
    pub async fn start(&self, task: &Task, resume: bool) -> Result<String> {
        let last = self.latest_run(task).await?;
        self.call(Method::PUT, &format!("{}/start?continue={resume}", task.path()), None).await?;
        Ok(text(&last["run"]["id"]).to_owned())
    }

    async fn latest_run(&self, task: &Task) -> Result<Value> {
        self.call(Method::GET, &format!("{}/latest", task.path()), None).await
    }

    /// Shows the progress of the task's latest run, unless that is `earlier_run`, until it ends.
    /// Gives its last progress if it succeeds.
    pub async fn follow_run(&self, task: &Task, title: &str, earlier_run: Option<&str>) -> Result<Value> {
        follow(async || {
            let latest = self.latest_run(task).await?;
            let (run, progress) = (&latest["run"], &latest["progress"]);
            let status = if run["id"].as_str() == earlier_run { "NEW" } else { text(&run["status"]) };
            Ok(match status {
                "DONE" => Progress::Done(progress.clone()),
                "NEW" => Progress::Going(format!("{title}: waiting for Manager to start it")),
                "WAITING" => Progress::Going(format!("{title}: waiting for its window")),
                "RUNNING" | "STOPPING" => Progress::Going(format!("{title}: {}", describe(progress))),
                _ => bail!(
                    "{title} ended with {status}: {}",
                    run["cause"].as_str().unwrap_or("no cause is given")
                ),
            })
        })
        .await
    }
}

fn describe(progress: &Value) -> String {
    let sum =
        |fields: &[&str]| fields.iter().map(|field| count(&progress[field])).fold(0, u64::saturating_add);
    let percent = |done: u64, total: u64| (u128::from(done) * 100 / u128::from(total)).min(100);
    let amount = match (sum(&["size"]), sum(&["token_ranges"])) {
        (0, 0) => "running".to_owned(),
        (0, ranges) => format!("{}% of {ranges} token ranges", percent(sum(&["success"]), ranges)),
        (bytes, _) => {
            format!("{}% of {}", percent(sum(&["uploaded", "skipped", "restored"]), bytes), size(bytes))
        }
    };
    match text(&progress["stage"]) {
        "" => amount,
        stage => format!("{amount}, at the stage {stage}"),
    }
}

/// The given locations, or else those of the cluster's backups. Manager refuses a bucket that comes
/// twice, or counts it twice, so one that comes for several datacenters is given once, for all.
pub fn locations(cluster: &Object, mut given: Vec<String>) -> Result<Vec<String>> {
    if given.is_empty() {
        let declared = items(&cluster.spec()["backups"]).iter().flat_map(|backup| items(&backup["location"]));
        given.extend(declared.map(|location| text(location).to_owned()));
    }
    let given = once_each(&given);
    ensure!(
        !given.is_empty(),
        "{cluster} has no backup to take a location from. Give --location, such as s3:my-bucket"
    );
    Ok(given)
}

fn once_each(locations: &[String]) -> Vec<String> {
    let mut by_bucket = BTreeMap::new();
    for location in locations {
        let bucket = location.split_once(':').map(|(_, rest)| rest).filter(|rest| rest.contains(':'));
        let bucket = bucket.unwrap_or(location);
        let kept = by_bucket.entry(bucket).or_insert(location.as_str());
        if kept != location {
            *kept = bucket;
        }
    }
    by_bucket.into_values().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bucket_is_given_once() {
        let given = ["dc1:s3:a", "s3:a", "dc1:s3:b", "dc2:s3:b", "dc1:s3:c", "dc1:s3:c", "gcs:a"];
        assert_eq!(once_each(&given.map(str::to_owned)), ["gcs:a", "s3:a", "s3:b", "dc1:s3:c"]);
    }

    #[test]
    fn progress_is_told_for_each_type_of_task() {
        for (progress, words) in [
            (json!(null), "running"),
            (
                json!({"stage": "UPLOAD", "size": 2048, "uploaded": 512, "skipped": 512}),
                "50% of 2.0 KiB, at the stage UPLOAD",
            ),
            (json!({"size": 4, "downloaded": 4, "restored": 1}), "25% of 4 B"),
            (json!({"token_ranges": 8, "success": 6}), "75% of 8 token ranges"),
            (json!({"size": 1, "uploaded": u64::MAX, "skipped": 1}), "100% of 1 B"),
        ] {
            assert_eq!(describe(&progress), words);
        }
    }

    #[test]
    fn an_address_cannot_lead_elsewhere() {
        assert_eq!(service("ops/manager").unwrap().port, "80");
        for bad in ["manager", "ops/", "ops/a/../b", "ops/a:80/x"] {
            assert!(service(bad).is_err(), "{bad}");
        }
        for bad in ["https://host/api/v1", "host:5080", "http://user:pass@host", "http://host/?a"] {
            assert!(url(bad).is_err(), "{bad}");
        }
    }
}
