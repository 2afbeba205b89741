//! Faults that every test in the cluster would feel.

use std::ops::Deref;

use anyhow::{Context, Result};
use serde_json::Value;

use super::commands::hack;
use super::{Api, Test, dump, settings};

/// A test that has the cluster to itself. Only such a test can reach these faults.
pub struct Exclusive(pub(super) Test);

impl Deref for Exclusive {
    type Target = Test;

    fn deref(&self) -> &Test {
        &self.0
    }
}

impl Exclusive {
    /// Cuts the node's power. Its disk stays.
    pub async fn stop_node(&self, node: &str) -> Result<()> {
        hack("cluster", &["stop-node", node]).await.map(drop)
    }

    pub async fn start_node(&self, node: &str) -> Result<()> {
        hack("cluster", &["start-node", node]).await.map(drop)
    }

    /// Runs a command on a node, which needs no API server.
    pub async fn on_node(&self, node: &str, command: &[&str]) -> Result<String> {
        hack("cluster", &[&["on-node", node], command].concat()).await
    }

    /// Sends SIGKILL to the container of this status. Deleting the Pod, even by force, would begin with SIGTERM.
    pub async fn kill_container(&self, pod: &Value, status: &Value) -> Result<()> {
        let node = pod["spec"]["nodeName"].as_str().context("the Pod has no node")?;
        let id = status["containerID"].as_str().context("the container has not started")?;
        let task = id.trim_start_matches("containerd://");
        let kill = ["ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "KILL", task];
        self.on_node(node, &kill).await.map(drop)
    }

    pub async fn stop_api_server(&self) -> Result<()> {
        hack("cluster", &["stop-api"]).await.map(drop)
    }

    pub async fn start_api_server(&self) -> Result<()> {
        hack("cluster", &["start-api"]).await.map(drop)
    }

    /// Installs the operator as `make e2e` does, with its CRD, over whatever is there.
    pub async fn restore_operator(&self) -> Result<()> {
        // A test may have installed it in its own namespace instead.
        self.helm(&["uninstall", &settings().operator_release, "--ignore-not-found", "--wait"]).await?;
        hack("install-operator", &[]).await.map(drop)
    }

    pub async fn install_last_release(&self) -> Result<()> {
        // It would take the security off the clusters of other namespaces.
        let installation = self.get("Namespace", "kube-system").await?["metadata"]["uid"].take();
        let installation = installation.as_str().context("it has no UID")?;
        let values =
            format!("watchNamespaces={{{}}},managerController.installationId={installation}", self.namespace);
        hack("install-operator", &["last-release", "--set", &values]).await.map(drop)
    }

    /// Runs `body` with the same namespace in another Kubernetes cluster, whose Pods reach those of this one.
    pub async fn with_second_cluster(&self, body: impl AsyncFnOnce(&Api) -> Result<()>) -> Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, hack("second-cluster", &["up"]).await?)?;
        let other = Api::connect_by(Some(file.path().display().to_string()), &self.namespace).await?;
        other.kubectl(&["create", "namespace", &self.namespace]).await?;
        let outcome = body(&other).await;
        if let Err(failure) = &outcome {
            _ = dump::write(&other, &settings().artifacts.join("second-cluster"), failure).await;
        }
        outcome.and(hack("second-cluster", &["down"]).await.map(drop))
    }

    /// Runs `body` with one more Node, `vm`, which is a virtual machine.
    pub async fn with_vm(&self, body: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
        hack("vm-node", &["up"]).await?;
        let outcome = body().await;
        if let Err(failure) = &outcome {
            let folder = settings().artifacts.join(format!("vm-{}", self.namespace));
            _ = dump::write(&self.in_namespace("scylla-operator-node-tuning"), &folder, failure).await;
        }
        outcome.and(hack("vm-node", &["down"]).await.map(drop))
    }

    pub(super) async fn resume_cluster(&self) -> Result<()> {
        hack("cluster", &["resume"]).await.map(drop)
    }
}
