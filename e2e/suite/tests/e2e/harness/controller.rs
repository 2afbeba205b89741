//! Killing, stopping and starting the controllers.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::api::name_of;
use super::{Api, Exclusive, eventually, settings};

#[derive(Clone, Copy)]
pub enum Controller {
    Cluster,
    Manager,
    Monitoring,
    Node,
    Schema,
}

impl Controller {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cluster => "cluster-controller",
            Self::Manager => "manager-controller",
            Self::Monitoring => "monitoring-controller",
            Self::Node => "node-controller",
            Self::Schema => "schema-controller",
        }
    }

    fn selector(self) -> String {
        format!("app.kubernetes.io/component={}", self.name())
    }
}

impl Api {
    /// The view from the operator's namespace.
    pub fn operator(&self) -> Api {
        self.in_namespace(&settings().operator_namespace)
    }

    /// Waits until this namespace has one Pod of the controller, and it runs.
    pub async fn running_controller(&self, which: Controller) -> Result<Value> {
        eventually("the controller runs", async || {
            let pods = self.list("Pod", &which.selector()).await?;
            let [pod] = pods.as_slice() else { bail!("{} Pods", pods.len()) };
            ensure!(pod["metadata"]["deletionTimestamp"].is_null(), "its Pod is being deleted");
            ensure!(container(pod)["state"]["running"].is_object(), "{:#}", pod["status"]);
            Ok(pod.clone())
        })
        .await
    }

    /// What the installed controller has logged since it last started.
    pub async fn controller_log(&self, which: Controller) -> Result<String> {
        let operator = self.operator();
        let pod = operator.running_controller(which).await?;
        operator.pod_log(name_of(&pod)?, which.name(), false).await
    }
}

impl Exclusive {
    /// Sends SIGKILL, and waits until the kubelet has seen the death. The kubelet restarts it.
    pub async fn kill_controller(&self, which: Controller) -> Result<()> {
        let operator = self.operator();
        let pod = operator.running_controller(which).await?;
        let id = &container(&pod)["containerID"];
        self.kill_container(&pod, container(&pod)).await?;
        eventually("the controller has died of SIGKILL", async || {
            let now = operator.get("Pod", name_of(&pod)?).await?;
            let ends = ["state", "lastState"].map(|state| &container(&now)[state]["terminated"]);
            let killed = ends.iter().any(|end| end["containerID"] == *id && end["exitCode"] == 128 + 9);
            ensure!(killed, "{:#}", container(&now));
            Ok(())
        })
        .await
    }

    /// Scales the controller to nothing, and waits until its Pod is gone.
    pub async fn stop_controller(&self, which: Controller) -> Result<()> {
        self.scale_controller(which, 0).await?;
        self.controller_is_gone(which).await
    }

    pub async fn controller_is_gone(&self, which: Controller) -> Result<()> {
        eventually("the controller has stopped", async || {
            ensure!(
                self.operator().list("Pod", &which.selector()).await?.is_empty(),
                "its Pod is still there"
            );
            Ok(())
        })
        .await
    }

    pub async fn start_controller(&self, which: Controller) -> Result<()> {
        self.scale_controller(which, 1).await?;
        self.operator().running_controller(which).await.map(drop)
    }

    async fn scale_controller(&self, which: Controller, replicas: u32) -> Result<()> {
        let operator = self.operator();
        let deployments = operator.list("Deployment", &which.selector()).await?;
        let name = name_of(deployments.first().context("the controller has no Deployment")?)?;
        operator.patch("Deployment", name, &json!({"spec": {"replicas": replicas}})).await.map(drop)
    }
}

fn container(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}
