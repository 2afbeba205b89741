//! A provisioner of node-local volumes that, like a real one, can't reclaim what is on a lost machine.

use std::fmt::Debug;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::Result;
use futures::{FutureExt, StreamExt, stream, stream::BoxStream};
use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Client, Resource, ResourceExt};
use kube_runtime::reflector::{self, ObjectRef, Store};
use kube_runtime::{WatchStreamExt, watcher};
use serde::de::DeserializeOwned;
use serde_json::json;

const NAME: &str = "stand-ins.test/local";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
const NODE_UID: &str = "stand-ins.test/node-uid";
const HOSTNAME: &str = "kubernetes.io/hostname";
const RETRY: Duration = Duration::from_secs(5);

struct World {
    claims: Store<PersistentVolumeClaim>,
    volumes: Store<PersistentVolume>,
    nodes: Store<Node>,
    classes: Store<StorageClass>,
}

pub async fn run() -> Result<()> {
    let mut termination = Box::pin(crate::host::termination()?);
    let client = Client::try_default().await?;
    let mut watches = Vec::new();
    let world = World {
        claims: watch(&client, &mut watches),
        volumes: watch(&client, &mut watches),
        nodes: watch(&client, &mut watches),
        classes: watch(&client, &mut watches),
    };
    let mut changes = stream::select_all(watches).ready_chunks(256);
    let api = Api::all(client.clone());
    loop {
        tokio::select! {
            _ = tokio::time::timeout(RETRY, changes.next()) => {}
            () = &mut termination => return Ok(()),
        }
        // Before its first list, the cache would make every volume look missing.
        if world.volumes.wait_until_ready().now_or_never().is_some() {
            provision(&api, &world).await;
            expand(&client, &world).await;
            reclaim(&api, &world).await;
        }
    }
}

fn watch<K>(client: &Client, watches: &mut Vec<BoxStream<'static, ()>>) -> Store<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let events = watcher(Api::<K>::all(client.clone()), watcher::Config::default()).default_backoff();
    let changes = events.reflect(writer).map(|event| {
        if let Err(error) = event {
            eprintln!("watching {}: {error}", K::plural(&()));
        }
    });
    watches.push(changes.boxed());
    store
}

async fn provision(api: &Api<PersistentVolume>, world: &World) {
    for volume in world.claims.state().iter().filter_map(|claim| missing_volume(claim, world)) {
        // A hostPath gets no fsGroup, so any user may write, as with the local-path provisioner.
        let folder = format!("/mnt/volumes/{}", volume.name_any());
        let made = fs::create_dir_all(&folder)
            .and_then(|()| fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)));
        if let Err(error) = made {
            eprintln!("creating {folder}: {error}");
            continue;
        }
        match api.create(&PostParams::default(), &volume).await {
            Ok(_) => println!("created {}", volume.name_any()),
            // The cache has not yet seen our own write.
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            Err(error) => eprintln!("creating {}: {error}", volume.name_any()),
        }
    }
}

fn missing_volume(claim: &PersistentVolumeClaim, world: &World) -> Option<PersistentVolume> {
    let spec = claim.spec.as_ref()?;
    let name = format!("pvc-{}", claim.uid()?);
    let class = world.classes.get(&ObjectRef::new(spec.storage_class_name.as_ref()?))?;
    let node = world.nodes.get(&ObjectRef::new(claim.annotations().get(SELECTED_NODE)?))?;
    let wanted = class.provisioner == NAME
        && std::env::var("NODE_NAME").is_ok_and(|own| own == node.name_any())
        && spec.volume_name.is_none()
        && claim.metadata.deletion_timestamp.is_none()
        && world.volumes.get(&ObjectRef::new(&name)).is_none();
    if !wanted {
        return None;
    }
    let on_node = json!({"key": HOSTNAME, "operator": "In", "values": [node.labels().get(HOSTNAME)?]});
    serde_json::from_value(json!({
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: NAME, NODE_UID: node.uid()}},
        "spec": {
            "accessModes": spec.access_modes,
            "capacity": spec.resources.as_ref()?.requests,
            "claimRef": claim.object_ref(&()),
            "hostPath": {"path": format!("/mnt/volumes/{name}"), "type": "DirectoryOrCreate"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
            "persistentVolumeReclaimPolicy": class.reclaim_policy,
            "storageClassName": class.name_any(),
        },
    }))
    .ok()
}

/// The API server lets only a claim of an expandable class ask for more. No folder has a real limit.
async fn expand(client: &Client, world: &World) {
    for claim in world.claims.state() {
        let Some((volume, size)) = outgrown_volume(&claim, world) else { continue };
        let (volumes, params) = (Api::<PersistentVolume>::all(client.clone()), PatchParams::default());
        let claims =
            Api::<PersistentVolumeClaim>::namespaced(client.clone(), &claim.namespace().unwrap_or_default());
        let capacity = |part: &str| Patch::Merge(json!({part: {"capacity": {"storage": size}}}));
        let grown = async {
            volumes.patch(&volume, &params, &capacity("spec")).await?;
            claims.patch_status(&claim.name_any(), &params, &capacity("status")).await
        };
        match grown.await {
            Ok(_) => println!("expanded {volume} to {}", size.0),
            Err(error) => eprintln!("expanding {volume}: {error}"),
        }
    }
}

fn outgrown_volume(claim: &PersistentVolumeClaim, world: &World) -> Option<(String, Quantity)> {
    let spec = claim.spec.as_ref()?;
    let volume = world.volumes.get(&ObjectRef::new(spec.volume_name.as_ref()?))?;
    let wanted = spec.resources.as_ref()?.requests.as_ref()?.get("storage")?;
    let granted = claim.status.as_ref()?.capacity.as_ref()?.get("storage")?;
    let is_ours = volume.annotations().get(PROVISIONED_BY).is_some_and(|name| name == NAME);
    (is_ours && wanted != granted).then(|| (volume.name_any(), wanted.clone()))
}

async fn reclaim(api: &Api<PersistentVolume>, world: &World) {
    let nodes = world.nodes.state();
    for volume in world.volumes.state() {
        if !nodes.iter().any(|node| can_reclaim(node, &volume)) {
            continue;
        }
        let unchanged = Preconditions { uid: volume.uid(), resource_version: volume.resource_version() };
        match api.delete(&volume.name_any(), &DeleteParams::default().preconditions(unchanged)).await {
            Ok(_) => println!("deleted {}", volume.name_any()),
            Err(error) => eprintln!("deleting {}: {error}", volume.name_any()),
        }
    }
}

fn can_reclaim(node: &Node, volume: &PersistentVolume) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let ready = conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True");
    let made_here =
        volume.annotations().get(NODE_UID).is_some_and(|uid| node.metadata.uid.as_ref() == Some(uid));
    let phase = volume.status.as_ref().and_then(|status| status.phase.as_deref());
    let policy = volume.spec.as_ref().and_then(|spec| spec.persistent_volume_reclaim_policy.as_deref());
    ready
        && made_here
        && phase == Some("Released")
        && policy == Some("Delete")
        && volume.metadata.deletion_timestamp.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reclaims(node_uid: &str, ready: &str, phase: &str, policy: &str) -> bool {
        let node = json!({
            "metadata": {"uid": node_uid},
            "status": {"conditions": [{"type": "Ready", "status": ready}]},
        });
        let volume = json!({
            "metadata": {"annotations": {NODE_UID: "original"}},
            "spec": {"persistentVolumeReclaimPolicy": policy},
            "status": {"phase": phase},
        });
        can_reclaim(&serde_json::from_value(node).unwrap(), &serde_json::from_value(volume).unwrap())
    }

    #[test]
    fn only_the_ready_machine_that_holds_a_released_volume_reclaims_it() {
        assert!(reclaims("original", "True", "Released", "Delete"));
        assert!(!reclaims("re-created", "True", "Released", "Delete"));
        assert!(!reclaims("original", "Unknown", "Released", "Delete"));
        assert!(!reclaims("original", "True", "Bound", "Delete"));
        assert!(!reclaims("original", "True", "Released", "Retain"));
    }
}
