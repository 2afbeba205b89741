//! Keeps ScyllaClusters, and their backups and repairs, in step with Scylla Manager.

mod backups;
mod cluster_list;
mod controller;
mod counts;
mod memory;
mod metrics;
mod reconcile;
mod resync;
mod settings;
mod task_objects;
mod writes;

use anyhow::Context;
use clap::Parser;
use operator_runtime::api::KubeApi;
use operator_runtime::{Runtime, resource};
use scylla_api::k8s_openapi::api::core::v1::Namespace;

use controller::Controller;
use settings::Settings;

/// Writes run outside of this limit, so it only bounds reads.
const CONCURRENCY: usize = 32;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    let runtime = Runtime::<Controller>::start(&settings.common).await?;
    let installation = installation_id(&settings, &runtime.context.api).await?;
    let namespaces = &settings.common.watch_namespaces;
    tracing::info!(installation, manager = settings.manager_url.0, "Watching ScyllaClusters in {namespaces}");
    let controller =
        Controller::new(settings, installation, runtime.context.clone()).map_err(anyhow::Error::msg)?;
    runtime.run(controller, CONCURRENCY).await;
    Ok(())
}

/// `kube-system` lasts as long as the Kubernetes cluster does, whatever is reinstalled.
async fn installation_id(settings: &Settings, api: &KubeApi) -> anyhow::Result<String> {
    if !settings.installation_id.is_empty() {
        return Ok(settings.installation_id.clone());
    }
    // A Role can let us read its own namespace, but no other.
    let name = if settings.common.watch_namespaces.are_all() { "kube-system" } else { api.own_namespace() };
    let failure =
        || format!("Can't read the UID of the namespace {name}; allow that, or set --installation-id");
    let namespace = api.objects(resource::<Namespace>(), "").get(name).await.with_context(failure)?;
    namespace.and_then(|found| Some(found["metadata"]["uid"].as_str()?.to_owned())).with_context(failure)
}
