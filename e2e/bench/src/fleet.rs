//! A fleet on a control plane with no workers, so that no Pod starts and the cost is the controller's own.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use futures::channel::mpsc;
use futures::{StreamExt, TryStreamExt};
use operator_runtime::api::KubeApi;
use operator_runtime::changes::{Change, follow_changes};
use operator_runtime::{Key, Selector};
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::observed::FIELD_MANAGER;
use reconcile_core::{ObjectKind, extract_owned, managed_fields};
use serde_json::Value;

use crate::process::{Launch, PATIENCE};
use crate::setting::{AT_ONCE, NAMESPACE, add_unrelated_objects, connect, create_cluster};
use crate::show;

/// The cluster that is made before the clock starts. No other text in its objects has this word.
const SPECIMEN: &str = "specimen";
/// After this, a cluster says that its Pod can't be scheduled. Those writes belong to its creation.
const UNTIL_UNSCHEDULABLE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    clusters: usize,
    #[arg(long)]
    unrelated: usize,
    /// The file with the objects of one cluster.
    #[arg(long)]
    objects: PathBuf,
}

pub async fn measure(launch: &Launch, options: &Options) -> Result<()> {
    let api = connect().await?;
    let controller = launch.start(&[]).await?;
    show("idle_rss_mib", controller.memory_mib("VmRSS")?);
    controller.stop().await?;
    add_unrelated_objects(&api, options.unrelated).await?;
    let controller = launch.start(&[]).await?;
    show("idle_rss_mib, with unrelated objects", controller.memory_mib("VmRSS")?);

    create_cluster(&api, &Key::new(NAMESPACE, SPECIMEN), &[]).await?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let (writes, cpu) = (controller.settle().await?, controller.cpu_seconds()?);
    let objects = applied_objects(&api).await?;
    show("objects_per_cluster", objects.len() as f64);
    fs::write(&options.objects, Value::from(objects).to_string())?;

    show("fleet_s", time_fleet(&api, options.clusters, async |_| Ok(())).await?);
    tokio::time::sleep(UNTIL_UNSCHEDULABLE).await;
    show("writes_per_cluster", (controller.settle().await? - writes) as f64 / options.clusters as f64);
    show("fleet_cpu_s", controller.cpu_seconds()? - cpu);
    controller.rest().await
}

pub async fn apply_plainly(options: &Options) -> Result<()> {
    let (api, specimen) = (connect().await?, fs::read_to_string(&options.objects)?);
    add_unrelated_objects(&api, options.unrelated).await?;
    let apply_objects = async |cluster: Value| {
        let name = cluster["metadata"]["name"].as_str().context("a cluster has no name")?;
        for mut object in serde_json::from_str::<Vec<Value>>(&specimen.replace(SPECIMEN, name))? {
            if let Some(owner) = object.pointer_mut("/metadata/ownerReferences/0/uid") {
                *owner = cluster["metadata"]["uid"].clone();
            }
            let kind = Kind::ALL.iter().find(|kind| object["kind"] == kind.to_string()).context("no kind")?;
            let name = object["metadata"]["name"].as_str().context("an object has no name")?.to_owned();
            api.objects(*kind, NAMESPACE).apply(&name, object, None).await?;
        }
        Ok(())
    };
    show("plain_apply_s", time_fleet(&api, options.clusters, apply_objects).await?);
    Ok(())
}

/// What the controller has applied, with the StatefulSet last.
async fn applied_objects(api: &KubeApi) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for &kind in Kind::ALL {
        let read = |object: Value| {
            let mut applied = extract_owned(&object, managed_fields(&object, FIELD_MANAGER.name, None)?);
            applied["apiVersion"] = kind.resource().api_version.into();
            applied["kind"] = kind.to_string().into();
            applied["metadata"]["name"] = object["metadata"]["name"].clone();
            Some(applied)
        };
        objects.extend(api.objects(kind, NAMESPACE).list(&Selector::default(), read).await?);
    }
    Ok(objects)
}

/// Seconds from the first ScyllaCluster's creation until each has its StatefulSet.
async fn time_fleet(api: &KubeApi, count: usize, equip: impl AsyncFn(Value) -> Result<()>) -> Result<f64> {
    let (sets, (seen, mut changes)) = (Kind::StatefulSet.resource(), mpsc::unbounded());
    let watch = follow_changes(api, sets, NAMESPACE, "", |change| _ = seen.unbounded_send(change));
    let work = async {
        // The first change tells that the watch has begun.
        changes.next().await;
        let (started, (created, clusters)) = (Instant::now(), mpsc::unbounded());
        let create = async move {
            for number in 0..count {
                created.unbounded_send(
                    create_cluster(api, &Key::new(NAMESPACE, &format!("db-{number}")), &[]).await,
                )?;
            }
            anyhow::Ok(())
        };
        tokio::try_join!(create, clusters.try_for_each_concurrent(AT_ONCE, |cluster| equip(cluster)))?;
        let mut missing: BTreeSet<_> = (0..count).map(|number| format!("db-{number}-dc-a")).collect();
        while !missing.is_empty() {
            match changes.next().await {
                Some(Change::Object(key)) => missing.remove(&key.name),
                _ => return Err(anyhow!("the watch of StatefulSets has a gap")),
            };
        }
        Ok(started.elapsed().as_secs_f64())
    };
    tokio::select! {
        () = watch => Err(anyhow!("the watch has ended")),
        seconds = tokio::time::timeout(PATIENCE, work) => seconds?,
    }
}
