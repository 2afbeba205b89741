//! A fleet whose members run. Kubernetes' control plane is real, and the kubelet and the sidecars are simulated.

mod kubelet;
mod members;
mod sidecars;
mod volumes;

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use operator_runtime::api::KubeApi;
use operator_runtime::cache::Cache;
use operator_runtime::{Key, Selector};
use reconcile_core::ObjectKind;
use reconcile_core::scylla::{CLUSTER, Kind};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::process::{Controller, Launch, PATIENCE};
use crate::setting::{AT_ONCE, create_cluster, create_namespace};
use crate::show;
use members::Members;

/// For each Pod, Kubernetes' own controllers go through all Services and budgets of its namespace.
const CLUSTERS_PER_NAMESPACE: usize = 200;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    clusters: usize,
    /// Of each cluster.
    #[arg(long)]
    members: i32,
    /// How many members of each cluster are to restart.
    #[arg(long)]
    restarts: usize,
}

pub async fn measure(launch: &Launch, options: &Options) -> Result<()> {
    let (api, members) = (KubeApi::connect("bench").await?, Members::default());
    tokio::select! {
        ended = kubelet::run(&api, &members) => ended,
        () = follow_budgets(&api, &members) => bail!("the watch of budgets has ended"),
        ended = volumes::provision(&api) => ended,
        ended = sidecars::serve(members.clone()) => ended,
        measured = tokio::time::timeout(PATIENCE, drive(&api, launch, options, &members)) => measured?,
    }
}

/// Kubernetes opens a budget some time after its Pods are Ready, and refuses an eviction until then.
async fn follow_budgets(api: &KubeApi, members: &Members) {
    let budgets = Cache::new(Kind::PodDisruptionBudget.resource(), |budget| {
        Some((Key::of(budget).name, budget["status"]["disruptionsAllowed"].as_u64() > Some(0)))
    });
    let note = |key: Key| {
        let is_open = budgets.get(&key).is_some_and(|is_open| *is_open);
        members.lock().note_budget(key.name, is_open);
    };
    budgets.follow(api, "", &Selector::default(), note).await;
}

async fn drive(api: &KubeApi, launch: &Launch, options: &Options, members: &Members) -> Result<()> {
    let controller = launch.start(&["--sidecar-route=direct", "--metrics-address=127.0.0.1:0"]).await?;
    let datacenter = simulator::spec(&[("a", options.members)])["datacenter"].clone();
    let spec = [
        ("datacenter", datacenter),
        ("version", "2026.2.0".into()),
        ("enableParallelNodeOperations", true.into()),
    ];
    for first in (0..options.clusters).step_by(CLUSTERS_PER_NAMESPACE) {
        create_namespace(api, &cluster_key(first).namespace).await?;
    }
    for_each_cluster(options, async |key| create_cluster(api, key, &spec).await).await?;
    while members.count_up() < options.clusters * usize::try_from(options.members)? {
        sleep(Duration::from_secs(1)).await;
    }
    controller.settle().await?;
    let is_ready = |cluster: Value| (cluster["status"]["state"] == "Ready").then_some(());
    let ready = api.objects(CLUSTER, "").list(&Selector::default(), is_ready).await?.len();
    ensure!(ready == options.clusters, "only {ready} clusters have become Ready");
    show("creation_cpu_s", controller.cpu_seconds()?);
    controller.rest().await?;
    if options.restarts > 0 { roll(api, &controller, options, members).await } else { Ok(()) }
}

/// No two have the same name, so the kubelet and the sidecars go by names alone.
fn cluster_key(number: usize) -> Key {
    Key { namespace: format!("fleet-{}", number / CLUSTERS_PER_NAMESPACE), name: format!("db-{number}") }
}

async fn for_each_cluster(options: &Options, write: impl AsyncFn(&Key) -> Result<Value>) -> Result<()> {
    let write = async |number| write(&cluster_key(number)).await.map(drop);
    stream::iter(0..options.clusters).map(write).buffer_unordered(AT_ONCE).try_collect().await
}

/// Edits all clusters at once, and follows their restarts.
async fn roll(
    api: &KubeApi,
    controller: &Controller<'_>,
    options: &Options,
    members: &Members,
) -> Result<()> {
    let (earlier, cpu, edited) = (controller.requests()?, controller.cpu_seconds()?, Instant::now());
    let edit = async |Key { namespace, name }: &Key| {
        let spec = json!({"forceRedeploymentReason": "bench"});
        let edit = json!({"apiVersion": CLUSTER.api_version, "kind": CLUSTER.kind, "metadata": {"name": name}, "spec": spec});
        Ok(api.objects(CLUSTER, namespace).apply(name, edit, None).await?)
    };
    for_each_cluster(options, edit).await?;
    let restarts = options.clusters * options.restarts;
    while members.lock().restarts < restarts {
        sleep(Duration::from_millis(100)).await;
    }
    // For the writes that follow the last one.
    sleep(Duration::from_secs(2)).await;

    let mut delays = members.lock().delays.clone();
    let began = members.lock().last_first_stop;
    delays.sort();
    let percentile = |rank: usize| {
        let delay = delays.get((delays.len() * rank).div_ceil(100).saturating_sub(1));
        delay.map(Duration::as_secs_f64).ok_or_else(|| anyhow!("no restart has followed another"))
    };
    show("all_are_rolling_s", began.map_or(f64::NAN, |at| (at - edited).as_secs_f64()));
    show("next_eviction_s, median", percentile(50)?);
    show("next_eviction_s, 90th percentile", percentile(90)?);
    show("next_eviction_s, 99th percentile", percentile(99)?);
    show("cpu_per_restart_ms", (controller.cpu_seconds()? - cpu) * 1000.0 / restarts as f64);
    show("rss_mib, after the restarts", controller.memory_mib("VmRSS")?);
    show("peak_rss_mib, with the restarts", controller.memory_mib("VmHWM")?);
    let mut requests = controller.requests()?;
    requests.iter_mut().for_each(|(kind, count)| *count -= earlier.get(kind).unwrap_or(&0));
    show("requests_per_restart", requests.values().sum::<usize>() as f64 / restarts as f64);
    for ((verb, resource), count) in requests.into_iter().filter(|(_, count)| *count > 0) {
        show(&format!("  {verb} {resource}"), count as f64 / restarts as f64);
    }
    Ok(())
}
