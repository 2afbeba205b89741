//! One cluster's tasks in Scylla Manager.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use operator_runtime::CallError;
use reconcile_core::scylla::manager::Call;
pub use reconcile_core::scylla::manager::Task;
use scylla_client::ManagerUrl;
use serde_json::Value;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::object::{Object, count, text};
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
    #[arg(long, value_name = "URL")]
    manager_url: Option<ManagerUrl>,
    /// The CAs to trust an https:// --manager-url by [default: the system's]
    #[arg(long, value_name = "FILE", requires = "manager_url")]
    manager_ca_file: Option<PathBuf>,
}

/// The same flags for a command that only manager-controller calls Manager for. Scripts may still give them.
#[derive(clap::Args)]
pub struct UnusedManagerFlags {
    #[arg(long, hide = true)]
    manager_service: Option<String>,
    #[arg(long, hide = true)]
    manager_url: Option<String>,
    #[arg(long, hide = true)]
    manager_ca_file: Option<String>,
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

pub struct Manager {
    client: scylla_client::Manager,
    /// Where it is, for errors.
    place: String,
    cluster_id: String,
}

impl Manager {
    /// Goes by the ID in the status, since an entry of the same name may be another installation's.
    pub async fn of(kube: &Connection, flags: &ManagerFlags, cluster: &Object) -> Result<Self> {
        let cluster_id =
            cluster.status()["managerId"].as_str().filter(|id| !id.is_empty()).with_context(|| {
                format!(
                    "{cluster} is not registered with Scylla Manager. That takes a ready member, a running \
                 manager-controller, and no annotation {}",
                    scylla_api::labels::MANAGER_OPT_OUT
                )
            })?;
        let (deadline, Service { namespace, name, port }) =
            (kube.request_timeout.unwrap_or(DEADLINE), &flags.manager_service);
        let (place, client) = match &flags.manager_url {
            Some(url) => {
                let client = scylla_client::Manager::at(url, flags.manager_ca_file.as_deref(), deadline);
                (url.0.clone(), client.map_err(anyhow::Error::msg)?)
            }
            None => {
                let service = [namespace, name, port].map(String::clone);
                (
                    format!("{namespace}/{name}"),
                    scylla_client::Manager::behind_service(kube.api.clone(), service, deadline),
                )
            }
        };
        let manager = Self { client, place, cluster_id: cluster_id.to_owned() };
        let entry = manager.blame(manager.client.cluster(cluster_id).await);
        let theirs = entry
            .context(
                "can't find the cluster in Manager. If that runs elsewhere, give --manager-service. If a \
                 NetworkPolicy guards it, use `kubectl port-forward` and --manager-url",
            )?
            .name;
        let ours = format!("{}/{}", cluster.namespace(), cluster.name());
        ensure!(ours == theirs, "the cluster's status.managerId names {theirs:?} in Manager, not {ours}");
        Ok(manager)
    }

    fn blame<T>(&self, answer: Result<T, CallError>) -> Result<T> {
        answer.with_context(|| format!("Manager at {}", self.place))
    }

    pub async fn tasks(&self) -> Result<Vec<Task>> {
        self.blame(self.client.tasks(&self.cluster_id).await)
    }

    /// Edits the task in place, and starts nothing.
    pub async fn update(&self, task: &Task, edit: impl FnOnce(&mut Value)) -> Result<()> {
        let mut whole = self.blame(self.client.task(&self.cluster_id, task).await)?;
        edit(&mut whole);
        self.blame(self.client.call(&Call::new("PUT", &task.path(&self.cluster_id, None), Some(whole))).await)
    }

    /// Gives the ID of the run before.
    pub async fn start(&self, task: &Task) -> Result<String> {
        let last = self.latest_run(task).await?;
        let call = Call::new("PUT", &task.path(&self.cluster_id, Some("start")), None);
        self.blame(self.client.call(&call.with(&[("continue", "false")])).await)?;
        Ok(text(&last["run"]["id"]).to_owned())
    }

    async fn latest_run(&self, task: &Task) -> Result<Value> {
        self.blame(self.client.latest_run(&self.cluster_id, task).await)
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
    }
}
