//! Killing, stopping and starting the cluster controller.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::api::name_of;
use super::commands::hack;
use super::{Api, Exclusive, eventually, settings};

const SELECTOR: &str = "app.kubernetes.io/component=cluster-controller";

impl Api {
    /// The view from the operator's namespace.
    pub fn operator(&self) -> Api {
        self.in_namespace(&settings().operator_namespace)
    }

    /// Waits until this namespace has one controller Pod, and it runs.
    pub async fn running_controller(&self) -> Result<Value> {
        eventually("the controller runs", async || {
            let pods = self.list("Pod", SELECTOR).await?;
            let [pod] = pods.as_slice() else { bail!("{} Pods", pods.len()) };
            ensure!(pod["metadata"]["deletionTimestamp"].is_null(), "its Pod is being deleted");
            ensure!(container(pod)["state"]["running"].is_object(), "{:#}", pod["status"]);
            Ok(pod.clone())
        })
        .await
    }
}

impl Exclusive {
    /// Sends SIGKILL, and waits until the kubelet has seen the death. The kubelet restarts it.
    pub async fn kill_controller(&self) -> Result<()> {
        let operator = self.operator();
        let pod = operator.running_controller().await?;
        let node = pod["spec"]["nodeName"].as_str().context("the controller has no node")?;
        let id = container(&pod)["containerID"].as_str().context("the controller has no container")?;
        // Deleting the Pod, even by force, would begin with SIGTERM.
        let task = id.trim_start_matches("containerd://");
        let kill =
            ["on-node", node, "ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "KILL", task];
        hack("cluster", &kill).await?;
        eventually("the controller has died of SIGKILL", async || {
            let now = operator.get("Pod", name_of(&pod)?).await?;
            let ends = ["state", "lastState"].map(|state| &container(&now)[state]["terminated"]);
            let killed = ends.iter().any(|end| end["containerID"] == id && end["exitCode"] == 128 + 9);
            ensure!(killed, "{:#}", container(&now));
            Ok(())
        })
        .await
    }

    /// Scales the controller to nothing, and waits until its Pod is gone.
    pub async fn stop_controller(&self) -> Result<()> {
        self.scale_controller(0).await?;
        eventually("the controller has stopped", async || {
            ensure!(self.operator().list("Pod", SELECTOR).await?.is_empty(), "its Pod is still there");
            Ok(())
        })
        .await
    }

    pub async fn start_controller(&self) -> Result<()> {
        self.scale_controller(1).await?;
        self.operator().running_controller().await.map(drop)
    }

    async fn scale_controller(&self, replicas: u32) -> Result<()> {
        let operator = self.operator();
        let deployments = operator.list("Deployment", SELECTOR).await?;
        let name = name_of(deployments.first().context("the controller has no Deployment")?)?;
        operator.patch("Deployment", name, &json!({"spec": {"replicas": replicas}})).await.map(drop)
    }
}

fn container(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}
