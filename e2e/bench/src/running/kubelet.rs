//! One Node that has room for all, and a kubelet that only reports. Each volume holds its member's data from the
//! start, so no member joins.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::channel::mpsc;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use operator_runtime::api::KubeApi;
use operator_runtime::cache::Cache;
use operator_runtime::{Key, Selector, resource};
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::observed::Object;
use reconcile_core::{Action, ObjectKind};
use scylla_protocol::{HostRecord, Membership, Phase};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::members::{Members, Pod};

pub const NODE: &str = "machine";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
const HEARTBEAT: Duration = Duration::from_secs(10);
const DRAIN: Duration = Duration::from_secs(3);
const SANDBOX: Duration = Duration::from_secs(2);
/// A member takes from 15 to 45 seconds to boot again.
const BOOT_MILLISECONDS: std::ops::Range<u64> = 15_000..45_000;

pub async fn run(api: &KubeApi, members: &Members) -> Result<()> {
    let pods = Cache::new(Kind::Pod.resource(), |json| {
        let (Key { namespace, name }, metadata) = (Key::of(json), &json["metadata"]);
        let pod = Pod {
            cluster: Object::cluster_of(json)?.to_owned(),
            namespace,
            name: name.clone(),
            uid: metadata["uid"].as_str()?.to_owned(),
            is_deleting: metadata["deletionTimestamp"].is_string(),
        };
        Some((name, pod))
    });
    let ((sender, changes), mut seen) = (mpsc::unbounded(), HashSet::new());
    let own = Selector::fields(format!("spec.nodeName={NODE}"));
    let watch = pods.follow(api, "", &own, |key| {
        let news = pods.get(&key).filter(|pod| seen.insert((pod.uid.clone(), pod.is_deleting)));
        news.inspect(|pod| _ = sender.unbounded_send(Pod::clone(pod)));
    });
    let work = changes.map(Ok).try_for_each_concurrent(None, async |pod| {
        if pod.is_deleting { stop(api, members, &pod).await } else { start(api, members, &pod).await }
    });
    tokio::select! {
        () = watch => bail!("the watch of Pods has ended"),
        ended = work => ended,
        ended = keep_node_ready(api) => ended,
    }
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

async fn keep_node_ready(api: &KubeApi) -> Result<()> {
    let nodes = api.objects(resource::<Node>(), "");
    nodes.create(json!({"metadata": {"name": NODE, "labels": {HOSTNAME: NODE}}})).await?;
    let room = json!({"cpu": "100000", "memory": "1000Ti", "pods": "100000"});
    loop {
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": now()});
        let status = json!({"capacity": room, "allocatable": room, "conditions": [ready]});
        nodes.patch_status(NODE, json!({"status": status}), "").await?;
        sleep(HEARTBEAT).await;
    }
}

async fn start(api: &KubeApi, members: &Members, pod: &Pod) -> Result<()> {
    let began = now();
    if !members.lock().has_run(pod) {
        let address = members.lock().boot(pod);
        members.lock().enter(pod, Phase::Normal);
        report(api, pod, &began, Some(address), true).await?;
        return record_host(api, members, pod, address).await;
    }
    report(api, pod, &began, None, false).await?;
    sleep(SANDBOX).await;
    let address = members.lock().boot(pod);
    report(api, pod, &began, Some(address), false).await?;
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&pod.name);
    let std::ops::Range { start, end } = BOOT_MILLISECONDS;
    sleep(Duration::from_millis(start + hash % (end - start))).await;
    members.lock().enter(pod, Phase::Normal);
    report(api, pod, &began, Some(address), true).await?;
    members.lock().note_restart(pod);
    Ok(())
}

async fn report(
    api: &KubeApi,
    pod: &Pod,
    began: &str,
    address: Option<Ipv4Addr>,
    is_ready: bool,
) -> Result<()> {
    let state = match address {
        Some(_) => json!({"running": {"startedAt": began}}),
        None => json!({"waiting": {"reason": "PodInitializing"}}),
    };
    let (holds, since) = if is_ready { ("True", now()) } else { ("False", began.to_owned()) };
    let container = |name| json!({"name": name, "ready": is_ready, "state": state});
    let status = json!({
        "phase": if address.is_some() { "Running" } else { "Pending" },
        "startTime": began,
        "podIP": address,
        "podIPs": Vec::from_iter(address.map(|ip| json!({"ip": ip}))),
        "conditions": [{"type": "Ready", "status": holds, "lastTransitionTime": since}],
        "containerStatuses": (["scylla", "scylla-manager-agent"].map(container)),
    });
    api.objects(Kind::Pod, &pod.namespace).patch_status(&pod.name, json!({"status": status}), "").await?;
    Ok(())
}

/// As its sidecar would.
async fn record_host(api: &KubeApi, members: &Members, pod: &Pod, address: Ipv4Addr) -> Result<()> {
    let claim = api
        .objects(Kind::PersistentVolumeClaim, &pod.namespace)
        .get(&scylla_api::names::claim(&pod.name))
        .await?;
    let record = HostRecord {
        host_id: members.lock().view(address).and_then(|view| view.host_id).context("it has no host")?,
        membership: Membership::Joined,
        volume: claim.as_ref().and_then(|claim: &Value| claim["metadata"]["uid"].as_str()).map(str::to_owned),
    };
    let patch = json!({"metadata": {"annotations": record.annotations()}});
    api.objects(Kind::Service, &pod.namespace).patch(&pod.name, patch, "").await?;
    Ok(())
}

async fn stop(api: &KubeApi, members: &Members, pod: &Pod) -> Result<()> {
    members.lock().note_eviction(pod);
    members.lock().enter(pod, Phase::Drained);
    sleep(DRAIN).await;
    let live = api.objects(Kind::Pod, &pod.namespace).get(&pod.name).await?.context("a Pod has vanished")?;
    let version = live["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned();
    let removal =
        Action::Delete { key: Kind::Pod.named(&pod.name), uid: pod.uid.clone(), version, force: true };
    operator_runtime::owned::execute(api, &pod.namespace, &removal).await?;
    Ok(())
}
